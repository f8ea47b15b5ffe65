//! Bosch's BME280 and BMP280, by the floating-point formulas of their datasheets.

use embedded_hal::delay::DelayNs;
use embedded_hal::i2c::I2c;

use super::air::{AirReading, ReadResult, garbled};
use super::bus::I2cBus;

const BME280: u8 = 0x60;
/// Often sold as a BME280. It has the same registers, but no humidity.
const BMP280: u8 = 0x58;
/// What the temperature and the pressure hold after a reset. Each alone is also an ordinary result.
const UNMEASURED: f64 = 0x80000 as f64;

const ID: u8 = 0xd0;
const RESET: [u8; 2] = [0xe0, 0xb6];
const STATUS: u8 = 0xf3;
const MEASURING: u8 = 0x08;
const LOADING_ITS_TRIMMING: u8 = 0x01;
const ONE_SAMPLE_OF_HUMIDITY: [u8; 2] = [0xf2, 0x01];
/// One sample each of temperature and pressure, in forced mode.
const MEASURE_ONCE: [u8; 2] = [0xf4, 0x25];
const RESULTS: u8 = 0xf7;

fn registers<const N: usize>(bus: &mut I2cBus, address: u8, first: u8) -> ReadResult<[u8; N]> {
    let mut bytes = [0; N];
    bus.write_read(address, &[first], &mut bytes)
        .map_err(garbled)?;
    Ok(bytes)
}

/// Sends `command`, and waits until the chip has carried it out. The bus ends the wait if it never does.
fn carry_out(
    bus: &mut I2cBus,
    address: u8,
    command: [u8; 2],
    delay: &mut dyn DelayNs,
) -> ReadResult<()> {
    bus.write(address, &command).map_err(garbled)?;
    loop {
        // A start takes 2 ms, and a measurement 9.3 ms at most.
        delay.delay_ms(15);
        let [status] = registers(bus, address, STATUS)?;
        if status & (MEASURING | LOADING_ITS_TRIMMING) == 0 {
            return Ok(());
        }
    }
}

pub(super) fn read(
    bus: &mut I2cBus,
    address: u8,
    delay: &mut dyn DelayNs,
) -> ReadResult<AirReading> {
    let [id] = registers(bus, address, ID)?;
    if id != BME280 && id != BMP280 {
        return Err(format!(
            "the chip at {address:#04x} has id {id:#04x}, so it is no BME280; check driver and address"
        ));
    }
    // The reset also clears the results, so an old one cannot pass for a new one.
    carry_out(bus, address, RESET, delay)?;
    let trimming: [u8; 26] = registers(bus, address, 0x88)?;
    let mut humidity_trimming = None;
    if id == BME280 {
        humidity_trimming = Some(registers(bus, address, 0xe1)?);
        bus.write(address, &ONE_SAMPLE_OF_HUMIDITY)
            .map_err(garbled)?;
    }
    carry_out(bus, address, MEASURE_ONCE, delay)?;

    let results: [u8; 8] = registers(bus, address, RESULTS)?;
    let twenty_bits = |at: usize| {
        f64::from(u32::from_be_bytes([0, results[at], results[at + 1], results[at + 2]]) >> 4)
    };
    let (raw_pressure, raw_temperature) = (twenty_bits(0), twenty_bits(3));
    if raw_pressure == UNMEASURED && raw_temperature == UNMEASURED {
        return Err("the chip did not measure; check its power".into());
    }
    // T1 and P1 are unsigned, and the other ten are signed.
    let [t1, t2, t3, pressure_trimming @ ..]: [f64; 12] = std::array::from_fn(|index| {
        let word = u16::from_le_bytes([trimming[2 * index], trimming[2 * index + 1]]);
        if index == 0 || index == 3 {
            word.into()
        } else {
            (word as i16).into()
        }
    });
    let above = raw_temperature / 16384.0 - t1 / 1024.0;
    // The datasheet's t_fine, in 5120ths of a degree.
    let fine = above * t2 + above * above * t3 / 64.0;
    let raw_humidity = u16::from_be_bytes([results[6], results[7]]).into();
    Ok(AirReading {
        celsius: fine / 5120.0,
        humidity: humidity_trimming.map(|rest| humidity(raw_humidity, fine, trimming[25], rest)),
        hectopascals: Some(pascals(raw_pressure, fine, pressure_trimming) / 100.0),
    })
}

fn pascals(raw: f64, fine: f64, [p1, p2, p3, p4, p5, p6, p7, p8, p9]: [f64; 9]) -> f64 {
    let warmth = fine / 2.0 - 64000.0;
    let offset = (warmth * warmth * p6 / 32768.0 + warmth * p5 * 2.0) / 4.0 + p4 * 65536.0;
    let drift = (warmth * warmth * p3 / 524288.0 + warmth * p2) / 524288.0;
    let linear = (1048576.0 - raw - offset / 4096.0) * 6250.0 / ((1.0 + drift / 32768.0) * p1);
    linear + (linear * linear * p9 / 2147483648.0 + linear * p8 / 32768.0 + p7) / 16.0
}

fn humidity(
    raw: f64,
    fine: f64,
    h1: u8,
    [h2_low, h2_high, h3, h4_high, halves, h5_high, h6]: [u8; 7],
) -> f64 {
    let signed = |byte: u8| f64::from(byte as i8);
    let h2 = signed(h2_high) * 256.0 + f64::from(h2_low);
    let h4 = signed(h4_high) * 16.0 + f64::from(halves & 0x0f);
    let h5 = signed(h5_high) * 16.0 + f64::from(halves >> 4);
    let warmth = fine - 76800.0;
    let drift = 1.0 + f64::from(h3) * warmth / 67108864.0;
    let gain = h2 / 65536.0 * (1.0 + signed(h6) * warmth / 67108864.0 * drift);
    let linear = (raw - h4 * 64.0 - h5 * warmth / 16384.0) * gain;
    (linear * (1.0 - f64::from(h1) * linear / 524288.0)).clamp(0.0, 100.0)
}
