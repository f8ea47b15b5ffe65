//! Changing keys in the text of a config. Only the bytes of the keys concerned change, so comments, order, layout and
//! line endings stay as they are.
//!
//! A key is given by its path, like `["devices", "pump", "pin"]`. Each function gives `None` if the text is no TOML, or
//! would be none after the change.

#[cfg(test)]
mod fuzz;
mod layout;
#[cfg(test)]
mod tests;
mod values;

use std::ops::Range;

use layout::{Layout, Place, Statement};
pub use values::spellings;

/// `text` with the key set to `value`, which is TOML like `"10m"`. A new key comes after the last one of its table, and
/// is written in the same way. `None` also if there is a table in the place of the value.
pub fn with_value(text: &str, path: &[&str], value: &str) -> Option<String> {
    let layout = Layout::of(text)?;
    if let Some(found) = layout.under(path).next() {
        let is_value = found.path.len() == path.len() && found.place != Place::Header;
        return is_value.then(|| splice(text, found.span.clone(), value))?;
    }
    let (_, table) = path.split_last()?;
    if !table.is_empty() && layout.under(table).next().is_none() {
        return with_value(&with_table(&layout, table)?, path, value);
    }
    with_new_key(&layout, path, value)
}

/// `text` without the key, or without the table and all that is in it. A comment on a line of its own stays.
pub fn without(text: &str, path: &[&str]) -> Option<String> {
    let layout = Layout::of(text)?;
    // The last goes first, since a header must outlast its keys. What is in an inline table goes with that table.
    let is_outermost = |it: &&Statement| it.place != Place::Inline || it.depth < path.len();
    match layout.under(path).rfind(is_outermost) {
        Some(last) => without(&splice(text, layout.extent(last), "")?, path),
        None => Some(text.into()),
    }
}

/// Whether `text` has this key or table.
pub fn has(text: &str, path: &[&str]) -> bool {
    Layout::of(text).is_some_and(|layout| layout.under(path).next().is_some())
}

/// Adds an empty table after the last of its siblings: an inline table if that is one, and otherwise a header.
fn with_table(layout: &Layout, path: &[&str]) -> Option<String> {
    let (_, parent) = path.split_last()?;
    let last = layout.under(parent).rfind(|it| it.place != Place::Inline);
    let at = match last.filter(|_| !parent.is_empty()) {
        Some(last) if last.place == Place::Line && last.depth <= parent.len() => {
            return with_new_key(layout, path, "{}");
        }
        Some(last) => layout.end_of_paragraph(last.span.end),
        None => layout.text.len(),
    };
    let gap = if at > layout.start() {
        layout.line_ending()
    } else {
        ""
    };
    with_line(layout, at, &format!("{gap}[{}]", dotted(path)))
}

/// Adds a key to the innermost table on its path that is there already.
fn with_new_key(layout: &Layout, path: &[&str], value: &str) -> Option<String> {
    let pair = |depth: usize| Some(format!("{} = {value}", dotted(path.get(depth..)?)));
    for length in (0..path.len()).rev() {
        let table = path.get(..length)?;
        let is_sibling = |it: &&Statement| {
            it.place != Place::Header && it.depth <= length && it.path.len() > length
        };
        if let Some(last) = layout.under(table).rfind(is_sibling) {
            let (pair, end) = (pair(last.depth)?, last.span.end);
            let line = format!("{}{pair}", layout.indent(last.key_start));
            return match last.place {
                Place::Inline if layout.has_own_line(last) && layout.after_comma(end).is_some() => {
                    with_line(layout, layout.line_end(end), &format!("{line},"))
                }
                Place::Inline => splice(layout.text, end..end, &format!(", {pair}")),
                _ => with_line(layout, layout.line_end(end), &line),
            };
        }
        if let Some(empty) = layout.under(table).find(|it| it.path.len() == length) {
            let (pair, inside) = (pair(length)?, empty.span.start + 1);
            return match empty.place {
                Place::Header => with_line(layout, layout.line_end(empty.span.end), &pair),
                _ => splice(layout.text, inside..inside, &format!(" {pair} ")),
            };
        }
    }
    with_line(layout, layout.start(), &pair(0)?)
}

/// Inserts a whole line at `at`, which is the start of a line or the end of the text.
fn with_line(layout: &Layout, at: usize, line: &str) -> Option<String> {
    let ending = layout.line_ending();
    let before = if layout.line_start(at) == at {
        ""
    } else {
        ending
    };
    splice(layout.text, at..at, &format!("{before}{line}{ending}"))
}

fn splice(text: &str, old: Range<usize>, new: &str) -> Option<String> {
    let edited = [text.get(..old.start)?, new, text.get(old.end..)?].concat();
    Layout::of(&edited).is_some().then_some(edited)
}

/// A path as TOML writes it, like `devices."lüfter"`.
fn dotted(path: &[&str]) -> String {
    let is_bare = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '-';
    let key = |key: &&str| {
        if !key.is_empty() && key.chars().all(is_bare) {
            key.to_string()
        } else {
            values::string(key)
        }
    };
    path.iter().map(key).collect::<Vec<_>>().join(".")
}
