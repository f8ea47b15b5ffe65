//! The gateway's events that are somebody's message.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value as Json;

use crate::channels::chat::api::{attachments, id, list, text};
use crate::channels::chat::{ChatLocation, IncomingMessage};
use crate::net::client::Client;

/// The other types are Discord's own notes, like "pinned a message".
const PLAIN_OR_REPLY: [u64; 2] = [0, 19];
const COMMAND: u64 = 2;
pub const BUTTON_PRESS: u64 = 3;

/// What a message and an interaction have in common. A thread is a channel of its own here, so `thread` stays unset.
fn common_fields(user: &Json, event: &Json) -> Option<IncomingMessage> {
    Some(IncomingMessage {
        id: id(&event["id"])?,
        user: id(&user["id"]).filter(|_| user["bot"] != true)?,
        location: ChatLocation {
            chat: id(&event["channel_id"]).or(id(&event["channel"]["id"]))?,
            ..ChatLocation::default()
        },
        in_group: !event["guild_id"].is_null(),
        ..IncomingMessage::default()
    })
}

/// When a message was sent, as the time since 1970.
pub fn sent_at(event: &Json) -> Option<Duration> {
    humantime::parse_rfc3339(&text(&event["timestamp"]).replace("+00:00", "Z"))
        .ok()?
        .duration_since(UNIX_EPOCH)
        .ok()
}

/// A message that a person has written. `me` is the bot's user id.
pub fn message(event: &Json, me: &str, clock: &Client) -> Option<IncomingMessage> {
    if !event["webhook_id"].is_null()
        || !PLAIN_OR_REPLY.contains(&event["type"].as_u64().unwrap_or(0))
    {
        return None;
    }
    let mut message = common_fields(&event["author"], event)?;
    let content = text(&event["content"]);
    let bare = content
        .replace(&format!("<@{me}>"), "")
        .replace(&format!("<@!{me}>"), "");
    let mut named = list(&event["mentions"])
        .iter()
        .chain([&event["referenced_message"]["author"]]);
    message.mentioned = bare != content || named.any(|user| user["id"] == me);
    // Discord gives a bot a role of the same name, which people often mention by mistake.
    let bare = bare
        .strip_prefix("<@&")
        .and_then(|rest| rest.split_once('>'))
        .map_or(&*bare, |(_, rest)| rest);
    message.text = bare.trim_start_matches([',', ':', ' ']).into();
    message.location.reply_to = message.in_group.then(|| message.id.clone());
    message.quoted = event["message_snapshots"][0]["message"]["content"]
        .as_str()
        .map(String::from);
    message.attachments = attachments(&event["attachments"], "filename", "url");
    message.age = sent_at(event)
        .map(|sent| clock.age(sent))
        .unwrap_or_default();
    (!content.is_empty() || message.quoted.is_some() || !message.attachments.is_empty())
        .then_some(message)
}

/// A button or a slash command. What it leaves for `acknowledge` is its type, a space, and its id and token.
pub fn interaction(event: &Json) -> Option<IncomingMessage> {
    let user = event["member"].get("user").unwrap_or(&event["user"]);
    let data = &event["data"];
    let (message, kind) = (common_fields(user, event)?, event["type"].as_u64()?);
    let handle = Some(format!("{kind} {}/{}", message.id, text(&event["token"])));
    match kind {
        BUTTON_PRESS => Some(IncomingMessage {
            text: text(&data["custom_id"]).into(),
            button_press: handle,
            ..message
        }),
        COMMAND => {
            let text = format!(
                "/{} {}",
                text(&data["name"]),
                text(&data["options"][0]["value"])
            );
            Some(IncomingMessage {
                text,
                mentioned: true,
                menu_choice: handle,
                ..message
            })
        }
        _ => None,
    }
}
