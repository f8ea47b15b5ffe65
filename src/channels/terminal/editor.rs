//! Line editing, as a function of the bytes typed.
//!
//! It is our own because the usual crate, rustyline, measured 224 KB in a release build, and blocks while it reads;
//! this one has to take `/stop` in the middle of a streamed reply.

use unicode_width::UnicodeWidthChar;

use super::TerminalInput;
use crate::base::text::MAX_MESSAGE;

pub const HISTORY_KEPT: usize = 200;

/// The byte that Ctrl and `letter` send.
const fn control(letter: u8) -> u8 {
    letter & 0x1f
}

/// The line being typed, with the usual Emacs keys and a history. It draws nothing.
#[derive(Default)]
pub struct LineEditor {
    /// The line is `before` the cursor, then `after` it.
    before: String,
    after: String,
    /// An escape sequence or a character that is not complete yet.
    pending: Vec<u8>,
    /// Oldest first.
    history: Vec<String>,
    /// While an old line is shown: how far back in the history it is, and the new line to return to.
    recalled: Option<(usize, String)>,
}

impl LineEditor {
    pub fn with_history(history: Vec<String>) -> Self {
        Self {
            history,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Takes one byte from the keyboard. The cursor keys are translated to the control keys that do the same.
    pub fn feed(&mut self, byte: u8) -> Option<TerminalInput> {
        self.pending.push(byte);
        let key = match *self.pending.as_slice() {
            [0x1b] | [0x1b, b'[' | b'O'] => return None,
            [0x1b, b'[', .., 0x20..=0x3f] if self.pending.len() < 16 => return None,
            [0x1b, b'[' | b'O', .., b'A'] => control(b'P'),
            [0x1b, b'[' | b'O', .., b'B'] => control(b'N'),
            [0x1b, b'[' | b'O', .., b'C'] => control(b'F'),
            [0x1b, b'[' | b'O', .., b'D'] => control(b'B'),
            [0x1b, _, b'H'] | [0x1b, _, b'1' | b'7', b'~'] => control(b'A'),
            [0x1b, _, b'F'] | [0x1b, _, b'4' | b'8', b'~'] => control(b'E'),
            [0x1b, _, b'3', b'~'] if !self.is_empty() => control(b'D'),
            [0x1b, b'[' | b'O', ..] => 0,
            // A lone Escape, or half a character, must not swallow the key after it.
            [.., last @ ..0x80] => last,
            _ => {
                match std::str::from_utf8(&self.pending) {
                    Ok(letter) => self
                        .before
                        .extend(letter.chars().filter(|letter| !letter.is_control())),
                    Err(error) if error.error_len().is_none() => return None,
                    Err(_) => {}
                }
                0
            }
        };
        self.pending.clear();
        self.press(key)
    }

    fn press(&mut self, key: u8) -> Option<TerminalInput> {
        match key {
            b'\r' | b'\n' => return Some(self.enter()),
            // One byte over the limit is enough for the line to be refused.
            b' '..0x7f if self.before.len() <= MAX_MESSAGE => self.before.push(key.into()),
            b'\t' => self.before.push(' '),
            0x7f | 0x08 => drop(self.before.pop()),
            // A control key, by its letter.
            ..b' ' => match key + b'@' {
                b'C' if self.is_empty() => return Some(TerminalInput::Interrupt),
                b'D' if self.is_empty() => return Some(TerminalInput::End),
                b'C' => drop(self.take_line()),
                b'D' => drop(self.take_next()),
                b'A' => self.after = self.take_line(),
                b'E' => self.before = self.take_line(),
                b'B' => self
                    .after
                    .insert_str(0, &self.before.pop().map(String::from).unwrap_or_default()),
                b'F' => {
                    let next = self.take_next();
                    self.before.extend(next);
                }
                b'K' => self.after.clear(),
                b'U' => self.before.clear(),
                b'W' => self
                    .before
                    .truncate(self.before.trim_end().trim_end_matches(|c| c != ' ').len()),
                b'P' => self.recall(true),
                b'N' => self.recall(false),
                _ => {}
            },
            _ => {}
        }
        None
    }

    /// Removes the character under the cursor.
    fn take_next(&mut self) -> Option<char> {
        (!self.after.is_empty()).then(|| self.after.remove(0))
    }

    fn take_line(&mut self) -> String {
        std::mem::take(&mut self.before) + &std::mem::take(&mut self.after)
    }

    fn enter(&mut self) -> TerminalInput {
        let line = self.take_line();
        self.recalled = None;
        if !line.trim().is_empty() && self.history.last() != Some(&line) {
            self.history.push(line.clone());
            self.history
                .drain(..self.history.len().saturating_sub(HISTORY_KEPT));
        }
        TerminalInput::Line(line)
    }

    /// Moves one line through the history.
    fn recall(&mut self, older: bool) {
        let line = self.take_line();
        let (back, fresh) = self.recalled.take().unwrap_or((0, line));
        let back = if older {
            self.history.len().min(back + 1)
        } else {
            back.saturating_sub(1)
        };
        match self.history.get(self.history.len() - back) {
            Some(earlier) => {
                self.before = earlier.clone();
                self.recalled = Some((back, fresh));
            }
            None => self.before = fresh,
        }
    }

    /// The part of the line that fits in `columns` around the cursor, and the cursor's column in it.
    pub fn window(&self, columns: usize) -> (String, usize) {
        let mut used = 0;
        let mut fits = |letter: &char| {
            used += letter.width().unwrap_or(0);
            used < columns
        };
        let mut shown: Vec<char> = self.before.chars().rev().take_while(&mut fits).collect();
        shown.reverse();
        let cursor = shown.iter().filter_map(|letter| letter.width()).sum();
        (
            shown
                .into_iter()
                .chain(self.after.chars().take_while(fits))
                .collect(),
            cursor,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(keys: &[u8]) -> Vec<String> {
        let mut editor = LineEditor::default();
        let line = |input| match input {
            TerminalInput::Line(line) => line,
            _ => "<end>".into(),
        };
        keys.iter()
            .filter_map(|&byte| editor.feed(byte))
            .map(line)
            .collect()
    }

    #[test]
    fn keys_edit_by_character_and_not_by_byte() {
        assert_eq!(
            lines("Lüft温\x7fer\x1b[H\x1b[3~l\x05 onn\x1b[D\x7f\r".as_bytes()),
            ["lüfter on"]
        );
        assert_eq!(
            lines(b"pump off now\x17\x17on\rjunk\x03fan\x1bOD\x0b\r\x1b[3~\x04"),
            ["pump on", "fa", "<end>"]
        );
    }

    #[test]
    fn noise_and_unknown_sequences_are_dropped() {
        assert_eq!(lines(b"a\xff\xc3b\x1b[15;2~\x1bc\0\r"), ["abc"]);
    }

    #[test]
    fn history_goes_back_and_returns_to_the_new_line() {
        assert_eq!(
            lines(b"one\rtwo\r\x1b[A\x1b[A\x1b[A\rnew\x1b[A\x1b[B\x1b[B\r"),
            ["one", "two", "one", "new"]
        );
    }

    #[test]
    fn a_long_line_scrolls_by_columns() {
        let editor = LineEditor {
            before: "ab温度".into(),
            after: "xyz".into(),
            ..LineEditor::default()
        };
        assert_eq!(
            [editor.window(6), editor.window(9)],
            [("b温度".into(), 5), ("ab温度xy".into(), 6)]
        );
    }
}
