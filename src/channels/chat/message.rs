//! Messages and files in no service's format. An adapter translates to and from these.

use std::time::Duration;

/// Where a message is, or is to go. No id in it holds a space.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatLocation {
    pub chat: String,
    /// Each thread is a conversation of its own.
    pub thread: Option<String>,
    /// The message to answer, on services that can show that.
    pub reply_to: Option<String>,
}

impl ChatLocation {
    /// The chat itself, outside any thread.
    pub fn of_chat(chat: impl Into<String>) -> Self {
        Self {
            chat: chat.into(),
            ..Self::default()
        }
    }
}

/// A file that came with a message, and has not been downloaded.
pub struct Attachment {
    pub name: String,
    /// Its size as the service gives it, or `u64::MAX` for one that is not worth downloading.
    pub bytes: u64,
    /// Whatever the adapter's `fetch` needs to find it.
    pub handle: String,
}

/// Something that a person has written, pressed or chosen.
#[derive(Default)]
pub struct IncomingMessage {
    /// The same each time that the service delivers this message, and for no other. Empty if it never repeats one.
    pub id: String,
    /// The sender. It must be an identity that the service proves.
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
    /// Set for the press of a button, to what the adapter's `acknowledge` needs. `text` is then the button's command.
    pub button_press: Option<String>,
    /// Set in the same way for a command from the service's menu.
    pub menu_choice: Option<String>,
}

/// A file to upload, with its content in memory.
pub struct OutgoingFile {
    pub name: String,
    pub mime: String,
    pub content: Vec<u8>,
}
