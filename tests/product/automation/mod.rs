//! What Pinward does by itself, and its record of why.

mod guards;
mod history;
mod pauses;
mod rule_edits;
mod rules;
mod scheduled_prompts;
pub mod schedules;
