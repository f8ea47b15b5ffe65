//! What the gate remembers of devices on MQTT.

use std::time::Duration;

use crate::base::clock::Moment;
use crate::devices::{Device, Value};
use crate::hardware::RemoteDevice;
use crate::hardware::remote::RemoteHistory;

/// The time between attempts to make an output on MQTT safe.
pub const RETRY: Duration = Duration::from_secs(5);

/// What the gate knows of one device on MQTT, besides its value.
#[derive(Clone, Default)]
pub struct RemoteState {
    /// The level that it has yet to report, and when we stop waiting.
    pub expected: Option<(u8, Moment)>,
    /// We sent it away from its safe state, and have not seen it return. This is kept across a restart.
    pub is_ours: bool,
    /// The end of the run, as it was last sent to the device.
    pub sent_end: Option<Moment>,
    /// A timer of ours may be running in the device.
    pub has_timer: bool,
    /// When to tell it that timer again.
    pub renewal: Option<Moment>,
    /// Whether its own availability topic, and its bridge's, have said that it is offline.
    pub offline: [bool; 2],
    /// The broker or a bridge had kept its value, so the age of that is unknown.
    pub retained: bool,
    /// Its last value. This outlives an outage, so that the same value does not pass for a new one when it is sent
    /// again.
    pub last: Option<DatedValue>,
    /// Its first message between these two moments comes from Zigbee2MQTT's cache.
    pub cached_between: Option<[Moment; 2]>,
    /// When its value runs out.
    pub expires: Option<Moment>,
    /// Why its value runs out then, if that is not its `max_age`.
    pub expiry_cause: Option<String>,
    /// From when its having no value is a fault, and no longer a wait for its first message.
    pub overdue: Option<Moment>,
    pub memory: RemoteHistory,
}

/// A value from MQTT, and when it was new.
#[derive(Clone, Copy)]
pub struct DatedValue {
    pub value: Value,
    pub at: Moment,
    /// It was replayed by the broker or a bridge, so it may be older than `at`.
    pub is_age_unknown: bool,
}

impl RemoteState {
    /// For an output that an earlier process left on, or that the emergency stop has yet to reach.
    pub fn owing(safe: u8, now: Moment) -> Self {
        Self {
            expected: Some((safe, now + RETRY)),
            is_ours: true,
            has_timer: true,
            ..Self::default()
        }
    }

    /// When the gate next has to look at it.
    pub fn deadline(&self) -> Option<Moment> {
        self.expected
            .map(|(_, due)| due)
            .into_iter()
            .chain(self.expires)
            .chain(self.renewal)
            .min()
    }

    pub fn is_confirmed(&self) -> bool {
        self.expected.is_none()
    }

    /// Whether we must still make it safe: we switched it on, or it was last seen running and has not confirmed our
    /// order to stop.
    pub fn is_owed(&self, device: &Device) -> bool {
        let was_running = self
            .last
            .is_some_and(|last| last.value.level() != device.safe);
        self.is_ours || was_running && !self.is_confirmed()
    }

    pub fn is_offline(&self) -> bool {
        self.offline.contains(&true)
    }
}

/// An output on MQTT that has left the config before it confirmed its safe state.
pub struct Orphan {
    pub device: Device,
    pub remote: RemoteDevice,
    pub tries: u32,
    /// When it is next told to go safe.
    pub due: Moment,
}

impl Orphan {
    /// Reads a record that an earlier process has saved.
    pub fn recall(record: &str) -> Option<Self> {
        RemoteDevice::recall(record).map(|(device, remote)| Self {
            device,
            remote,
            tries: 0,
            due: Moment::BOOT,
        })
    }
}
