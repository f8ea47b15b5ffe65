//! Carrying out one run, and telling what came of it.
//!
//! A device command runs at once. Prompts queue in a lane of their own, apart from the turns of people.

use std::sync::Arc;
use std::time::Duration;

use super::{Schedule, Scheduler, State};
use crate::base::cancel::Cancel;
use crate::base::clock::{Moment, unix_time};
use crate::base::duration::show;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::{one_line, shorten};
use crate::events::AlertCause;
use crate::events::Event;
use crate::events::News;
use crate::store::RunStatus;
use crate::store::notes::NoteMatcher;

const DAY: Duration = Duration::from_secs(86_400);
const LONGEST_RESULT: usize = 4000;

#[derive(PartialEq)]
pub(super) enum RunReason {
    Due,
    /// A one-shot prompt or a step towards safety that was missed, with when it was due.
    Late(Option<String>),
    Person,
}

impl Scheduler {
    pub(super) fn yield_to_emergency_stop(self: &Arc<Self>) {
        let scheduler = self.clone();
        self.bus.listen(move |event| {
            if matches!(
                event,
                Event::Alert {
                    cause: AlertCause::Estop,
                    ..
                }
            ) {
                scheduler.cancel(None);
            }
            true
        });
    }

    /// Cancels the running and waiting prompts of one schedule, or of all, and counts them. It never blocks.
    pub(super) fn cancel(&self, only: Option<i64>) -> usize {
        let lane = lock(&self.lane);
        let count = lane
            .iter()
            .filter(|(id, _)| only.is_none_or(|only| only == *id))
            .inspect(|run| run.1.cancel())
            .count();
        self.lane_moved.notify_all();
        count
    }

    /// Takes up what the last process left: the runs that it never finished, and the day's count of prompts.
    pub(super) fn take_over(&self, state: &mut State) {
        let text =
            "Pinward ended during this run, so its outcome is unknown. It was not run again.";
        for id in self.store.fail_unfinished(text).unwrap_or_default() {
            if let Some(schedule) = state
                .schedules
                .iter_mut()
                .find(|schedule| schedule.id == id)
            {
                schedule.last = Some((RunStatus::Failed.name().into(), text.into()));
                let _ = self.store.save(id, &schedule.to_saved(), false);
                self.announce(schedule, RunStatus::Failed, text, true);
            }
        }
        let ago = |at: i64| {
            Some(Moment::now() - Duration::from_secs((unix_time() - at).try_into().ok()?))
        };
        let begun = self
            .store
            .prompts_since(unix_time() - DAY.as_secs() as i64)
            .unwrap_or_default();
        state.prompts = begun.into_iter().filter_map(ago).collect();
    }

    /// Returns without waiting for a model.
    pub(super) fn start(self: &Arc<Self>, schedule: Schedule, cause: RunReason) {
        if !schedule.is_prompt() {
            return drop(self.run(&schedule, &cause, &Cancel::default()));
        }
        let (most, cancel) = (self.settings().prompts_per_day, Cancel::default());
        let mut state = lock(&self.state);
        state.prompts.retain(|at| Moment::now().since(*at) < DAY);
        let admitted = if state.prompts.len() >= most {
            Err(format!(
                "{most} scheduled prompts have run within a day (scheduler.prompts_per_day)"
            ))
        } else if !self.enqueue(schedule.id, &cancel) {
            Err(format!(
                "its last run has not ended; wait, or use `pinward cron cancel {}`",
                schedule.id
            ))
        } else {
            Ok(())
        };
        state.prompts.extend(admitted.is_ok().then(Moment::now));
        drop(state);
        if let Err(reason) = admitted.and_then(|()| {
            self.run_apart(schedule.clone(), cause, cancel)
                .map_err(|error| format!("no thread could be started: {error}"))
        }) {
            self.skip(&schedule, &reason);
        }
    }

    pub(super) fn run_apart(
        self: &Arc<Self>,
        schedule: Schedule,
        cause: RunReason,
        cancel: Cancel,
    ) -> std::io::Result<()> {
        let (scheduler, id) = (self.clone(), schedule.id);
        spawn("prompt", move || {
            drop(scheduler.run(&schedule, &cause, &cancel))
        })
        .inspect_err(|_| self.leave_lane(id))
    }

    /// Puts a prompt at the end of the lane. False if the schedule has one there already.
    pub(super) fn enqueue(&self, id: i64, cancel: &Cancel) -> bool {
        let mut lane = lock(&self.lane);
        if lane.iter().any(|(other, _)| *other == id) {
            return false;
        }
        lane.push((id, cancel.clone()));
        true
    }

    fn leave_lane(&self, id: i64) {
        lock(&self.lane).retain(|(other, _)| *other != id);
        self.lane_moved.notify_all();
    }

