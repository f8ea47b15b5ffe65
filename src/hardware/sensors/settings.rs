//! The keys of a device of kind `sensor`. `docs/guides/sensors.md` describes them.

use std::path::PathBuf;
use std::time::Duration;

use super::chips::ADS1115_SCALES;
use super::kernel::{SysfsDevice, SysfsFamily, SysfsLocation};
use super::scale::Scale;
use super::{Chip, I2cModel, Measure, Quantity, Sensor};
use crate::base::duration;
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};
use crate::hardware::boards::Board;
use crate::hardware::pins::Pin;

type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Clone, Copy, PartialEq)]
enum SensorDriver {
    Analog,
    I2c(I2cModel),
    Mcp3008,
    Kernel(SysfsFamily),
}

const DRIVERS: [(&str, SensorDriver); 11] = [
    ("analog", SensorDriver::Analog),
    ("bme280", SensorDriver::I2c(I2cModel::Bme280)),
    ("sht3x", SensorDriver::I2c(I2cModel::Sht3x)),
    ("aht20", SensorDriver::I2c(I2cModel::Aht20)),
    ("ads1115", SensorDriver::I2c(I2cModel::Ads1115)),
    ("mcp3008", SensorDriver::Mcp3008),
    ("ds18b20", SensorDriver::Kernel(SysfsFamily::Ds18b20)),
    ("dht22", SensorDriver::Kernel(SysfsFamily::Dht22)),
    ("iio", SensorDriver::Kernel(SysfsFamily::Iio)),
    ("hwmon", SensorDriver::Kernel(SysfsFamily::Hwmon)),
    ("cpu", SensorDriver::Kernel(SysfsFamily::Cpu)),
];

const AIR: [(&str, Quantity); 3] = [
    ("temperature", Quantity::Temperature),
    ("humidity", Quantity::Humidity),
    ("pressure", Quantity::Pressure),
];

/// The keys that only some drivers take.
const WIRING: [&str; 8] = [
    "bus",
    "address",
    "chip_select",
    "channel",
    "volts",
    "measure",
    "chip",
    "path",
];

impl SensorDriver {
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Analog => &["volts"],
            Self::I2c(I2cModel::Ads1115) => &["bus", "address", "channel", "volts"],
            Self::I2c(_) => &["bus", "address", "measure"],
            Self::Mcp3008 => &["bus", "chip_select", "channel", "volts"],
            Self::Kernel(SysfsFamily::Ds18b20) => &["address", "path"],
            Self::Kernel(SysfsFamily::Cpu) => &["chip", "path"],
            Self::Kernel(_) => &["chip", "path", "measure"],
        }
    }
}

impl Measure {
    fn of(quantity: Quantity) -> Self {
        Self {
            quantity,
            channel: 0,
            attribute: String::new(),
            is_calibrated: false,
        }
    }
}

impl Sensor {
    /// The keys that [`Self::read`] owns. It also looks at `unit`.
    #[rustfmt::skip]
    pub const KEYS: [&str; 15] = [
        "driver", "bus", "address", "chip_select", "channel", "volts", "measure", "chip", "path",
        "calibration", "clamp", "range", "max_step", "interval", "max_age",
    ];

