//! Routines: named steps that are done in order. docs/guides/routines.md has the language.
//!
//! The parsers and [`Run`] are pure. [`Routines`] holds the list and answers commands, and `runner` joins each run to
//! the gate. A step changes a device only by a command, which it gives through [`RoutineExecutor`].

#[cfg(test)]
mod fuzz;
mod journal;
mod parse;
mod replies;
mod routine;
mod run;
mod runner;
mod scale;
mod settings;
#[cfg(test)]
pub mod simulation;
mod sop;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

pub use routine::{Prompt, Routine};
pub use run::{OrderResult, StepOrder};
pub use scale::{LARGEST_SCALE, parse_scale};
pub use settings::RoutineSettings;

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn};
use crate::events::{
    AlertCause, Bus, Ending, Event, RoutineNews, RoutineState, StepNews, StepRef, StopCause,
};
use crate::gate::Gate;
use crate::policy::{Role, Sender};
use journal::{Journal, Unfinished};
use run::{Run, RunInput};
use runner::Runner;

/// How long a command waits for the run to act on it, so that its answer can say what came of that.
const PATIENCE: Duration = Duration::from_secs(5);

/// Who gives a step's commands.
pub struct StepAuthor {
    /// The routine, with the role and the bot of whoever started it.
    pub sender: Sender,
    pub step: StepRef,
    pub asked_at: Moment,
}

/// What routines need of the layers above them.
pub trait RoutineExecutor: Send + Sync {
    /// Gives the order as a command.
    fn order(&self, author: &StepAuthor, order: &StepOrder) -> OrderResult;

    /// Puts the prompt to a model, and gives its reply or why it has failed. It adds the ids of the devices that the
    /// model has changed to `switched`.
    fn prompt(
        &self,
        author: &StepAuthor,
        prompt: &Prompt,
        cancel: &Cancel,
        switched: &mut Vec<String>,
    ) -> Result<String, String>;
}

/// Why a command about a routine was not carried out. Most have the routine's name.
pub enum RoutineError {
    NotFound {
        name: String,
        known: Vec<String>,
    },
    AlreadyRunning(String, StepRef),
    /// The running routine `other` has this device in a scene too, so each would put back what the other has set.
    SharesAScene {
        other: String,
        device: String,
    },
    NotRunning(String),
    /// Its cooldown has this long to go.
    CoolingDown(String, Duration),
    EmergencyStop,
    /// With the scale as it was given.
    BadScale(String),
    /// With the status as it was given.
    BadStatus(String),
    /// It got a yes, and waits for none.
    NotWaiting(String),
    /// It was told to go on, and waits for a yes.
    NeedsYes(String),
    /// The step that a question was about is over.
    MovedOn(String),
    NoThread(String),
}

/// One routine, and what it is doing.
pub struct RoutineView {
    pub routine: Arc<Routine>,
    pub run: Option<RunView>,
    /// How its last run has ended.
    pub last: Option<RoutineNews>,
}

/// A run in progress.
pub struct RunView {
    pub state: RoutineState,
    pub step: StepRef,
    pub starter: Sender,
    /// It names this very step of this very run, so that a late yes cannot fall on another.
    pub ticket: String,
}

/// What a person or a model says about a run's present step.
pub enum StepVerdict {
    Yes,
    /// The step is over, and the next one may begin.
    Done,
    /// With the reason, in words.
    Failed(String),
}

/// The runs in progress, and those that have ended.
#[derive(Default)]
struct Runs {
    running: Vec<Arc<Runner>>,
    /// The last end of each routine, and when that was, if that is known.
    ended: Vec<(RoutineNews, Option<Moment>)>,
}

/// All the routines of this board. It has no thread while none is running.
pub struct Routines {
    settings: Mutex<RoutineSettings>,
    /// Nothing that can block is done while it is locked, so a stop never waits for it.
    runs: Mutex<Runs>,
    gate: Arc<Gate>,
    bus: Bus,
    executor: Box<dyn RoutineExecutor>,
    journal: Arc<Journal>,
    recovery: Once,
}

