//! What runs with nobody asking: rules and schedules. They run in the daemon only, and reach outputs through the gate.
//!
//! What they need of the agent, they get through the traits `RuleExecutor` and `ScheduleExecutor`.

pub mod rules;
pub mod schedules;
