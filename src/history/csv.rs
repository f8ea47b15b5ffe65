//! A report as CSV, one row at a time.

use super::error::HistoryError;
use super::report::{Report, mean_of};
use crate::base::text::json_number;
use crate::store::History;

/// A text in quotes. If a spreadsheet would run it as a formula, an apostrophe comes first.
fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

impl Report {
    /// Gives `line` the header, and then an output's changes or any other device's values.
    pub fn csv(
        &mut self,
        history: &History,
        line: &mut dyn FnMut(&str) -> Result<(), String>,
    ) -> Result<(), HistoryError> {
        let id = cell(&self.device.id);
        if self.device.kind.is_output() || !self.device.options().is_empty() {
            line("time,device,value,cause,by").map_err(HistoryError::NotDelivered)?;
            self.read_changes(history, 0, &mut |report, change| {
                let time = report.iso(change.at);
                let by = cell(&change.by);
                line(&format!(
                    "{time},{id},{},{},{by}",
                    change.state, change.cause
                ))
            })?;
        } else {
            let unit = cell(&self.device.unit);
            line("time,device,value,min,max,unit,until").map_err(HistoryError::NotDelivered)?;
            self.read_values(history, 1, &mut |report, span| {
                let [value, low, high] = [mean_of(span), span.low, span.high].map(json_number);
                let since = report.iso(span.since);
                let until = report.iso(span.until);
                line(&format!("{since},{id},{value},{low},{high},{unit},{until}"))
            })?;
        }
        // A file has no place for a warning, so missing rows are an error.
        match self.fault.take() {
            Some(fault) => Err(HistoryError::Incomplete(fault)),
            None => Ok(()),
        }
    }
}
