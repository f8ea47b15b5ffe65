//! Matrix, by its client-server API. It has no end-to-end encryption, and says so in a room that uses it.

mod decode;
#[cfg(test)]
mod fuzz;
mod rooms;
mod sync;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::api::{self, id, text};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::base::sync::lock;
use crate::base::text::random_id;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::messages::chat::AttachmentProblem;
use crate::net::address::escape;
use crate::net::client::{ApiResponse, Body, Client};
use crate::net::http::{HttpError, Server};

pub const SERVICE: ChatService = ChatService {
    name: "matrix",
    keys: &["token", "url", "ca_file"],
    user,
    max_age: MAX_AGE,
    open,
};

/// This is short, because sending the reply does not end the indicator.
const TYPING_SHOWN_MS: u64 = 6000;

struct Matrix {
    token: Secret,
    client: Client,
    /// For `sync`, which needs a longer timeout.
    poller: Client,
    /// The bot's user id, known after the first connection.
    me: OnceLock<String>,
    /// Where the last sync ended. `None` before the first.
    since: Mutex<Option<String>>,
    rooms: Mutex<Vec<rooms::MatrixRoom>>,
    /// A random id. Together with the count in `sent`, it keeps transaction ids apart from those of other runs and other messages.
    run_id: String,
    sent: AtomicU32,
}

/// Checks an id in an allowlist. Its case is kept: old accounts can have capitals, and are other people than those without.
fn user(id: &str) -> Result<String, String> {
    match id.strip_prefix('@').and_then(|rest| rest.split_once(':')) {
        Some((name, server)) if !name.is_empty() && !server.is_empty() => Ok(id.into()),
        _ => Err("is no Matrix id; write it whole, like \"@ann:example.org\"".into()),
    }
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let mut server = api::server(keys, home, None)?;
    let root = server
        .address
        .path
        .split("/_matrix")
        .next()
        .unwrap_or_default();
    server.address.path = format!("{root}/_matrix");
    Ok(Box::new(Matrix {
        token: api::token(keys, "token", "a login of the bot's account (access_token)")?,
        poller: Client::new(Server {
            timeout: server.timeout + sync::POLL,
            ..server.clone()
        }),
        client: Client::new(server),
        me: OnceLock::new(),
        since: Mutex::default(),
        rooms: Mutex::default(),
        run_id: random_id(10),
        sent: AtomicU32::new(0),
    }))
}

fn read_result(answer: ApiResponse) -> Result<Json, ChatError> {
    let body = answer.json();
    match (answer.status, body["retry_after_ms"].as_f64()) {
        (200, _) if body.is_object() => Ok(body),
        (429, Some(wait)) => Err(ChatError::RetryAfter(
            api::seconds(wait / 1000.0),
            "the rate limit was reached".into(),
        )),
        _ => Err(api::status_error(&answer, text(&body["error"]))),
    }
}

/// The content of a message. It is an `m.text`, since clients do not ring for an `m.notice`.
/// With no mentions listed, "@room" in it pings nobody.
fn text_content(body: &str) -> Json {
    json!({"msgtype": "m.text", "body": body, "m.mentions": {}})
}

impl Matrix {
    fn exchange(
        &self,
        client: &Client,
        method: &str,
        path: &str,
        body: &Body,
    ) -> Result<ApiResponse, HttpError> {
        client.call(
            method,
            path,
            &[("authorization", &api::bearer(&self.token))],
            body,
        )
    }

    fn call(&self, method: &str, path: &str, body: Option<&Json>) -> Result<Json, ChatError> {
        let path = format!("/client/v3{path}");
        let body = body.map(Body::json).unwrap_or_default();
        read_result(self.exchange(&self.client, method, &path, &body)?)
    }

    fn identify(&self) -> Result<&str, ChatError> {
        let account = self
            .call("GET", "/account/whoami", None)
            .map_err(api::retry_refusal)?;
        let me = id(&account["user_id"]).ok_or(ChatError::Temporary(
            "that is no Matrix server; check url".into(),
        ))?;
        Ok(self.me.get_or_init(|| me))
    }

    fn me(&self) -> &str {
        self.me.get().map_or("", String::as_str)
    }

