//! Lists of ids, which people write with quotes and without.

use super::tree::NodeValue;
use super::{ConfigError, Section};

/// Beyond this a number loses its last digits, and would name somebody else.
const LARGEST_EXACT: f64 = 9e15;

impl Section<'_> {
    /// A list of ids, each written as text or as a whole number. A missing key is an empty list.
    pub fn ids(&self, key: &str) -> Result<Vec<String>, ConfigError> {
        let id = |item: &NodeValue| match item {
            NodeValue::Text(text) => Some(text.trim().to_string()),
            NodeValue::Number(number) if number.fract() == 0.0 && number.abs() < LARGEST_EXACT => {
                Some(number.to_string())
            }
            _ => None,
        };
        let list = self.read(
            key,
            "a list of ids, each in quotes, like [\"123\", \"456\"]",
            |item| match item {
                NodeValue::List(nodes) => nodes.iter().map(|node| id(&node.item)).collect(),
                NodeValue::Loose(text) => Some(
                    text.split(',')
                        .map(str::trim)
                        .filter(|id| !id.is_empty())
                        .map(String::from)
                        .collect(),
                ),
                other => id(other).map(|id| vec![id]),
            },
        );
        list.map(Option::unwrap_or_default)
    }
}
