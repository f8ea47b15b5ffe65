//! The gate's side of guards and holds: keeping the ledger's values fresh, and telling people what a guard has done.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::core::{Core, Watch};
use super::{Gate, journal};
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::{
    BarringRule, Device, Devices, Grant, GuardKind, GuardStatus, Ledger, Order, OrderSource,
    Refusal, SafetyRules,
};
use crate::events::{AlertCause, ChangeCause, DeviceNews};
use crate::hardware::Hardware;

/// How old a guard's sensor may be when an output starts, and how often it is read while the output runs.
const FRESH: Duration = Duration::from_secs(1);
const BETWEEN_ALERTS: Duration = Duration::from_secs(600);
/// A schedule waits this long for a run in its way to end, or for a limit to let go.
const A_MOMENT: Duration = Duration::from_secs(2);
/// And this long for a `dead_time`.
const LONGEST_DEAD_TIME: Duration = Duration::from_secs(10);

/// A command with no daemon waits this long for a guard's `for`.
const LONGEST_FOR: Duration = Duration::from_secs(60);

/// Whether we read it ourselves or can ask for its value, and so can have that sooner.
fn can_be_hurried(hardware: &Hardware, device: &Device) -> bool {
    match hardware.wiring.remote(device) {
        Some(remote) => remote.question(device).is_some(),
        None => hardware.simulator(device).is_none() && !hardware.wiring.is_forecast(device),
    }
}

/// What the marks in `file` say of each output, for when no gate is running. No sensor is read, so none blocks one.
pub fn saved_guards(
    file: &Path,
    devices: &Arc<Devices>,
) -> impl Fn(&Device) -> GuardStatus + use<> {
    let now = Moment::now();
    let ledger = Ledger::new(
        devices.clone(),
        &journal::read(file).unwrap_or_default(),
        now,
    );
    move |device| {
        let status = ledger.guard_status(device, now);
        GuardStatus {
            blocked: status.tripped.then(|| {
                Box::new(Refusal::Tripped {
                    id: device.id.clone(),
                    expectation: None,
                })
            }),
            ..status
        }
    }
}

impl Gate {
    /// Takes the rules that keep outputs safe, in place of the earlier ones. It never blocks.
    pub fn set_rules(&self, rules: SafetyRules) {
        self.update(|core, now| core.ledger.set_rules(rules, now));
    }

    /// The ids of the outputs that the rule `id` keeps safe because it cannot be read.
    pub fn outputs_of_unreadable_rule(&self, id: &str) -> Vec<String> {
        lock(&self.core).ledger.outputs_of_unreadable_rule(id)
    }

    /// What [`Self::set`] would meet: the rules that stand against `order`, and the refusal if there is one.
    pub fn preview(&self, device: &Device, order: &Order) -> (Vec<BarringRule>, Option<Refusal>) {
        if order.is_towards_safety(device) {
            return Default::default();
        }
        self.inform_guards(device, order.source);
        let look = |core: &mut Core, device: &Device, now| {
            (
                core.ledger.rules_against(device, order, now),
                core.ledger.preview(device, order, now).err(),
            )
        };
        self.update_one(device, look).unwrap_or_default()
    }

    /// Makes the output safe, and keeps it so for `length`. `by` is as for [`Self::set`].
    pub fn hold(
        &self,
        device: &Device,
        length: Duration,
        source: OrderSource,
        by: &str,
    ) -> Result<Grant, Refusal> {
        self.hardware()
            .await_controller(self.hardware().controller_of(device));
        let grant = self.update_one(device, |core, device, now| {
            let grant = core.ledger.hold(device, length, source, now);
            core.cause = Some(ChangeCause::Hold { by: by.into() });
            self.carry_out(core, now);
            core.fault(device)
                .map_or(Ok(grant), |fault| Err(Refusal::Hardware(fault)))
        });
        self.look_at_calendar(source);
        self.see_through(device, grant)
    }

    /// Ends the output's hold, and forgives a failed `expect`. Whether there was either.
    pub fn end_hold(&self, device: &Device) -> bool {
        self.update_one(device, |core, device, now| core.ledger.release(device, now)) == Some(true)
    }

    /// For `orders` that make several outputs safe, one by one. No rule starts an output meanwhile, or because of them.
    pub fn while_making_safe(&self, orders: impl FnOnce()) {
        lock(&self.core).ledger.set_making_safe(true);
        orders();
        lock(&self.core).ledger.set_making_safe(false);
    }

