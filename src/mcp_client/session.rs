//! Talking to one server in whichever revision it speaks.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::cancel::Cancel;
use crate::base::duration::show;
use crate::base::secrets::scrub;
use crate::base::text::{json_text, one_line, shorten};
use crate::net::mcp::{CURRENT, OLDER, UNSUPPORTED_VERSION, VERSION_KEY, identity};

/// The time limit for `server/discover`, which an older server may ignore. One that is only slow is asked again.
const PROBE: Duration = Duration::from_secs(3);
const MOST_PAGES: usize = 20;

/// Why a request to a server gave no result.
pub enum McpError {
    /// The server's own error.
    Rejected(Json),
    /// It refused the request over HTTP, with this status.
    Status(u16),
    TimedOut(Duration),
    /// It has ended or cannot be reached.
    Gone(String),
    Cancelled,
}

impl std::fmt::Display for McpError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Rejected(error) => {
                write!(
                    out,
                    "it says: {}",
                    one_line(&shorten(&scrub(&json_text(&error["message"])), 500))
                )
            }
            Self::Status(status @ (401 | 403)) => {
                write!(out, "it answers with HTTP status {status}; check its token")
            }
            Self::Status(status) => {
                write!(out, "it answers with HTTP status {status}; check its url")
            }
            Self::TimedOut(limit) => write!(
                out,
                "it did not answer within {}; check it, or raise timeout",
                show(*limit)
            ),
            Self::Gone(why) => out.write_str(why),
            Self::Cancelled => out.write_str("the request was stopped"),
        }
    }
}

/// One JSON-RPC message, with what a transport needs to send it.
pub struct McpRequest<'a> {
    pub message: Json,
    /// The revision, once there is one.
    pub version: Option<&'a str>,
    /// The schema of the tool that is called, which says what arguments HTTP repeats in headers.
    pub schema: &'a Json,
    pub limit: Duration,
    pub cancel: &'a Cancel,
}

/// A way to reach a server: its pipes, or HTTP.
pub trait McpTransport: Send + Sync {
    /// The response to a request, or null for a notification.
    fn send(&self, request: McpRequest) -> Result<Json, McpError>;

    /// Whether a request could still get through.
    fn is_open(&self) -> bool;

    /// Ends the server too, if it is our child. It does not block.
    fn close(&self);
}

/// A connection to a server, in a revision that both sides speak.
pub struct McpSession {
    pub transport: Box<dyn McpTransport>,
    pub version: &'static str,
    timeout: Duration,
    last_id: AtomicU32,
}

impl Drop for McpSession {
    fn drop(&mut self) {
        self.transport.close();
    }
}

impl McpSession {
    /// Connects, and agrees on a revision: the current one if the server knows it, and otherwise an older one.
    pub fn open(
        connect: &dyn Fn() -> Result<Box<dyn McpTransport>, McpError>,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self, McpError> {
        let new = || {
            Ok(Self {
                transport: connect()?,
                version: CURRENT,
                timeout,
                last_id: AtomicU32::new(0),
            })
        };
        let mut session = new()?;
        let was_silent = match session.discover(PROBE.min(timeout), cancel) {
            Ok(true) => return Ok(session),
            Ok(false) | Err(McpError::Rejected(_) | McpError::Status(_)) => false,
            Err(McpError::TimedOut(_)) => true,
            // Some older servers end at a method that they do not know.
            Err(McpError::Gone(_)) if !session.transport.is_open() => {
                session = new()?;
                false
            }
            Err(fault) => return Err(fault),
        };
        match session.initialize(cancel) {
            Err(McpError::Gone(_)) if was_silent && !session.transport.is_open() => {
                session = new()?;
                session.initialize(cancel)?;
            }
            Err(fault @ (McpError::Rejected(_) | McpError::Status(_))) if was_silent => {
                session.version = CURRENT;
                if !session.discover(timeout, cancel)? {
                    return Err(fault);
                }
            }
            other => other?,
        }
        Ok(session)
    }

    /// Whether it speaks the current revision. If not, it may speak an older one.
    fn discover(&self, limit: Duration, cancel: &Cancel) -> Result<bool, McpError> {
        let versions = match self.request("server/discover", json!({}), &Json::Null, limit, cancel)
        {
            Ok(result) => result["supportedVersions"].clone(),
            Err(McpError::Rejected(error)) if error["code"] == UNSUPPORTED_VERSION => {
                error["data"]["supported"].clone()
            }
            Err(fault) => return Err(fault),
        };
        let has = |version: &str| {
            versions
                .as_array()
                .is_some_and(|all| all.iter().any(|it| it == version))
        };
        if versions.is_array() && !has(CURRENT) && !OLDER.into_iter().any(has) {
            return Err(strange_version(&versions));
        }
        Ok(has(CURRENT))
    }

    fn initialize(&mut self, cancel: &Cancel) -> Result<(), McpError> {
        let [newest, ..] = OLDER;
        self.version = newest;
        let params =
            json!({"protocolVersion": newest, "capabilities": {}, "clientInfo": identity()});
        let agreed = &self.request("initialize", params, &Json::Null, self.timeout, cancel)?["protocolVersion"];
        self.version = OLDER
            .into_iter()
            .find(|version| agreed == version)
            .ok_or_else(|| strange_version(agreed))?;
        let message = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let request = McpRequest {
            message,
            version: Some(self.version),
            schema: &Json::Null,
            limit: self.timeout,
            cancel,
        };
        self.transport.send(request).map(drop)
    }

    fn request(
        &self,
        method: &str,
        mut params: Json,
        schema: &Json,
        limit: Duration,
        cancel: &Cancel,
    ) -> Result<Json, McpError> {
        if self.version == CURRENT {
            params["_meta"] = json!({
                VERSION_KEY: CURRENT,
                "io.modelcontextprotocol/clientInfo": identity(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let version = Some(self.version).filter(|_| method != "initialize");
        let mut response = self.transport.send(McpRequest {
            message,
            version,
            schema,
            limit,
            cancel,
        })?;
        match response
            .get_mut("result")
            .map(Json::take)
            .filter(Json::is_object)
        {
            Some(result) => Ok(result),
            None => Err(McpError::Rejected(response["error"].clone())),
        }
    }

    /// The tools as it defines them, and how long it says that they stay so.
    pub fn list(&self, most: usize, cancel: &Cancel) -> Result<(Vec<Json>, Duration), McpError> {
        let mut tools = Vec::new();
        let mut params = json!({});
        let mut lasts = 0;
        for _ in 0..MOST_PAGES {
            let mut page = self.request("tools/list", params, &Json::Null, self.timeout, cancel)?;
            tools.append(page["tools"].as_array_mut().unwrap_or(&mut Vec::new()));
            params = json!({"cursor": page["nextCursor"]});
            lasts = page["ttlMs"].as_u64().unwrap_or(0);
            if !page["nextCursor"].is_string() || tools.len() >= most {
                break;
            }
        }
        Ok((tools, Duration::from_millis(lasts)))
    }

    pub fn call(
        &self,
        name: &str,
        arguments: &Json,
        schema: &Json,
        cancel: &Cancel,
    ) -> Result<Json, McpError> {
        self.request(
            "tools/call",
            json!({"name": name, "arguments": arguments}),
            schema,
            self.timeout,
            cancel,
        )
    }
}

fn strange_version(theirs: &Json) -> McpError {
    let theirs = one_line(&shorten(&theirs.to_string(), 80));
    McpError::Gone(format!(
        "it speaks revision {theirs} of the protocol, and Pinward up to {CURRENT}; update the older one"
    ))
}
