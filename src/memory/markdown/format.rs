//! A note is a list item, with what else is known of it in a comment. Other lines are kept as they are.
//!
//! ```text
//! - The basil was sown on 3 May <!-- {"created":1777800000,"id":1,"source":"terminal/default"} -->
//! ```

use serde_json::{Value as Json, json};

use crate::base::clock::unix_time;
use crate::memory::{Category, Note};

pub enum Piece {
    Note(Note),
    Other(String),
}

/// `item` is without its bullet and indentation. One written by hand has no comment, and so the id 0.
fn parse_item(item: &str, category: &Category) -> Note {
    let item = item.trim();
    let split = item.strip_suffix("-->").and_then(|item| item.rsplit_once("<!--"));
    let split = split.and_then(|(text, facts)| Some((text, serde_json::from_str(facts).ok().filter(Json::is_object)?)));
    let (text, facts) = split.unwrap_or((item, Json::Null));
    let word = |key: &str| facts[key].as_str().unwrap_or_default().to_owned();
    // A conversation entry that has lost its comment must not become everyone's.
    let is_stray = *category == Category::Conversation && word("scope").is_empty();
    Note {
        id: facts["id"].as_u64().and_then(|id| u32::try_from(id).ok()).map_or(0, i64::from),
        text: text.trim().into(),
        source: word("source"),
        created: facts["created"].as_i64().unwrap_or_else(unix_time),
        category: category.clone(),
        scope: if is_stray { "unknown".into() } else { word("scope") },
        archived: facts["archived"] == true,
    }
}

pub fn parse(text: &str, category: &Category) -> Vec<Piece> {
    let (mut lines, mut pieces) = (text.split_terminator('\n'), Vec::new());
    while let Some(line) = lines.next() {
        let item = line.strip_prefix(['-', '*', '+']).and_then(|rest| rest.strip_prefix(char::is_whitespace));
        let Some(mut item) = item.filter(|item| !item.trim().is_empty()).map(String::from) else {
            pieces.push(Piece::Other(line.into()));
            continue;
        };
        // Editors strip the indentation of a blank line, so one belongs to the item if an indented line follows.
        let is_open = |item: &str| !item.trim_end().ends_with("} -->");
        let is_gap = |line: &str| !line.starts_with("  ") && line.trim().is_empty();
        while let Some((gap, Some(more))) =
            lines.clone().enumerate().find(|(_, it)| !is_gap(it)).map(|(gap, it)| (gap, it.strip_prefix("  ")))
            && (gap == 0 || is_open(&item))
        {
            item.extend([&"\n".repeat(gap + 1), more]);
            lines.nth(gap);
        }
        pieces.push(Piece::Note(parse_item(&item, category)));
    }
    pieces
}

pub fn render(piece: &Piece) -> String {
    let note = match piece {
        Piece::Other(line) => return format!("{line}\n"),
        Piece::Note(note) => note,
    };
    let mut facts = json!({"id": note.id, "created": note.created, "source": note.source});
    if !note.scope.is_empty() {
        facts["scope"] = note.scope.as_str().into();
    }
    if note.archived {
        facts["archived"] = true.into();
    }
    // A sender chooses its conversation's name, which must not be able to open or close a comment.
    let facts = facts.to_string().replace('<', "\\u003c").replace('>', "\\u003e");
    format!("- {} <!-- {facts} -->\n", note.text.replace('\n', "\n  "))
}
