//! The emergency stop, lifting it, and `safe`.

use serde_json::{Value as Json, json};

use super::outputs::titled_reading;
use super::{ToJson, Words};
use crate::devices::{Device, Reading};
use crate::gate::SaveError;
use crate::policy::CodeError;

pub const EMERGENCY_STOP: &str = "Emergency stop";
pub const EMERGENCY_STOP_LIFTED: &str = "The emergency stop is lifted";

/// What whoever has used the emergency stop is told.
pub struct StopReport<'a> {
    /// Every output has confirmed the stop, and it will hold.
    pub ok: bool,
    /// The outputs with `estop = false`.
    pub exempt: Vec<(&'a Device, &'a Reading)>,
    /// The titles of the outputs that have not confirmed it.
    pub unconfirmed: Vec<String>,
    pub unsaved: Option<SaveError>,
}

impl Words for StopReport<'_> {
    fn words(&self) -> String {
        let state = if self.unconfirmed.is_empty() {
            "are in their safe state"
        } else {
            "are told to stay safe"
        };
        let mut text = format!("Emergency stop: outputs {state} until `pinward estop resume`.");
        for (device, reading) in &self.exempt {
            text += &format!("\nExempt: {}", titled_reading(device, reading));
        }
        for title in &self.unconfirmed {
            text += &format!("\nNOT confirmed safe: {title}; cut its power by hand");
        }
        if let Some(problem) = &self.unsaved {
            text += &format!("\nBut {}.", problem.words());
        }
        text
    }
}

impl ToJson for StopReport<'_> {
    fn to_json(&self) -> Json {
        let mut json = json!({
            "ok": self.ok,
            "estop": true,
            "saved": self.unsaved.is_none(),
            "unconfirmed": self.unconfirmed,
            "reply": self.words(),
        });
        if !self.ok {
            json["error"] = self.words().into();
        }
        json
    }
}

/// For a stop that has acted, when there is no room to wait for the outputs.
pub fn stop_not_confirmed() -> String {
    "Emergency stop. Pinward is too busy to say whether every output has confirmed it.".into()
}

/// The answer to `estop resume`.
pub struct Resumed {
    pub was_stopped: bool,
}

impl Words for Resumed {
    fn words(&self) -> String {
        if self.was_stopped {
            format!(
                "{EMERGENCY_STOP_LIFTED}. Outputs stay as they are until they are set, by you, a rule or a climate."
            )
        } else {
            "The emergency stop is not on.".into()
        }
    }
}

impl ToJson for Resumed {
    fn to_json(&self) -> Json {
        json!({"ok": true, "estop": false, "reply": self.words()})
    }
}

/// Why the emergency stop stays on.
pub enum ResumeProblem {
    /// It was used again after the request to lift it was sent.
    StoppedSince,
    CodeMissing,
    BadCode(CodeError),
}

impl Words for ResumeProblem {
    fn words(&self) -> String {
        match self {
            Self::StoppedSince => {
                "the emergency stop was used after this was sent, and stays on; send it again to lift that".into()
            }
            Self::CodeMissing => "lifting the emergency stop needs a one-time code: `pinward estop resume --code \
                                  CODE`, or /estop resume CODE"
                .into(),
            Self::BadCode(error) => format!("the emergency stop stays on: {}", error.words()),
        }
    }
}

pub fn made_safe(unconfirmed: &[String]) -> String {
    if unconfirmed.is_empty() {
        "Outputs are in their safe state.".into()
    } else {
        format!("NOT confirmed safe: {}.", unconfirmed.join(", "))
    }
}

/// What follows [`made_safe`] if rules want these outputs on. It is empty if there are none.
pub fn rules_will_set(outputs: &[&str]) -> String {
    if outputs.is_empty() {
        return String::new();
    }
    format!(
        " Rules will set {} again within 1h; `pinward hold` or `estop` prevents that.",
        outputs.join(", ")
    )
}
