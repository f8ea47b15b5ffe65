//! A serial port that never blocks past a deadline, and whose errors name the remedy.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use serialport::{ClearBuffer, SerialPort, TTYPort};

/// How long a port may take no bytes at all before a write fails.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// An open serial port: raw, 8N1, without flow control, and closed to other programs.
pub struct Port(TTYPort);

impl Port {
    /// Opening raises DTR, which resets most Arduinos. A missing port is `NotFound`, and a busy one `ResourceBusy`.
    pub fn open(path: &Path, baud: u32) -> io::Result<Self> {
        // Opening is not harmless for every kind of file, so look first.
        let found =
            fs::metadata(path).map_err(|error| explain(path, error.kind(), &error.to_string()))?;
        if !found.file_type().is_char_device() {
            return Err(explain(path, ErrorKind::InvalidInput, "it is not a device"));
        }
        let port = serialport::new(path.to_string_lossy(), baud)
            .open_native()
            .map_err(|error| {
                let kind = match error.kind {
                    serialport::ErrorKind::NoDevice => ErrorKind::ResourceBusy,
                    serialport::ErrorKind::Io(kind) => kind,
                    _ => ErrorKind::Other,
                };
                explain(path, kind, &error.description)
            })?;
        fcntl(port.as_raw_fd(), FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let port = Self(port);
        port.discard_input();
        Ok(port)
    }

    /// What has arrived by `until`: 0 bytes if nothing has, or if one of `wake` became readable first.
    pub fn read(
        &mut self,
        buffer: &mut [u8],
        until: Option<Instant>,
        wake: &[BorrowedFd],
    ) -> io::Result<usize> {
        wait(Some((self.0.as_raw_fd(), PollFlags::POLLIN)), wake, until);
        match self.0.read(buffer) {
            // An unplugged adapter reads as the end of a file, for ever.
            Ok(0) => Err(ErrorKind::BrokenPipe.into()),
            Err(error) if is_not_yet(&error) => Ok(0),
            read => read,
        }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let mut until = Instant::now() + WRITE_TIMEOUT;
        while !bytes.is_empty() {
            match self.0.write(bytes) {
                Ok(0) => return Err(ErrorKind::BrokenPipe.into()),
                Ok(count) => {
                    bytes = bytes.get(count..).unwrap_or_default();
                    until = Instant::now() + WRITE_TIMEOUT;
                }
                Err(error) if is_not_yet(&error) && Instant::now() < until => {
                    wait(
                        Some((self.0.as_raw_fd(), PollFlags::POLLOUT)),
                        &[],
                        Some(until),
                    );
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// As [`Self::read`] with no deadline, but it also returns when the port has taken some of `unsent`, and removes
    /// that. So a slow or stalled output never keeps the input waiting.
    pub fn exchange(
        &mut self,
        unsent: &mut Vec<u8>,
        buffer: &mut [u8],
        wake: &[BorrowedFd],
    ) -> io::Result<usize> {
        let writing = if unsent.is_empty() {
            PollFlags::empty()
        } else {
            PollFlags::POLLOUT
        };
        wait(
            Some((self.0.as_raw_fd(), PollFlags::POLLIN | writing)),
            wake,
            None,
        );
        match self.0.write(unsent) {
            Err(error) if is_not_yet(&error) => {}
            written => drop(unsent.drain(..written?)),
        }
        self.read(buffer, Some(Instant::now()), &[])
    }

    pub fn discard_input(&self) {
        // A port that is gone says so at the next read.
        let _ = self.0.clear(ClearBuffer::Input);
    }

    /// Sets DTR and RTS, one of which is wired to an Arduino's reset. False if the port has neither, like a pty.
    pub fn set_reset_lines(&mut self, raised: bool) -> bool {
        let has_dtr = self.0.write_data_terminal_ready(raised).is_ok();
        let has_rts = self.0.write_request_to_send(raised).is_ok();
        has_dtr || has_rts
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // Otherwise closing waits up to 30 s for bytes that a stuck adapter never sends. A pty reports none.
        if self.0.bytes_to_write().is_ok_and(|unsent| unsent > 0) {
            let _ = self.0.clear(ClearBuffer::Output);
        }
    }
}

fn is_not_yet(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::TimedOut | ErrorKind::WouldBlock | ErrorKind::Interrupted
    )
}

/// Sleeps until one of `wake` is readable, or until `until`.
pub fn sleep(wake: &[BorrowedFd], until: Option<Instant>) {
    wait(None, wake, until);
}

fn wait(port: Option<(RawFd, PollFlags)>, wake: &[BorrowedFd], until: Option<Instant>) {
    let wake = wake.iter().map(|fd| (fd.as_raw_fd(), PollFlags::POLLIN));
    let mut watched: Vec<_> = port
        .into_iter()
        .chain(wake)
        .map(|(fd, flags)| PollFd::new(fd, flags))
        .collect();
    // Rounded up, or the last millisecond would be spent spinning.
    let millis = |until: Instant| {
        until
            .saturating_duration_since(Instant::now())
            .as_micros()
            .div_ceil(1000)
    };
    let timeout = || until.map_or(-1, |until| millis(until).try_into().unwrap_or(i32::MAX));
    while poll(&mut watched, timeout()) == Err(Errno::EINTR) {}
}

fn explain(path: &Path, kind: ErrorKind, detail: &str) -> io::Error {
    const LIST: &str = "`pinward hardware discover` lists the ports";
    let name = path.display();
    let message = match kind {
        ErrorKind::NotFound => {
            format!("{name} does not exist; plug the board in, or check the path ({LIST})")
        }
        ErrorKind::ResourceBusy => {
            format!("{name} is busy; close the program that has it open, like a serial monitor")
        }
        ErrorKind::PermissionDenied => return super::access::explain(path, kind.into()),
        _ => format!("cannot use {name} as a serial port: {detail}; check the path ({LIST})"),
    };
    io::Error::new(kind, message)
}

#[cfg(test)]
mod tests {
    use super::super::pty::Pty;
    use super::*;

    fn refusal(path: &Path) -> String {
        Port::open(path, 9600).err().unwrap().to_string()
    }

    #[test]
    fn a_port_that_is_missing_busy_or_no_port_at_all_says_what_to_do() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("port");
        assert!(refusal(&path).contains("does not exist; plug the board in"));
        fs::write(&path, "").unwrap();
        assert!(refusal(&path).contains("not a device; check the path"));

        let pty = Pty::new();
        let holder = Port::open(&pty.path, 9600).unwrap();
        assert!(refusal(&pty.path).contains("is busy; close the program"));
        drop(holder);
    }

    #[test]
    fn a_write_that_nobody_reads_fails_and_does_not_hang() {
        let pty = Pty::new();
        let error = Port::open(&pty.path, 9600)
            .unwrap()
            .write(&vec![b'x'; 1 << 20])
            .unwrap_err();
        assert!(is_not_yet(&error), "{error}");
    }
}
