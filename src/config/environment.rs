//! `PINWARD_*` variables laid over the file.

use super::ConfigError;
use super::tree::{Node, NodeValue};
use crate::base::sort::sort_by;
use crate::base::text::shorten;

const DEEPEST: usize = 16;

pub fn apply(
    root: &mut Node,
    variables: impl Iterator<Item = (String, String)>,
    plain_keys: &[&str],
) -> Result<(), ConfigError> {
    let mut overrides: Vec<(String, String)> = variables
        .filter(|(name, _)| name.starts_with("PINWARD_"))
        .collect();
    // A list grows by one entry at a time, so index 9 has to come before index 10.
    let index_in = |name: &str| name.split("__").find_map(|part| part.parse::<usize>().ok());
    sort_by(&mut overrides, |(one, _), (other, _)| {
        (index_in(one), one).cmp(&(index_in(other), other))
    });
    for (name, value) in overrides {
        let path = name.trim_start_matches("PINWARD_").to_lowercase();
        if path.split("__").count() > DEEPEST {
            return Err(ConfigError::new(
                shorten(&name, 60),
                "is over the limit of 16 levels; check its name",
            ));
        }
        if path.contains("__") || plain_keys.contains(&path.as_str()) {
            let mut node = &mut *root;
            for key in path.split("__") {
                node =
                    child(node, key, &name).map_err(|problem| ConfigError::new(&name, problem))?;
            }
            *node = Node {
                origin: name,
                item: NodeValue::Loose(value),
            };
        }
    }
    Ok(())
}

/// The node under `key`, made if it is missing. A number selects an entry of a list such as `[[providers]]`.
fn child<'a>(parent: &'a mut Node, key: &str, origin: &str) -> Result<&'a mut Node, String> {
    let empty = || Node {
        origin: origin.into(),
        item: NodeValue::Table(Vec::new()),
    };
    let index = key.parse::<usize>().ok();
    if index.is_some() && matches!(&parent.item, NodeValue::Table(entries) if entries.is_empty()) {
        parent.item = NodeValue::List(Vec::new());
    }
    match (&mut parent.item, index) {
        (NodeValue::List(nodes), Some(index)) => {
            let next = nodes.len();
            if index == next {
                nodes.push(empty());
            }
            nodes
                .get_mut(index)
                .ok_or_else(|| format!("entries are numbered from 0 without gaps; use {next}"))
        }
        (NodeValue::List(_), None) => {
            Err("this is a list; give the entry's number, like PINWARD_PROVIDERS__0__URL".into())
        }
        (NodeValue::Table(entries), _) => {
            // A variable's name can hold neither lower case nor a dash.
            let matches = |name: &str| name.to_lowercase().replace('-', "_") == key;
            if !entries.iter().any(|(name, _)| matches(name)) {
                entries.push((key.into(), empty()));
            }
            entries
                .iter_mut()
                .find(|(name, _)| matches(name))
                .map(|(_, node)| node)
                .ok_or_else(String::new)
        }
        _ => Err(format!(
            "there is no \"{key}\" inside a plain value; remove that part of the name"
        )),
    }
}
