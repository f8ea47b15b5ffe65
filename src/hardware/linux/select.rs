//! Gives a pin its function on a board whose kernel does not, with the command that the board's file names.

use std::io;
use std::process::{Command, Stdio};

/// Call it once the line or the PWM channel is at its safe level, because that is what then appears on the pin.
pub fn run(command: Option<&str>) -> io::Result<()> {
    let Some(command) = command else {
        return Ok(());
    };
    let mut words = command.split_whitespace();
    let status = Command::new(words.next().unwrap_or_default())
        .args(words)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .status();
    let cause = match status {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    let remedy = "use another pin, or set this one up yourself and empty [select] in a board file of your own";
    Err(io::Error::other(format!(
        "it boots with another function, and `{command}` failed ({cause}); {remedy}"
    )))
}
