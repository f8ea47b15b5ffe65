//! The small parts that many sentences share: lists, joints, lengths of time and dates.

use std::borrow::Borrow;
use std::time::Duration;

use super::locale;
use super::say::{say, sentence, translated};
use crate::base::duration;
use crate::base::text::nearest;

/// What may end a sentence that is to go on.
pub const FULL_STOPS: [char; 2] = ['.', '。'];

/// From Sunday.
pub const WEEKDAYS: [&str; 7] = [
    sentence!("Sunday"),
    sentence!("Monday"),
    sentence!("Tuesday"),
    sentence!("Wednesday"),
    sentence!("Thursday"),
    sentence!("Friday"),
    sentence!("Saturday"),
];

/// As a date begins with them.
const SHORT_WEEKDAYS: [&str; 7] = [
    sentence!("Sun"),
    sentence!("Mon"),
    sentence!("Tue"),
    sentence!("Wed"),
    sentence!("Thu"),
    sentence!("Fri"),
    sentence!("Sat"),
];

pub const MONTHS: [&str; 12] = [
    sentence!("January"),
    sentence!("February"),
    sentence!("March"),
    sentence!("April"),
    sentence!("May"),
    sentence!("June"),
    sentence!("July"),
    sentence!("August"),
    sentence!("September"),
    sentence!("October"),
    sentence!("November"),
    sentence!("December"),
];

/// Like "Pump: on".
pub fn titled(title: &str, text: &str) -> String {
    say!("{title}: {text}", title, text)
}

/// Like "on; held for 3d".
pub fn and_also(text: &str, more: &str) -> String {
    say!("{text}; {more}", text, more)
}

/// Puts `joint`, which has two places, between each item and the next.
pub fn joined(items: &[String], joint: &dyn Fn(&str, &str) -> String) -> String {
    let mut items = items.iter();
    let first = items.next().cloned().unwrap_or_default();
    items.fold(first, |text, item| joint(&text, item))
}

/// Like "pump, fan, light".
pub fn listed<T: Borrow<str>>(names: &[T]) -> String {
    // The separator is looked up once, since a list may have a thousand names.
    let pair = say!("{name}, {next}", name = "", next = "");
    names.join(&pair)
}

/// Like "heating, 2m left". Some languages have another comma for this than for a list of names.
pub fn clauses(parts: &[String]) -> String {
    joined(parts, &|text, more| say!("{text}, {more}", text, more))
}

/// Like "a and b and c".
pub fn each_and(items: &[String]) -> String {
    joined(items, &|others, last| {
        say!("{others} and {last}", others, last)
    })
}

/// Like "a or b or c".
pub fn each_or(items: &[String]) -> String {
    joined(items, &|others, last| {
        say!("{others} or {last}", others, last)
    })
}

/// Like "a, b and c".
pub fn all_of(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => each_and(&[listed(others), last.clone()]),
        _ => items.concat(),
    }
}

/// Like "a, b or c".
pub fn one_of(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => each_or(&[listed(others), last.clone()]),
        _ => items.concat(),
    }
}

/// The remedy for a word that is not among `known`: the one it resembles, else all of them.
pub fn suggest(word: &str, known: &[&str]) -> String {
    match nearest(word, known) {
        Some(near) => say!("did you mean \"{near}\"?", near),
        None => say!("use one of: {choices}", choices = listed(known)),
    }
}

/// A length of time, like `1h30m`. A translation has a space between its parts.
pub fn show(span: Duration) -> String {
    let english = duration::show(span);
    let mut parts = Vec::new();
    let is_unit = |letter: char| letter.is_ascii_alphabetic();
    let units = english
        .split(|letter| !is_unit(letter))
        .filter(|it| !it.is_empty());
    for (count, unit) in english.split(is_unit).zip(units) {
        parts.push(match unit {
            "d" => say!("{count}d", count),
            "h" => say!("{count}h", count),
            "m" => say!("{count}m", count),
            "s" => say!("{count}s", count),
            _ => say!("{count}ms", count),
        });
    }
    if parts.concat() == english {
        english
    } else {
        parts.join(" ")
    }
}

/// A date as `Zone` shows it, like `Fri 2026-12-25 06:03`, with its weekday translated.
pub fn date(shown: &str) -> String {
    match shown.split_once(' ').filter(|_| locale::active().is_some()) {
        Some((day, rest)) if WEEKDAYS.contains(&day) || SHORT_WEEKDAYS.contains(&day) => {
            format!("{} {rest}", translated(day))
        }
        _ => shown.into(),
    }
}
