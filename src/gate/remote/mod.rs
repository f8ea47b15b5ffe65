//! Devices on MQTT topics. Others can switch them too, so here the gate follows what they report, and commands only
//! what it is asked to or what a limit demands. A timer runs on through an outage, and its end is sent until it is
//! confirmed.

mod hearing;
mod orphans;

use std::time::Duration;

use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::sync::{lock, wait_while};
use crate::devices::{Device, DeviceFault, Refusal};
use crate::events::{AlertCause, DeviceNews, Event};
use crate::gate::Gate;
use crate::gate::state::{DeviceRecord, GateState, RETRY};
use crate::hardware::RemoteDevice;
use crate::hardware::remote::RemoteMessage;

/// How long a device has to report the state that it was told to take, or to answer a question.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// How often a run that is too long for the device's own timer is told that timer again.
const RENEWAL: Duration = Duration::from_secs(600);
/// An output with `only_while` must not run on where nobody watches its guard. Its timer is this long at most, and is
/// renewed three times as often.
const LEASE: Duration = Duration::from_secs(60);

/// A message that the broker has delivered.
#[derive(Clone, Copy)]
struct TopicMessage<'a> {
    topic: &'a str,
    payload: &'a str,
    /// The broker had kept it.
    retained: bool,
}

impl Gate {
    /// The topics that must be subscribed to.
    pub fn topics(&self) -> Vec<String> {
        self.topics_where(&|_| true)
    }

    /// The topics of the devices that have no value. The broker may have retained one for them.
    pub fn silent_topics(&self) -> Vec<String> {
        self.topics_where(&|has_value| !has_value)
    }

    /// The topics of the devices for which `is_wanted(has_value)` holds. Availability topics come first, so that a
    /// device is known to be offline before its retained state arrives.
    fn topics_where(&self, is_wanted: &dyn Fn(bool) -> bool) -> Vec<String> {
        let state = lock(&self.state);
        let wiring = self.wiring();
        let mut topics = Vec::new();
        let has_value = |device: &Device| {
            state
                .records
                .get(device.index)
                .is_some_and(|record| record.sample.is_some())
        };
        let configured = wiring
            .remotes()
            .filter(|(device, _)| is_wanted(has_value(device)))
            .map(|(_, remote)| remote);
        for remote in configured.chain(state.orphans.iter().map(|orphan| &orphan.remote)) {
            topics.extend(
                remote
                    .availability_topics()
                    .into_iter()
                    .flatten()
                    .map(|topic| (0, topic)),
            );
            topics.extend(remote.state_topics().map(|topic| (1, topic)));
        }
        topics.sort();
        topics.dedup();
        topics.into_iter().map(|(_, topic)| topic.into()).collect()
    }

    /// Takes the news that the broker has accepted our subscriptions, or that it is lost.
    pub fn hear_broker(&self, is_up: bool) {
        self.update(|state, now| {
            state.broker_is_up = is_up;
            for orphan in &mut state.orphans {
                orphan.due = now;
            }
            self.command_orphans(state, now);
            for (device, remote) in self.wiring().remotes() {
                if is_up {
                    self.resynchronise(state, device, remote, now);
                } else {
                    state.edit(device, |record| record.remote_state.offline = [false; 2]);
                    self.lose_remote(state, device, DeviceFault::NoBroker, now);
                }
            }
        });
    }

    /// Asks the devices that have no value yet for one. Call it once the topics that a reload has added are subscribed
    /// to.
    pub fn greet_silent_devices(&self) {
        self.update(|state, now| {
            for (device, remote) in self.wiring().remotes() {
                let is_awaited = |record: &DeviceRecord| {
                    record.sample.is_none() && record.remote_state.overdue.is_none_or(|at| at > now)
                };
                if state.records.get(device.index).is_some_and(is_awaited) {
                    self.resynchronise(state, device, remote, now);
                }
            }
        });
    }

