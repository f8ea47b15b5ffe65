//! A folder that paths cannot leave, even while a sandboxed command is rearranging it.
//!
//! A path is first resolved, which allows links that stay inside. It is then opened one name at a time, following no
//! link, so one that is swapped in after the check leads nowhere.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, fchmod, mkdirat, open, openat, renameat, statat, unlinkat,
};

use crate::base::text::{quoted, random_id};

const LONGEST_PATH: usize = 1024;
const FOLDER: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);
/// Without `NONBLOCK`, opening a named pipe would wait for ever.
const FILE: OFlags = OFlags::NOFOLLOW
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

/// A folder, given by its real path, in which files can be read and written without leaving it.
pub struct ConfinedFolder(pub PathBuf);

/// A file, folder or link in a [`ConfinedFolder`].
pub struct FolderEntry {
    /// Relative to the confined folder.
    pub path: PathBuf,
    pub kind: FileType,
    pub bytes: u64,
}

impl ConfinedFolder {
    /// The real path of `given`, relative to the folder, or why it is refused. It need not exist.
    pub fn resolve(&self, given: &str) -> Result<PathBuf, String> {
        let refused =
            |why: &str| format!("{} {why}; use a path inside the workspace", quoted(given));
        if given.contains(char::is_control) || given.len() > LONGEST_PATH {
            return Err(refused(
                "is too long, or holds a NUL byte or another control character",
            ));
        }
        if given.starts_with("~/")
            || Path::new(given)
                .components()
                .any(|part| part == Component::ParentDir)
        {
            return Err(refused("leads outside"));
        }
        let whole = self.0.join(given);
        let existing = whole
            .ancestors()
            .find(|path| path.symlink_metadata().is_ok())
            .unwrap_or(&self.0);
        // A link to nothing is refused in the same words, so that they do not tell what exists outside.
        let real = existing.canonicalize().unwrap_or_default();
        let inside = real
            .strip_prefix(&self.0)
            .map_err(|_| refused("leads outside"))?;
        let rest = whole.strip_prefix(existing).unwrap_or(Path::new(""));
        Ok(inside.components().chain(rest.components()).collect())
    }

    fn folder(&self, path: &Path, make: bool) -> io::Result<OwnedFd> {
        let mut folder = open(&self.0, FOLDER, Mode::empty())?;
        for name in path {
            if make
                && let Err(error) = mkdirat(&folder, name, Mode::RWXU)
                && error != rustix::io::Errno::EXIST
            {
                return Err(error.into());
            }
            folder = openat(&folder, name, FOLDER, Mode::empty())?;
        }
        Ok(folder)
    }

    fn parent<'a>(&self, path: &'a Path, make: bool) -> io::Result<(OwnedFd, &'a std::ffi::OsStr)> {
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::IsADirectory)?;
        Ok((self.folder(folder, make)?, name))
    }

    fn open_as(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let (folder, name) = self.parent(path, flags.contains(OFlags::CREATE))?;
        let file = File::from(openat(folder, name, flags | FILE, Mode::RUSR | Mode::WUSR)?);
        match file.metadata()? {
            about if about.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            about if !about.is_file() => Err(io::Error::other("it is not a plain file")),
            about if about.nlink() > 1 => Err(io::Error::other(
                "it is a hard link, perhaps to a file outside",
            )),
            _ => Ok(file),
        }
    }

    pub fn open(&self, path: &Path) -> io::Result<File> {
        self.open_as(path, OFlags::RDONLY)
    }

    /// A whole file. One of more than `most` bytes is an error.
    pub fn bytes(&self, path: &Path, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?
            .take(most as u64 + 1)
            .read_to_end(&mut bytes)?;
        if bytes.len() > most {
            Err(io::Error::other(format!("it is over {most} bytes")))
        } else {
            Ok(bytes)
        }
    }

    pub fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.open_as(path, OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE)?;
        file.write_all(bytes).and_then(|()| file.sync_all())
    }

    /// Replaces a file, making the folders on the way. After a power cut the file is either as it was or whole.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let (folder, name) = self.parent(path, true)?;
        let draft = format!(".draft-{}", random_id(8));
        let flags = FILE | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(openat(&folder, &draft, flags, Mode::RUSR | Mode::WUSR)?);
        if let Ok(old) = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            let _ = fchmod(&file, Mode::from_raw_mode(old.st_mode & 0o777));
        }
        let written = file.write_all(bytes).and_then(|()| file.sync_all());
        let renamed = written.and_then(|()| Ok(renameat(&folder, &draft, &folder, name)?));
        if let Err(error) = renamed {
            let _ = unlinkat(&folder, &draft, AtFlags::empty());
            return Err(error);
        }
        File::from(folder).sync_all()
    }

    /// At most `most` of a folder's items, by name.
    pub fn list(&self, path: &Path, most: usize) -> io::Result<Vec<FolderEntry>> {
        let folder = self.folder(path, false)?;
        let mut items = Vec::new();
        for entry in Dir::read_from(&folder)?
            .flatten()
            .filter(|it| ![c".", c".."].contains(&it.file_name()))
            .take(most)
        {
            let Ok(about) = statat(&folder, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW) else {
                continue;
            };
            let path = path.join(&*entry.file_name().to_string_lossy());
            items.push(FolderEntry {
                path,
                kind: FileType::from_raw_mode(about.st_mode),
                bytes: about.st_size as u64,
            });
        }
        items.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Ok(items)
    }

    /// All that is under `path` and is no folder, leaving out `.git`. The flag says that it stopped after looking at
    /// `most` entries.
    pub fn walk(&self, path: &Path, most: usize) -> io::Result<(Vec<FolderEntry>, bool)> {
        let mut waiting = self.list(path, most + 1)?;
        let mut found = Vec::new();
        let mut seen = 0;
        waiting.reverse();
        while let Some(item) = waiting.pop() {
            seen += 1;
            if seen > most {
                return Ok((found, true));
            } else if item.kind != FileType::Directory {
                found.push(item);
            } else if !item.path.ends_with(".git") && item.path.as_os_str().len() < LONGEST_PATH {
                let room = (most + 1).saturating_sub(seen + waiting.len());
                waiting.extend(
                    self.list(&item.path, room)
                        .unwrap_or_default()
                        .into_iter()
                        .rev(),
                );
            }
        }
        Ok((found, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_is_swapped_in_after_the_check_leads_nowhere() {
        let inside = tempfile::tempdir().unwrap();
        let outside = tempfile::tempdir().unwrap();
        let tree = ConfinedFolder(inside.path().canonicalize().unwrap());
        std::fs::write(outside.path().join("key"), "kept").unwrap();
        let path = tree.resolve("notes/key").unwrap();
        std::os::unix::fs::symlink(outside.path(), tree.0.join("notes")).unwrap();
        assert!(
            tree.open(&path).is_err()
                && tree.write(&path, b"x").is_err()
                && tree.append(&path, b"x").is_err()
        );
        assert!(tree.list(Path::new("notes"), 9).is_err());
        assert_eq!(
            std::fs::read_to_string(outside.path().join("key")).unwrap(),
            "kept"
        );
    }
}
