//! Notes, found again by their words and their meaning. [`Notebook`] is what the rest of the program uses; it keeps them
//! in one of several back ends, each a [`NoteBackend`].

mod active;
mod bm25;
mod embedder;
mod forgetting;
#[cfg(test)]
mod fuzz;
mod indexer;
mod markdown;
mod merge;
mod none;
mod notebook;

#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "qdrant")]
pub mod qdrant;
#[cfg(any(feature = "postgres", feature = "qdrant"))]
mod remote;
mod settings;
mod transfer;

pub use markdown::{LAST_ID, MARKDOWN_FOLDER};
pub use notebook::{MemoryUsage, NewNote, Notebook};
pub use settings::{MemorySettings, ReadBackend};
pub use transfer::ImportError;

use crate::store::notes::NoteBackend;
pub use crate::store::notes::{Category, Filter, Note, Scope};

/// In bytes.
pub const LONGEST_NOTE: usize = 4096;
/// The most notes that one search gives.
pub const MOST_RECALLED: usize = 1000;
