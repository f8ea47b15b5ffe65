//! The level that each rule wants to keep an output at, and which of them a person would override.

use std::time::Duration;

use super::super::rule::Action;
use super::Engine;
use super::firing::{Phase, Running};
use crate::base::duration::show;
use crate::base::text::shorten;
use crate::devices::{Device, Grant};

/// The longest that a kept level gives way to a person. A heater that was switched off at noon is back before night.
pub(super) const OVERRIDE: Duration = Duration::from_secs(3600);

/// Why a level is kept. The greater wins, and among equals the higher level.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Otherwise,
    Then,
    /// A rule that keeps the safe state does not know yet whether it must. It bars other rules, and orders nothing.
    Doubt,
    Safe,
}

pub(super) fn claim(running: &Running, device: &Device) -> Option<(Rank, u8)> {
    let kept = |actions: &[Action]| {
        actions.iter().filter_map(Action::change).find(|change| change.device == device.index)?.keeps
    };
    match (running.phase, kept(&running.rule.then)) {
        (Phase::Active | Phase::Cooling | Phase::Blind, Some(level)) if level == device.safe => {
            Some((Rank::Safe, level))
        }
        (Phase::Starting(_), Some(level)) if level == device.safe => Some((Rank::Doubt, level)),
        (Phase::Active, level) => Some((Rank::Then, level?)),
        (Phase::Idle | Phase::Cooling, then) => {
            // Going from one running level to another is no switching on, so no cooldown holds it back.
            let stays_on = !running.barred && then.is_some_and(|level| level != device.safe);
            let level = kept(&running.rule.otherwise)?;
            (running.in_else || stays_on || level == device.safe).then_some((Rank::Otherwise, level))
        }
        _ => None,
    }
}

/// The level that the rules keep an output at, and the rules that decide it.
pub struct Keeper {
    level: u8,
    rules: String,
    /// The ids of those that keep the safe state.
    pub guards: Vec<String>,
}

impl Keeper {
    /// Like `rule 2 (when …) for 1h`, if it has to give way to a person's `grant`.
    pub fn yielding_to(&self, grant: Grant) -> Option<String> {
        let (level, span) = match grant {
            Grant::Held { level, limit } => (level, limit.unwrap_or(OVERRIDE).min(OVERRIDE)),
            Grant::Timed { level, hold, .. } => (level, hold),
            _ => return None,
        };
        (level != self.level).then(|| format!("{} for {}", self.rules, show(span)))
    }
}

impl Engine {
    pub fn keeper_of(&self, id: &str) -> Option<Keeper> {
        let device = self.devices.by_id(id)?;
        let setters = self.outputs.get(device.index)?.setters.iter().filter_map(|&index| self.rules.get(index));
        let claims = setters.filter_map(|running| Some((claim(running, device)?, running)));
        let (rank, level) = claims.clone().map(|(claim, _)| claim).max().filter(|(rank, _)| *rank != Rank::Doubt)?;
        let (mut names, mut guards) = (Vec::new(), Vec::new());
        for (_, Running { id, rule, .. }) in claims.filter(|(claim, _)| *claim == (rank, level)) {
            names.push(format!("rule {id} ({})", shorten(&rule.text, 120)));
            guards.extend((rank == Rank::Safe).then(|| id.clone()));
        }
        Some(Keeper { level, rules: names.join(" and "), guards })
    }

    /// The rule that keeps this output in its safe state, or does not know yet whether it must.
    pub fn guard_of(&self, id: &str) -> Option<String> {
        let device = self.devices.by_id(id)?;
        let mut setters = self.outputs.get(device.index)?.setters.iter().filter_map(|&index| self.rules.get(index));
        let guard = setters.find(|running| claim(running, device).is_some_and(|(rank, _)| rank >= Rank::Doubt))?;
        Some(format!("rule {} ({})", guard.id, guard.rule.text))
    }
}
