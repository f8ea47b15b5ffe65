//! What Pinward's firmware does, apart from any one chip: `docs/internals/wire-protocol.md` as a state machine.
//!
//! A port implements [`Board`], makes a [`Firmware`], and calls [`Firmware::poll`] about once a millisecond. It also
//! brings a watchdog, fed between polls: the lease and timed runs end only while `poll` is being called.

#![no_std]

mod board;
mod bridge;
mod counter;
mod firmware;
mod input;
mod output;
mod pins;
mod tally;

pub use board::{Board, FlexPin, Timer};
pub use firmware::Firmware;
pub use tally::{Count, Tally};
