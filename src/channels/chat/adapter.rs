//! What a chat service must supply. An adapter decodes and encodes; who is heard, and when, is decided for all of them.

use super::{Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, OutgoingFile};
use crate::messages::chat::button_labels;

/// The label and the command of each button for the approval `id`.
pub fn buttons(id: &str) -> [(String, String); 2] {
    let [approve, deny] = button_labels();
    [
        (approve, format!("/approve {id}")),
        (deny, format!("/deny {id}")),
    ]
}

fn unsupported<T>() -> Result<T, ChatError> {
    Err(ChatError::Refused("this service cannot do that".into()))
}

/// The client of one account on one chat service.
///
/// Every method may block, and must time out. `listen` has a thread of its own, `fetch` may be called from any, and
/// the others are called from the thread that sends.
pub trait Adapter: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Connects, calls [`ChatInbox::connected`], and delivers messages until the connection ends or
    /// [`ChatInbox::closing`] is cancelled. It is then called again. `Ok` means that the end was routine, and no outage.
    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError>;

    /// For `doctor`: logs in, takes no message, and returns the account's name. `None` if there is no such test.
    fn check(&self) -> Option<Result<String, ChatError>> {
        None
    }

    /// Sends plain text that fits in one message, with the [`buttons`] for `approval`. Returns the id that `edit` takes.
    fn send(
        &self,
        to: &ChatLocation,
        text: &str,
        approval: Option<&str>,
    ) -> Result<String, ChatError>;

    /// Replaces the text and the buttons of an earlier message.
    fn edit(
        &self,
        _at: &ChatLocation,
        _message: &str,
        _text: &str,
        _approval: Option<&str>,
    ) -> Result<(), ChatError> {
        unsupported()
    }

    fn show_typing(&self, _at: &ChatLocation) -> Result<(), ChatError> {
        unsupported()
    }

    fn send_file(&self, _to: &ChatLocation, _file: &OutgoingFile) -> Result<(), ChatError> {
        unsupported()
    }

    /// The id of the private chat with `user`, which is opened if need be.
    fn direct_chat(&self, user: &str) -> Result<String, ChatError> {
        Ok(user.into())
    }

    /// Tells the service that the press of a button, or a choice from its menu, has arrived.
    fn acknowledge(&self, _press: &str) -> Result<(), ChatError> {
        Ok(())
    }

    /// Downloads an attachment.
    fn fetch(&self, _attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        unsupported()
    }
}
