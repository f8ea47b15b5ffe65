//! The thread that joins one run to the gate and the executor. It exists for as long as the run lasts.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::routine::{Prompt, Routine};
use super::run::{Run, RunAction, RunInput, RunProgress, Surroundings, halting};
use super::{Routines, StepAuthor};
use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::random_id;
use crate::devices::condition::{Almanac, Day, Past};
use crate::devices::{Device, Reading, Value};
use crate::events::{AlertCause, Ending, Event, News, RoutineNews, StepNews, StopCause};
use crate::gate::Gate;
use crate::policy::Sender;

/// The most changes of inputs that wait for the thread. Beyond this, only their latest values are seen.
const MOST_WAITING: usize = 256;

/// What the thread and those who talk to it share. Nothing else is called while it is locked.
struct Shared {
    inputs: VecDeque<RunInput>,
    /// Each change of an input, with its device's index. A press of a button can be over before the thread looks.
    edges: VecDeque<(usize, Option<Value>)>,
    /// Something has happened that the thread has yet to look at.
    has_news: bool,
    /// The thread has done all that it can for now.
    is_waiting: bool,
    progress: RunProgress,
    has_ended: bool,
}

/// One run in progress.
pub struct Runner {
    pub routine: Arc<Routine>,
    pub starter: Sender,
    /// It tells this run from any other of the same routine, also across restarts.
    id: String,
    shared: Mutex<Shared>,
    changed: Condvar,
}

/// What the gate and the calendar say now.
struct LiveSurroundings<'a> {
    gate: &'a Gate,
    almanac: Almanac,
    /// The value that one input had a moment ago, which stands in for its present one.
    edge: Option<(usize, Option<Value>)>,
}

impl Surroundings for LiveSurroundings<'_> {
    fn read(&self, device: &Device) -> Reading {
        let mut reading = self.gate.read(device);
        if let Some((_, value)) = self.edge.filter(|(index, _)| *index == device.index) {
            reading.value = value;
        }
        reading
    }

    fn past(&self) -> Past {
        self.gate.past()
    }

    fn day(&self) -> Option<Day> {
        calendar::is_trusted().then(|| self.almanac.day(unix_time()))
    }
}

impl Runner {
    pub fn new(routine: Arc<Routine>, starter: &Sender, run: &Run) -> Arc<Self> {
        let shared = Shared {
            inputs: VecDeque::new(),
            edges: VecDeque::new(),
            has_news: true,
            is_waiting: false,
            progress: run.progress(),
            has_ended: false,
        };
        Arc::new(Self {
            routine,
            starter: starter.clone(),
            id: random_id(6),
            shared: Mutex::new(shared),
            changed: Condvar::new(),
        })
    }

    pub fn progress(&self) -> RunProgress {
        lock(&self.shared).progress.clone()
    }

    /// Names one visit to one step of this run.
    pub fn ticket(&self, visit: usize) -> String {
        format!("{}-{visit}", self.id)
    }

    /// It never blocks.
    pub fn send(&self, input: RunInput) {
        let mut shared = lock(&self.shared);
        shared.inputs.push_back(input);
        shared.has_news = true;
        self.changed.notify_all();
    }

    /// Waits until the thread has done all that it can for now, for `limit` at most.
    pub fn await_rest(&self, limit: Duration) {
        let is_busy =
            |shared: &mut Shared| !shared.has_ended && (shared.has_news || !shared.is_waiting);
        drop(wait_while(
            &self.changed,
            lock(&self.shared),
            Some(limit),
            is_busy,
        ));
    }

    pub fn await_end(&self) {
        drop(wait_while(
            &self.changed,
            lock(&self.shared),
            None,
            |shared| !shared.has_ended,
        ));
    }

    /// The thread's whole work.
    pub fn serve(self: &Arc<Self>, routines: &Arc<Routines>, mut run: Run) {
        self.listen(routines);
        let almanac = lock(&routines.settings).almanac.clone();
        let mut surroundings = LiveSurroundings {
            gate: &routines.gate,
            almanac,
            edge: None,
        };
        let mut prompting = Cancel::default();
        while !run.is_over() {
            lock(&self.shared).progress = run.progress();
            surroundings.edge = self.await_news(run.next_wake());
            loop {
                // A stop is heard between any two orders.
                let inputs = std::mem::take(&mut lock(&self.shared).inputs);
                inputs.into_iter().for_each(|input| run.hear(input));
                let asked_at = Moment::now();
                let Some(action) = run.next_action(&surroundings, asked_at) else {
                    break;
                };
                match action {
                    RunAction::Order(order) => {
                        let result = routines
                            .executor
                            .order(&self.author(&run, asked_at), &order);
                        run.outcome(result, &surroundings, Moment::now());
                    }
                    RunAction::Progress => self.publish(routines, run.progress()),
                    RunAction::Notify(channel, text) => self.notify(routines, channel, text),
                    RunAction::Prompt(prompt) => {
                        prompting = Cancel::default();
                        self.ask(routines, prompt, &run, prompting.clone());
                    }
                    RunAction::CancelPrompt => prompting.cancel(),
                    RunAction::News(news) => self.report(routines, news, &run),
                }
            }
        }
    }

