//! `pinward mcp`: a server on standard input and output. Each call goes to whichever process owns the hardware.

use std::io::{Write, stderr, stdin, stdout};
use std::sync::Arc;
use std::sync::mpsc::{TrySendError, channel, sync_channel};

use serde_json::{Value as Json, json};

use super::host::Host;
use super::settings::CONFIG;
use super::{Command, Failure, Link};
use crate::base::message::{Outcome, Update};
use crate::base::sync::{lock, spawn};
use crate::base::text::{MAX_MESSAGE, json_text, quoted};
use crate::config::{Document, Home};
use crate::net::mcp::{
    CURRENT, Line, OLDER, UNKNOWN_METHOD, UNSUPPORTED_VERSION, VERSION_KEY, error, identity,
    read_line, response,
};
use crate::policy::audit::Kind;
use crate::policy::{Role, Sender};
use crate::tools::mcp::devices::{self, LIST, STOP};

const NOT_JSON: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;
/// From the range that JSON-RPC leaves to the server.
const BUSY: i64 = -32000;
const MOST_WAITING: usize = 256;
const INSTRUCTIONS: &str = "These are real devices on a Pinward board. Start with device_list. A refusal comes from a \
                            limit that protects them: report it, and do not work around it.";

/// Until the input ends, or a signal comes.
pub fn serve(home: &Home) -> Result<(), Failure> {
    let (link, (arrive, lines)) = (Link::new(home), sync_channel(MOST_WAITING));
    let (end, for_stops) = (arrive.clone(), link.clone());
    link.on_closing(move || drop(end.send(None)));
    spawn("input", move || {
        while let Ok(Some(line)) = read_line(&mut stdin().lock(), MAX_MESSAGE) {
            // A stop waits behind nothing. The rest is kept as text, which is far smaller.
            let message = parse(&line).unwrap_or_default();
            if message["method"] == "tools/call" && message["params"]["name"] == STOP {
                say(answer(&for_stops, &message));
            } else if let Err(TrySendError::Full(_)) = arrive.try_send(Some(line)) {
                let busy = error(
                    BUSY,
                    "Pinward is busy with earlier requests; send this again later",
                );
                say(message
                    .get("method")
                    .and(message.get("id"))
                    .map(|id| response(id, Err(busy))));
            }
        }
        let _ = arrive.send(None);
    })?;
    // One at a time, so that "on" and then "off" cannot change places.
    for line in lines.iter().map_while(|line| line) {
        if !say(parse(&line).map_or_else(|refusal| refusal, |message| answer(&link, &message))) {
            break;
        }
    }
    link.close(|notice| drop(writeln!(stderr(), "{notice}")));
    Ok(())
}

/// An error is the answer, if there is one.
fn parse(line: &Line) -> Result<Json, Option<Json>> {
    let failure = |code, message| Some(response(&Json::Null, Err(error(code, message))));
    match line {
        Line::TooLong(_) => Err(failure(
            INVALID_REQUEST,
            "the message is over the limit of 64 KiB",
        )),
        Line::Whole(line) if line.trim_ascii().is_empty() => Err(None),
        Line::Whole(line) => serde_json::from_slice(line).map_err(|_| {
            failure(
                NOT_JSON,
                "this is not JSON; send one JSON-RPC message on each line",
            )
        }),
    }
}

/// False once the client has gone.
fn say(answer: Option<Json>) -> bool {
    answer.is_none_or(|answer| writeln!(stdout(), "{answer}").is_ok())
}

