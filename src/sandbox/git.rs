//! git as a job. A repository's hooks and config are code, and whoever wrote the repository wrote them.

use std::process::Stdio;
use std::time::Duration;

use super::{JobEnd, Sandbox, SandboxJob};
use crate::base::cancel::Cancel;
use crate::base::secrets::scrub;
use crate::base::text::{one_line, shorten};
use crate::net::address::Address;

const LIMIT: Duration = Duration::from_secs(180);
const MOST_OUTPUT: usize = 80_000;
/// These beat the repository's own config.
const SETTINGS: &str = "core.hooksPath=/dev/null core.fsmonitor=false core.quotePath=false commit.gpgSign=false \
    log.showSignature=false diff.ignoreSubmodules=all gc.autoDetach=false maintenance.autoDetach=false color.ui=false \
    init.defaultBranch=main";
const VARIABLES: [(&str, &str); 5] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_ALLOW_PROTOCOL", "none"),
];

impl SandboxJob {
    pub fn git(arguments: &[&str]) -> Self {
        let settings = SETTINGS.split(' ').flat_map(|setting| ["-c", setting]);
        let mut job = Self::new(
            "git",
            &settings
                .chain(arguments.iter().copied())
                .collect::<Vec<_>>(),
        );
        for (name, value) in VARIABLES {
            job.set(name, value);
        }
        job
    }

    /// Lets git reach this server's port, or with `None` a repository on this machine.
    pub fn allow_remote(&mut self, server: Option<&Address>) {
        self.set(
            "GIT_ALLOW_PROTOCOL",
            server.map_or("file", |server| &server.scheme),
        );
        if let Some(server) = server {
            let usual = match server.scheme.as_str() {
                "http" => 80,
                "git" => 9418,
                _ => 443,
            };
            self.ports = vec![53, server.port.unwrap_or(usual)];
        }
    }
}

impl Sandbox {
    /// What git printed, or its complaint.
    pub fn git(&self, job: SandboxJob, cancel: &Cancel) -> Result<String, String> {
        let finished = self.run(job, Stdio::null(), LIMIT, MOST_OUTPUT, cancel)?;
        match finished.ending {
            JobEnd::Status(0) => Ok(finished.output),
            JobEnd::Status(126 | 127) => Err(self.missing_program("git", "git")),
            _ => Err(format!(
                "git failed: {}",
                one_line(&shorten(&scrub(&finished.complaint()), 400))
            )),
        }
    }
}