    /// `board` is the one that the sensor is wired to, and `pin` is the device's `pin` on that board.
    pub fn read(keys: &Section, board: &Board, pin: Option<&Pin>) -> Result<Self> {
        let missing = || {
            keys.error(
                "driver",
                "is missing; add one like driver = \"bme280\", or pin = \"uno:A0\"",
            )
        };
        let driver = keys
            .choice("driver", &DRIVERS)?
            .or(pin.map(|_| SensorDriver::Analog))
            .ok_or_else(missing)?;
        let name = DRIVERS
            .iter()
            .find(|(_, known)| *known == driver)
            .map_or("", |(name, _)| name);
        let stray = WIRING
            .into_iter()
            .find(|key| keys.has(key) && !driver.keys().contains(key));
        if let Some(key) = stray.or(pin
            .filter(|_| driver != SensorDriver::Analog)
            .map(|_| "pin"))
        {
            let own = driver.keys().join(", ");
            return Err(keys.error(
                key,
                format!("does not apply to driver \"{name}\", which takes {own}; remove it"),
            ));
        }
        if board.is_microcontroller
            && matches!(driver, SensorDriver::Mcp3008 | SensorDriver::Kernel(_))
        {
            let remedy = "wire it to the Linux board, and remove peripheral";
            return Err(keys.error(
                "driver",
                format!("\"{name}\" does not work through a microcontroller; {remedy}"),
            ));
        }
        let (chip, mut measure) = match driver {
            SensorDriver::Analog => {
                let pin = pin.ok_or_else(|| {
                    keys.error("pin", "is missing; add one like pin = \"uno:A0\"")
                })?;
                board
                    .allows_analog(pin)
                    .map_err(|problem| keys.error("pin", problem))?;
                (
                    Chip::Analog(pin.clone()),
                    voltage(keys, None, board.volts.unwrap_or(5.0))?,
                )
            }
            SensorDriver::I2c(model) => i2c(keys, board, model)?,
            SensorDriver::Mcp3008 => {
                let number = |key| {
                    keys.count(key, 0, 255)
                        .map(|number| number.unwrap_or(0) as u32)
                };
                let chip = Chip::Mcp3008 {
                    bus: number("bus")?,
                    chip_select: number("chip_select")?,
                };
                (chip, voltage(keys, Some(7), 3.3)?)
            }
            SensorDriver::Kernel(family) => kernel(keys, family)?,
        };
        let interval = keys
            .duration("interval")?
            .unwrap_or(Duration::from_secs(10));
        if interval < chip.rest() {
            let least = duration::show(chip.rest());
            return Err(keys.error(
                "interval",
                format!("is too short for this sensor; use {least} or more"),
            ));
        }
        let max_age = keys
            .duration("max_age")?
            .unwrap_or((3 * interval).max(Duration::from_secs(10)));
        if max_age <= interval {
            let interval = duration::show(interval);
            return Err(keys.error(
                "max_age",
                format!("must be longer than interval, which is {interval}"),
            ));
        }
        measure.is_calibrated = keys.has("calibration");
        let unit = if measure.is_calibrated {
            ""
        } else {
            measure.quantity.unit()
        };
        Ok(Self {
            scale: Scale::wired(keys, measure.quantity)?,
            chip,
            measure,
            unit,
            interval,
            max_age,
        })
    }
}

fn i2c(keys: &Section, board: &Board, model: I2cModel) -> Result<(Chip, Measure)> {
    let bus = keys
        .count("bus", 0, 255)?
        .map(|bus| bus as u32)
        .or(board.i2c_bus);
    if board.is_microcontroller && (bus != Some(0) || board.i2c_bus.is_none()) {
        return Err(keys.error(
            "bus",
            "a microcontroller has only the bus on its board file's i2c pins; remove this",
        ));
    }
    let bus =
        bus.ok_or_else(|| keys.error("bus", "is missing; add the N of /dev/i2c-N, like bus = 1"))?;
    let addresses = model.addresses();
    let address = keys.parsed("address", |word| {
        let hex = word
            .to_lowercase()
            .strip_prefix("0x")
            .map(|digits| u8::from_str_radix(digits, 16));
        hex.unwrap_or_else(|| word.parse())
            .ok()
            .filter(|address| addresses.contains(address))
            .ok_or_else(|| {
                let all: Vec<String> = addresses
                    .clone()
                    .map(|address| format!("{address:#04x}"))
                    .collect();
                format!(
                    "is not an address of this chip; use one of: {}",
                    all.join(", ")
                )
            })
    })?;
    let measure = match model {
        I2cModel::Ads1115 => voltage(keys, Some(3), 4.096)?,
        _ => Measure::of(air(keys, model == I2cModel::Bme280)?),
    };
    if matches!(measure.quantity, Quantity::Voltage(Some(volts)) if ADS1115_SCALES.iter().all(|(it, _)| *it != volts))
    {
        let all: Vec<String> = ADS1115_SCALES
            .iter()
            .map(|(volts, _)| volts.to_string())
            .collect();
        return Err(keys.error(
            "volts",
            format!(
                "is not a full scale of this chip; use one of: {}",
                all.join(", ")
            ),
        ));
    }
    Ok((
        Chip::I2c {
            model,
            bus,
            address: address.unwrap_or(*addresses.start()),
        },
        measure,
    ))
}

