//! The envelopes that are somebody's message, command or press of a button.

use std::time::Duration;

use serde_json::Value as Json;

use super::ENTITIES;
use crate::channels::chat::api::{self, id, text};
use crate::channels::chat::{ChatLocation, IncomingMessage};
use crate::net::client::Client;

/// `me` is the bot's user id.
pub fn decode(envelope: &Json, me: &str, clock: &Client) -> Option<IncomingMessage> {
    let payload = &envelope["payload"];
    let common_fields = |user: &Json, chat: &Json, message: &Json| {
        let location = ChatLocation {
            chat: id(chat)?,
            thread: id(&message["thread_ts"]),
            reply_to: None,
        };
        let in_group = !location.chat.starts_with('D') && message["channel_type"] != "im";
        Some(IncomingMessage {
            id: text(&payload["trigger_id"]).into(),
            user: id(user)?,
            location,
            in_group,
            ..IncomingMessage::default()
        })
    };
    let unescaped = |text: &str| {
        ENTITIES
            .iter()
            .rev()
            .fold(text.to_string(), |text, (plain, escaped)| {
                text.replace(escaped, plain)
            })
    };
    match text(&envelope["type"]) {
        "interactive" if payload["type"] == "block_actions" => {
            let mut press = common_fields(
                &payload["user"]["id"],
                &payload["channel"]["id"],
                &payload["message"],
            )?;
            // A message that has been replied to names itself as its thread.
            if press.location.thread.as_deref() == payload["message"]["ts"].as_str() {
                press.location.thread = None;
            }
            Some(IncomingMessage {
                text: text(&payload["actions"][0]["value"]).into(),
                button_press: Some(String::new()),
                ..press
            })
        }
        "slash_commands" => {
            let words = unescaped(&format!(
                "{} {}",
                text(&payload["command"]),
                text(&payload["text"])
            ));
            Some(IncomingMessage {
                text: words,
                mentioned: true,
                ..common_fields(&payload["user_id"], &payload["channel_id"], &Json::Null)?
            })
        }
        "events_api" => {
            let event = &payload["event"];
            let is_message = matches!(text(&event["type"]), "message" | "app_mention")
                && matches!(
                    text(&event["subtype"]),
                    "" | "file_share" | "thread_broadcast"
                );
            let is_human =
                event["bot_id"].is_null() && event["user"] != me && event["edited"].is_null();
            let message = common_fields(&event["user"], &event["channel"], event)
                .filter(|_| is_message && is_human)?;
            let (words, handle) = (text(&event["text"]), format!("<@{me}>"));
            let sent = text(&event["ts"]).split('.').next()?.parse().ok()?;
            Some(IncomingMessage {
                // A mention comes as two events, which have only this in common.
                id: format!("{} {}", message.location.chat, text(&event["ts"])),
                mentioned: words.contains(&handle) || event["parent_user_id"] == me,
                text: unescaped(
                    words
                        .replace(&handle, "")
                        .trim_start_matches([',', ':', ' ']),
                ),
                attachments: api::attachments(&event["files"], "name", "url_private"),
                age: clock.age(Duration::from_secs(sent)),
                ..message
            })
        }
        _ => None,
    }
}
