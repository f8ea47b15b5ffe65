//! `backup`: one file that holds the database and the owner's other files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{is_visible_in_home, list_backed_up_files, lock_notes, named_personas};
use crate::base::clock::unix_time;
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::counted;
use crate::base::zone::Zone;
use crate::config::Home;
use crate::config::vault::KEY_FILE;
use crate::daemon::CONFIG;
use crate::daemon::restore::KEPT_VALUES;
use crate::daemon::settings::Settings;
use crate::daemon::status::damaged_databases;
use crate::daemon::{DATABASE, Failure, GATE_FILE};
use crate::gate::read_kept_values;
use crate::store::StoreError;
use crate::store::snapshot::{self, BACKUP_MARK};
use rustix::fs::{MemfdFlags, memfd_create};
use std::os::unix::fs::FileExt;

const BACKUPS: &str = "backups";
/// In SQLite's header, the application id that marks a backup ends at this offset.
const END_OF_MARK: usize = 72;

/// A file with these contents that is on no disk.
fn in_memory(contents: &[u8]) -> std::io::Result<File> {
    let file = File::from(memfd_create(KEPT_VALUES, MemfdFlags::CLOEXEC)?);
    file.write_all_at(contents, 0)?;
    Ok(file)
}

/// Writes a backup of `database` and the home's files to `to`, and returns the names of those files.
pub(super) fn write_backup(
    home: &Home,
    to: &Path,
    database: &Path,
) -> Result<Vec<String>, StoreError> {
    let lock = lock_notes(home);
    let mut names = Vec::new();
    let mut saved = Vec::new();
    let unusable = |path: &Path, error| {
        StoreError::Aborted(format!(
            "{}: {error}; check it and its folder",
            path.display()
        ))
    };
    list_backed_up_files(home, "", &mut names);
    for name in named_personas(home) {
        if is_visible_in_home(&name) && home.file(&name).is_file() && !names.contains(&name) {
            names.push(name);
        }
    }
    for name in &names {
        saved.push((
            name.clone(),
            File::open(home.file(name)).map_err(|error| unusable(&home.file(name), error))?,
        ));
    }
    // They are in the gate's own file, the rest of which must never go back to an earlier day.
    let values = in_memory(&read_kept_values(&home.file(GATE_FILE)));
    saved.push((
        KEPT_VALUES.into(),
        values.map_err(|error| unusable(Path::new(KEPT_VALUES), error))?,
    ));
    // The Markdown backend replaces its files and never edits one, so the open files no longer need the lock.
    drop(lock);
    let mut fault = None;
    let written = files::replace_by(to, &mut |draft| {
        // Create the file first: if that fails, SQLite's own error would not give the cause.
        File::create(draft)?;
        fault = snapshot::save(database, draft, &saved).err();
        if fault.is_some() {
            return Err(io::ErrorKind::Other.into());
        }
        Ok(())
    });
    written
        .map(|()| names)
        .map_err(|error| fault.unwrap_or_else(|| unusable(to, error)))
}

/// If data was lost or damaged since the backup at `file` was made, renames that backup and returns its new name.
/// Otherwise a nightly job would replace the last good backup with one of what is left.
fn keep_backup_from_before_loss(home: &Home, file: &Path) -> io::Result<Option<PathBuf>> {
    let Ok(earlier) = file.metadata() else {
        return Ok(None);
    };
    // A damaged database is set aside by renaming it, so its ctime says when the damage was found.
    let is_later = |name: &String| {
        let changed = home
            .file(name)
            .metadata()
            .map(|aside| (aside.ctime(), aside.ctime_nsec()));
        changed.is_ok_and(|changed| changed >= (earlier.mtime(), earlier.mtime_nsec()))
    };
    let has_text = |config: Option<Vec<u8>>| {
        config.is_some_and(|bytes| bytes.iter().any(u8::is_ascii_graphic))
    };
    let is_lost = snapshot::ids_given(file) > snapshot::ids_given(&home.file(DATABASE))
        || damaged_databases(home).iter().any(is_later)
        || has_text(snapshot::saved_file(file, CONFIG))
            && !has_text(files::read(&home.file(CONFIG)).ok());
    if !is_lost {
        return Ok(None);
    }
    let name = files::numbered(file, ".before-loss-");
    fs::rename(file, &name).map(|()| Some(name))
}

/// Saves to `file`, which may be a folder; the default is `backups/` in the home. It only reads the home, so it works
/// the same with or without a daemon.
pub fn backup(home: &Home, file: Option<PathBuf>) -> Result<Outcome, Failure> {
    let file = file.unwrap_or_else(|| {
        let _ = fs::create_dir_all(home.file(BACKUPS));
        home.file(BACKUPS)
    });
    let name = || {
        format!(
            "pinward-{}.backup",
            Zone::system().iso(unix_time()).replace(':', "")
        )
    };
    let file = if file.is_dir() {
        file.join(name())
    } else {
        file
    };
    let header = if file.is_file() {
        files::read_start(&file, END_OF_MARK).unwrap_or_default()
    } else {
        Vec::new()
    };
    if file.exists() && !(file.is_file() && (header.is_empty() || header.ends_with(&BACKUP_MARK))) {
        return Err(Failure::Other(format!(
            "{} is there and is not a backup; choose another name",
            file.display()
        )));
    }
    if !home.file(DATABASE).exists() && !home.file(CONFIG).exists() {
        return Err(Failure::Other(format!(
            "{} holds nothing to back up; check --home",
            home.folder().display()
        )));
    }
    let earlier = keep_backup_from_before_loss(home, &file).map_err(|error| {
        Failure::Other(format!(
            "no backup was made, as the earlier one could not be kept: {error}; choose another name"
        ))
    })?;
    let names = write_backup(home, &file, &home.file(DATABASE)).map_err(|error| {
        if let Some(kept) = &earlier {
            let _ = fs::rename(kept, &file);
        }

        Failure::Other(match error {
            StoreError::Damaged => {
                "no backup was made, as the database is damaged; restore an earlier one".into()
            }
            StoreError::Full => {
                format!(
                    "no backup was made, as {}'s disk is full; free some space",
                    file.display()
                )
            }
            error => format!("no backup was made: {error}"),
        })
    })?;
    let bytes = file.metadata().map_or(0, |file| file.len());
    let mut text = format!(
        "Backed up the database and {} to {}, {} kB.",
        counted(names.len(), "file"),
        file.display(),
        bytes / 1000
    );
    if !home.file(DATABASE).exists() {
        text += " There is no database yet, so it has no notes, rules or schedules.";
    }
    if let Some(kept) = earlier {
        text += &format!(
            " Data was damaged or lost after the earlier backup, which is kept as {}.",
            kept.display()
        );
    }
    for name in named_personas(home)
        .iter()
        .filter(|name| !is_visible_in_home(name))
    {
        text += &format!(" The persona {name} is not in it, as it is hidden or outside the home.");
    }
    if home.file(KEY_FILE).exists() {
        text += &format!(
            " {KEY_FILE} is not in it, and the config's encrypted values need it; keep a copy of it apart."
        );
    }
    if let Ok(server @ ("postgres" | "qdrant")) =
        Settings::load(home).map(|settings| settings.memory.backend)
    {
        text +=
            &format!(" The notes in {server} are not in it; `pinward memory export` saves those.");
    }
    Ok(Outcome::done(
        text,
        json!({"ok": true, "file": file.display().to_string(), "bytes": bytes, "files": names}),
    ))
}
