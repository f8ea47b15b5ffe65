//! The controls on a ledger whose clock the test moves.

mod climate;
mod cover;
mod plant;
mod quantities;
mod trials;
mod values;

use std::sync::Arc;
use std::time::Duration;

use crate::base::clock::Moment;
use crate::base::duration::parse;
use crate::devices::{
    Device, Devices, Effect, Grant, Ledger, Order, OrderSource, Reading, Refusal, SafetyRules,
    SavedState,
};
use crate::messages::Words;
use crate::messages::devices::{describe_grant, describe_reading};

fn span(text: &str) -> Duration {
    parse(text).unwrap()
}

/// A daemon's ledger, with what the gate would do for it.
struct Bench {
    devices: Arc<Devices>,
    ledger: Ledger,
    now: Moment,
    log: Vec<(Moment, usize, Effect)>,
    /// The words that each input and sensor was last given, for a restart.
    sensed: Vec<(String, String)>,
}

impl Bench {
    fn new(devices: &str) -> Self {
        let mut bench = Self {
            devices: Devices::from_toml(devices).into(),
            ledger: Ledger::default(),
            now: Moment::BOOT,
            log: Vec::new(),
            sensed: Vec::new(),
        };
        bench.start(&SavedState::default());
        bench
    }

    fn start(&mut self, saved: &SavedState) {
        self.ledger = Ledger::new(self.devices.clone(), saved, self.now);
        self.ledger.want_starts(self.now);
        for (id, word) in self.sensed.clone() {
            let device = self.device(&id);
            self.ledger
                .sense(&device, device.parse_sample(&word).unwrap(), self.now);
        }
        self.run();
    }

    /// As after SIGKILL. The saved state goes through its JSON.
    fn crash(&mut self) -> &mut Self {
        let saved = serde_json::to_vec(&self.ledger.saved_state(self.now)).unwrap();
        self.start(&serde_json::from_slice(&saved).unwrap());
        self
    }

    fn restart(&mut self) -> &mut Self {
        self.ledger.close(self.now);
        self.run();
        self.crash()
    }

    fn reload(&mut self, devices: &str) -> &mut Self {
        self.devices = Devices::from_toml(devices).into();
        let rules = SafetyRules {
            devices: self.devices.clone(),
            ..SafetyRules::default()
        };
        self.ledger
            .rewire(self.devices.clone(), rules, &|_| true, self.now);
        self.run();
        self
    }

    fn device(&self, id: &str) -> Device {
        self.devices.find(id).unwrap().clone()
    }

    fn run(&mut self) {
        loop {
            let effects = self.ledger.take_effects();
            if effects.is_empty() && !self.ledger.advance(self.now) {
                return;
            }
            for (index, effect) in effects {
                if let Effect::Drive(_) = effect {
                    let output = &self.devices[index];
                    self.ledger.sense(
                        output,
                        self.ledger.reading(output, self.now).value,
                        self.now,
                    );
                }
                self.log.push((self.now, index, effect));
            }
        }
    }

    fn pass(&mut self, time: &str) -> &mut Self {
        self.pass_for(span(time))
    }

    fn pass_for(&mut self, time: Duration) -> &mut Self {
        let end = self.now + time;
        while let Some(at) = self.ledger.next_deadline(self.now).filter(|at| *at <= end) {
            self.now = self.now.max(at);
            self.run();
        }
        self.now = end;
        self
    }

    /// `"pump on"`, `"pump on for 20s"`, `"lamp 80 over 1m"` or `"pump hold for 1h"`.
    fn order(&mut self, words: &str, source: OrderSource) -> Result<Grant, Refusal> {
        self.pass("1ms");
        let (id, rest) = words.split_once(' ').unwrap();
        let (value, length) = rest
            .split_once(" for ")
            .map_or((rest, None), |(value, time)| (value, Some(span(time))));
        let device = self.device(id);
        let result = match length.filter(|_| value == "hold") {
            Some(length) => Ok(self.ledger.hold(&device, length, source, self.now)),
            None => {
                let order = Order::new(
                    device.parse_setting(value).unwrap(),
                    length,
                    self.now,
                    source,
                );
                self.ledger.order(&device, &order, self.now)
            }
        };
        self.run();
        result
    }

    /// Gives a person's order, and asserts a part of its receipt.
    #[track_caller]
    fn set(&mut self, words: &str, part: &str) -> &mut Self {
        let device = self.device(words.split(' ').next().unwrap());
        let receipt = match self.order(words, OrderSource::Person) {
            Ok(grant) => format!("✓ {}", describe_grant(&device, grant)),
            Err(refusal) => format!("✗ {}", refusal.words()),
        };
        assert!(receipt.contains(part), "{words}: {receipt}");
        self
    }

    /// `"air 20"`.
    fn sense(&mut self, words: &str) -> &mut Self {
        let (id, word) = words.split_once(' ').unwrap();
        let device = self.device(id);
        self.sensed.retain(|(other, _)| other != id);
        self.sensed.push((id.into(), word.into()));
        self.ledger
            .sense(&device, device.parse_sample(word).unwrap(), self.now);
        self.run();
        self
    }

    fn count(&mut self, id: &str, pulses: u32) -> &mut Self {
        self.ledger.count(&self.device(id), pulses.into(), self.now);
        self.run();
        self
    }

    fn reading(&self, id: &str) -> Reading {
        let device = self.device(id);
        let mut reading = self.ledger.reading(&device, self.now);
        reading.guarding = self.ledger.guard_status(&device, self.now);
        self.ledger
            .complete_reading(&device, &mut reading, self.now);
        reading
    }

    fn level(&self, id: &str) -> u8 {
        self.reading(id).value.map_or(0, |value| value.level())
    }

    /// `"pump on, air 20"`.
    #[track_caller]
    fn shows(&mut self, expected: &str) -> &mut Self {
        let state = |pair: &str| {
            let (id, _) = pair.split_once(' ').unwrap();
            format!("{id} {}", self.reading(id).state())
        };
        assert_eq!(
            expected
                .split(", ")
                .map(state)
                .collect::<Vec<_>>()
                .join(", "),
            expected
        );
        self
    }

    /// Asserts a part of what `get` says of the device.
    #[track_caller]
    fn says(&mut self, id: &str, part: &str) -> &mut Self {
        let text = describe_reading(&self.device(id), &self.reading(id));
        assert!(text.contains(part), "{id}: {text}");
        self
    }

    /// How many alerts and notices of controls have `part` in them.
    fn told(&self, part: &str) -> usize {
        let has_it = |effect: &Effect| matches!(effect, Effect::Control(news) if news.words().contains(part));
        self.log
            .iter()
            .filter(|(.., effect)| has_it(effect))
            .count()
    }

    #[track_caller]
    fn is_asleep(&mut self) -> &mut Self {
        assert_eq!(self.ledger.next_deadline(self.now), None);
        self
    }
}
