//! An I2C bus of any [`Pins`], as embedded-hal's drivers want it.

use std::io;

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, Operation};

use crate::hardware::pins::Pins;

/// Drivers poll a chip that stays busy, or retry a bad checksum, for ever. A sound read needs under 25 transfers.
const MOST_TRANSFERS: u32 = 48;

/// One I2C bus, for the length of one read of one chip.
pub struct I2cBus<'a> {
    pins: &'a dyn Pins,
    number: u32,
    transfers: u32,
    /// Why the last transfer failed. Drivers drop the bus's own error, which is the one that names a remedy.
    pub fault: Option<String>,
}

impl<'a> I2cBus<'a> {
    pub fn new(pins: &'a dyn Pins, number: u32) -> Self {
        Self {
            pins,
            number,
            transfers: 0,
            fault: None,
        }
    }

    fn transfer(&mut self, address: u8, write: &[u8], read: &mut [u8]) -> Result<(), String> {
        let location = format!("{address:#04x} on I2C bus {}", self.number);
        self.transfers += 1;
        if self.transfers > MOST_TRANSFERS {
            return Err(format!(
                "the chip at {location} stays busy or sends bad checksums; check its wiring and power"
            ));
        }
        self.pins.i2c(self.number, address, write, read).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                format!("nothing answers at {location}; check the wiring, and run `pinward hardware i2c-scan`")
            }
            _ => error.to_string(),
        })
    }
}

impl ErrorType for I2cBus<'_> {
    type Error = ErrorKind;
}

impl I2c for I2cBus<'_> {
    fn transaction(&mut self, address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        let done = match operations {
            [Operation::Write(write)] => self.transfer(address, write, &mut []),
            [Operation::Read(read)] => self.transfer(address, &[], read),
            [Operation::Write(write), Operation::Read(read)] => self.transfer(address, write, read),
            _ => Err(
                "an I2C transfer can be a write, a read, or one of each; this driver asks for more"
                    .into(),
            ),
        };
        if let Err(fault) = done {
            self.fault = Some(fault);
            return Err(ErrorKind::Other);
        }
        Ok(())
    }
}
