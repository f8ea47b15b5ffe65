//! `rule add`, `list`, `remove` and `test`, for the command line and for the tools.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::book::{Book, Entry, Rules};
use super::conflicts::Roster;
use super::rule::{Action, Rule};
use super::{missed, parse::EXAMPLE, replay};
use crate::base::calendar;
use crate::base::clock::{Moment, unix_time};
use crate::base::message::Outcome;
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::devices::condition::WrittenUnits;
use crate::policy::{Role, Sender};
use crate::store::{Firing, History};

pub(super) const MOST_RULES: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RuleCommand {
    Add(String),
    List,
    Remove(String),
    /// A rule's text or id, and how far back to begin.
    Test(String, Duration),
}

/// A change as a person is asked to agree to it.
pub struct Proposal {
    /// With ids for names, for an addition.
    pub text: String,
    pub read_back: String,
    pub switches: bool,
    /// The ids of those that it may switch.
    pub outputs: Vec<String>,
}

impl Book {
    fn outputs_of(&self, rule: &Rule) -> Vec<String> {
        self.settings
            .devices
            .outputs()
            .filter(|device| rule.may_switch(device))
            .map(|device| device.id.clone())
            .collect()
    }

    fn roster(&self) -> Roster<'_> {
        Roster::new(
            &mut self.working().map(|(id, rule)| (id, &**rule)),
            &self.settings.devices,
        )
    }

    fn admit(&self, text: &str, author: &Sender) -> Result<Rule, String> {
        author.require(Role::Member, "add rules")?;
        let rule = self.parse(text).map_err(|error| error.to_string())?;
        // It would go out under the board's own name, past whatever the broker allows the member.
        if rule
            .actions()
            .any(|action| matches!(action, Action::Publish(..)))
        {
            author.require(Role::Owner, "add a rule that publishes")?;
        }
        let units = rule.units(&self.settings.devices, &WrittenUnits::new());
        let is_twin = |entry: &&Entry| {
            entry.text == rule.text && (entry.author.is_none() || entry.units == units)
        };
        if let Some(twin) = self.entries.iter().find(is_twin) {
            return Err(format!(
                "rule {} says the same already, so nothing was added",
                twin.id
            ));
        }
        match &self.unread {
            Some(cause) => Err(format!("the rule was not added: {cause}")),
            None if self.entries.len() >= MOST_RULES => {
                Err(format!("there are {MOST_RULES} rules; remove one first"))
            }
            None => Ok(rule),
        }
    }

    fn removable(&self, id: &str, sender: &Sender) -> Result<&Entry, String> {
        let missing = || match &self.unread {
            Some(cause) => format!("the rule was not removed: {cause}"),
            None => format!(
                "there is no rule {}; `pinward rule list` shows them",
                quoted(id)
            ),
        };
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.id == id.trim())
            .ok_or_else(missing)?;
        let in_config = || {
            format!(
                "rule {} is in the config; delete it there, and run `pinward reload`",
                entry.id
            )
        };
        let is_own =
            entry.author.as_ref().ok_or_else(in_config)?.conversation == sender.conversation;
        sender
            .require(
                if is_own { Role::Member } else { Role::Owner },
                "remove this rule",
            )
            .map(|()| entry)
    }
}

impl Rules {
    pub fn run(&self, command: &RuleCommand, sender: &Sender, history: &History) -> Outcome {
        let outcome = match command {
            RuleCommand::Add(text) => self.add(text, sender),
            RuleCommand::List => Ok(self.list()),
            RuleCommand::Remove(id) => self.remove(id, sender),
            RuleCommand::Test(text, span) => self.test(text, *span, history),
        };
        outcome.unwrap_or_else(Outcome::failed)
    }

    pub fn propose(&self, text: &str, author: &Sender) -> Result<Proposal, String> {
        self.open();
        let book = self.book();
        let rule = book.admit(text, author)?;
        let warnings: String = book
            .roster()
            .warnings("", &rule)
            .iter()
            .map(|warning| format!(" Warning: {warning}."))
            .collect();
        let read_back = rule.read_back(&book.settings.devices) + &warnings;
        Ok(Proposal {
            read_back,
            switches: rule.switches(),
            outputs: book.outputs_of(&rule),
            text: rule.text,
        })
    }

    pub fn propose_removal(&self, id: &str, sender: &Sender) -> Result<Proposal, String> {
        self.open();
        let book = self.book();
        let Entry { text, rule, .. } = book.removable(id, sender)?;
        let switches = rule.as_ref().is_ok_and(|rule| rule.switches());
        let outputs = rule
            .as_ref()
            .map(|rule| book.outputs_of(rule))
            .unwrap_or_default();
        Ok(Proposal {
            text: text.clone(),
            read_back: text.clone(),
            switches,
            outputs,
        })
    }

