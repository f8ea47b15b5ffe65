//! What the rules do. It takes values and the time, and gives [`EngineAction`]s one at a time; it reads no clock.
//!
//! A rule never drives an output itself. It *keeps* a level or *owes* a change, and each output works out from all of
//! that, and from what people have done, what to order next. So a refused order is not lost, and not repeated until
//! something has changed that could let it pass.

mod claims;
mod firing;
mod outputs;
mod owed;
mod watch;

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::rule::Rule;
use crate::base::clock::Moment;
use crate::devices::condition::Day;
use crate::devices::{Device, Devices, Order, OutputView, Value};
use crate::events::Event;
pub use claims::KeptLevel;
use firing::{ReviewCause, RunningRule};
use outputs::Output;
pub use watch::MissingValue;
use watch::Watch;

#[derive(Debug)]
pub enum EngineAction {
    /// Answer it with [`Engine::outcome`] before anything else.
    Set(RuleOrder),
    Tell(Event),
    Ask {
        rule: String,
        text: String,
    },
    /// When a rule last fired, to be kept across a restart.
    Remember {
        rule: String,
        fired: Option<Moment>,
    },
}

#[derive(Debug)]
pub struct RuleOrder {
    pub device: usize,
    pub order: Order,
    pub rule: String,
    /// Completes "changed by ...".
    pub why: String,
    /// Whether what is to be remembered should be on disk first: a motor's inrush may cut the power.
    pub after_saving: bool,
    /// False for an order that keeps or gives up a level.
    is_owed: bool,
}

#[derive(Clone)]
pub struct LoadedRule {
    pub id: String,
    pub rule: Arc<Rule>,
    /// When it last fired in an earlier process.
    pub fired: Option<Moment>,
}

#[derive(Default)]
pub struct Engine {
    devices: Arc<Devices>,
    rules: Vec<RunningRule>,
    /// These four are by device.
    values: Vec<Option<Value>>,
    readers: Vec<Vec<usize>>,
    outputs: Vec<Output>,
    /// The last is the calendar's.
    watches: Vec<Watch>,
    day: Option<Day>,
    /// The outputs to look at again.
    unsettled: VecDeque<usize>,
    actions_due: VecDeque<EngineAction>,
}

impl Engine {
    /// Goes on with these devices and rules. What is unchanged keeps its state, and what a rule that has gone was
    /// doing is ended. `read` gives a device's present value.
    pub fn load(
        &mut self,
        devices: Arc<Devices>,
        rules: Vec<LoadedRule>,
        read: &dyn Fn(&Device) -> Option<Value>,
        now: Moment,
    ) {
        let old = std::mem::replace(&mut self.devices, devices.clone());
        // They come in their old order, so each that is kept is found near the front.
        let mut earlier = VecDeque::from(std::mem::take(&mut self.rules));
        for LoadedRule { id, rule, fired } in rules {
            let kept = earlier
                .iter()
                .position(|running| running.id == id && running.rule.text == rule.text);
            self.rules
                .push(match kept.and_then(|index| earlier.remove(index)) {
                    Some(running) => running.with(rule),
                    None => RunningRule::new(id, rule, fired, now),
                });
        }
        for gone in &earlier {
            self.abandon(gone, now);
        }
        let twin = |device: &Device| {
            old.by_id(&device.id)
                .filter(|twin| twin.kind == device.kind)
                .map(|t| t.index)
        };
        let calendar = self.watches.pop().unwrap_or_default();
        self.watches = devices
            .iter()
            .map(|device| carry(&mut self.watches, twin(device)))
            .chain([calendar])
            .collect();
        self.outputs = devices
            .iter()
            .map(|device| carry(&mut self.outputs, twin(device)))
            .collect();
        self.values = devices.iter().map(read).collect();
        self.index(now);
        self.unsettled = devices.outputs().map(|device| device.index).collect();
        (0..self.rules.len()).for_each(|rule| self.evaluate(rule, now));
    }

    fn index(&mut self, now: Moment) {
        self.readers = vec![Vec::new(); self.devices.len()];
        self.outputs
            .iter_mut()
            .for_each(|output| output.setters.clear());
        for (index, RunningRule { rule, .. }) in self.rules.iter().enumerate() {
            for device in rule.reads() {
                self.readers
                    .get_mut(device)
                    .into_iter()
                    .for_each(|readers| readers.push(index));
            }
            for change in rule.changes() {
                self.outputs
                    .get_mut(change.device)
                    .into_iter()
                    .for_each(|output| output.setters.push(index));
            }
        }
        let mut needed = vec![false; self.devices.len()];
        for device in self.rules.iter().flat_map(|running| running.rule.needs()) {
            needed
                .get_mut(device)
                .into_iter()
                .for_each(|needed| *needed = true);
        }
        let devices = needed
            .into_iter()
            .zip(self.values.iter().map(Option::is_some));
        let calendar = (
            self.rules.iter().any(|running| running.needs_calendar),
            self.day.is_some(),
        );
        for (watch, (is_read, is_known)) in self.watches.iter_mut().zip(devices.chain([calendar])) {
            watch.require(is_read, is_known, now);
        }
    }

