//! One read of a chip. Each read sets its chip up anew, so a chip that lost power needs no recovery.

use std::ops::RangeInclusive;
use std::time::Duration;

use ads1x1x::{Ads1x1x, FullScaleRange, TargetAddr, channel};
use aht20_driver::AHT20;
use embedded_hal::delay::DelayNs;
use embedded_hal::i2c::I2c;

use super::air::{AirReading, GARBLED, ReadResult, garbled};
use super::bus::I2cBus;
use super::kernel::SysfsFamily;
use super::{Chip, I2cModel, Measure, Quantity, RawResult, bme280};
use crate::hardware::pins::Pins;

/// The ADS1115's full scales, in volts.
pub const ADS1115_SCALES: [(f64, FullScaleRange); 6] = [
    (6.144, FullScaleRange::Within6_144V),
    (4.096, FullScaleRange::Within4_096V),
    (2.048, FullScaleRange::Within2_048V),
    (1.024, FullScaleRange::Within1_024V),
    (0.512, FullScaleRange::Within0_512V),
    (0.256, FullScaleRange::Within0_256V),
];

impl I2cModel {
    /// The I2C addresses that the chip can have. The first is the usual one.
    pub(super) fn addresses(self) -> RangeInclusive<u8> {
        match self {
            Self::Bme280 => 0x76..=0x77,
            Self::Sht3x => 0x44..=0x45,
            Self::Aht20 => 0x38..=0x38,
            Self::Ads1115 => 0x48..=0x4b,
        }
    }
}

impl Chip {
    /// The least time between two reads that are to be separate samples.
    pub(super) fn rest(&self) -> Duration {
        match self {
            // The kernel repeats its last answer for two seconds.
            Self::Kernel(device) if device.family == SysfsFamily::Dht22 => {
                Duration::from_millis(2100)
            }
            _ => Duration::from_millis(100),
        }
    }

    /// An outcome for each of `measures`. It blocks, and a kernel driver may block for ever.
    pub(super) fn read(
        &self,
        pins: &dyn Pins,
        delay: &mut dyn DelayNs,
        measures: &[Measure],
    ) -> Vec<RawResult> {
        let each = |read: &mut dyn FnMut(&Measure) -> ReadResult<f64>| {
            measures.iter().map(|it| read(it).map(Into::into)).collect()
        };
        match *self {
            Self::I2c {
                model,
                bus,
                address,
            } => {
                let air = match model {
                    I2cModel::Bme280 => on_bus(pins, bus, |bus| bme280::read(bus, address, delay)),
                    I2cModel::Sht3x => on_bus(pins, bus, |bus| sht3x(bus, address, delay)),
                    I2cModel::Aht20 => on_bus(pins, bus, |bus| aht20(bus, address, delay)),
                    I2cModel::Ads1115 => {
                        return each(&mut |measure| {
                            on_bus(pins, bus, |bus| ads1115(bus, address, delay, measure))
                        });
                    }
                };
                each(&mut |measure| air.as_ref().map_err(String::clone)?.get(measure.quantity))
            }
            Self::Mcp3008 { bus, chip_select } => {
                each(&mut |measure| mcp3008(pins, bus, chip_select, measure))
            }
            Self::Analog(ref pin) => each(&mut |measure| {
                Ok(pins.analog(pin).map_err(|error| error.to_string())? * measure.full_scale())
            }),
            Self::Kernel(ref device) => measures
                .iter()
                .map(|measure| device.read(measure))
                .collect(),
        }
    }
}

impl Measure {
    fn full_scale(&self) -> f64 {
        if let Quantity::Voltage(Some(volts)) = self.quantity {
            volts
        } else {
            f64::NAN
        }
    }
}

/// Runs a driver on an I2C bus. If the bus itself has failed, that error replaces the driver's.
fn on_bus<T>(
    pins: &dyn Pins,
    number: u32,
    read: impl FnOnce(&mut I2cBus) -> ReadResult<T>,
) -> ReadResult<T> {
    let mut bus = I2cBus::new(pins, number);
    read(&mut bus).map_err(|problem| bus.fault.unwrap_or(problem))
}

