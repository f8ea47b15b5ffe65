//! The rules that keep outputs safe. They are judged here, under the gate's lock, so that no order can slip between a
//! sensor's news and the rule's reaction. The rule engine does all else that a rule asks for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::guard_state::ConditionState;
use super::past::Asker;
use super::{Effect, Ledger, SafetyRuleAction};
use crate::base::clock::Moment;
use crate::devices::condition::{GRACE, Truth};
use crate::devices::saved::BindingRule;
use crate::devices::{
    BarringRule, Device, Guard, Observation, Order, OrderSource, Refusal, SafetyRule, SafetyRules,
};

/// The longest that a rule gives way to an order with no timer. A heater switched off at noon is back before night.
pub const OVERRIDE: Duration = Duration::from_secs(3600);
/// How long an override outlasts the timer of its run, so that the timer is what ends the run.
const AFTER_THE_TIMER: Duration = Duration::from_secs(1);
/// A refusal or a status names this many rules at most.
const MOST_NAMED: usize = 5;

/// What a safety rule is doing.
#[derive(Clone, Copy, PartialEq)]
enum Enforcement {
    /// It bars a start, and ends no run. Either it has never known its values, and has until this moment to learn them,
    /// or it cannot tell how long a condition with `for` had held before.
    Starting(Moment),
    /// Its condition does not hold.
    Idle,
    /// Its condition holds, so it keeps its outputs safe.
    Active,
    /// It cannot tell whether its condition holds, and acts as if it did.
    Blind,
}

/// A safety rule, and where it stands.
pub(super) struct EnforcedRule {
    pub rule: SafetyRule,
    /// When it must be judged again, even if no value changes.
    pub wake: Option<Moment>,
    state: Enforcement,
    condition_state: ConditionState,
    /// Its condition reads an output that it keeps safe, as in `when pump is on and tank < 10 then pump off`.
    reads_its_output: bool,
}

impl SafetyRule {
    fn as_barring(&self) -> BarringRule {
        BarringRule::new(&self.id, &self.text, self.binds)
    }
}

impl Ledger {
    /// Takes these rules in place of the earlier ones. One that is unchanged keeps its state, and its overrides.
    pub fn set_rules(
        &mut self,
        SafetyRules {
            devices,
            mut rules,
            incomplete,
            removed,
            questions,
        }: SafetyRules,
        now: Moment,
    ) {
        // Rules for other devices were read just before a reload. That reload brings its own, so these are ignored.
        if !devices
            .iter()
            .map(|device| &device.id)
            .eq(self.devices.iter().map(|device| &device.id))
        {
            return;
        }
        self.set_questions(Asker::Rules, questions, now);
        self.keep_unreadable_rules_binding(&mut rules, incomplete, &removed);
        let key = |rule: &SafetyRule| (rule.id.clone(), rule.text.clone(), rule.condition.is_ok());
        let mut earlier = BTreeMap::<_, Vec<EnforcedRule>>::new();
        for enforced in std::mem::take(&mut self.rules).into_iter().rev() {
            earlier
                .entry(key(&enforced.rule))
                .or_default()
                .push(enforced);
        }
        for guard_state in &mut self.guard_states {
            guard_state.bound_by = Arc::default();
        }
        for rule in rules {
            let kept = earlier.get_mut(&key(&rule)).and_then(Vec::pop);
            for output in &rule.outputs {
                let Some(guard_state) = self.guard_states.get_mut(*output) else {
                    continue;
                };
                guard_state
                    .overridden
                    .retain(|id| kept.is_some() || *id != rule.id);
                if rule.binds && rule.is_stored {
                    Arc::make_mut(&mut guard_state.bound_by).push(BindingRule {
                        id: rule.id.clone(),
                        text: rule.text.clone(),
                    });
                }
            }
            let reads = rule
                .condition
                .as_ref()
                .map(|condition| condition.reads())
                .unwrap_or_default();
            let reads_its_output = rule.outputs.iter().any(|output| reads.contains(output));
            let fresh = (
                Enforcement::Starting(now + GRACE),
                ConditionState::default(),
            );
            let (state, condition_state) =
                kept.map_or(fresh, |kept| (kept.state, kept.condition_state));
            self.rules.push(EnforcedRule {
                rule,
                wake: Some(now),
                state,
                condition_state,
                reads_its_output,
            });
        }
        self.index_guards(now);
        self.review_what_is_due(now);
    }

