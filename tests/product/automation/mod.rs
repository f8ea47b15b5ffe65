//! What Pinward does by itself, and its record of why.

mod guards;
mod history;
mod rules;
mod scheduled_prompts;
pub mod schedules;
