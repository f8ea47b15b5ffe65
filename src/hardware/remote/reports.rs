//! What the messages of a device on MQTT mean.

use std::time::Duration;

use serde_json::Value as Json;

use super::switch_mode::SwitchSetup;
use super::{BRIGHTEST, RemoteDevice, RemoteMessage, RemoteSystem, json, on_off_meaning};
use crate::base::clock::Moment;
use crate::base::text::{json_text, quoted};
use crate::devices::{Device, FULL, Value, Values};
use crate::hardware::sensors::{SampleFilter, Unit};

/// What one message says of one device.
#[derive(Debug, PartialEq)]
pub enum RemoteReport {
    Value(Value),
    /// It has no value now, for this cause.
    Fault(String),
    /// It has no value until somebody changes the device's own settings.
    Misconfigured(String),
    /// The message lacks the key, which is ordinary when several devices share a topic.
    Missing(String),
    /// The message lacks the key, and the device has been asked for all its values. This is the fault if no answer
    /// comes promptly.
    Doubt(String),
    Nothing,
}

/// What is remembered from a device's earlier messages, to make sense of the next.
#[derive(Clone, Default)]
pub struct RemoteHistory {
    filter: SampleFilter,
    switch: SwitchSetup,
    /// A question for the device that the last message has raised. The caller takes it and sends it.
    pub query: Option<RemoteMessage>,
}

impl RemoteDevice {
    /// Reads a message on one of [`Self::state_topics`].
    pub fn hear(
        &self,
        device: &Device,
        topic: &str,
        payload: &str,
        history: &mut RemoteHistory,
        now: Moment,
    ) -> RemoteReport {
        let is_result = topic != self.state_topic && topic.ends_with("/RESULT");
        if self.state_key.is_empty() {
            // A Tasmota also tells of its relays in JSON: on RESULT, or with SetOption4 on the relay's own topic.
            let object =
                json::parse(payload).filter(|json| json.is_object() && self.relay.is_some());
            return match object {
                Some(object) => match self.power_names().iter().find_map(|name| object.get(name)) {
                    Some(state) => self.value_in(device, state, &object, history, now),
                    None => RemoteReport::Nothing,
                },
                None if is_result => RemoteReport::Nothing,
                None => self.value_in(device, &payload.into(), &Json::Null, history, now),
            };
        }
        let Some(mut whole) =
            json::parse(payload).filter(|json| json.is_object() || json.is_array())
        else {
            let cause = format!(
                "{topic} says {}, which is no JSON; check state_key and the topic",
                quoted(payload)
            );
            return if is_result {
                RemoteReport::Nothing
            } else {
                RemoteReport::Fault(cause)
            };
        };
        if is_result {
            history.query = history.switch.hear(self, &whole);
        }
        if let Some(cause) = history.switch.lateness(self) {
            return RemoteReport::Misconfigured(cause);
        }
        if is_result {
            let Some(action) = whole[&self.state_key].get("Action") else {
                return RemoteReport::Nothing;
            };
            let state = self.on_or_off(&json_text(action));
            // TOGGLE does not say which way.
            history.query = state.is_none().then(|| self.sensor_query());
            return state.map_or(RemoteReport::Nothing, RemoteReport::Value);
        }
        if topic != self.state_topic {
            whole = whole
                .get_mut("StatusSNS")
                .map(Json::take)
                .unwrap_or_default();
        }
        // A light keeps its brightness while it is off.
        if device.kind.is_percent()
            && self
                .dimmer_switch()
                .is_some_and(|switch| whole[switch] == "OFF")
        {
            return RemoteReport::Value(Value::Number(0.0));
        }
        match json::find(&whole, &self.state_key) {
            Some(found) => self.value_in(device, found, &whole, history, now),
            None => self.missing(device, topic, &whole, history),
        }
    }

