//! `memory_store`, `memory_recall` and `memory_forget`. Notes are shared by the owner and members, and hidden from guests.

use std::sync::Arc;

use serde_json::json;

use super::{Mistake, Need, Receipt, RequestContext, Tool, required};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{one_line, quoted, shorten};
use crate::memory::{Filter, NewNote, Note, Notebook, Scope};
use crate::messages::Words;
use crate::policy::{Role, Sender, audit};
use crate::store::StoreError;

const FORGOTTEN: &str = "forgotten";

/// Whether `text` has the receipt for a note that was forgotten, as a line of its own.
pub fn reports_forgetting(text: &str) -> bool {
    let id = |line: &str| {
        line.trim_start_matches(['✓', ' '])
            .strip_prefix("Note ")?
            .strip_suffix(FORGOTTEN)?
            .trim()
            .parse::<i64>()
            .ok()
    };
    text.lines().any(|line| id(line).is_some())
}

/// Not even the owner's model is shown another conversation.
fn seen_by(sender: &Sender) -> Filter {
    Filter::new(Scope::SeenBy(sender.conversation.clone()))
}

/// Runs a change to the notes as a member or the owner, and writes its receipt.
fn change(
    context: &mut RequestContext,
    need: Need,
    deed: &str,
    work: impl FnOnce(&Sender) -> Result<Note, StoreError>,
) -> Result<String, Mistake> {
    let allowed = context.sender.require(Role::Member, "change notes");
    if allowed.is_ok() {
        context.permit(need.steering())?;
    }
    let receipt = match allowed.and_then(|()| work(&context.sender).map_err(|error| error.words()))
    {
        // The reply is kept for a time, and must not hold what was to be forgotten.
        Ok(note) if deed == FORGOTTEN => Receipt::Deed {
            ok: true,
            text: format!("Note {} {deed}", note.id),
        },
        Ok(note) => Receipt::Deed {
            ok: true,
            text: format!(
                "Note {} {deed}: {}",
                note.id,
                one_line(&shorten(&note.text, 200))
            ),
        },
        Err(reason) => Receipt::Deed {
            ok: false,
            text: format!("The note was not {deed}: {reason}"),
        },
    };
    if context
        .receipts
        .iter()
        .any(|earlier| earlier.line() == receipt.line())
    {
        return Err(Mistake::Repeated(receipt.text()));
    }
    Ok(context.record(receipt))
}

pub struct Store(pub Arc<Notebook>);

impl Tool for Store {
    fn spec(&self) -> ToolSpec {
        let description = "Keep a fact for later. Only when the user asks you to remember it.";
        ToolSpec::new(
            "memory_store",
            description,
            json!({"text": {"type": "string"}}),
            &["text"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let text = required(arguments, "text")?;
        change(
            context,
            Need::note(audit::SAVING_A_NOTE).showing(&text),
            "saved",
            |sender| self.0.store(&NewNote::shared(&text, &sender.conversation)),
        )
    }
}

pub struct Recall(pub Arc<Notebook>);

impl Tool for Recall {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(
            "memory_recall",
            "Search the saved notes.",
            json!({"query": {"type": "string"}}),
            &["query"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let query = required(arguments, "query")?;
        let allowed = context.sender.require(Role::Member, "read notes");
        let recall = |()| {
            self.0
                .recall(&query, &seen_by(&context.sender), &[], 5)
                .map_err(|error| error.words())
        };
        Ok(match allowed.and_then(recall) {
            Ok(notes) if notes.is_empty() => "No note matches.".into(),
            Ok(notes) => notes.iter().map(Note::line).collect::<Vec<_>>().join("\n"),
            Err(reason) => context.failed(format!("The notes were not searched: {reason}")),
        })
    }
}

pub struct Forget(pub Arc<Notebook>);

impl Tool for Forget {
    fn spec(&self) -> ToolSpec {
        let description = "Delete the note with this id. Only when the user asks you to.";
        ToolSpec::new(
            "memory_forget",
            description,
            json!({"id": {"type": "integer"}}),
            &["id"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let id = required(arguments, "id")?;
        let id = id
            .trim()
            .parse()
            .map_err(|_| Mistake::Invalid(format!("{} is not a note's number", quoted(&id))))?;
        change(
            context,
            Need::note(format!("Forgetting note {id}")),
            FORGOTTEN,
            |sender| {
                self.0.forget(
                    id,
                    &seen_by(sender),
                    (sender.role < Role::Owner).then_some(&sender.conversation),
                )
            },
        )
    }
}
