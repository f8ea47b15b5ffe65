//! Staying connected. rumqttc neither backs off nor subscribes again, so each connection here starts from nothing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rumqttc::mqttbytes::Error as PacketError;
use rumqttc::{
    ConnectReturnCode, ConnectionError, MqttOptions, StateError, TlsConfiguration, TlsError,
    Transport,
};
use tokio::sync::oneshot;

use super::{Discovery, Inbox, MqttSettings, Outbox};
use crate::base::clock::Moment;
use crate::base::sync::spawn;
use crate::base::text::too_long;
use crate::channels::{Condition, GOODBYE, Health, Services};
use crate::net::{address, tls};

/// Well over the limit on a message, which can then be refused politely. Past this, MQTT 3.1.1 can only hang up.
pub const LARGEST_PACKET: usize = 2 * 1024 * 1024;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// A connection that lasted this long ended for a new reason.
const STEADY: Duration = Duration::from_secs(30);
/// Short connections in a row that suggest another client with our id.
const EVICTIONS: u32 = 3;

pub enum Fault {
    Oversize(usize),
    Other(String),
}

pub struct Connection {
    pub settings: MqttSettings,
    pub services: Services,
    pub client_id: String,
    pub prefix: String,
    pub inbox: Inbox,
    pub discovery: Mutex<Discovery>,
    pub outbox: Arc<Outbox>,
    pub health: Arc<Health>,
}

impl MqttSettings {
    /// It blocks, to read certificates and to look up a name.
    pub(super) fn options(&self, client_id: &str) -> Result<MqttOptions, String> {
        let broker = &self.broker;
        let mut options = MqttOptions::new(
            client_id,
            address::resolve_local(&broker.host)?,
            broker.port.unwrap_or_default(),
        );
        // A clean session, the default: a command sent while we were away must not run hours later.
        options
            .set_keep_alive(self.keep_alive)
            .set_max_packet_size(LARGEST_PACKET, LARGEST_PACKET);
        if let Some(user) = &broker.user {
            options.set_credentials(
                user,
                broker
                    .password
                    .as_ref()
                    .map_or("", |password| password.expose()),
            );
        }
        if broker.scheme == "mqtts" {
            let identity = self
                .identity
                .as_ref()
                .map(|(certificate, key)| (certificate.as_path(), key.as_path()));
            let config = tls::client(self.ca_file.as_deref(), identity)?;
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(config)));
        }
        Ok(options)
    }
}

impl Connection {
    pub async fn maintain(self) {
        let mut closing = self.services.closing.clone();
        let (mut delay, mut short_lived, mut oversize) = (FIRST_DELAY, 0, false);
        loop {
            let began = Moment::now();
            // One that is still connecting has no goodbye to say.
            let given_up = async {
                let _ = closing.wait_for(|closing| *closing).await.is_ok();
                if self.health.get() == Condition::Up {
                    tokio::time::sleep(GOODBYE).await;
                }
            };
            let fault = tokio::select! {
                result = self.converse(oversize) => result.err(),
                () = given_up => None,
            };
            self.services.gate.hear_broker(false);
            let Some(fault) = fault.filter(|_| !*closing.borrow()) else {
                break;
            };
            let was_up = self.health.get() == Condition::Up;
            let steady = was_up && Moment::now().since(began) >= STEADY;
            oversize = matches!(fault, Fault::Oversize(_));
            short_lived = if was_up && !steady && !oversize {
                short_lived + 1
            } else {
                0
            };
            let problem = match fault {
                Fault::Oversize(bytes) => {
                    self.inbox.refuse_unread(too_long(bytes));
                    format!("a message of {bytes} bytes is too large to read; reconnecting")
                }
                Fault::Other(_) if short_lived >= EVICTIONS => format!(
                    "the broker keeps dropping us. Unless it or the network is failing, another client probably has the \
                     client id {}; give each board its own client_id, or delete the copied mqtt-client-id file",
                    self.client_id
                ),
                Fault::Other(problem) => problem,
            };
            self.health
                .report(format!("{}: {problem}", self.settings.broker));
            if steady || was_up && short_lived == 1 {
                delay = FIRST_DELAY;
            }
            // With jitter, so that a fleet does not return to a restarted broker all at once.
            tokio::select! {
                () = tokio::time::sleep(delay.mul_f64(0.5 + fastrand::f64() / 2.0)) => {}
                _ = closing.changed() => break,
            }
            delay = LONGEST_DELAY.min(delay * 2);
        }
        self.health.set(Condition::Ended);
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub async fn options(&self) -> Result<MqttOptions, String> {
        let (settings, id, (found, finding)) = (
            self.settings.clone(),
            self.client_id.clone(),
            oneshot::channel(),
        );
        spawn("mqtt-lookup", move || {
            drop(found.send(settings.options(&id)))
        })
        .map_err(|error| error.to_string())?;
        finding.await.map_err(|error| error.to_string())?
    }
}

impl Fault {
    /// For a client that only visits.
    pub fn explain(self) -> String {
        match self {
            Self::Other(problem) => problem,
            Self::Oversize(_) => {
                "it sent more than we can read; check that the port is a broker's".into()
            }
        }
    }
}

impl From<ConnectionError> for Fault {
    fn from(error: ConnectionError) -> Self {
        use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
        Self::Other(match error {
            ConnectionError::MqttState(StateError::Deserialization(
                PacketError::PayloadSizeLimitExceeded(bytes),
            )) => {
                return Self::Oversize(bytes);
            }
            ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
                "the broker refused the login; check username and password".into()
            }
            ConnectionError::Io(error)
            | ConnectionError::Tls(TlsError::Io(error))
            | ConnectionError::MqttState(
                StateError::Io(error) | StateError::Deserialization(PacketError::Io(error)),
            ) => tls::cause(&error).map_or_else(
                || format!("{error}; check the url, and that the broker runs"),
                tls::explain,
            ),
            other => format!("{other}; check the url, and that the broker runs"),
        })
    }
}
