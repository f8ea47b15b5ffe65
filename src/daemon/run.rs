//! `pinward daemon`.

use super::access::{Access, deliver};
use super::host::Ending;
use super::settings::Settings;
use super::{Failure, start};
use crate::base::text::counted;
use crate::channels::control::Request;
use crate::commands::Command;
use crate::config::Home;
use crate::messages::Words;

/// Runs until a signal or a fault ends it.
pub fn run_daemon(home: &Home) -> Result<(), Failure> {
    let settings = Settings::load(home)?;
    let folder = match deliver(home, &Request::Run(Command::Status), &drop)? {
        Access::Lock(folder) => folder,
        Access::Served(status) => {
            let (home, pid) = (home.folder().display(), &status.json["pid"]);
            return Err(Failure::Other(format!(
                "another pinward (pid {pid}) is already running in {home} and holds the lock; end it first"
            )));
        }
    };
    let host = start::start(home, folder, settings, true)?;
    let gate = &host.gate;
    if let Some(notice) = host.handler.notice() {
        log::info!("{notice}");
    }
    if gate.is_stopped() {
        log::warn!("the emergency stop is on; lift it with `pinward estop resume`");
    }
    log::info!(
        "Pinward {} is running as node {} on board {}, with {}",
        env!("CARGO_PKG_VERSION"),
        host.identity().node,
        gate.wiring()
            .controllers
            .first()
            .map_or("", |own| &own.board.name),
        counted(gate.devices().len(), "device")
    );
    host.closing.wait();
    let unconfirmed: Vec<String> = gate
        .unconfirmed(&|_| true)
        .iter()
        .map(Words::words)
        .collect();
    host.close();
    if unconfirmed.is_empty() {
        log::info!("stopped, with all outputs safe");
    } else {
        log::warn!("stopped; NOT confirmed safe: {}", unconfirmed.join(", "));
    }
    match host.ending.get() {
        None => Ok(()),
        Some(Ending::Fault(fault)) => Err(Failure::Other(fault.clone())),
        #[cfg(feature = "chat")]
        Some(Ending::Restart) => Err(super::chat::start_again()),
    }
}
