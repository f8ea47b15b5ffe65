//! Typing on a serial line: echo, backspace, any line ending, and noise.
//!
//! It has no history and no cursor keys, because noise would press them, and could run an old command again.

use unicode_width::UnicodeWidthChar;

use crate::base::text::MAX_MESSAGE;

const CTRL_C: u8 = 0x03;
const CTRL_U: u8 = 0x15;
const ESCAPE: u8 = 0x1b;

/// The line that is being typed.
#[derive(Default)]
pub struct TypedLine {
    text: String,
    /// An escape sequence or a character that is not complete yet.
    pending: Vec<u8>,
    /// Whether the last byte was a CR, so that an LF now belongs to the same line ending.
    after_return: bool,
}

impl TypedLine {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Adds to `echo` what the terminal should show, and returns the line when it ends.
    pub fn feed(&mut self, byte: u8, echo: &mut String) -> Option<String> {
        let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
        self.pending.push(byte);
        match *self.pending.as_slice() {
            [ESCAPE] | [ESCAPE, b'[' | b'O'] => return None,
            [ESCAPE, b'[', .., 0x20..=0x3f] if self.pending.len() < 16 => return None,
            [ESCAPE, b'[' | b'O', .., 0x40..=0x7e] => {}
            // Half a character must not swallow the key after it.
            [.., key @ ..0x80] => {
                self.pending.clear();
                return self.press(key, after_return, echo);
            }
            _ => match std::str::from_utf8(&self.pending).map(|text| text.chars().next()) {
                Ok(letter) => self.type_in(letter.unwrap_or_default(), echo),
                Err(error) if error.error_len().is_none() => return None,
                Err(_) => {}
            },
        }
        self.pending.clear();
        None
    }

    fn press(&mut self, key: u8, after_return: bool, echo: &mut String) -> Option<String> {
        match key {
            b'\n' if after_return => {}
            b'\r' | b'\n' => {
                echo.push('\n');
                return Some(std::mem::take(&mut self.text));
            }
            CTRL_C if self.text.is_empty() => {
                echo.push_str("^C\n");
                return Some("/stop".into());
            }
            CTRL_C | CTRL_U => while self.erase(echo) {},
            0x08 | 0x7f => drop(self.erase(echo)),
            b'\t' => self.type_in(' ', echo),
            _ => self.type_in(key.into(), echo),
        }
        None
    }

    fn type_in(&mut self, letter: char, echo: &mut String) {
        // One character over the limit is enough for the line to be refused.
        if !letter.is_control() && self.text.len() <= MAX_MESSAGE {
            self.text.push(letter);
            echo.push(letter);
        }
    }

    /// Removes the last character, and returns whether there was one.
    fn erase(&mut self, echo: &mut String) -> bool {
        let Some(letter) = self.text.pop() else {
            return false;
        };
        echo.push_str(&"\x08 \x08".repeat(letter.width().unwrap_or(0)));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(bytes: &[u8]) -> (Vec<String>, String) {
        let (mut line, mut echo) = (TypedLine::default(), String::new());
        (
            bytes
                .iter()
                .filter_map(|&byte| line.feed(byte, &mut echo))
                .collect(),
            echo,
        )
    }

    #[test]
    fn a_line_ends_once_with_cr_lf_or_both() {
        assert_eq!(typed(b"a\rb\nc\r\nd\n\n").0, ["a", "b", "c", "d", ""]);
    }

    #[test]
    fn backspace_erases_a_whole_character_and_no_further_than_the_prompt() {
        let (lines, echo) = typed("\x7f温\x08é\r".as_bytes());
        assert_eq!(
            (lines, echo),
            (vec!["é".to_string()], "温\x08 \x08\x08 \x08é\n".into())
        );
    }

    #[test]
    fn noise_and_cursor_keys_leave_no_trace() {
        assert_eq!(
            typed(b"on\r\x10\x1b[A\xff\x00\x9c\r\xc3a\x1bOB\x1b[1;5C\x1b\r").0,
            ["on", "", "a"]
        );
    }

    #[test]
    fn an_endless_line_stops_growing() {
        assert_eq!(
            typed(&[[b'x'; 200_000].as_slice(), b"\r"].concat()).0[0].len(),
            MAX_MESSAGE + 1
        );
    }
}
