//! `service install`. It writes nothing in the home, so running it again is an upgrade.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::accounts::{Accounts, OWN_GROUP, User};
use super::definition::Definition;
use super::home::{has_config, named};
use super::site::{HOME_LINK, Manager, PROGRAM_LINK, Site, UDEV_RULES, run};
use super::{ask_daemon, files, vetting};
use crate::base::clock::Moment;
use crate::base::message::Outcome;
use crate::config::Home;
use crate::daemon::Failure;

const STARTING_TIME: Duration = Duration::from_secs(60);

pub fn install(site: &Site, flag: Option<PathBuf>, only_print: bool) -> Result<Outcome, Failure> {
    let accounts = Accounts::read(&site.root);
    let chosen = choose_home(site, &accounts, flag)?;
    let home = site
        .inside(chosen.folder())
        .map_or_else(|| Ok(chosen.clone()), |path| Home::find(Some(path)))?;
    // An image may have its own copy of the home.
    let in_image = site.real(home.folder());
    let here = if in_image.exists() {
        Home::find(Some(in_image))?
    } else {
        chosen
    };
    let user = accounts.owner(here.folder());
    let own = std::env::current_exe()
        .map_err(|error| Failure::Other(format!("{error}; is /proc mounted?")))?;
    let program = choose_program(site, &own);
    let define = |accounts: &Accounts| {
        let groups = accounts.groups(None).map(|(name, _)| name).collect();
        Definition {
            program: &program,
            home: home.folder(),
            user: &user,
            groups,
        }
        .text(site)
    };
    let text = define(&accounts)?;
    if only_print {
        return Ok(Outcome::done(
            text.trim_end(),
            json!({"file": site.definition().to_str(), "text": text}),
        ));
    }

    // Both before anything changes, so that a service which runs is not stopped for one that cannot start.
    let configured = has_config(here.folder());
    if configured {
        vetting::check_config(site, &here)?;
    }
    if site.absence().is_none()
        && let Some(status) = ask_daemon(&home).filter(|_| !site.is_active())
    {
        let (pid, home) = (&status["pid"], home.folder().display());
        return Err(Failure::Other(format!(
            "another pinward (pid {pid}) is running in {home}; end it first"
        )));
    }

    if site.manager != Manager::User && site.real(&program) != own {
        files::write(&site.real(&program), &mut File::open(&own)?, 0o755)?;
    }
    let mut remarks = vetting::keys_left_behind(site, &here);
    if site.manager == Manager::System && user.uid != 0 {
        remarks.extend(share_devices(site)?);
    }
    let mode = if site.manager == Manager::BusyBox {
        0o755
    } else {
        0o644
    };
    files::write(
        &site.definition(),
        &mut define(&Accounts::read(&site.root))?.as_bytes(),
        mode,
    )?;
    if let Some(link) = site.boot_link() {
        files::link(&link, Path::new("../pinward.service"))?;
    }
    files::link(&site.file(HOME_LINK), home.folder())?;
    files::link(&site.file(PROGRAM_LINK), &program)?;

    if site.absence().is_none() {
        site.order("daemon-reload").map_err(Failure::Other)?;
    }
    let folder = home.folder().display();
    let state = match site.absence() {
        _ if !configured => format!(
            "It is not started, and will refuse to start, as {folder} has no config.toml. \
             Write one with `pinward onboard`, and install again."
        ),
        Some(reason) => format!("It is enabled but not started, as {reason}."),
        None => restart(site, &home).map(|()| "It is running, and enabled.".into())?,
    };
    remarks.extend(lingering(site, &user));
    let name = if site.manager == Manager::BusyBox {
        "root"
    } else {
        &user.name
    };
    let (file, program) = (site.definition(), program.display());
    let text = format!(
        "Installed {}, which runs {program} as {name} in {folder}.\n{state}\n{}",
        file.display(),
        remarks.join("\n")
    );
    let started = configured && site.absence().is_none();
    let json = json!({"ok": true, "started": started, "file": file.to_str(), "home": home.folder().to_str(), "reply": text});
    Ok(Outcome::done(text.trim_end(), json))
}

/// The one that is named, else the one that is installed, else that of the person at the keyboard, through `sudo` too.
fn choose_home(site: &Site, accounts: &Accounts, flag: Option<PathBuf>) -> Result<Home, Failure> {
    let of_sudo_user = || {
        let theirs = accounts.sudo_user()?.folder.join(".pinward");
        (has_config(&theirs) || !Home::find(None).is_ok_and(|own| has_config(own.folder())))
            .then_some(theirs)
    };
    Ok(Home::find(
        named(flag)
            .or_else(|| site.file(HOME_LINK).read_link().ok())
            .or_else(of_sudo_user),
    )?)
}

/// The system's service gets a copy, which outlives a download folder and which only root can change.
fn choose_program(site: &Site, own: &Path) -> PathBuf {
    match site.manager {
        Manager::User => own.into(),
        // Buildroot has no /usr/local on its PATH, and a package's binary must stay the package's.
        manager
            if manager == Manager::BusyBox || site.real(Path::new("/usr/bin/pinward")) == own =>
        {
            "/usr/bin/pinward".into()
        }
        _ => "/usr/local/bin/pinward".into(),
    }
}

/// Every distribution keeps the watchdog for root, and most the pins too. Returns a remark if they stay so.
fn share_devices(site: &Site) -> Result<Option<String>, Failure> {
    let mut add_group = Command::new("groupadd");
    if !site.is_this_machine() {
        add_group.arg("--prefix").arg(&site.root);
    }
    if let Err(problem) = run(add_group.args(["--system", "--force", OWN_GROUP])) {
        return Ok(Some(format!(
            "It cannot use devices that only root may: no group could be added ({problem})."
        )));
    }
    files::write(
        &site.file(UDEV_RULES),
        &mut include_str!("udev.rules").as_bytes(),
        0o644,
    )?;
    if site.absence().is_none() {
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

fn lingering(site: &Site, user: &User) -> Option<String> {
    let lingers = Path::new("/var/lib/systemd/linger")
        .join(&user.name)
        .exists();
    (site.manager == Manager::User && !lingers).then(|| {
        format!(
            "It runs only while you are logged in, until you run `sudo loginctl enable-linger {}`.",
            user.name
        )
    })
}

fn restart(site: &Site, home: &Home) -> Result<(), Failure> {
    let deadline = Moment::now() + STARTING_TIME;
    let started = site.order("restart").and_then(|()| {
        while !ask_daemon(home).is_some_and(|status| status["daemon"] == true) {
            if Moment::now() > deadline || !site.is_active() {
                return Err("the daemon is not ready".into());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    });
    started.map_err(|problem| {
        Failure::Other(format!(
            "the service is installed but did not start: {problem}\nFor the cause, run `{}`",
            site.log()
        ))
    })
}
