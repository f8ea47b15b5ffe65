mod arithmetic;
mod behaviour;
mod calendar;
mod language;
mod limits;
mod past;
mod safety;

use std::sync::Arc;
use std::time::Duration;

use super::engine::{EngineAction, LoadedRule};
use super::rule::Rule;
use super::simulation::{Simulation, SimulationEvent};
use crate::base::clock::Moment;
use crate::base::duration::parse;
use crate::devices::condition::Coordinates;
use crate::devices::{Devices, Effect, Ledger, Order, OrderSource, SafetyRules, SavedState};
use crate::messages::ToJson;

pub const BERLIN: Coordinates = Coordinates {
    latitude: 52.52,
    longitude: 13.4,
};
pub const GREENHOUSE: &str = "
pump = { kind = 'switch', name = 'Water pump', max_on = '60s', min_off = '30s', not_with = ['mister'] }
mister = { kind = 'switch' }
heater = { kind = 'switch', max_on = '2h', min_on = '1m', min_off = '5m' }
lamp = { kind = 'switch' }
fan = { kind = 'level' }
feeder = { kind = 'pulse', confirm = true }
soil = { kind = 'sensor', name = 'Soil moisture', unit = '%' }
air = { kind = 'sensor', unit = '°C' }
tank = { kind = 'sensor', unit = '%' }
door = { kind = 'input', class = 'door' }";

fn span(text: &str) -> Duration {
    parse(text).unwrap()
}

/// Rules over a ledger. Each step takes a millisecond, so that what comes later is later.
struct RuleBench {
    simulation: Simulation,
    rules: Vec<String>,
}

impl RuleBench {
    fn new(rules: &[&str]) -> Self {
        Self::with(GREENHOUSE, rules)
    }

    fn with(devices: &str, rules: &[&str]) -> Self {
        let devices = Arc::new(Devices::from_toml(devices));
        let simulation = Simulation::new(
            devices.clone(),
            Ledger::new(devices, &SavedState::default(), Moment::BOOT),
            Moment::BOOT,
        );
        let mut bench = Self {
            simulation,
            rules: rules.iter().map(|rule| rule.to_string()).collect(),
        };
        bench.load();
        bench
    }

    fn load(&mut self) {
        self.pass("1ms").load_at_once();
    }

    /// A rule's id is its place, from 1. One that cannot be read, like an empty one, is left out.
    fn load_at_once(&mut self) {
        let loaded = self.rules.iter().zip(1..).filter_map(|(text, id)| {
            let (id, rule) = (
                format!("{id}"),
                Rule::parse(text, &self.simulation.devices, Some(BERLIN))
                    .ok()?
                    .into(),
            );
            let fired = self
                .simulation
                .log
                .iter()
                .rev()
                .find_map(|(_, event)| match event {
                    SimulationEvent::EngineAction(EngineAction::Remember { rule, fired })
                        if *rule == id =>
                    {
                        Some(*fired)
                    }
                    _ => None,
                });
            Some(LoadedRule {
                id,
                rule,
                fired: fired.flatten(),
            })
        });
        let loaded = loaded.collect();
        self.simulation
            .load_with(loaded, self.safety_rules(&self.simulation.devices));
    }

    fn pass(&mut self, time: &str) -> &mut Self {
        self.simulation.pass_until(self.simulation.now + span(time));
        self
    }

    /// `"soil 20"` for a reading, or a person's `"pump on"`, `"pump on 20s"` or `"pump on override"`.
    fn set(&mut self, words: &str) -> &mut Self {
        let (words, devices): (Vec<&str>, _) =
            (words.split(' ').collect(), self.simulation.devices.clone());
        let (device, simulation) = (
            devices.find(words[0]).unwrap(),
            &mut self.pass("1ms").simulation,
        );
        if device.kind.is_output() {
            let (setting, length) = (
                device.parse_setting(words[1]).unwrap(),
                words.get(2).and_then(|it| parse(it).ok()),
            );
            let mut order = Order::new(setting, length, simulation.now, OrderSource::Person);
            if words.contains(&"override") {
                order.overrides = simulation
                    .ledger
                    .rules_against(device, &order, simulation.now)
                    .into_iter()
                    .map(|it| it.id)
                    .collect();
            }
            let _ = simulation.ledger.order(device, &order, simulation.now);
            simulation.run();
        } else {
            simulation.feed(device, device.parse_sample(words[1]).unwrap());
        }
        self
    }

    fn stop(&mut self, stopped: bool) -> &mut Self {
        let simulation = &mut self.pass("1ms").simulation;
        if stopped {
            simulation.ledger.stop(simulation.now);
        } else if simulation.ledger.is_stopped() {
            simulation.ledger.resume(simulation.now);
            simulation.engine.resume(simulation.now);
        }
        simulation.run();
        self
    }

