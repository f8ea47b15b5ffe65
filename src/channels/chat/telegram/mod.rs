//! Telegram's Bot API, by long polling. Text goes out with no `parse_mode`, so `pump_1` stays as it is.

mod decode;
#[cfg(test)]
mod fuzz;

use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::adapter::buttons;
use super::api::{self, id, list, text};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::messages::chat::menu;
use crate::net::client::{ApiResponse, Body, Client};
use crate::net::http::{HttpError, Server};

pub const SERVICE: ChatService = ChatService {
    name: "telegram",
    keys: &["token", "url", "ca_file", "poll_timeout"],
    user: api::numeric_user,
    max_age: MAX_AGE,
    open,
};

/// After a conflict we wait for the length of a poll and this much more, since the poll of a program that has just ended
/// keeps its claim on the token until it times out.
const CONFLICT_MARGIN: Duration = Duration::from_secs(2);
/// A proxy that ends each poll at once must not make us spin.
const SHORTEST_POLL: Duration = Duration::from_millis(250);

struct Telegram {
    token: Secret,
    client: Client,
    /// For `getUpdates`, which needs a longer timeout.
    poller: Client,
    poll_timeout: Duration,
    /// Known after the first `getMe`.
    me: Mutex<Option<BotIdentity>>,
}

/// Who the bot is, and how far it has read.
struct BotIdentity {
    id: String,
    /// `@name`, in lower case.
    handle: String,
    /// The first update that has not been delivered, until a poll has confirmed the earlier ones.
    offset: Option<i64>,
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let server = api::server(keys, home, Some("https://api.telegram.org"))?;
    let poll_timeout = keys
        .duration("poll_timeout")?
        .unwrap_or(Duration::from_secs(30));
    if !(1..=50).contains(&poll_timeout.as_secs()) {
        return Err(keys.error("poll_timeout", "must be from \"1s\" to \"50s\""));
    }
    let poller = Client::new(Server {
        timeout: server.timeout + poll_timeout,
        ..server.clone()
    });
    let token = api::token(keys, "token", "@BotFather")?;
    Ok(Box::new(Telegram {
        token,
        client: Client::new(server),
        poller,
        poll_timeout,
        me: Mutex::default(),
    }))
}

/// An id as this API takes it: a number, or a channel's `@name`.
fn id_value(id: &str) -> Json {
    id.parse::<i64>().map_or_else(|_| id.into(), Json::from)
}

fn with_recipient(to: &ChatLocation, mut body: Json) -> Json {
    body["chat_id"] = id_value(&to.chat);
    if let Some(thread) = &to.thread {
        body["message_thread_id"] = id_value(thread);
    }
    body
}

fn message_body(text: &str, approval: Option<&str>) -> Json {
    // A preview would make Telegram fetch whatever address a model was talked into writing.
    let mut body = json!({"text": text, "link_preview_options": {"is_disabled": true}});
    if let Some(id) = approval {
        let row =
            buttons(id).map(|(label, command)| json!({"text": label, "callback_data": command}));
        body["reply_markup"] = json!({"inline_keyboard": [row]});
    }
    body
}

impl Telegram {
    fn path(&self, method: &str) -> String {
        format!("/bot{}/{method}", self.token.expose())
    }

    fn call(&self, method: &str, body: &Json) -> Result<Json, ChatError> {
        let ask = |body: &Json| {
            self.client
                .call("POST", &self.path(method), &[], &Body::json(body))
        };
        let answer = ask(body);
        // Telegram gives a group a new id when some of its settings change, and its alerts must still arrive.
        let refusal = answer.as_ref().ok().filter(|answer| answer.status == 400);
        let Some(moved) =
            refusal.and_then(|answer| answer.json()["parameters"]["migrate_to_chat_id"].as_i64())
        else {
            return self.read_result(answer);
        };
        log::warn!(
            "telegram: the group {} now has the id {moved}; change it in alerts",
            body["chat_id"]
        );
        let mut body = body.clone();
        body["chat_id"] = moved.into();
        self.read_result(ask(&body))
    }

    /// The `result` of a response, or the error that it stands for.
    fn read_result(&self, answer: Result<ApiResponse, HttpError>) -> Result<Json, ChatError> {
        // The token is in the path, which an error may repeat.
        let answer = answer.map_err(|error| {
            ChatError::Temporary(self.token.scrub(ChatError::from(error).text()))
        })?;
        let mut body = answer.json();
        if body["ok"] == true {
            return Ok(body["result"].take());
        }
        let reason = self.token.scrub(text(&body["description"]));
        let conflict = |cause: &str| {
            ChatError::RetryAfter(
                self.poll_timeout + CONFLICT_MARGIN,
                format!("409 Conflict: {cause}"),
            )
        };
        Err(
            match (answer.status, body["parameters"]["retry_after"].as_f64()) {
                (_, Some(wait)) => {
                    ChatError::RetryAfter(api::seconds(wait), "the rate limit was reached".into())
                }
                (409, _) if reason.contains("webhook") => {
                    conflict("the bot has a webhook; remove it with deleteWebhook")
                }
                (409, _) => conflict(
                    "another program polls with the same token; end it, or give each board its own bot",
                ),
                (404, _) if !reason.is_empty() => ChatError::RetryAfter(
                    api::AFTER_BAD_TOKEN,
                    "the token was refused as malformed; correct it, then reload".into(),
                ),
                (403, _) if !reason.is_empty() => ChatError::Refused(format!(
                    "{reason}; they must first send /start to the bot, and not block it"
                )),
                _ => api::status_error(&answer, &reason),
            },
        )
    }

