//! What the agent does for a schedule. It acts with the author's role, in a conversation of the schedule's own.

use std::sync::Arc;

use super::dialogue::Dialogue;
use super::direct::LIMIT;
use super::{Agent, Reply, Request, turn};
use crate::automation::schedules::{Schedule, ScheduleExecutor, ScheduleStep};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration;
use crate::base::message::Message;
use crate::base::text::json_text;
use crate::devices::Devices;
use crate::language::{Intent, Trust, Understanding};
use crate::messages::Words;
use crate::policy::{Manner, Role, Sender, untrusted};
use crate::providers::Requester;
use crate::store::RunStatus;
use crate::tools::{Action, Receipt, RequestContext, SetRequest};

/// For the model, which would otherwise take "remind me to ..." for a request to make a schedule.
pub const NOTE: &str =
    "(This is a scheduled run, and its time has come. Do it now. Nobody can answer a question.)";

impl Agent {
    /// `ID VALUE [for TIME]`, or several joined by `and`. That is a command whatever the language and the grammar.
    fn by_ids(&self, text: &str) -> Option<Vec<ScheduleStep>> {
        let step = |part: &str| {
            let (device, value, hold) =
                match *part.split_whitespace().collect::<Vec<_>>().as_slice() {
                    [device, value] => (device, value, None),
                    [device, value, "for", hold] => {
                        (device, value, Some(duration::parse(hold).ok()?))
                    }
                    _ => return None,
                };
            self.controls.devices().by_id(device)?;
            self.controls
                .understand(SetRequest {
                    device,
                    value,
                    hold,
                })
                .ok()?;
            Some(ScheduleStep {
                device: device.into(),
                value: Some(value.trim_end_matches('%').into()),
                hold,
            })
        };
        text.split(" and ").map(step).collect()
    }
}

impl ScheduleExecutor for Arc<Agent> {
    fn understand(&self, text: &str) -> Result<Vec<ScheduleStep>, String> {
        if let Some(steps) = self.by_ids(text) {
            return Ok(steps);
        }
        let reader = self.reader();
        let step = |intent| match intent {
            Intent::Set {
                device,
                value,
                hold,
            } => {
                self.controls.understand(SetRequest {
                    device: &device.id,
                    value: &value,
                    hold,
                })?;
                Ok(ScheduleStep {
                    device: device.id.clone(),
                    value: Some(value),
                    hold,
                })
            }
            Intent::Get(device) => Ok(ScheduleStep {
                device: device.id.clone(),
                value: None,
                hold: None,
            }),
            Intent::WritePin { .. } | Intent::ReadPin(_) => Err(
                "a raw pin has no limits, so it cannot be scheduled; declare it as a device".into(),
            ),
        };
        match reader.sentence(text).stored().understand(&[]) {
            Understanding::Do {
                intents,
                trust: Trust::Plain,
            } => intents.into_iter().map(step).collect(),
            Understanding::Ask {
                question,
                trust: Trust::Plain,
            } => Err(format!("the command is not complete: {}", question.words())),
            Understanding::Limit => Err(LIMIT.into()),
            _ => Ok(Vec::new()),
        }
    }

    fn permit(&self, author: &Sender, step: &ScheduleStep) -> Result<(), String> {
        self.controls.bots().permit(
            author,
            if step.value.is_some() {
                "device_set"
            } else {
                "device_get"
            },
        )
    }

    fn has_model(&self) -> bool {
        !self.providers.status().is_empty()
    }

    fn devices(&self) -> Arc<Devices> {
        self.controls.devices()
    }

