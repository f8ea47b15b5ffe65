//! The `memory` commands. They need no hardware, so with no daemon they take none.

use std::fs;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::command::owner;
use super::host::logged_bus;
use super::settings::Settings;
use super::{DATABASE, Failure, PinCommand};
use crate::base::message::Outcome;
use crate::base::text::{json_text, one_line};
use crate::config::Home;
use crate::memory::{Category, Draft, Filter, MemorySettings, Note, Notebook, Scope};
use crate::store::{Database, Profile, StoreError};

const RECALLED: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    pub category: Option<String>,
    pub scope: Option<String>,
    pub archived: bool,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NoteCommand {
    Store(Selection, String),
    Recall(Selection, String),
    List(Selection),
    Forget(i64),
    Archive(i64, bool),
    /// It also has the notes that wait embedded, but does not wait for that.
    Status,
    Embed,
}

impl Selection {
    fn filter(&self) -> Result<Filter, StoreError> {
        let category = self.category.as_deref().map(Category::parse).transpose().map_err(StoreError::Refused)?;
        let scope = self.scope.clone().map_or(Scope::Any, Scope::Only);
        Ok(Filter { category, archived: Some(self.archived), ..Filter::new(scope) })
    }
}

fn one(deed: &str, note: Note) -> Outcome {
    Outcome::done(format!("Note {} {deed}: {}", note.id, one_line(&note.text)), note.to_json())
}

fn many(none: &str, notes: Vec<Note>) -> Outcome {
    let line = |note: &Note| match (&note.category, note.scope.as_str()) {
        (Category::Core, "") => note.line(),
        (category, "") => format!("{} ({})", note.line(), category.name()),
        (category, scope) => format!("{} ({}, {})", note.line(), category.name(), one_line(scope)),
    };
    let text = if notes.is_empty() { none.into() } else { notes.iter().map(line).collect::<Vec<_>>().join("\n") };
    Outcome::done(text, notes.iter().map(Note::to_json).collect::<Json>())
}

fn status(memory: &Notebook) -> Result<Outcome, StoreError> {
    let (mut json, problems) = (memory.describe()?, memory.problems());
    let of = |key: &str| json_text(&json[key]);
    let vectors = match (&json["unembedded"], json["embedding_model"].as_str()) {
        (Json::Null, _) => "none, so notes are found by keyword".into(),
        (waiting, model) => format!("{}, and {waiting} still to embed", model.unwrap_or("no answer yet")),
    };
    let mut text = format!(
        "backend   {}\nnotes     {} of {}\nturns     {} of {}\narchived  {}\nembedder  {vectors}",
        of("backend"),
        of("notes"),
        of("max_notes"),
        of("saved_turns"),
        of("max_saved_turns"),
        of("archived")
    );
    text.extend(problems.iter().map(|problem| format!("\nproblem   {problem}")));
    json["problems"] = problems.into();
    Ok(Outcome::done(text, json))
}

impl NoteCommand {
    pub(super) fn run(&self, memory: &Notebook) -> Outcome {
        self.attempt(memory).unwrap_or_else(|error| Outcome::failed(error.to_string()))
    }

    fn attempt(&self, memory: &Notebook) -> Result<Outcome, StoreError> {
        Ok(match self {
            Self::Store(selection, text) => {
                let category = selection.filter()?.category.unwrap_or(Category::Core);
                let (source, scope) = (&owner(None).conversation, selection.scope.as_deref().unwrap_or_default());
                one("saved", memory.store(&Draft { text, source, category, scope })?)
            }
            Self::Recall(selection, query) => many(
                "No note matches.",
                memory.recall(query, &selection.filter()?, &[], selection.limit.unwrap_or(RECALLED))?,
            ),
            Self::List(selection) => {
                let mut filter = selection.filter()?;
                if selection.category.is_none() && selection.scope.is_none() {
                    filter.without.push(Category::Conversation);
                }
                many("There are no notes.", memory.list(&filter, selection.limit.unwrap_or(usize::MAX))?)
            }
            Self::Forget(id) => one("forgotten", memory.forget(*id, &Filter::everything(), None)?),
            &Self::Archive(id, archived) => {
                let note = Note { archived, ..memory.get(id, &Filter::everything())? };
                memory.archive(&Filter { ids: Some(vec![id]), ..Filter::everything() }, archived)?;
                one(if archived { "archived" } else { "taken out of the archive" }, note)
            }
            Self::Status => {
                memory.settle(false);
                status(memory)?
            }
            Self::Embed => {
                memory.settle(true);
                let outcome = status(memory)?;
                match (outcome.json["unembedded"].as_u64(), memory.problems().pop()) {
                    (None, _) => Outcome::failed(
                        "nothing embeds notes here; add [memory.embeddings], with a back end other than markdown or none",
                    ),
                    (Some(1..), problem) => Outcome::failed(
                        problem.unwrap_or("some notes still wait; see `pinward status`, and try again".into()),
                    ),
                    _ => outcome,
                }
            }
        })
    }

    pub(super) fn run_alone(&self, home: &Home) -> Result<Outcome, Failure> {
        let (memory, database) = open(home, Settings::load(home)?.memory);
        let outcome = self.run(&memory);
        if outcome.ok && matches!(self, Self::Store(..)) {
            memory.settle(false);
        }
        memory.close();
        database.close();
        Ok(outcome)
    }
}

pub(super) fn pins_alone(command: &PinCommand, home: &Home) -> Result<Outcome, Failure> {
    let (_, database) = open(home, Settings::load(home)?.memory);
    let outcome = command.run(&Profile(database.clone()));
    database.close();
    Ok(outcome)
}

pub(super) fn open(home: &Home, settings: MemorySettings) -> (Arc<Notebook>, Arc<Database>) {
    let (_, bus) = (fs::create_dir_all(home.folder()), logged_bus());
    let database = Arc::new(Database::new(home.file(DATABASE), bus.clone()));
    (Notebook::new(settings, database.clone(), &bus), database)
}
