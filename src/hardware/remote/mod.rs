//! A device that lives on MQTT topics: which topics, what to send there, and what its messages mean. Nothing here does I/O.

mod commands;
#[cfg(test)]
mod fuzz;
mod json;
mod reports;
mod settings;
mod switch_mode;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use commands::RemoteMessage;
pub use reports::{RemoteHistory, RemoteReport};
pub use settings::KEYS;

use super::sensors::Scale;

/// A Zigbee light's full brightness.
const BRIGHTEST: f64 = 254.0;

/// The software at the other end, whose conventions decide the topics and payloads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum RemoteSystem {
    #[default]
    Plain,
    Tasmota,
    Zigbee,
    Pinward,
}

/// The MQTT topics and payloads of one device, such as a Tasmota plug or a Zigbee sensor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RemoteDevice {
    system: RemoteSystem,
    pub state_topic: String,
    /// Where else a Tasmota tells this state.
    other_state_topics: Vec<String>,
    /// The path into a JSON state, with dots between its parts. Empty for a plain one.
    state_key: String,
    command_topic: String,
    availability_topic: Option<String>,
    /// What the device says there when it is online, if that is none of the usual words.
    online_word: Option<String>,
    /// Where Zigbee2MQTT says whether it runs. When it dies, its last will goes only there, and not to its devices'
    /// topics.
    bridge_topic: Option<String>,
    /// A Tasmota's relay, counted from 1.
    relay: Option<u8>,
    /// The payloads for on and for off.
    words: [String; 2],
    /// How long a sensor's or an input's value stays good.
    pub max_age: Option<Duration>,
    /// Only a sensor has one.
    scale: Option<Scale>,
    /// An output's keys as JSON, from which [`Self::recall`] finds it again after the config has lost it.
    pub record: String,
}

impl RemoteDevice {
    /// The device's own availability topic, and its bridge's. It is in reach unless one of them says that it is
    /// offline.
    pub fn availability_topics(&self) -> [Option<&str>; 2] {
        [
            self.availability_topic.as_deref(),
            self.bridge_topic.as_deref(),
        ]
    }

    pub fn has_bridge(&self) -> bool {
        self.bridge_topic.is_some()
    }

    pub fn state_topics(&self) -> impl Iterator<Item = &str> {
        [&self.state_topic]
            .into_iter()
            .chain(&self.other_state_topics)
            .map(String::as_str)
    }

    /// Text that is the same for all the devices that command the same relay or lamp.
    pub fn address(&self) -> String {
        match self.relay {
            Some(relay) => format!("mqtt {}", self.command_beside(&format!("POWER{relay}"))),
            None => format!("mqtt {} {}", self.command_topic, self.state_key),
        }
    }

    /// Whether both switch the same thing. On a topic that takes several commands, their words tell them apart.
    pub fn is_same_output(&self, other: &Self) -> bool {
        match self.relay {
            Some(_) => {
                self.relay == other.relay
                    && folder(&self.command_topic) == folder(&other.command_topic)
            }
            None => {
                (&self.command_topic, &self.state_key, &self.words)
                    == (&other.command_topic, &other.state_key, &other.words)
            }
        }
    }

    /// Its state topic and key, which tell its value from those of other devices on the topic.
    pub fn source(&self) -> String {
        format!("{} {}", self.state_topic, self.state_key)
    }

    /// Whether it answers every command, so that a retained state is never the answer.
    pub fn answers_commands(&self) -> bool {
        matches!(self.system, RemoteSystem::Tasmota | RemoteSystem::Zigbee)
    }

    /// For a Zigbee light, the key of its on and off: `state_l2` beside `brightness_l2`.
    fn dimmer_switch(&self) -> Option<String> {
        let channel = self
            .state_key
            .strip_prefix("brightness")
            .filter(|_| self.system == RemoteSystem::Zigbee)?;
        (channel.is_empty() || channel.starts_with('_')).then(|| format!("state{channel}"))
    }

    /// The topic of another of a Tasmota's commands.
    fn command_beside(&self, name: &str) -> String {
        beside(&self.command_topic, name)
    }
}

/// `topic` with `name` as its last level.
fn beside(topic: &str, name: &str) -> String {
    format!("{}/{name}", folder(topic))
}

/// `topic` without its last level.
fn folder(topic: &str) -> &str {
    topic.rsplit_once('/').map_or("", |(start, _)| start)
}

/// What the usual words for on and off mean.
fn on_off_meaning(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "on" | "true" | "1" => Some(true),
        "off" | "false" | "0" => Some(false),
        _ => None,
    }
}
