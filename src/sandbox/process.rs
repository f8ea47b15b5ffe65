//! A running job. Whatever it starts ends with it, and it ends with us.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::Launch;
use super::folders::PrivateFolder;
use crate::base::cancel::Cancel;
use crate::base::duration;
use crate::base::sync::{lock, spawn};

/// Leads the job's process group, and ends it when its input closes, as that does even if we are killed.
/// Its arguments are the command that stops a container.
const WARDEN: &str = "trap '' HUP INT TERM; read -r _; \"$@\"; kill -KILL 0";
/// For the last of the output. Only a process that has left the group, with no sandbox, holds a pipe for longer.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// As a shell gives it: 128 and the number, for a signal.
    Status(i32),
    Late(Duration),
    Stopped,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(out, "exit status {status}"),
            Self::Late(limit) => {
                write!(
                    out,
                    "timed out, and was killed at the time limit of {}",
                    duration::show(*limit)
                )
            }
            Self::Stopped => out.write_str("stopped"),
        }
    }
}

pub struct Ran {
    pub ending: Ending,
    pub output: String,
    pub errors: String,
    /// Whether either of them was longer.
    pub is_cut: bool,
}

impl Ran {
    /// Why it failed, in its own words if it has any.
    pub fn complaint(&self) -> String {
        let said = [self.errors.trim(), self.output.trim()]
            .into_iter()
            .find(|said| !said.is_empty());
        said.filter(|_| matches!(self.ending, Ending::Status(_)))
            .map_or_else(|| self.ending.to_string(), String::from)
    }
}

pub struct Running {
    pub child: Child,
    /// Until it is reaped, the group's id cannot pass to another process.
    warden: Option<Child>,
    stop: Option<Command>,
    _private: PrivateFolder,
}

impl Running {
    pub(super) fn start(
        launch: Launch,
        input: Stdio,
        private: PrivateFolder,
    ) -> Result<Self, String> {
        let Launch { mut command, stop } = launch;
        let mut warden = Command::new("/bin/sh");
        warden
            .args(["-c", WARDEN, "warden"])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        if let Some(stop) = &stop {
            warden.arg(stop.get_program()).args(stop.get_args());
            warden.envs(
                stop.get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
        }
        let warden = warden
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut warden = warden.map_err(|error| {
            format!("/bin/sh cannot be started: {error}; check the free memory")
        })?;
        command
            .process_group(warden.id() as i32)
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        match command.spawn() {
            Ok(child) => Ok(Self {
                child,
                warden: Some(warden),
                stop,
                _private: private,
            }),
            Err(error) => {
                let _ = warden.kill().and_then(|()| warden.wait());
                Err(format!(
                    "{} cannot be started: {error}; check that it is installed",
                    command.get_program().display()
                ))
            }
        }
    }

    /// Kills all that it started, and reaps it.
    pub fn stop(&mut self) {
        let Some(mut warden) = self.warden.take() else {
            return;
        };
        let has_ended = matches!(self.child.try_wait(), Ok(Some(_)));
        let _ = kill_process_group(Pid::from_child(&warden), Signal::KILL);
        let _ = (self.child.kill(), self.child.wait(), warden.wait());
        if let Some(mut stop) = self.stop.take().filter(|_| !has_ended) {
            let _ = stop
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status();
        }
    }

    pub(super) fn finish(mut self, limit: Duration, most: usize, cancel: &Cancel) -> Ran {
        let (reading, all_read) = mpsc::channel::<()>();
        let pipes = [
            self.child.stdout.take().map(OwnedFd::from),
            self.child.stderr.take().map(OwnedFd::from),
        ];
        let kept = pipes.map(|pipe| drain(pipe, most + 1, reading.clone()));
        drop(reading);

        let ((end, ended), pid) = (mpsc::channel(), Pid::from_child(&self.child));
        let interrupt = end.clone();
        let _ = spawn("job", move || {
            let wait = || {
                waitid(
                    WaitId::Pid(pid),
                    WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
                )
            };
            let _ = (rustix::io::retry_on_intr(wait), end.send(()));
        });
        let waited = cancel.interruptible(
            move || interrupt.send(()).unwrap_or(()),
            || ended.recv_timeout(limit),
        );
        self.stop();
        let status = self
            .child
            .wait()
            .ok()
            .and_then(|status| status.code().or(status.signal().map(|it| 128 + it)));
        let ending = match waited {
            Ok(Ok(())) => Ending::Status(status.unwrap_or(-1)),
            Ok(Err(_)) => Ending::Late(limit),
            Err(_) => Ending::Stopped,
        };
        let _ = all_read.recv_timeout(LAST_WORDS);
        let is_cut = kept.iter().any(|bytes| lock(bytes).len() > most);
        let [output, errors] =
            kept.map(|bytes| String::from_utf8_lossy(&lock(&bytes)).into_owned());
        Ran {
            ending,
            output,
            errors,
            is_cut,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Keeps the first `most` bytes, and reads on, so that the program is never blocked. `reading` is dropped at the end.
fn drain(pipe: Option<OwnedFd>, most: usize, reading: mpsc::Sender<()>) -> Arc<Mutex<Vec<u8>>> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let (Some(mut pipe), bytes) = (pipe.map(std::fs::File::from), kept.clone()) else {
        return kept;
    };
    let _ = spawn("output", move || {
        let mut chunk = [0; 8192];
        while let Ok(size @ 1..) = pipe.read(&mut chunk) {
            let mut bytes = lock(&bytes);
            let room = most.saturating_sub(bytes.len());
            bytes.extend(chunk.iter().take(size.min(room)));
        }
        drop(reading);
    });
    kept
}