    /// A stored rule that bound an output goes on doing so while it cannot be read: after the output was renamed, or
    /// when it is missing from `rules` that are `incomplete`.
    fn keep_unreadable_rules_binding(
        &self,
        rules: &mut Vec<SafetyRule>,
        incomplete: Option<String>,
        removed: &[String],
    ) {
        let is_broken = |rule: &SafetyRule| rule.condition.is_err();
        if incomplete.is_none() && !rules.iter().any(is_broken) {
            return;
        }
        for (output, guard_state) in self.guard_states.iter().enumerate() {
            for BindingRule { id, text } in guard_state.bound_by.iter() {
                let is_missing =
                    rules.iter().all(|rule| rule.text != *text) && !removed.contains(text);
                if let Some(cause) = incomplete.clone().filter(|_| is_missing) {
                    rules.push(SafetyRule {
                        id: id.clone(),
                        text: text.clone(),
                        outputs: Vec::new(),
                        condition: Err(cause),
                        binds: true,
                        pauses: false,
                        is_stored: true,
                    });
                }
                let broken = rules
                    .iter_mut()
                    .find(|rule| rule.text == *text && is_broken(rule));
                if let Some(rule) = broken.filter(|rule| !rule.outputs.contains(&output)) {
                    rule.outputs.push(output);
                }
            }
        }
    }

    pub(super) fn judge_rules_where(
        &mut self,
        is_wanted: &dyn Fn(&EnforcedRule) -> bool,
        now: Moment,
    ) {
        for index in 0..self.rules.len() {
            if self.rules.get(index).is_some_and(is_wanted) {
                self.judge_rule(index, now);
            }
        }
    }

    pub(super) fn judge_rule(&mut self, index: usize, now: Moment) {
        let Some(EnforcedRule {
            rule,
            wake,
            state,
            condition_state,
            reads_its_output,
        }) = self.rules.get_mut(index)
        else {
            return;
        };
        let truth = rule.condition.as_ref().map(|condition| {
            condition_state.judge(condition, &self.values, self.day, &self.past.record, now)
        });
        let before = *state;
        let is_pending = || {
            rule.condition.as_ref().is_ok_and(|it| {
                condition_state
                    .time_until_true(it, &self.values, self.day, &self.past.record, now)
                    .is_some()
            })
        };
        *state = match (truth, before) {
            (Ok(Truth::Unknown), Enforcement::Starting(end)) if end > now => before,
            (Ok(Truth::False), Enforcement::Starting(_)) if is_pending() => before,
            (Ok(Truth::Unknown) | Err(_), _) => Enforcement::Blind,
            (Ok(Truth::True), _) | (Ok(Truth::Lingering), Enforcement::Active) => {
                Enforcement::Active
            }
            (Ok(Truth::False | Truth::Lingering), _) => Enforcement::Idle,
        };
        let grace = if let Enforcement::Starting(end) = *state {
            Some(end).filter(|end| *end > now)
        } else {
            None
        };
        *wake = condition_state.wake.into_iter().chain(grace).min();
        if *state == before && !*reads_its_output {
            return;
        }
        // Whoever overrode it while the tank was unknown has not agreed to a tank that is known to be empty.
        let ends_override = *state != before
            && before != Enforcement::Idle
            && matches!(state, Enforcement::Idle | Enforcement::Active);
        for output in &rule.outputs {
            if let Some(guard_state) = self.guard_states.get_mut(*output).filter(|_| ends_override)
            {
                guard_state.overridden.retain(|id| *id != rule.id);
            }
        }
        for output in rule.outputs.clone() {
            self.review_by_index(output, now);
        }
    }

