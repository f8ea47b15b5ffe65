//! The body of a call to the webhook, and the messages in it.

use std::time::Duration;

use serde_json::Value as Json;

use crate::channels::chat::api::{id, list, preferred_id, text};
use crate::channels::chat::{Attachment, ChatLocation, IncomingMessage};
use crate::net::client::Client;

/// The parts of a body that are about `number`, each with `messages` and `statuses`. An app's webhook hears of all the
/// app's numbers.
pub fn changes<'a>(body: &'a Json, number: &'a str) -> impl Iterator<Item = &'a Json> {
    let all = list(&body["entry"])
        .iter()
        .flat_map(|entry| list(&entry["changes"]));
    all.filter(move |change| {
        change["field"] == "messages" && change["value"]["metadata"]["phone_number_id"] == number
    })
    .map(|change| &change["value"])
}

pub fn decode(
    message: &Json,
    admits: &dyn Fn(&str) -> bool,
    clock: &Client,
) -> Option<IncomingMessage> {
    let kind = text(&message["type"]);
    let content = &message[kind];
    let message_id = id(&message["id"]).filter(|_| message["group_id"].is_null())?;
    let mut attachments = Vec::new();
    let mut button_press = None;
    let words = match kind {
        "text" => text(&content["body"]),
        "interactive" => {
            button_press = Some(message_id.clone());
            content["button_reply"]["id"].as_str()?
        }
        "document" | "image" | "audio" | "video" => {
            // The webhook does not give the size. Only a document can be text, so the others are not worth fetching.
            let bytes = if kind == "document" { 0 } else { u64::MAX };
            let name = content["filename"].as_str().unwrap_or(kind).into();
            attachments.push(Attachment {
                name,
                bytes,
                handle: id(&content["id"])?,
            });
            text(&content["caption"])
        }
        _ => return None,
    };
    let is_forwarded = ["forwarded", "frequently_forwarded"]
        .iter()
        .any(|mark| message["context"][mark] == true);
    let user = preferred_id(&[&message["from"], &message["from_user_id"]], admits)?;
    Some(IncomingMessage {
        location: ChatLocation {
            chat: user.clone(),
            thread: None,
            reply_to: Some(message_id.clone()),
        },
        id: message_id,
        user,
        text: if is_forwarded { "" } else { words }.into(),
        quoted: (is_forwarded && !words.is_empty()).then(|| words.into()),
        attachments,
        age: clock.age(Duration::from_secs(
            id(&message["timestamp"])?.parse().ok()?,
        )),
        button_press,
        ..IncomingMessage::default()
    })
}
