//! What stands against an order that a person can pass, and whether they have knowingly agreed to pass it.

use std::time::Duration;

use serde_json::Value as Json;

use crate::base::duration::show;
use crate::devices::{BarringRule, Device, Grant, GuardStatus, OVERRIDE};
use crate::messages::Words;

/// In a request's action: the ids of the rules that its question named, and whether that named a hold.
const OVERRIDES: &str = "overrides";
const ENDS_HOLD: &str = "ends_hold";

pub enum Consent {
    None,
    /// By `--override` or its like: to whichever rules bind the output now.
    Override,
    /// By a yes, and so only to what the question named.
    Answer {
        rules: Vec<String>,
        ends_hold: bool,
    },
}

impl Consent {
    pub fn from_question(action: &Json) -> Self {
        let ids = action[OVERRIDES]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Json::as_str);
        Self::Answer {
            rules: ids.map(String::from).collect(),
            ends_hold: action[ENDS_HOLD] == true,
        }
    }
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

    fn guarding_rules(&self) -> impl Iterator<Item = &String> {
        self.rules
            .iter()
            .filter(|_| self.rules_keep_safe)
            .map(|rule| &rule.id)
    }

    /// The ids of the rules that `consent` covers, or else what has come up since its question.
    pub fn passed_by(&self, consent: &Consent) -> Result<Vec<String>, String> {
        match consent {
            Consent::None => Ok(Vec::new()),
            Consent::Override => Ok(self.guarding_rules().cloned().collect()),
            Consent::Answer {
                ends_hold: false, ..
            } if self.has_hold() => {
                Err("since the question, it has been held; ask again to end that".into())
            }
            Consent::Answer { rules, .. } => {
                match self.guarding_rules().find(|id| !rules.contains(id)) {
                    Some(id) => Err(format!(
                        "since the question, rule {id} keeps it in its safe state; ask again to override that"
                    )),
                    None => Ok(rules.clone()),
                }
            }
        }
    }

    /// Puts into a request's `action` what its question names.
    pub fn note_in(&self, action: &mut Json) {
        if !self.rules.is_empty() {
            action[OVERRIDES] = self.guarding_rules().map(String::as_str).collect();
        }
        if self.has_hold() {
            action[ENDS_HOLD] = true.into();
        }
    }

    /// What `grant` does to them, each like `this overrides rule 2 (when …) for 1h`.
    pub fn effects_of(&self, grant: Grant, device: &Device) -> Vec<String> {
        let span: Option<Duration> = match grant {
            Grant::Untimed { limit, .. } => {
                Some(limit.map_or(OVERRIDE, |limit| limit.after.min(OVERRIDE)))
            }
            Grant::Timed { length, .. } => Some(length),
            Grant::Pressed => Some(device.duration),
            Grant::Held { .. } | Grant::AlreadyThere { .. } | Grant::Released => None,
        };
        let Some(span) = span else { return Vec::new() };
        let names: Vec<String> = self.rules.iter().map(Words::words).collect();
        let effects = [
            (!names.is_empty()).then(|| {
                format!(
                    "this overrides {} for {}, or until the rules want something else",
                    names.join(" and "),
                    show(span)
                )
            }),
            self.guarding
                .held
                .map(|left| format!("this ends its hold, which had {} left", show(left))),
            self.guarding
                .tripped
                .then(|| "this gives it another try at its expect".into()),
        ];
        effects.into_iter().flatten().collect()
    }
}
