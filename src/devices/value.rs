//! The values that devices take and report.

use std::fmt;

use serde_json::Value as Json;

use super::Device;
use crate::base::text::json_number;

/// The level of an output that is fully on.
pub const FULL: u8 = 100;

/// A logical state, after any `active_low`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    On,
    Off,
    Number(f64),
}

impl Value {
    /// The level of an output that has this value.
    pub fn level(self) -> u8 {
        match self {
            Self::On => FULL,
            Self::Off => 0,
            Self::Number(level) => level as u8,
        }
    }

    pub fn to_json(self) -> Json {
        match self {
            Self::Number(number) => json_number(number),
            other => other.to_string().into(),
        }
    }
}

impl From<bool> for Value {
    fn from(is_on: bool) -> Self {
        if is_on { Self::On } else { Self::Off }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::On => out.write_str("on"),
            Self::Off => out.write_str("off"),
            Self::Number(number) => write!(out, "{}", json_number(*number)),
        }
    }
}

/// `on`, `off`, a number or `unknown`: a state as MQTT, the history and models have it.
pub fn state_word(value: Option<Value>) -> String {
    value.map_or_else(|| "unknown".into(), |value| value.to_string())
}

/// A [`Value`] with what it means on its device, so that it can be worded without the device at hand.
#[derive(Clone, Debug, PartialEq)]
pub enum ShownValue {
    /// It means no more than it says.
    Plain(Value),
    Percent(f64),
    /// A number and its unit, which may be empty.
    Measured(f64, String),
    /// On, for a cover or a valve.
    Open,
    Closed,
    /// On, for a lock.
    Locked,
    Unlocked,
}

/// Why a device's value is unknown.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceFault {
    /// It is on MQTT, and the broker is not connected.
    NoBroker,
    /// It reads the weather forecast, and none has been fetched yet.
    NoForecast,
    /// A reload is changing how it is connected.
    Rewiring,
    /// Pinward hung, and the guardian process made the output safe.
    Hung,
    /// The output was told to go safe, and has not confirmed that.
    NotConfirmedSafe,
    /// It is on MQTT, and has not confirmed a command on this topic.
    NotConfirmedOn(String),
    /// The diagnosis of a driver, a port or a topic, in its own words.
    Reported(String),
}

/// What an output is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// From 0 to [`FULL`]. An output that is only on or off has just those two.
    Level(u8),
    /// Close a pulse's contact, whatever its feedback says.
    Press,
}

impl Device {
    /// The value of an output that is at `level`.
    pub fn value_at(&self, level: u8) -> Value {
        if self.kind.is_numeric() {
            Value::Number(level.into())
        } else {
            (level > 0).into()
        }
    }

    /// The spelling that [`Self::parse_setting`] reads back.
    pub fn setting_to_json(&self, setting: Setting) -> Json {
        match setting {
            Setting::Level(level) => self.value_at(level).to_json(),
            Setting::Press => "press".into(),
        }
    }

    /// What the simulated board reads until it is told otherwise: `sim_value`, or else off for a contact.
    pub fn first_simulated_value(&self) -> Option<Value> {
        match self.sim_value {
            None if self.kind.is_watched() => Some(Value::Off),
            given => given,
        }
    }

    /// What `value` means on this device.
    pub fn show(&self, value: Value) -> ShownValue {
        (self.kind.show)(self, value)
    }

    /// What an output's `level` means on this device.
    pub fn show_level(&self, level: u8) -> ShownValue {
        self.show(self.value_at(level))
    }
}

/// Why a word is not one of a device's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueProblem {
    /// The device is no output, so no word can set it.
    ReadOnly,
    /// The device is an output, so no reading can be simulated for it.
    NotSimulated,
    /// `high` or `low` on an active-low pin, where it could mean the pin or the device.
    Ambiguous,
    /// A number that the device does not take.
    OutOfRange,
    /// Any other word that the device does not take.
    Unknown,
}
