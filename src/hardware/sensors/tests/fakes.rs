//! Chips as their registers and commands, behind the same [`Pins`] as real ones.

use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::time::Duration;

use crate::hardware::pins::{Pin, PinSetup, Pins};

type I2c = Box<dyn FnMut(&[u8], &mut [u8]) -> io::Result<()> + Send>;
type Spi = Box<dyn Fn(&mut [u8]) + Send + Sync>;

#[derive(Default)]
pub struct Bench {
    chips: Vec<(u8, Mutex<I2c>)>,
    pub spi: Option<Spi>,
    /// `None` is a microcontroller that is unplugged.
    pub analog: Mutex<Option<f64>>,
}

impl Bench {
    pub fn with(mut self, address: u8, chip: I2c) -> Self {
        self.chips.push((address, Mutex::new(chip)));
        self
    }
}

impl Pins for Bench {
    fn claim(&self, _: PinSetup) -> io::Result<()> {
        panic!("a sensor claims no pin")
    }

    fn drive(&self, _: &str, _: u8, _: Option<Duration>) -> io::Result<()> {
        panic!("a sensor drives no pin")
    }

    fn confirm(&self, _: &str) -> io::Result<()> {
        panic!("a sensor drives no pin")
    }

    fn peek(&self, _: &Pin) -> io::Result<bool> {
        panic!("a sensor has no digital pin")
    }

    fn analog(&self, _: &Pin) -> io::Result<f64> {
        self.analog
            .lock()
            .unwrap()
            .ok_or_else(|| io::Error::other("uno is unplugged"))
    }

