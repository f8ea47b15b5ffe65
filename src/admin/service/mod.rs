//! `service`: having systemd or BusyBox's init keep the daemon running, and make the outputs safe whenever it ends.

mod accounts;
mod definition;
mod files;
mod home;
mod install;
mod site;
mod vetting;

use std::path::PathBuf;

use serde_json::{Value as Json, json};

use crate::base::message::Outcome;
use crate::config::{ConfigError, Home};
use crate::daemon::settings::CONFIG;
use crate::daemon::{Command, Failure, control};
pub use home::find_home;
pub use site::Manager;
use site::{HOME_LINK, PROGRAM_LINK, Site, UDEV_RULES};

#[derive(Clone, Copy)]
pub enum Action {
    Install,
    /// Shows what would be installed.
    Print,
    Uninstall,
    Status,
}

#[derive(Clone)]
pub struct Options {
    pub manager: Option<Manager>,
    pub root: Option<PathBuf>,
    pub action: Action,
}

pub fn run(options: &Options, home: Option<PathBuf>) -> Result<Outcome, Failure> {
    let site = Site::find(options)?;
    match options.action {
        Action::Install => install::install(&site, home, false),
        Action::Print => install::install(&site, home, true),
        Action::Uninstall => uninstall(&site),
        Action::Status => Ok(status(&site)),
    }
}

/// A service that fell back to the simulated greenhouse would look healthy, and water nothing.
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
    Some(
        control::call(home, &Command::Status, control::PATIENCE, &drop)
            .ok()??
            .json,
    )
}

fn uninstall(site: &Site) -> Result<Outcome, Failure> {
    let (file, home, was_there) = (
        site.definition(),
        site.file(HOME_LINK).read_link().ok(),
        site.is_installed(),
    );
    let reachable = was_there && site.absence().is_none();
    if reachable {
        let refused = |problem| {
            Failure::Other(format!(
                "the service was not stopped: {problem}; try with sudo"
            ))
        };
        site.order("stop").map_err(refused)?;
    }
    let rest = [HOME_LINK, PROGRAM_LINK, UDEV_RULES].map(|name| site.file(name));
    site.boot_link()
        .iter()
        .chain([&file])
        .chain(&rest)
        .try_for_each(|path| files::remove(path))?;
    let _ = std::fs::remove_dir(site.file("pinward"));
    if reachable {
        site.order("daemon-reload").map_err(Failure::Other)?;
    }
    let home = home.map_or("its home".into(), |home| home.display().to_string());
    let text = match was_there {
        true => format!(
            "Removed {}. The binary stays, and so do the config and data in {home}.",
            file.display()
        ),
        false => format!("Nothing is installed at {}.", file.display()),
    };
    Ok(Outcome::done(
        &text,
        json!({"ok": true, "removed": was_there, "reply": text}),
    ))
}

fn status(site: &Site) -> Outcome {
    let follow = |name| {
        site.file(name)
            .read_link()
            .map(|path| path.display().to_string())
            .ok()
    };
    let (file, home, program) = (
        site.definition().display().to_string(),
        follow(HOME_LINK),
        follow(PROGRAM_LINK),
    );
    let (installed, running) = (site.is_installed(), site.is_active());
    let enabled =
        installed && !site.is_masked() && site.boot_link().is_none_or(|link| link.is_symlink());
    let json = json!({
        "installed": installed, "enabled": enabled, "running": running, "file": file, "home": home, "program": program,
    });
    if !installed {
        return Outcome::done(
            format!("Not installed: there is no {file}. `pinward service install` makes it."),
            json,
        );
    }
    let state = match site.absence() {
        Some(reason) => format!("not running, as {reason}"),
        None if running => "running".into(),
        None => "not running".into(),
    };
    let text = format!(
        "service   {state}\nat boot   {}\nfile      {file}\nprogram   {}\nhome      {}\nlog       {}",
        if enabled {
            "enabled"
        } else if site.is_masked() {
            "masked; undo that with `systemctl unmask pinward`, and install again"
        } else {
            "disabled"
        },
        program.unwrap_or_default(),
        home.unwrap_or_default(),
        site.log()
    );
    Outcome::done(text, json)
}