    fn command(&self, job: &Schedule) -> (RunStatus, String) {
        // A person has written it or agreed to it, so it needs no further confirmation.
        let (mut context, devices) = (
            RequestContext::new(job.sender(), Moment::now(), Manner::Control),
            self.controls.devices(),
        );
        let mut take_steps = || {
            for ScheduleStep {
                device,
                value,
                hold,
            } in &job.steps
            {
                match (devices.by_id(device), value) {
                    (Some(_), Some(value)) => drop(self.controls.change(
                        SetRequest {
                            device,
                            value,
                            hold: *hold,
                        },
                        &mut context,
                    )),
                    (Some(device), None) => self.tell_state(device, &mut context),
                    (None, _) => drop(context.failed(format!(
                        "{device} is no longer in the config; update or remove the schedule"
                    ))),
                }
            }
        };
        let makes_safe = |ScheduleStep { device, value, .. }: &ScheduleStep| {
            value.as_ref().is_some_and(|value| {
                self.is_towards_safety(SetRequest {
                    device,
                    value,
                    hold: None,
                })
            })
        };
        match job.steps.len() > 1 && job.steps.iter().all(makes_safe) {
            true => self.controls.gate.while_making_safe(take_steps),
            false => take_steps(),
        }
        let is_held = |action: &Action| {
            let held = devices
                .by_id(&action.device)
                .and_then(|device| self.controls.gate.read(device).guarding.held);
            held.is_some()
                && !self.is_towards_safety(SetRequest {
                    device: &action.device,
                    value: &json_text(&action.value),
                    hold: None,
                })
        };
        let has_failed = context
            .receipts
            .iter()
            .any(|receipt| matches!(receipt, Receipt::Deed { ok: false, .. }));
        let refused: Vec<&Action> = context
            .actions()
            .filter(|action| !action.is_done())
            .collect();
        let fate = match () {
            () if has_failed || !refused.iter().copied().all(is_held) => RunStatus::Failed,
            () if refused.is_empty() => RunStatus::Done,
            () => RunStatus::Skipped,
        };
        (fate, Reply::of(context.receipts).for_history())
    }

    fn prompt(&self, job: &Schedule, fresh: bool, cancel: &Cancel) -> Result<String, String> {
        let request = Request {
            sender: job.sender(),
            text: job.text.clone(),
            asked_at: Moment::now(),
        };
        let conversation = &request.sender.conversation;
        request
            .sender
            .bot()
            .map(|bot| self.controls.bots().find(bot).map(drop))
            .transpose()?;
        if fresh {
            let _ = self.transcripts().clear(conversation, None);
        }
        let reply = turn::run(
            self,
            &request,
            &Dialogue::default(),
            Requester {
                cancel,
                progress: &drop,
            },
        );
        self.controls
            .approvals
            .hand_over(&request.sender, &job.author);
        let ending = self
            .transcripts()
            .turns(conversation, 0, 1)
            .ok()
            .and_then(|mut turns| turns.pop());
        let ending = ending.map(|turn| turn.messages).unwrap_or_default();
        let text = reply.for_history();
        match shortfall(
            &reply,
            matches!(ending.as_slice(), [.., Message::Result { .. }, _]),
        ) {
            _ if reply.error.is_some() => Err(text),
            Some(reason) => Err(format!("{reason}\n{text}")),
            None => Ok(text),
        }
    }

    fn tell_owner(&self, job: &Schedule, report: &str) {
        let run = self.transcripts().turns(&job.sender().conversation, 0, 1);
        // A member's words would be read here with the owner's rights.
        let is_clean = job.author.role == Role::Owner
            && run.is_ok_and(|run| run.iter().all(|turn| !turn.was_exposed));
        let report = if is_clean {
            report.into()
        } else {
            untrusted::fence("a schedule's report", report)
        };
        // The prompt may be a member's, so it must not stand as something that the owner said.
        let exchange = [
            Message::User("(A schedule reports. This is no request.)".into()),
            Message::assistant(report),
        ];
        self.transcribe(&job.audience().conversation, None, &exchange, false);
    }
}

/// Why a turn that ended well has not done its job.
fn shortfall(reply: &Reply, used_a_tool: bool) -> Option<String> {
    let actions = || {
        reply.receipts.iter().filter_map(|receipt| {
            if let Receipt::Action(action) = receipt {
                Some(action)
            } else {
                None
            }
        })
    };
    if let Some(pending) = actions().find_map(|action| action.pending()) {
        let id = pending["id"].as_str().unwrap_or_default();
        return Some(format!(
            "It only asked for confirmation: answer `/approve {id}`, or use `pinward approve {id}`."
        ));
    }
    if reply.via.is_none()
        && reply
            .receipts
            .iter()
            .all(|receipt| matches!(receipt, Receipt::Remark(_)))
    {
        return Some("It needs a model, and none that could do it answered.".into());
    }
    let is_done =
        |device: &str| actions().any(|action| action.device == device && action.is_done());
    // A call that named no real device, and was then mended, is no failure.
    let is_real =
        |action: &&Action| !action.is_invalid() || !actions().any(|other| other.is_done());
    if actions()
        .filter(is_real)
        .any(|action| !is_done(&action.device))
    {
        return Some("A change was refused.".into());
    }
    let said = reply.said.trim_end();
    // A report that ends with an offer is more than a question.
    let has_report = used_a_tool && (said.contains(". ") || said.contains('\n'));
    (said.ends_with(['?', '？']) && !has_report && !actions().any(|action| action.is_done()))
        .then(|| "It only asked a question; put the answer into the prompt.".into())
}
