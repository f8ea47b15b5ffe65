//! Frames: a header and a checksum round a body, stuffed (COBS) so that a zero byte only ever ends a frame.

use crate::fields::{MAX_PACKET, Reader, Writer};

/// A frame as it goes on the wire: a zero, the stuffed packet, a zero.
pub type Encoded = heapless::Vec<u8, { MAX_PACKET + 3 }>;

/// What a frame can carry: a [`crate::Request`] or a [`crate::Message`].
pub trait Body: Sized {
    #[doc(hidden)]
    fn write(&self, to: &mut Writer);
    #[doc(hidden)]
    fn read(from: &mut Reader) -> Option<Self>;
}

/// One request, reply or event, with its header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<B> {
    /// Chosen by the host and repeated in the reply. Events have 0.
    pub id: u16,
    /// From the host, the session that it believes in. From the firmware, the one that is open now.
    pub session: u16,
    pub body: B,
}

impl<B: Body> Frame<B> {
    pub fn encode(&self) -> Encoded {
        let mut packet = Writer(heapless::Vec::new());
        packet
            .put(&self.id.to_le_bytes())
            .put(&self.session.to_le_bytes());
        self.body.write(&mut packet);
        let sum = checksum(&packet.0);
        packet.put(&sum.to_le_bytes());

        // Stuffing adds one byte to a packet this short, so everything fits.
        let mut wire = Encoded::new();
        // The leading zero cuts off any noise that came before.
        let _ = wire.push(0);
        for run in packet.0.split(|&byte| byte == 0) {
            let _ = wire.push(run.len() as u8 + 1);
            let _ = wire.extend_from_slice(run);
        }
        let _ = wire.push(0);
        wire
    }
}

/// A frame that arrived intact but is not understood: another version's, or an echo of our own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub id: u16,
    pub session: u16,
    pub kind: u8,
}

/// Finds frames in a stream of bytes, in constant memory. Noise and damaged frames yield nothing.
#[derive(Debug, Default)]
pub struct Decoder {
    packet: heapless::Vec<u8, MAX_PACKET>,
    /// The bytes left in the current run; `None` before the first run.
    run: Option<u8>,
    too_long: bool,
}

impl Decoder {
    pub const fn new() -> Self {
        Self {
            packet: heapless::Vec::new(),
            run: None,
            too_long: false,
        }
    }

    /// Takes the next byte from the line. Returns a frame if this byte ends one whose checksum is right.
    pub fn push<B: Body>(&mut self, byte: u8) -> Option<Result<Frame<B>, Unreadable>> {
        if byte == 0 {
            let frame = if self.run == Some(0) && !self.too_long {
                parse(&self.packet)
            } else {
                None
            };
            self.packet.clear();
            (self.run, self.too_long) = (None, false);
            return frame;
        }
        let (data, left) = match self.run {
            None => (None, byte - 1),
            Some(0) => (Some(0), byte - 1),
            Some(left) => (Some(byte), left - 1),
        };
        self.run = Some(left);
        self.too_long |= data.is_some_and(|data| self.packet.push(data).is_err());
        None
    }
}

fn parse<B: Body>(packet: &[u8]) -> Option<Result<Frame<B>, Unreadable>> {
    let (content, sum) = packet.split_last_chunk()?;
    if checksum(content) != u16::from_le_bytes(*sum) {
        return None;
    }
    let mut fields = Reader(content);
    let (id, session, kind) = (fields.u16()?, fields.u16()?, *fields.0.first()?);
    let body = B::read(&mut fields).filter(|_| fields.0.is_empty());
    Some(
        body.map(|body| Frame { id, session, body })
            .ok_or(Unreadable { id, session, kind }),
    )
}

/// CRC-16/IBM-3740, also known as CCITT-FALSE. It has no table, which an AVR would keep in RAM.
fn checksum(bytes: &[u8]) -> u16 {
    bytes.iter().fold(0xffff, |crc, &byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| {
            (crc << 1) ^ if crc & 0x8000 == 0 { 0 } else { 0x1021 }
        })
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_checksum_has_the_catalogued_check_value() {
        assert_eq!(super::checksum(b"123456789"), 0x29b1);
    }
}
