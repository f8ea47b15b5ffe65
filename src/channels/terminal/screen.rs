//! Drawing on a terminal: text that stays, and below it a few live rows that are redrawn where they change.

use std::io::{IsTerminal, Write, stdout};

use unicode_width::UnicodeWidthChar;

use crate::base::text::printable;

// The parameters of the ANSI codes for these styles.
pub const BOLD: &str = "1";
pub const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const CYAN: &str = "36";

fn has_colour() -> bool {
    stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// `text` in `colour`, if standard output shows colours.
pub fn paint(colour: &str, text: &str) -> String {
    if colour.is_empty() || !has_colour() {
        text.into()
    } else {
        format!("\x1b[{colour}m{text}\x1b[0m")
    }
}

/// The colour for the mark at the start of a receipt. Empty for any other line.
fn colour_of(line: &str) -> &'static str {
    match line.chars().next() {
        Some('✓') => GREEN,
        Some('✗' | '!') => RED,
        Some('?') => YELLOW,
        Some('·') => CYAN,
        _ => "",
    }
}

/// Colours the receipts in `text`, if standard output is a terminal.
pub fn colour_receipts(text: &str) -> String {
    let colour_line = |line: &str| match line.split_once('┤').or_else(|| line.split_once('│')) {
        // In a chart, the curve to the right of the axis is coloured.
        Some((_, curve)) if colour_of(line).is_empty() => {
            line.strip_suffix(curve).unwrap_or_default().to_string() + &paint(CYAN, curve)
        }
        _ => paint(colour_of(line), line),
    };
    printable(text)
        .lines()
        .map(colour_line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Breaks `line` into rows, at spaces where it can. The rows are counted later, so the terminal must never wrap one itself.
fn wrap(line: &str, columns: usize) -> Vec<String> {
    let width = |text: &str| {
        text.chars()
            .filter_map(|letter| letter.width())
            .sum::<usize>()
    };
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for letter in line.replace('\t', "    ").chars() {
        used += letter.width().unwrap_or(0);
        row.push(letter);
        if used > columns {
            let word = row
                .rfind(' ')
                .map_or(row.len() - letter.len_utf8(), |space| space + 1);
            let rest = row.split_off(word);
            rows.push(std::mem::replace(&mut row, rest).trim_end().into());
            used = width(&row);
        }
    }
    rows.push(row);
    rows
}

/// The bottom of the terminal: the rows that can still be redrawn.
#[derive(Default)]
pub struct Screen {
    /// The rows as they were last drawn. The cursor is on the last of them, or on a fresh line if there are none.
    live: Vec<String>,
    cursor: Option<usize>,
}

impl Screen {
    /// The usable width. It is one less than the terminal has, since terminals differ in where the cursor goes once the
    /// last column is filled.
    pub fn columns() -> usize {
        let columns = rustix::termios::tcgetwinsize(stdout()).map_or(0, |size| size.ws_col);
        usize::from(if columns < 8 { 80 } else { columns }) - 1
    }

    /// `text` wrapped to the terminal's width, and coloured.
    pub fn rows(text: &str) -> Vec<String> {
        let (text, columns) = (printable(text), Self::columns());
        let rows = |line| {
            wrap(line, columns)
                .into_iter()
                .map(move |row| paint(colour_of(line), &row))
        };
        text.lines().flat_map(rows).collect()
    }

    /// Replaces the live rows. `cursor` is a column of the last.
    pub fn draw(&mut self, rows: Vec<String>, cursor: Option<usize>) {
        if (&rows, cursor) == (&self.live, self.cursor) {
            return;
        }
        let last = self.live.len().saturating_sub(1);
        let same = self
            .live
            .iter()
            .zip(&rows)
            .take_while(|(old, new)| old == new)
            .count();
        let same = same.min(last).min(rows.len().saturating_sub(1));
        let mut output = if last > same {
            format!("\r\x1b[{}A\x1b[J", last - same)
        } else {
            "\r\x1b[J".into()
        };
        output += &rows.get(same..).unwrap_or_default().join("\n");
        if let Some(column) = cursor {
            output += &format!("\x1b[{}G", column + 1);
        }
        let mut out = stdout().lock();
        let _ = out.write_all(output.as_bytes()).and_then(|()| out.flush());
        self.live = rows;
        self.cursor = cursor;
    }

    /// Replaces the live rows with `rows`, which stay.
    pub fn keep(&mut self, mut rows: Vec<String>) {
        rows.push(String::new());
        self.draw(rows, None);
        self.live.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_break_at_spaces_and_never_overflow() {
        assert_eq!(wrap("the pump is on", 8), ["the pump", "is on"]);
        assert_eq!(
            wrap("温度温度温 abcdefghij", 5),
            ["温度", "温度", "温", "abcde", "fghij"]
        );
    }
}
