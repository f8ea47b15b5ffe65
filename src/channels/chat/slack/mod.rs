//! Slack: events arrive by Socket Mode, so the board needs no public address, and replies go out by the Web API.

mod decode;
#[cfg(test)]
mod fuzz;

use serde_json::{Value as Json, json};

use super::adapter::buttons;
use super::api::{self, bearer, text};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::client::{Body, Client};
use crate::net::websocket::{Socket, SocketEvent};
use decode::decode;

pub const SERVICE: ChatService = ChatService {
    name: "slack",
    keys: &["bot_token", "app_token", "url", "ca_file"],
    user: api::opaque_user,
    max_age: MAX_AGE,
    open,
};

/// The characters of Slack's markup. They are escaped, so that `<!channel>` from a model pings nobody.
const ENTITIES: [(&str, &str); 3] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];
const FILE_HOSTS: [&str; 1] = ["slack.com"];

struct Slack {
    bot_token: Secret,
    app_token: Secret,
    client: Client,
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let bot_token = api::token(keys, "bot_token", "the app's OAuth & Permissions page")?;
    let app_token = api::token(
        keys,
        "app_token",
        "App-Level Tokens on the app's Basic Information page",
    )?;
    if bot_token.expose().starts_with("xapp-") {
        return Err(keys.error(
            "bot_token",
            "is an app-level token; the bot's starts with xoxb-, so swap the two",
        ));
    }
    let client = Client::new(api::server(keys, home, Some("https://slack.com/api"))?);
    Ok(Box::new(Slack {
        bot_token,
        app_token,
        client,
    }))
}

fn message_body(at: &ChatLocation, text: &str, approval: Option<&str>) -> Json {
    let text = ENTITIES
        .iter()
        .fold(text.to_string(), |text, (plain, escaped)| {
            text.replace(plain, escaped)
        });
    let plain = |text: &str| json!({"type": "plain_text", "text": text});
    let blocks = approval.map(|id| {
        let pair = buttons(id).map(
            |(label, command)| json!({"type": "button", "text": plain(&label), "action_id": label, "value": command}),
        );
        json!([{"type": "section", "text": plain(&text)}, {"type": "actions", "elements": pair}])
    });
    // An edit keeps the old blocks unless it gives an empty list.
    json!({"channel": at.chat, "text": text, "blocks": blocks.unwrap_or(json!([]))})
}

fn in_thread(at: &ChatLocation, mut body: Json) -> Body {
    if let Some(thread) = &at.thread {
        body["thread_ts"] = thread.as_str().into();
    }
    Body::json(&body)
}

impl Slack {
    fn call(&self, method: &str, body: &Body) -> Result<Json, ChatError> {
        let needs_app_token = method.starts_with("apps.");
        let (key, token) = if needs_app_token {
            ("app_token", &self.app_token)
        } else {
            ("bot_token", &self.bot_token)
        };
        let answer = self.client.call(
            "POST",
            &format!("/{method}"),
            &[("authorization", &bearer(token))],
            body,
        )?;
        let json = answer.json();
        Err(match text(&json["error"]) {
            _ if json["ok"] == true => return Ok(json),
            error if answer.status != 200 || error.is_empty() => api::status_error(&answer, error),
            error @ ("invalid_auth"
            | "not_authed"
            | "account_inactive"
            | "token_revoked"
            | "token_expired"
            | "not_allowed_token_type") => ChatError::RetryAfter(
                api::AFTER_BAD_TOKEN,
                format!("{key} was refused ({error}); correct it, then reload"),
            ),
            error @ ("ratelimited"
            | "internal_error"
            | "fatal_error"
            | "service_unavailable"
            | "request_timeout") => {
                ChatError::Temporary(format!("the server is in trouble ({error})"))
            }
            "missing_scope" => ChatError::Refused(format!(
                "{key} lacks the scope {}; add it, and install the app again",
                text(&json["needed"])
            )),
            "not_in_channel" => {
                ChatError::Refused("the bot is not in that channel; invite it".into())
            }
            error => ChatError::Refused(error.into()),
        })
    }
}

