//! From what all the rules want of an output, and what a person has done to it, to the next order.

use std::time::Duration;

use super::super::rule::Enforcement;
use super::claims::{Rank, claim};
use super::firing::{Phase, RunningRule};
use super::owed::Owed;
use super::{Engine, EngineAction, RuleOrder};
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::devices::{
    Device, Grant, ManualChange, OVERRIDE, Order, OrderSource, OutputView, Refusal, Setting,
};
use crate::events::Event;
use crate::events::News;
use crate::messages::Words;
use crate::messages::devices::describe_grant;

/// Before an order that the hardware failed is tried again.
const AFTER_A_FAULT: Duration = Duration::from_secs(30);
const BETWEEN_COMPLAINTS: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Output {
    /// The rules that can set it.
    pub setters: Vec<usize>,
    pub wake: Option<Moment>,
    /// What stands in the way now, for `rule list`.
    pub obstacle: Option<String>,
    kept: Option<(Rank, u8)>,
    /// The rules that keep it in its safe state.
    guards: Vec<String>,
    /// When `kept` last changed, or a guard was added. What a person did before that no longer counts.
    since: Moment,
    /// An order is due even if the level is right, to end a timer. With nothing kept, it is for the safe state.
    due: bool,
    /// That order is not bound by `min_on`.
    urgent: bool,
    /// The rule behind it, and its words.
    by: (String, String),
    ordered: Option<Moment>,
    pub owed: Vec<Owed>,
    /// The latest change that a rule made once. A kept level gives way to it as to a person's.
    run: Option<(String, ManualChange)>,
    not_before: Option<Moment>,
    quiet_until: Option<Moment>,
}

impl Output {
    pub fn is_in_use(&self) -> bool {
        !self.setters.is_empty() || self.due || self.kept.is_some()
    }

    pub fn start_afresh(&mut self, now: Moment) {
        (self.since, self.run, self.quiet_until) = (now, None, None);
    }

    fn wake_at(&mut self, at: Moment) {
        self.wake = Some(self.wake.map_or(at, |wake| wake.min(at)));
    }

    /// Ends the run that `rule` began, or the level that it set for good, if that is still going or paused.
    fn end_run(&mut self, rule: &str, now: Moment) -> bool {
        let ended = self
            .run
            .take_if(|(by, run)| by == rule && run.until.is_none_or(|until| until > now));
        ended
            .map(|(_, run)| (self.due, self.since) = (true, run.at))
            .is_some()
    }

    /// Until when a kept level, or the return to the safe state, gives way.
    fn gives_way(&mut self, device: &Device, sight: &OutputView, now: Moment) -> Option<Moment> {
        let person = sight
            .manual_change
            .filter(|touch| self.ordered.is_none_or(|ordered| touch.at > ordered));
        let own = self
            .run
            .as_ref()
            .map(|(_, run)| *run)
            .filter(|run| person.is_none_or(|touch| touch.at <= run.at));
        let touch = own.or(person)?;
        let end = if touch.at > self.since || own.is_some() && touch.at == self.since {
            self.due &= self.kept.is_some();
            touch.until.unwrap_or(touch.at + OVERRIDE)
        } else {
            // A timed run that began earlier is left to end, unless a rule has a reason of its own to step in.
            let agrees = |level| own.is_none() && sight.level == Some(level);
            let is_mild = !self.urgent
                && self
                    .kept
                    .is_none_or(|(rank, level)| rank == Rank::Otherwise || agrees(level));
            touch
                .until
                .filter(|_| is_mild && sight.level != Some(device.safe))?
        };
        Some(end).filter(|end| *end > now)
    }
}

impl Engine {
    /// A rule that was in the phase `before` is barred, or `has_turned` to wanting something else.
    pub(super) fn follow(&mut self, index: usize, before: Phase, has_turned: bool, now: Moment) {
        let Some(running) = self.rules.get(index) else {
            return;
        };
        let (rule, id, phase) = (running.rule.clone(), running.id.clone(), running.phase);
        let barred = running.barred;
        let is_blinded = phase == Phase::Blind && before != Phase::Blind;
        let turn = if phase == Phase::Blind {
            ", held"
        } else {
            ", which ended"
        };
        for change in rule.changes() {
            let (Some(output), Some(device)) = (
                self.outputs.get_mut(change.device),
                self.devices.get(change.device),
            ) else {
                continue;
            };
            if !matches!(phase, Phase::Active | Phase::Cooling) {
                output.owed.retain(|owed| {
                    owed.rule != id || owed.expires.is_some() && !barred && !is_blinded
                });
            }
            // A pulse is safe already, and "off" could press it.
            let is_cut =
                !device.kind.is_momentary() && (barred && output.end_run(&id, now) || is_blinded);
            if is_cut && is_blinded {
                (output.due, output.since, output.run) = (true, now, None);
            }
            let was_kept = before == Phase::Active
                || barred && output.kept.is_some_and(|(_, at)| at != device.safe);
            let is_leaving = has_turned && was_kept && change.keeps.is_some();
            if is_cut || is_leaving && output.by.0 == id {
                output.by = (
                    id.clone(),
                    self.rules
                        .get(index)
                        .map(|running| running.why(turn))
                        .unwrap_or_default(),
                );
                output.urgent = is_cut || barred;
            }
            if is_cut || has_turned {
                self.unsettle(change.device, phase != Phase::Active);
            }
        }
    }

