//! Chat services. All that they share is written once, over an [`Adapter`] for each.
//!
//! ```text
//! Adapter::listen ─ inbox (who is heard) ─ dispatcher (once, if fresh) ─ agent ─ outbox ─ delivery ─ Adapter::send
//! ```

#![cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses only a part of the shared code")
)]

mod adapter;
mod api;
mod capabilities;
#[cfg(any(feature = "discord", feature = "mattermost"))]
mod catch_up;
mod commands;
mod conversation;
mod delivery;
mod dispatcher;
mod error;
#[cfg(test)]
mod fuzz;
#[cfg(any(feature = "irc", feature = "whatsapp"))]
mod held;
mod inbox;
#[cfg(any(feature = "email", feature = "irc"))]
mod line_connection;
mod listener;
mod message;
mod outbox;
mod outgoing;
mod queues;
mod settings;
mod split;

#[cfg(feature = "discord")]
pub mod discord;
#[cfg(feature = "email")]
pub mod email;
#[cfg(feature = "irc")]
pub mod irc;
#[cfg(feature = "matrix")]
pub mod matrix;
#[cfg(feature = "mattermost")]
pub mod mattermost;
#[cfg(feature = "signal")]
pub mod signal;
#[cfg(feature = "slack")]
pub mod slack;
#[cfg(feature = "telegram")]
pub mod telegram;
#[cfg(feature = "whatsapp")]
pub mod whatsapp;

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

pub use adapter::Adapter;
pub use capabilities::Capabilities;
pub use error::ChatError;
pub use inbox::ChatInbox;
pub use message::{Attachment, ChatLocation, IncomingMessage, OutgoingFile};

use super::{Channel, Condition, Health, Services};
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::sync::spawn;
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use dispatcher::Dispatcher;
use outbox::ChatOutbox;
use settings::ChatSettings;

/// The default of `max_age` for a service whose messages arrive at once.
const MAX_AGE: Duration = Duration::from_secs(120);
/// How long the last replies may take when the channel closes. It is within the time that the daemon allows for that.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(1500);

/// A kind of service, like Telegram, with what is needed to read its section of the config.
pub struct ChatService {
    /// The section's name, and the feature's.
    pub name: &'static str,
    /// Its own keys, besides the shared ones.
    pub keys: &'static [&'static str],
    /// Checks an id in an allowlist, and spells it as [`IncomingMessage::user`] would.
    pub user: fn(&str) -> Result<String, String>,
    /// The default of `max_age`.
    pub max_age: Duration,
    pub open: OpenAdapter,
}

/// Makes an adapter from its section of the config, without touching the network.
type OpenAdapter = fn(&Section, &Home) -> Result<Box<dyn Adapter>, ConfigError>;

/// One account on one service.
struct ChatAccount {
    settings: ChatSettings,
    adapter: Arc<dyn Adapter>,
}

/// Reads `[service]`, or each of several `[[service]]`.
pub fn read(
    service: &ChatService,
    root: &Section,
    home: &Home,
) -> Result<Vec<Box<dyn Channel>>, ConfigError> {
    let accounts = match root.section(service.name) {
        Ok(only) => vec![only],
        Err(error) => root.sections(service.name).map_err(|_| error)?,
    };
    let mut channels: Vec<Box<dyn Channel>> = Vec::new();
    for (index, keys) in accounts.iter().enumerate() {
        let settings = ChatSettings::read(service, keys)?;
        if channels.iter().any(|other| other.name() == settings.name) {
            return Err(keys.error(
                "name",
                "must differ for each account; add one like name = \"garden\"",
            ));
        }
        let token = |keys: &Section| {
            ["token", "app_token"]
                .into_iter()
                .find_map(|key| Some((key, keys.word(key).ok()??)))
        };
        if let Some((key, _)) = token(keys)
            && accounts
                .iter()
                .take(index)
                .any(|earlier| token(earlier) == token(keys))
        {
            return Err(keys.error(key, "is used twice; each account needs its own"));
        }
        channels.push(Box::new(ChatAccount {
            settings,
            adapter: (service.open)(keys, home)?.into(),
        }));
    }
    Ok(channels)
}

/// What `doctor` says of an account. It logs in only if no daemon is connected already.
fn diagnose(adapter: &dyn Adapter, is_connected: bool, admits_nobody: bool) -> Diagnosis {
    let state = if is_connected {
        "the daemon is connected".into()
    } else {
        match adapter.check() {
            Some(Ok(account)) => format!("it logs in as {}", quoted(&account)),
            Some(Err(error)) => return Diagnosis::Fault(api::retry_refusal(error).text().into()),
            None => "its settings are valid, and a running daemon tells whether it connects".into(),
        }
    };
    if admits_nobody {
        Diagnosis::Warning(format!(
            "{state}, but nobody is admitted; add your id to owners"
        ))
    } else {
        Diagnosis::Fine(state)
    }
}

impl Channel for ChatAccount {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn check(&self, status: &Json) -> Option<SlowCheck> {
        // `doctor` already shows a problem that the running daemon reports.
        if !status["problem"].is_null() {
            return None;
        }
        let adapter = self.adapter.clone();
        let is_connected = status["connected"] == true;
        let admits_nobody = self.settings.admits_nobody();
        Some(Box::new(move || {
            diagnose(&*adapter, is_connected, admits_nobody)
        }))
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        if self.settings.admits_nobody() {
            log::warn!(
                "{}: the allowlists are empty, so nobody is answered; add your id to owners",
                self.name()
            );
        }
        let outbox = Arc::new(ChatOutbox::new(self.adapter.capabilities()));
        let backlog = delivery::start(
            &self.settings,
            &services,
            self.adapter.clone(),
            outbox.clone(),
            health.clone(),
        )?;
        let mut closing = services.closing.clone();
        let adapter = self.adapter.clone();
        let dispatcher = Dispatcher {
            settings: self.settings.clone(),
            services,
            fetch: Box::new(move |attachment| adapter.fetch(attachment)),
            outbox: outbox.clone(),
            skip_notices: Default::default(),
        };
        let inbox = ChatInbox::new(dispatcher, health.clone());
        spawn("chat", {
            let (adapter, inbox, health) = (self.adapter.clone(), inbox.clone(), health.clone());
            move || listener::keep_listening(&*adapter, &inbox, &health)
        })?;
        Ok(Box::pin(async move {
            loop {
                tokio::select! {
                    biased;
                    _ = closing.changed() => break,
                    () = backlog.added.notified() => outbox.request_review(),
                }
            }
            outbox.close();
            // Some services send over the connection that listens, so that is closed last.
            if health.get() == Condition::Up {
                let _ = tokio::time::timeout(FLUSH_TIMEOUT, outbox.finished.notified()).await;
            }
            inbox.closing().cancel();
            health.set(Condition::Ended);
        }))
    }
}
