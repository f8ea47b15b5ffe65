//! Adding, listing, removing and testing rules, and what each of those answers.
//!
//! The caller has checked that the sender's role allows the command at all. The checks here depend on the rule itself.

use std::sync::Arc;
use std::time::Duration;

use super::conflicts::{ConflictIndex, RuleWarning};
use super::error::RuleError;
use super::replay::{self, RuleReplay};
use super::rule::{Rule, RuleAction};
use super::rule_set::{RuleEntry, RuleSet};
use super::settings::MOST_RULES;
use super::state::RuleState;
use super::{Rules, missed};
use crate::base::calendar;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::lock;
use crate::devices::Devices;
use crate::devices::condition::WrittenUnits;
use crate::policy::{Role, Sender};
use crate::store::{Firing, History, StoreError};

/// All that is needed to read a rule back to a person.
pub struct RuleDescription {
    pub rule: Arc<Rule>,
    /// The devices that the rule's indices refer to.
    pub devices: Arc<Devices>,
    pub warnings: Vec<RuleWarning>,
}

/// What adding or removing a rule would do, for a person to agree to. Nothing has changed yet.
pub struct RuleProposal {
    /// The rule as it is stored, with ids for names.
    pub text: String,
    /// `None` for a removal, which is read back as the rule's text.
    pub addition: Option<RuleDescription>,
    /// Whether the rule can move anything.
    pub switches: bool,
    /// The ids of the outputs that it may switch.
    pub outputs: Vec<String>,
}

/// A rule that has been stored.
pub struct RuleAdded {
    pub id: i64,
    pub description: RuleDescription,
    /// False if there is no daemon to follow it.
    pub is_running: bool,
}

/// A rule that has been removed.
pub struct RuleRemoved {
    pub id: String,
    pub text: String,
}

/// All the rules.
pub struct RuleList {
    pub rules: Vec<ListedRule>,
    /// Why the stored rules are missing from the list, if they are.
    pub fault: Option<StoreError>,
}

/// One rule in a [`RuleList`].
pub struct ListedRule {
    pub id: String,
    pub text: String,
    /// The conversation in which it was added, or `None` if it is in the config.
    pub author: Option<String>,
    /// `None` if the rule is [`RuleState::Broken`].
    pub description: Option<RuleDescription>,
    pub state: RuleState,
    /// The sensors whose unit has changed since the rule was added, each with the unit that its numbers are still in.
    pub earlier_units: Vec<(String, String)>,
}

impl RuleSet {
    fn conflict_index(&self) -> ConflictIndex<'_> {
        ConflictIndex::new(
            &mut self.working().map(|(id, rule)| (id, &**rule)),
            &self.settings.devices,
        )
    }

    /// For a rule that is not in the list yet.
    fn describe_new(&self, rule: Arc<Rule>) -> RuleDescription {
        RuleDescription {
            warnings: self.conflict_index().warnings("", &rule),
            devices: self.settings.devices.clone(),
            rule,
        }
    }

    fn proposal(&self, text: &str, rule: Option<&Rule>) -> RuleProposal {
        let outputs = self.settings.devices.outputs();
        RuleProposal {
            text: text.into(),
            addition: None,
            switches: rule.is_some_and(Rule::switches),
            outputs: outputs
                .filter(|device| rule.is_some_and(|rule| rule.may_switch(device)))
                .map(|device| device.id.clone())
                .collect(),
        }
    }

    /// Parses `text`, and checks that `author` may add it and that there is room for it.
    fn check_addition(&self, text: &str, author: &Sender) -> Result<Arc<Rule>, RuleError> {
        let rule = self.parse(text).map_err(RuleError::Syntax)?;
        // The message would go out under the board's own name, past whatever the broker allows the member.
        let publishes = rule
            .actions()
            .any(|action| matches!(action, RuleAction::Publish(..)));
        if publishes && author.role != Role::Owner {
            return Err(RuleError::PublishNeedsOwner);
        }
        let units = rule.units(&self.settings.devices, &WrittenUnits::new());
        let is_same = |entry: &&RuleEntry| {
            entry.text == rule.text && (entry.author.is_none() || entry.units == units)
        };
        if let Some(same) = self.entries.iter().find(is_same) {
            return Err(RuleError::Duplicate(same.id.clone()));
        }
        if let Some(fault) = self.read_fault() {
            return Err(RuleError::NotAdded(fault));
        }
        if self.entries.len() >= MOST_RULES {
            return Err(RuleError::TooMany);
        }
        Ok(Arc::new(rule))
    }

    /// The rule `id`, if `sender` may remove it.
    fn check_removal(&self, id: &str, sender: &Sender) -> Result<&RuleEntry, RuleError> {
        let Some(entry) = self.find(id.trim()) else {
            return Err(match self.read_fault() {
                Some(fault) => RuleError::NotRemoved(fault),
                None => RuleError::NotFound(id.into()),
            });
        };
        let Some(author) = &entry.author else {
            return Err(RuleError::InConfig(entry.id.clone()));
        };
        if author.conversation != sender.conversation && sender.role != Role::Owner {
            return Err(RuleError::NotAuthor);
        }
        Ok(entry)
    }

    /// See [`ListedRule::earlier_units`].
    fn earlier_units(&self, entry: &RuleEntry) -> Vec<(String, String)> {
        let mut earlier = Vec::new();
        for (id, unit) in &entry.units {
            let sensor = self.settings.devices.by_id(id);
            if entry.rule.is_ok() && sensor.is_some_and(|sensor| sensor.unit != *unit) {
                earlier.push((id.clone(), unit.clone()));
            }
        }
        earlier
    }
}

