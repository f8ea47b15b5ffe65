//! The owner's pinned facts, which every turn is shown.

use super::Command;
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions;
use super::response::{Report, Response};
use crate::base::text::one_line;
use crate::messages::approvals::Summary;
use crate::messages::memory::{FactChanged, FactList};

impl Report for FactChanged {}
impl Report for FactList {}

pub fn pin(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    text: &str,
) -> Result<Response, Error> {
    if let Some(question) =
        questions::ask_if_dictated(executor, context, command, Summary::pinning_fact(text))?
    {
        return Ok(question);
    }
    let fact = executor.parts.profile.pin_fact(&one_line(text))?;
    Ok(Response::report(FactChanged {
        fact,
        is_pinned: true,
    }))
}

pub fn unpin(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    id: &str,
) -> Result<Response, Error> {
    if let Some(question) =
        questions::ask_if_dictated(executor, context, command, Summary::unpinning_fact(id))?
    {
        return Ok(question);
    }
    let id = id
        .trim()
        .parse()
        .map_err(|_| Error::NoSuchFact(id.into()))?;
    let fact = executor.parts.profile.unpin_fact(id)?;
    Ok(Response::report(FactChanged {
        fact,
        is_pinned: false,
    }))
}

pub fn list(executor: &Executor) -> Result<Response, Error> {
    Ok(Response::report(FactList(executor.parts.profile.facts()?)))
}
