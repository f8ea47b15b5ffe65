//! Sensors that a kernel driver reads: 1-Wire, IIO, hwmon and thermal zones, through their files in sysfs.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::air::measurable;
use super::{Measure, Quantity, RawResult, RawValue};
use crate::base::files::entries;
use crate::base::sort::sort;
use crate::base::text::{one_line, quoted};

/// The kernel interface, or the kind of chip, that a sensor is read through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SysfsFamily {
    Ds18b20,
    Dht22,
    Iio,
    Hwmon,
    Cpu,
}

/// A chip that a kernel driver reads.
#[derive(Clone, Debug, PartialEq)]
pub struct SysfsDevice {
    pub family: SysfsFamily,
    pub location: SysfsLocation,
}

/// Where a chip's folder is in sysfs.
#[derive(Clone, Debug, PartialEq)]
pub enum SysfsLocation {
    Folder(PathBuf),
    /// Looked up at each read, because numbers like `hwmon2` change. With no name, the only one of its family.
    Among {
        parent: PathBuf,
        name: Option<String>,
    },
}

impl SysfsFamily {
    /// The folder that holds this family's devices.
    pub fn parent(self) -> &'static str {
        match self {
            Self::Ds18b20 => "/sys/bus/w1/devices",
            Self::Dht22 | Self::Iio => "/sys/bus/iio/devices",
            Self::Hwmon => "/sys/class/hwmon",
            Self::Cpu => "/sys/class/thermal",
        }
    }

    /// The config's key that picks one of several.
    pub fn naming_key(self) -> &'static str {
        if self == Self::Ds18b20 {
            "address"
        } else {
            "chip"
        }
    }

    /// What an attribute like `temp1` measures, and the factor from the kernel's unit to ours.
    pub fn quantity(self, attribute: &str) -> (Quantity, f64) {
        match channel_type(attribute) {
            "temp" => (Quantity::Temperature, 1e-3),
            "humidity" | "humidityrelative" => (Quantity::Humidity, 1e-3),
            "pressure" => (Quantity::Pressure, 10.0),
            "in" | "voltage" => (Quantity::Voltage(None), 1e-3),
            "curr" | "current" => (Quantity::Current, 1e-3),
            "power" => (
                Quantity::Power,
                if self == Self::Hwmon { 1e-6 } else { 1e-3 },
            ),
            "energy" if self == Self::Hwmon => (Quantity::Other, 1e-6),
            _ => (Quantity::Other, 1.0),
        }
    }

    /// The name of the device in `folder`, if it is of this family.
    fn name(self, folder: &Path) -> Option<String> {
        let own = folder.file_name()?.to_string_lossy();
        let name = match self {
            Self::Ds18b20 => own.starts_with("28-").then(|| own.into())?,
            Self::Cpu => own
                .starts_with("thermal_zone")
                .then(|| text(&folder.join("type")).ok())??,
            _ => text(&folder.join("name")).ok()?,
        };
        // One kernel driver serves the DHT11 and the DHT22.
        (self != Self::Dht22 || name.contains("dht")).then(|| one_line(&name))
    }
}

impl SysfsDevice {
    pub(super) fn read(&self, measure: &Measure) -> RawResult {
        let folder = self.find()?;
        let attribute = &measure.attribute;
        let value = match self.family {
            SysfsFamily::Ds18b20 => return ds18b20(&folder.join("w1_slave")),
            SysfsFamily::Dht22 if measure.quantity == Quantity::Temperature => {
                return dht22(iio(&folder, measure)?);
            }
            SysfsFamily::Dht22 | SysfsFamily::Iio => iio(&folder, measure)?,
            SysfsFamily::Cpu => required(&folder.join("temp"))?,
            SysfsFamily::Hwmon => {
                if number(&folder.join(format!("{attribute}_fault")))?
                    .is_some_and(|fault| fault != 0.0)
                {
                    return Err(format!(
                        "the chip reports a fault on {attribute}; check the probe"
                    ));
                }
                required(&folder.join(format!("{attribute}_input")))?
            }
        };
        Ok((value * self.family.quantity(attribute).1).into())
    }

