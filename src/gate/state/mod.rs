//! All that the gate's lock protects: the ledger, and what the gate knows of each device, pin and board besides.

mod ages;
mod remote;

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::devices::{Device, DeviceFault, GuardKind, Ledger, Reading, Refusal, Value};
use crate::events::{ChangeCause, Event};
use crate::hardware::{LinkStatus, RawPin};
pub use ages::MessageAges;
pub use remote::{DatedValue, Orphan, RETRY, RemoteState};

/// The data behind the gate's lock.
pub struct GateState {
    pub ledger: Ledger,
    /// One for each device, by its index.
    pub records: Vec<DeviceRecord>,
    /// When the gate's timer thread next has something to do.
    pub deadline: Option<Moment>,
    pub broker_is_up: bool,
    pub orphans: Vec<Orphan>,
    pub ages: MessageAges,
    /// The raw pins that have been written.
    pub raw_pins: Vec<HeldPin>,
    /// When the raw pins were last made safe. No older request may raise one.
    pub raw_pins_reset_at: Moment,
    /// The uploads in progress, each with the index of its controller.
    pub uploads: Vec<(usize, Cancel)>,
    pub absent: Vec<AbsentController>,
    /// The cause of the changes in the present update.
    pub cause: Option<ChangeCause>,
    /// When the sensors that guard a running output are next read.
    pub next_guard_reading: Option<Moment>,
    pub has_calendar_thread: bool,
}

impl GateState {
    pub fn new(ledger: Ledger, devices: usize) -> Self {
        let records = vec![DeviceRecord::default(); devices];
        Self {
            ledger,
            records,
            deadline: None,
            broker_is_up: false,
            orphans: Vec::new(),
            ages: MessageAges::default(),
            raw_pins: Vec::new(),
            raw_pins_reset_at: Moment::BOOT,
            uploads: Vec::new(),
            absent: Vec::new(),
            cause: None,
            next_guard_reading: None,
            has_calendar_thread: false,
        }
    }

    pub fn edit(&mut self, device: &Device, change: impl FnOnce(&mut DeviceRecord)) {
        if let Some(record) = self.records.get_mut(device.index) {
            change(record);
        }
    }

    pub fn take_absent(&mut self, name: &str) -> Option<AbsentController> {
        let index = self.absent.iter().position(|absent| absent.name == name)?;
        Some(self.absent.swap_remove(index))
    }

    pub fn guard_event(&self, device: &Device, now: Moment) -> Event {
        Event::Guard {
            device: device.id.clone(),
            status: self.ledger.guard_status(device, now),
        }
    }

    /// Why the device's own value is unknown. A pulse's feedback input does not count.
    pub fn fault(&self, device: &Device) -> Option<DeviceFault> {
        self.records
            .get(device.index)
            .and_then(DeviceRecord::problem)
    }

    /// Refuses if the device has a fault.
    pub fn check(&self, device: &Device) -> Result<(), Refusal> {
        match self.fault(device) {
            Some(fault) => Err(Refusal::Hardware(fault)),
            None => Ok(()),
        }
    }

    /// The device's value, without the status of its guards.
    pub fn reading(&self, device: &Device, now: Moment) -> Reading {
        let mut reading = self.raw_reading(device, now);
        self.ledger.complete_reading(device, &mut reading, now);
        reading
    }

    /// What the device's pin or topic says. A pulse with feedback has its input's value.
    pub fn raw_reading(&self, device: &Device, now: Moment) -> Reading {
        if device.kind.is_output() && device.feedback.is_none() {
            let reading = Reading {
                problem: self.fault(device),
                ..self.ledger.reading(device, now)
            };
            // Only an output on MQTT has samples, and is shown as it reports itself.
            return match self
                .records
                .get(device.index)
                .and_then(|record| record.sample)
            {
                Some((value, _)) => Reading {
                    value: Some(value),
                    ..reading
                },
                None => reading,
            };
        }
        let Some(record) = self.records.get(device.feedback.unwrap_or(device.index)) else {
            return Reading::default();
        };
        Reading {
            value: record.sample.map(|(value, _)| value),
            age: record
                .sample
                .filter(|_| device.kind.is_sampled() && !record.remote_state.retained)
                .map(|(_, at)| now.since(at)),
            problem: record.problem(),
            ..Reading::default()
        }
    }
}

/// What the gate knows of a device that the ledger does not.
#[derive(Clone, Default)]
pub struct DeviceRecord {
    /// The value that listeners last heard, with `None` inside for unknown. It is `None` until they have heard one.
    pub reported_value: Option<Option<Value>>,
    /// The level that was last written.
    pub driven: u8,
    /// An input's or a sensor's latest value, and when it was read.
    pub sample: Option<(Value, Moment)>,
    /// Why the last write or read failed.
    pub fault: Option<DeviceFault>,
    /// Why its microcontroller, its broker or its forecast is not there.
    pub absence: Option<DeviceFault>,
    /// Why its pin could not be claimed.
    pub unclaimed: Option<DeviceFault>,
    /// For a device on MQTT.
    pub remote_state: RemoteState,
    /// An output's value at its last reported change, in the same form as `reported_value`.
    pub reported_change: Option<Option<Value>>,
    /// The cause of the change that its next timer makes.
    pub timer_cause: Option<ChangeCause>,
    /// The guard that last raised an alert, and until when it only gives notices.
    pub guard_alert: Option<(GuardKind, Moment)>,
}

impl DeviceRecord {
    pub fn is_in_reach(&self) -> bool {
        self.absence.is_none() && self.unclaimed.is_none()
    }

    fn problem(&self) -> Option<DeviceFault> {
        self.unclaimed
            .as_ref()
            .or(self.absence.as_ref())
            .or(self.fault.as_ref())
            .cloned()
    }
}

/// A microcontroller that cannot be reached.
#[derive(Default)]
pub struct AbsentController {
    pub name: String,
    pub cause: String,
    /// An alert has been raised for it, so its return is worth a notice.
    pub alerted: bool,
}

impl AbsentController {
    pub fn connecting(name: &str) -> Self {
        Self {
            name: name.into(),
            cause: LinkStatus::Connecting.to_string(),
            alerted: false,
        }
    }
}

/// A raw pin that has been written, and the level that it is put back to.
#[derive(Clone)]
pub struct HeldPin {
    pub pin: RawPin,
    pub found_high: bool,
    /// The level that it is driven at. `None` once it has been put back.
    pub high: Option<bool>,
    /// Putting it back has failed.
    pub is_stuck: bool,
    pub asked_at: Moment,
}

impl HeldPin {
    /// Whether putting it back could undo what was asked for.
    pub fn is_busy(&self) -> bool {
        self.high.is_some_and(|high| high || self.found_high)
    }
}
