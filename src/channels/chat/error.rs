//! How a call to a chat service can fail.

use std::time::Duration;

use crate::messages::Words;
use crate::messages::chat::AttachmentProblem;
use crate::net::http::HttpError;

/// A failure to connect or to send, sorted by what should happen next.
///
/// Each text is for the log, `status` and `doctor`. It names the cause and the remedy, and holds no secret.
#[derive(Debug)]
pub enum ChatError {
    /// The call is tried again, at growing intervals.
    Temporary(String),
    /// The call is tried again after this long.
    RetryAfter(Duration, String),
    /// Trying again cannot help: a message is dropped, and listening ends.
    Refused(String),
    /// The adapter has kept the message, and will send it when it can.
    Held(String),
}

impl ChatError {
    pub fn text(&self) -> &str {
        match self {
            Self::Temporary(text)
            | Self::RetryAfter(_, text)
            | Self::Refused(text)
            | Self::Held(text) => text,
        }
    }
}

impl From<HttpError> for ChatError {
    fn from(error: HttpError) -> Self {
        Self::Temporary(match error {
            HttpError::Unreachable(why) => {
                format!("the server cannot be reached ({why}); check the network")
            }
            HttpError::TimedOut => "the server does not answer; check the network".into(),
            HttpError::Broken(why) => format!("the connection broke ({why})"),
            HttpError::Tls(why) => why,
            HttpError::Cancelled => "the channel is closing".into(),
        })
    }
}

impl From<AttachmentProblem> for ChatError {
    fn from(problem: AttachmentProblem) -> Self {
        Self::Refused(problem.words())
    }
}