    /// The ids of the devices whose changes matter.
    pub fn interests(&self) -> impl Iterator<Item = &str> {
        let is_set = |index: usize| self.outputs.get(index).is_some_and(Output::is_in_use);
        let matters = move |device: &&Device| {
            self.readers
                .get(device.index)
                .is_some_and(|readers| !readers.is_empty())
                || device
                    .limits
                    .not_with
                    .iter()
                    .copied()
                    .chain([device.index])
                    .any(is_set)
        };
        self.devices
            .iter()
            .filter(matters)
            .map(|device| device.id.as_str())
    }

    pub fn needs_calendar(&self) -> bool {
        self.watches.last().is_some_and(Watch::is_required)
    }

    /// The output's guards or its hold have changed, so an order that was refused may pass now.
    pub fn retry(&mut self, id: &str) {
        self.devices
            .by_id(id)
            .map(|device| device.index)
            .into_iter()
            .for_each(|output| self.unsettle(output, false));
    }

    /// `made_safe` is as in [`OutputView`].
    pub fn observe(&mut self, id: &str, value: Option<Value>, made_safe: bool, now: Moment) {
        let devices = self.devices.clone();
        let Some(device) = devices.by_id(id) else {
            return;
        };
        if device.kind.is_output() {
            device
                .limits
                .not_with
                .iter()
                .chain([&device.index])
                .for_each(|&output| self.unsettle(output, false));
        }
        let Some(slot) = self
            .values
            .get_mut(device.index)
            .filter(|slot| **slot != value)
        else {
            return;
        };
        let news = if made_safe && slot.is_some() && value.is_some() {
            ReviewCause::MadeSafe
        } else {
            ReviewCause::Value
        };
        *slot = value;
        self.see(device.index, value.is_some(), now);
        for rule in self.readers.get(device.index).cloned().unwrap_or_default() {
            self.evaluate_after(news, rule, now);
        }
    }

    /// `None` while the calendar is not trusted.
    pub fn set_day(&mut self, day: Option<Day>, now: Moment) {
        if std::mem::replace(&mut self.day, day) != day {
            self.see(self.devices.len(), day.is_some(), now);
            self.evaluate_where(now, &|running| running.needs_calendar);
        }
    }

    /// The emergency stop was lifted. Levels are kept again, whatever a person had set before it.
    pub fn resume(&mut self, now: Moment) {
        self.rules
            .iter_mut()
            .for_each(|running| running.hushed_until = None);
        for device in self.devices.clone().outputs().filter(|device| device.estop) {
            self.outputs
                .get_mut(device.index)
                .into_iter()
                .for_each(|output| output.start_afresh(now));
            self.unsettle(device.index, false);
        }
    }

    fn evaluate_where(&mut self, now: Moment, is_wanted: &dyn Fn(&RunningRule) -> bool) {
        for index in 0..self.rules.len() {
            if self.rules.get(index).is_some_and(is_wanted) {
                self.evaluate(index, now);
            }
        }
    }

    /// Does what has come due by `now`.
    pub fn tick(&mut self, now: Moment) {
        self.evaluate_where(now, &|running| running.wake.is_some_and(|wake| wake <= now));
        for index in 0..self.outputs.len() {
            if self
                .outputs
                .get_mut(index)
                .and_then(|output| output.wake.take_if(|wake| *wake <= now))
                .is_some()
            {
                self.unsettle(index, false);
            }
        }
        self.raise_alerts(now);
    }

    pub fn next_wake(&self) -> Option<Moment> {
        let rules = self.rules.iter().filter_map(|running| running.wake);
        let outputs = self.outputs.iter().filter_map(|output| output.wake);
        rules
            .chain(outputs)
            .chain(self.watches.iter().filter_map(Watch::alert_at))
            .min()
    }

    /// `look` shows an output as it is this instant, which can be ahead of what has been observed.
    pub fn next_action(
        &mut self,
        look: &dyn Fn(&Device) -> OutputView,
        now: Moment,
    ) -> Option<EngineAction> {
        let devices = self.devices.clone();
        while self.actions_due.is_empty()
            && let Some(device) = self
                .unsettled
                .pop_front()
                .and_then(|index| devices.get(index))
        {
            self.settle(device, look(device), now);
        }
        self.actions_due.pop_front()
    }

    /// What goes off is served `first`, since it may free an interlock.
    fn unsettle(&mut self, output: usize, first: bool) {
        match self.unsettled.contains(&output) {
            true => {}
            false if first => self.unsettled.push_front(output),
            false => self.unsettled.push_back(output),
        }
    }

    /// One phrase for each rule, by id, on what it is doing.
    pub fn states(&self, now: Moment) -> Map<String, Json> {
        let mut states = Map::new();
        for running in &self.rules {
            let mut outputs = running
                .rule
                .changes()
                .filter_map(|change| self.outputs.get(change.device));
            let obstacle = outputs.find_map(|output| output.obstacle.clone());
            states.insert(running.id.clone(), running.describe(obstacle, now).into());
        }
        states
    }
}

fn carry<T: Default>(old: &mut [T], index: Option<usize>) -> T {
    index
        .and_then(|index| old.get_mut(index))
        .map(std::mem::take)
        .unwrap_or_default()
}
