//! All that a household user reads: replies, receipts, refusals, questions and alerts.
//!
//! The layers below return typed values, and hold no sentences for these readers. Each file here words the values of one
//! subject. What only an administrator reads, like a mistake in the config, is worded where it arises.
//!
//! Each sentence is made with `say!`, in the language that `locale` has for the thread. `catalogues/` has the translations.

pub mod access;
pub mod approvals;
pub mod automating;
mod automation_events;
mod catalogue;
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
pub mod household;
mod language;
pub mod local_model;
mod locale;
#[cfg(feature = "email")]
pub mod mail;
pub mod memory;
mod notes;
pub mod outputs;
pub mod past;
mod phrases;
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
mod stored;
mod template;
#[cfg(test)]
mod tests;
pub mod verdict;

use serde_json::Value as Json;

pub use catalogue::Catalogue;
use locale::for_household;
pub use locale::{Bilingual, Locale, in_english};
use phrases::{
    all_of, and_also, clauses, date, each_and, each_or, listed, one_of, show, suggest, titled,
};
use say::{say, sentence, translated};

/// A value that can be told to a person.
pub trait Words {
    fn words(&self) -> String;
}

/// A value as `--json`, MQTT and the HTTP API give it. It is made here, because many of its fields hold words.
pub trait ToJson {
    fn to_json(&self) -> Json;
}
