//! `restore`. It first saves the present state, so that it can be undone.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::save::write;
use super::{is_inside, is_saved, lock_notes, named_personas, saved_names};
use crate::automation::schedules::keep_progress;
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{counted, random_id};
use crate::config::vault::KEY_FILE;
use crate::config::{Document, Home};
use crate::daemon::access::{Access, deliver};
use crate::daemon::host::logged_bus;
use crate::daemon::restore::verdict;
use crate::daemon::settings::{CONFIG, Settings};
use crate::daemon::{self, Command, DATABASE, Failure};
use crate::memory::{LAST_ID, MARKDOWN_FOLDER};
use crate::policy::audit;
use crate::store::snapshot::{self, SavedFiles};
use crate::store::{Database, StoreError};

const SQLITE_MARK: &[u8] = b"SQLite format 3\0";
const UNDO: &str = "before-restore.backup";
const OTHER_CONFIG: &str = "config.from-backup.toml";

pub fn restore(home: &Home, file: &Path) -> Result<Outcome, Failure> {
    // A copy in the home, which can be brought up to date, and which a confined daemon can read.
    let staged = format!("restoring-{}.db", random_id(8));
    let result = restore_through(home, file, &staged);
    for suffix in ["", "-wal", "-shm", "-journal"] {
        let _ = fs::remove_file(home.file(&format!("{staged}{suffix}")));
    }
    result
}

fn restore_through(home: &Home, file: &Path, staged: &str) -> Result<Outcome, Failure> {
    let unchanged = |problem: String| Failure::Other(format!("nothing was restored: {problem}"));
    let copy = |backup: File| {
        let mut start = Vec::new();
        (&backup)
            .take(SQLITE_MARK.len() as u64)
            .read_to_end(&mut start)?;
        // The wrong file, which may be a whole disk's image, is refused by its start and must not fill the home.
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
    let outcome = match deliver(home, &Command::Restore(staged.into()), &drop)? {
        Access::Served(outcome) => outcome,
        Access::Lock(_held) => {
            let database = Database::new(home.file(DATABASE), logged_bus());
            let outcome = verdict(database.restore(&home.file(staged), keep_progress));
            daemon::audit::open(home);
            daemon::audit::record(&outcome);
            audit::flush();
            outcome
        }
    };
    if !outcome.ok {
        return Ok(outcome);
    }
    let names = put_back(home, &saved).map_err(|error| {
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

/// Gives a file that is about to be replaced a name of its own, and returns that.
fn keep_aside(file: &Path) -> io::Result<Option<PathBuf>> {
    let aside = file.exists().then(|| files::numbered(file, "."));
    aside
        .map(|aside| fs::rename(file, &aside).map(|()| aside))
        .transpose()
}

/// Returns the new name of the file from the restore before, which may be the only copy of what that one replaced.
fn save_present_state(home: &Home) -> Result<Option<PathBuf>, StoreError> {
    let undo = home.file(UNDO);
    let earlier = keep_aside(&undo)
        .map_err(|error| StoreError::Refused(format!("{}: {error}", undo.display())))?;
    let written = match write(home, &undo, &home.file(DATABASE)) {
        // The restore sets a damaged database aside, and so keeps it.
        Err(StoreError::Damaged) => write(home, &undo, Path::new("")),
        written => written,
    };
    written.inspect_err(|_| drop(earlier.as_ref().map(|kept| fs::rename(kept, &undo))))?;
    Ok(earlier)
}

/// The names of those in the config `name`.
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

/// Returns the names that were written.
fn put_back<'a>(home: &Home, saved: &'a SavedFiles) -> io::Result<Vec<&'a str>> {
    let (_lock, mut present, mut written) = (lock_notes(home), Vec::new(), Vec::new());
    // A bare database comes with no files, and says nothing about them.
    if !saved.names.is_empty() {
        saved_names(home, &format!("{MARKDOWN_FOLDER}/"), &mut present);
    }
    present.retain(|name| {
        name.ends_with(".md") && !saved.names.iter().any(|(saved, _)| saved == name)
    });
    present
        .iter()
        .try_for_each(|name| fs::remove_file(home.file(name)))?;
    // The personas at paths of their own are last in a backup, and so come after the config that names them.
    for (name, rowid) in &saved.names {
        let is_in = |name: &str| -> io::Result<bool> {
            let path = home.file(name);
            Ok(path.is_file() && is_same(&mut File::open(path)?, &mut saved.contents(*rowid)?))
        };
        let name = match name.as_str() {
            _ if !(is_saved(name) || is_inside(name) && named_personas(home).contains(name)) => {
                continue;
            }
            name if is_in(name)? => continue,
            // It describes what is wired now, and holds the limits.
            CONFIG if home.file(CONFIG).exists() => OTHER_CONFIG,
            name if name.ends_with(LAST_ID) && home.file(name).exists() => continue,
            name => name,
        };
        let path = home.file(name);
        if name == OTHER_CONFIG && !is_in(name)? {
            keep_aside(&path)?;
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        files::replace_by(&path.canonicalize().unwrap_or(path), &mut |draft| {
            io::copy(&mut saved.contents(*rowid)?, &mut File::create(draft)?).map(drop)
        })?;
        written.push(name);
    }
    Ok(written)
}

fn is_same(one: &mut dyn Read, other: &mut dyn Read) -> bool {
    BufReader::new(one)
        .bytes()
        .map_while(Result::ok)
        .eq(BufReader::new(other).bytes().map_while(Result::ok))
}
