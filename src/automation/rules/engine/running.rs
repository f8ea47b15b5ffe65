//! What the engine remembers of one rule: its phase, its cooldown, and whether it spins.

use std::sync::Arc;
use std::time::Duration;

use crate::automation::rules::rule::{BETWEEN_QUESTIONS, Rule};
use crate::automation::rules::state::{RuleObstacle, RuleState};
use crate::base::clock::Moment;
use crate::devices::condition::{GRACE, PartMemory};

/// A rule that reads an output or sends something can set itself off. It may begin this often within [`BURST`].
pub const MOST_IN_A_BURST: u32 = 10;
pub const BURST: Duration = Duration::from_secs(10);
/// The first pause of a rule that spins. Each further one is twice as long, up to 64 times this.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
/// A rule that has not spun for this long gets the first pause again.
const FORGIVEN_AFTER: Duration = Duration::from_secs(3600);

/// Where a rule stands with its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RulePhase {
    /// Its condition has not been known yet. If that is still so at this moment, the rule becomes blind.
    Starting(Moment),
    /// Its condition is false.
    Idle,
    /// Its condition holds, but its cooldown runs. Only what it asks of the safe state is done.
    Cooling,
    /// Its condition holds, and it has begun.
    Active,
    /// It cannot tell whether its condition holds, or it is paused.
    Blind,
}

impl RulePhase {
    /// Whether the rule's condition is taken to hold.
    pub fn holds(self) -> bool {
        matches!(self, Self::Active | Self::Cooling)
    }
}

/// A rule in the engine.
pub(super) struct RunningRule {
    pub id: String,
    pub rule: Arc<Rule>,
    pub needs_calendar: bool,
    pub phase: RulePhase,
    /// When it has to be evaluated again, even if no value changes.
    pub wake: Option<Moment>,
    pub fired: Option<Moment>,
    /// Its `unless` holds, or might.
    pub barred: bool,
    /// Whether its `else` is in force, and so may switch something on.
    pub in_else: bool,
    /// Until then it starts no output. An output that it reads was made safe, and that may be all that set it off.
    pub no_start_until: Option<Moment>,
    /// When its `else` last began. The cooldown applies to this and to its firings separately.
    pub else_began: Option<Moment>,
    /// What the parts of its conditions remember, such as which side of a dead band they are on.
    pub memory: Vec<PartMemory>,
    /// It has fired since its condition was last false. Blindness and restarts do not clear this.
    pub has_fired: bool,
    /// When its latest burst began.
    burst_began: Moment,
    /// How often it has begun since then.
    burst_count: u32,
    /// The end of its latest pause.
    pause_end: Option<Moment>,
    /// How many pauses it has had in a row.
    pause_count: u32,
}

impl RunningRule {
    pub fn new(id: String, rule: Arc<Rule>, fired: Option<Moment>, now: Moment) -> Self {
        let remembered = fired.zip(rule.remembers_for());
        Self {
            id,
            needs_calendar: rule.needs_calendar(),
            rule,
            phase: RulePhase::Starting(now + GRACE),
            wake: None,
            fired,
            barred: false,
            in_else: false,
            no_start_until: None,
            // Only firings are saved, so after a restart the last one stands in.
            else_began: fired,
            memory: Vec::new(),
            has_fired: remembered.is_some_and(|(fired, span)| fired + span > now),
            burst_began: now,
            burst_count: 0,
            pause_end: None,
            pause_count: 0,
        }
    }

    /// Keeps the state, and takes `rule`, which is the same text parsed for new devices.
    pub fn with(self, rule: Arc<Rule>) -> Self {
        Self {
            needs_calendar: rule.needs_calendar(),
            rule,
            ..self
        }
    }

    /// The cause that the history stores for this rule's changes. `remark` follows its id, like ", which ended".
    pub fn why(&self, remark: &str) -> String {
        format!("rule {}{remark}: {}", self.id, self.rule.text)
    }

    pub fn paused_until(&self, now: Moment) -> Option<Moment> {
        self.pause_end.filter(|end| *end > now)
    }

    /// The end of the wait before it may begin, if that lies ahead.
    pub fn cooling_until(&self, now: Moment) -> Option<Moment> {
        let gap = self
            .rule
            .cooldown
            .or(self.rule.asks().then_some(BETWEEN_QUESTIONS));
        Some(self.fired? + gap?).filter(|end| *end > now)
    }

    /// When it fires again, if its condition stays true.
    pub fn repeats_at(&self, now: Moment) -> Option<Moment> {
        let gap = self.rule.repeats_after()?;
        Some(self.fired.map_or(now, |fired| fired + gap))
    }

    /// Counts that the rule begins now. True if it has begun too often in this burst.
    pub fn count_beginning(&mut self, now: Moment) -> bool {
        if now >= self.burst_began + BURST {
            self.burst_began = now;
            self.burst_count = 0;
        }
        self.burst_count = self.burst_count.saturating_add(1);
        self.burst_count > MOST_IN_A_BURST
    }

    /// Pauses a rule that spins, and gives the length of the pause.
    pub fn pause(&mut self, now: Moment) -> Duration {
        if self.pause_end.is_none_or(|end| now >= end + FORGIVEN_AFTER) {
            self.pause_count = 0;
        }
        let length = FIRST_PAUSE * (1 << self.pause_count.min(6));
        self.phase = RulePhase::Blind;
        self.pause_end = Some(now + length);
        self.pause_count = self.pause_count.saturating_add(1);
        length
    }

    /// Begins or ends its `else`. Gives the end of the cooldown, if that holds it back.
    pub fn follow_else(&mut self, now: Moment) -> Option<Moment> {
        let has_level = self
            .rule
            .otherwise
            .iter()
            .any(|action| action.change().is_some());
        if !has_level || self.phase != RulePhase::Idle || self.barred {
            self.in_else = false;
        } else if !self.in_else {
            if let (Some(began), Some(cooldown)) = (self.else_began, self.rule.cooldown)
                && began + cooldown > now
            {
                return Some(began + cooldown);
            }
            self.else_began = Some(now);
            self.in_else = true;
        }
        None
    }

    /// `obstacle` is what stands in the way of one of its outputs.
    pub fn state(&self, obstacle: Option<RuleObstacle>, now: Moment) -> RuleState {
        if let Some(end) = self.paused_until(now) {
            return RuleState::Paused(end.since(now));
        }
        match (self.phase, obstacle) {
            (RulePhase::Starting(_) | RulePhase::Blind, _) => RuleState::Held,
            (RulePhase::Idle | RulePhase::Cooling, _) => match self.cooling_until(now) {
                Some(end) => RuleState::CoolingDown(end.since(now)),
                None => RuleState::Watching,
            },
            (RulePhase::Active, Some(obstacle)) => RuleState::Waiting(obstacle),
            (RulePhase::Active, None) => {
                let again = self.repeats_at(now).filter(|at| *at > now);
                RuleState::Active {
                    again_in: again.map(|at| at.since(now)),
                }
            }
        }
    }
}
