//! `service`: having systemd or BusyBox's init keep the daemon running, and make the outputs safe whenever it ends.

mod accounts;
mod definition;
mod files;
mod home;
mod install;
mod preflight;
mod system;

use std::path::PathBuf;

use serde_json::{Value as Json, json};

use crate::base::message::Outcome;
use crate::channels::control;
use crate::commands::Command;
use crate::config::{ConfigError, Home};
use crate::daemon::CONFIG;
use crate::daemon::Failure;
pub use home::find_home;
pub use system::ServiceManager;
use system::{HOME_LINK, PROGRAM_LINK, ServiceVerb, TargetSystem, UDEV_RULES};

/// A subcommand of `pinward service`.
#[derive(Clone, Copy)]
pub enum ServiceAction {
    Install,
    /// Shows what would be installed.
    Print,
    Uninstall,
    Status,
}

/// The arguments of `pinward service`.
#[derive(Clone)]
pub struct ServiceOptions {
    /// `None` means that it is detected.
    pub manager: Option<ServiceManager>,
    /// The folder of a system image, to work on in place of this machine.
    pub root: Option<PathBuf>,
    pub action: ServiceAction,
}

pub fn run(options: &ServiceOptions, home: Option<PathBuf>) -> Result<Outcome, Failure> {
    let system = TargetSystem::find(options)?;
    match options.action {
        ServiceAction::Install => install::install(&system, home, false),
        ServiceAction::Print => install::install(&system, home, true),
        ServiceAction::Uninstall => uninstall(&system),
        ServiceAction::Status => Ok(status(&system)),
    }
}

/// Fails if the home has no config. A service that fell back to the simulated greenhouse would look healthy, and water
/// nothing.
pub fn require_config(home: &Home) -> Result<(), Failure> {
    if home::has_config(home.folder()) {
        return Ok(());
    }
    let remedy = "does not exist, and a service does not run the simulated greenhouse; write one with `pinward onboard`";
    Err(ConfigError::new(home.file(CONFIG).display(), remedy).into())
}

impl Failure {
    fn usage(origin: &str, problem: &str) -> Self {
        ConfigError::new(origin, problem).into()
    }
}

fn ask_daemon(home: &Home) -> Option<Json> {
    Some(control::ask(home, Command::Status).ok()??.json)
}

fn uninstall(system: &TargetSystem) -> Result<Outcome, Failure> {
    let file = system.definition_file();
    let home = system.config_file(HOME_LINK).read_link().ok();
    let was_there = system.is_installed();
    let reachable = was_there && system.why_unreachable().is_none();
    if reachable {
        let refused = |problem| {
            Failure::Other(format!(
                "the service was not stopped: {problem}; try with sudo"
            ))
        };
        system.control(ServiceVerb::Stop).map_err(refused)?;
    }
    if let Some(link) = system.boot_link() {
        files::remove(&link)?;
    }
    files::remove(&file)?;
    for name in [HOME_LINK, PROGRAM_LINK, UDEV_RULES] {
        files::remove(&system.config_file(name))?;
    }
    let _ = std::fs::remove_dir(system.config_file("pinward"));
    if reachable {
        system
            .control(ServiceVerb::ReloadUnits)
            .map_err(Failure::Other)?;
    }
    let home = home.map_or("its home".into(), |home| home.display().to_string());
    let text = if was_there {
        format!(
            "Removed {}. The binary stays, and so do the config and data in {home}.",
            file.display()
        )
    } else {
        format!("Nothing is installed at {}.", file.display())
    };
    Ok(Outcome::done(
        &text,
        json!({"ok": true, "removed": was_there, "reply": text}),
    ))
}

fn status(system: &TargetSystem) -> Outcome {
    let follow = |name| {
        system
            .config_file(name)
            .read_link()
            .map(|path| path.display().to_string())
            .ok()
    };
    let file = system.definition_file().display().to_string();
    let home = follow(HOME_LINK);
    let program = follow(PROGRAM_LINK);
    let (installed, running) = (system.is_installed(), system.is_active());
    let enabled =
        installed && !system.is_masked() && system.boot_link().is_none_or(|link| link.is_symlink());
    let json = json!({
        "installed": installed, "enabled": enabled, "running": running, "file": file, "home": home, "program": program,
    });
    if !installed {
        return Outcome::done(
            format!("Not installed: there is no {file}. `pinward service install` makes it."),
            json,
        );
    }
    let state = match system.why_unreachable() {
        Some(reason) => format!("not running, as {reason}"),
        None if running => "running".into(),
        None => "not running".into(),
    };
    let text = format!(
        "service   {state}\nat boot   {}\nfile      {file}\nprogram   {}\nhome      {}\nlog       {}",
        if enabled {
            "enabled"
        } else if system.is_masked() {
            "masked; undo that with `systemctl unmask pinward`, and install again"
        } else {
            "disabled"
        },
        program.unwrap_or_default(),
        home.unwrap_or_default(),
        system.log_command()
    );
    Outcome::done(text, json)
}