    /// Asks a device that is new, or may be in reach again, for its state. If it is still owed its safe state, that is
    /// sent instead.
    pub(super) fn resynchronise(
        &self,
        state: &mut GateState,
        device: &Device,
        remote: &RemoteDevice,
        now: Moment,
    ) {
        let Some(record) = state
            .records
            .get(device.index)
            .filter(|record| !record.remote_state.is_offline())
        else {
            return;
        };
        let is_owed = record
            .remote_state
            .expected
            .is_some_and(|(level, _)| level == device.safe);
        if record.sample.is_none() {
            let was_heard = record.remote_state.last.is_some();
            state.edit(device, |record| {
                record.remote_state.overdue = remote.max_age.map(|age| now + age)
            });
            let cause = match (state.broker_is_up, was_heard) {
                (false, _) => DeviceFault::NoBroker,
                (true, false) => DeviceFault::Reported(remote.silence(device)),
                (true, true) => DeviceFault::Reported(format!(
                    "nothing has come on {} since it was out of reach; wait for its next report",
                    remote.state_topic
                )),
            };
            self.lose_remote(state, device, cause, now);
        }
        if is_owed {
            self.command(state, device, remote, device.safe, now);
        } else {
            for query in remote.queries(device) {
                self.publish(state, Some(query));
            }
        }
    }

    fn publish(&self, state: &GateState, message: Option<RemoteMessage>) {
        if let Some((topic, payload)) = message.filter(|_| state.broker_is_up) {
            self.bus.emit(Event::Publish { topic, payload });
        }
    }

    /// Makes the device unknown, with no alert.
    fn lose_remote(&self, state: &mut GateState, device: &Device, cause: DeviceFault, now: Moment) {
        state.edit(device, |record| {
            record.sample = None;
            record.absence = Some(cause);
            record.remote_state.expires = None;
            record.remote_state.expiry_cause = None;
        });
        state.ledger.follow_remote(device, None, now);
        self.report_value_and_feedback(state, device, now);
    }

    /// Makes the device unknown, with an alert if it had a value.
    fn fail_remote(&self, state: &mut GateState, device: &Device, cause: String, now: Moment) {
        if state.reading(device, now).value.is_some() {
            self.alert(
                AlertCause::Hardware,
                device,
                DeviceNews::Unknown(cause.clone()),
            );
        }
        state.edit(device, |record| record.remote_state.overdue = Some(now));
        self.lose_remote(state, device, DeviceFault::Reported(cause), now);
    }

    /// Makes the device unknown because its value has run out.
    fn expire(&self, state: &mut GateState, device: &Device, remote: &RemoteDevice, now: Moment) {
        let expiry_cause = state
            .records
            .get_mut(device.index)
            .and_then(|record| record.remote_state.expiry_cause.take());
        let topic = &remote.state_topic;
        let age = show(remote.max_age.unwrap_or_default());
        let cause = expiry_cause
            .unwrap_or_else(|| format!("nothing new has come on {topic} for {age} (max_age)"));
        self.save_ages(state);
        self.fail_remote(state, device, cause, now);
    }

    /// Has the sensors' last messages saved with the next write of the state.
    pub(super) fn save_ages(&self, state: &mut GateState) {
        state
            .ages
            .save(&mut self.wiring().remotes().map(|(_, remote)| remote));
    }

    /// Asks those of `sensors` that can be asked for their values, with one message to each host.
    pub(super) fn ask_remotes(&self, state: &GateState, sensors: &[&Device]) {
        let wiring = self.wiring();
        let mut questions: Vec<RemoteMessage> = sensors
            .iter()
            .filter_map(|it| wiring.remote(it)?.question(it))
            .collect();
        questions.sort();
        questions.dedup();
        for question in questions {
            self.publish(state, Some(question));
        }
    }

