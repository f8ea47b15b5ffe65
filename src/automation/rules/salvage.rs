//! What the gate enforces of a stored rule that can no longer be parsed.

use super::parse::{ELSE, OVERRIDABLE};
use super::safety::reads_the_world;
use crate::devices::condition::{Condition, Coordinates, Parser, WordReader};
use crate::devices::{Devices, SafetyRule};

/// A stored rule that can no longer be read, as when its sensor has left the config. It cannot tell that an output may
/// run, so it keeps safe those that it still names.
pub(super) fn unreadable(
    id: &str,
    text: &str,
    problem: &str,
    devices: &Devices,
    place: Option<Coordinates>,
) -> SafetyRule {
    let (outputs, binds) = salvage(text, devices, place).unwrap_or((Vec::new(), true));
    SafetyRule {
        id: id.into(),
        text: text.into(),
        outputs,
        condition: Err(problem.into()),
        binds,
        pauses: false,
        is_stored: true,
    }
}

/// Reads what it can of `text`. Gives the outputs that its `then` kept safe, and whether it bound them.
fn salvage(
    text: &str,
    devices: &Devices,
    place: Option<Coordinates>,
) -> Option<(Vec<usize>, bool)> {
    let mut parser = Parser::new(WordReader::split(text, "rule").ok()?, devices, place);
    parser.words.at = 1;
    let when = parser.condition().ok();
    let mut is_edge = when.as_ref().is_some_and(Condition::is_edge);
    parser.words.at = 1;
    while !parser.words.is_done() && !parser.words.take(&["then"]) {
        is_edge |= when.is_none() && names_a_moment(&parser.words);
        parser.words.at += 1;
    }
    let mut outputs = Vec::new();
    let mut is_in_then = true;
    let mut binds = when.is_none_or(|when| reads_the_world(&when, devices));
    // Some actions may no longer parse, so each word is tried as the start of one.
    while !parser.words.is_done() {
        let start = parser.words.at;
        is_in_then &= !ELSE.contains(&parser.words.peek(0));
        binds &= parser.words.peek(0) != OVERRIDABLE;
        let change = parser
            .change(is_edge)
            .ok()
            .filter(|change| !is_edge && (change.keeps_safe(devices) || change.pauses(devices)));
        if let Some(change) = change
            && is_in_then
            && !outputs.contains(&change.device)
        {
            outputs.push(change.device);
        }
        parser.words.at = start + 1;
    }
    Some((outputs, binds))
}

/// Whether the next words are like `opens` or `turns on`. A rule for a moment keeps nothing.
fn names_a_moment(words: &WordReader) -> bool {
    let is_change_of_state = matches!(
        words.peek(1),
        "on" | "off" | "open" | "closed" | "high" | "low"
    );
    matches!(words.peek(0), "opens" | "closes" | "pressed")
        || matches!(words.peek(0), "turns" | "goes" | "becomes") && is_change_of_state
}
