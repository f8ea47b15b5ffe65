//! What was said while there was no session. Discord repeats events only to a session that is resumed.

use std::time::Duration;

use serde_json::Value as Json;

use super::{Discord, decode};
use crate::channels::chat::api::{id, list};
use crate::channels::chat::catch_up::{CatchUp, HistoryEntry, PAGE};
use crate::channels::chat::{Adapter, ChatError, ChatInbox};
use crate::net::client::Body;

/// The start of 2015, from which an id counts milliseconds in its upper bits.
const EPOCH_MS: u64 = 1_420_070_400_000;

fn time_of(snowflake: &Json) -> Option<Duration> {
    Some(Duration::from_millis(
        (id(snowflake)?.parse::<u64>().ok()? >> 22) + EPOCH_MS,
    ))
}

impl Discord {
    pub(super) fn catch_up(&self, me: &str, inbox: &ChatInbox) {
        let mut missed = CatchUp::new(inbox, self.client.age(Duration::ZERO));
        let search = self.search(me, inbox, &mut missed);
        missed.deliver(search);
    }

    /// Reads the private chat with everybody on an allowlist, and each channel and thread that has new messages.
    fn search(&self, me: &str, inbox: &ChatInbox, missed: &mut CatchUp) -> Result<(), ChatError> {
        let get = |path: &str| self.call("GET", path, &Body::default());
        let read = |channel: &str, guild: &Json, missed: &mut CatchUp| {
            let mut before = String::new();
            missed.read(&mut || {
                let page = get(&format!(
                    "/channels/{channel}/messages?limit={PAGE}{before}"
                ))?;
                let last = list(&page).last().and_then(|message| id(&message["id"]));
                before = format!("&before={}", last.unwrap_or_default());
                let entry = |message: &Json| {
                    // Only the gateway's events say which server a message is in.
                    let mut message = message.clone();
                    if let Some(fields) = message.as_object_mut() {
                        fields.insert("guild_id".into(), guild.clone());
                    }
                    HistoryEntry {
                        sent: decode::sent_at(&message).unwrap_or_default(),
                        is_ours: message["author"]["id"] == me,
                        message: decode::message(&message, me, &self.client),
                    }
                };
                Ok(list(&page).iter().map(entry).collect())
            })
        };
        for person in inbox.people() {
            match self.direct_chat(&person) {
                // They share no server with the bot.
                Err(ChatError::Refused(_)) => {}
                channel => read(&channel?, &Json::Null, missed)?,
            }
        }
        for guild in list(&get("/users/@me/guilds")?)
            .iter()
            .filter_map(|guild| id(&guild["id"]))
        {
            let channels = get(&format!("/guilds/{guild}/channels"))?;
            let threads = get(&format!("/guilds/{guild}/threads/active"))?;
            for channel in list(&channels).iter().chain(list(&threads["threads"])) {
                let has_news =
                    time_of(&channel["last_message_id"]).is_some_and(|sent| missed.is_new(sent));
                if let Some(channel) = id(&channel["id"]).filter(|_| has_news) {
                    read(&channel, &guild.as_str().into(), missed)?;
                }
            }
        }
        Ok(())
    }
}
