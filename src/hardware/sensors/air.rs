//! What the drivers of temperature, humidity and pressure sensors share.

use super::Quantity;

/// The error for any failure inside a driver. If the bus has failed, its own error replaces this.
pub const GARBLED: &str = "the chip's answer is garbled; check the wiring, and shorten the cable";

/// The error is why there is no value, worded for a person.
pub type ReadResult<T> = Result<T, String>;

pub fn garbled<E>(_: E) -> String {
    GARBLED.into()
}

/// All that one read of such a chip gives.
pub struct AirReading {
    pub celsius: f64,
    pub humidity: Option<f64>,
    pub hectopascals: Option<f64>,
}

/// Refuses a temperature that no such chip can measure. The limits are half a degree wider than the datasheets', since
/// those need not be among a chip's steps.
pub fn measurable(celsius: f64) -> ReadResult<f64> {
    if !(-40.5..=125.5).contains(&celsius) {
        return Err(format!(
            "the chip reports {celsius:.0} °C, which it cannot measure; check its wiring"
        ));
    }
    Ok(celsius)
}

impl AirReading {
    pub fn get(&self, quantity: Quantity) -> ReadResult<f64> {
        // Its other values depend on the temperature, or share its fault.
        let celsius = measurable(self.celsius)?;
        match quantity {
            Quantity::Humidity => self
                .humidity
                .ok_or("the chip gives no humidity; it may be a BMP280, so use a BME280".into()),
            // It is specified from 300 to 1100 hPa.
            Quantity::Pressure => self
                .hectopascals
                .filter(|it| (250.0..=1250.0).contains(it))
                .ok_or(GARBLED.into()),
            _ => Ok(celsius),
        }
    }
}
