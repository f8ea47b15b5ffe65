//! `restore`. It first saves the present state, so that it can be undone.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::save::write_backup;
use super::{
    belongs_in_backup, is_visible_in_home, list_backed_up_files, lock_notes, named_personas,
};
use crate::automation::schedules::keep_progress;
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{counted, random_id};
use crate::channels::control::Request;
use crate::commands::Command;
use crate::config::vault::KEY_FILE;
use crate::config::{Document, Home};
use crate::daemon::CONFIG;
use crate::daemon::access::{Access, deliver};
use crate::daemon::components::logged_bus;
use crate::daemon::restore::{KEPT_VALUES, finish};
use crate::daemon::settings::Settings;
use crate::daemon::{self, DATABASE, Failure, GATE_FILE};
use crate::gate::write_kept_values;
use crate::memory::{LAST_ID, MARKDOWN_FOLDER};
use crate::policy::audit;
use crate::store::snapshot::{self, SavedFiles};
use crate::store::{Database, StoreError};

const SQLITE_MARK: &[u8] = b"SQLite format 3\0";
const UNDO: &str = "before-restore.backup";
const OTHER_CONFIG: &str = "config.from-backup.toml";

pub fn restore(home: &Home, file: &Path) -> Result<Outcome, Failure> {
    // Work on a copy in the home: its format may need migrating, and a confined daemon can read nowhere else.
    let staged = format!("restoring-{}.db", random_id(8));
    let result = restore_from_copy(home, file, &staged);
    for suffix in ["", "-wal", "-shm", "-journal"] {
        let _ = fs::remove_file(home.file(&format!("{staged}{suffix}")));
    }
    result
}

fn restore_from_copy(home: &Home, file: &Path, staged: &str) -> Result<Outcome, Failure> {
    let unchanged = |problem: String| Failure::Other(format!("nothing was restored: {problem}"));
    let copy = |backup: File| {
        let mut start = Vec::new();
        (&backup)
            .take(SQLITE_MARK.len() as u64)
            .read_to_end(&mut start)?;
        // Of a file that is no database, copy only the start. It will be refused, and could be a whole disk's image.
        let most = if start == SQLITE_MARK { u64::MAX } else { 0 };
        io::copy(
            &mut start.chain(backup.take(most)),
            &mut File::create(home.file(staged))?,
        )
    };
    fs::create_dir_all(home.folder())
        .and_then(|()| File::open(file))
        .and_then(copy)
        .map_err(|error| {
            unchanged(format!(
                "{} cannot be copied into the home ({error}); check its name and the free space",
                file.display()
            ))
        })?;
    let saved = snapshot::prepare(&home.file(staged)).map_err(|error| match error {
        StoreError::Damaged => unchanged(format!(
            "{} is not a whole backup; give one that `pinward backup` wrote",
            file.display()
        )),
        error => unchanged(error.to_string()),
    })?;
    let earlier_undo = save_present_state(home).map_err(|error| {
        unchanged(format!(
            "the present state could not be saved first: {error}"
        ))
    })?;
    let outcome = match deliver(
        home,
        &Request::Run(Command::Restore {
            file: staged.into(),
        }),
        &drop,
    )? {
        Access::Served(outcome) => outcome,
        Access::Lock(_held) => {
            let database = Database::new(home.file(DATABASE), logged_bus());
            let restored = database.restore(&home.file(staged), keep_progress);
            let outcome = finish(restored, &home.file(staged), &|values| {
                write_kept_values(&home.file(GATE_FILE), values)
            });
            daemon::open_audit_log(home);
            daemon::audit_as_owner(&outcome);
            audit::flush();
            outcome
        }
    };
    if !outcome.ok {
        return Ok(outcome);
    }
    let names = restore_files(home, &saved).map_err(|error| {
        Failure::Other(format!(
            "the database is restored, but not all files are: {error}; mend that and restore again"
        ))
    })?;
    let mut text = format!(
        "Restored the database and {} from {}.",
        counted(names.len(), "changed file"),
        file.display()
    );
    if names.contains(&OTHER_CONFIG) {
        text +=
            &format!(" The config is unchanged; the backup's differs, and is now {OTHER_CONFIG}.");
    } else if names.contains(&CONFIG) {
        text += " A daemon that is running takes up the config on `pinward reload`.";
    }
    text += &format!(" To undo it, restore {}.", home.file(UNDO).display());
    if let Some(earlier) = earlier_undo {
        text += &format!(
            " The state before the last restore is now in {}.",
            earlier.display()
        );
    }
    let lost = unreadable_secrets(
        home,
        if names.contains(&OTHER_CONFIG) {
            OTHER_CONFIG
        } else {
            CONFIG
        },
    );
    if !lost.is_empty() {
        text += &format!(
            "\nThese secrets cannot be decrypted, as a backup does not hold {KEY_FILE}: {}. Copy that file from the old \
             home, or enter them again in the config and run `pinward secrets encrypt`. Until then their sections are disabled.",
            lost.join(", ")
        );
    }
    let undo = home.file(UNDO).display().to_string();
    Ok(Outcome::done(
        text,
        json!({"ok": true, "files": names, "undo": undo, "enter_again": lost}),
    ))
}

