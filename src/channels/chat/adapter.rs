//! What a chat service must supply. An adapter decodes and encodes; who is heard, and when, is decided for all of them.

use std::time::Duration;

use super::ChatInbox;
use crate::config::{ConfigError, Home, Section};

/// A kind of service, for reading its section of the config.
pub struct ChatService {
    /// The section's name, and the feature's.
    pub name: &'static str,
    /// Its own keys, besides the shared ones.
    pub keys: &'static [&'static str],
    /// Checks an id in an allowlist, and spells it as [`IncomingMessage::user`] would.
    pub user: fn(&str) -> Result<String, String>,
    /// The default of `max_age`.
    pub max_age: Duration,
    /// Must not touch the network.
    pub open: Open,
}

type Open = fn(&Section, &Home) -> Result<Box<dyn Adapter>, ConfigError>;

#[derive(Clone, Copy)]
pub struct Capabilities {
    /// The longest message, in the units of `width`.
    pub longest: usize,
    pub width: fn(char) -> usize,
    /// Whether a message can hold a line break.
    pub multiline: bool,
    /// Whether it shows code blocks, which must then be closed at a split.
    pub markdown: bool,
    pub edits: bool,
    pub buttons: bool,
    /// How often the typing indicator must be renewed, if there is one.
    pub typing: Option<Duration>,
    /// In bytes; 0 if it takes no files.
    pub largest_file: u64,
    /// The least time between two messages to one chat.
    pub gap: Duration,
}

impl Capabilities {
    /// Text and nothing more.
    pub const PLAIN: Self = Self {
        longest: 4000,
        width: char::len_utf16,
        multiline: true,
        markdown: false,
        edits: false,
        buttons: false,
        typing: None,
        largest_file: 0,
        gap: Duration::ZERO,
    };
}

/// Where a message is. No id holds a space.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatLocation {
    pub chat: String,
    /// Each thread is a conversation of its own.
    pub thread: Option<String>,
    /// The message to answer, where the service can show that.
    pub reply_to: Option<String>,
}

pub struct Attachment {
    pub name: String,
    pub bytes: u64,
    /// For [`Adapter::fetch`].
    pub handle: String,
}

#[derive(Default)]
pub struct IncomingMessage {
    /// The same each time that the service delivers this message, and for no other. Empty if it never repeats one.
    pub id: String,
    /// Who the service vouches that it is from.
    pub user: String,
    pub location: ChatLocation,
    /// Whether others can read the chat.
    pub in_group: bool,
    /// Whether it names the bot or answers it. The name is taken out of `text`.
    pub mentioned: bool,
    pub text: String,
    /// Somebody else's words that it quotes or forwards. They are never taken for a command.
    pub quoted: Option<String>,
    pub attachments: Vec<Attachment>,
    /// How long ago it was sent, by the service's clock if possible.
    pub age: Duration,
    /// For a button: what to give [`Adapter::acknowledge`]. `text` is then the button's command.
    pub press: Option<String>,
    /// The same for a command from the service's menu.
    pub choice: Option<String>,
}

pub struct OutgoingFile {
    pub name: String,
    pub mime: String,
    pub content: Vec<u8>,
}

/// Each text names the cause and the remedy, and holds no secret.
#[derive(Debug)]
pub enum ChatError {
    /// Tried again, at growing intervals.
    Temporary(String),
    /// Tried again after this long.
    RetryAfter(Duration, String),
    /// Trying again cannot help: a message is dropped, and listening ends.
    Refused(String),
    /// The adapter has kept the message, and will send it when it can.
    Held(String),
}

impl ChatError {
    pub fn text(&self) -> &str {
        match self {
            Self::Temporary(text)
            | Self::RetryAfter(_, text)
            | Self::Refused(text)
            | Self::Held(text) => text,
        }
    }
}

/// The label and the command of each button for the approval `id`.
pub fn buttons(id: &str) -> [(&'static str, String); 2] {
    [
        ("Approve", format!("/approve {id}")),
        ("Deny", format!("/deny {id}")),
    ]
}

fn unable<T>() -> Result<T, ChatError> {
    Err(ChatError::Refused("this service cannot do that".into()))
}

/// Every method may block, and must time out. `listen` has a thread, `fetch` runs on any, and the rest share one.
pub trait Adapter: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Connects, calls [`ChatInbox::connected`], and delivers until the connection or [`ChatInbox::closing`] ends. It is then
    /// called again; `Ok` is for an end that is routine, and no outage.
    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError>;

    /// For `doctor`: logs in, takes no message, and returns the account's name. `None` if there is no such test.
    fn check(&self) -> Option<Result<String, ChatError>> {
        None
    }

    /// Sends plain text that fits, with the [`buttons`] for `approval`, and returns the id that `edit` takes.
    fn send(
        &self,
        to: &ChatLocation,
        text: &str,
        approval: Option<&str>,
    ) -> Result<String, ChatError>;

    /// Replaces the text and the buttons.
    fn edit(
        &self,
        _at: &ChatLocation,
        _message: &str,
        _text: &str,
        _approval: Option<&str>,
    ) -> Result<(), ChatError> {
        unable()
    }

    fn show_typing(&self, _at: &ChatLocation) -> Result<(), ChatError> {
        unable()
    }

    fn send_file(&self, _to: &ChatLocation, _file: &OutgoingFile) -> Result<(), ChatError> {
        unable()
    }

    /// The private chat with `user`.
    fn direct_chat(&self, user: &str) -> Result<String, ChatError> {
        Ok(user.into())
    }

    /// Tells the service that a press or a choice has arrived.
    fn acknowledge(&self, _press: &str) -> Result<(), ChatError> {
        Ok(())
    }

    fn fetch(&self, _attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        unable()
    }
}
