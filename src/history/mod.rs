//! Answers from the history, for the commands and for `device_history`. We do the sums, so a model only quotes them.

mod answer;
mod chart;
mod csv;
mod error;
#[cfg(test)]
mod fuzz;
mod period;
mod report;
mod why;

pub use answer::{Answer, Run};
pub use error::HistoryError;
pub use period::ReportPeriod;
pub use report::{Report, mean_of};
pub use why::{LastChange, why};
