//! The long poll: invitations, and what is said in each room. The server is the only record of how far we had got, so
//! nothing is written to the disk.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::decode::decode;
use super::{Matrix, checked};
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::channels::chat::api::{id, list, text};
use crate::channels::chat::dispatcher::LATEST_STOP;
use crate::channels::chat::{ChatError, ChatInbox, ChatLocation, IncomingMessage};
use crate::net::address::escape;
use crate::net::client::Body;
use crate::net::http::HttpError;

pub const POLL: Duration = Duration::from_secs(30);
/// For each room in one answer. That many of the largest events still fit what the client reads.
const MOST_EVENTS: u32 = 25;
/// Of events that an answer has left out.
const MOST_PAGES: usize = 40;
const ENCRYPTED: &str = "This room is end-to-end encrypted, and Pinward cannot read it: nothing said here is acted on, \
    not even !estop. Make a room with encryption switched off, and invite Pinward to it.";

/// `run` matches nothing. It is there since Synapse repeats its answer to a request that it has seen within two minutes.
fn filter(events: u32, run: &str) -> String {
    let (nothing, kinds) = (
        json!({"not_types": ["*"]}),
        [
            "m.room.member",
            "m.room.encryption",
            "m.room.message",
            "m.room.encrypted",
        ],
    );
    let room = json!({
        "state": {"types": kinds, "lazy_load_members": true}, "timeline": {"types": kinds, "limit": events},
        "ephemeral": nothing, "account_data": nothing,
    });
    escape(
        &json!({"presence": {"not_types": ["*", run]}, "account_data": nothing, "room": room})
            .to_string(),
    )
}

fn each(rooms: &Json) -> impl Iterator<Item = (&String, &Json)> {
    rooms.as_object().into_iter().flatten()
}

impl Matrix {
    /// Returns only with a fault.
    pub(super) fn follow(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        // The first answer comes at once, and shows that the connection works.
        let mut wait = Duration::ZERO;
        loop {
            let since = lock(&self.since).clone();
            let ask = |events: u32| {
                let from = since
                    .as_ref()
                    .map(|since| format!("&since={}", escape(since)))
                    .unwrap_or_default();
                let path = format!(
                    "/client/v3/sync?timeout={}&filter={}{from}",
                    wait.as_millis(),
                    filter(events, &self.run)
                );
                self.poller.poll(inbox.closing(), |client| {
                    self.exchange(client, "GET", &path, &Body::default())
                })
            };
            let news = checked(match ask(MOST_EVENTS) {
                // The server has just answered `whoami`, so this is likely too large, and would be so for ever.
                Err(HttpError::Broken(_)) if wait.is_zero() => ask(1)?,
                answer => answer?,
            })?;
            let next = id(&news["next_batch"]).ok_or(ChatError::Temporary(
                "that is no Matrix server; check url".into(),
            ))?;
            lock(&self.rooms).retain(|room| news["rooms"]["leave"].get(&room.id).is_none());
            for (room, news) in each(&news["rooms"]["join"]) {
                self.hear(inbox, room, news, since.as_deref())?;
            }
            // After the messages, since a room on a distant server can take long to join.
            for (room, news) in each(&news["rooms"]["invite"]) {
                self.consider(inbox, room, news)?;
            }
            *lock(&self.since) = Some(next);
            inbox.connected();
            wait = POLL;
        }
    }

    fn is_our_invitation(&self, event: &Json) -> bool {
        event["type"] == "m.room.member"
            && event["state_key"] == self.me()
            && event["content"]["membership"] == "invite"
    }

    /// A stranger's invitation stays open, and is taken up at the first start that admits them.
    fn consider(&self, inbox: &ChatInbox, room: &str, news: &Json) -> Result<(), ChatError> {
        // The last, as the inviter's server supplies those before it unchecked.
        let invitation = list(&news["invite_state"]["events"])
            .iter()
            .rfind(|event| self.is_our_invitation(event));
        let Some(inviter) = invitation.map(|event| text(&event["sender"])) else {
            return Ok(());
        };
        if !inbox.admits(inviter) {
            inbox.note_stranger(inviter);
            return Ok(());
        }
        let join = || {
            self.call(
                "POST",
                &format!("/rooms/{}/join", escape(room)),
                Some(&json!({})),
            )
        };
        match join() {
            Err(fault @ ChatError::RetryAfter(..)) => return Err(fault),
            // One room that cannot be joined must not make us deaf in all the others.
            Err(fault) => log::warn!(
                "matrix: {} was not joined: {}; reload to try again",
                quoted(room),
                fault.text()
            ),
            Ok(_) => {}
        }
        Ok(())
    }

