//! The `memory` commands. They need no hardware, so with no daemon they take none.

use std::fs;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::command::owner;
use super::host::logged_bus;
use super::listing::{Listed, Printer};
use super::settings::Settings;
use super::{DATABASE, Failure, PinCommand};
use crate::base::message::Outcome;
use crate::base::text::{json_text, one_line};
use crate::config::Home;
use crate::memory::{
    Category, Filter, MOST_RECALLED, MemorySettings, NewNote, Note, Notebook, Scope,
};
use crate::messages::{ToJson, Words};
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
    Forget(i64),
    Archive(i64, bool),
    /// It also has the notes that wait embedded, but does not wait for that.
    Status,
    Embed,
}

impl Selection {
    fn filter(&self) -> Result<Filter, StoreError> {
        let category = self.category.as_deref().map(Category::parse).transpose()?;
        let scope = self.scope.clone().map_or(Scope::Any, Scope::Only);
        Ok(Filter {
            category,
            archived: Some(self.archived),
            ..Filter::new(scope)
        })
    }
}

fn one(deed: &str, note: Note) -> Outcome {
    Outcome::done(
        format!("Note {} {deed}: {}", note.id, one_line(&note.text)),
        note.to_json(),
    )
}

fn line(note: &Note) -> String {
    match (&note.category, note.scope.as_str()) {
        (Category::Core, "") => note.line(),
        (category, "") => format!("{} ({})", note.line(), category.name()),
        (category, scope) => format!("{} ({}, {})", note.line(), category.name(), one_line(scope)),
    }
}

/// `memory recall` with a `query`, and `memory list` with none.
pub(super) fn list(
    memory: &Notebook,
    selection: &Selection,
    query: Option<&str>,
    printer: &mut Printer,
) -> Listed {
    let mut print = |note: Note| {
        printer
            .item(&|| line(&note), &|| note.to_json())
            .map_err(StoreError::Aborted)
    };
    let mut attempt = || -> Result<String, StoreError> {
        let mut filter = selection.filter()?;
        let Some(query) = query else {
            if selection.category.is_none() && selection.scope.is_none() {
                filter.without.push(Category::Conversation);
            }
            return memory
                .each(&filter, selection.limit, &mut print)
                .map(|()| String::new());
        };
        let wanted = selection.limit.unwrap_or(RECALLED);
        let notes = memory.recall(query, &filter, &[], wanted)?;
        let is_cut = notes.len() == MOST_RECALLED && wanted > MOST_RECALLED;
        notes.into_iter().try_for_each(&mut print)?;
        let remark = || {
            format!(
                "A search gives its best {MOST_RECALLED} notes at most; `pinward memory list` has all."
            )
        };
        Ok(is_cut.then(remark).unwrap_or_default())
    };
    let remark = attempt().map_err(|error| error.words())?;
    printer.end_list(if query.is_some() {
        "No note matches."
    } else {
        "There are no notes."
    })?;
    Ok(remark)
}

fn status(memory: &Notebook) -> Result<Outcome, StoreError> {
    let (mut json, problems) = (memory.usage()?.to_json(), memory.problems());
    let of = |key: &str| json_text(&json[key]);
    let vectors = match (&json["unembedded"], json["embedding_model"].as_str()) {
        (Json::Null, _) => "none, so notes are found by keyword".into(),
        (waiting, model) => format!(
            "{}, and {waiting} still to embed",
            model.unwrap_or("no answer yet")
        ),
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
    text.extend(
        problems
            .iter()
            .map(|problem| format!("\nproblem   {problem}")),
    );
    json["problems"] = problems.into();
    Ok(Outcome::done(text, json))
}

impl NoteCommand {
    pub(super) fn run(&self, memory: &Notebook) -> Outcome {
        self.attempt(memory)
            .unwrap_or_else(|error| Outcome::failed(error.words()))
    }

    fn attempt(&self, memory: &Notebook) -> Result<Outcome, StoreError> {
        Ok(match self {
            Self::Store(selection, text) => {
                let category = selection.filter()?.category.unwrap_or(Category::Core);
                let (source, scope) = (
                    &owner(None).conversation,
                    selection.scope.as_deref().unwrap_or_default(),
                );
                one(
                    "saved",
                    memory.store(&NewNote {
                        text,
                        source,
                        category,
                        scope,
                    })?,
                )
            }
            Self::Forget(id) => one(
                "forgotten",
                memory.forget(*id, &Filter::everything(), None)?,
            ),
            &Self::Archive(id, archived) => {
                let note = Note {
                    archived,
                    ..memory.get(id, &Filter::everything())?
                };
                memory.archive(
                    &Filter {
                        ids: Some(vec![id]),
                        ..Filter::everything()
                    },
                    archived,
                )?;
                one(
                    if archived {
                        "archived"
                    } else {
                        "taken out of the archive"
                    },
                    note,
                )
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
                    (Some(1..), problem) => Outcome::failed(problem.unwrap_or(
                        "some notes still wait; see `pinward status`, and try again".into(),
                    )),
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

pub fn open(home: &Home, settings: MemorySettings) -> (Arc<Notebook>, Arc<Database>) {
    let (_, bus) = (fs::create_dir_all(home.folder()), logged_bus());
    let database = Arc::new(Database::new(home.file(DATABASE), bus.clone()));
    (Notebook::new(settings, database.clone(), &bus), database)
}
