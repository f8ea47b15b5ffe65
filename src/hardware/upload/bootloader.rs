//! What the two protocols have in common: the requests, and a line to send them on.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use crate::base::cancel::{Cancel, Cancelled};
use crate::base::port::Port;

/// The most that every bootloader reads in one request, in bytes.
pub const BLOCK: usize = 256;
/// For the reply to a request, beyond its time on the wire.
const REPLY_PATIENCE: Duration = Duration::from_secs(2);
/// How late a cancellation may be noticed.
const GLANCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Silent,
    Garbled,
    Unplugged,
    Cancelled,
    /// What was read back differs, first at this address.
    Mismatch(usize),
}

impl From<Cancelled> for Trouble {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::TimedOut {
            Self::Silent
        } else {
            Self::Unplugged
        }
    }
}

/// Addresses are in bytes, and at the start of a page.
pub trait Bootloader {
    /// Asks once whether it is there, and skips whatever else arrives until `patience` is over.
    fn greet(&mut self, patience: Duration) -> Result<(), Trouble>;

    fn signature(&mut self) -> Result<[u8; 3], Trouble>;

    /// Erases and writes one page. Pages go in order from address 0, where they may start again.
    fn write(&mut self, address: usize, page: &[u8]) -> Result<(), Trouble>;

    /// `length` is even, and [`BLOCK`] at most.
    fn read(&mut self, address: usize, length: usize) -> Result<Vec<u8>, Trouble>;

    fn start_program(&mut self) -> Result<(), Trouble>;
}

pub struct Line {
    port: Port,
    baud: u32,
    cancel: Cancel,
    received: VecDeque<u8>,
    deadline: Instant,
}

impl Line {
    pub fn new(port: Port, baud: u32, cancel: Cancel) -> Self {
        Self {
            port,
            baud,
            cancel,
            received: VecDeque::new(),
            deadline: Instant::now(),
        }
    }

    pub fn send(&mut self, request: &[u8]) -> Result<(), Trouble> {
        let on_wire = Duration::from_secs(10 * (request.len() + BLOCK) as u64) / self.baud.max(1);
        self.send_within(request, on_wire + REPLY_PATIENCE)
    }

    /// `patience` is for the whole reply, so noise cannot stretch it.
    pub fn send_within(&mut self, request: &[u8], patience: Duration) -> Result<(), Trouble> {
        self.cancel.check()?;
        self.received.clear();
        self.port.write(request)?;
        self.deadline = Instant::now() + patience;
        Ok(())
    }

    pub fn byte(&mut self) -> Result<u8, Trouble> {
        let mut buffer = [0; 2 * BLOCK];
        loop {
            if let Some(byte) = self.received.pop_front() {
                return Ok(byte);
            }
            self.cancel.check()?;
            let now = Instant::now();
            if now >= self.deadline {
                return Err(Trouble::Silent);
            }
            let count = self
                .port
                .read(&mut buffer, Some(self.deadline.min(now + GLANCE)), &[])?;
            self.received.extend(buffer.iter().take(count));
        }
    }

    pub fn bytes(&mut self, count: usize) -> Result<Vec<u8>, Trouble> {
        (0..count).map(|_| self.byte()).collect()
    }

    pub fn expect(&mut self, wanted: u8) -> Result<(), Trouble> {
        if self.byte()? == wanted {
            Ok(())
        } else {
            Err(Trouble::Garbled)
        }
    }

    /// Reads up to and including `marker`.
    pub fn skip_past(&mut self, marker: [u8; 2]) -> Result<(), Trouble> {
        let mut last = [self.byte()?, self.byte()?];
        while last != marker {
            last = [last[1], self.byte()?];
        }
        Ok(())
    }
}
