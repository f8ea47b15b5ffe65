//! One thing to send, and whom it is for.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::ChatLocation;
use crate::base::clock::Moment;

/// Where something is to be sent.
#[derive(Clone, PartialEq)]
pub enum Recipient {
    Location(ChatLocation),
    /// The private chat with a user, which may have to be opened first.
    Person(String),
}

impl Recipient {
    /// The id by which rate limits and failures are kept apart.
    pub fn chat(&self) -> &str {
        match self {
            Self::Location(ChatLocation { chat, .. }) | Self::Person(chat) => chat,
        }
    }
}

/// Shared by a reply's drafts and its final text. The first of them to be sent leaves its message id here, and the
/// later ones edit that message.
pub type MessageSlot = Arc<OnceLock<String>>;

/// A file that the agent has added to its reply. It stays on the disk until it is sent.
pub struct ReplyFile {
    pub name: String,
    pub path: PathBuf,
    pub mime: String,
    pub bytes: u64,
}

/// What is sent. Text and files are tried again after a failure; the others only show progress, and are tried once.
pub enum OutgoingContent {
    Text {
        text: String,
        /// The id of the approval whose buttons go under it.
        approval: Option<String>,
        replaces: MessageSlot,
    },
    File(ReplyFile),
    Draft(String, MessageSlot),
    Typing,
    /// Confirms the press of a button, or a choice from the menu.
    Acknowledgement(String),
}

/// An entry of the outbox.
pub struct Outgoing {
    pub to: Recipient,
    pub content: OutgoingContent,
    pub is_alert: bool,
    /// For a reply: who gets it in private if its chat refuses it.
    pub asker: Option<String>,
    pub queued_at: Moment,
    pub failures: u32,
}

impl Outgoing {
    pub fn new(to: Recipient, content: OutgoingContent) -> Self {
        Self {
            to,
            content,
            is_alert: false,
            asker: None,
            queued_at: Moment::now(),
            failures: 0,
        }
    }

    /// Readdresses a reply to its asker's private chat, where there is no draft to replace. `None` if it has no asker.
    pub fn in_private(mut self) -> Option<Self> {
        self.to = Recipient::Person(self.asker.take()?);
        if let OutgoingContent::Text { replaces, .. } = &mut self.content {
            *replaces = MessageSlot::default();
        }
        Some(self)
    }

    /// Whether it only shows progress, so that nothing is lost if it fails.
    pub fn is_progress(&self) -> bool {
        !matches!(
            self.content,
            OutgoingContent::Text { .. } | OutgoingContent::File(_)
        )
    }
}
