//! The optional features: which top-level config keys each one owns, and what it adds to the program.

use std::sync::Arc;

use crate::base::diagnosis::SlowCheck;
use crate::base::message::Outcome;
use crate::channels::Channel;
use crate::config::{ConfigError, Home, Section, lacks_feature};
use crate::memory::ReadBackend;
use crate::tools::Toolkit;

/// What the config asks of the features.
#[derive(Default)]
pub struct Extras {
    pub channels: Vec<Box<dyn Channel>>,
    pub toolkits: Vec<Arc<dyn Toolkit>>,
}

/// Given the config's root, when that has one of the feature's keys. It must not touch the network.
type Read = fn(&Section, &Home, &mut Extras) -> Result<(), ConfigError>;

struct Feature {
    name: &'static str,
    keys: &'static [&'static str],
    /// `None` in a build without it.
    read: Option<Read>,
}

macro_rules! feature {
    ($name:literal, $keys:expr, $read:expr) => {{
        #[cfg(feature = $name)]
        let read: Option<Read> = Some($read);
        #[cfg(not(feature = $name))]
        let read = None;
        Feature {
            name: $name,
            keys: &$keys,
            read,
        }
    }};
}

/// The reader of the chat service in the module `$service`.
#[allow(unused_macros)]
macro_rules! chat {
    ($service:ident) => {
        |root, home, extras| {
            super::chat::add(
                &crate::channels::chat::$service::SERVICE,
                root,
                home,
                extras,
            )
        }
    };
}

const FEATURES: &[Feature] = &[
    // Tools on this machine.
    feature!("sandbox", ["sandbox"], |root, home, _| {
        crate::sandbox::Sandbox::read(root, home).map(drop)
    }),
    feature!("files", ["files"], |root, home, extras| {
        crate::tools::files::EQUIP(root, home, &mut extras.toolkits)
    }),
    feature!("shell", ["shell"], |root, home, extras| {
        crate::tools::shell::EQUIP(root, home, &mut extras.toolkits)
    }),
    feature!("git", ["git"], |root, home, extras| {
        crate::tools::git::EQUIP(root, home, &mut extras.toolkits)
    }),
    // Read by `EQUIP_SKILLS`.
    feature!("skills", ["skills"], |_, _, _| Ok(())),
    // Tools on the network.
    feature!("web", ["web", "web_search"], |root, _, extras| {
        crate::tools::web::read(root).map(|toolkit| extras.toolkits.push(toolkit))
    }),
    feature!("weather", ["weather"], |root, _, extras| {
        crate::tools::weather::read(root).map(|toolkit| extras.toolkits.extend(toolkit))
    }),
    feature!("push", ["pushover", "ntfy"], |root, _, extras| {
        let services = crate::net::push::Push::read_all(root)?;
        extras.channels.extend(
            services
                .iter()
                .filter(|it| it.alerts.is_some())
                .map(|it| Box::new(it.clone()) as _),
        );
        extras
            .toolkits
            .push(Arc::new(crate::tools::push::PushToolkit(services)));
        Ok(())
    }),
    feature!("mcp", ["mcp_servers", "mcp"], |root, home, extras| {
        crate::tools::mcp::devices::sender(root)?;
        crate::tools::mcp::read(root, home).map(|toolkit| extras.toolkits.push(toolkit))
    }),
    // The agent's own tools.
    feature!("plans", ["plans"], |root, home, extras| {
        extras
            .toolkits
            .extend(crate::tools::plans::Plans::read(root, home)?);
        Ok(())
    }),
    feature!("delegation", ["agents"], |root, _, extras| {
        extras
            .toolkits
            .push(Arc::new(crate::agent::delegate::Delegation::read(root)?));
        Ok(())
    }),
    feature!("self-upgrade", ["upgrade"], |root, home, extras| {
        extras.toolkits.push(Arc::new(super::upgrade::Upgrade::read(
            root, home, None, None,
        )?));
        Ok(())
    }),
    // The gateway.
    feature!("gateway", ["gateway"], super::gateway::read),
    // Chat.
    feature!("telegram", ["telegram"], chat!(telegram)),
    feature!("discord", ["discord"], chat!(discord)),
    feature!("slack", ["slack"], chat!(slack)),
    feature!("matrix", ["matrix"], chat!(matrix)),
    feature!("signal", ["signal"], chat!(signal)),
    feature!(
        "whatsapp",
        ["whatsapp"],
        |root, home, extras| match root.has("gateway") {
            true => super::chat::add(
                &crate::channels::chat::whatsapp::SERVICE,
                root,
                home,
                extras
            ),
            false => Err(root.error(
                "whatsapp",
                "gets its messages through the gateway; add a [gateway] section"
            )),
        }
    ),
    feature!("mattermost", ["mattermost"], chat!(mattermost)),
    feature!("irc", ["irc"], chat!(irc)),
    feature!("email", ["email"], chat!(email)),
];

