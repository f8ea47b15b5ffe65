//! Idempotency keys. A client that got no answer sends its request again, and a feeder must not feed twice.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::channels::gateway::NAME;
use crate::channels::gateway::caller::Caller;
use crate::channels::gateway::request::{KEY_AT_WORK, KEY_REUSED, WebRequest};
use crate::channels::gateway::response::{Answer, WebResponse};
use crate::channels::idempotency::{Claim, fingerprint};
use crate::commands::Command;
use crate::policy::audit::Kind;

/// What a command asks for, however the request's JSON was laid out.
fn content(command: &Command) -> Json {
    let mut arguments = command.arguments();
    // A one-time code has few enough digits to be worked out from a stored fingerprint.
    arguments.remove("code");
    if let Some(Json::String(value)) = arguments.get_mut("value") {
        *value = value.to_lowercase();
    }
    arguments.into()
}

/// Has `execute` run a change, unless its token has sent the same key to the same route before.
pub fn run(
    caller: &Caller,
    request: &WebRequest,
    command: &Command,
    execute: &mut dyn FnMut() -> Answer,
) -> Answer {
    let Some(key) = request.idempotency_key(None)? else {
        return execute();
    };
    let mut key = format!(
        "{NAME}-api/{}/{} {} {key}",
        caller.token.id, request.method, request.path
    );
    let services = &caller.state.services;
    let answers = &services.lasting.answers;
    let makes_safe = || services.executor.is_towards_safety(command);
    match answers.claim_or_rekey(
        &mut key,
        &fingerprint(&content(command)),
        false,
        &makes_safe,
    ) {
        Ok(Claim::New) => {
            let response = execute().unwrap_or_else(|refusal| refusal);
            let body: Json = serde_json::from_slice(response.bytes()).unwrap_or_default();
            answers.settle(&key, &json!({"status": response.status, "body": body}));
            Ok(response)
        }
        Ok(Claim::InProgress) => {
            Err(WebResponse::error(409, KEY_AT_WORK).retry_after(Duration::from_secs(1)))
        }
        Ok(Claim::Answered(first)) => Ok(match first["status"].as_u64() {
            Some(status) => WebResponse::json(status as u16, &first["body"]),
            // The daemon died before it answered, and this says so.
            None => WebResponse::json(422, &first),
        }),
        Err(_) => {
            caller.sender(None).audit(Kind::Refusal, KEY_REUSED);
            Err(WebResponse::error(422, KEY_REUSED))
        }
    }
}
