//! What can go wrong in the gate's calls, apart from an order that is refused.

use std::fmt;
use std::path::PathBuf;

use crate::devices::Refusal;

/// The device is really wired, so it cannot be given a simulated value.
#[derive(Debug, PartialEq)]
pub struct NotSimulated;

/// Why the emergency stop, the holds and the limits might not survive a restart.
#[derive(Clone, Debug, PartialEq)]
pub enum SaveError {
    /// The write has not finished in time.
    Slow,
    Unwritable {
        path: PathBuf,
        cause: String,
    },
}

/// A broken disk is for the administrator, and the state's writer raises its own alert for it. So the English is here.
impl fmt::Display for SaveError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Slow => {
                out.write_str("the disk is slow, and the state is not saved yet; check the SD card")
            }
            Self::Unwritable { path, cause } => write!(
                out,
                "{} cannot be written: {cause}; the emergency stop and the limits hold now, but not across a \
                 restart until the disk has space and is writable",
                path.display()
            ),
        }
    }
}

/// Why a raw pin was not read or written.
#[derive(Debug, PartialEq)]
pub enum PinError {
    /// A device is declared on the pin. Writing the pin would get round that device's limits.
    BelongsToDevice {
        title: String,
        id: String,
    },
    /// The pin is part of a bus that a sensor uses, like `the I2C bus of air`.
    BelongsToBus(String),
    Refused(Refusal),
    /// The board has no such pin, or the pin cannot do that, or its driver has failed. The text is the board's own.
    Hardware(String),
}

impl From<std::io::Error> for PinError {
    fn from(error: std::io::Error) -> Self {
        Self::Hardware(error.to_string())
    }
}

/// An output or a raw pin that is not known to have followed its last order.
#[derive(Debug, PartialEq)]
pub enum Unconfirmed {
    /// With the device's title.
    Output(String),
    /// With the pin's name.
    Pin(String),
}
