//! Pinward is an AI agent for small Linux boards.
//!
//! Its interface is the `pinward` command, its config and its MQTT topics; the library only starts it.
//! `docs/internals/architecture.md` describes the modules.

mod admin;
mod agent;
mod automation;
mod base;
mod channels;
mod cli;
mod commands;
mod config;
mod daemon;
mod devices;
mod events;
mod gate;
mod hardware;
mod history;
mod language;
#[cfg(feature = "mcp")]
mod mcp_client;
mod memory;
mod messages;
mod net;
mod policy;
mod providers;
#[cfg(feature = "sandbox")]
#[cfg_attr(
    not(feature = "full"),
    allow(
        dead_code,
        reason = "each feature that starts programs uses a part of it"
    )
)]
mod sandbox;
#[cfg(feature = "skills")]
mod skills;
mod store;
mod tools;
#[cfg(feature = "weather")]
mod weather;

/// Runs the command that the process's arguments name, and returns its exit status.
pub fn run() -> std::process::ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == hardware::GUARDIAN)
    {
        return hardware::run_guardian();
    }
    cli::run()
}
