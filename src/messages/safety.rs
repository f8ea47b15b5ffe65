//! The emergency stop, lifting it, and `safe`.

use serde_json::{Value as Json, json};

use super::outputs::titled_reading;
use super::{ToJson, Words, listed, say};
use crate::devices::{Device, Reading};
use crate::gate::SaveError;
use crate::policy::CodeError;

/// The entries in the audit log.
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
        let mut text = if self.unconfirmed.is_empty() {
            say!("Emergency stop: outputs are in their safe state until `pinward estop resume`.")
        } else {
            say!("Emergency stop: outputs are told to stay safe until `pinward estop resume`.")
        };
        for (device, reading) in &self.exempt {
            text += &say!(
                "\nExempt: {reading}",
                reading = titled_reading(device, reading)
            );
        }
        for title in &self.unconfirmed {
            text += &say!(
                "\nNOT confirmed safe: {title}; cut its power by hand",
                title
            );
        }
        if let Some(problem) = &self.unsaved {
            text += &say!("\nBut {problem}.", problem = problem.words());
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
    say!("Emergency stop. Pinward is too busy to say whether every output has confirmed it.")
}

/// The answer to `estop resume`.
pub struct Resumed {
    pub was_stopped: bool,
}

impl Words for Resumed {
    fn words(&self) -> String {
        if self.was_stopped {
            say!(
                "The emergency stop is lifted. Outputs stay as they are until they are set, by you, a rule or a climate."
            )
        } else {
            say!("The emergency stop is not on.")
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
                say!(
                    "the emergency stop was used after this was sent, and stays on; send it again to lift that"
                )
            }
            Self::CodeMissing => say!(
                "lifting the emergency stop needs a one-time code: `pinward estop resume --code CODE`, or /estop resume CODE"
            ),
            Self::BadCode(error) => say!(
                "the emergency stop stays on: {error}",
                error = error.words()
            ),
        }
    }
}

pub fn made_safe(unconfirmed: &[String]) -> String {
    if unconfirmed.is_empty() {
        say!("Outputs are in their safe state.")
    } else {
        say!(
            "NOT confirmed safe: {unconfirmed}.",
            unconfirmed = listed(unconfirmed)
        )
    }
}

/// What follows [`made_safe`] if rules want these outputs on. It is empty if there are none.
pub fn rules_will_set(outputs: &[&str]) -> String {
    if outputs.is_empty() {
        return String::new();
    }
    say!(
        " Rules will set {outputs} again within 1h; `pinward hold` or `estop` prevents that.",
        outputs = listed(outputs)
    )
}
