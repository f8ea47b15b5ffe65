//! Users and groups, read from /etc/passwd and /etc/group, since a static binary has no other name service.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The group that `service install` adds, for the devices that a distribution keeps for root.
pub const OWN_GROUP: &str = "pinward";
/// What distributions call the groups that may use pins, buses, serial ports, and a GPU for a local model.
const DEVICE_GROUPS: [&str; 8] = [
    "gpio", "pwm", "i2c", "spi", "dialout", "uucp", "render", OWN_GROUP,
];

/// An entry of /etc/passwd.
pub struct UnixUser {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// The user's home directory.
    pub folder: PathBuf,
}

/// The text of a system's /etc/passwd and /etc/group.
pub struct Accounts {
    users: String,
    groups: String,
}

impl Accounts {
    /// Reads the files of the system under `root`. For a file that it lacks, this machine's is used.
    pub fn read(root: &Path) -> Self {
        let read = |name| {
            fs::read(root.join(name))
                .or_else(|_| fs::read(Path::new("/").join(name)))
                .unwrap_or_default()
        };
        let text = |name| String::from_utf8_lossy(&read(name)).into_owned();
        Self {
            users: text("etc/passwd"),
            groups: text("etc/group"),
        }
    }

    fn users(&self) -> impl Iterator<Item = UnixUser> {
        self.users.lines().filter_map(|line| {
            let mut fields = line.split(':');
            let name = fields.next()?.into();
            let (uid, gid) = (fields.nth(1)?.parse().ok()?, fields.next()?.parse().ok()?);
            Some(UnixUser {
                name,
                uid,
                gid,
                folder: fields.nth(1)?.into(),
            })
        })
    }

    /// Who ran `sudo`, if that is how this process came to be root.
    pub fn sudo_user(&self) -> Option<UnixUser> {
        let name = std::env::var("SUDO_USER")
            .ok()
            .filter(|_| rustix::process::geteuid().is_root())?;
        self.users().find(|user| user.name == name)
    }

    /// The owner of `path`, or of the folder in which it would be made. One with no account is named by number.
    pub fn owner(&self, path: &Path) -> UnixUser {
        let file = path.ancestors().find_map(|path| path.metadata().ok());
        let (uid, gid) = file.map_or((0, 0), |file| (file.uid(), file.gid()));
        let unnamed = || UnixUser {
            name: uid.to_string(),
            uid,
            gid,
            folder: PathBuf::new(),
        };
        self.users()
            .find(|user| user.uid == uid)
            .unwrap_or_else(unnamed)
    }

    /// The name and id of each device group that exists, and of each group that `member` is in.
    pub fn groups(&self, member: Option<&str>) -> impl Iterator<Item = (&str, u32)> {
        self.groups.lines().filter_map(move |line| {
            let mut fields = line.split(':');
            let (name, gid) = (fields.next()?, fields.nth(1)?.parse().ok()?);
            let is_member = fields.next()?.split(',').any(|user| Some(user) == member);
            (is_member || DEVICE_GROUPS.contains(&name)).then_some((name, gid))
        })
    }
}
