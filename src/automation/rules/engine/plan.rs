//! What the engine remembers of one output: what the rules want of it, and what has been done about that.

use super::claims::{Claim, ClaimRank};
use super::running::RunningRule;
use crate::automation::rules::rule::SetAction;
use crate::automation::rules::state::ObstacleKind;
use crate::base::clock::Moment;
use crate::devices::{Device, ManualChange, OVERRIDE, OutputView};

/// One output in the engine.
#[derive(Default)]
pub(super) struct OutputPlan {
    /// The indices of the rules that can set it.
    pub setters: Vec<usize>,
    /// When its next order has to be decided again, even if nothing changes.
    pub wake: Option<Moment>,
    /// What stands in the way now, for `rule list`.
    pub obstacle: Option<ObstacleKind>,
    /// The strongest claim on it.
    pub kept: Option<Claim>,
    /// The ids of the rules that keep it in its safe state.
    pub guards: Vec<String>,
    /// When `kept` last changed, or a guard was added. What a person did before that no longer counts.
    pub since: Moment,
    /// An order is due even if the level is right, to end a timer. With nothing kept, it is for the safe state.
    pub due: bool,
    /// That order is not bound by `min_on`.
    pub urgent: bool,
    /// The id of the rule that the next order for a level comes from.
    pub rule: String,
    /// That order's cause, as the history stores it.
    pub why: String,
    /// When a level was last ordered with success.
    pub ordered: Option<Moment>,
    pub pending: Vec<PendingChange>,
    /// The latest one-off change, with the id of the rule that made it. A kept level gives way to it as to a person's.
    pub run: Option<(String, ManualChange)>,
    /// After a fault of the hardware, nothing but the safe state is ordered before this.
    pub not_before: Option<Moment>,
    /// No further refusal is reported before this.
    pub quiet_until: Option<Moment>,
}

/// A change that a rule makes once, and that has not been ordered yet.
pub(super) struct PendingChange {
    pub rule: String,
    pub change: SetAction,
    pub since: Moment,
    /// Set only for what an edge asks for. Any other change is pending for as long as its condition holds.
    pub expires: Option<Moment>,
    /// It does not start the rule's cooldown. It is for the safe state during one, or comes from no firing.
    pub in_cooldown: bool,
    pub is_from_else: bool,
}

impl OutputPlan {
    /// Whether any rule sets it, or has left something to be done to it.
    pub fn is_in_use(&self) -> bool {
        !self.setters.is_empty() || self.due || self.kept.is_some()
    }

    /// Forgets what people and timed runs have done to it so far.
    pub fn start_afresh(&mut self, now: Moment) {
        self.since = now;
        self.run = None;
        self.quiet_until = None;
    }

    pub fn wake_at(&mut self, at: Moment) {
        self.wake = Some(self.wake.map_or(at, |wake| wake.min(at)));
    }

    /// Makes `running` the rule that the next order for a level comes from. See [`RunningRule::why`] for `remark`.
    pub fn attribute_to(&mut self, running: &RunningRule, remark: &str) {
        self.rule = running.id.clone();
        self.why = running.why(remark);
    }

    pub fn drop_pending(&mut self, rule: &str) {
        self.pending.retain(|pending| pending.rule != rule);
    }

    /// Ends the run that `rule` began, or the level that it set for good. False if there is none, or it is over.
    pub fn end_run(&mut self, rule: &str, now: Moment) -> bool {
        let ended = self
            .run
            .take_if(|(by, run)| by == rule && run.until.is_none_or(|until| until > now));
        let Some((_, run)) = ended else {
            return false;
        };
        self.due = true;
        self.since = run.at;
        true
    }

    /// Until when a kept level, or the return to the safe state, gives way to what a person or a one-off change has
    /// set.
    pub fn gives_way(&mut self, device: &Device, view: &OutputView, now: Moment) -> Option<Moment> {
        let by_person = view
            .manual_change
            .filter(|change| self.ordered.is_none_or(|ordered| change.at > ordered));
        let by_rule = self
            .run
            .as_ref()
            .map(|(_, run)| *run)
            .filter(|run| by_person.is_none_or(|change| change.at <= run.at));
        let latest = by_rule.or(by_person)?;
        let end = if latest.at > self.since || by_rule.is_some() && latest.at == self.since {
            // With no level to keep, that change takes the place of the return to the safe state.
            self.due &= self.kept.is_some();
            latest.until.unwrap_or(latest.at + OVERRIDE)
        } else {
            // A timed run that began earlier is left to end, unless a rule has a reason of its own to step in.
            let agrees = |level| by_rule.is_none() && view.level == Some(level);
            let can_wait = !self.urgent
                && self
                    .kept
                    .is_none_or(|kept| kept.rank == ClaimRank::Otherwise || agrees(kept.level));
            if !can_wait || view.level == Some(device.safe) {
                return None;
            }
            latest.until?
        };
        Some(end).filter(|end| *end > now)
    }
}
