//! The level that each rule wants to keep an output at, and which of them a person would override.

use super::super::rule::Enforcement;
use super::super::rule::RuleAction;
use super::Engine;
use super::firing::{Phase, RunningRule};
use crate::devices::{BarringRule, Device};

/// Why a level is kept. The greater wins, and among equals the higher level.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Otherwise,
    Then,
    /// A rule that keeps the safe state does not know yet whether it must. It bars other rules, and orders nothing.
    Doubt,
    Safe,
}

pub(super) fn claim(running: &RunningRule, device: &Device) -> Option<(Rank, u8)> {
    let kept = |actions: &[RuleAction]| {
        actions
            .iter()
            .filter_map(RuleAction::change)
            .find(|change| change.device == device.index)?
            .keeps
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
            (running.in_else || stays_on || level == device.safe)
                .then_some((Rank::Otherwise, level))
        }
        _ => None,
    }
}

/// The level that the rules keep an output at, and the rules that decide it.
pub struct KeptLevel {
    pub level: u8,
    pub rules: Vec<BarringRule>,
}

impl Engine {
    pub fn keeper_of(&self, id: &str) -> Option<KeptLevel> {
        let device = self.devices.by_id(id)?;
        let setters = self
            .outputs
            .get(device.index)?
            .setters
            .iter()
            .filter_map(|&index| self.rules.get(index));
        let claims = setters.filter_map(|running| Some((claim(running, device)?, running)));
        let (rank, level) = claims
            .clone()
            .map(|(claim, _)| claim)
            .max()
            .filter(|(rank, _)| *rank != Rank::Doubt)?;
        let deciding = claims.filter(|(claim, _)| *claim == (rank, level));
        let rules = deciding
            .map(|(_, running)| BarringRule::new(&running.id, &running.rule.text, false))
            .collect();
        Some(KeptLevel { level, rules })
    }

    /// A rule that keeps this output in its safe state, or may have to, and that the gate does not enforce itself.
    pub fn guard_of(&self, id: &str) -> Option<String> {
        let device = self.devices.by_id(id)?;
        let mut setters = self
            .outputs
            .get(device.index)?
            .setters
            .iter()
            .filter_map(|&index| self.rules.get(index));
        let bars = |running: &RunningRule| {
            claim(running, device).is_some_and(|(rank, _)| rank >= Rank::Doubt)
        };
        let guard = setters.find(|running| {
            running.rule.enforcement == Enforcement::YieldingInEngine && bars(running)
        })?;
        Some(format!("rule {} ({})", guard.id, guard.rule.text))
    }
}
