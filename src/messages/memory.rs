//! Changes to notes and to the owner's pinned facts.

use serde_json::{Value as Json, json};

use super::{ToJson, Words, locale, say, titled};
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
        let id = self.note.id;
        match self.change {
            NoteChange::Saved => say!("Note {id} saved", id),
            NoteChange::Forgotten => say!("Note {id} forgotten", id),
            NoteChange::Archived => say!("Note {id} archived", id),
            NoteChange::Unarchived => say!("Note {id} taken out of the archive", id),
        }
    }

    /// For a reply, which is kept for a time, and so must not hold what was to be forgotten.
    pub fn briefly(&self) -> String {
        if self.change == NoteChange::Forgotten {
            return self.without_text();
        }
        self.with_text(&shorten(&self.note.text, 200))
    }

    /// When a note is forgotten, the store cuts it from saved replies. It knows the English receipt, and `[ID] TEXT` in any
    /// language, so a translated receipt has that.
    fn with_text(&self, text: &str) -> String {
        let text = one_line(text);
        if self.change == NoteChange::Saved && locale::active().is_some() {
            return titled(&say!("Note saved"), &format!("[{}] {text}", self.note.id));
        }
        titled(&self.without_text(), &text)
    }
}

impl Words for NoteChanged {
    fn words(&self) -> String {
        self.with_text(&self.note.text)
    }
}

impl ToJson for NoteChanged {
    fn to_json(&self) -> Json {
        self.note.to_json()
    }
}

pub fn no_note_matches() -> String {
    say!("No note matches.")
}

/// A note that is shown in answer to a question, where no capable model can put it into words.
pub fn note_as_answer(note: &Note) -> String {
    say!(
        "Note {id}: {text}",
        id = note.id,
        text = one_line(&note.text)
    )
}

/// As [`note_as_answer`].
pub fn fact_as_answer(fact: &Fact) -> String {
    say!("Pinned: {fact}", fact = fact.words())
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
        let (id, text) = (self.fact.id, &self.fact.text);
        if self.is_pinned {
            say!("Fact {id} pinned: {text}", id, text)
        } else {
            say!("Fact {id} unpinned: {text}", id, text)
        }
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
            return say!("No fact is pinned.");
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
    say!(
        "{id} is not a pinned fact's id; /pins shows them",
        id = quoted(id)
    )
}
