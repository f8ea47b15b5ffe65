//! The `say!` macro, which makes every sentence that a household user reads.

use std::fmt::{Display, Write};

/// Makes a `String` of a sentence, in the language of the work at hand.
///
/// The English text is the key into a catalogue of translations, so it is one literal and a whole sentence. Its places have
/// names, and their values follow in the order in which the sentence first has them, which the compiler checks:
///
/// ```text
/// say!("{name} is on for {time}", name = device.title(), time)
/// ```
macro_rules! say {
    ($sentence:literal $(,)?) => {{
        const _: () = $crate::messages::say::check_places($sentence, &[]);
        $crate::messages::say::plain($sentence)
    }};
    ($sentence:literal $(, $place:ident $(= $value:expr)?)+ $(,)?) => {{
        const _: () = $crate::messages::say::check_places($sentence, &[$(stringify!($place)),+]);
        $crate::messages::say::filled($sentence, &[$(&$crate::messages::say::value!($place $(= $value)?)),+])
    }};
}
pub(super) use say;

/// The value for a place: the one that is given, or else the variable of that name.
macro_rules! value {
    ($place:ident) => {
        $place
    };
    ($place:ident = $value:expr) => {
        $value
    };
}
pub(super) use value;

/// A sentence with no places.
pub fn plain(english: &str) -> String {
    filled(english, &[])
}

/// A sentence with `values` in its places. A value is put in as it is, whatever braces it has.
pub fn filled(english: &str, values: &[&dyn Display]) -> String {
    let mut text = String::with_capacity(english.len() * 2);
    let mut names: Vec<&str> = Vec::new();
    let mut rest = english;
    while let Some((before, name, after)) = next_place(rest) {
        if !names.contains(&name) {
            names.push(name);
        }
        text += before;
        let at = names.iter().position(|known| *known == name);
        if let Some(value) = at.and_then(|at| values.get(at)) {
            let _ = write!(text, "{value}");
        }
        rest = after;
    }
    text + rest
}

/// The text before the first `{name}`, the name, and the text after it.
fn next_place(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('{')?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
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

/// Like "a, b and c".
pub fn all_of(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => {
            say!("{others} and {last}", others = listed(others), last)
        }
        _ => items.concat(),
    }
}

/// Like "a, b or c".
pub fn one_of(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => {
            say!("{others} or {last}", others = listed(others), last)
        }
        _ => items.concat(),
    }
}

/// Like "a, b, c".
pub fn listed(items: &[String]) -> String {
    items.join(&say!(", "))
}
