//! Where each key and each header stands in the text of a config. All positions are byte offsets.

use std::ops::Range;

use toml_edit::{Document, Item, TableLike, Value};

use crate::base::sort::sort_by;

const BYTE_ORDER_MARK: &str = "\u{feff}";
const SPACES: [char; 2] = [' ', '\t'];

/// How a [`Statement`] is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// `[devices.pump]`
    Header,
    /// `pin = 17`, or with a dotted key, at the start of a line.
    Line,
    /// The same between the braces of an inline table.
    Inline,
}

/// A header, or a key with its value.
pub struct Statement {
    pub path: Vec<String>,
    pub place: Place,
    /// How much of `path` is given by the header or the inline table that it stands in.
    pub depth: usize,
    /// Where the last part of its key begins.
    pub key_start: usize,
    /// Its value, or the header.
    pub span: Range<usize>,
}

/// A text that is valid TOML, with its statements in order. Those under a `[[header]]` are left out.
pub struct Layout<'a> {
    pub text: &'a str,
    statements: Vec<Statement>,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        let mut statements = Vec::new();
        let document = Document::parse(text).ok()?;
        gather(document.as_table(), &[], Place::Line, 0, &mut statements)?;
        sort_by(&mut statements, |one, other| {
            one.key_start.cmp(&other.key_start)
        });
        Some(Self { text, statements })
    }

    /// The statement at `path`, and those inside it.
    pub fn under<'b>(&'b self, path: &'b [&str]) -> impl DoubleEndedIterator<Item = &'b Statement> {
        let is_under =
            move |it: &&Statement| it.path.get(..path.len()).is_some_and(|start| start == path);
        self.statements.iter().filter(is_under)
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    fn rest(&self, at: usize) -> &'a str {
        self.slice(at..self.text.len())
    }

    /// Where the first line begins.
    pub fn start(&self) -> usize {
        if self.text.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK.len()
        } else {
            0
        }
    }

    pub fn line_ending(&self) -> &'static str {
        if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    pub fn line_start(&self, at: usize) -> usize {
        self.slice(0..at)
            .rfind('\n')
            .map_or(self.start(), |end| end + 1)
    }

    /// Where the next line begins.
    pub fn line_end(&self, at: usize) -> usize {
        self.rest(at)
            .find('\n')
            .map_or(self.text.len(), |end| at + end + 1)
    }

    fn after_spaces(&self, at: usize) -> usize {
        self.text.len() - self.rest(at).trim_start_matches(SPACES).len()
    }

    /// If a comma follows, where the next thing after that begins.
    pub fn after_comma(&self, at: usize) -> Option<usize> {
        let at = self.after_spaces(at);
        self.rest(at)
            .starts_with(',')
            .then(|| self.after_spaces(at + 1))
    }

    pub fn indent(&self, at: usize) -> &'a str {
        let start = self.line_start(at);
        self.slice(start..self.after_spaces(start))
    }

    fn rest_of_line(&self, at: usize) -> &'a str {
        self.slice(at..self.line_end(at)).trim()
    }

    /// The end of the line at `at`, and of the comments right under it unless those introduce what follows them.
    pub fn end_of_paragraph(&self, at: usize) -> usize {
        let line_end = self.line_end(at);
        let mut end = line_end;
        while self.rest_of_line(end).starts_with('#') {
            end = self.line_end(end);
        }
        if self.rest_of_line(end).is_empty() {
            end
        } else {
            line_end
        }
    }

    /// For a key of an inline table: where the value or the brace before it ends.
    fn end_of_previous(&self, statement: &Statement) -> usize {
        let earlier = self
            .statements
            .iter()
            .filter(|it| it.key_start < statement.key_start);
        let end = |it: &Statement| {
            if it.span.contains(&statement.key_start) {
                it.span.start + 1
            } else {
                it.span.end
            }
        };
        earlier.map(end).max().unwrap_or(0)
    }

    /// Whether nothing but a comma and a comment share its lines.
    pub fn has_own_line(&self, statement: &Statement) -> bool {
        let end = statement.span.end;
        let rest = self.rest_of_line(self.after_comma(end).unwrap_or(end));
        self.end_of_previous(statement) < self.line_start(statement.key_start)
            && (rest.is_empty() || rest.starts_with('#'))
    }

    /// What has to be cut out for the statement to be gone.
    pub fn extent(&self, statement: &Statement) -> Range<usize> {
        let (line_start, end) = (self.line_start(statement.key_start), statement.span.end);
        if statement.place == Place::Inline && !self.has_own_line(statement) {
            let previous = self.end_of_previous(statement).max(line_start);
            return match self.after_comma(end) {
                Some(next) => {
                    self.after_comma(previous)
                        .unwrap_or(self.after_spaces(previous))..next
                }
                None => previous..end,
            };
        }
        // The empty line above a header goes with it, unless that would join what stands around it.
        let (above, line_end) = (
            self.line_start(line_start.saturating_sub(1)),
            self.line_end(end),
        );
        let takes_gap = statement.place == Place::Header
            && self.rest_of_line(above).is_empty()
            && self.rest_of_line(line_end).is_empty();
        (if takes_gap { above } else { line_start })..line_end
    }
}

/// Adds the statements in `table`, which is at `path`. `place` and `depth` are those of its own keys.
fn gather(
    table: &dyn TableLike,
    path: &[String],
    place: Place,
    depth: usize,
    all: &mut Vec<Statement>,
) -> Option<()> {
    for (name, item) in table.iter() {
        let path = [path, &[name.to_string()]].concat();
        let mut add = |place, key_start| {
            let (path, span) = (path.clone(), item.span()?);
            all.push(Statement {
                path,
                place,
                depth,
                key_start,
                span,
            });
            Some(())
        };
        match item {
            Item::Table(inner) if inner.is_dotted() || inner.is_implicit() => {
                gather(inner, &path, place, depth, all)?
            }
            Item::Value(Value::InlineTable(inner)) if inner.is_dotted() => {
                gather(inner, &path, place, depth, all)?
            }
            Item::Table(inner) => {
                add(Place::Header, item.span()?.start)?;
                gather(inner, &path, Place::Line, path.len(), all)?;
            }
            Item::Value(value) => {
                add(place, table.key(name)?.span()?.start)?;
                if let Value::InlineTable(inner) = value {
                    gather(inner, &path, Place::Inline, path.len(), all)?;
                }
            }
            Item::ArrayOfTables(_) | Item::None => {}
        }
    }
    Some(())
}
