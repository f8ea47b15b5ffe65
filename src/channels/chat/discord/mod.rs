//! Discord: messages arrive over its gateway, and go out by its REST API.

mod decode;
#[cfg(test)]
mod fuzz;
mod gateway;
mod history;

use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::adapter::buttons;
use super::api::{self, id, text};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::messages::Words;
use crate::messages::chat::{ChatNotice, menu};
use crate::net::client::{Body, Client};

pub const SERVICE: ChatService = ChatService {
    name: "discord",
    keys: &["token", "url", "ca_file"],
    user: api::numeric_user,
    max_age: MAX_AGE,
    open,
};

/// Discord blocks clients that name themselves in another form.
const USER_AGENT: &str = concat!("DiscordBot (pinward, ", env!("CARGO_PKG_VERSION"), ")");
const SUPPRESS_EMBEDS: u32 = 1 << 2;
const EPHEMERAL: u32 = 1 << 6;
/// Stands for a route in a rate limit that covers them all.
const ALL_ROUTES: &str = "";

struct Discord {
    token: Secret,
    client: Client,
    /// Whether it needs the text of messages that do not mention it, which is a privilege.
    reads_all: bool,
    session: Mutex<Option<gateway::DiscordSession>>,
    /// Routes whose allowance is used up, and until when. Too many refusals would get the address banned.
    exhausted: Mutex<Vec<(String, Moment)>>,
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    Ok(Box::new(Discord {
        token: api::token(keys, "token", "the Bot page of Discord's developer portal")?,
        client: Client::new(api::server(
            keys,
            home,
            Some("https://discord.com/api/v10"),
        )?),
        reads_all: keys.flag("mention_only")? == Some(false),
        session: Mutex::default(),
        exhausted: Mutex::default(),
    }))
}

fn message_body(text: &str, approval: Option<&str>) -> Json {
    let row = |id| {
        // Discord's styles 3 and 4 are green and red.
        let pair = buttons(id).into_iter().zip([3, 4]);
        let pair = pair
            .map(|((label, command), style)| json!({"type": 2, "style": style, "label": label, "custom_id": command}));
        json!({"type": 1, "components": pair.collect::<Json>()})
    };
    // A model's words must neither ping everyone nor make Discord fetch an address.
    json!({
        "content": text, "components": approval.map(row).into_iter().collect::<Json>(),
        "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS,
    })
}

impl Discord {
    /// Calls the REST API, unless a rate limit is known to forbid it.
    fn call(&self, method: &str, path: &str, body: &Body) -> Result<Json, ChatError> {
        // A limit holds for a route in one channel, whichever message it names.
        let route = format!(
            "{method} {}",
            path.split('/').take(4).collect::<Vec<_>>().join("/")
        );
        let limited = |wait| ChatError::RetryAfter(wait, "the rate limit was reached".into());
        let mut exhausted = lock(&self.exhausted);
        let now = Moment::now();
        exhausted.retain(|(_, until)| *until > now);
        if let Some((_, until)) = exhausted
            .iter()
            .find(|(other, _)| *other == route || other == ALL_ROUTES)
        {
            return Err(limited(until.since(now)));
        }
        drop(exhausted);
        let headers = [
            ("authorization", &*format!("Bot {}", self.token.expose())),
            ("user-agent", USER_AGENT),
        ];
        let answer = self.client.call(method, path, &headers, body)?;
        let json = answer.json();
        let number = |name| answer.header(name)?.parse::<f64>().ok();
        let wait = match answer.status {
            429 => json["retry_after"]
                .as_f64()
                .or(number("retry-after"))
                .or(Some(5.0)),
            _ => number("x-ratelimit-reset-after")
                .filter(|_| number("x-ratelimit-remaining") == Some(0.0)),
        };
        let wait = wait.map(api::seconds);
        let scope = if json["global"] == true {
            ALL_ROUTES.into()
        } else {
            route
        };
        if let Some(wait) = wait {
            lock(&self.exhausted).push((scope, Moment::now() + wait));
        }
        match (answer.status, wait) {
            (200..=299, _) => Ok(json),
            (429, Some(wait)) => Err(limited(wait)),
            _ => Err(api::status_error(&answer, text(&json["message"]))),
        }
    }