    /// Asks who the bot is, recalls how far it had read, and registers its menu.
    fn identify(&self, inbox: &ChatInbox) -> Result<BotIdentity, ChatError> {
        let bot = self.call("getMe", &json!({}))?;
        let id = id(&bot["id"]).unwrap_or_default();
        // Update ids belong to one bot, and the token may have changed.
        let offset = inbox
            .bookmark()
            .and_then(|mark| mark.strip_prefix(&format!("{id} "))?.parse().ok());
        let commands =
            menu().map(|entry| json!({"command": entry.name, "description": entry.description}));
        // The commands work without the menu.
        let _ = self.call("setMyCommands", &json!({"commands": commands}));
        Ok(BotIdentity {
            id,
            handle: format!("@{}", text(&bot["username"]).to_lowercase()),
            offset,
        })
    }

    /// Waits up to `wait` for updates, and delivers them. Returns whether there were any.
    fn poll(
        &self,
        me: &mut BotIdentity,
        wait: Duration,
        inbox: &ChatInbox,
    ) -> Result<bool, ChatError> {
        let mut request =
            json!({"timeout": wait.as_secs(), "allowed_updates": ["message", "callback_query"]});
        if let Some(offset) = me.offset {
            request["offset"] = offset.into();
        }
        let ask = |poller: &Client| {
            poller.call("POST", &self.path("getUpdates"), &[], &Body::json(&request))
        };
        let updates = self.read_result(self.poller.poll(inbox.closing(), ask))?;
        inbox.connected();
        let mut was_heard = false;
        for update in list(&updates) {
            was_heard |= decode::decode(update, me, &self.poller)
                .is_some_and(|message| inbox.deliver(message));
        }
        // An empty poll clears the offset. After a quiet week the ids start anywhere, and an old offset would then drop
        // updates.
        me.offset = list(&updates)
            .iter()
            .filter_map(|update| update["update_id"].as_i64()?.checked_add(1))
            .max();
        if let Some(offset) = me.offset.filter(|_| was_heard) {
            inbox.set_bookmark(format!("{} {offset}", me.id));
        }
        Ok(me.offset.is_some())
    }
}

impl Adapter for Telegram {
    fn capabilities(&self) -> Capabilities {
        let typing = Some(Duration::from_millis(4500));
        Capabilities {
            longest: 4096,
            edits: true,
            buttons: true,
            typing,
            largest_file: 50_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let mut known = lock(&self.me);
        let me = match &mut *known {
            Some(me) => me,
            unknown => unknown.insert(self.identify(inbox).map_err(api::retry_refusal)?),
        };
        // The first poll returns at once, so that `status` soon shows whether the connection works.
        let mut wait = Duration::ZERO;
        loop {
            let began = Moment::now();
            let had_updates = self.poll(me, wait, inbox).map_err(api::retry_refusal)?;
            let rest = if had_updates || wait.is_zero() {
                Duration::ZERO
            } else {
                (began + SHORTEST_POLL).since(Moment::now())
            };
            if inbox.closing().sleep(rest).is_err() {
                return Ok(());
            }
            wait = self.poll_timeout;
        }
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(
            self.call("getMe", &json!({}))
                .map(|bot| format!("@{}", text(&bot["username"]))),
        )
    }

    fn send(
        &self,
        to: &ChatLocation,
        text: &str,
        approval: Option<&str>,
    ) -> Result<String, ChatError> {
        let mut body = with_recipient(to, message_body(text, approval));
        if let Some(question) = &to.reply_to {
            body["reply_parameters"] =
                json!({"message_id": id_value(question), "allow_sending_without_reply": true});
        }
        Ok(id(&self.call("sendMessage", &body)?["message_id"]).unwrap_or_default())
    }

    fn edit(
        &self,
        at: &ChatLocation,
        id: &str,
        text: &str,
        approval: Option<&str>,
    ) -> Result<(), ChatError> {
        let mut body = message_body(text, approval);
        body["chat_id"] = id_value(&at.chat);
        body["message_id"] = id_value(id);
        match self.call("editMessageText", &body) {
            // The text was the same already. Only these words tell that from other refusals.
            Err(ChatError::Refused(reason)) if reason.contains("not modified") => Ok(()),
            other => other.map(drop),
        }
    }

    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        self.call(
            "sendChatAction",
            &with_recipient(at, json!({"action": "typing"})),
        )
        .map(drop)
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let mut fields = vec![("chat_id", to.chat.as_str())];
        fields.extend(
            to.thread
                .as_deref()
                .map(|thread| ("message_thread_id", thread)),
        );
        let body = Body::upload(&fields, "document", &file.name, &file.mime, &file.content);
        self.read_result(
            self.client
                .call("POST", &self.path("sendDocument"), &[], &body),
        )
        .map(drop)
    }

    fn acknowledge(&self, press: &str) -> Result<(), ChatError> {
        self.call("answerCallbackQuery", &json!({"callback_query_id": press}))
            .map(drop)
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        let file = self.call("getFile", &json!({"file_id": attachment.handle}))?;
        match self.client.call(
            "GET",
            &format!("/file{}", self.path(text(&file["file_path"]))),
            &[],
            &Body::default(),
        ) {
            Ok(answer) if answer.status == 200 => Ok(answer.bytes),
            other => self.read_result(other).map(|_| Vec::new()),
        }
    }
}
