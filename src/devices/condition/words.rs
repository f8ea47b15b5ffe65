//! The text of a rule or a guard as words, and errors that point at one of them.

use std::time::Duration;

use super::{WordError, WrittenUnits};
use crate::base::duration;
use crate::base::text::{did_you_mean, one_line, quoted};
use crate::devices::formula::Formula;
use crate::devices::{Device, Devices};

const LONGEST: usize = 1000;
/// A run of these is a word, even with no space around it.
const SIGNS: &str = "<>=!";
/// Each of these is a word by itself.
const ALONE: &str = "(),≤≥";
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

#[derive(Clone)]
struct Word {
    /// In lower case, unless it is quoted.
    text: String,
    is_quoted: bool,
    /// In bytes.
    start: usize,
    end: usize,
}

/// The words of a rule or a guard, and how far a parser has read them.
#[derive(Clone)]
pub struct WordReader {
    /// What the text is called in errors: a rule, or a condition.
    noun: &'static str,
    source: String,
    words: Vec<Word>,
    /// The index of the next word.
    pub at: usize,
    /// The ids that take the place of names, with the bytes that each replaces.
    renamed: Vec<(usize, usize, String)>,
}

impl WordReader {
    /// Splits `text` into words. `noun` is what errors call it.
    pub fn split(text: &str, noun: &'static str) -> Result<Self, WordError> {
        if text.len() > LONGEST {
            let problem = format!(
                "the {noun} has {} bytes, and the limit is {LONGEST}; split it into two",
                text.len()
            );
            return Err(WordError {
                problem,
                pointer: String::new(),
            });
        }
        let source = one_line(text.trim_start_matches('\u{feff}'))
            .trim_end_matches('.')
            .to_string();
        let mut all = Self {
            noun,
            source: source.clone(),
            words: Vec::new(),
            at: 0,
            renamed: Vec::new(),
        };
        let mut rest = source.as_str();
        while let Some(first) = rest.chars().next() {
            let start = source.len() - rest.len();
            let body = rest.strip_prefix(first).unwrap_or_default();
            let closer = QUOTES
                .iter()
                .find(|(opener, _)| *opener == first)
                .map(|(_, closer)| *closer);
            let (text, after) = match closer.map(|closer| body.split_once(closer)) {
                Some(Some((inner, after))) => (inner.into(), after),
                Some(None) => {
                    all.words.push(Word {
                        text: String::new(),
                        is_quoted: true,
                        start,
                        end: source.len(),
                    });
                    return Err(all.error_at(
                        all.words.len() - 1,
                        "this quote is never closed; add one at its end",
                    ));
                }
                None => {
                    let after = after_word(rest, first, body);
                    (
                        rest.strip_suffix(after).unwrap_or_default().to_lowercase(),
                        after,
                    )
                }
            };
            all.words.push(Word {
                text,
                is_quoted: closer.is_some(),
                start,
                end: source.len() - after.len(),
            });
            rest = after.trim_start();
        }
        Ok(all)
    }

    /// The word that is `ahead` of the next. It is empty at the end, and for a quote.
    pub fn peek(&self, ahead: usize) -> &str {
        self.words
            .get(self.at + ahead)
            .filter(|word| !word.is_quoted)
            .map_or("", |word| &word.text)
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.words.len()
    }

    /// Takes the first of `phrases` that comes next, and returns whether there was one.
    pub fn take(&mut self, phrases: &[&str]) -> bool {
        let comes = |phrase: &&&str| {
            phrase
                .split(' ')
                .enumerate()
                .all(|(ahead, word)| self.peek(ahead) == word)
        };
        let length = phrases
            .iter()
            .find(comes)
            .map_or(0, |phrase| phrase.split(' ').count());
        self.at += length;
        length > 0
    }

    pub fn take_quote(&mut self) -> Option<String> {
        let text = self
            .words
            .get(self.at)
            .filter(|word| word.is_quoted)?
            .text
            .clone();
        self.at += 1;
        Some(text)
    }

    /// The next word with its capitals, quoted or not.
    pub fn take_verbatim(&mut self) -> Option<String> {
        self.take_quote().or_else(|| {
            let word = self.words.get(self.at)?;
            self.at += 1;
            self.source.get(word.start..word.end).map(String::from)
        })
    }

