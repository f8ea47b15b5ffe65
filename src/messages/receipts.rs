//! The lines under a reply that belong to no one subject.

use super::say;

/// What was not done. Under a model's words, which may claim the opposite, a failure says that first.
#[derive(Clone, Copy)]
pub enum Undone {
    /// The reason says it all.
    Unsaid,
    NotDone,
    NoRuleAdded,
    NoRuleChanged,
    NothingScheduled,
    NoScheduleChanged,
    NoteNotSaved,
    NoteNotForgotten,
    NotesNotSearched,
}

impl Undone {
    pub fn because(self, reason: &str) -> String {
        match self {
            Self::Unsaid => reason.into(),
            Self::NotDone => say!("Not done: {reason}", reason),
            Self::NoRuleAdded => say!("No rule was added: {reason}", reason),
            Self::NoRuleChanged => say!("No rule was changed: {reason}", reason),
            Self::NothingScheduled => say!("Nothing was scheduled: {reason}", reason),
            Self::NoScheduleChanged => say!("No schedule was changed: {reason}", reason),
            Self::NoteNotSaved => say!("The note was not saved: {reason}", reason),
            Self::NoteNotForgotten => say!("The note was not forgotten: {reason}", reason),
            Self::NotesNotSearched => say!("The notes were not searched: {reason}", reason),
        }
    }
}

pub fn nothing_switched() -> String {
    say!("Nothing was switched.")
}

pub fn no_note_saved() -> String {
    say!("No note was saved.")
}

pub fn likely_injection(source: &str, words: &str) -> String {
    say!(
        "Likely prompt injection in {source}: \"{words}\"",
        source,
        words
    )
}

pub fn not_running() -> String {
    say!("Pinward is starting or ending; ask again")
}

#[cfg(feature = "delegation")]
pub fn sub_agent_ended(name: &str, has_failed: bool) -> String {
    if has_failed {
        say!("The sub-agent {name} failed", name)
    } else {
        say!("The sub-agent {name} answered", name)
    }
}
