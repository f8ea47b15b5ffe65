//! Adding, listing, removing and testing rules. A change that is asked for in words is read back, and waits for a yes.

use std::time::Duration;

use serde_json::json;

use super::Command;
use super::access::{self, Automating};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::receipt::Subject;
use super::response::{Report, Response};
use crate::automation::rules::{RuleAdded, RuleList, RuleProposal, RuleRemoved, RuleReplay};
use crate::messages::Words;
use crate::messages::approvals::Summary;
use crate::policy::Activity;

const A_DAY: Duration = Duration::from_secs(86_400);

impl Report for RuleAdded {}
impl Report for RuleList {}
impl Report for RuleRemoved {}
impl Report for RuleReplay {}

pub fn add(executor: &Executor, context: &RequestContext, text: &str) -> Result<Response, Error> {
    let rules = &executor.parts.rules;
    let rule = rules
        .propose(text, &context.sender)
        .map_err(Error::unreadable)?;
    let coded_output = check_rights(executor, context, &rule)?;
    if context.is_in_words() {
        let proposal = Proposal {
            subject: Subject::new("rule", json!({"add": rule.text}), None),
            needs_code: coded_output.is_some(),
            ..Proposal::new(
                Command::AddRule {
                    text: rule.text.clone(),
                },
                Summary::new_rule(&rule.words()),
            )
        };
        return questions::ask(executor, context, proposal);
    }
    access::refuse_without_code(context, coded_output)?;
    Ok(Response::report(rules.add(text, &context.sender)?))
}

pub fn remove(executor: &Executor, context: &RequestContext, id: &str) -> Result<Response, Error> {
    let (rules, id) = (&executor.parts.rules, id.trim());
    let rule = rules.propose_removal(id, &context.sender)?;
    let coded_output = check_rights(executor, context, &rule)?;
    if context.is_in_words() {
        let proposal = Proposal {
            subject: Subject::new("rule", json!({"remove": id}), None),
            needs_code: coded_output.is_some(),
            ..Proposal::new(
                Command::RemoveRule { id: id.into() },
                Summary::removing_rule(id, &rule.words()),
            )
        };
        return questions::ask(executor, context, proposal);
    }
    Ok(Response::report(rules.remove(id, &context.sender)?))
}

pub fn list(executor: &Executor) -> Result<Response, Error> {
    Ok(Response::report(executor.parts.rules.list()?))
}

pub fn test(executor: &Executor, rule: &str, since: Option<Duration>) -> Result<Response, Error> {
    let parts = &executor.parts;
    Ok(Response::report(parts.rules.test(
        rule,
        since.unwrap_or(A_DAY),
        &parts.history,
    )?))
}

/// See [`access::check_automation`].
fn check_rights(
    executor: &Executor,
    context: &RequestContext,
    rule: &RuleProposal,
) -> Result<Option<String>, Error> {
    let automating = Automating {
        activity: Activity::ChangeRules,
        switches: rule.switches,
        sets_outputs: rule.switches,
        outputs: &rule.outputs,
    };
    Ok(access::check_automation(executor, context, &automating)?)
}