    fn missing(
        &self,
        device: &Device,
        topic: &str,
        whole: &Json,
        history: &mut RemoteHistory,
    ) -> RemoteReport {
        let (key, present) = (quoted(&self.state_key), json::paths(whole));
        let cause = format!(
            "{} has no {key}, but {present}; check state_key and the sensor",
            self.state_topic
        );
        if !self.is_in_sensor_message(device) {
            return RemoteReport::Missing(cause);
        }
        // A Tasmota lists all its sensors, and leaves out a probe that has failed. But a few drivers, like a plug's
        // meter, also report by themselves.
        let entries = whole
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "Time")
            .count();
        if entries == 1 && topic == self.state_topic {
            history.query = Some(self.sensor_query());
            return RemoteReport::Doubt(cause);
        }
        RemoteReport::Fault(cause)
    }

    /// The value that was `found` in the message `whole`.
    fn value_in(
        &self,
        device: &Device,
        found: &Json,
        whole: &Json,
        history: &mut RemoteHistory,
        now: Moment,
    ) -> RemoteReport {
        let (topic, text) = (&self.state_topic, json_text(found));
        let word = text.trim().trim_end_matches('\0');
        if found.is_object() || found.is_array() {
            let (key, inner) = (quoted(&self.state_key), json::paths(found));
            return RemoteReport::Fault(format!(
                "{key} on {topic} holds several values; add one of {inner} to state_key"
            ));
        }
        let number = word.parse::<f64>().ok().filter(|number| number.is_finite());
        let value = match (device.kind.values, number, &self.scale) {
            (Values::Measured, Some(number), Some(scale)) => {
                let (max_age, unit) = (
                    self.max_age.unwrap_or(Duration::MAX),
                    self.stated_unit(device, whole),
                );
                let value = history
                    .filter
                    .accept_message(scale, max_age, number, unit, now);
                return value
                    .map(Value::Number)
                    .map_or_else(RemoteReport::Fault, RemoteReport::Value);
            }
            (Values::Percent, Some(number), _) if self.dimmer_switch().is_some() => Some(
                Value::Number((number * 100.0 / BRIGHTEST).round().clamp(1.0, 100.0)),
            ),
            (Values::Percent, Some(number), _) if (0.0..=FULL.into()).contains(&number.round()) => {
                Some(Value::Number(number.round()))
            }
            (Values::OnOff, ..) => self.on_or_off(word),
            _ => None,
        };
        let remedy = match device.kind.values {
            _ if word.starts_with('{') => "name its value with state_key",
            Values::OnOff => "check the device, or set payload_on and payload_off",
            _ => "check the device",
        };
        value.map_or_else(
            || RemoteReport::Fault(format!("{topic} says {}; {remedy}", quoted(word))),
            RemoteReport::Value,
        )
    }

    /// The config's words come first. If they swap one pair of the usual words, they swap them all.
    fn on_or_off(&self, word: &str) -> Option<Value> {
        let [on, off] = &self.words;
        let is_on = match word {
            _ if word.eq_ignore_ascii_case(on) => true,
            _ if word.eq_ignore_ascii_case(off) => false,
            _ => {
                on_off_meaning(word)?
                    != (on_off_meaning(on) == Some(false) || on_off_meaning(off) == Some(true))
            }
        };
        Some(if is_on { Value::On } else { Value::Off })
    }

    /// The unit that a Tasmota's message gives for this sensor.
    fn stated_unit(&self, device: &Device, whole: &Json) -> Unit {
        let (measure, own) = (self.measure(), Unit::named(&device.unit));
        let is_about = |unit: Unit, words: &[&str]| match own {
            Unit::UNKNOWN => words.iter().any(|word| measure.contains(word)),
            _ => own.converts_to(unit),
        };
        let key = if is_about(Unit::CELSIUS, &["temp", "dewpoint", "heatindex"]) {
            "TempUnit"
        } else if is_about(Unit::HECTOPASCAL, &["pressure"]) && measure.contains("pressure") {
            "PressureUnit"
        } else {
            return Unit::UNKNOWN;
        };
        whole[key].as_str().map_or(Unit::UNKNOWN, Unit::named)
    }

    /// Reads a message on one of [`Self::availability_topics`], which is a word or JSON. A payload that is not
    /// recognised counts as offline.
    pub fn says_online(&self, payload: &str) -> bool {
        let json = json::parse(payload).unwrap_or_default();
        let field = ["state", "status", "online", "available", "availability"]
            .iter()
            .find_map(|name| json.get(name));
        let word = json_text(field.unwrap_or(&json)).to_lowercase();
        let is_own = self
            .online_word
            .as_ref()
            .is_some_and(|own| own.eq_ignore_ascii_case(&word) || own == payload.trim());
        is_own
            || on_off_meaning(&word) == Some(true)
            || ["online", "available", "connected", "ready", "alive", "up"].contains(&&*word)
    }

    /// The problem to show when `topic` has said `payload`, which is not online.
    pub fn offline(topic: &str, payload: &str) -> String {
        let is_plain =
            on_off_meaning(payload.trim()).is_some() || payload.to_lowercase().contains("offline");
        let remedy = if is_plain {
            ""
        } else {
            "; if that means online, give it as payload_available"
        };
        format!(
            "it is offline, since {topic} says {}{remedy}",
            quoted(payload)
        )
    }

    /// When Zigbee2MQTT last heard the device, in Unix time, if it is set to say so.
    pub fn last_seen(payload: &str) -> Option<i64> {
        match json::parse(payload)?.get("last_seen")? {
            Json::String(text) => text
                .parse::<jiff::Timestamp>()
                .ok()
                .map(jiff::Timestamp::as_second),
            milliseconds => Some(milliseconds.as_i64()? / 1000),
        }
    }

    /// The problem to show until its first message has come.
    pub fn silence(&self, device: &Device) -> String {
        let also = match device.kind {
            kind if kind.is_watched() && self.system == RemoteSystem::Tasmota => {
                ", and that its SwitchMode is 15 or 16"
            }
            kind if kind.is_output() && !self.answers_commands() => ", and that it is retained",
            _ => "",
        };
        format!(
            "nothing has come on {} yet; check the topic{also}",
            self.state_topic
        )
    }
}
