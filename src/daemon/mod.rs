//! Wiring: which process owns the hardware, what it starts, and how other processes reach it.

pub mod access;
pub mod audit;
#[cfg(feature = "chat")]
mod chat;
mod command;
pub mod control;
mod disabled;
pub mod flash;
#[cfg(test)]
mod fuzz;
#[cfg(feature = "gateway")]
mod gateway;
mod guards;
mod history;
pub mod host;
mod latch;
mod link;
mod listing;
#[cfg(feature = "mcp")]
mod mcp;
pub mod notes;
mod reactor;
pub mod registry;
mod reload;
mod reserve;
pub mod restore;
mod rules;
mod run;
pub mod settings;
pub mod status;
mod unknowns;
#[cfg(feature = "self-upgrade")]
mod upgrade;
mod visitors;

pub use command::{Command, GatewayCommand};
pub use link::Link;
pub use listing::{ListRequest, Listing};
pub use notes::{NoteCommand, Selection};
pub use registry::{BECOME_CONFINED, Local, SANDBOX, SELF_UPGRADE, SKILL};
pub use run::run_daemon;

pub use crate::automation::schedules::ScheduleDraft;
pub use crate::base::CONFINER;
use crate::base::message::Outcome;
use crate::channels::mqtt::MqttSettings;
pub use crate::channels::mqtt::Survey;
pub use crate::channels::terminal::{TerminalChat, colour_receipts};
use crate::config::{ConfigError, Home};
pub use crate::policy::audit::KINDS as AUDIT_KINDS;
pub use crate::providers::{LAUNCHER, become_server};
pub use crate::tools::adapters::{CronCommand, RuleCommand};
pub use crate::tools::pinned::PinCommand;

pub const DATABASE: &str = "pinward.db";
pub const CLOCK_FILE: &str = "clock.trusted";
pub const OTP_FILE: &str = "otp.json";
pub const USAGE_FILE: &str = "usage.json";
pub const GATE_FILE: &str = "gate.json";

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

fn lacks(feature: &str) -> ConfigError {
    ConfigError::new(
        "",
        format!("this command {}", crate::config::lacks_feature(feature)),
    )
}

pub fn run_gateway(home: &Home, host: Option<String>, port: Option<String>) -> Result<(), Failure> {
    registry::SERVE_GATEWAY.map_err(lacks)?(home, host, port)
}

/// It reads no config and takes no hardware, so that nothing keeps a token from being revoked.
pub fn gateway_keys(home: &Home, command: GatewayCommand) -> Result<Outcome, Failure> {
    let run = registry::GATEWAY.map_err(lacks)?;
    Ok(
        match access::deliver(home, &Command::Gateway(command.clone()), &drop)? {
            access::Access::Served(outcome) => outcome,
            access::Access::Lock(_held) => {
                audit::open(home);
                (run(&command, home, None), crate::policy::audit::flush()).0
            }
        },
    )
}

/// A feature's command that works on the home's files, with or without a daemon.
pub fn run_local(home: &Home, command: Local, words: &[String]) -> Result<Outcome, Failure> {
    let command = command.map_err(lacks)?;
    audit::open(home);
    let outcome = command(&settings::Settings::document(home)?.0.root(), home, words);
    crate::policy::audit::flush();
    Ok(outcome?)
}

pub fn serve_mcp(home: &Home) -> Result<(), Failure> {
    registry::SERVE_MCP.map_err(lacks)?(home)
}

/// `fleet`. It reads the `[mqtt]` section alone, so that a mistake elsewhere cannot hold up a stop.
pub fn fleet(home: &Home, survey: &Survey) -> Result<Outcome, Failure> {
    let (document, _) = settings::Settings::document(home)?;
    Ok(survey.run(&MqttSettings::read(
        &document.root().section("mqtt")?,
        home,
    )?))
}
