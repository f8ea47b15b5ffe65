//! What the ledger remembers of each output's guards.

use std::sync::Arc;
use std::time::Duration;

use crate::base::clock::Moment;
use crate::devices::Value;
use crate::devices::amounts::Portions;
use crate::devices::condition::{Condition, Day, Evaluation, PartMemory, Past, Truth};
use crate::devices::daily::{Interval, Runs};
use crate::devices::saved::BindingRule;

/// The state of one output's guards.
#[derive(Clone, Default)]
pub(super) struct GuardState {
    pub only_while: ConditionState,
    pub expecting: ExpectationState,
    /// It has failed its `expect`, and waits for a person.
    pub tripped: bool,
    pub hold: Option<Interval>,
    /// For `max_per_day`: the runs that have ended.
    pub runs: Runs,
    /// For `max_per_day`: a run that is being saved to disk before it starts.
    pub announced_run: Option<Interval>,
    /// For a `max_per_day` that a meter counts: what it has given, and what is saved of that while it runs.
    pub portions: Portions,
    pub reserved: Portions,
    /// The rules that can keep it safe, by their index in the ledger.
    pub rules: Vec<usize>,
    /// The stored ones among those rules that bind. It is shared with the saved state, which is made anew at every
    /// change.
    pub bound_by: Arc<Vec<BindingRule>>,
    /// The ids of the rules that the present run has overridden, and until when.
    pub overridden: Vec<String>,
    pub overridden_until: Moment,
    /// The sensors and inputs that its guards and those rules read.
    pub sensors: Vec<usize>,
    /// When its guards are next looked at.
    pub review_at: Option<Moment>,
    /// What listeners last heard. `None` makes the next review tell them.
    pub reported: Option<GuardSummary>,
}

/// How the present run is doing against its `expect`. It starts afresh with each run.
#[derive(Clone, Default)]
pub(super) struct ExpectationState {
    pub condition_state: ConditionState,
    /// The sensor's first value in this run, for a goal like "rises by 1".
    pub first: Option<f64>,
    /// Since when the expected effect has been missing.
    pub unmet_since: Option<Moment>,
}

/// Enough of a [`GuardStatus`] to notice, cheaply, that it has changed.
#[derive(Clone, Default, PartialEq)]
pub(super) struct GuardSummary {
    pub fails_only_while: bool,
    pub barring_rules: Vec<String>,
    pub hold: Option<Interval>,
    pub tripped: bool,
    pub is_used_up: bool,
}

/// The outputs whose guards read a device, and the rules that do.
#[derive(Clone, Default)]
pub(super) struct Readers {
    pub outputs: Vec<usize>,
    pub rules: Vec<usize>,
}

/// A condition's latest result, and what it remembers for `for` and `until`.
#[derive(Clone, Default)]
pub(super) struct ConditionState {
    cells: Vec<PartMemory>,
    pub is_true: bool,
    /// When the result can change with no value changing.
    pub wake: Option<Moment>,
}

impl ConditionState {
    /// Works the condition out anew.
    pub fn judge(
        &mut self,
        condition: &Condition,
        values: &[Option<Value>],
        day: Option<Day>,
        past: &Past,
        now: Moment,
    ) -> Truth {
        let mut pass = Evaluation {
            values,
            day,
            past,
            now,
            cells: &mut self.cells,
            next_cell: 0,
            wake: None,
        };
        let truth = pass.judge(condition);
        self.wake = pass.wake;
        self.is_true = truth == Truth::True;
        truth
    }

    /// How long until a `for` is up, if nothing but time keeps the condition from holding.
    pub fn time_until_true(
        &self,
        condition: &Condition,
        values: &[Option<Value>],
        day: Option<Day>,
        past: &Past,
        now: Moment,
    ) -> Option<Duration> {
        let wait = self.wake?.since(now);
        let past = Past {
            frozen_at: Some(now),
            ..past.clone()
        };
        (self
            .clone()
            .judge(condition, values, day, &past, now + Duration::MAX)
            == Truth::True)
            .then_some(wait)
    }
}
