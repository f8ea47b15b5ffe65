//! A home folder, and the `pinward` command run in it.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{DEVICES, Json, Process, Text, wait_for};

/// The exit code and output of a process that has ended.
pub struct RunResult {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl RunResult {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}:\n{}{}", self.out, self.err))
    }
}

/// A scratch home folder, and the way to run `pinward` in it.
pub struct Home {
    folder: TempDir,
    /// The whole environment, so that a developer's own keys and proxies play no part.
    pub variables: Vec<(String, String)>,
    /// A command to run `pinward` through, like `prlimit`. It must `exec` it.
    pub wrapper: Vec<String>,
}

impl Home {
    pub fn empty() -> Self {
        let variables = vec![("PATH".into(), std::env::var("PATH").unwrap())];
        Self {
            folder: tempfile::tempdir().unwrap(),
            variables,
            wrapper: Vec::new(),
        }
    }

    pub fn with_config(config: impl AsRef<[u8]>) -> Self {
        let home = Self::empty();
        home.write("config.toml", config);
        home
    }

    /// The node `test` on the simulated board, with these sections.
    pub fn simulated(sections: &str) -> Self {
        Self::with_config(format!("node = 'test'\nboard = 'sim'\n{sections}"))
    }

    /// As [`Self::simulated`], with [`DEVICES`].
    pub fn new(sections: &str) -> Self {
        Self::simulated(&format!("{sections}{DEVICES}"))
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The number of the database page at which `table` begins, counted from 1.
    pub fn root_page(&self, table: &str) -> u32 {
        let connection = rusqlite::Connection::open(self.file("pinward.db")).unwrap();
        connection
            .query_row(
                "SELECT rootpage FROM sqlite_schema WHERE name = ?",
                [table],
                |row| row.get(0),
            )
            .unwrap()
    }

    pub fn zero_page(&self, page: u32) {
        let mut bytes = std::fs::read(self.file("pinward.db")).unwrap();
        bytes[(page as usize - 1) * 4096..][..4096].fill(0);
        self.write("pinward.db", bytes);
    }

    /// Fails if any file in the home holds `word`, in upper or lower case.
    #[track_caller]
    pub fn nowhere_holds(&self, word: &str) {
        for file in super::files_under(self.folder.path()) {
            let bytes = std::fs::read(&file)
                .unwrap_or_default()
                .to_ascii_lowercase();
            assert!(
                !String::from_utf8_lossy(&bytes).contains(word),
                "{word} is in {}",
                file.display()
            );
        }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.file(name), content).unwrap();
    }

    /// The text of config.toml.
    #[track_caller]
    pub fn config(&self) -> String {
        std::fs::read_to_string(self.file("config.toml")).unwrap()
    }

    /// Replaces `old` in config.toml, which must hold it.
    #[track_caller]
    pub fn edit_config(&self, old: &str, new: &str) {
        self.write("config.toml", self.config().has(old).replace(old, new));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut words = self
            .wrapper
            .iter()
            .map(String::as_str)
            .chain([env!("CARGO_BIN_EXE_pinward")]);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .args(arguments)
            .env_clear()
            .env("PINWARD_HOME", self.folder.path());
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::start(&mut self.command(arguments))
    }

    /// Runs `pinward` to its end, with `line` split at its spaces as the arguments.
    #[track_caller]
    pub fn run(&self, line: &str) -> RunResult {
        self.start(&line.split(' ').collect::<Vec<_>>()).finish()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Json {
        self.run(&format!("--json {line}")).json()
    }

    #[track_caller]
    pub fn ask(&self, text: &str) -> Json {
        self.start(&["agent", "--json", "-m", text]).finish().json()
    }

    #[track_caller]
    pub fn ask_in(&self, conversation: &str, text: &str) -> Json {
        self.start(&[
            "agent",
            "--json",
            "--conversation",
            conversation,
            "-m",
            text,
        ])
        .finish()
        .json()
    }

    #[track_caller]
    pub fn value(&self, device: &str) -> Json {
        self.json(&format!("get {device}"))[device]["value"].clone()
    }

    #[track_caller]
    pub fn await_value(&self, device: &str, value: impl Into<Json>) {
        let value = value.into();
        wait_for(
            || format!("{device} to be {value}"),
            || (self.value(device) == value).then_some(()),
        );
    }

    /// The audit log's entries of one kind, a line each.
    #[track_caller]
    pub fn audited(&self, kind: &str) -> String {
        let entries = self.json(&format!("audit --kind {kind}"));
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| format!("{}: {}\n", entry["who"].text(), entry["text"].text()))
            .collect()
    }

    /// Waits until `status` holds `text`.
    #[track_caller]
    pub fn await_status(&self, text: &str) -> Json {
        let status = || self.json("status");
        wait_for(
            || format!("{text:?} in {}", status()),
            || Some(status()).filter(|now| now.to_string().contains(text)),
        )
    }

    /// Starts the daemon, and returns when it is ready.
    #[track_caller]
    pub fn daemon(&self) -> Process {
        let mut daemon = self.start(&["daemon"]);
        super::until("the daemon", || {
            assert!(daemon.is_running(), "the daemon ended:\n{}", daemon.err());
            self.json("status")["daemon"] == true
        });
        daemon
    }

    /// Makes the calendar show whatever [`Self::set_calendar`] says. The monotonic clock stays true.
    pub fn with_false_calendar(self, time: &str) -> Self {
        // Ask `faketime` where its library is. It fails if it gets the pid of a killed process, whose semaphore
        // libfaketime has left behind, so it may take more than one try.
        let ask = || {
            Process::start(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]))
                .finish()
        };
        let library = wait_for(
            || format!("faketime: {}", ask().err),
            || Some(ask()).filter(|ran| ran.code == 0),
        );
        self.set_calendar(time);
        let file = self.file("calendar").display().to_string();
        self.with_variable("LD_PRELOAD", library.out.trim())
            .with_variable("FAKETIME_TIMESTAMP_FILE", &file)
            .with_variable("FAKETIME_NO_CACHE", "1")
            .with_variable("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    }

    /// `time` is in libfaketime's syntax: `1970-01-02 00:00:00`, or an offset like `+3d`.
    pub fn set_calendar(&self, time: &str) {
        self.write("calendar.new", time);
        std::fs::rename(self.file("calendar.new"), self.file("calendar")).unwrap();
    }

    /// Holds the database's write lock until it is dropped.
    pub fn lock_database(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.file("pinward.db")).unwrap();
        connection.busy_timeout(super::PATIENCE).unwrap();
        connection.execute_batch("BEGIN EXCLUSIVE").unwrap();
        connection
    }
}
