//! `backup` and `restore`.
//!
//! Only the owner's data travels. `gate.json`, with the emergency stop and the limits' marks, is in no backup and no restore
//! touches it; nor do keys, tokens and the audit log, which must not go back to an earlier day.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use serde_json::json;

use super::access::{Access, deliver};
use super::host::{Host, logged_bus};
use super::settings::{CONFIG, Settings};
use super::{Command, DATABASE, Failure, GATE_FILE};
use crate::automation::schedules::keep_progress;
use crate::base::clock::unix_time;
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{counted, random_id};
use crate::base::zone::Zone;
use crate::config::vault::KEY_FILE;
use crate::config::{Document, Home};
use crate::memory::{LAST_ID, MARKDOWN_FOLDER};
use crate::policy::audit;
use crate::store::snapshot::{self, BACKUP_MARK, SavedFile};
use crate::store::{Database, StoreError};

const SQLITE_MARK: &[u8] = b"SQLite format 3\0";
const BACKUPS: &str = "backups";
const UNDO: &str = "before-restore.backup";
const OTHER_CONFIG: &str = "config.from-backup.toml";

fn is_inside(name: &str) -> bool {
    !name.split('/').any(|part| part.is_empty() || part.starts_with('.'))
}

/// The persona files that the config names, from the home if they are in it. The rest of the config need not load, as on a new
/// card that still lacks the key to its secrets.
fn named_personas(home: &Home) -> Vec<String> {
    let Ok(Some(document)) = Document::load(&home.file(CONFIG)) else { return Vec::new() };
    let config = document.extract(&["identity", "bots"]);
    let bots = config["bots"].as_array().into_iter().flatten().map(|bot| &bot["persona"]);
    let from_home = |name: &str| {
        let path = home.file(name);
        path.strip_prefix(home.folder()).unwrap_or(&path).display().to_string()
    };
    let names = bots.chain([&config["identity"]["aieos_path"]]).filter_map(|name| name.as_str()).map(from_home);
    names.filter(|name| name != GATE_FILE).collect()
}

/// Whether a file, named from the home, belongs in every backup. A restore writes only these and the personas that the home's
/// config names, whatever a backup holds.
fn is_saved(name: &str) -> bool {
    let parts: Vec<&str> = name.split('/').collect();
    is_inside(name)
        && match parts.as_slice() {
            [CONFIG | "identity.json"] | [MARKDOWN_FOLDER, LAST_ID] => true,
            [file] | [MARKDOWN_FOLDER | "bots", file] | ["bots", _, file] => file.ends_with(".md"),
            _ => false,
        }
}

fn saved_names(home: &Home, folder: &str, names: &mut Vec<String>) {
    for entry in fs::read_dir(home.file(folder)).into_iter().flatten().flatten() {
        let name = format!("{folder}{}", entry.file_name().to_string_lossy());
        if is_saved(&name) && entry.path().is_file() {
            names.push(name);
        } else if is_saved(&format!("{name}/any.md")) {
            saved_names(home, &format!("{name}/"), names);
        }
    }
}

/// The Markdown back end's own lock, so that its files are from one moment.
fn lock_notes(home: &Home) -> Option<File> {
    File::open(home.file(MARKDOWN_FOLDER)).ok().filter(|folder| flock(folder, FlockOperation::LockExclusive).is_ok())
}

/// Returns the names of the files in it.
fn write(home: &Home, to: &Path, database: &Path) -> Result<Vec<String>, StoreError> {
    let (lock, mut names, mut saved) = (lock_notes(home), Vec::new(), Vec::new());
    let unusable =
        |path: &Path, error| StoreError::Refused(format!("{}: {error}; check it and its folder", path.display()));
    saved_names(home, "", &mut names);
    for name in named_personas(home) {
        if is_inside(&name) && home.file(&name).is_file() && !names.contains(&name) {
            names.push(name);
        }
    }
    for name in &names {
        saved.push((name.clone(), fs::read(home.file(name)).map_err(|error| unusable(&home.file(name), error))?));
    }
    drop(lock);
    let mut fault = None;
    let written = files::replace_by(to, &mut |draft| {
        // Made here, since SQLite would not say why it could not.
        File::create(draft)?;
        fault = snapshot::save(database, draft, &saved).err();
        fault.as_ref().map_or(Ok(()), |_| Err(io::ErrorKind::Other.into()))
    });
    written.map(|()| names).map_err(|error| fault.unwrap_or_else(|| unusable(to, error)))
}

