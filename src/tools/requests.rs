//! Leaving an action to wait for a yes, and carrying it out when one comes.

use std::sync::Arc;

use serde_json::Value as Json;

use super::receipt::Fate;
use super::{Controls, Errand, Receipt, Tool, Wish};
use crate::base::duration;
use crate::base::events::Event;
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
        errand: &Errand,
    ) -> (Fate, String) {
        let coded = action["tool"]
            .as_str()
            .is_some_and(|tool| self.otp.guards_tool(tool));
        self.ask_on(
            Terms { for_owner, coded },
            with_source(action, errand),
            text,
            errand,
        )
    }

    /// As [`Self::ask`], for a change to a rule or a schedule that may switch `outputs`.
    pub(super) fn ask_to_automate(
        &self,
        action: Json,
        text: String,
        outputs: &[String],
        errand: &Errand,
    ) -> (Fate, String) {
        let coded = self.coded_device_in(outputs).is_some();
        self.ask_on(
            Terms {
                for_owner: false,
                coded,
            },
            with_source(action, errand),
            text,
            errand,
        )
    }

    pub(super) fn ask_on(
        &self,
        terms: Terms,
        action: Json,
        text: String,
        errand: &Errand,
    ) -> (Fate, String) {
        let exchange = errand.waiting_requests();
        let Pending {
            id,
            text,
            for_owner,
            coded,
            ..
        } = self
            .approvals
            .ask(&errand.sender, action, text, terms, &exchange);
        let time = duration::show(self.approvals.timeout());
        let is_for_another = for_owner && errand.sender.role != Role::Owner;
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
        if let Some(source) = errand
            .untrusted_source
            .as_ref()
            .filter(|_| errand.call.is_some())
        {
            question += &format!(
                ". The model has read untrusted content from {source}, so be sure that you want this"
            );
        }
        if is_for_another {
            let text = format!("{question} (for {})", errand.sender.conversation);
            self.bus.emit(Event::Notice { device: None, text });
        }
        (Fate::Pending { id, text }, question)
    }

    fn may_approve(
        &self,
        pending: &Pending,
        code: Option<&str>,
        errand: &mut Errand,
    ) -> Result<(), String> {
        if pending.for_owner {
            errand.sender.require(Role::Owner, "approve this")?;
        }
        // One code serves all that one answer settles.
        if pending.coded && !errand.has_shown_code {
            let missing = || {
                format!(
                    "it needs a one-time code: /approve {} CODE, or --code CODE",
                    pending.id
                )
            };
            self.otp.check(code.ok_or_else(missing)?)?;
            errand.has_shown_code = true;
        }
        Ok(())
    }

    /// Carries out or drops a request that `errand`'s sender has answered. It runs with the rights of the one who
    /// asked, and against the limits as they stand now.
    pub fn settle(
        self: &Arc<Self>,
        pending: &Pending,
        approved: bool,
        code: Option<&str>,
        tools: &[Arc<dyn Tool>],
        errand: &mut Errand,
    ) -> bool {
        let (id, subject) = (&pending.id, pending.subject());
        let entry = format!(
            "request {id} of {}: {}",
            pending.asker.conversation, pending.text
        );
        if !approved {
            errand.sender.audit(Kind::Denial, &entry);
            errand.record(Receipt::Remark(format!(
                "{subject} was denied, and nothing was switched"
            )));
            return true;
        }
        if let Err(reason) = self.may_approve(pending, code, errand) {
            self.approvals.put_back(pending);
            errand.record(Receipt::Deed {
                ok: false,
                text: format!("{subject}: {reason} (request {id})"),
            });
            return false;
        }
        errand.sender.audit(Kind::Approval, &entry);
        if let Some(done) = self
            .settle_schedule(pending, errand)
            .or_else(|| self.settle_rule(pending, errand))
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
        let mut confirmed = Errand {
            cancel: errand.cancel.clone(),
            has_shown_code: pending.coded,
            // For the calls that it makes in its turn, as a sub-agent does.
            untrusted_source: field("untrusted"),
            ..Errand::new(pending.asker.clone(), errand.asked_at, manner)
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
                let wish = Wish {
                    device: &device,
                    value: &value,
                    hold,
                };
                self.change_as_agreed(wish, &pending.action, &mut confirmed)
                    .is_done()
            }
        };
        errand.receipts.append(&mut confirmed.receipts);
        if let Some(source) = confirmed
            .untrusted_source
            .filter(|_| confirmed.untrusted_reads > 0)
        {
            errand.distrust(&source);
        }
        done
    }
}

/// Marks an action that untrusted content may have led to.
fn with_source(mut action: Json, errand: &Errand) -> Json {
    if let Some(source) = &errand.untrusted_source {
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
