//! Messages for people whom the service cannot reach now. They are kept on disk until it can.
//!
//! The backlog of alerts cannot hold them: one owner who is away would keep every later alert from all the others.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ChatInbox, ChatLocation};
use crate::base::clock::Timestamp;
use crate::base::files;
use crate::messages::Words;
use crate::messages::chat::{ChatNotice, HoldReason};

/// For each person. Beyond this the oldest are dropped, and counted.
const MOST_HELD: usize = 20;

#[derive(Serialize, Deserialize)]
struct HeldMessage {
    person: String,
    words: String,
    since: Timestamp,
    /// How many older messages to this person were dropped.
    #[serde(default)]
    dropped: usize,
}

/// The held messages of one account, and the file that they are saved in.
pub struct HeldMessages {
    file: PathBuf,
    messages: Vec<HeldMessage>,
}

impl HeldMessages {
    pub fn load(file: PathBuf) -> Self {
        let saved = files::read(&file)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            file,
            messages: saved.unwrap_or_default(),
        }
    }

    /// Everybody for whom a message is held.
    pub fn people(&self) -> Vec<String> {
        let mut people: Vec<String> = Vec::new();
        for HeldMessage { person, .. } in &self.messages {
            if !people.contains(person) {
                people.push(person.clone());
            }
        }
        people
    }

    pub fn keep(&mut self, person: &str, words: &str) {
        let is_theirs = |message: &HeldMessage| message.person == person;
        let is_full = self
            .messages
            .iter()
            .filter(|message| is_theirs(message))
            .count()
            >= MOST_HELD;
        if is_full && let Some(oldest) = self.messages.iter().position(is_theirs) {
            let dropped = self.messages.remove(oldest).dropped + 1;
            if let Some(next) = self.messages.iter_mut().find(|message| is_theirs(message)) {
                next.dropped = dropped;
            }
        }
        self.messages.push(HeldMessage {
            person: person.into(),
            words: words.into(),
            since: Timestamp::now(),
            dropped: 0,
        });
        self.save();
    }

    /// Sends all that is held for `person`, each with its age and the `reason` why it is late.
    pub fn release(&mut self, person: &str, inbox: &ChatInbox, reason: HoldReason) {
        let count = self.messages.len();
        for message in self
            .messages
            .extract_if(.., |message| message.person == person)
        {
            let notice = ChatNotice::Released {
                text: &message.words,
                age: message.since.age(),
                reason,
                dropped: message.dropped,
            };
            inbox.say(ChatLocation::of_chat(person), &notice.words());
        }
        if self.messages.len() < count {
            self.save();
        }
    }

    fn save(&self) {
        let result = if self.messages.is_empty() {
            std::fs::remove_file(&self.file)
        } else {
            files::update(&self.file, json!(self.messages).to_string().as_bytes())
        };
        if let Err(error) = result {
            log::warn!(
                "{}: {error}; held messages survive a restart only if it is writable",
                self.file.display()
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_are_counted_as_they_go_and_a_file_of_lists_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("held.json");
        std::fs::write(
            &file,
            json!([["bob", "frost", Timestamp::now()]]).to_string(),
        )
        .unwrap();
        let mut held = HeldMessages::load(file.clone());
        (0..23).for_each(|number| held.keep("ann", &number.to_string()));
        let held = HeldMessages::load(file);
        let first: Vec<_> = held
            .messages
            .iter()
            .take(3)
            .map(|it| (it.words.as_str(), it.dropped))
            .collect();
        assert_eq!(
            (first, held.people()),
            (
                vec![("frost", 0), ("3", 3), ("4", 0)],
                vec!["bob".into(), "ann".into()]
            )
        );
    }
}
