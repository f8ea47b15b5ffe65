//! A server over Streamable HTTP: a POST for each message, answered by JSON or by a stream of events.

use std::io::{BufRead, Read};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::session::{McpError, McpRequest, McpTransport};
use super::settings::ServerEndpoint;
use crate::base::json::parse_json;
use crate::base::sync::lock;
use crate::base::text::json_text;
use crate::net::fetch::{Fetch, ResponseHead};
use crate::net::http::HttpError;
use crate::net::mcp::{CURRENT, LARGEST_MESSAGE};
use crate::net::sse;
use crate::net::url::Url;

const MIRROR: &str = "x-mcp-header";

/// Sends messages to a server over HTTP.
pub struct HttpTransport {
    endpoint: ServerEndpoint,
    /// The id that the server gave the session. It is empty in the current revision, which has none.
    session: Mutex<String>,
    is_open: AtomicBool,
}

/// A value as a header can hold it: as it is, or in the protocol's Base64 form.
fn header_value(text: String) -> String {
    let is_plain = text.chars().all(|c| matches!(c, ' '..='~'))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    if is_plain {
        text
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}

/// The properties that a schema wants repeated in headers: each header's name, the type, and the argument.
fn mirrored<'a>(
    schema: &'a Json,
    arguments: &'a Json,
    found: &mut Vec<(&'a Json, &'a Json, &'a Json)>,
) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        found.extend(
            property
                .get(MIRROR)
                .map(|header| (header, &property["type"], &arguments[name])),
        );
        mirrored(property, &arguments[name], found);
    }
}

/// Whether the protocol allows the headers that a tool's schema asks for.
pub fn can_mirror(schema: &Json) -> bool {
    let mut found = Vec::new();
    let mut names = Vec::new();
    mirrored(schema, &Json::Null, &mut found);
    for (header, kind, _) in found {
        let name = header.as_str().unwrap_or_default().to_lowercase();
        let is_token = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c));
        if is_token
            && !names.contains(&name)
            && ["string", "integer", "boolean"].iter().any(|it| kind == it)
        {
            names.push(name);
        }
    }
    names.len()
        == schema
            .to_string()
            .matches(&format!("\"{MIRROR}\":"))
            .count()
}

fn read_response(
    head: &ResponseHead,
    body: &mut dyn BufRead,
    id: &Json,
) -> Result<Json, HttpError> {
    if !head.header("content-type").contains("text/event-stream") {
        let mut bytes = Vec::new();
        if body.take(LARGEST_MESSAGE as u64).read_to_end(&mut bytes)? == LARGEST_MESSAGE {
            return Err(HttpError::Broken(
                "an answer is over the limit of 2 MiB".into(),
            ));
        }
        return Ok(parse_json(&bytes).unwrap_or_default());
    }
    while let Some(data) = sse::next_data(body)? {
        let message = parse_json(data.as_bytes()).unwrap_or_default();
        if message["id"] == *id && message.get("method").is_none() {
            return Ok(message);
        }
    }
    Err(HttpError::Broken("its stream ended with no answer".into()))
}

impl HttpTransport {
    pub fn new(endpoint: &ServerEndpoint) -> Self {
        Self {
            endpoint: endpoint.clone(),
            session: Mutex::default(),
            is_open: AtomicBool::new(true),
        }
    }

    fn headers(&self, request: &McpRequest) -> Vec<(String, String)> {
        let mut headers = self.endpoint.headers.clone();
        let params = &request.message["params"];
        headers.extend(
            request
                .version
                .map(|version| ("mcp-protocol-version".into(), version.into())),
        );
        headers.extend(
            Some(lock(&self.session).clone())
                .filter(|id| !id.is_empty())
                .map(|id| ("mcp-session-id".into(), id)),
        );
        if request.version == Some(CURRENT) {
            headers.push(("mcp-method".into(), json_text(&request.message["method"])));
            headers.extend(
                params
                    .get("name")
                    .map(|name| ("mcp-name".into(), header_value(json_text(name)))),
            );
            let mut found = Vec::new();
            mirrored(request.schema, &params["arguments"], &mut found);
            for (header, _, value) in found.into_iter().filter(|(.., value)| !value.is_null()) {
                headers.push((
                    format!("mcp-param-{}", json_text(header)),
                    header_value(json_text(value)),
                ));
            }
        }
        headers
    }

    fn post(&self, url: Url, request: &McpRequest) -> Result<(ResponseHead, Json), McpError> {
        let post = Fetch::post(url, request.limit, request.message.to_string());
        let fetch = Fetch {
            headers: self.headers(request),
            ca_file: self.endpoint.ca_file.clone(),
            ..post
        }
        .with("content-type", "application/json")
        .with("accept", "application/json, text/event-stream");
        let id = request.message.get("id");
        let mut response = Json::Null;
        let head = fetch.stream(request.cancel, &mut |head, body| {
            response = id
                .map(|id| read_response(head, body, id))
                .transpose()?
                .unwrap_or_default();
            Ok(())
        });
        head.map(|head| (head, response))
            .map_err(|error| match error {
                HttpError::Cancelled => McpError::Cancelled,
                HttpError::TimedOut => McpError::TimedOut(request.limit),
                other => McpError::Gone(fetch.explain(&other)),
            })
    }
}

impl McpTransport for HttpTransport {
    fn send(&self, request: McpRequest) -> Result<Json, McpError> {
        let url = &self.endpoint.url;
        let (mut head, mut response) = self.post(url.clone(), &request)?;
        // Many servers want a slash at the end, and say so this way. The token goes to no other server.
        if let (307 | 308, Ok(moved)) = (head.status, url.join(&head.header("location")))
            && moved.origin.to_string() == url.origin.to_string()
        {
            (head, response) = self.post(moved, &request)?;
        }
        let id = request.message.get("id");
        if request.message["method"] == "initialize" {
            *lock(&self.session) = head.header("mcp-session-id");
        }
        match head.status {
            // The server has restarted, or has forgotten us.
            400 | 404 if !lock(&self.session).is_empty() => {
                self.close();
                Err(McpError::Status(head.status))
            }
            401 | 403 => Err(McpError::Status(head.status)),
            _ if response["error"].is_object() => Err(McpError::Rejected(response["error"].take())),
            _ if head.is_success() && (id.is_none() || response["result"].is_object()) => {
                Ok(response)
            }
            status => Err(McpError::Status(status)),
        }
    }

    fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    fn close(&self) {
        self.is_open.store(false, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_a_header_cannot_hold_is_encoded() {
        assert_eq!(header_value("us-west1".into()), "us-west1");
        assert_eq!(
            header_value("line1\nline2".into()),
            "=?base64?bGluZTEKbGluZTI=?="
        );
        assert_eq!(header_value(" padded ".into()), "=?base64?IHBhZGRlZCA=?=");
    }

    #[test]
    fn only_plain_properties_may_ask_for_a_header() {
        let wants = |kind: &str, header: &str| json!({"type": kind, MIRROR: header});
        let allows = |properties: Json| can_mirror(&json!({"properties": properties}));
        assert!(allows(
            json!({"a": wants("string", "A"), "b": {"properties": {"c": wants("integer", "C")}}})
        ));
        assert!(!allows(
            json!({"a": wants("string", "A"), "b": wants("string", "a")})
        ));
        for property in [
            wants("number", "A"),
            wants("string", "A: b\r\n"),
            json!({"items": wants("string", "A")}),
        ] {
            assert!(!allows(json!({"a": property})));
        }
    }
}
