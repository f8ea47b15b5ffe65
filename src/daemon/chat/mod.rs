//! The daemon's side of the chat services: starting them, `/restart` and `/config`.

mod config;

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, getpid, kill_process};

use super::Failure;
use super::registry::Extras;
use super::run::AFTER_CLOSING;
use super::settings::{CONFIG, PIN_MAP, Settings};
use crate::channels::chat::{self, Admin, ChatService};
use crate::config::{ConfigError, Home, Section};

pub fn add(
    service: &ChatService,
    root: &Section,
    home: &Home,
    extras: &mut Extras,
) -> Result<(), ConfigError> {
    extras.channels.extend(chat::read(
        service,
        root,
        home,
        Admin {
            restart,
            config: config::run,
        },
    )?);
    Ok(())
}

fn restart(home: &Home, say: &dyn Fn(&str)) -> Result<(), String> {
    // Whoever asks is far from the board, and could not mend it.
    Settings::load(home).map_err(|error| {
        format!("Pinward was not restarted, as it would not start again: {error}")
    })?;
    if !home.file(CONFIG).exists() && home.file(PIN_MAP).exists() {
        return Err("Pinward was not restarted, as its config is missing; put it back".into());
    }
    say("Restarting. The outputs go to their safe state.");
    let _ = AFTER_CLOSING.set(start_again);
    kill_process(getpid(), Signal::TERM)
        .map_err(|error| format!("Pinward was not restarted: {error}"))
}

/// Returns only if this process did not become the new one.
fn start_again() -> Failure {
    // systemd has been told that this process is stopping, and would kill whatever took its place.
    if std::env::var_os("NOTIFY_SOCKET").is_some() {
        return Failure::Other("ended for /restart; the service manager starts it again".into());
    }
    log::logger().flush();
    // The kernel's name for a program that an upgrade has replaced.
    let program = std::env::current_exe()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(" (deleted)", "");
    let error = Command::new(&program)
        .args(std::env::args_os().skip(1))
        .exec();
    Failure::Other(format!("{program} could not be started again: {error}"))
}
