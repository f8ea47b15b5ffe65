//! Who changed an output last, and why.

use std::time::Duration;

use super::error::HistoryError;
use crate::base::zone::Zone;
use crate::devices::{Device, GuardStatus};
use crate::store::{History, OutputChange, StoreError};

/// The causes that only end what something else began.
const ENDINGS: [&str; 4] = ["max_on", "estop", "lost", "start"];

/// The last two changes of an output. The history does not know the last three fields, so the caller fills them in.
pub struct LastChange {
    pub device: Box<Device>,
    pub zone: Zone,
    /// The time of asking, in milliseconds on the calendar.
    now: i64,
    pub last: Option<OutputChange>,
    pub before: Option<OutputChange>,
    /// Why older changes could not be read.
    pub fault: Option<StoreError>,
    /// Whether the emergency stop is on, and applies to this output.
    pub is_stopped: bool,
    pub guards: GuardStatus,
    /// Whether the answer comes from the database alone, because no daemon is running.
    pub lacks_daemon: bool,
}

impl LastChange {
    /// How long ago `change` was, in whole seconds. `None` if the calendar cannot tell.
    pub fn age(&self, change: &OutputChange) -> Option<Duration> {
        let seconds = u64::try_from((self.now - change.at) / 1000).ok()?;
        change.dated.then_some(Duration::from_secs(seconds))
    }

    /// The change before the last, if the last one only ended it, as `max_on` does.
    pub fn ended(&self) -> Option<&OutputChange> {
        let is_ending = ENDINGS.contains(&self.last.as_ref()?.cause.as_str());
        self.before.as_ref().filter(|_| is_ending)
    }
}

/// Looks up the last changes of `device`, which must be one that can be set.
pub fn why(history: &History, device: &Device) -> Result<LastChange, HistoryError> {
    if !device.kind.is_settable() {
        return Err(HistoryError::NotAnOutput {
            id: device.id.clone(),
            title: device.title(),
        });
    }
    // More than two are asked for, because a start that changed nothing is counted and then left out.
    let (mut changes, fault) = history.changes(&device.id, 4);
    let last = changes.pop();
    let before = changes.pop();
    Ok(LastChange {
        device: Box::new(device.clone()),
        zone: history.zone(),
        now: history.now(),
        last,
        before,
        fault,
        is_stopped: false,
        guards: GuardStatus::default(),
        lacks_daemon: false,
    })
}
