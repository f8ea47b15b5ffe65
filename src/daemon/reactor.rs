//! The one thread that waits on sockets and signals.

use std::io;
use std::sync::Arc;

use rustix::process::Signal;
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};

use super::host::Host;
use crate::base::access::explain_epoll;
use crate::base::sync::spawn;

pub fn start() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(explain_epoll)?;
    let handle = runtime.handle().clone();
    spawn("reactor", move || runtime.block_on(std::future::pending()))?;
    Ok(handle)
}

/// From here on, no signal that can be caught ends or freezes the process with an output on.
pub fn handle_signals(host: &Arc<Host>) -> io::Result<()> {
    let _inside = host.reactor.enter();
    for kind in [
        Signal::TERM,
        Signal::INT,
        Signal::QUIT,
        Signal::HUP,
        Signal::TSTP,
        Signal::XFSZ,
    ] {
        let (mut arrivals, owner) = (signal(SignalKind::from_raw(kind.as_raw()))?, host.clone());
        host.reactor.spawn(async move {
            while arrivals.recv().await.is_some() {
                match kind {
                    Signal::TSTP => log::warn!(
                        "not suspended, as that would freeze the timers; Ctrl-C ends Pinward"
                    ),
                    // The write that went over a limit on file size fails, and is reported like a full disk.
                    Signal::XFSZ => {}
                    Signal::HUP if owner.is_daemon => {
                        let host = owner.clone();
                        if let Err(error) = spawn("reload", move || drop(super::reload::run(&host)))
                        {
                            log::warn!("the config was not reloaded: {error}");
                        }
                    }
                    // The outputs are safe since the first one, and whatever holds up the end has had its chance.
                    Signal::INT if owner.closing.check().is_err() => std::process::exit(1),
                    _ => owner.begin_closing(),
                }
            }
        });
    }
    Ok(())
}
