//! The list of rules: those in the config, and those in the database. It needs no hardware.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::rule::Rule;
use super::runner::Runner;
use super::safety;
use super::settings::RuleSettings;
use crate::base::sync::lock;
use crate::devices::condition::{WordError, WrittenUnits};
use crate::devices::{OrderSource, SafetyRules};
use crate::gate::Gate;
use crate::policy::{Role, Sender};
use crate::store::{RuleStore, StoredRule};

#[derive(Clone)]
pub(super) struct Entry {
    /// A number, or the name that it has in the config.
    pub id: String,
    pub text: String,
    /// `None` for the config's.
    pub author: Option<Sender>,
    /// An error once the config has changed under it. It is kept, and runs again when that is mended.
    pub rule: Result<Arc<Rule>, String>,
    /// What the numbers of a stored rule are in, and whether the database has that.
    pub units: WrittenUnits,
    has_saved_units: bool,
}

#[derive(Clone)]
pub(super) struct Book {
    pub settings: RuleSettings,
    pub entries: Vec<Entry>,
    /// Why the stored rules are not among them.
    pub unread: Option<String>,
    /// The texts of the rules that this process has removed while a damaged database was lying beside the new one.
    pub removed: Vec<String>,
}

pub struct Rules {
    pub(super) store: RuleStore,
    book: Mutex<Book>,
    /// Held from a change in the database to the same in the book, which is never locked across a write.
    pub(super) editing: Mutex<()>,
    /// Once it enforces the rules that keep outputs safe.
    gate: OnceLock<Arc<Gate>>,
    /// In the daemon alone.
    pub(super) runner: OnceLock<Arc<Runner>>,
}

impl Book {
    pub fn parse(&self, text: &str) -> Result<Rule, WordError> {
        Rule::parse(text, &self.settings.devices, self.settings.almanac.place)
    }

    /// Adds a stored rule. `saved` are the units that the database has for it.
    pub fn push(&mut self, id: String, text: String, author: Sender, saved: WrittenUnits) {
        let RuleSettings {
            devices, almanac, ..
        } = &self.settings;
        let rule = Rule::parse_in(&saved, &text, devices, almanac.place)
            .map(Arc::new)
            .map_err(|error| error.problem);
        let units = rule
            .as_ref()
            .map_or_else(|_| saved.clone(), |rule| rule.units(devices, &saved));
        self.entries.push(Entry {
            id,
            text,
            author: Some(author),
            rule,
            has_saved_units: units == saved,
            units,
        });
    }

    fn safety_rules(&self, store: &RuleStore) -> SafetyRules {
        let RuleSettings {
            devices, almanac, ..
        } = &self.settings;
        let of_entry = |Entry {
                            id,
                            text,
                            author,
                            rule,
                            ..
                        }: &Entry| match rule {
            Ok(rule) => rule.for_the_gate(id, author.is_some(), devices),
            Err(problem) => vec![safety::unreadable(
                id,
                text,
                problem,
                devices,
                almanac.place,
            )],
        };
        let rules = self.entries.iter().flat_map(of_entry).collect();
        let lost = || {
            let file = store.0.damaged_files().pop()?;
            Some(format!(
                "it was lost with a damaged database; add it again, or delete {file} and run `pinward reload`"
            ))
        };
        SafetyRules {
            devices: devices.clone(),
            rules,
            incomplete: self.unread.clone().or_else(lost),
            removed: self.removed.clone(),
        }
    }

    pub fn working(&self) -> impl Iterator<Item = (&str, &Arc<Rule>)> {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry.id.as_str(), entry.rule.as_ref().ok()?)))
    }

    fn configure(&mut self, settings: RuleSettings) {
        let written = |(id, rule): &(String, Arc<Rule>)| Entry {
            id: id.clone(),
            text: rule.text.clone(),
            author: None,
            rule: Ok(rule.clone()),
            units: WrittenUnits::new(),
            has_saved_units: true,
        };
        let earlier = std::mem::replace(
            &mut self.entries,
            settings.written.iter().map(written).collect(),
        );
        self.settings = settings;
        for Entry {
            id,
            text,
            author,
            units,
            ..
        } in earlier
        {
            if let Some(author) = author {
                self.push(id, text, author, units);
            }
        }
    }
}

