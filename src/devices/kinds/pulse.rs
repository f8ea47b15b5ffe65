//! `kind = "pulse"`: a contact that is closed for a moment, like a garage door's button.

use std::time::Duration;

use super::{DeviceKind, Entity, Operation, PinUse, Values, Widget, on_off};
use crate::config::{ConfigError, Section};
use crate::devices::{Device, Nature, OnStart, Setting, ShownValue, Value};

pub static KIND: DeviceKind = DeviceKind {
    name: "pulse",
    operation: Operation::Momentary,
    values: Values::OnOff,
    parse: on_off::parse,
    unknown_word: "not a value for a pulse; use press, on or off",
    orders: &[("press", Setting::Press), ("pulse", Setting::Press)],
    show,
    own_keys: &["duration", "feedback"],
    configure,
    link: super::nothing_to_link,
    finish: super::nothing_to_link,
    pin: PinUse::DigitalOutput,
    works_over_mqtt: false,
    entity,
    widget: Widget::Button,
};

const USUAL_DURATION: Duration = Duration::from_millis(500);

/// `feedback` names another device, so it is resolved later, once all are read.
fn configure(device: &mut Device, keys: &Section) -> Result<(), ConfigError> {
    device.duration = keys.duration("duration")?.unwrap_or(USUAL_DURATION);
    if device.on_start != OnStart::Safe {
        return Err(keys.error("on_start", "a pulse is never pressed at start; remove it"));
    }
    if device
        .limits
        .max_per_day
        .is_some_and(|limit| limit < device.duration)
    {
        return Err(keys.error(
            "max_per_day",
            "is shorter than one press; give the time of all presses in a day",
        ));
    }
    Ok(())
}

/// Without feedback a pulse reports its contact, which says nothing of the door behind it.
fn show(device: &Device, value: Value) -> ShownValue {
    match device.feedback {
        Some(_) => on_off::show(device, value),
        None => ShownValue::Plain(value),
    }
}

fn entity(device: &Device) -> Entity {
    if device.nature() == Nature::Cover && device.feedback.is_some() {
        Entity::Cover
    } else {
        Entity::Button
    }
}
