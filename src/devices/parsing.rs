//! Reading a word as a device's value. Only known words are taken, because an actuator has no safe default.

use std::fmt;

use super::Range;
use super::amounts::split_amount;
use super::kinds::DeviceKind;
use super::value::{Setting, Value, ValueProblem};
use super::{Behaviour, Device};
use crate::base::duration;
use crate::base::text::quoted;

/// A word that a device cannot be set to, or simulated with.
#[derive(Clone, Debug, PartialEq)]
pub struct BadValue {
    /// Trimmed, and in lower case.
    pub word: String,
    /// The kind of the device that it was meant for.
    pub kind: &'static DeviceKind,
    pub problem: ValueProblem,
    /// What the device takes, where its config says that. It completes "use ...".
    pub takes: Option<String>,
    /// The numbers that it takes, if it has a range.
    pub range: Option<Range>,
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
            ValueProblem::NoQuantity if self.takes.is_none() => {
                "a quantity; for that, give the output a flow or a meter"
            }
            ValueProblem::NoQuantity => "not a quantity that it can give",
            ValueProblem::NoRamp => {
                "no ramp; a level, a number or a setpoint takes one like \"80 over 30m\""
            }
            ValueProblem::OutOfRange if self.takes.is_some() => "not a value that it takes",
            ValueProblem::Ambiguous => "ambiguous on an active-low pin; say on or off",
            ValueProblem::OutOfRange => "out of range; use a whole number from 0 to 100",
            ValueProblem::Unknown => self.kind.unknown_word,
        };
        write!(out, "{} is {problem}", quoted(&self.word))?;
        self.takes
            .as_ref()
            .map_or(Ok(()), |takes| write!(out, "; use {takes}"))
    }
}

impl Device {
    /// Reads an order: a value like `on` or `19.5`, a quantity like `5ml`, or a ramp like `80 over 30m`.
    pub fn parse_setting(&self, word: &str) -> Result<Setting, BadValue> {
        let word = word.trim().to_lowercase();
        let setting = match word.split_once(" over ") {
            Some((value, time)) if self.kind.is_settable() => self.read_ramp(value.trim(), time),
            _ => self.read_setting(&word),
        };
        setting.map_err(|problem| self.bad_value(word, problem))
    }

    fn read_setting(&self, word: &str) -> Result<Setting, ValueProblem> {
        if !self.kind.is_settable() {
            return Err(ValueProblem::ReadOnly);
        }
        if self.is_ambiguous(word) {
            return Err(ValueProblem::Ambiguous);
        }
        if let Some((_, setting)) = self.kind.orders.iter().find(|(order, _)| *order == word) {
            return Ok(*setting);
        }
        if let Some((part @ ("day" | "night"), number)) = word.split_once(' ')
            && self.night().is_some()
            && let Value::Number(setpoint) = (self.kind.parse)(self, number.trim())?
        {
            let night = part == "night";
            return Ok(Setting::SetpointFor { night, setpoint });
        }
        let lacks_its_unit = self.dosing.is_some() && word.parse::<f64>().is_ok();
        let is_quantity = self.kind.is_held()
            && (lacks_its_unit || split_amount(word).is_some() && duration::parse(word).is_err());
        match (self.kind.parse)(self, word) {
            Ok(value) if self.kind.is_output() => Ok(Setting::Level(value.level())),
            Ok(value) => Ok(Setting::To(value)),
            Err(ValueProblem::OutOfRange) if lacks_its_unit => Err(ValueProblem::OutOfRange),
            Err(_) if is_quantity => {
                let amount = self.dosing.as_ref().and_then(|dosing| dosing.parse(word));
                amount.map(Setting::Dose).ok_or(ValueProblem::NoQuantity)
            }
            Err(problem) => Err(problem),
        }
    }

    fn read_ramp(&self, value: &str, time: &str) -> Result<Setting, ValueProblem> {
        let to = match self.read_setting(value)? {
            Setting::Level(level) if self.kind.is_percent() => level.into(),
            Setting::To(Value::Number(number)) if self.range().is_some() => number,
            _ => return Err(ValueProblem::NoRamp),
        };
        let over = duration::parse(time).map_err(|_| ValueProblem::NoRamp)?;
        Ok(Setting::Ramp { to, over })
    }

    fn bad_value(&self, word: String, problem: ValueProblem) -> BadValue {
        let takes = match (&self.behaviour, problem) {
            (_, ValueProblem::NoQuantity) => self
                .dosing
                .as_ref()
                .map(|dosing| format!("one like 5{}", dosing.unit)),
            (_, ValueProblem::NoRamp | ValueProblem::NotSimulated) => None,
            (Behaviour::Number { range, .. }, _) => Some(range.to_string()),
            (Behaviour::Climate(climate), _) => Some(format!("{}, on or off", climate.range)),
            (Behaviour::Mode { options, .. }, _) => Some(
                options
                    .iter()
                    .map(|it| it.word())
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            _ => None,
        };
        BadValue {
            word,
            kind: self.kind,
            problem,
            takes,
            range: self.range(),
        }
    }

    /// Reads a word as a value for the simulated board to report. `None` is a failed read.
    pub fn parse_sample(&self, word: &str) -> Result<Option<Value>, BadValue> {
        let word = word.trim().to_lowercase();
        let sample = if self.is_ambiguous(&word) {
            Err(ValueProblem::Ambiguous)
        } else if self.kind.is_settable() {
            Err(ValueProblem::NotSimulated)
        } else if word == "unknown" {
            Ok(None)
        } else {
            (self.kind.parse)(self, &word).map(Some)
        };
        sample.map_err(|problem| self.bad_value(word, problem))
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
