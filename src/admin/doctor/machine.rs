//! The checks of the machine itself. They create no file, not even a home that does not exist yet.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, StatVfsMountFlags, access, statvfs};

use crate::base::clock::{calendar_is_set, unix_time};
use crate::base::diagnosis::Diagnosis::{self, Fault, Fine, Warning};
use crate::base::zone::Zone;
use crate::config::Home;
use crate::daemon::CONFIG;
use crate::daemon::{DATABASE, GATE_FILE};
use crate::providers::gguf::MB;

/// The home, or the folder in which it would be made.
fn nearest_existing_folder(home: &Home) -> &Path {
    home.folder()
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(home.folder())
}

/// Whether this user can write the home, and whether other users can change the config or read its secrets.
pub fn permissions(home: &Home, has_secrets: bool) -> Diagnosis {
    let (folder, config) = (nearest_existing_folder(home), home.file(CONFIG));
    let mode = |path: &Path| path.metadata().map_or(0, |file| file.mode());
    let is_inaccessible =
        |path: &&Path| path.exists() && access(*path, Access::READ_OK | Access::WRITE_OK).is_err();
    let (database, gate_file) = (home.file(DATABASE), home.file(GATE_FILE));
    if !folder.is_dir() {
        Fault(format!(
            "{} is no folder; pass another --home",
            folder.display()
        ))
    } else if let Some(path) = [folder, &database, &gate_file]
        .into_iter()
        .find(is_inaccessible)
    {
        Fault(format!(
            "{} is not writable; run this as the daemon's user, or use chown and chmod",
            path.display()
        ))
    } else if let Some(path) = [home.folder(), &config]
        .into_iter()
        .find(|path| mode(path) & 0o002 != 0)
    {
        Warning(format!(
            "any user can change the limits; run `chmod o-w {}`",
            path.display()
        ))
    } else if has_secrets && mode(&config) & 0o004 != 0 {
        Warning(format!(
            "the config holds a secret, and is readable by all; run `chmod 600 {}`",
            config.display()
        ))
    } else {
        Fine(format!("{} can be written", home.folder().display()))
    }
}

pub fn clock(home: &Home, zone: &Zone) -> Diagnosis {
    const REMEDY: &str =
        "turn on NTP (`timedatectl set-ntp true`, or ntpd), or set it with `date -s`";
    let is_from_the_future = |name| {
        home.file(name)
            .metadata()
            .is_ok_and(|file| file.mtime() > unix_time() + 86_400)
    };
    if !calendar_is_set() {
        Fault(format!(
            "the clock is not set, so certificates cannot be checked; {REMEDY}"
        ))
    } else if [CONFIG, DATABASE, GATE_FILE]
        .into_iter()
        .any(is_from_the_future)
    {
        Warning(format!(
            "it is {}, and files in the home are newer than that; {REMEDY}",
            zone.now()
        ))
    } else {
        Fine(zone.now())
    }
}

pub fn disk(home: &Home) -> Diagnosis {
    match statvfs(nearest_existing_folder(home)) {
        Err(error) => Fault(format!("the disk does not answer ({error}); check it with dmesg")),
        Ok(disk) if disk.f_flag.contains(StatVfsMountFlags::RDONLY) => {
            Fault("the disk is read-only, as a failing SD card becomes; check dmesg, or pass another --home".into())
        }
        Ok(disk) => match disk.f_bavail.saturating_mul(disk.f_frsize) / MB {
            0 => Fault("the disk is full, so nothing is saved; free some space".into()),
            free @ ..10 => Warning(format!("only {free} MB are free; free some space")),
            free => Fine(format!("{free} MB free")),
        },
    }
}
