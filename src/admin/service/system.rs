//! The system that the service is for: its service manager, and where that keeps things.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{ServiceAction, ServiceOptions};
use crate::daemon::Failure;

/// A symbolic link to the installed service's home. Like the next two, it lies below `/etc` or a user's config folder.
pub const HOME_LINK: &str = "pinward/home";
/// A symbolic link to the installed service's binary.
pub const PROGRAM_LINK: &str = "pinward/program";
pub const UDEV_RULES: &str = "udev/rules.d/59-pinward.rules";

/// What starts the service and keeps it running.
#[derive(Clone, Copy, PartialEq)]
pub enum ServiceManager {
    /// systemd, as a service of the whole system.
    System,
    /// systemd, as a service of one user.
    User,
    /// BusyBox's init.
    BusyBox,
}

/// What a service manager can be asked to do.
#[derive(Clone, Copy, PartialEq)]
pub enum ServiceVerb {
    Stop,
    Restart,
    /// Succeeds only if the service is running.
    IsActive,
    /// Makes systemd read its units again. BusyBox needs no such step.
    ReloadUnits,
}

/// The system that the service is installed in: this machine, or a mounted image of another.
pub struct TargetSystem {
    pub manager: ServiceManager,
    /// `/`, unless this is an image of another system.
    pub root: PathBuf,
    /// `/etc` or the user's config folder, as the service will see it.
    pub config: PathBuf,
}

pub fn user_config() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(".config")))
}

fn manager_of(root: &Path) -> Option<ServiceManager> {
    let has = |path| root.join(path).exists();
    // BusyBox's rcS runs each script in etc/init.d. Debian has an rcS too, which runs those in etc/rcS.d instead.
    if !has("run/systemd/system") && has("etc/init.d/rcS") && !has("etc/rcS.d") {
        return Some(ServiceManager::BusyBox);
    }
    (has("usr/lib/systemd/systemd") || has("lib/systemd/systemd")).then_some(ServiceManager::System)
}

impl TargetSystem {
    /// Uses the manager that the options name, or else detects one. For `status`, a manager that has the service
    /// installed is preferred.
    pub fn find(options: &ServiceOptions) -> Result<Self, Failure> {
        let root = std::path::absolute(options.root.as_deref().unwrap_or(Path::new("/")))
            .map_err(|_| Failure::usage("--root", "needs a folder"))?;
        if !root.is_dir() {
            return Err(Failure::usage(
                "--root",
                &format!("{} is no folder; mount the image there", root.display()),
            ));
        }
        if let (None, ServiceAction::Status) = (options.manager, options.action) {
            let with = |manager| {
                Self::find(&ServiceOptions {
                    manager: Some(manager),
                    ..options.clone()
                })
                .ok()
            };
            let mut sites = [
                ServiceManager::System,
                ServiceManager::BusyBox,
                ServiceManager::User,
            ]
            .into_iter()
            .filter_map(with);
            if let Some(system) = sites.find(Self::is_installed) {
                return Ok(system);
            }
        }
        let manager = options
            .manager
            .or_else(|| manager_of(&root))
            .or_else(|| manager_of(Path::new("/")));
        let manager = manager.ok_or_else(|| {
            let remedy =
                "pass --system or --busybox, or have your own run `pinward daemon --service`";
            Failure::Other(format!(
                "the service manager here is neither systemd nor BusyBox's; {remedy}"
            ))
        })?;
        let system = Self {
            manager,
            root,
            config: "/etc".into(),
        };
        // With no root rights and no system service, the user's own service is the one that can be installed.
        let is_user_implied = options.manager.is_none()
            && manager == ServiceManager::System
            && system.is_this_machine()
            && !rustix::process::geteuid().is_root()
            && !system.is_installed();
        if manager != ServiceManager::User && !is_user_implied {
            return Ok(system);
        }
        let config = user_config()
            .ok_or_else(|| Failure::usage("--user", "needs HOME or XDG_CONFIG_HOME"))?;
        Ok(Self {
            manager: ServiceManager::User,
            config,
            ..system
        })
    }

    pub fn is_this_machine(&self) -> bool {
        self.root == Path::new("/")
    }

