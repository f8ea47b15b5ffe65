//! Which paths a job sees unasked, and which it may never be given.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::Home;
use crate::config::vault::KEY_FILE;

/// The folder of the home that holds a private folder for each job.
pub const JOBS: &str = "jobs";
pub const SCRATCH: &str = "scratch";
pub const WORKSPACE: &str = "workspace";
/// Where the system keeps programs and libraries.
pub const PROGRAMS: [&str; 7] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
];
/// What programs need of `/etc`. The rest may hold keys, as the service's `/etc/default/pinward` does.
pub const SETTINGS: &str = "alternatives ca-certificates fonts gai.conf group host.conf hosts ld.so.cache localtime \
    magic mime.types nsswitch.conf os-release passwd pki/ca-trust pki/tls/certs protocols resolv.conf services \
    ssl/cert.pem ssl/certs ssl/openssl.cnf";
/// Not `/dev/tty`, which may be a serial port.
pub const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];
/// Devices, other processes, sockets and the system's secrets.
const NEVER: [&str; 6] = ["/dev", "/proc", "/sys", "/run", "/boot", "/etc"];
/// The parts of the home that hold nothing of the daemon's own.
const OPEN: [&str; 4] = [WORKSPACE, SCRATCH, JOBS, "mcp"];
/// Pinward keeps no file with such an ending, so one in the home is the owner's.
const SCRIPTS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "pl"];
/// Other programs keep their own things in these, and run some of them.
const SHARED: [&str; 6] = [
    "/var",
    "/var/lib",
    "/var/log",
    "/var/cache",
    "/root",
    "/home",
];

/// The home, the config, the key and the database, wherever links lead.
pub fn hidden(home: &Home) -> Vec<PathBuf> {
    ["", "config.toml", KEY_FILE, "pinward.db"]
        .iter()
        .filter_map(|name| home.file(name).canonicalize().ok())
        .collect()
}

pub fn is_script(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| SCRIPTS.iter().any(|known| ending == *known))
}

/// Whether `path` is in the real `folder`, or would be once it was made, wherever links lead.
pub fn leads_into(path: &Path, folder: &Path) -> bool {
    let target = fs::read_link(path)
        .ok()
        .zip(path.parent())
        .map(|(target, parent)| parent.join(target));
    let real = |path: &Path| path.ancestors().find_map(|part| part.canonicalize().ok());
    [Some(path), target.as_deref()]
        .into_iter()
        .flatten()
        .filter_map(real)
        .any(|real| real.starts_with(folder))
}

/// The links among the files that Pinward takes as its own or as the owner's word.
pub fn trusted_links(home: &Home) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let own = inside(home.file("")).filter(|path| {
        ![WORKSPACE, SCRATCH, JOBS]
            .iter()
            .any(|open| path.ends_with(open))
    });
    own.chain(inside(home.file("bots")).flat_map(inside))
        .filter(|path| path.is_symlink())
        .collect()
}

/// The real path, or why a job may not be given it.
pub fn checked(path: &Path, home: &Home) -> Result<PathBuf, String> {
    let real = path
        .canonicalize()
        .map_err(|error| format!("{}: {error}; check the path", path.display()))?;
    let inside = home
        .folder()
        .canonicalize()
        .ok()
        .and_then(|home| real.strip_prefix(home).ok());
    let is_open = |inside: &Path| {
        OPEN.iter().any(|open| inside.starts_with(open)) || is_script(inside) && real.is_file()
    };
    let why = match inside {
        _ if hidden(home).iter().any(|secret| secret.starts_with(&real)) => {
            "holds Pinward's config and keys"
        }
        Some(inside) if !is_open(inside) => "is among Pinward's own files",
        None if NEVER.iter().any(|never| real.starts_with(never)) => "is in a system folder",
        _ if real.to_str().is_none() => "is not named in UTF-8",
        _ => return Ok(real),
    };
    Err(format!(
        "{} {why}, so a model may not be given it; use another folder",
        real.display()
    ))
}

/// A folder of the home, made if it is missing. The owner may have made it a link to another disk.
pub fn own_folder(home: &Home, name: &str) -> Result<PathBuf, String> {
    let path = home.file(name);
    if !path.is_symlink() {
        fs::create_dir_all(&path).map_err(|error| {
            format!("{} cannot be made: {error}; check the disk", path.display())
        })?;
    }
    let real = checked(&path, home)?;
    let is_shared = SHARED.iter().any(|it| real == Path::new(it)) || real.starts_with("/var/spool");
    if path.is_symlink() && (is_shared || PROGRAMS.iter().any(|it| real.starts_with(it))) {
        return Err(format!(
            "{} leads to a system folder; link it to a folder of its own",
            path.display()
        ));
    }
    Ok(real)
}

/// The system's programs, libraries and harmless settings, without the home, should it lie among them.
pub fn system(home: &Home) -> Vec<PathBuf> {
    let settings = SETTINGS.split(' ').map(|name| Path::new("/etc").join(name));
    let hidden = hidden(home);
    let mut found = Vec::new();
    for path in PROGRAMS.iter().map(PathBuf::from).chain(settings) {
        add_around(path, &hidden, &mut found);
    }
    found
}

/// Adds `path` to `found`. If something `hidden` lies inside it, adds the rest of its contents instead.
fn add_around(path: PathBuf, hidden: &[PathBuf], found: &mut Vec<PathBuf>) {
    let Ok(real) = path.canonicalize() else {
        return;
    };
    if hidden.iter().any(|secret| real.starts_with(secret)) {
        return;
    }
    if !hidden.iter().any(|secret| secret.starts_with(&real)) {
        found.push(path);
        return;
    }
    for entry in fs::read_dir(&path)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| !entry.path().is_symlink())
    {
        add_around(entry.path(), hidden, found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_among_the_programs_is_left_out() {
        let usr = tempfile::tempdir().unwrap();
        for folder in ["bin", "local/lib", "local/pinward/workspace"] {
            fs::create_dir_all(usr.path().join(folder)).unwrap();
        }
        std::os::unix::fs::symlink(usr.path(), usr.path().join("local/up")).unwrap();
        let mut found = Vec::new();
        add_around(
            usr.path().into(),
            &[usr.path().join("local/pinward")],
            &mut found,
        );
        found.sort();
        assert_eq!(
            found,
            [usr.path().join("bin"), usr.path().join("local/lib")]
        );
    }
}
