//! Asking for a yes, and what is said about the answer.

use std::time::Duration;

use super::phrases::FULL_STOPS;
use super::schedules::with_end;
use super::{Bilingual, Words, say, show};
use crate::automation::schedules::Pause;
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
    headline: Bilingual,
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
    /// `word` makes a noun phrase.
    pub fn plain(word: &dyn Fn() -> String) -> Self {
        Self {
            headline: Bilingual::new(word),
            form: Form::Phrase,
        }
    }

    /// `word` makes a noun phrase, and `detail` is the exact command or content. That may be empty.
    pub fn showing(word: &dyn Fn() -> String, detail: &str) -> Self {
        let headline = || one_line(&word());
        let is_odd = |letter: char| letter.is_control() || untrusted::is_hidden(letter);
        if detail.is_empty() {
            Self::plain(&headline)
        } else if detail.len() <= LONGEST_INLINE && !detail.contains(is_odd) {
            Self::plain(&|| format!("{} `{detail}`", headline()))
        } else {
            Self {
                form: Form::Listing(listing(detail)),
                ..Self::plain(&headline)
            }
        }
    }

    /// `word` ends in a rule's read-back. The question supplies its last full stop.
    fn of_rule(word: &dyn Fn() -> String) -> Self {
        Self {
            form: Form::Rule,
            ..Self::plain(&|| word().trim_end_matches(FULL_STOPS).into())
        }
    }

    pub fn new_rule(rule: &dyn Words) -> Self {
        Self::of_rule(&|| say!("New rule: {read_back}", read_back = rule.words()))
    }

    pub fn removing_rule(id: &str, rule: &dyn Words) -> Self {
        Self::plain(&|| say!("Removing rule {id} ({text})", id, text = rule.words()))
    }

    pub fn editing_rule(id: &str, earlier_text: &str, rule: &dyn Words) -> Self {
        Self::of_rule(&|| {
            say!(
                "In place of rule {id} ({earlier_text}): {read_back}",
                id,
                earlier_text,
                read_back = rule.words()
            )
        })
    }

    /// With no `pause`, the rule is resumed.
    pub fn pausing_rule(id: &str, text: &str, pause: Option<Pause>, zone: &Zone) -> Self {
        Self::plain(&|| match pause {
            Some(pause) => with_end(say!("Pausing rule {id} ({text})", id, text), pause, zone),
            None => say!("Resuming rule {id} ({text})", id, text),
        })
    }

    pub fn pausing_schedule(id: i64, pause: Pause, zone: &Zone) -> Self {
        Self::plain(&|| with_end(say!("Pausing schedule {id}", id), pause, zone))
    }

    pub fn skipping_run(id: i64) -> Self {
        Self::plain(&|| say!("Skipping the next run of schedule {id}", id))
    }

    pub fn removing_schedule(id: i64) -> Self {
        Self::plain(&|| say!("Removing schedule {id}", id))
    }

    pub fn saving_note(text: &str) -> Self {
        Self::showing(&|| say!("Saving the note"), text)
    }

    pub fn forgetting_note(id: i64) -> Self {
        Self::plain(&|| say!("Forgetting note {id}", id))
    }

    pub fn pinning_fact(text: &str) -> Self {
        Self::showing(&|| say!("Pinning a fact"), text)
    }

    pub fn unpinning_fact(id: &str) -> Self {
        Self::showing(&|| say!("Unpinning fact {id}", id = quoted(id)), "")
    }

    /// Without its listing, for a later reply that mentions it.
    pub fn title(&self) -> Bilingual {
        self.headline.clone()
    }
}

impl Words for Summary {
    fn words(&self) -> String {
        match &self.form {
            Form::Phrase | Form::Rule => self.headline.words(),
            Form::Listing(lines) => format!("{}:{lines}", self.headline.words()),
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
        let summary = self.summary.words();
        // A read-back or a listing stands by itself, and the question refers to it.
        let (before, what) = match self.summary.form {
            Form::Phrase => (String::new(), summary),
            Form::Rule => (say!("{text}. ", text = summary), say!("This rule")),
            Form::Listing(_) => (summary + "\n  ", say!("This")),
        };
        let question = before
            + &match (self.is_for_another, self.needs_code) {
                (false, false) => say!(
                    "{what} needs your confirmation; answer yes or no within {time} (request {id})",
                    what,
                    time,
                    id
                ),
                (false, true) => say!(
                    "{what} needs a one-time code; answer with it, or `pinward approve {id} --code CODE`, within {time}",
                    what,
                    id,
                    time
                ),
                (true, false) => say!(
                    "{what} needs the owner's approval: `pinward approve {id}`, within {time}",
                    what,
                    id,
                    time
                ),
                (true, true) => say!(
                    "{what} needs the owner's approval: `pinward approve {id} --code CODE`, within {time}",
                    what,
                    id,
                    time
                ),
            };
        match self.untrusted_source {
            Some(source) => say!(
                "{question}. The model has read untrusted content from {source}, so be sure that you want this",
                question,
                source
            ),
            None => question,
        }
    }
}

/// Why a request could not be raised or answered.
pub enum ApprovalProblem {
    /// With the id as it was given.
    NoSuchRequest(String),
    Expired {
        title: Bilingual,
        after: Duration,
    },
    /// With the request's id.
    CodeMissing(String),
    BadCode(CodeError),
    /// With the request's title.
    TooLong(Bilingual),
}

impl Words for ApprovalProblem {
    fn words(&self) -> String {
        match self {
            Self::NoSuchRequest(id) => {
                say!(
                    "no request {id} is waiting for your answer; it may have expired, so ask again",
                    id = quoted(id)
                )
            }
            Self::Expired { title, after } => {
                say!(
                    "{title} was not done: the request expired after {after}; ask again",
                    title = title.words(),
                    after = show(*after)
                )
            }
            Self::CodeMissing(id) => {
                say!(
                    "it needs a one-time code: /approve {id} CODE, or --code CODE",
                    id
                )
            }
            Self::BadCode(error) => error.words(),
            Self::TooLong(title) => {
                say!(
                    "{title}: over 32 KiB is too long to be approved; do it in parts",
                    title = title.words()
                )
            }
        }
    }
}

pub fn request_by_id(id: &str) -> String {
    say!("Request {id}", id)
}

/// The notice that tells the owner of a question from another conversation.
pub fn asked_for(question: &str, conversation: &str) -> String {
    say!("{question} (for {conversation})", question, conversation)
}

pub fn audit_entry(id: &str, conversation: &str, summary: &str) -> String {
    format!("request {id} of {conversation}: {summary}")
}

pub fn denied(title: &str) -> String {
    say!("{title} was denied, and nothing was switched", title)
}

pub fn not_approved(title: &str, reason: &str, id: &str) -> String {
    say!("{title}: {reason} (request {id})", title, reason, id)
}

pub fn answered_by_owner(id: &str, result: &str) -> String {
    say!("The owner has answered request {id}:\n", id) + result
}

pub fn still_waits(title: &str, id: &str) -> String {
    say!(
        "{title} still waits; answer with /approve {id} or /deny {id}",
        title,
        id
    )
}

pub fn no_longer_waits() -> String {
    say!("that request no longer waits")
}

pub fn needs_code_in_chat(title: &str) -> String {
    say!(
        "{title} needs a one-time code; ask for this in the chat, which takes one",
        title
    )
}

pub fn tool_is_gone() -> String {
    say!("it is no longer in the config")
}
