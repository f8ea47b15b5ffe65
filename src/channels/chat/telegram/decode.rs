//! The updates that are somebody's message, or their press of a button.

use std::time::Duration;

use serde_json::Value as Json;

use super::BotIdentity;
use crate::channels::chat::api::{id, split_at_mentions, text};
use crate::channels::chat::{Attachment, ChatLocation, IncomingMessage};
use crate::net::client::Client;

pub(super) fn decode(update: &Json, me: &BotIdentity, clock: &Client) -> Option<IncomingMessage> {
    let press = update.get("callback_query");
    let message = press.unwrap_or(update).get("message")?;
    let from = &press.unwrap_or(message)["from"];
    let in_group = message["chat"]["type"] != "private";
    // In an ordinary group a chain of replies has a thread's id too, which cannot be sent to.
    let thread = id(&message["message_thread_id"]).filter(|_| message["is_topic_message"] == true);
    let reply_to = id(&message["message_id"]).filter(|_| in_group && press.is_none());
    let mut incoming = IncomingMessage {
        id: format!("{} {}", me.id, id(&update["update_id"])?),
        user: id(&from["id"]).filter(|_| from["is_bot"] != true)?,
        location: ChatLocation {
            chat: id(&message["chat"]["id"])?,
            thread,
            reply_to,
        },
        in_group,
        ..IncomingMessage::default()
    };
    if let Some(press) = press {
        // A press has no date, and needs none: the request that it answers expires by itself.
        return Some(IncomingMessage {
            text: text(&press["data"]).into(),
            button_press: Some(id(&press["id"])?),
            ..incoming
        });
    }
    let words = text(message.get("text").unwrap_or(&message["caption"]));
    match message
        .get("forward_origin")
        .or(message.get("forward_date"))
    {
        Some(_) => incoming.quoted = Some(words.into()),
        None => {
            let (text, mentioned) = without_handle(words, &me.handle)?;
            incoming.text = text;
            incoming.mentioned = mentioned;
        }
    }
    // Every message in a topic is a reply to the one that opened it.
    let answered = &message["reply_to_message"];
    incoming.mentioned |= id(&answered["from"]["id"]).as_ref() == Some(&me.id)
        && answered.get("forum_topic_created").is_none();
    incoming.age = clock.age(Duration::from_secs(message["date"].as_u64()?));
    for kind in ["document", "photo", "voice", "audio", "video"] {
        let Some(file) = message.get(kind) else {
            continue;
        };
        let bytes = if kind == "document" {
            file["file_size"].as_u64().unwrap_or(0)
        } else {
            u64::MAX
        };
        let name = file["file_name"].as_str().unwrap_or(kind).into();
        incoming.attachments.push(Attachment {
            name,
            bytes,
            handle: text(&file["file_id"]).into(),
        });
    }
    (!words.is_empty() || !incoming.attachments.is_empty()).then_some(incoming)
}

/// The text without the bot's `@name`, and whether it is meant for the bot. `None` for another bot's command.
fn without_handle(words: &str, handle: &str) -> Option<(String, bool)> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_command =
        |before: &str| before.starts_with('/') && !before.contains(char::is_whitespace);
    match split_at_mentions(words, handle).find(|(before, after)| {
        !after.starts_with(is_name) && (is_command(before) || !before.ends_with(is_name))
    }) {
        Some((before, after)) => Some((
            format!("{before}{}", after.trim_start_matches([',', ':'])),
            true,
        )),
        None if words
            .split_once('@')
            .is_some_and(|(before, _)| is_command(before)) =>
        {
            None
        }
        None => Some((words.into(), words.starts_with('/'))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bots_own_name_is_a_mention() {
        for (words, expected) in [
            ("@Pin_Bot, pump on", Some((" pump on", true))),
            ("ü @pin_bot", Some(("ü ", true))),
            ("/estop@pin_bot resume", Some(("/estop resume", true))),
            ("/estop", Some(("/estop", true))),
            ("/estop@pin_bot2", None),
            ("@pin_bot2 pump on", Some(("@pin_bot2 pump on", false))),
            ("mail me@pin_bot.org", Some(("mail me@pin_bot.org", false))),
        ] {
            assert_eq!(
                without_handle(words, "@pin_bot"),
                expected.map(|(text, meant)| (text.into(), meant)),
                "{words}"
            );
        }
    }
}
