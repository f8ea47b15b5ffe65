//! Putting the service's files in place, each whole or not at all, and readable whatever the umask.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::daemon::Failure;

pub fn write(path: &Path, contents: &mut dyn Read, mode: u32) -> Result<(), Failure> {
    replace_atomically(path, &mut |draft| {
        let mut file = File::create_new(draft)?;
        io::copy(contents, &mut file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()
    })
}

pub fn link(path: &Path, target: &Path) -> Result<(), Failure> {
    replace_atomically(path, &mut |draft| symlink(target, draft))
}

pub fn remove(path: &Path) -> Result<(), Failure> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failure(path, error)),
        _ => Ok(()),
    }
}

/// Has `make` create a draft, and renames that to `path`, which works even on a program that is running. The draft's
/// name is hidden, so that init never runs one that a power cut left behind.
fn replace_atomically(
    path: &Path,
    make: &mut dyn FnMut(&Path) -> io::Result<()>,
) -> Result<(), Failure> {
    let folder = path.parent().unwrap_or(path);
    let draft = path.with_file_name(".pinward.draft");
    let _ = fs::remove_file(&draft);
    let umask = rustix::process::umask(0o022.into());
    let made = fs::create_dir_all(folder);
    rustix::process::umask(umask);
    let done = made
        .and_then(|()| make(&draft))
        .and_then(|()| fs::rename(&draft, path));
    done.and_then(|()| File::open(folder)?.sync_all())
        .map_err(|error| {
            let _ = fs::remove_file(&draft);
            failure(path, error)
        })
}

fn failure(path: &Path, error: io::Error) -> Failure {
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => "run this with sudo",
        _ => "check that its folder is writable and has room",
    };
    Failure::Other(format!(
        "{} cannot be changed: {error}; {remedy}",
        path.display()
    ))
}
