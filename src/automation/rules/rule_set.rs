//! The list of rules in memory: those from the config first, and then those from the database.

use std::sync::Arc;

use super::rule::Rule;
use super::salvage;
use super::settings::RuleSettings;
use crate::devices::SafetyRules;
use crate::devices::condition::{WordError, WrittenUnits};
use crate::events::BrokenRule;
use crate::gate::Gate;
use crate::policy::{Role, Sender};
use crate::store::{RuleStore, StoreError, StoredRule};

/// One rule in the list, with where it came from.
#[derive(Clone)]
pub(super) struct RuleEntry {
    /// A number, or the name that it has in the config.
    pub id: String,
    pub text: String,
    /// `None` for a rule from the config.
    pub author: Option<Sender>,
    /// An error if the text no longer fits the config, as when its sensor was removed. The entry is kept, and runs
    /// again when the config is mended.
    pub rule: Result<Arc<Rule>, String>,
    /// The units that the numbers of a stored rule are in.
    pub units: WrittenUnits,
    /// Whether the database has those units too.
    pub has_saved_units: bool,
}

/// Whether the rules in the database are in the list.
#[derive(Clone)]
pub(super) enum StoredRules {
    NotRead,
    Failed(StoreError),
    Read,
}

/// The rules, and the settings that they were parsed with.
#[derive(Clone)]
pub(super) struct RuleSet {
    pub settings: RuleSettings,
    pub entries: Vec<RuleEntry>,
    pub stored: StoredRules,
    /// The texts of the rules that this process has removed while a damaged database was lying beside the new one. The
    /// gate must not take those for lost.
    pub removed: Vec<String>,
}

impl RuleSet {
    pub fn new(settings: RuleSettings) -> Self {
        Self {
            entries: config_entries(&settings),
            settings,
            stored: StoredRules::NotRead,
            removed: Vec::new(),
        }
    }

    pub fn has_stored_rules(&self) -> bool {
        matches!(self.stored, StoredRules::Read)
    }

    /// Why the stored rules are not in the list, if they are not.
    pub fn read_fault(&self) -> Option<StoreError> {
        match &self.stored {
            StoredRules::Read => None,
            StoredRules::Failed(error) => Some(error.clone()),
            // Nothing has failed, so there is no cause to give.
            StoredRules::NotRead => Some(StoreError::Aborted(String::new())),
        }
    }

    pub fn find(&self, id: &str) -> Option<&RuleEntry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    pub fn parse(&self, text: &str) -> Result<Rule, WordError> {
        Rule::parse(text, &self.settings.devices, self.settings.almanac.location)
    }

    /// Adds a stored rule. `saved` are the units that the database has for it.
    pub fn push(&mut self, id: String, text: String, author: Sender, saved: WrittenUnits) {
        let devices = &self.settings.devices;
        let rule = Rule::parse_in(&saved, &text, devices, self.settings.almanac.location)
            .map(Arc::new)
            .map_err(|error| error.problem);
        let units = match &rule {
            Ok(rule) => rule.units(devices, &saved),
            Err(_) => saved.clone(),
        };
        self.entries.push(RuleEntry {
            id,
            text,
            author: Some(author),
            rule,
            has_saved_units: units == saved,
            units,
        });
    }

    /// Puts what the database has now in the place of the stored rules.
    pub fn replace_stored(&mut self, rules: Vec<StoredRule>) {
        self.stored = StoredRules::Read;
        self.entries.retain(|entry| entry.author.is_none());
        for rule in rules {
            let author = Sender {
                conversation: rule.author,
                role: if rule.by_owner {
                    Role::Owner
                } else {
                    Role::Member
                },
            };
            self.push(rule.id.to_string(), rule.text, author, rule.units);
        }
    }

    /// Takes the config's rules from `settings`, and parses the stored ones again for its devices.
    pub fn configure(&mut self, settings: RuleSettings) {
        let earlier = std::mem::replace(&mut self.entries, config_entries(&settings));
        self.settings = settings;
        for entry in earlier {
            if let Some(author) = entry.author {
                self.push(entry.id, entry.text, author, entry.units);
            }
        }
    }

    /// The gate's share of the rules: those that keep an output safe.
    pub fn safety_rules(&self, store: &RuleStore) -> SafetyRules {
        let devices = &self.settings.devices;
        let mut rules = Vec::new();
        let mut questions = Vec::new();
        for entry in &self.entries {
            questions.extend(entry.rule.iter().flat_map(|rule| rule.questions()));
            match &entry.rule {
                Ok(rule) => {
                    rules.extend(rule.for_the_gate(&entry.id, entry.author.is_some(), devices))
                }
                Err(problem) => rules.push(salvage::unreadable(
                    &entry.id,
                    &entry.text,
                    problem,
                    devices,
                    self.settings.almanac.location,
                )),
            }
        }
        let incomplete = match self.read_fault() {
            Some(fault) => Some(fault.to_string()),
            None => store.0.damaged_files().pop().map(|file| {
                format!(
                    "it was lost with a damaged database; add it again, or delete {file} and run `pinward reload`"
                )
            }),
        };
        SafetyRules {
            devices: devices.clone(),
            rules,
            incomplete,
            removed: self.removed.clone(),
            questions,
        }
    }

    /// The rules that could be parsed, with their ids.
    pub fn working(&self) -> impl Iterator<Item = (&str, &Arc<Rule>)> {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry.id.as_str(), entry.rule.as_ref().ok()?)))
    }
}

fn config_entries(settings: &RuleSettings) -> Vec<RuleEntry> {
    let entry = |(id, rule): &(String, Arc<Rule>)| RuleEntry {
        id: id.clone(),
        text: rule.text.clone(),
        author: None,
        rule: Ok(rule.clone()),
        units: WrittenUnits::new(),
        has_saved_units: true,
    };
    settings.written.iter().map(entry).collect()
}

impl RuleEntry {
    /// `None` if the rule runs. `gate` is the one that enforces the rules, if any does yet.
    pub fn broken(&self, gate: Option<&Arc<Gate>>) -> Option<BrokenRule> {
        Some(BrokenRule {
            problem: self.rule.as_ref().err()?.clone(),
            id: self.id.clone(),
            held_outputs: gate
                .map(|gate| gate.outputs_of_unreadable_rule(&self.id))
                .unwrap_or_default(),
        })
    }
}
