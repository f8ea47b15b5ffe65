//! What a model can do. Each tool enforces the sender's rights itself, whether or not it was offered.

pub mod adapters;
mod arduino;
mod arguments;
mod context;
mod controls;
mod cron;
mod device;
#[cfg(any(
    feature = "files",
    feature = "git",
    feature = "shell",
    feature = "skills"
))]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each family uses a part of it")
)]
mod family;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "git")]
pub mod git;
mod history;
#[cfg(feature = "mcp")]
pub mod mcp;
mod memory;
mod permit;
pub mod pinned;
mod pins;
#[cfg(feature = "plans")]
pub mod plans;
mod presence;
#[cfg(feature = "push")]
pub mod push;
mod receipt;
mod requests;
mod rules;
#[cfg(feature = "shell")]
pub mod shell;
#[cfg(feature = "skills")]
pub mod skills;
#[cfg(feature = "weather")]
pub mod weather;
#[cfg(feature = "web")]
pub mod web;

use std::sync::Arc;

pub use arguments::required;
use arguments::{given, is_unused, only};
pub use context::RequestContext;
pub use controls::{Controls, SetRequest};
pub use device::{EVERY_DEVICE, MOST_DESCRIBED};
pub use memory::reports_forgetting;
pub use permit::Need;
pub use presence::{is_in_person, is_owner_in_person, require_owner_in_person};
pub use receipt::{Action, MARKS, Receipt};

use crate::base::diagnosis::SlowCheck;
use crate::base::message::{Arguments, ToolSpec};
use crate::memory::Notebook;
use crate::policy::Sender;

/// The model's own mistake, worded for it to read. A refusal by a limit or a role is a result and not one of these.
pub enum Mistake {
    Invalid(String),
    /// The change was made, or refused, earlier in this turn.
    Repeated(String),
    /// No mistake, but the result of a call that was refused or waits for a yes, so that `?` can end it.
    Held(String),
}

impl Mistake {
    fn repeated(first_result: &str) -> Self {
        Self::Repeated(format!(
            "not run again; the first result stands: {first_result}"
        ))
    }
}

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Whether telling a model about it is worth the tokens.
    fn is_offered(&self, sender: &Sender) -> bool;

    /// The text is never empty, which some vendors would refuse.
    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake>;
}

/// A family of tools that the config has turned on.
pub trait Toolkit: Send + Sync {
    /// The top-level config keys that it was read from. A reload keeps it running unless one of them has changed.
    fn keys(&self) -> &'static [&'static str];

    /// Asked at the start of each turn with a model, on that turn's thread.
    fn tools(&self, controls: &Arc<Controls>) -> Vec<Arc<dyn Tool>>;

    /// Sets its background work going in the daemon, without blocking. It is called again after each reload.
    fn start(&self, _: &Arc<Controls>) {}

    /// For `status`: what it already knows to be wrong.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    /// For `doctor`, each with its name.
    fn checks(&self) -> Vec<(String, SlowCheck)> {
        Vec::new()
    }
}

pub fn built_in(controls: &Arc<Controls>, memory: &Arc<Notebook>) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(device::Get(controls.clone())),
        Arc::new(device::Set(controls.clone())),
        Arc::new(history::Recall(controls.clone())),
        Arc::new(pins::Read(controls.clone())),
        Arc::new(pins::Write(controls.clone())),
        Arc::new(arduino::Upload(controls.clone())),
        Arc::new(arduino::Discover),
        Arc::new(cron::Add(controls.clone())),
        Arc::new(cron::Manage(controls.clone())),
        Arc::new(rules::Add(controls.clone())),
        Arc::new(rules::List(controls.clone())),
        Arc::new(rules::Remove(controls.clone())),
        Arc::new(memory::Store(memory.clone())),
        Arc::new(memory::Recall(memory.clone())),
        Arc::new(memory::Forget(memory.clone())),
    ]
}
