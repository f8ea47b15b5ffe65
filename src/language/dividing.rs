//! From text to the words of one language: for the names in the config, and for a message.

use super::lexicon::Lexicon;
use super::lexicon::Meaning::*;
use super::spelling::{Trait, divide, segment};
use super::vocabulary::Vocabulary;
use super::words::{is_unspaced, split};

/// A noun with a shorter key ends a compound only if `list ending` has it. "Temperatur" is no kind of "Tür".
const SHORTEST_END: usize = 4;

impl Lexicon {
    /// The words of `text`, parted at apostrophes if the language does that, and spelt as in the file.
    pub(super) fn split(&self, text: &str) -> Vec<String> {
        if self.spelling.is_plain() {
            return split(text);
        }
        let is_elision = |letter| letter == '\'' && self.spelling.has(Trait::Elisions);
        let mut words = Vec::new();
        for word in split(text) {
            words.extend(
                word.split(is_elision)
                    .map(|part| self.spelling.restore(part.into())),
            );
        }
        words
    }

    /// Whether `word` says what a device is, like "lamp". `None` if it is no noun of the file.
    fn names_a_device(&self, word: &str) -> Option<bool> {
        self.spelling.nouns.get(&self.key(word)).copied()
    }

    fn ends_a_compound(&self, word: &str) -> bool {
        self.names_a_device(word) == Some(true) && self.key(word).len() >= SHORTEST_END
            || self.is_listed("ending", word)
    }

    /// One written word of the config, as the words that it is made of.
    fn divide_name(&self, word: &str) -> Vec<String> {
        if self.spelling.has(Trait::NoSpaces) {
            segment(word, &|part| {
                self.spelling.nouns.contains_key(part)
                    || self.spelling.is_job(part)
                    || self.means(part, Of)
                    || matches!(self.get(part), Some([Number(_)]))
            })
        } else if self.spelling.has(Trait::Compounds) {
            let is_whole = |word: &str| self.names_a_device(word).is_some();
            divide(word, &|_, end| self.ends_a_compound(end), &is_whole)
        } else {
            vec![word.into()]
        }
    }

    /// The words of a device's description.
    pub(super) fn description_words(&self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        for word in self.split(text) {
            words.extend(if word.starts_with(is_unspaced) {
                segment(&word, &|part| self.spelling.words.contains(part))
            } else {
                self.divide_name(&word)
            });
        }
        words
    }

    /// The words of a name or an area, without marks and without "the" and "of".
    pub(super) fn name_words(&self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        for word in self.split(text) {
            words.extend(self.divide_name(&word));
        }
        words.retain(|word| word.contains(char::is_alphanumeric) && !self.is_link(word));
        words
    }

    /// Whether `word` only joins the words of a name.
    pub(super) fn is_link(&self, word: &str) -> bool {
        self.means(word, The) || self.means(word, Of)
    }

    /// The place among a name's `nouns` of the one that says what the device is.
    pub(super) fn head_of(&self, nouns: &[&String]) -> Option<usize> {
        let is_known = |word: &&String| self.names_a_device(word) == Some(true);
        let last = nouns.len().checked_sub(1)?;
        Some(if self.spelling.has(Trait::NounFirst) {
            nouns.iter().position(is_known).unwrap_or(0)
        } else if self.spelling.has(Trait::Compounds) {
            nouns.iter().rposition(is_known).unwrap_or(last)
        } else {
            last
        })
    }

    /// A verb and the pronouns at its end, as in "enciéndela". They move its stress, so its accents count for nothing.
    fn without_clitics(&self, word: &str, most: usize) -> Option<Vec<String>> {
        self.list("clitic").filter(|_| most > 0).find_map(|clitic| {
            let stem = word.strip_suffix(clitic.as_str())?;
            let verb = self.spelling.restore(self.spelling.fold(stem));
            let is_verb = self.spelling.is_job(&verb)
                || matches!(
                    self.get(&verb),
                    Some([
                        Verb | Move | Start | Stop | Open | Close | Lock | Unlock | Press | Keep,
                        ..
                    ])
                );
            let mut words = if is_verb {
                vec![verb]
            } else {
                self.without_clitics(stem, most - 1)?
            };
            words.push(clitic.clone());
            Some(words)
        })
    }
}

impl Vocabulary {
    /// The words of a message, as the word file spells them and in the order that the grammar reads.
    pub(super) fn words(&self, text: &str) -> Vec<String> {
        self.rewrite(self.unordered_words(text))
    }

    /// As [`Self::words`], in the order in which they were written.
    pub(super) fn unordered_words(&self, text: &str) -> Vec<String> {
        let mut words = self.lexicon.split(text);
        if !self.lexicon.spelling.is_plain() {
            for word in std::mem::take(&mut words) {
                words.extend(self.divide(&word));
            }
        }
        words
    }

    /// One written word of a message, as the words that it is made of.
    fn divide(&self, word: &str) -> Vec<String> {
        let (lexicon, spelling) = (&self.lexicon, &self.lexicon.spelling);
        if spelling.has(Trait::NoSpaces) {
            let is_word =
                |part: &str| spelling.words.contains(part) || self.unspaced.contains(part);
            let mut words = Vec::new();
            for part in segment(word, &is_word) {
                if self.unspaced.contains(&part) {
                    words.extend(lexicon.divide_name(&part));
                } else {
                    words.push(part);
                }
            }
            return words;
        }
        let is_of_a_device = |word: &str| !self.having(&lexicon.key(word)).is_empty();
        let is_whole = |word: &str| {
            spelling.words.contains(word)
                || is_of_a_device(word)
                || lexicon.names_a_device(word).is_some()
        };
        if !spelling.has(Trait::Compounds) {
            let parts = lexicon.without_clitics(word, 2).filter(|_| !is_whole(word));
            return parts.unwrap_or_else(|| vec![word.into()]);
        }
        // The front of "Aufheizung" is no order.
        let parts = |front: &str, end: &str| {
            let is_an_end =
                lexicon.ends_a_compound(end) || matches!(lexicon.get(end), Some([Aspect, ..]));
            if is_of_a_device(front) {
                is_an_end || is_of_a_device(end) && end.len() > 2
            } else {
                is_an_end && lexicon.get(front).is_none()
            }
        };
        divide(word, &parts, &is_whole)
    }

    /// Notes the words of `text`, a name or an area, so that they are found in a message that has no spaces.
    pub(super) fn note_unspaced(&mut self, text: &str) {
        if self.lexicon.spelling.has(Trait::NoSpaces) {
            self.unspaced.extend(self.lexicon.split(text));
            self.unspaced.extend(self.lexicon.name_words(text));
        }
    }
}
