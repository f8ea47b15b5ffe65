//! From what all the rules want of an output, and what a person has done to it, to the next order.

use super::claims::{Claim, ClaimRank, claims};
use super::plan::OutputPlan;
use super::running::{RulePhase, RunningRule};
use super::{Engine, EngineAction, RuleOrder};
use crate::automation::rules::rule::Enforcement;
use crate::automation::rules::state::ObstacleKind;
use crate::base::clock::Moment;
use crate::devices::{Device, Order, OrderSource, OutputView, Setting};

impl Engine {
    /// Passes a rule's new phase on to its outputs. The rule was in the phase `before`, and is now barred, or
    /// `has_turned` to wanting something else.
    pub(super) fn follow_phase(
        &mut self,
        index: usize,
        before: RulePhase,
        has_turned: bool,
        now: Moment,
    ) {
        let Some(rule) = self.rules.get(index).map(|running| running.rule.clone()) else {
            return;
        };
        for change in rule.changes() {
            let (Some(running), Some(output), Some(device)) = (
                self.rules.get(index),
                self.outputs.get_mut(change.device),
                self.devices.get(change.device),
            ) else {
                continue;
            };
            let RunningRule {
                id, phase, barred, ..
            } = running;
            let is_blinded = *phase == RulePhase::Blind && before != RulePhase::Blind;
            // An edge's condition is over at once, so what it asked for stays unless the rule may not act.
            let keeps_edges = !barred && !is_blinded;
            output.pending.retain(|pending| {
                let is_in_force = if pending.is_from_else {
                    running.in_else
                } else {
                    phase.holds()
                };
                pending.rule != *id || is_in_force || pending.expires.is_some() && keeps_edges
            });
            // A pulse is safe already, and "off" could press it.
            let is_cut =
                device.kind.is_held() && (*barred && output.end_run(id, now) || is_blinded);
            if is_cut && is_blinded {
                output.due = true;
                output.since = now;
                output.run = None;
            }
            let was_kept = before == RulePhase::Active
                || *barred && output.kept.is_some_and(|kept| kept.level != device.safe);
            let is_leaving = has_turned && was_kept && change.keeps.is_some();
            if is_cut || is_leaving && output.rule == *id {
                let remark = if *phase == RulePhase::Blind {
                    ", held"
                } else {
                    ", which ended"
                };
                output.attribute_to(running, remark);
                output.urgent = is_cut || *barred;
            }
            if is_cut || has_turned {
                self.revisit(change.device, *phase != RulePhase::Active);
            }
        }
    }

    /// Ends what a removed rule was doing. Call it while the outputs still have the indices that the rule knew.
    pub(super) fn abandon(&mut self, gone: &RunningRule, now: Moment) {
        for change in gone.rule.changes() {
            let Some(output) = self.outputs.get_mut(change.device) else {
                continue;
            };
            output.drop_pending(&gone.id);
            if output.end_run(&gone.id, now) || output.kept.is_some() && output.rule == gone.id {
                output.attribute_to(gone, ", which was removed, paused or edited");
                output.urgent = true;
            }
        }
    }

