//! The `routine` commands.
//!
//! A routine's steps run with nobody watching, so all that would stand in the way of one of its changes is settled when
//! it starts: the role, the bot's tools, the autonomy level, `confirm`, one-time codes and untrusted content.

use std::sync::Arc;

use serde_json::Value as Json;

use super::Command;
use super::access::{self, Switching};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::response::{Report, Response};
use crate::automation::routines::{
    Routine, RoutineError, RoutineView, RunView, StepVerdict, parse_scale,
};
use crate::base::text::{one_line, shorten};
use crate::events::RoutineState;
use crate::messages::approvals::Summary;
use crate::messages::routines::{
    self as words, RoutineChange, RoutineList, RoutineOutcome, RoutineStatus,
};
use crate::policy::{Activity, AskedBy, Decision, Role};

const LONGEST_REASON: usize = 300;

impl Report for RoutineList {}
impl Report for RoutineStatus {}

impl Report for RoutineOutcome {
    fn is_ok(&self) -> bool {
        RoutineOutcome::is_ok(self)
    }
}

impl Command {
    pub fn run_routine(name: &str, scale: Option<&str>) -> Self {
        Self::RunRoutine {
            name: name.into(),
            scale: scale.map(String::from),
        }
    }
}

impl Executor {
    pub fn routine_names(&self) -> Vec<String> {
        self.routines()
            .map(|routines| routines.names())
            .unwrap_or_default()
    }

    /// Gives `listener` the state of each routine.
    pub fn replay_routine_states(&self, listener: &mut dyn FnMut(&crate::events::Event)) {
        if let Ok(routines) = self.routines() {
            routines.replay_states(listener);
        }
    }
}

pub fn list(executor: &Executor) -> Result<Response, Error> {
    Ok(Response::report(RoutineList(executor.routines()?.list())))
}

pub fn status(executor: &Executor, name: &str) -> Result<Response, Error> {
    let routines = executor.routines()?;
    let routine = routines.find(name)?;
    let listed = routines
        .list()
        .into_iter()
        .find(|view| view.routine.name == routine.name);
    Ok(Response::report(RoutineStatus(
        listed.unwrap_or_else(|| routines.view(&routine)),
    )))
}

pub fn run(
    executor: &Executor,
    context: &RequestContext,
    name: &str,
    scale: Option<&str>,
) -> Result<Response, Error> {
    let routines = executor.routines()?;
    let routine = routines.find(name)?;
    let factor = match scale {
        None => 1.0,
        Some(text) => parse_scale(text).ok_or_else(|| RoutineError::BadScale(text.into()))?,
    };
    let rights = check_rights(executor, context, &routine, routine.needs_confirming())?;
    routines.check_start(&routine)?;
    if rights.must_wait() {
        let command = Command::run_routine(&routine.name, scale);
        return rights.ask(
            executor,
            context,
            command,
            words::proposed_run(&routine, factor),
        );
    }
    // The rules have one thread, which must not wait.
    let waits = !context.sender.is_rule();
    let view = routines.start(&routine, factor, &context.sender, waits)?;
    Ok(outcome(RoutineChange::Started(factor), view))
}

/// It needs no yes and no code, as it only ends what was allowed to begin.
pub fn stop(executor: &Executor, context: &RequestContext, name: &str) -> Result<Response, Error> {
    let routines = executor.routines()?;
    let routine = routines.find(name)?;
    let change = if routines.stop(&routine, &context.sender) {
        RoutineChange::Stopped
    } else {
        RoutineChange::WasIdle
    };
    Ok(outcome(change, routines.view(&routine)))
}

/// The yes that a step waits for. A model's call only puts the question to its person.
pub fn approve(
    executor: &Executor,
    context: &RequestContext,
    name: &str,
    ticket: Option<&str>,
) -> Result<Response, Error> {
    let (routine, run) = present_step(executor, context, name, ticket)?;
    if run.state != RoutineState::Waiting {
        return Err(RoutineError::NotWaiting(routine.name.clone()).into());
    }
    let rights = check_rights(executor, context, &routine, context.call.is_some())?;
    if rights.must_wait() {
        let command = Command::ApproveStep {
            name: routine.name.clone(),
            ticket: Some(run.ticket),
        };
        return rights.ask(
            executor,
            context,
            command,
            words::proposed_yes(&routine, &run.step),
        );
    }
    let routines = executor.routines()?;
    routines.judge(&routine, &run.ticket, StepVerdict::Yes)?;
    Ok(outcome(
        RoutineChange::Approved(run.step),
        routines.view(&routine),
    ))
}

