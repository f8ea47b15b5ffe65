//! The daemon's thread for schedules. It lives only while there is one to wait for.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::alarm::Alarm;
use super::pause::Pause;
use super::runs::RunReason;
use super::schedule::{LastRun, Schedule};
use super::timer::{Clocks, Due, MANY};
use super::{Scheduler, SchedulerState, late, now, skip};
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn};
use crate::events::{AlertCause, Event, ScheduleNews};
use crate::store::RunStatus;

/// The wait between looks while schedules are held or cannot be read. It has to poll then, because the kernel does not
/// announce that NTP has agreed with the time shown.
const LOOK_AGAIN: Duration = Duration::from_secs(10);
/// How often the elapsed time is saved while the calendar is not trusted. A power cut loses no more than this.
const CHECKPOINT: Duration = Duration::from_secs(3600);
/// How long a cancelled prompt gets to record its end when the process closes.
const WAIT_AT_CLOSE: Duration = Duration::from_secs(2);

impl SchedulerState {
    fn active(&self) -> impl Iterator<Item = &Schedule> {
        self.schedules
            .iter()
            .filter(|schedule| schedule.is_active())
    }

    fn has_work(&self) -> bool {
        self.schedules.iter().any(Schedule::needs_watching)
    }
}

impl Scheduler {
    /// In the daemon, starts the thread if there is work for it, or makes it look again.
    pub fn wake(self: &Arc<Self>) {
        // If the schedules cannot be read, the thread is started so that it can try again.
        if !self.is_daemon || self.state().is_ok_and(|state| !state.has_work()) {
            return self.ring_alarm();
        }
        let mut slot = lock(&self.alarm);
        if let Some(alarm) = &*slot {
            return alarm.ring();
        }
        match self.start_thread() {
            Ok(alarm) => *slot = Some(alarm),
            Err(error) => self.bus.alert(
                AlertCause::Schedule,
                format!("No schedule can run: {error}. Restart the daemon."),
            ),
        }
    }

    fn start_thread(self: &Arc<Self>) -> std::io::Result<Arc<Alarm>> {
        let alarm = Arc::new(Alarm::new()?);
        let scheduler = self.clone();
        let threads_alarm = alarm.clone();
        spawn("schedules", move || scheduler.run_when_due(&threads_alarm))?;
        Ok(alarm)
    }

    /// Makes the thread look again, if there is one.
    pub(super) fn ring_alarm(&self) {
        if let Some(alarm) = &*lock(&self.alarm) {
            alarm.ring();
        }
    }

    /// For `status`: why schedules by the calendar do not run, if any does not. It also has the thread look at the
    /// clock again.
    pub fn problem(&self) -> Option<ScheduleNews> {
        self.ring_alarm();
        self.any_held
            .load(Ordering::Relaxed)
            .then_some(ScheduleNews::ClockNotTrusted)
    }

    /// The thread's loop.
    fn run_when_due(self: &Arc<Self>, alarm: &Alarm) {
        let mut was_stepped = true;
        let mut checkpoint = Moment::now() + CHECKPOINT;
        while self.closing.check().is_ok() {
            // After a step, this asks anew whether the calendar is trusted. That may wait for the NTP client, so it
            // comes before the lock, and the clocks are read again after it.
            now(was_stepped);
            let Ok(mut state) = self.state() else {
                was_stepped = alarm.sleep(Some(Moment::now() + LOOK_AGAIN), false);
                continue;
            };
            let time = now(false);
            self.end_pauses(&mut state, time);
            let any_held = state
                .schedules
                .iter()
                .any(|schedule| schedule.is_held(time));
            self.report_held(any_held, time);
            if !state.has_work() {
                // This is done under the state's lock, so that whoever adds the next schedule finds the thread gone.
                *lock(&self.alarm) = None;
                return;
            }
            let batch = self.take_due(&mut state, time);
            if !time.trusted && time.at >= checkpoint {
                self.save_elapsed(&state);
                checkpoint = time.at + CHECKPOINT;
            }
            let wait = state
                .active()
                .filter_map(|schedule| schedule.timer.wait(time))
                .chain(
                    state
                        .schedules
                        .iter()
                        .filter_map(|it| it.pause?.next_look()),
                )
                .chain(any_held.then_some(LOOK_AGAIN))
                .chain((!time.trusted).then_some(CHECKPOINT))
                .min();
            let minds_steps = state
                .active()
                .any(|schedule| schedule.when.needs_calendar());
            drop(state);
            if batch.is_empty() {
                was_stepped = alarm.sleep(wait.map(|wait| time.at + wait), minds_steps);
            } else {
                self.run_batch(batch, time);
                was_stepped = false;
            }
        }
    }

    /// Resumes the schedules whose pause is over.
    fn end_pauses(&self, state: &mut SchedulerState, time: Clocks) {
        for schedule in &mut state.schedules {
            let is_over = |pause: &mut Pause| pause.left_at(time) == Some(Duration::ZERO);
            if let Some(pause) = schedule.pause.take_if(is_over) {
                schedule.timer.arm(&schedule.when, pause.resumes_from(time));
                // A failing database has raised its own alert, and the next start finds the pause over again.
                let _ = self.store.save(schedule.id, &schedule.to_saved(), true);
            }
        }
    }

