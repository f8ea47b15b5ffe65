//! The board's watchdog and systemd's.
//!
//! They restart a daemon that hangs, and the board's is all that ends a run on its own pins when the kernel hangs. They
//! are fed only after the gate has shown that it still works.

use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::base::access::explain;
use crate::base::cancel::Cancel;
use crate::base::duration::show;
use crate::base::sync::{lock, spawn};

/// How often a watchdog is fed within its timeout, so that one feed may be late or missed on a busy board.
const FEEDS: u32 = 3;

/// The board's watchdog, as the config gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchdogSettings {
    pub path: PathBuf,
    /// Rounded up to whole seconds. With none, the driver's own is kept.
    pub timeout: Option<Duration>,
}

/// Feeds the board's watchdog and systemd's. Dropping it disarms nothing: only [`Self::disarm`] does.
pub struct Watchdogs(Arc<Feeder>);

struct Feeder {
    board: Mutex<Option<watchdog_device::Watchdog>>,
    systemd: Option<Systemd>,
    ended: Cancel,
}

impl Watchdogs {
    /// Arms the board's watchdog, if there are `settings`, and feeds it and systemd's for as long as `progress` returns
    /// true. If `progress` blocks, they are not fed. With neither watchdog there is no thread, and it is never called.
    pub fn start(
        settings: Option<&WatchdogSettings>,
        progress: impl Fn() -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let systemd = Systemd::find(|name| std::env::var_os(name), std::process::id())?;
        Self::start_with(settings, systemd, Box::new(progress))
    }

    fn start_with(
        settings: Option<&WatchdogSettings>,
        systemd: Option<Systemd>,
        progress: Box<dyn Fn() -> bool + Send>,
    ) -> io::Result<Self> {
        let (board, timeout) = settings.map(arm).transpose()?.unzip();
        let shortest = timeout
            .into_iter()
            .chain(systemd.as_ref().and_then(|systemd| systemd.timeout))
            .min();
        let watchdogs = Self(Arc::new(Feeder {
            board: Mutex::new(board),
            systemd,
            ended: Cancel::default(),
        }));
        if let Some(shortest) = shortest {
            let feeder = watchdogs.0.clone();
            spawn("watchdog", move || feeder.keep(shortest / FEEDS, &progress))
                .inspect_err(|_| watchdogs.disarm())?;
        }
        Ok(watchdogs)
    }

    /// Tells systemd that the outputs are safe and commands are being taken.
    pub fn ready(&self) {
        self.0.notify("READY=1");
    }

    /// Tells systemd that a stop has begun. The watchdogs stay armed, in case it hangs.
    pub fn stopping(&self) {
        self.0.notify("STOPPING=1");
    }

    /// For a clean stop only, once the outputs are safe. After any other end, the board reboots unless the daemon is
    /// back within the timeout.
    pub fn disarm(&self) {
        self.0.ended.cancel();
        if let Some(Err(error)) = lock(&self.0.board)
            .take()
            .map(|mut board| board.magic_close())
        {
            log::error!("the watchdog could not be stopped, so the board will reboot: {error}");
        }
    }
}

impl Feeder {
    /// Feeds the watchdogs at each `interval` until they are disarmed.
    fn keep(&self, interval: Duration, progress: &dyn Fn() -> bool) {
        let mut fed = true;
        loop {
            let problem = if progress() {
                self.feed().err()
            } else {
                Some("the gate makes no progress".into())
            };
            if let Some(problem) = problem.as_ref().filter(|_| fed) {
                log::error!("the watchdog is not being fed: {problem}");
            }
            fed = problem.is_none();
            if self.ended.sleep(interval).is_err() {
                return;
            }
        }
    }

    fn feed(&self) -> Result<(), String> {
        if self
            .systemd
            .as_ref()
            .is_some_and(|systemd| systemd.timeout.is_some())
        {
            self.notify("WATCHDOG=1");
        }
        lock(&self.board).as_mut().map_or(Ok(()), |board| {
            board.keep_alive().map_err(|errno| os_error(errno as i32))
        })
    }

