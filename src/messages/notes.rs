//! Notes and pinned facts: why a request about them failed, and how full the memory is.

use serde_json::{Value as Json, json};

use super::{ToJson, Words, say};
use crate::base::text::quoted;
use crate::memory::{ImportError, MemoryUsage};
use crate::store::{NoteRefusal, StoreError};

impl Words for NoteRefusal {
    fn words(&self) -> String {
        match self {
            Self::EmptyNote => say!("the note is empty; give the text to keep"),
            Self::NoteTooLong { bytes, limit } => {
                say!(
                    "the note has {bytes} bytes, and the limit is {limit}; split it up",
                    bytes,
                    limit
                )
            }
            Self::MissingScope => {
                say!("a conversation entry needs a scope; give the conversation that it belongs to")
            }
            Self::BadCategory(name) => say!(
                "{name} cannot be a category; use up to 40 letters, digits, - and _",
                name = quoted(name)
            ),
            Self::NoSuchNote(id) => {
                say!(
                    "there is no note {id}; `pinward memory list` shows the ids",
                    id
                )
            }
            Self::NotYourNote(id) => {
                say!(
                    "note {id} is someone else's; ask the owner to forget it",
                    id
                )
            }
            Self::NotesFull { limit } => say!(
                "the limit of {limit} notes is reached; forget some, or raise memory.max_notes",
                limit
            ),
            Self::NotesOff => {
                say!("no notes are kept, as memory.backend is \"none\"; set it to \"sqlite\"")
            }
            Self::EmptyFact => say!("the fact is empty; give the text to pin"),
            Self::FactsFull { bytes, limit } => say!(
                "the pinned facts would have {bytes} bytes, and the limit is {limit}; unpin one, or save this as a note",
                bytes,
                limit
            ),
            Self::NoSuchFact(id) => say!("there is no pinned fact {id}; /pins shows the ids", id),
        }
    }
}

impl Words for StoreError {
    fn words(&self) -> String {
        match self {
            Self::Refused(refusal) => refusal.words(),
            fault => fault.to_string(),
        }
    }
}

impl Words for ImportError {
    fn words(&self) -> String {
        let mut text = self.cause.words();
        if let Some(line) = self.line {
            text = say!("line {line}: {text}", line, text);
        }
        if let Some(added) = self.added {
            text = say!("{added} were added, and then {text}", added, text);
        }
        text
    }
}

impl ToJson for MemoryUsage {
    fn to_json(&self) -> Json {
        json!({
            "backend": self.backend,
            "notes": self.notes, "max_notes": self.max_notes,
            "saved_turns": self.saved_turns, "max_saved_turns": self.max_saved_turns,
            "archived": self.archived,
            "embedding_model": self.embedding_model,
            "unembedded": self.unembedded,
        })
    }
}
