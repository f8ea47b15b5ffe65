//! What the rules do. It takes values and the time, and gives [`EngineAction`]s one at a time; it reads no clock.
//!
//! A rule never drives an output itself. Either it *keeps* a level while its condition holds, or it queues a change to
//! be made once, which is then *pending*. Each output works out from all of that, and from what people have done, what
//! to order next. So a refused order is not lost, and not repeated until something has changed that could let it pass.
//!
//! | File | Job |
//! |---|---|
//! | `running`, `firing` | One rule: its state, and how that changes with its condition |
//! | `claims` | Which level wins when several rules keep one output |
//! | `plan`, `outputs`, `pending` | One output: its state, and its next order |
//! | `outcome` | What follows from the gate's answer to an order |
//! | `unknowns` | Alerts for values that the rules need and do not have |

mod claims;
mod firing;
mod outcome;
mod outputs;
mod pending;
mod plan;
mod running;
mod unknowns;

use std::collections::VecDeque;
use std::sync::Arc;

use super::rule::Rule;
use super::state::{RuleObstacle, RuleState};
use crate::base::clock::Moment;
use crate::devices::condition::{Day, Past};
use crate::devices::{Device, Devices, Order, OutputView, Value};
use crate::events::{DeviceRef, Event};
pub use claims::KeptLevel;
use firing::ReviewCause;
use plan::OutputPlan;
use running::RunningRule;
pub use unknowns::MissingValue;
use unknowns::UnknownWatch;

/// Something that the engine wants done. Each `rule` is an id.
#[derive(Debug)]
pub enum EngineAction {
    /// Give this order to the gate, and its answer to [`Engine::outcome`] before anything else.
    Set(RuleOrder),
    Emit(Event),
    /// Put a question to the agent.
    Ask {
        rule: String,
        text: String,
    },
    /// Start a routine.
    Run {
        rule: String,
        routine: String,
    },
    /// Save when a rule last fired, so that its cooldown outlasts a restart.
    Remember {
        rule: String,
        fired: Option<Moment>,
    },
}

/// An order for the gate, with the rule that it comes from.
#[derive(Debug)]
pub struct RuleOrder {
    /// The output's index.
    pub device: usize,
    pub order: Order,
    pub rule: String,
    /// What the history stores as the change's cause. It completes "changed by ...".
    pub why: String,
    /// Whether the rule's firing should be on disk before the output moves: a motor's inrush may cut the power.
    pub after_saving: bool,
    /// True for a pending change, and false for an order that keeps a level or gives one up.
    is_one_off: bool,
}

/// A rule as it is handed to [`Engine::load`].
#[derive(Clone)]
pub struct LoadedRule {
    pub id: String,
    pub rule: Arc<Rule>,
    /// When it last fired in an earlier process.
    pub fired: Option<Moment>,
}

/// The state of all the rules, and of the outputs that they set.
#[derive(Default)]
pub struct Engine {
    devices: Arc<Devices>,
    rules: Vec<RunningRule>,
    /// Each device's last value, by its index.
    values: Vec<Option<Value>>,
    /// For each device, the indices of the rules that read it.
    readers: Vec<Vec<usize>>,
    /// One for each device, though only those of outputs are used.
    outputs: Vec<OutputPlan>,
    /// One for each device, and then one for the calendar.
    watches: Vec<UnknownWatch>,
    /// `None` while the calendar is not trusted.
    day: Option<Day>,
    /// A copy of the ledger's record.
    past: Past,
    /// The outputs whose next order has to be decided again.
    to_revisit: VecDeque<usize>,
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
        // The rules come in their old order, so each that is kept is found near the front.
        let mut earlier = VecDeque::from(std::mem::take(&mut self.rules));
        for LoadedRule { id, rule, fired } in rules {
            let kept = earlier
                .iter()
                .position(|running| running.id == id && running.rule.text == rule.text);
            let running = match kept.and_then(|index| earlier.remove(index)) {
                Some(running) => running.with(rule),
                None => RunningRule::new(id, rule, fired, now),
            };
            self.rules.push(running);
        }
        for gone in &earlier {
            self.abandon(gone, now);
        }

