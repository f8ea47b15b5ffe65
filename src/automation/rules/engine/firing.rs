//! One rule's life: when it begins, fires, repeats and ends, and what becomes of it when it is blind or spins.

use std::sync::Arc;
use std::time::Duration;

use super::super::rule::{BETWEEN_QUESTIONS, Rule, RuleAction};
use super::{Engine, EngineAction};
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::devices::OVERRIDE;
use crate::devices::condition::{Evaluation, GRACE, PartMemory, Truth};
use crate::events::AlertCause;
use crate::events::Event;
use crate::events::News;

/// A rule that reads an output or sends something can set itself off. It may begin this often within [`BURST`].
const MOST_IN_A_BURST: u32 = 10;
const BURST: Duration = Duration::from_secs(10);
/// Each further pause is twice as long, up to 64 times this.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const FORGIVEN_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// It has never known enough, and is given until then.
    Starting(Moment),
    Idle,
    /// Its condition holds, but its cooldown runs. Only what it asks of the safe state is done.
    Cooling,
    Active,
    /// It cannot tell whether its condition holds, or it is paused.
    Blind,
}

/// Why a rule is looked at again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReviewCause {
    /// Time has passed, or the rules have changed.
    None,
    Value,
    /// An output that it reads was made safe: by a stop, a hold, `safe` or "everything off".
    MadeSafe,
}

pub(super) struct RunningRule {
    pub id: String,
    pub rule: Arc<Rule>,
    pub needs_calendar: bool,
    pub phase: Phase,
    pub wake: Option<Moment>,
    pub fired: Option<Moment>,
    /// Its `unless` holds, or might.
    pub barred: bool,
    /// Its `else` may switch on.
    pub in_else: bool,
    /// Until then it starts no output, since making safe may be all that has set it off.
    pub hushed_until: Option<Moment>,
    /// When its `else` last began. The cooldown spaces this apart from its firings.
    else_began: Option<Moment>,
    cells: Vec<PartMemory>,
    /// It has fired since its condition was last false. Blindness and restarts do not clear this.
    served: bool,
    /// When its latest burst began, and its length.
    burst: (Moment, u32),
    /// The end of its latest pause, and how many it has had in a row.
    pause: Option<(Moment, u32)>,
}

impl RunningRule {
    pub fn new(id: String, rule: Arc<Rule>, fired: Option<Moment>, now: Moment) -> Self {
        let (needs_calendar, phase) = (rule.needs_calendar(), Phase::Starting(now + GRACE));
        let served = fired
            .zip(rule.remembers_for())
            .is_some_and(|(fired, span)| fired + span > now);
        let (wake, cells, pause, barred, in_else, hushed_until) = Default::default();
        // Only firings are saved, so after a restart the last one stands in.
        let (else_began, burst) = (fired, (now, 0));
        Self {
            id,
            rule,
            needs_calendar,
            phase,
            wake,
            fired,
            barred,
            in_else,
            hushed_until,
            else_began,
            cells,
            served,
            burst,
            pause,
        }
    }

    /// The same text, read against new devices.
    pub fn with(self, rule: Arc<Rule>) -> Self {
        Self {
            needs_calendar: rule.needs_calendar(),
            rule,
            ..self
        }
    }

    /// Completes "changed by ...".
    pub fn why(&self, turn: &str) -> String {
        format!("rule {}{turn}: {}", self.id, self.rule.text)
    }

    fn paused_until(&self, now: Moment) -> Option<Moment> {
        self.pause.map(|(end, _)| end).filter(|end| *end > now)
    }

    /// The end of the wait before it may begin, if that lies ahead.
    fn cooling_until(&self, now: Moment) -> Option<Moment> {
        let gap = self
            .rule
            .cooldown
            .or(self.rule.asks().then_some(BETWEEN_QUESTIONS));
        Some(self.fired? + gap?).filter(|end| *end > now)
    }

    /// Begins or ends its `else`. Gives the end of the cooldown, if that holds it back.
    fn follow_else(&mut self, now: Moment) -> Option<Moment> {
        let has_level = self
            .rule
            .otherwise
            .iter()
            .any(|action| action.change().is_some());
        let is_due = has_level && self.phase == Phase::Idle && !self.barred;
        let end = self
            .else_began
            .zip(self.rule.cooldown)
            .map(|(began, gap)| began + gap);
        let end = end.filter(|end| is_due && !self.in_else && *end > now);
        if is_due && !self.in_else && end.is_none() {
            self.else_began = Some(now);
        }
        self.in_else = is_due && end.is_none();
        end
    }

