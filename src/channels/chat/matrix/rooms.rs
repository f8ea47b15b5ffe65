//! Which rooms are private. That goes by who is in them, since a room that began as direct can gain people.

use serde_json::{Value as Json, json};

use super::Matrix;
use crate::base::sync::lock;
use crate::channels::chat::ChatError;
use crate::channels::chat::api::{list, text};
use crate::net::address::escape;

#[derive(Clone, Default)]
pub struct Room {
    pub id: String,
    pub is_encrypted: bool,
    /// Whether it has been told that its encryption shuts us out.
    pub is_told: bool,
    /// The time of its last message, in the server's milliseconds.
    pub used: u64,
    joined: u64,
    /// Who else has joined or is invited. `None` if that has to be asked.
    others: Option<Vec<String>>,
    /// Counts the changes of membership, so that an answer that one has overtaken is not kept.
    changes: u32,
}

impl Room {
    /// Takes in the room's part of a sync.
    pub fn update(&mut self, news: &Json) {
        let events = || {
            list(&news["state"]["events"])
                .iter()
                .chain(list(&news["timeline"]["events"]))
        };
        let has_state = |kind: &str| {
            events().any(|event| event["type"] == kind && event["state_key"].is_string())
        };
        self.is_encrypted |= has_state("m.room.encryption");
        self.joined = news["summary"]["m.joined_member_count"]
            .as_u64()
            .unwrap_or(self.joined);
        if has_state("m.room.member") || news["timeline"]["limited"] == true {
            (self.others, self.changes) = (None, self.changes.wrapping_add(1));
        }
        let messages = events().filter(|event| event["type"] == "m.room.message");
        self.used = messages
            .filter_map(|event| event["origin_server_ts"].as_u64())
            .fold(self.used, u64::max);
    }
}

impl Matrix {
    /// Applies `change` to a room, which is added if it is new, and returns a copy.
    pub(super) fn room(&self, id: &str, change: &dyn Fn(&mut Room)) -> Room {
        let mut rooms = lock(&self.rooms);
        let known = rooms
            .iter()
            .position(|room| room.id == id)
            .map(|place| rooms.remove(place));
        let mut room = known.unwrap_or_else(|| Room {
            id: id.into(),
            ..Room::default()
        });
        change(&mut room);
        rooms.push(room.clone());
        room
    }

    /// Whether `user` is the only other person in it.
    pub(super) fn is_private(&self, room: &Room, user: &str) -> Result<bool, ChatError> {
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
            // However odd their id, as they can read the room.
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
        let (rooms, mut best) = (lock(&self.rooms).clone(), None::<Room>);
        for room in rooms {
            let is_better =
                !room.is_encrypted && best.as_ref().is_none_or(|best| room.used >= best.used);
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
