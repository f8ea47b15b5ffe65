//! A `rewrite` line of a word file, parsed. `language/rewrites.rs` applies it.

use super::Meaning::{self, *};
use super::{INSERTED, meaning_named};
use crate::base::text::quoted;

/// The most phrases that a `*` or a `+` takes, and the most of those in a rule. They bound the time that a rule needs.
const MOST_REPEATED: usize = 16;
const MOST_REPEATERS: usize = 3;
const MOST_PARTS: usize = 12;

/// One `rewrite` line.
pub struct Rewrite {
    /// It fits only at the start of a clause.
    pub is_at_start: bool,
    /// It fits only at the start of the message.
    pub is_first: bool,
    /// It fits only at the end of a clause.
    pub is_at_end: bool,
    pub pattern: Vec<Part>,
    pub replacement: Vec<Output>,
}

/// One part of a rule's left side.
pub struct Part {
    pub choices: Vec<Choice>,
    /// It takes what fits none of `choices`.
    pub is_negated: bool,
    /// How many phrases in a row it takes.
    pub least: usize,
    pub most: usize,
}

/// What a phrase may have to be.
pub enum Choice {
    Any,
    /// A word that is not in the word file, or a device's whole name.
    Name,
    /// A word of some device's area, which is not also what a device is.
    Place,
    /// A verb of a `does` line.
    Job,
    Meaning(Meaning),
    /// These very words, joined with spaces.
    Words(String),
}

/// One part of a rule's right side.
pub enum Output {
    /// What the part with this index took.
    Taken(usize),
    Word(String),
}

/// The words in `"two_words"`.
fn quotation(text: &str) -> Option<String> {
    let words = text.strip_prefix('"')?.strip_suffix('"')?;
    Some(words.to_lowercase().replace('_', " ")).filter(|words| !words.trim().is_empty())
}

impl Part {
    fn parse(text: &str) -> Result<Self, String> {
        let (least, most) = match text.chars().next_back() {
            Some('?') => (0, 1),
            Some('*') => (0, MOST_REPEATED),
            Some('+') => (1, MOST_REPEATED),
            _ => (1, 1),
        };
        let choice = |name: &str| match name.trim_matches(['(', ')']) {
            "any" => Ok(Choice::Any),
            "name" => Ok(Choice::Name),
            "place" => Ok(Choice::Place),
            "job" => Ok(Choice::Job),
            "number" => Ok(Choice::Meaning(Number(0.0))),
            "fraction" => Ok(Choice::Meaning(Fraction(0.0))),
            "unit" => Ok(Choice::Meaning(Unit(0.0))),
            name => match quotation(name) {
                Some(words) => Ok(Choice::Words(words)),
                None => meaning_named(name).map(Choice::Meaning),
            },
        };
        let mut choices = Vec::new();
        for name in text
            .trim_start_matches('!')
            .trim_end_matches(['?', '*', '+'])
            .split('|')
        {
            choices.push(choice(name)?);
        }
        Ok(Self {
            choices,
            is_negated: text.starts_with('!'),
            least,
            most,
        })
    }
}

impl Rewrite {
    /// Parses the two sides of a line.
    pub fn parse(left: &[&str], right: &str) -> Result<Self, String> {
        let parts = left
            .strip_prefix(&["^"])
            .or(left.strip_prefix(&["^^"]))
            .unwrap_or(left);
        let parts = parts.strip_suffix(&["$"]).unwrap_or(parts);
        let mut pattern = Vec::new();
        for part in parts {
            pattern.push(Part::parse(part)?);
        }
        if pattern.iter().all(|part| part.least == 0) {
            return Err("this rule would fit anywhere; give it a part with no `?` or `*`".into());
        }
        if pattern.len() > MOST_PARTS
            || pattern.iter().filter(|part| part.most > 1).count() > MOST_REPEATERS
        {
            return Err(format!(
                "a rule has at most {MOST_PARTS} parts, {MOST_REPEATERS} of them with `*` or `+`; make it two"
            ));
        }
        let mut replacement = Vec::new();
        for name in right.split_whitespace() {
            if let Some(words) = quotation(name) {
                replacement.extend(
                    words
                        .split_whitespace()
                        .map(|word| Output::Word(word.into())),
                );
            } else if let Some(digits) = name.strip_prefix('$') {
                let place = digits
                    .parse()
                    .ok()
                    .filter(|place| (1..=pattern.len()).contains(place));
                let place: usize = place.ok_or_else(|| {
                    format!(
                        "{} is no part of this rule; use $1 to ${}",
                        quoted(name),
                        pattern.len()
                    )
                })?;
                replacement.push(Output::Taken(place - 1));
            } else {
                meaning_named(name)?;
                replacement.push(Output::Word(format!("{INSERTED}{}", name.to_lowercase())));
            }
        }
        if replacement.len() > MOST_PARTS {
            return Err(format!(
                "a rule puts in at most {MOST_PARTS} parts; make it two"
            ));
        }
        Ok(Self {
            is_at_start: left.first() == Some(&"^"),
            is_first: left.first() == Some(&"^^"),
            is_at_end: left.last() == Some(&"$"),
            pattern,
            replacement,
        })
    }

    /// The words that it looks for.
    pub fn quoted_words(&self) -> impl Iterator<Item = &str> {
        let choices = self.pattern.iter().flat_map(|part| &part.choices);
        choices.filter_map(|choice| match choice {
            Choice::Words(words) => Some(words.as_str()),
            _ => None,
        })
    }
}
