//! Rules: said once, and then followed with no model and no network. docs/guides/rules.md has the language.
//!
//! The parser and the [`engine`] are pure. [`Rules`] holds the list, `commands` edits it, and `runner` joins the engine
//! to the gate.

mod amend;
mod commands;
mod conflicts;
mod engine;
mod error;
mod firing_writer;
#[cfg(test)]
mod fuzz;
mod missed;
mod parse;
mod pauses;
mod reach;
mod replay;
mod rule;
mod rule_set;
mod runner;
mod safety;
mod salvage;
mod settings;
pub(super) mod simulation;
mod state;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

pub use commands::{ListedRule, RuleDescription, RuleList, RuleProposal, RuleRemoved, RuleSaved};
pub use conflicts::{RuleWarning, Winner};
#[cfg(test)]
pub(super) use engine::{EngineAction, LoadedRule};
pub use error::RuleError;
pub use parse::EXAMPLE;
pub use pauses::{PausedRule, RulePauseChanged, paused_without_daemon};
pub use reach::{OutOfReach, ReachEffect};
pub use replay::{ReplayStep, RuleReplay};
pub use rule::{BETWEEN_QUESTIONS, Rule, RuleAction, SetAction};
pub use runner::RuleExecutor;
pub use settings::{MOST_RULES, RuleSettings};
pub use state::{ObstacleKind, RuleObstacle, RulePause, RuleProblem, RuleState};

use crate::base::sync::lock;
use crate::devices::{OrderSource, SafetyRules};
use crate::gate::Gate;
use crate::store::RuleStore;
use rule_set::{RuleSet, StoredRules};
use runner::Runner;

/// All the rules of this board: those in the config, and those in the database. Listing and editing them needs no
/// hardware; they are followed only once the daemon has called [`Self::start`].
pub struct Rules {
    store: RuleStore,
    rule_set: Mutex<RuleSet>,
    /// Held from a change in the database until `rule_set` has the same change. This lets `rule_set` stay unlocked
    /// while the disk is written.
    editing: Mutex<()>,
    /// Set once the gate enforces the rules that keep outputs safe.
    gate: OnceLock<Arc<Gate>>,
    /// Set only in the daemon.
    runner: OnceLock<Arc<Runner>>,
}

impl Rules {
    /// It does not touch the database yet.
    pub fn new(settings: RuleSettings, store: RuleStore) -> Arc<Self> {
        Arc::new(Self {
            store,
            rule_set: Mutex::new(RuleSet::new(settings)),
            editing: Mutex::default(),
            gate: OnceLock::new(),
            runner: OnceLock::new(),
        })
    }

    /// From now on, `gate` has the rules that keep outputs safe. The first call reads the stored rules.
    pub fn enforce_in(&self, gate: &Arc<Gate>) {
        self.gate.get_or_init(|| {
            self.read_stored();
            gate.set_rules(self.rule_set().safety_rules(&self.store));
            gate.clone()
        });
        // In the daemon, the runner ends each pause on time.
        if self.runner.get().is_none() {
            self.end_pauses(&|id| drop(self.store.save_pause(id, None)));
        }
        gate.look_at_calendar(OrderSource::Unattended);
    }

    /// The rules that will keep outputs safe under `settings`, for the gate to take along with their devices.
    pub fn safety_rules_under(&self, settings: &RuleSettings) -> SafetyRules {
        let mut rule_set = self.rule_set().clone();
        rule_set.configure(settings.clone());
        rule_set.safety_rules(&self.store)
    }

    /// Takes the rules of a reloaded config, and parses the stored ones again for its devices.
    pub fn reconfigure(&self, settings: RuleSettings) {
        let paused = self.paused();
        self.rule_set().configure(settings);
        self.publish_change();
        // A rule that later gets the name of one that has left the config must not begin paused.
        for rule in paused {
            if self.rule_set().find(&rule.id).is_none() {
                let _ = self.store.save_pause(&rule.id, None);
            }
        }
        self.save_units();
    }

    /// Records the units of rules that were stored without them, so that they outlast a change of a sensor's unit.
    fn save_units(&self) {
        let mut unsaved = Vec::new();
        for entry in &mut self.rule_set().entries {
            if !entry.has_saved_units {
                entry.has_saved_units = true;
                unsaved.push((entry.id.clone(), entry.units.clone()));
            }
        }
        if !unsaved.is_empty() {
            // A fault has raised its own alert, and the next start tries again.
            let _ = self.store.save_units(&unsaved);
        }
    }

    fn rule_set(&self) -> MutexGuard<'_, RuleSet> {
        lock(&self.rule_set)
    }

    /// Reads the stored rules, unless that has been done.
    fn read_stored(&self) {
        if self.rule_set().has_stored_rules() {
            return;
        }
        let _editing = lock(&self.editing);
        let stored = self
            .store
            .list()
            .and_then(|rules| Ok((rules, self.store.pauses()?)));
        let mut rule_set = self.rule_set();
        // Another thread may have read them while this one waited for the lock.
        if rule_set.has_stored_rules() {
            return;
        }
        match stored {
            Err(error) => rule_set.stored = StoredRules::Failed(error),
            Ok((rules, pauses)) => {
                rule_set.replace_stored(rules, pauses);
                drop(rule_set);
                self.end_pauses(&|id| drop(self.store.save_pause(id, None)));
                self.publish_change();
                self.save_units();
            }
        }
    }

    /// Lets `replace` change the rules in the database directly, as a restore does. If it returns true, they are read
    /// again.
    pub fn while_replaced(&self, replace: &mut dyn FnMut() -> bool) {
        let editing = lock(&self.editing);
        if replace() {
            self.rule_set().stored = StoredRules::NotRead;
        }
        drop(editing);
        self.read_stored();
    }

    /// Passes the present rules on to the gate and the runner.
    fn publish_change(&self) {
        if let Some(gate) = self.gate.get() {
            // The set stays locked, so that of two changes the later one is what the gate is left with.
            let rule_set = self.rule_set();
            gate.set_rules(rule_set.safety_rules(&self.store));
            drop(rule_set);
            gate.look_at_calendar(OrderSource::Unattended);
        }
        if let Some(runner) = self.runner.get() {
            runner.reload();
        }
    }

    /// The devices that the rules were read against, for a process that has no gate to ask.
    pub fn devices(&self) -> Arc<crate::devices::Devices> {
        self.rule_set().settings.devices.clone()
    }

    pub fn zone(&self) -> crate::base::zone::Zone {
        self.rule_set().settings.almanac.zone.clone()
    }

    pub fn has_any(&self) -> bool {
        self.read_stored();
        !self.rule_set().entries.is_empty()
    }

    /// For `status`: the rules that do not run.
    pub fn problems(&self) -> Vec<RuleProblem> {
        let rule_set = self.rule_set();
        let mut problems = Vec::new();
        if let StoredRules::Failed(error) = &rule_set.stored {
            problems.push(RuleProblem::Unreadable(error.clone()));
        }
        for entry in &rule_set.entries {
            problems.extend(entry.broken(self.gate.get()).map(RuleProblem::Broken));
        }
        problems
    }
}

#[cfg(test)]
mod tests;
