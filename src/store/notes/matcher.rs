//! Recognising a note in other texts: the turn that dictated it, and those that recalled it or said it again.

use super::Note;
use crate::base::text::{one_line, truncate};
use crate::store::terms;

/// A note with fewer significant words is matched only by its id. Otherwise forgetting a note like "pump" would delete
/// every turn about the pump.
const FEWEST_WORDS: usize = 2;
/// A note with up to this many words could match by chance, so its words must stand side by side.
const SHORT: usize = 3;
/// In seconds: how long before a note it may have been dictated.
const DICTATION: i64 = 600;

/// Whether a word is like a password or a lock's number, which gives a note away all by itself. A year is not.
fn is_code(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_year = word
        .parse()
        .is_ok_and(|year: u32| (1900..2100).contains(&year));
    let shortest = if digits == word.len() { 4 } else { 6 };
    digits > 0 && word.len() >= shortest && !is_year
}

/// Finds one note's words in other texts, so that forgetting the note can remove them too.
pub struct NoteMatcher<'a> {
    pub note: &'a Note,
    words: Vec<String>,
    /// How stored conversations quote the note: the start of the receipt for saving it, and of its line in a search.
    quotes: [String; 2],
}

impl<'a> NoteMatcher<'a> {
    pub fn new(note: &'a Note) -> Self {
        let id = note.id;
        let line = one_line(&note.text);
        let start = truncate(&line, 20);
        let quotes = [
            format!("Note {id} saved: {start}"),
            format!("[{id}] {start}"),
        ];
        Self {
            note,
            words: terms::significant(&note.text),
            quotes,
        }
    }

    /// Whether something said in `conversation` at that time can have been about the note. One that others said earlier was
    /// not, or anyone could delete another's turns by storing their words and forgetting them.
    pub fn can_reach(&self, conversation: &str, time: i64) -> bool {
        conversation == self.note.source || time >= self.note.created
    }

    pub fn is_quoted_in(&self, text: &str) -> bool {
        self.quotes.iter().any(|quote| text.contains(quote))
    }

    /// Whether `text` has four in five of the note's words, or all of a short one's side by side.
    pub fn is_told_in(&self, text: &str) -> bool {
        let count = self.words.len();
        let is_note = |row: &[String]| self.words.iter().all(|word| row.contains(word));
        count >= FEWEST_WORDS
            && self.words_in(text) * 5 >= count * 4
            && (count > SHORT
                || terms::significant_in_order(text)
                    .windows(count)
                    .any(is_note))
    }

    /// Whether `text` has one of the note's passwords or numbers.
    pub fn has_code(&self, text: &str) -> bool {
        let mut found = false;
        if self.words.iter().any(|word| is_code(word)) {
            terms::terms(text, |term, _| {
                found |= is_code(&term) && self.words.contains(&term)
            });
        }
        found
    }

    /// Whether a turn at that time can have dictated the note.
    pub fn could_have_dictated(&self, conversation: &str, time: i64) -> bool {
        conversation == self.note.source && (0..=DICTATION).contains(&(self.note.created - time))
    }

    /// Whether `text` has half of its words. For a sentence of a summary, which puts things in its own way.
    pub fn is_hinted_at_in(&self, text: &str) -> bool {
        let found = self.words_in(text);
        found * 2 >= self.words.len() && found >= self.words.len().clamp(1, FEWEST_WORDS)
            || self.has_code(text)
    }

    /// `summary` without the sentences that hint at the note.
    pub fn cut_from(&self, summary: &str) -> String {
        summary
            .split_inclusive(['.', '!', '?', '。'])
            .filter(|sentence| !self.is_hinted_at_in(sentence))
            .collect()
    }

    /// A model's `answer` without the sentences that hint at the note, if it gives the note away.
    pub fn cut_from_answer(&self, answer: &str) -> Option<String> {
        (self.is_told_in(answer) || self.has_code(answer)).then(|| self.cut_from(answer) + "…")
    }

    fn words_in(&self, text: &str) -> usize {
        let mut found = vec![false; self.words.len()];
        terms::terms(text, |term, _| {
            found
                .iter_mut()
                .zip(&self.words)
                .for_each(|(is_found, word)| *is_found |= *word == term);
        });
        found.into_iter().filter(|is_found| *is_found).count()
    }
}
