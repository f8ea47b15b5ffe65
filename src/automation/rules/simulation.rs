//! The engine against a ledger of its own, on a clock that the caller moves. Nothing real is switched.

use std::sync::Arc;

use super::engine::{Engine, EngineAction, LoadedRule};
use crate::base::clock::Moment;
use crate::devices::condition::Day;
use crate::devices::{Device, Devices, Effect, Ledger, SafetyRules, Value};

/// One entry in the log of a [`Simulation`].
#[derive(Debug)]
pub enum SimulationEvent {
    /// What the ledger has done to the output with this index.
    Effect(usize, Effect),
    /// Any but [`EngineAction::Set`], which is carried out.
    EngineAction(EngineAction),
}

/// Rules and devices with no hardware, for `rule test` and for the tests.
pub struct Simulation {
    pub devices: Arc<Devices>,
    pub ledger: Ledger,
    pub engine: Engine,
    pub now: Moment,
    /// The value of each input and sensor, by its index.
    pub inputs: Vec<Option<Value>>,
    pub log: Vec<(Moment, SimulationEvent)>,
}

impl Simulation {
    pub fn new(devices: Arc<Devices>, ledger: Ledger, now: Moment) -> Self {
        let inputs = vec![None; devices.len()];
        Self {
            devices,
            ledger,
            engine: Engine::default(),
            now,
            inputs,
            log: Vec::new(),
        }
    }

    /// Goes on with `rules`, in the engine and in the ledger.
    pub fn load(&mut self, rules: Vec<LoadedRule>) {
        let for_the_gate = rules
            .iter()
            .flat_map(|loaded| loaded.rule.for_the_gate(&loaded.id, true, &self.devices));
        let safety = SafetyRules {
            devices: self.devices.clone(),
            rules: for_the_gate.collect(),
            questions: rules.iter().flat_map(|it| it.rule.questions()).collect(),
            ..SafetyRules::default()
        };
        self.load_with(rules, safety);
    }

    /// `safety` is the ledger's share of the rules.
    pub fn load_with(&mut self, rules: Vec<LoadedRule>, safety: SafetyRules) {
        let values: Vec<_> = self
            .devices
            .iter()
            .map(|device| {
                if device.kind.is_output() || device.is_derived() {
                    self.value_of(device)
                } else {
                    self.inputs.get(device.index).copied().flatten()
                }
            })
            .collect();
        let read = |device: &Device| values.get(device.index).copied().flatten();
        self.engine
            .load(self.devices.clone(), rules, &read, self.now);
        self.ledger.set_rules(safety, self.now);
        self.engine.set_past(self.ledger.past(), self.now);
        self.run();
    }

    /// Gives an input or a sensor a new value, and does all that follows.
    pub fn feed(&mut self, device: &Device, value: Option<Value>) {
        if let Some(input) = self.inputs.get_mut(device.index) {
            *input = value;
        }
        self.observe(device, value);
        self.run();
    }

    /// Tells the ledger and the engine a device's value, as the gate would.
    pub fn observe(&mut self, device: &Device, value: Option<Value>) {
        self.ledger.sense(device, value, self.now);
        if !device.is_derived() {
            self.tell_engine(device, value);
        }
    }

    /// The value of an output, or of a device whose value the ledger works out.
    pub fn value_of(&self, device: &Device) -> Option<Value> {
        let mut reading = self.ledger.reading(device, self.now);
        self.ledger.complete_reading(device, &mut reading, self.now);
        reading.value
    }

    fn tell_engine(&mut self, device: &Device, value: Option<Value>) {
        self.engine.set_past(self.ledger.past(), self.now);
        self.engine.observe(
            &device.id,
            value,
            self.ledger.view(device).made_safe,
            self.now,
        );
    }

    pub fn set_calendar(&mut self, unix: i64, day: Day) {
        self.ledger.set_calendar(Some(unix), self.now);
        self.engine.set_past(self.ledger.past(), self.now);
        self.engine.set_day(Some(day), self.now);
        self.run();
    }

    /// Moves the clock to `end`, and does all that comes due on the way.
    pub fn pass_until(&mut self, end: Moment) {
        while let Some(at) = [self.ledger.next_deadline(self.now), self.engine.next_wake()]
            .into_iter()
            .flatten()
            .min()
            && at <= end
        {
            self.now = self.now.max(at);
            self.run();
        }
        self.now = self.now.max(end);
    }

    fn take_effect(&mut self, index: usize, effect: Effect) {
        match (self.devices.clone().get(index), &effect) {
            (Some(device), Effect::GuardsChanged) => self.engine.retry(&device.id),
            (Some(device), Effect::NewValue) => self.tell_engine(device, self.value_of(device)),
            (Some(device), _) if device.kind.is_output() && device.feedback.is_none() => {
                self.observe(device, self.ledger.reading(device, self.now).value);
            }
            _ => {}
        }
        self.log
            .push((self.now, SimulationEvent::Effect(index, effect)));
    }

    /// Does all that is due at this instant.
    pub fn run(&mut self) {
        let devices = self.devices.clone();
        let now = self.now;
        loop {
            while self.ledger.advance(now) {}
            let effects = self.ledger.take_effects();
            if !effects.is_empty() {
                for (index, effect) in effects {
                    self.take_effect(index, effect);
                }
                continue;
            }
            self.engine.tick(now);
            match self
                .engine
                .next_action(&|device| self.ledger.view(device), now)
            {
                None => return,
                Some(EngineAction::Set(order)) => {
                    let Some(device) = devices.get(order.device) else {
                        continue;
                    };
                    let result = self.ledger.order(device, &order.order, now);
                    self.engine.outcome(order, result, now);
                }
                Some(action) => self.log.push((now, SimulationEvent::EngineAction(action))),
            }
        }
    }
}