    fn listen(self: &Arc<Self>, routines: &Routines) {
        let mut used: Vec<(String, Option<usize>)> = Vec::new();
        for device in self.routine.used_devices() {
            used.push((
                device.id.clone(),
                device.kind.is_watched().then_some(device.index),
            ));
        }
        let runner = Arc::downgrade(self);
        routines.bus.listen(move |event| {
            let Some(runner) = runner.upgrade() else {
                return false;
            };
            let (Event::State { device, .. }
            | Event::Guard { device, .. }
            | Event::Changed { device, .. }) = event
            else {
                return true;
            };
            if let Some((_, input)) = used.iter().find(|(id, _)| id == device) {
                let mut shared = lock(&runner.shared);
                if let (Some(index), Event::State { value, .. }) = (input, event)
                    && shared.edges.len() < MOST_WAITING
                {
                    shared.edges.push_back((*index, *value));
                }
                shared.has_news = true;
                runner.changed.notify_all();
            }
            true
        });
    }

    /// Sleeps until there is news or `wake` has come, and gives the oldest change of an input that has not been seen.
    fn await_news(&self, wake: Option<Moment>) -> Option<(usize, Option<Value>)> {
        let rest_of_minute = || Duration::from_secs(60 - unix_time().rem_euclid(60).unsigned_abs());
        let sleep = wake.map(|wake| wake.since(Moment::now()));
        let sleep = sleep
            .into_iter()
            .chain(self.routine.needs_calendar().then(rest_of_minute))
            .min();
        let mut shared = lock(&self.shared);
        shared.is_waiting = true;
        self.changed.notify_all();
        let mut shared = wait_while(&self.changed, shared, sleep, |shared| !shared.has_news);
        shared.is_waiting = false;
        let edge = shared.edges.pop_front();
        // After an old value, the present one has to be looked at too.
        shared.has_news = edge.is_some();
        edge
    }

    fn author(&self, run: &Run, asked_at: Moment) -> StepAuthor {
        StepAuthor {
            sender: Sender::for_routine(&self.routine.name, self.starter.role)
                .to_bot(self.starter.bot()),
            step: run.progress().step,
            asked_at,
        }
    }

    fn publish(&self, routines: &Routines, progress: RunProgress) {
        let name = &self.routine.name;
        lock(&self.shared).progress = progress.clone();
        routines.journal.record(name, Some(&progress));
        routines.bus.emit(Event::Routine {
            routine: name.clone(),
            state: Some(progress.state),
            step: Some(progress.step.number),
        });
    }

    fn notify(&self, routines: &Routines, channel: Option<&'static str>, text: String) {
        let news = News::Text(text);
        routines.bus.emit(match channel {
            None => Event::Alert {
                cause: AlertCause::Routine,
                device: None,
                news,
            },
            Some(_) => Event::Rule {
                rule: self.routine.name.clone(),
                device: None,
                channel,
                news,
            },
        });
    }

    fn report(&self, routines: &Routines, news: RoutineNews, run: &Run) {
        routines.announce(news.clone());
        let StepNews::Ended { ending, .. } = &news.what else {
            return;
        };
        // After a shutdown the record stays, so that the next start can finish the undoing and say where it was.
        let is_left = *ending == Ending::Stopped(StopCause::Shutdown);
        routines
            .journal
            .record(&news.routine, is_left.then(|| run.progress()).as_ref());
        routines.note_end(news);
        lock(&self.shared).has_ended = true;
        self.changed.notify_all();
    }

    /// Puts a prompt to a model on a thread of its own, so that a stop never waits for one.
    fn ask(self: &Arc<Self>, routines: &Arc<Routines>, prompt: Prompt, run: &Run, cancel: Cancel) {
        let (author, visit) = (self.author(run, Moment::now()), run.progress().visit);
        let (runner, routines) = (self.clone(), routines.clone());
        let work = move || {
            let mut switched = Vec::new();
            let result = routines
                .executor
                .prompt(&author, &prompt, &cancel, &mut switched);
            if cancel.check().is_ok() {
                switched
                    .into_iter()
                    .for_each(|id| runner.send(RunInput::Switched(id)));
                return runner.send(RunInput::Finished { visit, result });
            }
            // The run has gone on or ended without this step, so nothing else would make these safe.
            for device in switched
                .iter()
                .filter_map(|id| runner.routine.devices.by_id(id))
            {
                if let Some(order) = halting(device, &routines.gate.read(device)) {
                    routines.executor.order(&author, &order);
                }
            }
        };
        if let Err(error) = spawn("routine-prompt", work) {
            self.send(RunInput::Finished {
                visit,
                result: Err(error.to_string()),
            });
        }
    }
}
