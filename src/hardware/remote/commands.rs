//! What is sent to a device on MQTT.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{BRIGHTEST, RemoteDevice, RemoteSystem, on_off_meaning};
use crate::base::duration;
use crate::devices::Device;
use crate::devices::Values;

/// A message to publish: its topic and its payload.
pub type RemoteMessage = (String, String);

/// Zigbee counts a run in 16 bits of tenths of a second. All ones means no end.
const ZIGBEE_ENDLESS: f64 = 6553.5;
const ZIGBEE_LONGEST: Duration = Duration::from_secs(6000);
/// Tasmota counts it in 31 bits of milliseconds.
const TASMOTA_LONGEST: Duration = Duration::from_secs(20 * 24 * 3600);

impl RemoteDevice {
    /// The message that sets `level`. Another Pinward is told `ends_in` too, and then ends the run by itself.
    pub fn command(&self, device: &Device, level: u8, ends_in: Option<Duration>) -> RemoteMessage {
        let word = self.word_for(level);
        let payload = match (self.system, device.kind.values, self.dimmer_switch()) {
            (RemoteSystem::Pinward, ..) => {
                json!({"value": device.value_at(level).to_json(), "for": ends_in.map(duration::to_json)}).to_string()
            }
            (RemoteSystem::Zigbee, Values::Percent, Some(switch)) if level > 0 => {
                let brightness = (f64::from(level) * BRIGHTEST / 100.0).round() as u8;
                json!({switch: word, &self.state_key: brightness}).to_string()
            }
            (RemoteSystem::Zigbee, Values::Percent, Some(switch)) => json!({switch: word}).to_string(),
            (RemoteSystem::Zigbee, Values::Percent, None) => self.under_key(level.into()),
            // Some of its switches, like a child lock or an alarm, take only a JSON boolean.
            (RemoteSystem::Zigbee, ..) => self.under_key(word.parse::<bool>().map_or(word.into(), Json::from)),
            (_, Values::Percent, _) => level.to_string(),
            _ => word.into(),
        };
        (self.command_topic.clone(), payload)
    }

    /// The message that has the device end a run at `level` by itself, should Pinward die. With no `ends_in`, the one
    /// that cancels that.
    ///
    /// It follows the command and does not replace it, since not every firmware knows it.
    pub fn timer(
        &self,
        device: &Device,
        level: u8,
        ends_in: Option<Duration>,
    ) -> Option<RemoteMessage> {
        // A hundredth longer, so that a clock that runs fast does not end the run before Pinward does.
        let whole = |span: Duration| {
            span.min(self.longest_timer())
                .as_millis()
                .div_ceil(1000)
                .max(1) as u64
        };
        let (seconds, word) = (
            ends_in.map(whole).map(|seconds| seconds + seconds / 100),
            self.word_for(level),
        );
        if let Some(relay) = self.relay {
            let payload = match seconds {
                Some(seconds) if on_off_meaning(word) == Some(true) => format!("{seconds}000"),
                Some(seconds) => format!("{seconds}000,{word}"),
                None => String::new(),
            };
            return Some((self.command_beside(&format!("TimedPower{relay}")), payload));
        }
        // Zigbee's timer can only switch off, and any OFF cancels it.
        if self.system != RemoteSystem::Zigbee || level == 0 || device.safe != 0 || word != "ON" {
            return None;
        }
        let switch = self.dimmer_switch().unwrap_or(self.state_key.clone());
        let on_time = seconds.map_or(ZIGBEE_ENDLESS.into(), Json::from);
        let is_on_off = switch.starts_with("state");
        is_on_off.then(|| {
            (
                self.command_topic.clone(),
                json!({switch: word, "on_time": on_time}).to_string(),
            )
        })
    }

    /// The longest run that the device's own timer can count. A longer run has its timer sent again while it lasts.
    pub fn longest_timer(&self) -> Duration {
        if self.system == RemoteSystem::Zigbee {
            ZIGBEE_LONGEST
        } else {
            TASMOTA_LONGEST
        }
    }

    /// The messages that make the device report its state. None of them changes anything.
    pub fn queries(&self, device: &Device) -> Vec<RemoteMessage> {
        match self.system {
            RemoteSystem::Tasmota if device.kind.is_output() => {
                vec![(self.command_topic.clone(), String::new())]
            }
            _ if self.is_in_sensor_message(device) => {
                let setup = if device.kind.is_watched() {
                    self.switch_queries()
                } else {
                    Vec::new()
                };
                setup.into_iter().chain([self.sensor_query()]).collect()
            }
            RemoteSystem::Zigbee if device.kind.is_output() => {
                let payload = match self.dimmer_switch() {
                    Some(switch) => json!({switch: "", &self.state_key: ""}).to_string(),
                    None => self.under_key("".into()),
                };
                vec![(format!("{}/get", self.state_topic), payload)]
            }
            _ => Vec::new(),
        }
    }

    /// The message that makes a sensor send its value now. By itself a Tasmota does so only every five minutes.
    pub fn question(&self, device: &Device) -> Option<RemoteMessage> {
        (device.kind.is_sampled() && self.is_in_sensor_message(device)).then(|| self.sensor_query())
    }

    /// Whether it is read from a Tasmota's `SENSOR` message, whose content can also be asked for.
    pub(super) fn is_in_sensor_message(&self, device: &Device) -> bool {
        // A Tasmota that bridges Zigbee passes on each device's messages as they come.
        !device.kind.is_output()
            && !self.other_state_topics.is_empty()
            && !self.state_key.starts_with("ZbReceived")
    }

    pub(super) fn sensor_query(&self) -> RemoteMessage {
        (self.command_beside("STATUS"), "10".into())
    }

    fn word_for(&self, level: u8) -> &str {
        let [on, off] = &self.words;
        if level > 0 { on } else { off }
    }

    /// A JSON payload with `value` at the state key's path.
    fn under_key(&self, value: Json) -> String {
        self.state_key
            .rsplit('.')
            .fold(value, |inner, part| json!({part: inner}))
            .to_string()
    }
}
