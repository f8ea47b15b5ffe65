//! What stands against an order that a person can pass, and whether they have knowingly agreed to pass it.

use super::approvals::Agreement;
use crate::devices::{BarringRule, Device, Grant, GuardStatus, OVERRIDE};
use crate::messages::outputs::{OutputProblem, Passing};

/// What the sender has agreed to pass.
pub enum Consent<'a> {
    Nothing,
    /// By `--override` or its like: whichever rules bind the output now.
    Override,
    /// By a yes, and so only what the question named.
    Answer(&'a Agreement),
}

/// The rules and the hold that an order would have to pass.
#[derive(Default)]
pub struct Obstacles {
    pub rules: Vec<BarringRule>,
    /// Those rules keep the safe state, and not just another level.
    pub rules_keep_safe: bool,
    pub guarding: GuardStatus,
}

impl Obstacles {
    pub fn has_hold(&self) -> bool {
        self.guarding.held.is_some() || self.guarding.tripped
    }

    /// What a question about the order names, and a yes therefore covers.
    pub fn agreement(&self) -> Agreement {
        let keeping_safe = self.rules.iter().filter(|_| self.rules_keep_safe);
        Agreement {
            rules: keeping_safe.map(|rule| rule.id.clone()).collect(),
            ends_hold: self.has_hold(),
        }
    }

    /// The ids of the rules that `consent` lets the order pass. It fails if something has come up since the question.
    pub fn passed_by(&self, consent: &Consent) -> Result<Vec<String>, OutputProblem> {
        let needed = self.agreement();
        let agreed = match consent {
            Consent::Nothing => return Ok(Vec::new()),
            Consent::Override => return Ok(needed.rules),
            Consent::Answer(agreed) => agreed,
        };
        if needed.ends_hold && !agreed.ends_hold {
            return Err(OutputProblem::HeldSinceQuestion);
        }
        match needed
            .rules
            .into_iter()
            .find(|id| !agreed.rules.contains(id))
        {
            Some(id) => Err(OutputProblem::RuleSinceQuestion(id)),
            None => Ok(agreed.rules.clone()),
        }
    }

    /// What `grant` does to them. `None` if it leaves the output safe, and so passes nothing.
    pub fn passing(&self, grant: Grant, device: &Device) -> Option<Passing<'_>> {
        let span = match grant {
            Grant::Untimed { limit, .. } => {
                limit.map_or(OVERRIDE, |limit| limit.after.min(OVERRIDE))
            }
            Grant::Timed { length, .. } => length,
            Grant::Pressed => device.duration,
            Grant::Dosed { length, .. } => length.unwrap_or(OVERRIDE),
            Grant::Moving { takes, .. } => takes,
            Grant::Set(setting) if device.is_safe_setting(setting) => return None,
            Grant::Set(_) | Grant::Ramping { .. } => OVERRIDE,
            Grant::Held { .. }
            | Grant::AlreadyThere { .. }
            | Grant::Released
            | Grant::InPlace(_) => return None,
        };
        Some(Passing {
            rules: &self.rules,
            span,
            guarding: &self.guarding,
        })
    }
}