impl Rules {
    /// What [`Self::add`] would do.
    pub fn propose(&self, text: &str, author: &Sender) -> Result<RuleProposal, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set();
        let rule = rule_set.check_addition(text, author)?;
        let mut proposal = rule_set.proposal(&rule.text, Some(&rule));
        proposal.addition = Some(rule_set.describe_new(rule));
        Ok(proposal)
    }

    /// What [`Self::remove`] would do.
    pub fn propose_removal(&self, id: &str, sender: &Sender) -> Result<RuleProposal, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set();
        let entry = rule_set.check_removal(id, sender)?;
        Ok(rule_set.proposal(&entry.text, entry.rule.as_deref().ok()))
    }

    pub fn add(&self, text: &str, author: &Sender) -> Result<RuleAdded, RuleError> {
        self.read_stored();
        let _editing = lock(&self.editing);
        let rule = self.rule_set().check_addition(text, author)?;
        let units = rule.units(&self.rule_set().settings.devices, &WrittenUnits::new());
        let by_owner = author.role == Role::Owner;
        let id = self
            .store
            .add(&rule.text, &author.conversation, by_owner, &units)
            .map_err(RuleError::NotAdded)?;

        let mut rule_set = self.rule_set();
        let description = rule_set.describe_new(rule.clone());
        // A database that was replaced after damage counts from 1 again, while the old rules still run from memory.
        let key = id.to_string();
        if let Some(old) = rule_set.entries.iter_mut().find(|entry| entry.id == key) {
            old.id = format!("{id}-unsaved");
        }
        rule_set.push(key, rule.text.clone(), author.clone(), units);
        drop(rule_set);
        self.publish_change();

        let is_running = self.runner.get().is_some();
        if !is_running && !missed::sun_times(&rule).is_empty() {
            // This lets the daemon tell, when it starts, whether a sunrise or sunset has passed since now.
            let now = Firing {
                at: Moment::now(),
                unix: calendar::is_trusted().then(unix_time),
            };
            let _ = self
                .store
                .save_firings(&[(format!("{}{id}", missed::KEY), Some(now))]);
        }
        Ok(RuleAdded {
            id,
            description,
            is_running,
        })
    }

    pub fn remove(&self, id: &str, sender: &Sender) -> Result<RuleRemoved, RuleError> {
        self.read_stored();
        let _editing = lock(&self.editing);
        let text = self.rule_set().check_removal(id, sender)?.text.clone();
        let id = id.trim().to_string();
        let removed = self.store.remove(&id);
        // It stops either way: a rule that floods the bed must not depend on a full disk.
        self.rule_set().entries.retain(|entry| entry.id != id);
        if !self.store.0.damaged_files().is_empty() {
            self.rule_set().removed.push(text.clone());
        }
        self.publish_change();
        match removed {
            Ok(_) => Ok(RuleRemoved { id, text }),
            Err(fault) => Err(RuleError::RemovedUntilRestart { id, fault }),
        }
    }

    pub fn list(&self) -> Result<RuleList, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set().clone();
        let fault = match rule_set.read_fault() {
            Some(fault) if rule_set.entries.is_empty() => return Err(RuleError::Unreadable(fault)),
            fault => fault,
        };
        let conflicts = rule_set.conflict_index();
        let mut states = self.runner.get().map(|runner| runner.states());
        let mut rules = Vec::new();
        for entry in &rule_set.entries {
            let state = match (&entry.rule, &mut states) {
                (Err(problem), _) => RuleState::Broken(problem.clone()),
                (Ok(_), None) => RuleState::NoDaemon,
                (Ok(_), Some(states)) => {
                    // Both lists are in the same order, so the search ends at the first state unless the rules have
                    // just changed.
                    let place = states.iter().position(|(id, _)| *id == entry.id);
                    match place.and_then(|place| states.remove(place)) {
                        Some((_, state)) => state,
                        None => RuleState::Starting,
                    }
                }
            };
            rules.push(ListedRule {
                id: entry.id.clone(),
                text: entry.text.clone(),
                author: entry
                    .author
                    .as_ref()
                    .map(|author| author.conversation.clone()),
                description: entry.rule.as_ref().ok().map(|rule| RuleDescription {
                    rule: rule.clone(),
                    devices: rule_set.settings.devices.clone(),
                    warnings: conflicts.warnings(&entry.id, rule),
                }),
                state,
                earlier_units: rule_set.earlier_units(entry),
            });
        }
        Ok(RuleList { rules, fault })
    }

    /// Plays the last `span` of the history through one rule. `text` is a rule, or the id of one.
    pub fn test(
        &self,
        text: &str,
        span: Duration,
        history: &History,
    ) -> Result<RuleReplay, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set().clone();
        let rule = match rule_set.find(text.trim()) {
            Some(entry) => entry.rule.clone().map_err(RuleError::Broken)?,
            None if text.trim().contains(' ') => {
                Arc::new(rule_set.parse(text).map_err(RuleError::Syntax)?)
            }
            None => return Err(RuleError::NothingToTest(text.into())),
        };
        replay::run(rule, &rule_set.settings, span, history)
    }
}
