//! The kinds of device. Each is one module here, with one line in [`DeviceKind::ALL`].
//!
//! No code outside this folder names a kind. It asks a device's [`DeviceKind`] for the property that it cares about.

mod climate;
mod counter;
mod cover;
mod input;
mod level;
mod links;
mod mode;
mod number;
mod on_off;
mod pulse;
mod sensor;
mod switch;

use std::fmt;

use super::{Device, Setting, ShownValue, Value, ValueProblem};
use crate::config::{ConfigError, Section};
pub(super) use links::{Links, find_other};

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
    /// The words that are orders and no values, like `press`.
    pub(super) orders: &'static [(&'static str, Setting)],
    /// What a value means on the device, for wording it.
    pub(super) show: fn(&Device, Value) -> ShownValue,
    /// The config keys that only this kind has. Those that kinds share follow from its other properties.
    pub(super) own_keys: &'static [&'static str],
    /// Reads `own_keys` into a device that has its shared keys, apart from `safe` and `sim_value`, and checks it.
    pub(super) configure: fn(&mut Device, &Section) -> Result<(), ConfigError>,
    /// Reads those of `own_keys` that name other devices, once all are known.
    pub(super) link: fn(&mut Links) -> Result<(), ConfigError>,
    /// Reads those that depend on other devices' units, once all sensors have theirs.
    pub(super) finish: fn(&mut Links) -> Result<(), ConfigError>,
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
    /// It is only read, and adds up pulses.
    Counted,
    /// It stays as it is set, and switches nothing.
    Kept,
    /// It is set, and then runs outputs of its own to bring that about.
    Steering,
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
    /// A [`Value::Option`].
    Options,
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
    Pulses,
    /// It has no pin.
    None,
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
    /// A sensor whose value only rises.
    Total,
    Number,
    Select,
    Climate,
    /// A climate for anything but a temperature, which is shown as a number and a switch.
    Setpoint,
    /// A cover that tells which way it moves, and can be stopped.
    MotorCover,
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
        &number::KIND,
        &mode::KIND,
        &climate::KIND,
        &cover::KIND,
        &counter::KIND,
    ];

    /// Whether it can be set. Every change to such a device goes through the gate.
    pub fn is_settable(&self) -> bool {
        self.is_output() || matches!(self.operation, Operation::Kept | Operation::Steering)
    }

    pub fn is_steering(&self) -> bool {
        self.operation == Operation::Steering
    }

    pub fn is_counted(&self) -> bool {
        self.operation == Operation::Counted
    }

    /// Whether it is a pin, or a device on MQTT, that can be set.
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

    pub fn is_on_off(&self) -> bool {
        self.values == Values::OnOff
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.values, Values::Percent | Values::Measured)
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

/// The [`DeviceKind::link`] and [`DeviceKind::finish`] of a kind that names no other device.
fn nothing_to_link(_: &mut Links) -> Result<(), ConfigError> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text::json_text;
    use crate::devices::Devices;

    #[test]
    fn every_kind_reads_back_the_values_that_it_prints() {
        let devices = Devices::from_toml(
            "switch = { kind = 'switch', flow = '1 L/min' }
             level.kind = 'level'
             pulse.kind = 'pulse'
             input.kind = 'input'
             sensor = { kind = 'sensor', unit = '°C' }
             number.kind = 'number'
             mode = { kind = 'mode', options = ['Summer', 'winter'] }
             climate = { kind = 'climate', sensor = 'sensor', heat = 'level' }
             cover = { kind = 'cover', open = 'switch', close = 'other', travel = '9s' }
             other.kind = 'switch'
             counter.kind = 'counter'",
        );
        let words = [
            "on",
            "off",
            "40",
            "-0.5",
            "press",
            "stop",
            "autotune",
            "SUMMER",
            "250 ml",
            "40 over 1h 30m",
        ];
        for kind in DeviceKind::ALL {
            let device = devices.by_id(kind.name).unwrap();
            assert_eq!(device.kind, *kind, "two kinds have this name");
            let mut understood = 0;
            for word in words {
                if let Ok(setting) = device.parse_setting(word) {
                    let printed = json_text(&device.setting_to_json(setting));
                    assert_eq!(device.parse_setting(&printed), Ok(setting));
                    understood += 1;
                }
                if let Ok(Some(value)) = device.parse_sample(word) {
                    assert_eq!(device.parse_sample(&value.to_string()), Ok(Some(value)));
                    understood += 1;
                }
            }
            assert!(understood > 0, "{}", kind.name);
        }
    }
}
