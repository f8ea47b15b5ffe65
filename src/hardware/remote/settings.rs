//! The keys of a device on MQTT. `docs/guides/mqtt-devices.md` describes them.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{RemoteDevice, RemoteSystem, beside};
use crate::base::text::{fits_topic, quoted, suggest};
use crate::config::{ConfigError, Document, Section};
use crate::devices::{Device, DeviceKey, DeviceKind, Devices};
use crate::hardware::sensors::{Scale, Unit};

pub const KEYS: [DeviceKey; 8] = [
    ("mqtt", |kind| kind.works_over_mqtt),
    ("state_topic", |kind| kind.works_over_mqtt),
    ("state_key", |kind| kind.works_over_mqtt),
    ("availability_topic", |kind| kind.works_over_mqtt),
    ("payload_available", |kind| kind.works_over_mqtt),
    ("command_topic", |kind| {
        kind.works_over_mqtt && kind.is_output()
    }),
    ("payload_on", |kind| {
        kind.works_over_mqtt && !kind.is_numeric()
    }),
    ("payload_off", |kind| {
        kind.works_over_mqtt && !kind.is_numeric()
    }),
];

/// Longer than sensors usually leave between reports.
const SENSOR_MAX_AGE: Duration = Duration::from_secs(2 * 3600);
/// After this much silence Zigbee2MQTT itself takes a battery device for gone, if it is set to watch them.
const ZIGBEE_INPUT_MAX_AGE: Duration = Duration::from_secs(25 * 3600);
const MOST_RELAYS: u8 = 32;

fn topic(word: &str) -> Result<String, String> {
    if word.is_empty() || word.len() > 256 || !fits_topic(word) {
        return Err(format!(
            "{} is not one topic; write it in full, with no + or #",
            quoted(word)
        ));
    }
    Ok(word.into())
}

fn tasmota(name: &str, kind: &DeviceKind) -> RemoteDevice {
    let relay_of = |last: &str| {
        last.parse()
            .ok()
            .filter(|relay| (1..=MOST_RELAYS).contains(relay))
    };
    let numbered = name
        .rsplit_once('/')
        .and_then(|(name, last)| Some((name, relay_of(last)?)));
    let (name, relay) = numbered.unwrap_or((name, 1));
    let power = if numbered.is_some() {
        format!("POWER{relay}")
    } else {
        "POWER".into()
    };
    let mut other_state_topics = Vec::new();
    if !kind.is_output() {
        other_state_topics.push(format!("stat/{name}/STATUS10"));
    }
    if kind.is_watched() {
        other_state_topics.push(format!("stat/{name}/RESULT"));
    }
    RemoteDevice {
        system: RemoteSystem::Tasmota,
        state_topic: if kind.is_toggle() {
            format!("stat/{name}/{power}")
        } else {
            format!("tele/{name}/SENSOR")
        },
        other_state_topics,
        command_topic: format!("cmnd/{name}/{power}"),
        availability_topic: Some(format!("tele/{name}/LWT")),
        ..RemoteDevice::default()
    }
}

fn preset(word: &str, kind: &DeviceKind) -> Result<RemoteDevice, String> {
    let systems = ["tasmota", "zigbee2mqtt", "pinward"];
    let (system, name) = word
        .split_once(':')
        .ok_or("write it like \"tasmota:plug\", \"zigbee2mqtt:lamp\" or \"pinward:coop/door\"")?;
    let name = topic(name.trim())?;
    let (system, state_topic, base, availability) = match system.trim().to_lowercase().as_str() {
        "tasmota" if kind.is_percent() => {
            return Err(
                "a Tasmota dimmer needs state_topic and command_topic in place of this".into(),
            );
        }
        "tasmota" => return Ok(tasmota(&name, kind)),
        "zigbee2mqtt" => {
            let base = format!("zigbee2mqtt/{name}");
            (
                RemoteSystem::Zigbee,
                base.clone(),
                base.clone(),
                format!("{base}/availability"),
            )
        }
        "pinward" => {
            let named = name
                .split_once('/')
                .filter(|(_, device)| !device.is_empty());
            let (node, device) =
                named.ok_or("name the node and its device, like \"pinward:coop/door\"")?;
            let base = format!("pinward/{node}/device/{device}");
            (
                RemoteSystem::Pinward,
                format!("{base}/state"),
                base,
                format!("pinward/{node}/status"),
            )
        }
        _ => {
            return Err(format!(
                "{} is not known; {}",
                quoted(system),
                suggest(system, &systems)
            ));
        }
    };
    let (command_topic, availability_topic) = (format!("{base}/set"), Some(availability));
    Ok(RemoteDevice {
        system,
        state_topic,
        command_topic,
        availability_topic,
        ..RemoteDevice::default()
    })
}