    /// A rule has gone. It is called while the outputs are still in the order that the rule knew.
    pub(super) fn abandon(&mut self, gone: &RunningRule, now: Moment) {
        for change in gone.rule.changes() {
            let Some(output) = self.outputs.get_mut(change.device) else {
                continue;
            };
            output.owed.retain(|owed| owed.rule != gone.id);
            if output.end_run(&gone.id, now) || output.kept.is_some() && output.by.0 == gone.id {
                (output.by, output.urgent) =
                    ((gone.id.clone(), gone.why(", which was removed")), true);
            }
        }
    }

    pub(super) fn settle(&mut self, device: &Device, sight: OutputView, now: Moment) {
        let Some(output) = self.outputs.get_mut(device.index) else {
            return;
        };
        let setters = output
            .setters
            .iter()
            .filter_map(|&index| self.rules.get(index));
        let claims = setters.filter_map(|running| Some((claim(running, device)?, running)));
        let guards = claims.clone().filter(|((rank, _), _)| *rank == Rank::Safe);
        // Whoever overrode the low-water rule has not agreed to overheating too.
        let newcomer = guards
            .clone()
            .rfind(|(_, running)| !output.guards.contains(&running.id));
        output.guards = guards.map(|(_, running)| running.id.clone()).collect();
        let strongest = newcomer.or_else(|| claims.max_by_key(|(claim, _)| *claim));
        let rank = strongest.map(|((rank, _), _)| rank);
        let strongest = strongest.filter(|_| rank != Some(Rank::Doubt));
        let kept = strongest.map(|(claim, _)| claim);
        if let Some((_, running)) =
            strongest.filter(|(_, running)| kept != output.kept || running.id != output.by.0)
        {
            let turn = if running.phase == Phase::Blind {
                ", held"
            } else {
                ""
            };
            output.by = (running.id.clone(), running.why(turn));
            output.urgent &= kept.is_some_and(|(_, level)| level == device.safe);
        }
        if kept != output.kept || newcomer.is_some() {
            // What was only held at its safe state has nothing to go back from.
            output.due = output.due
                || kept.is_some()
                || output.kept.is_some_and(|(_, level)| level != device.safe);
            (output.kept, output.since) = (kept, now);
        }
        output
            .owed
            .retain(|owed| owed.expires.is_none_or(|expires| expires > now));
        (output.wake, output.obstacle) = (None, None);
        let wanted = kept.map_or(device.safe, |(_, level)| level);
        let is_elsewhere = sight.level != Some(wanted);
        // The gate ends a run that has overridden one of its own rules, when that is due.
        let is_overridden = sight.is_overridden
            && strongest.is_some_and(|((rank, _), by)| {
                rank == Rank::Safe && by.rule.enforcement != Enforcement::YieldingInEngine
            });
        let is_wrong = !is_overridden
            && (kept.is_some() && is_elsewhere
                || output.due && (is_elsewhere || sight.timer.is_some()));
        let barred = rank >= Some(Rank::Doubt);
        // What an edge asks for is done or refused now. Only a return to the safe state goes ahead of it.
        let returns_to_safety = is_wrong && wanted == device.safe && sight.level.is_some();
        if !returns_to_safety && output.owed.iter().any(|owed| owed.expires.is_some()) {
            return self.pay(device, sight, barred, now);
        }
        // An output that returns is observed, and brings us back here.
        if sight.level.is_none() {
            return output.obstacle = Some(format!("{} is unknown", device.id));
        }
        output.due &= is_wrong;
        output.urgent &= is_wrong;
        if let Some(at) = output
            .not_before
            .filter(|at| *at > now && !returns_to_safety)
        {
            output.obstacle = Some(format!(
                "{} failed, and is tried again in {}",
                device.id,
                show(at.since(now))
            ));
            return output.wake_at(at);
        }
        let hushed = strongest
            .and_then(|(_, by)| by.hushed_until)
            .filter(|end| *end > now && wanted != device.safe);
        if is_wrong && let Some(end) = output.gives_way(device, &sight, now).or(hushed) {
            output.obstacle = Some(format!(
                "{} was set otherwise, for {} more at most",
                device.id,
                show(end.since(now))
            ));
            output.wake_at(end);
        } else if is_wrong && (output.due || kept.is_some()) {
            let order = Order::new(
                Setting::Level(wanted),
                None,
                now,
                OrderSource::Rule {
                    urgent: output.urgent,
                },
            );
            let after_saving = wanted != device.safe
                && strongest.is_some_and(|(_, by)| by.rule.cooldown.is_some());
            let (rule, why) = output.by.clone();
            let job = RuleOrder {
                device: device.index,
                order,
                rule,
                why,
                after_saving,
                is_owed: false,
            };
            return self.actions_due.push_back(EngineAction::Set(job));
        }
        self.pay(device, sight, barred, now);
    }

