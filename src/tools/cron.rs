//! `cron_add` and `cron_manage`. Whatever makes something run is read back, and waits for a yes: a prompt can switch
//! things too.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::adapters::CronCommand;
use super::{
    Action, Controls, Mistake, Need, Receipt, RequestContext, Tool, given, is_in_person, only,
};
use crate::automation::schedules::{ScheduleDraft, Scheduler};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{quoted, shorten, suggest};
use crate::messages::Words;
use crate::policy::{Manner, Pending, Role, Sender, Verdict};

const ACTIONS: [&str; 7] = [
    "list", "history", "update", "pause", "resume", "run", "remove",
];
const LONGEST_REPORT: usize = 6000;

fn draft(arguments: &Arguments) -> ScheduleDraft {
    ScheduleDraft {
        when: given(arguments, "when"),
        text: given(arguments, "text"),
        ..ScheduleDraft::default()
    }
}

/// A schedule's or a rule's prompt that could add schedules would multiply.
fn may_edit(sender: &Sender) -> bool {
    sender.role >= Role::Member && is_in_person(sender)
}

fn refuse(reason: &str, context: &mut RequestContext) -> String {
    context.failed(format!("No schedule was changed: {reason}"))
}

impl Controls {
    fn scheduler(&self) -> Result<&Arc<Scheduler>, String> {
        self.schedules
            .get()
            .ok_or_else(|| "Pinward is still starting; ask again".into())
    }

    fn may_schedule(&self, sender: &Sender, switches: bool) -> Result<(), String> {
        sender.require(Role::Member, "change schedules")?;
        match self.autonomy().judge(sender, Manner::Guess, true) {
            _ if !is_in_person(sender) => {
                Err("a run of a schedule or a rule may not change schedules".into())
            }
            Verdict::Refuse(_) if switches => {
                Err("autonomy is readonly, so words switch nothing; use `pinward cron`".into())
            }
            _ => Ok(()),
        }
    }

    /// Reads `command` back, and leaves it to wait for a yes.
    pub fn propose_schedule(
        &self,
        mut command: CronCommand,
        context: &mut RequestContext,
    ) -> Result<String, Mistake> {
        let tool = if matches!(command, CronCommand::Save(None, _)) {
            "cron_add"
        } else {
            "cron_manage"
        };
        if let Err(reason) = self
            .may_schedule(&context.sender, false)
            .and(self.permits(context, tool))
        {
            return Ok(refuse(&reason, context));
        }
        let read = self
            .scheduler()
            .and_then(|scheduler| scheduler.read_back(&mut command, &context.sender));
        let proposal = read.map_err(Mistake::Invalid)?;
        let (text, switches, outputs) = (proposal.words(), proposal.switches, proposal.outputs);
        let permitted = if switches {
            self.permits(context, "device_set")
        } else {
            Ok(())
        };
        if let Err(reason) = self.may_schedule(&context.sender, switches).and(permitted) {
            return Ok(refuse(&reason, context));
        }
        let value = json!(command);
        if let Some(earlier) = context.actions().find(|action| action.value == value) {
            return Err(Mistake::repeated(&earlier.text));
        }
        let (fate, text) = self.ask_to_automate(
            json!({"cron": value, "switches": switches}),
            text,
            &outputs,
            context,
        );
        self.record(
            Action {
                device: "schedule".into(),
                value,
                hold: None,
                fate,
                text,
            },
            context,
        )
        .for_model()
    }

    /// Carries out a request that was agreed to, if it is about a schedule.
    pub(super) fn settle_schedule(
        &self,
        pending: &Pending,
        context: &mut RequestContext,
    ) -> Option<bool> {
        let command = CronCommand::deserialize(pending.action.get("cron")?).ok()?;
        match self.may_schedule(&pending.asker, pending.action["switches"] == true) {
            Ok(()) => Some(self.edit_schedule(&command, &pending.asker, context).0),
            Err(reason) => {
                refuse(&reason, context);
                Some(false)
            }
        }
    }

