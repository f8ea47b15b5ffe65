//! The thread that keeps one controller's sensors current.
//!
//! A read can hang in the kernel, where nothing can cancel it. So each read has a short-lived thread, and the sampler's
//! own thread stays free to serve the other sensors and to report that a value has gone stale.
//!
//! A read can hang in the kernel, where nothing can cancel it. So each read has a short-lived thread, and the sampler's
//! own thread stays free to serve the other sensors and to report that a value has gone stale.

use std::io;
use std::mem;
use std::sync::{Arc, Condvar, Mutex};

use linux_embedded_hal::Delay;

use super::schedule::{ReadJob, ReadSchedule};
use super::{Sample, Sensor};
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::hardware::pins::Pins;

/// Reads one controller's sensors at their intervals, until it is dropped.
pub struct Sampler(Arc<Shared>);

/// Fresh readings that were asked for, and can be waited for.
pub struct PendingSamples {
    shared: Arc<Shared>,
    goals: Vec<u64>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    schedule: ReadSchedule,
    /// For each chip, the rounds whose reports the callback has had.
    delivered: Vec<u64>,
    /// The schedule has changed since the thread last looked at it.
    news: bool,
    stopped: bool,
}

impl Sampler {
    /// `sensors` are those that `pins` reaches, each with its device's id. `report` is given every result in order,
    /// on the sampler's thread and with no lock held. With no sensors, there is no thread.
    pub fn start(
        pins: Arc<dyn Pins>,
        sensors: Vec<(String, Sensor)>,
        report: impl Fn(&str, Sample) + Send + 'static,
    ) -> io::Result<Self> {
        let idle = sensors.is_empty();
        let schedule = ReadSchedule::new(sensors, Moment::now());
        let state = State {
            delivered: schedule.rounds_done(),
            schedule,
            news: false,
            stopped: false,
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        if !idle {
            let shared = shared.clone();
            spawn("sensors", move || run(&shared, &pins, &report))?;
        }
        Ok(Self(shared))
    }

    /// Has the sensors whose ids are `wanted` read now. It does not block.
    pub fn refresh(&self, wanted: &dyn Fn(&str) -> bool) -> PendingSamples {
        let goals = self
            .0
            .change(|state| state.schedule.read_soon(wanted, Moment::now()));
        PendingSamples {
            shared: self.0.clone(),
            goals,
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.0.change(|state| state.stopped = true);
    }
}

impl PendingSamples {
    /// Returns whether all of them were reported by `deadline`, as values or as unknown. Hold no lock that `report`
    /// takes.
    pub fn wait(self, deadline: Moment) -> bool {
        let done = |state: &State| {
            state
                .delivered
                .iter()
                .zip(&self.goals)
                .all(|(rounds, goal)| rounds >= goal)
        };
        let (Shared { state, changed }, limit) = (&*self.shared, deadline.since(Moment::now()));
        done(&wait_while(changed, lock(state), Some(limit), |state| {
            !state.stopped && !done(state)
        }))
    }
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        state.news = true;
        self.changed.notify_all();
        change(&mut state)
    }
}

fn run(shared: &Arc<Shared>, pins: &Arc<dyn Pins>, report: &dyn Fn(&str, Sample)) {
    let mut state = lock(&shared.state);
    while !state.stopped {
        state.news = false;
        let job = state.schedule.advance(Moment::now());
        let (reports, rounds) = (
            mem::take(&mut state.schedule.reports),
            state.schedule.rounds_done(),
        );
        drop(state);
        if let Some(job) = job {
            begin(shared, pins.clone(), job);
        }
        for (id, sample) in reports {
            report(&id, sample);
        }
        state = lock(&shared.state);
        state.delivered = rounds;
        shared.changed.notify_all();
        let limit = state
            .schedule
            .next_wake()
            .map(|wake| wake.since(Moment::now()));
        state = wait_while(&shared.changed, state, limit, |state| !state.news);
    }
}

fn begin(shared: &Arc<Shared>, pins: Arc<dyn Pins>, job: ReadJob) {
    let (group, count, sampler) = (job.group, job.measures.len(), shared.clone());
    let finish = move |shared: &Shared, outcomes| {
        shared.change(|state| state.schedule.finish(group, outcomes, Moment::now()));
    };
    if let Err(error) = spawn("sensor-read", move || {
        finish(&sampler, job.chip.read(&*pins, &mut Delay, &job.measures))
    }) {
        finish(
            shared,
            vec![
                Err(format!(
                    "no thread could be started: {error}; free some memory"
                ));
                count
            ],
        );
    }
}
