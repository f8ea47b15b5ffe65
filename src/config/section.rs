//! Typed access to one table of the config.

#[cfg(feature = "sandbox")]
mod ports;

use std::cell::Cell;
use std::time::Duration;

use super::ConfigError;
use super::tree::{Node, NodeValue};
use crate::base::duration;
use crate::base::text::{quoted, suggest};

type Result<T> = std::result::Result<T, ConfigError>;

/// One table of the config, like `[devices.pump]`. Each getter gives `None` for a missing key, and for a wrong value an
/// error with its line.
#[derive(Clone)]
pub struct Section<'a> {
    /// Like `devices.pump`; empty at the top.
    path: String,
    node: &'a Node,
    /// Where the last key was found. Long sections are read in order, so the next search starts there.
    cursor: Cell<usize>,
}

impl<'a> Section<'a> {
    pub(super) fn root(node: &'a Node) -> Self {
        Self {
            path: String::new(),
            node,
            cursor: Cell::new(0),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.node.entries().iter().map(|(key, _)| key.as_str())
    }

    fn get(&self, key: &str) -> Option<&'a Node> {
        let (entries, start) = (self.node.entries(), self.cursor.get());
        let is_it = |index: &usize| entries.get(*index).is_some_and(|(name, _)| name == key);
        let index = (start..entries.len()).chain(0..start).find(is_it)?;
        self.cursor.set(index);
        entries.get(index).map(|(_, node)| node)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether one of its values only stands in for a secret that could not be decrypted, and so must not be used.
    pub fn lacks_a_secret(&self) -> bool {
        self.keys().any(|key| {
            self.list(key)
                .is_ok_and(|texts| texts.contains(&super::vault::PLACEHOLDER))
        })
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() {
            key.into()
        } else {
            format!("{}.{key}", self.path)
        }
    }

    /// An error at `key`'s line, or at the section's first line if the key is missing.
    pub fn error(&self, key: &str, message: impl AsRef<str>) -> ConfigError {
        self.error_at(key, message.as_ref())
    }

    /// Not generic, so that the binary holds one copy.
    fn error_at(&self, key: &str, message: &str) -> ConfigError {
        let origin = &self.get(key).unwrap_or(self.node).origin;
        let path = self.path_of(key);
        let mut error = ConfigError::new(origin, format!("{path}: {message}"));
        error.0.key = path;
        error
    }

    /// Refuses any key that is not `known`. Call this first, so that a misspelt key is reported as that and not as a
    /// missing one.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        match self.keys().find(|key| !known.contains(key)) {
            Some(key) => Err(self.error(key, format!("unknown key; {}", suggest(key, known)))),
            None => Ok(()),
        }
    }

    /// The value of `key` through `convert`. If that gives `None`, the error says that it must be `wanted`.
    pub(super) fn read<T>(
        &self,
        key: &str,
        wanted: &str,
        convert: impl Fn(&'a NodeValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(item) = self.readable(key)? else {
            return Ok(None);
        };
        match convert(item) {
            Some(value) => Ok(Some(value)),
            None => Err(self.wrong_type(key, wanted)),
        }
    }

    /// The value of `key`, unless it is a secret that could not be decrypted.
    fn readable(&self, key: &str) -> Result<Option<&'a NodeValue>> {
        match self.get(key).map(|node| &node.item) {
            Some(NodeValue::Unreadable(problem)) => Err(self.error(key, problem)),
            item => Ok(item),
        }
    }

    fn wrong_type(&self, key: &str, wanted: &str) -> ConfigError {
        let mut error = self.error(key, format!("must be {wanted}"));
        error.0.is_wrong_type = true;
        error
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.read(key, "text in quotes", as_text)
    }

    /// For keys that take a word or a number alike: `pin = 17`, `safe = "off"`.
    pub fn word(&self, key: &str) -> Result<Option<String>> {
        self.read(key, "text in quotes or a number", |item| match item {
            NodeValue::Number(number) => Some(number.to_string()),
            NodeValue::Flag(flag) => Some(flag.to_string()),
            other => as_text(other).map(|text| text.trim().into()),
        })
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false, without quotes", |item| match item {
            NodeValue::Flag(flag) => Some(*flag),
            NodeValue::Loose(text) => match text.to_lowercase().as_str() {
                "true" | "1" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            },
            _ => None,
        })
    }

    /// A whole number from `least` to `most`.
    pub fn count(&self, key: &str, least: usize, most: usize) -> Result<Option<usize>> {
        self.read(
            key,
            &format!("a whole number from {least} to {most}, without quotes"),
            |item| {
                let number = match item {
                    NodeValue::Number(number) => *number,
                    NodeValue::Loose(text) => text.parse().ok()?,
                    _ => return None,
                };
                (number.fract() == 0.0 && (least as f64..=most as f64).contains(&number))
                    .then_some(number as usize)
            },
        )
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        self.read(key, "a number, without quotes", as_number)
    }

    pub fn pair(&self, key: &str) -> Result<Option<[f64; 2]>> {
        self.read(key, "two numbers, like [0, 100]", as_pair)
    }

    pub fn pairs(&self, key: &str) -> Result<Option<Vec<[f64; 2]>>> {
        self.read(
            key,
            "pairs of numbers, like [[2.8, 0], [1.2, 100]]",
            |item| match item {
                NodeValue::List(nodes) => nodes.iter().map(|node| as_pair(&node.item)).collect(),
                NodeValue::Loose(text) => loose_numbers(text)?
                    .chunks(2)
                    .map(|pair| pair.try_into().ok())
                    .collect(),
                _ => None,
            },
        )
    }

    /// Reads a word with `parse`, whose error is placed at the key's line.
    pub fn parsed<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        self.word(key)?
            .map(|word| parse(&word).map_err(|problem| self.error(key, problem)))
            .transpose()
    }

    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        self.parsed(key, duration::parse)
    }

    /// The value that goes with the key's word among `options`, in any letter case.
    pub fn choice<T: Copy>(&self, key: &str, options: &[(&str, T)]) -> Result<Option<T>> {
        self.parsed(key, |word| {
            let chosen = options
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(word));
            chosen.map(|(_, value)| *value).ok_or_else(|| {
                let names: Vec<&str> = options.iter().map(|(name, _)| *name).collect();
                format!("{} is not known; {}", quoted(word), suggest(word, &names))
            })
        })
    }

    /// A list of text, which is empty if the key is missing. In the environment, it is separated by commas.
    pub fn list(&self, key: &str) -> Result<Vec<&'a str>> {
        let list = self.read(
            key,
            "a list of text, like [\"one\", \"two\"]",
            |item| match item {
                NodeValue::List(nodes) => nodes.iter().map(|node| as_text(&node.item)).collect(),
                NodeValue::Text(text) => Some(vec![text.as_str()]),
                NodeValue::Loose(text) => Some(
                    text.split(',')
                        .map(str::trim)
                        .filter(|part| !part.is_empty())
                        .collect(),
                ),
                _ => None,
            },
        );
        list.map(Option::unwrap_or_default)
    }

    /// A missing section reads as an empty one.
    pub fn section(&self, key: &str) -> Result<Section<'a>> {
        static MISSING: Node = Node {
            origin: String::new(),
            item: NodeValue::Table(Vec::new()),
        };
        let path = self.path_of(key);
        match self.get(key).unwrap_or(&MISSING) {
            node @ Node {
                item: NodeValue::Table(_),
                ..
            } => Ok(Section {
                path,
                node,
                cursor: Cell::new(0),
            }),
            _ => Err(self.error(
                key,
                format!("must be a section; start it with the line [{path}]"),
            )),
        }
    }

    /// The section, if it is there and does not say `enabled = false`.
    #[cfg_attr(
        not(feature = "full"),
        allow(dead_code, reason = "only features can be switched")
    )]
    pub fn switched_on(&self, key: &str) -> Result<Option<Section<'a>>> {
        let keys = self.section(key)?;
        Ok((self.has(key) && keys.flag("enabled")? != Some(false)).then_some(keys))
    }

    /// The entries of a `[[key]]` list.
    pub fn sections(&self, key: &str) -> Result<Vec<Section<'a>>> {
        let path = self.path_of(key);
        let entry = |node: &'a Node| {
            matches!(node.item, NodeValue::Table(_)).then(|| Section {
                path: path.clone(),
                node,
                cursor: Cell::new(0),
            })
        };
        let list = self.read(
            key,
            &format!("a list; start each entry with the line [[{path}]]"),
            |item| match item {
                NodeValue::List(nodes) => nodes.iter().map(entry).collect(),
                _ => None,
            },
        );
        list.map(Option::unwrap_or_default)
    }
}

fn as_text(item: &NodeValue) -> Option<&str> {
    match item {
        NodeValue::Text(text) | NodeValue::Loose(text) => Some(text),
        _ => None,
    }
}

fn as_number(item: &NodeValue) -> Option<f64> {
    let number = match item {
        NodeValue::Number(number) => *number,
        NodeValue::Loose(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    number.is_finite().then_some(number)
}

fn as_numbers(item: &NodeValue) -> Option<Vec<f64>> {
    match item {
        NodeValue::List(nodes) => nodes.iter().map(|node| as_number(&node.item)).collect(),
        NodeValue::Loose(text) => loose_numbers(text),
        _ => None,
    }
}

fn as_pair(item: &NodeValue) -> Option<[f64; 2]> {
    as_numbers(item)?.try_into().ok()
}

/// In the environment, the brackets are optional.
fn loose_numbers(text: &str) -> Option<Vec<f64>> {
    text.split(',')
        .map(|part| as_number(&NodeValue::Loose(part.trim_matches(['[', ']', ' ']).into())))
        .collect()
}
