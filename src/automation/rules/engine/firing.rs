//! One rule's life: when it begins, fires, repeats and ends, and what becomes of it when it is blind or spins.

use super::running::{BURST, MOST_IN_A_BURST, RulePhase};
use super::{Engine, EngineAction};
use crate::automation::rules::rule::{Rule, RuleAction};
use crate::base::clock::Moment;
use crate::devices::OVERRIDE;
use crate::devices::condition::{Evaluation, Truth};
use crate::events::{AlertCause, Event, News, RuleNews};

/// Why a rule is evaluated again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReviewCause {
    /// Time has passed, or the rules have changed.
    Other,
    /// A device that it reads has a new value.
    Value,
    /// An output that it reads was made safe: by a stop, a hold, `safe` or "everything off".
    MadeSafe,
}

impl Engine {
    /// Moves a rule's last firing back from `assumed` to `fired`. After a restart, the time spent powered off is known
    /// only once the calendar is trusted.
    pub fn backdate(&mut self, id: &str, assumed: Moment, fired: Moment, now: Moment) {
        let mut rules = self.rules.iter_mut().enumerate();
        if let Some((index, running)) =
            rules.find(|(_, running)| running.id == id && running.fired == Some(assumed))
        {
            running.fired = Some(fired.min(assumed));
            if running.else_began == Some(assumed) {
                running.else_began = running.fired;
            }
            self.evaluate(index, now);
        }
    }

    pub(super) fn evaluate(&mut self, index: usize, now: Moment) {
        self.evaluate_after(ReviewCause::Other, index, now);
    }

    /// Judges the rule's conditions, moves it to its new phase, and does what follows from that.
    pub(super) fn evaluate_after(&mut self, cause: ReviewCause, index: usize, now: Moment) {
        let Some(running) = self.rules.get_mut(index) else {
            return;
        };
        let rule = running.rule.clone();
        let before = running.phase;
        let was_barred = running.barred;
        let was_in_else = running.in_else;

        let mut pass = Evaluation {
            values: &self.values,
            day: self.day,
            past: &self.past,
            now,
            cells: &mut running.memory,
            next_cell: 0,
            wake: None,
        };
        let when = pass.judge(&rule.when);
        let allowed = match &rule.unless {
            Some(unless) => !pass.judge(unless),
            None => Truth::True,
        };
        running.wake = pass.wake;
        let barred = allowed != Truth::True;
        running.barred = barred;
        let paused_until = running.paused_until(now);
        let truth = if paused_until.is_some() {
            Truth::Unknown
        } else {
            when.min(allowed)
        };

        let has_flipped = (truth >= Truth::Lingering) != before.holds();
        running.no_start_until = match cause {
            ReviewCause::MadeSafe => Some(now + OVERRIDE),
            ReviewCause::Value if has_flipped => None,
            _ => running.no_start_until.filter(|end| *end > now),
        };
        let mut wake = paused_until;
        match (truth, before) {
            (Truth::Unknown, RulePhase::Starting(end)) if end > now => wake = Some(end),
            (Truth::Unknown, _) => running.phase = RulePhase::Blind,
            (Truth::False, _) => {
                running.phase = RulePhase::Idle;
                // If only its `unless` has stopped it, it does not fire anew when that ends.
                if when == Truth::False {
                    running.has_fired = false;
                }
            }
            // Within the dead band, a rule goes on but does not begin.
            (Truth::Lingering, RulePhase::Active | RulePhase::Cooling) => {}
            (Truth::Lingering, _) => running.phase = RulePhase::Idle,
            (Truth::True, _) => wake = self.on_condition_true(index, now),
        }

        let Some(running) = self.rules.get_mut(index) else {
            return;
        };
        // An edge is over as soon as it has happened.
        if rule.when.is_edge() {
            running.no_start_until = None;
            if running.phase.holds() {
                running.phase = RulePhase::Idle;
                running.has_fired = false;
            }
        }
        let else_wake = running.follow_else(now);
        let wakes = [running.wake, wake, running.no_start_until, else_wake];
        running.wake = wakes.into_iter().flatten().min();
        let after = running.phase;
        let has_entered_else = running.in_else && !was_in_else;
        let has_turned = after != before || barred != was_barred || running.in_else != was_in_else;
        if before == RulePhase::Active && after == RulePhase::Idle && !barred {
            self.send_messages(index, &rule.otherwise);
        }
        // A timed run goes on when the condition that began it ends. It stops when the `unless` holds, or might.
        if has_turned || barred {
            self.follow_phase(index, before, has_turned, now);
        }
        // After a restart too, since a door that was on its way has stopped.
        if after == RulePhase::Active && before != after {
            self.queue_controls(index, &rule.then, now);
        } else if has_entered_else {
            self.queue_controls(index, &rule.otherwise, now);
        }
    }

