//! The `cron` commands. In words, whatever makes something run is read back and waits for a yes, since even a prompt
//! can switch things.

use std::time::Duration;

use super::Command;
use super::access::{self, Automating};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::receipt::Subject;
use super::response::{Report, Response};
use super::routines;
use crate::automation::schedules::{
    ClockTrusted, RunCancelled, RunList, RunResult, ScheduleDraft, ScheduleList, ScheduleProposal,
    ScheduleRemoved, ScheduleSaved,
};
use crate::messages::Words;
use crate::messages::approvals::Summary;
use crate::policy::{Activity, AskedBy, Decision, Denial};

/// A prompt's report may repeat a web page that the model has read.
const REPORTS: &str = "the reports of schedules";

impl Report for ScheduleSaved {}
impl Report for ScheduleRemoved {}
impl Report for RunCancelled {}
impl Report for ClockTrusted {}

impl Report for RunResult {
    fn is_ok(&self) -> bool {
        RunResult::is_ok(self)
    }

    /// A model's reply stays out of it, since that may repeat a note that is later forgotten.
    fn audit_entry(&self) -> Option<String> {
        Some(self.without_reply())
    }
}

impl Report for ScheduleList {
    fn untrusted_source(&self) -> Option<&'static str> {
        self.has_model_text().then_some(REPORTS)
    }
}

impl Report for RunList {
    fn untrusted_source(&self) -> Option<&'static str> {
        self.has_model_text().then_some(REPORTS)
    }
}

/// Adds a schedule or changes one.
pub fn save(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
) -> Result<Response, Error> {
    let (id, bot, mut draft) = match command.clone() {
        Command::AddSchedule {
            when,
            text,
            zone,
            elapsed,
            notify,
            bot,
        } => (
            None,
            bot,
            ScheduleDraft {
                when: Some(when),
                text: Some(text),
                zone,
                elapsed,
                notify,
            },
        ),
        Command::UpdateSchedule {
            id,
            when,
            text,
            zone,
            elapsed,
            notify,
        } => (
            Some(id),
            None,
            ScheduleDraft {
                when,
                text,
                zone,
                elapsed,
                notify,
            },
        ),
        _ => return Err(Error::NotRunning),
    };
    draft.when = draft.when.map(|when| executor.exact_time(&when));
    let mut author = context.sender.clone();
    if let Some(bot) = &bot {
        executor
            .parts
            .policy
            .bots()
            .find(bot)
            .map_err(Denial::UnknownBot)?;
        author = author.to_bot(Some(bot));
    }
    let scheduler = executor.scheduler()?;
    // This pins down a time like "at 18:30" in the draft, so that a yes means what was shown.
    let as_given = draft.clone();
    let schedule = scheduler
        .propose_save(id, &mut draft, &author)
        .map_err(Error::unreadable)?;
    let ScheduleDraft {
        when,
        text,
        zone,
        elapsed,
        notify,
    } = draft;
    let pinned = match id {
        Some(id) => Command::UpdateSchedule {
            id,
            when,
            text,
            zone,
            elapsed,
            notify,
        },
        None => {
            let (when, text) = (when.unwrap_or_default(), text.unwrap_or_default());
            Command::AddSchedule {
                when,
                text,
                zone,
                elapsed,
                notify,
                bot,
            }
        }
    };
    match ask_if_in_words(executor, context, &pinned, &schedule)? {
        Some(question) => Ok(question),
        None => Ok(Response::report(scheduler.save(id, &as_given, &author)?)),
    }
}

pub fn resume(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    id: i64,
) -> Result<Response, Error> {
    let scheduler = executor.scheduler()?;
    let schedule = scheduler
        .propose_resume(id, &context.sender)
        .map_err(Error::unreadable)?;
    match ask_if_in_words(executor, context, command, &schedule)? {
        Some(question) => Ok(question),
        None => Ok(Response::report(scheduler.set_pause(
            id,
            None,
            &context.sender,
        )?)),
    }
}

pub fn run(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    id: i64,
) -> Result<Response, Error> {
    let scheduler = executor.scheduler()?;
    let schedule = scheduler
        .propose_run(id, &context.sender)
        .map_err(Error::unreadable)?;
    if let Some(question) = ask_if_in_words(executor, context, command, &schedule)? {
        return Ok(question);
    }
    let waits = context.sender.is_at_terminal() && context.asked_by == AskedBy::Command;
    Ok(Response::report(scheduler.run_now(
        id,
        &context.sender,
        waits.then_some(&context.cancel),
    )?))
}

