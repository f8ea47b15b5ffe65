//! One entry of `[[mcp_servers]]`.

use std::path::PathBuf;
use std::time::Duration;

use super::program::Program;
use crate::base::secrets::register;
use crate::config::{ConfigError, Home, Section};
use crate::net::url::Url;
use crate::policy::Role;

const COMMON: [&str; 8] = [
    "name",
    "enabled",
    "transport",
    "tools",
    "role",
    "confirm",
    "timeout",
    "start_timeout",
];
const OF_A_PROGRAM: [&str; 7] = [
    "command", "args", "env", "sandbox", "network", "read", "write",
];
const OF_A_URL: [&str; 4] = ["url", "token", "headers", "ca_file"];

pub type Pairs = Vec<(String, String)>;

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    pub headers: Pairs,
    pub ca_file: Option<PathBuf>,
}

pub enum Place {
    Program(Program),
    Endpoint(Endpoint),
}

pub struct Settings {
    pub name: String,
    pub enabled: bool,
    pub place: Place,
    /// The server's names for the tools to offer. With none, all are.
    pub tools: Vec<String>,
    pub role: Role,
    pub confirm: bool,
    /// For each request.
    pub timeout: Duration,
    /// The longest that a turn waits for it to start.
    pub start_timeout: Duration,
}

/// A table of variables or headers. Those that are named like secrets are scrubbed wherever they come back.
pub fn pairs(keys: &Section) -> Result<Pairs, ConfigError> {
    let pair = |name: &str| {
        let (value, lower) = (keys.word(name)?.unwrap_or_default(), name.to_lowercase());
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(keys.error(name, "a name has only letters, digits, _ and -"));
        }
        if ["key", "token", "pass", "secret", "auth", "cookie"]
            .iter()
            .any(|word| lower.contains(word))
        {
            register(value.strip_prefix("Bearer ").unwrap_or(&value));
        }
        Ok((name.to_string(), value))
    };
    keys.keys().map(pair).collect()
}

impl Settings {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&[COMMON.as_slice(), &OF_A_PROGRAM, &OF_A_URL].concat())?;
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
            ("url", OF_A_PROGRAM.as_slice())
        } else {
            ("command", OF_A_URL.as_slice())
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
            place: match is_remote {
                true => Place::Endpoint(Endpoint::read(target, keys, home)?),
                false => Place::Program(Program::read(target, keys, home)?),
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

impl Endpoint {
    fn read(url: &str, keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        let mut headers = pairs(&keys.section("headers")?)?;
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
