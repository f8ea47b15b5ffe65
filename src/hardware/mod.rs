//! The pins and sensors behind the gate.
//!
//! [`Wiring`] is what the config says is connected where, and [`Hardware`] is that wiring, opened. Anything that has
//! pins is a [`Controller`], and is driven through the trait [`pins::Pins`]: the Linux board in `linux`, a
//! microcontroller in `link`, and the simulated board in `sim`. Devices on MQTT have no pins, and `remote` only
//! translates their messages.

pub mod boards;

mod link;
mod linux;
mod open;
pub mod pins;

pub mod remote;
pub mod sensors;
mod sim;
pub mod upload;
pub mod usb;
pub mod watchdog;

mod wiring;

pub use link::LinkStatus;
pub use linux::{GUARDIAN, run_guardian};
pub use open::{Hardware, HardwareListener};

pub use remote::RemoteDevice;
#[cfg(feature = "weather")]
pub use wiring::is_forecast;
pub use wiring::{Controller, LINUX_BOARD, RawPin, Wiring, check_file};
