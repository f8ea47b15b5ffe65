//! What comes in: inputs, sensors, and microcontrollers that go and return.

use std::time::Duration;

use super::Gate;
use super::core::{Away, Core, Watch};
use super::errors::NotSimulated;
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::{Device, DeviceFault, OutputView, Reading, Value};
use crate::events::{AlertCause, DeviceNews, Event, GateNews};
use crate::hardware::pins::PinReport;
use crate::hardware::sensors::Sample;

/// How long a person waits for a sensor that has a value to show meanwhile, and for one that has none yet.
const FRESHER: Duration = Duration::from_secs(1);
const FIRST: Duration = Duration::from_secs(3);

impl Gate {
    /// What is known now. It never waits.
    pub fn read(&self, device: &Device) -> Reading {
        let core = lock(&self.core);
        let now = Moment::now();
        let read = |device| {
            let reading = self.unless_cut_short(device, core.reading(device, now));
            Reading {
                guarding: core.ledger.guard_status(device, now),
                ..reading
            }
        };
        self.devices()
            .counterpart(device)
            .map(read)
            .unwrap_or_default()
    }

    /// The sensors and inputs whose reading has failed or gone stale. Not among them are those that still have time for
    /// their first, and those behind a microcontroller, a broker or a forecast that is away, which is a fault of its own.
    pub fn failed_readings(&self) -> Vec<Device> {
        let (core, now) = (lock(&self.core), Moment::now());
        let has_failed =
            |(device, watch): &(&Device, &Watch)| match self.hardware().simulator(device) {
                Some(simulator) => simulator.has_failed(device),
                None if self.wiring().remote(device).is_some() => {
                    core.broker_is_up && watch.afar.overdue.is_some_and(|at| at <= now)
                }
                None => watch.fault.is_some() || watch.unclaimed.is_some(),
            };
        let devices = self.devices();
        let all = devices.iter().zip(&core.watches);
        let unknown =
            all.filter(|(device, watch)| !device.kind.is_output() && watch.sample.is_none());
        unknown
            .filter(has_failed)
            .map(|(device, _)| device.clone())
            .collect()
    }

    pub fn view(&self, device: &Device) -> OutputView {
        let core = lock(&self.core);
        self.devices()
            .counterpart(device)
            .map(|device| core.ledger.view(device))
            .unwrap_or_default()
    }

