//! TOML as a tree whose every node knows its file and line.

use std::collections::BinaryHeap;

use serde_json::Value as Json;
use toml::de::{DeTable, DeValue};

use super::ConfigError;
use crate::base::text::json_number;

/// Each of these marks can begin a value, for which the parser takes up to a kilobyte.
const MARKS: &[u8] = b"=,.[{";
const MOST_MARKS: usize = 60_000;

#[derive(Clone)]
pub struct Node {
    pub origin: String,
    pub item: Item,
}

#[derive(Clone)]
pub enum Item {
    Text(String),
    Number(f64),
    Flag(bool),
    /// From the environment: it takes the type that its key calls for.
    Loose(String),
    /// Why an encrypted value is not to be had.
    Unreadable(String),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<(String, Node)>),
}

impl Node {
    pub fn entries(&self) -> &[(String, Node)] {
        match &self.item {
            Item::Table(entries) => entries,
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
            Item::Text(text) => text.as_str().into(),
            Item::Number(number) => json_number(*number),
            Item::Flag(flag) => (*flag).into(),
            Item::Loose(text) => [("", text.as_str())].into_iter().collect(),
            Item::Unreadable(_) => Json::Null,
            Item::List(nodes) => nodes.iter().map(Self::to_json).collect(),
            Item::Table(entries) => entries
                .iter()
                .map(|(key, node)| (key.as_str(), node.to_json()))
                .collect(),
        }
    }

    pub fn from_json(origin: &str, value: &Json) -> Self {
        let child = |value| Self::from_json(origin, value);
        let item = match value {
            Json::Null => Item::Table(Vec::new()),
            Json::Bool(flag) => Item::Flag(*flag),
            Json::Number(number) => Item::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => Item::Text(text.clone()),
            Json::Array(values) => Item::List(values.iter().map(child).collect()),
            Json::Object(map) => match value[""].as_str() {
                Some(text) => Item::Loose(text.into()),
                None => Item::Table(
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

    fn table(&self, table: &DeTable) -> Item {
        let starts = table
            .keys()
            .map(|key| key.span().start)
            .collect::<BinaryHeap<_>>()
            .into_sorted_vec();
        let mut entries: Vec<Option<(String, Node)>> = starts.iter().map(|_| None).collect();
        for (key, value) in table {
            let start = key.span().start;
            if let Some(entry) = entries.get_mut(starts.partition_point(|earlier| *earlier < start))
            {
                *entry = Some((key.get_ref().to_string(), self.node(start, value.get_ref())));
            }
        }
        Item::Table(entries.into_iter().flatten().collect())
    }

    fn node(&self, offset: usize, value: &DeValue) -> Node {
        let item = match value {
            DeValue::String(text) => Item::Text(text.to_string()),
            DeValue::Integer(number) => Item::Number(
                i64::from_str_radix(number.as_str(), number.radix()).map_or(f64::NAN, |n| n as f64),
            ),
            DeValue::Float(number) => Item::Number(number.as_str().parse().unwrap_or(f64::NAN)),
            DeValue::Boolean(flag) => Item::Flag(*flag),
            DeValue::Datetime(time) => Item::Text(time.to_string()),
            DeValue::Array(values) => Item::List(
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
