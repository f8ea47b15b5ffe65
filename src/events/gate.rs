//! What the gate has to say in its alerts and notices.

use std::sync::Arc;
use std::time::Duration;

use crate::devices::{ControlNews, DeviceFault, Refusal, ShownValue};

/// What has happened to one device.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceNews {
    /// `max_on` has ended its run, and it now has to `rest`.
    CutOff {
        max_on: Duration,
        rest: Duration,
    },
    /// A timer has changed it. Another does so after `remaining`.
    TimeUp {
        value: ShownValue,
        remaining: Option<Duration>,
    },
    /// A guard or a hold has put it into the state `safe`.
    Guarded {
        safe: ShownValue,
        refusal: Arc<Refusal>,
    },
    /// The rule with the id `rule` has put it into the state `safe`.
    Ruled {
        safe: ShownValue,
        rule: String,
    },
    HoldEnded,
    Control(Box<ControlNews>),
    /// A planned change was refused when its time came, or a write has failed.
    NotChanged(Arc<Refusal>),
    /// Its value has become unknown. The text is the diagnosis of its driver or its topic.
    Unknown(String),
    /// It has a fault, though its last value may still be known.
    Faulty(DeviceFault),
}

/// What has happened to the gate as a whole, or to a board.
#[derive(Clone, Debug, PartialEq)]
pub enum GateNews {
    EmergencyStop {
        by: String,
    },
    StopLifted,
    /// The microcontroller with this name is connected again.
    Returned(String),
    /// Pinward hung, and the guardian process has made these pins safe.
    Hung(Vec<LapsedPin>),
    /// The guardian process cannot be started, for this reason.
    NoGuardian(String),
    /// The thread that tells guards the time of day cannot be started, for this reason.
    NoCalendar(String),
    /// A raw pin could not be put back to the level that it was found at.
    PinStuck {
        pin: String,
        cause: String,
    },
    /// The output `id` on MQTT has left the config, and has not confirmed its safe state on `topic`.
    LeftRunning {
        id: String,
        topic: String,
    },
}

/// A pin that the guardian process has made safe.
#[derive(Clone, Debug, PartialEq)]
pub struct LapsedPin {
    pub pin: String,
    /// The title of the device on it, if there is one.
    pub title: Option<String>,
}
