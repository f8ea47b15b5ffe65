//! Schedules: a device command or a prompt, at a time of the calendar or after a span.
//!
//! `when` reads a time and `timer` decides what is due; both are pure. `runner` sleeps until then, `runs` carries a run
//! out, and `edits` and `reports` answer the commands. Memory is the truth while the process lives, and the database
//! follows it.

mod alarm;
mod draft;
mod edits;
mod end;
mod error;
#[cfg(test)]
mod fuzz;
mod late;
mod lists;
mod pattern;
pub mod phrases;
mod runner;
mod runs;
mod schedule;
mod settings;
mod timer;
mod timing;
mod view;

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub use draft::{LONGEST_TEXT, MOST_SCHEDULES, ScheduleDraft};
pub use edits::{
    ClockTrusted, ProposedAction, RunCancelled, RunResult, ScheduleEdit, ScheduleProposal,
    ScheduleRemoved, ScheduleSaved,
};
pub use error::{EndProblem, ScheduleError};
pub use lists::{RunList, ScheduleList};
pub use schedule::{Schedule, ScheduleStep, keep_progress};
pub use settings::SchedulerSettings;
pub use timing::{Timing, TimingKind};
pub use view::{ScheduleState, ScheduleView, ScheduleWarning};

use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::clock::{Moment, unix_millis};
use crate::base::sync::lock;
use crate::devices::Devices;
use crate::events::AlertCause;
use crate::events::Bus;
use crate::policy::Sender;
use crate::store::ScheduleStore;
use alarm::Alarm;
use timer::Clocks;

/// A schedule runs in this channel, in a conversation that is named by its id.
const CHANNEL: &str = "schedule";

pub fn is_scheduled(sender: &Sender) -> bool {
    sender.channel() == CHANNEL
}

/// What schedules need of the agent.
pub trait ScheduleExecutor: Send + Sync {
    /// The steps of a plain device command, or none for a prompt.
    fn understand(&self, text: &str) -> Result<Vec<ScheduleStep>, String>;

    /// Refuses a step that the tool list of the author's bot does not allow.
    fn permit(&self, author: &Sender, step: &ScheduleStep) -> Result<(), String>;

    fn has_model(&self) -> bool;

    fn devices(&self) -> Arc<Devices>;

    /// How it went, and the receipts. It is skipped if all that was refused is on hold.
    fn command(&self, schedule: &Schedule) -> (crate::store::RunStatus, String);

    /// The reply, or why the run has failed. A `fresh` run sees nothing of the earlier ones.
    fn prompt(&self, schedule: &Schedule, fresh: bool, cancel: &Cancel) -> Result<String, String>;

    /// Adds to the conversation of [`Schedule::audience`].
    fn tell_owner(&self, schedule: &Schedule, report: &str);
}

#[derive(Default)]
struct State {
    schedules: Vec<Schedule>,
    /// The database is not read until there is a reason.
    loaded: bool,
    /// When each scheduled prompt of the last day began.
    prompts: Vec<Moment>,
}

impl State {
    /// Adds `schedule`, or puts it in the place of the one with its id.
    fn put(&mut self, schedule: Schedule) {
        match self.schedules.iter_mut().find(|old| old.id == schedule.id) {
            Some(old) => *old = schedule,
            None => self.schedules.push(schedule),
        }
    }
}

pub struct Scheduler {
    settings: Mutex<SchedulerSettings>,
    /// Held across writes, so that they reach the database in order.
    state: Mutex<State>,
    /// The prompt that is running, and then those that wait. Never held for long.
    lane: Mutex<Vec<(i64, Cancel)>>,
    lane_moved: Condvar,
    /// Set while the runner's thread lives.
    alarm: Mutex<Option<Arc<Alarm>>>,
    /// A copy for `status`, which must not wait for the disk.
    held: Mutex<Option<String>>,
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
        let (state, lane, lane_moved, alarm, held, closing) = Default::default();
        let settings = Mutex::new(settings);
        let scheduler = Arc::new(Self {
            settings,
            state,
            lane,
            lane_moved,
            alarm,
            held,
            closing,
            is_daemon,
            store,
            executor,
            bus,
        });
        scheduler.yield_to_emergency_stop();
        scheduler
    }

    fn settings(&self) -> SchedulerSettings {
        lock(&self.settings).clone()
    }

    pub fn reconfigure(&self, settings: SchedulerSettings) {
        *lock(&self.settings) = settings;
        self.ring();
    }

    /// The time from now until `text`, like "friday", "tomorrow 6am" or "2027-03-01", in the config's zone. A day with no
    /// hour stands for its start. It may wait briefly to learn whether the calendar is trusted.
    pub fn time_until(&self, text: &str) -> Result<Duration, ScheduleError> {
        end::time_until(text, &self.settings().zone, now(true))
    }

    /// Lets `replace` change the stored schedules while none can start, and reads them again if it says that it has.
    pub fn while_replaced(self: &Arc<Self>, replace: &mut dyn FnMut() -> bool) -> bool {
        let mut state = lock(&self.state);
        let is_replaced = replace();
        if is_replaced && state.loaded {
            self.cancel(None);
            state.schedules.clear();
            state.loaded = self.load(&mut state).is_ok();
        }
        drop(state);
        self.wake();
        is_replaced
    }

    fn load(&self, state: &mut State) -> Result<(), ScheduleError> {
        for (id, saved) in self.store.all().map_err(ScheduleError::Unreadable)? {
            match Schedule::from_saved(id, &saved) {
                Ok(schedule) => state.schedules.push(schedule),
                Err(problem) => self.bus.alert(AlertCause::Schedule,
                    format!("Schedule {id} cannot run: {problem}. Mend that, or use `pinward cron remove {id}`."),
                ),
            }
        }
        Ok(())
    }

    fn state(&self) -> Result<MutexGuard<'_, State>, ScheduleError> {
        let mut state = lock(&self.state);
        if !state.loaded {
            self.load(&mut state)?;
            state.loaded = true;
            self.take_over(&mut state);
        }
        Ok(state)
    }
}

/// A `fresh` look may wait briefly to learn whether the calendar is trusted.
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
