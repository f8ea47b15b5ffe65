//! Signal, through the HTTP daemon of signal-cli, which holds the keys: JSON-RPC out, and an event stream in.
//! A message can be edited only ten times, so there are no drafts.

mod decode;
#[cfg(test)]
mod fuzz;

use std::io::BufRead;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use super::api::{self, id, list, text};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::base::json::parse_json;
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::messages::chat::AttachmentProblem;
use crate::net::address::escape;
use crate::net::client::{Body, Client};
use crate::net::http::{HttpError, Server};
use crate::net::sse;
use decode::decode;

pub const SERVICE: ChatService = ChatService {
    name: "signal",
    keys: &["account", "url", "ca_file"],
    user,
    max_age: MAX_AGE,
    open,
};

/// The stream has a sign of life every 15 s, and on a small board signal-cli can take long over a first message.
const SILENCE: Duration = Duration::from_secs(60);
const RATE_PAUSE_S: f64 = 60.0;

struct Signal {
    account: String,
    client: Client,
    listener: Client,
}

fn is_number(id: &str) -> bool {
    id.strip_prefix('+').is_some_and(|digits| {
        (5..=15).contains(&digits.len()) && digits.bytes().all(|c| c.is_ascii_digit())
    })
}

fn user(id: &str) -> Result<String, String> {
    let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.bytes().all(|c| c == b'-' || c.is_ascii_hexdigit());
    if !is_number(id) && !is_uuid {
        return Err("is no number like \"+15555550123\" and no UUID; write to the bot, and the daemon's log gives yours".into());
    }
    Ok(id.to_ascii_lowercase())
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let mut server = Server {
        timeout: SILENCE,
        ..api::server(keys, home, Some("http://127.0.0.1:8080"))?
    };
    let root = server
        .address
        .path
        .split("/api/v1")
        .next()
        .unwrap_or_default();
    server.address.path = format!("{root}/api/v1");
    let account = keys
        .text("account")?
        .map(str::trim)
        .filter(|account| is_number(account))
        .ok_or_else(|| {
            keys.error(
                "account",
                "must be the number that signal-cli is registered with, like \"+15555550100\"",
            )
        })?;
    Ok(Box::new(Signal {
        account: account.into(),
        client: Client::new(server.clone()),
        listener: Client::new(server),
    }))
}

fn connection_error(error: HttpError) -> ChatError {
    match error {
        HttpError::Unreachable(why) => ChatError::Temporary(format!(
            "signal-cli cannot be reached ({why}); start `signal-cli daemon --http`, or check url"
        )),
        other => other.into(),
    }
}

/// The result of a JSON-RPC call, or its error. Some versions of signal-cli report success for a message that reached
/// nobody, so the result for each recipient is looked at too.
fn read_result(mut answer: Json) -> Result<Json, ChatError> {
    let error = &answer["error"];
    let attempts = list(if error.is_null() {
        &answer["result"]["results"]
    } else {
        &error["data"]["response"]["results"]
    });
    let with = |kind: &str| attempts.iter().find(|attempt| attempt["type"] == kind);
    // One success is enough. If the message were sent again, part of a group would get it twice.
    if with("SUCCESS").is_some() || error.is_null() && attempts.is_empty() {
        return Ok(answer.get_mut("result").map(Json::take).unwrap_or_default());
    }
    let (code, limited) = (error["code"].as_i64(), with("RATE_LIMIT_FAILURE"));
    let reason = attempts
        .first()
        .map_or(&error["message"], |attempt| &attempt["type"]);
    let reason = format!("signal-cli says {}", api::loggable(text(reason)));
    Err(if limited.is_some() || code == Some(-5) {
        let wait = limited
            .and_then(|attempt| attempt["retryAfterSeconds"].as_f64())
            .unwrap_or(RATE_PAUSE_S);
        ChatError::RetryAfter(
            api::seconds(wait),
            format!("the rate limit was reached ({reason})"),
        )
    } else if with("IDENTITY_FAILURE").is_some() || code == Some(-4) {
        ChatError::Refused(
            "their safety number has changed; check it, and run `signal-cli trust`".into(),
        )
    } else if code == Some(-32602) {
        ChatError::Temporary(format!("{reason}; check account"))
    } else if with("NETWORK_FAILURE").is_some()
        || attempts.is_empty() && matches!(code, Some(-3 | -32603))
    {
        ChatError::Temporary(reason)
    } else {
        ChatError::Refused(reason)
    })
}

