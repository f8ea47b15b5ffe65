//! Pins that no device is declared on, and uploads of sketches.

use serde_json::{Value as Json, json};

use super::approvals::listing;
use super::{ToJson, Words};
use crate::base::text::json_number;

pub fn title(pin: &str) -> String {
    format!("Pin {pin}")
}

fn level(high: bool) -> &'static str {
    if high { "high" } else { "low" }
}

pub fn at_level(pin: &str, high: bool) -> String {
    format!("{}: {}", title(pin), level(high))
}

pub fn unreadable(pin: &str, problem: &dyn Words) -> String {
    format!("{}: {}", title(pin), problem.words())
}

/// What a pin gives: a level, a voltage or both.
pub struct RawPinReading {
    pub pin: String,
    pub high: Option<bool>,
    pub volts: Option<f64>,
}

impl Words for RawPinReading {
    fn words(&self) -> String {
        let mut facts = Vec::from_iter(self.high.map(|high| level(high).to_string()));
        facts.extend(self.volts.map(|volts| format!("{volts} V")));
        format!("{}: {}", title(&self.pin), facts.join(", "))
    }
}

impl ToJson for RawPinReading {
    fn to_json(&self) -> Json {
        let mut json = json!({"value": self.high.map(|high| if high { "on" } else { "off" })});
        if let Some(volts) = self.volts {
            json["volts"] = json_number(volts);
        }
        json
    }
}

/// `remedy` says how Pinward's firmware gets back onto that board.
fn warning(board: &str, remedy: &str) -> String {
    format!(
        "It replaces Pinward's firmware, so the devices on {board} have no limits and no emergency stop; to restore \
         that, {remedy}"
    )
}

pub fn uploading(board: &str) -> String {
    format!("{board}: uploading a sketch")
}

pub fn question_with_sketch(question: &str, board: &str, remedy: &str, sketch: &str) -> String {
    format!("{question}. {}.{}", warning(board, remedy), listing(sketch))
}

pub fn uploaded(board: &str, remedy: &str) -> String {
    format!(
        "{board}: the sketch is uploaded and verified. {}",
        warning(board, remedy)
    )
}
