//! Sensors: what a device's config says about one, the drivers, and the thread that keeps their values current.
//!
//! A rule may run a heater on these values. So whatever is in doubt is reported as unknown, with its cause.

mod air;
mod bme280;
mod bus;
mod chips;
mod filter;
mod kernel;
mod sampler;
mod scale;
mod scan;
mod schedule;
mod settings;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::devices::units::Quantity;
pub use crate::devices::units::Unit;
pub use filter::SampleFilter;
pub use sampler::{PendingSamples, Sampler};
pub use scale::Scale;
pub use scan::SensorScan;

use super::pins::Pin;
use crate::base::clock::Moment;

/// One wired sensor from the config: which chip to read, which of its values, and how often.
#[derive(Clone, Debug)]
pub struct Sensor {
    chip: Chip,
    measure: Measure,
    scale: Scale,
    /// The unit of its values, for a device that states none. Empty when it is calibrated or not known.
    pub unit: &'static str,
    interval: Duration,
    /// How long a sample stays good. The [`Sampler`] reports it when one runs out.
    max_age: Duration,
}

impl Sensor {
    pub fn i2c_bus(&self) -> Option<u32> {
        if let Chip::I2c { bus, .. } = self.chip {
            Some(bus)
        } else {
            None
        }
    }
}

/// One result of reading a sensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The calibrated value, or why it is unknown.
    pub value: Result<f64, String>,
    /// When the read began, so that an age is never too low.
    pub at: Moment,
}

/// Sensors with an equal `Chip` share their reads, and are never read at the same time.
#[derive(Clone, Debug, PartialEq)]
enum Chip {
    I2c {
        model: I2cModel,
        bus: u32,
        address: u8,
    },
    Mcp3008 {
        bus: u32,
        chip_select: u32,
    },
    Analog(Pin),
    Kernel(kernel::SysfsDevice),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum I2cModel {
    Bme280,
    Sht3x,
    Aht20,
    Ads1115,
}

/// Which of a chip's values a sensor wants.
#[derive(Clone, Debug, PartialEq)]
struct Measure {
    quantity: Quantity,
    /// An ADC's input.
    channel: u8,
    /// The kernel's name for the value, like `temp1`.
    attribute: String,
    /// The config has a calibration, so a value in no known unit is of use too.
    is_calibrated: bool,
}

/// What a driver read, before calibration.
#[derive(Clone, Copy, Debug, PartialEq)]
struct RawValue {
    value: f64,
    /// The chip gives this same value when it has not measured.
    ambiguous: bool,
}

type RawResult = Result<RawValue, String>;

impl From<f64> for RawValue {
    fn from(value: f64) -> Self {
        Self {
            value,
            ambiguous: false,
        }
    }
}