/// It only reads the home, so the daemon has no part in it.
pub fn backup(home: &Home, file: Option<PathBuf>) -> Result<Outcome, Failure> {
    let file = file.unwrap_or_else(|| {
        let _ = fs::create_dir_all(home.file(BACKUPS));
        home.file(BACKUPS)
    });
    let name = || format!("pinward-{}.backup", Zone::system().iso(unix_time()).replace(':', ""));
    let file = if file.is_dir() { file.join(name()) } else { file };
    let header = if file.is_file() { files::read_start(&file, 72).unwrap_or_default() } else { Vec::new() };
    if file.exists() && !(file.is_file() && (header.is_empty() || header.ends_with(&BACKUP_MARK))) {
        return Err(Failure::Other(format!("{} is there and is not a backup; choose another name", file.display())));
    }
    if !home.file(DATABASE).exists() && !home.file(CONFIG).exists() {
        return Err(Failure::Other(format!("{} holds nothing to back up; check --home", home.folder().display())));
    }
    let names = write(home, &file, &home.file(DATABASE)).map_err(|error| {
        Failure::Other(match error {
            StoreError::Damaged => "no backup was made, as the database is damaged; restore an earlier one".into(),
            StoreError::Full => format!("no backup was made, as {}'s disk is full; free some space", file.display()),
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
    for name in named_personas(home).iter().filter(|name| !is_inside(name)) {
        text += &format!(" The persona {name} is not in it, as it is hidden or outside the home.");
    }
    if home.file(KEY_FILE).exists() {
        text +=
            &format!(" {KEY_FILE} is not in it, and the config's encrypted values need it; keep a copy of it apart.");
    }
    if let Ok(server @ ("postgres" | "qdrant")) = Settings::load(home).map(|settings| settings.memory.backend) {
        text += &format!(" The notes in {server} are not in it; `pinward memory export` saves those.");
    }
    Ok(Outcome::done(text, json!({"ok": true, "file": file.display().to_string(), "bytes": bytes, "files": names})))
}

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
        (&backup).take(SQLITE_MARK.len() as u64).read_to_end(&mut start)?;
        // The wrong file, which may be a whole disk's image, is refused by its start and must not fill the home.
        let most = if start == SQLITE_MARK { u64::MAX } else { 0 };
        io::copy(&mut start.chain(backup.take(most)), &mut File::create(home.file(staged))?)
    };
    fs::create_dir_all(home.folder()).and_then(|()| File::open(file)).and_then(copy).map_err(|error| {
        unchanged(format!(
            "{} cannot be copied into the home ({error}); check its name and the free space",
            file.display()
        ))
    })?;
    let saved = snapshot::prepare(&home.file(staged)).map_err(|error| match error {
        StoreError::Damaged => {
            unchanged(format!("{} is not a whole backup; give one that `pinward backup` wrote", file.display()))
        }
        error => unchanged(error.to_string()),
    })?;
    let undo = match write(home, &home.file(UNDO), &home.file(DATABASE)) {
        // The restore sets a damaged database aside, and so keeps it.
        Err(StoreError::Damaged) => write(home, &home.file(UNDO), Path::new("")),
        undo => undo,
    };
    undo.map_err(|error| unchanged(format!("the present state could not be saved first: {error}")))?;
    let outcome = match deliver(home, &Command::Restore(staged.into()), &drop)? {
        Access::Served(outcome) => outcome,
        Access::Lock(_held) => {
            let database = Database::new(home.file(DATABASE), logged_bus());
            let outcome = verdict(database.restore(&home.file(staged), keep_progress));
            super::audit::open(home);
            super::audit::record(&outcome);
            audit::flush();
            outcome
        }
    };
    if !outcome.ok {
        return Ok(outcome);
    }
    let names = put_back(home, &saved).map_err(|error| {
        Failure::Other(format!("the database is restored, but not all files are: {error}; mend that and restore again"))
    })?;
    let mut text =
        format!("Restored the database and {} from {}.", counted(names.len(), "changed file"), file.display());
    if names.contains(&OTHER_CONFIG) {
        text += &format!(" The config is unchanged; the backup's differs, and is now {OTHER_CONFIG}.");
    } else if names.contains(&CONFIG) {
        text += " A daemon that is running takes up the config on `pinward reload`.";
    }
    text += &format!(" To undo it, restore {}.", home.file(UNDO).display());
    Ok(Outcome::done(text, json!({"ok": true, "files": names, "undo": home.file(UNDO).display().to_string()})))
}

/// Returns the names that were written.
fn put_back<'a>(home: &Home, saved: &'a [SavedFile]) -> io::Result<Vec<&'a str>> {
    let (_lock, mut present, mut written) = (lock_notes(home), Vec::new(), Vec::new());
    // A bare database comes with no files, and says nothing about them.
    if !saved.is_empty() {
        saved_names(home, &format!("{MARKDOWN_FOLDER}/"), &mut present);
    }
    present.retain(|name| name.ends_with(".md") && !saved.iter().any(|(saved, _)| saved == name));
    present.iter().try_for_each(|name| fs::remove_file(home.file(name)))?;
    // The personas at paths of their own are last in a backup, and so come after the config that names them.
    for (name, contents) in saved {
        let name = match name.as_str() {
            _ if !(is_saved(name) || is_inside(name) && named_personas(home).contains(name)) => continue,
            name if fs::read(home.file(name)).is_ok_and(|old| old == *contents) => continue,
            // It describes what is wired now, and holds the limits.
            CONFIG if home.file(CONFIG).exists() => OTHER_CONFIG,
            name if name.ends_with(LAST_ID) && home.file(name).exists() => continue,
            name => name,
        };
        let path = home.file(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        files::replace(&path.canonicalize().unwrap_or(path), contents)?;
        written.push(name);
    }
    Ok(written)
}

fn verdict(result: Result<(), StoreError>) -> Outcome {
    match result {
        Ok(()) => Outcome::done("The database was restored from a backup.", json!({"ok": true})),
        Err(error) => Outcome::failed(format!("nothing was restored: {error}")),
    }
}

/// The part of the process that owns the hardware. Rules and schedules run from memory, so they are held still and read again.
pub(super) fn apply(host: &Host, staged: &str) -> Outcome {
    let mut result = Ok(());
    host.agent.controls.rules.while_replaced(&mut || {
        host.schedules.while_replaced(&mut || {
            result = host.database.restore(&host.home.file(staged), keep_progress);
            result.is_ok()
        })
    });
    host.memory.wake();
    verdict(result)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_owners_own_files_travel() {
        for name in ["config.toml", "SOUL.md", "identity.json", "memory/core.md", "memory/last-id", "bots/ivy/AGENT.md"]
        {
            assert!(super::is_saved(name), "{name}");
        }
        for name in
            ["gate.json", "pins.json", "secret.key", "audit.log", "../a.md", "/a.md", "bots/../a.md", "workspace/a.md"]
        {
            assert!(!super::is_saved(name), "{name}");
        }
    }
}
