//! The `memory` commands. The owner and members share the notes, and guests see none.

use super::Command;
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::listings::NoteQuery;
use super::questions::{self, Proposal};
use super::response::{Report, Response};
use crate::base::message::Outcome;
use crate::memory::{Category, Filter, MemoryUsage, NewNote, Note, Scope};
use crate::messages::ToJson;
use crate::messages::approvals::Summary;
use crate::messages::memory::{NoteChange, NoteChanged};
use crate::policy::{AskedBy, Role};
use crate::store::StoreError;

impl Report for NoteChanged {
    fn receipt(&self) -> String {
        self.briefly()
    }

    fn audit_entry(&self) -> Option<String> {
        Some(self.without_text())
    }
}

/// The owner's own commands reach the notes of every conversation. Anyone else, and even the owner's model, sees the
/// shared notes and those of this conversation.
fn reaches_all(context: &RequestContext) -> bool {
    context.sender.role == Role::Owner && context.asked_by == AskedBy::Command
}

fn visible(context: &RequestContext) -> Filter {
    if reaches_all(context) {
        Filter::everything()
    } else {
        Filter::new(Scope::SeenBy(context.sender.conversation.clone()))
    }
}

fn parse_category(name: Option<&str>) -> Result<Option<Category>, Error> {
    Ok(name
        .map(Category::parse)
        .transpose()
        .map_err(StoreError::from)?)
}

fn changed(note: Note, change: NoteChange) -> Response {
    Response::report(NoteChanged { note, change })
}

pub fn store(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    text: &str,
    category: Option<&str>,
    scope: Option<&str>,
) -> Result<Response, Error> {
    if let Some(question) =
        questions::ask_if_dictated(executor, context, command, Summary::saving_note(text))?
    {
        return Ok(question);
    }
    let draft = NewNote {
        text,
        source: &context.sender.conversation,
        category: parse_category(category)?.unwrap_or(Category::Core),
        scope: scope.unwrap_or_default(),
    };
    Ok(changed(
        executor.parts.memory.store(&draft)?,
        NoteChange::Saved,
    ))
}

/// A search if there are `words`, and else a list.
pub fn find(
    executor: &Executor,
    context: &RequestContext,
    words: Option<&String>,
    category: Option<&str>,
    scope: Option<&str>,
    archived: bool,
    limit: Option<usize>,
) -> Result<Response, Error> {
    let mut filter = visible(context);
    filter.category = parse_category(category)?;
    filter.archived = Some(archived);
    if let Some(scope) = scope.filter(|_| reaches_all(context)) {
        filter.scope = Scope::Only(scope.into());
    }
    // Saved turns would crowd a plain list.
    if words.is_none() && category.is_none() && scope.is_none() {
        filter.without.push(Category::Conversation);
    }
    let memory = executor.parts.memory.clone();
    Ok(Response::Notes(NoteQuery {
        memory,
        filter,
        words: words.cloned(),
        limit,
    }))
}

/// A member may forget only the notes that they saved. A request in plain words waits for a yes.
pub fn forget(
    executor: &Executor,
    context: &mut RequestContext,
    command: &Command,
    id: i64,
) -> Result<Response, Error> {
    if let Some(question) =
        questions::ask_if_dictated(executor, context, command, Summary::forgetting_note(id))?
    {
        return Ok(question);
    }
    if context.asked_by == AskedBy::Guess {
        let proposal = Proposal::new(command.clone(), Summary::forgetting_note(id));
        return questions::ask(executor, context, proposal);
    }
    let sender = &context.sender;
    let only_from = (sender.role < Role::Owner).then_some(sender.conversation.as_str());
    let note = executor
        .parts
        .memory
        .forget(id, &visible(context), only_from)?;
    context.has_forgotten_a_note = true;
    Ok(changed(note, NoteChange::Forgotten))
}

pub fn archive(executor: &Executor, id: i64, archived: bool) -> Result<Response, Error> {
    let memory = &executor.parts.memory;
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
    Ok(changed(
        note,
        if archived {
            NoteChange::Archived
        } else {
            NoteChange::Unarchived
        },
    ))
}

pub fn status(executor: &Executor) -> Result<Response, Error> {
    let memory = &executor.parts.memory;
    memory.settle(false);
    Ok(describe(&memory.usage()?, memory.problems()))
}

pub fn embed(executor: &Executor) -> Result<Response, Error> {
    let memory = &executor.parts.memory;
    memory.settle(true);
    let (usage, mut problems) = (memory.usage()?, memory.problems());
    let problem = match usage.unembedded {
        Some(0) => return Ok(describe(&usage, problems)),
        Some(_) => problems.pop().unwrap_or("some notes still wait; see `pinward status`, and try again".into()),
        None => "nothing embeds notes here; add [memory.embeddings], with a back end other than markdown or none".into(),
    };
    Err(Error::Administration(problem))
}

/// It is for an administrator, and so is worded here.
fn describe(usage: &MemoryUsage, problems: Vec<String>) -> Response {
    let embedder = match (usage.unembedded, &usage.embedding_model) {
        (None, _) => "none, so notes are found by keyword".into(),
        (Some(waiting), model) => format!(
            "{}, and {waiting} still to embed",
            model.as_deref().unwrap_or("no answer yet")
        ),
    };
    let mut text = format!(
        "backend   {}\nnotes     {} of {}\nturns     {} of {}\narchived  {}\nembedder  {embedder}",
        usage.backend,
        usage.notes,
        usage.max_notes,
        usage.saved_turns,
        usage.max_saved_turns,
        usage.archived
    );
    text.extend(
        problems
            .iter()
            .map(|problem| format!("\nproblem   {problem}")),
    );
    let mut json = usage.to_json();
    json["problems"] = problems.into();
    Response::report(Outcome::done(text, json))
}
