//! Schedules: a device command or a prompt, at a time of the calendar or after a span.
//!
//! `timing` parses a time and `timer` decides what is due; both are pure. `runner` sleeps until then, `runs` carries a
//! run out, and `edits` and `lists` answer the commands. While the process lives, the schedules in memory are the ones
//! that count, and each change to them is copied to the database.

mod alarm;
mod draft;
mod edits;
mod end;
mod error;
#[cfg(test)]
mod fuzz;
mod late;
mod lists;
mod moment;
mod pattern;
mod pause;
mod prompts;
mod runner;
mod runs;
mod schedule;
mod settings;
mod skip;
mod stored;
mod timer;
mod timing;
mod view;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub use crate::events::ScheduleStep;
pub use draft::{LONGEST_TEXT, MOST_SCHEDULES, ScheduleDraft};
pub use edits::{
    ClockTrusted, ProposedAction, RunCancelled, RunResult, ScheduleEdit, ScheduleProposal,
    ScheduleRemoved, ScheduleSaved,
};
pub use error::{EndProblem, ScheduleError};
pub use lists::{RunList, ScheduleList};
pub use pause::Pause;
pub use schedule::Schedule;
pub use settings::SchedulerSettings;
pub use stored::{keep_progress, unfit_for};
pub use timing::{Timing, TimingKind, split_zone};
pub use view::{ScheduleState, ScheduleView, ScheduleWarning};

use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::clock::{Moment, unix_millis};
use crate::base::sync::lock;
use crate::devices::Devices;
use crate::events::{AlertCause, Bus, Event, ScheduleNews};
use crate::policy::Sender;
use crate::store::{RunStatus, ScheduleStore};
use alarm::Alarm;
use prompts::QueuedPrompt;
use timer::Clocks;

/// A schedule runs in this channel, in a conversation that is named by its id.
const CHANNEL: &str = "schedule";

/// What schedules need of the agent.
pub trait ScheduleExecutor: Send + Sync {
    /// Reads a schedule's text. It gives the steps of a plain device command, or none for a prompt. The error is worded
    /// for the author.
    fn understand(&self, text: &str) -> Result<Vec<ScheduleStep>, String>;

    /// Refuses a step that the tool list of the author's bot does not allow.
    fn permit(&self, author: &Sender, step: &ScheduleStep) -> Result<(), String>;

    fn has_model(&self) -> bool;

    fn devices(&self) -> Arc<Devices>;

    /// Carries out the schedule's steps, and gives how that went and the receipts. The run counts as skipped if all
    /// that was refused is on hold.
    fn command(&self, schedule: &Schedule) -> (RunStatus, String);

    /// Puts the schedule's prompt to the agent, and gives the reply or why the run has failed. A `fresh` run sees
    /// nothing of the earlier ones.
    fn prompt(&self, schedule: &Schedule, fresh: bool, cancel: &Cancel) -> Result<String, String>;

    /// Adds `report` to the conversation of [`Schedule::audience`], so that the owner can ask about it.
    fn tell_owner(&self, schedule: &Schedule, report: &str);
}

/// The schedules in memory.
#[derive(Default)]
struct SchedulerState {
    schedules: Vec<Schedule>,
    /// Whether they have been read from the database, which is put off until something needs them.
    loaded: bool,
    /// When each scheduled prompt of the last day began.
    prompts: Vec<Moment>,
}

impl SchedulerState {
    /// Adds `schedule`, or puts it in the place of the one with its id.
    fn put(&mut self, schedule: Schedule) {
        match self.schedules.iter_mut().find(|old| old.id == schedule.id) {
            Some(old) => *old = schedule,
            None => self.schedules.push(schedule),
        }
    }
}