/// A feature's function, or the feature's name in a build without it.
macro_rules! optional {
    ($name:literal, $function:expr) => {{
        #[cfg(feature = $name)]
        let function = Ok($function as _);
        #[cfg(not(feature = $name))]
        let function = Err($name);
        function
    }};
}

type Optional<T> = Result<T, &'static str>;
/// A command that needs no daemon. It is given the config's root, and its own verb and arguments.
pub type Local = Optional<fn(&Section, &Home, &[String]) -> Result<Outcome, ConfigError>>;

pub const BECOME_CONFINED: Optional<fn() -> String> =
    optional!("sandbox", crate::sandbox::become_confined);
pub const SANDBOX: Local = optional!("sandbox", crate::sandbox::owner::command);
pub const SKILL: Local = optional!("skills", crate::skills::command);
/// An installed skill needs no config.
const EQUIP_SKILLS: Optional<Read> = optional!(
    "skills",
    (|root, home, extras| crate::tools::skills::EQUIP(root, home, &mut extras.toolkits)) as Read
);
pub const CHECK_SANDBOX: Optional<fn(&Section, &Home) -> Option<SlowCheck>> =
    optional!("sandbox", crate::sandbox::owner::check);
pub const SELF_UPGRADE: Local = optional!("self-upgrade", super::upgrade::command);

type Serve = fn(&Home, Option<String>, Option<String>) -> Result<(), super::Failure>;
type Keys = fn(&super::GatewayCommand, &Home, Option<&super::host::Host>) -> Outcome;
type Look = fn(&Section, &Home, &serde_json::Value) -> Option<crate::base::diagnosis::Diagnosis>;
pub const SERVE_GATEWAY: Optional<Serve> = optional!("gateway", super::gateway::serve);
pub const GATEWAY: Optional<Keys> = optional!("gateway", super::gateway::run);
pub const CHECK_GATEWAY: Optional<Look> = optional!("gateway", super::gateway::check);
type ServeMcp = fn(&Home) -> Result<(), super::Failure>;
pub const SERVE_MCP: Optional<ServeMcp> = optional!("mcp", super::mcp::serve);
pub const RUN_MCP: Optional<fn(&super::host::Host, &str) -> Outcome> =
    optional!("mcp", super::mcp::run);

pub fn keys() -> impl Iterator<Item = &'static str> {
    FEATURES.iter().flat_map(|feature| feature.keys).copied()
}

pub fn read(root: &Section, home: &Home) -> Result<Extras, ConfigError> {
    let mut extras = Extras::default();
    for feature in FEATURES {
        if let Some(key) = feature.keys.iter().find(|key| root.has(key)) {
            feature
                .read
                .ok_or_else(|| root.error(key, lacks_feature(feature.name)))?(
                root,
                home,
                &mut extras,
            )?;
        }
    }
    EQUIP_SKILLS.map_or(Ok(()), |equip| equip(root, home, &mut extras))?;
    Ok(extras)
}

pub fn memory_backends() -> [(&'static str, Result<ReadBackend, &'static str>); 2] {
    [
        (
            "postgres",
            optional!("postgres", crate::memory::postgres::read),
        ),
        ("qdrant", optional!("qdrant", crate::memory::qdrant::read)),
    ]
}
