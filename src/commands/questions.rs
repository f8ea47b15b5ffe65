//! Leaving a command to wait for a yes.

use serde_json::Value as Json;

use super::Command;
use super::approvals::{Agreement, Approvals, Pending};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::receipt::{Action, ActionStatus, Subject};
use super::response::Response;
use crate::base::clock::Timestamp;
use crate::base::text::random_id;
use crate::events::Bus;
use crate::messages::approvals::{self, ApprovalProblem, Question, Summary};
use crate::messages::{Bilingual, Words};
use crate::policy::{AskedBy, Role};

/// What a person is asked to agree to.
pub struct Proposal {
    /// A yes runs exactly this, and never asks a model again.
    pub command: Command,
    pub subject: Subject,
    pub summary: Summary,
    /// Only the owner's yes counts.
    pub is_for_owner: bool,
    /// A yes counts only with a one-time code.
    pub needs_code: bool,
    /// For an output: the rules and the hold that the summary names. Such a summary is all our own words.
    pub agreement: Option<Agreement>,
}

impl Proposal {
    /// One that the sender's own yes settles. Its subject is the command's tool and its arguments.
    pub fn new(command: Command, summary: Summary) -> Self {
        let tool = command.spec().tool_name.unwrap_or_default();
        Self {
            subject: Subject::new(tool, Json::Object(command.arguments()), None),
            command,
            summary,
            is_for_owner: false,
            needs_code: false,
            agreement: None,
        }
    }
}

/// The result of a handler whose command has to wait.
pub fn ask(
    executor: &Executor,
    context: &RequestContext,
    proposal: Proposal,
) -> Result<Response, Error> {
    let parts = &executor.parts;
    raise(&parts.approvals, &parts.bus, context, proposal).map(Response::Action)
}

/// For a command that steers later turns, like saving a note. It waits for a yes if a model asks for it after reading
/// untrusted content, or on a guess. `None` if it may go ahead now.
pub fn ask_if_dictated(
    executor: &Executor,
    context: &RequestContext,
    command: &Command,
    summary: Summary,
) -> Result<Option<Response>, Error> {
    if !context.may_be_dictated() && context.asked_by != crate::policy::AskedBy::Guess {
        return Ok(None);
    }
    if command.to_json().to_string().len() > approvals::LONGEST_SHOWN {
        return Err(ApprovalProblem::TooLong(summary.title()).into());
    }
    ask(executor, context, Proposal::new(command.clone(), summary)).map(Some)
}

/// Stores the request, and returns the action whose text is the question.
pub fn raise(
    approvals: &Approvals,
    bus: &Bus,
    context: &RequestContext,
    proposal: Proposal,
) -> Result<Action, Error> {
    let Proposal {
        command,
        subject,
        summary,
        is_for_owner,
        needs_code,
        agreement,
    } = proposal;
    let is_by_model = context.call.is_some();
    let is_same = |earlier: &&Action| earlier.subject == subject && earlier.request_id().is_some();
    if let Some(earlier) = context.actions().find(is_same).filter(|_| is_by_model) {
        return Err(Error::Repeated(earlier.text.english.clone()));
    }
    let sender = &context.sender;
    let id = random_id(5);
    let untrusted_source = context
        .untrusted_source
        .clone()
        .filter(|_| agreement.is_none());
    // Later replies are saved as trusted, so they must not repeat what a web page has dictated.
    let title = if untrusted_source.is_some() {
        Bilingual::new(&|| approvals::request_by_id(&id))
    } else {
        summary.title()
    };
    let shown = Bilingual::of(&summary);
    let pending = Pending {
        title: title.english,
        translated_title: title.translated,
        text: shown.english,
        translated_text: shown.translated,
        id,
        command,
        asker: sender.clone(),
        is_for_owner,
        needs_code,
        was_exact: context.asked_by == AskedBy::Command,
        untrusted_source,
        agreement,
        asked: Timestamp::now(),
        is_topical: true,
    };
    let question = Question {
        id: &pending.id,
        summary: &summary,
        // An MCP client is another program's model, which has no way to give a yes.
        is_for_another: is_for_owner && sender.role != Role::Owner || sender.channel() == "mcp",
        needs_code,
        timeout: approvals.timeout(),
        untrusted_source: context.untrusted_source.as_deref().filter(|_| is_by_model),
    };
    let text = Bilingual::of(&question);
    let notice = question
        .is_for_another
        .then(|| approvals::asked_for(&text.words(), &sender.conversation));
    let status = ActionStatus::Pending {
        id: pending.id.clone(),
        summary: pending.text.clone(),
    };
    approvals.add(pending, &context.waiting_requests());
    if let Some(text) = notice {
        bus.notice(text);
    }
    Ok(Action {
        subject,
        status,
        text,
    })
}