/// A chip with several measures has no default: humidity that was taken for a temperature would look plausible.
fn air(keys: &Section, has_pressure: bool) -> Result<Quantity> {
    let [without_pressure @ .., _] = &AIR;
    let quantity = keys.choice(
        "measure",
        if has_pressure { &AIR } else { without_pressure },
    )?;
    quantity.ok_or_else(|| {
        keys.error(
            "measure",
            "is missing; add measure = \"temperature\" or \"humidity\"",
        )
    })
}

fn voltage(keys: &Section, last_channel: Option<usize>, usual_volts: f64) -> Result<Measure> {
    let missing = || {
        keys.error(
            "channel",
            "is missing; add the ADC's input, like channel = 0",
        )
    };
    let channel = last_channel
        .map(|last| keys.count("channel", 0, last)?.ok_or_else(missing))
        .transpose()?;
    let volts = keys.number("volts")?.unwrap_or(usual_volts);
    if !(0.1..=7.0).contains(&volts) {
        return Err(keys.error(
            "volts",
            "must be the ADC's full scale, from 0.1 to 7; a divider goes in calibration",
        ));
    }
    let channel = channel.unwrap_or(0) as u8;
    Ok(Measure {
        channel,
        ..Measure::of(Quantity::Voltage(Some(volts)))
    })
}

fn kernel(keys: &Section, family: SysfsFamily) -> Result<(Chip, Measure)> {
    let key = family.naming_key();
    let location = match (keys.text("path")?.map(PathBuf::from), keys.word(key)?) {
        (Some(_), Some(_)) => {
            return Err(keys.error(
                "path",
                format!("and {key} both name the sensor; remove one"),
            ));
        }
        (Some(folder), _) if folder.is_absolute() => SysfsLocation::Folder(folder),
        (Some(_), _) => {
            return Err(keys.error("path", "must be the sensor's folder, starting with /"));
        }
        (None, name) => SysfsLocation::Among {
            parent: family.parent().into(),
            name,
        },
    };
    let attribute = match family {
        SysfsFamily::Iio | SysfsFamily::Hwmon => {
            let example = if family == SysfsFamily::Iio {
                "voltage0, for in_voltage0_raw"
            } else {
                "temp1, for temp1_input"
            };
            let attribute = keys.parsed("measure", |word| {
                let plain = !word.is_empty()
                    && word
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                if !plain
                    || word.starts_with("in_")
                    || word.ends_with("_raw")
                    || word.ends_with("_input")
                {
                    return Err(format!(
                        "{} is not a channel's name; write it like {example}",
                        quoted(word)
                    ));
                }
                Ok(word.to_lowercase())
            });
            attribute?.ok_or_else(|| {
                keys.error(
                    "measure",
                    format!("is missing; add a channel like {example}"),
                )
            })?
        }
        SysfsFamily::Dht22 if air(keys, false)? == Quantity::Humidity => "humidityrelative".into(),
        _ => "temp".into(),
    };
    let (quantity, _) = family.quantity(&attribute);
    let measure = Measure {
        attribute,
        ..Measure::of(quantity)
    };
    Ok((Chip::Kernel(SysfsDevice { family, location }), measure))
}
