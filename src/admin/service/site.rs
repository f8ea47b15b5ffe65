//! The system that the service is for: its service manager, and where that keeps things.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Action, Options};
use crate::daemon::Failure;

/// Below `/etc`, or a user's config folder. It leads to the installed service's home.
pub const HOME_LINK: &str = "pinward/home";
/// And this one to its binary.
pub const PROGRAM_LINK: &str = "pinward/program";
pub const UDEV_RULES: &str = "udev/rules.d/59-pinward.rules";

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    System,
    User,
    BusyBox,
}

pub struct Site {
    pub manager: Manager,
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

fn manager_of(root: &Path) -> Option<Manager> {
    let has = |path| root.join(path).exists();
    // Debian has an rcS too, but not BusyBox's, which runs each script in the folder by its name.
    if !has("run/systemd/system") && has("etc/init.d/rcS") && !has("etc/rcS.d") {
        return Some(Manager::BusyBox);
    }
    (has("usr/lib/systemd/systemd") || has("lib/systemd/systemd")).then_some(Manager::System)
}

impl Site {
    pub fn find(options: &Options) -> Result<Self, Failure> {
        let root = std::path::absolute(options.root.as_deref().unwrap_or(Path::new("/")))
            .map_err(|_| Failure::usage("--root", "needs a folder"))?;
        if !root.is_dir() {
            return Err(Failure::usage(
                "--root",
                &format!("{} is no folder; mount the image there", root.display()),
            ));
        }
        if let (None, Action::Status) = (options.manager, options.action) {
            let with = |manager| {
                Self::find(&Options {
                    manager: Some(manager),
                    ..options.clone()
                })
                .ok()
            };
            let mut sites = [Manager::System, Manager::BusyBox, Manager::User]
                .into_iter()
                .filter_map(with);
            if let Some(site) = sites.find(Self::is_installed) {
                return Ok(site);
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
        let implied = options.manager.is_none()
            && manager == Manager::System
            && system.is_this_machine()
            && !rustix::process::geteuid().is_root()
            && !system.is_installed();
        if manager != Manager::User && !implied {
            return Ok(system);
        }
        let config = user_config()
            .ok_or_else(|| Failure::usage("--user", "needs HOME or XDG_CONFIG_HOME"))?;
        Ok(Self {
            manager: Manager::User,
            config,
            ..system
        })
    }

    pub fn is_this_machine(&self) -> bool {
        self.root == Path::new("/")
    }

    /// Where the file is that the service will see at `path`.
    pub fn real(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The reverse of [`Self::real`], for a path that lies in an image.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        let below =
            |path: &Path, root: &Path| Some(Path::new("/").join(path.strip_prefix(root).ok()?));
        let resolved = || below(&path.canonicalize().ok()?, &self.root.canonicalize().ok()?);
        (!self.is_this_machine())
            .then(|| resolved().or_else(|| below(path, &self.root)))
            .flatten()
    }

    /// The file of the service's variables.
    pub fn environment(&self) -> PathBuf {
        self.file(if self.manager == Manager::User {
            "pinward/environment"
        } else {
            "default/pinward"
        })
    }

    pub fn is_masked(&self) -> bool {
        let mut units = vec![self.definition()];
        units.extend(
            (self.manager == Manager::System)
                .then(|| self.root.join("run/systemd/system/pinward.service")),
        );
        units.iter().any(|unit| {
            unit.read_link()
                .is_ok_and(|target| target == Path::new("/dev/null"))
        })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.real(&self.config.join(name))
    }

    pub fn definition(&self) -> PathBuf {
        self.file(match self.manager {
            Manager::System => "systemd/system/pinward.service",
            Manager::User => "systemd/user/pinward.service",
            Manager::BusyBox => "init.d/S99pinward",
        })
    }

    /// The link that `systemctl enable` makes, which we can make whether or not systemd runs.
    pub fn boot_link(&self) -> Option<PathBuf> {
        let target = match self.manager {
            Manager::System => "multi-user.target.wants",
            Manager::User => "default.target.wants",
            Manager::BusyBox => return None,
        };
        Some(
            self.definition()
                .with_file_name(target)
                .join("pinward.service"),
        )
    }

    pub fn is_installed(&self) -> bool {
        self.definition().exists()
    }

    /// Why the manager can take no orders now, if it cannot.
    pub fn absence(&self) -> Option<&'static str> {
        let session = || {
            std::env::var_os("XDG_RUNTIME_DIR")
                .is_some_and(|run| Path::new(&run).join("systemd").exists())
        };
        match self.manager {
            _ if !self.is_this_machine() => Some("it is for the system under --root"),
            Manager::System if !Path::new("/run/systemd/system").exists() => {
                Some("systemd is not running")
            }
            Manager::User if !session() => Some("systemd is not running for this user"),
            _ => None,
        }
    }

    /// Gives the manager one of systemd's verbs.
    pub fn order(&self, verb: &str) -> Result<(), String> {
        match (self.manager, verb) {
            (Manager::BusyBox, "daemon-reload") => Ok(()),
            (Manager::BusyBox, "is-active") => run(Command::new(self.definition()).arg("status")),
            (Manager::BusyBox, _) => run(Command::new(self.definition()).arg(verb)),
            (manager, _) => {
                let scope = if manager == Manager::User {
                    "--user"
                } else {
                    "--system"
                };
                let unit = (verb != "daemon-reload").then_some("pinward.service");
                run(Command::new("systemctl").args([scope, verb]).args(unit))
            }
        }
    }

    pub fn is_active(&self) -> bool {
        self.absence().is_none() && self.is_installed() && self.order("is-active").is_ok()
    }

    /// The command that shows the service's log.
    pub fn log(&self) -> &'static str {
        match self.manager {
            Manager::System => "journalctl -e -u pinward",
            Manager::User => "journalctl -e --user-unit pinward",
            Manager::BusyBox => "tail /var/log/pinward.log",
        }
    }
}

/// An error is what the command complained of.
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