    /// Advances each timer, and gives the schedules that are due or have missed a run.
    fn take_due(&self, state: &mut SchedulerState, time: Clocks) -> Vec<(Schedule, Due)> {
        let mut batch = Vec::new();
        for schedule in state
            .schedules
            .iter_mut()
            .filter(|schedule| schedule.is_active())
        {
            let before = schedule.timer.progress();
            let mut due = schedule
                .timer
                .advance(&schedule.when, schedule.fallback, time);
            let was_due = due != Due::default();
            let by_calendar = schedule.when.needs_calendar() && time.trusted;
            if skip::leave_out(&mut schedule.skipped, &mut due, time.unix(), by_calendar) {
                // Somebody has asked for this, so it raises no alert.
                let (status, text) = (RunStatus::Skipped, "it was skipped on request");
                let _ = self.store.begin_run(schedule.id, status, text, false);
                let text = text.into();
                schedule.last = Some(LastRun { status, text });
            }
            if was_due || before != schedule.timer.progress() {
                // The run is saved as taken before it starts, so that no crash can make it run twice. Only for a
                // frequent schedule is the SD card spared the flush. A failing database has raised its own alert.
                let is_frequent = schedule
                    .timer
                    .wait(time)
                    .is_some_and(|wait| wait <= Duration::from_secs(60));
                let _ = self
                    .store
                    .save(schedule.id, &schedule.to_saved(), !is_frequent);
            }
            if due.run || due.missed > 0 {
                batch.push((schedule.clone(), due));
            }
        }
        // Of the schedules at one second, the off of one zone comes before the on of the next, which it would bar.
        batch.sort_by_key(|(schedule, _)| {
            !late::only_makes_safe(schedule, &self.executor.devices())
        });
        batch
    }

    fn run_batch(self: &Arc<Self>, batch: Vec<(Schedule, Due)>, time: Clocks) {
        // Missed steps towards safety come first, as they would have if nothing had been missed.
        let mut made_up = Vec::new();
        for (schedule, due) in &batch {
            made_up.push(self.make_up(schedule, due, &batch, time));
        }
        for ((schedule, mut due), is_made_up) in batch.into_iter().zip(made_up) {
            if is_made_up && due.missed < MANY {
                due.missed -= 1;
            }
            self.run_or_skip(schedule, &due);
        }
    }

    /// Runs, late, those steps of a missed command that make an output safe. True if that was all of them.
    fn make_up(
        self: &Arc<Self>,
        schedule: &Schedule,
        due: &Due,
        batch: &[(Schedule, Due)],
        time: Clocks,
    ) -> bool {
        if due.run || due.missed == 0 {
            return false;
        }
        let steps = late::steps_to_make_up(schedule, due.age, batch, &self.executor.devices());
        if steps.is_empty() {
            return false;
        }
        let is_whole = steps.len() == schedule.steps.len();
        let slot = schedule.when.latest(time.unix());
        let reason = RunReason::Late(slot.map(|slot| schedule.when.zone.show(slot)));
        self.start(
            Schedule {
                steps,
                ..schedule.clone()
            },
            reason,
        );
        is_whole
    }

    /// Records the missed runs as one skipped run, and starts the run that is due. A one-shot prompt runs late instead.
    fn run_or_skip(self: &Arc<Self>, schedule: Schedule, due: &Due) {
        if due.missed > 0 {
            let since = due.since.map(|slot| schedule.when.zone.show(slot));
            if schedule.is_prompt() && schedule.when.is_once() {
                return self.start(schedule, RunReason::Late(since));
            }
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

    /// Raises an alert when the first schedule is held, and gives a notice when the clock lets them go on.
    fn report_held(&self, any_held: bool, time: Clocks) {
        let was_held = self.any_held.swap(any_held, Ordering::Relaxed);
        if any_held && !was_held {
            self.alert(AlertCause::Clock, ScheduleNews::ClockNotTrusted);
        } else if was_held && !any_held && time.trusted {
            self.bus.emit(Event::Notice {
                device: None,
                news: ScheduleNews::ClockTrusted.into(),
            });
        }
    }

    /// Saves how far each timer that counts elapsed time has come, and each pause.
    fn save_elapsed(&self, state: &SchedulerState) {
        for schedule in state.schedules.iter().filter(|it| it.needs_watching()) {
            if schedule.timer.counts_elapsed_time() || schedule.pause.is_some() {
                let _ = self.store.save(schedule.id, &schedule.to_saved(), false);
            }
        }
    }

    /// Ends the thread and cancels the prompts. It never blocks.
    pub fn begin_closing(&self) {
        self.closing.cancel();
        self.ring_alarm();
        self.cancel_prompts(None);
    }

    /// Follows [`Self::begin_closing`]. It waits briefly for the prompts to end, and saves the timers.
    pub fn close(&self) {
        self.wait_for_prompts(WAIT_AT_CLOSE);
        // If the state is locked, a write to the disk may hang, and closing must not wait for that.
        if self.is_daemon
            && let Ok(state) = self.state.try_lock()
        {
            self.save_elapsed(&state);
        }
    }
}
