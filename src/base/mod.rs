//! What every other module may use: time, cancellation, text, files, the log, serial ports and the messages of a
//! conversation.

pub mod accents;
pub mod access;
pub mod bell;
pub mod calendar;
pub mod cancel;
pub mod clock;
pub mod diagnosis;
pub mod duration;
pub mod files;
#[cfg(test)]
mod fuzz;
pub mod json;
pub mod logger;
pub mod message;
#[cfg(test)]
pub mod mutator;
pub mod oneshot;
pub mod port;
#[cfg(test)]
pub mod pty;
pub mod random;
pub mod secrets;
pub mod shares;
pub mod sort;
pub mod sync;
pub mod text;
pub mod zone;

/// As our first argument, it makes the process confine itself, and turn into a sandbox's job.
pub const CONFINER: &str = "--become-confined";
