//! Why the store could not do something, with the remedy.

use std::fmt;

use rusqlite::ErrorCode;
use rusqlite::ffi::SQLITE_IOERR_SHMSIZE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    Locked,
    Full,
    ReadOnly,
    Damaged,
    TooNew {
        found: usize,
        known: usize,
    },
    Other(String),
    /// Notes are kept somewhere else than in the database, and that has failed.
    Elsewhere {
        reason: String,
        /// It failed after a wait, which is not worth repeating at once.
        silent: bool,
    },
    /// The database is well, and the request is at fault.
    Refused(String),
}

impl StoreError {
    pub fn elsewhere(reason: String) -> Self {
        Self::Elsewhere {
            reason,
            silent: false,
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                Self::ReadOnly
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            // The log's index could not be given its space.
            _ if error
                .sqlite_error()
                .is_some_and(|error| error.extended_code.get() == SQLITE_IOERR_SHMSIZE) =>
            {
                Self::Full
            }
            _ => Self::Other(error.to_string()),
        }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Locked => write!(
                out,
                "the database is locked by another program; close that program"
            ),
            Self::Full => write!(out, "the database's disk is full; free some space"),
            Self::ReadOnly => {
                write!(
                    out,
                    "the database is read-only or cannot be opened; make pinward.db and its folder writable"
                )
            }
            Self::Damaged => write!(
                out,
                "the database is damaged and cannot be set aside; make its folder writable, with free space for twice the database"
            ),
            Self::TooNew { found, known } => {
                write!(
                    out,
                    "the database has format {found}, and this Pinward knows up to {known}; upgrade Pinward"
                )
            }
            Self::Other(cause) => {
                write!(
                    out,
                    "the database failed ({cause}); check that its disk is not full or failing"
                )
            }
            Self::Elsewhere { reason, .. } | Self::Refused(reason) => out.write_str(reason),
        }
    }
}
