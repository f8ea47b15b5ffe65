//! A post, or the event that brings one, as a message.

use std::time::Duration;

use serde_json::Value as Json;

use super::BotUser;
use crate::base::json::parse_json;
use crate::channels::chat::api::{self, id, text};
use crate::channels::chat::catch_up::HistoryEntry;
use crate::channels::chat::{ChatLocation, IncomingMessage};
use crate::net::client::Client;

/// Decodes a `posted` event, whose post is JSON within a string.
pub(super) fn decode(data: &Json, me: &BotUser, clock: &Client) -> Option<HistoryEntry> {
    Some(entry(
        &parse_json(text(&data["post"]).as_bytes()).ok()?,
        &data["channel_type"],
        me,
        clock,
    ))
}

pub(super) fn entry(
    post: &Json,
    channel_type: &Json,
    me: &BotUser,
    clock: &Client,
) -> HistoryEntry {
    let sent = Duration::from_millis(post["create_at"].as_u64().unwrap_or(0));
    HistoryEntry {
        sent,
        is_ours: post["user_id"] == me.id,
        message: message(post, channel_type, me, clock),
    }
}

fn message(
    post: &Json,
    channel_type: &Json,
    me: &BotUser,
    clock: &Client,
) -> Option<IncomingMessage> {
    // A webhook posts under the id of whoever made it, for anybody who knows its address.
    let is_automatic = ["from_webhook", "from_bot", "from_plugin"]
        .iter()
        .any(|mark| post["props"].get(mark).is_some());
    if is_automatic || post["user_id"] == me.id || !text(&post["type"]).is_empty() {
        return None;
    }
    let bare = without_handle(text(&post["message"]), &me.handle);
    Some(IncomingMessage {
        id: id(&post["id"])?,
        user: id(&post["user_id"])?,
        location: ChatLocation {
            chat: id(&post["channel_id"])?,
            thread: id(&post["root_id"]),
            reply_to: None,
        },
        in_group: channel_type != "D",
        mentioned: bare.is_some(),
        text: bare.unwrap_or_else(|| text(&post["message"]).into()),
        attachments: api::attachments(&post["metadata"]["files"], "name", "id"),
        age: clock.age(Duration::from_millis(post["create_at"].as_u64()?)),
        ..IncomingMessage::default()
    })
}

/// `words` with `handle` taken out. `None` unless they hold it as a whole name.
fn without_handle(words: &str, handle: &str) -> Option<String> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let (before, after) = api::split_at_mentions(words, handle).find(|(before, after)| {
        !before.ends_with(is_name) && !after.trim_start_matches('.').starts_with(is_name)
    })?;
    Some(format!("{before}{}", after.trim_start_matches([',', ':'])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_name_is_a_mention() {
        assert_eq!(
            without_handle("@Pin: pump on", "@pin").as_deref(),
            Some(" pump on")
        );
        assert_eq!(
            without_handle("pump on, @pin.", "@pin").as_deref(),
            Some("pump on, .")
        );
        for words in ["@pin2 pump on", "@pin.other pump on", "me@pin"] {
            assert_eq!(without_handle(words, "@pin"), None, "{words}");
        }
    }
}
