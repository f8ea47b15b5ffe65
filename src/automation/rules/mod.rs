//! Rules: said once, and then followed with no model and no network. docs/guides/rules.md has the language.
//!
//! The parser and the [`engine`] are pure. [`Rules`] holds the list, and `runner` joins the engine to the gate.

mod book;
mod commands;
mod conflicts;
mod engine;
#[cfg(test)]
mod fuzz;
mod missed;
mod parse;
mod readback;
mod rehearsal;
mod replay;
mod rule;
mod runner;
mod safety;
mod saver;
mod settings;
mod wording;

pub use book::Rules;
pub use commands::{Proposal, RuleCommand};
pub use runner::Ask;
pub use settings::RuleSettings;

#[cfg(test)]
mod tests;