pub fn pause(
    executor: &Executor,
    context: &RequestContext,
    id: i64,
    length: Option<Duration>,
    until: Option<&str>,
) -> Result<Response, Error> {
    let scheduler = executor.scheduler()?;
    let zone = scheduler.zone();
    let pause = executor.pause(length, until, &zone)?;
    // A yes that comes after 18:00 must not turn "until 18:00" into a day.
    let command = Command::PauseSchedule {
        id,
        length: pause.left(),
        until: None,
    };
    let summary = Summary::pausing_schedule(id, pause, &zone);
    let question = if pause.has_end() && scheduler.is_paused(id) {
        // Giving a pause an end makes the schedule run again, so it takes what resuming does.
        let schedule = scheduler.propose_resume(id, &context.sender)?;
        ask_if_in_words(executor, context, &command, &schedule)?
    } else {
        ask_before_stopping(executor, context, &command, summary)?
    };
    match question {
        Some(question) => Ok(question),
        None => Ok(Response::report(scheduler.set_pause(
            id,
            Some(pause),
            &context.sender,
        )?)),
    }
}

pub fn skip(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    id: i64,
    run: Option<i64>,
) -> Result<Response, Error> {
    match ask_before_stopping(executor, context, command, Summary::skipping_run(id))? {
        Some(question) => Ok(question),
        None => Ok(Response::report(executor.scheduler()?.skip_next(
            id,
            run,
            &context.sender,
        )?)),
    }
}

pub fn remove(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    id: i64,
) -> Result<Response, Error> {
    match ask_before_stopping(executor, context, command, Summary::removing_schedule(id))? {
        Some(question) => Ok(question),
        None => Ok(Response::report(
            executor.scheduler()?.remove(id, &context.sender)?,
        )),
    }
}

pub fn cancel_run(
    executor: &Executor,
    context: &RequestContext,
    id: i64,
) -> Result<Response, Error> {
    Ok(Response::report(
        executor.scheduler()?.cancel_run(id, &context.sender)?,
    ))
}

pub fn list(executor: &Executor, context: &RequestContext) -> Result<Response, Error> {
    Ok(Response::report(
        executor.scheduler()?.list(&context.sender)?,
    ))
}

pub fn runs(
    executor: &Executor,
    context: &RequestContext,
    id: Option<i64>,
    skip: Option<usize>,
) -> Result<Response, Error> {
    Ok(Response::report(executor.scheduler()?.history(
        id,
        as_offset(skip),
        &context.sender,
    )?))
}

pub fn failed_runs(executor: &Executor, skip: Option<usize>) -> Result<Response, Error> {
    Ok(Response::report(
        executor.scheduler()?.failed(as_offset(skip))?,
    ))
}

pub fn trust_clock(executor: &Executor) -> Result<Response, Error> {
    Ok(Response::report(executor.scheduler()?.trust_clock()?))
}

fn as_offset(skip: Option<usize>) -> u32 {
    u32::try_from(skip.unwrap_or(0)).unwrap_or(u32::MAX)
}

/// For a command that makes `schedule` run. `None` if it may go ahead now.
fn ask_if_in_words(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    schedule: &ScheduleProposal,
) -> Result<Option<Response>, Error> {
    let mut outputs = schedule.outputs.clone();
    routines::add_outputs_of(executor, context, &schedule.routines, &mut outputs)?;
    let automating = Automating {
        activity: Activity::ChangeSchedules,
        switches: schedule.switches,
        sets_outputs: !outputs.is_empty(),
        outputs: &outputs,
    };
    let coded_output = access::check_automation(executor, context, &automating)?;
    if !context.is_in_words() {
        return access::refuse_without_code(context, coded_output).map(|()| None);
    }
    let proposal = Proposal {
        subject: Subject::new("schedule", command.arguments().into(), None),
        needs_code: coded_output.is_some(),
        ..Proposal::new(command.clone(), Summary::plain(&|| schedule.words()))
    };
    questions::ask(executor, context, proposal).map(Some)
}

/// For a command that stops a schedule. Dropping "heater off" leaves the heater on, so that counts as switching.
fn ask_before_stopping(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    summary: Summary,
) -> Result<Option<Response>, Error> {
    let autonomy = executor.parts.policy.autonomy();
    if autonomy.decide(context.asked_by, Activity::ChangeSchedules, false)? == Decision::Confirm {
        return questions::ask(executor, context, Proposal::new(command.clone(), summary))
            .map(Some);
    }
    questions::ask_if_dictated(executor, context, command, summary)
}
