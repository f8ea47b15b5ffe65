//! Notes as JSON Lines, which every back end can write and read. Vectors are left out, as they can be made again.

use std::io::{BufRead, Read, Write};

use serde_json::Value as Json;

use super::notebook::PAGE;
use super::{Category, Draft, Filter, Note, Notebook};
use crate::base::text::{NOT_UTF8, from_file, quoted, suggest};
use crate::store::notes::End;

const FIELDS: [&str; 7] = ["id", "text", "source", "created", "category", "scope", "archived"];
/// Room for the array that `memory list --json` prints.
const LONGEST_LINE: u64 = 64 * 1024 * 1024;

#[derive(Default)]
pub struct Imported {
    pub read: usize,
    pub added: usize,
    /// Conversation entries, old or imported, that the limit has pushed out.
    pub dropped: usize,
}

/// Only `text` is required.
fn parse(item: &Json) -> Result<Note, String> {
    let example = "each line must be a JSON object like {\"text\": \"the basil was sown in May\"}";
    if let Some(key) = item.as_object().ok_or(example)?.keys().find(|key| !FIELDS.contains(&key.as_str())) {
        return Err(format!("{} is not a field of a note; {}", quoted(key), suggest(key, &FIELDS)));
    }
    let text = |key: &str, default| match &item[key] {
        Json::Null => Ok(default),
        value => value.as_str().ok_or(format!("{key} must be text in quotes")),
    };
    let category = Category::parse(text("category", "core")?)?;
    let draft = Draft { text: text("text", "")?, source: text("source", "")?, category, scope: text("scope", "")? };
    let mut note = draft.check()?;
    if !item["created"].is_null() {
        // A larger one is in milliseconds.
        let seconds = item["created"].as_i64().filter(|seconds| *seconds < 100_000_000_000);
        note.created = seconds.ok_or("created must be a whole number of seconds since 1970, and not milliseconds")?;
    }
    if !item["archived"].is_null() {
        note.archived = item["archived"].as_bool().ok_or("archived must be true or false")?;
    }
    Ok(note)
}

/// Stops at the first fault, which it places at its line.
pub(super) fn read_notes(
    file: &mut dyn BufRead,
    each: &mut dyn FnMut(Note) -> Result<(), String>,
) -> Result<(), String> {
    for number in 1_u64.. {
        let (mut line, at) = (Vec::new(), |problem: String| format!("line {number}: {problem}"));
        let unreadable = |error| at(format!("it cannot be read ({error}); give a file that `memory export` wrote"));
        if file.take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
            break;
        }
        let line = from_file(&line).map_err(|_| at(format!("it {NOT_UTF8}")))?;
        let line = line.trim();
        let items = match serde_json::from_str(line) {
            _ if line.is_empty() => Vec::new(),
            Ok(Json::Array(items)) => items,
            Ok(item) => vec![item],
            Err(_) => return Err(at("it is not whole JSON; put each note on a line of its own, as an object".into())),
        };
        items.iter().try_for_each(|item| each(parse(item).map_err(at)?))?;
    }
    Ok(())
}

impl Notebook {
    /// Everything, the archive and the conversations included. Returns how many.
    pub fn export(&self, out: &mut dyn Write) -> Result<usize, String> {
        let (parts, mut filter, mut count) = (self.parts(), Filter::everything(), 0);
        let unwritable = |error| format!("the notes could not be written: {error}; check the file and its disk");
        loop {
            let page = parts.with(|backend| backend.list(&filter, End::Oldest, PAGE)).map_err(|it| it.to_string())?;
            let Some(last) = page.last().filter(|last| Some(last.id) > filter.after) else { break };
            page.iter().try_for_each(|note| writeln!(out, "{}", note.to_json())).map_err(unwritable)?;
            (filter.after, count) = (Some(last.id), count + page.len());
        }
        out.flush().map(|()| count).map_err(unwritable)
    }

    /// Whether all of a file could be imported.
    pub fn check_import(file: &mut dyn BufRead) -> Result<(), String> {
        read_notes(file, &mut |_| Ok(()))
    }

    /// Adds the notes that are not there yet, under new ids. `between` runs after each write, to let other writers in.
    pub fn import(&self, file: &mut dyn BufRead, between: &dyn Fn()) -> Result<Imported, String> {
        let (parts, mut imported, mut page, mut room) = (self.parts(), Imported::default(), Vec::new(), 0);
        let count = || parts.with(|backend| backend.count(&Filter::everything())).map_err(|error| error.to_string());
        let save = |page: &mut Vec<Note>| {
            let saved = if page.is_empty() { Ok(Vec::new()) } else { parts.with(|backend| backend.add(page)) };
            page.clear();
            between();
            saved.map(drop).map_err(|error| error.to_string())
        };
        let before = count()?;
        let result = read_notes(file, &mut |note| {
            if note.category != Category::Conversation {
                // Repeats take no room, so it is counted again when it seems to be used up.
                if room == 0 {
                    save(&mut page)?;
                    room = parts.room().map_err(|error| error.to_string())?;
                }
                room -= 1;
            }
            imported.read += 1;
            page.push(note);
            if page.len() < PAGE { Ok(()) } else { save(&mut page) }
        });
        let result = result.and_then(|()| save(&mut page));
        imported.added = count()?.saturating_sub(before);
        result.map_err(|problem| format!("{} were added, and then {problem}", imported.added))?;
        imported.dropped = parts.trim().map_err(|error| error.to_string())?;
        Ok(imported)
    }
}
