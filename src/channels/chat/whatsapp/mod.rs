//! WhatsApp's Cloud API: messages arrive at a webhook of the gateway, and go out by the Graph API.

mod decode;
#[cfg(test)]
mod fuzz;
mod webhook;
mod window;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::adapter::buttons;
use super::api::{self, id, text};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::base::sync::lock;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::messages::Words;
use crate::messages::chat::{AttachmentProblem, ChatNotice};
use crate::net::address::escape;
use crate::net::client::{ApiResponse, Body, Client};
use webhook::WhatsAppWebhook;
use window::{SentMessage, WindowEvent};

const KEYS: &[&str] = &[
    "token",
    "phone_number_id",
    "app_secret",
    "verify_token",
    "template",
    "template_language",
    "url",
    "ca_file",
];
pub const SERVICE: ChatService = ChatService {
    name: "whatsapp",
    keys: KEYS,
    user,
    max_age: MAX_AGE,
    open,
};

/// The most characters in a message with buttons.
const LONGEST_QUESTION: usize = 1024;
const LARGEST_IMAGE: usize = 5_000_000;
const LARGEST_DOWNLOAD: u64 = 1_000_000;
/// One person may be sent a message every six seconds, after a burst.
const RATE_PAUSE: Duration = Duration::from_secs(6);

struct WhatsApp {
    token: Secret,
    /// Meta's id for the phone number.
    number: String,
    client: Arc<Client>,
    /// The webhook's path on the gateway.
    path: String,
    app_secret: Secret,
    verify_token: Secret,
    /// The name and the language of the template that reaches people outside the 24-hour window.
    template: Option<(String, String)>,
    held_file: PathBuf,
    /// The latest messages, of which the webhook may yet say that they failed.
    sent: Mutex<VecDeque<SentMessage>>,
    /// Set while `listen` runs, so that the sending thread can report to it.
    listening: Mutex<Option<(ChatInbox, Sender<WindowEvent>)>>,
}

/// Checks an id in an allowlist: a phone number, or an id like `US.1349` that stands for somebody who hides theirs.
fn user(id: &str) -> Result<String, String> {
    let is_scoped = id.split_once('.').is_some_and(|(country, rest)| {
        let is_country = country.len() == 2 && country.bytes().all(|c| c.is_ascii_uppercase());
        is_country && !rest.is_empty() && rest.bytes().all(|c| c.is_ascii_alphanumeric())
    });
    let number = api::numeric_user(id.strip_prefix('+').unwrap_or(id))
        .ok()
        .filter(|number| !number.starts_with('0'));
    number
        .or(is_scoped.then(|| id.into()))
        .ok_or("is no number with its country code, like \"+15555550123\"".into())
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let secret = |key: &str, remedy: &str| {
        Secret::new(keys.text(key)?.unwrap_or_default().trim())
            .ok_or_else(|| keys.error(key, format!("is missing; {remedy}")))
    };
    let number = keys
        .ids("phone_number_id")?
        .pop()
        .and_then(|id| api::numeric_user(&id).ok())
        .ok_or_else(|| {
            keys.error(
            "phone_number_id",
            "must be the id, in digits, that the app's API Setup shows; it is not the phone number",
        )
        })?;
    let name = keys.text("name")?;
    let language = keys.text("template_language")?.unwrap_or("en_US");
    let with_name = |joiner: &str| {
        format!(
            "whatsapp{}",
            name.map(|name| format!("{joiner}{name}"))
                .unwrap_or_default()
        )
    };
    Ok(Box::new(WhatsApp {
        token: api::token(keys, "token", "a system user in Meta's business settings")?,
        number,
        client: Arc::new(Client::new(api::server(
            keys,
            home,
            Some("https://graph.facebook.com/v25.0"),
        )?)),
        path: format!("/{}", with_name("/")),
        app_secret: secret(
            "app_secret",
            "it proves who calls the webhook, and is in the app's basic settings",
        )?,
        verify_token: secret(
            "verify_token",
            "make one up, and give Meta the same with the webhook's address",
        )?,
        template: keys
            .text("template")?
            .map(|template| (template.into(), language.into())),
        held_file: home.file(&format!("{}-held.json", with_name("."))),
        sent: Mutex::default(),
        listening: Mutex::default(),
    }))
}

/// Whether the config is at fault: the token, its permissions, or the id of the number.
fn is_config_error(error: &Json) -> bool {
    matches!(error["code"].as_u64(), Some(0 | 3 | 10 | 190 | 200..=299))
        || error["error_subcode"] == 33
}

/// The JSON of a response, or its error. Nearly every failure has the status 400, so Meta's own code decides.
fn read_result(answer: &ApiResponse) -> Result<Json, ChatError> {
    let body = answer.json();
    let error = &body["error"];
    let reason = api::loggable(
        error["error_data"]["details"]
            .as_str()
            .unwrap_or(text(&error["message"])),
    );
    Err(match error["code"].as_u64() {
        None if answer.status == 200 && body.is_object() => return Ok(body),
        _ if is_config_error(error) => {
            let problem =
                format!("Meta refused ({reason}); correct token or phone_number_id, then reload");
            ChatError::RetryAfter(api::AFTER_BAD_TOKEN, problem)
        }
        Some(131_056) => {
            ChatError::RetryAfter(RATE_PAUSE, format!("the rate limit was reached ({reason})"))
        }
        Some(4 | 80_007 | 130_429) => ChatError::RetryAfter(
            RATE_PAUSE * 10,
            format!("the rate limit was reached ({reason})"),
        ),
        Some(1 | 2 | 131_000 | 131_016 | 131_057 | 133_004) => {
            ChatError::Temporary(format!("Meta has a fault ({reason})"))
        }
        _ => api::status_error(answer, &reason),
    })
}

