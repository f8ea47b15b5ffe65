//! The emergency stop, lifting it, and `safe`.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::response::{Readings, Report, Response};
use crate::base::message::Outcome;
use crate::devices::Device;
use crate::events::StopCause;
use crate::messages::safety::{EMERGENCY_STOP_LIFTED, ResumeProblem, Resumed, StopReport};
use crate::messages::{self, ToJson, Words};
use crate::policy::AskedBy;

impl Report for Resumed {
    fn audit_entry(&self) -> Option<String> {
        self.was_stopped.then(|| EMERGENCY_STOP_LIFTED.into())
    }
}

/// Makes the outputs safe and interrupts every turn. It never blocks, so the thread that reads a socket can run it.
pub fn stop(executor: &Executor, context: &RequestContext) -> Result<Response, Error> {
    // This completes "stopped by ..." in the history and in the alert.
    let sender = &context.sender;
    let by = match (sender.channel(), context.asked_by) {
        ("terminal", AskedBy::Command) => "the terminal",
        ("mqtt", AskedBy::Command) => "mqtt",
        ("mcp", _) => "an MCP client",
        _ => &sender.conversation,
    };
    if let Ok(routines) = executor.routines() {
        routines.stop_all(StopCause::EmergencyStop);
    }
    executor.gate()?.stop(by);
    executor.parts.turns.stop(None);
    Ok(Response::Stopped)
}

/// Waits for the outputs to confirm a stop. It is a failure unless all have, and the stop will hold.
pub fn confirm_stop(executor: &Executor) -> Outcome {
    let Ok(gate) = executor.gate() else {
        return Outcome::failed(Error::NotRunning.words());
    };
    gate.await_peripherals();
    let unconfirmed: Vec<String> = gate
        .unconfirmed(&|device| device.estop)
        .iter()
        .map(Words::words)
        .collect();
    let devices = gate.devices();
    let exempt: Vec<&Device> = devices.outputs().filter(|device| !device.estop).collect();
    let exempt = Readings::fresh(gate, &devices, &exempt);
    let unsaved = gate.settle().err();
    let report = StopReport {
        // With no daemon, the file is all that holds the latch.
        ok: unconfirmed.is_empty() && (unsaved.is_none() || executor.parts.is_daemon),
        exempt: exempt.iter().collect(),
        unconfirmed,
        unsaved,
    };
    Outcome {
        ok: report.ok,
        text: report.words(),
        json: report.to_json(),
    }
}

pub fn resume(
    executor: &Executor,
    context: &RequestContext,
    code: Option<&str>,
) -> Result<Response, Error> {
    let (gate, parts) = (executor.gate()?, &executor.parts);
    // If this command waited in a queue while a new stop came in, it was meant for the earlier stop.
    if parts.turns.has_stopped_all_since(context.asked_at) {
        return Err(ResumeProblem::StoppedSince.into());
    }
    if !gate.is_stopped() {
        return Ok(Response::report(Resumed { was_stopped: false }));
    }
    if parts.policy.otp.guards_resume() {
        let code = code.ok_or(ResumeProblem::CodeMissing)?;
        parts
            .policy
            .otp
            .check(code)
            .map_err(ResumeProblem::BadCode)?;
    }
    // What was asked for before the emergency has to be asked for again.
    parts.approvals.withdraw(None);
    gate.resume();
    // A fault of the disk raises its own alert.
    let _ = gate.settle();
    Ok(Response::report(Resumed { was_stopped: true }))
}

pub fn make_safe(executor: &Executor) -> Result<Response, Error> {
    let (gate, rules) = (executor.gate()?, &executor.parts.rules);
    let routines = executor.routines().ok();
    routines.inspect(|routines| routines.stop_all(StopCause::Safe));
    gate.make_safe();
    // A step may have been on its way to the gate, and its routine undoes that.
    routines.inspect(|routines| routines.await_rest());
    gate.await_peripherals();
    let mut unconfirmed: Vec<String> = gate
        .unconfirmed(&|_| true)
        .iter()
        .map(Words::words)
        .collect();
    let _ = gate.settle();
    let devices = gate.devices();
    let outputs: Vec<&Device> = devices.outputs().collect();
    let mut outcome = Readings::fresh(gate, &devices, &outputs).to_outcome();
    // Somebody may have switched one on again while we waited for the others.
    for title in gate.busy().iter().map(Device::title) {
        if !unconfirmed.contains(&title) {
            unconfirmed.push(title);
        }
    }
    let mut verdict = messages::safety::made_safe(&unconfirmed);
    if !unconfirmed.is_empty() {
        outcome.ok = false;
        outcome.json["ok"] = false.into();
        outcome.json["unconfirmed"] = unconfirmed.into();
        outcome.json["error"] = verdict.as_str().into();
    }
    let is_wanted = |device: &&Device| {
        rules
            .keeper_of(&device.id)
            .is_some_and(|keeper| keeper.level != device.safe)
    };
    let wanted: Vec<&str> = devices
        .outputs()
        .filter(is_wanted)
        .map(|device| device.id.as_str())
        .collect();
    verdict += &messages::safety::rules_will_set(&wanted);
    outcome.text = format!("{verdict}\n{}", outcome.text).trim_end().into();
    Ok(Response::report(outcome))
}
