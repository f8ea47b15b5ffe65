//! What the terminal chat and the serial console say of their own accord.

use crate::base::text::quoted;

/// The first line on a serial console.
pub const GREETING: &str = "\nPinward. Say what you want; /help shows examples.\n";

/// For a line that came while too many others were waiting for their answer.
pub fn line_dropped(line: &str) -> String {
    format!(
        "Pinward is busy, and has dropped {}; send it again shortly.",
        quoted(line)
    )
}

/// For a stop that overtook `count` lines which were still waiting.
pub fn dropped_by_stop(count: usize) -> String {
    format!("The stop also dropped the {count} line(s) typed before it.")
}

/// The line that shows what a reply is waiting for. `frame` is the spinner's present shape.
pub fn waiting(frame: char, what: &str, seconds: u64) -> String {
    format!("{frame} {what} ({seconds}s; Ctrl-C stops)")
}
