//! What a model can do, and how each tool is described to it. A tool checks the sender's rights itself, whether or not
//! it was offered.

mod arguments;
mod command_tool;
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
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "plans")]
pub mod plans;
#[cfg(feature = "push")]
pub mod push;
mod schema;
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
#[cfg_attr(
    not(feature = "full"),
    allow(unused_imports, reason = "the features' tools use them")
)]
use arguments::{given, is_unused, only};
pub use command_tool::{CommandTool, EVERY_DEVICE, built_in};
pub use schema::MOST_DESCRIBED;
#[cfg(feature = "mcp")]
pub use schema::of as schema;

use crate::base::diagnosis::SlowCheck;
use crate::base::message::{Arguments, ToolSpec};
use crate::commands::{Command, Executor, ModelCall};
pub use crate::commands::{Need, RequestContext, ToolError};
use crate::events::Bus;
use crate::gate::Gate;
use crate::policy::Sender;

/// Something that a model can call.
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// A tool whose `spec` is costly to make gives its name directly.
    fn name(&self) -> String {
        self.spec().name
    }

    /// Whether telling a model about it is worth the tokens.
    fn is_offered(&self, sender: &Sender) -> bool;

    /// True if it only translates to commands, which do their own checks.
    fn is_command(&self) -> bool {
        false
    }

    /// The command that a call with these arguments would give. `None` if it is broken, or the tool does its own work.
    fn command(&self, _: &Arguments) -> Option<Command> {
        None
    }

    /// Use [`call`] to run it. The text is never empty, which some vendors would refuse.
    fn run(&self, arguments: &Arguments, context: &mut RequestContext)
    -> Result<String, ToolError>;
}

/// A family of tools that the config has turned on.
pub trait Toolkit: Send + Sync {
    /// The top-level config keys that it was read from. A reload keeps it running unless one of them has changed.
    fn keys(&self) -> &'static [&'static str];

    /// Asked at the start of each turn with a model, on that turn's thread.
    fn tools(&self, executor: &Arc<Executor>) -> Vec<Arc<dyn Tool>>;

    /// Sets its background work going in the daemon, without blocking. It is called again after each reload.
    fn start(&self, _: &Arc<Gate>, _: &Bus) {}

    /// For `status`: what it already knows to be wrong.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    /// For `doctor`, each with its name.
    fn checks(&self) -> Vec<(String, SlowCheck)> {
        Vec::new()
    }
}

/// Runs `tool` for a model, with the checks that all tools share.
pub fn call(
    executor: &Executor,
    tool: &dyn Tool,
    arguments: &Arguments,
    context: &mut RequestContext,
) -> Result<String, ToolError> {
    let call = ModelCall {
        name: &tool.name(),
        arguments,
        is_command: tool.is_command(),
        is_offered: &|sender| tool.is_offered(sender),
    };
    executor.call_tool(context, call, &|context| tool.run(arguments, context))
}
