//! What Meta calls. Anybody can reach it, so nothing in a body is read before its signature holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use ring::hmac;

use super::WhatsApp;
use super::decode::{changes, decode};
use super::window::WindowEvent;
use crate::base::json::parse_message;
use crate::base::text::from_hex;
use crate::channels::chat::ChatInbox;
use crate::channels::chat::api::{list, text};
use crate::channels::gateway::{WebRequest, WebResponse};
use crate::net::client::Client;

/// Answers the gateway's calls for one account.
pub struct WhatsAppWebhook {
    key: hmac::Key,
    /// Kept as its signature, so that it too is compared in constant time.
    verify_token: hmac::Tag,
    number: String,
    /// For Meta's clock.
    client: Arc<Client>,
    inbox: ChatInbox,
    events: Sender<WindowEvent>,
    has_warned: AtomicBool,
}

pub(super) fn is_signed(key: &hmac::Key, signature: &str, body: &[u8]) -> bool {
    signature
        .strip_prefix("sha256=")
        .and_then(from_hex)
        .is_some_and(|tag| hmac::verify(key, body, &tag).is_ok())
}

impl WhatsAppWebhook {
    pub(super) fn new(account: &WhatsApp, inbox: ChatInbox, events: Sender<WindowEvent>) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, account.app_secret.expose().as_bytes());
        let verify_token = hmac::sign(&key, account.verify_token.expose().as_bytes());
        Self {
            key,
            verify_token,
            number: account.number.clone(),
            client: account.client.clone(),
            inbox,
            events,
            has_warned: false.into(),
        }
    }

    /// Never blocks.
    pub fn answer(&self, call: &WebRequest) -> WebResponse {
        match call.method.as_str() {
            "GET" => self.verify(call),
            "POST" => self.receive(call),
            _ => WebResponse::error(405, "this webhook takes GET and POST"),
        }
    }

    /// Answers the test that Meta makes when it is given the webhook's address.
    fn verify(&self, call: &WebRequest) -> WebResponse {
        let [mode, token, challenge] = ["hub.mode", "hub.verify_token", "hub.challenge"]
            .map(|name| call.query(name).unwrap_or_default());
        let is_ours = hmac::verify(&self.key, token.as_bytes(), self.verify_token.as_ref()).is_ok();
        if mode != "subscribe" || !is_ours {
            return WebResponse::error(
                403,
                "hub.mode must be subscribe, and hub.verify_token the config's verify_token",
            );
        }
        WebResponse::new(200, "text/plain", challenge)
    }

    fn receive(&self, call: &WebRequest) -> WebResponse {
        if !is_signed(
            &self.key,
            call.header("x-hub-signature-256").unwrap_or_default(),
            &call.body,
        ) {
            // This is logged only once, so that nobody can fill the log.
            if !self.has_warned.swap(true, Ordering::Relaxed) {
                log::warn!(
                    "whatsapp: a call to the webhook was not signed right; if it was Meta's, correct app_secret"
                );
            }
            return WebResponse::error(
                401,
                "X-Hub-Signature-256 is missing or wrong; check the config's app_secret",
            );
        }
        let Ok(body) = parse_message(&call.body) else {
            return WebResponse::error(400, "the body is not JSON");
        };
        let decode = |message| decode(message, &|id| self.inbox.admits(id), &self.client);
        for value in changes(&body, &self.number) {
            for message in list(&value["messages"]).iter().filter_map(decode) {
                let user = message.user.clone();
                if self.inbox.deliver(message) {
                    let _ = self.events.send(WindowEvent::Wrote(user));
                }
            }
            for status in list(&value["statuses"])
                .iter()
                .filter(|status| status["status"] == "failed")
            {
                let _ = self.events.send(WindowEvent::Failed(
                    text(&status["id"]).into(),
                    status["errors"][0].clone(),
                ));
            }
        }
        WebResponse::new(200, "text/plain", "ok")
    }
}
