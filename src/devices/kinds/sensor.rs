//! `kind = "sensor"`: a number that is measured, like a temperature.

use super::{DeviceKind, Entity, Operation, PinUse, Values, Widget};
use crate::config::{ConfigError, Section};
use crate::devices::{Behaviour, Device, ShownValue, Value, ValueProblem};

pub static KIND: DeviceKind = DeviceKind {
    name: "sensor",
    operation: Operation::Sampled,
    values: Values::Measured,
    parse,
    unknown_word: "not a reading; use a number like 21.5 or unknown",
    orders: &[],
    show,
    own_keys: &["formula", "smooth"],
    configure,
    link: super::nothing_to_link,
    finish: super::nothing_to_link,
    pin: PinUse::Driver,
    works_over_mqtt: true,
    entity: |_| Entity::Sensor,
    widget: Widget::Gauge,
};

/// A formula names other devices, so it is read later, once all have their units.
fn configure(device: &mut Device, keys: &Section) -> Result<(), ConfigError> {
    device.smooth = keys.duration("smooth")?;
    if keys.has("formula") {
        device.behaviour = Behaviour::Formula(None);
    }
    Ok(())
}

fn parse(_: &Device, word: &str) -> Result<Value, ValueProblem> {
    match word.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Value::Number(number)),
        _ => Err(ValueProblem::Unknown),
    }
}

fn show(device: &Device, value: Value) -> ShownValue {
    match value {
        Value::Number(number) if device.unit == "%" => ShownValue::Percent(number),
        Value::Number(number) => ShownValue::Measured(number, device.unit.clone()),
        _ => ShownValue::Plain(value),
    }
}
