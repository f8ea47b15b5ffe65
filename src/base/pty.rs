//! The far end of a serial port, for tests of faults that no real board shows on demand.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A pseudo-terminal that stands for a board. Dropping it is like pulling the cable.
pub struct Pty {
    master: File,
    pub path: PathBuf,
}

impl Pty {
    pub fn new() -> Self {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        fcntl_setfl(&master, OFlags::NONBLOCK).unwrap();
        let mut settings = tcgetattr(&master).unwrap();
        settings.make_raw();
        tcsetattr(&master, OptionalActions::Now, &settings).unwrap();
        let path = PathBuf::from(ptsname(&master, Vec::new()).unwrap().into_string().unwrap());
        // After a first close, a hang-up means that nobody has it open.
        drop(
            open(
                &path,
                OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            )
            .unwrap(),
        );
        Self {
            master: master.into(),
            path,
        }
    }

    /// What the host has sent, after a short wait for it; `None` while the port is closed.
    pub fn read(&self) -> Option<Vec<u8>> {
        let _ = poll(
            &mut [PollFd::new(&self.master, PollFlags::IN)],
            Timespec::try_from(POLL_INTERVAL).ok().as_ref(),
        );
        let mut buffer = [0; 1024];
        match (&self.master).read(&mut buffer) {
            Ok(count) => Some(buffer[..count].into()),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Some(Vec::new()),
            Err(_) => {
                std::thread::sleep(POLL_INTERVAL);
                None
            }
        }
    }

    /// Returns how many bytes there was room for.
    pub fn write(&self, bytes: &[u8]) -> usize {
        (&self.master).write(bytes).unwrap_or(0)
    }
}
