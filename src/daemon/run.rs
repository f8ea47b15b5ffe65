//! `daemon`.

use std::sync::OnceLock;

use super::access::{Access, deliver};
use super::host::Host;
use super::settings::Settings;
use super::{Command, Failure};
use crate::config::Home;
use crate::messages::Words;

/// What a restart does once the outputs are safe and all is saved.
pub static AFTER_CLOSING: OnceLock<fn() -> Failure> = OnceLock::new();

pub fn run_daemon(home: &Home) -> Result<(), Failure> {
    let settings = Settings::load(home)?;
    let folder = match deliver(home, &Command::Status, &drop)? {
        Access::Lock(folder) => folder,
        Access::Served(status) => {
            let (home, pid) = (home.folder().display(), &status.json["pid"]);
            return Err(Failure::Other(format!(
                "another pinward (pid {pid}) is already running in {home} and holds the lock; end it first"
            )));
        }
    };
    let host = Host::start(home, folder, settings, true)?;
    let gate = &host.agent.controls.gate;
    if let Some(notice) = host.notice() {
        log::info!("{notice}");
    }
    if gate.is_stopped() {
        log::warn!("the emergency stop is on; lift it with `pinward estop resume`");
    }
    let wiring = gate.wiring();
    let (version, board) = (
        env!("CARGO_PKG_VERSION"),
        wiring.controllers.first().map_or("", |own| &own.board.name),
    );
    log::info!(
        "Pinward {version} is running as node {} on board {board}, with {}",
        host.node(),
        crate::base::text::counted(gate.devices().len(), "device")
    );
    host.closing.wait();
    let unconfirmed = gate
        .unconfirmed(&|_| true)
        .iter()
        .map(Words::words)
        .collect::<Vec<_>>();
    host.close();
    match unconfirmed.is_empty() {
        true => log::info!("stopped, with all outputs safe"),
        false => log::warn!("stopped; NOT confirmed safe: {}", unconfirmed.join(", ")),
    }
    if let Some(fault) = host.fault.get() {
        return Err(Failure::Other(fault.clone()));
    }
    AFTER_CLOSING
        .get()
        .map_or(Ok(()), |start_again| Err(start_again()))
}
