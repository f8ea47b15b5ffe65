//! Pinward is an AI agent for small Linux boards.
//!
//! Its interface is the `pinward` command, its config and its MQTT topics; the library only starts it.
//! `docs/architecture.md` describes the modules.

mod agent;
mod app;
mod automation;
mod base;
mod channels;
mod cli;
mod config;
mod devices;
mod gate;
mod hardware;
mod language;
mod memory;
mod net;
mod policy;
mod providers;
mod store;
mod tools;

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
