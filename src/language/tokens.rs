//! The units that the grammar reads: words with a meaning, parts of names, quantities and punctuation.

use std::time::Duration;

use super::lexicon::Meaning::{self, *};
use super::words::{Typo, has_digit};

/// A word that is not in the word file, or is used as part of a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub text: String,
    /// One spelling for all forms of the word, under which the vocabulary has it.
    pub key: String,
    /// Whether any device has this word in its name, area or description.
    pub known: bool,
    /// Whether it had to be corrected to match a known word.
    pub typo: Typo,
    /// In the words for a device, the word that opens its phrase, if that is not the first: the "for" of "coffee for my guests".
    pub preposition: Option<Meaning>,
}

impl Term {
    /// The term as one of the words for a device, where it comes after the tokens `before`.
    pub fn after(&self, before: &[Token]) -> Self {
        let phrase = before.iter().rposition(|it| it.term().is_none());
        let opening = match before.get(..phrase.map_or(0, |place| place + 1)) {
            // "In an emergency" gives no place.
            Some([.., Token::Word(In), Token::Word(A)]) => Some(A),
            Some([.., Token::Word(link), Token::Word(The | A)] | [.., Token::Word(link)]) => {
                Some(*link)
            }
            _ => None,
        };
        let earlier = before.get(..phrase.unwrap_or(0)).unwrap_or_default();
        let is_linked = earlier.iter().any(|token| token.term().is_some());
        Self {
            preposition: opening.filter(|_| is_linked),
            ..self.clone()
        }
    }
}

/// One unit of a message.
#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A word or a phrase from the word file.
    Word(Meaning),
    Term(Term),
    Percentage(f64),
    /// A length of time.
    Span(Duration),
    /// A raw pin, as it was written.
    RawPin(String),
    Comma,
    /// The end of a sentence.
    End {
        question: bool,
    },
}

impl Token {
    pub fn meaning(&self) -> Option<Meaning> {
        match self {
            Self::Word(meaning) => Some(*meaning),
            _ => None,
        }
    }

    pub fn term(&self) -> Option<&Term> {
        match self {
            Self::Term(term) => Some(term),
            _ => None,
        }
    }

    pub fn is(&self, meanings: &[Meaning]) -> bool {
        self.meaning()
            .is_some_and(|meaning| meanings.contains(&meaning))
    }

    /// Whether it is punctuation or a courtesy, which adds nothing to a request.
    pub fn is_padding(&self) -> bool {
        matches!(self, Self::Comma | Self::End { .. }) || self.is(&[Polite, Hello, Thanks])
    }

    pub fn is_span(&self) -> bool {
        matches!(self, Self::Span(_))
    }

    /// A number in any form, understood or not.
    pub fn is_quantity(&self) -> bool {
        matches!(
            self,
            Self::Percentage(_) | Self::Span(_) | Self::Word(Number(_) | Fraction(_) | Unit(_))
        ) || self
            .term()
            .is_some_and(|term| !term.known && has_digit(&term.text))
    }
}

/// Whether any of `tokens` has one of `meanings`.
pub fn has(tokens: &[Token], meanings: &[Meaning]) -> bool {
    tokens.iter().any(|token| token.is(meanings))
}
