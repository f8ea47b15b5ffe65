//! Calls to one web API over a connection that stays open: a TLS handshake for each would be a small board's main load.

use std::io::{self, BufRead, BufReader};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value as Json;
use ureq::http::HeaderMap;

use super::address::form;
use super::http::{HttpError, Server, header, send};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::json::parse_json;
use crate::base::sync::lock;
use crate::base::text::random_id;

const LARGEST_ANSWER: u64 = 2 * 1024 * 1024;

/// What a call sends.
#[derive(Default)]
pub struct Body {
    /// The content type. With none, the call has no body.
    pub kind: String,
    pub bytes: Vec<u8>,
}

impl Body {
    pub fn json(value: &Json) -> Self {
        Self {
            kind: "application/json; charset=utf-8".into(),
            bytes: value.to_string().into(),
        }
    }

    pub fn form(fields: &[(&str, &str)]) -> Self {
        Self {
            kind: "application/x-www-form-urlencoded".into(),
            bytes: form(fields).into(),
        }
    }

    /// A multipart form with `fields`, and one file in the field `part`.
    pub fn upload(
        fields: &[(&str, &str)],
        part: &str,
        name: &str,
        mime: &str,
        content: &[u8],
    ) -> Self {
        let boundary = random_id(32);
        let start = |field: &str| {
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"")
        };
        let mut head: String = fields
            .iter()
            .map(|(field, value)| format!("{}\r\n\r\n{value}\r\n", start(field)))
            .collect();
        let name = name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_");
        head += &format!(
            "{}; filename=\"{name}\"\r\nContent-Type: {mime}\r\n\r\n",
            start(part)
        );
        let bytes = [
            head.as_bytes(),
            content,
            format!("\r\n--{boundary}--\r\n").as_bytes(),
        ]
        .concat();
        Self {
            kind: format!("multipart/form-data; boundary={boundary}"),
            bytes,
        }
    }
}

/// The whole response to a call.
pub struct ApiResponse {
    pub status: u16,
    headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl ApiResponse {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// The body as JSON, or null if it is something else, like a proxy's error page.
    pub fn json(&self) -> Json {
        parse_json(&self.bytes).unwrap_or_default()
    }
}

/// A client for one web API, which keeps its connection open between calls.
pub struct Client {
    pub server: Server,
    agent: OnceLock<ureq::Agent>,
    /// The time since 1970 that the server's last `Date` header gave, and the moment when that came.
    calendar: Mutex<Option<(Duration, Moment)>>,
}

fn unix(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Client {
    /// Touches no network.
    pub fn new(server: Server) -> Self {
        Self {
            server,
            agent: OnceLock::new(),
            calendar: Mutex::default(),
        }
    }

    fn agent(&self) -> Result<&ureq::Agent, HttpError> {
        match self.agent.get() {
            Some(agent) => Ok(agent),
            None => self
                .server
                .config()
                .map(|config| self.agent.get_or_init(|| config.build().into())),
        }
    }

    fn url(&self, path: &str) -> Result<String, HttpError> {
        let address = &self.server.address;
        address
            .locate(&format!("{}{path}", address.path))
            .map_err(HttpError::Unreachable)
    }

    /// Makes one call. `path` is added to the server's own path, and may have a query.
    pub fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &Body,
    ) -> Result<ApiResponse, HttpError> {
        let kind = Some(("content-type", body.kind.as_str())).filter(|(_, kind)| !kind.is_empty());
        let bytes = (kind.is_some() || method != "GET").then_some(body.bytes.as_slice());
        let response = send(
            self.agent()?,
            method,
            &self.url(path)?,
            &[headers, kind.as_slice()].concat(),
            bytes,
        )?;
        let (head, body) = response.into_parts();
        let bytes = body
            .into_with_config()
            .limit(LARGEST_ANSWER)
            .read_to_vec()?;
        let answer = ApiResponse {
            status: head.status.as_u16(),
            headers: head.headers,
            bytes,
        };
        if let Some(date) = answer
            .header("date")
            .and_then(|date| httpdate::parse_http_date(date).ok())
        {
            *lock(&self.calendar) = Some((unix(date), Moment::now()));
        }
        Ok(answer)
    }

    /// A long poll, which `closing` ends at once. That is final for this client, so it should serve nothing else.
    pub fn poll(
        &self,
        closing: &Cancel,
        call: impl FnOnce(&Self) -> Result<ApiResponse, HttpError>,
    ) -> Result<ApiResponse, HttpError> {
        let agent = self.agent()?.clone();
        closing.interruptible(move || agent.shutdown(), || call(self))?
    }

    /// Lets `read` consume a stream of events that need never end, and returns the status; `read` runs only for 200.
    /// `closing` ends it as it does [`Self::poll`].
    pub fn stream(
        &self,
        path: &str,
        closing: &Cancel,
        read: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
    ) -> Result<u16, HttpError> {
        let agent = self.agent()?;
        let stopper = self.agent()?.clone();
        let request = agent
            .get(self.url(path)?)
            .header("accept", "text/event-stream");
        let work = || {
            let (head, body) = request
                .config()
                .timeout_recv_body(None)
                .build()
                .call()?
                .into_parts();
            if head.status == 200 {
                read(&mut BufReader::new(body.into_reader()))?;
            }
            Ok(head.status.as_u16())
        };
        closing.interruptible(move || stopper.shutdown(), work)?
    }

    /// How long ago the server stamped something with `time`, which counts from 1970. It goes by the server's own
    /// clock where that is known, since a board's may be wrong by any amount.
    pub fn age(&self, time: Duration) -> Duration {
        let theirs = lock(&self.calendar).map(|(then, at)| then + Moment::now().since(at));
        theirs
            .unwrap_or_else(|| unix(SystemTime::now()))
            .saturating_sub(time)
    }
}
