//! The values that devices take and report. The table of accepted words is closed: an actuator has no default.

use std::fmt;

use serde_json::Value as Json;

use super::{BadValue, Device, ValueProblem};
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

    /// Reads a word as an order for an output.
    pub fn parse_setting(&self, word: &str) -> Result<Setting, BadValue> {
        let word = word.trim().to_lowercase();
        let setting = if !self.kind.is_output() {
            Err(ValueProblem::ReadOnly)
        } else if self.is_ambiguous(&word) {
            Err(ValueProblem::Ambiguous)
        } else if self.kind.is_momentary() && matches!(word.as_str(), "press" | "pulse") {
            Ok(Setting::Press)
        } else {
            (self.kind.parse)(self, &word).map(|value| Setting::Level(value.level()))
        };
        setting.map_err(|problem| BadValue {
            word,
            kind: self.kind,
            problem,
        })
    }

    /// Reads a word as a value for the simulated board to report. `None` is a failed read.
    pub fn parse_sample(&self, word: &str) -> Result<Option<Value>, BadValue> {
        let word = word.trim().to_lowercase();
        let sample = if self.is_ambiguous(&word) {
            Err(ValueProblem::Ambiguous)
        } else if self.kind.is_output() {
            Err(ValueProblem::NotSimulated)
        } else if word == "unknown" {
            Ok(None)
        } else {
            (self.kind.parse)(self, &word).map(Some)
        };
        sample.map_err(|problem| BadValue {
            word,
            kind: self.kind,
            problem,
        })
    }

    /// On an active-low pin, `high` could mean the pin's voltage or the device's state, which are opposites.
    fn is_ambiguous(&self, word: &str) -> bool {
        self.active_low && matches!(word, "high" | "low")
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

#[cfg(test)]
mod tests {
    use super::super::Devices;
    use super::*;

    fn parse(device: &str, word: &str) -> Option<u8> {
        let devices = Devices::from_toml(
            r#"lamp = { kind = "switch" }
               relay = { kind = "switch", active_low = true }
               fan = { kind = "level" }
               bolt = { kind = "switch", class = "lock" }
               soil = { kind = "sensor" }"#,
        );
        match devices.find(device).unwrap().parse_setting(word) {
            Ok(Setting::Level(level)) => Some(level),
            _ => None,
        }
    }

    #[test]
    fn a_switch_takes_a_closed_table_of_words() {
        for device in ["lamp", "relay"] {
            for word in ["true", "1", "on", " ON "] {
                assert_eq!(parse(device, word), Some(FULL), "{device} {word}");
            }
            for word in ["false", "0", "Off"] {
                assert_eq!(parse(device, word), Some(0), "{device} {word}");
            }
            for word in ["maybe", "2", "null", "", "50", "toggle", "open", "press"] {
                assert_eq!(parse(device, word), None, "{device} {word}");
            }
        }
    }

    #[test]
    fn electrical_words_are_refused_on_an_inverted_pin() {
        assert_eq!(
            (parse("lamp", "HIGH"), parse("lamp", "LOW")),
            (Some(FULL), Some(0))
        );
        assert_eq!(
            (parse("relay", "HIGH"), parse("relay", "LOW")),
            (None, None)
        );
    }

    #[test]
    fn a_level_takes_percentages_and_their_names() {
        let table = [
            ("on", 100),
            ("maximum", 100),
            ("half", 50),
            ("minimum", 1),
            ("off", 0),
            ("1", 1),
            ("40 %", 40),
        ];
        for (word, level) in table {
            assert_eq!(parse("fan", word), Some(level), "{word}");
        }
        for word in ["101", "-1", "0.5", "nan", "inf", "low", "high"] {
            assert_eq!(parse("fan", word), None, "{word}");
        }
    }

    #[test]
    fn on_is_locked_and_a_sensor_is_never_set() {
        assert_eq!(
            (
                parse("bolt", "lock"),
                parse("bolt", "unlock"),
                parse("bolt", "open")
            ),
            (Some(FULL), Some(0), None)
        );
        assert_eq!(parse("soil", "1"), None);
    }
}
