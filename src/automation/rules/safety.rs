//! Which rules keep an output safe, and how firmly. The gate enforces those itself.

use super::rule::{Enforcement, Rule, RuleAction, SetAction};
use crate::devices::condition::Condition;
use crate::devices::{Devices, SafetyRule, Setting};

impl Enforcement {
    pub(super) fn of(rule: &Rule, is_overridable: bool, devices: &Devices) -> Self {
        let reads_an_output = rule
            .reads()
            .iter()
            .filter_map(|read| devices.get(*read))
            .any(|read| read.kind.is_output());
        match () {
            () if !is_overridable && reads_the_world(&rule.when, devices) => Self::Binding,
            () if reads_an_output => Self::YieldingInEngine,
            () => Self::Yielding,
        }
    }
}

/// Whether it reads a sensor or an input. A pulse with `feedback` has its input's value.
pub(super) fn reads_the_world(condition: &Condition, devices: &Devices) -> bool {
    let reads = condition.reads();
    reads
        .iter()
        .filter_map(|read| devices.get(*read))
        .any(|read| !read.kind.is_output() || read.feedback.is_some())
}

impl SetAction {
    /// Whether it asks for the safe state with no end. For a pulse with no feedback, that is "not pressed".
    pub(super) fn keeps_safe(&self, devices: &Devices) -> bool {
        let is_plain_pulse = devices
            .get(self.device)
            .is_some_and(|it| it.kind.is_momentary() && it.feedback.is_none());
        self.keeps.is_some() && self.is_safe(devices)
            || is_plain_pulse && self.setting == Setting::Level(0)
    }

    pub(super) fn pauses(&self, devices: &Devices) -> bool {
        self.hold.is_some() && self.setting == Setting::Level(0) && self.is_safe(devices)
    }
}

impl Rule {
    /// The outputs that its `then` keeps safe, those that its `else` does, and those that its `then` pauses.
    ///
    /// An `else` counts only for an output that `then` leaves alone. In `fan on else fan off` it says no more than
    /// where the fan goes back to, and must not bar another rule that wants the fan.
    pub(super) fn keeps_safe(&self, devices: &Devices) -> [Vec<usize>; 3] {
        let outputs =
            |actions: &[RuleAction], is_wanted: &dyn Fn(&SetAction) -> bool| -> Vec<usize> {
                let changes = actions
                    .iter()
                    .filter_map(RuleAction::change)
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
                change.pauses(devices) && self.enforcement == Enforcement::Binding
            }),
        ]
    }

    /// The outputs that nobody may start while the rule applies, unless they override it.
    pub fn bound_outputs(&self, devices: &Devices) -> Vec<usize> {
        if self.enforcement == Enforcement::Binding {
            self.keeps_safe(devices).concat()
        } else {
            Vec::new()
        }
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
            if outputs.is_empty() || self.enforcement == Enforcement::YieldingInEngine {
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
                self.enforcement == Enforcement::Binding,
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