    /// Carries out an [`Effect::Drive`](crate::devices::Effect).
    pub(super) fn command(
        &self,
        state: &mut GateState,
        device: &Device,
        remote: &RemoteDevice,
        level: u8,
        now: Moment,
    ) {
        let Some(record) = state.records.get_mut(device.index) else {
            return;
        };
        let remote_state = &mut record.remote_state;
        // Pinward's own end is no reason to switch what somebody else has switched on.
        if !remote_state.is_ours && state.ledger.is_closed() {
            return;
        }
        let is_there = remote_state.is_confirmed()
            && record
                .sample
                .is_some_and(|(value, _)| value.level() == level);
        let ends_in = state.ledger.safe_in(device, now);
        let end = ends_in
            .filter(|_| level != device.safe)
            .map(|span| now + span);
        // A reload drives each output to the level that it already has, with no cause. That is sent only if it moves
        // the end of a run that we began.
        if is_there
            && level != device.safe
            && state.cause.is_none()
            && (!remote_state.is_ours || end == remote_state.sent_end)
        {
            return;
        }
        if is_there || level != device.safe {
            record.fault = None;
        }
        remote_state.expected = (!is_there).then_some((level, now + ANSWER_TIMEOUT));
        remote_state.is_ours = level != device.safe || remote_state.is_ours && !is_there;
        remote_state.sent_end = end;
        self.publish(state, Some(remote.command(device, level, ends_in)));
        self.send_timer(state, device, remote, level, now);
    }

    /// Has the device end the run by itself, should Pinward die. If the run has no end, it cancels an earlier timer.
    fn send_timer(
        &self,
        state: &mut GateState,
        device: &Device,
        remote: &RemoteDevice,
        level: u8,
        now: Moment,
    ) {
        let Some(DeviceRecord { remote_state, .. }) = state.records.get_mut(device.index) else {
            return;
        };
        let ends_in = remote_state.sent_end.map(|end| end.since(now));
        let is_leased = device.guards.only_while.is_some()
            && level != device.safe
            && ends_in.is_none_or(|it| it > LEASE);
        let reported_value = if is_leased { Some(LEASE) } else { ends_in };
        let timer = remote
            .timer(device, level, reported_value)
            .filter(|_| reported_value.is_some() || remote_state.has_timer);
        remote_state.has_timer = timer.is_some();
        let is_cut_short =
            remote_state.has_timer && (is_leased || ends_in > Some(remote.longest_timer()));
        remote_state.renewal =
            is_cut_short.then_some(now + if is_leased { LEASE / 3 } else { RENEWAL });
        self.publish(state, timer);
    }

    /// Deals with the values that have run out, and the commands that were not confirmed in time.
    pub(super) fn check_remotes(&self, state: &mut GateState, now: Moment) {
        self.command_orphans(state, now);
        for (device, remote) in self.wiring().remotes() {
            let Some(record) = state.records.get_mut(device.index) else {
                continue;
            };
            if record
                .remote_state
                .expected
                .is_some_and(|(_, due)| due <= now)
            {
                let fault = DeviceFault::NotConfirmedOn(remote.state_topic.clone());
                if record.fault.replace(fault.clone()).is_none() && record.absence.is_none() {
                    self.alert(AlertCause::Hardware, device, DeviceNews::Faulty(fault));
                }
                // An order that failed is taken back: it might arrive late, and nobody would expect it then.
                state.ledger.make_one_safe(device, now);
                self.carry_out(state, now);
                // Asked again for as long as it is in doubt; a state that it already has may not be repeated.
                state.edit(device, |record| {
                    let is_safe = record
                        .sample
                        .is_some_and(|(value, _)| value.level() == device.safe);
                    record.remote_state.expected = (!is_safe).then_some((device.safe, now + RETRY));
                });
            } else if record.remote_state.expires.is_some_and(|end| end <= now) {
                self.expire(state, device, remote, now);
            } else if record.remote_state.renewal.is_some_and(|due| due <= now) {
                // The timer also switches on, so it is told only to a device that is known to be running. One
                // that is unknown is told it when it reports again.
                record.remote_state.renewal = None;
                if let Some(level) = record
                    .sample
                    .map(|(value, _)| value.level())
                    .filter(|&it| it != device.safe)
                {
                    self.send_timer(state, device, remote, level, now);
                }
            }
        }
    }

    /// Waits until the output has reported the state that it was told to take.
    pub(super) fn confirm_remote(&self, device: &Device) -> Result<(), Refusal> {
        let waits = |state: &mut GateState| {
            state.fault(device).is_none()
                && state
                    .records
                    .get(device.index)
                    .is_some_and(|record| !record.remote_state.is_confirmed())
        };
        let state = wait_while(
            &self.changed,
            lock(&self.state),
            Some(2 * ANSWER_TIMEOUT),
            waits,
        );
        state.check(device)
    }
}
