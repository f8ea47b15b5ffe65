//! Why a question about the history has no answer.

use crate::store::StoreError;

/// Why the history cannot answer. Where a variant has only a text, it is the span as it was asked for.
#[derive(Debug, PartialEq)]
pub enum HistoryError {
    NotASpan(String),
    /// The span is on the calendar, and the clock is not set.
    ClockNotSet(String),
    NotBegun(String),
    EndsBeforeItBegins(String),
    /// The question is who changed a device, but that one is only read.
    NotAnOutput {
        id: String,
        title: String,
    },
    /// Some rows could not be read.
    Incomplete(StoreError),
    /// The caller could not pass a row on, and has said why.
    NotDelivered(String),
}
