//! Running `pinward` on a machine that lacks something. `tests/rigs/scarcity.c` takes it away.

use std::process::Command;

use super::{Home, Process};

impl Home {
    fn with_scarcity(mut self) -> Self {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rigs/scarcity.c");
        let library = self.file("scarcity.so");
        Process::start(
            Command::new("cc")
                .args(["-shared", "-fPIC", source, "-ldl", "-o"])
                .arg(&library),
        )
        .finish()
        .exits(0);
        let others = self
            .variables
            .extract_if(.., |(name, _)| name == "LD_PRELOAD")
            .map(|(_, value)| value);
        let libraries: Vec<String> = others.chain([library.display().to_string()]).collect();
        self.with_variable("LD_PRELOAD", &libraries.join(":"))
    }

    /// `feature` is `timerfd` or `epoll`.
    pub fn on_a_kernel_without(self, feature: &str) -> Self {
        self.with_scarcity().with_variable("KERNEL_LACKS", feature)
    }

    /// A daemon that can start no thread while the home has a file named `no-threads`.
    pub fn daemon_with_few_threads(self) -> (Process, Self) {
        let flag = self.file("no-threads").display().to_string();
        let mut home = self
            .with_scarcity()
            .with_variable("NO_THREADS_WHILE", &flag);
        let daemon = home.daemon();
        home.variables
            .retain(|(name, _)| name != "NO_THREADS_WHILE");
        (daemon, home)
    }
}
