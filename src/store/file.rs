//! The database as files on a disk: knowing them again, setting them aside, and reading them without a write.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rustix::fs::statvfs;

use super::{StoreError, migrations};
use crate::base::files::{numbered, suffixed};

const COMPANIONS: [&str; 2] = ["-wal", "-shm"];
/// A new database and its log, before any row.
const EMPTY_BYTES: u64 = 512 * 1024;

/// A file's device and inode, which tell it from another file at the same path.
pub(super) type FileIdentity = (u64, u64);

pub(super) fn identity(path: &Path) -> std::io::Result<FileIdentity> {
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// The size of the database and its log, in bytes.
pub(super) fn size(path: &Path) -> u64 {
    [path, &suffixed(path, "-wal")]
        .into_iter()
        .filter_map(|path| fs::metadata(path).ok())
        .map(|file| file.len())
        .sum()
}

/// Whether `bytes` can be copied into a new database at `path`. They pass through its log.
pub(super) fn has_room_for_a_copy(path: &Path, bytes: u64) -> bool {
    let disk = path.parent().and_then(|folder| statvfs(folder).ok());
    disk.is_none_or(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= 2 * bytes + EMPTY_BYTES)
}

/// Renames a damaged database and its log, so that a new one can take its place. Returns the new name.
pub(super) fn set_aside(path: &Path) -> Option<PathBuf> {
    let aside = numbered(path, ".damaged-");
    fs::rename(path, &aside).ok()?;
    for companion in COMPANIONS {
        let _ = fs::rename(suffixed(path, companion), suffixed(&aside, companion));
    }
    Some(aside)
}

/// The names of the files that [`set_aside`] has left beside the database at `path`.
pub fn damaged_files(path: &Path) -> Vec<String> {
    let name = |path: &Path| Some(path.file_name()?.to_str()?.to_string());
    let prefix = name(path).unwrap_or_default() + ".damaged-";
    let beside = path
        .parent()
        .map(crate::base::files::entries)
        .unwrap_or_default();
    let is_set_aside = |name: &String| {
        name.strip_prefix(&prefix)
            .is_some_and(|number| !number.contains('-'))
    };
    beside
        .iter()
        .filter_map(|path| name(path))
        .filter(is_set_aside)
        .collect()
}

pub(super) fn remove_companions(path: &Path) {
    for companion in COMPANIONS {
        let _ = fs::remove_file(suffixed(path, companion));
    }
}

/// Opens a database without writing anything to its disk. Normally SQLite makes files for its log and the log's index
/// even to read. This takes no lock either, so it is for a file that nobody can be writing.
pub(super) fn open_read_only(path: &Path) -> Result<Connection, StoreError> {
    // Opening a truncated file would delete its log.
    if is_truncated(path) {
        return Err(StoreError::Damaged);
    }
    let name = path
        .to_string_lossy()
        .replace('%', "%25")
        .replace('?', "%3f")
        .replace('#', "%23");
    let manner = if suffixed(path, "-wal").exists() {
        "vfs=unix-none"
    } else {
        "immutable=1"
    };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection =
        Connection::open_with_flags(PathBuf::from(format!("file:{name}?{manner}")), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A file that is shorter than its header says is then read as far as it goes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    // In this mode SQLite keeps the log's index in memory, and needs no file for it.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    migrations::version(&connection)?;
    Ok(connection)
}

/// Whether the file has been cut to under two bytes. SQLite would take it for a new database, and delete the log that
/// may hold all the data.
pub(super) fn is_truncated(path: &Path) -> bool {
    let size = |path: &Path| fs::metadata(path).map(|file| file.len()).ok();
    size(path) == Some(1) || size(path) == Some(0) && size(&suffixed(path, "-wal")) > Some(0)
}
