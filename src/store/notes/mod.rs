//! Notes, and what a back end that keeps them must be able to do. The limits and the ranking are in `memory`.

mod filter;
mod ids;
mod matcher;
mod sqlite;
mod vector;

use serde_json::{Value as Json, json};
use unicode_width::UnicodeWidthChar;

pub use filter::{Filter, Scope};
pub use ids::TopScores;
pub use matcher::NoteMatcher;
pub use sqlite::SqliteNotes;
pub use vector::{EmbeddingModel, QueryVector, Vector};

pub use super::terms::{Stemmer, Stems};
use super::{NoteRefusal, StoreError};
use crate::base::accents::composed;
use crate::base::text::one_line;

/// What kind of note it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Category {
    /// Facts that someone asked to have kept.
    Core,
    /// What happened on one day.
    Daily,
    /// A turn as it was said. The only kind that is dropped to make room.
    Conversation,
    Custom(String),
}

impl Category {
    /// Any name that can also be a file's name is a category.
    pub fn parse(name: &str) -> Result<Self, NoteRefusal> {
        let name = composed(&name.trim().to_lowercase());
        // An accent, a tone mark or a vowel sign takes no width. Nor do the characters that only steer the layout.
        let is_mark = |letter: char| {
            letter.width() == Some(0)
                && matches!(letter, '\u{300}'..='\u{1dff}' | '\u{3099}'..='\u{309a}')
                && letter != '\u{61c}'
        };
        let is_fit = |letter: char| {
            letter.is_alphanumeric() || letter == '-' || letter == '_' || is_mark(letter)
        };
        match name.as_str() {
            "core" => Ok(Self::Core),
            "daily" => Ok(Self::Daily),
            "conversation" => Ok(Self::Conversation),
            _ if (1..=40).contains(&name.chars().count()) && name.chars().all(is_fit) => {
                Ok(Self::Custom(name))
            }
            _ => Err(NoteRefusal::BadCategory(name)),
        }
    }

    /// The category of a stored note, whose name was checked before it was stored.
    pub fn saved(name: &str) -> Self {
        Self::parse(name).unwrap_or_else(|_| Self::Custom(name.into()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Core => "core",
            Self::Daily => "daily",
            Self::Conversation => "conversation",
            Self::Custom(name) => name,
        }
    }
}

/// A piece of text that Pinward keeps, and can find again by its words or its meaning.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    /// Rises with time, and is never used twice.
    pub id: i64,
    pub text: String,
    /// The conversation that it came from, like `mqtt/kitchen`.
    pub source: String,
    /// Unix time.
    pub created: i64,
    pub category: Category,
    /// The one conversation that may recall it. Empty if it is shared.
    pub scope: String,
    pub archived: bool,
}

impl Note {
    /// The note as a search shows it, like `[3] the basil was sown in May`.
    pub fn line(&self) -> String {
        format!("[{}] {}", self.id, one_line(&self.text))
    }

    pub fn to_json(&self) -> Json {
        json!({
            "id": self.id, "text": self.text, "source": self.source, "created": self.created,
            "category": self.category.name(), "scope": self.scope, "archived": self.archived,
        })
    }

    /// What makes two notes the same one.
    pub fn key(&self) -> (&str, &str, &str) {
        (&self.text, &self.scope, self.category.name())
    }
}

/// How well a note answers a search, by each measure.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoteScore {
    pub id: i64,
    /// BM25, which is 0 if no word is shared.
    pub words: f32,
    /// The share of the query's words that it has, counting a rare one for more.
    pub coverage: f32,
    /// The cosine. `None` if the note or the query has no vector.
    pub meaning: Option<f32>,
}

/// The end of the notes at which a list starts.
#[derive(Clone, Copy, PartialEq)]
pub enum ListFrom {
    Oldest,
    Newest,
}

/// Notes read or written at a time, which bounds the memory and how long a lock is held.
pub const PAGE: usize = 256;

/// A callback that is given notes one by one. Returning an error stops the listing.
pub type NoteVisitor<'a> = &'a mut dyn FnMut(Note) -> Result<(), StoreError>;

/// A place that keeps notes: SQLite, Markdown files, PostgreSQL or Qdrant.
pub trait NoteBackend: Send + Sync {
    /// Stores the notes, and returns them with their ids once they would survive a power cut; conversation entries need
    /// not. A note that is already there is returned as it is, except that it leaves the archive unless the new one is
    /// archived too.
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError>;

    /// The matches, in no order. They include at least the best `most` by words and the best `most` by meaning, each
    /// with both scores.
    fn search(
        &self,
        query: &str,
        meaning: Option<&QueryVector>,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<NoteScore>, StoreError>;

    /// Up to `most` from that end, oldest first.
    fn list(&self, filter: &Filter, end: ListFrom, most: usize) -> Result<Vec<Note>, StoreError>;

    /// All that match, oldest first. No lock is held while `visit` runs, so it may be slow, and may change the notes.
    fn each(&self, filter: &Filter, visit: NoteVisitor) -> Result<(), StoreError> {
        let mut filter = filter.clone();
        loop {
            let page = self.list(&filter, ListFrom::Oldest, PAGE)?;
            let last = page.last().map(|note| note.id);
            let has_more = page.len() == PAGE && last > filter.after;
            page.into_iter().try_for_each(&mut *visit)?;
            if !has_more {
                return Ok(());
            }
            filter.after = last;
        }
    }

    /// How many notes are best added or changed in one call.
    fn batch(&self) -> usize {
        PAGE
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError>;

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError>;

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError>;

    /// `None` if it finds notes by their words alone.
    fn vectors(&self) -> Option<&dyn VectorStore> {
        None
    }
}

/// A back end's vectors. One model's are never compared with another's.
pub trait VectorStore {
    /// The newest notes that have no vector from `model`.
    fn unembedded(&self, model: &EmbeddingModel, most: usize) -> Result<Vec<Note>, StoreError>;

    /// How many have none from `model`, or none at all if the model is not known.
    fn waiting(&self, model: Option<&EmbeddingModel>) -> Result<usize, StoreError>;

    /// Stores the notes' vectors, passing over notes that have gone meanwhile. Returns whether `model` has just
    /// replaced another model.
    fn attach(
        &self,
        model: &EmbeddingModel,
        vectors: &[(Note, Vector)],
    ) -> Result<bool, StoreError>;
}