    fn i2c(&self, bus: u32, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()> {
        assert!(
            write.len().max(read.len()) <= 32,
            "too long for a microcontroller's bridge"
        );
        if bus > 1 {
            return Err(io::Error::other("there is no such bus"));
        }
        let (_, chip) = self
            .chips
            .iter()
            .find(|(own, _)| *own == address)
            .ok_or(ErrorKind::NotFound)?;
        chip.lock().unwrap()(write, read)
    }

    fn spi(&self, _: u32, _: u32, data: &mut [u8]) -> io::Result<()> {
        self.spi.as_ref().unwrap()(data);
        Ok(())
    }

    fn release(&self) {
        panic!("a sensor claims no pin")
    }
}

/// The datasheet's T1 to T3, P1 to P9 and H1 to H6.
pub type Trimming = ([i64; 3], [i64; 9], [i64; 6]);

/// Bosch's worked example, whose raw temperature is 519888. It has no humidity, so that part is a real chip's.
pub const BOSCH: Trimming = (
    [27504, 26435, -1000],
    [36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000],
    [75, 362, 0, 313, 50, 30],
);

pub fn bme280(id: u8, raw_temperature: u32) -> I2c {
    bme280_with(id, BOSCH, [raw_temperature, 415148, 30000])
}

pub fn bme280_with(
    id: u8,
    trimming: Trimming,
    [raw_temperature, raw_pressure, raw_humidity]: [u32; 3],
) -> I2c {
    let (t, p, [h1, h2, h3, h4, h5, h6]) = trimming;
    let mut registers = [0; 256];
    let words: Vec<u8> = t
        .iter()
        .chain(&p)
        .flat_map(|word| (*word as u16).to_le_bytes())
        .collect();
    registers[0x88..0xa0].copy_from_slice(&words);
    registers[0xa1] = h1 as u8;
    let rest = [h2, h2 >> 8, h3, h4 >> 4, h5 << 4 | h4 & 0x0f, h5 >> 4, h6];
    registers[0xe1..0xe8].copy_from_slice(&rest.map(|byte| byte as u8));
    registers[0xd0] = id;
    Box::new(move |write, read| {
        match *write {
            [0xe0, 0xb6] => registers[0xf2..0xff]
                .copy_from_slice(&[0, 0, 0, 0, 0, 0x80, 0, 0, 0x80, 0, 0, 0x80, 0]),
            // Forced mode measures whatever has its oversampling set.
            [0xf4, control] if matches!(control & 3, 1 | 2) => {
                for (at, oversampling, raw) in [
                    (0xf7, control >> 2 & 7, raw_pressure),
                    (0xfa, control >> 5, raw_temperature),
                ] {
                    if oversampling != 0 {
                        registers[at..at + 3].copy_from_slice(&(raw << 4).to_be_bytes()[1..]);
                    }
                }
                if registers[0xf2] != 0 {
                    registers[0xfd..0xff].copy_from_slice(&(raw_humidity as u16).to_be_bytes());
                }
            }
            [register, value] => registers[usize::from(register)] = value,
            [register] => read.copy_from_slice(&registers[usize::from(register)..][..read.len()]),
            _ => panic!("{write:?}"),
        }
        Ok(())
    })
}

/// It acknowledges a read only once after each command to measure.
pub fn sht3x(answer: [u8; 6]) -> I2c {
    let mut measured = false;
    Box::new(move |write, read| {
        match write {
            [0x24, 0x00] => measured = true,
            [] if std::mem::take(&mut measured) => read.copy_from_slice(&answer),
            _ => return Err(ErrorKind::NotFound.into()),
        }
        Ok(())
    })
}

/// It starts uncalibrated, and is busy for `polls` reads after each command to measure.
pub fn aht20(answer: [u8; 7], polls: u32) -> I2c {
    let (mut calibrated, mut busy) = (false, None);
    Box::new(move |write, read| {
        match (write, busy) {
            ([0xbe, 0x08, 0x00], _) => calibrated = true,
            ([0xac, 0x33, 0x00], _) if calibrated => busy = Some(polls),
            ([], None) => read.fill(if calibrated { 0x18 } else { 0x10 }),
            ([], Some(0)) => read.copy_from_slice(&answer[..read.len()]),
            ([], Some(left)) => {
                read.fill(0x98);
                busy = Some(left - 1);
            }
            _ => panic!("{write:?}"),
        }
        Ok(())
    })
}

/// The result register keeps its old value until a conversion ends, and a start during one is ignored.
pub fn ads1115(inputs: [f64; 4]) -> I2c {
    let (mut config, mut result, mut converting) = (0x0583_u16, 0_i16, None);
    Box::new(move |write, read| {
        match *write {
            [1, high, low] => {
                config = u16::from_be_bytes([high & 0x7f, low]);
                let full_scale =
                    [6.144, 4.096, 2.048, 1.024, 0.512, 0.256][usize::from(high >> 1 & 7)];
                let input = if high & 0x40 == 0 {
                    inputs[0] - inputs[1]
                } else {
                    inputs[usize::from(high >> 4 & 3)]
                };
                converting = converting
                    .or((high & 0x80 != 0).then(|| (input / full_scale * 32768.0).round() as i16));
            }
            [1] => {
                read.copy_from_slice(
                    &(config | if converting.is_some() { 0 } else { 0x8000 }).to_be_bytes(),
                );
                result = converting.take().unwrap_or(result);
            }
            [0] => read.copy_from_slice(&result.to_be_bytes()),
            _ => panic!("{write:?}"),
        }
        Ok(())
    })
}

/// In bits: start, mode, three for the channel, one to sample, null, then ten. Its output floats high otherwise.
pub fn mcp3008(codes: [u16; 8]) -> Spi {
    Box::new(move |frame| {
        let sent = u32::from_be_bytes([0, frame[0], frame[1], frame[2]]);
        let start = sent.ilog2();
        assert_eq!(sent >> (start - 1) & 1, 1, "single-ended");
        let shift = start - 16;
        let answer =
            !(0x7ff << shift) | u32::from(codes[(sent >> (start - 4) & 7) as usize]) << shift;
        frame.copy_from_slice(&answer.to_be_bytes()[1..]);
    })
}
