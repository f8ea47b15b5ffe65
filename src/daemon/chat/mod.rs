//! `/restart` and `/config`, which only a chat service has: a terminal has a shell beside it.

mod config;

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value as Json;

use super::host::{Ending, Host};
use super::settings::Settings;
use super::{CONFIG, Failure, PIN_MAP};
use crate::base::message::{Outcome, Progress};
use crate::commands::RequestContext;

pub fn configure(host: &Host, words: &str) -> Result<Outcome, String> {
    Ok(Outcome::done(config::run(host, words)?, Json::Null))
}

pub fn restart(host: &Host, context: &RequestContext) -> Result<Outcome, String> {
    let home = &host.home;
    // Whoever asks is far from the board, and could not mend it.
    Settings::load(home).map_err(|error| {
        format!("Pinward was not restarted, as it would not start again: {error}")
    })?;
    if !home.file(CONFIG).exists() && home.file(PIN_MAP).exists() {
        return Err("Pinward was not restarted, as its config is missing; put it back".into());
    }
    // This is said first, because the chat's connection ends with the process.
    context.report_progress(Progress::Notice(
        "Restarting. The outputs go to their safe state.".into(),
    ));
    host.end_because(Ending::Restart);
    Ok(Outcome::done("/restart", Json::Null))
}

/// For when the outputs are safe and all is saved. It returns only if this process did not become the new one.
pub fn start_again() -> Failure {
    // systemd has been told that this process is stopping, and would kill whatever took its place.
    if std::env::var_os("NOTIFY_SOCKET").is_some() {
        return Failure::Other("ended for /restart; the service manager starts it again".into());
    }
    log::logger().flush();
    // " (deleted)" is what the kernel adds to the name of a program that an upgrade has replaced.
    let program = std::env::current_exe()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(" (deleted)", "");
    let error = Command::new(&program)
        .args(std::env::args_os().skip(1))
        .exec();
    Failure::Other(format!("{program} could not be started again: {error}"))
}
