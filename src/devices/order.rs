//! A request to the gate, and what the gate grants.

use std::time::Duration;

use super::{Device, Setting, Value};
use crate::base::clock::Moment;

/// Who gives an order. That decides what it may get past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderSource {
    /// By `set`, in plain words or with a yes. Only a person ends a hold or overrides a rule that binds.
    Person,
    /// A model that is answering a person.
    Model,
    /// A schedule, or a model that a schedule or a rule has asked. Nobody is watching.
    Unattended,
    /// A rule whose sunrise or sunset was missed. It only makes outputs safe, and `min_on` does not hold it up.
    MissedRule,
    /// `min_on` binds it, unless it is `urgent`, as when its sensor has failed.
    Rule { urgent: bool },
}

/// A request to change one output.
#[derive(Clone, Debug)]
pub struct Order {
    pub setting: Setting,
    /// How long it lasts. `None` is until further notice.
    pub length: Option<Duration>,
    /// When the person spoke, which for a model's call is long before it reaches the gate.
    pub asked_at: Moment,
    pub source: OrderSource,
    /// The ids of the binding rules that the person has knowingly overridden.
    pub overrides: Vec<String>,
}

impl Order {
    pub fn new(
        setting: Setting,
        length: Option<Duration>,
        asked_at: Moment,
        source: OrderSource,
    ) -> Self {
        Self {
            setting,
            length,
            asked_at,
            source,
            overrides: Vec::new(),
        }
    }

    /// Whether it is "off for a time", which holds an output whose safe state is off.
    pub fn is_hold(&self, device: &Device) -> bool {
        device.is_safe_setting(self.setting)
            && self.length.is_some()
            && device.safe == 0
            && device.feedback.is_none()
    }

    /// Whether it drives the output to its safe level, which no limit or guard can refuse. A pause counts, though its
    /// output may come back on. On a pulse with feedback, off can be a press like any other.
    pub fn needs_no_admission(&self, device: &Device) -> bool {
        device.is_safe_setting(self.setting) && self.length.is_none() && device.feedback.is_none()
            || self.is_hold(device)
    }
}

/// The limit that ends a run, and the time until it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub after: Duration,
    pub by: RunLimit,
}

/// The keys of the config that limit how long an output runs. At a tie, the first of them ends the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunLimit {
    MaxOn,
    MaxPerDay,
}

impl RunLimit {
    /// Its key in the config.
    pub fn key(self) -> &'static str {
        match self {
            Self::MaxOn => "max_on",
            Self::MaxPerDay => "max_per_day",
        }
    }
}

/// What the gate did, which can be less than was asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grant {
    /// Until further notice, or until a limit ends it.
    Untimed {
        level: u8,
        limit: Option<Limit>,
    },
    /// `length` is shorter than `asked` when the limit `cut_by` has cut it.
    Timed {
        level: u8,
        length: Duration,
        asked: Duration,
        cut_by: Option<RunLimit>,
    },
    /// In its safe state, and held there. If it `resumes`, that is after this time and at this level.
    Held {
        length: Duration,
        resumes: Option<(Duration, u8)>,
    },
    Pressed,
    /// A pulse's feedback already shows the wanted state, and a press would undo it.
    AlreadyThere {
        level: u8,
    },
    /// Off, for a pulse without feedback: the contact is open, and that is all that is known.
    Released,
    /// Just what was asked, for a number, a mode, a climate, a cover's stop or a ramp.
    Set(Setting),
    /// A ramp of a level, which a limit will end.
    Ramping {
        to: u8,
        over: Duration,
        limit: Limit,
    },
    /// A run by quantity. It has a `length` if its flow is known. If a limit has `cut` it, with what was asked.
    Dosed {
        amount: f64,
        length: Option<Duration>,
        cut: Option<(f64, RunLimit)>,
    },
    /// A cover is on its way to this position.
    Moving {
        target: u8,
        takes: Duration,
    },
    /// A cover is at this position already.
    InPlace(u8),
}

impl Grant {
    /// The time granted, if the order had one.
    pub fn length(self) -> Option<Duration> {
        match self {
            Self::Timed { length, .. }
            | Self::Held {
                resumes: Some((length, _)),
                ..
            }
            | Self::Held { length, .. } => Some(length),
            Self::Dosed { length, .. } => length,
            _ => None,
        }
    }

    /// The value that a device which is no output will come to.
    pub fn target(self) -> Option<Value> {
        match self {
            Self::Set(Setting::To(value)) => Some(value),
            Self::Set(Setting::Ramp { to, .. }) => Some(Value::Number(to)),
            Self::Moving { target, .. } | Self::InPlace(target) => {
                Some(Value::Number(target.into()))
            }
            _ => None,
        }
    }
}
