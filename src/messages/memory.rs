//! Changes to notes and to the owner's pinned facts.

use serde_json::{Value as Json, json};

use super::{ToJson, Words};
use crate::base::text::{one_line, quoted, shorten};
use crate::memory::Note;
use crate::store::Fact;

/// In the audit log, what a request about a note is called, so that the note's text stays out of it.
pub const A_CHANGE_TO_NOTES: &str = "A change to the notes";

/// What was done to a note.
#[derive(Clone, Copy, PartialEq)]
pub enum NoteChange {
    Saved,
    Forgotten,
    Archived,
    Unarchived,
}

/// The answer to a command that changes one note.
pub struct NoteChanged {
    pub note: Note,
    pub change: NoteChange,
}

impl NoteChanged {
    pub fn without_text(&self) -> String {
        let done = match self.change {
            NoteChange::Saved => "saved",
            NoteChange::Forgotten => "forgotten",
            NoteChange::Archived => "archived",
            NoteChange::Unarchived => "taken out of the archive",
        };
        format!("Note {} {done}", self.note.id)
    }

    /// For a reply, which is kept for a time, and so must not hold what was to be forgotten.
    pub fn briefly(&self) -> String {
        if self.change == NoteChange::Forgotten {
            return self.without_text();
        }
        format!(
            "{}: {}",
            self.without_text(),
            one_line(&shorten(&self.note.text, 200))
        )
    }
}

impl Words for NoteChanged {
    fn words(&self) -> String {
        format!("{}: {}", self.without_text(), one_line(&self.note.text))
    }
}

impl ToJson for NoteChanged {
    fn to_json(&self) -> Json {
        self.note.to_json()
    }
}

pub fn no_note_matches() -> String {
    "No note matches.".into()
}

/// A note that is shown in answer to a question, where no capable model can put it into words.
pub fn note_as_answer(note: &Note) -> String {
    format!("Note {}: {}", note.id, one_line(&note.text))
}

/// As [`note_as_answer`].
pub fn fact_as_answer(fact: &Fact) -> String {
    format!("Pinned: {}", fact.words())
}

impl Words for Fact {
    fn words(&self) -> String {
        format!("[{}] {}", self.id, self.text)
    }
}

impl ToJson for Fact {
    fn to_json(&self) -> Json {
        json!({"id": self.id, "text": self.text})
    }
}

/// The answer to pinning a fact, or unpinning one.
pub struct FactChanged {
    pub fact: Fact,
    pub is_pinned: bool,
}

impl Words for FactChanged {
    fn words(&self) -> String {
        let done = if self.is_pinned { "pinned" } else { "unpinned" };
        format!("Fact {} {done}: {}", self.fact.id, self.fact.text)
    }
}

impl ToJson for FactChanged {
    fn to_json(&self) -> Json {
        self.fact.to_json()
    }
}

/// All pinned facts.
pub struct FactList(pub Vec<Fact>);

impl Words for FactList {
    fn words(&self) -> String {
        if self.0.is_empty() {
            return "No fact is pinned.".into();
        }
        self.0
            .iter()
            .map(Fact::words)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl ToJson for FactList {
    fn to_json(&self) -> Json {
        self.0.iter().map(Fact::to_json).collect()
    }
}

pub fn no_such_fact(id: &str) -> String {
    format!("{} is not a pinned fact's id; /pins shows them", quoted(id))
}
