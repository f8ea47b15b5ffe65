//! The values that devices take and report. The table of accepted words is closed: an actuator has no default.

use std::fmt;
use std::time::Duration;

use serde_json::Value as Json;

use super::{Device, GuardStatus, Kind, Nature};
use crate::base::duration;
use crate::base::text::{json_number, quoted};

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
    /// Reads back [`Reading::state`].
    pub fn from_state(state: &str) -> Option<Self> {
        match state {
            "on" => Some(Self::On),
            "off" => Some(Self::Off),
            number => number.parse().ok().map(Self::Number),
        }
    }

    pub fn to_json(self) -> Json {
        match self {
            Self::Number(number) => json_number(number),
            other => other.to_string().into(),
        }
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

/// What an output is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Level(u8),
    /// Close a pulse's contact, whatever its feedback says.
    Press,
}

impl Device {
    pub fn value_at(&self, level: u8) -> Value {
        match self.kind {
            Kind::Level => Value::Number(level.into()),
            _ if level > 0 => Value::On,
            _ => Value::Off,
        }
    }

    /// The spelling that [`Self::parse_setting`] reads back.
    pub fn setting_to_json(&self, setting: Setting) -> Json {
        match setting {
            Setting::Level(level) => self.value_at(level).to_json(),
            Setting::Press => "press".into(),
        }
    }

    fn parse_state(&self, word: &str) -> Option<bool> {
        match (word, self.nature()) {
            ("on" | "true", _)
            | ("open", Nature::Cover | Nature::Valve)
            | ("lock" | "locked", Nature::Lock) => Some(true),
            ("off" | "false", _)
            | ("close" | "closed", Nature::Cover | Nature::Valve)
            | ("unlock" | "unlocked", Nature::Lock) => Some(false),
            ("1" | "1.0" | "high", _) if self.kind != Kind::Level => Some(true),
            ("0" | "0.0" | "low", _) if self.kind != Kind::Level => Some(false),
            _ => None,
        }
    }

    fn refuse_electrical(&self, word: &str) -> Result<(), String> {
        if self.active_low && matches!(word, "high" | "low") {
            return Err(format!(
                "{} is ambiguous on an active-low pin; say on or off",
                quoted(word)
            ));
        }
        Ok(())
    }

    pub fn parse_setting(&self, word: &str) -> Result<Setting, String> {
        let word = word.trim().to_lowercase();
        if !self.kind.is_output() {
            return Err(format!("this {} can be read, not set", self.kind.name()));
        }
        self.refuse_electrical(&word)?;
        if let Some(on) = self.parse_state(&word) {
            return Ok(Setting::Level(if on { FULL } else { 0 }));
        }
        let percent = word.trim_end_matches('%').trim_end().parse::<f64>().ok();
        match (self.kind, word.as_str(), percent) {
            (Kind::Pulse, "press" | "pulse", _) => Ok(Setting::Press),
            (Kind::Level, "maximum" | "max" | "full", _) => Ok(Setting::Level(FULL)),
            (Kind::Level, "half", _) => Ok(Setting::Level(50)),
            (Kind::Level, "minimum" | "min", _) => Ok(Setting::Level(1)),
            (Kind::Level, _, Some(percent))
                if percent.fract() == 0.0 && (0.0..=100.0).contains(&percent) =>
            {
                Ok(Setting::Level(percent as u8))
            }
            (Kind::Level, _, Some(_)) => Err(format!(
                "{} is out of range; use a whole number from 0 to 100",
                quoted(&word)
            )),
            (Kind::Level, ..) => Err(format!(
                "{} is not a level; use 0 to 100, on or off",
                quoted(&word)
            )),
            (Kind::Pulse, ..) => Err(format!(
                "{} is not a value for a pulse; use press, on or off",
                quoted(&word)
            )),
            _ => Err(format!(
                "{} is not a value for a switch; use on or off",
                quoted(&word)
            )),
        }
    }

