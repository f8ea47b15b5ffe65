//! `file_read` and `file_list`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use rustix::fs::FileType;

use super::{FileTools, MOST_SHOWN};
use crate::base::message::Arguments;
use crate::base::text::{counted, quoted};
use crate::tools::family::text::{bytes_for, capped};
use crate::tools::family::{ToolResult, number, optional};
use crate::tools::{RequestContext, ToolError, required};

const MOST_LISTED: usize = 500;
const LONGEST_LINE: u64 = bytes_for(MOST_SHOWN) as u64;

/// The lines of a file of any size, with their ends, in bounded memory.
pub struct LineReader(BufReader<File>);

impl LineReader {
    /// `None` if it is not text.
    pub fn of(file: File) -> io::Result<Option<Self>> {
        let mut reader = BufReader::new(file);
        let is_text = !reader.fill_buf()?.contains(&0) && !reader.buffer().starts_with(b"%PDF-");
        Ok(is_text.then_some(Self(reader)))
    }

    pub fn next(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        let length = self
            .0
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)?;
        if length > 0 && !line.ends_with(b"\n") {
            self.0.skip_until(b'\n')?;
        }
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into()))
    }
}

pub fn text(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let first = number(arguments, "offset")?.unwrap_or(1);
    let limit = number(arguments, "limit")?.unwrap_or(usize::MAX);
    let target = files.to_read(&required(arguments, "path")?, context)?;
    let lines = target
        .tree
        .open(&target.path)
        .and_then(LineReader::of)
        .map_err(|error| target.fault(error, context))?;
    let no_text = || {
        format!(
            "{} is not UTF-8 text; try pdf_read or image_info",
            quoted(&target.name)
        )
    };
    let mut lines = lines.ok_or_else(|| ToolError::Invalid(no_text()))?;
    let mut text = String::new();
    let mut at = 0;
    let mut more = String::new();
    while let Some(line) = lines.next().map_err(|error| target.fault(error, context))? {
        at += 1;
        if at < first && context.cancel.check().is_ok() {
            continue;
        }
        if !text.is_empty()
            && (at.saturating_sub(first) >= limit || text.len() + line.len() > MOST_SHOWN)
        {
            more = format!("\nThere is more; go on with offset {at}.");
            break;
        }
        text += &line;
    }
    if text.is_empty() {
        return Ok(format!(
            "{} has {}.",
            quoted(&target.name),
            counted(at, "line")
        ));
    }
    Ok(context.untrusted(
        &format!("the file {}", target.name),
        &capped(&text, MOST_SHOWN, false),
    ) + &more)
}

pub fn list(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let target = files.to_read(&optional(arguments, "path").unwrap_or_default(), context)?;
    let items = target
        .tree
        .list(&target.path, MOST_LISTED + 1)
        .map_err(|error| target.fault(error, context))?;
    if items.is_empty() {
        return Ok("The folder is empty.".into());
    }
    let mut text = String::new();
    for item in items.iter().take(MOST_LISTED) {
        let about = match item.kind {
            FileType::Directory => "/".into(),
            FileType::Symlink => " (link)".into(),
            _ => format!(" ({} bytes)", item.bytes),
        };
        text += &format!(
            "{}{about}\n",
            item.path.file_name().unwrap_or_default().display()
        );
    }
    if items.len() > MOST_LISTED {
        text += &format!("[only {MOST_LISTED} are listed; use glob_search]");
    }
    // A name can carry an instruction as well as a file can.
    Ok(context.untrusted("the names of files", &capped(&text, MOST_SHOWN, false)))
}
