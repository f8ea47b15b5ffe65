//! Notes and pinned facts: why a request about them failed, and how full the memory is.

use serde_json::{Value as Json, json};

use super::{ToJson, Words};
use crate::base::text::quoted;
use crate::memory::{ImportError, MemoryUsage};
use crate::store::{NoteRefusal, StoreError};

impl Words for NoteRefusal {
    fn words(&self) -> String {
        match self {
            Self::EmptyNote => "the note is empty; give the text to keep".into(),
            Self::NoteTooLong { bytes, limit } => {
                format!("the note has {bytes} bytes, and the limit is {limit}; split it up")
            }
            Self::MissingScope => {
                "a conversation entry needs a scope; give the conversation that it belongs to"
                    .into()
            }
            Self::BadCategory(name) => format!(
                "{} cannot be a category; use up to 40 letters, digits, - and _",
                quoted(name)
            ),
            Self::NoSuchNote(id) => {
                format!("there is no note {id}; `pinward memory list` shows the ids")
            }
            Self::NotYourNote(id) => {
                format!("note {id} is someone else's; ask the owner to forget it")
            }
            Self::NotesFull { limit } => format!(
                "the limit of {limit} notes is reached; forget some, or raise memory.max_notes"
            ),
            Self::NotesOff => {
                "no notes are kept, as memory.backend is \"none\"; set it to \"sqlite\"".into()
            }
            Self::EmptyFact => "the fact is empty; give the text to pin".into(),
            Self::FactsFull { bytes, limit } => format!(
                "the pinned facts would have {bytes} bytes, and the limit is {limit}; unpin one, or save this as a note"
            ),
            Self::NoSuchFact(id) => format!("there is no pinned fact {id}; /pins shows the ids"),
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
            text = format!("line {line}: {text}");
        }
        if let Some(added) = self.added {
            text = format!("{added} were added, and then {text}");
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
