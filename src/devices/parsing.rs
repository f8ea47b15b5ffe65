//! Reading a word as a device's value. Only known words are taken, because an actuator has no safe default.

use std::fmt;

use super::Device;
use super::kinds::DeviceKind;
use super::value::{Setting, Value, ValueProblem};
use crate::base::text::quoted;

/// A word that a device cannot be set to, or simulated with.
#[derive(Clone, Debug, PartialEq)]
pub struct BadValue {
    /// Trimmed, and in lower case.
    pub word: String,
    /// The kind of the device that it was meant for.
    pub kind: &'static DeviceKind,
    pub problem: ValueProblem,
}

/// The config has such words too, and is checked below `messages`. So the English is here.
impl fmt::Display for BadValue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let problem = match self.problem {
            ValueProblem::ReadOnly => {
                return write!(out, "this {} can be read, not set", self.kind.name);
            }
            ValueProblem::NotSimulated => {
                return out
                    .write_str("only inputs and sensors are simulated; use `set` for an output");
            }
            ValueProblem::Ambiguous => "ambiguous on an active-low pin; say on or off",
            ValueProblem::OutOfRange => "out of range; use a whole number from 0 to 100",
            ValueProblem::Unknown => self.kind.unknown_word,
        };
        write!(out, "{} is {problem}", quoted(&self.word))
    }
}

impl Device {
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
}

#[cfg(test)]
mod tests {
    use super::super::Devices;
    use super::*;
    use crate::devices::FULL;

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