/// `None` for a notification, which is never acted on.
fn answer(link: &Arc<Link>, message: &Json) -> Option<Json> {
    let (id, params) = (&message["id"], &message["params"]);
    let Some(method) = message["method"].as_str() else {
        let is_response = message.get("result").or(message.get("error")).is_some();
        return (!is_response).then(|| {
            response(
                id,
                Err(error(INVALID_REQUEST, "send one request, with a method")),
            )
        });
    };
    let (asked, versions) = (
        &params["_meta"][VERSION_KEY],
        [&[CURRENT], OLDER.as_slice()].concat(),
    );
    let result = match method {
        _ if id.is_null() => return None,
        _ if !asked.is_null() && versions.iter().all(|version| asked != version) => Err(json!({
            "code": UNSUPPORTED_VERSION,
            "message": "Unsupported protocol version",
            "data": {"supported": versions, "requested": asked},
        })),
        "server/discover" => Ok(
            json!({"supportedVersions": versions, "capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}),
        ),
        "initialize" => Ok(json!({
            "protocolVersion": OLDER.iter().find(|version| params["protocolVersion"] == **version).or(OLDER.first()),
            "capabilities": {"tools": {}},
            "serverInfo": identity(),
            "instructions": INSTRUCTIONS,
        })),
        "ping" => Ok(json!({})),
        "tools/list" => Ok(json!({"tools": devices::definitions()})),
        "tools/call" => call(link, params),
        _ => Err(error(
            UNKNOWN_METHOD,
            &format!(
                "there is no method {}; Pinward has only tools",
                quoted(method)
            ),
        )),
    };
    let is_current = asked == CURRENT || method == "server/discover";
    let complete = |mut result: Json| {
        if is_current {
            result["resultType"] = "complete".into();
            result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": identity()});
        }
        if is_current && matches!(method, "server/discover" | "tools/list") {
            (result["ttlMs"], result["cacheScope"]) = (3_600_000.into(), "public".into());
        }
        result
    };
    Some(response(id, result.map(complete)))
}

fn call(link: &Arc<Link>, params: &Json) -> Result<Json, Json> {
    let (tool, arguments) = (json_text(&params["name"]), &params["arguments"]);
    if !devices::definitions()
        .as_array()
        .into_iter()
        .flatten()
        .any(|known| known["name"] == tool)
    {
        return Err(error(
            INVALID_PARAMS,
            &format!("there is no tool {}; see tools/list", quoted(&tool)),
        ));
    }
    if !arguments.is_object() && !arguments.is_null() {
        return Err(error(INVALID_PARAMS, "arguments must be an object"));
    }
    let (command, (done, updates)) = (
        Command::Mcp {
            is_stop: tool == STOP,
            call: params.to_string(),
        },
        channel(),
    );
    link.send(command, Box::new(move |update| drop(done.send(update))));
    let outcome = updates.iter().find_map(|update| {
        if let Update::Done(outcome) = update {
            Some(outcome)
        } else {
            None
        }
    });
    let Outcome { ok, text, json } =
        outcome.unwrap_or_else(|| Outcome::failed("it was not run; try again"));
    Ok(
        json!({"content": [{"type": "text", "text": text}], "structuredContent": json, "isError": !ok}),
    )
}

/// Runs [`Command::Mcp`] in the process that owns the hardware.
pub(super) fn run(host: &Host, call: &str) -> Outcome {
    let (call, agent): (Json, _) = (serde_json::from_str(call).unwrap_or_default(), &host.agent);
    let name = call["name"].as_str().unwrap_or_default();
    // A stop may not wait for a reload. During one it is a member's.
    let config = if name == STOP {
        host.reloading.try_lock().ok()
    } else {
        Some(lock(&host.reloading))
    };
    let config = Document::from_json(
        CONFIG,
        &json!({"mcp": config.and_then(|it| it.get("mcp").cloned()).unwrap_or(json!({}))}),
    );
    let sender =
        devices::sender(&config.root()).unwrap_or_else(|_| Sender::new("mcp", None, Role::Guest));
    let mut outcome = match name {
        LIST => devices::list(&agent.controls),
        STOP => {
            if let Err(reason) = sender.require(Role::Member, "use the emergency stop") {
                sender.audit(Kind::Refusal, &reason);
                return Outcome::failed(reason);
            }
            agent.emergency_stop("an MCP client");
            agent.after_emergency_stop()
        }
        _ => devices::call(
            &agent.controls,
            sender,
            name,
            &call["arguments"].as_object().cloned().unwrap_or_default(),
        ),
    };
    // A desktop application may start us with another home than its user expects.
    outcome
        .text
        .extend(host.notice().map(|notice| format!("\n{notice}")));
    outcome
}
