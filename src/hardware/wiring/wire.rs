//! The keys that say how one device is connected.

use std::time::Duration;

use super::{Controller, LINUX_BOARD, Wiring};
use crate::base::duration;
use crate::config::{ConfigError, Section};
use crate::devices::{Device, DeviceKey, Nature, PinUse};
use crate::hardware::pins::{Bias, Pin, PinMode, PinSetup};
use crate::hardware::remote::{self, RemoteDevice};
use crate::hardware::sensors::Sensor;

type Result<T> = std::result::Result<T, ConfigError>;

/// The keys of a device that say how it is connected, each with the kinds of device that may have it.
pub fn connection_keys() -> Vec<DeviceKey> {
    let mut keys: Vec<DeviceKey> = Vec::new();
    for key in Sensor::KEYS.into_iter().chain(["peripheral", "within"]) {
        if key != "max_age" {
            keys.push((key, |kind| kind.pin == PinUse::Driver));
        }
    }
    keys.push(("max_age", |kind| kind.is_watched() || kind.is_sampled()));
    for key in ["bias", "debounce"] {
        keys.push((key, |kind| {
            matches!(kind.pin, PinUse::DigitalInput | PinUse::Pulses)
        }));
    }
    for key in ["frequency", "servo", "servo_min", "servo_max"] {
        keys.push((key, |kind| kind.pin == PinUse::Pwm));
    }
    keys.push(("pin", |kind| kind.pin != PinUse::None));
    keys.extend_from_slice(&remote::KEYS);
    keys
}

/// What kind of thing a device is connected to.
pub enum WireConnection {
    /// An output or an input on one pin.
    Pin(PinSetup),
    /// A sensor that one of our drivers reads.
    Sensor(Box<Sensor>),
    /// A device on MQTT.
    Remote(Box<RemoteDevice>),
    /// A sensor that the weather feature keeps current, with its usual unit.
    Forecast(&'static str),
    /// The device is virtual, or on the simulated board.
    Nothing,
}

/// How one device is connected.
pub struct Wire {
    /// Its controller's index in [`Wiring::controllers`].
    pub controller: usize,
    pub pin: Option<Pin>,
    pub connection: WireConnection,
}

impl Wire {
    /// Reads a device's keys. `wiring` holds the devices before it.
    pub fn read(wiring: &Wiring, device: &Device, keys: &Section) -> Result<Self> {
        if device.is_virtual() {
            let is_of_wiring = |key: &&str| {
                *key == "sim_value" || connection_keys().iter().any(|(own, _)| own == key)
            };
            return match keys.keys().find(is_of_wiring) {
                Some(key) => Err(keys.error(
                    key,
                    "does not apply to a sensor with a formula; remove one of the two",
                )),
                None => Ok(Self {
                    controller: LINUX_BOARD,
                    pin: None,
                    connection: WireConnection::Nothing,
                }),
            };
        }
        if let Some(remote) = RemoteDevice::read(device, keys, &connection_keys)? {
            require_safe(device, keys)?;
            let mut outputs = wiring
                .remotes()
                .filter(|(other, _)| device.kind.is_output() && other.kind.is_output());
            if let Some((other, _)) = outputs.find(|(_, other)| remote.is_same_output(other)) {
                let problem = format!(
                    "switches the same thing as {}, past its limits; keep one, with aliases",
                    other.id
                );
                return Err(keys.error(
                    if keys.has("mqtt") {
                        "mqtt"
                    } else {
                        "command_topic"
                    },
                    problem,
                ));
            }
            return Ok(Self {
                controller: LINUX_BOARD,
                pin: None,
                connection: WireConnection::Remote(remote.into()),
            });
        }
        if is_forecast(keys) {
            return Ok(Self {
                controller: LINUX_BOARD,
                pin: None,
                connection: WireConnection::Forecast(forecast_unit(keys)?),
            });
        }
        if device.kind.is_watched() && keys.has("max_age") {
            return Err(keys.error(
                "max_age",
                "does not apply to an input on a pin, which is never old; remove it",
            ));
        }
        if keys.has("within") {
            return Err(keys.error(
                "within",
                "is for a forecast; add driver = \"weather\", or remove it",
            ));
        }
        let word = keys.word("pin")?;
        let (prefix, word) = match word.as_deref().and_then(|word| word.split_once(':')) {
            Some((prefix, pin)) => (Some(prefix), Some(pin)),
            None => (None, word.as_deref()),
        };
        if word.is_some() && keys.has("peripheral") {
            return Err(keys.error(
                "peripheral",
                "is for a sensor on an I2C bus; write a pin like \"uno:A0\" without it",
            ));
        }
        let key = if keys.has("peripheral") {
            "peripheral"
        } else {
            "pin"
        };
        let found = wiring.controller(prefix.or(keys.text("peripheral")?));
        let (index, controller) = found.map_err(|problem| keys.error(key, problem))?;
        let pin = word
            .map(|word| controller.board.pin(word))
            .transpose()
            .map_err(|problem| keys.error("pin", problem))?;
        let connection = match device.kind.pin {
            // A simulated sensor needs no driver. One that has it is checked, so that a config can be tried out.
            PinUse::Driver if controller.simulated && !keys.has("driver") => {
                WireConnection::Nothing
            }
            PinUse::Driver => {
                WireConnection::Sensor(Sensor::read(keys, &controller.board, pin.as_ref())?.into())
            }
            _ => read_setup(device, keys, controller, pin.clone())?
                .map_or(WireConnection::Nothing, WireConnection::Pin),
        };
        Ok(Self {
            controller: index,
            pin,
            connection,
        })
    }

