//! firejail. It shows all that it is not told to hide, so each top folder is either hidden or cut down to a list.

use std::path::{Path, PathBuf};

use super::{Launch, Plan, Runtime, confine, grants, program};

/// Its private `/dev` keeps several kinds of device unless each is refused.
const FLAGS: &str = "--quiet --noprofile --caps.drop=all --nonewprivs --nogroups --ipc-namespace --private-dev \
    --deterministic-shutdown --deterministic-exit-code \
    --no3d --nodvd --noinput --nosound --notv --nou2f --novideo --blacklist=/dev/tty --blacklist=/dev/pts \
    --blacklist=/dev/ptmx --blacklist=/dev/shm --blacklist=/dev/usb --noblacklist=/run/firejail --blacklist=/run/*";
/// The flags and `--private-etc` see to these.
const HANDLED: [&str; 4] = ["/dev", "/proc", "/run", "/etc"];

pub struct Firejail;

impl Runtime for Firejail {
    fn name(&self) -> &'static str {
        "firejail"
    }

    fn launch(&self, plan: &Plan) -> Result<Launch, String> {
        let mut command = program("firejail", "firejail")?;
        let is_system = |path: &PathBuf| {
            grants::PROGRAMS
                .iter()
                .any(|folder| path.starts_with(folder))
        };
        if grants::hidden(&plan.sandbox.home).iter().any(is_system) {
            return Err("it cannot hide a home that lies among the system's programs".into());
        }
        let own = confine::own_program()?;
        let readable: Vec<PathBuf> = plan.readable().into_iter().chain([own.clone()]).collect();
        let shown: Vec<PathBuf> = readable
            .iter()
            .cloned()
            .chain(plan.writable())
            .filter(|it| !is_system(it))
            .collect();
        command.args(FLAGS.split(' ')).arg(format!(
            "--private-etc={}",
            grants::SETTINGS.replace(' ', ",")
        ));
        if plan.job.ports.is_empty() {
            command.arg("--net=none");
        }
        let mut flag =
            |name: &str, path: &Path| _ = command.arg(format!("--{name}={}", path.display()));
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
        shown.iter().for_each(|path| flag("whitelist", path));
        readable.iter().for_each(|path| flag("read-only", path));
        // It makes /var read-only by itself.
        plan.writable()
            .iter()
            .for_each(|path| flag("read-write", path));
        command.arg("--").arg(own);
        confine::enter(command, plan, false)
    }
}
