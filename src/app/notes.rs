//! The `memory` commands. They need no hardware, so with no daemon they take none.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::command::owner;
use super::control::{self, is_served};
use super::host::logged_bus;
use super::settings::Settings;
use super::{Command, DATABASE, Failure, PinCommand, registry};
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{counted, json_text, one_line};
use crate::config::{ConfigError, Home};
use crate::memory::{Category, Draft, Filter, MemorySettings, Note, Notebook, Scope};
use crate::store::{Database, Profile, StoreError};

const RECALLED: usize = 10;
const LARGEST_PIPED: u64 = 32 * 1024 * 1024;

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

fn open(home: &Home, settings: MemorySettings) -> (Arc<Notebook>, Arc<Database>) {
    let (_, bus) = (fs::create_dir_all(home.folder()), logged_bus());
    let database = Arc::new(Database::new(home.file(DATABASE), bus.clone()));
    (Notebook::new(settings, database.clone(), &bus), database)
}

/// `memory export` and `memory import`. They run in the command's own process, since the daemon may not see the file.
#[derive(Clone)]
pub struct Transfer {
    pub is_import: bool,
    /// In place of the configured one.
    pub backend: Option<String>,
    /// `None` is the standard input or output.
    pub file: Option<PathBuf>,
}

impl Transfer {
    /// `None` when the notes themselves were the output.
    pub fn run(&self, home: &Home, output: &mut dyn Write) -> Result<Option<Outcome>, Failure> {
        let mut settings = Settings::load(home)?.memory;
        if let Some(wanted) = &self.backend {
            let optional = registry::memory_backends().map(|(name, _)| name);
            settings =
                settings.with_backend(wanted, &optional).map_err(|problem| ConfigError::new("--backend", problem))?;
        }
        let (memory, database) = open(home, settings);
        let file = self.file.as_deref().filter(|file| file.as_os_str() != "-");
        let result = match file {
            _ if self.is_import => import(home, &memory, file).map(Some),
            Some(file) if !file.exists() || file.is_file() => export(&memory, file).map(Some),
            Some(pipe) => File::create(pipe)
                .map_err(|error| format!("{} cannot be written: {error}; name a file", pipe.display()))
                .and_then(|pipe| memory.export(&mut BufWriter::new(pipe)))
                .map(|_| None),
            None => memory.export(output).map(|_| None),
        };
        memory.close();
        database.close();
        result.map_err(Failure::Other)
    }
}

fn export(memory: &Notebook, file: &Path) -> Result<Outcome, String> {
    let start = files::read_start(file, 11).unwrap_or_default();
    if !b"{\"archived\"".starts_with(&start) {
        return Err(format!("{} is there and is not an export; choose another name", file.display()));
    }
    let mut count = 0;
    files::replace_by(file, &mut |draft| {
        let mut out = BufWriter::new(File::create(draft)?);
        memory.export(&mut out).map(|written| count = written).map_err(io::Error::other)
    })
    .map_err(|error| format!("{} was not written: {error}", file.display()))?;
    let text = format!("Exported {} to {}.", counted(count, "note"), file.display());
    Ok(Outcome::done(text, json!({"ok": true, "exported": count})))
}

fn import(home: &Home, memory: &Notebook, file: Option<&Path>) -> Result<Outcome, String> {
    let name = file.map_or("the input".into(), |file| file.display().to_string());
    let unreadable = |error| format!("{name} cannot be read: {error}; give a file that `memory export` wrote");
    // It is read twice, so that a fault at its end is found before anything is added. A pipe has to be held for that.
    let mut held = Vec::new();
    let mut hold = |pipe: &mut dyn Read| pipe.take(LARGEST_PIPED).read_to_end(&mut held);
    let size = match file {
        Some(file) if file.is_file() => Ok(0),
        Some(pipe) => File::open(pipe).and_then(|mut pipe| hold(&mut pipe)),
        None => hold(&mut io::stdin()),
    };
    if size.map_err(unreadable)? as u64 == LARGEST_PIPED {
        return Err(format!("{name} is over the limit of 32 MiB for a pipe; save it as a file, and import that"));
    }
    let read = || -> Result<Box<dyn BufRead>, String> {
        Ok(match file.filter(|file| file.is_file()) {
            Some(file) => Box::new(BufReader::new(File::open(file).map_err(unreadable)?)),
            None => Box::new(Cursor::new(&held)),
        })
    };
    Notebook::check_import(&mut read()?).map_err(|problem| format!("{name}, {problem}. Nothing was imported"))?;
    let has_daemon = is_served(home);
    // SQLite's lock has no queue, and a waiting writer looks again after 100 ms at most.
    let pause = Duration::from_millis(if has_daemon { 110 } else { 0 });
    let imported = memory.import(&mut read()?, &|| std::thread::sleep(pause))?;
    let mut text = format!("Imported {}, of {} read.", counted(imported.added, "new note"), imported.read);
    if imported.dropped > 0 {
        text += &format!(
            " The oldest {} were dropped, to stay within memory.max_saved_turns.",
            counted(imported.dropped, "saved turn")
        );
    }
    match is_served(home) {
        true => drop(control::call(home, &Command::Notes(NoteCommand::Status), control::PATIENCE, &drop)),
        false => {
            memory.settle(false);
            if let Ok(Some(waiting @ 1..)) = memory.describe().map(|state| state["unembedded"].as_u64()) {
                text += &format!(" {waiting} are still to embed; the daemon does that, or run `pinward memory embed`.");
            }
        }
    }
    Ok(Outcome::done(
        text,
        json!({"ok": true, "read": imported.read, "imported": imported.added, "dropped": imported.dropped}),
    ))
}