    pub fn describe(&self, obstacle: Option<String>, now: Moment) -> String {
        let within = |end: Moment| show(end.since(now));
        let again = self
            .fired
            .zip(self.rule.repeats_after())
            .map(|(fired, gap)| fired + gap)
            .filter(|at| *at > now);
        match (
            self.phase,
            self.paused_until(now),
            self.cooling_until(now),
            obstacle,
        ) {
            (_, Some(end), ..) => format!("paused for {}, since it was spinning", within(end)),
            (Phase::Starting(_) | Phase::Blind, ..) => {
                "held, since something that it reads is unknown".into()
            }
            (Phase::Idle | Phase::Cooling, _, Some(end), _) => {
                format!("cooling down for {}", within(end))
            }
            (Phase::Idle | Phase::Cooling, ..) => "watching".into(),
            (Phase::Active, .., Some(obstacle)) => format!("waiting: {obstacle}"),
            (Phase::Active, ..) => again.map_or("active".into(), |at| {
                format!("active; again in {}", within(at))
            }),
        }
    }
}

impl Engine {
    /// The firing that was placed at `assumed` is now known to lie further back.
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
        self.evaluate_after(ReviewCause::None, index, now);
    }

    pub(super) fn evaluate_after(&mut self, cause: ReviewCause, index: usize, now: Moment) {
        let Some(running) = self.rules.get_mut(index) else {
            return;
        };
        let (rule, before) = (running.rule.clone(), running.phase);
        let mut pass = Evaluation {
            values: &self.values,
            day: self.day,
            now,
            cells: &mut running.cells,
            next_cell: 0,
            wake: None,
        };
        let when = pass.judge(&rule.when);
        let allowed = rule
            .unless
            .as_ref()
            .map_or(Truth::True, |unless| !pass.judge(unless));
        running.wake = pass.wake;
        let (was_barred, was_in_else, barred) =
            (running.barred, running.in_else, allowed != Truth::True);
        running.barred = barred;
        let truth = if running.paused_until(now).is_some() {
            Truth::Unknown
        } else {
            when.min(allowed)
        };
        let has_flipped =
            (truth >= Truth::Lingering) != matches!(before, Phase::Active | Phase::Cooling);
        running.hushed_until = match cause {
            ReviewCause::MadeSafe => Some(now + OVERRIDE),
            ReviewCause::Value if has_flipped => None,
            _ => running.hushed_until.filter(|end| *end > now),
        };
        let mut wake = running.paused_until(now);
        match (truth, before) {
            (Truth::Unknown, Phase::Starting(end)) if end > now => wake = Some(end),
            (Truth::Unknown, _) => running.phase = Phase::Blind,
            (Truth::False, _) => {
                (running.phase, running.served) =
                    (Phase::Idle, running.served && when != Truth::False)
            }
            (Truth::Lingering, Phase::Active | Phase::Cooling) => {}
            (Truth::Lingering, _) => running.phase = Phase::Idle,
            (Truth::True, _) => wake = self.go_on(index, now),
        }
        let Some(running) = self.rules.get_mut(index) else {
            return;
        };
        if rule.when.is_edge() && matches!(running.phase, Phase::Active | Phase::Cooling) {
            (running.phase, running.served) = (Phase::Idle, false);
        }
        running.hushed_until.take_if(|_| rule.when.is_edge());
        running.wake = [
            running.wake,
            wake,
            running.hushed_until,
            running.follow_else(now),
        ]
        .into_iter()
        .flatten()
        .min();
        let after = running.phase;
        let has_turned = after != before || barred != was_barred || running.in_else != was_in_else;
        if (before, after) == (Phase::Active, Phase::Idle) && !barred {
            self.send(index, &rule.otherwise);
        }
        // A run outlasts the condition that began it, but not a bar, nor doubt about one.
        if has_turned || barred {
            self.follow(index, before, has_turned, now);
        }
    }

    /// Its condition is true. Gives when to look again.
    fn go_on(&mut self, index: usize, now: Moment) -> Option<Moment> {
        let is_owing = self.is_owing(index);
        let running = self.rules.get_mut(index)?;
        let rule = running.rule.clone();
        let begins = running.phase != Phase::Active;
        if begins && let Some(end) = running.cooling_until(now) {
            let is_new = std::mem::replace(&mut running.phase, Phase::Cooling) != Phase::Cooling;
            // No cooldown delays the safe state, so none keeps that from looping either.
            if is_new
                && rule
                    .then
                    .iter()
                    .filter_map(RuleAction::change)
                    .any(|change| change.is_safe(&self.devices))
            {
                if self.reads_an_output(&rule)
                    && let Some(end) = self.check_for_spin(index, now)
                {
                    return Some(end);
                }
                self.owe(index, true, now);
            }
            return Some(end).filter(|_| !rule.when.is_edge());
        }
        if begins && let Some(end) = self.check_for_spin(index, now) {
            return Some(end);
        }
        let running = self.rules.get_mut(index)?;
        running.phase = Phase::Active;
        let again = |running: &RunningRule| {
            rule.repeats_after()
                .map(|gap| running.fired.map_or(now, |fired| fired + gap))
        };
        let is_new = begins && (!running.served || rule.cooldown.is_some() || rule.when.is_edge());
        if is_new || !is_owing && again(running).is_some_and(|at| at <= now) {
            running.served = true;
            self.fire(index, now);
        }
        // What is still owed will set the time when it is done.
        again(self.rules.get(index)?).filter(|at| *at > now)
    }

    fn reads_an_output(&self, rule: &Rule) -> bool {
        rule.reads().iter().any(|device| {
            self.devices
                .get(*device)
                .is_some_and(|device| device.kind.is_output())
        })
    }

    /// Gives the end of its pause, if it has earned one.
    fn check_for_spin(&mut self, index: usize, now: Moment) -> Option<Moment> {
        let rule = self.rules.get(index)?.rule.clone();
        let can_spin = || {
            self.reads_an_output(&rule) || rule.actions().any(|action| action.change().is_none())
        };
        let running = self.rules.get(index)?;
        let (start, count) = Some(running.burst)
            .filter(|(start, _)| now < *start + BURST)
            .unwrap_or((now, 0));
        let spins = count >= MOST_IN_A_BURST && can_spin();
        let running = self.rules.get_mut(index)?;
        running.burst = (start, count.saturating_add(1));
        if !spins {
            return None;
        }
        let earlier = running
            .pause
            .filter(|(end, _)| now < *end + FORGIVEN_AFTER)
            .map_or(0, |(_, pauses)| pauses);
        let length = FIRST_PAUSE * (1 << earlier.min(6));
        (running.phase, running.pause) = (
            Phase::Blind,
            Some((now + length, earlier.saturating_add(1))),
        );
        let text = format!(
            "Rule {} fired {MOST_IN_A_BURST} times in {}, so it is paused for {}, with its outputs safe; look for a \
             loop with `pinward rule list`, or give it a cooldown",
            running.id,
            show(BURST),
            show(length)
        );
        self.actions_due.push_back(EngineAction::Tell(Event::Alert {
            cause: AlertCause::RuleLoop,
            device: None,
            news: News::Text(text),
        }));
        Some(now + length)
    }

    fn fire(&mut self, index: usize, now: Moment) {
        let Some(rule) = self.rules.get(index).map(|running| running.rule.clone()) else {
            return;
        };
        // A run that is refused uses up no cooldown, unless the rule has done something else.
        if rule
            .then
            .iter()
            .any(|action| action.change().is_none_or(|change| change.keeps.is_some()))
        {
            self.mark_fired(index, now);
        }
        self.owe(index, false, now);
        self.send(index, &rule.then);
    }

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

    fn send(&mut self, index: usize, actions: &[RuleAction]) {
        let Some(rule) = self.rules.get(index).map(|running| running.id.clone()) else {
            return;
        };
        for action in actions {
            let rule = rule.clone();
            self.actions_due.push_back(match action {
                RuleAction::Set(_) => continue,
                RuleAction::Notify(None, text) => EngineAction::Tell(Event::Alert {
                    cause: AlertCause::Rule,
                    device: None,
                    news: News::Text(self.fill(text)),
                }),
                RuleAction::Notify(channel, text) => EngineAction::Tell(Event::Rule {
                    rule,
                    device: None,
                    channel: *channel,
                    news: News::Text(self.fill(text)),
                }),
                RuleAction::Publish(topic, payload) => EngineAction::Tell(Event::Publish {
                    topic: topic.clone(),
                    payload: self.fill(payload),
                }),
                RuleAction::Ask(text) => EngineAction::Ask {
                    rule,
                    text: self.fill(text),
                },
            });
        }
    }

    /// Puts each device's value where `text` has its id in braces.
    fn fill(&self, text: &str) -> String {
        self.devices
            .iter()
            .zip(&self.values)
            .fold(text.into(), |text, (device, value)| {
                text.replace(
                    &format!("{{{}}}", device.id),
                    &value.map_or("unknown".into(), |value| value.to_string()),
                )
            })
    }
}
