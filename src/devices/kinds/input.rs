//! `kind = "input"`: a contact that is read, like a float switch or a door contact.

use super::{DeviceKind, Entity, Operation, PinUse, Values, Widget, nothing_to_configure, on_off};
use crate::devices::{Device, Nature, ShownValue, Value};

pub static KIND: DeviceKind = DeviceKind {
    name: "input",
    operation: Operation::Watched,
    values: Values::OnOff,
    parse: on_off::parse,
    unknown_word: "not a reading; use on, off or unknown",
    orders: &[],
    show,
    own_keys: &[],
    configure: nothing_to_configure,
    link: super::nothing_to_link,
    finish: super::nothing_to_link,
    pin: PinUse::DigitalInput,
    works_over_mqtt: true,
    entity: |_| Entity::BinarySensor,
    widget: Widget::Indicator,
};

/// Home Assistant's lock sensor is on when unlocked, and others are the reverse. So a lock's state is not interpreted.
fn show(device: &Device, value: Value) -> ShownValue {
    match device.nature() {
        Nature::Lock => ShownValue::Plain(value),
        _ => on_off::show(device, value),
    }
}
