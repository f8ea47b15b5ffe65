//! `pinward gateway`: the daemon, with the gateway on whatever the config says.

use std::net::TcpListener;

use super::Failure;
use super::access::{Access, deliver};
use super::run::run_daemon;
use super::settings::Settings;
use crate::channels::control::Request;
use crate::channels::gateway::GatewaySettings;
use crate::commands::Command;
use crate::config::{ConfigError, Home};

const VARIABLES: &str = "PINWARD_GATEWAY__";

pub fn serve(home: &Home, host: Option<String>, port: Option<String>) -> Result<(), Failure> {
    let flags = [
        ("ENABLED", Some("true".into())),
        ("HOST", host),
        ("PORT", port),
    ];
    let variables = flags
        .into_iter()
        .filter_map(|(key, value)| Some((format!("{VARIABLES}{key}"), value?)));
    let home = &home.with_overrides(variables.collect());
    let (document, _) = Settings::document(home)?;
    let settings = document
        .root()
        .section("gateway")
        .and_then(|section| GatewaySettings::read(&section, home));
    // The daemon would go on without its gateway, so a port that is taken is found here. If a daemon is running already,
    // that is the thing to report, and `run_daemon` does.
    if let Some(settings) = settings.map_err(|error| blame_flag(error, home))?
        && matches!(
            deliver(home, &Request::Run(Command::Status), &drop)?,
            Access::Lock(_)
        )
    {
        TcpListener::bind(settings.address)
            .map_err(|error| Failure::Other(settings.explain(&error)))?;
    }
    run_daemon(home)
}

/// A flag reaches the config as a variable, which its user has never heard of.
fn blame_flag(mut error: ConfigError, home: &Home) -> ConfigError {
    let origin = error.origin_mut();
    if home.overrides().iter().any(|(name, _)| name == origin) {
        *origin = origin.replace(VARIABLES, "--").to_lowercase();
    }
    error
}
