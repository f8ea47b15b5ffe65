//! bubblewrap: an empty world of the job's own, into which only what it needs is mounted.

use super::confine::{self, HEALTH_FILES};
use super::{LaunchCommand, PreparedJob, Runtime, grants, program};

const OWN_PROGRAM: &str = "/run/pinward";
const STREAMS: [(&str, &str); 4] = [
    ("", "fd"),
    ("/0", "stdin"),
    ("/1", "stdout"),
    ("/2", "stderr"),
];

/// The runtime that uses the program `bwrap`.
pub struct Bubblewrap;

impl Runtime for Bubblewrap {
    fn name(&self) -> &'static str {
        "bubblewrap"
    }

    fn launch(&self, prepared: &PreparedJob) -> Result<LaunchCommand, String> {
        let mut command = program("bwrap", "bubblewrap")?;
        // Not --new-session, which would leave our process group, nor --die-with-parent, which means the thread.
        command.args(["--unshare-all", "--cap-drop", "ALL", "--proc", "/proc"]);
        // Root may write its settings with no capability.
        command
            .args(["--remount-ro", "/proc", "--bind"])
            .arg(prepared.private)
            .arg("/tmp");
        if !prepared.job.ports.is_empty() {
            command.arg("--share-net");
        }
        for device in grants::DEVICES {
            command.args(["--dev-bind-try", device, device]);
        }
        for (number, name) in STREAMS {
            command.args([
                "--symlink",
                &format!("/proc/self/fd{number}"),
                &format!("/dev/{name}"),
            ]);
        }
        for path in [
            grants::system(&prepared.sandbox.home),
            HEALTH_FILES.map(Into::into).into(),
            prepared.readable(),
        ]
        .concat()
        {
            command.arg("--ro-bind-try").args([&path, &path]);
        }
        for path in prepared.writable() {
            command.arg("--bind").args([&path, &path]);
        }
        command.arg("--ro-bind").arg(confine::own_program()?).args([
            OWN_PROGRAM,
            "--remount-ro",
            "/",
            OWN_PROGRAM,
        ]);
        confine::enter(command, prepared, false)
    }
}
