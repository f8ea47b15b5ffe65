//! Reading what the devices are doing now, and what is on record about the past.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::listings::{AuditQuery, HistoryQuery};
use super::response::{Readings, Report, Response};
use crate::base::text::{quoted, suggest};
use crate::devices::Device;
use crate::history::{self, LastChange};
use crate::messages::Words;
use crate::policy::{AskedBy, audit};

impl Report for LastChange {}

pub fn all(executor: &Executor, context: &RequestContext, cached: bool) -> Result<Response, Error> {
    let gate = executor.gate()?;
    show_rules(executor, context);
    let devices = gate.devices();
    let all: Vec<&Device> = devices.iter().collect();
    let read = if cached {
        Readings::cached
    } else {
        Readings::fresh
    };
    Ok(Response::Readings(read(gate, &devices, &all)))
}

pub fn one(executor: &Executor, context: &RequestContext, device: &str) -> Result<Response, Error> {
    let gate = executor.gate()?;
    show_rules(executor, context);
    let devices = gate.devices();
    Ok(Response::Readings(Readings::fresh(
        gate,
        &devices,
        &[devices.find(device)?],
    )))
}

/// `pinward get` lists the rules that guard each output, so the gate has to know them. A reply's receipt does not.
fn show_rules(executor: &Executor, context: &RequestContext) {
    if context.asked_by == AskedBy::Command {
        executor.enforce_rules();
    }
}

pub fn simulate(executor: &Executor, device: &str, value: &str) -> Result<Response, Error> {
    let gate = executor.gate()?;
    let devices = gate.devices();
    let device = devices.find(device)?;
    let failed =
        |problem: &dyn Words| Error::BadName(format!("{}: {}", device.title(), problem.words()));
    let value = device
        .parse_sample(value)
        .map_err(|problem| failed(&problem))?;
    gate.simulate(device, value)
        .map_err(|problem| failed(&problem))?;
    Ok(Response::Readings(Readings::fresh(
        gate,
        &devices,
        &[device],
    )))
}

pub fn history(executor: &Executor, device: &str, span: Option<&str>) -> Result<Response, Error> {
    Ok(Response::History(Box::new(HistoryQuery {
        history: executor.parts.history.clone(),
        device: executor.devices().find(device)?.clone(),
        span: span.unwrap_or_default().into(),
    })))
}

pub fn why(executor: &Executor, device: &str) -> Result<Response, Error> {
    let devices = executor.devices();
    let device = devices.find(device)?;
    let mut last = history::why(&executor.parts.history, device)?;
    match &executor.parts.gate {
        Some(gate) => {
            executor.enforce_rules();
            last.is_stopped = device.estop && gate.is_stopped();
            last.guards = gate.read(device).guarding;
        }
        None => last.lacks_daemon = true,
    }
    Ok(Response::report(last))
}

pub fn audit(
    executor: &Executor,
    kind: Option<&str>,
    skip: Option<usize>,
    limit: Option<usize>,
) -> Result<Response, Error> {
    let kind = kind.filter(|kind| !kind.is_empty());
    if let Some(kind) = kind.filter(|kind| !audit::KINDS.contains(kind)) {
        let remedy = suggest(kind, &audit::KINDS);
        return Err(Error::BadName(format!(
            "{} is no kind of entry; {remedy}",
            quoted(kind)
        )));
    }
    Ok(Response::Audit(AuditQuery {
        kind: kind.map(String::from),
        skip: skip.unwrap_or(0),
        limit,
        zone: executor.parts.history.zone(),
    }))
}
