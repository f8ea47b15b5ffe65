//! What the two protocols have in common: the requests, and a port to send them on.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use crate::base::cancel::{Cancel, Cancelled};
use crate::base::port::Port;

/// The most that every bootloader reads in one request, in bytes.
pub const BLOCK: usize = 256;
/// For the reply to a request, beyond its time on the wire.
const REPLY_TIMEOUT: Duration = Duration::from_secs(2);
/// How late a cancellation may be noticed.
const CANCEL_POLL: Duration = Duration::from_millis(100);

/// Why an exchange with a bootloader failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootloaderError {
    Silent,
    Garbled,
    Unplugged,
    Cancelled,
    /// What was read back differs, first at this address.
    Mismatch(usize),
}

impl From<Cancelled> for BootloaderError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<io::Error> for BootloaderError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::TimedOut {
            Self::Silent
        } else {
            Self::Unplugged
        }
    }
}

/// The requests that an upload makes, in either protocol. Addresses are in bytes, and at the start of a page.
pub trait Bootloader {
    /// Asks once whether it is there, and skips whatever else arrives until `timeout` is over.
    fn greet(&mut self, timeout: Duration) -> Result<(), BootloaderError>;

    fn signature(&mut self) -> Result<[u8; 3], BootloaderError>;

    /// Erases and writes one page. Pages go in order from address 0, where they may start again.
    fn write(&mut self, address: usize, page: &[u8]) -> Result<(), BootloaderError>;

    /// `length` is even, and [`BLOCK`] at most.
    fn read(&mut self, address: usize, length: usize) -> Result<Vec<u8>, BootloaderError>;

    fn start_program(&mut self) -> Result<(), BootloaderError>;
}

/// A serial port on which each reply has a deadline, and can be cancelled.
pub struct BootloaderPort {
    port: Port,
    baud: u32,
    cancel: Cancel,
    received: VecDeque<u8>,
    deadline: Instant,
}

impl BootloaderPort {
    pub fn new(port: Port, baud: u32, cancel: Cancel) -> Self {
        Self {
            port,
            baud,
            cancel,
            received: VecDeque::new(),
            deadline: Instant::now(),
        }
    }

    pub fn send(&mut self, request: &[u8]) -> Result<(), BootloaderError> {
        let on_wire = Duration::from_secs(10 * (request.len() + BLOCK) as u64) / self.baud.max(1);
        self.send_within(request, on_wire + REPLY_TIMEOUT)
    }

    /// `timeout` is for the whole reply, so noise cannot stretch it.
    pub fn send_within(
        &mut self,
        request: &[u8],
        timeout: Duration,
    ) -> Result<(), BootloaderError> {
        self.cancel.check()?;
        self.received.clear();
        self.port.write(request)?;
        self.deadline = Instant::now() + timeout;
        Ok(())
    }

    pub fn byte(&mut self) -> Result<u8, BootloaderError> {
        let mut buffer = [0; 2 * BLOCK];
        loop {
            if let Some(byte) = self.received.pop_front() {
                return Ok(byte);
            }
            self.cancel.check()?;
            let now = Instant::now();
            if now >= self.deadline {
                return Err(BootloaderError::Silent);
            }
            let count =
                self.port
                    .read(&mut buffer, Some(self.deadline.min(now + CANCEL_POLL)), &[])?;
            self.received.extend(buffer.iter().take(count));
        }
    }

    pub fn bytes(&mut self, count: usize) -> Result<Vec<u8>, BootloaderError> {
        (0..count).map(|_| self.byte()).collect()
    }

    pub fn expect(&mut self, wanted: u8) -> Result<(), BootloaderError> {
        if self.byte()? == wanted {
            Ok(())
        } else {
            Err(BootloaderError::Garbled)
        }
    }

    /// Reads up to and including `marker`.
    pub fn skip_past(&mut self, marker: [u8; 2]) -> Result<(), BootloaderError> {
        let mut last = [self.byte()?, self.byte()?];
        while last != marker {
            last = [last[1], self.byte()?];
        }
        Ok(())
    }
}
