//! Changing one number in a rule's text, as in "make the frost rule 3 degrees".

use std::time::Duration;

use super::Rules;
use super::rule::Rule;
use crate::base::duration;
use crate::devices::condition::{Condition, Threshold};
use crate::devices::tidy;

impl Rule {
    /// The first comparison with a fixed number in its `when`.
    pub fn first_threshold(&self) -> Option<Threshold> {
        let mut first = None;
        self.when.walk(&mut |part| {
            if let Condition::Threshold(threshold) = part {
                first.get_or_insert(*threshold);
            }
        });
        first
    }
}

/// `word` with `new` for the number `old`, which may have a sign like `<` before it and a unit after it.
fn with_number(word: &str, old: f64, new: f64) -> Option<String> {
    let number = word.rsplit(['<', '>', '=', '≤', '≥']).next()?;
    let unit =
        number.trim_start_matches(|letter: char| letter.is_ascii_digit() || "+-.".contains(letter));
    let is_old = number.strip_suffix(unit)?.parse() == Ok(old);
    is_old.then(|| {
        format!(
            "{}{new}{unit}",
            word.strip_suffix(number).unwrap_or_default()
        )
    })
}

impl Rules {
    /// `text` as a rule, if it is one for the present devices.
    pub fn parse(&self, text: &str) -> Option<Rule> {
        let settings = self.rule_set().settings.clone();
        Rule::parse(text, &settings.devices, settings.almanac.location).ok()
    }

    /// The rule `text` with another `limit` for its first threshold. An `until` moves with it.
    pub fn with_limit(&self, text: &str, limit: f64) -> Option<String> {
        let old = self.parse(text)?.first_threshold()?;
        let release = tidy(old.release + limit - old.limit);
        let words: Vec<&str> = text.split(' ').collect();
        // A number can stand in several places, so each is tried until the rule reads as it should.
        (0..words.len()).find_map(|place| {
            let mut new: Vec<String> = words.iter().map(|word| word.to_string()).collect();
            let [word, after @ ..] = new.get_mut(place..)? else {
                return None;
            };
            *word = with_number(word, old.limit, limit)?;
            if old.stated {
                let moved = |word: &str| with_number(word, old.release, release);
                let word = after.iter_mut().find(|word| moved(word).is_some())?;
                *word = moved(word)?;
            }
            let new = new.join(" ");
            (self.parse(&new)?.first_threshold()?.limit == limit).then_some(new)
        })
    }

    /// The rule `text` with another `length` for its timed run, if it has just one.
    pub fn with_length(&self, text: &str, length: Duration) -> Option<String> {
        let lengths = |text: &str| {
            let rule = self.parse(text)?;
            Some(
                rule.changes()
                    .filter_map(|change| change.hold)
                    .collect::<Vec<_>>(),
            )
        };
        let [old] = *lengths(text)?.as_slice() else {
            return None;
        };
        text.match_indices(" for ").find_map(|(at, word)| {
            let (before, rest) = text.split_at_checked(at + word.len())?;
            let ends = rest
                .match_indices([' ', ','])
                .map(|(end, _)| end)
                .chain([rest.len()]);
            let mut cuts = ends.take(4).filter_map(|end| rest.split_at_checked(end));
            let (_, after) = cuts.find(|(said, _)| duration::parse(said) == Ok(old))?;
            let new = format!("{before}{}{after}", duration::show(length));
            (lengths(&new)? == [length]).then_some(new)
        })
    }
}
