//! A request to the gate, and its two possible answers.

use std::fmt;
use std::time::Duration;

use super::{Device, Kind, Setting};
use crate::base::clock::Moment;
use crate::base::duration::show;

/// Who gives an order. That decides what it may get past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// By `set`, in plain words or with a yes. Only a person ends a hold or overrides a rule that binds.
    Person,
    /// A model that is answering a person.
    Model,
    /// A schedule, or a model that a schedule or a rule has asked. Nobody is watching.
    Unattended,
    /// `min_on` binds it, unless it is `urgent`, as when its sensor has failed.
    Rule { urgent: bool },
}

#[derive(Clone, Debug)]
pub struct Order {
    pub setting: Setting,
    /// `None` is until further notice.
    pub length: Option<Duration>,
    /// When the person spoke, which for a model's call is long before it reaches the gate.
    pub asked_at: Moment,
    pub source: Source,
    /// The ids of the binding rules that the person has knowingly overridden.
    pub overrides: Vec<String>,
}

impl Order {
    pub fn new(
        setting: Setting,
        length: Option<Duration>,
        asked_at: Moment,
        source: Source,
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
        self.setting == Setting::Level(0)
            && self.length.is_some()
            && device.safe == 0
            && device.feedback.is_none()
    }

    /// Whether it only puts the output into its safe state. On a pulse, off can be a press like any other.
    pub fn is_towards_safety(&self, device: &Device) -> bool {
        self.setting == Setting::Level(device.safe)
            && self.length.is_none()
            && device.feedback.is_none()
            || self.is_hold(device)
    }
}

/// The limit that ends a run, and the time until it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub after: Duration,
    /// `max_on` or `max_per_day`.
    pub key: &'static str,
}

