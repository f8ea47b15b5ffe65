//! One thing to send, and whom it is for.

use std::sync::{Arc, OnceLock};

use serde_json::Value as Json;

use super::Place;
use crate::base::clock::Moment;

#[derive(Clone, PartialEq)]
pub enum Target {
    Place(Place),
    /// The private chat with a user, which may have to be opened first.
    Person(String),
}

impl Target {
    pub fn chat(&self) -> &str {
        match self {
            Self::Place(Place { chat, .. }) | Self::Person(chat) => chat,
        }
    }
}

/// The id of a message that later text replaces, once it has been sent.
pub type Slot = Arc<OnceLock<String>>;

pub enum Content {
    Text {
        text: String,
        approval: Option<String>,
        replaces: Slot,
    },
    /// An entry of a reply's `files`.
    File(Json),
    // The rest are for show, and are tried once.
    Draft(String, Slot),
    Typing,
    Acknowledgement(String),
}

pub struct Letter {
    pub to: Target,
    pub content: Content,
    pub is_alert: bool,
    /// For a reply: who gets it in private if its chat refuses it.
    pub asker: Option<String>,
    pub written: Moment,
    pub failures: u32,
}

impl Letter {
    pub fn new(to: Target, content: Content) -> Self {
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
        self.to = Target::Person(self.asker.take()?);
        if let Content::Text { replaces, .. } = &mut self.content {
            *replaces = Slot::default();
        }
        Some(self)
    }

    pub fn is_for_show(&self) -> bool {
        !matches!(self.content, Content::Text { .. } | Content::File(_))
    }
}
