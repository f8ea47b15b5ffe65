//! Which rooms are private. That goes by who is in them, since a room that began as direct can gain people.

use serde_json::{Value as Json, json};

use super::Matrix;
use crate::base::sync::lock;
use crate::channels::chat::ChatError;
use crate::channels::chat::api::{list, text};
use crate::net::address::escape;

/// What we know of a room that the bot is in.
#[derive(Clone, Default)]
pub struct MatrixRoom {
    pub id: String,
    pub is_encrypted: bool,
    /// Whether its members have been told that we cannot read it.
    pub was_warned: bool,
    /// The time of its last message, in the server's milliseconds.
    pub last_message_at: u64,
    /// How many members it has.
    joined: u64,
    /// Who else has joined or is invited. `None` if that has to be asked.
    others: Option<Vec<String>>,
    /// Counts the changes of membership, so that a list of members that was fetched before one is not kept.
    changes: u32,
}

impl MatrixRoom {
    /// Takes in the room's part of a sync.
    pub fn update(&mut self, update: &Json) {
        let events = || {
            list(&update["state"]["events"])
                .iter()
                .chain(list(&update["timeline"]["events"]))
        };
        let has_state = |kind: &str| {
            events().any(|event| event["type"] == kind && event["state_key"].is_string())
        };
        self.is_encrypted |= has_state("m.room.encryption");
        self.joined = update["summary"]["m.joined_member_count"]
            .as_u64()
            .unwrap_or(self.joined);
        if has_state("m.room.member") || update["timeline"]["limited"] == true {
            self.others = None;
            self.changes = self.changes.wrapping_add(1);
        }
        let messages = events().filter(|event| event["type"] == "m.room.message");
        self.last_message_at = messages
            .filter_map(|event| event["origin_server_ts"].as_u64())
            .fold(self.last_message_at, u64::max);
    }
}

impl Matrix {
    /// Applies `change` to a room, which is added if it is new, and returns a copy.
    pub(super) fn room(&self, id: &str, change: &dyn Fn(&mut MatrixRoom)) -> MatrixRoom {
        let mut rooms = lock(&self.rooms);
        let known = rooms
            .iter()
            .position(|room| room.id == id)
            .map(|found| rooms.remove(found));
        let mut room = known.unwrap_or_else(|| MatrixRoom {
            id: id.into(),
            ..MatrixRoom::default()
        });
        change(&mut room);
        rooms.push(room.clone());
        room
    }

    /// Whether `user` is the only other person in it.
    pub(super) fn is_private(&self, room: &MatrixRoom, user: &str) -> Result<bool, ChatError> {
        match &room.others {
            Some(others) => return Ok(*others == [user]),
            // The list of a large room would not fit in memory.
            None if room.joined > 2 => return Ok(false),
            None => {}
        }
        let members = match self.call(
            "GET",
            &format!("/rooms/{}/members?not_membership=leave", escape(&room.id)),
            None,
        ) {
            // We have been put out of it.
            Err(ChatError::Refused(_)) => return Ok(false),
            members => members?,
        };
        let others: Vec<String> = list(&members["chunk"])
            .iter()
            .filter(|member| matches!(text(&member["content"]["membership"]), "join" | "invite"))
            // A member counts however odd their id is, since they can read the room.
            .map(|member| text(&member["state_key"]).to_string())
            .filter(|other| other != self.me())
            .collect();
        if let Some(now) = lock(&self.rooms)
            .iter_mut()
            .find(|now| now.id == room.id && now.changes == room.changes)
        {
            now.others = Some(others.clone());
        }
        Ok(others == [user])
    }

    /// The private room with `user` that was used last, or a new one.
    pub(super) fn direct_room(&self, user: &str) -> Result<String, ChatError> {
        let rooms = lock(&self.rooms).clone();
        let mut best: Option<MatrixRoom> = None;
        for room in rooms {
            let is_better = !room.is_encrypted
                && best
                    .as_ref()
                    .is_none_or(|best| room.last_message_at >= best.last_message_at);
            if is_better && self.is_private(&room, user)? {
                best = Some(room);
            }
        }
        if let Some(room) = best {
            return Ok(room.id);
        }
        let request =
            json!({"preset": "trusted_private_chat", "is_direct": true, "invite": [user]});
        let made = self.call("POST", "/createRoom", Some(&request))?;
        Ok(self.room(text(&made["room_id"]), &|_| ()).id)
    }
}
