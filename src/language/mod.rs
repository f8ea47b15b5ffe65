//! Understanding requests without a model, and bounding what a tiny model may make of them. Nothing here does I/O.
//!
//! A message passes through these files in turn:
//!
//! | | |
//! |---|---|
//! | `words`, `tokens`, `senses`, `quantities` | Text to tokens, by the word file (`lexicon`) and the config (`vocabulary`) |
//! | `sentence` | Is it an order to act now at all? |
//! | `clause`, `order`, `lists` | Its clauses, and the grammar of an order |
//! | `request`, `referents`, `target`, `value` | Which devices, and which value for each |
//! | `remarks` | Whether what else the message says puts its orders in doubt |
//! | `pauses`, `limits` | Orders to stay off for a time, and words that only state a limit |
//! | `answer` | The reply to "which one?" |
//! | `mentions`, `guesses` | For the rest: what it is about, and what a tiny model may propose |

mod answer;
mod clause;
mod guesses;
mod lexicon;
mod limits;
mod lists;
mod mentions;
mod order;
mod pauses;
mod quantities;
mod referents;
mod remarks;
mod request;
mod senses;
mod sentence;
mod target;
mod tokens;
mod value;
mod vocabulary;
mod why;
mod words;

use std::time::Duration;

pub use lexicon::Lexicon;
pub use sentence::Sentence;
pub use value::TOGGLE;
pub use vocabulary::Vocabulary;
pub use why::output_asked_about;

use crate::devices::Device;

/// How far a reading can be relied on, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Understood word for word, so no model could do better.
    Plain,
    /// It rests on a description, a synonym or a mended typo, or passes over a remark. A capable model goes first.
    Inferred,
    /// The person has to confirm it.
    Doubtful,
}

#[derive(Debug)]
pub enum Understanding<'a> {
    Do {
        intents: Vec<Intent<'a>>,
        trust: Trust,
    },
    /// An order to switch off until `end`, which the caller has to read. That is empty if the words give only a vague one.
    StopUntil {
        devices: Vec<&'a Device>,
        trust: Trust,
        end: &'a str,
    },
    /// A bound on an output, like "cap the fan at 60%", which is no order.
    Limit,
    /// An order with a gap, which the answer to `question` fills.
    Ask {
        question: String,
        trust: Trust,
    },
    /// An order that cannot be carried out, and why.
    Cannot(String),
    /// An order for another time, or with a condition.
    Later,
    Note(&'a str),
    Hello,
    Thanks,
    /// No order, or none that the grammar can read.
    Talk,
}

/// One thing that a sentence asks for.
#[derive(Clone, Debug)]
pub enum Intent<'a> {
    /// `value` is still to be checked against the device, so that "fan 250%" gets its own refusal.
    Set {
        device: &'a Device,
        value: String,
        hold: Option<Duration>,
    },
    Get(&'a Device),
    WritePin {
        pin: String,
        value: &'static str,
    },
    ReadPin(String),
}

impl<'a> Intent<'a> {
    pub fn device(&self) -> Option<&'a Device> {
        match self {
            Self::Set { device, .. } | Self::Get(device) => Some(device),
            Self::WritePin { .. } | Self::ReadPin(_) => None,
        }
    }

    pub fn is_change(&self) -> bool {
        matches!(self, Self::Set { .. } | Self::WritePin { .. })
    }
}

/// The intent as a line of the small language that the compact prompt teaches: `set pump on for 20s`, `get soil`.
impl std::fmt::Display for Intent<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Set {
                device,
                value,
                hold: None,
            } => write!(out, "set {} {value}", device.id),
            Self::Set {
                device,
                value,
                hold: Some(hold),
            } => {
                write!(
                    out,
                    "set {} {value} for {}",
                    device.id,
                    crate::base::duration::show(*hold)
                )
            }
            Self::Get(device) => write!(out, "get {}", device.id),
            Self::WritePin { pin, value } => write!(out, "set pin {pin} {value}"),
            Self::ReadPin(pin) => write!(out, "get pin {pin}"),
        }
    }
}

/// A whole message that is addressed to Pinward itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Yes,
    No,
    Stop,
    EmergencyStop,
    Help,
}

#[cfg(test)]
mod household_tests;
#[cfg(test)]
mod tests;
