//! Why the gate does not carry out an order.

use std::fmt;
use std::time::Duration;

use super::Device;
use super::value::{DeviceFault, ShownValue};

/// Why an output was not changed, or why a guard has ended its run.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The emergency stop is on.
    Stopped,
    /// Pinward is shutting down.
    Closed,
    /// A reload has just removed the output.
    Removed,
    /// A newer order for the same output came in while this one was on its way.
    Overtaken,
    /// The output has not been off for long enough.
    Resting {
        off_for: Duration,
        needs: Duration,
        rest: Rest,
    },
    /// A rule wants the output off before its `min_on` is up.
    TooSoonOff { on_for: Duration, needs: Duration },
    /// The output `other`, which this one may not be on with, is on. If it is `unknown`, it may be.
    Interlocked { other: String, unknown: bool },
    /// The output `other`, which this one may not be on with, has only just gone off.
    DeadTime { other: String, wait: Duration },
    /// The output's `only_while` does not hold.
    OnlyWhile {
        condition: String,
        observed: Vec<Observation>,
        /// The time until the condition's `for` is up, if nothing else is missing.
        wait: Option<Duration>,
    },
    /// `rules` keep the output in the state `safe`.
    Ruled {
        rules: Vec<BarringRule>,
        safe: ShownValue,
        /// What the first of the rules sees.
        observed: Vec<Observation>,
    },
    /// The output `id` is held in its safe state.
    Held { id: String, left: Duration },
    /// The output `id` has failed its `expect`.
    Tripped {
        id: String,
        /// `None` if all that is known is what was saved, because no gate is running.
        expectation: Option<String>,
    },
    /// The output has used up its `max_per_day`.
    DailyLimit { limit: Duration, wait: Duration },
    /// The output has given the quantity that its `max_per_day` allows.
    DailyAmount { limit: ShownValue, wait: Duration },
    /// The climate or the cover with the id `owner` runs the output.
    Owned { owner: String },
    /// Somebody has switched off a climate's output, and the climate leaves it so for this long.
    LeftOff(Duration),
    /// What stands in the way of a climate's output, with that output's id.
    OfOutput(String, Box<Refusal>),
    /// The input, the sensor or the meter with this id is needed, and is unknown.
    InputUnknown(String),
    /// The input with this id says that something is in the cover's way.
    Obstructed(String),
    /// Both of a cover's end stops are on.
    BothEndStops,
    /// A climate was switched on before it had ever had a setpoint.
    NoSetpoint,
    /// The climate has no PID, or has its gains in the config.
    NotTunable,
    /// A duration was given with something that has none, or has its own.
    TakesNoTime,
    /// A pulse's last press has not ended.
    StillPressed,
    /// An output has yet to give all of the last quantity.
    StillDosing,
    /// A pulse was asked for a state, and its feedback input cannot tell whether a press is needed for that.
    FeedbackUnknown,
    /// A pulse was given a duration, though it always lasts this long.
    FixedLength(Duration),
    /// The output's state is unknown.
    Hardware(DeviceFault),
    /// The order was sent, and its answer was lost for this reason. It may have been carried out.
    Unconfirmed(String),
}

/// Why an output has to stay off for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rest {
    MinOff,
    /// It has no `min_off`, and `max_on` ended its last run.
    AfterCutOff,
}

/// Something that a guard's condition sees now.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// The value of a device that the condition reads. `None` if it is unknown.
    Value {
        id: String,
        value: Option<ShownValue>,
    },
    /// A fact that the condition asks about, like `on` or `above 2`, was last true of the device this long ago.
    LastSeen {
        id: String,
        fact: String,
        ago: Duration,
    },
    /// The condition reads the time of day, which is not known.
    ClockNotTrusted,
    /// The value is back across its threshold, but still inside the dead band.
    InDeadBand,
    /// The rule's text cannot be read, so it acts as if its condition held.
    UnreadableRule { id: String, problem: String },
}

/// A rule that keeps an output in its safe state, or otherwise stands against an order.
#[derive(Clone, Debug, PartialEq)]
pub struct BarringRule {
    pub id: String,
    pub text: String,
    /// Whether a person has to override it knowingly. If not, it gives way to any order from a person.
    pub binds: bool,
}

impl BarringRule {
    pub fn new(id: &str, text: &str, binds: bool) -> Self {
        Self {
            id: id.into(),
            text: text.into(),
            binds,
        }
    }
}

/// The things that keep an output in its safe state, apart from its timing limits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GuardKind {
    OnlyWhile,
    Rule,
    Hold,
    Expect,
    MaxPerDay,
    /// The meter that has to end its run is unknown.
    Input,
}

impl GuardKind {
    /// The word for it in alerts and in the history, which programs match.
    pub fn key(self) -> &'static str {
        match self {
            Self::OnlyWhile => "only_while",
            Self::Rule => "rule",
            Self::Hold => "hold",
            Self::Expect => "expect",
            Self::MaxPerDay => "max_per_day",
            Self::Input => "meter",
        }
    }
}

impl Refusal {
    /// For an output that has used up its `max_per_day`, in the terms in which that is written.
    pub(super) fn daily_limit(device: &Device, wait: Duration) -> Self {
        let amount = device
            .dosing
            .as_ref()
            .and_then(|dosing| Some(dosing.show(dosing.max_per_day?)));
        match amount {
            Some(limit) => Self::DailyAmount { limit, wait },
            None => Self::DailyLimit {
                limit: device.limits.max_per_day.unwrap_or_default(),
                wait,
            },
        }
    }

    /// How long until the same order would pass, where time alone is the obstacle.
    pub fn wait(&self) -> Option<Duration> {
        match self {
            Self::Resting {
                off_for: passed,
                needs,
                ..
            }
            | Self::TooSoonOff {
                on_for: passed,
                needs,
            } => Some(needs.saturating_sub(*passed)),
            Self::DeadTime { wait, .. }
            | Self::DailyLimit { wait, .. }
            | Self::DailyAmount { wait, .. }
            | Self::LeftOff(wait) => Some(*wait),
            Self::OnlyWhile { wait, .. } => *wait,
            _ => None,
        }
    }

    /// The guard or the hold that it comes from, if it comes from one.
    pub fn guard(&self) -> Option<GuardKind> {
        match self {
            Self::OnlyWhile { .. } => Some(GuardKind::OnlyWhile),
            Self::Ruled { .. } => Some(GuardKind::Rule),
            Self::Held { .. } => Some(GuardKind::Hold),
            Self::Tripped { .. } => Some(GuardKind::Expect),
            Self::DailyLimit { .. } | Self::DailyAmount { .. } => Some(GuardKind::MaxPerDay),
            Self::InputUnknown(_) => Some(GuardKind::Input),
            _ => None,
        }
    }

    /// Whether a person could get past it, and nobody else.
    pub fn needs_a_person(&self) -> bool {
        matches!(
            self,
            Self::Ruled { .. } | Self::Held { .. } | Self::Tripped { .. }
        )
    }
}

/// Why nothing at all may be started now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halted {
    /// The emergency stop is on.
    Stopped,
    /// Pinward is shutting down.
    Closed,
}

/// It also ends an administrator's upload or reload, whose errors are worded below `messages`.
impl fmt::Display for Halted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Stopped => {
                "the emergency stop is on; the owner lifts it with `pinward estop resume`"
            }
            Self::Closed => "Pinward is shutting down; try again when it is back",
        })
    }
}

impl From<Halted> for Refusal {
    fn from(halted: Halted) -> Self {
        match halted {
            Halted::Stopped => Self::Stopped,
            Halted::Closed => Self::Closed,
        }
    }
}
