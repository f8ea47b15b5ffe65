//! Why the store could not do something.

use std::fmt;

use rusqlite::ErrorCode;
use rusqlite::ffi::SQLITE_IOERR_SHMSIZE;

/// A fault of storage, or a request that was refused. `Display` gives a fault with its remedy, for logs and alerts. To
/// answer a request about notes or pinned facts, use `messages::Words`, which covers the refusals too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    Locked,
    Full,
    ReadOnly,
    Damaged,
    /// A later version of Pinward wrote the file. The numbers are those of the schema.
    TooNew {
        found: usize,
        known: usize,
    },
    /// Any other fault of SQLite, in its own words.
    Other(String),
    /// Notes are kept somewhere else than in the database, and that has failed.
    Elsewhere {
        reason: String,
        /// Whether it timed out. Such a wait is not worth repeating at once.
        silent: bool,
    },
    /// The database is sound, and the work stopped for another reason, like a file that could not be copied.
    Aborted(String),
    /// The request breaks a rule about notes or pinned facts. Only `messages::Words` says which.
    Refused(NoteRefusal),
}

/// Why a note or a pinned fact was not stored, found or removed, although storage works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoteRefusal {
    EmptyNote,
    NoteTooLong {
        bytes: usize,
        limit: usize,
    },
    /// A conversation entry does not say which conversation it belongs to.
    MissingScope,
    /// With the name that was given.
    BadCategory(String),
    NoSuchNote(i64),
    /// Someone else stored the note with this id.
    NotYourNote(i64),
    NotesFull {
        limit: usize,
    },
    /// The config has `memory.backend = "none"`.
    NotesOff,
    EmptyFact,
    /// The pinned facts together would have this many bytes.
    FactsFull {
        bytes: usize,
        limit: usize,
    },
    NoSuchFact(i64),
}

impl From<NoteRefusal> for StoreError {
    fn from(refusal: NoteRefusal) -> Self {
        Self::Refused(refusal)
    }
}

impl StoreError {
    /// A back end other than the database has failed, without keeping the caller waiting.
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
            Self::Elsewhere { reason, .. } | Self::Aborted(reason) => out.write_str(reason),
            Self::Refused(_) => out.write_str("the request was refused"),
        }
    }
}
