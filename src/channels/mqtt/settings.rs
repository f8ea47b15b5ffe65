//! The `[mqtt]` section.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::policy::{Role, bot_of};

#[derive(Clone)]
pub struct MqttSettings {
    pub(super) broker: Address,
    pub(super) ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
    pub(super) client_id: Option<String>,
    pub(super) keep_alive: Duration,
    pub(super) role: Role,
    pub(super) bot: Option<String>,
    /// Besides `all`.
    pub(super) groups: Vec<String>,
    /// `None` keeps Home Assistant from hearing of the node.
    pub(super) discovery_prefix: Option<String>,
}

impl MqttSettings {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        const EXAMPLE: &str = "mqtt://127.0.0.1:1883";
        keys.allow(&[
            "url",
            "username",
            "password",
            "ca_file",
            "cert_file",
            "key_file",
            "client_id",
            "keep_alive",
            "role",
            "bot",
            "groups",
            "home_assistant",
            "discovery_prefix",
        ])?;
        let broker = keys.parsed("url", |url| {
            Address::parse(url, &["mqtt", "mqtts"], EXAMPLE)
        })?;
        let mut broker = broker.ok_or_else(|| {
            keys.error(
                "url",
                format!("is missing; add one like url = \"{EXAMPLE}\""),
            )
        })?;
        broker.user = keys.text("username")?.map(String::from).or(broker.user);
        broker.password = keys
            .text("password")?
            .and_then(Secret::new)
            .or(broker.password);
        if broker.password.is_some() && broker.user.is_none() {
            return Err(keys.error("password", "needs a username too; add one"));
        }
        let secure = broker.scheme == "mqtts";
        broker.port = broker.port.or(Some(if secure { 8883 } else { 1883 }));
        let file = |key| match keys.text(key)?.map(|name| home.file(name)) {
            Some(_) if !secure => Err(keys.error(
                key,
                "is for TLS, and the url is plain; start the url with mqtts://",
            )),
            Some(path) if !path.is_file() => Err(keys.error(
                key,
                format!("there is no file {}; check the path", path.display()),
            )),
            path => Ok(path),
        };
        let identity = match (file("cert_file")?, file("key_file")?) {
            (Some(_), None) => {
                return Err(keys.error("cert_file", "needs its private key too; add key_file"));
            }
            (None, Some(_)) => {
                return Err(keys.error("key_file", "needs its certificate too; add cert_file"));
            }
            (certificate, key) => certificate.zip(key),
        };
        // MQTT counts it in 16 bits of seconds, and rumqttc panics under one.
        let keep_alive = keys
            .duration("keep_alive")?
            .unwrap_or(Duration::from_secs(60));
        if !(1..=65_535).contains(&keep_alive.as_secs()) {
            return Err(keys.error("keep_alive", "must be between \"1s\" and \"18h\""));
        }
        let groups = keys
            .list("groups")?
            .into_iter()
            .filter(|group| *group != "all")
            .map(super::check_level);
        let mut groups = groups
            .collect::<Result<Vec<_>, _>>()
            .map_err(|problem| keys.error("groups", problem))?;
        groups.sort();
        groups.dedup();
        let start = keys.parsed("discovery_prefix", |word| {
            word.split('/')
                .try_for_each(|level| super::check_level(level).map(drop))
                .map(|()| word.into())
        })?;
        Ok(Self {
            groups,
            discovery_prefix: keys
                .flag("home_assistant")?
                .unwrap_or(true)
                .then(|| start.unwrap_or("homeassistant".into())),
            ca_file: file("ca_file")?,
            identity,
            client_id: keys
                .text("client_id")?
                .map(str::trim)
                .filter(|id| !id.is_empty())
                .map(String::from),
            keep_alive,
            bot: bot_of(keys)?,
            role: keys.choice("role", &Role::NAMES)?.unwrap_or(Role::Member),
            broker,
        })
    }
}
