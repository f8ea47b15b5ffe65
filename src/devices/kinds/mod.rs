//! The kinds of device. Each is one module here, with one line in [`DeviceKind::ALL`].
//!
//! No code outside this folder names a kind. It asks a device's [`DeviceKind`] for the property that it cares about.

mod input;
mod level;
mod on_off;
mod pulse;
mod sensor;
mod switch;

use std::fmt;

use super::{Device, ShownValue, Value, ValueProblem};
use crate::config::{ConfigError, Section};

/// All that sets one kind of device apart from the others.
pub struct DeviceKind {
    /// What `kind = "..."` says in the config. Models and other programs are told the same word.
    pub name: &'static str,
    pub operation: Operation,
    pub values: Values,
    /// Reads a word, which is trimmed and in lower case, as a value to set or to simulate. It must read back what
    /// [`Value`] prints, because schedules and approvals are stored so.
    pub(super) parse: fn(&Device, &str) -> Result<Value, ValueProblem>,
    /// Completes `"maybe" is ...`, for a word that `parse` does not know.
    pub(super) unknown_word: &'static str,
    /// What a value means on the device, for wording it.
    pub(super) show: fn(&Device, Value) -> ShownValue,
    /// The config keys that only this kind has. Those that kinds share follow from its other properties.
    pub(super) own_keys: &'static [&'static str],
    /// Reads `own_keys` into a device that has its shared keys, apart from `safe` and `sim_value`, and checks it.
    pub(super) configure: fn(&mut Device, &Section) -> Result<(), ConfigError>,
    pub pin: PinUse,
    /// Whether it can be on MQTT topics in place of a pin.
    pub works_over_mqtt: bool,
    /// What Home Assistant is told that the device is.
    pub entity: fn(&Device) -> Entity,
    #[cfg_attr(not(feature = "gateway"), allow(dead_code))]
    pub widget: Widget,
}

/// How a device's value comes to change.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// An output that stays as it is set.
    Held,
    /// An output that closes its contact for its `duration`, and then opens it again.
    Momentary,
    /// It is only read, and tells of each change as that happens.
    Watched,
    /// It is only read, from time to time, so its value has an age.
    Sampled,
}

/// The values that a device has. This decides how conditions compare them, and how the history sums them up.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    /// [`Value::On`] and [`Value::Off`].
    OnOff,
    /// A whole [`Value::Number`] from 0 to 100.
    Percent,
    /// Any [`Value::Number`], in the device's unit.
    Measured,
}

/// How a board serves a device.
#[derive(Clone, Copy, PartialEq)]
pub enum PinUse {
    DigitalOutput,
    /// PWM, or a servo's pulses.
    Pwm,
    DigitalInput,
    /// A sensor driver reads it, from a pin or from a bus.
    Driver,
}

/// The ways in which Home Assistant can show a device.
#[derive(Clone, Copy, PartialEq)]
pub enum Entity {
    Sensor,
    BinarySensor,
    Button,
    Switch,
    Light,
    Fan,
    Lock,
    Cover,
    Valve,
    /// A bare number from 0 to 100.
    Slider,
    LightWithBrightness,
    FanWithSpeed,
    CoverWithPosition,
    ValveWithPosition,
}

/// The cards that the portal has for devices.
#[derive(Clone, Copy, PartialEq)]
pub enum Widget {
    /// A switch, with buttons for timed runs.
    Toggle,
    /// A switch and a slider.
    Slider,
    Button,
    /// On or off, with a chart.
    Indicator,
    /// A number, with a chart.
    Gauge,
}

#[cfg(feature = "gateway")]
impl Widget {
    /// The word by which the portal's scripts know it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Toggle => "toggle",
            Self::Slider => "slider",
            Self::Button => "button",
            Self::Indicator => "indicator",
            Self::Gauge => "gauge",
        }
    }
}

impl DeviceKind {
    /// Every kind, in the order in which a mistake in the config lists them.
    pub const ALL: &[&Self] = &[
        &switch::KIND,
        &level::KIND,
        &pulse::KIND,
        &input::KIND,
        &sensor::KIND,
    ];

    /// Whether it can be set. Every change to such a device goes through the gate.
    pub fn is_output(&self) -> bool {
        matches!(self.operation, Operation::Held | Operation::Momentary)
    }

    pub fn is_held(&self) -> bool {
        self.operation == Operation::Held
    }

    pub fn is_momentary(&self) -> bool {
        self.operation == Operation::Momentary
    }

    pub fn is_watched(&self) -> bool {
        self.operation == Operation::Watched
    }

    pub fn is_sampled(&self) -> bool {
        self.operation == Operation::Sampled
    }

    pub fn is_numeric(&self) -> bool {
        self.values != Values::OnOff
    }

    pub fn is_percent(&self) -> bool {
        self.values == Values::Percent
    }

    /// Whether it is an output that stays on or off, with nothing in between.
    pub fn is_toggle(&self) -> bool {
        self.is_held() && !self.is_numeric()
    }
}

/// Each kind exists once, as a static.
impl PartialEq for DeviceKind {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Debug for DeviceKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

/// The [`DeviceKind::configure`] of a kind that has no keys and no checks of its own.
fn nothing_to_configure(_: &mut Device, _: &Section) -> Result<(), ConfigError> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::devices::{Devices, FULL, Setting};

    #[test]
    fn every_kind_reads_back_the_values_that_it_prints() {
        for kind in DeviceKind::ALL {
            let devices = Devices::from_toml(&format!("it.kind = '{}'", kind.name));
            let device = &devices[0];
            assert_eq!(device.kind, *kind, "two kinds have this name");
            for level in [0, FULL] {
                let value = match kind.values {
                    Values::Measured => Value::Number(f64::from(level) - 0.5),
                    _ => device.value_at(level),
                };
                let word = value.to_string();
                if kind.is_output() {
                    assert_eq!(device.parse_setting(&word), Ok(Setting::Level(level)));
                } else {
                    assert_eq!(device.parse_sample(&word), Ok(Some(value)));
                }
            }
        }
    }
}
