//! Finding the process that owns the hardware, or the lock that makes this one its owner.

use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::fs::{FlockOperation, flock};

use super::Failure;
use super::latch::Backstop;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Update};
use crate::channels::control::{self, Request};
use crate::config::Home;

/// How long a request with no model in it may be silent. It covers the waits for the disk, and for a microcontroller to connect.
const PATIENCE: Duration = Duration::from_secs(15);

/// What came of looking for the process that owns the hardware.
pub enum Access {
    /// No process owns the hardware, and now none can but this one.
    Lock(File),
    /// That process has run the request.
    Served(Outcome),
}

/// Sends `request` to the process that owns the hardware, if there is one. A process that holds the lock and takes no command is starting,
/// ending or running one short command, so this waits for it.
pub fn deliver(
    home: &Home,
    request: &Request,
    progress: &dyn Fn(Update),
) -> Result<Access, Failure> {
    let unusable = |error: io::Error| {
        Failure::Other(format!(
            "{} cannot be used: {error}; check it, or pass --home",
            home.folder().display()
        ))
    };
    // The folder itself is the lock, which works when it is read-only and cannot be deleted by mistake.
    let folder = std::fs::create_dir_all(home.folder())
        .and_then(|()| File::open(home.folder()))
        .map_err(unusable)?;
    let (deadline, _backstop) = (Moment::now() + PATIENCE, Backstop::behind(request, home));
    while Moment::now() < deadline {
        if let Some(outcome) =
            control::call(home, request, PATIENCE, progress).map_err(Failure::Other)?
        {
            return Ok(Access::Served(outcome));
        }
        match flock(&folder, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => return Ok(Access::Lock(folder)),
            Err(rustix::io::Errno::WOULDBLOCK) => std::thread::sleep(Duration::from_millis(10)),
            Err(error) => return Err(unusable(error.into())),
        }
    }
    let text = "another process holds the hardware and cannot be reached; run this as the daemon's user, or restart the daemon";
    Err(Failure::Other(text.into()))
}
