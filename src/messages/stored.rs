//! Phrases that were stored in English, like the cause of a change in the history, as a reply shows them.
//!
//! What is stored must not depend on the language, and years of it are already on people's boards. So it is translated when
//! it is shown, by the patterns that it was written with. Nothing is decided by that: text that fits none is shown as it is.

use std::fmt::Display;

use super::locale;
use super::say::{filled, sentence};
use super::template::next_place;

/// What `ChangeCause` and a request's author are stored as. The first that fits is taken. `{by}` holds another of them.
pub const CAUSES: &[&str] = &[
    sentence!("the end of the time set by {by}"),
    sentence!("a hold, from {by}"),
    sentence!("the emergency stop, from {by}"),
    sentence!("a guard: {reason}"),
    sentence!("a fault ({fault})"),
    sentence!("routine {name}, step {number}: {text}"),
    sentence!("rule {id}, held: {text}"),
    sentence!("rule {id}: {text}"),
    sentence!("schedule {id}, through a model"),
    sentence!("schedule {id}"),
    sentence!("its input {id}"),
    sentence!("{id}, which runs it"),
    sentence!("{conversation}, with set"),
    sentence!("{conversation}, after a confirmation"),
    sentence!("{conversation}, in a chat"),
    sentence!("the terminal"),
    sentence!("an MCP client"),
    sentence!("its on_start setting"),
    sentence!("its max_on limit"),
    sentence!("its return after a fault"),
    sentence!("its return after a fault, which makes it safe"),
    sentence!("something else, before Pinward's start"),
    sentence!("the start of Pinward, which makes outputs safe"),
    sentence!("something other than Pinward, such as its own button"),
    sentence!("the end of Pinward, which makes outputs safe"),
    sentence!("a reload of the config"),
];

/// A device's state, and what a guard has last seen of one.
const STATES: &[&str] = &[
    sentence!("on"),
    sentence!("off"),
    sentence!("unknown"),
    sentence!("below {limit}"),
    sentence!("above {limit}"),
    sentence!("at most {limit}"),
    sentence!("at least {limit}"),
];

/// How a schedule's run has ended.
const OUTCOMES: &[&str] = &[
    sentence!("running"),
    sentence!("done"),
    sentence!("failed"),
    sentence!("cancelled"),
    sentence!("skipped"),
];

/// Who or what has changed an output.
pub fn cause(stored: &str) -> String {
    retold(stored, CAUSES)
}

pub fn state(stored: &str) -> String {
    retold(stored, STATES)
}

pub fn outcome(stored: &str) -> String {
    retold(stored, OUTCOMES)
}

fn retold(stored: &str, patterns: &[&str]) -> String {
    if locale::active().is_some() {
        for pattern in patterns {
            if let Some(values) = values_in(stored, pattern) {
                let values: Vec<&dyn Display> = values.iter().map(|it| it as _).collect();
                return filled(pattern, &values);
            }
        }
    }
    stored.into()
}

/// What stands in each place of `pattern`, if `text` fits it.
fn values_in(mut text: &str, mut pattern: &str) -> Option<Vec<String>> {
    let mut values = Vec::new();
    while let Some((before, name, after)) = next_place(pattern) {
        text = text.strip_prefix(before)?;
        let end = match next_place(after) {
            Some((between, ..)) => text.find(between)?,
            None => text.strip_suffix(after)?.len(),
        };
        let (value, rest) = text.split_at_checked(end)?;
        values.push(if name == "by" {
            cause(value)
        } else {
            value.into()
        });
        (text, pattern) = (rest, after);
    }
    (text == pattern).then_some(values)
}
