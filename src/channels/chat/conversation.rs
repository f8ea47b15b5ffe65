//! The names of conversations in a chat. A name holds all that is needed to write to its conversation later, as a
//! schedule does with its report.

use super::outgoing::Recipient;
use super::settings::ChatSettings;
use super::{ChatLocation, IncomingMessage};
use crate::base::text::truncate;

const IN_GROUP: &str = " in ";
const IN_THREAD: &str = " thread ";

/// Like `42`, or `42 in -100 thread 7`. In a group each person has a conversation of their own.
pub fn name_of(message: &IncomingMessage) -> String {
    let mut name = message.user.clone();
    if message.in_group {
        name.extend([IN_GROUP, &message.location.chat]);
    }
    if let Some(thread) = &message.location.thread {
        name.extend([IN_THREAD, truncate(thread, 80)]);
    }
    name
}

/// Where to write to a conversation like `telegram/42`. `None` if it belongs to another account, or if its person is
/// no longer on an allowlist.
pub fn recipient_of(settings: &ChatSettings, conversation: &str) -> Option<Recipient> {
    let (channel, name) = conversation.split_once('/')?;
    let (name, thread) = split_off(name, IN_THREAD);
    let (user, group) = split_off(name, IN_GROUP);
    // The name of a bot may follow the account's, after an `@`.
    if channel.split('@').next() != Some(&settings.name) || settings.role_of(user).is_none() {
        return None;
    }
    Some(match group {
        Some(chat) => Recipient::Location(ChatLocation {
            thread: thread.map(String::from),
            ..ChatLocation::of_chat(chat)
        }),
        None => Recipient::Person(user.into()),
    })
}

fn split_off<'a>(name: &'a str, mark: &str) -> (&'a str, Option<&'a str>) {
    match name.split_once(mark) {
        Some((before, after)) => (before, Some(after)),
        None => (name, None),
    }
}
