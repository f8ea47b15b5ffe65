//! `/api/events`: the news for open pages.

use std::sync::Mutex;

use serde_json::{Value as Json, json};
use tokio::sync::mpsc::{Sender, channel};

use super::NAME;
use super::caller::Caller;
use super::response::WebResponse;
use super::stream::ping;
use crate::base::sync::lock;
use crate::events::Event;
use crate::messages::ToJson;
use crate::policy::Role;

const MOST_UNREAD: usize = 256;

/// The open streams, each with its token's role.
#[derive(Default)]
pub struct Audience(Mutex<Vec<(Role, Sender<Json>)>>);

impl Audience {
    pub fn tell(&self, event: &Event) {
        let least = match event {
            Event::Publish { .. } | Event::Report { .. } => return,
            Event::Rule {
                channel: Some(only),
                ..
            } if *only != NAME => return,
            // These hold a model's answers to rules and schedules, and so whatever the notes hold.
            Event::Notice { device: None, .. } | Event::Rule { device: None, .. } => Role::Member,
            _ => Role::Guest,
        };
        // A guest's stream must still be woken, to find that its token is revoked.
        self.send(&|role| {
            if role >= least {
                event.to_json()
            } else {
                ping()
            }
        });
    }

    /// Has open pages look again, after what raises no event: a request for approval, its denial, a new note.
    pub fn nudge(&self) {
        self.send(&|_| ping());
    }

    /// Whoever is too far behind is dropped, as a gap would leave them showing a wrong state.
    fn send(&self, news: &dyn Fn(Role) -> Json) {
        lock(&self.0).retain(|(role, queue)| queue.try_send(news(*role)).is_ok());
    }
}

pub fn watch(caller: &Caller) -> WebResponse {
    let (queue, news) = channel(MOST_UNREAD);
    let _ = queue.try_send(json!({"type": "hello", "node": caller.state.services.node}));
    let mut queues = lock(&caller.state.audience.0);
    queues.retain(|(_, queue)| !queue.is_closed());
    queues.push((caller.sender(None).role, queue));
    caller.stream(news)
}
