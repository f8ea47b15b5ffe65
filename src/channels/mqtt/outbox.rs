//! What waits to be published. Adding never blocks and the queue is bounded, so a dead broker costs the devices nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use super::Post;
use super::cover_states::CoverStates;
use super::refusals::Refusals;
use crate::base::sync::lock;
use crate::channels::Health;
use crate::channels::backlog::Backlog;
use crate::devices::state_word;
use crate::events::Event;
use crate::messages::ToJson;
use crate::messages::events::lasting_guard_json;

/// Up to here every change of state is sent. Past it, only the latest for each device.
const BACKLOG: usize = 64;
/// rumqttc sends nothing while 100 messages are unacknowledged, and a broker's acknowledgements queue behind a flood. So
/// refusals leave the rest for replies, states and commands to devices.
const WINDOW: u64 = 64;
/// For replies, and events other than alerts. The oldest event goes first, and a reply only when there is none.
const MOST_BYTES: usize = 512 * 1024;

#[derive(Default)]
struct Queue {
    posts: VecDeque<Post>,
    /// Of the posts that are not retained.
    bytes: usize,
    /// The part of that which is replies.
    reply_bytes: usize,
    /// Those that came while the posts were behind. They go last.
    refusals: Refusals,
    /// Replies and events that found no room: in all, and as of the last alert.
    dropped: [u64; 2],
    reported: [u64; 2],
    /// On this connection. A broker acknowledges in order, so the two counts tell which alerts it has.
    sent: u64,
    acknowledged: u64,
}

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    covers: Mutex<CoverStates>,
    alerts: Arc<Backlog>,
    health: Arc<Health>,
    added: Notify,
}

fn weight(post: &Post) -> usize {
    if post.retain {
        0
    } else {
        post.payload.len() + 128
    }
}

impl Queue {
    fn unacknowledged(&self) -> u64 {
        self.sent.saturating_sub(self.acknowledged)
    }

    fn remove(&mut self, place: usize) -> Option<Post> {
        let post = self.posts.remove(place)?;
        self.bytes -= weight(&post);
        self.reply_bytes -= if post.topic == "reply" {
            weight(&post)
        } else {
            0
        };
        Some(post)
    }
}

impl Outbox {
    pub fn new(alerts: Arc<Backlog>, health: Arc<Health>) -> Self {
        Self {
            alerts,
            health,
            ..Self::default()
        }
    }

    pub fn announce(&self, event: &Event) {
        match event {
            Event::State { device, value, .. } => {
                self.retain(format!("device/{device}/state"), &state_word(*value))
            }
            Event::Motion { device, motion } => {
                self.retain(format!("device/{device}/action"), motion.key())
            }
            // An empty retained message clears the topic.
            Event::Removed { device } => ["state", "guard", "action", "cover"]
                .iter()
                .for_each(|topic| self.retain(format!("device/{device}/{topic}"), "")),
            Event::Guard { device, status } => self.retain(
                format!("device/{device}/guard"),
                &lasting_guard_json(status).to_string(),
            ),
            Event::Routine {
                routine,
                state,
                step,
            } => {
                let step = state.map(|_| step.unwrap_or(0).to_string());
                self.retain(format!("routine/{routine}/step"), &step.unwrap_or_default());
                self.retain(
                    format!("routine/{routine}/state"),
                    state.map_or("", |state| state.key()),
                );
            }
            Event::Changed { .. } | Event::Report { .. } => {}
            Event::Rule {
                channel: Some(only),
                ..
            } if *only != "mqtt" => {}
            // The connection sends these itself.
            Event::Publish { .. } => {}
            // The backlog hears these itself.
            Event::Alert { .. } => {}
            Event::Refused { .. } if self.put_off("event", &event.to_json(), None) => {}
            other => self.send("event", &other.to_json()),
        }
        if let Some((cover, word)) = lock(&self.covers).follow(event) {
            self.retain(format!("device/{cover}/cover"), word);
        }
    }

    pub fn retain(&self, topic: String, payload: &str) {
        self.add(Post {
            topic,
            payload: payload.into(),
            retain: true,
        });
    }

    pub fn send(&self, topic: &str, payload: &Json) {
        self.add(Post {
            topic: topic.into(),
            payload: payload.to_string(),
            retain: false,
        });
    }

    pub fn reply(&self, id: Option<&Json>, mut answer: Json) {
        let is_refusal = answer.get("error").is_some() && answer["actions"][0].is_null();
        if is_refusal && self.put_off("reply", &answer, id) {
            return;
        }
        if let Some(id) = id {
            answer["id"] = id.clone();
        }
        self.send("reply", &answer);
    }

    /// Whether no more requests should be run. The other half is for those in progress, and for stops.
    pub fn is_short_of_room(&self) -> bool {
        lock(&self.queue).reply_bytes > MOST_BYTES / 2
    }

    /// Takes a refusal if the posts are behind.
    fn put_off(&self, topic: &'static str, body: &Json, id: Option<&Json>) -> bool {
        let mut queue = lock(&self.queue);
        let is_behind = queue.posts.len() as u64 + queue.unacknowledged() >= WINDOW
            || queue.bytes > MOST_BYTES / 2;
        if !is_behind && queue.refusals.is_empty() {
            return false;
        }
        if !queue.refusals.add(
            topic,
            &body.to_string(),
            &id.map(Json::to_string).unwrap_or_default(),
        ) {
            self.count_dropped(&mut queue, topic);
        }
        self.added.notify_one();
        true
    }

    fn count_dropped(&self, queue: &mut Queue, topic: &str) {
        let [replies, events] = &mut queue.dropped;
        *if topic == "reply" {
            &mut *replies
        } else {
            &mut *events
        } += 1;
        lock(&self.health.facts).insert(
            "dropped".into(),
            json!({"replies": replies, "events": events}),
        );
    }