/// Ends the present step as done or as failed.
pub fn advance(
    executor: &Executor,
    context: &RequestContext,
    name: &str,
    status: Option<&str>,
    reason: Option<&str>,
    ticket: Option<&str>,
) -> Result<Response, Error> {
    let has_failed = match status.map(str::to_ascii_lowercase).as_deref() {
        None | Some("completed" | "done" | "skipped") => false,
        Some("failed") => true,
        Some(other) => return Err(RoutineError::BadStatus(other.into()).into()),
    };
    let (routine, run) = present_step(executor, context, name, ticket)?;
    if run.state == RoutineState::Waiting && !has_failed {
        return Err(RoutineError::NeedsYes(routine.name.clone()).into());
    }
    let (routines, sender) = (executor.routines()?, &context.sender);
    let is_own_prompt = sender.is_routine() && sender.name() == routine.name;
    if is_own_prompt && !has_failed {
        return Ok(outcome(
            RoutineChange::EndsWithReply,
            routines.view(&routine),
        ));
    }
    if !is_own_prompt {
        sender.require_person(Activity::UseRoutines)?;
        // The step may be a wait that protects the next one, so a model does not end it unasked.
        let rights = check_rights(
            executor,
            context,
            &routine,
            context.call.is_some() || routine.needs_confirming(),
        )?;
        if rights.must_wait() {
            let command = Command::AdvanceRoutine {
                name: routine.name.clone(),
                status: status.map(String::from),
                output: None,
                ticket: Some(run.ticket),
            };
            return rights.ask(
                executor,
                context,
                command,
                words::proposed_end(&routine, &run.step, has_failed),
            );
        }
    }
    let verdict = if has_failed {
        // A reason that a web page may have dictated is not passed on to those who get alerts.
        let reason = reason.filter(|_| context.untrusted_source.is_none());
        StepVerdict::Failed(words::reported_failure(
            reason.map(|it| one_line(&shorten(it, LONGEST_REASON))),
        ))
    } else {
        StepVerdict::Done
    };
    routines.judge(&routine, &run.ticket, verdict)?;
    Ok(outcome(
        RoutineChange::Advanced(run.step),
        routines.view(&routine),
    ))
}

fn outcome(change: RoutineChange, view: RoutineView) -> Response {
    Response::report(RoutineOutcome { change, view })
}

/// The run that a verdict is about. With a `ticket`, it must still be at the step that the question named.
fn present_step(
    executor: &Executor,
    context: &RequestContext,
    name: &str,
    ticket: Option<&str>,
) -> Result<(Arc<Routine>, RunView), Error> {
    let routines = executor.routines()?;
    let routine = routines.find(name)?;
    let run = routines
        .view(&routine)
        .run
        .ok_or_else(|| RoutineError::NotRunning(routine.name.clone()))?;
    if ticket.is_some_and(|ticket| ticket != run.ticket) {
        return Err(RoutineError::MovedOn(routine.name.clone()).into());
    }
    // Its prompts have the starter's tools, so a member must not let the owner's go ahead.
    if routine.has_prompts() && run.starter.role == Role::Owner {
        context.sender.require(Role::Owner, Activity::Approve)?;
    }
    Ok((routine, run))
}

/// What a sender who may set a routine going has to give first.
struct Rights {
    needs_yes: bool,
    needs_code: bool,
}

impl Rights {
    fn must_wait(&self) -> bool {
        self.needs_yes || self.needs_code
    }

    fn ask(
        &self,
        executor: &Executor,
        context: &RequestContext,
        command: Command,
        summary: Summary,
    ) -> Result<Response, Error> {
        let mut proposal = Proposal::new(command, summary);
        proposal.needs_code = self.needs_code;
        if let Json::Object(arguments) = &mut proposal.subject.value {
            arguments.remove("ticket");
        }
        questions::ask(executor, context, proposal)
    }
}

/// Whoever may not switch a device may not have a routine switch it either.
fn check_rights(
    executor: &Executor,
    context: &RequestContext,
    routine: &Routine,
    needs_confirming: bool,
) -> Result<Rights, Error> {
    let changed = routine.changed_devices();
    if !changed.is_empty() {
        executor.permits_tool(context, "device_set")?;
    }
    let switching = Switching {
        activity: Activity::UseRoutines,
        needs_confirming,
        is_towards_safety: false,
    };
    let decision = access::decide(executor, context, switching)?;
    // A rule or a schedule was given its code when it was made.
    let is_automatic = !context.sender.is_in_person() && context.asked_by == AskedBy::Command;
    let is_guarded = changed
        .iter()
        .filter_map(|id| routine.devices.by_id(id))
        .any(|device| access::needs_code(executor, device));
    Ok(Rights {
        needs_yes: decision == Decision::Confirm,
        needs_code: is_guarded && !is_automatic && !context.has_shown_code,
    })
}

/// For a rule or a schedule: adds the ids of the devices that the routines with these `names` change to `outputs`.
pub fn add_outputs_of(
    executor: &Executor,
    context: &RequestContext,
    names: &[String],
    outputs: &mut Vec<String>,
) -> Result<(), Error> {
    for name in names {
        executor.permits_tool(context, "sop_execute")?;
        if let Some(routine) = executor
            .routines()
            .ok()
            .and_then(|routines| routines.find(name).ok())
        {
            outputs.extend(routine.changed_devices());
        }
    }
    Ok(())
}