/// If `file` exists, gives it a numbered name so that it is not overwritten, and returns that name.
fn rename_aside(file: &Path) -> io::Result<Option<PathBuf>> {
    if !file.exists() {
        return Ok(None);
    }
    let aside = files::numbered(file, ".");
    fs::rename(file, &aside)?;
    Ok(Some(aside))
}

/// Writes the backup that undoes this restore. One from an earlier restore may be the only copy of what that restore
/// replaced, so it is renamed, and its new name is returned.
fn save_present_state(home: &Home) -> Result<Option<PathBuf>, StoreError> {
    let undo = home.file(UNDO);
    let earlier = rename_aside(&undo)
        .map_err(|error| StoreError::Aborted(format!("{}: {error}", undo.display())))?;
    let written = match write_backup(home, &undo, &home.file(DATABASE)) {
        // Save the files alone. The restore will set the damaged database aside, so it is not lost.
        Err(StoreError::Damaged) => write_backup(home, &undo, Path::new("")),
        written => written,
    };
    if let Err(error) = written {
        if let Some(kept) = &earlier {
            let _ = fs::rename(kept, &undo);
        }
        return Err(error);
    }
    Ok(earlier)
}

/// The names of the secrets in the config file `name` that this home's key cannot decrypt.
fn unreadable_secrets(home: &Home, name: &str) -> Vec<String> {
    let Ok(Some(mut document)) = Document::load(&home.file(name)) else {
        return Vec::new();
    };
    let _ = Settings::complete(&mut document, home);
    document
        .unreadable()
        .iter()
        .map(|secret| secret.name())
        .collect()
}

/// Writes those of the backup's files that differ from the home's, and returns their names. It deletes Markdown notes
/// that the backup does not have.
fn restore_files<'a>(home: &Home, saved: &'a SavedFiles) -> io::Result<Vec<&'a str>> {
    let _lock = lock_notes(home);
    let mut stale = Vec::new();
    let mut written = Vec::new();
    // A plain database file can be restored too. It holds no files, and that is no reason to delete any.
    if saved.names.iter().any(|(name, _)| name != KEPT_VALUES) {
        list_backed_up_files(home, &format!("{MARKDOWN_FOLDER}/"), &mut stale);
    }
    stale.retain(|name| {
        name.ends_with(".md") && !saved.names.iter().any(|(saved, _)| saved == name)
    });
    for name in &stale {
        fs::remove_file(home.file(name))?;
    }
    // A backup lists the personas that the config names last, so the config is in place when they are reached.
    for (name, rowid) in &saved.names {
        let is_unchanged = |name: &str| -> io::Result<bool> {
            let path = home.file(name);
            Ok(path.is_file()
                && have_same_bytes(&mut File::open(path)?, &mut saved.contents(*rowid)?))
        };
        let name = match name.as_str() {
            _ if !(belongs_in_backup(name)
                || is_visible_in_home(name) && named_personas(home).contains(name)) =>
            {
                continue;
            }
            name if is_unchanged(name)? => continue,
            // Keep the present config: it describes what is wired now, and holds the limits.
            CONFIG if home.file(CONFIG).exists() => OTHER_CONFIG,
            name if name.ends_with(LAST_ID) && home.file(name).exists() => continue,
            name => name,
        };
        let path = home.file(name);
        if name == OTHER_CONFIG && !is_unchanged(name)? {
            rename_aside(&path)?;
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        files::replace_by(&path.canonicalize().unwrap_or(path), &mut |draft| {
            io::copy(&mut saved.contents(*rowid)?, &mut File::create(draft)?).map(drop)
        })?;
        written.push(name);
    }
    Ok(written)
}

fn have_same_bytes(one: &mut dyn Read, other: &mut dyn Read) -> bool {
    BufReader::new(one)
        .bytes()
        .map_while(Result::ok)
        .eq(BufReader::new(other).bytes().map_while(Result::ok))
}