/// The relay that a Tasmota's topic like `cmnd/plug/POWER2` is for.
fn relay_in(topic: &str) -> Option<u8> {
    let last = topic.rsplit_once('/')?.1.to_uppercase();
    let number = last.strip_prefix("POWER")?;
    if number.is_empty() {
        Some(1)
    } else {
        number.parse().ok()
    }
}

impl RemoteDevice {
    /// `None` for a device that has none of [`KEYS`]. `wiring_keys` gives the keys of all kinds of connection, so that
    /// those for pins and drivers can be refused.
    pub fn read(
        device: &Device,
        keys: &Section,
        wiring_keys: &dyn Fn() -> Vec<DeviceKey>,
    ) -> Result<Option<Self>, ConfigError> {
        let is_ours = |key: &str| KEYS.iter().any(|(ours, _)| *ours == key);
        if !keys.keys().any(is_ours) {
            return Ok(None);
        }
        let wiring_keys = wiring_keys();
        let is_local = |key: &&str| {
            *key == "on_start"
                || *key == "active_low"
                || wiring_keys.iter().any(|(own, _)| own == key)
        };
        let is_shared = |key: &&str| is_ours(key) || *key == "max_age" || Scale::KEYS.contains(key);
        if let Some(key) = keys.keys().filter(is_local).find(|key| !is_shared(key)) {
            return Err(keys.error(key, "does not apply to a device on MQTT; remove it"));
        }
        let mut remote = keys
            .parsed("mqtt", |word| preset(word, device.kind))?
            .unwrap_or_default();
        let usual_topic = remote.state_topic.clone();
        remote.read_topics(device, keys)?;
        remote.read_key_and_words(device, keys)?;
        remote.complete_topics(device, &usual_topic);
        remote.max_age = keys.duration("max_age")?.or(match device.kind {
            // A Pinward tells only of changes, and its will says when it has gone.
            kind if kind.is_sampled() && remote.system != RemoteSystem::Pinward => {
                Some(SENSOR_MAX_AGE)
            }
            kind if kind.is_watched() && remote.bridge_topic.is_some() => {
                Some(ZIGBEE_INPUT_MAX_AGE)
            }
            _ => None,
        });
        if device.kind.is_sampled() {
            let scale = Scale::remote(keys, remote.native_unit(device, keys))?;
            remote.scale = Some(if remote.system == RemoteSystem::Pinward {
                scale.trusting()
            } else {
                scale
            });
        }
        if device.kind.is_output() {
            let mut record =
                json!({"kind": device.kind.name, "safe": device.value_at(device.safe).to_json()});
            for (key, _) in KEYS.iter().filter(|(key, _)| keys.has(key)) {
                record[key] = keys.word(key)?.into();
            }
            remote.record = json!({&device.id: record}).to_string();
        }
        Ok(Some(remote))
    }

    /// The output that has this [`Self::record`], without its limits.
    pub fn recall(record: &str) -> Option<(Device, Self)> {
        let document = Document::from_json("", &serde_json::from_str::<Json>(record).ok()?);
        let device = Devices::read(&document.root(), &KEYS)
            .ok()?
            .first()?
            .clone();
        let remote = Self::read(
            &device,
            &document.root().section(&device.id).ok()?,
            &Vec::new,
        )
        .ok()??;
        Some((device, remote))
    }

    fn read_topics(&mut self, device: &Device, keys: &Section) -> Result<(), ConfigError> {
        let required = |key, usual: &str| match keys.parsed(key, topic)? {
            None if usual.is_empty() => Err(keys.error(
                key,
                "is missing; add it, or a line like mqtt = \"tasmota:plug\"",
            )),
            name => Ok(name.unwrap_or(usual.into())),
        };
        self.state_topic = required("state_topic", &self.state_topic)?;
        if device.kind.is_output() {
            self.command_topic = required("command_topic", &self.command_topic)?;
        }
        if self.command_topic == self.state_topic {
            return Err(keys.error(
                "command_topic",
                "is the state topic too, so each command would confirm itself; use two",
            ));
        }
        self.availability_topic = keys
            .parsed("availability_topic", topic)?
            .or(self.availability_topic.take());
        self.online_word = keys.word("payload_available")?;
        Ok(())
    }