    fn edit_schedule(
        &self,
        command: &CronCommand,
        sender: &Sender,
        context: &mut RequestContext,
    ) -> (bool, String) {
        match self
            .scheduler()
            .map(|scheduler| scheduler.perform(command, sender, None))
        {
            Ok(outcome) => (
                outcome.ok,
                context.record(Receipt::Deed {
                    ok: outcome.ok,
                    text: outcome.text,
                }),
            ),
            Err(reason) => (false, refuse(&reason, context)),
        }
    }
}

pub struct Add(pub Arc<Controls>);

impl Tool for Add {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "when": {"type": "string", "description": "Cron, every 10m, in 2h, at 18:30"},
            "text": {"type": "string", "description": "pump on for 20s, or a prompt"},
        });
        ToolSpec::new("cron_add", "Do it later.", properties, &["when", "text"])
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        may_edit(sender)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        only(arguments, &["when", "text"]).map_err(Mistake::Invalid)?;
        self.0
            .propose_schedule(CronCommand::Save(None, draft(arguments)), context)
    }
}

pub struct Manage(pub Arc<Controls>);

impl Tool for Manage {
    fn spec(&self) -> ToolSpec {
        let text = || json!({"type": "string"});
        let properties = json!({
            "action": {"type": "string", "enum": ACTIONS.into_iter().collect::<Json>()},
            "id": {"type": "integer"}, "when": text(), "text": text(),
        });
        ToolSpec::new("cron_manage", "Schedules.", properties, &["action"])
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        may_edit(sender)
            && self
                .0
                .scheduler()
                .is_ok_and(|scheduler| scheduler.has_any())
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        only(arguments, &["action", "id", "when", "text"]).map_err(Mistake::Invalid)?;
        let number = |id: String| {
            id.trim()
                .parse()
                .map_err(|_| format!("{} is not a schedule's number", quoted(&id)))
        };
        let chosen = given(arguments, "id")
            .map(number)
            .transpose()
            .map_err(Mistake::Invalid)?;
        let id = || {
            chosen.ok_or_else(|| {
                Mistake::Invalid("the argument \"id\" is missing; list shows the ids".into())
            })
        };
        let command = match given(arguments, "action").as_deref().unwrap_or("list") {
            "list" => CronCommand::List,
            "history" => CronCommand::History(chosen, 0),
            "pause" => CronCommand::Pause(id()?),
            "remove" => CronCommand::Remove(id()?),
            "update" => {
                return self
                    .0
                    .propose_schedule(CronCommand::Save(Some(id()?), draft(arguments)), context);
            }
            "resume" => return self.0.propose_schedule(CronCommand::Resume(id()?), context),
            "run" => return self.0.propose_schedule(CronCommand::Run(id()?), context),
            other => {
                return Err(Mistake::Invalid(format!(
                    "{} is no action; {}",
                    quoted(other),
                    suggest(other, &ACTIONS)
                )));
            }
        };
        let sender = context.sender.clone();
        if matches!(command, CronCommand::List | CronCommand::History(..)) {
            let outcome = self
                .0
                .scheduler()
                .map_err(Mistake::Invalid)?
                .perform(&command, &sender, None);
            // A prompt's report may repeat a page that it read.
            let has_report = |entry: &Json| {
                entry.get("outcome").is_some()
                    || entry["kind"] == "prompt" && !entry["last"].is_null()
            };
            let text = shorten(&outcome.text, LONGEST_REPORT);
            return Ok(
                match outcome
                    .json
                    .as_array()
                    .is_some_and(|entries| entries.iter().any(has_report))
                {
                    true => context.untrusted("the reports of schedules", &text),
                    false => text,
                },
            );
        }
        // Dropping "heater off" leaves the heater on, so it counts as switching.
        Ok(match self.0.may_schedule(&sender, true) {
            Ok(()) => {
                let deed = if matches!(command, CronCommand::Pause(_)) {
                    "Pausing"
                } else {
                    "Removing"
                };
                context.permit(Need::note(format!("{deed} schedule {}", id()?)).steering())?;
                self.0.edit_schedule(&command, &sender, context).1
            }
            Err(reason) => refuse(&reason, context),
        })
    }
}
