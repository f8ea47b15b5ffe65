//! Leaving an action to wait for a yes, and carrying it out when one comes.

use std::sync::Arc;

use serde_json::Value as Json;

use super::receipt::Fate;
use super::{Controls, Receipt, RequestContext, SetRequest, Tool};
use crate::base::duration;
use crate::base::text::json_text;
use crate::policy::audit::Kind;
use crate::policy::{MARGIN, Manner, Pending, Role, Terms};

impl Controls {
    /// One that needs a one-time code, among the `outputs` of a rule or a schedule. Once made, those need none.
    pub fn coded_device_in<'a>(&self, outputs: &'a [String]) -> Option<&'a String> {
        outputs.iter().find(|id| self.otp.guards_device(id))
    }

    /// Leaves `action` to wait for a yes, and returns the question.
    pub(super) fn ask(
        &self,
        action: Json,
        text: String,
        for_owner: bool,
        context: &RequestContext,
    ) -> (Fate, String) {
        let coded = action["tool"]
            .as_str()
            .is_some_and(|tool| self.otp.guards_tool(tool));
        self.ask_on(
            Terms { for_owner, coded },
            with_source(action, context),
            text,
            context,
        )
    }

    /// As [`Self::ask`], for a change to a rule or a schedule that may switch `outputs`.
    pub(super) fn ask_to_automate(
        &self,
        action: Json,
        text: String,
        outputs: &[String],
        context: &RequestContext,
    ) -> (Fate, String) {
        let coded = self.coded_device_in(outputs).is_some();
        self.ask_on(
            Terms {
                for_owner: false,
                coded,
            },
            with_source(action, context),
            text,
            context,
        )
    }

    pub(super) fn ask_on(
        &self,
        terms: Terms,
        action: Json,
        text: String,
        context: &RequestContext,
    ) -> (Fate, String) {
        let exchange = context.waiting_requests();
        let Pending {
            id,
            text,
            for_owner,
            coded,
            ..
        } = self
            .approvals
            .ask(&context.sender, action, text, terms, &exchange);
        let time = duration::show(self.approvals.timeout());
        let is_for_another = for_owner && context.sender.role != Role::Owner;
        let needs = match (is_for_another, coded) {
            (false, false) => {
                format!("your confirmation; answer yes or no within {time} (request {id})")
            }
            (false, true) => {
                format!(
                    "a one-time code; answer with it, or `pinward approve {id} --code CODE`, within {time}"
                )
            }
            (true, false) => format!("the owner's approval: `pinward approve {id}`, within {time}"),
            (true, true) => {
                format!("the owner's approval: `pinward approve {id} --code CODE`, within {time}")
            }
        };
        let mut question = format!("{} needs {needs}", with_subject(&text));
        if let Some(source) = context
            .untrusted_source
            .as_ref()
            .filter(|_| context.call.is_some())
        {
            question += &format!(
                ". The model has read untrusted content from {source}, so be sure that you want this"
            );
        }
        if is_for_another {
            let text = format!("{question} (for {})", context.sender.conversation);
            self.bus.notice(text);
        }
        (Fate::Pending { id, text }, question)
    }

    fn may_approve(
        &self,
        pending: &Pending,
        code: Option<&str>,
        context: &mut RequestContext,
    ) -> Result<(), String> {
        if pending.for_owner {
            context.sender.require(Role::Owner, "approve this")?;
        }
        // One code serves all that one answer settles.
        if pending.coded && !context.has_shown_code {
            let missing = || {
                format!(
                    "it needs a one-time code: /approve {} CODE, or --code CODE",
                    pending.id
                )
            };
            self.otp.check(code.ok_or_else(missing)?)?;
            context.has_shown_code = true;
        }
        Ok(())
    }

    /// Carries out or drops a request that `context`'s sender has answered. It runs with the rights of the one who
    /// asked, and against the limits as they stand now.
    pub fn settle(
        self: &Arc<Self>,
        pending: &Pending,
        approved: bool,
        code: Option<&str>,
        tools: &[Arc<dyn Tool>],
        context: &mut RequestContext,
    ) -> bool {
        let (id, subject) = (&pending.id, pending.subject());
        let entry = format!(
            "request {id} of {}: {}",
            pending.asker.conversation, pending.text
        );
        if !approved {
            context.sender.audit(Kind::Denial, &entry);
            context.record(Receipt::Remark(format!(
                "{subject} was denied, and nothing was switched"
            )));
            return true;
        }
        if let Err(reason) = self.may_approve(pending, code, context) {
            self.approvals.put_back(pending);
            context.record(Receipt::Deed {
                ok: false,
                text: format!("{subject}: {reason} (request {id})"),
            });
            return false;
        }
        context.sender.audit(Kind::Approval, &entry);
        if let Some(done) = self
            .settle_schedule(pending, context)
            .or_else(|| self.settle_rule(pending, context))
        {
            return done;
        }
        let field = |name| pending.action.get(name).map(json_text);
        let value = field("value").unwrap_or_default();
        // A `set` that only waited for its code is still no request in words.
        let manner = if pending.action["control"] == true {
            Manner::Control
        } else {
            Manner::Confirmed
        };
        let mut confirmed = RequestContext {
            cancel: context.cancel.clone(),
            has_shown_code: pending.coded,
            // For the calls that it makes in its turn, as a sub-agent does.
            untrusted_source: field("untrusted"),
            ..RequestContext::new(pending.asker.clone(), context.asked_at, manner)
        };
        let done = match (field("pin"), field("peripheral").zip(field("sketch"))) {
            _ if pending.is_call() => self.replay(pending, tools, &mut confirmed),
            (Some(pin), _) => self.write_pin(&pin, &value, &mut confirmed).is_done(),
            (_, Some((peripheral, sketch))) => {
                self.upload(&peripheral, &sketch, &mut confirmed).is_done()
            }
            _ => {
                let (device, hold) = (
                    field("device").unwrap_or_default(),
                    duration::from_json(&pending.action["for"]).ok(),
                );
                let wish = SetRequest {
                    device: &device,
                    value: &value,
                    hold,
                };
                self.change_as_agreed(wish, &pending.action, &mut confirmed)
                    .is_done()
            }
        };
        context.receipts.append(&mut confirmed.receipts);
        if let Some(source) = confirmed
            .untrusted_source
            .filter(|_| confirmed.untrusted_reads > 0)
        {
            context.distrust(&source);
        }
        done
    }
}

/// Marks an action that untrusted content may have led to.
fn with_source(mut action: Json, context: &RequestContext) -> Json {
    if let Some(source) = &context.untrusted_source {
        action["untrusted"] = source.as_str().into();
    }
    action
}

/// A sentence cannot go on from the last line of a listing.
fn with_subject(text: &str) -> String {
    if text.contains(MARGIN) {
        format!("{text}\n  This")
    } else {
        text.into()
    }
}
