//! `kind = "switch"`: an output that is on or off, like a relay.

use super::{DeviceKind, Operation, PinUse, Values, Widget, nothing_to_configure, on_off};

pub static KIND: DeviceKind = DeviceKind {
    name: "switch",
    operation: Operation::Held,
    values: Values::OnOff,
    parse: on_off::parse,
    unknown_word: "not a value for a switch; use on or off",
    orders: &[],
    show: on_off::show,
    own_keys: &[],
    configure: nothing_to_configure,
    link: super::nothing_to_link,
    finish: super::nothing_to_link,
    pin: PinUse::DigitalOutput,
    works_over_mqtt: true,
    entity: on_off::entity,
    widget: Widget::Toggle,
};
