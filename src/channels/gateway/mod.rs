//! HTTP: pairing, webhooks, the JSON API, live events and the portal. This folder alone uses hyper.

mod api;
mod assets;
mod caller;
mod events;
#[cfg(test)]
mod fuzz;
mod hooks;
mod keys;
mod names;
mod pairing;
mod pairing_code;
mod rate;
mod request;
mod response;
mod router;
mod seats;
mod server;
mod settings;
mod stream;
mod tokens;
mod tunnel;
mod turns;

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value as Json;

pub use keys::Keys;
pub use settings::GatewaySettings;
pub use tokens::manage_tokens;
#[cfg(feature = "whatsapp")]
pub use {request::WebRequest, response::WebResponse};

use super::{Channel, Health, Services};
use crate::base::diagnosis::Diagnosis;
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::commands::{RequestContext, rows};
use crate::config::{Home, Section};
use crate::events::Event;
use crate::policy::{Role, Sender};

const NAME: &str = "gateway";

/// What the gateway keeps across a reload, which restarts it.
#[derive(Default)]
pub struct LastingState {
    /// They include the count of wrong pairing codes, so a reload ends no lockout.
    keys: OnceLock<Arc<Keys>>,
    /// A reload restarts the gateway and a hook's channel apart from each other.
    pub hooks: hooks::Hooks,
}

impl LastingState {
    /// They are read from the home when first needed.
    pub fn keys(&self, home: &Home) -> Arc<Keys> {
        self.keys.get_or_init(|| Arc::new(Keys::load(home))).clone()
    }
}

/// For `doctor`. `running` is what the daemon's status says of its gateway, whose problems are reported with the daemon's.
pub fn check(root: &Section, home: &Home, running: &Json) -> Option<Diagnosis> {
    if !running.is_null() {
        return running["url"]
            .as_str()
            .map(|url| Diagnosis::Fine(format!("listening on {url}")));
    }
    let section = root.section(NAME).ok().filter(|_| root.has(NAME))?;
    Some(GatewaySettings::read(&section, home).ok()??.check(home))
}

/// What the connections of a running gateway share.
struct GatewayState {
    settings: GatewaySettings,
    services: Services,
    health: Arc<Health>,
    keys: Arc<Keys>,
    names: names::Names,
    seats: seats::Seats,
    concurrency: api::Concurrency,
    rates: rate::Rates,
    repeats: turns::Repeats,
    audience: events::Audience,
    /// By Prometheus series.
    counters: Mutex<BTreeMap<String, u64>>,
}

impl GatewayState {
    fn count(&self, series: String) {
        *lock(&self.counters).entry(series).or_default() += 1;
    }

    /// Leaves a fact for `status`.
    fn tell(&self, key: &str, value: Json) {
        lock(&self.health.facts).insert(key.into(), value);
    }

    /// False if the gateway has a bot whose list lacks `device_get`.
    fn may_read_devices(&self) -> bool {
        let visitor = Sender::new(NAME, None, Role::Guest).to_bot(self.settings.bot.as_deref());
        self.services
            .executor
            .authorise(&RequestContext::for_command(visitor), &rows::Get)
            .is_ok()
    }

    /// Counts `event` for the metrics, and passes it to the open pages. It runs under the gate's lock.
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
                | Event::Motion { .. }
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

impl Channel for GatewaySettings {
    fn name(&self) -> &str {
        NAME
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let state = Arc::new(GatewayState {
            settings: self.clone(),
            keys: services.lasting.gateway.keys(&services.home),
            names: names::Names::new(self),
            seats: seats::Seats::new(self.max_connections),
            concurrency: api::Concurrency::default(),
            rates: rate::Rates::default(),
            repeats: turns::Repeats::default(),
            audience: events::Audience::default(),
            counters: Mutex::default(),
            services,
            health,
        });
        let listener = Arc::downgrade(&state);
        state
            .services
            .bus
            .listen(move |event| listener.upgrade().map(|state| state.hear(event)).is_some());
        let watcher = Arc::downgrade(&state);
        let nudge = move || {
            watcher
                .upgrade()
                .iter()
                .for_each(|state| state.audience.nudge())
        };
        state.services.approvals.watch(Box::new(nudge));
        Ok(Box::pin(server::serve(state)))
    }
}

/// A host's name, with or without a port, in lower case.
fn check_host_name(word: &str) -> Result<String, String> {
    let (name, port) = word.split_once(':').unwrap_or((word, "1"));
    let is_name = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if !is_name || port.parse::<u16>().is_err() {
        return Err(format!(
            "{} is not a host's name; write it like \"greenhouse.example.org\"",
            quoted(word)
        ));
    }
    Ok(word.to_lowercase())
}
