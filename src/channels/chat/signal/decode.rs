//! The envelopes that are somebody's message.

use std::time::Duration;

use serde_json::Value as Json;

use crate::channels::chat::api::{id, list, preferred_id, text};
use crate::channels::chat::{Attachment, ChatLocation, IncomingMessage};
use crate::net::client::Client;

/// What stands in the text where somebody is mentioned.
const MENTION: char = '\u{fffc}';
/// Each mention is looked up among all the others, and a stranger's message is decoded too, so the work must be bounded.
const MOST_MENTIONS: usize = 100;

/// Receipts, reactions, edits and what the account's other devices send are no messages.
pub fn decode(
    envelope: &Json,
    account: &str,
    admits: &dyn Fn(&str) -> bool,
    clock: &Client,
) -> Option<IncomingMessage> {
    let data = &envelope["dataMessage"];
    let attachment = |file: &Json| Attachment {
        name: file["filename"]
            .as_str()
            .unwrap_or(text(&file["contentType"]))
            .into(),
        bytes: file["size"].as_u64().unwrap_or(0),
        handle: text(&file["id"]).into(),
    };
    let attachments: Vec<Attachment> = list(&data["attachments"]).iter().map(attachment).collect();
    if text(&data["message"]).is_empty() && attachments.is_empty() {
        return None;
    }
    // People can hide their number, and then only the UUID is known.
    let user = preferred_id(
        &["sourceNumber", "sourceUuid", "source"].map(|key| &envelope[key]),
        admits,
    )?;
    let is_us = |number: &Json| *number == account;
    let mentions = list(&data["mentions"]);
    let mut words = String::new();
    // In UTF-16 units, as Signal counts.
    let mut position = 0;
    for letter in text(&data["message"]).chars() {
        match mentions
            .iter()
            .take(if letter == MENTION { MOST_MENTIONS } else { 0 })
            .find(|it| it["start"] == position)
        {
            Some(mention) if is_us(&mention["number"]) => {}
            Some(mention) => words.extend(["@", text(&mention["name"])]),
            None => words.push(letter),
        }
        position += letter.len_utf16();
    }
    let time = |key: &str| {
        envelope[key]
            .as_u64()
            .filter(|&time| time > 0)
            .map(Duration::from_millis)
    };
    let sent = time("serverReceivedTimestamp").or(time("timestamp"))?;
    // How long Signal's server held the message, by its own clock. That is right even if signal-cli's clock is behind.
    let queued = time("serverDeliveredTimestamp")
        .unwrap_or_default()
        .saturating_sub(sent);
    // A message in a group with no usable id is dropped, so that it cannot pass for a private one.
    let group = if data["groupInfo"].is_null() {
        None
    } else {
        Some(id(&data["groupInfo"]["groupId"])?)
    };
    let answers_us = is_us(&data["quote"]["authorNumber"]);
    Some(IncomingMessage {
        id: format!("{user}:{}", envelope["timestamp"]),
        in_group: group.is_some(),
        location: ChatLocation {
            chat: group.unwrap_or_else(|| user.clone()),
            ..ChatLocation::default()
        },
        user,
        mentioned: answers_us || mentions.iter().any(|mention| is_us(&mention["number"])),
        text: words.trim_start_matches([',', ':']).into(),
        quoted: Some(text(&data["quote"]["text"]).into())
            .filter(|quote: &String| !quote.is_empty() && !answers_us),
        attachments,
        age: queued.max(clock.age(sent)),
        ..IncomingMessage::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::channels::chat::fuzz::clock;

    #[test]
    fn a_group_with_no_id_is_not_taken_for_a_private_chat() {
        let chat = |group| {
            let envelope = json!({"source": "a-1", "timestamp": 9, "dataMessage": {"message": "on", "groupInfo": group}});
            decode(&envelope, "+15555550100", &|_| true, &clock())
                .map(|message| message.location.chat)
        };
        assert_eq!(
            [json!(null), json!({"groupId": "g"}), json!({})].map(chat),
            [Some("a-1".into()), Some("g".into()), None]
        );
    }
}
