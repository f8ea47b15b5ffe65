//! What must outlast a restart even when the database cannot take it: when each rule fired, how far each schedule has come,
//! and that one was paused or removed. Otherwise a full disk and a restart would feed the fish twice.
//!
//! Such a change waits in a small file that already has its place on the disk. Reads see it, and the next change that the
//! database does take carries it in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{StoreError, firings};
use crate::base::files;

/// Room for 200 schedules of a usual size, or for 800 firings.
const RESERVED_BYTES: usize = 128 * 1024;

/// A firing's moment, as JSON, and its time on the calendar.
pub type SavedFiring = (String, Option<i64>);

/// Changes to rules and schedules that are not in the database yet. A value of `None` deletes its row.
#[derive(Default, Serialize, Deserialize)]
pub struct PendingProgress {
    pub firings: BTreeMap<String, Option<SavedFiring>>,
    pub removed_rules: Vec<String>,
    pub schedules: BTreeMap<i64, Option<String>>,
}

impl PendingProgress {
    pub fn is_empty(&self) -> bool {
        self.firings.is_empty() && self.removed_rules.is_empty() && self.schedules.is_empty()
    }
}

fn path(database: &Path) -> PathBuf {
    database.with_file_name("progress.json")
}

/// Makes the file at its full size, so that it can still be written when the disk is full.
pub fn reserve(database: &Path) {
    if database.is_file() && !path(database).exists() {
        // If this fails, so does the database on the same disk, and that is reported.
        let _ = files::replace(&path(database), &vec![b' '; RESERVED_BYTES]);
    }
}

/// The changes that wait in the file beside the `database`.
pub fn read(database: &Path) -> PendingProgress {
    let path = path(database);
    let is_used = database.is_file()
        && path.is_file()
        && files::read_start(&path, 1).is_ok_and(|start| start == b"{");
    if !is_used {
        return PendingProgress::default();
    }
    let bytes = files::read(&path).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Returns whether it was written. Changes that do not fit are not written at all, since a cut file would lose the
/// earlier ones too.
pub fn write(database: &Path, progress: &PendingProgress) -> bool {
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

/// Makes the changes in the database.
pub fn apply(connection: &Connection, progress: &PendingProgress) -> Result<(), StoreError> {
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
        firings::file_firings_by_text(connection, Some(id))?;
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
