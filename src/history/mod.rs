//! Answers from the history, for the commands and for `device_history`. We do the sums, so a model only quotes them.

mod chart;
#[cfg(test)]
mod fuzz;
mod period;
pub mod question;
mod report;
mod why;

pub use report::Report;
pub use why::why;
