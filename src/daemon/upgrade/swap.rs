//! Putting a new program in place of this one, and the old one back if the daemon does not come up on it.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::{FlockOperation, flock};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use super::release::Release;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::channels::control;
use crate::config::Home;

const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// Where a daemon that no service manager runs has its log after an upgrade.
const LOG: &str = "daemon.log";

pub struct Swap<'a> {
    pub home: &'a Home,
    pub program: PathBuf,
    /// For a daemon to end, and for the next to be ready.
    pub patience: Duration,
    /// How long the new one must then stay up.
    pub settle: Duration,
}

/// The daemon that ran at the beginning.
struct Daemon {
    pid: i32,
    is_service: bool,
    /// Its keys may be in there.
    environment: Vec<u8>,
}

fn within(limit: Duration, holds: &mut dyn FnMut() -> bool) -> bool {
    let end = Moment::now() + limit;
    while !holds() {
        if Moment::now() > end {
            return false;
        }
        std::thread::sleep(LOOK_AGAIN);
    }
    true
}

/// A dropped connection or Ctrl-C must not leave an unproven program in place. The handlers outlast their streams.
fn ignore_signals() -> std::io::Result<()> {
    let reactor = crate::daemon::reactor::start()?;
    let _inside = reactor.enter();
    signal(SignalKind::hangup())
        .and(signal(SignalKind::interrupt()))
        .map(drop)
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    [path.as_os_str(), suffix.as_ref()]
        .join(OsStr::new(""))
        .into()
}

