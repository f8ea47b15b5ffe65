//! What must outlast a restart even when the database cannot take it: when each rule fired, how far each schedule has come,
//! and that one was paused or removed. Otherwise a full disk and a restart would feed the fish twice.
//!
//! Such a change waits in a small file that already has its place on the disk. Reads see it, and the next change that the
//! database does take carries it in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::StoreError;
use crate::base::files;

/// Room for 200 schedules of a usual size, or for 800 firings.
const RESERVED_BYTES: usize = 128 * 1024;

/// A firing's moment, as JSON, and its time on the calendar.
pub type SavedFiring = (String, Option<i64>);

/// Changes to rules and schedules. `None` deletes.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    pub firings: BTreeMap<String, Option<SavedFiring>>,
    pub removed_rules: Vec<String>,
    pub schedules: BTreeMap<i64, Option<String>>,
}

impl Progress {
    pub fn is_empty(&self) -> bool {
        self.firings.is_empty() && self.removed_rules.is_empty() && self.schedules.is_empty()
    }
}

fn path(database: &Path) -> PathBuf {
    database.with_file_name("progress.json")
}

pub fn reserve(database: &Path) {
    if database.is_file() && !path(database).exists() {
        // It fails only where the database does, which is reported.
        let _ = files::replace(&path(database), &vec![b' '; RESERVED_BYTES]);
    }
}

/// What waits beside the `database`.
pub fn read(database: &Path) -> Progress {
    let path = path(database);
    let is_used = database.is_file()
        && path.is_file()
        && files::read_start(&path, 1).is_ok_and(|start| start == b"{");
    is_used
        .then(|| serde_json::from_slice(&files::read(&path).ok()?).ok())
        .flatten()
        .unwrap_or_default()
}

/// Whether it was written. What is too long for the file is not begun, or the rest would be lost with it.
pub fn write(database: &Path, progress: &Progress) -> bool {
    let bytes = serde_json::to_vec(progress)
        .ok()
        .filter(|bytes| bytes.len() <= RESERVED_BYTES);
    bytes.is_some_and(|bytes| files::overwrite(&path(database), &bytes).is_ok())
}

pub fn clear(database: &Path) {
    if !read(database).is_empty() {
        let _ = files::overwrite(&path(database), b"");
    }
}

pub fn apply(connection: &Connection, progress: &Progress) -> Result<(), StoreError> {
    for (rule, firing) in &progress.firings {
        connection.execute("DELETE FROM rule_firings WHERE rule = ?", params![rule])?;
        if let Some((moment, unix)) = firing {
            connection.execute(
                "INSERT INTO rule_firings VALUES (?, ?, ?)",
                params![rule, moment, unix],
            )?;
        }
    }
    for id in &progress.removed_rules {
        super::rules::file_firings_by_text(connection, Some(id))?;
        connection.execute("DELETE FROM rules WHERE id = ?", params![id])?;
    }
    for (id, body) in &progress.schedules {
        if let Some(body) = body {
            connection.execute(
                "INSERT OR REPLACE INTO schedules VALUES (?, ?)",
                params![id, body],
            )?;
        } else {
            // Its runs stay in the history.
            connection.execute(
                "UPDATE schedule_runs SET waiting = 0 WHERE schedule = ? AND waiting",
                params![id],
            )?;
            connection.execute("DELETE FROM schedules WHERE id = ?", params![id])?;
        }
    }
    Ok(())
}
