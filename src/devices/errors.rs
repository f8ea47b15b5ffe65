//! Words that name no device, or no value of one.
//!
//! The same mistakes can be made in the config, which is checked below `messages`. So their English is here.

use std::fmt;

use super::kinds::DeviceKind;
use crate::base::text::{did_you_mean, quoted};

/// No device has this id, name or alias.
#[derive(Clone, Debug, PartialEq)]
pub struct NoSuchDevice {
    pub word: String,
    /// The ids of all the devices that there are.
    pub ids: Vec<String>,
}

impl fmt::Display for NoSuchDevice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ids: Vec<&str> = self.ids.iter().map(String::as_str).collect();
        write!(out, "unknown device {}; ", quoted(&self.word))?;
        if ids.is_empty() {
            return out.write_str("the config declares none");
        }
        match did_you_mean(&self.word, &ids) {
            Some(near) => write!(out, "{near} The devices are: {}", ids.join(", ")),
            None => write!(out, "use one of: {}", ids.join(", ")),
        }
    }
}

/// A word that a device cannot be set to, or simulated with.
#[derive(Clone, Debug, PartialEq)]
pub struct BadValue {
    /// Trimmed, and in lower case.
    pub word: String,
    /// The kind of the device that it was meant for.
    pub kind: &'static DeviceKind,
    pub problem: ValueProblem,
}

/// What is wrong with a [`BadValue`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueProblem {
    /// The device is no output, so no word can set it.
    ReadOnly,
    /// The device is an output, so no reading can be simulated for it.
    NotSimulated,
    /// `high` or `low` on an active-low pin, where it could mean the pin or the device.
    Ambiguous,
    /// A number that the device does not take.
    OutOfRange,
    /// Any other word that the device does not take.
    Unknown,
}

impl fmt::Display for BadValue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let problem = match self.problem {
            ValueProblem::ReadOnly => {
                return write!(out, "this {} can be read, not set", self.kind.name);
            }
            ValueProblem::NotSimulated => {
                return out
                    .write_str("only inputs and sensors are simulated; use `set` for an output");
            }
            ValueProblem::Ambiguous => "ambiguous on an active-low pin; say on or off",
            ValueProblem::OutOfRange => "out of range; use a whole number from 0 to 100",
            ValueProblem::Unknown => self.kind.unknown_word,
        };
        write!(out, "{} is {problem}", quoted(&self.word))
    }
}
