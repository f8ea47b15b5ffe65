//! Asking for a yes, and what is said about the answer.

use std::time::Duration;

use super::Words;
use super::schedules::pause_end;
use crate::automation::schedules::Pause;
use crate::base::duration::show;
use crate::base::text::{one_line, quoted};
use crate::base::zone::Zone;
use crate::policy::{CodeError, untrusted};

/// Whoever approves something is shown all of it, so it has to be short enough to read.
pub const LONGEST_SHOWN: usize = 32 * 1024;
/// It begins each line of a command or a file that is shown whole.
pub const MARGIN: &str = "\n  | ";
/// A detail up to this long, with nothing invisible in it, is shown in the sentence and not under it.
const LONGEST_INLINE: usize = 200;

/// What a person is asked to agree to.
pub struct Summary {
    headline: String,
    form: Form,
}

enum Form {
    /// A noun phrase, which the question can go on from.
    Phrase,
    /// A rule's read-back, which is whole sentences.
    Rule,
    /// A phrase, and under it these lines from [`listing`].
    Listing(String),
}

impl Summary {
    pub fn plain(headline: String) -> Self {
        Self {
            headline,
            form: Form::Phrase,
        }
    }

    /// `detail` is the exact command or content. It may be empty.
    pub fn showing(phrase: &str, detail: &str) -> Self {
        let headline = one_line(phrase);
        let is_odd = |letter: char| letter.is_control() || untrusted::is_hidden(letter);
        if detail.is_empty() {
            Self::plain(headline)
        } else if detail.len() <= LONGEST_INLINE && !detail.contains(is_odd) {
            Self::plain(format!("{headline} `{detail}`"))
        } else {
            Self {
                headline,
                form: Form::Listing(listing(detail)),
            }
        }
    }

    pub fn new_rule(read_back: &str) -> Self {
        let headline = format!("New rule: {}", read_back.trim_end_matches('.'));
        Self {
            headline,
            form: Form::Rule,
        }
    }

    pub fn removing_rule(id: &str, text: &str) -> Self {
        Self::plain(format!("Removing rule {id} ({text})"))
    }

    pub fn editing_rule(id: &str, earlier_text: &str, read_back: &str) -> Self {
        let read_back = read_back.trim_end_matches('.');
        Self {
            headline: format!("In place of rule {id} ({earlier_text}): {read_back}"),
            form: Form::Rule,
        }
    }

    /// With no `pause`, the rule is resumed.
    pub fn pausing_rule(id: &str, text: &str, pause: Option<Pause>, zone: &Zone) -> Self {
        Self::plain(match pause {
            Some(pause) => format!("Pausing rule {id} ({text}){}", pause_end(pause, zone)),
            None => format!("Resuming rule {id} ({text})"),
        })
    }

    pub fn pausing_schedule(id: i64, pause: Pause, zone: &Zone) -> Self {
        Self::plain(format!("Pausing schedule {id}{}", pause_end(pause, zone)))
    }

    pub fn skipping_run(id: i64) -> Self {
        Self::plain(format!("Skipping the next run of schedule {id}"))
    }

    pub fn removing_schedule(id: i64) -> Self {
        Self::plain(format!("Removing schedule {id}"))
    }

    pub fn saving_note(text: &str) -> Self {
        Self::showing("Saving the note", text)
    }

    pub fn forgetting_note(id: i64) -> Self {
        Self::plain(format!("Forgetting note {id}"))
    }

    pub fn pinning_fact(text: &str) -> Self {
        Self::showing("Pinning a fact", text)
    }

    pub fn unpinning_fact(id: &str) -> Self {
        Self::showing(&format!("Unpinning fact {}", quoted(id)), "")
    }

    /// Without its listing, for a later reply that mentions it.
    pub fn title(&self) -> String {
        self.headline.clone()
    }
}

impl Words for Summary {
    fn words(&self) -> String {
        match &self.form {
            Form::Phrase | Form::Rule => self.title(),
            Form::Listing(lines) => format!("{}:{lines}", self.headline),
        }
    }
}

