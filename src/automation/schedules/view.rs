//! A schedule as it stands at one moment: its state, its next runs, and what will keep it from running as it says.

use std::time::Duration;

use super::schedule::Schedule;
use super::timer::Clocks;
use super::timing::TimingKind;
use crate::base::clock::is_plausible;

use crate::devices::{Devices, Setting};

/// How many of a schedule's next runs are shown.
const NEXT_RUNS: usize = 3;

/// How many of a schedule's runs are looked at to find one that a person has described.
const MOST_COMING: usize = 32;

/// A copy of a schedule, with what follows from the clocks and the config.
pub struct ScheduleView {
    pub schedule: Box<Schedule>,
    pub state: ScheduleState,
    /// The Unix times of its next runs, by the calendar as it stands.
    pub next_runs: Vec<i64>,
    /// The Unix time at which this view was made.
    pub now: i64,
    pub warnings: Vec<ScheduleWarning>,
}

/// Whether a schedule will run.
#[derive(Clone, Copy, PartialEq)]
pub enum ScheduleState {
    Active,
    /// It goes by the calendar, and waits until the clock is trusted.
    Held,
    /// It goes by the calendar, and runs by elapsed time until the clock is trusted.
    Elapsed,
    Paused,
    /// It was for one time, and that is over.
    Finished,
}

/// Something that will keep a schedule from running as it says.
pub enum ScheduleWarning {
    NoDaemon,
    ClockNotTrusted,
    /// It is a prompt, and no model is set up.
    NoModel,
    /// It is a prompt, and would run more often than this many times in a day.
    PromptLimit(usize),
    /// The device with this id has left the config.
    DeviceGone(String),
    /// A step asks for a longer run than the device's `max_on`.
    CutShort {
        title: String,
        max_on: Duration,
    },
    /// Its cron pattern does not do what it seems to say. This is the parser's remark.
    MisleadingPattern(String),
}

impl ScheduleView {
    pub(super) fn new(schedule: &Schedule, now: Clocks, warnings: Vec<ScheduleWarning>) -> Self {
        let state = schedule.state(now);
        let mut next_runs = schedule.next_runs(state, now);
        let mut schedule = Box::new(schedule.clone());
        if schedule.when.needs_calendar() && state == ScheduleState::Active {
            let is_to_come = |slot: &i64| next_runs.first().is_some_and(|next| slot >= next);
            schedule.skipped = schedule.skipped.filter(is_to_come);
            next_runs.retain(|run| Some(*run) != schedule.skipped);
        } else if schedule.skipped.is_some() && !next_runs.is_empty() {
            next_runs.remove(0);
        }
        next_runs.truncate(NEXT_RUNS);
        Self {
            schedule,
            state,
            next_runs,
            now: now.unix(),
            warnings,
        }
    }

    /// The Unix times of its runs in the coming week, as far as [`MOST_COMING`] of them reach. One that is to be skipped
    /// is among them.
    pub fn runs_of_a_week(&self) -> Vec<i64> {
        let when = &self.schedule.when;
        if !when.needs_calendar() {
            return self.next_runs.clone();
        }
        let mut runs = Vec::new();
        for run in std::iter::successors(when.after(self.now), |run| when.after(*run)) {
            if runs.len() == MOST_COMING || !runs.is_empty() && run > self.now + 8 * 86_400 {
                break;
            }
            runs.push(run);
        }
        runs
    }
}

impl Schedule {
    /// Adds a warning wherever the config, as it is now, keeps a step from being done as written.
    pub(super) fn add_warnings(&self, devices: &Devices, warnings: &mut Vec<ScheduleWarning>) {
        for step in self.steps.iter().filter(|step| step.routine().is_none()) {
            let Some(device) = devices.by_id(&step.device) else {
                warnings.push(ScheduleWarning::DeviceGone(step.device.clone()));
                continue;
            };
            if let Some(value) = &step.value
                && let Ok(Setting::Level(1..)) = device.parse_setting(value)
                && let Some(max_on) = device.limits.max_on
                && step.hold > Some(max_on)
            {
                warnings.push(ScheduleWarning::CutShort {
                    title: device.title(),
                    max_on,
                });
            }
        }
        if let Some(surprise) = self.when.surprise() {
            warnings.push(ScheduleWarning::MisleadingPattern(surprise.text));
        }
    }

    fn state(&self, now: Clocks) -> ScheduleState {
        if self.timer.finished {
            ScheduleState::Finished
        } else if self.pause.is_some() {
            ScheduleState::Paused
        } else if !self.is_held(now) {
            ScheduleState::Active
        } else if self.fallback.is_some() {
            ScheduleState::Elapsed
        } else {
            ScheduleState::Held
        }
    }

    /// One more than is shown, since one may be skipped.
    fn next_runs(&self, state: ScheduleState, now: Clocks) -> Vec<i64> {
        let count = if self.when.is_once() {
            1
        } else {
            NEXT_RUNS + 1
        };
        let period = match self.when.form {
            _ if !self.is_active() => return Vec::new(),
            TimingKind::Every(span) | TimingKind::In(span) => Some(span),
            _ if state == ScheduleState::Elapsed => self.fallback,
            TimingKind::Cron(_) if !is_plausible(now.unix()) => return Vec::new(),
            _ => None,
        };
        let first = match period {
            Some(period) => {
                let wait = self.timer.wait(now).unwrap_or(period);
                Some((now.unix_ms + wait.as_millis() as i64 + 500) / 1000)
            }
            None => self.timer.next(&self.when, now.unix()),
        };
        let next = |time: &i64| match period {
            Some(period) => Some(time + period.as_secs() as i64),
            None => self.timer.next(&self.when, *time),
        };
        std::iter::successors(first, next).take(count).collect()
    }
}
