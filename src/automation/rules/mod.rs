//! Rules: said once, and then followed with no model and no network. docs/rules.md has the language.
//!
//! The parser and the [`engine`] are pure. [`Rules`] holds the list, and `runner` joins the engine to the gate.

mod book;
mod commands;
mod conflicts;
mod daytime;
mod engine;
#[cfg(test)]
mod fuzz;
mod parse;
mod parse_condition;
mod readback;
mod rehearsal;
mod replay;
mod rule;
mod runner;
mod saver;
mod settings;
mod wording;
mod words;

pub use book::Rules;
pub use commands::{Proposal, RuleCommand};
pub use runner::Ask;
pub use settings::RuleSettings;

#[cfg(test)]
mod tests;
