//! Chat services. All that they share is written once, over an [`Adapter`] for each.
//!
//! ```text
//! Adapter::listen ─ inbox (who is heard) ─ desk (once, if fresh) ─ agent ─ outbox ─ courier ─ Adapter::send
//! ```

#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses a part of it")
)]
mod adapter;
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses a part of it")
)]
mod api;
#[cfg(any(feature = "discord", feature = "mattermost"))]
mod catch_up;
mod commands;
mod delivery;
mod dispatcher;
#[cfg(test)]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "only the services that speak JSON use it all")
)]
mod fuzz;
#[cfg(any(feature = "irc", feature = "whatsapp"))]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses a part of it")
)]
mod held;
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses a part of it")
)]
mod inbox;
#[cfg(any(feature = "email", feature = "irc"))]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each service uses a part of it")
)]
mod line_connection;
mod outbox;
mod outgoing;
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

pub use adapter::{
    Adapter, Attachment, Capabilities, ChatError, ChatLocation, ChatService, IncomingMessage,
    OutgoingFile,
};
pub use commands::Admin;
pub use inbox::ChatInbox;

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
/// For the last replies. It is within the time that the daemon allows a channel.
const LAST_WORDS: Duration = Duration::from_millis(1500);

/// One account on one service.
struct ChatAccount {
    settings: ChatSettings,
    adapter: Arc<dyn Adapter>,
    admin: Admin,
}

/// Reads `[service]`, or each of several `[[service]]`.
pub fn read(
    service: &ChatService,
    root: &Section,
    home: &Home,
    admin: Admin,
) -> Result<Vec<Box<dyn Channel>>, ConfigError> {
    let one = root.section(service.name).map(|keys| vec![keys]);
    let accounts = one.or_else(|error| root.sections(service.name).map_err(|_| error))?;
    let mut channels: Vec<Box<dyn Channel>> = Vec::new();
    for (place, keys) in accounts.iter().enumerate() {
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
        if let Some((key, _)) = token(keys).filter(|_| {
            accounts
                .iter()
                .take(place)
                .any(|other| token(other) == token(keys))
        }) {
            return Err(keys.error(key, "is used twice; each account needs its own"));
        }
        channels.push(Box::new(ChatAccount {
            settings,
            adapter: (service.open)(keys, home)?.into(),
            admin,
        }));
    }
    Ok(channels)
}

impl Channel for ChatAccount {
    fn name(&self) -> &str {
        self.settings.name.as_str()
    }

    fn check(&self, status: &Json) -> Option<SlowCheck> {
        let (adapter, is_unused) = (self.adapter.clone(), self.settings.admits_nobody());
        // A daemon's own problem is reported anyway.
        let is_connected =
            Some(status["connected"] == true).filter(|_| status["problem"].is_null())?;
        Some(Box::new(move || {
            let state = match (!is_connected).then(|| adapter.check()).flatten() {
                Some(Err(fault)) => return Diagnosis::Fault(api::keep_trying(fault).text().into()),
                Some(Ok(account)) => format!("it logs in as {}", quoted(&account)),
                None if is_connected => "the daemon is connected".into(),
                None => {
                    "its settings are valid, and a running daemon tells whether it connects".into()
                }
            };
            match is_unused {
                true => Diagnosis::Warning(format!(
                    "{state}, but nobody is admitted; add your id to owners"
                )),
                false => Diagnosis::Fine(state),
            }
        }))
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let (settings, adapter) = (self.settings.clone(), self.adapter.clone());
        if settings.admits_nobody() {
            log::warn!(
                "{}: the allowlists are empty, so nobody is answered; add your id to owners",
                settings.name.as_str()
            );
        }
        let outbox = Arc::new(ChatOutbox::new(adapter.capabilities()));
        let backlog = delivery::start(
            &settings,
            &services,
            adapter.clone(),
            outbox.clone(),
            health.clone(),
        )?;
        let mut closing = services.closing.clone();
        let dispatcher = Dispatcher {
            settings,
            services,
            adapter,
            outbox: outbox.clone(),
            admin: self.admin,
            skipped: Default::default(),
        };
        let inbox = ChatInbox::new(dispatcher, health.clone());
        let listener = inbox.clone();
        spawn("chat", move || listener.keep_listening())?;
        Ok(Box::pin(async move {
            loop {
                tokio::select! {
                    biased;
                    _ = closing.changed() => break,
                    () = backlog.added.notified() => outbox.nudge(),
                }
            }
            outbox.close();
            // Some services send over the connection that listens, so that ends last.
            if health.get() == Condition::Up {
                let _ = tokio::time::timeout(LAST_WORDS, outbox.finished.notified()).await;
            }
            inbox.closing().cancel();
            health.set(Condition::Ended);
        }))
    }
}
