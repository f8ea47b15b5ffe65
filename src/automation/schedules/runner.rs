//! The daemon's thread for schedules. It lives only while there is one to wait for.

use std::sync::Arc;
use std::time::Duration;

use super::alarm::Alarm;
use super::runs::RunReason;
use super::timer::{Clocks, Due, MANY};
use super::{Schedule, Scheduler, State, late, now};
use crate::base::clock::{Moment, calendar_is_set};
use crate::base::sync::{lock, spawn, wait_while};
use crate::events::AlertCause;

/// While jobs are held or cannot be read. The kernel does not announce that NTP has agreed with the time shown.
const LOOK_AGAIN: Duration = Duration::from_secs(10);
/// With no calendar, this is how much elapsed time a power cut can lose.
const CHECKPOINT: Duration = Duration::from_secs(3600);
const GOODBYE: Duration = Duration::from_secs(2);

pub(super) fn remedy() -> &'static str {
    match calendar_is_set() {
        true => "connect to the network, or check the time and run `pinward cron trust-clock`",
        false => {
            "it shows a date before 2026; connect to the network, or set it and run `pinward cron trust-clock`"
        }
    }
}

impl Scheduler {
    /// In the daemon, starts the thread if there is work for it, or makes it look again.
    pub fn wake(self: &Arc<Self>) {
        if !self.is_daemon
            || self
                .state()
                .is_ok_and(|state| !state.schedules.iter().any(Schedule::is_active))
        {
            return self.ring();
        }
        let mut slot = lock(&self.alarm);
        if let Some(alarm) = &*slot {
            return alarm.ring();
        }
        let started = Alarm::new().map(Arc::new).and_then(|alarm| {
            let (scheduler, its_own) = (self.clone(), alarm.clone());
            spawn("schedules", move || scheduler.keep_time(&its_own)).map(|()| alarm)
        });
        match started {
            Ok(alarm) => *slot = Some(alarm),
            Err(error) => self.bus.alert(
                AlertCause::Schedule,
                format!("No schedule can run: {error}. Restart the daemon."),
            ),
        }
    }

    pub(super) fn ring(&self) {
        lock(&self.alarm).iter().for_each(|alarm| alarm.ring());
    }

    /// Why calendar jobs are not running, if any is not. It has the runner look at the clock again.
    pub fn problem(&self) -> Option<String> {
        self.ring();
        lock(&self.held).clone()
    }

    fn keep_time(self: &Arc<Self>, alarm: &Alarm) {
        let (mut stepped, mut checkpoint) = (true, Moment::now() + CHECKPOINT);
        while self.closing.check().is_ok() {
            // This may wait for the NTP client, so it comes before the lock. The clocks are read after it.
            now(stepped);
            let Ok(mut state) = self.state() else {
                stepped = alarm.sleep(Some(Moment::now() + LOOK_AGAIN), false);
                continue;
            };
            let time = now(false);
            let held = state
                .schedules
                .iter()
                .filter(|schedule| schedule.is_held(time))
                .count();
            self.report_held(held, time);
            if !state.schedules.iter().any(Schedule::is_active) {
                // Under the state's lock, so that whoever adds the next job finds the thread gone.
                *lock(&self.alarm) = None;
                return;
            }
            let mut due = self.advance(&mut state, time);
            // Of those at one second, the off of one zone comes before the on of the next, which it would bar.
            due.sort_by_key(|(schedule, _)| {
                !late::only_makes_safe(schedule, &self.executor.devices())
            });
            if !time.trusted && time.at >= checkpoint {
                self.save_elapsed(&state);
                checkpoint = time.at + CHECKPOINT;
            }
            let wait = state
                .schedules
                .iter()
                .filter(|schedule| schedule.is_active())
                .filter_map(|schedule| schedule.timer.wait(time));
            let wait = wait
                .chain((held > 0).then_some(LOOK_AGAIN))
                .chain((!time.trusted).then_some(CHECKPOINT))
                .min();
            let minds_steps = state
                .schedules
                .iter()
                .any(|schedule| schedule.is_active() && schedule.when.needs_calendar());
            drop(state);
            // What makes safe comes first, as it would have if nothing had been missed.
            let made_up: Vec<bool> = due
                .iter()
                .map(|(schedule, its)| self.make_up(schedule, its, &due, time))
                .collect();
            let was_busy = !due.is_empty();
            due.into_iter()
                .zip(made_up)
                .for_each(|((schedule, due), is_made_up)| self.attend(schedule, due, is_made_up));
            stepped = !was_busy && alarm.sleep(wait.map(|wait| time.at + wait), minds_steps);
        }
    }

