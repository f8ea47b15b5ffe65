//! Runs of routines beside a simulation of rules, on its ledger and its clock. It is for tests.

use std::sync::Arc;

use super::routine::Routine;
use super::run::{OrderResult, Run, RunAction, RunInput, StepOrder, Surroundings};
use crate::automation::rules::simulation::Simulation;
use crate::base::clock::Moment;
use crate::devices::condition::{Day, Past};
use crate::devices::{Device, Order, OrderSource, Reading};
use crate::events::{Ending, RoutineNews, StepNews, StopCause};

/// The runs in progress, and all that they have done.
#[derive(Default)]
pub struct SimulatedRuns {
    runs: Vec<(String, Run)>,
    /// The time of day, for conditions that read it.
    pub day: Option<Day>,
    pub log: Vec<(Moment, RunAction)>,
}

struct SimulatedSurroundings<'a>(&'a Simulation, Option<Day>);

impl Surroundings for SimulatedSurroundings<'_> {
    fn read(&self, device: &Device) -> Reading {
        let Self(simulation, _) = self;
        let (ledger, now) = (&simulation.ledger, simulation.now);
        let mut reading = if device.kind.is_output() {
            ledger.reading(device, now)
        } else {
            Reading {
                value: simulation.inputs[device.index],
                ..Reading::default()
            }
        };
        ledger.complete_reading(device, &mut reading, now);
        Reading {
            guarding: ledger.guard_status(device, now),
            ..reading
        }
    }

    fn past(&self) -> Past {
        self.0.ledger.past()
    }

    fn day(&self) -> Option<Day> {
        self.1
    }
}

/// Gives the order to the ledger, as the `set` command would.
fn give(simulation: &mut Simulation, order: &StepOrder) -> OrderResult {
    let (devices, now) = (simulation.devices.clone(), simulation.now);
    let device = devices.by_id(&order.device).unwrap();
    let setting = device.parse_setting(&order.value).ok().unwrap();
    let order = Order::new(setting, order.length, now, OrderSource::Unattended);
    let result = simulation.ledger.order(device, &order, now);
    simulation.run();
    match result {
        Ok(grant) => OrderResult::Done(grant.length()),
        Err(refusal) => OrderResult::Refused {
            reason: format!("{refusal:?}"),
            wait: refusal.wait(),
        },
    }
}

impl SimulatedRuns {
    /// Returns false if the routine is running already. `scale` is a factor.
    pub fn start(
        &mut self,
        simulation: &mut Simulation,
        routine: &Arc<Routine>,
        scale: f64,
    ) -> bool {
        let is_free = !self.is_running(&routine.name);
        if is_free {
            self.runs
                .push((routine.name.clone(), Run::new(routine.clone(), scale)));
            self.run(simulation);
        }
        is_free
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.runs.iter().any(|(running, _)| running == name)
    }

    /// Stops every run. For a power cut, the cause is [`StopCause::Shutdown`], which gives no more orders.
    pub fn stop_all(&mut self, simulation: &mut Simulation, cause: StopCause) {
        self.tell_all(simulation, &|_| RunInput::Stop(cause.clone()));
    }

    /// Gives every run the input that `input` makes of its present visit.
    pub(super) fn tell_all(
        &mut self,
        simulation: &mut Simulation,
        input: &dyn Fn(usize) -> RunInput,
    ) {
        for (_, run) in &mut self.runs {
            run.hear(input(run.progress().visit));
        }
        self.run(simulation);
    }

    /// Does all that is due at this instant. Call it after any change to the simulation.
    pub fn run(&mut self, simulation: &mut Simulation) {
        for (_, run) in &mut self.runs {
            let now = simulation.now;
            while let Some(action) =
                run.next_action(&SimulatedSurroundings(simulation, self.day), now)
            {
                if let RunAction::Order(order) = &action {
                    let result = give(simulation, order);
                    run.outcome(result, &SimulatedSurroundings(simulation, self.day), now);
                }
                self.log.push((now, action));
            }
        }
        self.runs.retain(|(_, run)| !run.is_over());
    }

    /// Moves the simulation's clock to `end`, and does all that comes due on the way.
    pub fn pass_until(&mut self, simulation: &mut Simulation, end: Moment) {
        while simulation.now < end {
            let own = self.runs.iter().filter_map(|(_, run)| run.next_wake());
            let others = [
                simulation.ledger.next_deadline(simulation.now),
                simulation.engine.next_wake(),
            ];
            let next = own
                .chain(others.into_iter().flatten())
                .filter(|at| *at > simulation.now)
                .min();
            simulation.pass_until(next.map_or(end, |next| next.min(end)));
            self.run(simulation);
        }
    }

    pub fn news(&self) -> impl Iterator<Item = &RoutineNews> {
        self.log.iter().filter_map(|(_, action)| match action {
            RunAction::News(news) => Some(news),
            _ => None,
        })
    }

    /// How each run has ended, with the number of its last step.
    pub fn endings(&self) -> Vec<(usize, Ending)> {
        let ending = |news: &RoutineNews| match &news.what {
            StepNews::Ended { ending, .. } => Some((news.step.number, ending.clone())),
            _ => None,
        };
        self.news().filter_map(ending).collect()
    }
}

impl super::RoutineSettings {
    /// The routine with this name, which must exist.
    pub fn named(&self, name: &str) -> Arc<Routine> {
        let found = self.routines.iter().find(|routine| routine.name == name);
        found.unwrap().clone()
    }
}
