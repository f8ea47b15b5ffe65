//! A real llama-server with granite-4.0-350m.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Process, wait_for};

/// A running llama-server.
pub struct Llama {
    pub url: String,
    _server: Process,
    _turn: MutexGuard<'static, ()>,
}

impl Llama {
    /// A lock that lets one llama-server run at a time. Two would compete for the cores, and each would take far more
    /// than twice as long.
    pub fn take_turn() -> MutexGuard<'static, ()> {
        static TURN: Mutex<()> = Mutex::new(());
        TURN.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The paths of the program and of the chat model.
    pub fn paths() -> (String, String) {
        Self::paths_for(&[])
    }

    /// The paths that `scripts/local-model` prints when it is given these arguments.
    pub fn paths_for(arguments: &[&str]) -> (String, String) {
        let found = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/local-model"))
            .args(arguments)
            .output()
            .unwrap();
        let paths = String::from_utf8(found.stdout).unwrap();
        let (program, model) = paths
            .trim()
            .split_once('\n')
            .unwrap_or_else(|| panic!("{}", found.stderr.escape_ascii()));
        (program.into(), model.into())
    }

    /// Returns as soon as it has a port.
    pub fn start() -> Self {
        let turn = Self::take_turn();
        let (program, model) = Self::paths();
        // One thread: its threads spin while they wait for each other, which on a busy machine takes minutes.
        let flags = "--host 127.0.0.1 --port 0 -c 2048 -np 1 -t 1 --jinja";
        let server = Process::start(
            Command::new(program)
                .args(["-m", &model])
                .args(flags.split(' ')),
        );
        Self {
            url: Self::await_url(&server),
            _server: server,
            _turn: turn,
        }
    }

    /// Waits until a llama-server logs the address that it listens on.
    pub fn await_url(server: &Process) -> String {
        let address = || {
            let log = server.out() + &server.err();
            let line = log
                .split_inclusive('\n')
                .find(|line| line.contains("listening") && line.ends_with('\n'))?;
            line.split_whitespace()
                .find(|word| word.starts_with("http://"))
                .map(String::from)
        };
        wait_for(|| format!("llama-server:\n{}", server.err()), address)
    }

    pub fn section(&self) -> String {
        format!("[[providers]]\nname = 'llamacpp'\nurl = '{}'\n", self.url)
    }
}