    fn rules_of<'a>(&'a self, device: &Device) -> impl Iterator<Item = &'a EnforcedRule> + use<'a> {
        self.guards_of(device)
            .rules
            .iter()
            .filter_map(|index| self.rules.get(*index))
    }

    /// The rules that keep the output from `level` now, or would as soon as it got there.
    pub(super) fn barring<'a>(
        &'a self,
        device: &'a Device,
        level: u8,
        now: Moment,
    ) -> impl Iterator<Item = &'a SafetyRule> {
        let would_act = move |enforced: &EnforcedRule| {
            let mut values = self.values.clone();
            if let Some(value) = values.get_mut(device.index) {
                *value = Some(device.value_at(level));
            }
            let judge = |condition| {
                enforced.condition_state.clone().judge(
                    condition,
                    &values,
                    self.day,
                    &self.past.record,
                    now,
                )
            };
            enforced
                .rule
                .condition
                .as_ref()
                .is_ok_and(|condition| judge(condition) != Truth::False)
        };
        let bars = move |rule: &&EnforcedRule| {
            rule.state != Enforcement::Idle || rule.reads_its_output && would_act(rule)
        };
        self.rules_of(device)
            .filter(move |_| level != device.safe)
            .filter(bars)
            .map(|enforced| &enforced.rule)
    }

    /// The rules that stand against `order`.
    pub fn rules_against(&self, device: &Device, order: &Order, now: Moment) -> Vec<BarringRule> {
        if let Some((output, run)) = self.run_for(device, order) {
            return self.rules_against(output, &run, now);
        }
        let barring = self.barring(device, self.level_asked(device, order), now);
        barring.map(SafetyRule::as_barring).collect()
    }

    pub(super) fn admit_by_rules(
        &self,
        device: &Device,
        level: u8,
        order: Option<&Order>,
        now: Moment,
    ) -> Result<(), Refusal> {
        let gives_way = |rule: &SafetyRule| match order
            .map(|order| (order.source, &order.overrides))
        {
            Some((OrderSource::Person, overrides)) => !rule.binds || overrides.contains(&rule.id),
            Some((OrderSource::Model, _)) => !rule.binds,
            _ => false,
        };
        let rules: Vec<_> = self
            .barring(device, level, now)
            .filter(|rule| !gives_way(rule))
            .take(MOST_NAMED)
            .collect();
        let is_in_band = |rule: &SafetyRule| {
            self.rules_of(device).any(|it| {
                it.rule.id == rule.id
                    && it.state == Enforcement::Active
                    && !it.condition_state.is_true
            })
        };
        let Some(first) = rules.first() else {
            return Ok(());
        };
        let mut observed = match &first.condition {
            Ok(condition) => self.observe(condition, now),
            Err(problem) => vec![Observation::UnreadableRule {
                id: first.id.clone(),
                problem: problem.clone(),
            }],
        };
        if is_in_band(first) {
            observed.push(Observation::InDeadBand);
        }
        Err(Refusal::Ruled {
            rules: rules.iter().map(|rule| rule.as_barring()).collect(),
            safe: device.show_level(device.safe),
            observed,
        })
    }

    /// Lets the run that has just begun at `level` go on for its `length`, against those barring rules that are
    /// `wanted`.
    pub(super) fn override_rules(
        &mut self,
        device: &Device,
        level: u8,
        length: Option<Duration>,
        wanted: &dyn Fn(&SafetyRule) -> bool,
        now: Moment,
    ) {
        let ids = self
            .barring(device, level, now)
            .filter(|rule| wanted(rule))
            .map(|rule| rule.id.clone())
            .collect();
        let guard_state = self.guards_of_mut(device);
        guard_state.overridden = ids;
        guard_state.overridden_until =
            now + length.map_or(OVERRIDE, |length| length + AFTER_THE_TIMER);
    }

    /// Ends the output's run if a rule wants that now. Otherwise it returns when one will, if any.
    pub(super) fn enforce_rules(&mut self, device: &Device, now: Moment) -> Option<Moment> {
        let state = self.state_of(device);
        let guard_state = self.guards_of(device);
        let acts_at = |enforced: &EnforcedRule| {
            let least = state
                .on_since
                .zip(device.limits.min_on)
                .map(|(since, least)| since + least);
            let at = match enforced.state {
                _ if enforced.rule.pauses => return None,
                Enforcement::Starting(_) | Enforcement::Idle => return None,
                Enforcement::Active if device.safe == 0 => least.unwrap_or(now),
                Enforcement::Active | Enforcement::Blind => now,
            };
            let is_overridden = guard_state.overridden.contains(&enforced.rule.id);
            let at = if is_overridden {
                at.max(guard_state.overridden_until)
            } else {
                at
            };
            Some(at.max(now))
        };
        let (at, first) = self
            .rules_of(device)
            .filter_map(|it| Some((acts_at(it)?, it)))
            .min_by_key(|(at, _)| *at)?;
        if at > now {
            return Some(at);
        }
        let action = SafetyRuleAction {
            id: first.rule.id.clone(),
            text: first.rule.text.clone(),
            is_blind: first.state == Enforcement::Blind,
        };
        self.end_by_guard(device, Effect::Ruled(action.into()), now);
        None
    }

    /// Adds to `guards` the first few of the rules that can keep the output safe.
    pub(super) fn list_rules(&self, device: &Device, guards: &mut Vec<Guard>) {
        for enforced in self.rules_of(device).take(MOST_NAMED) {
            guards.push(Guard::Rule(enforced.rule.as_barring()));
        }
        let more = self
            .guards_of(device)
            .rules
            .len()
            .saturating_sub(MOST_NAMED);
        if more > 0 {
            guards.push(Guard::MoreRules(more));
        }
    }

    /// The ids of the outputs that the rule `id` keeps safe because it cannot be read.
    pub fn outputs_of_unreadable_rule(&self, id: &str) -> Vec<String> {
        let broken = self
            .rules
            .iter()
            .map(|it| &it.rule)
            .filter(|rule| rule.id == id && rule.condition.is_err());
        broken
            .flat_map(|rule| &rule.outputs)
            .filter_map(|output| Some(self.devices.get(*output)?.id.clone()))
            .collect()
    }
}
