//! The gate's side of guards: giving the ledger its rules, and keeping the sensors that guards read fresh.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::state::{DeviceRecord, GateState};
use super::{Gate, state_file};
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::condition::Question;
use crate::devices::{
    Asker, Device, Devices, GuardStatus, Ledger, OrderSource, Refusal, SafetyRules,
};
use crate::hardware::Hardware;

/// How old a guard's sensor may be when an output starts, and how often it is read while the output runs.
const FRESH: Duration = Duration::from_secs(1);

/// Whether we read the device ourselves or can ask for its value, so that we need not wait for its next report.
fn can_be_read_on_demand(hardware: &Hardware, device: &Device) -> bool {
    match hardware.wiring.remote(device) {
        Some(remote) => remote.question(device).is_some(),
        None => hardware.simulator(device).is_none() && !hardware.wiring.is_forecast(device),
    }
}

/// Gives each output's status from the saved state in `file`, for when no gate is running. No sensor is read, so only a
/// failed `expect` shows as blocking.
pub fn saved_guards(
    file: &Path,
    devices: &Arc<Devices>,
) -> impl Fn(&Device) -> GuardStatus + use<> {
    let now = Moment::now();
    let ledger = Ledger::new(
        devices.clone(),
        &state_file::read(file).unwrap_or_default(),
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
        self.update(|state, now| state.ledger.set_rules(rules, now));
    }

    /// Takes what the routines ask about the past, in place of what they did before, so that the answers are kept.
    pub fn set_routine_questions(&self, questions: Vec<Question>) {
        self.update(|state, now| state.ledger.set_questions(Asker::Routines, questions, now));
        self.look_at_calendar(OrderSource::Unattended);
    }

    /// The ids of the outputs that the rule `id` keeps safe because it cannot be read.
    pub fn outputs_of_unreadable_rule(&self, id: &str) -> Vec<String> {
        lock(&self.state).ledger.outputs_of_unreadable_rule(id)
    }

    /// Before an output starts: has the sensors that guard it read anew, and waits briefly for that.
    pub(super) fn refresh_guard_sensors(&self, device: &Device, source: OrderSource) {
        let hardware = self.hardware();
        let stale: Vec<&Device> = {
            let state = lock(&self.state);
            let now = Moment::now();
            let devices = &hardware.wiring.devices;
            let is_stale = |read: &&Device| {
                let reading = state.reading(read, now);
                let is_old =
                    reading.age > Some(FRESH) || reading.age.is_none() && read.kind.is_sampled();
                can_be_read_on_demand(&hardware, read) && (reading.value.is_none() || is_old)
            };
            let reads = devices
                .counterpart(device)
                .map(|device| state.ledger.sensors_guarding(device));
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

    /// Asks `sensors` on MQTT for their values, and waits briefly. One that was unknown is not waited for, and one that
    /// does not answer keeps its last value.
    fn await_answers(&self, sensors: &[&Device]) {
        let state = lock(&self.state);
        let asked_at = Moment::now();
        self.ask_remotes(&state, sensors);
        let is_awaited = |state: &mut GateState| {
            let is_older =
                |record: &DeviceRecord| record.sample.is_some_and(|(_, at)| at < asked_at);
            sensors
                .iter()
                .any(|sensor| state.records.get(sensor.index).is_some_and(is_older))
        };
        drop(wait_while(&self.changed, state, Some(FRESH), is_awaited));
    }

    /// Has the sensors that guard a running output read every second, so that a long `interval` cannot let a pump run
    /// dry. Temperatures are left out: they change slowly, and a probe that is read without a pause warms itself.
    pub(super) fn watch_guarded_runs(&self, state: &mut GateState, now: Moment) {
        if state.next_guard_reading.is_some_and(|at| at > now) {
            return;
        }
        let hardware = self.hardware();
        let devices = &hardware.wiring.devices;
        let running = devices
            .outputs()
            .filter(|device| state.ledger.is_running(device));
        let reads = running
            .flat_map(|device| state.ledger.sensors_guarding(device))
            .filter_map(|read| devices.get(*read));
        let is_watched = |read: &&Device| {
            read.kind.is_sampled()
                && !read.is_temperature()
                && can_be_read_on_demand(&hardware, read)
        };
        let sensors: Vec<&Device> = reads.filter(is_watched).collect();
        if state.next_guard_reading.is_some() {
            self.ask_remotes(state, &sensors);
            for controller in 0..hardware.wiring.controllers.len() {
                hardware.refresh(controller, &|id| {
                    sensors.iter().any(|sensor| sensor.id == id)
                });
            }
        }
        state.next_guard_reading = (!sensors.is_empty()).then_some(now + FRESH);
    }
}
