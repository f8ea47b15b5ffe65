//! The lines under a reply that belong to no one subject.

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
        let opening = match self {
            Self::Unsaid => return reason.into(),
            Self::NotDone => "Not done",
            Self::NoRuleAdded => "No rule was added",
            Self::NoRuleChanged => "No rule was changed",
            Self::NothingScheduled => "Nothing was scheduled",
            Self::NoScheduleChanged => "No schedule was changed",
            Self::NoteNotSaved => "The note was not saved",
            Self::NoteNotForgotten => "The note was not forgotten",
            Self::NotesNotSearched => "The notes were not searched",
        };
        format!("{opening}: {reason}")
    }
}

pub fn nothing_switched() -> String {
    "Nothing was switched.".into()
}

pub fn no_note_saved() -> String {
    "No note was saved.".into()
}

pub fn likely_injection(source: &str, words: &str) -> String {
    format!("Likely prompt injection in {source}: \"{words}\"")
}

pub fn not_running() -> String {
    "Pinward is starting or ending; ask again".into()
}

#[cfg(feature = "delegation")]
pub fn sub_agent_ended(name: &str, has_failed: bool) -> String {
    format!(
        "The sub-agent {name} {}",
        if has_failed { "failed" } else { "answered" }
    )
}
