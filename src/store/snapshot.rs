//! A backup is one SQLite file: the database as it stood at one moment, and a table with the owner's files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, MAIN_DB, OpenFlags, TransactionBehavior, params};

use super::file::{is_truncated, open_read_only};
use super::sql::{all_rows, quick_check};
use super::{StoreError, firings, migrations, progress};

/// What a restore replaces: the owner's data. The rest is this board's own record of what it has done and allowed (request
/// ids, approvals, cooldowns), and putting that back would let something happen twice.
const RESTORED: &[&str] = &[
    "notes",
    "notes_to_embed",
    "note_model",
    "note_vectors",
    // FTS5's internal tables. The index keeps no text, so it cannot be copied by selecting from `note_terms`.
    "note_terms_data",
    "note_terms_idx",
    "note_terms_docsize",
    "note_terms_config",
    "messages",
    "bookmarks",
    "pinned_facts",
    "persona_versions",
    "chosen_models",
    "rules",
    "schedules",
    "readings",
    "hourly_readings",
];
/// "PINW", at byte 68 of a backup.
pub const BACKUP_MARK: [u8; 4] = *b"PINW";

/// The files in a backup. They are read a piece at a time, as one of notes can be larger than a board's free memory.
pub struct SavedFiles {
    backup: Connection,
    /// Relative to the home, each with its rowid.
    pub names: Vec<(String, i64)>,
}

impl SavedFiles {
    pub fn contents(&self, rowid: i64) -> io::Result<impl Read> {
        self.backup
            .blob_open(MAIN_DB, "saved_files", "contents", rowid, true)
            .map_err(io::Error::other)
    }
}

/// Merges a schedule during a restore, and returns the JSON to store. It is given the schedule as it is now (`None` if
/// it is gone), whether it has run here, and the schedule as the backup has it.
pub type KeepProgress = fn(Option<&str>, bool, &str) -> String;

fn open(path: &Path) -> Result<Connection, StoreError> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

/// A path as an SQL value. It is given as bytes, because a path need not be UTF-8.
fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Writes a backup to the empty file `to`. It reads in one transaction, which holds up no writer. Each of `files` comes
/// with its name in the home.
pub fn save(database: &Path, to: &Path, files: &[(String, File)]) -> Result<(), StoreError> {
    if is_truncated(database) {
        return Err(StoreError::Damaged);
    }
    if database.exists() {
        let source = open(database)?;
        source.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        source.execute("VACUUM INTO CAST(? AS TEXT)", params![bytes(to)])?;
    }
    let mut backup = open(to)?;
    let transaction = backup.transaction()?;
    let mark = i32::from_be_bytes(BACKUP_MARK);
    transaction.execute_batch(&format!(
        "PRAGMA application_id = {mark}; DROP TABLE IF EXISTS saved_files; CREATE TABLE saved_files (name TEXT, contents BLOB)"
    ))?;
    for (name, file) in files {
        let unreadable = |error| {
            StoreError::Aborted(format!(
                "{name} could not be copied: {error}; check it and the free space"
            ))
        };
        let length = file.metadata().map_err(unreadable)?.len();
        transaction.execute(
            "INSERT INTO saved_files VALUES (?, zeroblob(?))",
            params![name, length as i64],
        )?;
        let mut contents = transaction.blob_open(
            MAIN_DB,
            "saved_files",
            "contents",
            transaction.last_insert_rowid(),
            false,
        )?;
        if io::copy(&mut file.take(length), &mut contents).map_err(unreadable)? < length {
            return Err(StoreError::Aborted(format!(
                "{name} changed while it was copied; try again"
            )));
        }
    }
    transaction.commit()?;
    quick_check(&backup)
}

/// How many notes, rules, schedules and pinned facts a database or a backup has ever been given. In one home that never
/// falls, unless its database was lost.
pub fn ids_given(path: &Path) -> i64 {
    let total = |connection: Connection| {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.query_row("SELECT sum(seq) FROM sqlite_sequence", [], |row| row.get(0))
    };
    if is_truncated(path) {
        return 0;
    }
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        .and_then(total)
        .unwrap_or(0)
}

