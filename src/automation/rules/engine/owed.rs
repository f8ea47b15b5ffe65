//! What rules do once: a timed run, a press, or a level that an edge sets. Each is owed until it is ordered or dropped.

use std::time::Duration;

use super::super::rule::{RuleAction, SetAction};
use super::{Engine, EngineAction, RuleOrder};
use crate::base::clock::Moment;
use crate::devices::{Device, Order, OrderSource, OutputView, Setting};
use crate::events::Event;
use crate::events::News;

/// What an edge asks for may wait out a dead time, but a door must not move long after its button was pressed.
const EDGE_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Owed {
    pub rule: String,
    change: SetAction,
    since: Moment,
    /// Only what an edge asks for has an end. The rest is owed for as long as its condition holds.
    pub expires: Option<Moment>,
    /// The safe state, asked for during the cooldown, which it does not prolong.
    in_cooldown: bool,
}

impl Engine {
    pub(super) fn is_owing(&self, index: usize) -> bool {
        let Some(running) = self.rules.get(index) else {
            return false;
        };
        let mut outputs = running
            .rule
            .changes()
            .filter_map(|change| self.outputs.get(change.device));
        outputs.any(|output| output.owed.iter().any(|owed| owed.rule == running.id))
    }

    pub(super) fn owe(&mut self, index: usize, in_cooldown: bool, now: Moment) {
        let Some(running) = self.rules.get(index) else {
            return;
        };
        let (id, rule, only_safe) = (
            running.id.clone(),
            running.rule.clone(),
            in_cooldown || running.hushed_until.is_some(),
        );
        for change in rule
            .then
            .iter()
            .filter_map(RuleAction::change)
            .filter(|change| change.keeps.is_none())
        {
            let is_safe = change.is_safe(&self.devices);
            if only_safe && !is_safe {
                continue;
            }
            // The safe state is not lost to a `min_on` that has to pass first.
            let min_on = self
                .devices
                .get(change.device)
                .and_then(|device| device.limits.min_on)
                .filter(|_| is_safe);
            let expires = rule
                .when
                .is_edge()
                .then_some(now + EDGE_PATIENCE + min_on.unwrap_or_default());
            if let Some(output) = self.outputs.get_mut(change.device) {
                output.owed.retain(|owed| owed.rule != id);
                output.owed.push(Owed {
                    rule: id.clone(),
                    change: *change,
                    since: now,
                    expires,
                    in_cooldown,
                });
            }
            self.unsettle(change.device, change.setting == Setting::Level(0));
        }
    }

    /// Orders what an edge has asked for, or else the oldest change that is owed. While another rule keeps the output
    /// safe, it is `barred`.
    pub(super) fn pay(&mut self, device: &Device, sight: OutputView, barred: bool, now: Moment) {
        let Some(output) = self.outputs.get_mut(device.index) else {
            return;
        };
        let is_safe = |owed: &Owed| owed.change.is_safe(&self.devices);
        let edge = output.owed.iter().find(|owed| owed.expires.is_some());
        let obstacle = || format!("another rule keeps {} in its safe state", device.id);
        let Some(owed) = edge.or_else(|| output.owed.iter().find(|owed| !barred || is_safe(owed)))
        else {
            return output.obstacle = output
                .obstacle
                .take()
                .or(output.owed.first().map(|_| obstacle()));
        };
        let Some(running) = self.rules.iter().find(|running| running.id == owed.rule) else {
            return;
        };
        let order = Order::new(
            owed.change.setting,
            owed.change.hold,
            now,
            OrderSource::Rule { urgent: false },
        );
        let after_saving = !owed.in_cooldown && running.rule.remembers_for().is_some();
        let (rule, why) = (owed.rule.clone(), running.why(""));
        // A short run must not end a longer one: the light that a person switched on stays on when the door opens.
        let is_covered = matches!(order.setting, Setting::Level(level) if level > 0 && sight.level >= Some(level))
            && order
                .length
                .is_some_and(|length| sight.timer.is_none_or(|end| end >= now + length));
        // A run that was waiting for its turn does not get it by everything being made safe.
        let is_called_off = !is_safe(owed)
            && sight.made_safe
            && sight
                .manual_change
                .is_some_and(|touch| touch.at > owed.since);
        let is_barred = barred && !is_safe(owed);
        let job = RuleOrder {
            device: device.index,
            order,
            rule,
            why,
            after_saving,
            is_owed: true,
        };
        if is_covered || is_called_off {
            return self.paid(&job, now);
        }
        if is_barred {
            return self.drop_edge(&job, format!("{}: {}", device.title(), obstacle()));
        }
        if after_saving {
            self.actions_due.push_back(EngineAction::Remember {
                rule: job.rule.clone(),
                fired: Some(now),
            });
        }
        self.actions_due.push_back(EngineAction::Set(job));
    }

    pub(super) fn paid(&mut self, job: &RuleOrder, now: Moment) {
        let Some(output) = self.outputs.get_mut(job.device) else {
            return;
        };
        let in_cooldown = output
            .owed
            .iter()
            .any(|owed| owed.rule == job.rule && owed.in_cooldown);
        output.owed.retain(|owed| owed.rule != job.rule);
        self.unsettle(job.device, false);
        if let Some(index) = self.rules.iter().position(|running| running.id == job.rule) {
            if !in_cooldown {
                self.mark_fired(index, now);
            }
            self.evaluate(index, now);
        }
    }

    /// Gives up what an edge asked for, and says so each time: somebody may be standing at the button.
    pub(super) fn drop_edge(&mut self, job: &RuleOrder, reason: String) {
        self.outputs
            .get_mut(job.device)
            .into_iter()
            .for_each(|output| output.owed.retain(|owed| owed.rule != job.rule));
        let (device, reason) = (
            self.devices.get(job.device),
            format!("{reason} (rule {}, which does not try again)", job.rule),
        );
        self.actions_due
            .push_back(EngineAction::Tell(Event::Refused {
                device: device.map(|device| device.id.clone()),
                news: News::Text(reason),
            }));
        self.unsettle(job.device, false);
    }
}
