//! A turn inside a turn, with a prompt, a model and tools of its own. It sees no history, and saves nothing.

use super::{Instructions, Turn};
use crate::agent::Agent;
use crate::agent::dialogue::Heard;
use crate::commands::RequestContext;
use crate::language::Understanding;
use crate::policy::is_listed;
use crate::providers::Requester;

/// A sub-agent's task or a routine's prompt, and what it has to work with.
pub struct NestedTurn<'a> {
    pub system: &'a str,
    pub model: Option<&'a str>,
    /// Of these it gets those that the outer turn may use.
    pub tools: &'a [String],
    pub most_steps: usize,
    pub text: &'a str,
}

/// The model's last words, or why there are none. What it does is done with the rights of `context`, and recorded there.
pub fn run(
    agent: &Agent,
    nested: NestedTurn,
    context: &mut RequestContext,
) -> Result<String, String> {
    let names = agent
        .all_tools(&context.sub_agents)
        .into_iter()
        .map(|tool| tool.name());
    let is_allowed = |name: &String| {
        is_listed(nested.tools, name) && agent.executor.permits_tool(context, name).is_ok()
    };
    context.tools = Some(names.filter(is_allowed).collect());
    let grounds = context.checked_against.take();
    let instructions = Instructions {
        system: nested.system.into(),
        model: nested.model.map(String::from),
        most_steps: nested.most_steps,
        is_nested: true,
        grounds: grounds.as_deref(),
    };
    let heard = Heard {
        understanding: Understanding::Talk,
        is_answer: false,
        is_a_step_down: false,
    };
    let (reader, cancel) = (agent.plain.reader(), context.cancel.clone());
    let requester = Requester {
        cancel: &cancel,
        progress: &drop,
    };
    Turn::new(
        agent,
        &reader,
        nested.text,
        heard,
        instructions,
        requester,
        context,
    )
    .converse()
}
