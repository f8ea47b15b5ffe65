//! Devices on MQTT topics. Others can switch them too, so here the gate follows what they report, and commands only what
//! it is asked to or what a limit demands. A timer runs on through an outage, and its end is sent until it is confirmed.

mod ages;
mod debts;
mod hearing;

use std::time::Duration;

use super::Gate;
use super::core::{Core, Watch};
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::sync::{lock, wait_while};
use crate::devices::{Device, DeviceFault, Refusal, Value};
use crate::events::Event;
use crate::events::{AlertCause, DeviceNews};
use crate::hardware::RemoteDevice;
use crate::hardware::remote::{RemoteHistory, RemoteMessage};
pub use ages::Ages;
pub use debts::Debt;

/// For a device to report the state that it was told to take, or to answer a question.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(5);
/// How often a run that is too long for the device's own timer is told that timer again.
const RENEWAL: Duration = Duration::from_secs(600);
/// An output with `only_while` must not run on where nobody watches its guard. Its timer is this long at most, and is
/// renewed three times as often.
const LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Afar {
    /// The level that it has yet to report, and when we stop waiting.
    expected: Option<(u8, Moment)>,
    /// We sent it away from its safe state, and have not seen it return. This is kept across a restart.
    pub ours: bool,
    /// The end of the run that it was last told.
    told_end: Option<Moment>,
    /// A timer of ours may be running in the device.
    has_timer: bool,
    /// When to tell it that timer again.
    renewal: Option<Moment>,
    /// What each of its availability topics has said.
    offline: [bool; 2],
    /// The broker or a bridge had kept its value, so the age of that is unknown.
    pub retained: bool,
    /// Its last value, when that came, and whether it had been kept. It outlives an outage, so that the same value does
    /// not pass for a new one when it is sent again.
    last: Option<(Value, Moment, bool)>,
    /// Its first message between these two moments comes from Zigbee2MQTT's cache.
    cached_between: Option<[Moment; 2]>,
    /// When its value runs out.
    expires: Option<Moment>,
    /// Why it then does, if that is not `max_age`.
    doubt: Option<String>,
    /// From when its having no value is a fault, and no longer a wait for its first message.
    pub overdue: Option<Moment>,
    memory: RemoteHistory,
}

impl Afar {
    /// For an output that an earlier process left on, or that the emergency stop has yet to reach.
    pub fn owing(safe: u8, now: Moment) -> Self {
        Self {
            expected: Some((safe, now + RETRY)),
            ours: true,
            has_timer: true,
            ..Self::default()
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.expected
            .map(|(_, due)| due)
            .into_iter()
            .chain(self.expires)
            .chain(self.renewal)
            .min()
    }

    pub fn is_confirmed(&self) -> bool {
        self.expected.is_none()
    }

    /// We switched it on, or it was last seen running and has not confirmed our order to stop.
    fn is_owed(&self, device: &Device) -> bool {
        let was_running = self
            .last
            .is_some_and(|(value, ..)| value.level() != device.safe);
        self.ours || was_running && !self.is_confirmed()
    }

    fn is_offline(&self) -> bool {
        self.offline.contains(&true)
    }
}

#[derive(Clone, Copy)]
struct Incoming<'a> {
    topic: &'a str,
    payload: &'a str,
    /// The broker had kept it.
    retained: bool,
}

impl Gate {
    /// What the broker must send us.
    pub fn topics(&self) -> Vec<String> {
        self.topics_where(&|_| true)
    }

    /// Those of the devices that have no value, which the broker may have retained for them.
    pub fn silent_topics(&self) -> Vec<String> {
        self.topics_where(&|has_value| !has_value)
    }

