//! Idempotency keys. A client that got no answer sends its request again, and a feeder must not feed twice.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Asked, Call, NAME, Page};
use crate::agent::{Claim, SetRequest, fingerprint};
use crate::base::duration;
use crate::base::text::json_text;
use crate::policy::audit::Kind;

const LONGEST_NAME: usize = 128;
pub const AT_WORK: &str = "the first request with this key is still at work; ask again shortly";
pub const REUSED: &str = "this idempotency key was used for another request within ten minutes, so this one was not \
                          run; send it with a new key";

/// Checks a name that a client chose, and that we will store.
pub fn short(name: Option<String>, what: &str) -> Result<Option<String>, Page> {
    match name.filter(|name| !name.is_empty()) {
        Some(name) if name.len() > LONGEST_NAME || name.contains(char::is_control) => {
            Err(Page::error(
                400,
                format!("the {what} must be one line of at most {LONGEST_NAME} bytes"),
            ))
        }
        name => Ok(name),
    }
}

/// The header's, or else the one `in_body`. A header that cannot be read is refused, as its sender relies on it.
pub fn key(call: &Call, in_body: Option<String>) -> Result<Option<String>, Page> {
    let name = ["idempotency-key", "x-idempotency-key"]
        .into_iter()
        .find(|name| call.has_header(name));
    let unreadable = || Page::error(400, "the idempotency key must be given once, as text");
    let header = name
        .map(|name| call.header(name).map(String::from).ok_or_else(unreadable))
        .transpose()?;
    short(header.or(in_body), "idempotency key")
}

/// What a change asks for, however its JSON is laid out.
fn content(call: &Call) -> Json {
    let Ok(fields) = call.json() else {
        return String::from_utf8_lossy(&call.body).into();
    };
    let normal = |(name, value): (&String, &Json)| {
        let value = match name.as_str() {
            // A one-time code has few enough digits to be worked out from a stored fingerprint.
            "code" => return None,
            _ if value.is_null() => return None,
            "value" => json_text(value).to_lowercase().into(),
            "for" => duration::from_json(value).map_or_else(|_| value.clone(), duration::to_json),
            _ => value.clone(),
        };
        Some((name.clone(), value))
    };
    fields.iter().filter_map(normal).collect()
}

/// Whether it only puts a device into its safe state.
fn makes_safe(asked: &Asked, content: &Json) -> bool {
    let wish = SetRequest {
        device: &asked.id,
        value: content["value"].as_str().unwrap_or_default(),
        hold: duration::from_json(&content["for"]).ok(),
    };
    asked.call.matches("/api/devices/{id}").is_some()
        && asked.services().agent.is_towards_safety(wish)
}

/// Runs a change of the API, unless its token has sent the same key to the same route before.
pub fn change(asked: &Asked, run: fn(&Asked) -> Result<Page, Page>) -> Result<Page, Page> {
    let Some(key) = key(&asked.call, None)? else {
        return run(asked);
    };
    let mut key = format!(
        "{NAME}-api/{}/{} {} {key}",
        asked.token.id, asked.call.method, asked.call.path
    );
    let (answers, content) = (&asked.services().answers, content(&asked.call));
    let Ok(claim) = answers.claim_or_rekey(&mut key, &fingerprint(&content), false, &|| {
        makes_safe(asked, &content)
    }) else {
        asked.sender.audit(Kind::Refusal, REUSED);
        return Err(Page::error(422, REUSED));
    };
    match claim {
        Claim::New => {
            let page = run(asked).unwrap_or_else(|refusal| refusal);
            let body: Json = serde_json::from_slice(page.bytes()).unwrap_or_default();
            answers.settle(&key, &json!({"status": page.status, "body": body}));
            Ok(page)
        }
        Claim::InProgress => Err(Page::error(409, AT_WORK).retry_after(Duration::from_secs(1))),
        Claim::Answered(first) => Ok(match first["status"].as_u64() {
            Some(status) => Page::json(status as u16, &first["body"]),
            // The daemon died before it answered, and this says so.
            None => Page::json(422, &first),
        }),
    }
}
