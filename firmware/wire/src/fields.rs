//! Little-endian fields, read and written without a way to panic.

use crate::MAX_I2C;

/// Id, session, kind, the longest body (an I2C request) and checksum.
pub const MAX_PACKET: usize = 2 + 2 + 1 + (2 + MAX_I2C) + 2;

/// Takes fields from the front of a packet. Each method gives `None` if too few bytes are left.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn bool(&mut self) -> Option<bool> {
        self.u8().filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }

    pub fn rest(&mut self) -> &'a [u8] {
        core::mem::take(&mut self.0)
    }
}

/// Appends fields to a packet.
pub struct Writer(pub heapless::Vec<u8, MAX_PACKET>);

impl Writer {
    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        // The types of the bodies bound their lengths, and `MAX_PACKET` holds the longest.
        let _ = self.0.extend_from_slice(bytes);
        self
    }
}
