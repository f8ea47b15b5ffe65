//! MQTT, under `pinward/<node>/`. This folder alone uses rumqttc.

mod connection;
mod cover_states;
mod discovery;
mod entities;
mod fleet;
#[cfg(test)]
mod fuzz;
mod inbox;
mod outbox;
mod payload;
mod probe;
mod refusals;
mod session;
mod settings;
mod stops;

use std::io;
use std::pin::Pin;
use std::sync::Arc;

pub use fleet::Survey;
pub use settings::MqttSettings;

use super::{Channel, Health, Services};
use crate::base::files;
use crate::base::text::{fits_topic, quoted, random_id};
use crate::config::Home;
use connection::Connection;
use discovery::Discovery;
use inbox::Inbox;
use outbox::Outbox;

/// Where the groups' topics begin. It is beside the nodes', so that no node's name is taken.
const GROUPS: &str = "pinward-group/";

/// A node's or a group's name is one level of a topic.
pub fn check_level(name: &str) -> Result<String, String> {
    if name.is_empty() || name.len() > 64 || name.contains('/') || !fits_topic(name) {
        return Err(format!(
            "{} must have 1 to 64 characters, and none of / + #; write it like \"greenhouse\"",
            quoted(name)
        ));
    }
    Ok(name.into())
}

impl Channel for MqttSettings {
    fn name(&self) -> &str {
        "mqtt"
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let outbox = Arc::new(Outbox::new(
            services.lasting.backlogs.of("mqtt", &services),
            health.clone(),
        ));
        let listener = Arc::downgrade(&outbox);
        services.bus.listen(move |event| {
            listener
                .upgrade()
                .map(|outbox| outbox.announce(event))
                .is_some()
        });
        let connection = Connection {
            client_id: self
                .client_id
                .clone()
                .unwrap_or_else(|| own_client_id(&services.home)),
            prefix: format!("pinward/{}/", services.node),
            inbox: Inbox::start(&services, self.role, self.bot.clone(), outbox.clone())?,
            settings: self.clone(),
            discovery: Discovery::recall(&services).into(),
            services,
            outbox,
            health,
        };
        Ok(Box::pin(connection.maintain()))
    }
}

/// Made at the first start and kept out of the config, so that boards with a copied config do not evict each other.
fn own_client_id(home: &Home) -> String {
    let file = home.file("mqtt-client-id");
    let known = files::read_text(&file).map(|id| id.trim().to_string()).ok();
    known
        .filter(|id| id.starts_with("pinward"))
        .unwrap_or_else(|| {
            let id = format!("pinward-{}", random_id(12));
            // If it cannot be saved, a new id at each start does no harm: sessions are clean.
            let _ = files::replace(&file, id.as_bytes());
            id
        })
}

/// A message that waits to be published.
#[derive(Debug, PartialEq)]
struct Post {
    /// Below the node's prefix.
    topic: String,
    payload: String,
    retain: bool,
}
