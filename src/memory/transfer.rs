//! Notes as JSON Lines, which every back end can write and read. Vectors are left out, as they can be made again.

use std::io::{BufRead, Write};

use serde_json::Value as Json;

use super::{Category, Filter, NewNote, Note, Notebook};
use crate::base::text::{NOT_UTF8, from_file, quoted, suggest};
use crate::store::StoreError;

const FIELDS: [&str; 7] = [
    "id", "text", "source", "created", "category", "scope", "archived",
];
/// A note as JSON, with every character escaped.
const LONGEST_ITEM: usize = 256 * 1024;
/// Of the notes that wait to be written together.
const BATCH_BYTES: usize = 1024 * 1024;
const NOT_JSON: &str = "it is not whole JSON; put each note on a line of its own, as an object";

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
    if let Some(key) = item
        .as_object()
        .ok_or(example)?
        .keys()
        .find(|key| !FIELDS.contains(&key.as_str()))
    {
        return Err(format!(
            "{} is not a field of a note; {}",
            quoted(key),
            suggest(key, &FIELDS)
        ));
    }
    let text = |key: &str, default| match &item[key] {
        Json::Null => Ok(default),
        value => value
            .as_str()
            .ok_or(format!("{key} must be text in quotes")),
    };
    let category = Category::parse(text("category", "core")?)?;
    let draft = NewNote {
        text: text("text", "")?,
        source: text("source", "")?,
        category,
        scope: text("scope", "")?,
    };
    let mut note = draft.check()?;
    if !item["created"].is_null() {
        // A larger one is in milliseconds.
        let seconds = item["created"]
            .as_i64()
            .filter(|seconds| *seconds < 100_000_000_000);
        note.created = seconds
            .ok_or("created must be a whole number of seconds since 1970, and not milliseconds")?;
    }
    if !item["archived"].is_null() {
        note.archived = item["archived"]
            .as_bool()
            .ok_or("archived must be true or false")?;
    }
    Ok(note)
}

/// Finds where each note's JSON ends. A line holds one note, or an array of them as `memory list --json` prints it, which
/// may be far too long to hold, and may go on over further lines.
#[derive(Default)]
struct Line {
    item: Vec<u8>,
    depth: usize,
    in_text: bool,
    is_escaped: bool,
    is_array: bool,
    is_closed: bool,
}

impl Line {
    fn is_open_array(&self) -> bool {
        self.is_array && !self.is_closed
    }

    /// The note that this byte completes, if any.
    fn feed(&mut self, byte: u8) -> Result<Option<Note>, String> {
        let is_outermost = self.is_array && self.depth == 0;
        match byte {
            b'\n' if self.is_open_array() => {}
            b'\n' => return std::mem::take(self).finish(),
            _ if self.is_closed && !byte.is_ascii_whitespace() => return Err(NOT_JSON.into()),
            _ if std::mem::take(&mut self.is_escaped) => {}
            b'\\' => self.is_escaped = true,
            b'"' => self.in_text = !self.in_text,
            _ if self.in_text => {}
            b'[' if !self.is_array && matches!(self.item.trim_ascii(), b"" | b"\xef\xbb\xbf") => {
                self.is_array = true;
                return self.finish();
            }
            b',' | b']' if is_outermost => {
                self.is_closed = byte == b']';
                return self.finish();
            }
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.item.push(byte);
        if self.item.len() > LONGEST_ITEM {
            return Err(
                "it is over the limit of 256 KiB for a note; put each note on a line of its own"
                    .into(),
            );
        }
        Ok(None)
    }

    fn finish(&mut self) -> Result<Option<Note>, String> {
        match from_file(&std::mem::take(&mut self.item))
            .map_err(|_| format!("it {NOT_UTF8}"))?
            .trim()
        {
            "" => Ok(None),
            text => parse(&serde_json::from_str(text).map_err(|_| NOT_JSON)?).map(Some),
        }
    }
}

/// Stops at the first fault, which it places at its line.
pub(super) fn read_notes(
    file: &mut dyn BufRead,
    each: &mut dyn FnMut(Note) -> Result<(), String>,
) -> Result<(), String> {
    let (mut line, mut number) = (Line::default(), 1_u64);
    loop {
        let unreadable = |error| {
            format!(
                "line {number}: it cannot be read ({error}); give a file that `memory export` wrote"
            )
        };
        let bytes = file.fill_buf().map_err(unreadable)?;
        let length = bytes.len();
        // The last line needs no line end.
        for &byte in if length == 0 { b"\n" } else { bytes } {
            if let Some(note) = line
                .feed(byte)
                .map_err(|problem| format!("line {number}: {problem}"))?
            {
                each(note)?;
            }
            number += u64::from(byte == b'\n');
        }
        if length == 0 {
            return if line.is_open_array() {
                Err(format!("line {}: {NOT_JSON}", number - 1))
            } else {
                Ok(())
            };
        }
        file.consume(length);
    }
}

impl Notebook {
    /// Everything, the archive and the conversations included. Returns how many.
    pub fn export(&self, out: &mut dyn Write) -> Result<usize, String> {
        let unwritable =
            |error| format!("the notes could not be written: {error}; check the file and its disk");
        let mut count = 0;
        let mut write = |note: Note| {
            count += 1;
            writeln!(out, "{}", note.to_json())
                .map_err(|error| StoreError::Refused(unwritable(error)))
        };
        self.each(&Filter::everything(), None, &mut write)
            .map_err(|error| error.to_string())?;
        out.flush().map(|()| count).map_err(unwritable)
    }

    /// Whether all of a file could be imported.
    pub fn check_import(file: &mut dyn BufRead) -> Result<(), String> {
        read_notes(file, &mut |_| Ok(()))
    }

    /// Adds the notes that are not there yet, under new ids. `between` runs after each write, to let other writers in.
    pub fn import(&self, file: &mut dyn BufRead, between: &dyn Fn()) -> Result<Imported, String> {
        let (parts, mut imported, mut page, mut room) =
            (self.parts(), Imported::default(), Vec::new(), 0);
        let count = || {
            parts
                .with(|backend| backend.count(&Filter::everything()))
                .map_err(|error| error.to_string())
        };
        let save = |page: &mut Vec<Note>| {
            let saved = if page.is_empty() {
                Ok(Vec::new())
            } else {
                parts.with(|backend| backend.add(page))
            };
            page.clear();
            between();
            saved.map(drop).map_err(|error| error.to_string())
        };
        let (before, batch, mut bytes) = (count()?, parts.batch(), 0);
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
            bytes = if page.is_empty() { 0 } else { bytes }
                + note.text.len()
                + note.source.len()
                + note.scope.len();
            page.push(note);
            if page.len() < batch && bytes < BATCH_BYTES {
                Ok(())
            } else {
                save(&mut page)
            }
        });
        let result = result.and_then(|()| save(&mut page));
        imported.added = count()?.saturating_sub(before);
        result.map_err(|problem| format!("{} were added, and then {problem}", imported.added))?;
        imported.dropped = parts.trim().map_err(|error| error.to_string())?;
        Ok(imported)
    }
}
