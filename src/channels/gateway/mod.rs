//! HTTP: pairing, webhooks, the JSON API, live events and the portal. This folder alone uses hyper.

mod assets;
mod call;
mod events;
mod front;
#[cfg(test)]
mod fuzz;
mod hooks;
mod keys;
mod names;
mod once;
mod page;
mod pairing;
mod rate;
mod seats;
mod server;
mod settings;
mod tunnel;
mod turns;

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

pub use call::Call;
pub use front::{Asked, Route};
pub use hooks::Hook;
pub use keys::{Keys, Token};
pub use page::Page;
pub use pairing::invitation;
pub use settings::GatewaySettings;

use super::{Channel, Health, Services};
use crate::base::sync::lock;
use crate::events::Event;
use crate::policy::{Role, Sender};

const NAME: &str = "gateway";

/// The gateway as the config describes it, with what only the application knows.
#[derive(Clone)]
pub struct Gateway {
    pub settings: GatewaySettings,
    pub api: &'static [Route],
    /// The first argument that makes our own binary run a program which dies with us.
    pub launcher: &'static str,
}

/// What the connections of a running gateway share.
struct Site {
    gateway: Gateway,
    services: Services,
    health: Arc<Health>,
    keys: &'static Keys,
    names: names::Names,
    seats: seats::Seats,
    lanes: front::Lanes,
    rates: rate::Rates,
    repeats: turns::Repeats,
    audience: events::Audience,
    /// By Prometheus series.
    counters: Mutex<BTreeMap<String, u64>>,
}

impl Site {
    fn count(&self, series: String) {
        *lock(&self.counters).entry(series).or_default() += 1;
    }

    /// Leaves a fact for `status`.
    fn tell(&self, key: &str, value: serde_json::Value) {
        lock(&self.health.facts).insert(key.into(), value);
    }

    /// False if the gateway has a bot whose list lacks `device_get`.
    fn may_read_devices(&self) -> bool {
        let visitor =
            Sender::new(NAME, None, Role::Guest).to_bot(self.gateway.settings.bot.as_deref());
        self.services
            .agent
            .controls
            .bots()
            .permit(&visitor, "device_get")
            .is_ok()
    }

    /// Under the gate's lock.
    fn hear(&self, event: &Event) {
        match event {
            Event::Alert { cause, .. } => {
                self.count(format!("pinward_alerts_total{{cause=\"{}\"}}", cause.key()))
            }
            Event::Changed { cause, .. } => self.count(format!(
                "pinward_changes_total{{cause=\"{}\"}}",
                cause.key()
            )),
            Event::Refused { .. } => self.count("pinward_refusals_total".into()),
            _ => {}
        }
        let is_a_state = matches!(
            event,
            Event::State { .. }
                | Event::Changed { .. }
                | Event::Guard { .. }
                | Event::Notice {
                    device: Some(_),
                    ..
                }
        );
        if !is_a_state || self.may_read_devices() {
            self.audience.tell(event);
        }
    }
}

impl Channel for Gateway {
    fn name(&self) -> &str {
        NAME
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let site = Arc::new(Site {
            gateway: self.clone(),
            keys: Keys::of(&services.home),
            names: names::Names::new(&self.settings),
            seats: seats::Seats::new(self.settings.max_connections),
            lanes: front::Lanes::default(),
            rates: rate::Rates::default(),
            repeats: turns::Repeats::default(),
            audience: events::Audience::default(),
            counters: Mutex::default(),
            services,
            health,
        });
        let listener = Arc::downgrade(&site);
        site.services
            .bus
            .listen(move |event| listener.upgrade().map(|site| site.hear(event)).is_some());
        let watcher = Arc::downgrade(&site);
        let nudge = move || {
            watcher
                .upgrade()
                .iter()
                .for_each(|site| site.audience.nudge())
        };
        site.services
            .agent
            .controls
            .approvals
            .watch(Box::new(nudge));
        Ok(Box::pin(server::serve(site)))
    }
}
