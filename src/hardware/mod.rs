//! The pins behind the gate: the Linux board's own, real or simulated, and those of microcontrollers.

mod avr;
pub mod boards;
mod inspect;
mod link;
mod linux;
mod open;
pub mod pins;
mod raw;
pub mod remote;
pub mod sensors;
mod sim;
pub mod upload;
pub mod usb;
pub mod watchdog;
pub mod wire;
mod wiring;

pub use inspect::check_file;
pub use link::LinkStatus;
pub use linux::{GUARDIAN, run_guardian};
pub use open::{Hardware, HardwareListener};
pub use raw::RawPin;
pub use remote::RemoteDevice;
pub use wiring::{Controller, LINUX_BOARD, Wiring};
