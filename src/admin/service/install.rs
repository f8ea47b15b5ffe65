//! `service install`. It writes nothing in the home, so running it again is an upgrade.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::accounts::{Accounts, OWN_GROUP, UnixUser};
use super::definition::ServiceDefinition;
use super::home::{has_config, named};
use super::system::{
    HOME_LINK, PROGRAM_LINK, ServiceManager, ServiceVerb, TargetSystem, UDEV_RULES, run,
};
use super::{ask_daemon, files, preflight};
use crate::base::clock::Moment;
use crate::base::message::Outcome;
use crate::config::Home;
use crate::daemon::Failure;

const STARTING_TIME: Duration = Duration::from_secs(60);

pub fn install(
    system: &TargetSystem,
    flag: Option<PathBuf>,
    only_print: bool,
) -> Result<Outcome, Failure> {
    let accounts = Accounts::read(&system.root);
    let chosen = choose_home(system, &accounts, flag)?;
    // `home` is the path that the service will see, and `home_on_host` is where this process finds its files.
    let home = match system.path_in_image(chosen.folder()) {
        Some(path) => Home::find(Some(path))?,
        None => chosen.clone(),
    };
    // An image may have its own copy of the home.
    let in_image = system.host_path(home.folder());
    let home_on_host = if in_image.exists() {
        Home::find(Some(in_image))?
    } else {
        chosen
    };
    let user = accounts.owner(home_on_host.folder());
    let this_program = std::env::current_exe()
        .map_err(|error| Failure::Other(format!("{error}; is /proc mounted?")))?;
    let program = choose_program(system, &this_program);
    let define = |accounts: &Accounts| {
        let groups = accounts.groups(None).map(|(name, _)| name).collect();
        ServiceDefinition {
            program: &program,
            home: home.folder(),
            user: &user,
            groups,
        }
        .text(system)
    };
    let text = define(&accounts)?;
    if only_print {
        return Ok(Outcome::done(
            text.trim_end(),
            json!({"file": system.definition_file().to_str(), "text": text}),
        ));
    }

    // Make both checks before anything changes, so that a running service is not stopped for one that cannot start.
    let configured = has_config(home_on_host.folder());
    if configured {
        preflight::check_config(system, &home_on_host)?;
    }
    if system.why_unreachable().is_none()
        && let Some(status) = ask_daemon(&home).filter(|_| !system.is_active())
    {
        let (pid, home) = (&status["pid"], home.folder().display());
        return Err(Failure::Other(format!(
            "another pinward (pid {pid}) is running in {home}; end it first"
        )));
    }

    if system.manager != ServiceManager::User && system.host_path(&program) != this_program {
        files::write(
            &system.host_path(&program),
            &mut File::open(&this_program)?,
            0o755,
        )?;
    }
    let mut remarks = preflight::keys_only_in_shell(system, &home_on_host);
    if system.manager == ServiceManager::System && user.uid != 0 {
        remarks.extend(share_devices(system)?);
    }
    let mode = if system.manager == ServiceManager::BusyBox {
        0o755
    } else {
        0o644
    };
    files::write(
        &system.definition_file(),
        &mut define(&Accounts::read(&system.root))?.as_bytes(),
        mode,
    )?;
    if let Some(link) = system.boot_link() {
        files::link(&link, Path::new("../pinward.service"))?;
    }
    files::link(&system.config_file(HOME_LINK), home.folder())?;
    files::link(&system.config_file(PROGRAM_LINK), &program)?;

    if system.why_unreachable().is_none() {
        system
            .control(ServiceVerb::ReloadUnits)
            .map_err(Failure::Other)?;
    }
    let folder = home.folder().display();
    let state = match system.why_unreachable() {
        _ if !configured => format!(
            "It is not started, and will refuse to start, as {folder} has no config.toml. \
             Write one with `pinward onboard`, and install again."
        ),
        Some(reason) => format!("It is enabled but not started, as {reason}."),
        None => {
            restart(system, &home)?;
            "It is running, and enabled.".into()
        }
    };
    remarks.extend(linger_reminder(system, &user));
    let name = if system.manager == ServiceManager::BusyBox {
        "root"
    } else {
        &user.name
    };
    let (file, program) = (system.definition_file(), program.display());
    let text = format!(
        "Installed {}, which runs {program} as {name} in {folder}.\n{state}\n{}",
        file.display(),
        remarks.join("\n")
    );
    let started = configured && system.why_unreachable().is_none();
    let json = json!({"ok": true, "started": started, "file": file.to_str(), "home": home.folder().to_str(), "reply": text});
    Ok(Outcome::done(text.trim_end(), json))
}

