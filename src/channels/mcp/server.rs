//! The protocol on standard input and output.

use std::io::{self, Write, stdin, stdout};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};

use serde_json::{Value as Json, json};

use super::tools;
use crate::base::message::{Arguments, Outcome};
use crate::base::sync::spawn;
use crate::base::text::{MAX_MESSAGE, json_text, quoted};
use crate::commands::Urgency;
use crate::net::mcp::{
    CURRENT, Line, OLDER, UNKNOWN_METHOD, UNSUPPORTED_VERSION, VERSION_KEY, error, identity,
    read_line, response,
};

const NOT_JSON: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;
/// From the range that JSON-RPC leaves to the server.
const BUSY: i64 = -32000;
const MOST_WAITING: usize = 256;
const INSTRUCTIONS: &str = "These are real devices on a Pinward board. Start with device_list. A refusal comes from a \
                            limit that protects them: report it, and do not work around it.";

/// Has the process that owns the hardware run a tool with these arguments, and waits for the outcome.
type RunTool = dyn Fn(String, Arguments) -> Outcome + Send + Sync;

/// The lines that have been read and wait for their answer. `None` ends the server.
pub struct Inbox {
    sender: SyncSender<Option<Line>>,
    lines: Receiver<Option<Line>>,
}

impl Default for Inbox {
    fn default() -> Self {
        let (sender, lines) = sync_channel(MOST_WAITING);
        Self { sender, lines }
    }
}

impl Inbox {
    /// What to call to end the server, after a signal.
    pub fn closer(&self) -> impl FnOnce() + Send + 'static {
        let sender = self.sender.clone();
        move || drop(sender.send(None))
    }
}

/// Serves until the input ends, or the inbox is closed.
pub fn serve(Inbox { sender, lines }: Inbox, run: Arc<RunTool>) -> io::Result<()> {
    let run_stop = run.clone();
    spawn("input", move || {
        while let Ok(Some(line)) = read_line(&mut stdin().lock(), MAX_MESSAGE) {
            // A stop waits behind nothing. The rest is queued as text, which is far smaller than its parsed form.
            let message = parse(&line).unwrap_or_default();
            if is_stop(&message) {
                say(answer(&*run_stop, &message));
            } else if let Err(TrySendError::Full(_)) = sender.try_send(Some(line)) {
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
        let _ = sender.send(None);
    })?;
    // One at a time, so that "on" and then "off" cannot change places.
    for line in lines.iter().map_while(|line| line) {
        if !say(parse(&line).map_or_else(|refusal| refusal, |message| answer(&*run, &message))) {
            break;
        }
    }
    Ok(())
}

fn is_stop(message: &Json) -> bool {
    let row = message["params"]["name"].as_str().and_then(tools::find);
    message["method"] == "tools/call"
        && row.is_some_and(|row| row.urgency == Urgency::EmergencyStop)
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
fn answer(run: &RunTool, message: &Json) -> Option<Json> {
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
        "tools/list" => Ok(json!({"tools": tools::definitions()})),
        "tools/call" => call(run, params),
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

fn call(run: &RunTool, params: &Json) -> Result<Json, Json> {
    let tool = json_text(&params["name"]);
    if tools::find(&tool).is_none() {
        return Err(error(
            INVALID_PARAMS,
            &format!("there is no tool {}; see tools/list", quoted(&tool)),
        ));
    }
    let arguments = match &params["arguments"] {
        Json::Object(arguments) => arguments.clone(),
        Json::Null => Arguments::new(),
        _ => return Err(error(INVALID_PARAMS, "arguments must be an object")),
    };
    let Outcome { ok, text, json } = run(tool, arguments);
    Ok(
        json!({"content": [{"type": "text", "text": text}], "structuredContent": json, "isError": !ok}),
    )
}