    pub fn outcome(&mut self, job: RuleOrder, result: Result<Grant, Refusal>, now: Moment) {
        let devices = self.devices.clone();
        let (Some(output), Some(device)) =
            (self.outputs.get_mut(job.device), devices.get(job.device))
        else {
            return;
        };
        let (rule, id) = (job.rule.clone(), Some(device.id.clone()));
        let refusal = match result {
            Ok(grant) => {
                let text = format!(
                    "{}: {} (rule {rule})",
                    device.title(),
                    describe_grant(device, grant)
                );
                self.actions_due.push_back(EngineAction::Tell(Event::Rule {
                    rule: rule.clone(),
                    device: id,
                    channel: None,
                    news: News::Text(text),
                }));
                if job.is_owed {
                    // A hold is the gate's to keep, and no run of the rule's.
                    if !matches!(grant, Grant::Held { .. }) {
                        output.run = Some((
                            rule,
                            ManualChange {
                                at: now,
                                until: grant.length().map(|length| now + length),
                            },
                        ));
                    }
                    return self.paid(&job, now);
                }
                (output.due, output.urgent, output.ordered, output.run) =
                    (false, false, Some(now), None);
                return self.unsettle(job.device, false);
            }
            Err(refusal) => refusal,
        };
        let reason = format!("{}: {}", device.title(), refusal.words());
        // An edge waits only for a gap that is known to end in time. Any other obstacle may go at a moment when nobody
        // expects the output to move.
        let expires = output
            .owed
            .iter()
            .find(|owed| job.is_owed && owed.rule == rule)
            .and_then(|owed| owed.expires);
        let gap = refusal.wait().filter(|_| {
            matches!(
                refusal,
                Refusal::DeadTime { .. } | Refusal::TooSoonOff { .. }
            )
        });
        let is_dropped = expires.is_some_and(|expires| gap.is_none_or(|gap| now + gap >= expires));
        if !is_dropped && output.quiet_until.is_none_or(|until| until <= now) {
            output.quiet_until = Some(now + BETWEEN_COMPLAINTS);
            self.actions_due
                .push_back(EngineAction::Tell(Event::Refused {
                    device: id,
                    news: News::Text(format!("{reason} (rule {rule})")),
                }));
        }
        output.obstacle = Some(reason.clone());
        let has_failed = matches!(refusal, Refusal::Hardware(_) | Refusal::Unconfirmed(_));
        output.not_before = has_failed.then_some(now + AFTER_A_FAULT);
        let soon = matches!(refusal, Refusal::Overtaken | Refusal::Removed)
            .then_some(Duration::from_secs(1));
        // Any other refusal ends with an event: an output or its guards that change, or a resume.
        if let Some(at) = refusal
            .wait()
            .or(soon)
            .map(|wait| now + wait.max(Duration::from_millis(1)))
            .or(output.not_before)
        {
            output.wake_at(at);
        }
        if is_dropped {
            self.drop_edge(&job, reason);
        }
        // What may have happened is never tried again.
        let may_be_done = matches!(refusal, Refusal::Unconfirmed(_) | Refusal::StillPressed);
        if job.is_owed && (may_be_done || has_failed && device.kind.is_momentary()) {
            return self.paid(&job, now);
        }
        if job.is_owed && job.after_saving {
            let fired = self
                .rules
                .iter()
                .find(|running| running.id == rule)
                .and_then(|running| running.fired);
            self.actions_due
                .push_back(EngineAction::Remember { rule, fired });
        }
    }
}
