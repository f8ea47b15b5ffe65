//! The serial protocol between Pinward and a microcontroller. `docs/internals/wire-protocol.md` is its specification.
//!
//! The host sends a [`Request`] and waits for the [`Message::Reply`] with the same id. Every frame from the firmware
//! carries its current session; if that is not the one that [`Request::Open`] gave, the board has restarted or its
//! lease has run out.
//!
//! ```
//! use pinward_wire::{Decoder, Frame, Request};
//!
//! let sent = Frame { id: 7, session: 1, body: Request::Drive { pin: 13, level: 100, for_ms: None } };
//! let mut decoder = Decoder::new();
//! let received = sent.encode().into_iter().find_map(|byte| decoder.push::<Request>(byte));
//! assert_eq!(received, Some(Ok(sent)));
//! ```

#![no_std]

mod fields;
mod frame;
mod message;
mod request;

pub use frame::{Body, Decoder, Encoded, Frame, Unreadable};
pub use message::{Event, Hello, Inputs, Mcu, Message, Refusal, Reply};
pub use request::{Bias, Counter, Output, Request, Signal};

pub const VERSION: u8 = 1;
/// With 8 data bits, no parity and 1 stop bit.
pub const BAUD: u32 = 115_200;
/// The lease: if the host sends nothing for this long, the firmware ends the session and makes its outputs safe.
pub const LEASE_MS: u32 = 1500;
/// How often an idle host pings: one ping can be lost without losing the lease.
pub const KEEP_ALIVE_MS: u32 = 500;
/// The least time between two `Count` events of one pin.
pub const COUNT_EVERY_MS: u8 = 100;
/// The session number that means "none". The firmware has it after a restart, and after a lease has run out.
pub const NO_SESSION: u16 = 0;
/// Pin numbers are below this.
pub const MAX_PINS: u8 = 80;
pub const MAX_LEVEL: u8 = 100;
/// The most that one I2C request writes, and the most that it reads.
pub const MAX_I2C: usize = 32;
/// The servo pulses that any firmware can make, in microseconds.
pub const SERVO_US: core::ops::RangeInclusive<u16> = 200..=3000;

/// The bytes of one I2C write or read.
pub type I2cBytes = heapless::Vec<u8, MAX_I2C>;
