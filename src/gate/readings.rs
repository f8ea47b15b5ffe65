//! What callers can ask about devices: their values now, or read anew.

use std::time::Duration;

use super::Gate;
use super::state::{DeviceRecord, GateState};
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::condition::Past;
use crate::devices::{Device, OutputView, Reading};

/// How long a person waits for a sensor that has an older value to show.
const WAIT_FOR_FRESH_VALUE: Duration = Duration::from_secs(1);

/// How long a person waits for a sensor that has no value yet.
const WAIT_FOR_FIRST_VALUE: Duration = Duration::from_secs(3);

impl Gate {
    /// What is known of the device now. It never waits.
    pub fn read(&self, device: &Device) -> Reading {
        let state = lock(&self.state);
        let now = Moment::now();
        let read = |device| {
            let reading = self.unknown_if_lapsed(device, state.reading(device, now));
            Reading {
                guarding: state.ledger.guard_status(device, now),
                ..reading
            }
        };
        self.devices()
            .counterpart(device)
            .map(read)
            .unwrap_or_default()
    }

    /// The sensors and inputs whose reading has failed or gone stale. Not among them are those that still have time for
    /// their first, and those behind a microcontroller, a broker or a forecast that is away, which is a fault of its
    /// own.
    pub fn failed_readings(&self) -> Vec<Device> {
        let state = lock(&self.state);
        let now = Moment::now();
        let has_failed =
            |(device, record): &(&Device, &DeviceRecord)| match self.hardware().simulator(device) {
                Some(simulator) => simulator.has_failed(device),
                None if self.wiring().remote(device).is_some() => {
                    state.broker_is_up && record.remote_state.overdue.is_some_and(|at| at <= now)
                }
                None => record.fault.is_some() || record.unclaimed.is_some(),
            };
        let devices = self.devices();
        let all = devices.iter().zip(&state.records);
        let unknown =
            all.filter(|(device, record)| !device.kind.is_output() && record.sample.is_none());
        unknown
            .filter(has_failed)
            .map(|(device, _)| device.clone())
            .collect()
    }

    /// What the rule engine needs to know of an output.
    pub fn view(&self, device: &Device) -> OutputView {
        let state = lock(&self.state);
        self.devices()
            .counterpart(device)
            .map(|device| state.ledger.view(device))
            .unwrap_or_default()
    }

    /// What has lately been true of the devices, for conditions like `pump ran today`.
    pub fn past(&self) -> Past {
        lock(&self.state).ledger.past()
    }

    /// Has `devices` read anew, and waits briefly for that.
    pub fn freshen(&self, devices: &[&Device]) {
        let hardware = self.hardware();
        let mut pending = Vec::new();
        let all = &hardware.wiring.devices;
        let (worked_out, wired): (Vec<&Device>, Vec<&Device>) =
            devices.iter().partition(|device| device.is_virtual());
        let sources = all.sources_of(worked_out.iter().map(|device| device.index).collect());
        let real: Vec<&Device> = sources
            .iter()
            .filter_map(|index| all.get(*index))
            .chain(wired)
            .filter(|device| hardware.simulator(device).is_none())
            .collect();
        for controller in (0..hardware.wiring.controllers.len()).filter(|&controller| {
            real.iter()
                .any(|device| hardware.controller_of(device) == controller)
        }) {
            hardware.await_controller(controller);
            pending.extend(
                hardware.refresh(controller, &|id| real.iter().any(|device| device.id == id)),
            );
        }
        let awaited = |state: &mut GateState| {
            let is_blank = |reading: Reading| reading.value.is_none() && reading.problem.is_none();
            real.iter()
                .any(|device| is_blank(state.reading(device, Moment::now())))
        };
        let deadline = Moment::now() + WAIT_FOR_FRESH_VALUE;
        drop(wait_while(
            &self.changed,
            lock(&self.state),
            Some(WAIT_FOR_FIRST_VALUE),
            awaited,
        ));
        for reading in pending {
            reading.wait(deadline);
        }
    }

    pub fn is_simulated(&self, device: &Device) -> bool {
        self.hardware().simulator(device).is_some()
    }
}
