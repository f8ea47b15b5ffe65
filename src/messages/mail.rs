//! What Pinward says by mail alone: subjects, and why a mail was not read.

use super::{Words, for_household, say};
use crate::base::text::{quoted, shorten};

/// Why a mail from a proven sender cannot be acted on.
#[derive(Clone)]
pub enum MailProblem {
    /// Its text did not begin within the part of it that is downloaded.
    TooLarge,
    NestedTooDeeply,
    Encrypted,
    /// It claims to have several parts, and has none.
    Damaged,
    /// Its text is cut off, or cannot be decoded.
    TextUnreadable,
    UnknownCharset(String),
    /// It holds only quotations and a signature.
    NoOwnWords,
    /// Its sender has written more than `limit` mails within the hour.
    TooMany {
        limit: usize,
    },
}

impl MailProblem {
    /// The answer that the sender gets.
    pub fn answer(&self) -> String {
        let _locale = for_household();
        say!("Your mail was not read: {reason}.", reason = self.words())
    }
}

impl Words for MailProblem {
    fn words(&self) -> String {
        match self {
            Self::TooLarge => say!("it is too large; send it without attachments"),
            Self::NestedTooDeeply => say!("its parts are nested too deeply"),
            Self::Encrypted => say!("it is encrypted"),
            Self::Damaged => say!("it is damaged"),
            Self::TextUnreadable => say!("its text is too long or damaged"),
            Self::UnknownCharset(name) => {
                say!("it is in {name}; send it as UTF-8", name = quoted(name))
            }
            Self::NoOwnWords => say!("it has no words of your own; write them at the top"),
            Self::TooMany { limit } => {
                say!(
                    "more than {limit} in an hour looks like a loop, so only stops are taken for now",
                    limit
                )
            }
        }
    }
}

/// The subject of a mail with this `text`, when there is no earlier subject to answer.
pub fn new_subject(text: &str) -> String {
    let first_line = text.trim().lines().next().unwrap_or_default();
    format!("Pinward: {}", shorten(first_line, 70))
}
