//! The one way in which any tool meets roles, autonomy, the hourly cap, codes and approval.
//!
//! A call that has to wait is kept as its tool's name and arguments. A yes runs just that, and asks no model again.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{Action, Controls, Mistake, Receipt, RequestContext, Tool};
use crate::base::message::Arguments;
use crate::base::secrets::scrub;
use crate::base::text::{json_text, one_line};
use crate::events::Event;
use crate::events::News;
use crate::policy::{Level, MARGIN, Manner, Pending, Role, Sender, Verdict, untrusted};

/// Whoever approves is shown all of it, so it has to be short enough to read.
const LONGEST_SHOWN: usize = 32 * 1024;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    /// Reads, or changes only our own store.
    Within,
    /// Acts on something elsewhere.
    Outward,
    /// Changes this machine, where no device's limits hold.
    System,
}

/// What a call would do. Its text is a noun phrase, like "Running a command".
pub struct Need {
    text: String,
    detail: String,
    reach: Reach,
    least: Role,
    steers: bool,
    always_asks: bool,
}

#[cfg_attr(
    not(feature = "full"),
    allow(
        dead_code,
        reason = "which of these are called depends on the features"
    )
)]
impl Need {
    pub fn read(text: impl Into<String>) -> Self {
        let (text, detail) = (text.into(), String::new());
        Self {
            text,
            detail,
            reach: Reach::Within,
            least: Role::Member,
            steers: false,
            always_asks: false,
        }
    }

    /// A change to our own store, which autonomy does not narrow.
    pub fn note(text: impl Into<String>) -> Self {
        Self::read(text)
    }

    /// Refused when autonomy is readonly.
    pub fn send(text: impl Into<String>) -> Self {
        Self {
            reach: Reach::Outward,
            ..Self::read(text)
        }
    }

    /// Refused when autonomy is readonly, and approved by the owner when it is supervised.
    pub fn system(text: impl Into<String>) -> Self {
        Self {
            reach: Reach::System,
            ..Self::read(text)
        }
    }

    /// In place of a member.
    pub fn by(self, least: Role) -> Self {
        Self { least, ..self }
    }

    /// It actuates something or steers later turns, so it waits for a yes once the turn has read untrusted content.
    pub fn steering(self) -> Self {
        Self {
            steers: true,
            ..self
        }
    }

    /// It always waits for a yes.
    pub fn confirmed(self) -> Self {
        Self {
            always_asks: true,
            ..self
        }
    }

    /// The exact command or content, to be listed under the question.
    pub fn showing(self, detail: &str) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    /// Whether `sender` could have it done, with approval or without.
    pub fn is_possible(&self, controls: &Controls, sender: &Sender) -> bool {
        self.check(controls.autonomy().level, sender).is_ok()
    }

    fn check(&self, level: Level, sender: &Sender) -> Result<(), String> {
        sender.require(self.least, "do this")?;
        match self.reach > Reach::Within && level == Level::Readonly {
            true => Err("autonomy is readonly, so a model changes nothing; see autonomy.level in the config".into()),
            false => Ok(()),
        }
    }
}

/// The call that an errand is in the middle of.
#[derive(Clone)]
pub struct Call {
    controls: Arc<Controls>,
    name: String,
    arguments: Arguments,
}

/// `text` under a receipt: no line of it can pass for one, and nothing in it is invisible.
pub(super) fn listing(text: &str) -> String {
    let mut shown = String::new();
    for line in text.lines() {
        shown += MARGIN;
        for letter in line.chars() {
            match letter.is_control() && letter != '\t' || untrusted::is_hidden(letter) {
                true => shown.extend(letter.escape_unicode()),
                false => shown.push(letter),
            }
        }
    }
    shown
}

impl RequestContext {
    /// Passes if the call may go on now. A tool does nothing before it but check its arguments.
    pub fn permit(&mut self, need: Need) -> Result<(), Mistake> {
        // With no call, the words are the person's own, and there is nothing that a yes could run.
        let call = self.call.clone();
        let level = call
            .as_ref()
            .map_or(Level::Readonly, |call| call.controls.autonomy().level);
        need.check(level, &self.sender)
            .map_err(|reason| self.refuse(format!("{}: {reason}", need.text)))?;
        let Some(call) = call.filter(|_| self.manner != Manner::Confirmed) else {
            return Ok(());
        };
        if need.reach > Reach::Within {
            call.controls
                .spend()
                .map_err(|reason| self.refuse(format!("{}: {reason}", need.text)))?;
        }
        let for_owner = need.reach == Reach::System && level == Level::Supervised;
        if for_owner || need.always_asks || need.steers && self.untrusted_source.is_some() {
            return Err(call.hold(&need, need.reach == Reach::System, self));
        }
        Ok(())
    }

    /// Records that a guard has stopped the call. That is a result for the model, and no mistake of its own.
    pub fn refuse(&mut self, reason: impl Into<String>) -> Mistake {
        let reason = one_line(&reason.into());
        if let Some(call) = &self.call {
            call.controls.bus.emit(Event::Refused {
                device: None,
                news: News::Text(reason.clone()),
            });
        }
        Mistake::Held(format!(
            "Refused. {}",
            self.record(Receipt::Deed {
                ok: false,
                text: reason
            })
        ))
    }
}

