//! A second connection that hears only the `estop` topics.
//!
//! A broker keeps one queue for each connection, so on the main one a stop would wait behind a flood of requests, or be
//! dropped with it. The main connection subscribes to the stops as well. That covers for this one while it is down, and
//! shows which requests were sent before a stop. Each stop thus comes twice, and the copy that comes first is run.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use rumqttc::{AsyncClient, Event, EventLoop, MqttOptions, Packet, Publish, QoS, SubscribeFilter};
use tokio::sync::Notify;

use super::connection::Connection;
use crate::base::clock::Moment;
use crate::base::sync::lock;

/// A backlog comes without pauses. After one this long it has all come, and the broker has dropped the second copy.
const PAUSE: Duration = Duration::from_secs(2);
const LONGEST_BACKLOG: Duration = Duration::from_secs(60);
/// A connection that ends sooner was most likely pushed out by the main one, and would push that out in turn.
const STEADY: Duration = Duration::from_secs(10);

/// Pairs the two copies of each stop. When in doubt it runs both: a stop is harmless twice, and must never be lost.
#[derive(Default)]
pub struct Copies {
    /// How many more stops the second connection has heard than the main one.
    ahead: i64,
    /// When the second connection last heard one.
    stopped_at: Moment,
    /// When the main connection last heard anything, or `stopped_at` if that is later.
    last_heard: Moment,
}

impl Copies {
    /// Whether to run a stop from the second connection.
    fn is_new_on_second(&mut self, is_latched: bool, now: Moment) -> bool {
        let is_copy = self.ahead < 0 && is_latched;
        self.ahead = if is_copy {
            self.ahead
        } else {
            self.ahead.max(0)
        } + 1;
        (self.stopped_at, self.last_heard) = (now, now);
        !is_copy
    }

    /// Whether to run a stop from the main connection. Call [`Self::asked_at`] first.
    pub fn is_new_on_main(&mut self) -> bool {
        self.ahead -= 1;
        self.ahead < 0
    }

    /// When a message that the main connection hears `now` counts as sent. One that a stop has overtaken is older than
    /// that stop, so it cannot lift it.
    pub fn asked_at(&mut self, now: Moment) -> Moment {
        if now.since(self.last_heard) > PAUSE || now.since(self.stopped_at) > LONGEST_BACKLOG {
            self.ahead = self.ahead.min(0);
        }
        self.last_heard = now;
        if self.ahead > 0 {
            self.stopped_at - Duration::from_millis(1)
        } else {
            now
        }
    }
}

/// Whether a message on an `estop` topic is a stop.
pub fn is_stop(message: &Publish) -> bool {
    !message.retain && !message.payload.is_empty()
}

pub struct StopConnection {
    client: AsyncClient,
    events: EventLoop,
}

impl StopConnection {
    /// `options` are the main connection's, without its will. Call it before that connects: a broker that allows a login
    /// only one connection keeps the newer.
    pub async fn open(mut options: MqttOptions) -> Option<Self> {
        // Seldom, to spare wake-ups. If it dies unnoticed, the main connection still hears the stops.
        let keep_alive = (4 * options.keep_alive()).min(Duration::from_secs(u16::MAX.into()));
        options
            .set_client_id(format!("{}-e", options.client_id()))
            .set_keep_alive(keep_alive);
        let (client, mut events) = AsyncClient::new(options, 1);
        events.network_options.set_tcp_nodelay(true);
        events.poll().await.ok().map(|_| Self { client, events })
    }
}

impl Connection {
    /// Runs beside the main connection for as long as that lasts, from when that has `subscribed`.
    pub async fn hear_stops(
        &self,
        second: Option<StopConnection>,
        copies: &Mutex<Copies>,
        subscribed: &Notify,
    ) -> Infallible {
        subscribed.notified().await;
        if let Some(mut second) = second {
            loop {
                let began = Moment::now();
                self.listen_for_stops(&mut second, copies).await;
                // The next poll connects again.
                if Moment::now().since(began) < STEADY {
                    break;
                }
            }
        }
        log::warn!(
            "{}: the broker keeps no second connection, so a stop may wait behind other requests; allow the client id {}-e",
            self.settings.broker,
            self.client_id
        );
        std::future::pending().await
    }

    /// Until the connection fails.
    async fn listen_for_stops(&self, second: &mut StopConnection, copies: &Mutex<Copies>) {
        let topics = self
            .prefixes()
            .map(|prefix| SubscribeFilter::new(prefix + "estop", QoS::AtLeastOnce));
        let _ = second.client.try_subscribe_many(topics.collect::<Vec<_>>());
        while let Ok(event) = second.events.poll().await {
            if let Event::Incoming(Packet::Publish(message)) = event
                && is_stop(&message)
            {
                let is_latched = self.services.gate.is_stopped();
                if lock(copies).is_new_on_second(is_latched, Moment::now()) {
                    self.inbox.stop(&message.payload);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Moment {
        Moment::BOOT + Duration::from_secs(1000 + seconds)
    }

    #[test]
    fn a_stop_runs_once_whichever_copy_comes_first() {
        let mut copies = Copies::default();
        assert!(copies.is_new_on_second(false, at(0)));
        assert!((1..=20).all(|second| copies.asked_at(at(second)) < at(0)));
        assert!(!copies.is_new_on_main());
        assert_eq!(copies.asked_at(at(20)), at(20));

        assert!(copies.is_new_on_main() && !copies.is_new_on_second(true, at(21)));
        assert_eq!(copies.asked_at(at(21)), at(21));
    }

    #[test]
    fn a_copy_that_was_lost_swallows_no_later_stop() {
        let mut copies = Copies::default();
        assert!(copies.is_new_on_second(false, at(0)));
        assert_eq!(copies.asked_at(at(5)), at(5));
        assert!(copies.is_new_on_main());
        // The second connection has missed that one, and the stop has been lifted since.
        assert!(copies.is_new_on_second(false, at(9)));
        assert_eq!(
            (10..=70)
                .map(|second| copies.asked_at(at(second)))
                .collect::<Vec<_>>()
                .pop(),
            Some(at(70))
        );
    }
}
