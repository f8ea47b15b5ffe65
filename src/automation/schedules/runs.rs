//! Carrying out one run, recording it, and telling what came of it.
//!
//! A device command runs at once, and a prompt waits in the queue of `prompts`. The text of a run is stored with it, so
//! the few sentences that go into that text are made here.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::schedule::{LastRun, Schedule};
use super::{Scheduler, SchedulerState, now};
use crate::base::cancel::Cancel;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::{lock, spawn};
use crate::base::text::{one_line, shorten};
use crate::events::{AlertCause, Event, RunFailure, ScheduleNews};
use crate::store::RunStatus;
use crate::store::notes::NoteMatcher;

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
/// How much of a result is kept with its run.
const LONGEST_RESULT: usize = 4000;
/// How much of the last result is kept with its schedule.
const LONGEST_LAST_RESULT: usize = 400;

/// Why a schedule runs now.
#[derive(PartialEq)]
pub(super) enum RunReason {
    Due,
    /// It is a one-shot prompt, or a step towards safety, that was missed. This is the local time at which it was due.
    Late(Option<String>),
    /// A person has asked for an extra run.
    Person,
}

impl Scheduler {
    /// Takes up what the last process left: the runs that it never finished, and the day's count of prompts.
    pub(super) fn recover_from_last_process(&self, state: &mut SchedulerState) {
        let text =
            "Pinward ended during this run, so its outcome is unknown. It was not run again.";
        for id in self.store.fail_unfinished(text).unwrap_or_default() {
            if let Some(schedule) = state
                .schedules
                .iter_mut()
                .find(|schedule| schedule.id == id)
            {
                schedule.last = Some(LastRun {
                    status: RunStatus::Failed,
                    text: text.into(),
                });
                let _ = self.store.save(id, &schedule.to_saved(), false);
                self.announce(schedule, RunStatus::Failed, text, true);
            }
        }
        let as_moment = |unix: i64| {
            let age_s = u64::try_from(unix_time() - unix).ok()?;
            Some(Moment::now() - Duration::from_secs(age_s))
        };
        let begun = self.store.prompts_since(unix_time() - DAY.as_secs() as i64);
        state.prompts = begun
            .unwrap_or_default()
            .into_iter()
            .filter_map(as_moment)
            .collect();
    }

    /// Runs a device command, or sets a prompt going. It never waits for a model.
    pub(super) fn start(self: &Arc<Self>, schedule: Schedule, reason: RunReason) {
        let cancel = Cancel::default();
        if !schedule.is_prompt() {
            self.run(&schedule, &reason, &cancel);
        } else if let Err(why) = self.admit_prompt(schedule.id, &cancel) {
            self.skip(&schedule, &why);
        } else if let Err(error) = self.run_in_background(schedule.clone(), reason, cancel) {
            self.skip(&schedule, &format!("no thread could be started: {error}"));
        }
    }

    /// Queues a prompt that is due, and counts it towards the day's limit. The error is the text of the skipped run.
    fn admit_prompt(&self, id: i64, cancel: &Cancel) -> Result<(), String> {
        let most = self.settings().prompts_per_day;
        let mut state = lock(&self.state);
        state.prompts.retain(|at| Moment::now().since(*at) < DAY);
        if state.prompts.len() >= most {
            return Err(format!(
                "{most} scheduled prompts have run within a day (scheduler.prompts_per_day)"
            ));
        }
        if !self.enqueue(id, cancel) {
            return Err(format!(
                "its last run has not ended; wait, or use `pinward cron cancel {id}`"
            ));
        }
        state.prompts.push(Moment::now());
        Ok(())
    }

    /// Runs a queued prompt on a thread of its own.
    pub(super) fn run_in_background(
        self: &Arc<Self>,
        schedule: Schedule,
        reason: RunReason,
        cancel: Cancel,
    ) -> io::Result<()> {
        let scheduler = self.clone();
        let id = schedule.id;
        let started = spawn("prompt", move || {
            scheduler.run(&schedule, &reason, &cancel);
        });
        if started.is_err() {
            self.leave_queue(id);
        }
        started
    }

