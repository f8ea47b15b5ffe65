//! Which rules keep an output safe, and how firmly. The gate enforces those itself.

use super::parse::{ELSE, OVERRIDABLE};
use super::rule::{Action, Change, Rule};
use crate::devices::condition::{Condition, Coordinates, Parser, WordReader};
use crate::devices::{Devices, Kind, SafetyRule, Setting};

/// How a rule that keeps an output in its safe state stands towards a person's order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It does so because of a sensor or an input. The order is refused, unless the person overrides the rule.
    Binds,
    /// It goes by the time alone, or ends in `overridable`. It gives way to a person, and bars all else.
    Yields,
    /// As `Yields`, but it reads an output. It could be part of a loop, so it is left to the engine, which notices those.
    YieldsInTheEngine,
}

impl Standing {
    pub(super) fn of(rule: &Rule, is_overridable: bool, devices: &Devices) -> Self {
        let reads_an_output = rule
            .reads()
            .iter()
            .filter_map(|read| devices.get(*read))
            .any(|read| read.kind.is_output());
        match () {
            () if !is_overridable && reads_the_world(&rule.when, devices) => Self::Binds,
            () if reads_an_output => Self::YieldsInTheEngine,
            () => Self::Yields,
        }
    }
}

/// Whether it reads a sensor or an input. A pulse with `feedback` has its input's value.
fn reads_the_world(condition: &Condition, devices: &Devices) -> bool {
    let reads = condition.reads();
    reads
        .iter()
        .filter_map(|read| devices.get(*read))
        .any(|read| !read.kind.is_output() || read.feedback.is_some())
}

impl Change {
    /// Whether it asks for the safe state with no end. For a pulse with no feedback, that is "not pressed".
    fn keeps_safe(&self, devices: &Devices) -> bool {
        let is_plain_pulse = devices
            .get(self.device)
            .is_some_and(|it| it.kind == Kind::Pulse && it.feedback.is_none());
        self.keeps.is_some() && self.is_safe(devices)
            || is_plain_pulse && self.setting == Setting::Level(0)
    }

    fn pauses(&self, devices: &Devices) -> bool {
        self.hold.is_some() && self.setting == Setting::Level(0) && self.is_safe(devices)
    }
}

impl Rule {
    /// The outputs that its `then` keeps safe, those that its `else` does, and those that its `then` pauses.
    ///
    /// An `else` counts only for an output that `then` leaves alone. In `fan on else fan off` it says no more than
    /// where the fan goes back to, and must not bar another rule that wants the fan.
    pub(super) fn keeps_safe(&self, devices: &Devices) -> [Vec<usize>; 3] {
        let outputs = |actions: &[Action], is_wanted: &dyn Fn(&Change) -> bool| -> Vec<usize> {
            let changes = actions
                .iter()
                .filter_map(Action::change)
                .filter(|_| !self.when.is_edge());
            changes
                .filter(|change| is_wanted(change))
                .map(|change| change.device)
                .collect()
        };
        let set_by_then = outputs(&self.then, &|_| true);
        [
            outputs(&self.then, &|change| change.keeps_safe(devices)),
            outputs(&self.otherwise, &|change| {
                change.keeps_safe(devices) && !set_by_then.contains(&change.device)
            }),
            outputs(&self.then, &|change| {
                change.pauses(devices) && self.standing == Standing::Binds
            }),
        ]
    }

    pub(super) fn for_the_gate(
        &self,
        id: &str,
        is_stored: bool,
        devices: &Devices,
    ) -> Vec<SafetyRule> {
        let (mut rules, [by_then, by_else, paused]) = (Vec::new(), self.keeps_safe(devices));
        for (outputs, is_else, pauses) in [
            (by_then, false, false),
            (by_else, true, false),
            (paused, false, true),
        ] {
            if outputs.is_empty() || self.standing == Standing::YieldsInTheEngine {
                continue;
            }
            let when = if is_else {
                Condition::Not(self.when.clone().into())
            } else {
                self.when.clone()
            };
            let unless = self
                .unless
                .clone()
                .map(|unless| Condition::Not(unless.into()));
            let condition = Ok(Condition::All([when].into_iter().chain(unless).collect()));
            let (id, text, binds) = (
                id.into(),
                self.text.clone(),
                self.standing == Standing::Binds,
            );
            rules.push(SafetyRule {
                id,
                text,
                outputs,
                condition,
                binds,
                pauses,
                is_stored,
            });
        }
        rules
    }
}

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

/// The outputs that its `then` kept safe, and whether it bound them.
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
    let (mut outputs, mut is_in_then, mut binds) = (
        Vec::new(),
        true,
        when.is_none_or(|it| reads_the_world(&it, devices)),
    );
    while !parser.words.is_done() {
        let start = parser.words.at;
        is_in_then &= !ELSE.contains(&parser.words.peek(0));
        binds &= parser.words.peek(0) != OVERRIDABLE;
        let change = parser
            .change(is_edge)
            .ok()
            .filter(|change| !is_edge && (change.keeps_safe(devices) || change.pauses(devices)));
        outputs.extend(
            change
                .filter(|_| is_in_then)
                .map(|change| change.device)
                .filter(|it| !outputs.contains(it)),
        );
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
