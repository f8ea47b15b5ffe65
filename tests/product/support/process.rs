//! A child process that ends with the test, and whose output can be waited for.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{RunResult, wait_for};

/// A child process whose output is kept. It is killed when this is dropped.
pub struct Process {
    child: Child,
    out: NamedTempFile,
    err: NamedTempFile,
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into()
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::adjusted(command, |_| ())
    }

    /// `adjust` may give it other streams.
    pub fn adjusted(command: &mut Command, adjust: impl FnOnce(&mut Command)) -> Self {
        let (out, err) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        adjust(
            command
                .stdin(Stdio::piped())
                .stdout(out.reopen().unwrap())
                .stderr(err.reopen().unwrap()),
        );
        let started = command.spawn();
        let child = started.unwrap_or_else(|error| {
            panic!("{:?}: {error}; run scripts/test", command.get_program())
        });
        Self { child, out, err }
    }

    pub fn out(&self) -> String {
        read(&self.out)
    }

    pub fn err(&self) -> String {
        read(&self.err)
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    /// Waits for `text` on either stream.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        let both = || self.out() + &self.err();
        wait_for(
            || format!("{text:?} in:\n{}", both()),
            || both().contains(text).then_some(()),
        );
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes its input, and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> RunResult {
        drop(self.child.stdin.take());
        let status = wait_for(
            || format!("the end of:\n{}", read(&self.err)),
            || self.child.try_wait().unwrap(),
        );
        RunResult {
            code: status.code().unwrap_or(-1),
            out: self.out(),
            err: self.err(),
        }
    }

    #[track_caller]
    pub fn end(self, signal: Signal) -> RunResult {
        self.signal(signal);
        self.finish()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