/// `text` as it stands under a receipt: no line of it can pass for one, and nothing in it is invisible.
pub fn listing(text: &str) -> String {
    let mut shown = String::new();
    for line in text.lines() {
        shown += MARGIN;
        for letter in line.chars() {
            if letter.is_control() && letter != '\t' || untrusted::is_hidden(letter) {
                shown.extend(letter.escape_unicode());
            } else {
                shown.push(letter);
            }
        }
    }
    shown
}

/// The sentence that asks for a yes.
pub struct Question<'a> {
    pub id: &'a str,
    pub summary: &'a Summary,
    /// The sender cannot give the yes, so the owner is asked.
    pub is_for_another: bool,
    pub needs_code: bool,
    pub timeout: Duration,
    /// Set if a model asks after reading untrusted content.
    pub untrusted_source: Option<&'a str>,
}

impl Words for Question<'_> {
    fn words(&self) -> String {
        let (id, time) = (self.id, show(self.timeout));
        let subject = match self.summary.form {
            Form::Phrase => "",
            Form::Rule => ". This rule",
            Form::Listing(_) => "\n  This",
        };
        let needs = match (self.is_for_another, self.needs_code) {
            (false, false) => {
                format!("your confirmation; answer yes or no within {time} (request {id})")
            }
            (false, true) => {
                format!(
                    "a one-time code; answer with it, or `pinward approve {id} --code CODE`, within {time}"
                )
            }
            (true, false) => format!("the owner's approval: `pinward approve {id}`, within {time}"),
            (true, true) => {
                format!("the owner's approval: `pinward approve {id} --code CODE`, within {time}")
            }
        };
        let mut question = format!("{}{subject} needs {needs}", self.summary.words());
        if let Some(source) = self.untrusted_source {
            question += &format!(
                ". The model has read untrusted content from {source}, so be sure that you want this"
            );
        }
        question
    }
}

/// Why a request could not be raised or answered.
pub enum ApprovalProblem {
    /// With the id as it was given.
    NoSuchRequest(String),
    Expired {
        title: String,
        after: Duration,
    },
    /// With the request's id.
    CodeMissing(String),
    BadCode(CodeError),
    /// With the request's title.
    TooLong(String),
}

impl Words for ApprovalProblem {
    fn words(&self) -> String {
        match self {
            Self::NoSuchRequest(id) => {
                format!(
                    "no request {} is waiting for your answer; it may have expired, so ask again",
                    quoted(id)
                )
            }
            Self::Expired { title, after } => {
                format!(
                    "{title} was not done: the request expired after {}; ask again",
                    show(*after)
                )
            }
            Self::CodeMissing(id) => {
                format!("it needs a one-time code: /approve {id} CODE, or --code CODE")
            }
            Self::BadCode(error) => error.words(),
            Self::TooLong(title) => {
                format!("{title}: over 32 KiB is too long to be approved; do it in parts")
            }
        }
    }
}

pub fn request_by_id(id: &str) -> String {
    format!("Request {id}")
}

/// The notice that tells the owner of a question from another conversation.
pub fn asked_for(question: &str, conversation: &str) -> String {
    format!("{question} (for {conversation})")
}

pub fn audit_entry(id: &str, conversation: &str, summary: &str) -> String {
    format!("request {id} of {conversation}: {summary}")
}

pub fn denied(title: &str) -> String {
    format!("{title} was denied, and nothing was switched")
}

pub fn not_approved(title: &str, reason: &str, id: &str) -> String {
    format!("{title}: {reason} (request {id})")
}

pub fn answered_by_owner(id: &str, result: &str) -> String {
    format!("The owner has answered request {id}:\n{result}")
}

pub fn still_waits(title: &str, id: &str) -> String {
    format!("{title} still waits; answer with /approve {id} or /deny {id}")
}

pub fn no_longer_waits() -> String {
    "that request no longer waits".into()
}

pub fn needs_code_in_chat(title: &str) -> String {
    format!("{title} needs a one-time code; ask for this in the chat, which takes one")
}

pub fn tool_is_gone() -> String {
    "it is no longer in the config".into()
}
