//! When each sensor on MQTT last sent a message, so that the broker's retained copy does not pass for a new one after a
//! reload or a restart.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::base::clock::Moment;
use crate::devices::LastMessage;
use crate::hardware::RemoteDevice;

type LastMessages = BTreeMap<String, LastMessage>;

/// The last message of each sensor on MQTT, by its topic and key.
#[derive(Default)]
pub struct MessageAges {
    latest: LastMessages,
    /// What is on disk. To spare the card, it follows `latest` only when a value runs out, and at Pinward's end.
    pub saved: LastMessages,
}

fn digest(payload: &str) -> u64 {
    FxBuildHasher.hash_one(payload)
}

impl MessageAges {
    pub fn new(saved: LastMessages) -> Self {
        Self {
            latest: saved.clone(),
            saved,
        }
    }

    pub fn note(&mut self, remote: &RemoteDevice, payload: &str, at: Moment, is_age_unknown: bool) {
        self.latest.insert(
            remote.source(),
            LastMessage {
                digest: digest(payload),
                at,
                is_age_unknown,
            },
        );
    }

    /// If `payload` is the last one that was noted: when it came, and whether it may be older than that.
    pub fn recall(&self, remote: &RemoteDevice, payload: &str) -> Option<(Moment, bool)> {
        let last = self
            .latest
            .get(&remote.source())
            .filter(|last| last.digest == digest(payload))?;
        Some((last.at, last.is_age_unknown))
    }

    /// Has the messages of `remotes` saved with the next write of the state. Those of other sensors are dropped from
    /// it.
    pub fn save(&mut self, remotes: &mut dyn Iterator<Item = &RemoteDevice>) {
        self.saved = remotes
            .map(RemoteDevice::source)
            .filter_map(|it| Some((it.clone(), self.latest.get(&it)?.clone())))
            .collect();
    }
}
