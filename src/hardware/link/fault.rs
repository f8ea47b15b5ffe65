//! Why a link is down.

use std::io;

use pinward_wire::Refusal;

/// What ended a connection to a microcontroller, or kept it from starting.
#[derive(Debug)]
pub enum LinkFault {
    /// The port is wanted for an upload, or the link is released.
    Held,
    Unopenable(io::Error),
    Unplugged,
    NoFirmware,
    Version(u8),
    /// Some other board is at the path. The text says how it differs.
    WrongBoard(String),
    /// It has missed several requests in a row.
    Silent,
    Restarted,
    /// Its lease ran out, so it made its outputs safe.
    Expired,
    /// It restarted or its lease ran out, and the event that says which did not arrive.
    SessionEnded,
    /// The gate stopped making progress.
    Stalled,
    Refused {
        pin: String,
        refusal: Refusal,
    },
}

impl LinkFault {
    /// Whether the port must be opened again, which resets the board. Otherwise the board is still listening, and a new
    /// session is enough.
    pub fn needs_reopening(&self) -> bool {
        !matches!(
            self,
            Self::Restarted
                | Self::Expired
                | Self::SessionEnded
                | Self::Stalled
                | Self::Refused { .. }
        )
    }
}