    /// Returns when the run has ended. A prompt must have been enqueued with `cancel`.
    pub(super) fn run(
        &self,
        schedule: &Schedule,
        cause: &RunReason,
        cancel: &Cancel,
    ) -> (RunStatus, String) {
        let counts = schedule.is_prompt() && *cause != RunReason::Person;
        let record = self
            .store
            .begin_run(schedule.id, RunStatus::Running, "", counts);
        let (fate, text) = match schedule.is_prompt() {
            true => self.ask(schedule, cancel),
            false => self.executor.command(schedule),
        };
        let text = match cause {
            RunReason::Late(Some(due)) => format!("(late; it was due on {due}) {text}"),
            RunReason::Late(None) => format!("(late) {text}"),
            RunReason::Due | RunReason::Person => text,
        };
        let text = shorten(&text, LONGEST_RESULT);
        let before = self.remember(schedule, fate, &text);
        // A job that fails every minute raises one alert, and a daily one raises one a day.
        let is_rare = schedule
            .timer
            .wait(super::now(false))
            .is_none_or(|wait| wait > DAY / 24);
        let is_news = is_rare || before.is_none_or(|(last, _)| last != fate.name());
        // Somebody has asked for a hold, so that it works is no news.
        let is_held = fate == RunStatus::Skipped && !schedule.is_prompt();
        self.announce(
            schedule,
            fate,
            &text,
            is_news && !is_held && *cause != RunReason::Person,
        );
        if let Ok(record) = record {
            let _ = self.store.end_run(record, fate, &text);
        }
        if fate == RunStatus::Done && *cause == RunReason::Person {
            let _ = self.store.settle_failures(schedule.id);
        }
        if schedule.is_prompt() {
            self.leave_lane(schedule.id);
        }
        (fate, text)
    }

    fn ask(&self, schedule: &Schedule, cancel: &Cancel) -> (RunStatus, String) {
        let is_behind = |lane: &mut Vec<(i64, Cancel)>| {
            cancel.check().is_ok() && lane.first().is_some_and(|(first, _)| *first != schedule.id)
        };
        drop(wait_while(
            &self.lane_moved,
            lock(&self.lane),
            None,
            is_behind,
        ));
        let (limit, began, ended) = (
            self.settings().run_timeout,
            Moment::now(),
            Cancel::default(),
        );
        let (its_end, its_run) = (ended.clone(), cancel.clone());
        if let Err(error) = spawn("limit", move || {
            its_end
                .sleep(limit)
                .into_iter()
                .for_each(|()| its_run.cancel())
        }) {
            return (
                RunStatus::Failed,
                format!("no thread could be started: {error}"),
            );
        }
        let result = self
            .executor
            .prompt(schedule, schedule.day != today(schedule), cancel);
        ended.cancel();
        match result {
            Ok(reply) => (RunStatus::Done, reply),
            Err(text) if cancel.check().is_ok() => (RunStatus::Failed, text),
            Err(text) if Moment::now().since(began) < limit => (RunStatus::Cancelled, text),
            Err(text) => (
                RunStatus::Failed,
                format!(
                    "It ran out of time after {} (scheduler.run_timeout). {text}",
                    show(limit)
                ),
            ),
        }
    }

    pub(super) fn skip(&self, schedule: &Schedule, reason: &str) {
        let before = self.remember(schedule, RunStatus::Skipped, reason);
        if before.is_none_or(|(_, last)| last != reason) {
            self.announce(schedule, RunStatus::Skipped, reason, true);
        }
        let _ = self
            .store
            .begin_run(schedule.id, RunStatus::Skipped, reason, false);
    }

    /// Takes a forgotten note out of the last results, which would else be saved again.
    pub fn forget(&self, trace: &NoteMatcher) {
        for (_, text) in lock(&self.state)
            .schedules
            .iter_mut()
            .filter_map(|schedule| schedule.last.as_mut())
        {
            *text = trace
                .cut_from_answer(text)
                .unwrap_or_else(|| std::mem::take(text));
        }
    }

    /// Keeps the result with the schedule, and returns the one before. A one-shot that has done its work goes.
    fn remember(
        &self,
        schedule: &Schedule,
        fate: RunStatus,
        text: &str,
    ) -> Option<(String, String)> {
        let mut state = lock(&self.state);
        let kept = state
            .schedules
            .iter_mut()
            .find(|kept| kept.id == schedule.id)?;
        let before = kept.last.replace((fate.name().into(), shorten(text, 400)));
        if fate != RunStatus::Skipped {
            kept.day = today(schedule);
        }
        // A late run may have done only some of the steps.
        if fate == RunStatus::Done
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

    fn announce(&self, schedule: &Schedule, fate: RunStatus, text: &str, is_news: bool) {
        let (id, outcome) = (schedule.id, fate.name());
        if schedule.is_prompt() {
            let (author, prompt) = (&schedule.author.conversation, &schedule.text);
            self.executor.tell_owner(
                schedule,
                &format!("Schedule {id}, by {author}, had the prompt: {prompt}\nResult ({outcome}): {text}"),
            );
        }
        let task = shorten(&schedule.task(), 200);
        let whole = format!("Schedule {id}: {text}");
        let text = match fate {
            RunStatus::Done => format!("Schedule {id}: {}", one_line(text)),
            _ => format!(
                "Schedule {id} ({task}) {outcome}: {} (`pinward cron run {id}` runs it now)",
                one_line(text)
            ),
        };
        let alerted = is_news && matches!(fate, RunStatus::Failed | RunStatus::Skipped);
        // Unless it was asked for, a command that runs every minute must not ring a phone each time.
        let is_wanted =
            is_news || schedule.notify.is_some() || schedule.is_prompt() && fate == RunStatus::Done;
        if let Some(to) = schedule.chat().filter(|_| is_wanted) {
            let text = if fate == RunStatus::Done {
                whole
            } else {
                text.clone()
            };
            self.bus.emit(Event::Report {
                to: to.into(),
                news: News::Text(text),
                alerted,
            });
        }
        match alerted {
            true => self.bus.alert(AlertCause::Schedule, text),
            false => self.bus.emit(Event::Notice {
                device: schedule.steps.first().map(|step| step.device.clone()),
                news: News::Text(text),
            }),
        }
    }
}

fn today(schedule: &Schedule) -> String {
    schedule
        .when
        .zone
        .iso(unix_time())
        .split('T')
        .next()
        .unwrap_or_default()
        .into()
}