    fn advance(&self, state: &mut State, time: Clocks) -> Vec<(Schedule, Due)> {
        let mut found = Vec::new();
        for schedule in state
            .schedules
            .iter_mut()
            .filter(|schedule| schedule.is_active())
        {
            let mark = schedule.timer.mark();
            let due = schedule
                .timer
                .advance(&schedule.when, schedule.fallback, time);
            if due != Due::default() || mark != schedule.timer.mark() {
                // Taken before it runs, so that no crash can make it run twice. Only a frequent job spares the SD
                // card the flush. A failing database has raised its own alert.
                let is_frequent = schedule
                    .timer
                    .wait(time)
                    .is_some_and(|wait| wait <= Duration::from_secs(60));
                let _ = self
                    .store
                    .save(schedule.id, &schedule.to_saved(), !is_frequent);
            }
            if due != Due::default() {
                found.push((schedule.clone(), due));
            }
        }
        found
    }

    /// Runs, late, those steps of a missed command that make an output safe. True if that was all of them.
    fn make_up(
        self: &Arc<Self>,
        schedule: &Schedule,
        due: &Due,
        batch: &[(Schedule, Due)],
        time: Clocks,
    ) -> bool {
        let steps = if due.run || due.missed == 0 {
            Vec::new()
        } else {
            late::owed(schedule, due.age, batch, &self.executor.devices())
        };
        if steps.is_empty() {
            return false;
        }
        let is_whole = steps.len() == schedule.steps.len();
        let slot = schedule
            .when
            .latest(time.unix())
            .map(|slot| schedule.when.zone.show(slot));
        self.start(
            Schedule {
                steps,
                ..schedule.clone()
            },
            RunReason::Late(slot),
        );
        is_whole
    }

    fn attend(self: &Arc<Self>, schedule: Schedule, mut due: Due, is_made_up: bool) {
        due.missed -= u64::from(is_made_up && due.missed < MANY);
        let since = due.since.map(|slot| schedule.when.zone.show(slot));
        if due.missed > 0 && schedule.is_prompt() && schedule.when.is_once() {
            return self.start(schedule, RunReason::Late(since));
        }
        if due.missed > 0 {
            let count = match due.missed {
                1 => "1 run was".into(),
                MANY.. => format!("{MANY} or more runs were"),
                count => format!("{count} runs were"),
            };
            let since = since
                .map(|since| format!(", from {since} on"))
                .unwrap_or_default();
            let why = "the clock jumped or was not trusted, or the daemon was not running";
            self.skip(&schedule, &format!("{count} missed{since}: {why}"));
        }
        if due.run {
            self.start(schedule, RunReason::Due);
        }
    }

    fn report_held(&self, count: usize, time: Clocks) {
        let problem = (count > 0).then(|| {
            format!(
                "The clock is not trusted, so schedules by the calendar are held, or run on elapsed time if they have \
                 opted to: {}.",
                remedy()
            )
        });
        let before = std::mem::replace(&mut *lock(&self.held), problem.clone());
        match (before, problem) {
            (None, Some(text)) => self.bus.alert(AlertCause::Clock, text),
            (Some(_), None) if time.trusted => {
                let text = "The clock is trusted now, and schedules by the calendar go on.".into();
                self.bus.notice(text);
            }
            _ => {}
        }
    }

    fn save_elapsed(&self, state: &State) {
        for schedule in state
            .schedules
            .iter()
            .filter(|schedule| schedule.is_active() && schedule.timer.counts_elapsed_time())
        {
            let _ = self.store.save(schedule.id, &schedule.to_saved(), false);
        }
    }

    /// Ends the runner and cancels the prompts. It never blocks.
    pub fn begin_closing(&self) {
        self.closing.cancel();
        self.ring();
        self.cancel(None);
    }

    pub fn close(&self) {
        drop(wait_while(
            &self.lane_moved,
            lock(&self.lane),
            Some(GOODBYE),
            |lane| !lane.is_empty(),
        ));
        if let Some(state) = self.state.try_lock().ok().filter(|_| self.is_daemon) {
            self.save_elapsed(&state);
        }
    }
}
