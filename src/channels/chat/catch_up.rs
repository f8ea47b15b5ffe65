//! Messages that were sent while we were not connected, for services that keep them but do not send them again.
//! An emergency stop may be among them.

use std::time::Duration;

use super::dispatcher::MAX_STOP_AGE;
use super::{ChatError, ChatInbox, IncomingMessage};

/// How many messages to ask for at once.
pub const PAGE: usize = 50;
/// For each chat.
const MOST_PAGES: usize = 20;

/// An entry of a chat's history.
pub struct HistoryEntry {
    /// When it was sent: the time since 1970, by the service's clock.
    pub sent: Duration,
    /// Whether the bot itself sent it.
    pub is_ours: bool,
    /// `None` if it is not a person's message.
    pub message: Option<IncomingMessage>,
}

/// One search through the chats' histories, after a connection has been made.
pub struct CatchUp<'a> {
    inbox: &'a ChatInbox,
    /// What was sent up to this time has been heard, or is too old even for a stop.
    heard_until: Duration,
    /// When this channel started, if there is no bookmark. All that came before our own last message from before that
    /// time is then taken to have been dealt with.
    started: Option<Duration>,
    found: Vec<(Duration, IncomingMessage)>,
}

impl<'a> CatchUp<'a> {
    /// `now` is the service's time.
    pub fn new(inbox: &'a ChatInbox, now: Duration) -> Self {
        let mark = inbox
            .bookmark()
            .and_then(|mark| mark.parse().ok())
            .map(Duration::from_millis);
        let heard_until = mark
            .unwrap_or_default()
            .max(now.saturating_sub(MAX_STOP_AGE));
        Self {
            inbox,
            heard_until,
            started: mark.is_none().then(|| now.saturating_sub(inbox.uptime())),
            found: Vec::new(),
        }
    }

    /// Whether a message that was `sent` at that time may have been missed.
    pub fn is_new(&self, sent: Duration) -> bool {
        sent > self.heard_until
    }

    /// Reads one chat backwards. Each call of `page` gives the next [`PAGE`] entries, the newest first.
    pub fn read(
        &mut self,
        page: &mut dyn FnMut() -> Result<Vec<HistoryEntry>, ChatError>,
    ) -> Result<(), ChatError> {
        for _ in 0..MOST_PAGES {
            let entries = match page() {
                // The bot may not read this chat.
                Err(ChatError::Refused(_)) => break,
                entries => entries?,
            };
            let is_last = entries.len() < PAGE;
            for HistoryEntry {
                sent,
                is_ours,
                message,
            } in entries
            {
                if !self.is_new(sent)
                    || is_ours && self.started.is_some_and(|started| sent < started)
                {
                    return Ok(());
                }
                if let Some(message) = message.filter(|message| self.inbox.admits(&message.user)) {
                    self.found.push((sent, message));
                }
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// Delivers what was found, the oldest first. `search` is the result of the reading, for the log.
    pub fn deliver(mut self, search: Result<(), ChatError>) {
        if let Err(error) = search {
            log::warn!(
                "{}: what was sent while it was not connected could not be read: {}",
                self.inbox.name(),
                error.text()
            );
        }
        // Each chat was read backwards, so this keeps messages with the same time in the order of their sending.
        self.found.reverse();
        self.found.sort_by_key(|(sent, _)| *sent);
        for (sent, message) in self.found {
            deliver(self.inbox, sent, message);
        }
    }
}

/// As [`ChatInbox::deliver`], and moves the bookmark on to `sent`.
pub fn deliver(inbox: &ChatInbox, sent: Duration, message: IncomingMessage) {
    if inbox.deliver(message) {
        inbox.set_bookmark(sent.as_millis().to_string());
    }
}