    fn find(&self) -> Result<PathBuf, String> {
        let (parent, wanted) = match &self.location {
            SysfsLocation::Folder(folder) => return Ok(folder.clone()),
            SysfsLocation::Among { parent, name } => (parent, name.as_deref()),
        };
        let folders = entries(parent).into_iter();
        let mut present: Vec<_> = folders
            .filter_map(|folder| Some((self.family.name(&folder)?, folder)))
            .collect();
        sort(&mut present);
        let fits = |name: &str| match wanted {
            Some(wanted) => name.eq_ignore_ascii_case(wanted),
            None => {
                self.family != SysfsFamily::Cpu
                    || ["cpu", "soc", "x86_pkg"]
                        .iter()
                        .any(|start| name.starts_with(start))
            }
        };
        let key = self.family.naming_key();
        let names = present
            .iter()
            .map(|(name, _)| name.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let mut fitting = present.iter().filter(|(name, _)| fits(name));
        let parent = parent.display();
        match (fitting.next(), fitting.next(), wanted) {
            (Some((_, folder)), None, _) => Ok(folder.clone()),
            // A processor with several zones has them within a few degrees of each other.
            (Some((_, folder)), _, None) if self.family == SysfsFamily::Cpu => Ok(folder.clone()),
            (Some(_), _, None) => Err(format!(
                "{parent} has several; set {key} to one of: {names}"
            )),
            (Some(_), _, Some(name)) => Err(format!(
                "{parent} has several called {name}; set path to the one to read"
            )),
            _ if present.is_empty() => Err(format!(
                "{parent} has no such sensor; check the wiring, and enable its kernel driver or overlay"
            )),
            _ => Err(format!(
                "{parent} lacks this sensor; check the wiring, or set {key} to one of: {names}"
            )),
        }
    }
}

/// The first line has the chip's nine bytes and ends in YES if their checksum is right. The second has `t=`, in m°C.
fn ds18b20(file: &Path) -> RawResult {
    let text = text(file).map_err(|error| unreadable(file, &error))?;
    let (first, second) = text.split_once('\n').unwrap_or_default();
    let bytes: Vec<&str> = first.split_whitespace().take(9).collect();
    let millidegrees = second
        .split_once("t=")
        .and_then(|(_, digits)| digits.trim().parse::<i32>().ok());
    // A data line that is held low reads as nine zeros, whose checksum is right.
    let sound = first.trim_end().ends_with("YES") && bytes.iter().any(|byte| *byte != "00");
    match millidegrees.filter(|_| sound) {
        None => {
            Err("the probe's answer is garbled; check the wiring and its 4.7 kΩ pull-up".into())
        }
        // At power-on it holds 85 °C, with 0c in byte 6. A real 85 °C has another byte there, except on some clones.
        Some(85_000) => Ok(RawValue {
            value: 85.0,
            ambiguous: bytes.get(6) == Some(&"0c"),
        }),
        Some(value @ -55_000..=125_000) => Ok((f64::from(value) / 1000.0).into()),
        Some(value) => Err(format!(
            "the probe gives {} °C, its error value; check its power",
            value / 1000
        )),
    }
}

/// Some DHT22s send frost in two's complement. The kernel reads a sign and a magnitude, so -0.1 °C comes as -3276.7.
fn dht22(millidegrees: f64) -> RawResult {
    let celsius = if millidegrees < -3_000_000.0 {
        -3_276_800.0 - millidegrees
    } else {
        millidegrees
    } / 1000.0;
    Ok(measurable(celsius)?.into())
}

fn iio(folder: &Path, measure: &Measure) -> Result<f64, String> {
    let attribute = measure.attribute.as_str();
    let file = |stem: &str, part: &str| folder.join(format!("in_{stem}_{part}"));
    if let Some(value) = number(&file(attribute, "input"))? {
        return Ok(value);
    }
    // Channels may share a setting: `in_voltage_scale` serves `voltage3`, and `in_voltage-voltage_scale` serves
    // `voltage0-voltage1`.
    let unnumbered = attribute.replace(|c: char| c.is_ascii_digit(), "");
    let stems = [attribute, &unnumbered, channel_type(attribute)];
    let setting = |part| {
        stems
            .iter()
            .find_map(|stem| number(&file(stem, part)).transpose())
            .transpose()
    };
    let (raw, scale) = (required(&file(attribute, "raw"))?, setting("scale")?);
    if scale.is_none() && measure.quantity == Quantity::Voltage(None) && !measure.is_calibrated {
        let remedy = "add a calibration, whose raw values are thousands of counts";
        return Err(format!(
            "the kernel gives {raw} counts for {attribute}, and no scale to volts; {remedy}"
        ));
    }
    Ok((raw + setting("offset")?.unwrap_or(0.0)) * scale.unwrap_or(1.0))
}

/// The `voltage` of `voltage3`.
fn channel_type(attribute: &str) -> &str {
    attribute
        .split(|c: char| !c.is_ascii_alphabetic())
        .next()
        .unwrap_or_default()
}

fn required(file: &Path) -> Result<f64, String> {
    number(file)?.ok_or_else(|| {
        format!(
            "there is no {}; check measure and the wiring",
            file.display()
        )
    })
}

/// `None` when there is no such file.
fn number(file: &Path) -> Result<Option<f64>, String> {
    match text(file) {
        Ok(text) => text.trim().parse().map(Some).map_err(|_| {
            format!(
                "{} holds {}, not a number; check the sensor",
                file.display(),
                quoted(&text)
            )
        }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(file, &error)),
    }
}

fn unreadable(file: &Path, error: &io::Error) -> String {
    let denied = error.kind() == io::ErrorKind::PermissionDenied;
    let remedy = if denied {
        "let this user read it"
    } else {
        "check the wiring"
    };
    format!("{} cannot be read: {error}; {remedy}", file.display())
}

/// A sysfs file holds one page at most, and the start of a longer one could pass for another number.
fn text(file: &Path) -> io::Result<String> {
    let mut text = String::new();
    match File::open(file)?.take(4097).read_to_string(&mut text)? {
        ..=4096 => Ok(text),
        _ => Err(io::Error::other("it is over 4 KiB, so it is no sensor's")),
    }
}
