//! One connection to the broker: what is subscribed to, what is heard, and what is said.

use std::collections::BTreeSet;
use std::sync::Arc;

use std::sync::Mutex;

use rumqttc::{
    AsyncClient, Event, EventLoop, LastWill, Outgoing, Packet, Publish, QoS, SubscribeFilter,
    SubscribeReasonCode,
};
use tokio::sync::{Notify, mpsc};

use super::GROUPS;
use super::Post;
use super::connection::{Connection, Fault, LARGEST_PACKET};
use super::stops::{Copies, StopConnection, is_stop};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::base::text::MAX_MESSAGE;
use crate::channels::Condition;
use crate::events::AlertCause;

const COMMAND_TOPICS: [&str; 3] = ["estop", "ask", "device/+/set"];
/// These are under the node's own prefix alone, and it can do without them.
const ROUTINE_TOPICS: [&str; 2] = ["routine/+/run", "routine/+/stop"];
/// Room for a command and its timer, or a few queries, to each of the most devices that there can be.
const RELAY: usize = 4096;

async fn subscribe(client: &AsyncClient, topics: Vec<String>) -> Result<(), rumqttc::ClientError> {
    let filters = topics
        .into_iter()
        .map(|topic| SubscribeFilter::new(topic, QoS::AtLeastOnce));
    client.subscribe_many(filters.collect::<Vec<_>>()).await
}

impl Connection {
    /// Where commands are taken: the node's own prefix, and then its groups'.
    pub fn prefixes(&self) -> impl Iterator<Item = String> {
        let groups = ["all"]
            .into_iter()
            .chain(self.settings.groups.iter().map(String::as_str));
        [self.prefix.clone()]
            .into_iter()
            .chain(groups.map(|group| format!("{GROUPS}{group}/")))
    }

    /// Where Home Assistant says that it has started.
    fn birth_topic(&self) -> Option<String> {
        self.settings
            .discovery_prefix
            .as_ref()
            .map(|start| format!("{start}/status"))
    }

    /// One connection, from its start to a fault or to our goodbye.
    pub async fn converse(&self, after_oversize: bool) -> Result<(), Fault> {
        let mut options = self.options().await.map_err(Fault::Other)?;
        let mut second = StopConnection::open(options.clone()).await;
        options.set_last_will(LastWill::new(
            self.topic("status"),
            "offline",
            QoS::AtLeastOnce,
            true,
        ));
        let (client, mut events) = AsyncClient::new(options, 8);
        events.network_options.set_tcp_nodelay(true);
        while let Err(error) = events.poll().await {
            // The second may have taken the last connection that the broker or this process is allowed.
            second.take().ok_or(error)?;
        }
        let (introduce, subscribed, copies) = (Notify::new(), Notify::new(), Mutex::default());
        let (relay, relayed) = mpsc::channel(RELAY);
        // A queue for this connection alone, so that a command is never sent after an outage.
        self.services.bus.listen(move |event| {
            if let crate::events::Event::Publish { topic, payload } = event {
                let _ = relay.try_send((topic.clone(), payload.clone()));
            }
            !relay.is_closed()
        });
        // All run for the whole connection: rumqttc's poll must not be abandoned half way and taken up again.
        tokio::select! {
            result = self.listen(&mut events, &introduce, &subscribed, &copies) => result,
            never = self.hear_stops(second, &copies, &subscribed) => match never {},
            fault = self.speak(&client, &introduce, relayed, after_oversize) => Err(Fault::Other(fault.err().map(|error| error.to_string()).unwrap_or_default())),
        }
    }

