//! The entry points of the command line that belong to a feature. A build without it answers with the feature's name.

use serde_json::Value as Json;

use super::settings::Settings;
use super::{Failure, Optional, open_audit_log};
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::message::Outcome;
use crate::config::{ConfigError, Home, Section, lacks_feature};
use crate::policy::audit;

/// A command that works on the home's files, with or without a daemon. It is given the config's root, and its own verb
/// and arguments.
pub type FileCommand = Optional<fn(&Section, &Home, &[String]) -> Result<Outcome, ConfigError>>;
type ServeGateway = fn(&Home, Option<String>, Option<String>) -> Result<(), Failure>;
type ServeMcp = fn(&Home) -> Result<(), Failure>;
type CheckGateway = fn(&Section, &Home, &Json) -> Option<Diagnosis>;
type CheckSandbox = fn(&Section, &Home) -> Option<SlowCheck>;

pub const SANDBOX: FileCommand = optional!("sandbox", crate::sandbox::owner::command);
pub const SKILL: FileCommand = optional!("skills", crate::skills::command);
pub const SELF_UPGRADE: FileCommand = optional!("self-upgrade", super::upgrade::command);
pub const BECOME_CONFINED: Optional<fn() -> String> =
    optional!("sandbox", crate::sandbox::become_confined);
pub const CHECK_SANDBOX: Optional<CheckSandbox> =
    optional!("sandbox", crate::sandbox::owner::check);
pub const CHECK_GATEWAY: Optional<CheckGateway> =
    optional!("gateway", crate::channels::gateway::check);
const SERVE_GATEWAY: Optional<ServeGateway> = optional!("gateway", super::gateway::serve);
const SERVE_MCP: Optional<ServeMcp> = optional!("mcp", super::mcp::serve);

pub(super) fn lacks(feature: &str) -> ConfigError {
    ConfigError::new("", format!("this command {}", lacks_feature(feature)))
}

pub fn run_file_command(
    home: &Home,
    command: FileCommand,
    words: &[String],
) -> Result<Outcome, Failure> {
    let command = command.map_err(lacks)?;
    open_audit_log(home);
    let outcome = command(&Settings::document(home)?.0.root(), home, words);
    audit::flush();
    Ok(outcome?)
}

pub fn serve_gateway(
    home: &Home,
    host: Option<String>,
    port: Option<String>,
) -> Result<(), Failure> {
    SERVE_GATEWAY.map_err(lacks)?(home, host, port)
}

pub fn serve_mcp(home: &Home) -> Result<(), Failure> {
    SERVE_MCP.map_err(lacks)?(home)
}

/// Fails in a build without the gateway.
pub fn require_gateway() -> Result<(), Failure> {
    Ok(SERVE_GATEWAY.map(drop).map_err(lacks)?)
}
