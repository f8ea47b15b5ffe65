//! Conditions on devices and on the time of day, like `tank > 10 and lid is closed`. Rules and guards share them.
//!
//! Devices are named by their index, so a condition is read anew when the devices change.

mod daytime;
mod parse;
mod truth;
mod words;

use std::collections::BTreeMap;
use std::time::Duration;

pub use daytime::{Almanac, Coordinates, Day, Daytime, Window};
pub use parse::Parser;
pub use truth::{Evaluation, GRACE, PartMemory, Truth};
pub use words::{WordError, WordReader};

use super::Value;

/// The units that a stored rule's numbers were written in, by the id of each sensor that it compares.
pub type WrittenUnits = BTreeMap<String, String>;

/// A condition as it was read. Devices are named by their index.
#[derive(Clone, Debug)]
pub enum Condition {
    Threshold(Threshold),
    /// A threshold on a forecast. With no forecast it is false, so that a lost network does not stop the watering.
    Due(Threshold),
    /// The device has this value.
    Is(usize, Value),
    /// True for the instant at which its condition becomes so.
    Turns(Box<Condition>),
    /// The time of day is in this window.
    Within(Window),
    /// True in the minutes that follow a sunrise or sunset. It is only used inside [`Self::Turns`].
    At(Daytime),
    /// Its condition has held for this long.
    Lasts(Box<Condition>, Duration),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// A comparison of a number with a limit, like `tank < 10 until 20`.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub device: usize,
    pub below: bool,
    pub or_equal: bool,
    pub limit: f64,
    /// Once crossed, it counts as crossed until the value is back here.
    pub release: f64,
    /// Whether the person named `release`. If so the condition holds until the value is there. If not, it only keeps a
    /// noisy value from switching an output back and forth.
    pub stated: bool,
}

impl Condition {
    /// Calls `visit` with itself and all its parts.
    pub fn walk(&self, visit: &mut dyn FnMut(&Self)) {
        visit(self);
        match self {
            Self::Turns(inner) | Self::Lasts(inner, _) | Self::Not(inner) => inner.walk(visit),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.walk(visit)),
            Self::Threshold(_) | Self::Due(_) | Self::Is(..) | Self::Within(_) | Self::At(_) => {}
        }
    }

    /// The indexes of the devices that it reads, each once.
    pub fn reads(&self) -> Vec<usize> {
        let mut devices = Vec::new();
        self.walk(&mut |part| match part {
            Self::Threshold(Threshold { device, .. })
            | Self::Due(Threshold { device, .. })
            | Self::Is(device, _)
                if !devices.contains(device) =>
            {
                devices.push(*device)
            }
            _ => {}
        });
        devices
    }

    /// Whether it reads the time of day.
    pub fn needs_calendar(&self) -> bool {
        let mut found = false;
        self.walk(&mut |part| found |= matches!(part, Self::Within(_) | Self::At(_)));
        found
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
