//! One entry of `[[mcp_servers]]`.

use std::path::PathBuf;
use std::time::Duration;

use super::named_values::{self, NamedValues};
use super::program::ServerProgram;
use crate::base::secrets::register;
use crate::config::{ConfigError, Home, Section};
use crate::net::url::Url;
use crate::policy::Role;

const COMMON_KEYS: [&str; 8] = [
    "name",
    "enabled",
    "transport",
    "tools",
    "role",
    "confirm",
    "timeout",
    "start_timeout",
];
const PROGRAM_KEYS: [&str; 7] = [
    "command", "args", "env", "sandbox", "network", "read", "write",
];
const URL_KEYS: [&str; 4] = ["url", "token", "headers", "ca_file"];

/// A server that is already running, and is reached over HTTP.
#[derive(Clone)]
pub struct ServerEndpoint {
    pub url: Url,
    pub headers: NamedValues,
    pub ca_file: Option<PathBuf>,
}

/// Where a server runs.
pub enum ServerLocation {
    Program(ServerProgram),
    Endpoint(ServerEndpoint),
}

/// What the config says about one server.
pub struct ServerSettings {
    pub name: String,
    pub enabled: bool,
    pub location: ServerLocation,
    /// The server's names for the tools to offer. With none, all are.
    pub tools: Vec<String>,
    pub role: Role,
    pub confirm: bool,
    /// The time limit for each request.
    pub timeout: Duration,
    /// The longest that a turn waits for it to start.
    pub start_timeout: Duration,
}

impl ServerSettings {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&[COMMON_KEYS.as_slice(), &PROGRAM_KEYS, &URL_KEYS].concat())?;
        let name = keys.text("name")?.unwrap_or_default();
        if !(1..=24).contains(&name.len())
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(keys.error(
                "name",
                "needs 1 to 24 letters, digits, _ and -; write it like name = \"calendar\"",
            ));
        }
        let is_remote = keys
            .choice("transport", &[("stdio", false), ("http", true)])?
            .unwrap_or(keys.has("url"));
        let (own, others) = if is_remote {
            ("url", PROGRAM_KEYS.as_slice())
        } else {
            ("command", URL_KEYS.as_slice())
        };
        let missing = || {
            keys.error(
                own,
                "is missing; give a command to start, or the url of a server that is running",
            )
        };
        let target = keys
            .text(own)?
            .filter(|target| !target.trim().is_empty())
            .ok_or_else(missing)?;
        if let Some(key) = others.iter().find(|key| keys.has(key)) {
            return Err(keys.error(
                key,
                format!("does not apply to a server with a {own}; remove it"),
            ));
        }
        let timeout = keys.duration("timeout")?.unwrap_or(Duration::from_secs(60));
        Ok(Self {
            name: name.into(),
            enabled: keys.flag("enabled")?.unwrap_or(true),
            location: if is_remote {
                ServerLocation::Endpoint(ServerEndpoint::read(target, keys, home)?)
            } else {
                ServerLocation::Program(ServerProgram::read(target, keys, home)?)
            },
            tools: keys.list("tools")?.into_iter().map(String::from).collect(),
            role: keys.choice("role", &Role::NAMES)?.unwrap_or(Role::Member),
            confirm: keys.flag("confirm")?.unwrap_or(false),
            timeout,
            start_timeout: keys
                .duration("start_timeout")?
                .unwrap_or(timeout.min(Duration::from_secs(10))),
        })
    }
}

impl ServerEndpoint {
    fn read(url: &str, keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        let mut headers = named_values::read(&keys.section("headers")?)?;
        if let Some(token) = keys
            .text("token")?
            .map(str::trim)
            .filter(|token| !token.is_empty())
        {
            register(token);
            headers.push(("authorization".into(), format!("Bearer {token}")));
        }
        let url = Url::parse(url).map_err(|problem| keys.error("url", problem))?;
        Ok(Self {
            url,
            headers,
            ca_file: keys.text("ca_file")?.map(|path| home.file(path)),
        })
    }
}
