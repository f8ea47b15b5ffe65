//! Adding, editing, listing, removing and testing rules, and what each of those answers.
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
use super::state::{RulePause, RuleState};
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

/// What a change to a rule would do, for a person to agree to. Nothing has changed yet.
pub struct RuleProposal {
    /// The rule as it is stored, with ids for names.
    pub text: String,
    /// `None` if there is no new text. The rule is then read back as it is written.
    pub addition: Option<RuleDescription>,
    /// Whether the change has a rule run, as opposed to only stopping one.
    pub starts: bool,
    /// Whether the rule can move anything.
    pub switches: bool,
    /// The ids of the outputs that it may switch.
    pub outputs: Vec<String>,
    /// The names of the routines that it starts.
    pub routines: Vec<String>,
}

/// A rule that has been added or edited.
pub struct RuleSaved {
    pub id: String,
    /// What it said before an edit. `None` for a new rule.
    pub earlier_text: Option<String>,
    pub pause: Option<RulePause>,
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
    /// `None` if the rule no longer fits the config.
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

    /// For a text that is not in the list yet. `id` is the rule that it is to replace, or is empty.
    fn describe_new(&self, id: &str, rule: Arc<Rule>) -> RuleDescription {
        RuleDescription {
            warnings: self.conflict_index().warnings(id, &rule),
            devices: self.settings.devices.clone(),
            rule,
        }
    }

    pub fn proposal(&self, text: &str, rule: Option<&Rule>) -> RuleProposal {
        let outputs = self.settings.devices.settable();
        RuleProposal {
            text: text.into(),
            addition: None,
            starts: false,
            routines: rule.into_iter().flat_map(Rule::routines).cloned().collect(),
            switches: rule.is_some_and(Rule::switches),
            outputs: outputs
                .filter(|device| rule.is_some_and(|rule| rule.may_switch(device)))
                .map(|device| device.id.clone())
                .collect(),
        }
    }

    /// Parses `text`, and checks that `author` may add it and that there is room for it. `id` is the rule that it is
    /// to replace, or is empty.
    fn check_addition(
        &self,
        id: &str,
        text: &str,
        author: &Sender,
    ) -> Result<Arc<Rule>, RuleError> {
        let rule = self.parse(text).map_err(RuleError::Syntax)?;
        if let Some(problem) = rule.out_of_reach(&self.settings.devices) {
            return Err(RuleError::OutOfReach(problem.into()));
        }
        // The message would go out under the board's own name, past whatever the broker allows the member.
        let publishes = rule
            .actions()
            .any(|action| matches!(action, RuleAction::Publish(..)));
        if publishes && author.role != Role::Owner {
            return Err(RuleError::PublishNeedsOwner);
        }
        let units = rule.units(&self.settings.devices, &WrittenUnits::new());
        let is_same = |entry: &&RuleEntry| {
            entry.id != id
                && entry.text == rule.text
                && (entry.author.is_none() || entry.units == units)
        };
        if let Some(same) = self.entries.iter().find(is_same) {
            return Err(RuleError::Duplicate(same.id.clone()));
        }
        if let Some(fault) = self.read_fault() {
            return Err(RuleError::NotAdded(fault));
        }
        if id.is_empty() && self.entries.len() >= MOST_RULES {
            return Err(RuleError::TooMany);
        }
        Ok(Arc::new(rule))
    }

    /// The rule `id`, if it is the sender's own or the sender is the owner. The config's rules are the owner's.
    pub fn editable(&self, id: &str, sender: &Sender) -> Result<&RuleEntry, RuleError> {
        let Some(entry) = self.find(id) else {
            return Err(match self.read_fault() {
                Some(fault) => RuleError::NotChanged(fault),
                None => RuleError::NotFound(id.into()),
            });
        };
        let author = entry.author.as_ref();
        let is_own = author.is_some_and(|author| author.conversation == sender.conversation);
        if !is_own && sender.role != Role::Owner {
            return Err(RuleError::NotAuthor);
        }
        Ok(entry)
    }

    /// The rule `id`, if `sender` may remove it or replace its text.
    fn check_removal(&self, id: &str, sender: &Sender) -> Result<&RuleEntry, RuleError> {
        match self.find(id) {
            Some(entry) if entry.author.is_none() => Err(RuleError::InConfig(entry.id.clone())),
            _ => self.editable(id, sender),
        }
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
    /// What [`Self::add`] would do, or with an `id` the new text's part of what [`Self::edit`] would.
    pub fn propose(
        &self,
        id: Option<&str>,
        text: &str,
        author: &Sender,
    ) -> Result<RuleProposal, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set();
        let id = id.unwrap_or_default();
        let rule = rule_set.check_addition(id, text, author)?;
        let mut proposal = rule_set.proposal(&rule.text, Some(&rule));
        proposal.addition = Some(rule_set.describe_new(id, rule));
        proposal.starts = true;
        Ok(proposal)
    }