impl Routines {
    /// It does not touch `journal`, which is a file's path, yet.
    pub fn new(
        settings: RoutineSettings,
        journal: PathBuf,
        gate: Arc<Gate>,
        bus: Bus,
        executor: Box<dyn RoutineExecutor>,
    ) -> Arc<Self> {
        gate.set_routine_questions(settings.questions());
        Arc::new(Self {
            settings: Mutex::new(settings),
            runs: Mutex::default(),
            gate,
            bus,
            executor,
            journal: Journal::new(journal),
            recovery: Once::new(),
        })
    }

    pub fn names(&self) -> Vec<String> {
        lock(&self.settings).names()
    }

    pub fn find(&self, name: &str) -> Result<Arc<Routine>, RoutineError> {
        let (settings, wanted) = (
            lock(&self.settings),
            name.trim().to_lowercase().replace(' ', "_"),
        );
        settings
            .find(&wanted)
            .ok_or_else(|| RoutineError::NotFound {
                name: name.into(),
                known: settings.names(),
            })
    }

    fn runner(&self, name: &str) -> Option<Arc<Runner>> {
        lock(&self.runs)
            .running
            .iter()
            .find(|runner| runner.routine.name == name)
            .cloned()
    }

    pub fn view(&self, routine: &Arc<Routine>) -> RoutineView {
        let run = self.runner(&routine.name).map(|runner| {
            let progress = runner.progress();
            RunView {
                state: progress.state,
                step: progress.step,
                starter: runner.starter.clone(),
                ticket: runner.ticket(progress.visit),
            }
        });
        let runs = lock(&self.runs);
        let last = runs
            .ended
            .iter()
            .find(|(news, _)| news.routine == routine.name);
        RoutineView {
            routine: routine.clone(),
            run,
            last: last.map(|(news, _)| news.clone()),
        }
    }

    pub fn list(&self) -> Vec<RoutineView> {
        let routines = lock(&self.settings).routines.clone();
        // A command with no daemon shows what a crash has left, and leaves it for the daemon to deal with.
        let unfinished = if self.recovery.is_completed() {
            Vec::new()
        } else {
            self.journal.read()
        };
        let view = |routine: &Arc<Routine>| {
            let mut view = self.view(routine);
            let left = unfinished.iter().find(|left| left.routine == routine.name);
            view.last = view
                .last
                .or_else(|| left.map(|left| ended_by_restart(left, Vec::new())));
            view
        };
        routines.iter().map(view).collect()
    }

    /// Gives `listener` each routine's state. No run can end meanwhile, so this never overwrites a newer event.
    pub fn replay_states(&self, listener: &mut dyn FnMut(&Event)) {
        let names = self.names();
        let runs = lock(&self.runs);
        for routine in names {
            let runner = runs
                .running
                .iter()
                .find(|runner| runner.routine.name == routine);
            let progress = runner.map(|runner| runner.progress());
            listener(&Event::Routine {
                routine,
                state: Some(
                    progress
                        .as_ref()
                        .map_or(RoutineState::Idle, |progress| progress.state),
                ),
                step: progress.map(|progress| progress.step.number),
            });
        }
    }

    /// Why `routine` cannot be started now, if it cannot.
    pub fn check_start(&self, routine: &Routine) -> Result<(), RoutineError> {
        if self.gate.is_stopped() {
            return Err(RoutineError::EmergencyStop);
        }
        lock(&self.runs).check_start(routine)
    }

