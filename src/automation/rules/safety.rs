//! Which rules keep an output safe, and how firmly. The gate enforces those itself.

use super::rule::{Enforcement, Rule, RuleAction, SetAction};
use crate::devices::condition::Condition;
use crate::devices::{Devices, SafetyRule, Setting};

impl Enforcement {
    pub(super) fn of(rule: &Rule, is_overridable: bool, devices: &Devices) -> Self {
        if !is_overridable && reads_the_world(&rule.when, devices) {
            Self::Binding
        } else if rule.reads_an_output(devices) {
            Self::YieldingInEngine
        } else {
            Self::Yielding
        }
    }
}

/// Whether it reads a sensor or an input. A pulse with `feedback` has its input's value, and a cover its end stops'.
pub(super) fn reads_the_world(condition: &Condition, devices: &Devices) -> bool {
    let reads = condition.reads();
    reads
        .iter()
        .filter_map(|read| devices.get(*read))
        .any(|read| {
            !read.kind.is_settable()
                || read.feedback.is_some()
                || read.is_safe_setting(Setting::Stop)
        })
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

    /// Whether it switches an output off for a set time, and off is its safe state.
    pub(super) fn pauses(&self, devices: &Devices) -> bool {
        self.hold.is_some() && self.setting == Setting::Level(0) && self.is_safe(devices)
    }
}

/// The indices of the outputs that one rule keeps in their safe state.
struct SafeOutputs {
    /// While its condition holds.
    by_then: Vec<usize>,
    /// While its condition does not hold. This counts only for an output that `then` leaves alone. In `fan on else fan
    /// off`, the `else` says no more than where the fan goes back to, and must not bar another rule that wants the fan.
    by_else: Vec<usize>,
    /// For a set time, as in `pump off for 1h`.
    paused: Vec<usize>,
}

impl Rule {
    fn safe_outputs(&self, devices: &Devices) -> SafeOutputs {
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
        SafeOutputs {
            by_then: outputs(&self.then, &|change| change.keeps_safe(devices)),
            by_else: outputs(&self.otherwise, &|change| {
                change.keeps_safe(devices) && !set_by_then.contains(&change.device)
            }),
            paused: outputs(&self.then, &|change| {
                change.pauses(devices) && self.enforcement == Enforcement::Binding
            }),
        }
    }

    /// The outputs that nobody may start while the rule applies, unless they override it.
    pub fn bound_outputs(&self, devices: &Devices) -> Vec<usize> {
        if self.enforcement == Enforcement::Binding {
            let safe = self.safe_outputs(devices);
            [safe.by_then, safe.by_else, safe.paused].concat()
        } else {
            Vec::new()
        }
    }

    /// The parts of this rule that the gate enforces itself. `is_stored` is false for a rule in the config.
    pub(super) fn for_the_gate(
        &self,
        id: &str,
        is_stored: bool,
        devices: &Devices,
    ) -> Vec<SafetyRule> {
        let mut rules = Vec::new();
        if self.enforcement == Enforcement::YieldingInEngine {
            return rules;
        }
        let mut add = |outputs: Vec<usize>, when: Condition, pauses: bool| {
            if outputs.is_empty() {
                return;
            }
            let mut parts = vec![when];
            if let Some(unless) = &self.unless {
                parts.push(Condition::Not(unless.clone().into()));
            }
            rules.push(SafetyRule {
                id: id.into(),
                text: self.text.clone(),
                outputs,
                condition: Ok(Condition::All(parts)),
                binds: self.enforcement == Enforcement::Binding,
                pauses,
                is_stored,
            });
        };
        let safe = self.safe_outputs(devices);
        add(safe.by_then, self.when.clone(), false);
        add(
            safe.by_else,
            Condition::Not(self.when.clone().into()),
            false,
        );
        add(safe.paused, self.when.clone(), true);
        rules
    }
}
