//! What Pinward remembers, in one SQLite file.
//!
//! SD cards fill up, turn read-only and lose power. So every call here can fail, says why in words, and is tried
//! afresh the next time; devices and their limits depend on none of it.

mod bookmarks;
mod choices;
mod conversations;
mod database;
mod erasure;
mod error;
mod eviction;
mod expiring;
mod file;
mod firings;
mod history;
mod inspect;
mod migrations;
mod note_index;
pub mod notes;
mod profile;
mod progress;
mod rules;
mod salvage;
mod schedules;
pub mod snapshot;
mod sql;
mod terms;

pub use bookmarks::{Bookmark, Bookmarks};
pub use conversations::{Conversations, SavedTurn, TurnId};
pub use database::Database;
pub use error::{NoteRefusal, StoreError};
pub use expiring::ExpiringStore;
pub use file::damaged_files;
pub use firings::PAUSE_KEY;
pub use history::{History, OutputChange, Span, fold};
pub use inspect::inspect;
pub use profile::{Fact, Profile};
pub use rules::{Firing, RuleStore, SavedPauses, StoredRule, saved_pauses};
pub use schedules::{RunStatus, ScheduleRun, ScheduleStore};