    /// How often the emergency stop has been lifted.
    pub fn resumes(&self) -> u32 {
        lock(&self.core).ledger.resumes()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.core).ledger.is_closed()
    }

    /// Has `devices` read anew, and waits briefly for that.
    pub fn freshen(&self, devices: &[&Device]) {
        let (hardware, mut pending) = (self.hardware(), Vec::new());
        let real: Vec<&Device> = devices
            .iter()
            .copied()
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
        let awaited = |core: &mut Core| {
            let is_blank = |reading: Reading| reading.value.is_none() && reading.problem.is_none();
            real.iter()
                .any(|device| is_blank(core.reading(device, Moment::now())))
        };
        let deadline = Moment::now() + FRESHER;
        drop(wait_while(
            &self.changed,
            lock(&self.core),
            Some(FIRST),
            awaited,
        ));
        for reading in pending {
            reading.wait(deadline);
        }
    }

    /// Gives `listener` every device's state with no change in between, so it cannot overwrite a newer event.
    pub fn replay_states(&self, mut listener: impl FnMut(&Event)) {
        let core = lock(&self.core);
        for device in self.devices().iter() {
            listener(&Event::State {
                device: device.id.clone(),
                value: core.reading(device, Moment::now()).value,
            });
            if device.kind.is_output() {
                listener(&core.guard_event(device, Moment::now()));
            }
        }
    }

    pub fn is_simulated(&self, device: &Device) -> bool {
        self.hardware().simulator(device).is_some()
    }

    pub fn simulate(&self, device: &Device, value: Option<Value>) -> Result<(), NotSimulated> {
        self.update(|core, now| {
            let devices = self.devices();
            let device = devices.counterpart(device).ok_or(NotSimulated)?;
            self.hardware()
                .simulator(device)
                .ok_or(NotSimulated)?
                .simulate(device, value);
            core.edit(device, |watch| {
                watch.sample = value.map(|value| (value, now))
            });
            self.tell_with_followers(core, device, now);
            Ok(())
        })
    }

    /// A device's pin has been claimed, or has been refused for this cause.
    pub(super) fn take_stock(
        &self,
        core: &mut Core,
        device: &Device,
        refusal: Option<DeviceFault>,
        now: Moment,
    ) {
        let hardware = self.hardware();
        let controller = hardware
            .wiring
            .controllers
            .get(hardware.controller_of(device));
        let away = controller
            .and_then(|controller| core.away.iter().find(|away| away.name == controller.name));
        let absence = away.map(|away| DeviceFault::Reported(away.cause.clone()));
        let absence = absence.or_else(|| {
            hardware
                .wiring
                .is_forecast(device)
                .then_some(DeviceFault::NoForecast)
        });
        core.edit(device, |watch| {
            (watch.unclaimed, watch.absence) = (refusal, absence)
        });
        if let Some(remote) = hardware.wiring.remote(device) {
            core.inherit_debt(device, remote, now);
            return self.greet(core, device, remote, now);
        }
        if let Some(simulator) = hardware.simulator(device) {
            core.edit(device, |watch| {
                watch.sample = simulator.sense(device).map(|value| (value, now))
            });
        }
        match core.fault(device) {
            Some(_) => core.ledger.lose(device, now),
            None if device.kind.is_output() => core.ledger.regain(device, now),
            None => {}
        }
        self.tell_with_followers(core, device, now);
    }

    pub(super) fn hear_report(&self, name: &str, report: PinReport) {
        let is_ready = matches!(report, PinReport::Ready | PinReport::Recovered);
        self.update(|core, now| {
            let wiring = self.wiring();
            let Some(controller) = wiring
                .controllers
                .iter()
                .position(|controller| controller.name == name)
            else {
                return;
            };
            match report {
                PinReport::Input { pin, on } => {
                    let sample = on.map(|on| (if on { Value::On } else { Value::Off }, now));
                    if let Some(input) = wiring
                        .device_on(controller, &pin)
                        .filter(|device| device.kind.is_watched())
                    {
                        self.take_sample(
                            core,
                            input,
                            sample.ok_or_else(|| format!("pin {pin} cannot be read")),
                            now,
                        );
                    }
                }
                PinReport::Lost { cause } => {
                    self.lose_controller(core, controller, name, format!("{name}: {cause}"), now)
                }
                PinReport::Ready => self.regain_place(core, controller, name, now),
                PinReport::Lapsed { pins } => self.lose_own_outputs(core, &pins, now),
                PinReport::Recovered => self.regain_own_outputs(core, now),
                PinReport::Unguarded { cause } => {
                    self.general_alert(AlertCause::Hardware, GateNews::NoGuardian(cause))
                }
            }
        });
        if is_ready {
            self.start_what_is_due();
        }
    }

    pub(super) fn hear_sample(&self, id: &str, Sample { value, at }: Sample) {
        self.update(|core, now| {
            if let Some(sensor) = self
                .devices()
                .by_id(id)
                .filter(|device| device.kind.is_sampled())
            {
                self.take_sample(
                    core,
                    sensor,
                    value.map(|value| (Value::Number(value), at)),
                    now,
                );
            }
        });
    }

    fn take_sample(
        &self,
        core: &mut Core,
        device: &Device,
        sample: Result<(Value, Moment), String>,
        now: Moment,
    ) {
        let Some(watch) = core
            .watches
            .get_mut(device.index)
            .filter(|watch| watch.is_in_reach())
        else {
            return;
        };
        watch.sample = sample.as_ref().ok().copied();
        if let Err(cause) = &sample
            && watch.fault.is_none()
        {
            self.alert(
                AlertCause::Hardware,
                device,
                DeviceNews::Unknown(cause.clone()),
            );
        }
        watch.fault = sample.err().map(DeviceFault::Reported);
        self.tell_with_followers(core, device, now);
    }

    pub(super) fn tell_with_followers(&self, core: &mut Core, device: &Device, now: Moment) {
        self.tell(core, device, now);
        if device.kind.is_watched() {
            for pulse in self
                .devices()
                .iter()
                .filter(|other| other.feedback == Some(device.index))
            {
                self.tell(core, pulse, now);
            }
        }
    }

    fn lose_controller(
        &self,
        core: &mut Core,
        controller: usize,
        name: &str,
        cause: String,
        now: Moment,
    ) {
        core.raw.retain(|held| held.pin.controller != controller);
        for device in self.hardware().devices_at(controller) {
            core.edit(device, |watch| {
                (watch.sample, watch.fault, watch.absence) =
                    (None, None, Some(DeviceFault::Reported(cause.clone())))
            });
            core.ledger.lose(device, now);
            self.tell_with_followers(core, device, now);
        }
        let is_expected =
            core.ledger.is_closed() || core.uploads.iter().any(|(lent, _)| *lent == controller);
        let earlier = core.take_away(name).unwrap_or_default();
        if !is_expected && (earlier.cause != cause || !earlier.alerted) {
            self.bus.alert(AlertCause::Hardware, cause.clone());
        }
        core.away.push(Away {
            name: name.into(),
            cause,
            alerted: earlier.alerted || !is_expected,
        });
    }

    fn regain_place(&self, core: &mut Core, controller: usize, name: &str, now: Moment) {
        for device in self.hardware().devices_at(controller) {
            core.edit(device, |watch| watch.absence = None);
            if device.kind.is_output() && core.fault(device).is_none() {
                core.ledger.regain(device, now);
            }
        }
        self.hardware().refresh(controller, &|_| true);
        if core.take_away(name).is_some_and(|away| away.alerted) {
            self.general_notice(GateNews::Returned(name.into()));
        }
    }
}