/// The contents of one small file in a backup.
pub fn saved_file(backup: &Path, name: &str) -> Option<Vec<u8>> {
    let sql = "SELECT contents FROM saved_files WHERE name = ?";
    all_rows(&open_read_only(backup).ok()?, sql, &[&name], |row| {
        row.get(0)
    })
    .ok()?
    .pop()
}

/// Checks a copy of a backup, or of a `pinward.db`, brings it up to this version's format, and returns its files.
pub fn prepare(copy: &Path) -> Result<SavedFiles, StoreError> {
    let mut backup = open(copy)?;
    quick_check(&backup)?;
    let has = |table| backup.prepare(&format!("SELECT 1 FROM {table}")).is_ok();
    let has_files = has("saved_files");
    if !(has_files || has("notes") && has("note_terms_data")) {
        return Err(StoreError::Damaged);
    }
    migrations::apply(&mut backup)?;
    backup.execute_batch("PRAGMA journal_mode = DELETE")?;
    let names = if has_files {
        all_rows(&backup, "SELECT name, rowid FROM saved_files", &[], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?
    } else {
        Vec::new()
    };
    Ok(SavedFiles { backup, names })
}

/// Replaces the owner's data by the backup's, all or nothing. It has a connection of its own, since FTS5 would not
/// notice its tables changing under the same one.
pub(super) fn restore(
    database: &Path,
    prepared: &Path,
    keep: KeepProgress,
) -> Result<(), StoreError> {
    if is_truncated(database) {
        return Err(StoreError::Damaged);
    }
    let mut connection = open(database)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    quick_check(&connection)?;
    migrations::apply(&mut connection)?;
    connection.execute_batch("PRAGMA main.secure_delete = ON")?;
    connection.execute("ATTACH CAST(? AS TEXT) AS backup", params![bytes(prepared)])?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    progress::apply(&transaction, &progress::read(database))?;
    let sql = "SELECT id, ours.body, theirs.body, id IN (SELECT schedule FROM main.schedule_runs) \
               FROM backup.schedules AS theirs LEFT JOIN main.schedules AS ours USING (id)";
    let schedules: Vec<(i64, Option<String>, String, bool)> =
        all_rows(&transaction, sql, &[], |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?))
        })?;
    firings::file_firings_by_text(&transaction, None)?;
    for table in RESTORED {
        transaction.execute_batch(&format!(
            "DELETE FROM main.{table}; INSERT INTO main.{table} SELECT * FROM backup.{table}"
        ))?;
    }
    for (id, ours, theirs, has_run) in schedules {
        let body = keep(ours.as_deref(), has_run, &theirs);
        transaction.execute(
            "UPDATE main.schedules SET body = ? WHERE id = ?",
            params![body, id],
        )?;
    }
    firings::restore_firings(&transaction)?;
    restore_changes(&transaction)?;
    // An id that either has given out is never given again.
    transaction.execute_batch(
        "INSERT INTO main.sqlite_sequence SELECT * FROM backup.sqlite_sequence WHERE name NOT IN (SELECT name FROM main.sqlite_sequence);
         UPDATE main.sqlite_sequence AS ours SET seq = max(seq, ifnull((SELECT seq FROM backup.sqlite_sequence WHERE name = ours.name), 0))",
    )?;
    transaction.commit()?;
    progress::clear(database);
    // The log now holds a whole second copy.
    let _ = connection.execute_batch("PRAGMA main.wal_checkpoint(TRUNCATE)");
    Ok(())
}

/// The backup's changes of outputs, and after them ours that are later. Without those, `why` would give a wrong answer.
fn restore_changes(connection: &Connection) -> Result<(), StoreError> {
    let last: i64 = connection.query_row(
        "SELECT ifnull(max(rowid), 0) FROM main.changes",
        [],
        |row| row.get(0),
    )?;
    Ok(connection.execute_batch(&format!(
        "INSERT INTO main.changes SELECT * FROM backup.changes ORDER BY rowid;
         INSERT INTO main.changes SELECT * FROM main.changes
         WHERE rowid <= {last} AND at > (SELECT ifnull(max(at), 0) FROM backup.changes) ORDER BY rowid;
         DELETE FROM main.changes WHERE rowid <= {last}"
    ))?)
}
