//! Conditions on devices, on the calendar and on the recent past, like `tank > 10 and lid is closed`.
//! Rules, guards and routines share them.
//!
//! Devices are named by their index, so a condition is read anew when the devices change.

mod comparison;
mod dates;
mod daytime;
mod evaluation;
mod parse;
mod past;
mod truth;
mod words;

use std::time::Duration;

pub use comparison::{Comparison, DeadBand, Relation, Threshold};
pub use dates::{Dates, MONTHS, MonthDay};
pub use daytime::{Almanac, Coordinates, Day, Daytime, Window};
pub use evaluation::Evaluation;
pub use parse::{Parser, Within};
pub use past::{Fact, LastSeen, Past, Period, Question, Sighting};
pub use truth::{GRACE, PartMemory, Truth};
pub use words::WordReader;

use super::Value;
pub use super::units::WrittenUnits;
pub use super::word_error::WordError;

/// A condition as it was read. Devices are named by their index.
#[derive(Clone, Debug)]
pub enum Condition {
    Threshold(Threshold),
    /// A threshold on a forecast. With no forecast it is false, so that a lost network does not stop the watering.
    Due(Threshold),
    Compares(Box<Comparison>),
    /// Something has been true of a device in the recent past.
    Was(Question),
    /// Today is one of these days.
    On(Dates),
    /// The device has this value.
    Is(usize, Value),
    /// True for the instant at which its condition becomes so.
    Turns(Box<Condition>),
    /// The time of day is in this window.
    Within(Window),
    /// True in the minutes that follow a time by the sun. It is only used inside [`Self::Turns`].
    At(Daytime),
    /// Its condition has held for this long.
    Lasts(Box<Condition>, Duration),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    /// Calls `visit` with itself and all its parts.
    pub fn walk(&self, visit: &mut dyn FnMut(&Self)) {
        visit(self);
        match self {
            Self::Turns(inner) | Self::Lasts(inner, _) | Self::Not(inner) => inner.walk(visit),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.walk(visit)),
            _ => {}
        }
    }

    /// The indexes of the devices that this part reads itself, apart from those that its own parts read.
    pub fn reads_itself(&self) -> Vec<usize> {
        match self {
            Self::Threshold(Threshold { device, .. })
            | Self::Due(Threshold { device, .. })
            | Self::Was(Question { device, .. })
            | Self::Is(device, _) => vec![*device],
            Self::Compares(comparison) => comparison.reads(),
            _ => Vec::new(),
        }
    }

    /// The indexes of the devices that it reads, each once.
    pub fn reads(&self) -> Vec<usize> {
        self.reads_where(|_| true)
    }

    /// The indexes of the devices that its parts read, each once. Only parts that are `wanted` count.
    pub fn reads_where(&self, wanted: fn(&Self) -> bool) -> Vec<usize> {
        let mut devices = Vec::new();
        self.walk(&mut |part| {
            for device in part.reads_itself() {
                if wanted(part) && !devices.contains(&device) {
                    devices.push(device);
                }
            }
        });
        devices
    }

    /// What it asks about the past. The ledger has to be told, so that it keeps the answers.
    pub fn questions(&self) -> Vec<Question> {
        let mut questions = Vec::new();
        self.walk(&mut |part| {
            if let Self::Was(question) = part {
                questions.push(question.clone());
            }
        });
        questions
    }

    /// Sets [`Question::skips_present`] in its questions about `devices`.
    pub fn skip_present_of(&mut self, devices: &[usize]) {
        match self {
            Self::Was(question) => question.skips_present |= devices.contains(&question.device),
            Self::Turns(inner) | Self::Lasts(inner, _) | Self::Not(inner) => {
                inner.skip_present_of(devices);
            }
            Self::All(parts) | Self::Any(parts) => {
                for part in parts {
                    part.skip_present_of(devices);
                }
            }
            _ => {}
        }
    }

    /// Whether it reads the time of day or the date.
    pub fn needs_calendar(&self) -> bool {
        let mut found = false;
        self.walk(&mut |part| {
            found |= matches!(part, Self::Within(_) | Self::At(_) | Self::On(_))
                || matches!(part, Self::Was(question) if question.period == Period::Today);
        });
        found
    }

    /// Whether it holds on `date`, as far as its parts about dates can tell.
    pub fn holds_on(&self, date: i32) -> Truth {
        let each = |part: &Self| part.holds_on(date);
        match self {
            Self::On(dates) => dates.contains(date).into(),
            Self::Not(inner) => !each(inner),
            Self::All(parts) => parts.iter().map(each).min().unwrap_or(Truth::Unknown),
            Self::Any(parts) => parts.iter().map(each).max().unwrap_or(Truth::Unknown),
            _ => Truth::Unknown,
        }
    }

    /// Whether any of its parts is true only for an instant.
    pub fn has_edge(&self) -> bool {
        let mut found = false;
        self.walk(&mut |part| found |= matches!(part, Self::Turns(_)));
        found
    }

    /// Whether it can be true for no longer than an instant.
    pub fn is_edge(&self) -> bool {
        match self {
            Self::Turns(_) => true,
            Self::All(parts) => parts.iter().any(Self::is_edge),
            Self::Any(parts) => parts.iter().all(Self::is_edge),
            _ => false,
        }
    }
}
