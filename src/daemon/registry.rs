//! The optional features: which top-level config keys each one owns, and what it adds to the program.

use std::sync::Arc;

use super::Optional;
use crate::channels::Channel;
use crate::config::{ConfigError, Home, Section, lacks_feature};
use crate::memory::ReadBackend;
use crate::policy::Role;
use crate::tools::Toolkit;

/// What the config asks of the features.
#[derive(Default)]
pub struct Extras {
    pub channels: Vec<Box<dyn Channel>>,
    pub toolkits: Vec<Arc<dyn Toolkit>>,
    /// `None` if the config does not say.
    pub mcp_role: Option<Role>,
}

/// Reads a feature's part of the config. It is given the root, when that has one of the feature's keys. It must not touch the network.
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
            add_chat(
                &crate::channels::chat::$service::SERVICE,
                root,
                home,
                extras,
            )
        }
    };
}

#[cfg(feature = "chat")]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "the feature `chat` alone has no service")
)]
fn add_chat(
    service: &crate::channels::chat::ChatService,
    root: &Section,
    home: &Home,
    extras: &mut Extras,
) -> Result<(), ConfigError> {
    extras
        .channels
        .extend(crate::channels::chat::read(service, root, home)?);
    Ok(())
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
        extras.mcp_role = Some(crate::channels::mcp::read_role(root)?);
        crate::tools::mcp::read(root, home).map(|toolkit| extras.toolkits.push(toolkit))
    }),
    // The agent's own tools.
    feature!("plans", ["plans"], |root, home, extras| {
        extras
            .toolkits
            .extend(crate::tools::plans::Plans::read(root, home)?);
        Ok(())
    }),
    // The agent reads these itself.
    feature!("delegation", ["agents"], |_, _, _| Ok(())),
    feature!("self-upgrade", ["upgrade"], |root, home, extras| {
        extras.toolkits.push(Arc::new(super::upgrade::Upgrade::read(
            root, home, None, None,
        )?));
        Ok(())
    }),
    // The gateway.
    feature!("gateway", ["gateway"], |root, home, extras| {
        let settings =
            crate::channels::gateway::GatewaySettings::read(&root.section("gateway")?, home)?;
        extras
            .channels
            .extend(settings.map(|settings| Box::new(settings) as _));
        Ok(())
    }),
    // Chat.
    feature!("telegram", ["telegram"], chat!(telegram)),
    feature!("discord", ["discord"], chat!(discord)),
    feature!("slack", ["slack"], chat!(slack)),
    feature!("matrix", ["matrix"], chat!(matrix)),
    feature!("signal", ["signal"], chat!(signal)),
    feature!("whatsapp", ["whatsapp"], |root, home, extras| {
        if !root.has("gateway") {
            return Err(root.error(
                "whatsapp",
                "gets its messages through the gateway; add a [gateway] section",
            ));
        }
        add_chat(
            &crate::channels::chat::whatsapp::SERVICE,
            root,
            home,
            extras,
        )
    }),
    feature!("mattermost", ["mattermost"], chat!(mattermost)),
    feature!("irc", ["irc"], chat!(irc)),
    feature!("email", ["email"], chat!(email)),
];

/// An installed skill needs no config, so this is called whatever keys the config has.
const EQUIP_SKILLS: Optional<Read> = optional!(
    "skills",
    (|root, home, extras| crate::tools::skills::EQUIP(root, home, &mut extras.toolkits)) as Read
);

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
