//! STK500 version 1, as Optiboot and the older ATmegaBOOT speak it. It has no checksum: only reading back finds damage.

use std::time::Duration;

use super::bootloader::{Bootloader, BootloaderError, BootloaderPort};

const GET_SYNC: u8 = 0x30;
const LEAVE_PROGMODE: u8 = 0x51;
const LOAD_ADDRESS: u8 = 0x55;
const PROG_PAGE: u8 = 0x64;
const READ_PAGE: u8 = 0x74;
const READ_SIGN: u8 = 0x75;
const FLASH: u8 = b'F';
const END: u8 = 0x20;
const IN_SYNC: u8 = 0x14;
const OK: u8 = 0x10;

/// Addresses are 16 bits, and count words.
pub const REACH: usize = 2 << 16;

/// The bootloader of an Uno or a Nano.
pub struct Stk500v1(pub BootloaderPort);

impl Stk500v1 {
    fn reply(&mut self, length: usize) -> Result<Vec<u8>, BootloaderError> {
        self.0.expect(IN_SYNC)?;
        let bytes = self.0.bytes(length)?;
        self.0.expect(OK)?;
        Ok(bytes)
    }

    /// Sends the address and the command together, which saves a USB round trip for each page. The bootloader's UART
    /// buffers the two bytes of its first reply, so it goes on reading.
    fn send_at(
        &mut self,
        address: usize,
        command: u8,
        length: usize,
        data: &[u8],
    ) -> Result<(), BootloaderError> {
        let [low, high] = ((address / 2) as u16).to_le_bytes();
        let [length_high, length_low] = (length as u16).to_be_bytes();
        let head = [
            LOAD_ADDRESS,
            low,
            high,
            END,
            command,
            length_high,
            length_low,
            FLASH,
        ];
        self.0.send(&[&head, data, &[END]].concat())?;
        self.reply(0).map(drop)
    }
}

impl Bootloader for Stk500v1 {
    fn greet(&mut self, timeout: Duration) -> Result<(), BootloaderError> {
        self.0.send_within(&[GET_SYNC, END], timeout)?;
        self.0.skip_past([IN_SYNC, OK])
    }

    fn signature(&mut self) -> Result<[u8; 3], BootloaderError> {
        self.0.send(&[READ_SIGN, END])?;
        self.reply(3)?
            .try_into()
            .map_err(|_| BootloaderError::Garbled)
    }

    fn write(&mut self, address: usize, page: &[u8]) -> Result<(), BootloaderError> {
        self.send_at(address, PROG_PAGE, page.len(), page)?;
        self.reply(0).map(drop)
    }

    fn read(&mut self, address: usize, length: usize) -> Result<Vec<u8>, BootloaderError> {
        self.send_at(address, READ_PAGE, length, &[])?;
        self.reply(length)
    }

    fn start_program(&mut self) -> Result<(), BootloaderError> {
        self.0.send(&[LEAVE_PROGMODE, END])?;
        self.reply(0).map(drop)
    }
}
