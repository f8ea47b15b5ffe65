//! What Meta calls. Anybody can reach it, so nothing in a body is read before its signature holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use ring::hmac;
use serde_json::Value as Json;

use super::WhatsApp;
use super::window::News;
use crate::base::json::parse_json;
use crate::base::text::from_hex;
use crate::channels::chat::api::{id, list, text};
use crate::channels::chat::{Attachment, Inbox, Incoming, Place};
use crate::channels::gateway::{Call, Page};
use crate::net::client::Client;

pub struct Webhook {
    key: hmac::Key,
    /// Signed, so that it too is compared in constant time.
    verify_token: hmac::Tag,
    number: String,
    /// For Meta's clock.
    client: Arc<Client>,
    inbox: Inbox,
    news: Sender<News>,
    has_warned: AtomicBool,
}

impl Webhook {
    pub(super) fn new(account: &WhatsApp, inbox: Inbox, news: Sender<News>) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, account.app_secret.expose().as_bytes());
        let verify_token = hmac::sign(&key, account.verify_token.expose().as_bytes());
        Self {
            key,
            verify_token,
            number: account.number.clone(),
            client: account.client.clone(),
            inbox,
            news,
            has_warned: false.into(),
        }
    }

    /// Never blocks.
    pub fn answer(&self, call: &Call) -> Page {
        match call.method.as_str() {
            "GET" => self.verify(call),
            "POST" => self.receive(call),
            _ => Page::error(405, "this webhook takes GET and POST"),
        }
    }

    /// Meta's test, when it is given the address.
    fn verify(&self, call: &Call) -> Page {
        let [mode, token, challenge] =
            ["hub.mode", "hub.verify_token", "hub.challenge"].map(|name| call.query(name).unwrap_or_default());
        match mode == "subscribe" && hmac::verify(&self.key, token.as_bytes(), self.verify_token.as_ref()).is_ok() {
            true => Page::new(200, "text/plain", challenge),
            false => Page::error(403, "hub.mode must be subscribe, and hub.verify_token the config's verify_token"),
        }
    }

    fn receive(&self, call: &Call) -> Page {
        let signature = call.header("x-hub-signature-256").and_then(|value| from_hex(value.strip_prefix("sha256=")?));
        if hmac::verify(&self.key, &call.body, &signature.unwrap_or_default()).is_err() {
            // Once, so that nobody can fill the log.
            if !self.has_warned.swap(true, Ordering::Relaxed) {
                log::warn!(
                    "whatsapp: a call to the webhook was not signed right; if it was Meta's, correct app_secret"
                );
            }
            return Page::error(401, "X-Hub-Signature-256 is missing or wrong; check the config's app_secret");
        }
        let Ok(body) = parse_json(&call.body) else {
            return Page::error(400, "the body is not JSON");
        };
        let changes = list(&body["entry"]).iter().flat_map(|entry| list(&entry["changes"]));
        // An app's webhook hears of all its numbers.
        let is_ours = |change: &&Json| {
            change["field"] == "messages" && change["value"]["metadata"]["phone_number_id"] == self.number
        };
        for value in changes.filter(is_ours).map(|change| &change["value"]) {
            for message in list(&value["messages"]).iter().filter_map(|message| self.decode(message)) {
                let user = message.user.clone();
                if self.inbox.deliver(message) {
                    let _ = self.news.send(News::Wrote(user));
                }
            }
            for status in list(&value["statuses"]).iter().filter(|status| status["status"] == "failed") {
                let _ = self.news.send(News::Failed(text(&status["id"]).into(), status["errors"][0].clone()));
            }
        }
        Page::new(200, "text/plain", "ok")
    }

    fn decode(&self, message: &Json) -> Option<Incoming> {
        let (kind, mut attachments, mut press) = (text(&message["type"]), Vec::new(), None);
        let (content, message_id) = (&message[kind], id(&message["id"]).filter(|_| message["group_id"].is_null())?);
        let words = match kind {
            "text" => text(&content["body"]),
            "interactive" => {
                press = Some(message_id.clone());
                content["button_reply"]["id"].as_str()?
            }
            "document" | "image" | "audio" | "video" => {
                // The size is not told. Only a document can be text, so the others are not worth fetching.
                let bytes = if kind == "document" { 0 } else { u64::MAX };
                let name = content["filename"].as_str().unwrap_or(kind).into();
                attachments.push(Attachment { name, bytes, handle: id(&content["id"])? });
                text(&content["caption"])
            }
            _ => return None,
        };
        let is_forwarded = ["forwarded", "frequently_forwarded"].iter().any(|mark| message["context"][mark] == true);
        let user = self.inbox.listed(&[text(&message["from"]), text(&message["from_user_id"])])?;
        Some(Incoming {
            place: Place { chat: user.clone(), thread: None, reply_to: Some(message_id.clone()) },
            id: message_id,
            user,
            text: if is_forwarded { "" } else { words }.into(),
            quoted: (is_forwarded && !words.is_empty()).then(|| words.into()),
            attachments,
            age: self.client.age(Duration::from_secs(id(&message["timestamp"])?.parse().ok()?)),
            press,
            ..Incoming::default()
        })
    }
}
