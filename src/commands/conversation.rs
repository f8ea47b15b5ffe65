//! The commands about the sender's own conversation: `/stop`, `/clear`, `/model` and `/queryrewrite`.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::receipt::Receipt;
use super::response::{Report, Response};
use crate::messages::Bilingual;
use crate::messages::conversation::{
    self as words, Cleared, Interrupted, ModelChoice, QueryRewriting,
};

impl Report for Cleared {}
impl Report for ModelChoice {}
impl Report for QueryRewriting {}

pub fn interrupt(executor: &Executor, context: &mut RequestContext) -> Result<Response, Error> {
    let (gate, parts) = (executor.gate()?, &executor.parts);
    let stopped = parts.turns.stop(Some(&context.sender.conversation));
    let withdrawn = parts.approvals.withdraw(Some(&context.sender));
    // Whoever says "stop" may mean the pump, and so is told what is still running.
    let running = gate.busy();
    for device in &running {
        context.record(Receipt::reading(device, &gate.read(device)));
    }
    if !running.is_empty() {
        context.remark(Bilingual::new(&words::outputs_left_running));
    }
    Ok(Response::Interrupted(Interrupted {
        has_stopped_any: stopped + withdrawn > 0,
    }))
}

pub fn clear(
    executor: &Executor,
    context: &RequestContext,
    erase: bool,
) -> Result<Response, Error> {
    executor.parts.approvals.withdraw(Some(&context.sender));
    executor
        .agent()?
        .clear_conversation(&context.sender.conversation, erase)?;
    Ok(Response::report(Cleared { is_erased: erase }))
}

pub fn choose_model(
    executor: &Executor,
    context: &RequestContext,
    name: Option<&str>,
) -> Result<Response, Error> {
    Ok(Response::report(
        executor.agent()?.choose_model(&context.sender, name)?,
    ))
}

pub fn query_rewriting(
    executor: &Executor,
    context: &RequestContext,
    on: Option<bool>,
) -> Result<Response, Error> {
    let is_on = executor
        .agent()?
        .query_rewriting(&context.sender.conversation, on)?;
    Ok(Response::report(QueryRewriting { is_on }))
}
