//! The values that devices take and report.

use std::fmt;
use std::time::Duration;

use serde_json::Value as Json;

use super::Device;
use crate::base::duration;
use crate::base::text::json_number;

/// The level of an output that is fully on.
pub const FULL: u8 = 100;

/// A logical state, after any `active_low`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    On,
    Off,
    Number(f64),
    /// What a mode is set to.
    Option(ModeOption),
}

/// One of a mode's options. It carries its word, so that it can be shown without the device at hand.
#[derive(Clone, Copy, PartialEq)]
pub struct ModeOption {
    /// Its place among the options, which is what the history keeps.
    pub index: u8,
    length: u8,
    bytes: [u8; 28],
}

impl ModeOption {
    /// `None` if the word is too long.
    pub fn new(index: u8, word: &str) -> Option<Self> {
        let mut bytes = [0; 28];
        bytes
            .get_mut(..word.len())?
            .copy_from_slice(word.as_bytes());
        Some(Self {
            index,
            length: word.len() as u8,
            bytes,
        })
    }

    pub fn word(&self) -> &str {
        let bytes = self.bytes.get(..self.length.into()).unwrap_or_default();
        std::str::from_utf8(bytes).unwrap_or_default()
    }
}

impl fmt::Debug for ModeOption {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.word())
    }
}

impl Value {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// As a number for sums and charts: on is 1, off is 0, and an option is its place.
    pub fn as_figure(self) -> f64 {
        match self {
            Self::On => 1.0,
            Self::Off => 0.0,
            Self::Number(number) => number,
            Self::Option(option) => option.index.into(),
        }
    }

    /// The level of an output that has this value.
    pub fn level(self) -> u8 {
        match self {
            Self::On => FULL,
            Self::Off | Self::Option(_) => 0,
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
            Self::Option(option) => out.write_str(option.word()),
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
    /// How far a cover is open, in percent.
    Position(f64),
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
    /// It is worked out from the device with this id, which is unknown.
    Follows(String),
    /// Its formula has no result for the present values.
    NoResult,
    /// It is a cover that has not been at an end since it was last lost track of.
    PositionUnknown,
    /// The diagnosis of a driver, a port or a topic, in its own words.
    Reported(String),
}

/// What a device is asked to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// From 0 to [`FULL`]. An output that is only on or off has just those two.
    Level(u8),
    /// Close a pulse's contact, whatever its feedback says.
    Press,
    /// An output runs until it has given this quantity, in the unit of its `flow` or its `meter`.
    Dose(f64),
    /// A level, a number or a setpoint moves evenly to a new value.
    Ramp { to: f64, over: Duration },
    /// The value for a number, a mode, a climate or a cover.
    To(Value),
    /// A climate's setpoint for the day or for the night, whichever is in force.
    SetpointFor { night: bool, setpoint: f64 },
    /// A cover stays where it is.
    Stop,
    /// A climate finds the gains for its PID.
    Autotune,
    /// The opposite of its present state. A cover opens, stops or closes, as by its button. Only a rule gives it.
    Toggle,
}

/// The word that names one of a climate's two setpoints.
pub fn part_of_day(is_night: bool) -> &'static str {
    if is_night { "night" } else { "day" }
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
            Setting::To(value) => value.to_json(),
            Setting::Dose(amount) => {
                let unit = self.dosing.as_ref().map_or("", |dosing| &dosing.unit);
                format!("{}{unit}", json_number(amount)).into()
            }
            Setting::Ramp { to, over } => {
                format!("{} over {}", json_number(to), duration::show(over)).into()
            }
            Setting::SetpointFor { night, setpoint } => {
                format!("{} {}", part_of_day(night), json_number(setpoint)).into()
            }
            Setting::Press => "press".into(),
            Setting::Stop => "stop".into(),
            Setting::Autotune => "autotune".into(),
            Setting::Toggle => "toggle".into(),
        }
    }

    /// What the simulated board reads until it is told otherwise: `sim_value`, or else off for a contact.
    pub fn first_simulated_value(&self) -> Option<Value> {
        match self.sim_value {
            None if self.kind.is_watched() => Some(Value::Off),
            None if self.kind.is_counted() => Some(Value::Number(0.0)),
            given => given,
        }
    }

    /// Where `value` lies on the device's chart.
    pub fn figure(&self, value: Option<Value>) -> Option<f64> {
        let is_charted = |value: &Value| *value != Value::Off || !self.kind.is_numeric();
        value
            .filter(is_charted)
            .map(Value::as_figure)
            .filter(|figure| figure.is_finite())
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
    /// A quantity, for an output that has neither a `flow` nor a `meter`, or in a unit that does not fit it.
    NoQuantity,
    /// A ramp, for a device that has nothing between its values, or with no time that can be read.
    NoRamp,
    /// Any other word that the device does not take.
    Unknown,
}