/// Keeps the schedules, answers the commands about them, and in the daemon runs them when they are due.
pub struct Scheduler {
    settings: Mutex<SchedulerSettings>,
    /// Held across writes, so that they reach the database in order.
    state: Mutex<SchedulerState>,
    /// The prompt that is running, and then those that wait. Never held for long.
    prompt_queue: Mutex<Vec<QueuedPrompt>>,
    queue_moved: Condvar,
    /// Set while the runner's thread lives.
    alarm: Mutex<Option<Arc<Alarm>>>,
    /// Whether a schedule waits for the clock to be trusted. It is kept apart for `status`, which must not wait for the
    /// disk.
    any_held: AtomicBool,
    /// Cancelled when the process begins to end.
    closing: Cancel,
    is_daemon: bool,
    store: ScheduleStore,
    executor: Box<dyn ScheduleExecutor>,
    bus: Bus,
}

impl Scheduler {
    pub fn new(
        settings: SchedulerSettings,
        store: ScheduleStore,
        executor: Box<dyn ScheduleExecutor>,
        bus: Bus,
        is_daemon: bool,
    ) -> Arc<Self> {
        let scheduler = Arc::new(Self {
            settings: Mutex::new(settings),
            state: Mutex::default(),
            prompt_queue: Mutex::default(),
            queue_moved: Condvar::new(),
            alarm: Mutex::default(),
            any_held: AtomicBool::new(false),
            closing: Cancel::default(),
            is_daemon,
            store,
            executor,
            bus,
        });
        scheduler.cancel_prompts_on_emergency_stop();
        scheduler
    }

    fn alert(&self, cause: AlertCause, news: ScheduleNews) {
        self.bus.emit(Event::Alert {
            cause,
            device: None,
            news: news.into(),
        });
    }

    pub fn zone(&self) -> crate::base::zone::Zone {
        self.settings().zone
    }

    fn settings(&self) -> SchedulerSettings {
        lock(&self.settings).clone()
    }

    pub fn reconfigure(&self, settings: SchedulerSettings) {
        *lock(&self.settings) = settings;
        self.ring_alarm();
    }

    /// The time from now until `text`, like "at friday 0:00" or "in 2h", in the config's zone.
    /// It may wait briefly to learn whether the calendar is trusted.
    pub fn time_until(&self, text: &str) -> Result<Duration, ScheduleError> {
        end::time_until(text, &self.settings().zone, now(true))
    }

    /// Lets `replace` change the schedules in the database directly, as a restore does, while none can start. If it
    /// returns true, they are read again. Returns what `replace` did.
    pub fn while_replaced(self: &Arc<Self>, replace: &mut dyn FnMut() -> bool) -> bool {
        let mut state = lock(&self.state);
        let is_replaced = replace();
        if is_replaced && state.loaded {
            self.cancel_prompts(None);
            state.schedules.clear();
            state.loaded = self.load(&mut state).is_ok();
        }
        drop(state);
        self.wake();
        is_replaced
    }

    fn load(&self, state: &mut SchedulerState) -> Result<(), ScheduleError> {
        for (id, saved) in self.store.all().map_err(ScheduleError::Unreadable)? {
            match Schedule::from_saved(id, &saved) {
                Ok(schedule) => state.schedules.push(schedule),
                Err(problem) => {
                    self.alert(AlertCause::Schedule, ScheduleNews::Broken { id, problem })
                }
            }
        }
        Ok(())
    }

    /// Locks the schedules, and reads them from the database the first time.
    fn state(&self) -> Result<MutexGuard<'_, SchedulerState>, ScheduleError> {
        let mut state = lock(&self.state);
        if !state.loaded {
            self.load(&mut state)?;
            state.loaded = true;
            self.recover_from_last_process(&mut state);
        }
        Ok(state)
    }
}

/// Reads the clocks. A `fresh` look may wait briefly to learn whether the calendar is trusted.
fn now(fresh: bool) -> Clocks {
    let trusted = if fresh {
        calendar::time_source(true).is_some()
    } else {
        calendar::is_trusted()
    };
    Clocks {
        unix_ms: unix_millis(),
        at: Moment::now(),
        trusted,
    }
}

#[cfg(test)]
mod tests;