    /// Takes a device, by its id or by the longest name or alias that comes next.
    pub fn take_device<'a>(&mut self, devices: &'a Devices) -> Result<&'a Device, WordError> {
        if devices.by_id("the").is_none() {
            self.take(&["the"]);
        }
        let Some(first) = self.words.get(self.at) else {
            return Err(self.expected("a device", &[]));
        };
        let span = |count: usize| Some((first.start, self.words.get(self.at + count - 1)?.end));
        // An id that is followed by its value is never read as part of a longer name.
        let stands_alone =
            devices.by_id(&first.text).is_some() && matches!(self.peek(1), "on" | "off" | "is");
        let longer = (2..=5).rev().filter(|_| !stands_alone).find_map(|count| {
            let (start, end) = span(count)?;
            Some((devices.named(self.source.get(start..end)?)?, count))
        });
        let (device, count) = match longer {
            Some(found) => found,
            None => (
                devices
                    .find(&first.text)
                    .map_err(|problem| self.error(problem.to_string()))?,
                1,
            ),
        };
        self.renamed
            .extend(span(count).map(|(start, end)| (start, end, device.id.clone())));
        self.at += count;
        Ok(device)
    }

    /// Takes the longest formula that comes next. `units` are those that it was written for.
    pub fn take_formula(
        &mut self,
        devices: &Devices,
        units: &WrittenUnits,
    ) -> Result<Formula, WordError> {
        let Some(first) = self.words.get(self.at) else {
            return Err(self.expected("a number or a device", &[]));
        };
        let start = first.start;
        let (formula, end) = Formula::parse_from(&self.source, start, devices, units)?;
        while let Some(word) = self.words.get(self.at).filter(|word| word.start < end) {
            if word.end > end {
                let has_comma = word.text.contains(',');
                return Err(self.error(if has_comma {
                    "a number takes no comma; write it like 2.5 or 1500"
                } else {
                    "this is no number, device or arithmetic; use + - * / and brackets"
                }));
            }
            self.at += 1;
        }
        self.renamed.push((start, end, formula.text().into()));
        Ok(formula)
    }

    /// Takes a bare `minute`, `hour`, `day` or `week`, as in "once per hour".
    pub fn take_unit_of_time(&mut self) -> Option<Duration> {
        let units = [
            ("minute", 60),
            ("hour", 3600),
            ("day", 86_400),
            ("week", 604_800),
        ];
        let (_, seconds) = units.into_iter().find(|(unit, _)| self.take(&[unit]))?;
        Some(Duration::from_secs(seconds))
    }

    /// Takes a duration like `20s`, `1h 30m`, `20 seconds` or `an hour`.
    pub fn take_duration(&mut self) -> Result<Duration, WordError> {
        let word = |ahead| match self.peek(ahead) {
            "a" | "an" | "one" if ahead == 0 => "1",
            other => other,
        };
        let longest = (1..=4)
            .rev()
            .filter(|count| !word(count - 1).is_empty())
            .find_map(|count| {
                Some((
                    duration::parse(&(0..count).map(word).collect::<Vec<_>>().join(" ")).ok()?,
                    count,
                ))
            });
        match longest {
            Some((span, count)) => {
                self.at += count;
                Ok(span)
            }
            None if self.peek(0).is_empty() => Err(self.expected("a duration like 20s or 5m", &[])),
            None => Err(self.error(duration::parse(self.peek(0)).err().unwrap_or_default())),
        }
    }

    /// The text, with ids for names.
    pub fn canonical(&self) -> String {
        let mut text = self.source.clone();
        for (start, end, id) in self.renamed.iter().rev() {
            text.replace_range(start..end, id);
        }
        text
    }

    /// An error that points at the next word.
    pub fn error(&self, problem: impl Into<String>) -> WordError {
        self.error_at(self.at, problem)
    }

    pub fn error_at(&self, index: usize, problem: impl Into<String>) -> WordError {
        let end = self.source.len();
        let word = self.words.get(index);
        let place = word.map_or(end..end, |word| word.start..word.end);
        WordError::pointing_at(&self.source, place, problem.into())
    }

    /// An error that says the next word is not `wanted`. If it may be a typo for one of `known`, that is suggested.
    pub fn expected(&self, wanted: &str, known: &[&str]) -> WordError {
        let Some(word) = self.words.get(self.at) else {
            return self.error(format!("the {} ends too early; add {wanted}", self.noun));
        };
        let remedy = did_you_mean(&word.text, known).unwrap_or_else(|| format!("write {wanted}"));
        self.error(format!(
            "{} does not belong here; {remedy}",
            quoted(&word.text)
        ))
    }
}

/// What follows the unquoted word at the start of `rest`, which is the letter `first` and then `body`.
fn after_word<'a>(rest: &'a str, first: char, body: &'a str) -> &'a str {
    let ends =
        |c: char| c == ' ' || ALONE.contains(c) || SIGNS.contains(c) != SIGNS.contains(first);
    let mut after = if ALONE.contains(first) {
        body
    } else {
        body.trim_start_matches(|c| !ends(c))
    };
    // The comma of "1,5h" is part of the word.
    let is_digit = |c: char| c.is_ascii_digit();
    if let Some(decimals) = after
        .strip_prefix(',')
        .filter(|decimals| decimals.starts_with(is_digit))
        && rest
            .strip_suffix(after)
            .is_some_and(|word| word.ends_with(is_digit))
    {
        after = decimals.trim_start_matches(|c| !ends(c));
    }
    after
}
