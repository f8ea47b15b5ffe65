//! Messages that were sent while we were not connected, for services that keep them but do not send them again.
//! An emergency stop may be among them.

use std::time::Duration;

use super::dispatcher::LATEST_STOP;
use super::{ChatError, ChatInbox, IncomingMessage};

/// The messages to ask for at once, and how often to ask for each chat.
pub const PAGE: usize = 50;
const MOST_PAGES: usize = 20;

/// An entry of a chat's history.
pub struct HistoryEntry {
    /// By the service's clock, from 1970.
    pub sent: Duration,
    pub is_ours: bool,
    /// `None` if it is not a person's message.
    pub message: Option<IncomingMessage>,
}

pub struct CatchUp<'a> {
    inbox: &'a ChatInbox,
    /// Nothing that was sent by then is of interest.
    heard_until: Duration,
    /// Set if we have no record of what was heard. Our last message before then ends a chat's history.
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
            .max(now.saturating_sub(LATEST_STOP));
        Self {
            inbox,
            heard_until,
            started: mark.is_none().then(|| now.saturating_sub(inbox.uptime())),
            found: Vec::new(),
        }
    }

    /// Whether a chat whose last message was `sent` then needs to be read.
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
                let wanted = message.filter(|message| self.inbox.admits(&message.user));
                self.found.extend(wanted.map(|message| (sent, message)));
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// Delivers what was found, the oldest first. `search` is how the reading ended.
    pub fn deliver(mut self, search: Result<(), ChatError>) {
        if let Err(fault) = search {
            log::warn!(
                "{}: what was sent while it was not connected could not be read: {}",
                self.inbox.name(),
                fault.text()
            );
        }
        while let Some(oldest) = self
            .found
            .iter()
            .enumerate()
            .rev()
            .min_by_key(|(_, (sent, _))| *sent)
            .map(|(at, _)| at)
        {
            let (sent, message) = self.found.remove(oldest);
            deliver(self.inbox, sent, message);
        }
    }
}

/// As [`ChatInbox::deliver`], and remembers that all up to `sent` has been heard.
pub fn deliver(inbox: &ChatInbox, sent: Duration, message: IncomingMessage) {
    if inbox.deliver(message) {
        inbox.set_bookmark(sent.as_millis().to_string());
    }
}
