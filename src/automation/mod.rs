//! What runs with nobody asking: rules, schedules and routines. They reach outputs through the gate.
//!
//! What they need of the agent, they get through the traits `RuleExecutor`, `ScheduleExecutor` and
//! `RoutineExecutor`.

pub mod routines;
pub mod rules;
pub mod schedules;
#[cfg(test)]
mod tests;
