//! What to do about a device file that may not be opened, or a call that the kernel lacks.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use rustix::io::Errno;

/// Names the file in `error`, and for a refusal the group to join. The error's kind is kept.
pub fn explain(path: &Path, error: io::Error) -> io::Error {
    let text = match (error.kind(), fs::metadata(path)) {
        (io::ErrorKind::PermissionDenied, Ok(file)) => {
            let groups = fs::read_to_string("/etc/group").unwrap_or_default();
            format!(
                "no permission for {}; {}",
                path.display(),
                remedy(file.gid(), file.mode(), &groups)
            )
        }
        _ => format!("{}: {error}", path.display()),
    };
    io::Error::new(error.kind(), text)
}

/// For the error of making an epoll set. The kernels of some small boards are built without that.
pub fn explain_epoll(error: io::Error) -> io::Error {
    let text = "this kernel has no epoll, which Pinward needs; use an image that is built with CONFIG_EPOLL";
    match Errno::from_io_error(&error) {
        Some(Errno::NOSYS) => io::Error::new(io::ErrorKind::Unsupported, text),
        _ => error,
    }
}

fn remedy(gid: u32, mode: u32, groups: &str) -> String {
    let name = groups.lines().find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(gid)).then_some(name)
    });
    let group_may_write = mode & 0o020 != 0;
    // Joining root's group would open far more than one device.
    match name.filter(|_| gid != 0 && group_may_write) {
        Some(name) => format!("join the group {name} with `sudo usermod -aG {name} $USER`, then log in again"),
        None => "no group may use it, so run as root, or add a udev rule that gives it to a group of yours".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUPS: &str = "root:x:0:\nbroken\ni2c:x:998:pi\ngpio:x:997:\n";

    #[test]
    fn the_files_own_group_is_the_one_to_join() {
        assert!(remedy(997, 0o660, GROUPS).contains("usermod -aG gpio "));
        assert!(remedy(998, 0o660, GROUPS).contains("usermod -aG i2c "));
    }

    #[test]
    fn a_group_that_would_not_help_is_not_suggested() {
        for (gid, mode) in [(0, 0o660), (997, 0o640), (5, 0o660)] {
            assert!(
                remedy(gid, mode, GROUPS).contains("udev rule"),
                "{gid} {mode:o}"
            );
        }
    }
}
