//! Sentences with named places, like `{name} is on`.

use std::fmt::{Display, Write};

/// The text before the first `{name}`, the name, and the text after it.
pub fn next_place(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('{')?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

/// `template` with `values` in its places. They are in the order in which `english` first has those places. A value is put
/// in as it is, whatever braces it has.
pub fn fill(template: &str, english: &str, values: &[&dyn Display]) -> String {
    let mut names = Vec::new();
    let mut rest = english;
    while let Some((_, name, after)) = next_place(rest) {
        if !names.contains(&name) {
            names.push(name);
        }
        rest = after;
    }
    let mut text = String::with_capacity(template.len() * 2);
    rest = template;
    while let Some((before, name, after)) = next_place(rest) {
        text += before;
        if let Some((_, value)) = names.iter().zip(values).find(|(known, _)| **known == name) {
            let _ = write!(text, "{value}");
        }
        rest = after;
    }
    text + rest
}

/// Stops the build unless `names` are the places of `sentence`, in the order in which it first has them.
pub const fn check_places(sentence: &str, names: &[&str]) {
    let (mut rest, mut seen) = (sentence.as_bytes(), 0);
    while let [letter, after @ ..] = rest {
        rest = after;
        if *letter == b'{' {
            let mut at = 0;
            while at < names.len() && !begins_with_place(rest, names[at].as_bytes()) {
                at += 1;
            }
            assert!(at < names.len(), "a place of this sentence has no value");
            assert!(at <= seen, "give the values in the order of their places");
            if at == seen {
                seen += 1;
            }
        }
    }
    assert!(seen == names.len(), "a value has no place in this sentence");
}

const fn begins_with_place(text: &[u8], name: &[u8]) -> bool {
    match (text, name) {
        ([b'}', ..], []) => true,
        ([letter, text @ ..], [wanted, name @ ..]) => {
            *letter == *wanted && begins_with_place(text, name)
        }
        _ => false,
    }
}