    /// Before an output starts: has the sensors that guard it read anew, and waits briefly for that.
    pub(super) fn inform_guards(&self, device: &Device, source: OrderSource) {
        let hardware = self.hardware();
        let stale: Vec<&Device> = {
            let (core, now, devices) = (lock(&self.core), Moment::now(), &hardware.wiring.devices);
            let is_stale = |read: &&Device| {
                let reading = core.reading(read, now);
                let is_old =
                    reading.age > Some(FRESH) || reading.age.is_none() && read.kind.is_sampled();
                can_be_hurried(&hardware, read) && (reading.value.is_none() || is_old)
            };
            let reads = devices
                .counterpart(device)
                .map(|device| core.ledger.sensors_guarding(device));
            reads
                .unwrap_or_default()
                .iter()
                .filter_map(|read| devices.get(*read))
                .filter(is_stale)
                .collect()
        };
        let (remote, wired): (Vec<_>, Vec<_>) = stale
            .into_iter()
            .partition(|it| hardware.wiring.remote(it).is_some());
        if !wired.is_empty() {
            self.freshen(&wired);
        }
        if !remote.is_empty() {
            self.await_answers(&remote);
        }
        self.look_at_calendar(source);
    }

    /// Asks `sensors` on MQTT for their values. One that was unknown may stay so, and one that does not answer keeps its last.
    fn await_answers(&self, sensors: &[&Device]) {
        let (core, asked_at) = (lock(&self.core), Moment::now());
        self.ask_remotes(&core, sensors);
        let is_awaited = |core: &mut Core| {
            let is_older = |watch: &Watch| watch.sample.is_some_and(|(_, at)| at < asked_at);
            sensors
                .iter()
                .any(|sensor| core.watches.get(sensor.index).is_some_and(is_older))
        };
        drop(wait_while(&self.changed, core, Some(FRESH), is_awaited));
    }

    /// Has the sensors that guard a running output read every second, so that a long `interval` cannot let a pump run
    /// dry. Temperatures are left out: they change slowly, and a probe that is read without a pause warms itself.
    pub(super) fn watch_guarded_runs(&self, core: &mut Core, now: Moment) {
        if core.next_guard_reading.is_some_and(|at| at > now) {
            return;
        }
        let hardware = self.hardware();
        let devices = &hardware.wiring.devices;
        let running = devices
            .outputs()
            .filter(|device| core.ledger.is_running(device));
        let reads = running
            .flat_map(|device| core.ledger.sensors_guarding(device))
            .filter_map(|read| devices.get(*read));
        let is_watched = |read: &&Device| {
            read.kind.is_sampled() && !read.is_temperature() && can_be_hurried(&hardware, read)
        };
        let sensors: Vec<&Device> = reads.filter(is_watched).collect();
        if core.next_guard_reading.is_some() {
            self.ask_remotes(core, &sensors);
            for controller in 0..hardware.wiring.controllers.len() {
                hardware.refresh(controller, &|id| {
                    sensors.iter().any(|sensor| sensor.id == id)
                });
            }
        }
        core.next_guard_reading = (!sensors.is_empty()).then_some(now + FRESH);
    }

    /// One schedule's run often starts at the second at which another's ends. It then waits that moment out. And a command
    /// with no daemon has only just begun to watch its sensors, so it waits for the `for` of an `only_while`.
    pub(super) fn wait_for_its_turn(&self, device: &Device, order: &Order) {
        let start = Moment::now();
        let short_wait = |core: &mut Core, device: &Device, now: Moment| {
            let (wait, most) = match core.ledger.preview(device, order, now).err()? {
                Refusal::OnlyWhile { wait, .. } if !core.ledger.is_lasting() => {
                    (wait?, LONGEST_FOR)
                }
                _ if order.source != OrderSource::Unattended => return None,
                Refusal::Interlocked { other, .. } => (
                    core.ledger.safe_in(self.devices().by_id(&other)?, now)?,
                    A_MOMENT,
                ),
                Refusal::DeadTime { wait, .. } => (wait, A_MOMENT + LONGEST_DEAD_TIME),
                refusal => (refusal.wait()?, A_MOMENT),
            };
            (now + wait <= start + most).then_some(wait)
        };
        while let Some(wait) = self.update_one(device, short_wait).flatten() {
            drop(wait_while(
                &self.changed,
                lock(&self.core),
                Some(wait),
                |core| !core.ledger.is_closed(),
            ));
        }
    }

    /// A guard or a hold has ended the output's run. If that `is_expected`, it gets a notice and no alert.
    pub(super) fn report_guard(
        &self,
        core: &mut Core,
        device: &Device,
        refusal: Arc<Refusal>,
        is_expected: bool,
        now: Moment,
    ) {
        let Some((guard, watch)) = refusal.guard().zip(core.watches.get_mut(device.index)) else {
            return;
        };
        // A float switch in moving water must not ring a phone at each wave, nor a plug at each press of its button.
        let is_repeated = watch
            .guard_alert
            .is_some_and(|(last, until)| last == guard && until > now);
        let what = DeviceNews::Guarded {
            safe: device.show_level(device.safe),
            refusal,
        };
        if is_expected || is_repeated && guard != GuardKind::Expect {
            self.notice(device, what);
        } else {
            watch.guard_alert = Some((guard, now + BETWEEN_ALERTS));
            self.alert(AlertCause::Guard(guard), device, what);
        }
    }
}
