//! A response.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, SizeHint};
use hyper::header::HeaderValue;
use hyper::{Response, StatusCode};
use serde_json::Value as Json;

use super::stream::EventStream;
use crate::base::message::Outcome;

/// Nothing runs or loads but our own files, no text can become markup, and no other page may frame the switches.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const ALWAYS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
    // Or nginx would hold a stream back.
    ("x-accel-buffering", "no"),
];

/// An error is a response too, and lets `?` end a request early.
pub type Answer = Result<WebResponse, WebResponse>;

/// What the gateway answers, before the headers that every response has are added.
pub struct WebResponse {
    pub(super) status: u16,
    headers: Vec<(&'static str, String)>,
    content: Content,
}

/// A response's body.
pub(super) enum Content {
    /// Empty once it is sent.
    Whole(Bytes),
    Stream(Box<EventStream>),
}

impl WebResponse {
    pub fn new(status: u16, kind: &str, content: impl Into<Bytes>) -> Self {
        Self {
            status,
            headers: vec![("content-type", kind.into())],
            content: Content::Whole(content.into()),
        }
    }

    pub fn json(status: u16, json: &Json) -> Self {
        Self::new(status, "application/json", format!("{json}\n"))
    }

    pub fn error(status: u16, reason: impl Into<String>) -> Self {
        Self::json(status, &Outcome::failed(reason).json)
    }

    pub(super) fn stream(stream: EventStream) -> Self {
        Self {
            content: Content::Stream(Box::new(stream)),
            ..Self::new(200, "text/event-stream", "")
        }
    }

    /// Empty for a stream.
    pub(super) fn bytes(&self) -> &[u8] {
        if let Content::Whole(bytes) = &self.content {
            bytes
        } else {
            &[]
        }
    }

    pub(super) fn is_stream(&self) -> bool {
        matches!(self.content, Content::Stream(_))
    }

    pub fn with(mut self, header: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((header, value.into()));
        self
    }

    pub(super) fn retry_after(self, wait: Duration) -> Self {
        self.with("retry-after", wait.as_secs_f64().ceil().to_string())
    }

    pub(super) fn into_response(self) -> Response<Content> {
        let mut response = Response::new(self.content);
        *response.status_mut() =
            StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        for (name, value) in ALWAYS.into_iter().chain(
            self.headers
                .iter()
                .map(|(name, value)| (*name, value.as_str())),
        ) {
            if let Ok(value) = HeaderValue::from_str(value) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}

/// 422 is the command line's exit status 1: understood, and refused or failed.
impl From<Outcome> for WebResponse {
    fn from(outcome: Outcome) -> Self {
        Self::json(if outcome.ok { 200 } else { 422 }, &outcome.json)
    }
}

impl Body for Content {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready((!bytes.is_empty()).then(|| std::mem::take(bytes))),
            Self::Stream(stream) => stream.poll(context),
        };
        next.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Stream(_) => SizeHint::new(),
        }
    }
}
