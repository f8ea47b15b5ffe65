//! The control socket, by which the command line reaches the process that owns the hardware.
//!
//! The server sends a greeting of one byte. The client sends one [`Request`] as a line of JSON, and reads lines of
//! `Update` until it is done. A listing's output comes ahead of that, as lines of JSON strings. A client that gets no
//! greeting knows that nothing was run.

mod address;
mod client;
mod handler;
mod listing;
mod request;
mod reserve;
mod server;
mod visitors;

use std::time::Duration;

pub use address::{bind, unbind};
pub use client::{PATIENCE, ask, call, is_served, list};
pub use handler::Handler;
pub use listing::{ListFormat, Output, print_listing};
pub use request::Request;
pub use reserve::check_room;
pub use server::{ServerParts, serve};
pub use visitors::Visitors;

/// How long a client has to send its request.
const SENDING_TIME: Duration = Duration::from_secs(5);

fn as_line(message: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}
