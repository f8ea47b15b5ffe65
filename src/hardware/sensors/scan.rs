//! Which addresses answer on an I2C bus.

use std::{fmt, io};

use serde_json::{Value as Json, json};

use super::I2cModel;
use crate::hardware::pins::Pins;

/// The chips that we can read, each with its `driver`.
const OURS: [(I2cModel, &str, &str); 4] = [
    (I2cModel::Bme280, "BME280 or BMP280", "bme280"),
    (I2cModel::Sht3x, "SHT3x", "sht3x"),
    (I2cModel::Aht20, "AHT20", "aht20"),
    (I2cModel::Ads1115, "ADS1115", "ads1115"),
];

/// Other common chips, each with its first and last address.
const OTHERS: [(u8, u8, &str); 11] = [
    (0x20, 0x27, "PCF8574 or MCP23017"),
    (0x23, 0x23, "BH1750"),
    (0x29, 0x29, "VL53L0X"),
    (0x3c, 0x3d, "SSD1306"),
    (0x40, 0x40, "INA219, HTU21D or PCA9685"),
    (0x44, 0x44, "SHT4x"),
    (0x48, 0x4f, "LM75 or TMP102"),
    (0x50, 0x57, "EEPROM"),
    (0x62, 0x62, "SCD4x"),
    (0x68, 0x68, "DS3231 or MPU6050"),
    (0x76, 0x77, "BME680"),
];

/// The result of `pinward hardware i2c-scan`. `Display` gives it as text.
pub struct SensorScan {
    bus: u32,
    found: Vec<Responder>,
}

struct Responder {
    address: u8,
    /// Why it could not be probed; as a rule, a kernel driver has it.
    busy: Option<String>,
}

impl SensorScan {
    /// Probes every address that I2C does not reserve. A fault of the bus itself is an error, not an empty bus.
    pub fn run(pins: &dyn Pins, bus: u32) -> io::Result<Self> {
        let mut found = Vec::new();
        for address in 0x08..=0x77 {
            match pins.i2c(bus, address, &[], &mut []) {
                Ok(()) => found.push(Responder {
                    address,
                    busy: None,
                }),
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                    found.push(Responder {
                        address,
                        busy: Some(error.to_string()),
                    })
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        // A data line that is held low looks like an acknowledgement at every address, and a busy link is busy
        // at every address.
        if found.len() > 100 {
            let short = || format!("every address on I2C bus {bus} answers; check SDA for a short");
            return Err(io::Error::other(
                found.pop().and_then(|last| last.busy).unwrap_or_else(short),
            ));
        }
        Ok(Self { bus, found })
    }

    pub fn to_json(&self) -> Json {
        let entry = |found: &Responder| {
            let (address, driver) = (
                format!("{:#04x}", found.address),
                found.ours().map(|(_, driver)| driver),
            );
            json!({"address": address, "likely": found.likely(), "driver": driver, "busy": found.busy})
        };
        json!({"bus": self.bus, "found": self.found.iter().map(entry).collect::<Json>()})
    }
}

impl Responder {
    fn ours(&self) -> Option<(&'static str, &'static str)> {
        OURS.iter()
            .find(|(model, ..)| model.addresses().contains(&self.address))
            .map(|&(_, chip, name)| (chip, name))
    }

    fn likely(&self) -> Vec<&'static str> {
        let others = OTHERS
            .iter()
            .filter(|(first, last, _)| (*first..=*last).contains(&self.address));
        self.ours()
            .map(|(chip, _)| chip)
            .into_iter()
            .chain(others.map(|(.., chip)| *chip))
            .collect()
    }
}

impl fmt::Display for SensorScan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.found.is_empty() {
            return writeln!(
                out,
                "Nothing answers on I2C bus {}. Check power, ground, SDA and SCL.",
                self.bus
            );
        }
        writeln!(
            out,
            "I2C bus {}. An address only hints at the chip.",
            self.bus
        )?;
        for found in &self.found {
            let likely = found.likely().join("; ");
            write!(
                out,
                "{:#04x}  {}",
                found.address,
                if likely.is_empty() {
                    "unknown chip"
                } else {
                    &likely
                }
            )?;
            match (&found.busy, found.ours()) {
                (Some(cause), _) => writeln!(out, "  ({cause})")?,
                (None, Some((_, driver))) => writeln!(out, "  (try driver = \"{driver}\")")?,
                (None, None) => writeln!(out)?,
            }
        }
        Ok(())
    }
}
