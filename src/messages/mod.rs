//! All that a household user reads: replies, receipts, refusals, questions and alerts.
//!
//! The layers below return typed values, and hold no sentences for these readers. Each file here words the values of one
//! subject. What only an administrator reads, like a mistake in the config, is worded where it arises.

pub mod access;
pub mod approvals;
mod automation_events;
#[cfg(feature = "chat")]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses a part of it")
)]
pub mod chat;
pub mod console;
pub mod conversation;
pub mod devices;
pub mod events;
pub mod history;
mod language;
#[cfg(feature = "email")]
pub mod mail;
pub mod memory;
mod notes;
pub mod outputs;
pub mod pins;
pub mod providers;
#[cfg(feature = "push")]
pub mod push;
pub mod read_back;
pub mod receipts;
pub mod routines;
mod rules;
pub mod safety;
mod say;
mod schedules;

use serde_json::Value as Json;

use say::{all_of, one_of, say};

/// A value that can be told to a person.
pub trait Words {
    fn words(&self) -> String;
}

/// A value as `--json`, MQTT and the HTTP API give it. It is made here, because many of its fields hold words.
pub trait ToJson {
    fn to_json(&self) -> Json;
}
