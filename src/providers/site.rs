//! What the models of one provider share: its settings, its place in a queue, and its account.

use std::sync::{Arc, Condvar, Mutex};

use super::dialect::Answer;
use super::{BYTES_PER_TOKEN, ProviderError, ProviderSettings, Requester, Routing, Usage};
use crate::base::message::Progress;
use crate::base::sync::{lock, wait_while};
use crate::net::http::HttpError;

pub struct Site {
    pub settings: ProviderSettings,
    routing: Arc<Mutex<Routing>>,
    usage: Arc<Usage>,
    /// Whether a local server is working for another turn.
    occupied: Arc<(Mutex<bool>, Condvar)>,
}

impl Site {
    pub fn new(
        settings: ProviderSettings,
        routing: Arc<Mutex<Routing>>,
        usage: Arc<Usage>,
    ) -> Self {
        Self {
            settings,
            routing,
            usage,
            occupied: Arc::default(),
        }
    }

    fn routing(&self) -> Routing {
        lock(&self.routing).clone()
    }

    /// The daily cap that it has reached.
    pub fn cap(&self) -> Option<ProviderError> {
        self.usage
            .reached(&self.routing(), &self.settings)
            .map(|(tokens, key)| ProviderError::Capped(tokens, key))
    }

    /// Books an answer to `sent` bytes of prompt. What the server did not count is estimated, or a cap would never hold.
    pub fn count(&self, answer: &Answer, sent: usize) {
        let (mut tokens, received) = (answer.tokens, answer.size() + answer.kept_bytes);
        if tokens.input == 0 && received == 0 && !answer.finished {
            return;
        }
        for (count, bytes) in [(&mut tokens.input, sent), (&mut tokens.output, received)] {
            if *count == 0 && bytes > 0 {
                (*count, tokens.estimated) =
                    (bytes.div_ceil(BYTES_PER_TOKEN as usize) as u64, true);
            }
        }
        self.usage.add(&self.routing(), &self.settings, tokens);
    }

    /// Waits until no other turn uses the server. In its own queue, a request would look like a hang.
    pub fn take_turn(&self, requester: Requester) -> Result<Occupancy<'_>, ProviderError> {
        let (occupied, freed) = &*self.occupied;
        if *lock(occupied) {
            (requester.progress)(Progress::Notice(format!(
                "waiting for {} to finish another request",
                self.settings.name
            )));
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
            (!std::mem::replace(&mut *occupied, true)).then(|| Occupancy(self))
        };
        requester
            .cancel
            .interruptible(wake, wait)?
            .ok_or(HttpError::Cancelled.into())
    }
}

pub struct Occupancy<'a>(&'a Site);

impl Drop for Occupancy<'_> {
    fn drop(&mut self) {
        *lock(&self.0.occupied.0) = false;
        self.0.occupied.1.notify_all();
    }
}