/// What the gate did, which can be less than was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        cut_by: &'static str,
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
            _ => None,
        }
    }

    pub fn describe(self, device: &Device) -> String {
        let state = |level| device.describe_level(level);
        match self {
            Self::Untimed { level, limit: None } => state(level),
            Self::Untimed {
                level,
                limit: Some(Limit { after, key }),
            } => {
                format!("{}; {key} ends it in {}", state(level), show(after))
            }
            Self::Timed {
                level,
                length,
                asked,
                cut_by,
            } if length < asked => {
                format!(
                    "{} for {} (cut from {} by its {cut_by} limit)",
                    state(level),
                    show(length),
                    show(asked)
                )
            }
            Self::Timed { level, length, .. } => format!("{} for {}", state(level), show(length)),
            Self::Held { length, resumes } => {
                let time = match resumes.filter(|(after, _)| *after > length) {
                    Some((after, _)) => {
                        format!(
                            "{} (stretched from {} by its min_off limit)",
                            show(after),
                            show(length)
                        )
                    }
                    None => show(length),
                };
                let safe = if device.kind == Kind::Pulse {
                    "not pressed".into()
                } else {
                    state(device.safe)
                };
                let then = resumes
                    .map(|(_, level)| format!(", then {} again", state(level)))
                    .unwrap_or_default();
                format!("{safe} for {time}, held against rules and schedules{then}")
            }
            Self::Pressed => format!("pressed for {}", show(device.duration)),
            Self::AlreadyThere { level } => format!("already {}, so not pressed", state(level)),
            Self::Released => {
                "not pressed: with no feedback input, off only opens the contact; use press".into()
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Stopped,
    Closed,
    Removed,
    Overtaken,
    /// `limit` is the key that set the length of the rest.
    Resting {
        off_for: Duration,
        needs: Duration,
        limit: &'static str,
    },
    TooSoonOff {
        on_for: Duration,
        needs: Duration,
    },
    Interlocked {
        other: String,
        unknown: bool,
    },
    DeadTime {
        other: String,
        wait: Duration,
    },
    /// `facts` are the present values of what the condition reads. There is a `wait` if only its `for` is not up yet.
    OnlyWhile {
        condition: String,
        facts: String,
        wait: Option<Duration>,
    },
    /// `rules` names those that keep the output in the state `safe`.
    Ruled {
        rules: String,
        safe: String,
        facts: String,
    },
    /// `id` is the output's own.
    Held {
        id: String,
        left: Duration,
    },
    /// It has failed its `expect`.
    Tripped {
        id: String,
        expectation: String,
    },
    DailyLimit {
        limit: Duration,
        wait: Duration,
    },
    StillPressed,
    FeedbackUnknown,
    FixedLength(Duration),
    Hardware(String),
    Unconfirmed(String),
}

impl Refusal {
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
            Self::DeadTime { wait, .. } | Self::DailyLimit { wait, .. } => Some(*wait),
            Self::OnlyWhile { wait, .. } => *wait,
            _ => None,
        }
    }

    /// A fixed word for the guard or the hold that it comes from, if it does.
    pub fn guard_key(&self) -> Option<&'static str> {
        match self {
            Self::OnlyWhile { .. } => Some("only_while"),
            Self::Ruled { .. } => Some("rule"),
            Self::Held { .. } => Some("hold"),
            Self::Tripped { .. } => Some("expect"),
            Self::DailyLimit { .. } => Some("max_per_day"),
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

    /// What stands in the way, without the remedy and the present values.
    pub fn cause(&self) -> String {
        match self {
            Self::OnlyWhile { condition, .. } => {
                format!("it runs only while {condition} (only_while)")
            }
            Self::Ruled { rules, safe, .. } => format!("it is kept {safe} by {rules}"),
            Self::Held { left, .. } => format!("it is held for another {}", show(*left)),
            Self::Tripped { expectation, .. } => {
                format!("it has failed to bring about \"{expectation}\" (expect)")
            }
            Self::DailyLimit { limit, .. } => {
                format!(
                    "it has used up its {} for these 24 hours (max_per_day)",
                    show(*limit)
                )
            }
            other => other.to_string(),
        }
    }

    /// The cause with the present values.
    pub fn explanation(&self) -> String {
        match self {
            Self::OnlyWhile { facts, .. } | Self::Ruled { facts, .. } if !facts.is_empty() => {
                format!("{}, and {facts}", self.cause())
            }
            _ => self.cause(),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stopped => write!(
                out,
                "the emergency stop is on; the owner lifts it with `pinward estop resume`"
            ),
            Self::Closed => write!(out, "Pinward is shutting down; try again when it is back"),
            Self::Removed => write!(out, "the config has just changed; ask again"),
            Self::Overtaken => write!(
                out,
                "a newer request came in meanwhile; ask again if you still want this"
            ),
            Self::Resting {
                off_for,
                needs,
                limit,
            } => {
                write!(
                    out,
                    "off for {}, needs {} ({limit})",
                    show(*off_for),
                    show(*needs)
                )
            }
            Self::TooSoonOff { on_for, needs } => {
                write!(
                    out,
                    "on for {}, needs {} (min_on)",
                    show(*on_for),
                    show(*needs)
                )
            }
            Self::Interlocked { other, unknown } => {
                let (state, remedy) = if *unknown {
                    ("in an unknown state", "`pinward status` says why")
                } else {
                    ("on", "switch that off first")
                };
                write!(out, "not while {other} is {state} (not_with); {remedy}")
            }
            Self::DeadTime { other, .. } => {
                write!(out, "{other} has only just gone off (dead_time)")
            }
            Self::OnlyWhile { wait: Some(_), .. } => {
                write!(out, "{}, but not for long enough", self.explanation())
            }
            Self::OnlyWhile { .. } => write!(out, "{}; nothing overrides that", self.explanation()),
            Self::Ruled { .. } => {
                write!(
                    out,
                    "{}; a person can pass that with --override, or \"override\": true",
                    self.explanation()
                )
            }
            Self::Held { id, .. } => {
                write!(out, "{}; `pinward release {id}` ends that", self.cause())
            }
            Self::Tripped { id, .. } => {
                write!(
                    out,
                    "{}; check it, then switch it on or use `pinward release {id}`",
                    self.cause()
                )
            }
            Self::DailyLimit { .. } => write!(out, "{}", self.cause()),
            Self::StillPressed => write!(
                out,
                "its last pulse has not ended; wait, and look at its state"
            ),
            Self::FeedbackUnknown => write!(
                out,
                "its feedback input is unknown; use press to pulse it regardless"
            ),
            Self::FixedLength(length) => write!(
                out,
                "a pulse always lasts {}; leave out the duration",
                show(*length)
            ),
            Self::Unconfirmed(cause) => {
                write!(
                    out,
                    "it may or may not have happened: {cause}; look before you try again"
                )
            }
            Self::Hardware(cause) => write!(out, "its state is unknown: {cause}"),
        }?;
        self.wait()
            .map_or(Ok(()), |wait| write!(out, "; try again in {}", show(wait)))
    }
}