    /// The start of the paths for a chat. A person's room is looked up each time, as they may leave it or fill it.
    fn room_path(&self, at: &ChatLocation) -> Result<String, ChatError> {
        // The first sync takes our last message in a room to mean that all before it was dealt with, so nothing may be
        // sent until that sync has been made.
        if lock(&self.since).is_none() {
            return Err(ChatError::Temporary(
                "the server has not listed the rooms yet".into(),
            ));
        }
        let room = match at.chat.chars().next() {
            Some('@') => self.direct_room(&at.chat)?,
            Some('#') => text(
                &self.call(
                    "GET",
                    &format!("/directory/room/{}", escape(&at.chat)),
                    None,
                )?["room_id"],
            )
            .into(),
            _ => at.chat.clone(),
        };
        Ok(format!("/rooms/{}", escape(&room)))
    }

    fn post(&self, to: &ChatLocation, mut content: Json) -> Result<String, ChatError> {
        if let (Some(root), true) = (&to.thread, content["m.relates_to"].is_null()) {
            let answered = json!({"event_id": to.reply_to.as_ref().unwrap_or(root)});
            content["m.relates_to"] = json!({"rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": answered});
        }
        // A message that is tried again has the same transaction id, so a lost answer does not make it appear twice.
        let room = self.room_path(to)?;
        let mut digest = DefaultHasher::new();
        format!("{room}{content}{}", self.sent.load(Ordering::Relaxed)).hash(&mut digest);
        let path = format!(
            "{room}/send/m.room.message/{}{:x}",
            self.run_id,
            digest.finish()
        );
        let event = self.call("PUT", &path, Some(&content))?;
        self.sent.fetch_add(1, Ordering::Relaxed);
        Ok(text(&event["event_id"]).into())
    }
}

impl Adapter for Matrix {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // An event holds 64 KiB, and an edit has its text twice.
            longest: 4000,
            edits: true,
            typing: Some(Duration::from_secs(4)),
            largest_file: 50_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        self.identify()?;
        self.follow(inbox).map_err(api::retry_refusal)
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(self.identify().map(String::from))
    }

    fn send(&self, to: &ChatLocation, text: &str, _: Option<&str>) -> Result<String, ChatError> {
        self.post(to, text_content(text))
    }

    fn edit(
        &self,
        at: &ChatLocation,
        message: &str,
        text: &str,
        _: Option<&str>,
    ) -> Result<(), ChatError> {
        let mut content = text_content(&format!("* {text}"));
        content["m.new_content"] = text_content(text);
        content["m.relates_to"] = json!({"rel_type": "m.replace", "event_id": message});
        self.post(at, content).map(drop)
    }

    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        let path = format!("{}/typing/{}", self.room_path(at)?, escape(self.me()));
        self.call(
            "PUT",
            &path,
            Some(&json!({"typing": true, "timeout": TYPING_SHOWN_MS})),
        )
        .map(drop)
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let path = format!("/media/v3/upload?filename={}", escape(&file.name));
        let body = Body {
            kind: file.mime.clone(),
            bytes: file.content.clone(),
        };
        let stored = read_result(self.exchange(&self.client, "POST", &path, &body)?)?;
        let mut content = text_content(&file.name);
        content["msgtype"] = if file.mime.starts_with("image/") {
            "m.image"
        } else {
            "m.file"
        }
        .into();
        content["url"] = stored["content_uri"].clone();
        content["info"] = json!({"mimetype": file.mime, "size": file.content.len()});
        self.post(to, content).map(drop)
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        let found = attachment
            .handle
            .strip_prefix("mxc://")
            .and_then(|rest| rest.split_once('/'));
        let found =
            found.filter(|(server, media)| !server.starts_with('.') && !media.starts_with('.'));
        let (server, media) = found.ok_or(AttachmentProblem::OutsideService)?;
        let get = |api: &str| {
            let path = format!("{api}/download/{}/{}", escape(server), escape(media));
            self.exchange(&self.client, "GET", &path, &Body::default())
        };
        let answer = get("/client/v1/media")?;
        // A server from before version 1.11 of the protocol has only the older path.
        api::content(if answer.json()["errcode"] == "M_UNRECOGNIZED" {
            get("/media/v3")?
        } else {
            answer
        })
    }
}