    /// What [`Self::remove`] would do.
    pub fn propose_removal(&self, id: &str, sender: &Sender) -> Result<RuleProposal, RuleError> {
        self.read_stored();
        let rule_set = self.rule_set();
        let entry = rule_set.check_removal(id, sender)?;
        Ok(rule_set.proposal(&entry.text, entry.rule.as_deref().ok()))
    }

    pub fn add(&self, text: &str, author: &Sender) -> Result<RuleSaved, RuleError> {
        self.read_stored();
        let _editing = lock(&self.editing);
        let rule = self.rule_set().check_addition("", text, author)?;
        let units = rule.units(&self.rule_set().settings.devices, &WrittenUnits::new());
        let by_owner = author.role == Role::Owner;
        let id = self
            .store
            .add(&rule.text, &author.conversation, by_owner, &units)
            .map_err(RuleError::NotAdded)?;

        let mut rule_set = self.rule_set();
        let description = rule_set.describe_new("", rule.clone());
        // A database that was replaced after damage counts from 1 again, while the old rules still run from memory.
        let key = id.to_string();
        if let Some(old) = rule_set.entries.iter_mut().find(|entry| entry.id == key) {
            old.id = format!("{id}-unsaved");
        }
        rule_set.push(key.clone(), rule.text.clone(), author.clone(), units);
        drop(rule_set);
        self.publish_change();

        self.begin_sun_times(&key, &rule);
        Ok(RuleSaved {
            id: key,
            earlier_text: None,
            pause: None,
            description,
            is_running: self.runner.get().is_some(),
        })
    }

    /// Gives the rule `id` a new text, and makes `author` its author, since a rule acts with its author's role. The gate
    /// and the engine each swap the old text for the new in one step. After any error, the old text goes on running.
    pub fn edit(&self, id: &str, text: &str, author: &Sender) -> Result<RuleSaved, RuleError> {
        self.read_stored();
        let _editing = lock(&self.editing);
        let old = self.rule_set().check_removal(id, author)?.clone();
        let rule = self.rule_set().check_addition(id, text, author)?;
        let units = rule.units(&self.devices(), &WrittenUnits::new());
        let by_owner = author.role == Role::Owner;
        self.store
            .replace(id, &rule.text, &author.conversation, by_owner, &units)
            .map_err(RuleError::NotChanged)?;

        self.note_removed(&old.text);
        let mut rule_set = self.rule_set();
        let description = rule_set.describe_new(id, rule.clone());
        let pause = old.pause.map(|pause| rule_set.settings.shown(pause));
        rule_set.replace(id, rule.text.clone(), author.clone(), units);
        drop(rule_set);
        self.publish_change();

        self.begin_sun_times(id, &rule);
        Ok(RuleSaved {
            id: old.id,
            earlier_text: Some(old.text),
            pause,
            description,
            is_running: self.runner.get().is_some(),
        })
    }

    /// With no daemon, this lets the next one tell whether a sunrise or sunset of the rule has passed since now.
    pub(super) fn begin_sun_times(&self, id: &str, rule: &Rule) {
        if self.runner.get().is_none() && !missed::sun_times(rule).is_empty() {
            let now = Firing {
                at: Moment::now(),
                unix: calendar::is_trusted().then(unix_time),
            };
            let _ = self
                .store
                .save_firings(&[(format!("{}{id}", missed::KEY), Some(now))]);
        }
    }

    /// See [`RuleSet::removed`].
    fn note_removed(&self, text: &str) {
        if !self.store.0.damaged_files().is_empty() {
            self.rule_set().removed.push(text.into());
        }
    }

    pub fn remove(&self, id: &str, sender: &Sender) -> Result<RuleRemoved, RuleError> {
        self.read_stored();
        let _editing = lock(&self.editing);
        let text = self.rule_set().check_removal(id, sender)?.text.clone();
        let id = id.to_string();
        let removed = self.store.remove(&id);
        // It stops either way: a rule that floods the bed must not depend on a full disk.
        self.rule_set().entries.retain(|entry| entry.id != id);
        self.note_removed(&text);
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
            let state = match (entry.pause, &entry.rule, &mut states) {
                (Some(pause), ..) => RuleState::PausedByHand(rule_set.settings.shown(pause)),
                (_, Err(problem), _) => RuleState::Broken(problem.clone()),
                (_, Ok(_), None) => RuleState::NoDaemon,
                (_, Ok(_), Some(states)) => {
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
