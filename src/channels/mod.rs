//! The ways in. A channel decodes messages for the agent and encodes its replies; it decides nothing.

pub mod backlog;
#[cfg(feature = "chat")]
pub mod chat;
#[cfg(feature = "gateway")]
pub mod gateway;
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

use crate::agent::{Agent, Answers};
use crate::base::diagnosis::SlowCheck;
use crate::base::message::Outcome;
use crate::base::sync::{lock, wait_while};
use crate::config::Home;
use crate::events::Bus;

/// How long a channel has to say goodbye.
pub const GOODBYE: Duration = Duration::from_secs(2);

/// What the daemon gives each channel.
#[derive(Clone)]
pub struct Services {
    pub agent: Arc<Agent>,
    pub answers: Arc<Answers>,
    pub backlogs: Arc<backlog::Backlogs>,
    pub bus: Bus,
    pub home: Home,
    pub node: String,
    /// As `pinward status`. It may block.
    #[cfg_attr(
        not(feature = "full"),
        allow(dead_code, reason = "no channel of the default build asks")
    )]
    pub status: Arc<dyn Fn() -> Outcome + Send + Sync>,
    /// Turns true when the channel should say goodbye and end.
    pub closing: watch::Receiver<bool>,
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

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Condition {
    #[default]
    Starting,
    Up,
    Down(String),
    Ended,
}

#[derive(Default)]
pub struct Health {
    condition: Mutex<Condition>,
    changed: Condvar,
    /// What else `status` says of the channel.
    pub facts: Mutex<serde_json::Map<String, serde_json::Value>>,
}

impl Health {
    /// Returns the condition before.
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
