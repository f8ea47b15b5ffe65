//! The ways in. A channel translates what it receives into commands, or into messages for the agent, and encodes the
//! answers. It decides nothing.

pub mod backlog;
#[cfg(feature = "chat")]
pub mod chat;
pub mod control;
#[cfg(feature = "gateway")]
pub mod gateway;
mod idempotency;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod mqtt;
#[cfg(feature = "push")]
mod push;
pub mod serial;
pub mod terminal;

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::Value as Json;
use tokio::sync::watch;

use crate::agent::Agent;
use crate::base::diagnosis::SlowCheck;
use crate::base::sync::{lock, wait_while};
use crate::commands::{Approvals, Executor};
use crate::config::Home;
use crate::events::Bus;
use crate::gate::Gate;
use crate::policy::Policy;
use crate::store::ExpiringStore;

/// How long a channel has to say goodbye.
pub const GOODBYE: Duration = Duration::from_secs(2);

/// What the daemon gives each channel.
#[derive(Clone)]
pub struct Services {
    pub executor: Arc<Executor>,
    pub agent: Arc<Agent>,
    /// For reading states, and for the devices that are on MQTT. A change goes through the executor.
    pub gate: Arc<Gate>,
    #[cfg_attr(
        not(feature = "full"),
        allow(dead_code, reason = "only a feature's channels show approvals")
    )]
    pub approvals: Arc<Approvals>,
    #[cfg_attr(not(feature = "gateway"), allow(dead_code))]
    pub policy: Arc<Policy>,
    pub bus: Bus,
    pub lasting: Arc<Lasting>,
    pub home: Home,
    pub node: String,
    /// Turns true when the channel should say goodbye and end.
    pub closing: watch::Receiver<bool>,
}

/// What the channels keep for the life of the process. A reload restarts a channel, and must not lose these.
pub struct Lasting {
    answers: idempotency::Answers,
    pub backlogs: backlog::Backlogs,
    #[cfg(feature = "gateway")]
    pub gateway: gateway::LastingState,
}

impl Lasting {
    pub fn new(store: Arc<ExpiringStore>) -> Self {
        Self {
            answers: idempotency::Answers::new(store),
            backlogs: Default::default(),
            #[cfg(feature = "gateway")]
            gateway: Default::default(),
        }
    }
}

/// A channel that the daemon runs, as its config describes it.
pub trait Channel: Send + Sync {
    fn name(&self) -> &str;

    /// What `doctor` should run, given what a daemon's `status` says of this channel.
    fn check(&self, _status: &Json) -> Option<SlowCheck> {
        None
    }

    /// The task runs on the thread that all sockets share, so it must not block. It reconnects by itself.
    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>>;
}

/// Whether a channel is connected.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Condition {
    #[default]
    Starting,
    Up,
    /// With the problem, for `status`.
    Down(String),
    Ended,
}

/// What a running channel tells `status` about itself.
#[derive(Default)]
pub struct Health {
    condition: Mutex<Condition>,
    changed: Condvar,
    /// What else `status` says of the channel.
    pub facts: Mutex<serde_json::Map<String, serde_json::Value>>,
}

impl Health {
    /// Returns the condition that it had before.
    pub fn set(&self, condition: Condition) -> Condition {
        let before = std::mem::replace(&mut *lock(&self.condition), condition);
        self.changed.notify_all();
        before
    }

    /// Leaves a problem for `status`, and logs it unless it is the same as before.
    pub fn report(&self, problem: String) {
        let down = Condition::Down(problem.clone());
        if self.set(down.clone()) != down {
            log::warn!("{problem}");
        }
    }

    pub fn get(&self) -> Condition {
        lock(&self.condition).clone()
    }

    pub fn wait_while(&self, condition: &Condition, limit: Duration) {
        drop(wait_while(
            &self.changed,
            lock(&self.condition),
            Some(limit),
            |now| now == condition,
        ));
    }
}