impl Signal {
    fn call(&self, method: &str, mut params: Json) -> Result<Json, ChatError> {
        params["account"] = self.account.as_str().into();
        let mut request = json!({"jsonrpc": "2.0", "id": "pinward", "method": method});
        request["params"] = params;
        // signal-cli compares the content type as a whole, and would refuse one with a charset.
        let body = Body {
            kind: "application/json".into(),
            bytes: request.to_string().into(),
        };
        let answer = self
            .client
            .call("POST", "/rpc", &[], &body)
            .map_err(connection_error)?;
        match answer.json() {
            body if body.get("result").or(body.get("error")).is_some() && answer.status == 200 => {
                read_result(body)
            }
            _ => Err(ChatError::Temporary(format!(
                "that is not signal-cli (HTTP {}); check url",
                answer.status
            ))),
        }
    }

    fn call_in_chat(
        &self,
        to: &ChatLocation,
        method: &str,
        mut params: Json,
    ) -> Result<String, ChatError> {
        match user(&to.chat) {
            Ok(person) => params["recipient"] = json!([person]),
            Err(_) => params["groupId"] = to.chat.as_str().into(),
        }
        Ok(id(&self.call(method, params)?["timestamp"]).unwrap_or_default())
    }

    /// Checks that signal-cli has the account, by a call that needs no network, and returns its number.
    fn identify(&self) -> Result<String, ChatError> {
        self.call("listGroups", json!({}))
            .map(|_| self.account.clone())
    }

    /// Delivers until the stream ends, and returns its HTTP status. With `is_shared` it asks for the stream of all accounts.
    fn follow(&self, inbox: &ChatInbox, is_shared: bool) -> Result<u16, ChatError> {
        let path = if is_shared {
            "/events".into()
        } else {
            format!("/events?account={}", escape(&self.account))
        };
        let mut read = |stream: &mut dyn BufRead| {
            inbox.connected();
            while let Some(data) = sse::next_data(stream)? {
                let event = parse_json(data.as_bytes()).unwrap_or_default();
                match event["account"]
                    .as_str()
                    .filter(|account| *account != self.account)
                {
                    None => {
                        let message = decode(
                            &event["envelope"],
                            &self.account,
                            &|id| inbox.admits(id),
                            &self.client,
                        );
                        if let Some(message) = message {
                            inbox.deliver(message);
                        }
                    }
                    Some(_) if is_shared => {}
                    Some(other) => log::warn!(
                        "signal: ignored a message to {}; correct account",
                        quoted(other)
                    ),
                }
            }
            Ok(())
        };
        self.listener
            .stream(&path, inbox.closing(), &mut read)
            .map_err(connection_error)
    }
}

impl Adapter for Signal {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // Signal turns a longer text into an attachment.
            longest: 2000,
            width: char::len_utf8,
            typing: Some(Duration::from_secs(10)),
            // A file is in memory several times over, as Base64 and as JSON.
            largest_file: 10_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let mut status = self.follow(inbox, false)?;
        // signal-cli did not find the account that the query names. If a call shows that it does have the account, the
        // stream of all accounts is used. Otherwise that call says what is wrong.
        if status == 400 {
            self.identify().map_err(api::retry_refusal)?;
            status = self.follow(inbox, true)?;
        }
        Err(ChatError::Temporary(match status {
            200 => "signal-cli closed the connection".into(),
            _ => format!("that is not signal-cli (HTTP {status}); check url"),
        }))
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(self.identify())
    }

    fn send(&self, to: &ChatLocation, text: &str, _: Option<&str>) -> Result<String, ChatError> {
        self.call_in_chat(to, "send", json!({"message": text}))
    }

    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        self.call_in_chat(at, "sendTyping", json!({})).map(drop)
    }

    /// The file goes as a data URI and not as a path, since signal-cli may be another user's, or on another machine.
    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let mime = file.mime.split(';').next().unwrap_or_default();
        let name = file.name.replace([';', ','], "_");
        let uri = format!(
            "data:{mime};filename={name};base64,{}",
            STANDARD.encode(&file.content)
        );
        self.call_in_chat(to, "send", json!({"attachments": [uri]}))
            .map(drop)
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        let file = self.call("getAttachment", json!({"id": attachment.handle}))?;
        let content = file["data"]
            .as_str()
            .and_then(|data| STANDARD.decode(data).ok());
        content.ok_or(AttachmentProblem::NotHandedOverBySignal.into())
    }
}
