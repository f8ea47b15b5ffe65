//! The host's I2C transfers, carried out on the board's bus.

use embedded_hal::i2c::{Error, ErrorKind, I2c, NoAcknowledgeSource};
use pinward_wire::{I2cBytes, Refusal};

pub fn transfer(
    mut bus: impl I2c,
    address: u8,
    write: &[u8],
    count: u8,
) -> Result<I2cBytes, Refusal> {
    let mut read = I2cBytes::new();
    if address > 0x7f || read.resize(count.into(), 0).is_err() {
        return Err(Refusal::OutOfRange);
    }
    let outcome = match (write, count) {
        (_, 0) => bus.write(address, write),
        ([], _) => bus.read(address, &mut read),
        _ => bus.write_read(address, write, &mut read),
    };
    match outcome.map_err(|error| error.kind()) {
        Ok(()) => Ok(read),
        Err(ErrorKind::NoAcknowledge(NoAcknowledgeSource::Data)) => Err(Refusal::DataNack),
        Err(ErrorKind::NoAcknowledge(_)) => Err(Refusal::AddressNack),
        Err(_) => Err(Refusal::BusFault),
    }
}