impl Rules {
    /// It does not touch the database yet.
    pub fn new(settings: RuleSettings, store: RuleStore) -> Arc<Self> {
        let mut book = Book {
            settings: settings.clone(),
            entries: Vec::new(),
            unread: Some(String::new()),
            removed: Vec::new(),
        };
        book.configure(settings);
        let (editing, gate, runner) = Default::default();
        Arc::new(Self {
            store,
            book: Mutex::new(book),
            editing,
            gate,
            runner,
        })
    }

    /// From now on, `gate` has the rules that keep outputs safe. The first call reads the stored rules.
    pub fn enforce_in(&self, gate: &Arc<Gate>) {
        self.gate.get_or_init(|| {
            self.open();
            gate.set_rules(self.book().safety_rules(&self.store));
            gate.clone()
        });
        gate.look_at_calendar(OrderSource::Unattended);
    }

    /// The rules that will keep outputs safe under `settings`, for the gate to take along with their devices.
    pub fn safety_rules_under(&self, settings: &RuleSettings) -> SafetyRules {
        let mut book = self.book().clone();
        book.configure(settings.clone());
        book.safety_rules(&self.store)
    }

    pub fn reconfigure(&self, settings: RuleSettings) {
        self.book().configure(settings);
        self.changed();
        self.save_units();
    }

    /// Records the units of rules that were stored without, so that they outlast a change of a sensor's unit.
    fn save_units(&self) {
        let mut unsaved = Vec::new();
        for entry in self.book().entries.iter_mut() {
            if !std::mem::replace(&mut entry.has_saved_units, true) {
                unsaved.push((entry.id.clone(), entry.units.clone()));
            }
        }
        if !unsaved.is_empty() {
            // A fault has raised its own alert, and the next start tries again.
            let _ = self.store.save_units(&unsaved);
        }
    }

    pub(super) fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.book)
    }

    /// Reads the stored rules, unless that has been done.
    pub(super) fn open(&self) {
        if self.book().unread.is_none() {
            return;
        }
        let (_editing, stored) = (lock(&self.editing), self.store.list());
        let mut book = self.book();
        match stored {
            _ if book.unread.is_none() => {}
            Err(error) => book.unread = Some(error.to_string()),
            Ok(stored) => {
                book.unread = None;
                book.entries.retain(|entry| entry.author.is_none());
                for StoredRule {
                    id,
                    text,
                    author,
                    by_owner,
                    units,
                } in stored
                {
                    let role = if by_owner { Role::Owner } else { Role::Member };
                    book.push(
                        id.to_string(),
                        text,
                        Sender {
                            conversation: author,
                            role,
                        },
                        units,
                    );
                }
                drop(book);
                self.changed();
                self.save_units();
            }
        }
    }

    /// Lets `replace` change the stored rules behind the book's back, and reads them again if it says that it has.
    pub fn while_replaced(&self, replace: &mut dyn FnMut() -> bool) {
        let editing = lock(&self.editing);
        if replace() {
            self.book().unread = Some(String::new());
        }
        drop(editing);
        self.open();
    }

    pub(super) fn changed(&self) {
        if let Some(gate) = self.gate.get() {
            // With the book locked, so that of two changes the later one is what the gate is left with.
            let book = self.book();
            gate.set_rules(book.safety_rules(&self.store));
            drop(book);
            gate.look_at_calendar(OrderSource::Unattended);
        }
        if let Some(runner) = self.runner.get() {
            runner.reload();
        }
    }

    pub fn has_any(&self) -> bool {
        self.open();
        !self.book().entries.is_empty()
    }

    /// For `status`: the rules that do not run.
    pub fn problems(&self) -> Vec<String> {
        let book = self.book();
        let unread = book.unread.iter().filter(|cause| !cause.is_empty());
        let broken = book
            .entries
            .iter()
            .filter_map(|entry| entry.problem(self.gate.get()));
        unread
            .map(|cause| format!("the stored rules are not running: {cause}"))
            .chain(broken)
            .collect()
    }
}

impl Entry {
    pub fn problem(&self, gate: Option<&Arc<Gate>>) -> Option<String> {
        let (id, problem) = (&self.id, self.rule.as_ref().err()?);
        let held = gate
            .map(|gate| gate.outputs_of_unreadable_rule(id))
            .filter(|outputs| !outputs.is_empty());
        let effect = held
            .map(|outputs| format!(", and holds {} in the safe state", outputs.join(", ")))
            .unwrap_or_default();
        Some(format!(
            "rule {id} is not running{effect}: {problem}; mend the config, or use `pinward rule remove {id}`"
        ))
    }
}