    /// How its pin is set up, if it is an output or an input on one.
    pub fn setup(&self) -> Option<&PinSetup> {
        if let WireConnection::Pin(setup) = &self.connection {
            Some(setup)
        } else {
            None
        }
    }

    /// The unit that its driver measures in, or nothing.
    pub fn unit(&self) -> &'static str {
        match &self.connection {
            WireConnection::Sensor(sensor) => sensor.unit,
            WireConnection::Forecast(unit) => unit,
            _ => "",
        }
    }

    pub fn i2c_bus(&self) -> Option<u32> {
        if let WireConnection::Sensor(sensor) = &self.connection {
            sensor.i2c_bus()
        } else {
            None
        }
    }
}

/// Whether these are the keys of a sensor that reads the weather forecast.
pub fn is_forecast(keys: &Section) -> bool {
    matches!(keys.text("driver"), Ok(Some(driver)) if driver.trim().eq_ignore_ascii_case("weather"))
}

/// The usual unit of a forecast's `measure`. Whether that measure exists is for the weather feature to check.
fn forecast_unit(keys: &Section) -> Result<&'static str> {
    Ok(
        match keys
            .word("measure")?
            .unwrap_or_default()
            .to_lowercase()
            .as_str()
        {
            "rain" | "past_rain" => "mm",
            "rain_chance" => "%",
            "wind" => "km/h",
            _ => "°C",
        },
    )
}

/// `None` on the simulated board, where a device needs no pin.
fn read_setup(
    device: &Device,
    keys: &Section,
    controller: &Controller,
    pin: Option<Pin>,
) -> Result<Option<PinSetup>> {
    let mode = read_mode(device, keys)?;
    if controller.simulated {
        return Ok(None);
    }
    let missing = || {
        keys.error(
            "pin",
            "is missing; add one like pin = \"GPIO17\", or set board = \"sim\" at the top",
        )
    };
    let pin = pin.ok_or_else(missing)?;
    controller
        .board
        .allows(&pin, mode)
        .map_err(|problem| keys.error("pin", problem))?;
    if let PinMode::Input { bias, .. } | PinMode::Counter { bias, .. } = mode {
        controller
            .board
            .allows_bias(&pin, bias)
            .map_err(|problem| keys.error("bias", problem))?;
    }
    require_safe(device, keys)?;
    Ok(Some(PinSetup {
        pin,
        mode,
        active_low: device.active_low,
        safe: device.safe,
    }))
}

/// Some classes of output, such as a heater, must state their safe level when they are real.
fn require_safe(device: &Device, keys: &Section) -> Result<()> {
    if device.kind.is_held() && device.nature() != Nature::Plain && !keys.has("safe") {
        let message = format!(
            "a real {} must state it; add safe = \"on\" or safe = \"off\"",
            device.class
        );
        return Err(keys.error("safe", message));
    }
    Ok(())
}

fn read_mode(device: &Device, keys: &Section) -> Result<PinMode> {
    match device.kind.pin {
        PinUse::DigitalInput | PinUse::Pulses => {
            let is_counter = device.kind.pin == PinUse::Pulses;
            let biases = [
                ("none", Bias::None),
                ("external", Bias::None),
                ("pull-up", Bias::PullUp),
                ("pull-down", Bias::PullDown),
            ];
            let debounce = keys
                .duration("debounce")?
                .unwrap_or(Duration::from_millis(if is_counter { 0 } else { 20 }));
            if debounce > Duration::from_secs(60) {
                return Err(keys.error("debounce", "must be a minute at most"));
            }
            let bias = keys.choice("bias", &biases)?.unwrap_or(Bias::None);
            Ok(if is_counter {
                PinMode::Counter { bias, debounce }
            } else {
                PinMode::Input { bias, debounce }
            })
        }
        PinUse::Pwm if keys.flag("servo")? == Some(true) => servo(keys),
        PinUse::Pwm => match ["servo_min", "servo_max"]
            .into_iter()
            .find(|key| keys.has(key))
        {
            Some(key) => Err(keys.error(key, "is for a servo; add servo = true, or remove it")),
            None => Ok(PinMode::Pwm {
                hertz: keys
                    .count("frequency", 1, 10_000_000)?
                    .map(|hertz| hertz as u32),
            }),
        },
        _ => Ok(PinMode::Digital),
    }
}

fn servo(keys: &Section) -> Result<PinMode> {
    if keys.has("frequency") {
        return Err(keys.error(
            "frequency",
            "does not apply to a servo, which runs at 50 Hz; remove it",
        ));
    }
    let pulse = |key, usual| {
        let parse = |word: &str| {
            let width = duration::parse_any_length(word)
                .filter(|width| (200..=3000).contains(&width.as_micros()));
            width.ok_or_else(|| "must be from \"200us\" to \"3ms\"".into())
        };
        keys.parsed(key, parse)
            .map(|width| width.unwrap_or(Duration::from_millis(usual)))
    };
    let (shortest, longest) = (pulse("servo_min", 1)?, pulse("servo_max", 2)?);
    if shortest >= longest {
        return Err(keys.error(
            "servo_min",
            "must be shorter than servo_max; active_low = true reverses the travel",
        ));
    }
    Ok(PinMode::Servo { shortest, longest })
}
