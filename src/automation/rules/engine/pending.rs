//! What rules do once: a timed run, a press, or a level that an edge sets. Each such change is pending until it has
//! been ordered or dropped.

use std::time::Duration;

use super::plan::PendingChange;
use super::{Engine, EngineAction, RuleOrder};
use crate::automation::rules::rule::RuleAction;
use crate::automation::rules::state::ObstacleKind;
use crate::base::clock::Moment;
use crate::devices::{Device, Order, OrderSource, OutputView, Setting};

/// What an edge asks for may wait out a dead time, but a door must not move long after its button was pressed.
const EDGE_PATIENCE: Duration = Duration::from_secs(10);

impl Engine {
    /// Whether a change of the rule at `index` is pending.
    pub(super) fn has_pending(&self, index: usize) -> bool {
        let Some(running) = self.rules.get(index) else {
            return false;
        };
        let mut outputs = running
            .rule
            .changes()
            .filter_map(|change| self.outputs.get(change.device));
        outputs.any(|output| {
            output
                .pending
                .iter()
                .any(|pending| pending.rule == running.id)
        })
    }

    /// Makes the rule's one-off changes pending. During its cooldown, only those to the safe state are.
    pub(super) fn queue_changes(&mut self, index: usize, in_cooldown: bool, now: Moment) {
        let Some(running) = self.rules.get(index) else {
            return;
        };
        let id = running.id.clone();
        let rule = running.rule.clone();
        let only_safe = in_cooldown || running.no_start_until.is_some();
        for change in rule.then.iter().filter_map(RuleAction::change) {
            let is_safe = change.is_safe(&self.devices);
            if change.keeps.is_some() || only_safe && !is_safe {
                continue;
            }
            // A change to the safe state waits longer, so that it is not lost to a `min_on` that has to pass first.
            let min_on = match self.devices.get(change.device) {
                Some(device) if is_safe => device.limits.min_on.unwrap_or_default(),
                _ => Duration::ZERO,
            };
            if let Some(output) = self.outputs.get_mut(change.device) {
                output.drop_pending(&id);
                output.pending.push(PendingChange {
                    rule: id.clone(),
                    change: *change,
                    since: now,
                    expires: rule.when.is_edge().then_some(now + EDGE_PATIENCE + min_on),
                    in_cooldown,
                    is_from_else: false,
                });
            }
            self.revisit(change.device, change.setting == Setting::Level(0));
        }
    }

    /// Makes those of `actions` pending that set a number, a mode, a climate or a cover, unless they are already.
    pub(super) fn queue_controls(&mut self, index: usize, actions: &[RuleAction], now: Moment) {
        let Some((id, is_from_else)) = self
            .rules
            .get(index)
            .map(|running| (running.id.clone(), running.in_else))
        else {
            return;
        };
        for change in actions.iter().filter_map(RuleAction::change) {
            if let Some(output) = self.outputs.get_mut(change.device)
                && change.is_for_a_control(&self.devices)
                && output.pending.iter().all(|pending| pending.rule != id)
            {
                output.pending.push(PendingChange {
                    rule: id.clone(),
                    change: *change,
                    since: now,
                    expires: None,
                    in_cooldown: true,
                    is_from_else,
                });
                self.revisit(change.device, false);
            }
        }
    }

    /// Orders what an edge has asked for, or else the oldest pending change. While another rule keeps the output safe,
    /// it is `barred`.
    pub(super) fn order_pending(
        &mut self,
        device: &Device,
        view: OutputView,
        barred: bool,
        now: Moment,
    ) {
        let Some(output) = self.outputs.get_mut(device.index) else {
            return;
        };
        let is_safe = |pending: &PendingChange| pending.change.is_safe(&self.devices);
        let of_an_edge = output
            .pending
            .iter()
            .find(|pending| pending.expires.is_some());
        let oldest = || {
            output
                .pending
                .iter()
                .find(|pending| !barred || is_safe(pending))
        };
        let Some(pending) = of_an_edge.or_else(oldest) else {
            if output.obstacle.is_none() && !output.pending.is_empty() {
                output.obstacle = Some(ObstacleKind::KeptSafe);
            }
            return;
        };
        let Some(running) = self.rules.iter().find(|running| running.id == pending.rule) else {
            return;
        };
        let source = OrderSource::Rule { urgent: false };
        let order = RuleOrder {
            device: device.index,
            order: Order::new(pending.change.setting, pending.change.hold, now, source),
            rule: pending.rule.clone(),
            why: running.why(""),
            after_saving: !pending.in_cooldown && running.rule.remembers_for().is_some(),
            is_one_off: true,
        };
        // A short run must not end a longer one: the light that a person switched on stays on when the door opens.
        let is_covered = matches!(order.order.setting, Setting::Level(level) if level > 0 && view.level >= Some(level))
            && order
                .order
                .length
                .is_some_and(|length| view.timer.is_none_or(|end| end >= now + length));
        // Making everything safe may free an interlock, and that must not start a run that was waiting for it.
        let is_cancelled = !is_safe(pending)
            && view.made_safe
            && view
                .manual_change
                .is_some_and(|change| change.at > pending.since);
        if is_covered || is_cancelled {
            self.finish_pending(&order, now);
        } else if barred && !is_safe(pending) {
            self.give_up(&order, device, None);
        } else {
            if order.after_saving {
                self.actions_due.push_back(EngineAction::Remember {
                    rule: order.rule.clone(),
                    fired: Some(now),
                });
            }
            self.actions_due.push_back(EngineAction::Set(order));
        }
    }

    /// Takes a pending change for done, which starts its rule's cooldown.
    pub(super) fn finish_pending(&mut self, order: &RuleOrder, now: Moment) {
        let Some(output) = self.outputs.get_mut(order.device) else {
            return;
        };
        let in_cooldown = output
            .pending
            .iter()
            .any(|pending| pending.rule == order.rule && pending.in_cooldown);
        output.drop_pending(&order.rule);
        self.revisit(order.device, false);
        if let Some(index) = self
            .rules
            .iter()
            .position(|running| running.id == order.rule)
        {
            if !in_cooldown {
                self.mark_fired(index, now);
            }
            self.evaluate(index, now);
        }
    }
}
