//! The `rule` commands. A change that is asked for in words is read back, and waits for a yes.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Command;
use super::access::{self, Automating};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::receipt::Subject;
use super::response::{Report, Response};
use super::routines;
use crate::automation::rules::{
    RuleList, RulePauseChanged, RuleProposal, RuleRemoved, RuleReplay, RuleSaved,
};
use crate::automation::schedules::Pause;

use crate::messages::approvals::Summary;
use crate::policy::Activity;

const A_DAY: Duration = Duration::from_secs(86_400);

impl Report for RuleSaved {}
impl Report for RulePauseChanged {}
impl Report for RuleList {}
impl Report for RuleRemoved {}
impl Report for RuleReplay {}

pub fn add(executor: &Executor, context: &RequestContext, text: &str) -> Result<Response, Error> {
    let (rules, text) = (&executor.parts.rules, &executor.exact_rule(context, text)?);
    let rule = rules
        .propose(None, text, &context.sender)
        .map_err(Error::unreadable)?;
    let question = Question {
        command: Command::AddRule {
            text: rule.text.clone(),
        },
        subject: json!({"add": rule.text}),
        summary: Summary::new_rule(&rule),
    };
    match ask_if_in_words(executor, context, &[&rule], question)? {
        Some(question) => Ok(question),
        None => Ok(Response::report(rules.add(text, &context.sender)?)),
    }
}

/// It takes the rights to remove the old text, and those to add the new one.
pub fn edit(
    executor: &Executor,
    context: &RequestContext,
    id: &str,
    text: &str,
) -> Result<Response, Error> {
    let (rules, id) = (&executor.parts.rules, id.trim());
    let old = rules.propose_removal(id, &context.sender)?;
    let text = &executor.exact_rule(context, text)?;
    let new = rules
        .propose(Some(id), text, &context.sender)
        .map_err(Error::unreadable)?;
    let question = Question {
        command: Command::EditRule {
            id: id.into(),
            text: new.text.clone(),
        },
        subject: json!({"edit": id, "text": new.text}),
        summary: Summary::editing_rule(id, &old.text, &new),
    };
    match ask_if_in_words(executor, context, &[&old, &new], question)? {
        Some(question) => Ok(question),
        None => Ok(Response::report(rules.edit(id, text, &context.sender)?)),
    }
}

pub fn pause(
    executor: &Executor,
    context: &RequestContext,
    id: &str,
    length: Option<Duration>,
    until: Option<&str>,
) -> Result<Response, Error> {
    let pause = executor.pause(length, until, &executor.parts.rules.zone())?;
    set_pause(executor, context, id, Some(pause))
}

/// With `None`, it resumes the rule.
pub fn set_pause(
    executor: &Executor,
    context: &RequestContext,
    id: &str,
    pause: Option<Pause>,
) -> Result<Response, Error> {
    let (rules, id) = (&executor.parts.rules, id.trim());
    let rule = rules.propose_pause(id, pause, &context.sender)?;
    let (command, subject) = match pause {
        // A yes that comes after 18:00 must not turn "until 18:00" into a day.
        Some(pause) => (
            Command::PauseRule {
                id: id.into(),
                length: pause.left(),
                until: None,
            },
            json!({"pause": id}),
        ),
        None => (Command::ResumeRule { id: id.into() }, json!({"resume": id})),
    };
    let question = Question {
        command,
        subject,
        summary: Summary::pausing_rule(id, &rule.text, pause, &rules.zone()),
    };
    match ask_if_in_words(executor, context, &[&rule], question)? {
        Some(question) => Ok(question),
        None => Ok(Response::report(rules.set_pause(
            id,
            pause,
            &context.sender,
        )?)),
    }
}

pub fn remove(executor: &Executor, context: &RequestContext, id: &str) -> Result<Response, Error> {
    let (rules, id) = (&executor.parts.rules, id.trim());
    let rule = rules.propose_removal(id, &context.sender)?;
    let question = Question {
        command: Command::RemoveRule { id: id.into() },
        subject: json!({"remove": id}),
        summary: Summary::removing_rule(id, &rule),
    };
    match ask_if_in_words(executor, context, &[&rule], question)? {
        Some(question) => Ok(question),
        None => Ok(Response::report(rules.remove(id, &context.sender)?)),
    }
}

pub fn list(executor: &Executor) -> Result<Response, Error> {
    Ok(Response::report(executor.parts.rules.list()?))
}

pub fn test(
    executor: &Executor,
    context: &RequestContext,
    rule: &str,
    since: Option<Duration>,
) -> Result<Response, Error> {
    let parts = &executor.parts;
    Ok(Response::report(parts.rules.test(
        &executor.exact_rule(context, rule)?,
        since.unwrap_or(A_DAY),
        &parts.history,
    )?))
}

/// What is asked about a change to a rule, if it has to wait for a yes.
struct Question {
    /// What the yes runs.
    command: Command,
    subject: Json,
    summary: Summary,
}

/// Checks the sender's rights over all that `rules` may switch. `None` if the change may go ahead now.
fn ask_if_in_words(
    executor: &Executor,
    context: &RequestContext,
    rules: &[&RuleProposal],
    question: Question,
) -> Result<Option<Response>, Error> {
    let mut needs_code = false;
    for rule in rules {
        let mut outputs = rule.outputs.clone();
        routines::add_outputs_of(executor, context, &rule.routines, &mut outputs)?;
        let automating = Automating {
            activity: Activity::ChangeRules,
            switches: rule.switches,
            sets_outputs: rule.switches,
            outputs: &outputs,
        };
        let coded_output = access::check_automation(executor, context, &automating)?;
        needs_code |= coded_output.is_some();
        if rule.starts && !context.is_in_words() {
            access::refuse_without_code(context, coded_output)?;
        }
    }
    if !context.is_in_words() {
        return Ok(None);
    }
    let proposal = Proposal {
        subject: Subject::new("rule", question.subject, None),
        needs_code,
        ..Proposal::new(question.command, question.summary)
    };
    questions::ask(executor, context, proposal).map(Some)
}
