//! Finding a device by its id, its name or an alias.

use std::fmt;

use super::{Device, Devices};
use crate::base::text::{did_you_mean, quoted};

/// No device has this id, name or alias.
#[derive(Clone, Debug, PartialEq)]
pub struct NoSuchDevice {
    pub word: String,
    /// The ids of all the devices that there are.
    pub ids: Vec<String>,
}

/// A guard in the config can name such a device too, and is checked below `messages`. So the English is here.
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

impl Devices {
    /// Finds a device by its exact id.
    pub fn by_id(&self, id: &str) -> Option<&Device> {
        self.named(id).filter(|device| device.id == id)
    }

    /// Finds a device by its id, or else by a name or alias that only it has. A word that only resembles one finds
    /// nothing.
    pub fn named(&self, word: &str) -> Option<&Device> {
        self.get(*self.words.get(&word.trim().to_lowercase())?)
    }

    /// As [`Self::named`], with an error that lists the devices that there are.
    pub fn find(&self, word: &str) -> Result<&Device, NoSuchDevice> {
        self.named(word).ok_or_else(|| NoSuchDevice {
            word: word.into(),
            ids: self.iter().map(|device| device.id.clone()).collect(),
        })
    }
}