impl WhatsApp {
    fn exchange(
        &self,
        client: &Client,
        method: &str,
        path: &str,
        body: &Body,
    ) -> Result<ApiResponse, ChatError> {
        Ok(client.call(
            method,
            path,
            &[("authorization", &api::bearer(&self.token))],
            body,
        )?)
    }

    fn get(&self, path: &str) -> Result<ApiResponse, ChatError> {
        self.exchange(&self.client, "GET", path, &Body::default())
    }

    fn identify(&self) -> Result<ApiResponse, ChatError> {
        self.get(&format!("/{}?fields=display_phone_number", self.number))
    }

    /// Sends a message. No connection stays open, so `status` shows how the last of these calls went.
    fn post(&self, mut message: Json) -> Result<ApiResponse, ChatError> {
        message["messaging_product"] = "whatsapp".into();
        let answer = self.exchange(
            &self.client,
            "POST",
            &format!("/{}/messages", self.number),
            &Body::json(&message),
        );
        if let Some((inbox, _)) = &*lock(&self.listening) {
            match answer.as_ref().map(|answer| {
                (
                    read_result(answer),
                    is_config_error(&answer.json()["error"]),
                )
            }) {
                Ok((Ok(_), _)) => inbox.connected(),
                Ok((Err(error @ ChatError::Temporary(_)), _) | (Err(error), true)) => {
                    inbox.report(&error)
                }
                Ok(_) => {}
                Err(error) => inbox.report(error),
            }
        }
        answer
    }

    fn post_to(&self, person: &str, kind: &str, content: Json) -> Result<ApiResponse, ChatError> {
        let address = if person.contains('.') {
            "recipient"
        } else {
            "to"
        };
        self.post(
            json!({"recipient_type": "individual", address: person, "type": kind, kind: content}),
        )
    }
}

impl Adapter for WhatsApp {
    fn capabilities(&self) -> Capabilities {
        let typing = Some(Duration::from_secs(20));
        Capabilities {
            longest: 4096,
            buttons: true,
            typing,
            largest_file: 100_000_000,
            ..Capabilities::PLAIN
        }
    }

    /// The webhook stays open whatever the Graph API does, since a stop must get in even while no reply can get out.
    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let (events, arrivals) = channel();
        *lock(&self.listening) = Some((inbox.clone(), events.clone()));
        let webhook = WhatsAppWebhook::new(self, inbox.clone(), events.clone());
        let _hook = inbox
            .gateway()
            .hooks
            .open(&self.path, move |call| webhook.answer(call));
        // Only a mistake in the config is reported. An outage would stay in `status` until the next message is sent. The
        // response also tells the client Meta's time.
        let response = self.identify().ok();
        let refusal = response.filter(|answer| is_config_error(&answer.json()["error"]));
        match refusal.as_ref().map(read_result) {
            Some(Err(error)) => inbox.report(&error),
            _ => inbox.connected(),
        }
        let _ = inbox.closing().interruptible(
            move || drop(events.send(WindowEvent::End)),
            || self.watch_window(inbox, &arrivals),
        );
        *lock(&self.listening) = None;
        Ok(())
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        let number = self.identify().and_then(|answer| read_result(&answer));
        Some(number.map(|number| text(&number["display_phone_number"]).into()))
    }

    fn send(
        &self,
        to: &ChatLocation,
        text: &str,
        approval: Option<&str>,
    ) -> Result<String, ChatError> {
        let Some(approval) = approval else {
            return self.send_tracked(
                &to.chat,
                text,
                "text",
                json!({"body": text, "preview_url": false}),
            );
        };
        let question = if text.encode_utf16().count() > LONGEST_QUESTION {
            self.send(to, text, None)?;
            &ChatNotice::QuestionAbove.words()
        } else {
            text
        };
        let buttons = buttons(approval)
            .map(|(title, id)| json!({"type": "reply", "reply": {"id": id, "title": title}}));
        let content =
            json!({"type": "button", "body": {"text": question}, "action": {"buttons": buttons}});
        self.send_tracked(&to.chat, question, "interactive", content)
    }

    /// The API shows the indicator only as part of marking a message as read.
    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        let receipt = json!({"status": "read", "message_id": at.reply_to, "typing_indicator": {"type": "text"}});
        read_result(&self.post(receipt)?).map(drop)
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        // Of all the types of text, the API accepts only `text/plain`.
        let is_text = file.mime.starts_with("text/") || file.mime == "application/json";
        let mime = if is_text { "text/plain" } else { &file.mime };
        let fields = [("messaging_product", "whatsapp"), ("type", mime)];
        let body = Body::upload(&fields, "file", &file.name, mime, &file.content);
        let stored = read_result(&self.exchange(
            &self.client,
            "POST",
            &format!("/{}/media", self.number),
            &body,
        )?)?;
        let is_image =
            matches!(mime, "image/png" | "image/jpeg") && file.content.len() <= LARGEST_IMAGE;
        let (kind, content) = if is_image {
            ("image", json!({"id": stored["id"]}))
        } else {
            (
                "document",
                json!({"id": stored["id"], "filename": file.name}),
            )
        };
        read_result(&self.post_to(&to.chat, kind, content)?).map(drop)
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        let media = read_result(&self.get(&format!("/{}", escape(&attachment.handle)))?)?;
        if id(&media["file_size"]).and_then(|size| size.parse().ok()) > Some(LARGEST_DOWNLOAD) {
            return Err(AttachmentProblem::TooLarge.into());
        }
        let (client, path) = api::client_for_url(
            &self.client,
            text(&media["url"]),
            &["fbsbx.com", "facebook.com"],
        )?;
        api::content(self.exchange(&client, "GET", &path, &Body::default())?)
    }
}
