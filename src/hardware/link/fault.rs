//! Why a link is down.

use std::io;

use pinward_wire::{Refusal, VERSION};

use super::identity::Peer;

#[derive(Debug)]
pub enum Fault {
    /// The port is wanted for an upload, or the link is released.
    Held,
    Unopenable(io::Error),
    Unplugged,
    NoFirmware,
    Version(u8),
    /// Some other board is at the path.
    Stranger(String),
    Silent,
    Restarted,
    Expired,
    /// One of the two above, whose event did not arrive.
    SessionEnded,
    /// The gate stopped making progress.
    Stalled,
    Refused {
        pin: String,
        refusal: Refusal,
    },
}

impl Fault {
    /// Otherwise the board is still listening, and a new session needs no reset.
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

    pub fn explain(&self, peer: &Peer) -> String {
        let (remedy, port) = (&peer.remedy, peer.port.display());
        match self {
            Self::Held => "it is being flashed; wait for the upload to end".into(),
            Self::Unopenable(error) => error.to_string(),
            Self::Unplugged => format!("{port} was unplugged; plug it in again"),
            Self::NoFirmware => {
                format!("no Pinward firmware; {remedy} (nothing answers on {port})")
            }
            Self::Version(version) => {
                format!("its firmware speaks protocol {version}, and we speak {VERSION}; {remedy}")
            }
            Self::Stranger(difference) => format!(
                "a different board is at {port} ({difference}); correct `port` or `board` in the config, or restart \
                 Pinward if you replaced it"
            ),
            Self::Silent => "it stopped answering; check its cable and its power".into(),
            Self::Restarted => "it restarted; if nobody reset it, check its power".into(),
            Self::Expired => {
                "it heard nothing from Pinward for 1.5s and made its outputs safe; check the load"
                    .into()
            }
            Self::SessionEnded => {
                "it restarted or its lease ran out; check its cable and its power".into()
            }
            Self::Stalled => {
                "Pinward's gate is stuck, so the outputs were made safe; restart Pinward".into()
            }
            Self::Refused { pin, refusal } => format!("pin {pin}: {refusal}"),
        }
    }
}
