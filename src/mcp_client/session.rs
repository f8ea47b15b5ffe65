//! Talking to one server in whichever revision it speaks.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::cancel::Cancel;
use crate::base::duration::show;
use crate::base::secrets::scrub;
use crate::base::text::{json_text, one_line, shorten};
use crate::net::mcp::{CURRENT, OLDER, UNSUPPORTED_VERSION, VERSION_KEY, identity};

/// For `server/discover`, which an older server may ignore. One that is only slow is asked again.
const PROBE: Duration = Duration::from_secs(3);
const MOST_PAGES: usize = 20;

pub enum Fault {
    /// The server's own error.
    Rejected(Json),
    /// It refused the request over HTTP, with this status.
    Status(u16),
    Silent(Duration),
    /// It has ended or cannot be reached.
    Gone(String),
    Cancelled,
}

impl std::fmt::Display for Fault {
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
            Self::Silent(limit) => write!(
                out,
                "it did not answer within {}; check it, or raise timeout",
                show(*limit)
            ),
            Self::Gone(why) => out.write_str(why),
            Self::Cancelled => out.write_str("the request was stopped"),
        }
    }
}

pub struct Request<'a> {
    pub message: Json,
    /// The revision, once there is one.
    pub version: Option<&'a str>,
    /// The called tool's, for the arguments that HTTP repeats in headers.
    pub schema: &'a Json,
    pub limit: Duration,
    pub cancel: &'a Cancel,
}

pub trait Transport: Send + Sync {
    /// The response to a request, or null for a notification.
    fn send(&self, request: Request) -> Result<Json, Fault>;

    /// Whether a request could still get through.
    fn is_open(&self) -> bool;

    /// Ends the server too, if it is our child. It does not block.
    fn close(&self);
}

pub struct Session {
    pub transport: Box<dyn Transport>,
    pub version: &'static str,
    timeout: Duration,
    last_id: AtomicU32,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.transport.close();
    }
}

impl Session {
    pub fn open(
        connect: &dyn Fn() -> Result<Box<dyn Transport>, Fault>,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self, Fault> {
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
            Ok(false) | Err(Fault::Rejected(_) | Fault::Status(_)) => false,
            Err(Fault::Silent(_)) => true,
            // Some older servers end at a method that they do not know.
            Err(Fault::Gone(_)) if !session.transport.is_open() => {
                session = new()?;
                false
            }
            Err(fault) => return Err(fault),
        };
        match session.initialize(cancel) {
            Err(Fault::Gone(_)) if was_silent && !session.transport.is_open() => {
                session = new()?;
                session.initialize(cancel)?;
            }
            Err(fault @ (Fault::Rejected(_) | Fault::Status(_))) if was_silent => {
                session.version = CURRENT;
                session
                    .discover(timeout, cancel)?
                    .then_some(())
                    .ok_or(fault)?;
            }
            other => other?,
        }
        Ok(session)
    }

    /// Whether it speaks the current revision. If not, it may speak an older one.
    fn discover(&self, limit: Duration, cancel: &Cancel) -> Result<bool, Fault> {
        let versions = match self.request("server/discover", json!({}), &Json::Null, limit, cancel)
        {
            Ok(result) => result["supportedVersions"].clone(),
            Err(Fault::Rejected(error)) if error["code"] == UNSUPPORTED_VERSION => {
                error["data"]["supported"].clone()
            }
            Err(fault) => return Err(fault),
        };
        let has = |version: &str| {
            versions
                .as_array()
                .is_some_and(|all| all.iter().any(|it| it == version))
        };
        match versions.is_array() && !has(CURRENT) && !OLDER.into_iter().any(has) {
            true => Err(strange_version(&versions)),
            false => Ok(has(CURRENT)),
        }
    }

    fn initialize(&mut self, cancel: &Cancel) -> Result<(), Fault> {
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
        let request = Request {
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
    ) -> Result<Json, Fault> {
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
        let mut response = self.transport.send(Request {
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
            None => Err(Fault::Rejected(response["error"].clone())),
        }
    }

    /// The tools as it defines them, and how long it says that they stay so.
    pub fn list(&self, most: usize, cancel: &Cancel) -> Result<(Vec<Json>, Duration), Fault> {
        let (mut tools, mut params, mut lasts) = (Vec::new(), json!({}), 0);
        for _ in 0..MOST_PAGES {
            let mut page = self.request("tools/list", params, &Json::Null, self.timeout, cancel)?;
            tools.append(page["tools"].as_array_mut().unwrap_or(&mut Vec::new()));
            (params, lasts) = (
                json!({"cursor": page["nextCursor"]}),
                page["ttlMs"].as_u64().unwrap_or(0),
            );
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
    ) -> Result<Json, Fault> {
        self.request(
            "tools/call",
            json!({"name": name, "arguments": arguments}),
            schema,
            self.timeout,
            cancel,
        )
    }
}

fn strange_version(theirs: &Json) -> Fault {
    let theirs = one_line(&shorten(&theirs.to_string(), 80));
    Fault::Gone(format!(
        "it speaks revision {theirs} of the protocol, and Pinward up to {CURRENT}; update the older one"
    ))
}
