//! The level that each rule wants to keep an output at, and which of them a person would override.

use super::Engine;
use super::running::{RulePhase, RunningRule};
use crate::automation::rules::rule::{Enforcement, RuleAction};
use crate::devices::{BarringRule, Device};

/// Why a rule keeps a level, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ClaimRank {
    /// Its `else` says so.
    Otherwise,
    /// Its `then` says so.
    Then,
    /// A rule that keeps the safe state does not know yet whether it must. It bars other rules, and orders nothing.
    Doubt,
    /// It keeps the output in its safe state.
    Safe,
}

/// One rule's wish to keep an output at a level. The greater claim wins: by rank, and among equals the higher level.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub rank: ClaimRank,
    pub level: u8,
}

/// The claim that the rule has on `device` now.
fn claim(running: &RunningRule, device: &Device) -> Option<Claim> {
    let kept = |actions: &[RuleAction]| {
        let mut changes = actions.iter().filter_map(RuleAction::change);
        changes.find(|change| change.device == device.index)?.keeps
    };
    let then = kept(&running.rule.then);
    let keeps_safe = then == Some(device.safe);
    let (rank, level) = match running.phase {
        RulePhase::Active | RulePhase::Cooling | RulePhase::Blind if keeps_safe => {
            (ClaimRank::Safe, device.safe)
        }
        RulePhase::Starting(_) if keeps_safe => (ClaimRank::Doubt, device.safe),
        RulePhase::Active => (ClaimRank::Then, then?),
        RulePhase::Idle | RulePhase::Cooling => {
            // Going from one running level to another is no switching on, so no cooldown holds it back.
            let stays_on = !running.barred && then.is_some() && !keeps_safe;
            let level = kept(&running.rule.otherwise)?;
            if !running.in_else && !stays_on && level != device.safe {
                return None;
            }
            (ClaimRank::Otherwise, level)
        }
        RulePhase::Starting(_) | RulePhase::Blind => return None,
    };
    Some(Claim { rank, level })
}

/// The claims on `device` of the rules with the indices in `setters`.
pub(super) fn claims<'a>(
    rules: &'a [RunningRule],
    setters: &[usize],
    device: &Device,
) -> impl Iterator<Item = (Claim, &'a RunningRule)> + Clone {
    setters.iter().filter_map(move |&index| {
        let running = rules.get(index)?;
        Some((claim(running, device)?, running))
    })
}

/// The level that the rules keep an output at, and the rules that decide it.
pub struct KeptLevel {
    pub level: u8,
    pub rules: Vec<BarringRule>,
}

impl Engine {
    /// The level that the output `id` is kept at now, if any rule keeps it.
    pub fn keeper_of(&self, id: &str) -> Option<KeptLevel> {
        let device = self.devices.by_id(id)?;
        let claims = claims(
            &self.rules,
            &self.outputs.get(device.index)?.setters,
            device,
        );
        let strongest = claims.clone().map(|(claim, _)| claim).max()?;
        if strongest.rank == ClaimRank::Doubt {
            return None;
        }
        let rules = claims
            .filter(|(claim, _)| *claim == strongest)
            .map(|(_, running)| BarringRule::new(&running.id, &running.rule.text, false))
            .collect();
        Some(KeptLevel {
            level: strongest.level,
            rules,
        })
    }

    /// A rule that keeps this output in its safe state, or may have to, and that the gate does not enforce itself.
    pub fn guard_of(&self, id: &str) -> Option<BarringRule> {
        let device = self.devices.by_id(id)?;
        let mut claims = claims(
            &self.rules,
            &self.outputs.get(device.index)?.setters,
            device,
        );
        let (_, guard) = claims.find(|(claim, running)| {
            claim.rank >= ClaimRank::Doubt
                && running.rule.enforcement == Enforcement::YieldingInEngine
        })?;
        Some(BarringRule::new(&guard.id, &guard.rule.text, false))
    }
}
