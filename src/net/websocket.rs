//! A WebSocket client that speaks JSON, and whose reads end at a deadline so that heartbeats go out.

use std::path::Path;
use std::time::Duration;

use serde_json::Value as Json;
use tungstenite::client::IntoClientRequest;
use tungstenite::http::HeaderValue;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

use super::stream::{Stream, is_silence};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::json::parse_json;

const LARGEST_MESSAGE: usize = 2 * 1024 * 1024;
/// The library's own 128 KiB would stay with every idle connection.
const BUFFER: usize = 4096;
/// After this much silence the other side is pinged, and after as much again it counts as gone.
const QUIET: Duration = Duration::from_secs(60);

/// What waiting on a WebSocket has brought.
pub enum SocketEvent {
    /// Null if the text was no JSON.
    Message(Json),
    /// The deadline has come.
    Nothing,
    /// With the other side's code, if it gave one.
    Closed(Option<u16>),
}

/// A WebSocket whose messages are JSON.
pub struct Socket(WebSocket<Stream>);

impl Socket {
    /// The error does not repeat the URL, which may hold a ticket.
    pub fn open(url: &str, bearer: Option<&str>, authority: Option<&Path>) -> Result<Self, String> {
        let invalid = || "the WebSocket's address is not valid".to_string();
        let mut request = url.into_client_request().map_err(|_| invalid())?;
        if let Some(token) = bearer {
            let value = HeaderValue::from_str(&format!("Bearer {token}")).map_err(|_| invalid())?;
            request.headers_mut().insert("authorization", value);
        }
        let host = request.uri().host().ok_or_else(invalid)?;
        let is_secure = request.uri().scheme_str() != Some("ws");
        let stream = Stream::connect(
            host,
            request
                .uri()
                .port_u16()
                .unwrap_or(if is_secure { 443 } else { 80 }),
        )
        .and_then(|stream| {
            if is_secure {
                stream.secure(host, authority)
            } else {
                Ok(stream)
            }
        })
        .map_err(|error| format!("{host} cannot be reached: {error}"))?;
        let config = WebSocketConfig::default()
            .read_buffer_size(BUFFER)
            .write_buffer_size(0);
        let config = config
            .max_message_size(Some(LARGEST_MESSAGE))
            .max_frame_size(Some(LARGEST_MESSAGE));
        match tungstenite::client::client_with_config(request, stream, Some(config)) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(HandshakeError::Interrupted(_)) => {
                Err("the WebSocket was not accepted in time".into())
            }
            Err(HandshakeError::Failure(error)) => {
                Err(format!("the WebSocket was not accepted: {error}"))
            }
        }
    }

    pub fn send(&mut self, message: &Json) -> Result<(), String> {
        self.0
            .send(Message::text(message.to_string()))
            .map_err(broken)
    }

    /// Waits for the next message. With no `deadline` it finds a dead connection by pings; with one, that is the
    /// caller's job.
    pub fn receive(
        &mut self,
        deadline: Option<Moment>,
        closing: &Cancel,
    ) -> Result<SocketEvent, String> {
        let stream = self.0.get_ref().clone();
        closing
            .interruptible(move || stream.close(), || self.read(deadline))
            .unwrap_or(Ok(SocketEvent::Closed(None)))
    }

    fn read(&mut self, deadline: Option<Moment>) -> Result<SocketEvent, String> {
        let mut pinged = false;
        loop {
            let left = deadline.map_or(QUIET, |deadline| deadline.since(Moment::now()));
            if left.is_zero() {
                return Ok(SocketEvent::Nothing);
            }
            self.0
                .get_ref()
                .set_timeout(left)
                .map_err(|error| broken(error.into()))?;
            match self.0.read() {
                Ok(Message::Text(text)) => {
                    return Ok(SocketEvent::Message(
                        parse_json(text.as_bytes()).unwrap_or_default(),
                    ));
                }
                Ok(Message::Close(frame)) => {
                    // Sends the library's own answer to it.
                    let _ = self.0.flush();
                    return Ok(SocketEvent::Closed(frame.map(|frame| frame.code.into())));
                }
                Ok(_) => pinged = false,
                Err(Error::Io(error)) if is_silence(&error) => {
                    if deadline.is_some() || error.kind() == std::io::ErrorKind::Interrupted {
                        continue;
                    }
                    if pinged {
                        return Err("the connection fell silent".into());
                    }
                    pinged = true;
                    self.0
                        .send(Message::Ping(Default::default()))
                        .map_err(broken)?;
                }
                Err(error) => return Err(broken(error)),
            }
        }
    }
}

fn broken(error: Error) -> String {
    format!("the connection broke: {error}")
}
