//! The `rewrite` lines of a word file, which bring a language's words into the order that the grammar reads.
//!
//! ```text
//! rewrite ^ the|name+ open $: $2 $1           "die Tür öffnen" becomes "öffnen die Tür"
//! ```
//!
//! They work on words and not on tokens, so every reader sees their result.

use std::mem::discriminant;
use std::ops::Range;

use super::lexicon::Meaning::{self, *};
use super::lexicon::rewrite_lines::{Choice, Output, Part, Rewrite};
use super::vocabulary::{AREA, HEAD, Vocabulary};
use super::words::number;

/// Rules that have made a message this many words long are not followed any further.
const MOST_WORDS: usize = 2500;

/// A phrase of the word file, a name or a single word, in a message.
struct Phrase<'v> {
    words: Range<usize>,
    /// Where the next phrase begins. Words like "please" lie between the two, and no rule sees those.
    next: usize,
    /// Its ordinary meanings, and those of an `also` line.
    meanings: [&'v [Meaning]; 2],
    is_name: bool,
    is_mark: bool,
}

/// A message's words, cut into phrases.
struct Phrases<'v> {
    vocabulary: &'v Vocabulary,
    words: Vec<String>,
    phrases: Vec<Phrase<'v>>,
}

impl<'v> Phrases<'v> {
    fn new(vocabulary: &'v Vocabulary, words: Vec<String>) -> Self {
        let mut phrases: Vec<Phrase> = Vec::new();
        let mut place = 0;
        while let Some(rest @ [word, ..]) = words.get(place..) {
            let lexicon = &vocabulary.lexicon;
            let found = [lexicon.phrase(rest), lexicon.finer_phrase(rest)];
            let name = vocabulary.name_length(rest);
            let longest = found.iter().flatten().map(|(length, _)| *length).max();
            let length = longest.unwrap_or(1).max(name);
            let mut meanings = found.map(|phrase| match phrase {
                Some((own, meanings)) if own == length && (name < length || name == 1) => meanings,
                _ => &[],
            });
            let is_bare = meanings.iter().all(|list| list.is_empty());
            let is_number = is_bare
                && name < length
                && (number(word).is_some() || word.starts_with(|it: char| it.is_ascii_digit()));
            if is_number {
                meanings = [&[Number(0.0)], &[]];
            }
            let is_mark = is_bare && name == 0 && !word.contains(char::is_alphanumeric);
            let is_aside =
                name < length && matches!(meanings, [[Filler | Polite | Hello | Thanks], []]);
            match phrases.last_mut() {
                Some(last) if is_aside => last.next = place + length,
                None if is_aside => {}
                _ => phrases.push(Phrase {
                    words: place..place + length,
                    next: place + length,
                    meanings,
                    is_name: name == length || is_bare && !is_number && !is_mark,
                    is_mark,
                }),
            }
            place += length;
        }
        Self {
            vocabulary,
            words,
            phrases,
        }
    }

    fn words_in(&self, range: Range<usize>) -> &[String] {
        self.words.get(range).unwrap_or_default()
    }

    fn fits(&self, phrase: &Phrase, part: &Part) -> bool {
        let words = self.words_in(phrase.words.clone());
        let is_chosen = |choice: &Choice| match choice {
            Choice::Any => !phrase.is_mark,
            Choice::Name => phrase.is_name,
            Choice::Place => words.iter().all(|word| self.vocabulary.is_a_place(word)),
            Choice::Job => matches!(words, [word] if self.vocabulary.lexicon.spelling.is_job(word)),
            Choice::Meaning(wanted) => (phrase.meanings.iter().copied().flatten())
                .any(|meaning| discriminant(meaning) == discriminant(wanted)),
            Choice::Words(wanted) => wanted.split(' ').eq(words),
        };
        let is_listed = part.choices.iter().any(is_chosen);
        if part.is_negated {
            !is_listed && !phrase.is_mark
        } else {
            is_listed
        }
    }

    /// Whether the phrase with this index ends a clause, or lies outside the message.
    fn is_edge(&self, index: usize) -> bool {
        self.phrases.get(index).is_none_or(|phrase| {
            phrase.is_mark
                || matches!(phrase.meanings, [_, [When | If | Unless | Then | Else, ..]])
                || matches!(phrase.meanings, [[And | Then | But | So | Because, ..], _])
        })
    }

    /// Whether `parts` fit from the phrase `start` on. If so, `taken` has gained the phrases that each took.
    fn matches(
        &self,
        rule: &Rewrite,
        parts: &[Part],
        start: usize,
        taken: &mut Vec<Range<usize>>,
    ) -> bool {
        let Some((part, later)) = parts.split_first() else {
            return !rule.is_at_end || self.is_edge(start);
        };
        let candidates = self.phrases.iter().skip(start).take(part.most);
        let most = candidates
            .take_while(|phrase| self.fits(phrase, part))
            .count();
        for count in (part.least..=most).rev() {
            taken.push(start..start + count);
            if self.matches(rule, later, start + count, taken) {
                return true;
            }
            taken.pop();
        }
        false
    }

    /// The words with `rule` applied wherever it fits. `None` if it fits nowhere.
    fn rewritten(&self, rule: &Rewrite) -> Option<Vec<String>> {
        let mut words = Vec::new();
        // The words before `copied` are dealt with.
        let (mut index, mut copied) = (0, 0);
        let mut taken = Vec::new();
        while let Some(first) = self.phrases.get(index) {
            taken.clear();
            let may_start = (!rule.is_at_start || self.is_edge(index.wrapping_sub(1)))
                && (!rule.is_first || index == 0);
            if !(may_start && self.matches(rule, &rule.pattern, index, &mut taken)) {
                index += 1;
                continue;
            }
            let end = taken.last().map_or(index, |last| last.end);
            let phrases = |range: Range<usize>| self.phrases.get(range).unwrap_or_default();
            words.extend_from_slice(self.words_in(copied..first.words.start));
            let mut is_kept = vec![false; taken.len()];
            for output in &rule.replacement {
                match output {
                    Output::Word(word) => words.push(word.clone()),
                    Output::Taken(part) => {
                        for phrase in phrases(taken.get(*part)?.clone()) {
                            words.extend_from_slice(self.words_in(phrase.words.start..phrase.next));
                        }
                        *is_kept.get_mut(*part)? = true;
                    }
                }
            }
            // A "please" outlasts the phrase before it.
            for (range, is_kept) in taken.iter().zip(is_kept) {
                for phrase in phrases(range.clone()) {
                    if !is_kept {
                        words.extend_from_slice(self.words_in(phrase.words.end..phrase.next));
                    }
                    copied = phrase.next;
                }
            }
            index = end;
        }
        (copied > 0).then(|| {
            words.extend_from_slice(self.words_in(copied..self.words.len()));
            words
        })
    }
}

impl Vocabulary {
    fn is_a_place(&self, word: &str) -> bool {
        let owners = self.having(&self.lexicon.key(word));
        owners.iter().fold(0, |all, (_, roles)| all | roles) & (AREA | HEAD) == AREA
    }

    /// Applies the word file's rules to `words`, each once, in the order of the file.
    pub(super) fn rewrite(&self, words: Vec<String>) -> Vec<String> {
        if self.lexicon.rewrites.is_empty() {
            return words;
        }
        let mut phrases = Phrases::new(self, words);
        for rule in &self.lexicon.rewrites {
            if phrases.words.len() < MOST_WORDS
                && let Some(words) = phrases.rewritten(rule)
            {
                phrases = Phrases::new(self, words);
            }
        }
        phrases.words
    }
}