        let mut old_watches = std::mem::take(&mut self.watches);
        let mut old_outputs = std::mem::take(&mut self.outputs);
        let calendar = old_watches.pop().unwrap_or_default();
        for device in devices.iter() {
            let same = old
                .by_id(&device.id)
                .filter(|same| same.kind == device.kind);
            let old_index = same.map(|same| same.index);
            self.watches.push(carry_over(&mut old_watches, old_index));
            self.outputs.push(carry_over(&mut old_outputs, old_index));
        }
        self.watches.push(calendar);
        self.values = devices.iter().map(read).collect();
        self.index_rules(now);
        self.to_revisit = devices.settable().map(|device| device.index).collect();
        self.evaluate_where(now, &|_| true);
    }

    /// Notes for each device which rules read it and set it, and whether any cannot do without it.
    fn index_rules(&mut self, now: Moment) {
        self.readers = vec![Vec::new(); self.devices.len()];
        for output in &mut self.outputs {
            output.setters.clear();
        }
        let mut needed = vec![false; self.devices.len()];
        for (index, RunningRule { rule, .. }) in self.rules.iter().enumerate() {
            for device in rule.reads() {
                if let Some(readers) = self.readers.get_mut(device) {
                    readers.push(index);
                }
            }
            for change in rule.changes() {
                if let Some(output) = self.outputs.get_mut(change.device) {
                    output.setters.push(index);
                }
            }
            for device in rule.needs() {
                if let Some(is_needed) = needed.get_mut(device) {
                    *is_needed = true;
                }
            }
        }
        for ((watch, is_needed), value) in self.watches.iter_mut().zip(needed).zip(&self.values) {
            watch.require(is_needed, value.is_some(), now);
        }
        if let Some(calendar) = self.watches.last_mut() {
            let is_needed = self.rules.iter().any(|running| running.needs_calendar);
            calendar.require(is_needed, self.day.is_some(), now);
        }
    }

    /// The ids of the devices whose changes matter: those that rules read or set, and those interlocked with the
    /// latter.
    pub fn interests(&self) -> impl Iterator<Item = &str> {
        let is_set = |index: usize| self.outputs.get(index).is_some_and(OutputPlan::is_in_use);
        let is_read = |index: usize| {
            self.readers
                .get(index)
                .is_some_and(|readers| !readers.is_empty())
        };
        self.devices
            .iter()
            .filter(move |device| {
                is_read(device.index)
                    || is_set(device.index)
                    || device.limits.not_with.iter().any(|&rival| is_set(rival))
            })
            .map(|device| device.id.as_str())
    }

    pub fn needs_calendar(&self) -> bool {
        self.watches.last().is_some_and(UnknownWatch::is_required)
    }

    /// The output's guards or its hold have changed, so an order that was refused may pass now.
    pub fn retry(&mut self, id: &str) {
        if let Some(device) = self.devices.by_id(id) {
            self.revisit(device.index, false);
        }
    }

    /// Takes a device's new value. `made_safe` is as in [`OutputView`].
    pub fn observe(&mut self, id: &str, value: Option<Value>, made_safe: bool, now: Moment) {
        let devices = self.devices.clone();
        let Some(device) = devices.by_id(id) else {
            return;
        };
        if device.kind.is_settable() {
            for &rival in &device.limits.not_with {
                self.revisit(rival, false);
            }
            self.revisit(device.index, false);
        }
        let Some(known) = self
            .values
            .get_mut(device.index)
            .filter(|known| **known != value)
        else {
            return;
        };
        let cause = if made_safe && known.is_some() && value.is_some() {
            ReviewCause::MadeSafe
        } else {
            ReviewCause::Value
        };
        *known = value;
        self.note_known(device.index, value.is_some(), now);
        for rule in self.readers.get(device.index).cloned().unwrap_or_default() {
            self.evaluate_after(cause, rule, now);
        }
    }

    /// Takes the time of day, which is `None` while the calendar is not trusted.
    pub fn set_day(&mut self, day: Option<Day>, now: Moment) {
        if self.day != day {
            self.day = day;
            self.note_known(self.devices.len(), day.is_some(), now);
            self.evaluate_where(now, &|running| running.needs_calendar);
        }
    }

    /// Takes the ledger's record of the past. Call it before [`Self::load`] and [`Self::observe`], so that the record
    /// is never older than the values. The rules that read it are evaluated by those, or else by the next tick.
    pub fn set_past(&mut self, past: Past, now: Moment) {
        if self.past.sightings != past.sightings {
            for running in &mut self.rules {
                if !running.rule.questions().is_empty() {
                    running.wake = Some(now);
                }
            }
        }
        self.past = past;
    }

    /// The emergency stop was lifted. Levels are kept again, whatever a person had set before it.
    pub fn resume(&mut self, now: Moment) {
        for running in &mut self.rules {
            running.no_start_until = None;
        }
        for device in self
            .devices
            .clone()
            .settable()
            .filter(|device| device.estop)
        {
            if let Some(output) = self.outputs.get_mut(device.index) {
                output.start_afresh(now);
            }
            self.revisit(device.index, false);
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
            if let Some(output) = self.outputs.get_mut(index)
                && output.wake.is_some_and(|wake| wake <= now)
            {
                output.wake = None;
                self.revisit(index, false);
            }
        }
        self.raise_alerts(now);
    }

    /// When [`Self::tick`] will next have something to do.
    pub fn next_wake(&self) -> Option<Moment> {
        let rules = self.rules.iter().filter_map(|running| running.wake);
        let outputs = self.outputs.iter().filter_map(|output| output.wake);
        let alerts = self.watches.iter().filter_map(UnknownWatch::alert_at);
        rules.chain(outputs).chain(alerts).min()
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
                .to_revisit
                .pop_front()
                .and_then(|index| devices.get(index))
        {
            self.decide(device, look(device), now);
        }
        self.actions_due.pop_front()
    }

    /// Has the output's next order decided again. One that may go off comes `first`, since that may free an interlock.
    fn revisit(&mut self, output: usize, first: bool) {
        if self.to_revisit.contains(&output) {
            return;
        }
        if first {
            self.to_revisit.push_front(output);
        } else {
            self.to_revisit.push_back(output);
        }
    }

    fn emit(&mut self, event: Event) {
        self.actions_due.push_back(EngineAction::Emit(event));
    }

    fn device_ref(&self, index: usize) -> DeviceRef {
        DeviceRef {
            devices: self.devices.clone(),
            index,
        }
    }

    /// What each rule is doing, with its id, in the order in which they were loaded.
    pub fn states(&self, now: Moment) -> VecDeque<(String, RuleState)> {
        let mut states = VecDeque::new();
        for running in &self.rules {
            let obstacle = running.rule.changes().find_map(|change| {
                Some(RuleObstacle {
                    kind: self.outputs.get(change.device)?.obstacle.clone()?,
                    output: self.device_ref(change.device),
                })
            });
            states.push_back((running.id.clone(), running.state(obstacle, now)));
        }
        states
    }
}

/// Takes a device's state out of the list for the old config. A device that is new starts afresh.
fn carry_over<T: Default>(old: &mut [T], old_index: Option<usize>) -> T {
    old_index
        .and_then(|index| old.get_mut(index))
        .map(std::mem::take)
        .unwrap_or_default()
}
