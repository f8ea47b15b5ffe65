//! When each sensor on MQTT last sent a message, so that the broker's retained copy does not pass for a new one after a
//! reload or a restart.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::base::clock::Moment;
use crate::devices::LastMessage;
use crate::hardware::RemoteDevice;

type BySource = BTreeMap<String, LastMessage>;

#[derive(Default)]
pub struct Ages {
    latest: BySource,
    /// What is on disk. To spare the card, it follows `latest` only when a value runs out, and at Pinward's end.
    pub saved: BySource,
}

fn digest(payload: &str) -> u64 {
    FxBuildHasher.hash_one(payload)
}

impl Ages {
    pub fn new(saved: BySource) -> Self {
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

    /// When this very `payload` came, and whether that is only the latest that it can have been sent.
    pub fn recall(&self, remote: &RemoteDevice, payload: &str) -> Option<(Moment, bool)> {
        let last = self
            .latest
            .get(&remote.source())
            .filter(|last| last.digest == digest(payload))?;
        Some((last.at, last.is_age_unknown))
    }

    /// Those of `remotes` go to the disk with the next marks, and the others are dropped.
    pub fn save(&mut self, remotes: &mut dyn Iterator<Item = &RemoteDevice>) {
        self.saved = remotes
            .map(RemoteDevice::source)
            .filter_map(|it| Some((it.clone(), self.latest.get(&it)?.clone())))
            .collect();
    }
}
