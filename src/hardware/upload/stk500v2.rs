//! STK500 version 2, as the Mega 2560's bootloader speaks it.

use std::time::Duration;

use super::bootloader::{BLOCK, Bootloader, BootloaderError, BootloaderPort};

const START: u8 = 0x1b;
const TOKEN: u8 = 0x0e;
const SIGN_ON: u8 = 0x01;
const LOAD_ADDRESS: u8 = 0x06;
const LEAVE_PROGMODE: u8 = 0x11;
const CHIP_ERASE: u8 = 0x12;
const PROGRAM_FLASH: u8 = 0x13;
const READ_FLASH: u8 = 0x14;
const READ_SIGNATURE: u8 = 0x1b;
const OK: u8 = 0x00;

/// The bootloader of a Mega 2560.
pub struct Stk500v2 {
    line: BootloaderPort,
    sequence: u8,
    /// Where the bootloader's own address has got to. It moves on with each read and write.
    address: Option<usize>,
}

impl Stk500v2 {
    pub fn new(line: BootloaderPort) -> Self {
        Self {
            line,
            sequence: 0,
            address: None,
        }
    }

    fn frame(&mut self, body: &[u8]) -> Vec<u8> {
        self.sequence = self.sequence.wrapping_add(1);
        let [high, low] = (body.len() as u16).to_be_bytes();
        let mut frame = [&[START, self.sequence, high, low, TOKEN], body].concat();
        frame.push(checksum(&frame));
        frame
    }

    /// The body of the reply to the last frame: the command again, a status, and any data.
    fn reply(&mut self) -> Result<Vec<u8>, BootloaderError> {
        self.line.skip_past([START, self.sequence])?;
        let size = [self.line.byte()?, self.line.byte()?];
        let length = usize::from(u16::from_be_bytes(size));
        if length > BLOCK + 3 {
            return Err(BootloaderError::Garbled);
        }
        self.line.expect(TOKEN)?;
        let body = self.line.bytes(length)?;
        self.line
            .expect(START ^ self.sequence ^ checksum(&size) ^ TOKEN ^ checksum(&body))?;
        Ok(body)
    }

    fn exchange(&mut self, body: &[u8]) -> Result<Vec<u8>, BootloaderError> {
        let frame = self.frame(body);
        self.line.send(&frame)?;
        self.reply()
    }

    /// The data in the reply to a command that must succeed.
    fn command(&mut self, body: &[u8]) -> Result<Vec<u8>, BootloaderError> {
        match self.exchange(body)?.as_slice() {
            [command, OK, data @ ..] if Some(command) == body.first() => Ok(data.into()),
            _ => Err(BootloaderError::Garbled),
        }
    }

    /// Makes ready for `length` bytes at `address`.
    fn seek(&mut self, address: usize, length: usize) -> Result<(), BootloaderError> {
        if self.address.replace(address + length) != Some(address) {
            let [a, b, c, d] = ((address / 2) as u32).to_be_bytes();
            self.command(&[LOAD_ADDRESS, a, b, c, d])?;
        }
        Ok(())
    }
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum ^ byte)
}

// The bytes after each command are delays and the chip's serial programming instructions, for a real programmer.
impl Bootloader for Stk500v2 {
    fn greet(&mut self, timeout: Duration) -> Result<(), BootloaderError> {
        let frame = self.frame(&[SIGN_ON]);
        self.line.send_within(&frame, timeout)?;
        if self.reply()?.starts_with(&[SIGN_ON, OK]) {
            Ok(())
        } else {
            Err(BootloaderError::Garbled)
        }
    }

    fn signature(&mut self) -> Result<[u8; 3], BootloaderError> {
        let mut byte = |index| {
            self.command(&[READ_SIGNATURE, 4, 0x30, 0, index, 0])?
                .first()
                .copied()
                .ok_or(BootloaderError::Garbled)
        };
        Ok([byte(0)?, byte(1)?, byte(2)?])
    }

    fn write(&mut self, address: usize, page: &[u8]) -> Result<(), BootloaderError> {
        // Each write erases the next page by a count of the bootloader's own, whatever its address. This command erases
        // nothing and says that it failed, but sets that count back to 0.
        if address == 0 {
            self.exchange(&[CHIP_ERASE, 9, 0, 0xac, 0x80, 0, 0])?;
        }
        self.seek(address, page.len())?;
        let [high, low] = (page.len() as u16).to_be_bytes();
        self.command(
            &[
                &[PROGRAM_FLASH, high, low, 0xc1, 10, 0x40, 0x4c, 0x20, 0, 0],
                page,
            ]
            .concat(),
        )
        .map(drop)
    }

    fn read(&mut self, address: usize, length: usize) -> Result<Vec<u8>, BootloaderError> {
        self.seek(address, length)?;
        let [high, low] = (length as u16).to_be_bytes();
        let mut data = self.command(&[READ_FLASH, high, low, 0x20])?;
        if data.pop() == Some(OK) && data.len() == length {
            Ok(data)
        } else {
            Err(BootloaderError::Garbled)
        }
    }

    fn start_program(&mut self) -> Result<(), BootloaderError> {
        self.command(&[LEAVE_PROGMODE, 1, 1]).map(drop)
    }
}
