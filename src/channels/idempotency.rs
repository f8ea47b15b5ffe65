//! Requests with an id are done once. Networks deliver twice, and a feeder must not.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ring::digest::{SHA256, digest};
use serde_json::Value as Json;

use crate::base::message::Outcome;
use crate::base::sync::lock;
use crate::base::text::{hex, json_text};
use crate::commands::Reply;
use crate::messages::Words;
use crate::messages::conversation::AgentNote;
use crate::store::ExpiringStore;

const KEPT: Duration = Duration::from_secs(600);
const MOST_COPIES: usize = 8;
/// The key under which a stored answer has its request's fingerprint.
const ASKED: &str = "asked";

/// Tells a repeated request from another one under the same key.
pub fn fingerprint(content: &Json) -> String {
    hex(digest(&SHA256, content.to_string().as_bytes())
        .as_ref()
        .get(..8)
        .unwrap_or_default())
}

/// What is known of a request's key.
pub enum Claim {
    /// It is to be run, and its answer then given to [`Answers::settle`].
    New,
    /// The first is still at work, and its answer will be sent once more.
    InProgress,
    Answered(Json),
}

/// The key belongs to a request with other content.
pub enum Taken {
    AtWork,
    Answered(Json),
}

/// A request that is at work.
struct Begun {
    fingerprint: String,
    /// How many times its answer is owed.
    copies: usize,
    urgent: bool,
}

/// The requests with an id that are at work, and the answers to those of the last ten minutes.
pub struct Answers {
    recent: Arc<ExpiringStore>,
    in_progress: Mutex<BTreeMap<String, Begun>>,
}

impl Answers {
    pub fn new(recent: Arc<ExpiringStore>) -> Self {
        Self {
            recent,
            in_progress: Mutex::default(),
        }
    }

    /// Goes by the key alone. An `urgent` request is a stop, which may not wait for the disk and is harmless twice.
    fn claim(&self, key: &str, urgent: bool) -> Claim {
        self.claim_for(key, "", urgent)
            .unwrap_or_else(|taken| match taken {
                Taken::AtWork => Claim::InProgress,
                Taken::Answered(answer) => Claim::Answered(answer),
            })
    }

    /// As [`Self::claim`], for a request whose content has this `fingerprint`.
    fn claim_for(&self, key: &str, fingerprint: &str, urgent: bool) -> Result<Claim, Taken> {
        let stored = if urgent { None } else { self.recent.get(key) };
        let mut in_progress = lock(&self.in_progress);
        if let Some(begun) = in_progress.get_mut(key) {
            if begun.fingerprint != fingerprint {
                return Err(Taken::AtWork);
            }
            begun.copies = MOST_COPIES.min(begun.copies + 1);
            return Ok(Claim::InProgress);
        }
        // It may have been settled since the look at the disk.
        let Some(earlier) = self.recent.peek(key).or(stored) else {
            in_progress.insert(
                key.into(),
                Begun {
                    fingerprint: fingerprint.into(),
                    copies: 1,
                    urgent,
                },
            );
            drop(in_progress);
            if !urgent {
                // A bare fingerprint is found only if the process died before it answered.
                self.recent.put(key, fingerprint, KEPT);
            }
            return Ok(Claim::New);
        };
        drop(in_progress);
        let (asked, answer) = match serde_json::from_str(&earlier) {
            Ok(Json::Object(mut answer)) => {
                (answer.remove(ASKED).as_ref().map(json_text), answer.into())
            }
            _ => (
                Some(earlier),
                Outcome::from(Reply::failed(AgentNote::OutcomeUnknown.words())).json,
            ),
        };
        if asked.unwrap_or_default() == fingerprint {
            Ok(Claim::Answered(answer))
        } else {
            Err(Taken::Answered(answer))
        }
    }

    /// As [`Self::claim_for`], but safety outranks the key. A request that `makes_safe`, and whose key belongs to
    /// another, gets a `key` of its own, under which it too is done once.
    pub fn claim_or_rekey(
        &self,
        key: &mut String,
        fingerprint: &str,
        urgent: bool,
        makes_safe: &dyn Fn() -> bool,
    ) -> Result<Claim, Taken> {
        match self.claim_for(key, fingerprint, urgent) {
            Err(_) if urgent || makes_safe() => {
                *key = format!("{fingerprint}-{key}");
                Ok(self.claim(key, urgent))
            }
            claim => claim,
        }
    }

    /// Stores the answer to a [`Claim::New`], and returns how many times to send it.
    pub fn settle(&self, key: &str, answer: &Json) -> usize {
        let begun = lock(&self.in_progress)
            .get(key)
            .map(|begun| (begun.fingerprint.clone(), begun.urgent));
        let ((fingerprint, urgent), mut stored) = (begun.unwrap_or_default(), answer.clone());
        if let Some(fields) = stored.as_object_mut().filter(|_| !fingerprint.is_empty()) {
            fields.insert(ASKED.into(), fingerprint.into());
        }
        // A stop did not look at the disk, where its key may be another request's.
        if !urgent || self.recent.get(key).is_none() {
            self.recent.put(key, &stored.to_string(), KEPT);
        }
        lock(&self.in_progress)
            .remove(key)
            .map_or(1, |begun| begun.copies)
    }
}

// A chat service has no answer to repeat. It only needs to know a message that is delivered twice, and to keep its place.
#[cfg(feature = "chat")]
impl Answers {
    pub fn recall(&self, key: &str) -> Option<String> {
        self.recent.get(key)
    }

    /// It is on disk when this returns.
    pub fn keep(&self, key: &str, value: &str, lifetime: Duration) {
        self.recent.put(key, value, lifetime);
    }

    /// Writes the keys that did not wait for the disk.
    pub fn save(&self) {
        self.recent.save();
    }

    /// True only the first time for `key`. An `urgent` message is a stop, which may not wait for the disk.
    pub fn is_first(&self, key: &str, lifetime: Duration, urgent: bool) -> bool {
        let is_new = if urgent {
            self.recent.peek(key)
        } else {
            self.recent.get(key)
        }
        .is_none();
        if is_new {
            self.recent.hold(key, "", lifetime);
        }
        if is_new && !urgent {
            self.recent.save();
        }
        is_new
    }
}