    pub fn add(&self, text: &str, author: &Sender) -> Result<Outcome, String> {
        self.open();
        let _editing = lock(&self.editing);
        let rule = self.book().admit(text, author)?;
        let units = rule.units(&self.book().settings.devices, &WrittenUnits::new());
        let saved = self.store.add(
            &rule.text,
            &author.conversation,
            author.role == Role::Owner,
            &units,
        );
        let id = saved.map_err(|error| format!("the rule was not added: {error}"))?;
        let mut book = self.book();
        let (warnings, read_back) = (
            book.roster().warnings("", &rule),
            rule.read_back(&book.settings.devices),
        );
        // A database that was replaced after damage counts from 1 again, while the old rules still run from memory.
        let clash = book
            .entries
            .iter_mut()
            .find(|entry| entry.id == id.to_string());
        clash
            .into_iter()
            .for_each(|entry| entry.id = format!("{id}-unsaved"));
        book.push(id.to_string(), rule.text.clone(), author.clone(), units);
        drop(book);
        self.changed();
        if self.runner.get().is_none() && !missed::sun_times(&rule).is_empty() {
            // So that the daemon can tell, when it starts, whether it has missed one of them.
            let now = Firing {
                at: Moment::now(),
                unix: calendar::is_trusted().then(unix_time),
            };
            let _ = self
                .store
                .save_firings(&[(format!("{}{id}", missed::KEY), Some(now))]);
        }
        let mut text = format!("Rule {id} added. {read_back}");
        text.extend(
            warnings
                .iter()
                .map(|warning| format!("\nWarning: {warning}.")),
        );
        if self.runner.get().is_none() {
            text +=
                "\nRules run in the daemon, and none is running; start it with `pinward daemon`.";
        }
        let json = json!({"ok": true, "id": id, "text": rule.text, "read_back": read_back, "warnings": warnings});
        Ok(Outcome::done(text, json))
    }

    pub fn remove(&self, id: &str, sender: &Sender) -> Result<Outcome, String> {
        self.open();
        let _editing = lock(&self.editing);
        let Entry { id, text, .. } = self.book().removable(id, sender)?.clone();
        let removed = self.store.remove(&id);
        // It stops either way: a rule that floods the bed must not depend on a full disk.
        self.book().entries.retain(|entry| entry.id != id);
        if !self.store.0.damaged_files().is_empty() {
            self.book().removed.push(text.clone());
        }
        self.changed();
        removed.map_err(|error| {
            format!("rule {id} is stopped, but will be back after a restart: {error}")
        })?;
        Ok(Outcome::done(
            format!("Rule {id} removed: {text}"),
            json!({"ok": true, "id": id_json(&id), "text": text}),
        ))
    }

    pub fn list(&self) -> Outcome {
        self.open();
        let book = self.book().clone();
        if let Some(cause) = book.unread.as_ref().filter(|_| book.entries.is_empty()) {
            return Outcome::failed(format!("the rules cannot be read: {cause}"));
        }
        let (mut lines, mut objects) = (Vec::new(), Vec::new());
        let (roster, states) = (
            book.roster(),
            self.runner.get().map(|runner| runner.states()),
        );
        for Entry {
            id,
            text,
            author,
            rule,
            units,
            ..
        } in &book.entries
        {
            let state = match (rule, &states) {
                (Err(problem), _) => format!("not running: {problem}"),
                (_, Some(states)) => states
                    .get(id)
                    .and_then(Json::as_str)
                    .unwrap_or("starting")
                    .into(),
                (_, None) => "not running: there is no daemon".into(),
            };
            let rule = rule.as_ref().ok();
            let warnings = rule
                .map(|rule| roster.warnings(id, rule))
                .unwrap_or_default();
            lines.push(format!("{id}  {text}  [{state}]"));
            let is_converted = |(id, unit): &(&String, &String)| {
                rule.is_some()
                    && book
                        .settings
                        .devices
                        .by_id(id)
                        .is_some_and(|sensor| sensor.unit != **unit)
            };
            let note = |(id, unit)| {
                format!("   Its numbers for {id} are in {unit}, as when it was added.")
            };
            lines.extend(units.iter().filter(is_converted).map(note));
            lines.extend(
                warnings
                    .iter()
                    .map(|warning| format!("   Warning: {warning}.")),
            );
            objects.push(json!({
                "id": id_json(id),
                "text": text,
                "read_back": rule.map(|rule| rule.read_back(&book.settings.devices)),
                "author": author.as_ref().map_or("config", |author| &author.conversation),
                "state": state,
                "warnings": warnings,
            }));
        }
        lines.extend(
            book.unread
                .map(|cause| format!("The stored rules cannot be read: {cause}.")),
        );
        if lines.is_empty() {
            lines.push(format!(
                "There are no rules. Add one like: pinward rule add \"{EXAMPLE}\""
            ));
        }
        Outcome::done(lines.join("\n"), Json::Array(objects))
    }

    fn test(&self, text: &str, span: Duration, history: &History) -> Result<Outcome, String> {
        self.open();
        let book = self.book().clone();
        let rule = match book.entries.iter().find(|entry| entry.id == text.trim()) {
            Some(entry) => entry.rule.as_deref()?.clone(),
            None if text.trim().contains(' ') => {
                book.parse(text).map_err(|error| error.to_string())?
            }
            None => {
                return Err(format!(
                    "there is no rule {}; give an id, or a rule's text",
                    quoted(text)
                ));
            }
        };
        replay::run(rule, &book.settings, span, history)
    }
}

fn id_json(id: &str) -> Json {
    id.parse::<i64>().map_or_else(|_| id.into(), Json::from)
}