    /// Returns when the run has ended, with its status and its text. A prompt must have been queued with `cancel`.
    pub(super) fn run(
        &self,
        schedule: &Schedule,
        reason: &RunReason,
        cancel: &Cancel,
    ) -> (RunStatus, String) {
        let by_person = *reason == RunReason::Person;
        let counts_towards_limit = schedule.is_prompt() && !by_person;
        let record =
            self.store
                .begin_run(schedule.id, RunStatus::Running, "", counts_towards_limit);
        let (status, text) = if schedule.is_prompt() {
            self.run_prompt(schedule, cancel)
        } else {
            self.executor.command(schedule)
        };
        let text = match reason {
            RunReason::Late(Some(due)) => format!("(late; it was due on {due}) {text}"),
            RunReason::Late(None) => format!("(late) {text}"),
            RunReason::Due | RunReason::Person => text,
        };
        let text = shorten(&text, LONGEST_RESULT);
        let before = self.keep_as_last(schedule, status, &text);

        // A schedule that fails every minute raises one alert, and a daily one raises one a day.
        let is_rare = schedule
            .timer
            .wait(now(false))
            .is_none_or(|wait| wait > HOUR);
        let has_changed = before.is_none_or(|before| before.status != status);
        // A command is skipped when its outputs are on hold. Somebody has asked for that, so it is no news.
        let is_on_hold = status == RunStatus::Skipped && !schedule.is_prompt();
        let is_news = (is_rare || has_changed) && !is_on_hold && !by_person;
        self.announce(schedule, status, &text, is_news);

        if let Ok(record) = record {
            let _ = self.store.end_run(record, status, &text);
        }
        if status == RunStatus::Done && by_person {
            let _ = self.store.settle_failures(schedule.id);
        }
        if schedule.is_prompt() {
            self.leave_queue(schedule.id);
        }
        (status, text)
    }

    /// Records a run that did not happen, and raises an alert unless the last one had the same `reason`.
    pub(super) fn skip(&self, schedule: &Schedule, reason: &str) {
        let before = self.keep_as_last(schedule, RunStatus::Skipped, reason);
        if before.is_none_or(|before| before.text != reason) {
            self.announce(schedule, RunStatus::Skipped, reason, true);
        }
        let _ = self
            .store
            .begin_run(schedule.id, RunStatus::Skipped, reason, false);
    }

    /// Takes a forgotten note out of the last results in memory, which would otherwise be saved again.
    pub fn forget(&self, note: &NoteMatcher) {
        for schedule in &mut lock(&self.state).schedules {
            if let Some(last) = &mut schedule.last
                && let Some(rest) = note.cut_from_answer(&last.text)
            {
                last.text = rest;
            }
        }
    }

    /// Keeps the result with the schedule, and returns the one before. A one-shot that has done its work is removed.
    fn keep_as_last(&self, schedule: &Schedule, status: RunStatus, text: &str) -> Option<LastRun> {
        let mut state = lock(&self.state);
        let kept = state
            .schedules
            .iter_mut()
            .find(|kept| kept.id == schedule.id)?;
        let before = kept.last.replace(LastRun {
            status,
            text: shorten(text, LONGEST_LAST_RESULT),
        });
        if status != RunStatus::Skipped {
            kept.day = schedule.today();
        }
        // A late run may have done only some of the steps.
        if status == RunStatus::Done
            && kept.timer.finished
            && kept.steps.len() == schedule.steps.len()
        {
            state.schedules.retain(|kept| kept.id != schedule.id);
            let _ = self.store.remove(schedule.id);
        } else {
            let _ = self.store.save(schedule.id, &kept.to_saved(), false);
        }
        before
    }

    /// Tells how a run ended: to open chats always, and to the schedule's own chat or as an alert if it is worth that.
    fn announce(&self, schedule: &Schedule, status: RunStatus, text: &str, is_news: bool) {
        let id = schedule.id;
        if schedule.is_prompt() {
            let report = format!(
                "Schedule {id}, by {}, had the prompt: {}\nResult ({}): {text}",
                schedule.author.conversation,
                schedule.text,
                status.name()
            );
            self.executor.tell_owner(schedule, &report);
        }
        let failure = match status {
            RunStatus::Running | RunStatus::Done => None,
            RunStatus::Failed => Some(RunFailure::Failed),
            RunStatus::Cancelled => Some(RunFailure::Cancelled),
            RunStatus::Skipped => Some(RunFailure::Skipped),
        };
        let news = |result: String| match failure {
            None => ScheduleNews::Done { id, result },
            Some(failure) => ScheduleNews::NotDone {
                id,
                steps: schedule.steps.clone(),
                text: schedule.text.clone(),
                failure,
                result,
            },
        };
        let alerted = is_news && matches!(status, RunStatus::Failed | RunStatus::Skipped);
        // Unless it was asked for, a command that runs every minute must not ring a phone each time.
        let is_wanted =
            is_news || schedule.notify.is_some() || schedule.is_prompt() && failure.is_none();
        if is_wanted && let Some(to) = schedule.chat() {
            // Only here does a reply keep its lines.
            let result = if failure.is_none() {
                text.into()
            } else {
                one_line(text)
            };
            self.bus.emit(Event::Report {
                to: to.into(),
                news: news(result).into(),
                alerted,
            });
        }
        let news = news(one_line(text));
        if alerted {
            self.alert(AlertCause::Schedule, news);
        } else {
            let device = schedule
                .steps
                .first()
                .filter(|step| step.routine().is_none())
                .map(|step| step.device.clone());
            self.bus.emit(Event::Notice {
                device,
                news: news.into(),
            });
        }
    }
}
