//! Understanding requests without a model, and bounding what a tiny model may make of them. Nothing here does I/O.
//!
//! A message passes through these files in turn:
//!
//! | | |
//! |---|---|
//! | `languages` | Which language it is in |
//! | `words`, `dividing`, `spelling`, `rewrites` | Text to words, in the order that the grammar reads |
//! | `tokenise`, `senses`, `quantities` | Words to tokens, by the word file (`lexicon`, `patterns`) and the config (`vocabulary`) |
//! | `sentence`, `understand` | Is it an order to act now at all? |
//! | `clause`, `order`, `lists` | Its clauses, and the grammar of an order |
//! | `resolver`, `target`, `value` | Which devices, and which value for each |
//! | `steps`, `measures`, `modes` | "A bit brighter"; "19 degrees" and "5 ml"; "switch to winter" |
//! | `calling`, `gist` | A name that is called first; and the learned model, for orders that the grammar cannot read |
//! | `notes` | Requests to remember |
//! | `remarks` | Whether what else the message says puts its orders in doubt |
//! | `pauses`, `limits` | Orders to stay off for a time, and words that only state a limit |
//! | `finer`, `times`, `when` | The second meanings of words, and the days and times that they give |
//! | `automation`, `entries` | Rules, schedules and routines |
//! | `answer` | The reply to "which one?" |
//! | `mentions`, `guesses` | For the rest: what it is about, and what a tiny model may propose |
//! | `inquiry`, `period` | Questions about the past, about why, and about whether all is well |
//! | `grounding` | Whether the words back a local model's call, and whether its own words may be shown |

mod answer;
mod automation;
mod calling;
mod clause;
mod dividing;
mod entries;
mod finer;
mod gist;
mod grounding;
mod guesses;
mod inquiry;
mod languages;
mod lexicon;
mod limits;
mod lists;
mod measures;
mod mentions;
mod modes;
mod notes;
mod order;
mod patterns;
mod pauses;
mod period;
mod quantities;
mod steps;

mod remarks;
mod resolver;
mod rewrites;
mod senses;
mod sentence;
mod spelling;
mod target;
mod times;
mod tokenise;
mod tokens;
mod understand;
mod value;
mod vocabulary;
mod when;
mod words;

use std::time::Duration;

pub use automation::{Action, Amendment, Automation, Condition, Gap, RoutineRun, RuleWords, Test};
pub use entries::{Automations, Entry, EntryKind};
pub use guesses::Support;
pub use inquiry::{DeviceSort, Figure, Inquiry, NoteMeant, Setup};
pub use languages::{BUILT_IN, ENGLISH, Language, Languages, Vocabularies};
pub use lexicon::Lexicon;
pub use period::{Day, PartOfDay, Period, Point};
pub use sentence::{PresentValues, Sentence};
pub use value::TOGGLE;
pub use vocabulary::Vocabulary;
pub use when::{ComingRun, Days, When};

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

/// What a message asks for, as far as the grammar can tell without a model.
#[derive(Debug)]
pub enum Understanding<'a> {
    /// Orders or questions that can be carried out now.
    Do {
        intents: Vec<Intent<'a>>,
        trust: Trust,
    },
    /// An order to switch off until `end`.
    StopUntil {
        devices: Vec<&'a Device>,
        trust: Trust,
        end: StopEnd<'a>,
    },
    /// A request about the rules, the schedules, the routines or the holds.
    Automate(Automation<'a>, Trust),
    /// A bound on an output, like "cap the fan at 60%", which is no order.
    Limit,
    /// An order with a gap, which the answer to `question` fills.
    Ask {
        question: Clarification<'a>,
        trust: Trust,
    },
    /// An order that cannot be carried out, and why.
    Cannot(Impossible<'a>),
    /// An order for another time, or with a condition, that cannot be read.
    Later,
    /// A question that Pinward's own code answers.
    Inquiry {
        inquiry: Inquiry<'a>,
        trust: Trust,
    },
    /// Something to remember, as it was written.
    Note(&'a str),
    /// Words after "remember" or "note" that may be meant otherwise, and so are saved only after a yes.
    MaybeNote(&'a str),
    Hello,
    Thanks,
    /// No order, or none that the grammar can read.
    Talk,
}

/// When an order to stay off ends.
#[derive(Debug)]
pub enum StopEnd<'a> {
    At(When),
    /// These words are no day and no time, like "the tomatoes are ripe".
    Unread(&'a str),
    /// It gives none, or one like "for a while".
    Vague,
}

/// What has to be asked before an order is complete.
#[derive(Debug)]
pub enum Clarification<'a> {
    /// The order fits all of `devices`, and is for one. `noun` is the person's word for them, if it was a plain one.
    Which {
        noun: Option<String>,
        devices: Vec<&'a Device>,
    },
    /// The order gives no level for these devices.
    WhatLevel(Vec<&'a Device>),
    Automation(Gap<'a>),
}

/// Why an order that was understood cannot be carried out.
#[derive(Debug)]
pub enum Impossible<'a> {
    /// It would need confirming, and is for more devices than anybody would read through.
    TooManyDevices,
    /// The device is a sensor or an input.
    ReadOnly(&'a Device),
    /// The light is only on or off, so it cannot be dimmed.
    NoLevels(&'a Device),
    /// No device is called `name`. `outputs` are all that can be switched.
    NoSuchDevice {
        name: String,
        outputs: Vec<&'a Device>,
    },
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

/// A message that is, as a whole, one word to Pinward itself, like "yes" or "stop". A later one is more cautious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    Yes,
    Help,
    No,
    Stop,
    EmergencyStop,
}

#[cfg(test)]
mod household_tests;
#[cfg(all(test, feature = "languages"))]
mod languages_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod untidy_tests;