    fn age_of(&self, event: &Json) -> Duration {
        self.poller.age(Duration::from_millis(
            event["origin_server_ts"].as_u64().unwrap_or(0),
        ))
    }

    /// A room's new events, the oldest first. If the server has left some out, they are fetched back to `since`, to one
    /// that `is_end`, or to the age at which even a stop no longer counts.
    fn timeline(
        &self,
        room: &str,
        given: &Json,
        since: Option<&str>,
        is_end: &dyn Fn(&Json) -> bool,
    ) -> Vec<Json> {
        let mut events = list(&given["events"]).to_vec();
        let mut from = id(&given["prev_batch"]).filter(|_| given["limited"] == true);
        let to = since
            .map(|since| format!("&to={}", escape(since)))
            .unwrap_or_default();
        for _ in 0..MOST_PAGES {
            let has_all = events
                .iter()
                .any(|event| is_end(event) || self.age_of(event) > LATEST_STOP);
            let Some(token) = from.filter(|_| !has_all) else {
                break;
            };
            let path = format!(
                "/rooms/{}/messages?dir=b&limit={MOST_EVENTS}&from={}{to}",
                escape(room),
                escape(&token)
            );
            let warn = |fault: &ChatError| {
                log::warn!(
                    "matrix: older messages in {} were not read: {}",
                    quoted(room),
                    fault.text()
                )
            };
            let page = self
                .call("GET", &path, None)
                .inspect_err(warn)
                .unwrap_or_default();
            events.splice(0..0, list(&page["chunk"]).iter().rev().cloned());
            from = id(&page["end"]).filter(|_| !list(&page["chunk"]).is_empty());
        }
        events
    }

    fn hear(
        &self,
        inbox: &ChatInbox,
        id: &str,
        news: &Json,
        since: Option<&str>,
    ) -> Result<(), ChatError> {
        let room = self.room(id, &|room| room.update(news));
        // History is not for us: what was said before we were invited, or before our last words in an earlier run.
        let is_ours =
            |event: &Json| event["sender"] == self.me() && event["type"] == "m.room.message";
        let is_end =
            |event: &Json| self.is_our_invitation(event) || since.is_none() && is_ours(event);
        let events = self.timeline(id, &news["timeline"], since, &is_end);
        let recent = events.rsplit(is_end).next().unwrap_or_default();
        let mut must_tell = false;
        for event in recent {
            let sender = text(&event["sender"]);
            if room.is_encrypted {
                let is_arrival =
                    event["type"] == "m.room.encryption" || event["state_key"] == self.me();
                let is_said =
                    event["state_key"].is_null() && sender != self.me() && inbox.admits(sender);
                // In private every time, for it may have been a stop.
                must_tell |= (is_arrival || is_said) && !room.is_told
                    || is_said && self.is_private(&room, sender)?;
            } else if let Some(message) = decode(event, id, self.me()) {
                let age = self.age_of(event);
                // The copy in hand does not have the members that an earlier message made us ask for.
                let in_group = !self.is_private(&self.room(id, &|_| ()), sender)?;
                inbox.deliver(IncomingMessage {
                    age,
                    in_group,
                    ..message
                });
            }
        }
        if must_tell {
            self.room(id, &|room| room.is_told = true);
            log::warn!(
                "matrix: {} is encrypted, so nothing in it is heard; use a room without encryption",
                quoted(id)
            );
            inbox.say(
                ChatLocation {
                    chat: id.into(),
                    ..ChatLocation::default()
                },
                ENCRYPTED,
            );
        }
        Ok(())
    }
}
