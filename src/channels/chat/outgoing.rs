//! One thing to send, and whom it is for.

use std::sync::{Arc, OnceLock};

use serde_json::Value as Json;

use super::ChatLocation;
use crate::base::clock::Moment;

#[derive(Clone, PartialEq)]
pub enum Recipient {
    Location(ChatLocation),
    /// The private chat with a user, which may have to be opened first.
    Person(String),
}

impl Recipient {
    pub fn chat(&self) -> &str {
        match self {
            Self::Location(ChatLocation { chat, .. }) | Self::Person(chat) => chat,
        }
    }
}

/// The id of a message that later text replaces, once it has been sent.
pub type MessageSlot = Arc<OnceLock<String>>;

pub enum OutgoingContent {
    Text {
        text: String,
        approval: Option<String>,
        replaces: MessageSlot,
    },
    /// An entry of a reply's `files`.
    File(Json),
    // The rest are for show, and are tried once.
    Draft(String, MessageSlot),
    Typing,
    Acknowledgement(String),
}

pub struct Outgoing {
    pub to: Recipient,
    pub content: OutgoingContent,
    pub is_alert: bool,
    /// For a reply: who gets it in private if its chat refuses it.
    pub asker: Option<String>,
    pub written: Moment,
    pub failures: u32,
}

impl Outgoing {
    pub fn new(to: Recipient, content: OutgoingContent) -> Self {
        Self {
            to,
            content,
            is_alert: false,
            asker: None,
            written: Moment::now(),
            failures: 0,
        }
    }

    /// The same for its asker's private chat, where it has no draft to replace.
    pub fn in_private(mut self) -> Option<Self> {
        self.to = Recipient::Person(self.asker.take()?);
        if let OutgoingContent::Text { replaces, .. } = &mut self.content {
            *replaces = MessageSlot::default();
        }
        Some(self)
    }

    pub fn is_for_show(&self) -> bool {
        !matches!(
            self.content,
            OutgoingContent::Text { .. } | OutgoingContent::File(_)
        )
    }
}
