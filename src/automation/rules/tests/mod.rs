mod behaviour;
mod language;
mod limits;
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
struct Bench {
    stage: Simulation,
    rules: Vec<String>,
}

impl Bench {
    fn new(rules: &[&str]) -> Self {
        Self::with(GREENHOUSE, rules)
    }

    fn with(devices: &str, rules: &[&str]) -> Self {
        let devices = Arc::new(Devices::from_toml(devices));
        let stage = Simulation::new(
            devices.clone(),
            Ledger::new(devices, &SavedState::default(), Moment::BOOT),
            Moment::BOOT,
        );
        let mut bench = Self {
            stage,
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
                Rule::parse(text, &self.stage.devices, Some(BERLIN))
                    .ok()?
                    .into(),
            );
            let fired = self
                .stage
                .log
                .iter()
                .rev()
                .find_map(|(_, happening)| match happening {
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
        self.stage
            .load_with(loaded, self.safety_rules(&self.stage.devices));
    }

    fn pass(&mut self, time: &str) -> &mut Self {
        self.stage.pass_until(self.stage.now + span(time));
        self
    }

    /// `"soil 20"` for a reading, or a person's `"pump on"`, `"pump on 20s"` or `"pump on override"`.
    fn set(&mut self, words: &str) -> &mut Self {
        let (words, devices): (Vec<&str>, _) =
            (words.split(' ').collect(), self.stage.devices.clone());
        let (device, stage) = (devices.find(words[0]).unwrap(), &mut self.pass("1ms").stage);
        if device.kind.is_output() {
            let (setting, length) = (
                device.parse_setting(words[1]).unwrap(),
                words.get(2).and_then(|it| parse(it).ok()),
            );
            let mut order = Order::new(setting, length, stage.now, OrderSource::Person);
            if words.contains(&"override") {
                order.overrides = stage
                    .ledger
                    .rules_against(device, &order, stage.now)
                    .into_iter()
                    .map(|it| it.id)
                    .collect();
            }
            let _ = stage.ledger.order(device, &order, stage.now);
            stage.run();
        } else {
            stage.feed(device, device.parse_sample(words[1]).unwrap());
        }
        self
    }

    fn stop(&mut self, stopped: bool) -> &mut Self {
        let stage = &mut self.pass("1ms").stage;
        if stopped {
            stage.ledger.stop(stage.now);
        } else if stage.ledger.is_stopped() {
            stage.ledger.resume();
            stage.engine.resume(stage.now);
        }
        stage.run();
        self
    }

    /// As after SIGKILL: nothing survives but the marks and what was to be remembered.
    fn crash(&mut self) -> &mut Self {
        let stage = &mut self.stage;
        stage.ledger = Ledger::new(
            stage.devices.clone(),
            &stage.ledger.saved_state(stage.now),
            stage.now,
        );
        stage.engine = Default::default();
        self.sense_all();
        self.enforce();
        self.stage.ledger.want_starts();
        self.stage.ledger.plan_starts(self.stage.now);
        self.stage.run();
        self.load();
        self
    }

    fn sense_all(&mut self) {
        let stage = &mut self.stage;
        for (device, value) in stage
            .devices
            .iter()
            .zip(&stage.inputs)
            .filter(|(device, _)| !device.kind.is_output())
        {
            stage.ledger.sense(device, *value, stage.now);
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
            ..SafetyRules::default()
        }
    }

    /// Gives the ledger the rules that keep outputs safe, those that cannot be read too.
    fn enforce(&mut self) {
        self.stage
            .ledger
            .set_rules(self.safety_rules(&self.stage.devices), self.stage.now);
    }

    /// Goes on with other devices, which must be as many and in the same order.
    fn reload(&mut self, devices: Arc<Devices>) -> &mut Self {
        let (rules, stage) = (self.safety_rules(&devices), &mut self.stage);
        let old = std::mem::replace(&mut stage.devices, devices.clone());
        for gone in old
            .outputs()
            .filter(|device| devices.by_id(&device.id).is_none())
        {
            stage.ledger.make_one_safe(gone, stage.now);
        }
        stage
            .ledger
            .rewire(devices.clone(), rules, &|_| true, stage.now);
        for new in devices
            .outputs()
            .filter(|device| old.by_id(&device.id).is_none())
        {
            stage.ledger.regain(new, stage.now);
        }
        self.sense_all();
        self.load_at_once();
        self
    }

    /// As "everything off" does it: one output after the other, with the rules running in between.
    fn everything_off(&mut self) -> &mut Self {
        self.stage.ledger.set_making_safe(true);
        for device in self
            .stage
            .devices
            .clone()
            .outputs()
            .filter(|device| device.is_part_of_everything())
        {
            self.set(&format!("{} off", device.id));
        }
        self.stage.ledger.set_making_safe(false);
        self
    }

    /// `"pump on"`.
    #[track_caller]
    fn shows(&mut self, expected: &str) -> &mut Self {
        let device = self
            .stage
            .devices
            .find(expected.split(' ').next().unwrap())
            .unwrap();
        let state = self.stage.ledger.reading(device, self.stage.now).state();
        assert_eq!(
            format!("{} {state}", device.id),
            expected,
            "{:#?}",
            self.stage.log
        );
        self
    }

    /// How often `id` has been driven to anything but off.
    fn runs(&self, id: &str) -> usize {
        let index = self.stage.devices.find(id).unwrap().index;
        let is_run = |happening: &SimulationEvent| matches!(happening, SimulationEvent::Effect(it, Effect::Drive(1..)) if *it == index);
        self.stage
            .log
            .iter()
            .filter(|(_, happening)| is_run(happening))
            .count()
    }

    /// How many events have `part` in their JSON.
    fn told(&self, part: &str) -> usize {
        let says = |it: &SimulationEvent| matches!(it, SimulationEvent::EngineAction(EngineAction::Emit(event)) if event.to_json().to_string().contains(part));
        self.stage
            .log
            .iter()
            .filter(|(_, happening)| says(happening))
            .count()
    }
}