    fn read_key_and_words(&mut self, device: &Device, keys: &Section) -> Result<(), ConfigError> {
        self.state_key = match (keys.text("state_key")?.map(str::trim), self.system) {
            (Some(key), RemoteSystem::Zigbee)
                if device.kind.is_percent() && (key == "state" || key.starts_with("state_")) =>
            {
                key.replacen("state", "brightness", 1)
            }
            (Some(key), ..) => key.into(),
            (None, RemoteSystem::Zigbee) if device.kind.is_toggle() => "state".into(),
            (None, RemoteSystem::Zigbee) if device.kind.is_percent() => "brightness".into(),
            (None, RemoteSystem::Zigbee | RemoteSystem::Tasmota) if !device.kind.is_output() => {
                return Err(keys.error(
                    "state_key",
                    "is missing; name the value in its JSON, like \"temperature\" or \"AM2301.Humidity\"",
                ));
            }
            _ => String::new(),
        };
        // Zigbee2MQTT's contact is true when it is closed, and an input is on when it is open.
        let is_zigbee =
            self.system == RemoteSystem::Zigbee || self.state_topic.starts_with("zigbee2mqtt/");
        let is_contact = is_zigbee && self.state_key.split('_').next() == Some("contact");
        self.words = match (keys.word("payload_on")?, keys.word("payload_off")?) {
            (None, None) if is_contact => ["false".into(), "true".into()],
            (on, off) => [on.unwrap_or("ON".into()), off.unwrap_or("OFF".into())],
        };
        Ok(())
    }

    /// Adds the topics that follow from those in the config. `usual_topic` is the preset's for the state.
    fn complete_topics(&mut self, device: &Device, usual_topic: &str) {
        // Zigbee2MQTT's base topic can be changed, and then the config's state topic has another start.
        let name = usual_topic.strip_prefix("zigbee2mqtt");
        let base = name.and_then(|name| self.state_topic.strip_suffix(name));
        let base = base.or(self
            .state_topic
            .starts_with("zigbee2mqtt/")
            .then_some("zigbee2mqtt"));
        self.bridge_topic = base
            .map(|base| format!("{base}/bridge/state"))
            .filter(|topic| *topic != self.state_topic);
        if self.system != RemoteSystem::Tasmota {
            // A Tasmota whose topics are written out can be told its timer too.
            let is_tasmotas =
                self.command_topic.starts_with("cmnd/") && self.state_topic.starts_with("stat/");
            self.relay =
                relay_in(&self.command_topic).filter(|_| is_tasmotas && device.kind.is_toggle());
            return;
        }
        if device.kind.is_toggle() {
            self.relay = relay_in(&self.command_topic);
            if self.state_key.is_empty() && relay_in(&self.state_topic).is_some() {
                let names = self.power_names().into_iter().chain(["RESULT".into()]);
                let topics = names.map(|name| beside(&self.state_topic, &name));
                self.other_state_topics =
                    topics.filter(|topic| *topic != self.state_topic).collect();
            }
        } else if self.state_topic != usual_topic {
            // What is known of its SENSOR message need not hold for this one.
            self.other_state_topics.clear();
        }
    }

    /// What a Tasmota calls the relay. The first has a number only if there are several, or with `SetOption26`.
    pub(super) fn power_names(&self) -> Vec<String> {
        let unnumbered = (self.relay == Some(1)).then(|| "POWER".into());
        self.relay
            .map(|relay| format!("POWER{relay}"))
            .into_iter()
            .chain(unnumbered)
            .collect()
    }

    /// The last part of the key, like `temperature`.
    pub(super) fn measure(&self) -> String {
        let mut parts = self.state_key.rsplit(['.', '[', ']']);
        parts
            .find(|part| part.contains(char::is_alphabetic))
            .unwrap_or_default()
            .to_lowercase()
    }

    /// The unit that the sensor sends, as far as its system, its key or its class tells.
    fn native_unit(&self, device: &Device, keys: &Section) -> Unit {
        let (measure, is_zigbee) = (
            self.measure(),
            self.system == RemoteSystem::Zigbee || self.bridge_topic.is_some(),
        );
        let is_known = is_zigbee || self.system == RemoteSystem::Tasmota;
        let is_plainly =
            |name: &str| (measure == name || device.class == name) && !keys.has("calibration");
        match measure.as_str() {
            _ if is_zigbee
                && (measure.ends_with("temperature") || measure.starts_with("temperature_l")) =>
            {
                Unit::CELSIUS
            }
            // Some models send hPa and others kPa. None sends a height of mercury.
            "pressure" if is_zigbee && device.unit.to_lowercase().ends_with("hg") => {
                Unit::HECTOPASCAL
            }
            "humidity" if is_known => Unit::HUMIDITY,
            "power" if is_known => Unit::WATT,
            "current" if is_known => Unit::AMPERE,
            _ if is_plainly("temperature") && device.unit.is_empty() => Unit::CELSIUS,
            _ if is_plainly("humidity") && ["", "%"].contains(&device.unit.as_str()) => {
                Unit::HUMIDITY
            }
            _ => Unit::UNKNOWN,
        }
    }
}
