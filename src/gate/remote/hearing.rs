//! Following what devices on MQTT report: whether they are in reach, their values, and how old those are.

use std::time::Duration;

use super::{Afar, Incoming, PATIENCE};
use crate::base::clock::{Moment, calendar_is_set, unix_time};
use crate::devices::{Device, DeviceFault, Value};
use crate::events::{AlertCause, DeviceNews};
use crate::gate::Gate;
use crate::gate::core::{Core, Watch};
use crate::hardware::RemoteDevice;
use crate::hardware::remote::RemoteReport;

/// Zigbee2MQTT sends every device's cached state again within this long of its own start.
const AFTER_BRIDGE_START: [Duration; 2] = [Duration::ZERO, Duration::from_secs(60)];
/// It does so too, 30 s after Home Assistant's start.
const AFTER_HOME_ASSISTANT_START: [Duration; 2] =
    [Duration::from_secs(28), Duration::from_secs(45)];

impl Afar {
    /// When a `value` that the broker or a bridge had kept was new, and whether that is only the latest that it can be.
    fn date_replay(&self, value: Value, message: Incoming, now: Moment) -> Option<(Moment, bool)> {
        let seen = RemoteDevice::last_seen(message.payload).filter(|_| calendar_is_set());
        match (
            seen.and_then(|seen| unix_time().saturating_sub(seen).try_into().ok()),
            self.last,
        ) {
            (Some(age), _) => Some((now - Duration::from_secs(age), false)),
            (None, Some((last, at, is_age_unknown))) if last == value => Some((at, is_age_unknown)),
            (None, _) => None,
        }
    }
}

impl Gate {
    pub fn hear_home_assistant_start(&self) {
        self.update(|core, now| {
            for (device, _) in self
                .wiring()
                .remotes()
                .filter(|(_, remote)| remote.has_bridge())
            {
                let window = AFTER_HOME_ASSISTANT_START.map(|delay| now + delay);
                core.edit(device, |watch| watch.afar.cached_between = Some(window));
            }
        });
    }

    /// A message on one of [`Self::topics`]. It never blocks.
    pub fn hear_topic(&self, topic: &str, payload: &str, retained: bool) {
        let message = Incoming {
            topic,
            payload,
            retained,
        };
        self.update(|core, now| {
            self.hear_debtors(core, message, now);
            for (device, remote) in self.wiring().remotes() {
                if remote.state_topics().any(|known| known == topic) {
                    self.hear_state(core, device, remote, message, now);
                } else if remote.availability_topics().contains(&Some(topic)) {
                    self.hear_availability(core, device, remote, message, now);
                }
            }
        });
    }

    fn hear_availability(
        &self,
        core: &mut Core,
        device: &Device,
        remote: &RemoteDevice,
        message: Incoming,
        now: Moment,
    ) {
        let Incoming {
            topic,
            payload,
            retained,
        } = message;
        let Some(Watch { afar, .. }) = core.watches.get_mut(device.index) else {
            return;
        };
        let (was_offline, is_online) = (afar.is_offline(), remote.says_online(payload));
        let is_bridge = remote.availability_topics()[1] == Some(topic);
        afar.offline[usize::from(is_bridge)] = !is_online;
        if is_bridge && is_online && !retained {
            afar.cached_between = Some(AFTER_BRIDGE_START.map(|delay| now + delay));
        }
        if !is_online {
            self.fail_remote(core, device, RemoteDevice::offline(topic, payload), now);
        } else if was_offline
            || !retained && device.kind.is_output() && core.fault(device).is_some()
        {
            self.greet(core, device, remote, now);
        }
    }

    fn hear_state(
        &self,
        core: &mut Core,
        device: &Device,
        remote: &RemoteDevice,
        message: Incoming,
        now: Moment,
    ) {
        let Some(Watch {
            afar,
            sample,
            absence,
            ..
        }) = core.watches.get_mut(device.index)
        else {
            return;
        };
        let is_cached = afar
            .cached_between
            .take_if(|[from, _]| *from <= now)
            .is_some_and(|[_, until]| now <= until);
        let is_replay = message.retained || is_cached && !device.kind.is_output();
        let knows_better =
            sample.is_some() && !afar.retained || remote.answers_commands() && !afar.is_confirmed();
        if is_replay && afar.is_offline() || message.retained && knows_better {
            return;
        }
        let heard = remote.hear(
            device,
            message.topic,
            message.payload,
            &mut afar.memory,
            now,
        );
        let query = afar.memory.query.take();
        match heard {
            RemoteReport::Value(value) => {
                let (at, is_age_unknown) = match is_replay {
                    true => afar
                        .date_replay(value, message, now)
                        .or_else(|| core.ages.recall(remote, message.payload))
                        .unwrap_or((now, true)),
                    false => (now, false),
                };
                afar.last = Some((value, at, is_age_unknown));
                if remote.max_age.is_some() {
                    core.ages.note(remote, message.payload, at, is_age_unknown);
                }
                (afar.offline, afar.retained, afar.doubt) = ([false; 2], is_age_unknown, None);
                afar.expires = remote.max_age.map(|age| at + age);
                match afar.expires.is_some_and(|end| end <= now) {
                    true => self.expire(core, device, remote, now),
                    false => self.observe(core, device, remote, (value, at), now),
                }
            }
            RemoteReport::Doubt(cause) if sample.is_some() => {
                afar.expires = afar.expires.into_iter().chain([now + PATIENCE]).min();
                afar.doubt = Some(cause);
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
                self.fail_remote(core, device, cause, now);
            }
            RemoteReport::Fault(cause)
            | RemoteReport::Misconfigured(cause)
            | RemoteReport::Doubt(cause) => {
                self.fail_remote(core, device, cause, now);
            }
            RemoteReport::Missing(cause) if sample.is_none() => {
                *absence = Some(DeviceFault::Reported(cause))
            }
            RemoteReport::Missing(_) | RemoteReport::Nothing => {}
        }
        self.publish(core, query);
    }

    fn observe(
        &self,
        core: &mut Core,
        device: &Device,
        remote: &RemoteDevice,
        sample: (Value, Moment),
        now: Moment,
    ) {
        let Some(watch) = core.watches.get_mut(device.index) else {
            return;
        };
        let was_unknown = watch.sample.replace(sample).is_none();
        watch.absence = None;
        let level = sample.0.level();
        let is_answer = watch
            .afar
            .expected
            .take_if(|(expected, _)| *expected == level)
            .is_some();
        // Any other state while we wait may be older than our command.
        if device.kind.is_output() && watch.afar.is_confirmed() {
            let is_by_another = core.ledger.follow_remote(device, Some(level), now);
            (watch.fault, watch.driven) = (None, level);
            watch.afar.ours &= !is_by_another && level != device.safe;
            watch.afar.has_timer &=
                !is_answer || watch.afar.told_end.is_some() || watch.afar.renewal.is_some();
            // Somebody else's change has ended our run, so our timer must not end theirs.
            if is_by_another && std::mem::take(&mut watch.afar.has_timer) {
                (watch.afar.told_end, watch.afar.renewal) = (None, None);
                self.publish(core, remote.timer(device, 0, None));
            } else if was_unknown && !is_answer && watch.afar.ours && watch.afar.has_timer {
                // It may have restarted, with its relay on again and its timer gone.
                self.tell_timer(core, device, remote, level, now);
            }
        }
        self.tell_with_followers(core, device, now);
    }
}
