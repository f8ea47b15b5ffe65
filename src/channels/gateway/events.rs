//! Server-sent events: the news for open pages, and the stream that also carries a reply.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::Bytes;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::front::Visit;
use super::seats::Seat;
use super::{Keys, NAME, Page};
use crate::base::sync::lock;
use crate::events::Event;
use crate::messages::ToJson;
use crate::policy::Role;

/// Proxies drop a silent connection, and a page cannot otherwise tell silence from a lost link.
const HEARTBEAT: Duration = Duration::from_secs(20);
const MOST_UNREAD: usize = 256;

#[derive(Default)]
pub struct Audience(Mutex<Vec<(Role, Sender<Json>)>>);

fn ping() -> Json {
    json!({"type": "ping"})
}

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

pub fn watch(visit: &Visit) -> Page {
    let (queue, news) = channel(MOST_UNREAD);
    let _ = queue.try_send(json!({"type": "hello", "node": visit.site.services.node}));
    let mut queues = lock(&visit.site.audience.0);
    queues.retain(|(_, queue)| !queue.is_closed());
    queues.push((visit.sender(None).role, queue));
    Page::stream(Stream::new(visit, news))
}

pub struct Stream {
    news: Receiver<Json>,
    heartbeat: Interval,
    seat: Arc<Seat>,
    timeout: Duration,
    keys: &'static Keys,
    token: String,
}

impl Stream {
    pub fn new(Visit { site, seat, token }: &Visit, news: Receiver<Json>) -> Self {
        let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let timeout = site.gateway.settings.timeout;
        seat.extend(HEARTBEAT + timeout);
        Self {
            news,
            heartbeat,
            seat: seat.clone(),
            timeout,
            keys: site.keys,
            token: token.id.clone(),
        }
    }

    /// It is not asked for more while its reader takes nothing, and so a stalled reader's time runs out.
    pub fn poll(&mut self, context: &mut Context) -> Poll<Option<Bytes>> {
        let next = match self.news.poll_recv(context) {
            Poll::Ready(news) => news,
            Poll::Pending if self.heartbeat.poll_tick(context).is_ready() => Some(ping()),
            Poll::Pending => return Poll::Pending,
        };
        self.seat.extend(HEARTBEAT + self.timeout);
        let next = next.filter(|_| self.keys.is_valid(&self.token));
        Poll::Ready(next.map(|news| format!("data: {news}\n\n").into()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.seat.rest(self.timeout);
    }
}
