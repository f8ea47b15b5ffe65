//! A running job. Whatever it starts ends with it, and it ends with us.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::LaunchCommand;
use super::folders::PrivateFolder;
use crate::base::cancel::Cancel;
use crate::base::duration;
use crate::base::sync::{lock, spawn};

/// The script that leads the job's process group. It kills the group when its input closes, which happens even if we
/// are killed. Its arguments are the command that stops a container.
const GROUP_LEADER: &str = "trap '' HUP INT TERM; read -r _; \"$@\"; kill -KILL 0";
/// How long to wait for the last of the output. Only a process that has left the group, with no sandbox, holds a pipe
/// for longer.
const LAST_OUTPUT: Duration = Duration::from_secs(5);

/// How a job ended.
#[derive(Clone, Copy, PartialEq)]
pub enum JobEnd {
    /// As a shell gives it: 128 and the number, for a signal.
    Status(i32),
    TimedOut(Duration),
    Stopped,
}

impl std::fmt::Display for JobEnd {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(out, "exit status {status}"),
            Self::TimedOut(limit) => {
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

/// How a job ended, and what it printed.
pub struct JobOutput {
    pub ending: JobEnd,
    pub output: String,
    pub errors: String,
    /// Whether the output or the errors were longer than what is kept.
    pub is_cut: bool,
}

impl JobOutput {
    /// Why it failed, in its own words if it has any.
    pub fn complaint(&self) -> String {
        let said = [self.errors.trim(), self.output.trim()]
            .into_iter()
            .find(|said| !said.is_empty());
        said.filter(|_| matches!(self.ending, JobEnd::Status(_)))
            .map_or_else(|| self.ending.to_string(), String::from)
    }
}

/// A job that has been started. Dropping it kills all of its processes.
pub struct RunningJob {
    pub child: Child,
    /// The leader of the job's process group. Until it is reaped, the group's id cannot pass to another process.
    leader: Option<Child>,
    stop: Option<Command>,
    _private: PrivateFolder,
}

impl RunningJob {
    pub(super) fn start(
        launch: LaunchCommand,
        input: Stdio,
        private: PrivateFolder,
    ) -> Result<Self, String> {
        let LaunchCommand { mut command, stop } = launch;
        let mut leader = Command::new("/bin/sh");
        leader
            .args(["-c", GROUP_LEADER, "warden"])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        if let Some(stop) = &stop {
            leader.arg(stop.get_program()).args(stop.get_args());
            leader.envs(
                stop.get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
        }
        let leader = leader
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut leader = leader.map_err(|error| {
            format!("/bin/sh cannot be started: {error}; check the free memory")
        })?;
        command
            .process_group(leader.id() as i32)
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        match command.spawn() {
            Ok(child) => Ok(Self {
                child,
                leader: Some(leader),
                stop,
                _private: private,
            }),
            Err(error) => {
                let _ = leader.kill().and_then(|()| leader.wait());
                Err(format!(
                    "{} cannot be started: {error}; check that it is installed",
                    command.get_program().display()
                ))
            }
        }
    }

    /// Kills all that it started, and reaps it.
    pub fn stop(&mut self) {
        let Some(mut leader) = self.leader.take() else {
            return;
        };
        let has_ended = matches!(self.child.try_wait(), Ok(Some(_)));
        let _ = kill_process_group(Pid::from_child(&leader), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = leader.wait();
        if let Some(mut stop) = self.stop.take().filter(|_| !has_ended) {
            let _ = stop
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status();
        }
    }

    /// Waits for the job, for `limit` at most, and keeps the first `most` bytes of each output.
    pub(super) fn finish(mut self, limit: Duration, most: usize, cancel: &Cancel) -> JobOutput {
        let (reading, all_read) = mpsc::channel::<()>();
        let pipes = [
            self.child.stdout.take().map(OwnedFd::from),
            self.child.stderr.take().map(OwnedFd::from),
        ];
        let kept = pipes.map(|pipe| drain(pipe, most + 1, reading.clone()));
        drop(reading);

        let (end, ended) = mpsc::channel();
        let pid = Pid::from_child(&self.child);
        let interrupt = end.clone();
        let _ = spawn("job", move || {
            let wait = || {
                waitid(
                    WaitId::Pid(pid),
                    WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
                )
            };
            let _ = rustix::io::retry_on_intr(wait);
            let _ = end.send(());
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
            Ok(Ok(())) => JobEnd::Status(status.unwrap_or(-1)),
            Ok(Err(_)) => JobEnd::TimedOut(limit),
            Err(_) => JobEnd::Stopped,
        };
        let _ = all_read.recv_timeout(LAST_OUTPUT);
        let is_cut = kept.iter().any(|bytes| lock(bytes).len() > most);
        let [output, errors] =
            kept.map(|bytes| String::from_utf8_lossy(&lock(&bytes)).into_owned());
        JobOutput {
            ending,
            output,
            errors,
            is_cut,
        }
    }
}

impl Drop for RunningJob {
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