    fn notify(&self, message: &str) {
        let Some(systemd) = &self.systemd else { return };
        if let Err(error) = systemd
            .socket
            .send_to_addr(message.as_bytes(), &systemd.address)
        {
            log::warn!("systemd was not told {message}: {error}");
        }
    }
}

/// Opening the device starts it. Returns it with the timeout that it really has.
fn arm(settings: &WatchdogSettings) -> io::Result<(watchdog_device::Watchdog, Duration)> {
    let name = settings.path.display();
    let mut board = open(&settings.path)?;
    let seconds = match settings.timeout {
        Some(timeout) => board
            .set_timeout(timeout.as_secs_f64().ceil().max(1.0) as i32)
            .map_err(|errno| {
                let remedy = "try a shorter one, or leave it out";
                format!(
                    "{name} refuses a timeout of {}: {}; {remedy}",
                    show(timeout),
                    os_error(errno as i32)
                )
            }),
        // An old driver that cannot say is fed as often as any could need.
        None => Ok(board.get_timeout().unwrap_or(1)),
    };
    match seconds {
        Ok(seconds) => {
            let timeout = Duration::from_secs(seconds.max(1).unsigned_abs().into());
            log::info!(
                "{name} reboots the board if the gate is stuck for {}",
                show(timeout)
            );
            Ok((board, timeout))
        }
        Err(text) => {
            // Disarm it, or a mistake in the config would reboot the board at every start.
            let _ = board.magic_close();
            Err(io::Error::new(io::ErrorKind::InvalidInput, text))
        }
    }
}

fn open(path: &Path) -> io::Result<watchdog_device::Watchdog> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let opened = match real
        .to_str()
        .and_then(|path| path.strip_prefix("/dev/watchdog"))
        .map(|n| (n, n.parse()))
    {
        Some(("", _)) => watchdog_device::Watchdog::new(),
        Some((_, Ok(number))) => watchdog_device::Watchdog::new_by_id(number),
        _ => {
            let text = format!(
                "{} is not a watchdog; use /dev/watchdog, or one like /dev/watchdog1",
                path.display()
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, text));
        }
    };
    opened.map_err(|error| {
        let problem = match error.kind() {
            io::ErrorKind::NotFound => {
                "does not exist; load the board's watchdog driver, or enable it in the device tree"
            }
            io::ErrorKind::ResourceBusy => {
                "is held by another program; stop the watchdog service, or unset RuntimeWatchdogSec in systemd's config"
            }
            _ => return explain(path, error),
        };
        io::Error::new(error.kind(), format!("{} {problem}", path.display()))
    })
}

fn os_error(number: i32) -> String {
    io::Error::from_raw_os_error(number).to_string()
}

struct Systemd {
    socket: UnixDatagram,
    address: SocketAddr,
    /// The unit's `WatchdogSec`, if it has one and it is meant for this process.
    timeout: Option<Duration>,
}

impl Systemd {
    fn find(variable: impl Fn(&str) -> Option<OsString>, pid: u32) -> io::Result<Option<Self>> {
        let Some(name) = variable("NOTIFY_SOCKET").filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let address = match name.as_encoded_bytes() {
            [b'@', rest @ ..] => SocketAddr::from_abstract_name(rest),
            [b'/', ..] => SocketAddr::from_pathname(&name),
            _ => Err(io::Error::other("it starts with neither / nor @")),
        };
        let address = address.map_err(|error| {
            io::Error::other(format!(
                "NOTIFY_SOCKET names no Unix socket: {error}; unset it, or let systemd set it"
            ))
        })?;
        let socket = UnixDatagram::unbound()?;
        // A service manager that has stopped reading must not keep the board's watchdog from being fed.
        socket.set_nonblocking(true)?;
        let number = |text: OsString| text.to_str()?.parse::<u64>().ok();
        let ours = variable("WATCHDOG_PID").is_none_or(|text| number(text) == Some(pid.into()));
        let microseconds = variable("WATCHDOG_USEC")
            .and_then(number)
            .filter(|&count| ours && count > 0);
        Ok(Some(Self {
            socket,
            address,
            timeout: microseconds.map(Duration::from_micros),
        }))
    }
}

#[cfg(test)]
mod tests;
