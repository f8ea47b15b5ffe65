//! The long poll: invitations, and what is said in each room. The server is the only record of how far we had got, so
//! nothing is written to the disk.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::decode::decode;
use super::{Matrix, read_result};
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::channels::chat::api::{id, list, text};
use crate::channels::chat::dispatcher::MAX_STOP_AGE;
use crate::channels::chat::{ChatError, ChatInbox, ChatLocation, IncomingMessage};
use crate::messages::Words;
use crate::messages::chat::ChatNotice;
use crate::net::address::escape;
use crate::net::client::Body;
use crate::net::http::HttpError;

pub const POLL: Duration = Duration::from_secs(30);
/// For each room in one answer. That many of the largest events still fit what the client reads.
const MOST_EVENTS: u32 = 25;
/// How often to ask for more of the events that an answer has left out.
const MOST_PAGES: usize = 40;

/// The filter for a sync, which asks for up to `events` events in each room.
///
/// `run_id` matches no event. It makes the request unique, since Synapse repeats its answer to one that it has seen
/// within two minutes.
fn filter(events: u32, run_id: &str) -> String {
    let nothing = json!({"not_types": ["*"]});
    let kinds = [
        "m.room.member",
        "m.room.encryption",
        "m.room.message",
        "m.room.encrypted",
    ];
    let room = json!({
        "state": {"types": kinds, "lazy_load_members": true}, "timeline": {"types": kinds, "limit": events},
        "ephemeral": nothing, "account_data": nothing,
    });
    escape(
        &json!({"presence": {"not_types": ["*", run_id]}, "account_data": nothing, "room": room})
            .to_string(),
    )
}

fn each(rooms: &Json) -> impl Iterator<Item = (&String, &Json)> {
    rooms.as_object().into_iter().flatten()
}

impl Matrix {
    /// Syncs over and over. It returns only with an error.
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
                    filter(events, &self.run_id)
                );
                self.poller.poll(inbox.closing(), |client| {
                    self.exchange(client, "GET", &path, &Body::default())
                })
            };
            let update = read_result(match ask(MOST_EVENTS) {
                // The server has just answered `whoami`, so the network works. The answer was probably too large, and would
                // be so each time, so a smaller one is asked for.
                Err(HttpError::Broken(_)) if wait.is_zero() => ask(1)?,
                answer => answer?,
            })?;
            let next = id(&update["next_batch"]).ok_or(ChatError::Temporary(
                "that is no Matrix server; check url".into(),
            ))?;
            lock(&self.rooms).retain(|room| update["rooms"]["leave"].get(&room.id).is_none());
            for (room, update) in each(&update["rooms"]["join"]) {
                self.read_room(inbox, room, update, since.as_deref())?;
            }
            // Invitations come after the messages, since a room on a distant server can take long to join.
            for (room, update) in each(&update["rooms"]["invite"]) {
                self.consider_invitation(inbox, room, update)?;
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

    /// Joins the room if the inviter is on an allowlist. A stranger's invitation stays open,
    /// and is taken up at the first start that admits them.
    fn consider_invitation(
        &self,
        inbox: &ChatInbox,
        room: &str,
        update: &Json,
    ) -> Result<(), ChatError> {
        // Only the last event counts, as the inviter's server supplies those before it unchecked.
        let invitation = list(&update["invite_state"]["events"])
            .iter()
            .rfind(|event| self.is_our_invitation(event));
        let Some(inviter) = invitation.map(|event| text(&event["sender"])) else {
            return Ok(());
        };
        if !inbox.admits(inviter) {
            inbox.ignore_stranger(inviter);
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
            Err(error @ ChatError::RetryAfter(..)) => return Err(error),
            // One room that cannot be joined must not make us deaf in all the others.
            Err(error) => log::warn!(
                "matrix: {} was not joined: {}; reload to try again",
                quoted(room),
                error.text()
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
                .any(|event| is_end(event) || self.age_of(event) > MAX_STOP_AGE);
            let Some(token) = from.filter(|_| !has_all) else {
                break;
            };
            let path = format!(
                "/rooms/{}/messages?dir=b&limit={MOST_EVENTS}&from={}{to}",
                escape(room),
                escape(&token)
            );
            let warn = |error: &ChatError| {
                log::warn!(
                    "matrix: older messages in {} were not read: {}",
                    quoted(room),
                    error.text()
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

    /// Delivers the new messages in one room's part of a sync.
    fn read_room(
        &self,
        inbox: &ChatInbox,
        id: &str,
        update: &Json,
        since: Option<&str>,
    ) -> Result<(), ChatError> {
        let room = self.room(id, &|room| room.update(update));
        // History is not for us: what was said before we were invited, or before our last words in an earlier run.
        let is_ours =
            |event: &Json| event["sender"] == self.me() && event["type"] == "m.room.message";
        let is_end =
            |event: &Json| self.is_our_invitation(event) || since.is_none() && is_ours(event);
        let events = self.timeline(id, &update["timeline"], since, &is_end);
        let recent = events.rsplit(is_end).next().unwrap_or_default();
        let mut must_warn = false;
        for event in recent {
            let sender = text(&event["sender"]);
            if room.is_encrypted {
                let is_arrival =
                    event["type"] == "m.room.encryption" || event["state_key"] == self.me();
                let is_said =
                    event["state_key"].is_null() && sender != self.me() && inbox.admits(sender);
                // A group is warned once. A private room is warned every time, since the message may have been a stop.
                must_warn |= (is_arrival || is_said) && !room.was_warned
                    || is_said && self.is_private(&room, sender)?;
            } else if let Some(message) = decode(event, id, self.me()) {
                let age = self.age_of(event);
                // The room is looked up again, since an earlier message may have made us fetch its members.
                let in_group = !self.is_private(&self.room(id, &|_| ()), sender)?;
                inbox.deliver(IncomingMessage {
                    age,
                    in_group,
                    ..message
                });
            }
        }
        if must_warn {
            self.room(id, &|room| room.was_warned = true);
            log::warn!(
                "matrix: {} is encrypted, so nothing in it is heard; use a room without encryption",
                quoted(id)
            );
            inbox.say(
                ChatLocation::of_chat(id),
                &ChatNotice::EncryptedRoom.words(),
            );
        }
        Ok(())
    }
}
