//! Examining the database as it is: nothing is made, migrated or set aside.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use super::file::is_truncated;
use super::sql::quick_check;
use super::{StoreError, migrations};
use crate::base::files::suffixed;

/// For `doctor`: the database's state, or its fault and the remedy.
pub fn inspect(path: &Path) -> Result<String, String> {
    let Ok(file) = path.metadata() else {
        return Ok("none yet, as nothing has been saved".into());
    };
    match examine(path) {
        Ok(()) => Ok(format!("sound, {} kB", file.len() / 1000)),
        Err(StoreError::Damaged) => Err(format!(
            "{} is damaged; stop the daemon and move the file away, and `sqlite3 FILE .recover` may save its notes",
            path.display()
        )),
        Err(error) => Err(error.to_string()),
    }
}

fn examine(path: &Path) -> Result<(), StoreError> {
    if is_truncated(path) {
        return Err(StoreError::Damaged);
    }
    let has_log = suffixed(path, "-wal").exists();
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // A log that was there stays as it is, and one that looking has made goes again.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    connection.busy_timeout(Duration::from_secs(2))?;
    migrations::version(&connection)?;
    quick_check(&connection)?;
    if connection.is_readonly(MAIN_DB)? {
        return Err(StoreError::ReadOnly);
    }
    Ok(connection.execute_batch("BEGIN IMMEDIATE; ROLLBACK")?)
}