/// The home that the user named, else that of the installed service, else the user's own. Under `sudo`, the user is
/// the one who ran it.
fn choose_home(
    system: &TargetSystem,
    accounts: &Accounts,
    flag: Option<PathBuf>,
) -> Result<Home, Failure> {
    let of_sudo_user = || {
        let theirs = accounts.sudo_user()?.folder.join(".pinward");
        (has_config(&theirs) || !Home::find(None).is_ok_and(|own| has_config(own.folder())))
            .then_some(theirs)
    };
    Ok(Home::find(
        named(flag)
            .or_else(|| system.config_file(HOME_LINK).read_link().ok())
            .or_else(of_sudo_user),
    )?)
}

/// The path of the binary that the service will run. A system service gets a copy, which outlives a download folder
/// and which only root can change.
fn choose_program(system: &TargetSystem, this_program: &Path) -> PathBuf {
    match system.manager {
        ServiceManager::User => this_program.into(),
        // Buildroot has no /usr/local on its PATH, and a package's binary must stay the package's.
        manager
            if manager == ServiceManager::BusyBox
                || system.host_path(Path::new("/usr/bin/pinward")) == this_program =>
        {
            "/usr/bin/pinward".into()
        }
        _ => "/usr/local/bin/pinward".into(),
    }
}

/// Gives the service's group access to the watchdog and the pins, which distributions keep for root. Returns a remark
/// for the user if that cannot be done.
fn share_devices(system: &TargetSystem) -> Result<Option<String>, Failure> {
    let mut add_group = Command::new("groupadd");
    if !system.is_this_machine() {
        add_group.arg("--prefix").arg(&system.root);
    }
    if let Err(problem) = run(add_group.args(["--system", "--force", OWN_GROUP])) {
        return Ok(Some(format!(
            "It cannot use devices that only root may: no group could be added ({problem})."
        )));
    }
    files::write(
        &system.config_file(UDEV_RULES),
        &mut include_str!("udev.rules").as_bytes(),
        0o644,
    )?;
    if system.why_unreachable().is_none() {
        let devices =
            ["gpio", "i2c-dev", "spidev", "pwm", "watchdog", "misc"].map(|name| ["-s", name]);
        // Where there is no udev, the daemon names the device that it may not open.
        let _ = run(Command::new("udevadm").args(["control", "--reload"])).and_then(|()| {
            run(Command::new("udevadm")
                .args(["trigger", "--settle"])
                .args(devices.as_flattened()))
        });
    }
    Ok(None)
}

/// A remark for a user's service that systemd would stop at logout.
fn linger_reminder(system: &TargetSystem, user: &UnixUser) -> Option<String> {
    let lingers = Path::new("/var/lib/systemd/linger")
        .join(&user.name)
        .exists();
    (system.manager == ServiceManager::User && !lingers).then(|| {
        format!(
            "It runs only while you are logged in, until you run `sudo loginctl enable-linger {}`.",
            user.name
        )
    })
}

/// Restarts the service, and waits until its daemon answers.
fn restart(system: &TargetSystem, home: &Home) -> Result<(), Failure> {
    let deadline = Moment::now() + STARTING_TIME;
    let started = system.control(ServiceVerb::Restart).and_then(|()| {
        while !ask_daemon(home).is_some_and(|status| status["daemon"] == true) {
            if Moment::now() > deadline || !system.is_active() {
                return Err("the daemon is not ready".into());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    });
    started.map_err(|problem| {
        Failure::Other(format!(
            "the service is installed but did not start: {problem}\nFor the cause, run `{}`",
            system.log_command()
        ))
    })
}
