//! Encrypted values that could not be decrypted, and ways to go on without them.

use super::tree::{Node, NodeValue};
use super::vault::PLACEHOLDER;
use super::{ConfigError, Document};

/// An encrypted value of the config that could not be decrypted.
pub struct UnreadableSecret {
    /// Its keys from the top. An entry of a list has its number for a key.
    pub path: Vec<String>,
    /// It names the file, the line and the remedy.
    pub error: ConfigError,
}

impl UnreadableSecret {
    /// Like `providers.api_key`.
    pub fn name(&self) -> String {
        name(&self.path)
    }
}

fn name(path: &[String]) -> String {
    path.iter()
        .filter(|key| key.parse::<usize>().is_err())
        .cloned()
        .collect::<Vec<_>>()
        .join(".")
}

fn collect(node: &Node, path: &mut Vec<String>, found: &mut Vec<UnreadableSecret>) {
    let mut descend = |key: String, node| {
        path.push(key);
        collect(node, path, found);
        path.pop();
    };
    match &node.item {
        NodeValue::Table(entries) => entries
            .iter()
            .for_each(|(key, node)| descend(key.clone(), node)),
        NodeValue::List(nodes) => nodes
            .iter()
            .enumerate()
            .for_each(|(number, node)| descend(number.to_string(), node)),
        NodeValue::Unreadable(problem) => {
            let error = ConfigError::new(&node.origin, format!("{}: {problem}", name(path)));
            found.push(UnreadableSecret {
                path: path.clone(),
                error,
            });
        }
        _ => {}
    }
}

fn at<'a>(node: &'a mut Node, path: &[String]) -> Option<&'a mut Node> {
    let Some((key, rest)) = path.split_first() else {
        return Some(node);
    };
    let child = match &mut node.item {
        NodeValue::Table(entries) => entries
            .iter_mut()
            .find(|(name, _)| name == key)
            .map(|(_, node)| node),
        NodeValue::List(nodes) => nodes.get_mut(key.parse::<usize>().ok()?),
        _ => None,
    };
    at(child?, rest)
}

impl Document {
    /// The values that could not be decrypted, in the order of the file.
    pub fn unreadable(&self) -> Vec<UnreadableSecret> {
        let mut found = Vec::new();
        collect(&self.0, &mut Vec::new(), &mut found);
        found
    }

    /// Removes the value at `path`, if there is one.
    pub fn remove(&mut self, path: &[String]) {
        let Some((key, parent)) = path.split_last() else {
            return;
        };
        match at(&mut self.0, parent).map(|parent| &mut parent.item) {
            Some(NodeValue::Table(entries)) => entries.retain(|(name, _)| name != key),
            Some(NodeValue::List(nodes)) => {
                if let Ok(index) = key.parse::<usize>()
                    && index < nodes.len()
                {
                    nodes.remove(index);
                }
            }
            _ => {}
        }
    }

    /// Makes the value read as text, and its section [lack a secret](super::Section::lacks_a_secret).
    pub fn put_placeholder(&mut self, path: &[String]) {
        if let Some(node) = at(&mut self.0, path) {
            node.item = NodeValue::Text(PLACEHOLDER.into());
        }
    }
}
