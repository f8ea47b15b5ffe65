//! What all the models of one provider share while Pinward runs.

use std::sync::{Arc, Condvar, Mutex};

use super::dialects::StreamedAnswer;
use super::{
    BYTES_PER_TOKEN, ProviderError, ProviderNotice, ProviderSettings, ProviderWording, Requester,
    Routing, Usage,
};
use crate::base::message::Progress;
use crate::base::sync::{lock, wait_while};
use crate::net::http::HttpError;

/// One provider's settings, its count of tokens against the daily caps, and its queue if it serves one request at a
/// time.
pub struct ProviderRuntime {
    pub settings: ProviderSettings,
    pub wording: &'static dyn ProviderWording,
    routing: Arc<Mutex<Routing>>,
    usage: Arc<Usage>,
    /// Whether a local server is working for another turn.
    occupied: Arc<(Mutex<bool>, Condvar)>,
}

impl ProviderRuntime {
    pub fn new(
        settings: ProviderSettings,
        routing: Arc<Mutex<Routing>>,
        usage: Arc<Usage>,
        wording: &'static dyn ProviderWording,
    ) -> Self {
        Self {
            settings,
            wording,
            routing,
            usage,
            occupied: Arc::default(),
        }
    }

    /// Tells the requester why the answer takes longer than usual.
    pub fn notify(&self, requester: Requester, notice: ProviderNotice) {
        (requester.progress)(Progress::Notice(self.wording.notice(notice)));
    }

    fn routing(&self) -> Routing {
        lock(&self.routing).clone()
    }

    /// The error to give if the provider has reached a daily cap.
    pub fn cap(&self) -> Option<ProviderError> {
        self.usage.reached(&self.routing(), &self.settings)
    }

    /// Books an answer to `sent` bytes of prompt. What the server did not count is estimated, or a cap would never hold.
    pub fn count(&self, answer: &StreamedAnswer, sent: usize) {
        let (mut tokens, received) = (answer.tokens, answer.size() + answer.kept_bytes);
        if tokens.input == 0 && received == 0 && !answer.finished {
            return;
        }
        for (count, bytes) in [(&mut tokens.input, sent), (&mut tokens.output, received)] {
            if *count == 0 && bytes > 0 {
                *count = bytes.div_ceil(BYTES_PER_TOKEN as usize) as u64;
                tokens.estimated = true;
            }
        }
        self.usage.add(&self.routing(), &self.settings, tokens);
    }

    /// Waits until no other request uses the server. If it waited in the server's own queue, that would look like a
    /// hang.
    pub fn wait_for_turn(&self, requester: Requester) -> Result<ServerTurn<'_>, ProviderError> {
        let (occupied, freed) = &*self.occupied;
        if *lock(occupied) {
            self.notify(requester, ProviderNotice::Queued(&self.settings.name));
        }
        let shared = self.occupied.clone();
        let wake = move || {
            let _held = lock(&shared.0);
            shared.1.notify_all();
        };
        let wait = || {
            let mut occupied = wait_while(freed, lock(occupied), None, |occupied| {
                *occupied && requester.cancel.check().is_ok()
            });
            if *occupied {
                return None;
            }
            *occupied = true;
            Some(ServerTurn(self))
        };
        requester
            .cancel
            .interruptible(wake, wait)?
            .ok_or(HttpError::Cancelled.into())
    }
}

/// The sole use of a server that works on one request at a time. Dropping it lets the next request in.
pub struct ServerTurn<'a>(&'a ProviderRuntime);

impl Drop for ServerTurn<'_> {
    fn drop(&mut self) {
        *lock(&self.0.occupied.0) = false;
        self.0.occupied.1.notify_all();
    }
}
