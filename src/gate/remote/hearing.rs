//! Following what devices on MQTT report: whether they are in reach, their values, and how old those are.

use std::time::Duration;

use super::{ANSWER_TIMEOUT, TopicMessage};
use crate::base::clock::{Moment, calendar_is_set, unix_time};
use crate::devices::{Device, DeviceFault, Value};
use crate::events::{AlertCause, DeviceNews};
use crate::gate::Gate;
use crate::gate::state::{DatedValue, DeviceRecord, GateState, RemoteState};
use crate::hardware::RemoteDevice;
use crate::hardware::remote::RemoteReport;

/// Zigbee2MQTT sends every device's cached state again within this long of its own start.
const AFTER_BRIDGE_START: [Duration; 2] = [Duration::ZERO, Duration::from_secs(60)];
/// It does so too, 30 s after Home Assistant's start.
const AFTER_HOME_ASSISTANT_START: [Duration; 2] =
    [Duration::from_secs(28), Duration::from_secs(45)];

impl RemoteState {
    /// Dates a `value` that the broker or a bridge has replayed. Returns when it was new, and whether it may be older
    /// than that.
    fn date_replay(
        &self,
        value: Value,
        message: TopicMessage,
        now: Moment,
    ) -> Option<(Moment, bool)> {
        let seen = RemoteDevice::last_seen(message.payload).filter(|_| calendar_is_set());
        match (
            seen.and_then(|seen| unix_time().saturating_sub(seen).try_into().ok()),
            self.last,
        ) {
            (Some(age), _) => Some((now - Duration::from_secs(age), false)),
            (None, Some(last)) if last.value == value => Some((last.at, last.is_age_unknown)),
            (None, _) => None,
        }
    }
}

impl Gate {
    /// Home Assistant has started, so Zigbee2MQTT will soon replay its cache. Those messages must not pass for new
    /// values.
    pub fn hear_home_assistant_start(&self) {
        self.update(|state, now| {
            for (device, _) in self
                .wiring()
                .remotes()
                .filter(|(_, remote)| remote.has_bridge())
            {
                let window = AFTER_HOME_ASSISTANT_START.map(|delay| now + delay);
                state.edit(device, |record| {
                    record.remote_state.cached_between = Some(window)
                });
            }
        });
    }

    /// Takes a message on one of [`Self::topics`]. It never blocks.
    pub fn hear_topic(&self, topic: &str, payload: &str, retained: bool) {
        let message = TopicMessage {
            topic,
            payload,
            retained,
        };
        self.update(|state, now| {
            self.hear_orphans(state, message, now);
            for (device, remote) in self.wiring().remotes() {
                if remote.state_topics().any(|known| known == topic) {
                    self.hear_state(state, device, remote, message, now);
                } else if remote.availability_topics().contains(&Some(topic)) {
                    self.hear_availability(state, device, remote, message, now);
                }
            }
        });
    }

    fn hear_availability(
        &self,
        state: &mut GateState,
        device: &Device,
        remote: &RemoteDevice,
        message: TopicMessage,
        now: Moment,
    ) {
        let TopicMessage {
            topic,
            payload,
            retained,
        } = message;
        let Some(DeviceRecord { remote_state, .. }) = state.records.get_mut(device.index) else {
            return;
        };
        let was_offline = remote_state.is_offline();
        let is_online = remote.says_online(payload);
        let is_bridge = remote.availability_topics()[1] == Some(topic);
        remote_state.offline[usize::from(is_bridge)] = !is_online;
        if is_bridge && is_online && !retained {
            remote_state.cached_between = Some(AFTER_BRIDGE_START.map(|delay| now + delay));
        }
        if !is_online {
            self.fail_remote(state, device, RemoteDevice::offline(topic, payload), now);
        } else if was_offline
            || !retained && device.kind.is_output() && state.fault(device).is_some()
        {
            self.resynchronise(state, device, remote, now);
        }
    }