    /// Only a registered command reaches a bot in a server with no mention, as an emergency stop must.
    fn register_menu(&self, application: &str) -> Result<(), ChatError> {
        const STRING: u8 = 3;
        let commands = menu().map(|entry| {
            let option = entry.argument.map(|meaning| json!({"type": STRING, "name": "text", "description": meaning}));
            json!({"name": entry.name, "description": entry.description, "options": option.into_iter().collect::<Json>()})
        });
        self.call(
            "PUT",
            &format!("/applications/{application}/commands"),
            &Body::json(&json!(commands)),
        )
        .map(drop)
    }

    fn post(&self, path: &str, body: &Json) -> Result<String, ChatError> {
        Ok(id(&self.call("POST", path, &Body::json(body))?["id"]).unwrap_or_default())
    }
}

impl Adapter for Discord {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            longest: 2000,
            markdown: true,
            edits: true,
            buttons: true,
            typing: Some(Duration::from_secs(8)),
            largest_file: 10_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        gateway::listen(self, &mut lock(&self.session), inbox)
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(
            self.call("GET", "/users/@me", &Body::default())
                .map(|bot| text(&bot["username"]).into()),
        )
    }

    fn send(
        &self,
        to: &ChatLocation,
        text: &str,
        approval: Option<&str>,
    ) -> Result<String, ChatError> {
        let mut body = message_body(text, approval);
        if let Some(question) = &to.reply_to {
            body["message_reference"] =
                json!({"message_id": question, "fail_if_not_exists": false});
        }
        self.post(&format!("/channels/{}/messages", to.chat), &body)
    }

    fn edit(
        &self,
        at: &ChatLocation,
        id: &str,
        text: &str,
        approval: Option<&str>,
    ) -> Result<(), ChatError> {
        self.call(
            "PATCH",
            &format!("/channels/{}/messages/{id}", at.chat),
            &Body::json(&message_body(text, approval)),
        )
        .map(drop)
    }

    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        self.call(
            "POST",
            &format!("/channels/{}/typing", at.chat),
            &Body::default(),
        )
        .map(drop)
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let payload = json!({"attachments": [{"id": 0, "filename": file.name}]}).to_string();
        let body = Body::upload(
            &[("payload_json", &payload)],
            "files[0]",
            &file.name,
            &file.mime,
            &file.content,
        );
        self.call("POST", &format!("/channels/{}/messages", to.chat), &body)
            .map(drop)
    }

    fn direct_chat(&self, user: &str) -> Result<String, ChatError> {
        self.post("/users/@me/channels", &json!({"recipient_id": user}))
    }

    fn acknowledge(&self, press: &str) -> Result<(), ChatError> {
        const MESSAGE: u8 = 4;
        const DEFERRED_UPDATE: u8 = 6;
        let (kind, interaction) = press.split_once(' ').unwrap_or_default();
        // A command must be answered with a message. Only its sender sees this one, and the reply follows as any other.
        let response = match kind.parse() {
            Ok(decode::BUTTON_PRESS) => json!({"type": DEFERRED_UPDATE}),
            _ => {
                json!({"type": MESSAGE, "data": {"content": ChatNotice::CommandReceived.words(), "flags": EPHEMERAL}})
            }
        };
        self.post(&format!("/interactions/{interaction}/callback"), &response)
            .map(drop)
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        // The address is signed, so the token is not needed, and is not sent.
        let (client, path) = api::client_for_url(
            &self.client,
            &attachment.handle,
            &["discordapp.com", "discordapp.net"],
        )?;
        api::content(client.call(
            "GET",
            &path,
            &[("user-agent", USER_AGENT)],
            &Body::default(),
        )?)
    }
}
