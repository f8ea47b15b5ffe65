//! firejail. It shows all that it is not told to hide, so each top folder is either hidden or cut down to a list.

use std::path::{Path, PathBuf};

use super::{LaunchCommand, PreparedJob, Runtime, confine, grants, program};

/// Its private `/dev` keeps several kinds of device unless each is refused.
const FLAGS: &str = "--quiet --noprofile --caps.drop=all --nonewprivs --nogroups --ipc-namespace --private-dev \
    --deterministic-shutdown --deterministic-exit-code \
    --no3d --nodvd --noinput --nosound --notv --nou2f --novideo --blacklist=/dev/tty --blacklist=/dev/pts \
    --blacklist=/dev/ptmx --blacklist=/dev/shm --blacklist=/dev/usb --noblacklist=/run/firejail --blacklist=/run/*";
/// The top folders that need no rule of their own, since the flags and `--private-etc` deal with them.
const HANDLED: [&str; 4] = ["/dev", "/proc", "/run", "/etc"];

/// The runtime that uses the program `firejail`.
pub struct Firejail;

impl Runtime for Firejail {
    fn name(&self) -> &'static str {
        "firejail"
    }

    fn launch(&self, prepared: &PreparedJob) -> Result<LaunchCommand, String> {
        let mut command = program("firejail", "firejail")?;
        let is_system = |path: &PathBuf| {
            grants::PROGRAMS
                .iter()
                .any(|folder| path.starts_with(folder))
        };
        if grants::hidden(&prepared.sandbox.home).iter().any(is_system) {
            return Err("it cannot hide a home that lies among the system's programs".into());
        }
        let own = confine::own_program()?;
        let readable: Vec<PathBuf> = prepared
            .readable()
            .into_iter()
            .chain([own.clone()])
            .collect();
        let shown: Vec<PathBuf> = readable
            .iter()
            .cloned()
            .chain(prepared.writable())
            .filter(|it| !is_system(it))
            .collect();
        command.args(FLAGS.split(' ')).arg(format!(
            "--private-etc={}",
            grants::SETTINGS.replace(' ', ",")
        ));
        if prepared.job.ports.is_empty() {
            command.arg("--net=none");
        }
        let mut flag = |name: &str, path: &Path| {
            command.arg(format!("--{name}={}", path.display()));
        };
        let tops =
            std::fs::read_dir("/").map_err(|error| format!("/ cannot be listed: {error}"))?;
        for top in tops
            .flatten()
            .map(|entry| entry.path())
            .filter(|top| !top.is_symlink())
        {
            if is_system(&top) {
                flag("read-only", &top);
            } else if !HANDLED.iter().any(|it| top == Path::new(it))
                && !shown.iter().any(|it| it.starts_with(&top))
            {
                flag("blacklist", &top);
            }
        }
        for path in &shown {
            flag("whitelist", path);
        }
        for path in &readable {
            flag("read-only", path);
        }
        // Firejail makes /var read-only by itself, so what is writable must be named too.
        for path in &prepared.writable() {
            flag("read-write", path);
        }
        command.arg("--").arg(own);
        confine::enter(command, prepared, false)
    }
}