fn sht3x(bus: &mut I2cBus, address: u8, delay: &mut dyn DelayNs) -> ReadResult<AirReading> {
    // This command does not stretch the clock, which a Raspberry Pi's controller gets wrong. It takes 15.5 ms at most.
    bus.write(address, &[0x24, 0x00]).map_err(garbled)?;
    delay.delay_ms(20);
    let mut answer = [0; 6];
    bus.read(address, &mut answer).map_err(garbled)?;
    // Each of the two words is unsigned, and is followed by its CRC-8.
    let share = |high: u8, low: u8, checksum: u8| {
        let shift = |crc: u8, _| (crc << 1) ^ ((crc >> 7) * 0x31);
        let crc = [high, low]
            .iter()
            .fold(0xff, |crc, byte| (0..8).fold(crc ^ byte, shift));
        (crc == checksum)
            .then(|| f64::from(u16::from_be_bytes([high, low])) / 65535.0)
            .ok_or(GARBLED)
    };
    let (temperature, humidity) = (
        share(answer[0], answer[1], answer[2])?,
        share(answer[3], answer[4], answer[5])?,
    );
    Ok(AirReading {
        celsius: 175.0 * temperature - 45.0,
        humidity: Some(100.0 * humidity),
        hectopascals: None,
    })
}

fn aht20(bus: &mut I2cBus, address: u8, mut delay: &mut dyn DelayNs) -> ReadResult<AirReading> {
    let mut chip = AHT20::new(bus, address);
    let reading = chip
        .init(&mut delay)
        .and_then(|mut ready| ready.measure(&mut delay))
        .map_err(garbled)?;
    Ok(AirReading {
        celsius: reading.temperature.into(),
        humidity: Some(reading.humidity.into()),
        hectopascals: None,
    })
}

fn ads1115(
    bus: &mut I2cBus,
    address: u8,
    delay: &mut dyn DelayNs,
    measure: &Measure,
) -> ReadResult<f64> {
    let strap = match address {
        0x48 => TargetAddr::Gnd,
        0x49 => TargetAddr::Vdd,
        0x4a => TargetAddr::Sda,
        _ => TargetAddr::Scl,
    };
    let mut chip = Ads1x1x::new_ads1115(bus, strap);
    let (volts, scale) = ADS1115_SCALES
        .into_iter()
        .find(|(volts, _)| *volts == measure.full_scale())
        .ok_or(GARBLED)?;
    chip.set_full_scale_range(scale).map_err(garbled)?;
    loop {
        // A conversion takes 8 ms. The bus ends the loop if the chip never finishes.
        delay.delay_ms(10);
        let code = match measure.channel {
            0 => chip.read(channel::SingleA0),
            1 => chip.read(channel::SingleA1),
            2 => chip.read(channel::SingleA2),
            _ => chip.read(channel::SingleA3),
        };
        match code {
            Ok(i16::MAX) => {
                return Err(format!(
                    "the input is at or above {volts} V; raise volts, or divide the input"
                ));
            }
            Ok(i16::MIN) => {
                return Err(format!(
                    "the input is at or below -{volts} V; check its wiring"
                ));
            }
            Ok(code) => return Ok(f64::from(code) * volts / 32768.0),
            Err(nb::Error::WouldBlock) => {}
            Err(nb::Error::Other(error)) => return Err(garbled(error)),
        }
    }
}

fn mcp3008(pins: &dyn Pins, bus: u32, chip_select: u32, measure: &Measure) -> ReadResult<f64> {
    // A start bit, then single-ended mode and the channel. The frame ends with a null bit and the ten bits.
    let mut frame = [0x01, 0x80 | measure.channel << 4, 0x00];
    pins.spi(bus, chip_select, &mut frame)
        .map_err(|error| error.to_string())?;
    let [_, high, low] = frame;
    if high & 0x04 != 0 {
        return Err(format!(
            "no MCP3008 answers on SPI bus {bus}, chip select {chip_select}; check the wiring"
        ));
    }
    Ok(f64::from(u16::from_be_bytes([high & 0x03, low])) * measure.full_scale() / 1024.0)
}
