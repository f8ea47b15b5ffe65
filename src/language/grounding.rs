//! What the check of a local model asks about a message: whether the words back a call, and whether a model's own words
//! may be shown. Each answer errs on the side of doing and saying less.

use std::time::Duration;

use super::Intent;
use super::lexicon::Meaning::*;
use super::order::is_for_later;
use super::sentence::{LONGEST, Sentence};
use super::tokens::{Token, has};
use super::words::joined;
use crate::base::text::truncate;
use crate::devices::Nature;

const MOST_WORDS_IN_A_NAME: usize = 3;

/// Scripts from here on, like Chinese, put no spaces between words.
const FIRST_UNSPACED: char = '\u{2e80}';

impl Sentence<'_> {
    /// As `has_listed`, but the phrase also counts as it is written, before any rule of the word file has reordered it.
    fn has_any_of(&self, list: &'static str) -> bool {
        let written = format!(" {} ", joined(truncate(self.text, LONGEST)));
        let is_written = |phrase: &String| {
            written.contains(&format!(" {phrase} "))
                || phrase.starts_with(|letter| letter >= FIRST_UNSPACED)
                    && self.text.contains(phrase)
        };
        self.has_listed(list) || self.vocabulary.lexicon.list(list).any(is_written)
    }

    /// Whether it may ask for something to be changed. A question, a prohibition, a report and a quotation do not.
    pub fn may_ask_for_a_change(&self) -> bool {
        // The words for our own things, like "rule" and "forget", otherwise mark a message as no order.
        let is_reported = has(&self.tokens, &[Hearsay, Undo]) && !self.mentions_what_is_kept();
        !(self.is_cut
            || is_reported
            || self.is_question()
            || has(&self.tokens, &[Not, Past, Question]))
    }

    /// Whether it has a condition, or another time than now.
    pub fn has_time_or_condition(&self) -> bool {
        is_for_later(&self.tokens)
    }

    pub fn asks_to_remember(&self) -> bool {
        has(&self.tokens, &[Remember])
    }

    pub fn mentions_a_pin(&self) -> bool {
        self.tokens
            .iter()
            .any(|token| matches!(token, Token::RawPin(_)) || token.is(&[Pin]))
    }

    pub fn mentions_a_rule(&self) -> bool {
        has(&self.finer().tokens, &[Rule])
    }

    pub fn mentions_a_schedule(&self) -> bool {
        has(&self.finer().tokens, &[Schedule])
    }

    pub fn mentions_a_routine(&self) -> bool {
        has(&self.finer().tokens, &[Routine])
    }

    /// Whether it is a question, and not one about the present.
    pub fn asks_about_another_time(&self) -> bool {
        self.is_question() && has(&self.tokens, &[Past, Later])
    }

    /// Whether it speaks of a rule, a schedule, a note or the like.
    pub fn mentions_what_is_kept(&self) -> bool {
        self.has_any_of("kept")
    }

    /// Whether it speaks of a device, a pin, or anything that Pinward keeps.
    pub fn is_about_the_household(&self) -> bool {
        self.mentions_what_is_kept() || self.mentions_a_pin() || !self.shortlist(1).is_empty()
    }

    /// Whether it is a question that only somebody who knows this household could answer.
    pub fn is_personal_question(&self) -> bool {
        self.is_question() && self.has_any_of("personal")
    }

    /// Whether it has a word for stopping, closing or switching off.
    pub fn says_off(&self) -> bool {
        has(&self.tokens, &[Off, Stop, Close, Unlock, Enough, Pause])
    }

    pub fn says_up_or_down(&self) -> bool {
        has(&self.tokens, &[Up, Down, More, Less])
    }

    /// Whether its words for a direction all point the other way than `intent` does.
    pub fn goes_against(&self, intent: &Intent) -> bool {
        let Intent::Set { device, value, .. } = intent else {
            return false;
        };
        let (on, off): (&[_], &[_]) = match device.nature() {
            Nature::Lock => (&[Lock, Close], &[Unlock, Open]),
            _ => (&[On, Start, Open, Up], &[Off, Stop, Close, Enough, Down]),
        };
        match (has(&self.tokens, on), has(&self.tokens, off)) {
            (true, false) => value == "off",
            (false, true) if has(&self.tokens, &[Off]) => value != "off" && value != "0",
            (false, true) => value == "on",
            _ => false,
        }
    }

    /// Whether it has `number`, in digits or in words. That includes each part of "6:30".
    pub fn gives_number(&self, number: f64) -> bool {
        let is_said = |token: &Token| match token {
            Token::Percentage(said) | Token::Word(Number(said)) => *said == number,
            Token::Word(Fraction(part)) => (part * 100.0).round() == number,
            _ => false,
        };
        let mut digits = self.text.split(|letter: char| !letter.is_ascii_digit());
        self.tokens.iter().any(is_said) || digits.any(|digits| digits.parse() == Ok(number))
    }

    /// Whether it has this length of time, also as the bare unit of "every hour".
    pub fn gives_length(&self, length: Duration) -> bool {
        self.tokens.iter().any(|token| match token {
            Token::Span(said) => *said == length,
            Token::Word(Unit(seconds)) => *seconds == length.as_secs_f64(),
            _ => false,
        })
    }

    /// Whether it has `text` in one piece. Letter case, spaces and punctuation do not count.
    pub fn has_words(&self, text: &str) -> bool {
        let bare = |text: &str| {
            text.to_lowercase()
                .replace(|letter: char| !letter.is_alphanumeric(), "")
        };
        let wanted = bare(text);
        !wanted.is_empty() && bare(self.text).contains(&wanted)
    }

    /// Whether a model's answer to this message could be checked at all, and might pass.
    pub fn admits_a_free_answer(&self) -> bool {
        let is_unknown_language =
            self.is_foreign() && self.tokens.iter().all(|token| token.meaning().is_none());
        let lacks_the_lists = self.vocabulary.lexicon.list("kept").next().is_none();
        !(is_unknown_language
            || lacks_the_lists
            || self.is_about_the_household()
            || self.is_personal_question())
    }

    /// Whether it is so short that it has no small words by which to tell its language, as a name has none.
    pub fn is_a_mere_name(&self) -> bool {
        self.text.is_ascii() && self.text.split_whitespace().count() <= MOST_WORDS_IN_A_NAME
    }

    /// Whether a model that wrote this may be claiming or promising an action, or stating a fact about the household. What
    /// is in no language that we know cannot be checked, and so counts.
    pub fn speaks_for_the_household(&self) -> bool {
        let is_a_state = |pair: &[Token]| matches!(pair, [verb, state] if verb.is(&[Is, It]) && state.is(&[On, Off, Open, Close, Lock, Unlock, State]));
        self.is_cut
            || self.claims_action()
            || self.is_about_the_household()
            || self.has_any_of("assuring")
            || self.is_foreign() && !self.is_a_mere_name()
            || self.tokens.windows(2).any(is_a_state)
            || self
                .tokens
                .iter()
                .any(|token| matches!(token, Token::Percentage(_)))
    }
}
