//! `kind = "level"`: an output from 0 to 100%, like a dimmer, a fan or a servo.

use super::{DeviceKind, Entity, Operation, PinUse, Values, Widget, nothing_to_configure, on_off};
use crate::devices::{Device, FULL, ShownValue, Value, ValueProblem};

pub static KIND: DeviceKind = DeviceKind {
    name: "level",
    operation: Operation::Held,
    values: Values::Percent,
    parse,
    unknown_word: "not a level; use 0 to 100, on or off",
    orders: &[],
    show,
    own_keys: &[],
    configure: nothing_to_configure,
    link: super::nothing_to_link,
    finish: super::nothing_to_link,
    pin: PinUse::Pwm,
    works_over_mqtt: true,
    entity,
    widget: Widget::Slider,
};

fn parse(device: &Device, word: &str) -> Result<Value, ValueProblem> {
    let level = match (word, on_off::named_state(word, device.nature())) {
        (_, Some(true)) | ("maximum" | "max" | "full", _) => FULL,
        (_, Some(false)) => 0,
        ("half", _) => 50,
        ("minimum" | "min", _) => 1,
        _ => parse_percent(word)?,
    };
    Ok(Value::Number(level.into()))
}

fn parse_percent(word: &str) -> Result<u8, ValueProblem> {
    match word.trim_end_matches('%').trim_end().parse::<f64>() {
        Ok(percent) if percent.fract() == 0.0 && (0.0..=100.0).contains(&percent) => {
            Ok(percent as u8)
        }
        Ok(_) => Err(ValueProblem::OutOfRange),
        Err(_) => Err(ValueProblem::Unknown),
    }
}

fn show(device: &Device, value: Value) -> ShownValue {
    match value {
        Value::Number(percent) => ShownValue::Percent(percent),
        _ => on_off::show(device, value),
    }
}

fn entity(device: &Device) -> Entity {
    match on_off::entity(device) {
        Entity::Cover => Entity::CoverWithPosition,
        Entity::Valve => Entity::ValveWithPosition,
        Entity::Light => Entity::LightWithBrightness,
        Entity::Fan => Entity::FanWithSpeed,
        _ => Entity::Slider,
    }
}