    /// Starts a run, whose steps have the role and the bot of `starter`. The caller has checked their rights. If it
    /// `waits`, it returns when the first step has begun or failed.
    pub fn start(
        self: &Arc<Self>,
        routine: &Arc<Routine>,
        scale: f64,
        starter: &Sender,
        waits: bool,
    ) -> Result<RoutineView, RoutineError> {
        self.report_unfinished(self.undo_unfinished());
        let run = Run::new(routine.clone(), scale);
        let runner = Runner::new(routine.clone(), starter, &run);
        let mut runs = lock(&self.runs);
        runs.check_start(routine)?;
        runs.running.push(runner.clone());
        drop(runs);
        // A stop that came just before the run was on the list has not reached it.
        if self.gate.is_stopped() {
            runner.send(RunInput::Stop(StopCause::EmergencyStop));
        }
        let (routines, served) = (self.clone(), runner.clone());
        if let Err(error) = spawn("routine", move || served.serve(&routines, run)) {
            lock(&self.runs)
                .running
                .retain(|other| !Arc::ptr_eq(other, &runner));
            return Err(RoutineError::NoThread(error.to_string()));
        }
        if waits {
            runner.await_rest(PATIENCE);
        }
        Ok(self.view(routine))
    }

    /// Stops a run, and waits briefly for its outputs to be safe. Returns false if there was none.
    pub fn stop(&self, routine: &Routine, by: &Sender) -> bool {
        let Some(runner) = self.runner(&routine.name) else {
            return false;
        };
        runner.send(RunInput::Stop(StopCause::Request(by.conversation.clone())));
        runner.await_rest(PATIENCE);
        true
    }

    /// Tells every run to stop. It never blocks. Call it before the gate makes the outputs safe, so that no run takes
    /// that for a fault, and puts a scene back.
    pub fn stop_all(&self, cause: StopCause) {
        for runner in &lock(&self.runs).running {
            runner.send(RunInput::Stop(cause.clone()));
        }
    }

    /// Waits briefly until every run has acted on what it was told.
    pub fn await_rest(&self) {
        let running = lock(&self.runs).running.clone();
        running
            .iter()
            .for_each(|runner| runner.await_rest(PATIENCE));
    }

    /// Waits until the runs that are in progress have ended.
    pub fn await_ends(&self) {
        let running = lock(&self.runs).running.clone();
        for runner in &running {
            runner.await_end();
        }
    }

    pub fn running(&self) -> Vec<RoutineView> {
        let running = lock(&self.runs).running.clone();
        running
            .iter()
            .map(|runner| self.view(&runner.routine))
            .collect()
    }

    /// Gives a verdict on the step that `ticket` names.
    pub fn judge(
        &self,
        routine: &Routine,
        ticket: &str,
        verdict: StepVerdict,
    ) -> Result<(), RoutineError> {
        let name = || routine.name.clone();
        let runner = self
            .runner(&routine.name)
            .ok_or_else(|| RoutineError::NotRunning(name()))?;
        let visit = runner.progress().visit;
        if runner.ticket(visit) != ticket {
            return Err(RoutineError::MovedOn(name()));
        }
        runner.send(match verdict {
            StepVerdict::Yes => RunInput::Yes { visit },
            StepVerdict::Done => RunInput::Finished {
                visit,
                result: Ok(String::new()),
            },
            StepVerdict::Failed(reason) => RunInput::Finished {
                visit,
                result: Err(reason),
            },
        });
        runner.await_rest(PATIENCE);
        Ok(())
    }

    /// Takes the routines of a reloaded config, and stops each run whose routine has changed. Returns whether any has.
    pub fn reconfigure(&self, settings: RoutineSettings) -> bool {
        self.gate.set_routine_questions(settings.questions());
        let new = settings.routines.clone();
        let old = std::mem::replace(&mut *lock(&self.settings), settings).routines;
        let is_kept = |routine: &Routine| {
            new.iter()
                .any(|it| it.name == routine.name && it.source == routine.source)
        };
        let running = lock(&self.runs).running.clone();
        for runner in running.iter().filter(|runner| !is_kept(&runner.routine)) {
            runner.send(RunInput::Stop(StopCause::Reload));
            runner.await_rest(PATIENCE);
        }
        for (these, those, state) in [(&old, &new, None), (&new, &old, Some(RoutineState::Idle))] {
            for routine in these
                .iter()
                .filter(|routine| those.iter().all(|other| other.name != routine.name))
            {
                self.bus.emit(Event::Routine {
                    routine: routine.name.clone(),
                    state,
                    step: None,
                });
            }
        }
        old.len() != new.len() || !old.iter().all(|routine| is_kept(routine))
    }

