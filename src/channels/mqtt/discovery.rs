//! Telling Home Assistant, and the fleet, what this node has; and taking back what it no longer has.

use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::{MqttSettings, entities};
use crate::base::files;
use crate::base::sync::spawn;
use crate::channels::Services;
use crate::devices::{Behaviour, Device};

/// Home Assistant's ids have ASCII letters, digits, `_` and `-` alone. Other bytes are spelt out, so that two names
/// never become one.
fn slug(name: &str) -> String {
    let spell = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) => char::from(byte).to_string(),
        _ => format!("-{byte:02x}"),
    };
    name.bytes().map(spell).collect()
}

/// The last words of the device's retained topics.
fn retained_topics(device: &Device) -> &'static [&'static str] {
    match device.behaviour {
        Behaviour::Cover(_) => &["state", "guard", "action", "cover"],
        Behaviour::Climate(_) => &["state", "guard", "action"],
        _ if device.kind.is_output() => &["state", "guard"],
        _ => &["state"],
    }
}

pub struct Discovery {
    file: PathBuf,
    /// What was announced last, also by an earlier process: `{"topic", "platforms": {key: platform}, "states": [topic]}`.
    announced: Json,
}

impl Discovery {
    pub fn recall(services: &Services) -> Self {
        let file = services.home.file("mqtt-announced.json");
        let announced = files::read(&file)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            file,
            announced: announced.unwrap_or_default(),
        }
    }

    /// The retained messages that bring the broker up to date, with their whole topics, in order.
    pub fn messages(
        &mut self,
        settings: &MqttSettings,
        node: &str,
        inventory: &[Device],
    ) -> Vec<(String, String)> {
        let (prefix, id, version) = (
            format!("pinward/{node}/"),
            format!("pinward_{}", slug(node)),
            env!("CARGO_PKG_VERSION"),
        );
        let of_devices = format!("{prefix}device/");
        let entities = inventory.iter().flat_map(|device| {
            entities::of_device(device, inventory, &of_devices)
                .into_iter()
                .map(move |entity| (device, entity))
        });
        let devices = entities.map(|(device, entity)| {
            // With the platform in its key, a device that changes its class is one entity gone and another come.
            (
                format!(
                    "{}_{}",
                    entity["p"].as_str().unwrap_or_default(),
                    slug(&device.id)
                ),
                entity,
            )
        });
        let mut config = json!({
            "dev": {"ids": id, "name": node, "mf": "Pinward", "sw": version},
            "o": {"name": "Pinward", "sw": version},
            "avty_t": format!("{prefix}status"),
            "cmps": {},
        });
        let mut states = Vec::new();
        for device in inventory {
            for name in retained_topics(device) {
                states.push(format!("{of_devices}{}/{name}", device.id));
            }
        }
        let topic = settings
            .discovery_prefix
            .as_ref()
            .map(|start| format!("{start}/device/{id}/config"));
        let mut now = json!({"topic": topic, "platforms": {}, "states": states});
        for (key, mut entity) in
            devices.chain(entities::of_node(&prefix).map(|(key, entity)| (key.into(), entity)))
        {
            entity["uniq_id"] = format!("{id}_{key}").into();
            now["platforms"][&key] = entity["p"].clone();
            config["cmps"][key] = entity;
        }
        let mut messages = self.removals(&now, &config);
        messages.extend(topic.map(|topic| (topic, config.to_string())));
        let info =
            json!({"version": version, "groups": settings.groups, "devices": inventory.len()});
        messages.push((format!("{prefix}info"), info.to_string()));
        if self.announced != now {
            let (file, bytes) = (self.file.clone(), now.to_string());
            // If it is lost, the worst is an entity that has to be deleted by hand.
            let _ = spawn("announced", move || {
                drop(files::replace(&file, bytes.as_bytes()))
            });
            self.announced = now;
        }
        messages
    }

    fn removals(&self, now: &Json, config: &Json) -> Vec<(String, String)> {
        let before = &self.announced;
        let is_gone = |topic: &&Json| {
            now["states"]
                .as_array()
                .is_some_and(|states| !states.contains(topic))
        };
        let states = before["states"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_gone)
            .filter_map(Json::as_str);
        let mut messages: Vec<(String, String)> =
            states.map(|topic| (topic.into(), String::new())).collect();
        let Some(topic) = before["topic"].as_str() else {
            return messages;
        };
        // An empty message removes the whole device, and a component with only its platform removes that entity.
        let mut farewell = config.clone();
        for (key, platform) in before["platforms"].as_object().into_iter().flatten() {
            if now["platforms"].get(key).is_none() {
                farewell["cmps"][key] = json!({"p": platform});
            }
        }
        if now["topic"] != topic {
            messages.push((topic.into(), String::new()));
        } else if farewell != *config {
            messages.push((topic.into(), farewell.to_string()));
        }
        messages
    }
}
