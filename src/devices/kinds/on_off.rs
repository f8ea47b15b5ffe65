//! What the kinds that know on and off have in common: the words for the two, and what they mean.

use super::Entity;
use crate::devices::{Device, Nature, ShownValue, Value, ValueProblem};

/// Whether `word` means on or off for a device of this nature. Digits are left out, since a level reads them as
/// numbers.
pub fn named_state(word: &str, nature: Nature) -> Option<bool> {
    match (word, nature) {
        ("on" | "true", _)
        | ("open", Nature::Cover | Nature::Valve)
        | ("lock" | "locked", Nature::Lock) => Some(true),
        ("off" | "false", _)
        | ("close" | "closed", Nature::Cover | Nature::Valve)
        | ("unlock" | "unlocked", Nature::Lock) => Some(false),
        _ => None,
    }
}

pub fn parse(device: &Device, word: &str) -> Result<Value, ValueProblem> {
    let is_on = match word {
        "1" | "1.0" | "high" => true,
        "0" | "0.0" | "low" => false,
        _ => named_state(word, device.nature()).ok_or(ValueProblem::Unknown)?,
    };
    Ok(is_on.into())
}

pub fn show(device: &Device, value: Value) -> ShownValue {
    match (value, device.nature()) {
        (Value::On, Nature::Cover | Nature::Valve) => ShownValue::Open,
        (Value::Off, Nature::Cover | Nature::Valve) => ShownValue::Closed,
        (Value::On, Nature::Lock) => ShownValue::Locked,
        (Value::Off, Nature::Lock) => ShownValue::Unlocked,
        _ => ShownValue::Plain(value),
    }
}

pub fn entity(device: &Device) -> Entity {
    match (device.nature(), device.class.as_str()) {
        (Nature::Cover, _) => Entity::Cover,
        (Nature::Valve, _) => Entity::Valve,
        (Nature::Lock, _) => Entity::Lock,
        (Nature::Plain, "light") => Entity::Light,
        (Nature::Plain, "fan") => Entity::Fan,
        (Nature::Plain, _) => Entity::Switch,
    }
}
