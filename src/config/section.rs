//! Typed access to one table of the config.

#[cfg(feature = "sandbox")]
mod ports;

use std::cell::Cell;
use std::time::Duration;

use super::ConfigError;
use super::tree::{Item, Node};
use crate::base::duration;
use crate::base::text::{quoted, suggest};

type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Clone)]
pub struct Section<'a> {
    /// Like `devices.pump`; empty at the top.
    path: String,
    node: &'a Node,
    /// Where the last key was found. Long sections are read in order, so the next search starts there.
    place: Cell<usize>,
}

impl<'a> Section<'a> {
    pub(super) fn root(node: &'a Node) -> Self {
        Self {
            path: String::new(),
            node,
            place: Cell::new(0),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.node.entries().iter().map(|(key, _)| key.as_str())
    }

    fn get(&self, key: &str) -> Option<&'a Node> {
        let (entries, start) = (self.node.entries(), self.place.get());
        let is_it = |place: &usize| entries.get(*place).is_some_and(|(name, _)| name == key);
        self.place
            .set((start..entries.len()).chain(0..start).find(is_it)?);
        entries.get(self.place.get()).map(|(_, node)| node)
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
        let origin = &self.get(key).unwrap_or(self.node).origin;
        ConfigError::new(
            origin,
            format!("{}: {}", self.path_of(key), message.as_ref()),
        )
    }

    /// Call this first, so that a misspelt key is reported as that and not as a missing one.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        match self.keys().find(|key| !known.contains(key)) {
            Some(key) => Err(self.error(key, format!("unknown key; {}", suggest(key, known)))),
            None => Ok(()),
        }
    }

    pub(super) fn read<T>(
        &self,
        key: &str,
        wanted: &str,
        convert: impl Fn(&'a Item) -> Option<T>,
    ) -> Result<Option<T>> {
        if let Some(Node {
            item: Item::Unreadable(problem),
            ..
        }) = self.get(key)
        {
            return Err(self.error(key, problem));
        }
        let convert = |node: &'a Node| {
            convert(&node.item).ok_or_else(|| self.error(key, format!("must be {wanted}")))
        };
        self.get(key).map(convert).transpose()
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.read(key, "text in quotes", as_text)
    }

    /// For keys that take a word or a number alike: `pin = 17`, `safe = "off"`.
    pub fn word(&self, key: &str) -> Result<Option<String>> {
        self.read(key, "text in quotes or a number", |item| match item {
            Item::Number(number) => Some(number.to_string()),
            Item::Flag(flag) => Some(flag.to_string()),
            other => as_text(other).map(|text| text.trim().into()),
        })
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false, without quotes", |item| match item {
            Item::Flag(flag) => Some(*flag),
            Item::Loose(text) => match text.to_lowercase().as_str() {
                "true" | "1" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            },
            _ => None,
        })
    }

    pub fn count(&self, key: &str, least: usize, most: usize) -> Result<Option<usize>> {
        self.read(
            key,
            &format!("a whole number from {least} to {most}, without quotes"),
            |item| {
                let number = match item {
                    Item::Number(number) => *number,
                    Item::Loose(text) => text.parse().ok()?,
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
                Item::List(nodes) => nodes.iter().map(|node| as_pair(&node.item)).collect(),
                Item::Loose(text) => loose_numbers(text)?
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

    /// In the environment, a list is separated by commas.
    pub fn list(&self, key: &str) -> Result<Vec<&'a str>> {
        let list = self.read(
            key,
            "a list of text, like [\"one\", \"two\"]",
            |item| match item {
                Item::List(nodes) => nodes.iter().map(|node| as_text(&node.item)).collect(),
                Item::Text(text) => Some(vec![text.as_str()]),
                Item::Loose(text) => Some(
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
            item: Item::Table(Vec::new()),
        };
        let path = self.path_of(key);
        match self.get(key).unwrap_or(&MISSING) {
            node @ Node {
                item: Item::Table(_),
                ..
            } => Ok(Section {
                path,
                node,
                place: Cell::new(0),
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
            matches!(node.item, Item::Table(_)).then(|| Section {
                path: path.clone(),
                node,
                place: Cell::new(0),
            })
        };
        let list = self.read(
            key,
            &format!("a list; start each entry with the line [[{path}]]"),
            |item| match item {
                Item::List(nodes) => nodes.iter().map(entry).collect(),
                _ => None,
            },
        );
        list.map(Option::unwrap_or_default)
    }
}

fn as_text(item: &Item) -> Option<&str> {
    match item {
        Item::Text(text) | Item::Loose(text) => Some(text),
        _ => None,
    }
}

fn as_number(item: &Item) -> Option<f64> {
    let number = match item {
        Item::Number(number) => *number,
        Item::Loose(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    number.is_finite().then_some(number)
}

fn as_numbers(item: &Item) -> Option<Vec<f64>> {
    match item {
        Item::List(nodes) => nodes.iter().map(|node| as_number(&node.item)).collect(),
        Item::Loose(text) => loose_numbers(text),
        _ => None,
    }
}

fn as_pair(item: &Item) -> Option<[f64; 2]> {
    as_numbers(item)?.try_into().ok()
}

/// In the environment, the brackets are optional.
fn loose_numbers(text: &str) -> Option<Vec<f64>> {
    text.split(',')
        .map(|part| as_number(&Item::Loose(part.trim_matches(['[', ']', ' ']).into())))
        .collect()
}