    async fn listen(
        &self,
        events: &mut EventLoop,
        introduce: &Notify,
        subscribed: &Notify,
        copies: &Mutex<Copies>,
    ) -> Result<(), Fault> {
        let gate = &self.services.gate;
        let (mut followed, mut is_subscribed) = (BTreeSet::from_iter(gate.topics()), false);
        loop {
            match events.poll().await? {
                // After a reload, for the devices that it has added or changed.
                Event::Outgoing(Outgoing::Subscribe(_)) => {
                    followed = BTreeSet::from_iter(gate.topics())
                }
                Event::Incoming(Packet::SubAck(_)) if is_subscribed => {}
                Event::Incoming(Packet::Publish(message)) if followed.contains(&message.topic) => {
                    let payload = message
                        .payload
                        .get(..MAX_MESSAGE)
                        .unwrap_or(&message.payload);
                    gate.hear_topic(
                        &message.topic,
                        &String::from_utf8_lossy(payload),
                        message.retain,
                    );
                }
                Event::Incoming(Packet::Publish(message)) if self.is_birth(&message) => {
                    gate.hear_home_assistant_start();
                    introduce.notify_one();
                }
                Event::Incoming(Packet::Publish(message)) => {
                    self.take_command(&message, copies);
                    // In a flood there is always more to read, and little would be said until it ended.
                    tokio::task::yield_now().await;
                }
                // The node's own topics come first. It can do without the others.
                Event::Incoming(Packet::SubAck(ack))
                    if ack
                        .return_codes
                        .iter()
                        .take(COMMAND_TOPICS.len())
                        .any(|code| *code == SubscribeReasonCode::Failure) =>
                {
                    return Err(Fault::Other(format!(
                        "the broker refused a subscription; let this user read {}#",
                        self.prefix
                    )));
                }
                Event::Incoming(Packet::SubAck(_)) => {
                    is_subscribed = true;
                    subscribed.notify_one();
                    introduce.notify_one();
                }
                Event::Incoming(Packet::PubAck(_)) => self.outbox.acknowledged(),
                Event::Outgoing(Outgoing::Disconnect) => break,
                _ => {}
            }
        }
        // Closing with acknowledgements unread would reset the connection, and could lose our last messages.
        while let Ok(event) = events.poll().await {
            if matches!(event, Event::Incoming(Packet::PubAck(_))) {
                self.outbox.acknowledged();
            }
        }
        Ok(())
    }

    fn is_birth(&self, message: &Publish) -> bool {
        message.payload == "online"
            && !message.retain
            && self.birth_topic().as_ref() == Some(&message.topic)
    }

    fn take_command(&self, message: &Publish, copies: &Mutex<Copies>) {
        let asked_at = lock(copies).asked_at(Moment::now());
        let Some((prefix, topic)) = self.prefixes().find_map(|prefix| {
            message
                .topic
                .strip_prefix(&prefix)
                .map(|topic| (prefix, topic))
        }) else {
            return;
        };
        if topic == "estop" && is_stop(message) {
            if lock(copies).is_new_on_main() {
                self.inbox.stop(&message.payload);
            }
            return;
        }
        // Not every node of a group has every device.
        let device = topic
            .strip_prefix("device/")
            .and_then(|rest| rest.strip_suffix("/set"));
        if prefix == self.prefix
            || device.is_none_or(|device| self.services.gate.devices().named(device).is_some())
        {
            self.inbox
                .receive(topic, &message.payload, message.retain, asked_at);
        }
    }

    /// Says what the node has and how it stands, to a broker or a Home Assistant that may know nothing of it.
    async fn introduce(
        &self,
        client: &AsyncClient,
        states: bool,
    ) -> Result<(), rumqttc::ClientError> {
        let gate = &self.services.gate;
        let messages =
            lock(&self.discovery).messages(&self.settings, &self.services.node, &gate.devices());
        for (topic, payload) in messages {
            self.publish(client, topic, true, payload).await?;
        }
        if states {
            gate.replay_states(|state| self.outbox.announce(state));
            self.services
                .executor
                .replay_routine_states(&mut |state| self.outbox.announce(state));
            self.retain_latch();
            // Last, so that whoever sees it can rely on the states and on being heard.
            self.outbox.retain("status".into(), "online");
        }
        Ok(())
    }

    /// Past the outbox, which counts acknowledgements and so has to know of it.
    async fn publish(
        &self,
        client: &AsyncClient,
        topic: String,
        retain: bool,
        payload: String,
    ) -> Result<(), rumqttc::ClientError> {
        self.outbox.count_sent(1);
        client
            .publish(topic, QoS::AtLeastOnce, retain, payload)
            .await
    }

    fn retain_latch(&self) -> bool {
        let stopped = self.services.gate.is_stopped();
        self.outbox
            .retain("estop/state".into(), if stopped { "on" } else { "off" });
        stopped
    }