impl Adapter for Slack {
    fn capabilities(&self) -> Capabilities {
        // The block above a pair of buttons holds 3,000 characters, counted after they are escaped.
        let width = |c: char| {
            if matches!(c, '&' | '<' | '>') {
                5
            } else {
                c.len_utf16()
            }
        };
        Capabilities {
            longest: 3000,
            width,
            edits: true,
            buttons: true,
            largest_file: 1_000_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let ask = |method| {
            self.call(method, &Body::form(&[]))
                .map_err(api::retry_refusal)
        };
        let me = ask("auth.test")?;
        let ticket = ask("apps.connections.open")?;
        let mut socket = Socket::open(
            text(&ticket["url"]),
            None,
            self.client.server.ca_file.as_deref(),
        )
        .map_err(ChatError::Temporary)?;
        while let SocketEvent::Message(envelope) = socket
            .receive(None, inbox.closing())
            .map_err(ChatError::Temporary)?
        {
            if let Some(id) = envelope.get("envelope_id") {
                socket
                    .send(&json!({"envelope_id": id}))
                    .map_err(ChatError::Temporary)?;
            }
            match (
                text(&envelope["type"]),
                decode(&envelope, text(&me["user_id"]), &self.client),
            ) {
                ("hello", _) => inbox.connected(),
                ("disconnect", _) if envelope["reason"] == "link_disabled" => {
                    return Err(ChatError::RetryAfter(
                        api::AFTER_BAD_TOKEN,
                        "Socket Mode is off; turn it on in the app's settings".into(),
                    ));
                }
                // Slack renews each connection every few hours.
                ("disconnect", _) => return Ok(()),
                (_, Some(message)) => drop(inbox.deliver(message)),
                _ => {}
            }
        }
        Err(ChatError::Temporary(
            "the server closed the connection".into(),
        ))
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        let ask = |method| self.call(method, &Body::form(&[]));
        Some(
            ask("apps.connections.open")
                .and_then(|_| ask("auth.test"))
                .map(|bot| text(&bot["user"]).into()),
        )
    }

    fn send(
        &self,
        to: &ChatLocation,
        words: &str,
        approval: Option<&str>,
    ) -> Result<String, ChatError> {
        let mut body = message_body(to, words, approval);
        for option in ["mrkdwn", "unfurl_links", "unfurl_media"] {
            body[option] = false.into();
        }
        Ok(text(&self.call("chat.postMessage", &in_thread(to, body))?["ts"]).into())
    }

    fn edit(
        &self,
        at: &ChatLocation,
        id: &str,
        text: &str,
        approval: Option<&str>,
    ) -> Result<(), ChatError> {
        let mut body = message_body(at, text, approval);
        body["ts"] = id.into();
        self.call("chat.update", &Body::json(&body)).map(drop)
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let form = Body::form(&[
            ("filename", &file.name),
            ("length", &file.content.len().to_string()),
        ]);
        let slot = self.call("files.getUploadURLExternal", &form)?;
        let (client, path) =
            api::client_for_url(&self.client, text(&slot["upload_url"]), &FILE_HOSTS)?;
        let body = Body {
            kind: "application/octet-stream".into(),
            bytes: file.content.clone(),
        };
        api::content(client.call("POST", &path, &[], &body)?)?;
        let share = json!({"files": [{"id": slot["file_id"]}], "channel_id": to.chat});
        self.call("files.completeUploadExternal", &in_thread(to, share))
            .map(drop)
    }

    fn direct_chat(&self, user: &str) -> Result<String, ChatError> {
        Ok(
            text(
                &self.call("conversations.open", &Body::json(&json!({"users": user})))?["channel"]
                    ["id"],
            )
            .into(),
        )
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        // A shared file can have any address, and the token goes with the request, so it must be one of Slack's.
        let (client, path) = api::client_for_url(&self.client, &attachment.handle, &FILE_HOSTS)?;
        api::content(client.call(
            "GET",
            &path,
            &[("authorization", &bearer(&self.bot_token))],
            &Body::default(),
        )?)
    }
}
