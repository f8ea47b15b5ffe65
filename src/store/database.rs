//! The connection: opened when first needed, reopened after a fault, and replaced when the file is damaged or gone.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::progress::{self, PendingProgress};
use super::sql::{ReadRow, Values, all_rows, size};
use super::{StoreError, file, migrations, salvage, snapshot};
use crate::base::sync::lock;
use crate::events::AlertCause;
use crate::events::Bus;

/// How long to wait for another program's lock, until one such wait has been in vain.
const BUSY_TIMEOUT: Duration = Duration::from_millis(500);

/// In bytes: the largest database that is written anew to get rid of deleted rows.
const LARGEST_REWRITTEN: i64 = 8 << 20;

/// What a transaction does, and for a write, what it must survive.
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
    /// Identifies the file that is open. A database in memory has none.
    identity: Option<file::FileIdentity>,
    problem: Option<StoreError>,
}

/// The SQLite file that all the stores share. It opens the file when it is first needed, and raises an alert when a
/// call fails.
pub struct Database {
    path: PathBuf,
    state: Mutex<State>,
    /// A copy of the problem that can be read while a call hangs on the disk.
    reported: Mutex<Option<String>>,
    /// Held while the file of [`PendingProgress`] is read or changed.
    progress: Mutex<()>,
    bus: Bus,
}

type Work<'a> = &'a mut dyn FnMut(&Connection) -> Result<(), StoreError>;

impl Database {
    pub fn new(path: PathBuf, bus: Bus) -> Self {
        Self {
            path,
            state: Mutex::default(),
            reported: Mutex::default(),
            progress: Mutex::default(),
            bus,
        }
    }