    /// As after SIGKILL: nothing survives but the marks and what was to be remembered.
    fn crash(&mut self) -> &mut Self {
        let simulation = &mut self.simulation;
        simulation.ledger = Ledger::new(
            simulation.devices.clone(),
            &simulation.ledger.saved_state(simulation.now),
            simulation.now,
        );
        simulation.engine = Default::default();
        self.sense_all();
        self.enforce();
        self.simulation.ledger.want_starts(self.simulation.now);
        self.simulation.ledger.plan_starts(self.simulation.now);
        self.simulation.run();
        self.load();
        self
    }

    fn sense_all(&mut self) {
        let simulation = &mut self.simulation;
        for (device, value) in simulation
            .devices
            .iter()
            .zip(&simulation.inputs)
            .filter(|(device, _)| !device.kind.is_output())
        {
            simulation.ledger.sense(device, *value, simulation.now);
        }
    }

    fn safety_rules(&self, devices: &Arc<Devices>) -> SafetyRules {
        let read = |(text, id): (&String, usize)| match Rule::parse(text, devices, Some(BERLIN)) {
            Ok(rule) => rule.for_the_gate(&id.to_string(), true, devices),
            Err(error) => vec![super::salvage::unreadable(
                &id.to_string(),
                text,
                &error.problem,
                devices,
                Some(BERLIN),
            )],
        };
        let rules = self
            .rules
            .iter()
            .zip(1..)
            .filter(|(text, _)| !text.is_empty())
            .flat_map(read)
            .collect();
        SafetyRules {
            devices: devices.clone(),
            rules,
            questions: (self.rules.iter())
                .filter_map(|text| Rule::parse(text, devices, Some(BERLIN)).ok())
                .flat_map(|rule| rule.questions())
                .collect(),
            ..SafetyRules::default()
        }
    }

    /// Gives the ledger the rules that keep outputs safe, those that cannot be read too.
    fn enforce(&mut self) {
        self.simulation.ledger.set_rules(
            self.safety_rules(&self.simulation.devices),
            self.simulation.now,
        );
    }

    /// Goes on with other devices, which must be as many and in the same order.
    fn reload(&mut self, devices: Arc<Devices>) -> &mut Self {
        let (rules, simulation) = (self.safety_rules(&devices), &mut self.simulation);
        let old = std::mem::replace(&mut simulation.devices, devices.clone());
        for gone in old
            .outputs()
            .filter(|device| devices.by_id(&device.id).is_none())
        {
            simulation.ledger.make_one_safe(gone, simulation.now);
        }
        simulation
            .ledger
            .rewire(devices.clone(), rules, &|_| true, simulation.now);
        for new in devices
            .outputs()
            .filter(|device| old.by_id(&device.id).is_none())
        {
            simulation.ledger.regain(new, simulation.now);
        }
        self.sense_all();
        self.load_at_once();
        self
    }

    /// As "everything off" does it: one output after the other, with the rules running in between.
    fn everything_off(&mut self) -> &mut Self {
        self.simulation.ledger.set_making_safe(true);
        for device in self
            .simulation
            .devices
            .clone()
            .outputs()
            .filter(|device| device.is_part_of_everything())
        {
            self.set(&format!("{} off", device.id));
        }
        self.simulation.ledger.set_making_safe(false);
        self
    }

    /// `"pump on"`.
    #[track_caller]
    fn shows(&mut self, expected: &str) -> &mut Self {
        let device = self
            .simulation
            .devices
            .find(expected.split(' ').next().unwrap())
            .unwrap();
        let state = self
            .simulation
            .ledger
            .reading(device, self.simulation.now)
            .state();
        assert_eq!(
            format!("{} {state}", device.id),
            expected,
            "{:#?}",
            self.simulation.log
        );
        self
    }

    /// How often `id` has been driven to anything but off.
    fn runs(&self, id: &str) -> usize {
        let index = self.simulation.devices.find(id).unwrap().index;
        let is_run = |event: &SimulationEvent| match event {
            SimulationEvent::Effect(output, Effect::Drive(1..)) => *output == index,
            _ => false,
        };
        self.simulation
            .log
            .iter()
            .filter(|(_, event)| is_run(event))
            .count()
    }

    /// How many events have `part` in their JSON.
    fn told(&self, part: &str) -> usize {
        let says = |entry: &SimulationEvent| match entry {
            SimulationEvent::EngineAction(EngineAction::Emit(event)) => {
                event.to_json().to_string().contains(part)
            }
            _ => false,
        };
        self.simulation
            .log
            .iter()
            .filter(|(_, event)| says(event))
            .count()
    }
}