    /// The text of an alert, if anything was dropped since the last and no refusal still waits.
    pub fn losses(&self) -> Option<String> {
        let queue = &mut *lock(&self.queue);
        if !queue.refusals.is_empty() {
            return None;
        }
        let before = std::mem::replace(&mut queue.reported, queue.dropped);
        let (replies, events) = (queue.dropped[0] - before[0], queue.dropped[1] - before[1]);
        (replies + events > 0).then(|| {
            format!(
                "mqtt: messages were dropped for lack of room (replies {replies}, events {events}), as the broker was \
                 away or could not keep up; send requests more slowly"
            )
        })
    }

    fn add(&self, post: Post) {
        let mut queue = lock(&self.queue);
        if post.retain && queue.posts.len() >= BACKLOG {
            queue.posts.retain(|earlier| earlier.topic != post.topic);
        }
        while queue.bytes > MOST_BYTES {
            let oldest = |wanted: &dyn Fn(&Post) -> bool| queue.posts.iter().position(wanted);
            let place =
                oldest(&|post| post.topic == "event").or_else(|| oldest(&|post| !post.retain));
            let Some(dropped) = place.and_then(|place| queue.remove(place)) else {
                break;
            };
            self.count_dropped(&mut queue, &dropped.topic);
        }
        queue.bytes += weight(&post);
        queue.reply_bytes += if post.topic == "reply" {
            weight(&post)
        } else {
            0
        };
        queue.posts.push_back(post);
        self.added.notify_one();
    }

    /// A new connection. States from before it are history, and replaying them would make a relay seem to chatter.
    pub fn forget_states(&self) {
        let mut queue = lock(&self.queue);
        queue
            .posts
            .retain(|post| !post.retain || post.payload.is_empty());
        (queue.sent, queue.acknowledged) = (0, 0);
        self.alerts.rewind();
    }

    pub fn take(&self) -> Option<Post> {
        let mut queue = lock(&self.queue);
        let post = queue.remove(0).or_else(|| {
            Some(Post {
                topic: "event".into(),
                payload: self.alerts.next(queue.sent + 1)?.to_string(),
                retain: false,
            })
        })?;
        queue.sent += 1;
        Some(post)
    }

    /// One of those that were put off. [`Self::take`] leaves them out, so that nothing waits behind a flood.
    pub fn take_refusal(&self) -> Option<Post> {
        let mut queue = lock(&self.queue);
        if queue.unacknowledged() >= WINDOW {
            return None;
        }
        queue.refusals.take().inspect(|_| queue.sent += 1)
    }

    /// For messages to be acknowledged that did not come from [`Self::take`], or that came from it and were not sent.
    pub fn count_sent(&self, more: i64) {
        let mut queue = lock(&self.queue);
        queue.sent = queue.sent.saturating_add_signed(more);
    }

    pub fn acknowledged(&self) {
        let mut queue = lock(&self.queue);
        queue.acknowledged = queue.sent.min(queue.acknowledged + 1);
        self.alerts.delivered(queue.acknowledged);
        if !queue.refusals.is_empty() {
            self.added.notify_one();
        }
    }

    pub async fn added(&self) {
        tokio::select! {
            () = self.added.notified() => {}
            () = self.alerts.added.notified() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_outage_keeps_the_latest_state_and_the_replies_in_bounded_memory() {
        let outbox = Outbox::default();
        outbox.send("reply", &"early".into());
        for count in 0..20_000 {
            outbox.retain("device/fan/state".into(), &count.to_string());
            outbox.send("event", &"refused".into());
        }
        let posts: Vec<Post> = std::iter::from_fn(|| outbox.take()).collect();
        let states: Vec<&str> = posts
            .iter()
            .filter(|post| post.retain)
            .map(|post| post.payload.as_str())
            .collect();
        assert_eq!((posts[0].topic.as_str(), states), ("reply", vec!["19999"]));
        assert!(posts.len() < 4000, "{}", posts.len());
        assert!(
            outbox
                .losses()
                .unwrap()
                .contains(&format!("(replies 0, events {})", 20_002 - posts.len()))
        );
        assert_eq!(outbox.losses(), None);
    }

    #[test]
    fn unacknowledged_refusals_leave_room_for_a_state() {
        let (outbox, mut sent) = (Outbox::default(), 0);
        for id in 0..500 {
            outbox.reply(Some(&id.into()), json!({"error": "busy"}));
            sent += outbox
                .take()
                .or_else(|| outbox.take_refusal())
                .map_or(0, |_| 1);
        }
        outbox.retain("device/fan/state".into(), "0");
        assert_eq!((sent, outbox.take().unwrap().retain), (WINDOW, true));
    }

    #[test]
    fn each_refusal_of_a_flood_is_sent_with_its_id_or_counted() {
        let (outbox, flood) = (Outbox::default(), 150_000);
        let id = |number: u64| {
            if number.is_multiple_of(2) {
                json!(number)
            } else {
                json!(format!("é\n{number}"))
            }
        };
        (0..flood).for_each(|number| outbox.reply(Some(&id(number)), json!({"error": "busy"})));
        let mut sent = 0;
        while let Some(post) = outbox.take().or_else(|| outbox.take_refusal()) {
            assert_eq!(
                post.payload.parse::<Json>().unwrap(),
                json!({"error": "busy", "id": id(sent)})
            );
            sent += 1;
            outbox.acknowledged();
        }
        assert!((100_000..flood).contains(&sent), "{sent}");
        assert_eq!(
            lock(&outbox.health.facts)["dropped"],
            json!({"replies": flood - sent, "events": 0})
        );
    }
}
