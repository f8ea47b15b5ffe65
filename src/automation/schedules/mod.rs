//! Schedules: a device command or a prompt, at a time of the calendar or after a span.
//!
//! `when` reads a time and `timer` decides what is due; both are pure. `runner` sleeps until then, `runs` carries a run
//! out, and `edits` and `reports` answer the commands. Memory is the truth while the process lives, and the database
//! follows it.

mod alarm;
mod draft;
mod edits;
#[cfg(test)]
mod fuzz;
mod job;
mod late;
mod pattern;
pub mod phrases;
mod reports;
mod runner;
mod runs;
mod settings;
mod show;
mod timer;
mod when;

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub use draft::Draft;
pub use edits::{CronCommand, ReadBack};
pub use job::{Job, Step, keep_progress};
pub use settings::SchedulerSettings;

use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::clock::{Moment, unix_millis};
use crate::base::sync::lock;
use crate::devices::Devices;
use crate::events::Bus;
use crate::policy::Sender;
use crate::store::ScheduleStore;
use alarm::Alarm;
use timer::Now;
use when::When;

/// A schedule runs in this channel, in a conversation that is named by its id.
const CHANNEL: &str = "schedule";

pub fn is_scheduled(sender: &Sender) -> bool {
    sender.channel() == CHANNEL
}

/// What schedules need of the agent.
pub trait Hands: Send + Sync {
    /// The steps of a plain device command, or none for a prompt.
    fn understand(&self, text: &str) -> Result<Vec<Step>, String>;

    /// Refuses a step that the tool list of the author's bot does not allow.
    fn permit(&self, author: &Sender, step: &Step) -> Result<(), String>;

    fn has_model(&self) -> bool;

    fn devices(&self) -> Arc<Devices>;

    /// How it went, and the receipts. It is skipped if all that was refused is on hold.
    fn command(&self, job: &Job) -> (crate::store::RunStatus, String);

    /// The reply, or why the run has failed. A `fresh` run sees nothing of the earlier ones.
    fn prompt(&self, job: &Job, fresh: bool, cancel: &Cancel) -> Result<String, String>;

    /// Adds to the conversation of [`Job::audience`].
    fn tell_owner(&self, job: &Job, report: &str);
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    /// The database is not read until there is a reason.
    loaded: bool,
    /// When each scheduled prompt of the last day began.
    prompts: Vec<Moment>,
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
    hands: Box<dyn Hands>,
    bus: Bus,
}

impl Scheduler {
    pub fn new(
        settings: SchedulerSettings,
        store: ScheduleStore,
        hands: Box<dyn Hands>,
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
            hands,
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
    pub fn time_until(&self, text: &str) -> Result<Duration, String> {
        When::time_until(text, &self.settings().zone, now(true))
    }

    /// Lets `replace` change the stored schedules while none can start, and reads them again if it says that it has.
    pub fn while_replaced(self: &Arc<Self>, replace: &mut dyn FnMut() -> bool) -> bool {
        let mut state = lock(&self.state);
        let is_replaced = replace();
        if is_replaced && state.loaded {
            self.cancel(None);
            state.jobs.clear();
            state.loaded = self.load(&mut state).is_ok();
        }
        drop(state);
        self.wake();
        is_replaced
    }

    fn load(&self, state: &mut State) -> Result<(), String> {
        for (id, saved) in self.store.all().map_err(|error| error.to_string())? {
            match Job::from_saved(id, &saved) {
                Ok(job) => state.jobs.push(job),
                Err(problem) => self.bus.alert(
                    "schedule",
                    format!("Schedule {id} cannot run: {problem}. Mend that, or use `pinward cron remove {id}`."),
                ),
            }
        }
        Ok(())
    }

    fn state(&self) -> Result<MutexGuard<'_, State>, String> {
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
fn now(fresh: bool) -> Now {
    let trusted = if fresh {
        calendar::time_source(true).is_some()
    } else {
        calendar::is_trusted()
    };
    Now {
        unix_ms: unix_millis(),
        at: Moment::now(),
        trusted,
    }
}

#[cfg(test)]
mod tests;
