//! What the process that owns the hardware does about signals.

use std::io;
use std::sync::Arc;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use super::host::Host;
use crate::base::sync::spawn;
use crate::commands::{Command, RequestContext};
use crate::policy::{Role, Sender};

/// From here on, no signal that can be caught ends or freezes the process with an output on.
pub fn handle(host: &Arc<Host>) -> io::Result<()> {
    let _inside = host.reactor.enter();
    for kind in [
        Signal::TERM,
        Signal::INT,
        Signal::QUIT,
        Signal::HUP,
        Signal::TSTP,
        Signal::XFSZ,
    ] {
        let mut arrivals = signal(SignalKind::from_raw(kind.as_raw()))?;
        let owner = host.clone();
        host.reactor.spawn(async move {
            while arrivals.recv().await.is_some() {
                react(&owner, kind);
            }
        });
    }
    Ok(())
}

fn react(host: &Host, signal: Signal) {
    match signal {
        Signal::TSTP => {
            log::warn!("not suspended, as that would freeze the timers; Ctrl-C ends Pinward")
        }
        // The write that went over a limit on file size fails, and is reported like a full disk.
        Signal::XFSZ => {}
        Signal::HUP if host.is_daemon => {
            let executor = host.executor.clone();
            // Only the daemon's own user or root can send a signal.
            let mut context =
                RequestContext::for_command(Sender::new("system", Some("SIGHUP"), Role::Owner));
            if let Err(error) = spawn("reload", move || {
                drop(executor.execute(&mut context, &Command::Reload))
            }) {
                log::warn!("the config was not reloaded: {error}");
            }
        }
        // A second Ctrl-C. The outputs are safe since the first, and whatever holds up the end has had its chance.
        Signal::INT if host.closing.check().is_err() => std::process::exit(1),
        _ => host.begin_closing(),
    }
}
