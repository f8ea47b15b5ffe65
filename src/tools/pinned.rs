//! The owner's pinned facts, for the commands, the slash commands and `memory_pin`.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{
    Mistake, Need, RequestContext, Tool, is_owner_in_person, require_owner_in_person, required,
};
use crate::base::message::{Arguments, Outcome, ToolSpec};
use crate::base::text::{one_line, quoted};
use crate::messages::Words;
use crate::policy::{Role, Sender};
use crate::store::{Fact, Profile};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PinCommand {
    Add(String),
    List,
    Delete(String),
}

impl PinCommand {
    /// The caller has made sure that the owner asks.
    pub fn run(&self, profile: &Profile) -> Outcome {
        let to_json = |fact: &Fact| json!({"id": fact.id, "text": fact.text});
        let one = |deed, fact: Fact| {
            Outcome::done(
                format!("Fact {} {deed}: {}", fact.id, fact.text),
                to_json(&fact),
            )
        };
        let outcome = match self {
            Self::Add(text) => profile
                .pin_fact(&one_line(text))
                .map(|fact| one("pinned", fact)),
            Self::Delete(id) => match id.trim().parse() {
                Ok(id) => profile.unpin_fact(id).map(|fact| one("unpinned", fact)),
                Err(_) => {
                    return Outcome::failed(format!(
                        "{} is not a pinned fact's id; /pins shows them",
                        quoted(id)
                    ));
                }
            },
            Self::List => profile.facts().map(|facts| {
                let lines: Vec<String> = facts
                    .iter()
                    .map(|fact| format!("[{}] {}", fact.id, fact.text))
                    .collect();
                let text = if facts.is_empty() {
                    "No fact is pinned.".into()
                } else {
                    lines.join("\n")
                };
                Outcome::done(text, facts.iter().map(to_json).collect::<Json>())
            }),
        };
        outcome.unwrap_or_else(|error| Outcome::failed(error.words()))
    }
}

pub struct PinnedFacts(pub Profile);

impl Tool for PinnedFacts {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "action": {"type": "string", "enum": ["add", "list", "delete"]},
            "text": {"type": "string"}, "id": {"type": "integer"},
        });
        ToolSpec::new(
            "memory_pin",
            "Facts that you are always shown.",
            properties,
            &["action"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        is_owner_in_person(sender)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        require_owner_in_person(context, "use pinned facts")?;
        let (command, need) = match required(arguments, "action")?.as_str() {
            "list" => return Ok(PinCommand::List.run(&self.0).text),
            "add" => {
                let text = required(arguments, "text")?;
                (
                    PinCommand::Add(text.clone()),
                    Need::note("Pinning a fact").showing(&text),
                )
            }
            "delete" => {
                let id = required(arguments, "id")?;
                (
                    PinCommand::Delete(id.clone()),
                    Need::note(format!("Unpinning fact {}", quoted(&id))),
                )
            }
            other => {
                return Err(Mistake::Invalid(format!(
                    "{} is no action; use add, list or delete",
                    quoted(other)
                )));
            }
        };
        context.permit(need.by(Role::Owner).steering())?;
        match command.run(&self.0) {
            Outcome { ok: true, text, .. } => Ok(context.did(text)),
            Outcome { text, .. } => Err(context.refuse(text)),
        }
    }
}
