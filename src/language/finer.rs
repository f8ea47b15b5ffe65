//! A second reading of a message's words, for times, conditions and the past.
//!
//! To the grammar of orders, "below" gives a place and "cancel" takes something back. The `also` lines of a word file
//! give such words a finer meaning. Each token here remembers its ordinary one, so that what is left of a sentence when
//! its time has been taken out can be read as an order.

use std::ops::Range;

use super::lexicon::Meaning::{self, *};
use super::quantities;
use super::tokenise::MOST_MENDED;
use super::tokens::Token;
use super::vocabulary::Vocabulary;
use super::words::split;

/// A message's tokens, with each phrase of an `also` line in place of its ordinary meaning.
#[derive(Default)]
pub struct Finer {
    pub tokens: Vec<Token>,
    /// One for each of `tokens`.
    sources: Vec<Source>,
    /// The words of the message.
    pub words: Vec<String>,
}

/// Where one of the finer tokens came from.
struct Source {
    /// What the grammar of orders sees in its place. A phrase with several meanings has all that at the first of them.
    plain: Vec<Token>,
    /// How many words of the message come before it.
    word: usize,
}

impl Finer {
    /// How many words of the message come before the token at `place`.
    pub fn words_before(&self, place: usize) -> Option<usize> {
        Some(self.sources.get(place)?.word)
    }

    /// The ordinary tokens for a part of [`Self::tokens`].
    pub fn plain(&self, part: Range<usize>) -> Vec<Token> {
        let mut plain = Vec::new();
        for source in self.sources.get(part).unwrap_or_default() {
            plain.extend_from_slice(&source.plain);
        }
        plain
    }

    /// The part of [`Self::tokens`] that a part of [`Self::words`] has become.
    pub fn tokens_of(&self, words: Range<usize>) -> Range<usize> {
        let first_from = |word| self.sources.partition_point(|source| source.word < word);
        first_from(words.start)..first_from(words.end)
    }

    /// A part of [`Self::tokens`] as it was written in the message `text`, from one space to another.
    pub fn written<'t>(&self, text: &'t str, part: Range<usize>) -> &'t str {
        let offset = |token: usize| {
            let mut words_left = self.sources.get(token).map_or(usize::MAX, |it| it.word);
            let mut offset = 0;
            for chunk in text.split_inclusive(' ') {
                if words_left == 0 {
                    break;
                }
                words_left = words_left.saturating_sub(split(chunk).len());
                offset += chunk.len();
            }
            offset
        };
        let written = text.get(offset(part.start)..offset(part.end));
        written
            .unwrap_or_default()
            .trim_matches([' ', ',', ';', '.', '!'])
    }

    /// Adds tokens that have no finer meaning.
    fn add_ordinary(&mut self, tokens: &[Token], word: usize) {
        for token in quantities::join(tokens.into()) {
            let plain = vec![token.clone()];
            self.tokens.push(token);
            self.sources.push(Source { plain, word });
        }
    }

    /// Adds a phrase that has these finer `meanings`, and whose ordinary tokens are `plain`.
    fn add_phrase(&mut self, meanings: &[Meaning], plain: &[Token], word: usize) {
        let mut plain = quantities::join(plain.into());
        for meaning in meanings {
            let plain = std::mem::take(&mut plain);
            self.tokens.push(Token::Word(*meaning));
            self.sources.push(Source { plain, word });
        }
    }
}

impl Vocabulary {
    /// A word file may also give these two meanings as `list until` and `list today`.
    fn listed_end(&self, words: &[String]) -> Option<(usize, &'static [Meaning])> {
        let ends: [(_, &[Meaning]); 2] = [("until", &[Until]), ("today", &[Today])];
        ends.into_iter().find_map(|(list, meanings)| {
            let lengths = self.lexicon.list(list).filter_map(|phrase| {
                let length = phrase.split(' ').count();
                phrase.split(' ').eq(words.get(..length)?).then_some(length)
            });
            Some((lengths.max()?, meanings))
        })
    }

    pub(super) fn finer(&self, text: &str) -> Finer {
        let words = self.words(text);
        let mend = words.len() <= MOST_MENDED;
        let mut finer = Finer::default();
        // The ordinary tokens so far. Those from `added` on began at the word `first`, and are not in `finer` yet,
        // because they may still join up to a quantity.
        let mut ordinary: Vec<Token> = Vec::new();
        let (mut added, mut first, mut place) = (0, 0, 0);
        while let Some(rest @ [word, after @ ..]) = words.get(place..) {
            let start = ordinary.len();
            let mut length = self.take(rest, &mut ordinary, mend);
            let new = ordinary.get(start..).unwrap_or_default();
            let is_a_name = length > 1 && new.iter().all(|token| token.term().is_some());
            let is_measured = matches!(self.lexicon.first_meaning(after), Some(Unit(_) | Percent));
            let clock = clock_time(word).filter(|_| !is_measured || word.contains(':'));
            let phrase = match &clock {
                Some(clock) => Some((1, std::slice::from_ref(clock))),
                None => self
                    .lexicon
                    .finer_phrase(rest)
                    .or_else(|| self.listed_end(rest)),
            };
            let phrase = phrase.filter(|(own, _)| *own > length || *own == length && !is_a_name);
            let may_join =
                |token: &Token| token.is_quantity() || token.is(&[A, And, Of, Percent, Filler]);
            if phrase.is_some() || !new.iter().all(may_join) {
                finer.add_ordinary(ordinary.get(added..start).unwrap_or_default(), first);
                if let Some((own, meanings)) = phrase {
                    while let Some(more @ [_, ..]) = rest.get(length..own) {
                        length += self.take(more, &mut ordinary, mend);
                    }
                    finer.add_phrase(meanings, ordinary.get(start..).unwrap_or_default(), place);
                } else {
                    finer.add_ordinary(new, place);
                }
                (added, first) = (ordinary.len(), place + length);
            }
            place += length;
        }
        finer.add_ordinary(ordinary.get(added..).unwrap_or_default(), first);
        finer.words = words;
        finer
    }
}

/// "6:30" or "6.30" as a time of day.
fn clock_time(word: &str) -> Option<Meaning> {
    let (hour, minute) = word.split_once([':', '.'])?;
    let is_written_so = hour.len() <= 2 && minute.len() == 2;
    let (hour, minute): (u16, u16) = (hour.parse().ok()?, minute.parse().ok()?);
    (is_written_so && hour < 24 && minute < 60).then(|| Clock(hour * 60 + minute))
}
