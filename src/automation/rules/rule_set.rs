//! The list of rules in memory: those from the config first, and then those from the database.

use std::sync::Arc;

use super::rule::Rule;
use super::salvage;
use super::settings::RuleSettings;
use crate::automation::schedules::Pause;
use crate::devices::SafetyRules;
use crate::devices::condition::{WordError, WrittenUnits};
use crate::events::BrokenRule;
use crate::gate::Gate;
use crate::policy::{Role, Sender};
use crate::store::{RuleStore, SavedPauses, StoreError, StoredRule};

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
    /// While it is paused, it neither acts nor keeps an output safe.
    pub pause: Option<Pause>,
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
    /// The texts of the rules that this process has removed or edited while a damaged database was lying beside the new one. The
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

    pub fn set_pause(&mut self, id: &str, pause: Option<Pause>) {
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.id == id) {
            entry.pause = pause;
        }
    }

    pub fn parse(&self, text: &str) -> Result<Rule, WordError> {
        self.settings.parse(text)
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
            pause: None,
        });
    }

    /// Gives the stored rule `id` a new text. It keeps its place in the list, and its pause.
    pub fn replace(&mut self, id: &str, text: String, author: Sender, saved: WrittenUnits) {
        if let Some(place) = self.entries.iter().position(|entry| entry.id == id) {
            self.push(id.into(), text, author, saved);
            let old = self.entries.swap_remove(place);
            self.set_pause(id, old.pause);
        }
    }

    /// Puts what the database has now in the place of the stored rules.
    pub fn replace_stored(&mut self, rules: Vec<StoredRule>, pauses: SavedPauses) {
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
        for entry in &mut self.entries {
            let saved = pauses.iter().find(|(id, _)| *id == entry.id);
            entry.pause = saved.map(|(_, saved)| Pause::from_saved(saved));
        }
    }

    /// Takes the config's rules from `settings`, and parses the stored ones again for its devices.
    pub fn configure(&mut self, settings: RuleSettings) {
        let earlier = std::mem::replace(&mut self.entries, config_entries(&settings));
        self.settings = settings;
        for entry in earlier {
            if let Some(author) = entry.author {
                self.push(entry.id.clone(), entry.text, author, entry.units);
            }
            if entry.pause.is_some() {
                self.set_pause(&entry.id, entry.pause);
            }
        }
    }

    /// The gate's share of the rules: those that keep an output safe.
    pub fn safety_rules(&self, store: &RuleStore) -> SafetyRules {
        let devices = &self.settings.devices;
        let mut rules = Vec::new();
        let mut questions = Vec::new();
        let mut removed = self.removed.clone();
        for entry in &self.entries {
            questions.extend(entry.rule.iter().flat_map(|rule| rule.questions()));
            match &entry.rule {
                _ if entry.pause.is_some() => removed.push(entry.text.clone()),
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
            questions,
            removed,
        }
    }

    /// The rules that could be parsed and are not paused, with their ids.
    pub fn working(&self) -> impl Iterator<Item = (&str, &Arc<Rule>)> {
        self.entries
            .iter()
            .filter(|entry| entry.pause.is_none())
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
        pause: None,
    };
    settings.written.iter().map(entry).collect()
}

impl RuleEntry {
    /// `None` if the rule runs, or is paused. `gate` is the one that enforces the rules, if any does yet.
    pub fn broken(&self, gate: Option<&Arc<Gate>>) -> Option<BrokenRule> {
        Some(BrokenRule {
            problem: self
                .rule
                .as_ref()
                .err()
                .filter(|_| self.pause.is_none())?
                .clone(),
            id: self.id.clone(),
            held_outputs: gate
                .map(|gate| gate.outputs_of_unreadable_rule(&self.id))
                .unwrap_or_default(),
        })
    }
}
