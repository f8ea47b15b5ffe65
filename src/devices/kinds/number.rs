//! `kind = "number"`: a value that people set, and rules and guards read, like a target temperature.

use super::{DeviceKind, Entity, Operation, PinUse, sensor};
use crate::config::{ConfigError, Section};
use crate::devices::behaviour::UNBOUNDED;
use crate::devices::units::is_same_unit;
use crate::devices::{Behaviour, Device, Range, Value, ValueProblem, tidy};

pub static KIND: DeviceKind = DeviceKind {
    name: "number",
    operation: Operation::Kept,
    parse,
    unknown_word: "not a number",
    own_keys: &["min", "max", "step", "initial"],
    configure,
    pin: PinUse::None,
    works_over_mqtt: false,
    entity: |_| Entity::Number,
    ..sensor::KIND
};

fn configure(device: &mut Device, keys: &Section) -> Result<(), ConfigError> {
    let range = read_range(keys, [-UNBOUNDED, UNBOUNDED])?;
    let initial = read_in_range(keys, "initial", range)?.unwrap_or(range.nearest(0.0));
    device.behaviour = Behaviour::Number { range, initial };
    Ok(())
}

/// Reads `min`, `max` and `step`. `usual` has the limits for those that are left out.
pub(super) fn read_range(keys: &Section, usual: [f64; 2]) -> Result<Range, ConfigError> {
    let range = Range {
        min: keys.number("min")?.unwrap_or(usual[0]).max(-UNBOUNDED),
        max: keys.number("max")?.unwrap_or(usual[1]).min(UNBOUNDED),
        step: keys.number("step")?,
    };
    if range.min >= range.max {
        let key = if keys.has("max") { "max" } else { "min" };
        let (min, max) = (range.min, range.max);
        return Err(keys.error(
            key,
            format!("min ({min}) must be below max ({max}); give both"),
        ));
    }
    if range
        .step
        .is_some_and(|step| step < 1e-6 || step > range.max - range.min)
    {
        return Err(keys.error("step", "must be above 0, and fit between min and max"));
    }
    Ok(range)
}

pub(super) fn read_in_range(
    keys: &Section,
    key: &str,
    range: Range,
) -> Result<Option<f64>, ConfigError> {
    match keys.number(key)? {
        Some(number) if !range.holds(number) => Err(keys.error(key, format!("must be {range}"))),
        number => Ok(number),
    }
}

/// Takes a number with the device's own unit or none.
pub(super) fn parse(device: &Device, word: &str) -> Result<Value, ValueProblem> {
    let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    let number = word
        .strip_suffix(unit)
        .and_then(|digits| digits.parse::<f64>().ok());
    let unit = unit.trim();
    let fits = unit.is_empty()
        || is_same_unit(unit, &device.unit)
        || unit == "°" && device.is_temperature();
    match number.filter(|_| fits) {
        Some(number) if device.range().is_none_or(|range| range.holds(number)) => {
            Ok(Value::Number(tidy(number)))
        }
        Some(_) => Err(ValueProblem::OutOfRange),
        None => Err(ValueProblem::Unknown),
    }
}

/// Completes "use ...". A config is checked below `messages`, so the English is here.
impl std::fmt::Display for Range {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a number")?;
        if self.min > -UNBOUNDED {
            write!(out, " from {}", self.min)?;
        }
        if self.max < UNBOUNDED {
            write!(out, " up to {}", self.max)?;
        }
        self.step
            .map_or(Ok(()), |step| write!(out, " in steps of {step}"))
    }
}
