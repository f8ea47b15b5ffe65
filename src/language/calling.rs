//! A name that is called beside a request, as in "Jarvis, lights off". Any word that nobody knows may be one.

use super::lexicon::Meaning::*;
use super::sentence::Sentence;
use super::tokens::{Term, Token, has};
use super::vocabulary::PURPOSE;
use super::words::{has_digit, joined};
use super::{Trust, Understanding};
use crate::devices::Device;

/// A name comes after at most this many words of greeting.
const MOST_GREETING: usize = 4;

impl<'a> Sentence<'a> {
    /// Reads the message without the name that it begins or ends with. `None` if it has none, or if the rest is no request.
    pub(super) fn read_without_name(
        &self,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        let rest = Sentence::new(self.without_name()?, self.vocabulary, self.devices);
        let rest = rest.knowing(self.present);
        // "Radio, turn it off" is not about the last device.
        let stands_alone = rest.tokens.iter().any(|token| token.term().is_some())
            || has(&rest.tokens, &[Light, Everything]);
        if !stands_alone || rest.without_name().is_some() {
            return None;
        }
        Some(match rest.complete(topic, answers)? {
            Understanding::Do { intents, trust } => Understanding::Do {
                trust: trust.max(self.trust_in_guess(&intents)),
                intents,
            },
            Understanding::Ask { question, trust } => Understanding::Ask {
                question,
                trust: trust.max(Trust::Inferred),
            },
            other => other,
        })
    }

    fn without_name(&self) -> Option<&'a str> {
        if self.is_cut {
            return None;
        }
        self.after_name()
            .or_else(|| self.before_name().filter(|_| self.knows_names()))
    }

    /// Whether a name can be told with no comma. Only English has the lists for that, and in Spanish "Ana abre la
    /// puerta" is a statement.
    fn knows_names(&self) -> bool {
        self.vocabulary.lexicon.list("learned").next().is_some()
    }

    /// The text ahead of a name at the end. Straight after a noun or an "on", such a word may well say something else.
    fn before_name(&self) -> Option<&'a str> {
        let mut tokens = self.tokens.iter().rev();
        let mut words = tokens
            .by_ref()
            .filter(|it| !matches!(it, Token::Comma | Token::End { .. }));
        let name = words
            .next()?
            .term()
            .filter(|name| self.may_be_a_name(name))?;
        let (rest, word) = self
            .text
            .trim_end_matches(['.', '!', ' '])
            .rsplit_once(' ')?;
        let stands_apart = words.next()?.is(&[Polite, Thanks, Off, Up, Down]);
        (stands_apart
            && !self.vocabulary.lexicon.is_plural(&name.text)
            && joined(word) == name.text)
            .then_some(rest)
    }

    /// The text that follows a name at the start.
    fn after_name(&self) -> Option<&'a str> {
        let mut tokens = self.tokens.iter();
        let name = tokens.find(|token| !token.is(&[Hello, Polite]) && **token != Token::Comma);
        let name = name?.term().filter(|name| self.may_be_a_name(name))?;
        // "Cats open the door" is a statement.
        let is_set_off = tokens
            .clone()
            .next()
            .is_some_and(|next| next.is(&[Polite]) || *next == Token::Comma);
        if (self.vocabulary.lexicon.is_plural(&name.text) || !self.knows_names()) && !is_set_off {
            return None;
        }
        let is_a_request = match tokens.find(|token| **token != Token::Comma)? {
            Token::Term(verb) => self.vocabulary.does(verb, PURPOSE) && tokens.next()?.is(&[The]),
            next => next.is(&[
                Polite, Verb, Move, Power, Start, Stop, Open, Close, Lock, Unlock, Want, Enough,
                Show, Ask, Subject,
            ]),
        };
        let mut rest = self.text.trim_start();
        for _ in 0..=MOST_GREETING {
            let (word, after) = rest.split_once([' ', ','])?;
            rest = after.trim_start_matches([' ', ',']);
            if joined(word) == name.text {
                return Some(rest).filter(|_| is_a_request);
            }
        }
        None
    }

    /// A place and a time are no names. Nor is a misspelt "never".
    fn may_be_a_name(&self, term: &Term) -> bool {
        let vocabulary = self.vocabulary;
        !term.known
            && !has_digit(&term.text)
            && !term.text.contains('\'')
            && !vocabulary.is_among("place", term)
            && !vocabulary.is_among("feeling", term)
            && !vocabulary.is_among("colour", term)
            && !vocabulary.is_among("fixture", term)
            && !vocabulary.may_call_off(term)
    }
}