impl Swap<'_> {
    /// How it ended, in words.
    pub fn run(&self, release: &Release) -> Result<String, String> {
        let (new, old) = (
            suffixed(&self.program, ".new"),
            suffixed(&self.program, ".old"),
        );
        let folder = File::open(self.program.parent().unwrap_or(Path::new("/")))
            .map_err(|error| error.to_string())?;
        flock(&folder, FlockOperation::NonBlockingLockExclusive)
            .map_err(|_| "another upgrade is at work; wait for it")?;
        let daemon = self.prepare(release, &new, &old).map_err(|problem| {
            let _ = fs::remove_file(&new);
            format!("{problem}. Nothing was changed")
        })?;
        let _ = folder.sync_all();
        let Some(daemon) = daemon else {
            return Ok("No daemon is running, so it was not tried as one".into());
        };
        let Err(problem) = self.restart(&daemon, Some(daemon.pid)) else {
            let log = format!(", and logs to {}", self.home.file(LOG).display());
            return Ok(format!(
                "The daemon runs it{}",
                if daemon.is_service { "" } else { &log }
            ));
        };
        fs::rename(&old, &self.program).map_err(|error| {
            format!(
                "{problem}, and {} could NOT be put back: {error}; do that by hand",
                old.display()
            )
        })?;
        let _ = folder.sync_all();
        // A service manager may have given up. If no daemon comes up, nothing else would claim the outputs.
        let is_back = self.restart(&daemon, self.ready()).is_ok()
            || daemon.is_service && self.succeeds(&self.program, &["service", "install"]);
        if !is_back {
            self.succeeds(&self.program, &["safe"]);
        }
        let verdict = if is_back {
            "is running again"
        } else {
            "does NOT come up either; check the board now"
        };
        Err(format!(
            "{problem}. It was rolled back, and the old program {verdict}"
        ))
    }

    /// Ends with the new program in place. It lies beside the old, as only a rename within a file system is atomic.
    fn prepare(&self, release: &Release, new: &Path, old: &Path) -> Result<Option<Daemon>, String> {
        let unwritable = |error| {
            let (program, home) = (self.program.display(), self.home.folder().display());
            format!(
                "{program} cannot be replaced: {error}; try `sudo pinward --home {home} self-upgrade --key KEY`"
            )
        };
        let _ = fs::remove_file(new);
        let mut file = File::create_new(new).map_err(unwritable)?;
        release.fetch_into(&mut file)?;
        file.set_permissions(self.program.metadata().map_err(unwritable)?.permissions())
            .map_err(unwritable)?;
        drop(file);
        if !self.succeeds(new, &["--version"]) {
            return Err("the new program does not run on this board".into());
        }
        let daemon = self.ready().map(|pid| self.describe(pid)).transpose()?;
        ignore_signals().map_err(|error| error.to_string())?;
        let _ = fs::remove_file(old);
        fs::hard_link(&self.program, old)
            .or_else(|_| fs::copy(&self.program, old).map(drop))
            .map_err(unwritable)?;
        fs::rename(new, &self.program).map_err(unwritable)?;
        Ok(daemon)
    }

    fn describe(&self, pid: i32) -> Result<Daemon, String> {
        let file = |name| PathBuf::from(format!("/proc/{pid}/{name}"));
        let words = fs::read(file("cmdline")).unwrap_or_default();
        let is_service = words
            .split(|byte| *byte == 0)
            .any(|word| word == b"--service");
        if pid == 1 {
            return Err("the daemon is a container's own process; replace its image".into());
        }
        if let Some(other) = file("exe")
            .read_link()
            .ok()
            .filter(|its| *its != self.program && its.exists())
        {
            return Err(format!(
                "the daemon runs {}; upgrade with that one",
                other.display()
            ));
        }
        if !is_service
            && file("")
                .metadata()
                .is_ok_and(|it| it.uid() != geteuid().as_raw())
        {
            return Err("the daemon is another user's, and no service; stop it first".into());
        }
        Ok(Daemon {
            pid,
            is_service,
            environment: fs::read(file("environ")).unwrap_or_default(),
        })
    }

    fn command(&self, program: &Path, words: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .arg("--home")
            .arg(self.home.folder())
            .args(words)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        command
    }

    fn succeeds(&self, program: &Path, words: &[&str]) -> bool {
        let Ok(mut child) = self.command(program, words).stderr(Stdio::null()).spawn() else {
            return false;
        };
        within(self.patience, &mut || {
            child.try_wait().is_ok_and(|status| status.is_some())
        });
        let _ = child.kill();
        child.wait().is_ok_and(|status| status.success())
    }

    /// The pid of the daemon, if one is ready.
    fn ready(&self) -> Option<i32> {
        let status = control::call(
            self.home,
            &control::Request::Run(crate::commands::Command::Status),
            self.patience,
            &drop,
        )
        .ok()??
        .json;
        status["pid"]
            .as_i64()
            .filter(|_| status["daemon"] == true)?
            .try_into()
            .ok()
    }

    /// Ends the daemon `running`, which makes the outputs safe, and sees the next one come up and stay up.
    fn restart(&self, daemon: &Daemon, running: Option<i32>) -> Result<(), String> {
        if let Some(pid) = running {
            Pid::from_raw(pid).map(|pid| kill_process(pid, Signal::TERM));
            // A process that has ended and is not yet reaped has no command line.
            within(self.patience, &mut || {
                fs::read(format!("/proc/{pid}/cmdline"))
                    .unwrap_or_default()
                    .is_empty()
            });
        }
        let mut child = (!daemon.is_service)
            .then(|| self.start(daemon))
            .transpose()?;
        let (mut pid, mut has_ended) = (None, || {
            child
                .as_mut()
                .is_some_and(|child| child.try_wait().is_ok_and(|status| status.is_some()))
        });
        within(self.patience, &mut || {
            pid = self.ready().filter(|pid| Some(*pid) != running);
            pid.is_some() || has_ended()
        });
        // One that crashes under a service manager comes back with another pid.
        let problem = match pid {
            Some(_) if !within(self.settle, &mut has_ended) && self.ready() == pid => return Ok(()),
            Some(_) => format!("the new daemon did not stay up for {}", show(self.settle)),
            None => format!(
                "the new daemon did not come up within {}",
                show(self.patience)
            ),
        };
        child.map(|mut child| child.kill().and_then(|()| child.wait()));
        Err(problem)
    }

    fn start(&self, daemon: &Daemon) -> Result<Child, String> {
        let mut command = self.command(&self.program, &["daemon"]);
        for variable in daemon.environment.split(|byte| *byte == 0) {
            let mut parts = variable
                .splitn(2, |byte| *byte == b'=')
                .map(OsStr::from_bytes);
            command.envs(parts.next().zip(parts.next()));
        }
        let log = OpenOptions::new()
            .append(true)
            .create(true)
            .open(self.home.file(LOG));
        command
            .stderr(log.map_or(Stdio::null(), Stdio::from))
            .process_group(0);
        command
            .spawn()
            .map_err(|error| format!("the daemon could not be started: {error}"))
    }
}
