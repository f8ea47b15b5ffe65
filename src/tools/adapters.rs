//! Commands about rules and schedules as the front ends send them, and their answers as an [`Outcome`].

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::automation::rules::Rules;
use crate::automation::schedules::{ScheduleDraft, ScheduleProposal, Scheduler};
use crate::base::cancel::Cancel;
use crate::base::message::Outcome;
use crate::messages::{ToJson, Words};
use crate::policy::{Role, Sender};
use crate::store::History;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RuleCommand {
    Add(String),
    List,
    Remove(String),
    /// A rule's text or id, and how far back to begin.
    Test(String, Duration),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CronCommand {
    /// With no id, it adds one.
    Save(Option<i64>, ScheduleDraft),
    List,
    /// This and the next have the number of newer runs to leave out.
    History(Option<i64>, u32),
    Failed(u32),
    Pause(i64),
    Resume(i64),
    Run(i64),
    Cancel(i64),
    Remove(i64),
    TrustClock,
}

pub fn outcome(result: Result<impl Words + ToJson, impl Words>) -> Outcome {
    match result {
        Ok(response) => Outcome::done(response.words(), response.to_json()),
        Err(error) => Outcome::failed(error.words()),
    }
}

impl Rules {
    pub fn run(&self, command: &RuleCommand, sender: &Sender, history: &History) -> Outcome {
        let allowed = match command {
            RuleCommand::Add(_) => sender.require(Role::Member, "add rules"),
            RuleCommand::Remove(_) => sender.require(Role::Member, "remove this rule"),
            RuleCommand::List | RuleCommand::Test(..) => Ok(()),
        };
        if let Err(reason) = allowed {
            return Outcome::failed(reason);
        }
        match command {
            RuleCommand::Add(text) => outcome(self.add(text, sender)),
            RuleCommand::List => outcome(self.list()),
            RuleCommand::Remove(id) => outcome(self.remove(id, sender)),
            RuleCommand::Test(text, span) => outcome(self.test(text, *span, history)),
        }
    }
}

impl Scheduler {
    /// With a `cancel`, running a prompt waits for it. Without, it is only set going.
    pub fn perform(
        self: &Arc<Self>,
        command: &CronCommand,
        sender: &Sender,
        cancel: Option<&Cancel>,
    ) -> Outcome {
        if let Err(reason) = sender.require(Role::Member, "use schedules") {
            return Outcome::failed(reason);
        }
        match *command {
            CronCommand::Save(id, ref draft) => outcome(self.save(id, draft, sender)),
            CronCommand::List => outcome(self.list(sender)),
            CronCommand::History(id, skip) => outcome(self.history(id, skip, sender)),
            CronCommand::Failed(skip) => outcome(self.failed(skip)),
            CronCommand::Pause(id) => outcome(self.pause(id, true, sender)),
            CronCommand::Resume(id) => outcome(self.pause(id, false, sender)),
            CronCommand::Run(id) => {
                let result = self.run_now(id, sender, cancel);
                let ok = result.as_ref().is_ok_and(|result| result.is_ok());
                Outcome {
                    ok,
                    ..outcome(result)
                }
            }
            CronCommand::Cancel(id) => outcome(self.cancel_run(id, sender)),
            CronCommand::Remove(id) => outcome(self.remove(id, sender)),
            CronCommand::TrustClock => match sender.require(Role::Owner, "vouch for the clock") {
                Ok(()) => outcome(self.trust_clock()),
                Err(reason) => Outcome::failed(reason),
            },
        }
    }

    pub fn read_back(
        &self,
        command: &mut CronCommand,
        sender: &Sender,
    ) -> Result<ScheduleProposal, String> {
        sender.require(Role::Member, "use schedules")?;
        let proposal = match command {
            CronCommand::Save(id, draft) => self.propose_save(*id, draft, sender),
            CronCommand::Resume(id) => self.propose_resume(*id, sender),
            CronCommand::Run(id) => self.propose_run(*id, sender),
            _ => return Err("that needs no confirmation".into()),
        };
        proposal.map_err(|error| error.words())
    }
}
