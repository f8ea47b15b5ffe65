//! Receipts: what was switched, read or saved, in our own words and from our own record.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::duration;
use crate::base::text::{one_line, shorten};
use crate::devices::{Device, Reading};
use crate::messages::devices::reading_json;
use crate::messages::pins::RawPinReading;
use crate::messages::{self, Bilingual, ToJson};

const DONE: char = '✓';
const REFUSED: char = '✗';
/// Removed from whatever a model writes, so that it cannot forge a receipt.
pub const MARKS: [char; 4] = [DONE, REFUSED, '✔', '✘'];

/// What an [`Action`] is about, as the `actions` of a reply's JSON give it.
#[derive(Clone, PartialEq)]
pub struct Subject {
    /// The id of a device, the name of a pin or a peripheral, or what else waits for a yes, like `rule`.
    pub device: String,
    pub value: Json,
    /// The time that was asked for.
    pub length: Option<Duration>,
}

impl Subject {
    pub fn new(device: &str, value: Json, length: Option<Duration>) -> Self {
        let device = device.into();
        Self {
            device,
            value,
            length,
        }
    }

    /// For a device or a value that does not exist. Both are the sender's own text, and so are cut to one short line.
    pub(super) fn as_given(device: &str, value: &str, length: Option<Duration>) -> Self {
        let tidy = |text: &str| one_line(&shorten(text, 64));
        let number = serde_json::from_str(value).ok().filter(Json::is_number);
        Self::new(
            &tidy(device),
            number.unwrap_or_else(|| tidy(value).into()),
            length,
        )
    }
}

/// What came of an [`Action`].
#[derive(Clone)]
pub enum ActionStatus {
    /// With the time that was granted.
    Done(Option<Duration>),
    Refused,
    /// The device or the value does not exist.
    Invalid,
    /// It waits for a yes. `summary` is what the person is asked to agree to.
    Pending {
        id: String,
        summary: String,
    },
}

/// One attempt to change an output, or anything that was left to wait for a yes.
#[derive(Clone)]
pub struct Action {
    pub subject: Subject,
    pub status: ActionStatus,
    pub text: Bilingual,
}

impl Action {
    pub fn done(subject: Subject, granted: Option<Duration>, text: Bilingual) -> Self {
        let status = ActionStatus::Done(granted);
        Self {
            subject,
            status,
            text,
        }
    }

    pub fn device(&self) -> &str {
        &self.subject.device
    }

    pub fn is_done(&self) -> bool {
        matches!(self.status, ActionStatus::Done(_))
    }

    /// The time that was granted, if it was done and has one.
    pub fn granted(&self) -> Option<Duration> {
        match self.status {
            ActionStatus::Done(granted) => granted,
            _ => None,
        }
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.status, ActionStatus::Invalid)
    }

    /// The id under which it waits for a yes, if it does.
    pub fn request_id(&self) -> Option<&str> {
        match &self.status {
            ActionStatus::Pending { id, .. } => Some(id),
            _ => None,
        }
    }

    pub(super) fn pending_json(&self) -> Option<Json> {
        match &self.status {
            ActionStatus::Pending { id, summary } => Some(json!({"id": id, "text": summary})),
            _ => None,
        }
    }

    pub fn to_json(&self) -> Json {
        let Subject {
            device,
            value,
            length,
        } = &self.subject;
        let mut object = json!({"device": device, "value": value, "ok": self.is_done()});
        let length = match self.status {
            ActionStatus::Done(granted) => granted,
            _ => *length,
        };
        if let Some(length) = length {
            object["for_s"] = duration::to_json(length);
        }
        if !self.is_done() {
            object["reason"] = self.text.english.as_str().into();
        }
        if let Some(pending) = self.pending_json() {
            object["pending"] = pending;
        }
        object
    }
}

/// One line under a reply, which our code writes and no model can.
#[derive(Clone)]
pub enum Receipt {
    Action(Action),
    Reading {
        device: String,
        json: Json,
        text: Bilingual,
    },
    /// Anything else that was done or refused, such as saving a note.
    Change {
        ok: bool,
        text: Bilingual,
    },
    Remark(Bilingual),
    /// A file that goes with the reply. `json` has its name, path, bytes and mime.
    #[cfg_attr(
        not(feature = "full"),
        allow(dead_code, reason = "only a feature sends files")
    )]
    File {
        json: Json,
        text: Bilingual,
    },
}

impl Receipt {
    pub fn reading(device: &Device, reading: &Reading) -> Self {
        Self::Reading {
            device: device.id.clone(),
            json: reading_json(device, reading),
            text: Bilingual::new(&|| messages::outputs::titled_reading(device, reading)),
        }
    }

    pub(super) fn pin_reading(reading: &RawPinReading) -> Self {
        Self::Reading {
            device: reading.pin.clone(),
            json: reading.to_json(),
            text: Bilingual::of(reading),
        }
    }

    pub fn failure(text: Bilingual) -> Self {
        Self::Change { ok: false, text }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Change { ok: false, .. })
    }

    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Action(action) => Some(action),
            _ => None,
        }
    }

    pub fn device(&self) -> Option<&str> {
        match self {
            Self::Action(action) => Some(action.device()),
            Self::Reading { device, .. } => Some(device),
            _ => None,
        }
    }

    /// In English, as a model reads it.
    pub fn text(&self) -> &str {
        &self.words().english
    }

    pub fn words(&self) -> &Bilingual {
        match self {
            Self::Action(Action { text, .. })
            | Self::Reading { text, .. }
            | Self::Change { text, .. }
            | Self::File { text, .. }
            | Self::Remark(text) => text,
        }
    }

    /// The text behind its mark, in the reader's language.
    pub fn line(&self) -> String {
        let mark = match self {
            Self::Action(action) => match action.status {
                ActionStatus::Done(_) => DONE,
                ActionStatus::Refused | ActionStatus::Invalid => REFUSED,
                ActionStatus::Pending { .. } => '?',
            },
            Self::Change { ok: true, .. } | Self::File { .. } => DONE,
            Self::Change { ok: false, .. } => REFUSED,
            Self::Reading { .. } | Self::Remark(_) => '·',
        };
        format!("{mark} {}", self.words().for_reader())
    }
}
