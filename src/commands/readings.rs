//! Reading what the devices are doing now, and what is on record about the past.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::listings::{AuditQuery, HistoryQuery};
use super::response::{Readings, Report, Response};
use crate::base::clock::Moment;
use crate::base::text::{quoted, suggest};
use crate::devices::{
    Behaviour, Device, FULL, Motion, Order, OrderSource, Refusal, Setting, Value,
};
use crate::gate::Gate;
use crate::history::{self, LastChange};
use crate::language::Period;
use crate::messages::Words;
use crate::messages::household::Obstacles;
use crate::policy::{AskedBy, audit};

impl Report for LastChange {}
impl Report for Obstacles {}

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
    let span = span.unwrap_or_default();
    let in_other_words = |text: &str| executor.agent().ok()?.read_period(text);
    Ok(Response::History(Box::new(HistoryQuery {
        history: executor.parts.history.clone(),
        device: executor.devices().find(device)?.clone(),
        period: Period::of_span(span, &in_other_words),
        span: span.trim().to_lowercase(),
    })))
}

pub fn why(executor: &Executor, device: &str, not: bool) -> Result<Response, Error> {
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
    if not {
        return Ok(Response::report(obstacles(executor.gate()?, device, last)));
    }
    Ok(Response::report(last))
}

/// Asks the gate what it would say if a schedule told `device` to start now. Nothing is switched.
fn obstacles(gate: &Gate, device: &Device, last: LastChange) -> Obstacles {
    let reading = gate.read(device);
    let refusal = |device: &Device, setting| {
        let order = Order::new(setting, None, Moment::now(), OrderSource::Unattended);
        gate.preview(device, &order).1
    };
    let level = reading.value.map_or(0, Value::level);
    let motion = reading.details.as_ref().and_then(|details| details.motion);
    let is_running = device.kind.is_held() && level > 0
        || matches!(motion, Some(Motion::Heating | Motion::Cooling));
    let refusal = match &device.behaviour {
        _ if is_running => None,
        Behaviour::Cover(_) => {
            let other_end = if level == FULL { 0.0 } else { FULL.into() };
            let towards = |end| refusal(device, Setting::To(Value::Number(end)));
            towards(other_end).or_else(|| towards(0.0).filter(|_| level > 0))
        }
        Behaviour::Climate(climate) if reading.value != Some(Value::Off) => {
            let devices = gate.devices();
            let sensor = devices.get(climate.sensor);
            let blind = sensor.filter(|sensor| gate.read(sensor).value.is_none());
            refusal(device, Setting::To(Value::On))
                .or(blind.map(|sensor| Refusal::InputUnknown(sensor.id.clone())))
                .or(reading.guarding.blocked.as_deref().cloned())
        }
        _ if device.kind.is_output() => refusal(device, Setting::Level(FULL)),
        _ => refusal(device, Setting::To(Value::On)),
    };
    // The gate's own refusal does not know why an output is out of reach.
    let fault = reading.problem.clone().filter(|_| device.kind.is_output());
    Obstacles {
        refusal: fault.map(Refusal::Hardware).or(refusal),
        reading,
        is_running,
        last,
    }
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
