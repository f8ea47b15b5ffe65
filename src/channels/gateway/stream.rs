//! A response that stays open, and sends server-sent events.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::Bytes;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::keys::{Keys, Token};
use super::seats::Seat;

/// Proxies drop a silent connection, and a page cannot otherwise tell silence from a lost connection.
const HEARTBEAT: Duration = Duration::from_secs(20);

pub fn ping() -> Json {
    json!({"type": "ping"})
}

/// It ends when its news end, or when its token is revoked.
pub struct EventStream {
    news: Receiver<Json>,
    heartbeat: Interval,
    seat: Arc<Seat>,
    timeout: Duration,
    keys: Arc<Keys>,
    token: String,
}

impl EventStream {
    pub fn new(
        news: Receiver<Json>,
        seat: Arc<Seat>,
        timeout: Duration,
        keys: Arc<Keys>,
        token: &Token,
    ) -> Self {
        let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        seat.extend(HEARTBEAT + timeout);
        Self {
            news,
            heartbeat,
            seat,
            timeout,
            keys,
            token: token.id.clone(),
        }
    }

    /// This is not called while the reader takes nothing, and so a stalled reader's time runs out.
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

impl Drop for EventStream {
    fn drop(&mut self) {
        self.seat.rest(self.timeout);
    }
}
