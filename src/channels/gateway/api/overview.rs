//! `/api/state`: all that a page shows at a glance. It touches no disk, bus or network.

use serde_json::{Value as Json, json};

use super::present;
use crate::base::duration;
use crate::channels::gateway::caller::Caller;
use crate::channels::gateway::response::WebResponse;
use crate::commands::{Command, Pending, Readings, RequestContext, Response};
use crate::messages::ToJson;
use crate::policy::Role;

/// `None` if the gateway's bot may not read devices. The page then has no such part, which is no refusal to be audited.
pub fn readings(caller: &Caller) -> Option<Readings> {
    let executor = &caller.state.services.executor;
    let mut context = RequestContext::for_command(caller.sender(None));
    let command = Command::GetAll { cached: true };
    executor.authorise(&context, command.spec()).ok()?;
    match executor.execute(&mut context, &command) {
        Ok(Response::Readings(readings)) => Some(readings),
        _ => None,
    }
}

pub fn show(caller: &Caller) -> WebResponse {
    let (services, token) = (&caller.state.services, &caller.token);
    let may_answer = |pending: &&Pending| {
        token.role == Role::Owner || !pending.is_for_owner && token.is_behind(&pending.asker)
    };
    let describe = |pending: &Pending| {
        json!({
            "id": pending.id,
            "text": pending.text,
            "action": pending.action_json(),
            "asker": pending.asker.conversation,
            "needs_code": pending.needs_code,
            "remaining_s": duration::to_json(services.approvals.time_left(pending)),
        })
    };
    let state = json!({
        "node": services.node,
        "you": token.to_json(),
        "devices": readings(caller).map_or(json!([]), |readings| present::devices(&readings)),
        "estop": services.gate.is_stopped(),
        "resume_needs_code": services.policy.otp.guards_resume(),
        "pending": services.approvals.waiting().iter().filter(may_answer).map(describe).collect::<Json>(),
        "alerts": services.bus.alerts().iter().map(|(alert, _)| alert.to_json()).collect::<Json>(),
    });
    WebResponse::json(200, &state)
}
