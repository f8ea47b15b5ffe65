//! What is known of a device now: its value, and what guards or holds it.

use std::time::Duration;

use super::Details;
use super::refusal::{BarringRule, Refusal};
use super::value::{DeviceFault, ShownValue, Value, state_word};

/// A device's present state, as `get` shows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// `None` if it is unknown.
    pub value: Option<Value>,
    /// The time until an output changes by itself.
    pub remaining: Option<Duration>,
    /// The time since a sensor was sampled.
    pub age: Option<Duration>,
    /// Why the value is unknown.
    pub problem: Option<DeviceFault>,
    pub guarding: GuardStatus,
    pub details: Option<Box<Details>>,
}

impl Reading {
    /// `on`, `off`, a number or `unknown`.
    pub fn state(&self) -> String {
        state_word(self.value)
    }
}

/// What guards or holds an output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuardStatus {
    /// All that guards it, whether or not it stands in the way now.
    pub guards: Vec<Guard>,
    /// What a guard would answer if the output were told to start now.
    pub blocked: Option<Box<Refusal>>,
    /// What is left of its hold.
    pub held: Option<Duration>,
    /// It has failed its `expect`, and waits for a person.
    pub tripped: bool,
    /// What `max_per_day` has left of the last 24 hours.
    pub left_today: Option<Duration>,
    /// The same, where the limit is a quantity.
    pub amount_left_today: Option<f64>,
}

/// One entry in the list of an output's guards.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    /// With the text of its condition.
    OnlyWhile(String),
    /// With the text of what is expected.
    Expect(String),
    MaxPerDay(Duration),
    MaxAmountPerDay(ShownValue),
    /// With the id of the climate or the cover that runs it.
    Owner(String),
    Rule(BarringRule),
    /// The number of further rules, when there are too many to list.
    MoreRules(usize),
}