    fn hear_state(
        &self,
        state: &mut GateState,
        device: &Device,
        remote: &RemoteDevice,
        message: TopicMessage,
        now: Moment,
    ) {
        let Some(DeviceRecord {
            remote_state,
            sample,
            absence,
            ..
        }) = state.records.get_mut(device.index)
        else {
            return;
        };
        let is_cached = remote_state
            .cached_between
            .take_if(|[from, _]| *from <= now)
            .is_some_and(|[_, until]| now <= until);
        let is_replay = message.retained || is_cached && !device.kind.is_output();
        let knows_better = sample.is_some() && !remote_state.retained
            || remote.answers_commands() && !remote_state.is_confirmed();
        if is_replay && remote_state.is_offline() || message.retained && knows_better {
            return;
        }
        let heard = remote.hear(
            device,
            message.topic,
            message.payload,
            &mut remote_state.memory,
            now,
        );
        let query = remote_state.memory.query.take();
        match heard {
            RemoteReport::Value(value) => {
                let (at, is_age_unknown) = if is_replay {
                    remote_state
                        .date_replay(value, message, now)
                        .or_else(|| state.ages.recall(remote, message.payload))
                        .unwrap_or((now, true))
                } else {
                    (now, false)
                };
                remote_state.last = Some(DatedValue {
                    value,
                    at,
                    is_age_unknown,
                });
                if remote.max_age.is_some() {
                    state.ages.note(remote, message.payload, at, is_age_unknown);
                }
                remote_state.offline = [false; 2];
                remote_state.retained = is_age_unknown;
                remote_state.expiry_cause = None;
                remote_state.expires = remote.max_age.map(|age| at + age);
                if remote_state.expires.is_some_and(|end| end <= now) {
                    self.expire(state, device, remote, now);
                } else {
                    self.observe(state, device, remote, (value, at), now);
                }
            }
            RemoteReport::Doubt(cause) if sample.is_some() => {
                remote_state.expires = remote_state
                    .expires
                    .into_iter()
                    .chain([now + ANSWER_TIMEOUT])
                    .min();
                remote_state.expiry_cause = Some(cause);
            }
            RemoteReport::Misconfigured(cause)
                if sample.is_none()
                    && !matches!(absence, Some(DeviceFault::Reported(known)) if *known == cause) =>
            {
                self.alert(
                    AlertCause::Hardware,
                    device,
                    DeviceNews::Unknown(cause.clone()),
                );
                self.fail_remote(state, device, cause, now);
            }
            RemoteReport::Fault(cause)
            | RemoteReport::Misconfigured(cause)
            | RemoteReport::Doubt(cause) => {
                self.fail_remote(state, device, cause, now);
            }
            RemoteReport::Missing(cause) if sample.is_none() => {
                *absence = Some(DeviceFault::Reported(cause))
            }
            RemoteReport::Missing(_) | RemoteReport::Nothing => {}
        }
        self.publish(state, query);
    }

    /// Takes a value that is to be believed. For an output it confirms our command, or shows that somebody else has
    /// switched it.
    fn observe(
        &self,
        state: &mut GateState,
        device: &Device,
        remote: &RemoteDevice,
        sample: (Value, Moment),
        now: Moment,
    ) {
        let Some(record) = state.records.get_mut(device.index) else {
            return;
        };
        let was_unknown = record.sample.replace(sample).is_none();
        record.absence = None;
        let level = sample.0.level();
        let is_answer = record
            .remote_state
            .expected
            .take_if(|(expected, _)| *expected == level)
            .is_some();
        // Any other state while we wait may be older than our command.
        if device.kind.is_output() && record.remote_state.is_confirmed() {
            let is_by_another = state.ledger.follow_remote(device, Some(level), now);
            record.fault = None;
            record.driven = level;
            record.remote_state.is_ours &= !is_by_another && level != device.safe;
            record.remote_state.has_timer &= !is_answer
                || record.remote_state.sent_end.is_some()
                || record.remote_state.renewal.is_some();
            // Somebody else's change has ended our run, so our timer must not end theirs.
            if is_by_another && std::mem::take(&mut record.remote_state.has_timer) {
                record.remote_state.sent_end = None;
                record.remote_state.renewal = None;
                self.publish(state, remote.timer(device, 0, None));
            } else if was_unknown
                && !is_answer
                && record.remote_state.is_ours
                && record.remote_state.has_timer
            {
                // It may have restarted, with its relay on again and its timer gone.
                self.send_timer(state, device, remote, level, now);
            }
        }
        self.report_value_and_feedback(state, device, now);
    }
}
