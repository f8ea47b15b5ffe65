//! Pins that no device is declared on, and uploads of sketches.

use serde_json::{Value as Json, json};

use super::approvals::listing;
use super::{ToJson, Words, clauses, say, titled};
use crate::base::text::json_number;

pub fn title(pin: &str) -> String {
    say!("Pin {pin}", pin)
}

fn level(high: bool) -> String {
    if high { say!("high") } else { say!("low") }
}

pub fn at_level(pin: &str, high: bool) -> String {
    titled(&title(pin), &level(high))
}

pub fn unreadable(pin: &str, problem: &dyn Words) -> String {
    titled(&title(pin), &problem.words())
}

/// What a pin gives: a level, a voltage or both.
pub struct RawPinReading {
    pub pin: String,
    pub high: Option<bool>,
    pub volts: Option<f64>,
}

impl Words for RawPinReading {
    fn words(&self) -> String {
        let mut facts = Vec::from_iter(self.high.map(level));
        facts.extend(self.volts.map(|volts| format!("{volts} V")));
        titled(&title(&self.pin), &clauses(&facts))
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
    say!(
        "It replaces Pinward's firmware, so the devices on {board} have no limits and no emergency stop; to \
                 restore that, {remedy}",
        board,
        remedy
    )
}

pub fn uploading(board: &str) -> String {
    say!("{board}: uploading a sketch", board)
}

pub fn question_with_sketch(question: &str, board: &str, remedy: &str, sketch: &str) -> String {
    format!("{question}. {}.{}", warning(board, remedy), listing(sketch))
}

pub fn uploaded(board: &str, remedy: &str) -> String {
    say!(
        "{board}: the sketch is uploaded and verified. {warning}",
        board,
        warning = warning(board, remedy)
    )
}