    /// Runs `work` in one transaction.
    pub(super) fn with<T>(
        &self,
        access: Access,
        mut work: impl FnMut(&Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut result = None;
        self.run(access, &mut |connection| {
            result = Some(work(connection)?);
            Ok(())
        })?;
        result.ok_or(StoreError::Other("no result".into()))
    }

    /// One statement that changes rows, as a transaction.
    pub(super) fn execute(
        &self,
        access: Access,
        sql: &str,
        values: Values,
    ) -> Result<(), StoreError> {
        self.run(access, &mut |connection| {
            Ok(connection.execute(sql, values).map(drop)?)
        })
    }

    /// One query, as a transaction.
    pub(super) fn query<T>(
        &self,
        sql: &str,
        values: Values,
        read: ReadRow<T>,
    ) -> Result<Vec<T>, StoreError> {
        self.with(Access::Read, |connection| {
            all_rows(connection, sql, values, read)
        })
    }

    /// The changes to rules and schedules that the database has yet to take.
    pub(super) fn waiting_progress(&self) -> PendingProgress {
        let _reading = lock(&self.progress);
        progress::read(&self.path)
    }

    /// Makes a change to rules or schedules. If the database fails, the change waits beside it, and it is an error only if
    /// that fails too or it may not wait.
    pub(super) fn save_progress(
        &self,
        access: Access,
        may_wait: bool,
        change: &dyn Fn(&mut PendingProgress),
    ) -> Result<(), StoreError> {
        let _writing = lock(&self.progress);
        let mut all = progress::read(&self.path);
        let has_waited = !all.is_empty();
        change(&mut all);
        // The file is cleared after this write, so what waited in it must be safely on the disk first.
        let access = if has_waited {
            Access::DurableWrite
        } else {
            access
        };
        match self.with(access, |connection| progress::apply(connection, &all)) {
            Ok(()) if has_waited => progress::clear(&self.path),
            Ok(()) => {}
            Err(_) if may_wait && progress::write(&self.path, &all) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Leaves no copy of deleted rows in the log, nor in the unused parts of a small database. A large one would hold up
    /// schedules for too long while it was written anew, and has only SQLite's own overwriting of what is deleted.
    pub(super) fn wipe_deleted(&self) {
        if let Some(connection) = &lock(&self.state).connection {
            if size(connection).is_ok_and(|bytes| bytes <= LARGEST_REWRITTEN) {
                let _ = connection.execute_batch("VACUUM");
            }
            let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }

    /// Runs `work`, recovers from damage, and keeps the reported problem up to date.
    fn run(&self, access: Access, work: Work) -> Result<(), StoreError> {
        let mut state = lock(&self.state);
        let mut result = self.attempt(&mut state, access, work);
        if result == Err(StoreError::Damaged) && self.replace_damaged(&mut state) {
            result = self.attempt(&mut state, access, work);
        }
        let is_unwritable = matches!(
            result,
            Err(StoreError::Full | StoreError::ReadOnly | StoreError::Other(_))
        );
        let is_closed = state.connection.is_none();
        match &result {
            Err(StoreError::Aborted(_) | StoreError::Refused(_)) => {}
            // Reads succeed on a database that is full, locked or read-only.
            Ok(()) if access == Access::Read => {}
            Ok(()) => state.problem = None,
            Err(error) => {
                if state.problem.as_ref() != Some(error) {
                    let text = format!(
                        "{error}. Devices keep working, but nothing is saved to {}",
                        self.path.display()
                    );
                    self.bus.alert(AlertCause::Storage, text);
                }
                state.problem = Some(error.clone());
                // It is reopened by the next call, unless the file was deleted: then the connection holds the only copy.
                if *error != StoreError::Locked && !self.has_moved(&state) {
                    state.connection = None;
                }
            }
        }
        *lock(&self.reported) = state.problem.as_ref().map(StoreError::to_string);
        if access == Access::Read && is_closed && is_unwritable && self.path.is_file() {
            // The stored rules and schedules must run from a full or read-only disk too.
            return file::open_read_only(&self.path)
                .and_then(|connection| work(&connection))
                .or(result);
        }
        result
    }

    fn attempt(&self, state: &mut State, access: Access, work: Work) -> Result<(), StoreError> {
        let busy_timeout = if state.problem == Some(StoreError::Locked) {
            Duration::ZERO
        } else {
            BUSY_TIMEOUT
        };
        if access != Access::Read && self.has_moved(state) {
            self.follow_move(state)?;
        }
        let connection = self.connect(state, busy_timeout)?;
        connection.busy_timeout(busy_timeout)?;
        let behaviour = if access == Access::Read {
            TransactionBehavior::Deferred
        } else {
            TransactionBehavior::Immediate
        };
        match access {
            Access::Read => {}
            Access::Write => connection.execute_batch("PRAGMA synchronous = NORMAL")?,
            Access::DurableWrite => connection.execute_batch("PRAGMA synchronous = FULL")?,
        }
        let transaction = connection.transaction_with_behavior(behaviour)?;
        work(&transaction)?;
        Ok(transaction.commit()?)
    }

    fn connect<'s>(
        &self,
        state: &'s mut State,
        busy_timeout: Duration,
    ) -> Result<&'s mut Connection, StoreError> {
        Ok(match &mut state.connection {
            Some(connection) => connection,
            empty => {
                let connection = empty.insert(self.open(busy_timeout)?);
                state.identity = file::identity(&self.path).ok();
                connection
            }
        })
    }

    fn open(&self, busy_timeout: Duration) -> Result<Connection, StoreError> {
        if file::is_truncated(&self.path) {
            return Err(StoreError::Damaged);
        }
        let mut connection = Connection::open(&self.path)?;
        connection.busy_timeout(busy_timeout)?;
        // Closing would write the log into the file. A damaged pair must stay as it was found.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // What is deleted is overwritten, so that a forgotten note does not lie about in free pages.
        connection.execute_batch("PRAGMA secure_delete = ON")?;
        migrations::apply(&mut connection)?;
        Ok(connection)
    }

    /// Sets the damaged file aside, and starts a new one with what can be read of it. Until there is room for that, it
    /// stays, and its sound tables go on working.
    fn replace_damaged(&self, state: &mut State) -> bool {
        if !file::has_room_for_a_copy(&self.path, file::size(&self.path)) {
            return false;
        }
        let Some(aside) = self.set_aside(state) else {
            return false;
        };
        let outcome = self.start_anew(state, file::open_read_only(&aside));
        let text = format!(
            "the database was damaged; it is kept as {} and a new one was started, {outcome}",
            aside.display()
        );
        self.bus.alert(AlertCause::Storage, text);
        true
    }

    fn set_aside(&self, state: &mut State) -> Option<PathBuf> {
        state.connection = None;
        file::set_aside(&self.path)
    }

    /// Whether the open file is no longer the one at the path. What is written to it then ends with the process.
    fn has_moved(&self, state: &State) -> bool {
        let differs = |opened| match file::identity(&self.path) {
            Ok(found) => found != opened,
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        state.connection.is_some() && state.identity.is_some_and(differs)
    }

    /// Deals with a file that was replaced or deleted while it was open: opens the new one, or writes the data out
    /// again.
    fn follow_move(&self, state: &mut State) -> Result<(), StoreError> {
        let bytes = state.connection.as_ref().map_or(Ok(0), size)?;
        if !self.path.exists() && !file::has_room_for_a_copy(&self.path, bytes as u64) {
            return Err(StoreError::Full);
        }
        let old = state.connection.take().ok_or(StoreError::Full)?;
        // The old log is emptied, so that SQLite does not apply it to the new file at the same path.
        let _ = old.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        let news = if self.path.exists() {
            "replaced while in use; restart the daemon, so that it runs the new file's rules and schedules".into()
        } else {
            file::remove_companions(&self.path);
            let outcome = self.start_anew(state, Ok(old));
            format!(
                "deleted while in use, and is written again {outcome}. To start afresh, stop the daemon first"
            )
        };
        self.bus.alert(
            AlertCause::Storage,
            format!("{} was {news}", self.path.display()),
        );
        Ok(())
    }

    /// Copies what can be read of `old` into a new database. Returns the end of the alert, which says what was saved.
    fn start_anew(&self, state: &mut State, old: Result<Connection, StoreError>) -> String {
        let remedy = "check them, or restore a backup";
        match old.and_then(|old| Ok(salvage::copy_all(&old, self.connect(state, BUSY_TIMEOUT)?))) {
            Ok(partial) if partial.is_empty() => "with all of its data".into(),
            Ok(partial) => format!(
                "but the {} could not be read whole; {remedy}",
                partial.join(", ")
            ),
            Err(_) => format!("without its rules, schedules and notes; {remedy}"),
        }
    }

    /// Replaces the owner's data by that of a prepared backup. Other calls wait meanwhile.
    pub fn restore(
        &self,
        prepared: &Path,
        progress: snapshot::KeepProgress,
    ) -> Result<(), StoreError> {
        let _no_progress = lock(&self.progress);
        let mut state = lock(&self.state);
        state.connection = None;
        let result = snapshot::restore(&self.path, prepared, progress);
        if result == Err(StoreError::Damaged)
            && let Some(aside) = self.set_aside(&mut state)
        {
            self.bus.alert(
                AlertCause::Storage,
                format!(
                    "the database was damaged; it is kept as {}",
                    aside.display()
                ),
            );
            return snapshot::restore(&self.path, prepared, progress);
        }
        result
    }

    /// Finds out now, and not at the first message, whether the database can be written.
    pub fn check(&self) {
        let _ = self.with(Access::Write, |connection| {
            Ok(connection.execute_batch("DELETE FROM recent WHERE 0")?)
        });
        progress::reserve(&self.path);
    }

    pub fn damaged_files(&self) -> Vec<String> {
        file::damaged_files(&self.path)
    }

    /// The fault that the last call met, unless a write has succeeded since. It does not wait for a call that hangs.
    pub fn problem(&self) -> Option<String> {
        // Another program's lock ends without our knowing, and checking for it again does not wait.
        let may_have_changed =
            |state: &State| state.problem == Some(StoreError::Locked) || self.has_moved(state);
        if self
            .state
            .try_lock()
            .is_ok_and(|state| may_have_changed(&state))
        {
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