impl Call {
    fn hold(&self, need: &Need, for_owner: bool, context: &mut RequestContext) -> Mistake {
        let value = Json::from(self.arguments.clone());
        if let Some(earlier) = context
            .actions()
            .find(|action| action.device == self.name && action.value == value)
        {
            return Mistake::repeated(&earlier.text);
        }
        if value.to_string().len() > LONGEST_SHOWN {
            return context.refuse(format!(
                "{}: over 32 KiB is too long to be approved; do it in parts",
                need.text
            ));
        }
        let action = json!({"tool": self.name, "arguments": value});
        // In the request's own text, so that `status` and the portal show it to whoever approves there.
        let text = match need.detail.as_str() {
            "" => one_line(&need.text),
            line if line.len() <= 200
                && !line.contains(|c: char| c.is_control() || untrusted::is_hidden(c)) =>
            {
                format!("{} `{line}`", one_line(&need.text))
            }
            detail => format!("{}:{}", one_line(&need.text), listing(detail)),
        };
        let (fate, text) = self.controls.ask(action, text, for_owner, context);
        let action = self.controls.record(
            Action {
                device: self.name.clone(),
                value,
                hold: None,
                fate,
                text,
            },
            context,
        );
        action
            .for_model()
            .map_or_else(|mistake| mistake, Mistake::Held)
    }
}

impl Controls {
    /// Runs `tool` for a model. The result is free of secrets.
    pub fn call(
        self: &Arc<Self>,
        tool: &dyn Tool,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, Mistake> {
        let call = Call {
            controls: self.clone(),
            name: tool.spec().name,
            arguments: arguments.clone(),
        };
        // Here, so that it also holds for a yes that comes after the list has changed.
        self.permits(context, &call.name)
            .map_err(|reason| context.refuse(format!("Not done: {reason}")))?;
        let outer = (
            context.call.replace(call.clone()),
            context.manner,
            context.has_shown_code,
        );
        if outer.0.is_some() {
            // A yes to one call is none to the calls that it makes.
            (context.manner, context.has_shown_code) = (Manner::Words, false);
        }
        let mut result = match self.otp.guards_tool(&call.name) && !context.has_shown_code {
            true if !tool.is_offered(&context.sender) => Err(context.refuse(format!(
                "{}: this role or autonomy level may not use it",
                call.name
            ))),
            // For the owner, since the yes stands for every approval that the tool itself would ask for.
            true => Err(call.hold(
                &Need::read(&call.name).showing(&json!(arguments).to_string()),
                true,
                context,
            )),
            false => tool.run(arguments, context),
        };
        (context.call, context.manner, context.has_shown_code) = outer;
        let (Ok(text)
        | Err(Mistake::Held(text) | Mistake::Invalid(text) | Mistake::Repeated(text))) =
            &mut result;
        // Stored text, like a plan or a schedule's report, may have been written in an untrusted turn.
        context.notice_untrusted(text);
        *text = scrub(text);
        result
    }

    fn spend(&self) -> Result<(), String> {
        self.approvals.allowance.spend(self.autonomy().max_actions)
    }

    /// Narrows the verdict on a change to an output, if a model's call asks for it. The cap spares what `is_safe`.
    pub(super) fn vet(&self, verdict: Verdict, is_safe: bool, context: &RequestContext) -> Verdict {
        if context.call.is_none()
            || context.manner == Manner::Confirmed
            || matches!(verdict, Verdict::Refuse(_))
        {
            return verdict;
        }
        match if is_safe { Ok(()) } else { self.spend() } {
            Err(reason) => Verdict::Refuse(reason),
            Ok(()) if context.untrusted_source.is_some() => Verdict::Confirm,
            Ok(()) => verdict,
        }
    }

    /// Runs a call that was agreed to. `confirmed` is its asker's, and gets the receipts and the result.
    pub(super) fn replay(
        self: &Arc<Self>,
        pending: &Pending,
        tools: &[Arc<dyn Tool>],
        confirmed: &mut RequestContext,
    ) -> bool {
        let name = json_text(&pending.action["tool"]);
        let tool = tools.iter().find(|tool| tool.spec().name == name);
        let result = match tool.zip(pending.action["arguments"].as_object()) {
            Some(_) if !self.admits(confirmed, &name) => return false,
            Some((tool, arguments)) => self.call(&**tool, arguments, confirmed),
            None => Err(Mistake::Invalid("it is no longer in the config".into())),
        };
        match result {
            Ok(text)
                if confirmed
                    .receipts
                    .iter()
                    .any(|receipt| text.ends_with(&receipt.text())) => {}
            Ok(text) => {
                let is_told = |line: &str| {
                    confirmed
                        .receipts
                        .iter()
                        .any(|receipt| receipt.text() == line)
                };
                let news = text
                    .split_once('\n')
                    .filter(|(first, _)| is_told(first))
                    .map_or(&*text, |(_, rest)| rest);
                confirmed.receipts.push(Receipt::Remark(format!(
                    "{name}:{}",
                    listing(&untrusted::unfence(news))
                )))
            }
            Err(Mistake::Held(_)) => return false,
            Err(Mistake::Invalid(text) | Mistake::Repeated(text)) => {
                drop(confirmed.refuse(format!("{name}: {text}")))
            }
        }
        !confirmed
            .receipts
            .iter()
            .any(|receipt| matches!(receipt, Receipt::Deed { ok: false, .. }))
            && confirmed.actions().all(Action::is_done)
    }
}
