//! File descriptors that are kept back, so that a daemon which has run out can still take an emergency stop.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use rustix::event::{EventfdFlags, eventfd};

use crate::base::sync::lock;

/// For a few connections, and for the file that holds the latch.
const KEPT: usize = 4;
/// For the runtime, the control sockets, the database, the reserve and a channel or two.
const NEEDED_AT_START: usize = 24;
pub const REMEDY: &str =
    "raise the limit on open files (`ulimit -n`, or the service's LimitNOFILE)";

/// Each is a file of its own, so that closing it also helps when the whole system has run out.
fn placeholder() -> io::Result<OwnedFd> {
    Ok(eventfd(0, EventfdFlags::CLOEXEC)?)
}

/// Fails if a daemon would run out of descriptors as it starts.
pub fn check_room() -> Result<(), String> {
    let opened: io::Result<Vec<_>> = (0..NEEDED_AT_START).map(|_| placeholder()).collect();
    opened
        .map(drop)
        .map_err(|error| format!("the daemon could not take an emergency stop: {error}; {REMEDY}"))
}

/// The descriptors that are kept back.
#[derive(Default)]
pub struct Reserve(Mutex<Vec<OwnedFd>>);

impl Reserve {
    /// Takes back what was given up. False if the process is short of descriptors.
    pub fn fill(&self) -> bool {
        let mut kept = lock(&self.0);
        let missing = KEPT.saturating_sub(kept.len());
        kept.extend((0..missing).map_while(|_| placeholder().ok()));
        kept.len() == KEPT
    }

    /// Frees them all for other use.
    pub fn give_up(&self) {
        lock(&self.0).clear();
    }
}
