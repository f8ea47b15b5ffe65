//! TOML as a tree whose every node knows its file and line.

use serde_json::{Map, Value as Json, json};
use toml::de::{DeTable, DeValue};

use super::ConfigError;
use crate::base::sort::sort_by;
use crate::base::text::json_number;

/// Each of these marks can begin a value, for which the parser takes up to a kilobyte.
const MARKS: &[u8] = b"=,.[{";
const MOST_MARKS: usize = 60_000;

/// One value of the config, with the `file:line` or the variable that it came from.
#[derive(Clone)]
pub struct Node {
    pub origin: String,
    pub item: NodeValue,
}

/// What a [`Node`] holds.
#[derive(Clone)]
pub enum NodeValue {
    Text(String),
    Number(f64),
    Flag(bool),
    /// From the environment: it takes the type that its key calls for.
    Loose(String),
    /// An encrypted value that could not be decrypted, and why.
    Unreadable(String),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<(String, Node)>),
}

impl Node {
    pub fn entries(&self) -> &[(String, Node)] {
        match &self.item {
            NodeValue::Table(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, node)| node)
    }

    /// A loose value is written as `{"": text}`, since no key is empty.
    pub fn to_json(&self) -> Json {
        match &self.item {
            NodeValue::Text(text) => text.as_str().into(),
            NodeValue::Number(number) => json_number(*number),
            NodeValue::Flag(flag) => (*flag).into(),
            NodeValue::Loose(text) => json!({"": text}),
            NodeValue::Unreadable(_) => Json::Null,
            NodeValue::List(nodes) => nodes.iter().map(Self::to_json).collect(),
            NodeValue::Table(entries) => {
                let mut object = Map::new();
                for (key, node) in entries {
                    object.insert(key.clone(), node.to_json());
                }
                object.into()
            }
        }
    }

    pub fn from_json(origin: &str, value: &Json) -> Self {
        let child = |value| Self::from_json(origin, value);
        let item = match value {
            Json::Null => NodeValue::Table(Vec::new()),
            Json::Bool(flag) => NodeValue::Flag(*flag),
            Json::Number(number) => NodeValue::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => NodeValue::Text(text.clone()),
            Json::Array(values) => NodeValue::List(values.iter().map(child).collect()),
            Json::Object(map) => match value[""].as_str() {
                Some(text) => NodeValue::Loose(text.into()),
                None => NodeValue::Table(
                    map.iter()
                        .map(|(key, value)| (key.clone(), child(value)))
                        .collect(),
                ),
            },
        };
        Self {
            origin: origin.into(),
            item,
        }
    }
}

struct Source<'a> {
    name: &'a str,
    line_ends: Vec<usize>,
}

impl Source<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }

    fn origin(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line(offset))
    }

    /// The parser keeps a table's keys in alphabetical order, so this puts them back into the file's.
    fn table(&self, table: &DeTable) -> NodeValue {
        let mut entries: Vec<_> = table.iter().collect();
        sort_by(&mut entries, |(one, _), (other, _)| {
            one.span().start.cmp(&other.span().start)
        });
        let nodes = entries.into_iter().map(|(key, value)| {
            (
                key.get_ref().to_string(),
                self.node(key.span().start, value.get_ref()),
            )
        });
        NodeValue::Table(nodes.collect())
    }

    fn node(&self, offset: usize, value: &DeValue) -> Node {
        let item = match value {
            DeValue::String(text) => NodeValue::Text(text.to_string()),
            DeValue::Integer(number) => NodeValue::Number(
                i64::from_str_radix(number.as_str(), number.radix()).map_or(f64::NAN, |n| n as f64),
            ),
            DeValue::Float(number) => {
                NodeValue::Number(number.as_str().parse().unwrap_or(f64::NAN))
            }
            DeValue::Boolean(flag) => NodeValue::Flag(*flag),
            DeValue::Datetime(time) => NodeValue::Text(time.to_string()),
            DeValue::Array(values) => NodeValue::List(
                values
                    .iter()
                    .map(|value| self.node(value.span().start, value.get_ref()))
                    .collect(),
            ),
            DeValue::Table(table) => self.table(table),
        };
        Node {
            origin: self.origin(offset),
            item,
        }
    }
}

/// Parses TOML. `name` is the file's, for the origins.
pub fn parse(name: &str, text: &str) -> Result<Node, ConfigError> {
    if text.bytes().filter(|byte| MARKS.contains(byte)).count() > MOST_MARKS {
        return Err(ConfigError::new(
            name,
            "is over the limit of 60,000 keys and values; is it the right file?",
        ));
    }
    let source = Source {
        name,
        line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
    };
    match DeTable::parse(text) {
        Ok(table) => Ok(Node {
            origin: name.into(),
            item: source.table(table.get_ref()),
        }),
        Err(error) => {
            let offset = error.span().map_or(0, |span| span.start);
            // The line itself is not repeated: it may hold a key.
            let line = text
                .lines()
                .nth(source.line(offset) - 1)
                .unwrap_or_default();
            Err(ConfigError::new(
                source.origin(offset),
                format!("{}; {}", error.message(), remedy(&error, line)),
            ))
        }
    }
}

fn remedy(error: &toml::de::Error, line: &str) -> &'static str {
    if error.message().starts_with("duplicate") {
        "remove or rename one of the two"
    } else if line.contains('\0') {
        "save the file as UTF-8, and not as UTF-16"
    } else if line.contains('\r') {
        "save the file with LF or CRLF line endings"
    } else if line.starts_with("```") {
        "remove the ``` lines, which only mark an example"
    } else if line.contains(['“', '”', '‘', '’', '„']) {
        "replace the curly quotes with straight ones (\")"
    } else if line.contains('\u{a0}') {
        "replace the no-break spaces on this line with plain ones"
    } else if line.trim_start().starts_with('[') {
        "a section starts with a line like [devices.pump], or [devices.\"lüfter\"] if the name has accents"
    } else {
        "write key = value, with text and durations in quotes, like max_on = \"60s\""
    }
}
