//! The connection: opened when first needed, reopened after a fault, and replaced when the file is damaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Row, ToSql, TransactionBehavior};

use super::{StoreError, migrations, snapshot};
use crate::base::events::Bus;
use crate::base::sync::lock;

/// How long to wait for another program's lock, until one such wait has been in vain.
const PATIENCE: Duration = Duration::from_millis(500);
const COMPANIONS: [&str; 2] = ["-wal", "-shm"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    /// Survives a crash of the process; a power cut may lose the last few.
    Write,
    /// Survives a power cut.
    DurableWrite,
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    problem: Option<StoreError>,
}

pub struct Database {
    path: PathBuf,
    state: Mutex<State>,
    /// A copy of the problem that can be read while a call hangs on the disk.
    reported: Mutex<Option<String>>,
    bus: Bus,
}

type Work<'a> = &'a mut dyn FnMut(&Connection) -> Result<(), StoreError>;
type Values<'a> = &'a [&'a dyn ToSql];
type ReadRow<T> = fn(&Row) -> rusqlite::Result<T>;

impl Database {
    pub fn new(path: PathBuf, bus: Bus) -> Self {
        Self { path, state: Mutex::default(), reported: Mutex::default(), bus }
    }

    /// Runs `work` in one transaction.
    pub(super) fn with<T>(
        &self,
        access: Access,
        mut work: impl FnMut(&Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut result = None;
        self.run(access, &mut |connection| work(connection).map(|value| result = Some(value)))?;
        result.ok_or(StoreError::Other("no result".into()))
    }

    /// One statement that changes rows, as a transaction.
    pub(super) fn execute(&self, access: Access, sql: &str, values: Values) -> Result<(), StoreError> {
        self.run(access, &mut |connection| Ok(connection.execute(sql, values).map(drop)?))
    }

    /// One query, as a transaction.
    pub(super) fn query<T>(&self, sql: &str, values: Values, read: ReadRow<T>) -> Result<Vec<T>, StoreError> {
        self.with(Access::Read, |connection| all_rows(connection, sql, values, read))
    }

    fn run(&self, access: Access, work: Work) -> Result<(), StoreError> {
        let mut state = lock(&self.state);
        let mut result = self.attempt(&mut state, access, work);
        if result == Err(StoreError::Damaged) && self.set_aside(&mut state) {
            result = self.attempt(&mut state, access, work);
        }
        let is_unwritable = matches!(result, Err(StoreError::Full | StoreError::ReadOnly | StoreError::Other(_)));
        let is_closed = state.connection.is_none();
        match &result {
            Err(StoreError::Refused(_)) => {}
            // Reads succeed on a database that is full, locked or read-only.
            Ok(()) if access == Access::Read => {}
            Ok(()) => state.problem = None,
            Err(error) => {
                if state.problem.as_ref() != Some(error) {
                    let text =
                        format!("{error}. Devices keep working, but nothing is saved to {}", self.path.display());
                    self.bus.alert("storage", text);
                }
                state.problem = Some(error.clone());
                if *error != StoreError::Locked {
                    state.connection = None;
                }
            }
        }
        *lock(&self.reported) = state.problem.as_ref().map(StoreError::to_string);
        if access == Access::Read && is_closed && is_unwritable && self.path.is_file() {
            return self.read_as_it_lies(work).or(result);
        }
        result
    }

    /// Even to read, SQLite makes files for its log and the log's index. On a full or read-only disk it cannot, and the
    /// stored rules and schedules must run all the same. This takes no lock, as nobody else can be writing either.
    fn read_as_it_lies(&self, work: Work) -> Result<(), StoreError> {
        let path = self.path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        let manner = if suffixed(&self.path, "-wal").exists() { "vfs=unix-none" } else { "immutable=1" };
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(PathBuf::from(format!("file:{path}?{manner}")), flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // This keeps the index in memory.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        migrations::version(&connection)?;
        work(&connection)
    }

    fn attempt(&self, state: &mut State, access: Access, work: Work) -> Result<(), StoreError> {
        let patience = if state.problem == Some(StoreError::Locked) { Duration::ZERO } else { PATIENCE };
        let connection = match &mut state.connection {
            Some(connection) => connection,
            empty => empty.insert(self.open(patience)?),
        };
        connection.busy_timeout(patience)?;
        let behaviour =
            if access == Access::Read { TransactionBehavior::Deferred } else { TransactionBehavior::Immediate };
        match access {
            Access::Read => {}
            Access::Write => connection.execute_batch("PRAGMA synchronous = NORMAL")?,
            Access::DurableWrite => connection.execute_batch("PRAGMA synchronous = FULL")?,
        }
        let transaction = connection.transaction_with_behavior(behaviour)?;
        work(&transaction)?;
        Ok(transaction.commit()?)
    }

    fn open(&self, patience: Duration) -> Result<Connection, StoreError> {
        if is_stump(&self.path) {
            return Err(StoreError::Damaged);
        }
        let mut connection = Connection::open(&self.path)?;
        connection.busy_timeout(patience)?;
        // Closing would write the log into the file. A damaged pair must stay as it was found.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        migrations::apply(&mut connection)?;
        Ok(connection)
    }

    fn set_aside(&self, state: &mut State) -> bool {
        state.connection = None;
        let mut names = (1..).map(|number| suffixed(&self.path, &format!(".damaged-{number}")));
        let Some(aside) = names.find(|name| !name.exists()) else { return false };
        if fs::rename(&self.path, &aside).is_err() {
            return false;
        }
        for companion in COMPANIONS {
            let _ = fs::rename(suffixed(&self.path, companion), suffixed(&aside, companion));
        }
        let text = format!(
            "the database was damaged; it is kept as {} and a new one was started. `sqlite3 FILE .recover` may save its notes",
            aside.display()
        );
        self.bus.alert("storage", text);
        true
    }

    /// Replaces the owner's data by that of a prepared backup. Other calls wait meanwhile.
    pub fn restore(&self, prepared: &Path, progress: snapshot::KeepProgress) -> Result<(), StoreError> {
        let mut state = lock(&self.state);
        state.connection = None;
        match snapshot::restore(&self.path, prepared, progress) {
            Err(StoreError::Damaged) if self.set_aside(&mut state) => snapshot::restore(&self.path, prepared, progress),
            result => result,
        }
    }

    /// Finds out now, and not at the first message, whether the database can be written.
    pub fn check(&self) {
        let _ = self.with(Access::Write, |connection| Ok(connection.execute_batch("DELETE FROM recent WHERE 0")?));
    }

    /// The fault that the last call met, unless a write has succeeded since. It does not wait for a call that hangs.
    pub fn problem(&self) -> Option<String> {
        // A lock passes by itself, and looking again costs no wait.
        if self.state.try_lock().is_ok_and(|state| state.problem == Some(StoreError::Locked)) {
            self.check();
        }
        lock(&self.reported).clone()
    }

    /// Folds the log into the file, so that `pinward.db` alone is a whole copy. Skipped if a call is under way.
    pub fn close(&self) {
        if let Ok(mut state) = self.state.try_lock()
            && let Some(connection) = state.connection.take()
        {
            let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

pub(super) fn all_rows<T>(
    connection: &Connection,
    sql: &str,
    values: Values,
    read: ReadRow<T>,
) -> Result<Vec<T>, StoreError> {
    let mut all = Vec::new();
    each_row(connection, sql, values, &mut |row| read(row).map(|value| all.push(value)))?;
    Ok(all)
}

/// Not generic, so that the binary holds one copy of it.
fn each_row(
    connection: &Connection,
    sql: &str,
    values: Values,
    visit: &mut dyn FnMut(&Row) -> rusqlite::Result<()>,
) -> Result<(), StoreError> {
    let mut statement = connection.prepare(sql)?;
    let mut rows = statement.query(values)?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

pub(super) fn quick_check(connection: &Connection) -> Result<(), StoreError> {
    let verdict = all_rows(connection, "PRAGMA quick_check(1)", &[], |row| row.get::<_, String>(0))?;
    if verdict == ["ok"] { Ok(()) } else { Err(StoreError::Damaged) }
}

/// SQLite takes a file of under two bytes for a new database, and deletes the log that may hold all the data.
pub(super) fn is_stump(path: &Path) -> bool {
    let size = |path: &Path| fs::metadata(path).map(|file| file.len()).ok();
    size(path) == Some(1) || size(path) == Some(0) && size(&suffixed(path, "-wal")) > Some(0)
}

pub(super) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