    /// Returns only with an error.
    async fn speak(
        &self,
        client: &AsyncClient,
        introduce: &Notify,
        mut relayed: mpsc::Receiver<(String, String)>,
        after_oversize: bool,
    ) -> Result<(), rumqttc::ClientError> {
        let gate = &self.services.gate;
        if after_oversize {
            // If it was retained it would come back with every subscription, and we would never hear a stop again.
            // Retained commands are ignored in any case, so nothing of use is lost.
            let devices = gate.devices();
            let sets = devices
                .iter()
                .map(|device| format!("device/{}/set", device.id));
            let mut topics: Vec<String> = sets.chain(["estop".into(), "ask".into()]).collect();
            for name in self.services.executor.routine_names() {
                topics.extend(ROUTINE_TOPICS.map(|topic| topic.replace('+', &name)));
            }
            for prefix in self.prefixes().collect::<Vec<_>>() {
                for topic in &topics {
                    client
                        .publish(format!("{prefix}{topic}"), QoS::AtMostOnce, true, "")
                        .await?;
                }
            }
        }
        let commands = self
            .prefixes()
            .flat_map(|prefix| COMMAND_TOPICS.map(|topic| format!("{prefix}{topic}")));
        let (mut devices, mut followed) = (gate.devices(), gate.topics());
        subscribe(
            client,
            commands
                .chain(ROUTINE_TOPICS.map(|topic| format!("{}{topic}", self.prefix)))
                .chain(self.birth_topic())
                .chain(followed.clone())
                .collect(),
        )
        .await?;
        introduce.notified().await;
        gate.hear_broker(true);
        self.outbox.forget_states();
        let mut stopped = gate.is_stopped();
        self.introduce(client, true).await?;
        self.flush(client).await?;
        self.health.set(Condition::Up);
        log::info!("{}: connected, under {}", self.settings.broker, self.prefix);
        let mut closing = self.services.closing.clone();
        while !*closing.borrow_and_update() {
            // Both changes come with an event, which ends the wait below.
            if gate.is_stopped() != stopped {
                stopped = self.retain_latch();
            }
            if !Arc::ptr_eq(&devices, &gate.devices()) {
                devices = gate.devices();
                self.follow_devices(client, &mut followed).await?;
                self.introduce(client, false).await?;
            }
            self.flush(client).await?;
            // One a round, so that states, the latch and commands to devices overtake a flood's refusals.
            let has_more = self.send_a_refusal(client).await?;
            if let Some(text) = self.outbox.losses() {
                self.services.bus.alert(AlertCause::Mqtt, text);
            }
            tokio::select! {
                () = std::future::ready(()), if has_more => {}
                () = self.outbox.added() => {}
                () = introduce.notified() => self.introduce(client, true).await?,
                Some((topic, payload)) = relayed.recv() => self.publish(client, topic, false, payload).await?,
                _ = closing.changed() => {}
            }
        }
        while let Ok((topic, payload)) = relayed.try_recv() {
            self.publish(client, topic, false, payload).await?;
        }
        // A clean disconnect sends no will.
        self.outbox.retain("status".into(), "offline");
        self.flush(client).await?;
        while self.send_a_refusal(client).await? {}
        client.disconnect().await?;
        std::future::pending().await
    }

    /// Brings the subscriptions up to date after a reload. A new connection would make every device on MQTT unknown
    /// until it next reports.
    async fn follow_devices(
        &self,
        client: &AsyncClient,
        followed: &mut Vec<String>,
    ) -> Result<(), rumqttc::ClientError> {
        let gate = &self.services.gate;
        let before = std::mem::replace(followed, gate.topics());
        for topic in before
            .into_iter()
            .filter(|topic| !followed.contains(topic))
            .collect::<Vec<_>>()
        {
            client.unsubscribe(topic).await?;
        }
        let silent = gate.silent_topics();
        if !silent.is_empty() {
            subscribe(client, silent).await?;
            gate.greet_silent_devices();
        }
        Ok(())
    }

    async fn flush(&self, client: &AsyncClient) -> Result<(), rumqttc::ClientError> {
        while let Some(post) = self.outbox.take() {
            self.send(client, post).await?;
        }
        Ok(())
    }

    /// Whether there was one.
    async fn send_a_refusal(&self, client: &AsyncClient) -> Result<bool, rumqttc::ClientError> {
        let Some(post) = self.outbox.take_refusal() else {
            return Ok(false);
        };
        self.send(client, post).await.map(|()| true)
    }

    async fn send(&self, client: &AsyncClient, post: Post) -> Result<(), rumqttc::ClientError> {
        let topic = self.topic(&post.topic);
        if topic.len() + post.payload.len() + 16 > LARGEST_PACKET {
            log::warn!(
                "mqtt: dropped a message of {} bytes for {topic}; it is too large to send",
                post.payload.len()
            );
            self.outbox.count_sent(-1);
            return Ok(());
        }
        // A state is sent again at each connection, so it needs no acknowledgement. Mosquitto would hold the next
        // command behind one for 40 ms.
        let is_state = post.topic.starts_with("device/");
        if is_state {
            self.outbox.count_sent(-1);
        }
        client
            .publish(
                topic,
                if is_state {
                    QoS::AtMostOnce
                } else {
                    QoS::AtLeastOnce
                },
                post.retain,
                post.payload,
            )
            .await
    }
}
