//! What Pinward does by itself, and its record of why.

mod guards;
mod history;
mod in_words;
mod pauses;
mod routines;
mod rule_edits;
mod rules;
mod scheduled_prompts;
pub mod schedules;
