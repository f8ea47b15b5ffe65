//! Receipts: what was switched, read or saved, in our own words and from our own record.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Mistake;
use crate::base::duration;
use crate::devices::{Device, Reading};
use crate::messages::devices::{describe_reading, reading_json};

const DONE: char = '✓';
const REFUSED: char = '✗';
/// Removed from whatever a model writes, so that it cannot forge a receipt.
pub const MARKS: [char; 4] = [DONE, REFUSED, '✔', '✘'];

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// `hold` is the time granted.
    Done {
        hold: Option<Duration>,
    },
    /// `invalid` when the device or the value does not exist.
    Refused {
        invalid: bool,
    },
    Pending {
        id: String,
        text: String,
    },
}

/// One attempt to change one device.
#[derive(Clone, Debug)]
pub struct Action {
    pub device: String,
    pub value: Json,
    /// The time asked for.
    pub hold: Option<Duration>,
    pub fate: Fate,
    pub text: String,
}

impl Action {
    pub fn is_done(&self) -> bool {
        matches!(self.fate, Fate::Done { .. })
    }

    pub fn is_invalid(&self) -> bool {
        self.fate == Fate::Refused { invalid: true }
    }

    pub fn pending(&self) -> Option<Json> {
        match &self.fate {
            Fate::Pending { id, text } => Some(json!({"id": id, "text": text})),
            _ => None,
        }
    }

    /// The result of the call that asked for it.
    pub(super) fn for_model(self) -> Result<String, Mistake> {
        match self.fate {
            Fate::Done { .. } => Ok(format!("Done. {}", self.text)),
            Fate::Refused { invalid: true } => Err(Mistake::Invalid(self.text)),
            Fate::Refused { invalid: false } => Ok(format!("Refused. {}", self.text)),
            Fate::Pending { text, .. } => Ok(format!(
                "Not done yet. This waits for confirmation: {text}."
            )),
        }
    }

    pub fn to_json(&self) -> Json {
        let mut object = json!({"device": self.device, "value": self.value, "ok": self.is_done()});
        let hold = if let Fate::Done { hold } = self.fate {
            hold
        } else {
            self.hold
        };
        let reason = (!self.is_done()).then(|| self.text.as_str().into());
        for (key, value) in [
            ("for_s", hold.map(duration::to_json)),
            ("reason", reason),
            ("pending", self.pending()),
        ] {
            if let Some(value) = value {
                object[key] = value;
            }
        }
        object
    }
}

#[derive(Clone, Debug)]
pub enum Receipt {
    Action(Action),
    Reading {
        device: String,
        json: Json,
        text: String,
    },
    /// Anything else that was done or refused, such as saving a note.
    Deed {
        ok: bool,
        text: String,
    },
    Remark(String),
    /// A file that goes with the reply. `json` has its name, path, bytes and mime.
    #[cfg_attr(
        not(feature = "full"),
        allow(dead_code, reason = "only a feature sends files")
    )]
    File {
        json: Json,
        text: String,
    },
}

impl Receipt {
    pub fn reading(device: &Device, reading: Reading) -> Self {
        let text = format!("{}: {}", device.title(), describe_reading(device, &reading));
        Self::Reading {
            device: device.id.clone(),
            json: reading_json(device, &reading),
            text,
        }
    }

    pub fn device(&self) -> Option<&str> {
        match self {
            Self::Action(Action { device, .. }) | Self::Reading { device, .. } => Some(device),
            _ => None,
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Action(Action { text, .. })
            | Self::Reading { text, .. }
            | Self::Deed { text, .. }
            | Self::File { text, .. }
            | Self::Remark(text) => text.clone(),
        }
    }

    /// The text behind its mark.
    pub fn line(&self) -> String {
        let mark = match self {
            Self::Action(Action {
                fate: Fate::Done { .. },
                ..
            })
            | Self::Deed { ok: true, .. } => DONE,
            Self::File { .. } => DONE,
            Self::Action(Action {
                fate: Fate::Refused { .. },
                ..
            })
            | Self::Deed { ok: false, .. } => REFUSED,
            Self::Action(_) => '?',
            Self::Reading { .. } | Self::Remark(_) => '·',
        };
        format!("{mark} {}", self.text())
    }
}
