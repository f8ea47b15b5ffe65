//! `fleet`: a passing client of the broker, which looks at all its nodes or puts one request to several.

use std::collections::BTreeMap;
use std::time::Duration;

use rumqttc::{AsyncClient, ConnectionError, Event, EventLoop, Packet, QoS, SubscribeFilter};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, timeout_at};

use super::connection::Fault;
use super::{GROUPS, MqttSettings};
use crate::base::json::parse_message;
use crate::base::message::Outcome;
use crate::base::text::{json_text, one_line, quoted, random_id};

/// A broker sends what it has retained at once, so a pause this long means that all of it has come.
const LULL: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Survey {
    /// With none, the nodes are only listed.
    pub text: Option<String>,
    pub group: Option<String>,
    pub node: Option<String>,
    /// For the replies.
    pub wait: Duration,
}

type Nodes = BTreeMap<String, Json>;

impl Survey {
    fn includes(&self, name: &str, node: &Json) -> bool {
        let is_in = |group: &String| {
            group == "all"
                || node["groups"]
                    .as_array()
                    .is_some_and(|own| own.iter().any(|own| own == group))
        };
        self.node.as_ref().is_none_or(|wanted| wanted == name)
            && self.group.as_ref().is_none_or(is_in)
    }

    pub fn run(&self, settings: &MqttSettings) -> Outcome {
        let names = self.group.iter().chain(&self.node);
        if let Some(problem) = names
            .clone()
            .find_map(|name| super::check_level(name).err())
            .or((names.count() > 1).then(|| "give --group or --node, not both".into()))
        {
            return Outcome::failed(problem);
        }
        let visit = || {
            let (client, events) = AsyncClient::new(
                settings.options(&format!("pinward-fleet-{}", random_id(8)))?,
                4,
            );
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .map_err(|error| error.to_string())?;
            runtime
                .block_on(self.gather(client, events))
                .map_err(|error| Fault::from(error).explain())
        };
        match visit() {
            Ok(nodes) => self.report(nodes),
            Err(problem) => Outcome::failed(format!("{}: {problem}", settings.broker)),
        }
    }

    async fn gather(
        &self,
        client: AsyncClient,
        mut events: EventLoop,
    ) -> Result<Nodes, ConnectionError> {
        let (id, mut nodes) = (random_id(12), Nodes::new());
        // QoS 0, since a broker holds back messages past a few that are not acknowledged.
        let filters = ["status", "info", "estop/state", "reply"]
            .map(|topic| SubscribeFilter::new(format!("pinward/+/{topic}"), QoS::AtMostOnce));
        let _ = client.try_subscribe_many(filters);
        if let Some(text) = &self.text {
            // The nodes hear a stop on a connection of its own.
            let name = if text.trim().eq_ignore_ascii_case("/estop") {
                "estop"
            } else {
                "ask"
            };
            let group = || format!("{GROUPS}{}/{name}", self.group.as_deref().unwrap_or("all"));
            let topic = self
                .node
                .as_ref()
                .map_or_else(group, |node| format!("pinward/{node}/{name}"));
            // Sent before the nodes are known, so that an emergency stop waits for nothing.
            let _ = client.try_publish(
                topic,
                QoS::AtLeastOnce,
                false,
                json!({"id": id, "text": text, "conversation": "fleet"}).to_string(),
            );
        }
        while !matches!(events.poll().await?, Event::Incoming(Packet::SubAck(_))) {}
        let (end, mut lull) = (Instant::now() + self.wait, Instant::now() + LULL);
        loop {
            let owes = |(name, node): (&String, &Json)| {
                self.includes(name, node) && node["online"] == true && node["reply"].is_null()
            };
            let until = if self.text.is_some() && nodes.iter().any(owes) {
                end
            } else {
                lull
            };
            let Ok(event) = timeout_at(until, events.poll()).await else {
                return Ok(nodes);
            };
            let Event::Incoming(Packet::Publish(message)) = event? else {
                continue;
            };
            let Some((name, topic)) = message
                .topic
                .strip_prefix("pinward/")
                .and_then(|rest| rest.split_once('/'))
            else {
                continue;
            };
            lull = if message.retain {
                Instant::now() + LULL
            } else {
                lull
            };
            let (payload, node) = (
                &message.payload[..],
                nodes
                    .entry(name.into())
                    .or_insert_with(|| json!({"node": name})),
            );
            match (topic, parse_message(payload).unwrap_or_default()) {
                ("status", _) => node["online"] = (payload == b"online").into(),
                ("estop/state", _) => node["estop"] = (payload == b"on").into(),
                ("info", info) => ["version", "groups", "devices"]
                    .into_iter()
                    .for_each(|key| node[key] = info[key].clone()),
                ("reply", reply) if reply["id"] == id => node["reply"] = reply,
                _ => {}
            }
        }
    }

    fn report(&self, nodes: Nodes) -> Outcome {
        let is_wanted = |(name, node): &(String, Json)| {
            !node["reply"].is_null() || self.includes(name, node) && node["online"].is_boolean()
        };
        let nodes: Vec<Json> = nodes
            .into_iter()
            .filter(is_wanted)
            .map(|(_, node)| node)
            .collect();
        if nodes.is_empty() && self.text.is_some() {
            let sought = match (&self.node, &self.group) {
                (Some(node), _) => format!("as {}", quoted(node)),
                (_, Some(group)) => format!("in the group {}", quoted(group)),
                _ => "on this broker".into(),
            };
            return Outcome::failed(format!(
                "no node is known {sought}; `pinward fleet list` shows them"
            ));
        }
        let width = nodes
            .iter()
            .map(|node| json_text(&node["node"]).chars().count())
            .max()
            .unwrap_or(0);
        let describe = |node: &Json| match (node["reply"]["reply"].as_str(), node["online"] == true)
        {
            (Some(reply), _) => reply
                .lines()
                .map(one_line)
                .collect::<Vec<_>>()
                .join(&format!("\n{:width$}  ", "")),
            (None, false) if self.text.is_some() => "✗ offline, so it has NOT had this".into(),
            (None, true) if self.text.is_some() => {
                "✗ no reply in time; the outcome is unknown".into()
            }
            (None, online) => {
                let groups: Vec<String> = node["groups"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(json_text)
                    .collect();
                let (state, stop) = (
                    if online { "online " } else { "offline" },
                    if node["estop"] == true {
                        "  STOPPED"
                    } else {
                        ""
                    },
                );
                one_line(&format!(
                    "{state}  {} device{}  {}  {}{stop}",
                    node["devices"],
                    if node["devices"] == 1 { "" } else { "s" },
                    json_text(&node["version"]),
                    groups.join(",")
                ))
            }
        };
        let lines: Vec<String> = nodes
            .iter()
            .map(|node| {
                format!(
                    "{:width$}  {}",
                    one_line(&json_text(&node["node"])),
                    describe(node)
                )
            })
            .collect();
        let ok = self.text.is_none()
            || nodes
                .iter()
                .all(|node| node["reply"].is_object() && node["reply"]["error"].is_null());
        let text = if lines.is_empty() {
            "No node has announced itself on this broker.".into()
        } else {
            lines.join("\n")
        };
        Outcome {
            ok,
            text,
            json: nodes.into(),
        }
    }
}
