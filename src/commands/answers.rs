//! A yes or a no to a command that waits.

use serde_json::Value as Json;

use super::Command;
use super::approvals::Pending;
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::receipt::Receipt;
use super::reply::Reply;
use super::response::Response;
use super::spec::Audit;
use super::tool_calls::audit_of_tool;
use crate::events::{Event, News};
use crate::messages::approvals::{self, ApprovalProblem};
use crate::messages::{self, Bilingual, Words};
use crate::policy::audit::Kind;
use crate::policy::{Activity, AskedBy, Role};

/// A person's answer, and the one-time code that came with it.
#[derive(Clone, Copy)]
struct Verdict<'a> {
    approve: bool,
    code: Option<&'a str>,
}

pub fn by_id(
    executor: &Executor,
    context: &mut RequestContext,
    id: &str,
    approve: bool,
    code: Option<&str>,
) -> Result<Response, Error> {
    let parts = &executor.parts;
    let pending = parts.approvals.take(&context.sender, id)?;
    let all_done = settle(executor, context, &pending, Verdict { approve, code });
    if parts.approvals.any(&|waiting| waiting.id == pending.id) {
        return Ok(Response::Receipts { all_done });
    }
    // The answer has come from outside the asker's turn, so the asker and their model would not hear of it.
    let asker = &pending.asker.conversation;
    let text = Reply::of(context.receipts.clone()).for_history();
    if !matches!(pending.command, Command::Set { .. }) {
        executor.agent()?.record_answer(asker, id, context, &text);
    }
    if *asker != context.sender.conversation {
        let report = Bilingual::new(&|| approvals::answered_by_owner(&pending.id, &text));
        parts.bus.emit(Event::Report {
            to: asker.clone(),
            news: News::Text(report.for_reader().into()),
            alerted: false,
        });
    }
    Ok(Response::Receipts { all_done })
}

/// It leaves no receipt if nothing was waiting.
pub fn latest(
    executor: &Executor,
    context: &mut RequestContext,
    approve: bool,
    code: Option<&str>,
) -> Result<Response, Error> {
    let approvals = &executor.parts.approvals;
    let mut all_done = true;
    for pending in approvals.take_topical(&context.sender) {
        all_done &= match approvals.check_in_time(&pending) {
            Ok(()) => settle(executor, context, &pending, Verdict { approve, code }),
            Err(expired) => {
                context.failed(Bilingual::of(&expired));
                false
            }
        };
    }
    Ok(Response::Receipts { all_done })
}

pub fn call_tool(
    executor: &Executor,
    context: &mut RequestContext,
    tool: &str,
    arguments: &Json,
) -> Result<Response, Error> {
    // Only a yes leads here. A model's own calls go through `Executor::call_tool`.
    let arguments = arguments
        .as_object()
        .filter(|_| context.asked_by == AskedBy::Confirmation);
    let arguments = arguments.ok_or_else(|| ApprovalProblem::NoSuchRequest(tool.into()))?;
    let all_done = executor.agent()?.call_agreed_tool(context, tool, arguments);
    Ok(Response::Receipts { all_done })
}

/// Carries out or drops a request, and returns whether that went as the person meant it to.
fn settle(
    executor: &Executor,
    context: &mut RequestContext,
    pending: &Pending,
    verdict: Verdict,
) -> bool {
    let audit = match &pending.command {
        Command::CallTool { tool, .. } => audit_of_tool(tool),
        command => command.spec().audit,
    };
    let shown = match audit {
        Audit::ChangeToNotes => messages::memory::A_CHANGE_TO_NOTES,
        _ => &pending.text,
    };
    let entry = approvals::audit_entry(&pending.id, &pending.asker.conversation, shown);
    if !verdict.approve {
        context.sender.audit(Kind::Denial, &entry);
        context.remark(Bilingual::new(&|| {
            approvals::denied(&pending.title().words())
        }));
        return true;
    }
    if let Err(error) = check_approver(executor, context, pending, verdict.code) {
        executor.parts.approvals.put_back(pending);
        context.failed(Bilingual::new(&|| {
            approvals::not_approved(&pending.title().words(), &error.words(), &pending.id)
        }));
        return false;
    }
    context.sender.audit(Kind::Approval, &entry);
    carry_out(executor, context, pending)
}

fn check_approver(
    executor: &Executor,
    context: &mut RequestContext,
    pending: &Pending,
    code: Option<&str>,
) -> Result<(), Error> {
    if pending.is_for_owner {
        context.sender.require(Role::Owner, Activity::Approve)?;
    }
    // One code serves all the requests that one answer settles.
    if pending.needs_code && !context.has_shown_code {
        let code = code.ok_or_else(|| ApprovalProblem::CodeMissing(pending.id.clone()))?;
        executor
            .parts
            .policy
            .otp
            .check(code)
            .map_err(ApprovalProblem::BadCode)?;
        context.has_shown_code = true;
    }
    Ok(())
}

/// The command runs with the rights of the one who asked, and against the limits as they stand now.
fn carry_out(executor: &Executor, context: &mut RequestContext, pending: &Pending) -> bool {
    let asked_by = if pending.was_exact {
        AskedBy::Command
    } else {
        AskedBy::Confirmation
    };
    let mut confirmed = RequestContext::new(pending.asker.clone(), context.asked_at, asked_by);
    confirmed.cancel = context.cancel.clone();
    confirmed.has_shown_code = pending.needs_code;
    confirmed.agreement = pending.agreement.clone();
    // This matters to the calls that it makes in its turn, as a sub-agent does.
    confirmed.untrusted_source = pending.untrusted_source.clone();

    // A stop interrupts it, as it does a turn.
    let running = executor
        .parts
        .turns
        .watch(&context.sender.conversation, context.cancel.clone());
    let result = executor.execute(&mut confirmed, &pending.command);
    drop(running);

    let is_done = matches!(result, Ok(ref response) if !matches!(response, Response::Receipts { all_done: false }))
        && !confirmed.receipts.iter().any(Receipt::is_failure)
        && confirmed.actions().all(|action| action.is_done());
    context.receipts.append(&mut confirmed.receipts);
    context.has_forgotten_a_note |= confirmed.has_forgotten_a_note;
    if let Some(source) = confirmed
        .untrusted_source
        .filter(|_| confirmed.untrusted_reads > 0)
    {
        context.distrust(&source);
    }
    is_done
}