    /// For each run that an earlier process has left unfinished, undoes what would outlast the restart. The daemon
    /// calls this before it applies `on_start`. Only the first call finds any.
    pub fn undo_unfinished(&self) -> Vec<RoutineNews> {
        let mut ends = Vec::new();
        self.recovery.call_once(|| {
            for left in self.journal.read() {
                let author = StepAuthor {
                    sender: Sender::for_routine(&left.routine, Role::Member),
                    step: left.step.clone(),
                    asked_at: Moment::now(),
                };
                let mut not_undone = Vec::new();
                for order in &left.orders {
                    if let OrderResult::Refused { reason, .. } = self.executor.order(&author, order)
                    {
                        not_undone.push(reason);
                    }
                }
                ends.push(ended_by_restart(&left, not_undone));
            }
        });
        ends
    }

    /// Tells of the runs that [`Self::undo_unfinished`] has found, and forgets their records.
    pub fn report_unfinished(&self, ends: Vec<RoutineNews>) {
        for news in ends {
            self.announce(news.clone());
            if self.runner(&news.routine).is_none() {
                self.journal.record(&news.routine, None);
                lock(&self.runs).ended.push((news, None));
            }
        }
    }

    fn announce(&self, news: RoutineNews) {
        self.bus.emit(if news.is_expected() {
            Event::Notice {
                device: None,
                news: news.into(),
            }
        } else {
            Event::Alert {
                cause: AlertCause::Routine,
                device: None,
                news: news.into(),
            }
        });
    }

    fn note_end(&self, news: RoutineNews) {
        let routine = news.routine.clone();
        let mut runs = lock(&self.runs);
        runs.running.retain(|runner| runner.routine.name != routine);
        runs.ended.retain(|(earlier, _)| earlier.routine != routine);
        runs.ended.push((news, Some(Moment::now())));
        drop(runs);
        let state = self.find(&routine).is_ok().then_some(RoutineState::Idle);
        self.bus.emit(Event::Routine {
            routine,
            state,
            step: None,
        });
    }
}

impl Runs {
    fn check_start(&self, routine: &Routine) -> Result<(), RoutineError> {
        let name = &routine.name;
        if let Some(runner) = self
            .running
            .iter()
            .find(|runner| runner.routine.name == *name)
        {
            return Err(RoutineError::AlreadyRunning(
                name.clone(),
                runner.progress().step,
            ));
        }
        for other in self.running.iter().map(|runner| &runner.routine) {
            let theirs = other.scene_devices();
            if let Some(device) = routine
                .scene_devices()
                .into_iter()
                .find(|id| theirs.contains(id))
            {
                return Err(RoutineError::SharesAScene {
                    other: other.name.clone(),
                    device: device.into(),
                });
            }
        }
        let ended = self.ended.iter().find(|(news, _)| news.routine == *name);
        match ended
            .and_then(|(_, at)| at.zip(routine.cooldown))
            .map(|(at, cooldown)| (at + cooldown).since(Moment::now()))
        {
            Some(left) if !left.is_zero() => Err(RoutineError::CoolingDown(name.clone(), left)),
            _ => Ok(()),
        }
    }
}

fn ended_by_restart(left: &Unfinished, not_undone: Vec<String>) -> RoutineNews {
    RoutineNews {
        routine: left.routine.clone(),
        step: left.step.clone(),
        what: StepNews::Ended {
            ending: Ending::Stopped(StopCause::Restart),
            not_undone,
        },
    }
}
