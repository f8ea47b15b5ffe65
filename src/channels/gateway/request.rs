//! A request, and careful access to its parts.

use std::future::poll_fn;
use std::pin::Pin;

use hyper::HeaderMap;
use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use serde_json::{Map, Value as Json};

use super::response::WebResponse;
use crate::base::json::parse_message;
use crate::base::text::{quoted, suggest};
use crate::net::address::unescape;

/// The `name:port` of a URL.
pub fn authority(url: &str) -> Option<&str> {
    url.strip_prefix("https://")
        .or(url.strip_prefix("http://"))?
        .split(['/', '?', '#'])
        .next()
}

const LONGEST_NAME: usize = 128;
pub const KEY_AT_WORK: &str = "the first request with this key is still at work; ask again shortly";
pub const KEY_REUSED: &str = "this idempotency key was used for another request within ten minutes, so this one was not \
                              run; send it with a new key";

/// An HTTP request, whose body is received only once its head has passed the checks.
pub struct WebRequest {
    /// `HEAD` is given as `GET`.
    pub method: String,
    pub path: String,
    /// Empty until [`Self::receive`].
    pub body: Vec<u8>,
    query: String,
    headers: HeaderMap,
}

/// The JSON object in a request's body.
pub struct Fields(Map<String, Json>);

impl WebRequest {
    pub(super) fn new(
        Parts {
            method,
            uri,
            headers,
            ..
        }: Parts,
    ) -> Self {
        let method = if method == "HEAD" {
            "GET".into()
        } else {
            method.to_string()
        };
        Self {
            method,
            path: uri.path().into(),
            body: Vec::new(),
            query: uri.query().unwrap_or("").into(),
            headers,
        }
    }

    pub(super) async fn receive(
        &mut self,
        mut body: Incoming,
        most: usize,
    ) -> Result<(), WebResponse> {
        let too_large = || {
            WebResponse::error(
                413,
                format!("the body is over {most} bytes (gateway.max_body); send less"),
            )
        };
        if body.size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let frame = frame.map_err(|_| {
                WebResponse::error(400, "the body is cut short or malformed; send it again")
            })?;
            self.body
                .extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if self.body.len() > most {
                return Err(too_large());
            }
        }
        Ok(())
    }

    pub(super) fn has_header(&self, name: &str) -> bool {
        self.headers.contains_key(name)
    }

    /// `None` also if it is there twice, as a proxy may have acted on the other.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut values = self.headers.get_all(name).iter();
        str::from_utf8(
            values
                .next()
                .filter(|_| values.next().is_none())?
                .as_bytes(),
        )
        .ok()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let value = self
            .query
            .split('&')
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(unescape(&value.replace('+', " ")))
    }

    /// The header's, or else the one `in_body`. A header that cannot be read is refused, as its sender relies on it.
    pub(super) fn idempotency_key(
        &self,
        in_body: Option<String>,
    ) -> Result<Option<String>, WebResponse> {
        let name = ["idempotency-key", "x-idempotency-key"]
            .into_iter()
            .find(|name| self.has_header(name));
        let unreadable =
            || WebResponse::error(400, "the idempotency key must be given once, as text");
        let header = name
            .map(|name| self.header(name).map(String::from).ok_or_else(unreadable))
            .transpose()?;
        check_name(header.or(in_body), "idempotency key")
    }

    /// If the path is like `pattern`: what stands for its `{id}`, or nothing if it has none.
    pub(super) fn matches(&self, pattern: &str) -> Option<String> {
        let Some((before, after)) = pattern.split_once("{id}") else {
            return (self.path == pattern).then(String::new);
        };
        let id = self.path.strip_prefix(before)?.strip_suffix(after)?;
        (!id.is_empty() && !id.contains('/')).then(|| unescape(id))
    }

    /// No body is an empty object.
    pub(super) fn json(&self) -> Result<Fields, WebResponse> {
        let body = self
            .body
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.body)
            .trim_ascii();
        match parse_message(if body.is_empty() { b"{}" } else { body }) {
            Ok(Json::Object(fields)) => Ok(Fields(fields)),
            Ok(_) => Err(WebResponse::error(
                400,
                "the body must be a JSON object; put its fields in braces",
            )),
            Err(error) => Err(WebResponse::error(
                400,
                format!("the body is not JSON: {error}; send a JSON object"),
            )),
        }
    }

    /// Refuses any other field: a misspelt `for` must not leave a pump on for good.
    pub fn fields(&self, known: &[&str]) -> Result<Fields, WebResponse> {
        let fields = self.json()?;
        match fields.0.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(WebResponse::error(
                400,
                format!(
                    "{} is not a field here; {}",
                    quoted(key),
                    suggest(key, known)
                ),
            )),
            None => Ok(fields),
        }
    }
}

impl Fields {
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// Text, or a number or a flag as text.
    pub fn word(&self, key: &str) -> Result<Option<String>, WebResponse> {
        match self.get(key) {
            Some(Json::Array(_) | Json::Object(_)) => {
                Err(WebResponse::error(400, format!("\"{key}\" must be text")))
            }
            value => Ok(value.map(crate::base::text::json_text)),
        }
    }

    pub fn required(&self, key: &str) -> Result<String, WebResponse> {
        self.word(key)?
            .filter(|word| !word.trim().is_empty())
            .ok_or_else(|| missing_field(key))
    }
}

pub fn missing_field(key: &str) -> WebResponse {
    WebResponse::error(
        400,
        format!("\"{key}\" is missing or empty; add it to the JSON body"),
    )
}

/// Checks a name that a client has chosen, and that we will store. An empty one counts as none.
pub fn check_name(name: Option<String>, what: &str) -> Result<Option<String>, WebResponse> {
    match name.filter(|name| !name.is_empty()) {
        Some(name) if name.len() > LONGEST_NAME || name.contains(char::is_control) => {
            Err(WebResponse::error(
                400,
                format!("the {what} must be one line of at most {LONGEST_NAME} bytes"),
            ))
        }
        name => Ok(name),
    }
}
