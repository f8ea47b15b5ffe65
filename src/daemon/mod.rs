//! The process that owns the hardware: how it starts, reloads and ends, and how a command finds it or becomes it.

/// A feature's function, or the feature's name in a build without it.
macro_rules! optional {
    ($name:literal, $function:expr) => {{
        #[cfg(feature = $name)]
        let function = Ok($function as _);
        #[cfg(not(feature = $name))]
        let function = Err($name);
        function
    }};
}

pub mod access;
mod administration;
pub mod alone;
#[cfg(feature = "chat")]
mod chat;
mod client;
pub mod components;
mod config_file;
mod device_edits;
mod disabled;
pub mod flash;
#[cfg(test)]
mod fuzz;
#[cfg(feature = "gateway")]
mod gateway;
mod host;
mod latch;
#[cfg(feature = "mcp")]
mod mcp;
pub mod optional;
mod reactor;
pub mod registry;
mod reload;
pub mod restore;
mod run;
pub mod settings;
mod signals;
mod start;
pub mod status;
#[cfg(feature = "self-upgrade")]
mod upgrade;

pub use client::CommandClient;
pub use run::run_daemon;

use crate::base::message::Outcome;
use crate::config::{ConfigError, Home};
use crate::policy::{Sender, audit};

// The files in the home.
pub const CONFIG: &str = "config.toml";
/// The wiring that last ran, for `estop` and `safe` when the config is broken.
pub const PIN_MAP: &str = "pins.json";
pub const DATABASE: &str = "pinward.db";
pub const GATE_FILE: &str = "gate.json";
pub const USAGE_FILE: &str = "usage.json";
/// It holds a folder for each routine that is not in the config.
const ROUTINE_FOLDERS: &str = "sops";
const ROUTINE_JOURNAL: &str = "routines.json";
const AUDIT_FILE: &str = "audit.log";
const CLOCK_FILE: &str = "clock.trusted";
const OTP_FILE: &str = "otp.json";

/// What [`optional!`] gives.
pub type Optional<T> = Result<T, &'static str>;

/// Has this process's audit entries go to the log in `home`. It touches no file yet.
pub fn open_audit_log(home: &Home) {
    audit::open(home.file(AUDIT_FILE));
}

/// For the owner's work on the home's files, like a restore with no daemon, which is no command of the table.
pub fn audit_as_owner(outcome: &Outcome) {
    let kind = if outcome.ok {
        audit::Kind::Change
    } else {
        audit::Kind::Refusal
    };
    Sender::at_terminal(None).audit(kind, &outcome.text);
}

/// Why a command could not be tried at all.
pub enum Failure {
    Config(ConfigError),
    Other(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Config(error) => error.fmt(out),
            Self::Other(text) => out.write_str(text),
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::Unsupported {
            return Self::Other(format!("could not start: {error}"));
        }
        Self::Other(format!(
            "could not start: {error}; the system may be out of memory, threads or files"
        ))
    }
}