    /// Begins or repeats a rule whose condition is true, as far as its cooldown allows. Gives when to look again.
    fn on_condition_true(&mut self, index: usize, now: Moment) -> Option<Moment> {
        let has_pending = self.has_pending(index);
        let running = self.rules.get_mut(index)?;
        let rule = running.rule.clone();
        let begins = running.phase != RulePhase::Active;
        if begins && let Some(end) = running.cooling_until(now) {
            let was_cooling = running.phase == RulePhase::Cooling;
            running.phase = RulePhase::Cooling;
            let mut changes = rule.then.iter().filter_map(RuleAction::change);
            if !was_cooling && changes.any(|change| change.is_safe(&self.devices)) {
                // No cooldown delays a change to the safe state, so none keeps such a rule from spinning either.
                if rule.reads_an_output(&self.devices)
                    && let Some(end) = self.pause_if_spinning(index, &rule, now)
                {
                    return Some(end);
                }
                self.queue_changes(index, true, now);
            }
            return if rule.when.is_edge() { None } else { Some(end) };
        }
        if begins && let Some(end) = self.pause_if_spinning(index, &rule, now) {
            return Some(end);
        }
        let running = self.rules.get_mut(index)?;
        running.phase = RulePhase::Active;
        let is_new =
            begins && (!running.has_fired || rule.cooldown.is_some() || rule.when.is_edge());
        if is_new || !has_pending && running.repeats_at(now).is_some_and(|at| at <= now) {
            running.has_fired = true;
            self.fire(index, &rule, now);
        }
        // If a change is still pending, the rule is evaluated again when that has been made.
        self.rules
            .get(index)?
            .repeats_at(now)
            .filter(|at| *at > now)
    }

    /// Counts that the rule begins. If it does so too often, it is paused, and this gives the end of the pause.
    fn pause_if_spinning(&mut self, index: usize, rule: &Rule, now: Moment) -> Option<Moment> {
        let running = self.rules.get_mut(index)?;
        if !running.count_beginning(now) {
            return None;
        }
        // A rule that only sets outputs from inputs cannot set itself off, however often it fires.
        let sends = rule.actions().any(|action| action.change().is_none());
        if !sends && !rule.reads_an_output(&self.devices) {
            return None;
        }
        let pause = running.pause(now);
        let news = RuleNews::Spinning {
            rule: running.id.clone(),
            times: MOST_IN_A_BURST,
            within: BURST,
            pause,
        };
        self.emit(Event::Alert {
            cause: AlertCause::RuleLoop,
            device: None,
            news: news.into(),
        });
        Some(now + pause)
    }

    fn fire(&mut self, index: usize, rule: &Rule, now: Moment) {
        // A rule with only one-off changes counts as fired when one is made, so a refused run uses up no cooldown.
        let acts_at_once =
            |action: &RuleAction| action.change().is_none_or(|change| change.keeps.is_some());
        if rule.then.iter().any(acts_at_once) {
            self.mark_fired(index, now);
        }
        self.queue_changes(index, false, now);
        self.send_messages(index, &rule.then);
    }

    /// Starts the rule's cooldown.
    pub(super) fn mark_fired(&mut self, index: usize, now: Moment) {
        let Some(running) = self.rules.get_mut(index) else {
            return;
        };
        running.fired = Some(now);
        if running.rule.remembers_for().is_some() {
            self.actions_due.push_back(EngineAction::Remember {
                rule: running.id.clone(),
                fired: Some(now),
            });
        }
    }

    /// Does those of `actions` that set no output.
    fn send_messages(&mut self, index: usize, actions: &[RuleAction]) {
        let Some(running) = self.rules.get(index) else {
            return;
        };
        for action in actions {
            let due = match action {
                RuleAction::Set(_) => continue,
                RuleAction::Notify(None, text) => EngineAction::Emit(Event::Alert {
                    cause: AlertCause::Rule,
                    device: None,
                    news: News::Text(self.fill_in_values(text)),
                }),
                RuleAction::Notify(channel, text) => EngineAction::Emit(Event::Rule {
                    rule: running.id.clone(),
                    device: None,
                    channel: *channel,
                    news: News::Text(self.fill_in_values(text)),
                }),
                RuleAction::Publish(topic, payload) => EngineAction::Emit(Event::Publish {
                    topic: topic.clone(),
                    payload: self.fill_in_values(payload),
                }),
                RuleAction::Run(routine) => EngineAction::Run {
                    rule: running.id.clone(),
                    routine: routine.clone(),
                },
                RuleAction::Ask(text) => EngineAction::Ask {
                    rule: running.id.clone(),
                    text: self.fill_in_values(text),
                },
            };
            self.actions_due.push_back(due);
        }
    }

    /// Puts each device's value where `text` has its id in braces.
    fn fill_in_values(&self, text: &str) -> String {
        let mut text = text.to_string();
        for (device, value) in self.devices.iter().zip(&self.values) {
            let value = value.map_or("unknown".into(), |value| value.to_string());
            text = text.replace(&format!("{{{}}}", device.id), &value);
        }
        text
    }
}