    /// Where this process finds the file that the service will see at `path`.
    pub fn host_path(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The reverse of [`Self::host_path`]. `None` if `path` is not in the image, or the target is this machine.
    pub fn path_in_image(&self, path: &Path) -> Option<PathBuf> {
        let below =
            |path: &Path, root: &Path| Some(Path::new("/").join(path.strip_prefix(root).ok()?));
        let resolved = || below(&path.canonicalize().ok()?, &self.root.canonicalize().ok()?);
        if self.is_this_machine() {
            return None;
        }
        resolved().or_else(|| below(path, &self.root))
    }

    /// The file that holds the service's environment variables.
    pub fn environment_file(&self) -> PathBuf {
        self.config_file(if self.manager == ServiceManager::User {
            "pinward/environment"
        } else {
            "default/pinward"
        })
    }

    pub fn is_masked(&self) -> bool {
        let mut units = vec![self.definition_file()];
        if self.manager == ServiceManager::System {
            units.push(self.root.join("run/systemd/system/pinward.service"));
        }
        units.iter().any(|unit| {
            unit.read_link()
                .is_ok_and(|target| target == Path::new("/dev/null"))
        })
    }

    /// The file `name` below `/etc` or the user's config folder.
    pub fn config_file(&self, name: &str) -> PathBuf {
        self.host_path(&self.config.join(name))
    }

    /// The systemd unit or the init script.
    pub fn definition_file(&self) -> PathBuf {
        self.config_file(match self.manager {
            ServiceManager::System => "systemd/system/pinward.service",
            ServiceManager::User => "systemd/user/pinward.service",
            ServiceManager::BusyBox => "init.d/S99pinward",
        })
    }

    /// The link that `systemctl enable` makes, which we can make whether or not systemd runs.
    pub fn boot_link(&self) -> Option<PathBuf> {
        let target = match self.manager {
            ServiceManager::System => "multi-user.target.wants",
            ServiceManager::User => "default.target.wants",
            ServiceManager::BusyBox => return None,
        };
        Some(
            self.definition_file()
                .with_file_name(target)
                .join("pinward.service"),
        )
    }

    pub fn is_installed(&self) -> bool {
        self.definition_file().exists()
    }

    /// Why the manager cannot be told to start or stop the service now, or `None` if it can.
    pub fn why_unreachable(&self) -> Option<&'static str> {
        let session = || {
            std::env::var_os("XDG_RUNTIME_DIR")
                .is_some_and(|run| Path::new(&run).join("systemd").exists())
        };
        match self.manager {
            _ if !self.is_this_machine() => Some("it is for the system under --root"),
            ServiceManager::System if !Path::new("/run/systemd/system").exists() => {
                Some("systemd is not running")
            }
            ServiceManager::User if !session() => Some("systemd is not running for this user"),
            _ => None,
        }
    }

    /// Runs `systemctl` or the init script. An error is what that printed.
    pub fn control(&self, verb: ServiceVerb) -> Result<(), String> {
        let word = match verb {
            ServiceVerb::Stop => "stop",
            ServiceVerb::Restart => "restart",
            ServiceVerb::IsActive if self.manager == ServiceManager::BusyBox => "status",
            ServiceVerb::IsActive => "is-active",
            ServiceVerb::ReloadUnits => "daemon-reload",
        };
        let scope = match self.manager {
            ServiceManager::BusyBox if verb == ServiceVerb::ReloadUnits => return Ok(()),
            ServiceManager::BusyBox => return run(Command::new(self.definition_file()).arg(word)),
            ServiceManager::User => "--user",
            ServiceManager::System => "--system",
        };
        let unit = (verb != ServiceVerb::ReloadUnits).then_some("pinward.service");
        run(Command::new("systemctl").args([scope, word]).args(unit))
    }

    pub fn is_active(&self) -> bool {
        self.why_unreachable().is_none()
            && self.is_installed()
            && self.control(ServiceVerb::IsActive).is_ok()
    }

    /// The command that shows the service's log.
    pub fn log_command(&self) -> &'static str {
        match self.manager {
            ServiceManager::System => "journalctl -e -u pinward",
            ServiceManager::User => "journalctl -e --user-unit pinward",
            ServiceManager::BusyBox => "tail /var/log/pinward.log",
        }
    }
}

/// Runs `command` to its end. If it fails, the error is the first line of its standard error.
pub fn run(command: &mut Command) -> Result<(), String> {
    match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr)
            .lines()
            .next()
            .unwrap_or("it failed")
            .into()),
        Err(error) => Err(format!("{}: {error}", command.get_program().display())),
    }
}
