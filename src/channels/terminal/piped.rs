//! The chat through pipes: lines in, replies out, no prompt and no escape codes. Remarks go to standard error.

use std::io::{Write, stderr, stdout};

use super::{TerminalInput, TerminalView};
use crate::base::message::{Outcome, Progress};
use crate::base::text::{MAX_MESSAGE, printable};

/// The view for a script, or for a terminal that takes no escape codes.
pub struct PipedView {
    json: bool,
    /// Whether a reply is printed as it is written.
    streams: bool,
    line: Vec<u8>,
    /// The full length of the line, of which `line` keeps no more than the limit.
    line_length: usize,
    /// What has been printed of the reply in progress.
    printed: String,
}

impl PipedView {
    pub fn new(json: bool, streams: bool) -> Self {
        Self {
            json,
            streams: streams && !json,
            line: Vec::new(),
            line_length: 0,
            printed: String::new(),
        }
    }

    fn take_line(&mut self) -> TerminalInput {
        let line = std::mem::take(&mut self.line);
        let length = std::mem::take(&mut self.line_length);
        if length > MAX_MESSAGE {
            TerminalInput::TooLong(length)
        } else {
            TerminalInput::Line(String::from_utf8_lossy(&line).into())
        }
    }

    /// Prints what `text` adds. A pipe cannot take words back, so a text that differs starts again on a new line.
    fn extend_to(&mut self, text: &str) {
        let mut out = stdout().lock();
        let _ = match text.strip_prefix(&self.printed) {
            Some(more) => write!(out, "{more}"),
            None => write!(out, "\n{text}"),
        };
        let _ = out.flush();
        self.printed = text.into();
    }
}

impl TerminalView for PipedView {
    fn read(&mut self, bytes: &[u8]) -> Vec<TerminalInput> {
        let mut inputs = if bytes.is_empty() {
            vec![self.take_line(), TerminalInput::End]
        } else {
            Vec::new()
        };
        for &byte in bytes {
            if byte == b'\n' {
                inputs.push(self.take_line());
            } else {
                self.line_length += 1;
                if self.line_length <= MAX_MESSAGE {
                    self.line.push(byte);
                }
            }
        }
        inputs
    }

    fn begin(&mut self, _: &str) {}

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Draft(text) if self.streams && !self.printed.starts_with(&text) => {
                self.extend_to(&text)
            }
            Progress::Notice(text) => self.remark(&text),
            Progress::Draft(_) | Progress::Waiting(_) => {}
        }
    }

    fn reply(&mut self, outcome: &Outcome, _: bool) {
        let text = if self.json {
            outcome.json.to_string()
        } else {
            printable(&outcome.text)
        };
        self.extend_to(&format!("{text}\n"));
        self.printed.clear();
    }

    fn remark(&mut self, text: &str) {
        let _ = writeln!(stderr(), "{}", printable(text));
    }
}
