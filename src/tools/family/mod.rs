//! A family of tools as a table, with the checks that all its tools share.

pub mod text;

use std::sync::Arc;

use serde_json::json;

use super::{Executor, Need, RequestContext, Tool, ToolError, Toolkit, only};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::json_text;
use crate::config::{ConfigError, Home, Section};
use crate::policy::{Activity, Role, Sender};

/// What a tool gives a model, or the model's mistake.
pub type ToolResult = Result<String, ToolError>;

/// What a tool does at most, which decides who is offered it.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolAccess {
    Read,
    Send,
    Change,
    /// A change that only the owner may ask for.
    OwnerChange,
}

/// A name, a JSON type and a description. A name that ends in `?` is optional.
pub type Parameter = (&'static str, &'static str, &'static str);

/// One tool of a family: how it is described, who may use it, and the function that runs it.
pub struct ToolEntry<K> {
    pub name: &'static str,
    pub about: &'static str,
    pub parameters: &'static [Parameter],
    pub access: ToolAccess,
    pub run: fn(&K, &Arguments, &mut RequestContext) -> ToolResult,
}

/// Tools that share a section of the config and some state, and are declared as a table.
pub trait ToolFamily: Send + Sync + Sized + 'static {
    /// The top-level config keys that it is read from, with its own section first.
    const KEYS: &'static [&'static str];
    const TOOLS: &'static [ToolEntry<Self>];

    fn read(root: &Section, home: &Home) -> Result<Self, ConfigError>;

    /// Whether the tool exists at all.
    fn is_configured(&self, _tool: &ToolEntry<Self>) -> bool {
        true
    }

    /// Whether the tool can work here.
    fn offers(&self, _tool: &ToolEntry<Self>) -> bool {
        true
    }

    /// What to add to the tool's description.
    fn detail(&self, _tool: &ToolEntry<Self>) -> String {
        String::new()
    }
}

/// Reads a family from the config, and adds it to the toolkits.
pub type AddToolkit = fn(&Section, &Home, &mut Vec<Arc<dyn Toolkit>>) -> Result<(), ConfigError>;

/// Adds the family, unless its section has `enabled = false`.
pub fn add_toolkit<K: ToolFamily>(
    root: &Section,
    home: &Home,
    toolkits: &mut Vec<Arc<dyn Toolkit>>,
) -> Result<(), ConfigError> {
    let family = K::read(root, home)?;
    if root
        .section(K::KEYS.first().unwrap_or(&""))?
        .flag("enabled")?
        .unwrap_or(true)
    {
        toolkits.push(Arc::new(FamilyToolkit(Arc::new(family))));
    }
    Ok(())
}

struct FamilyToolkit<K>(Arc<K>);

impl<K: ToolFamily> Toolkit for FamilyToolkit<K> {
    fn keys(&self) -> &'static [&'static str] {
        K::KEYS
    }

    fn tools(&self, executor: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        let row = |entry| {
            Arc::new(FamilyTool {
                family: self.0.clone(),
                entry,
                executor: executor.clone(),
            }) as _
        };
        K::TOOLS
            .iter()
            .filter(|tool| self.0.is_configured(tool))
            .map(row)
            .collect()
    }
}

struct FamilyTool<K: 'static> {
    family: Arc<K>,
    entry: &'static ToolEntry<K>,
    executor: Arc<Executor>,
}

impl<K: ToolFamily> Tool for FamilyTool<K> {
    fn spec(&self) -> ToolSpec {
        let ToolEntry {
            name,
            about,
            parameters,
            ..
        } = *self.entry;
        spec(
            name,
            &format!("{about}{}", self.family.detail(self.entry)),
            parameters,
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        let need = match self.entry.access {
            ToolAccess::Read => Need::read(String::new()),
            ToolAccess::Send => Need::send(String::new()),
            ToolAccess::Change => Need::system(String::new()),
            ToolAccess::OwnerChange => Need::system(String::new()).by(Role::Owner),
        };
        need.is_possible(&self.executor, sender) && self.family.offers(self.entry)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
        admit(
            self.entry.name,
            self.entry.access,
            self.entry.parameters,
            arguments,
            context,
        )?;
        (self.entry.run)(&self.family, arguments, context)
    }
}

fn spec(name: &str, description: &str, parameters: &[Parameter]) -> ToolSpec {
    let mut properties = json!({});
    for (name, kind, about) in parameters {
        let property = &mut properties[name.trim_end_matches('?')];
        *property = json!({"type": kind});
        if !about.is_empty() {
            property["description"] = (*about).into();
        }
    }
    let required: Vec<&str> = parameters
        .iter()
        .map(|(name, ..)| *name)
        .filter(|name| !name.ends_with('?'))
        .collect();
    ToolSpec::new(name, description, properties, &required)
}

/// Checks the sender's role, and then the names of the arguments. The role comes first, so that a refusal tells a guest
/// nothing about the files.
fn admit(
    name: &'static str,
    access: ToolAccess,
    known: &[Parameter],
    given: &Arguments,
    context: &mut RequestContext,
) -> Result<(), ToolError> {
    let least = if access == ToolAccess::OwnerChange {
        Role::Owner
    } else {
        Role::Member
    };
    context.require(least, Activity::UseTool(name))?;
    let names: Vec<&str> = known
        .iter()
        .map(|(name, ..)| name.trim_end_matches('?'))
        .collect();
    only(given, &names).map_err(ToolError::Invalid)
}

/// An argument as text, unless it is missing, null or empty.
pub fn optional(arguments: &Arguments, name: &str) -> Option<String> {
    arguments
        .get(name)
        .filter(|value| !value.is_null())
        .map(json_text)
        .filter(|text| !text.is_empty())
}

/// An argument that is true or false. A missing one is false.
pub fn flag(arguments: &Arguments, name: &str) -> Result<bool, ToolError> {
    let parse = |word: String| {
        word.to_lowercase()
            .parse()
            .map_err(|_| ToolError::Invalid(format!("{name} is true or false")))
    };
    optional(arguments, name).map_or(Ok(false), parse)
}

/// An argument that is a whole number. 0 counts as missing, since models write that for a number that they mean to
/// leave out.
pub fn number(arguments: &Arguments, name: &str) -> Result<Option<usize>, ToolError> {
    let parse = |word: String| {
        word.parse()
            .map_err(|_| ToolError::Invalid(format!("{name} is a whole number from 1")))
    };
    Ok(optional(arguments, name)
        .map(parse)
        .transpose()?
        .filter(|number| *number > 0))
}