    /// A value for the simulated board to report. `None` is a failed read.
    pub fn parse_sample(&self, word: &str) -> Result<Option<Value>, String> {
        let word = word.trim().to_lowercase();
        self.refuse_electrical(&word)?;
        let (value, wanted) = match self.kind {
            Kind::Input => (
                self.parse_state(&word)
                    .map(|on| if on { Value::On } else { Value::Off }),
                "on, off",
            ),
            Kind::Sensor => (
                word.parse()
                    .ok()
                    .filter(|n: &f64| n.is_finite())
                    .map(Value::Number),
                "a number like 21.5",
            ),
            _ => {
                return Err(
                    "only inputs and sensors are simulated; use `set` for an output".into(),
                );
            }
        };
        match value {
            None if word != "unknown" => Err(format!(
                "{} is not a reading; use {wanted} or unknown",
                quoted(&word)
            )),
            value => Ok(value),
        }
    }

    /// `40%`, `21.5 °C`, `on (open)`.
    pub fn describe(&self, value: Value) -> String {
        let meaning = match (value, self.nature()) {
            (Value::Number(_), _) if self.kind == Kind::Level || self.unit == "%" => {
                return format!("{value}%");
            }
            (Value::Number(_), _) => return format!("{value} {}", self.unit).trim_end().into(),
            (Value::On, Nature::Cover | Nature::Valve) => " (open)",
            (Value::Off, Nature::Cover | Nature::Valve) => " (closed)",
            // Home Assistant's lock sensor is on when unlocked, so an input's state is not interpreted.
            (Value::On, Nature::Lock) if self.kind.is_output() => " (locked)",
            (Value::Off, Nature::Lock) if self.kind.is_output() => " (unlocked)",
            _ => "",
        };
        // Without feedback a pulse reports its contact, which says nothing of the door behind it.
        if self.kind == Kind::Pulse && self.feedback.is_none() {
            value.to_string()
        } else {
            format!("{value}{meaning}")
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// `None` is unknown.
    pub value: Option<Value>,
    /// Until an output changes by itself.
    pub remaining: Option<Duration>,
    /// Since a sensor was sampled.
    pub age: Option<Duration>,
    /// Why it is unknown.
    pub problem: Option<String>,
    pub guarding: GuardStatus,
}

impl Reading {
    /// `on`, `off`, a number or `unknown`.
    pub fn state(&self) -> String {
        self.value
            .map_or_else(|| "unknown".into(), |value| value.to_string())
    }

    pub fn to_json(&self, device: &Device) -> Json {
        let mut object = Json::from(self.guarding.to_json());
        object["value"] = self.value.map(Value::to_json).into();
        if !device.unit.is_empty() {
            object["unit"] = device.unit.as_str().into();
        }
        if let Some(problem) = &self.problem {
            object["reason"] = problem.as_str().into();
        }
        for (key, span) in [("remaining_s", self.remaining), ("age_s", self.age)] {
            if let Some(span) = span {
                object[key] = duration::to_json(span);
            }
        }
        object
    }

    /// `on, 12s left`, `off; held for 3d` or `23% (read 4s ago)`.
    pub fn describe(&self, device: &Device) -> String {
        [self.describe_value(device)]
            .into_iter()
            .chain(self.guarding.obstacles())
            .collect::<Vec<_>>()
            .join("; ")
    }

    fn describe_value(&self, device: &Device) -> String {
        let value = self
            .value
            .map_or_else(|| "unknown".into(), |value| device.describe(value));
        match (self.remaining, self.age) {
            (Some(left), _) => format!("{value}, {} left", duration::show(left)),
            (None, Some(age)) if age.as_secs() == 0 => format!("{value} (read just now)"),
            (None, Some(age)) => format!(
                "{value} (read {} ago)",
                duration::show(Duration::from_secs(age.as_secs()))
            ),
            (None, None) => self
                .problem
                .iter()
                .fold(value, |value, problem| format!("{value} ({problem})")),
        }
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
