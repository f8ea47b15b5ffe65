//! What the product tests share. A test file takes it all with `use crate::support::*`.

mod broker;
mod certificates;
mod home;
mod http;
mod llama;
mod model;
mod process;
mod pty;
mod scarcity;
mod strict;
pub mod vendors;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use broker::{Broker, Subscriber};
pub use certificates::Authority;
pub use home::{Home, RunResult};
pub use http::RequestHead;
pub use llama::Llama;
pub use model::{Answer, Model, RefusingPort, Request, call, fail, say, set};
pub use process::Process;
pub use pty::Terminal;
pub use rustix::process::Signal;
pub use serde_json::{Value as Json, json};
pub use vendors::Vendor;

/// The limit of every wait. Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The simulated devices that most tests use.
pub const DEVICES: &str = r#"
[devices]
pump = { kind = "switch", name = "Water pump", max_on = "10m", not_with = ["heater"] }
heater = { kind = "switch", active_low = true }
fan = { kind = "level" }
feeder = { kind = "pulse", duration = "10ms" }
bolt = { kind = "switch", class = "lock", confirm = true }
soil = { kind = "sensor", name = "Soil moisture", class = "moisture", unit = "%", sim_value = 23 }
air = { kind = "sensor", class = "temperature", unit = "°C", sim_value = 18.5 }
door = { kind = "input" }
"#;

/// A config section that sends every message to a model, even a plain command.
pub const NO_DIRECT: &str = "[agent]\ndirect = false\n";

/// The path that a script in scripts/rigs/ prints, once it has installed what is missing.
#[allow(dead_code, reason = "only the tests of some features call it")]
pub fn installed(script: &str) -> String {
    let mut command = std::process::Command::new(format!(
        "{}/scripts/rigs/{script}",
        env!("CARGO_MANIFEST_DIR")
    ));
    let found = command.output().unwrap();
    assert!(found.status.success(), "{}", found.stderr.escape_ascii());
    String::from_utf8(found.stdout).unwrap().trim().into()
}

/// The files in `folder`, at any depth.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Calls `probe` until it finds something. `what` describes that for the message if it never does.
#[track_caller]
pub fn wait_for<T>(what: impl Fn() -> String, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {}", what());
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until `holds` is true.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(|| what.into(), || holds().then_some(()));
}

/// Assertions on text, which show the whole text when they fail.
pub trait Text {
    fn text(&self) -> String;

    #[track_caller]
    fn has(&self, part: &str) -> &Self {
        assert!(
            self.text().contains(part),
            "{part:?} is not in:\n{}",
            self.text()
        );
        self
    }

    #[track_caller]
    fn lacks(&self, part: &str) -> &Self {
        assert!(
            !self.text().contains(part),
            "{part:?} is in:\n{}",
            self.text()
        );
        self
    }
}

impl Text for String {
    fn text(&self) -> String {
        self.clone()
    }
}

impl Text for Json {
    fn text(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), String::from)
    }
}
