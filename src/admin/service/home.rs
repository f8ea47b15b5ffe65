//! Which home a command means, once a service is installed.
//!
//! `sudo pinward estop` would otherwise look in root's empty home, stop a simulated greenhouse, and report success while
//! the real pump runs on.

use std::path::{Path, PathBuf};

use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::accounts::Accounts;
use super::system::{HOME_LINK, user_config};
use crate::config::Home;
use crate::daemon::CONFIG;
use crate::daemon::Failure;

/// The home that `--home` or `PINWARD_HOME` names.
pub(super) fn named(flag: Option<PathBuf>) -> Option<PathBuf> {
    flag.or_else(|| {
        std::env::var_os("PINWARD_HOME")
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    })
}

pub(super) fn has_config(folder: &Path) -> bool {
    folder.join(CONFIG).symlink_metadata().is_ok()
}

/// The home of this user's own service, else the system's, else that of the user who ran `sudo`.
fn installed() -> Option<PathBuf> {
    let follow = |config: &Path| config.join(HOME_LINK).read_link().ok();
    let of_sudo_user = || {
        follow(
            &Accounts::read(Path::new("/"))
                .sudo_user()?
                .folder
                .join(".config"),
        )
    };
    user_config()
        .and_then(|config| follow(&config))
        .or_else(|| follow(Path::new("/etc")))
        .or_else(of_sudo_user)
}

/// Like [`Home::find`], but if `~/.pinward` has no config, it gives the installed service's home. It may give up root,
/// so call it before any thread is started. It also returns a warning to show, if the home is not the service's.
pub fn find_home(flag: Option<PathBuf>) -> Result<(Home, Option<String>), Failure> {
    let named = named(flag);
    let served = if named.is_some() { None } else { installed() };
    let Some(served) = served else {
        return Ok((Home::find(named)?, None));
    };
    if let Some(own) = Home::find(None).ok().filter(|own| has_config(own.folder())) {
        let differs = own.folder().canonicalize().ok() != served.canonicalize().ok();
        let notice = differs.then(|| {
            let (own, served) = (own.folder().display(), served.display());
            format!("warning: this acts on {own}, and NOT on the installed service; for that, pass --home {served}")
        });
        return Ok((own, notice));
    }
    if geteuid().is_root() {
        act_as_owner(&served).map_err(|error| {
            let served = served.display();
            Failure::Other(format!(
                "could not become the owner of {served}: {error}; pass --home {served}"
            ))
        })?;
    } else if served
        .read_dir()
        .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    {
        let text = format!(
            "the service's home, {}, is another user's; use sudo, or pass --home",
            served.display()
        );
        return Err(Failure::Other(text));
    }
    Ok((Home::find(Some(served))?, None))
}

/// Takes the service's user and groups, because the service could not open a file that root had made in its home.
fn act_as_owner(home: &Path) -> rustix::io::Result<()> {
    let accounts = Accounts::read(Path::new("/"));
    let user = accounts.owner(home);
    if user.uid == 0 {
        return Ok(());
    }
    let groups: Vec<Gid> = accounts
        .groups(Some(&user.name))
        .map(|(_, gid)| Gid::from_raw(gid))
        .collect();
    let (uid, gid) = (Uid::from_raw(user.uid), Gid::from_raw(user.gid));
    set_thread_groups(&groups)?;
    set_thread_res_gid(gid, gid, gid)?;
    set_thread_res_uid(uid, uid, uid)
}
