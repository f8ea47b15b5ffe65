//! The `cron` commands that change something. Tools run the same ones.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::runner::remedy;
use super::runs::Cause;
use super::timer::Now;
use super::{Draft, Job, Scheduler, now};
use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::message::Outcome;
use crate::policy::{Role, Sender};
use crate::store::RunStatus;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CronCommand {
    /// With no id, it adds one.
    Save(Option<i64>, Draft),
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

/// What a command would do.
pub struct ReadBack {
    /// In words to agree to.
    pub text: String,
    /// It holds a device command, and no prompt.
    pub switches: bool,
    /// The ids of those that it sets.
    pub outputs: Vec<String>,
}

impl ReadBack {
    fn of(job: &Job, text: String) -> Self {
        let outputs = job
            .steps
            .iter()
            .filter(|step| step.value.is_some())
            .map(|step| step.device.clone())
            .collect();
        Self {
            text,
            switches: !job.is_prompt(),
            outputs,
        }
    }
}

fn done(id: i64, text: String) -> Outcome {
    let json = json!({"ok": true, "id": id, "reply": text});
    Outcome::done(text, json)
}

pub(super) fn missing(id: i64) -> String {
    format!("there is no schedule {id}; `pinward cron list` shows them")
}

/// The schedule `id`, if `sender` may change it.
pub(super) fn own<'a>(jobs: &'a [Job], id: i64, sender: &Sender) -> Result<&'a Job, String> {
    let job = jobs
        .iter()
        .find(|job| job.id == id && job.is_known_to(sender))
        .ok_or_else(|| missing(id))?;
    // A schedule runs with its author's role, so the same name with a lesser role is not its author.
    match sender.role == Role::Owner || job.author == *sender {
        true => Ok(job),
        false => Err(format!(
            "only the owner or its author may change, run or remove schedule {id}; ask one of them"
        )),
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
        let outcome = sender.require(Role::Member, "use schedules").and_then(|()| match *command {
            CronCommand::Save(id, ref draft) => self.save(id, draft, sender),
            CronCommand::List => self.list(sender),
            CronCommand::History(id, skip) => self.history(id, skip, sender),
            CronCommand::Failed(skip) => self.dead_letters(skip),
            CronCommand::Pause(id) => self.pause(id, true, sender),
            CronCommand::Resume(id) => self.pause(id, false, sender),
            CronCommand::Run(id) => self.run_now(id, sender, cancel),
            CronCommand::Cancel(id) => own(&self.state()?.jobs, id, sender).and_then(|_| match self.cancel(Some(id)) {
                0 => Err(format!("schedule {id} is not running; `pinward cron pause {id}` stops its later runs")),
                _ => Ok(done(id, format!("The run of schedule {id} is cancelled."))),
            }),
            CronCommand::Remove(id) => self.remove(id, sender),
            CronCommand::TrustClock => {
                sender.require(Role::Owner, "vouch for the clock").and_then(|()| calendar::vouch())?;
                let text =
                    format!("The clock is trusted until the next boot. It shows {}.", self.settings().zone.now());
                Ok(Outcome::done(text.clone(), json!({"ok": true, "reply": text})))
            }
        });
        self.wake();
        outcome.unwrap_or_else(Outcome::failed)
    }

    /// It pins down a time like "at 18:30", so that a yes means what was shown.
    pub fn read_back(
        &self,
        command: &mut CronCommand,
        sender: &Sender,
    ) -> Result<ReadBack, String> {
        sender.require(Role::Member, "use schedules")?;
        let (time, state) = (now(true), self.state()?);
        let (deed, id) = match command {
            CronCommand::Save(id, draft) => {
                let job = self.compose(&state.jobs, *id, draft, sender, time)?;
                if draft.when.is_some() {
                    (draft.when, draft.zone) = (
                        Some(job.when.text.clone()),
                        Some(job.when.zone.name().into()),
                    );
                }
                let deed = id.map_or("A new schedule".into(), |id| {
                    format!("Changing schedule {id} to")
                });
                return Ok(ReadBack::of(
                    &job,
                    format!(
                        "{deed}, {} (next: {})",
                        job.summary(),
                        job.next_runs(time, 3)
                    ),
                ));
            }
            CronCommand::Resume(id) => ("Resuming", *id),
            CronCommand::Run(id) => ("An extra run of", *id),
            _ => return Err("that needs no confirmation".into()),
        };
        own(&state.jobs, id, sender)
            .map(|job| ReadBack::of(job, format!("{deed} schedule {id} ({})", job.summary())))
    }

    fn save(&self, id: Option<i64>, draft: &Draft, sender: &Sender) -> Result<Outcome, String> {
        let (time, mut state) = (now(true), self.state()?);
        let mut job = self.compose(&state.jobs, id, draft, sender, time)?;
        let highest = state.jobs.iter().map(|job| job.id).max().unwrap_or(0);
        job.id = match id {
            Some(id) => self.store.save(id, &job.to_saved(), true).map(|()| id),
            None => self.store.add(highest, &job.to_saved()),
        }
        .map_err(|error| format!("the schedule was not saved: {error}"))?;
        let outcome = self.receipt(&job, if id.is_some() { "updated" } else { "added" }, time);
        match state.jobs.iter_mut().find(|old| old.id == job.id) {
            Some(old) => *old = job,
            None => state.jobs.push(job),
        }
        Ok(outcome)
    }

    fn receipt(&self, job: &Job, deed: &str, time: Now) -> Outcome {
        let most = self.settings().prompts_per_day;
        let day = Duration::from_secs(86_400);
        let is_capped = job.is_prompt()
            && job
                .when
                .gaps()
                .is_some_and(|(_, gap)| gap * (most as u32) < day);
        let warnings = [
            (!self.is_daemon).then(|| "no daemon is running, so it will not run; start `pinward daemon`".into()),
            job.is_held(time).then(|| format!("the clock is not trusted: {}", remedy())),
            (job.is_prompt() && !self.hands.has_model())
                .then(|| "this is no plain device command, and no model is set up; add a [[providers]] entry".into()),
            is_capped.then(|| format!("only {most} prompts run in a day (scheduler.prompts_per_day)")),
        ];
        let warnings = warnings
            .into_iter()
            .flatten()
            .chain(job.warnings(&self.hands.devices()));
        let warnings: Vec<String> = warnings.filter(|_| job.is_active()).collect();
        let text = format!(
            "Schedule {} {deed}, {}\nNext: {}",
            job.id,
            job.summary(),
            job.next_runs(time, 3)
        );
        let text = warnings
            .iter()
            .fold(text, |text, warning| format!("{text}\nWarning: {warning}."));
        let mut json = job.to_json(time);
        (json["ok"], json["warnings"], json["reply"]) =
            (true.into(), warnings.into(), text.as_str().into());
        Outcome::done(text, json)
    }

    fn pause(&self, id: i64, paused: bool, sender: &Sender) -> Result<Outcome, String> {
        let (time, mut state) = (now(true), self.state()?);
        let mut job = own(&state.jobs, id, sender)?.clone();
        if job.timer.finished {
            return Err(format!(
                "schedule {id} is over; `pinward cron update {id} --when TIME` gives it a new time"
            ));
        }
        if job.paused && !paused {
            job.timer.arm(&job.when, time);
        }
        job.paused = paused;
        let saved = self.store.save(id, &job.to_saved(), true);
        let outcome = self.receipt(&job, if paused { "paused" } else { "resumed" }, time);
        // A failing disk must not keep anyone from stopping the watering.
        state
            .jobs
            .iter_mut()
            .filter(|old| old.id == id)
            .for_each(|old| *old = job.clone());
        saved
            .map(|()| outcome)
            .map_err(|error| format!("schedule {id} is changed only until a restart: {error}"))
    }

    fn remove(&self, id: i64, sender: &Sender) -> Result<Outcome, String> {
        let mut state = self.state()?;
        let summary = match own(&state.jobs, id, sender) {
            Ok(job) => job.summary(),
            // One that could not be loaded is only in the database.
            Err(_)
                if sender.role == Role::Owner
                    && sender.bot().is_none()
                    && self.store.remove(id) == Ok(true) =>
            {
                "which could not run".into()
            }
            Err(reason) => return Err(reason),
        };
        state.jobs.retain(|job| job.id != id);
        self.cancel(Some(id));
        self.store
            .remove(id)
            .map_err(|error| format!("schedule {id} is removed only until a restart: {error}"))?;
        Ok(done(id, format!("Schedule {id} removed, {summary}")))
    }

    fn run_now(
        self: &Arc<Self>,
        id: i64,
        sender: &Sender,
        waiting: Option<&Cancel>,
    ) -> Result<Outcome, String> {
        let job = own(&self.state()?.jobs, id, sender)?.clone();
        let (cancel, not_run) = (waiting.cloned().unwrap_or_default(), |why| {
            format!("schedule {id} was not run: {why}")
        });
        if job.is_prompt() {
            self.enqueue(id, &cancel).map_err(not_run)?;
            // A yes is answered on a channel's own thread, which may not wait for a model.
            if waiting.is_none() && self.is_daemon {
                self.run_apart(job, Cause::Person, cancel)
                    .map_err(not_run)?;
                return Ok(done(
                    id,
                    format!("Schedule {id} is running; its result will follow."),
                ));
            }
        }
        let (fate, result) = self.run(&job, &Cause::Person, &cancel);
        let (ok, text) = (
            fate == RunStatus::Done,
            format!("Schedule {id} {}:\n{result}", fate.name()),
        );
        Ok(Outcome {
            ok,
            json: json!({"ok": ok, "id": id, "outcome": fate.name(), "reply": result}),
            text,
        })
    }
}
