//! What the terminal chat and the serial console say of their own accord.

use super::{for_household, say};
use crate::base::text::quoted;

/// The first line on a serial console.
pub fn greeting() -> String {
    let _locale = for_household();
    say!("\nPinward. Say what you want; /help shows examples.\n")
}

/// For a line that came while too many others were waiting for their answer.
pub fn line_dropped(line: &str) -> String {
    let _locale = for_household();
    say!(
        "Pinward is busy, and has dropped {line}; send it again shortly.",
        line = quoted(line)
    )
}

/// For a stop that overtook `count` lines which were still waiting.
pub fn dropped_by_stop(count: usize) -> String {
    let _locale = for_household();
    say!(
        "The stop also dropped the {count} line(s) typed before it.",
        count
    )
}

/// The line that shows what a reply is waiting for. `frame` is the spinner's present shape.
pub fn waiting(frame: char, what: &str, seconds: u64) -> String {
    let _locale = for_household();
    say!(
        "{frame} {what} ({seconds}s; Ctrl-C stops)",
        frame,
        what,
        seconds
    )
}

/// What a reply is waiting for, before a model is asked.
pub fn queued() -> String {
    say!("waiting")
}

/// What a reply is waiting for, after a yes to a slow command.
pub fn running() -> String {
    say!("running")
}
