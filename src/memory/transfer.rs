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

/// What an import has done.
pub struct ImportCounts {
    pub read: usize,
    pub added: usize,
    /// Conversation entries, old or imported, that the limit has pushed out.
    pub dropped: usize,
}

/// Why an import stopped.
#[derive(Debug)]
pub struct ImportError {
    /// How many notes had been added by then. `None` if it failed before the first note or after the last.
    pub added: Option<usize>,
    /// The line of the file that is at fault, if one is.
    pub line: Option<u64>,
    pub cause: StoreError,
}

impl From<StoreError> for ImportError {
    fn from(cause: StoreError) -> Self {
        Self {
            added: None,
            line: None,
            cause,
        }
    }
}

fn malformed(problem: &str) -> StoreError {
    StoreError::Aborted(problem.into())
}

/// Reads one note. Only `text` is required.
fn parse(item: &Json) -> Result<Note, StoreError> {
    let example = "each line must be a JSON object like {\"text\": \"the basil was sown in May\"}";
    let fields = item.as_object().ok_or_else(|| malformed(example))?;
    if let Some(key) = fields.keys().find(|key| !FIELDS.contains(&key.as_str())) {
        return Err(malformed(&format!(
            "{} is not a field of a note; {}",
            quoted(key),
            suggest(key, &FIELDS)
        )));
    }
    let text = |key: &str, default| match &item[key] {
        Json::Null => Ok(default),
        value => value
            .as_str()
            .ok_or_else(|| malformed(&format!("{key} must be text in quotes"))),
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
        // A larger number is taken to be in milliseconds.
        let seconds = item["created"]
            .as_i64()
            .filter(|seconds| *seconds < 100_000_000_000);
        note.created = seconds.ok_or_else(|| {
            malformed("created must be a whole number of seconds since 1970, and not milliseconds")
        })?;
    }
    if !item["archived"].is_null() {
        note.archived = item["archived"]
            .as_bool()
            .ok_or_else(|| malformed("archived must be true or false"))?;
    }
    Ok(note)
}

/// Finds where each note's JSON ends. A line holds one note, or an array of them as `memory list --json` prints it, which
/// may be far too long to hold, and may go on over further lines.
#[derive(Default)]
struct NoteSplitter {
    item: Vec<u8>,
    depth: usize,
    in_text: bool,
    is_escaped: bool,
    is_array: bool,
    is_closed: bool,
}

impl NoteSplitter {
    fn is_open_array(&self) -> bool {
        self.is_array && !self.is_closed
    }

    /// The note that this byte completes, if any.
    fn feed(&mut self, byte: u8) -> Result<Option<Note>, StoreError> {
        let is_outermost = self.is_array && self.depth == 0;
        match byte {
            b'\n' if self.is_open_array() => {}
            b'\n' => return std::mem::take(self).finish(),
            _ if self.is_closed && !byte.is_ascii_whitespace() => return Err(malformed(NOT_JSON)),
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
            return Err(malformed(
                "it is over the limit of 256 KiB for a note; put each note on a line of its own",
            ));
        }
        Ok(None)
    }

    fn finish(&mut self) -> Result<Option<Note>, StoreError> {
        let bytes = std::mem::take(&mut self.item);
        let text = from_file(&bytes).map_err(|_| malformed(&format!("it {NOT_UTF8}")))?;
        if text.trim().is_empty() {
            return Ok(None);
        }
        let item = serde_json::from_str(text.trim()).map_err(|_| malformed(NOT_JSON))?;
        parse(&item).map(Some)
    }
}

/// Gives `each` the notes of a file. It stops at the first fault, and says which line that is in.
pub(super) fn read_notes(
    file: &mut dyn BufRead,
    each: &mut dyn FnMut(Note) -> Result<(), StoreError>,
) -> Result<(), ImportError> {
    let in_line = |line, cause| ImportError {
        added: None,
        line: Some(line),
        cause,
    };
    let mut splitter = NoteSplitter::default();
    let mut number = 1;
    loop {
        let bytes = file.fill_buf().map_err(|error| {
            let problem =
                format!("it cannot be read ({error}); give a file that `memory export` wrote");
            in_line(number, StoreError::Aborted(problem))
        })?;
        let length = bytes.len();
        // At the end of the file a line end is supplied, since the last line need not have one.
        for &byte in if length == 0 { b"\n" } else { bytes } {
            if let Some(note) = splitter
                .feed(byte)
                .map_err(|cause| in_line(number, cause))?
            {
                each(note)?;
            }
            number += u64::from(byte == b'\n');
        }
        if length == 0 {
            if splitter.is_open_array() {
                return Err(in_line(number - 1, malformed(NOT_JSON)));
            }
            return Ok(());
        }
        file.consume(length);
    }
}

impl Notebook {
    /// Writes every note, the archive and the conversations included. Returns how many.
    pub fn export(&self, out: &mut dyn Write) -> Result<usize, String> {
        let unwritable =
            |error| format!("the notes could not be written: {error}; check the file and its disk");
        let mut count = 0;
        let mut write = |note: Note| {
            count += 1;
            writeln!(out, "{}", note.to_json())
                .map_err(|error| StoreError::Aborted(unwritable(error)))
        };
        self.each(&Filter::everything(), None, &mut write)
            .map_err(|error| error.to_string())?;
        out.flush().map_err(unwritable)?;
        Ok(count)
    }

    /// Whether all of a file could be imported.
    pub fn check_import(file: &mut dyn BufRead) -> Result<(), ImportError> {
        read_notes(file, &mut |_| Ok(()))
    }

    /// Adds the notes that are not there yet, under new ids. `between` runs after each write, to let other writers in.
    pub fn import(
        &self,
        file: &mut dyn BufRead,
        between: &dyn Fn(),
    ) -> Result<ImportCounts, ImportError> {
        let active = self.active();
        let count = || active.with(|backend| backend.count(&Filter::everything()));
        let save = |page: &mut Vec<Note>| {
            let saved = if page.is_empty() {
                Ok(())
            } else {
                active.with(|backend| backend.add(page)).map(drop)
            };
            page.clear();
            between();
            saved
        };
        let before = count()?;
        let mut page = Vec::new();
        let (mut read, mut room, mut page_bytes) = (0, 0, 0);
        let result = read_notes(file, &mut |note| {
            if note.category != Category::Conversation {
                // A note that is already there takes no room, so the room is counted again when it seems to be used up.
                if room == 0 {
                    save(&mut page)?;
                    room = active.room()?;
                }
                room -= 1;
            }
            read += 1;
            if page.is_empty() {
                page_bytes = 0;
            }
            page_bytes += note.text.len() + note.source.len() + note.scope.len();
            page.push(note);
            if page.len() >= active.batch() || page_bytes >= BATCH_BYTES {
                save(&mut page)?;
            }
            Ok(())
        });
        let result = result.and_then(|()| Ok(save(&mut page)?));
        let added = count()?.saturating_sub(before);
        result.map_err(|error| ImportError {
            added: Some(added),
            ..error
        })?;
        Ok(ImportCounts {
            read,
            added,
            dropped: active.trim()?,
        })
    }
}
