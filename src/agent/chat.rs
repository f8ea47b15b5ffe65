//! What the chat services need of the agent besides [`Agent::submit`].

use std::sync::Arc;
use std::time::Duration;

use super::commands::{Brake, brake_in};
use super::{Agent, Answers, Reply, Request};
use crate::base::message::ToolSpec;
use crate::policy::Sender;

impl Agent {
    /// Whether it asks to lift the emergency stop.
    pub fn is_resumption(text: &str) -> bool {
        brake_in(text) == Some(Brake::Resume)
    }

    /// For a channel that has too many turns in flight. `None` if the request needs a model.
    pub fn answer_without_model(self: &Arc<Self>, request: &Request) -> Option<Reply> {
        self.answer_at_once(request)
    }

    /// What a model could use on behalf of `sender`.
    pub fn tools_for(&self, sender: &Sender) -> Vec<ToolSpec> {
        let (tools, bots) = (self.all_tools(), self.controls.bots());
        let specs = tools
            .iter()
            .filter(|tool| tool.is_offered(sender))
            .map(|tool| tool.spec());
        specs
            .filter(|spec| bots.permit(sender, &spec.name).is_ok())
            .collect()
    }
}

impl Answers {
    pub fn recall(&self, key: &str) -> Option<String> {
        self.recent.get(key)
    }

    /// It is on disk when this returns.
    pub fn keep(&self, key: &str, value: &str, lifetime: Duration) {
        self.recent.put(key, value, lifetime);
    }

    /// Writes the keys that did not wait for the disk.
    pub fn save(&self) {
        self.recent.save();
    }

    /// True only the first time for `key`. An `urgent` message is a stop, which may not wait for the disk.
    pub fn is_first(&self, key: &str, lifetime: Duration, urgent: bool) -> bool {
        let is_new = if urgent {
            self.recent.peek(key)
        } else {
            self.recent.get(key)
        }
        .is_none();
        if is_new {
            self.recent.hold(key, "", lifetime);
        }
        if is_new && !urgent {
            self.recent.save();
        }
        is_new
    }
}