    /// Availability comes first, so that a device is known to be offline before its retained state arrives.
    fn topics_where(&self, is_wanted: &dyn Fn(bool) -> bool) -> Vec<String> {
        let core = lock(&self.core);
        let (wiring, mut topics) = (self.wiring(), Vec::new());
        let has_value = |device: &Device| {
            core.watches
                .get(device.index)
                .is_some_and(|watch| watch.sample.is_some())
        };
        let configured = wiring
            .remotes()
            .filter(|(device, _)| is_wanted(has_value(device)))
            .map(|(_, remote)| remote);
        for remote in configured.chain(core.debts.iter().map(|debt| &debt.remote)) {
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

    /// The broker has taken our subscriptions, or is lost.
    pub fn hear_broker(&self, is_up: bool) {
        self.update(|core, now| {
            core.broker_is_up = is_up;
            core.debts.iter_mut().for_each(|debt| debt.due = now);
            self.collect_debts(core, now);
            for (device, remote) in self.wiring().remotes() {
                if is_up {
                    self.greet(core, device, remote, now);
                } else {
                    core.edit(device, |watch| watch.afar.offline = [false; 2]);
                    self.lose_remote(core, device, DeviceFault::NoBroker, now);
                }
            }
        });
    }

    /// The topics of devices that a reload has added are subscribed to, so their answers can now be heard.
    pub fn greet_silent_devices(&self) {
        self.update(|core, now| {
            for (device, remote) in self.wiring().remotes() {
                let is_awaited = |watch: &Watch| {
                    watch.sample.is_none() && watch.afar.overdue.is_none_or(|at| at > now)
                };
                if core.watches.get(device.index).is_some_and(is_awaited) {
                    self.greet(core, device, remote, now);
                }
            }
        });
    }

    /// A device that is new, or may be in reach again.
    pub(super) fn greet(
        &self,
        core: &mut Core,
        device: &Device,
        remote: &RemoteDevice,
        now: Moment,
    ) {
        let Some(watch) = core
            .watches
            .get(device.index)
            .filter(|watch| !watch.afar.is_offline())
        else {
            return;
        };
        let is_owed = watch
            .afar
            .expected
            .is_some_and(|(level, _)| level == device.safe);
        if watch.sample.is_none() {
            let was_heard = watch.afar.last.is_some();
            core.edit(device, |watch| {
                watch.afar.overdue = remote.max_age.map(|age| now + age)
            });
            let cause = match (core.broker_is_up, was_heard) {
                (false, _) => DeviceFault::NoBroker,
                (true, false) => DeviceFault::Reported(remote.silence(device)),
                (true, true) => DeviceFault::Reported(format!(
                    "nothing has come on {} since it was out of reach; wait for its next report",
                    remote.state_topic
                )),
            };
            self.lose_remote(core, device, cause, now);
        }
        if is_owed {
            self.command(core, device, remote, device.safe, now);
        } else {
            remote
                .queries(device)
                .into_iter()
                .for_each(|query| self.publish(core, Some(query)));
        }
    }

    fn publish(&self, core: &Core, message: Option<RemoteMessage>) {
        if let Some((topic, payload)) = message.filter(|_| core.broker_is_up) {
            self.bus.emit(Event::Publish { topic, payload });
        }
    }

    fn lose_remote(&self, core: &mut Core, device: &Device, cause: DeviceFault, now: Moment) {
        core.edit(device, |watch| {
            (watch.sample, watch.absence) = (None, Some(cause));
            (watch.afar.expires, watch.afar.doubt) = (None, None);
        });
        core.ledger.follow_remote(device, None, now);
        self.tell_with_followers(core, device, now);
    }

    fn fail_remote(&self, core: &mut Core, device: &Device, cause: String, now: Moment) {
        if core.reading(device, now).value.is_some() {
            self.alert(
                AlertCause::Hardware,
                device,
                DeviceNews::Unknown(cause.clone()),
            );
        }
        core.edit(device, |watch| watch.afar.overdue = Some(now));
        self.lose_remote(core, device, DeviceFault::Reported(cause), now);
    }

    fn expire(&self, core: &mut Core, device: &Device, remote: &RemoteDevice, now: Moment) {
        let doubt = core
            .watches
            .get_mut(device.index)
            .and_then(|watch| watch.afar.doubt.take());
        let (topic, age) = (
            &remote.state_topic,
            show(remote.max_age.unwrap_or_default()),
        );
        let cause =
            doubt.unwrap_or_else(|| format!("nothing new has come on {topic} for {age} (max_age)"));
        self.save_ages(core);
        self.fail_remote(core, device, cause, now);
    }

    pub(super) fn save_ages(&self, core: &mut Core) {
        core.ages
            .save(&mut self.wiring().remotes().map(|(_, remote)| remote));
    }

    /// Asks those of `sensors` that can be asked for their values, with one message to each host.
    pub(super) fn ask_remotes(&self, core: &Core, sensors: &[&Device]) {
        let wiring = self.wiring();
        let mut questions: Vec<RemoteMessage> = sensors
            .iter()
            .filter_map(|it| wiring.remote(it)?.question(it))
            .collect();
        questions.sort();
        questions.dedup();
        questions
            .into_iter()
            .for_each(|question| self.publish(core, Some(question)));
    }

    /// Carries out an [`Effect::Drive`](crate::devices::Effect).
    pub(super) fn command(
        &self,
        core: &mut Core,
        device: &Device,
        remote: &RemoteDevice,
        level: u8,
        now: Moment,
    ) {
        let Some(watch) = core.watches.get_mut(device.index) else {
            return;
        };
        let afar = &mut watch.afar;
        // Pinward's own end is no reason to switch what somebody else has switched on.
        if !afar.ours && core.ledger.is_closed() {
            return;
        }
        let is_there = afar.is_confirmed()
            && watch
                .sample
                .is_some_and(|(value, _)| value.level() == level);
        let ends_in = core.ledger.safe_in(device, now);
        let end = ends_in
            .filter(|_| level != device.safe)
            .map(|span| now + span);
        // A reload drives each output to the level that it has, with no cause. Only a new end to our own run is news.
        if is_there
            && level != device.safe
            && core.cause.is_none()
            && (!afar.ours || end == afar.told_end)
        {
            return;
        }
        watch.fault.take_if(|_| is_there || level != device.safe);
        afar.expected = (!is_there).then_some((level, now + PATIENCE));
        afar.ours = level != device.safe || afar.ours && !is_there;
        afar.told_end = end;
        self.publish(core, Some(remote.command(device, level, ends_in)));
        self.tell_timer(core, device, remote, level, now);
    }

    /// Has the device end the run by itself, should Pinward die. If the run has no end, it cancels an earlier timer.
    fn tell_timer(
        &self,
        core: &mut Core,
        device: &Device,
        remote: &RemoteDevice,
        level: u8,
        now: Moment,
    ) {
        let Some(Watch { afar, .. }) = core.watches.get_mut(device.index) else {
            return;
        };
        let ends_in = afar.told_end.map(|end| end.since(now));
        let is_leased = device.guards.only_while.is_some()
            && level != device.safe
            && ends_in.is_none_or(|it| it > LEASE);
        let told = if is_leased { Some(LEASE) } else { ends_in };
        let timer = remote
            .timer(device, level, told)
            .filter(|_| told.is_some() || afar.has_timer);
        afar.has_timer = timer.is_some();
        let is_cut_short = afar.has_timer && (is_leased || ends_in > Some(remote.longest_timer()));
        afar.renewal = is_cut_short.then_some(now + if is_leased { LEASE / 3 } else { RENEWAL });
        self.publish(core, timer);
    }

    /// Deals with the values that have run out, and the commands that were not confirmed in time.
    pub(super) fn check_remotes(&self, core: &mut Core, now: Moment) {
        self.collect_debts(core, now);
        for (device, remote) in self.wiring().remotes() {
            let Some(watch) = core.watches.get_mut(device.index) else {
                continue;
            };
            if watch.afar.expected.is_some_and(|(_, due)| due <= now) {
                let fault = DeviceFault::NotConfirmedOn(remote.state_topic.clone());
                if watch.fault.replace(fault.clone()).is_none() && watch.absence.is_none() {
                    self.alert(AlertCause::Hardware, device, DeviceNews::Faulty(fault));
                }
                // An order that failed is taken back: it might arrive late, and nobody would expect it then.
                core.ledger.make_one_safe(device, now);
                self.carry_out(core, now);
                // Asked again for as long as it is in doubt; a state that it already has may not be repeated.
                core.edit(device, |watch| {
                    let is_safe = watch
                        .sample
                        .is_some_and(|(value, _)| value.level() == device.safe);
                    watch.afar.expected = (!is_safe).then_some((device.safe, now + RETRY));
                });
            } else if watch.afar.expires.is_some_and(|end| end <= now) {
                self.expire(core, device, remote, now);
            } else if watch.afar.renewal.is_some_and(|due| due <= now) {
                // The timer also switches on, so it is told only to a device that is known to be running. One
                // that is unknown is told it when it reports again.
                watch.afar.renewal = None;
                if let Some(level) = watch
                    .sample
                    .map(|(value, _)| value.level())
                    .filter(|&it| it != device.safe)
                {
                    self.tell_timer(core, device, remote, level, now);
                }
            }
        }
    }

    pub(super) fn confirm_remote(&self, device: &Device) -> Result<(), Refusal> {
        let waits = |core: &mut Core| {
            core.fault(device).is_none()
                && core
                    .watches
                    .get(device.index)
                    .is_some_and(|watch| !watch.afar.is_confirmed())
        };
        let core = wait_while(&self.changed, lock(&self.core), Some(2 * PATIENCE), waits);
        core.fault(device)
            .map_or(Ok(()), |fault| Err(Refusal::Hardware(fault)))
    }
}