    /// Decides the output's next order, if it needs one: to keep a level, to return to the safe state, or to make a
    /// pending change.
    pub(super) fn decide(&mut self, device: &Device, view: OutputView, now: Moment) {
        let Some(output) = self.outputs.get_mut(device.index) else {
            return;
        };
        let strongest = take_strongest_claim(output, &self.rules, device, now);
        let barred = strongest.is_some_and(|(claim, _)| claim.rank >= ClaimRank::Doubt);
        let keeper = strongest.filter(|(claim, _)| claim.rank != ClaimRank::Doubt);
        output
            .pending
            .retain(|pending| pending.expires.is_none_or(|expires| expires > now));
        output.wake = None;
        output.obstacle = None;

        let wanted = keeper.map_or(device.safe, |(claim, _)| claim.level);
        let is_elsewhere = view.level != Some(wanted);
        // The gate ends a run that has overridden one of its own rules, when that is due.
        let is_overridden = view.is_overridden
            && keeper.is_some_and(|(claim, by)| {
                claim.rank == ClaimRank::Safe
                    && by.rule.enforcement != Enforcement::YieldingInEngine
            });
        let needs_order = !is_overridden
            && (keeper.is_some() && is_elsewhere
                || output.due && (is_elsewhere || view.timer.is_some()));
        // What an edge asks for is done or refused now. Only a return to the safe state goes ahead of it.
        let returns_to_safety = needs_order && wanted == device.safe && view.level.is_some();
        if !returns_to_safety
            && output
                .pending
                .iter()
                .any(|pending| pending.expires.is_some())
        {
            return self.order_pending(device, view, barred, now);
        }
        if view.level.is_none() {
            // No wake is needed: the output is revisited when its value is observed again.
            output.obstacle = Some(ObstacleKind::Unknown);
            return;
        }
        output.due &= needs_order;
        output.urgent &= needs_order;
        if let Some(at) = output.not_before
            && at > now
            && !returns_to_safety
        {
            output.obstacle = Some(ObstacleKind::Failed {
                retry_in: at.since(now),
            });
            output.wake_at(at);
            return;
        }

        let no_start_until = keeper
            .and_then(|(_, by)| by.no_start_until)
            .filter(|end| *end > now && wanted != device.safe);
        if needs_order && let Some(end) = output.gives_way(device, &view, now).or(no_start_until) {
            output.obstacle = Some(ObstacleKind::SetOtherwise {
                left: end.since(now),
            });
            output.wake_at(end);
        } else if needs_order && (output.due || keeper.is_some()) {
            let source = OrderSource::Rule {
                urgent: output.urgent,
            };
            let written = keeper.filter(|_| !output.urgent).and_then(|(_, by)| {
                by.rule
                    .changes()
                    .find(|change| change.device == device.index && change.keeps == Some(wanted))
            });
            // It may be a ramp.
            let setting = written.map_or(Setting::Level(wanted), |change| change.setting);
            self.actions_due.push_back(EngineAction::Set(RuleOrder {
                device: device.index,
                order: Order::new(setting, None, now, source),
                rule: output.rule.clone(),
                why: output.why.clone(),
                after_saving: wanted != device.safe
                    && keeper.is_some_and(|(_, by)| by.rule.cooldown.is_some()),
                is_one_off: false,
            }));
            return;
        }
        self.order_pending(device, view, barred, now);
    }
}

/// Finds the strongest claim on `device` with its rule, and records in `output` what has changed since the last time.
fn take_strongest_claim<'a>(
    output: &mut OutputPlan,
    rules: &'a [RunningRule],
    device: &Device,
    now: Moment,
) -> Option<(Claim, &'a RunningRule)> {
    let mut strongest: Option<(Claim, &RunningRule)> = None;
    let mut new_guard = None;
    let mut guards = Vec::new();
    for (claim, running) in claims(rules, &output.setters, device) {
        if claim.rank == ClaimRank::Safe {
            guards.push(running.id.clone());
            if !output.guards.contains(&running.id) {
                new_guard = Some((claim, running));
            }
        }
        if strongest.is_none_or(|(other, _)| claim >= other) {
            strongest = Some((claim, running));
        }
    }
    output.guards = guards;
    // A new guard counts afresh, even beside an old one: whoever overrode the low-water rule has not agreed to
    // overheating too.
    let strongest = new_guard.or(strongest);
    let keeper = strongest.filter(|(claim, _)| claim.rank != ClaimRank::Doubt);
    let kept = keeper.map(|(claim, _)| claim);
    if let Some((claim, running)) = keeper
        && (kept != output.kept || running.id != output.rule)
    {
        let remark = if running.phase == RulePhase::Blind {
            ", held"
        } else {
            ""
        };
        output.attribute_to(running, remark);
        output.urgent &= claim.level == device.safe;
    }
    if kept != output.kept || new_guard.is_some() {
        // An output that was only kept in its safe state needs no order when that ends.
        output.due |= kept.is_some() || output.kept.is_some_and(|old| old.level != device.safe);
        output.kept = kept;
        output.since = now;
    }
    strongest
}
