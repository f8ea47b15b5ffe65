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
    match is_number(id) || is_uuid {
        true => Ok(id.to_ascii_lowercase()),
        false => {
            Err("is no number like \"+15555550123\" and no UUID; write to the bot, and the daemon's log gives yours"
                .into())
        }
    }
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

fn unreachable(error: HttpError) -> ChatError {
    match error {
        HttpError::Unreachable(why) => ChatError::Temporary(format!(
            "signal-cli cannot be reached ({why}); start `signal-cli daemon --http`, or check url"
        )),
        other => other.into(),
    }
}

/// The result in an answer. Some versions call it a success that a message reached nobody.
fn outcome(mut answer: Json) -> Result<Json, ChatError> {
    let error = &answer["error"];
    let tries = list(if error.is_null() {
        &answer["result"]["results"]
    } else {
        &error["data"]["response"]["results"]
    });
    let with = |kind: &str| tries.iter().find(|attempt| attempt["type"] == kind);
    // Sent again, it would reach some of a group twice.
    if with("SUCCESS").is_some() || error.is_null() && tries.is_empty() {
        return Ok(answer.get_mut("result").map(Json::take).unwrap_or_default());
    }
    let (code, limited) = (error["code"].as_i64(), with("RATE_LIMIT_FAILURE"));
    let reason = tries
        .first()
        .map_or(&error["message"], |attempt| &attempt["type"]);
    let reason = format!("signal-cli says {}", api::reason(text(reason)));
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
        || tries.is_empty() && matches!(code, Some(-3 | -32603))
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
        // It compares the type as a whole, so a charset would be refused.
        let body = Body {
            kind: "application/json".into(),
            bytes: request.to_string().into(),
        };
        let answer = self
            .client
            .call("POST", "/rpc", &[], &body)
            .map_err(unreachable)?;
        match answer.json() {
            body if body.get("result").or(body.get("error")).is_some() && answer.status == 200 => {
                outcome(body)
            }
            _ => Err(ChatError::Temporary(format!(
                "that is not signal-cli (HTTP {}); check url",
                answer.status
            ))),
        }
    }

    fn call_for(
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

    /// It needs the account, and no network.
    fn introduce(&self) -> Result<String, ChatError> {
        self.call("listGroups", json!({}))
            .map(|_| self.account.clone())
    }

    /// Delivers until the stream ends, and returns its status. `is_shared` if it has every account's messages.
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
                        message.map(|message| inbox.deliver(message));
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
            .map_err(unreachable)
    }
}

impl Adapter for Signal {
    fn capabilities(&self) -> Capabilities {
        // A longer text becomes an attachment. A file is in memory several times over, as Base64 and as JSON.
        let (longest, largest_file, typing) = (2000, 10_000_000, Some(Duration::from_secs(10)));
        Capabilities {
            longest,
            width: char::len_utf8,
            typing,
            largest_file,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let mut status = self.follow(inbox, false)?;
        // It did not find the account by the query. A call tells whether it has it, and why not.
        if status == 400 {
            self.introduce().map_err(api::keep_trying)?;
            status = self.follow(inbox, true)?;
        }
        Err(ChatError::Temporary(match status {
            200 => "signal-cli closed the connection".into(),
            _ => format!("that is not signal-cli (HTTP {status}); check url"),
        }))
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(self.introduce())
    }

    fn send(&self, to: &ChatLocation, text: &str, _: Option<&str>) -> Result<String, ChatError> {
        self.call_for(to, "send", json!({"message": text}))
    }

    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        self.call_for(at, "sendTyping", json!({})).map(drop)
    }

    /// As a data URI, since signal-cli may be another user's, or on another machine.
    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let (mime, name) = (
            file.mime.split(';').next().unwrap_or_default(),
            file.name.replace([';', ','], "_"),
        );
        let uri = format!(
            "data:{mime};filename={name};base64,{}",
            STANDARD.encode(&file.content)
        );
        self.call_for(to, "send", json!({"attachments": [uri]}))
            .map(drop)
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        let file = self.call("getAttachment", json!({"id": attachment.handle}))?;
        let content = file["data"]
            .as_str()
            .and_then(|data| STANDARD.decode(data).ok());
        content.ok_or(ChatError::Refused("signal-cli did not hand it over".into()))
    }
}
