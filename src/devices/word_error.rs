//! Errors that point at the word which is wrong.

use std::fmt;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

/// A mistake in the text of a rule, a guard or a formula. Each can be in the config, which is checked below
/// `messages`, so it is in English.
#[derive(Debug)]
pub struct WordError {
    pub problem: String,
    /// The text, and under it a line that marks the word.
    pub pointer: String,
}

impl WordError {
    /// An error that marks the bytes at `place` in `source`. An empty place is past the end, where something is missing.
    pub fn pointing_at(source: &str, place: Range<usize>, problem: String) -> Self {
        let width = |place| source.get(place).map_or(0, str::width);
        let indent = width(0..place.start) + usize::from(place.is_empty());
        let marks = "^".repeat(width(place).max(1));
        Self {
            problem,
            pointer: format!("\n  {source}\n  {}{marks}", " ".repeat(indent)),
        }
    }
}

impl fmt::Display for WordError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.problem, self.pointer)
    }
}
