//! A note is a list item, with what else is known of it in a comment. Other lines are kept as they are.
//!
//! ```text
//! - The basil was sown on 3 May <!-- {"created":1777800000,"id":1,"source":"terminal/default"} -->
//! ```

use serde_json::{Value as Json, json};

use crate::base::clock::unix_time;
use crate::memory::{Category, Note};

/// A part of a file: a note, or any other line.
pub enum Block {
    Note(Note),
    Other(String),
}

/// Reads a list item, which is given without its bullet and indentation. One written by hand has no comment, and so
/// gets the id 0.
pub fn parse_item(item: &str, category: &Category) -> Note {
    let item = item.trim();
    let split = item
        .strip_suffix("-->")
        .and_then(|item| item.rsplit_once("<!--"));
    let split = split.and_then(|(text, facts)| {
        Some((
            text,
            serde_json::from_str(facts).ok().filter(Json::is_object)?,
        ))
    });
    let (text, facts) = split.unwrap_or((item, Json::Null));
    let word = |key: &str| facts[key].as_str().unwrap_or_default().to_owned();
    // A conversation entry that has lost its comment must not become everyone's.
    let is_stray = *category == Category::Conversation && word("scope").is_empty();
    Note {
        id: facts["id"]
            .as_u64()
            .and_then(|id| u32::try_from(id).ok())
            .map_or(0, i64::from),
        text: text.trim().into(),
        source: word("source"),
        created: facts["created"].as_i64().unwrap_or_else(unix_time),
        category: category.clone(),
        scope: if is_stray {
            "unknown".into()
        } else {
            word("scope")
        },
        archived: facts["archived"] == true,
    }
}

/// The text of the list item that `line` begins, if it begins one.
pub fn item_in(line: &str) -> Option<&str> {
    let item = line
        .strip_prefix(['-', '*', '+'])?
        .strip_prefix(char::is_whitespace)?;
    (!item.trim().is_empty()).then_some(item)
}

/// Editors strip the indentation of a blank line, so one belongs to an item if an indented line follows.
pub fn is_gap(line: &str) -> bool {
    !line.starts_with("  ") && line.trim().is_empty()
}

/// What `line` adds to `item`, if it goes on with it after so many blank lines.
pub fn continuation<'a>(item: &str, gaps: usize, line: &'a str) -> Option<&'a str> {
    line.strip_prefix("  ")
        .filter(|_| gaps == 0 || !item.trim_end().ends_with("} -->"))
}

pub fn render(block: &Block) -> String {
    let note = match block {
        Block::Other(line) => return format!("{line}\n"),
        Block::Note(note) => note,
    };
    let mut facts = json!({"id": note.id, "created": note.created, "source": note.source});
    if !note.scope.is_empty() {
        facts["scope"] = note.scope.as_str().into();
    }
    if note.archived {
        facts["archived"] = true.into();
    }
    // A sender chooses its conversation's name, which must not be able to open or close a comment.
    let facts = facts
        .to_string()
        .replace('<', "\\u003c")
        .replace('>', "\\u003e");
    format!("- {} <!-- {facts} -->\n", note.text.replace('\n', "\n  "))
}
