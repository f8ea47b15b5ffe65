//! What has happened, for whoever listens: states, changes, refusals and alerts.
//!
//! Events hold typed values. `messages::events` words them, and takes secrets out of those words.

mod automation;
mod bus;
mod cause;
mod gate;
mod routines;

use crate::devices::{Device, GuardKind, GuardStatus, Motion, Value};

pub use automation::{BrokenRule, DeviceRef, RuleNews, RunFailure, ScheduleNews, ScheduleStep};
pub use bus::Bus;
pub use cause::ChangeCause;
pub use gate::{DeviceNews, GateNews, LapsedPin};
pub use routines::{Ending, RoutineNews, RoutineState, StepFailure, StepNews, StepRef, StopCause};

/// What a rule or a schedule can notify.
pub const CHAT_SERVICES: [&str; 9] = [
    "telegram",
    "discord",
    "slack",
    "mattermost",
    "matrix",
    "irc",
    "email",
    "signal",
    "whatsapp",
];

/// Something that has happened. Devices are named by their ids.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A device has a new value. `None` means that it is now unknown.
    State {
        device: String,
        value: Option<Value>,
        /// The value as a point on a chart. A climate that is off has none.
        figure: Option<f64>,
    },
    /// An output's pin has changed. It comes just before the [`Self::State`], if there is one.
    Changed {
        device: String,
        value: Option<Value>,
        cause: ChangeCause,
    },
    /// What guards or holds an output has changed.
    Guard { device: String, status: GuardStatus },
    /// A climate or a cover has begun to do something else.
    Motion { device: String, motion: Motion },
    /// A message for the MQTT broker. It is dropped if the broker is not connected.
    Publish { topic: String, payload: String },
    /// What a rule has done, or has to say. With a `channel`, it is for that one alone.
    Rule {
        rule: String,
        device: Option<String>,
        channel: Option<&'static str>,
        news: News,
    },
    /// A schedule's result, for a chat service or for one conversation on it.
    Report {
        to: String,
        news: News,
        /// Whether an alert says the same, so that those who get alerts need not be told.
        alerted: bool,
    },
    /// A routine has begun a step with this number, or has ended. With no `state`, a reload has removed it.
    Routine {
        routine: String,
        state: Option<RoutineState>,
        step: Option<usize>,
    },
    /// A reload has taken the device out of the config.
    Removed { device: String },
    /// A request or a planned change was not carried out.
    Refused { device: Option<String>, news: News },
    /// Something that a person should know, even if no chat is open.
    Alert {
        cause: AlertCause,
        device: Option<String>,
        news: News,
    },
    /// Something worth showing in an open chat, such as the end of a timed run.
    Notice { device: Option<String>, news: News },
}

/// What an event has to say to a person.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// Words that are ready: for an administrator, or from a person or a model.
    Text(String),
    /// What the gate says of the device with this title.
    Device {
        title: String,
        what: DeviceNews,
    },
    /// What the gate says of more than one device.
    Gate(GateNews),
    /// A forecast sensor has lost its value. The text names the sensor and the cause.
    #[cfg(feature = "weather")]
    ForecastLost(String),
    /// The forecast sensors have their values again.
    #[cfg(feature = "weather")]
    ForecastBack,
    /// These three are boxed, so that they do not make every event larger.
    Rule(Box<RuleNews>),
    Schedule(Box<ScheduleNews>),
    Routine(Box<RoutineNews>),
}

impl From<RoutineNews> for News {
    fn from(news: RoutineNews) -> Self {
        Self::Routine(Box::new(news))
    }
}

impl From<RuleNews> for News {
    fn from(news: RuleNews) -> Self {
        Self::Rule(Box::new(news))
    }
}

impl From<ScheduleNews> for News {
    fn from(news: ScheduleNews) -> Self {
        Self::Schedule(Box::new(news))
    }
}

impl News {
    pub fn of(device: &Device, what: DeviceNews) -> Self {
        Self::Device {
            title: device.title(),
            what,
        }
    }
}

/// What an alert is about.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "features raise some")
)]
pub enum AlertCause {
    Clock,
    Config,
    /// A climate or a cover is not getting where it should.
    Control,
    /// The emergency stop is on.
    Estop,
    /// A guard or a hold has ended a run.
    Guard(GuardKind),
    Hardware,
    /// `max_on` has ended a run.
    MaxOn,
    Memory,
    Mqtt,
    Pairing,
    Provider,
    Routine,
    Rule,
    /// A rule fires too often, and is paused.
    RuleLoop,
    Schedule,
    /// A rule's sensor is unknown.
    Stale,
    Storage,
    Weather,
}

impl AlertCause {
    /// The word for it in JSON and in metrics, which programs match.
    pub fn key(self) -> &'static str {
        match self {
            Self::Guard(guard) => guard.key(),
            Self::Clock => "clock",
            Self::Config => "config",
            Self::Control => "control",
            Self::Estop => "estop",
            Self::Hardware => "hardware",
            Self::MaxOn => "max_on",
            Self::Memory => "memory",
            Self::Mqtt => "mqtt",
            Self::Pairing => "pairing",
            Self::Provider => "provider",
            Self::Routine => "routine",
            Self::Rule => "rule",
            Self::RuleLoop => "rule_loop",
            Self::Schedule => "schedule",
            Self::Stale => "stale",
            Self::Storage => "storage",
            Self::Weather => "weather",
        }
    }
}
