//! `pinward mcp`: the MCP server, with each call sent to whichever process owns the hardware.

use std::io::{Write, stderr};
use std::sync::Arc;

use super::Failure;
use super::client::CommandClient;
use crate::base::message::Outcome;
use crate::channels::control::Request;
use crate::channels::mcp::{self, Inbox};
use crate::config::Home;

/// Serves until the input ends, or a signal comes.
pub fn serve(home: &Home) -> Result<(), Failure> {
    let client = CommandClient::new(home);
    let inbox = Inbox::default();
    client.on_closing(inbox.closer());
    let caller = client.clone();
    let run = move |tool, arguments| {
        let outcome = caller.send_and_wait(Request::Mcp { tool, arguments }, &drop);
        outcome.unwrap_or_else(|failure| Outcome::failed(failure.to_string()))
    };
    mcp::serve(inbox, Arc::new(run))?;
    client.close(|notice| drop(writeln!(stderr(), "{notice}")));
    Ok(())
}
