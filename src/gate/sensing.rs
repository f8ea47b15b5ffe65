//! What comes in: inputs, sensors, and microcontrollers that go and return.

use super::Gate;
use super::errors::NotSimulated;
use super::state::{AbsentController, GateState};
use crate::base::clock::Moment;
use crate::devices::{Device, DeviceFault, Value};
use crate::events::{AlertCause, DeviceNews, GateNews};
use crate::hardware::pins::PinReport;
use crate::hardware::sensors::Sample;

impl Gate {
    /// Gives a simulated input or sensor a value. `None` is a failed read.
    pub fn simulate(&self, device: &Device, value: Option<Value>) -> Result<(), NotSimulated> {
        self.update(|state, now| {
            let devices = self.devices();
            let device = devices.counterpart(device).ok_or(NotSimulated)?;
            self.hardware()
                .simulator(device)
                .ok_or(NotSimulated)?
                .simulate(device, value);
            state.edit(device, |record| {
                record.sample = value.map(|value| (value, now))
            });
            if let Some(Value::Number(total)) = value.filter(|_| device.kind.is_counted()) {
                state.ledger.simulate_total(device, total, now);
            }
            self.report_value_and_feedback(state, device, now);
            Ok(())
        })
    }

    /// Takes the outcome of claiming a device's pin. There is a `refusal` if the pin could not be had.
    pub(super) fn note_claim(
        &self,
        state: &mut GateState,
        device: &Device,
        refusal: Option<DeviceFault>,
        now: Moment,
    ) {
        let hardware = self.hardware();
        let controller = hardware
            .wiring
            .controllers
            .get(hardware.controller_of(device));
        let absent = controller.and_then(|controller| {
            state
                .absent
                .iter()
                .find(|absent| absent.name == controller.name)
        });
        let absence = absent.map(|absent| DeviceFault::Reported(absent.cause.clone()));
        let absence = absence.or_else(|| {
            hardware
                .wiring
                .is_forecast(device)
                .then_some(DeviceFault::NoForecast)
        });
        state.edit(device, |record| {
            record.unclaimed = refusal;
            record.absence = absence;
        });
        if let Some(remote) = hardware.wiring.remote(device) {
            state.adopt_orphan(device, remote, now);
            return self.resynchronise(state, device, remote, now);
        }
        if let Some(simulator) = hardware.simulator(device) {
            state.edit(device, |record| {
                record.sample = simulator.sense(device).map(|value| (value, now))
            });
        }
        match state.fault(device) {
            Some(_) => state.ledger.lose(device, now),
            None if device.kind.is_output() => state.ledger.regain(device, now),
            None => {}
        }
        self.report_value_and_feedback(state, device, now);
    }

    /// Takes a report from the controller called `name`.
    pub(super) fn hear_report(&self, name: &str, report: PinReport) {
        let is_ready = matches!(report, PinReport::Ready | PinReport::Recovered);
        self.update(|state, now| {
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
                    let sample = on.map(|on| (Value::from(on), now));
                    if let Some(input) = wiring
                        .device_on(controller, &pin)
                        .filter(|device| device.kind.is_watched())
                    {
                        self.take_sample(
                            state,
                            input,
                            sample.ok_or_else(|| format!("pin {pin} cannot be read")),
                            now,
                        );
                    }
                }
                PinReport::Pulses { pin, count } => {
                    if let Some(counter) = wiring
                        .device_on(controller, &pin)
                        .filter(|device| device.kind.is_counted())
                    {
                        state
                            .ledger
                            .count(counter, count.clone().unwrap_or(0).into(), now);
                        // A counter's sample only says that it is counting. Its total is the ledger's.
                        self.take_sample(state, counter, count.map(|_| (Value::On, now)), now);
                    }
                }
                PinReport::Lost { cause } => {
                    self.lose_controller(state, controller, name, format!("{name}: {cause}"), now)
                }
                PinReport::Ready => self.regain_controller(state, controller, name, now),
                PinReport::Lapsed { pins } => self.lose_own_outputs(state, &pins, now),
                PinReport::Recovered => self.regain_own_outputs(state, now),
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
        self.update(|state, now| {
            if let Some(sensor) = self
                .devices()
                .by_id(id)
                .filter(|device| device.kind.is_sampled())
            {
                self.take_sample(
                    state,
                    sensor,
                    value.map(|value| (Value::Number(value), at)),
                    now,
                );
            }
        });
    }

    fn take_sample(
        &self,
        state: &mut GateState,
        device: &Device,
        sample: Result<(Value, Moment), String>,
        now: Moment,
    ) {
        let Some(record) = state
            .records
            .get_mut(device.index)
            .filter(|record| record.is_in_reach())
        else {
            return;
        };
        record.sample = sample.as_ref().ok().copied();
        if let Err(cause) = &sample
            && record.fault.is_none()
        {
            self.alert(
                AlertCause::Hardware,
                device,
                DeviceNews::Unknown(cause.clone()),
            );
        }
        record.fault = sample.err().map(DeviceFault::Reported);
        self.report_value_and_feedback(state, device, now);
    }

    fn lose_controller(
        &self,
        state: &mut GateState,
        controller: usize,
        name: &str,
        cause: String,
        now: Moment,
    ) {
        state
            .raw_pins
            .retain(|held| held.pin.controller != controller);
        for device in self.hardware().devices_at(controller) {
            state.edit(device, |record| {
                record.sample = None;
                record.fault = None;
                record.absence = Some(DeviceFault::Reported(cause.clone()));
            });
            state.ledger.lose(device, now);
            self.report_value_and_feedback(state, device, now);
        }
        let is_expected =
            state.ledger.is_closed() || state.uploads.iter().any(|(lent, _)| *lent == controller);
        let earlier = state.take_absent(name).unwrap_or_default();
        if !is_expected && (earlier.cause != cause || !earlier.alerted) {
            self.bus.alert(AlertCause::Hardware, cause.clone());
        }
        state.absent.push(AbsentController {
            name: name.into(),
            cause,
            alerted: earlier.alerted || !is_expected,
        });
    }

    fn regain_controller(&self, state: &mut GateState, controller: usize, name: &str, now: Moment) {
        for device in self.hardware().devices_at(controller) {
            state.edit(device, |record| record.absence = None);
            if device.kind.is_output() && state.fault(device).is_none() {
                state.ledger.regain(device, now);
            }
        }
        self.hardware().refresh(controller, &|_| true);
        if state.take_absent(name).is_some_and(|absent| absent.alerted) {
            self.general_notice(GateNews::Returned(name.into()));
        }
    }
}
