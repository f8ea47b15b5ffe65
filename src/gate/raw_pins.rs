//! Reading and writing raw pins, which are those that no device is declared on.
//!
//! A raw pin has no limits, so it must not be a declared device's. Nothing says which of its levels is harmless,
//! so its safe state is the one that it was found in.

use super::Gate;
use super::errors::{PinError, Unconfirmed};
use super::state::{GateState, HeldPin};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::devices::{FULL, Refusal};
use crate::events::{AlertCause, GateNews};
use crate::hardware::pins::{PinMode, Pins};
use crate::hardware::{RawPin, Wiring};

/// What a raw pin shows.
pub struct PinReading {
    /// `None` for an analog pin that has no digital side.
    pub is_high: Option<bool>,
    /// `None` unless it is an analog input.
    pub volts: Option<f64>,
}

impl Gate {
    /// Fails if `raw` may never be written.
    pub fn check_pin(&self, raw: &RawPin) -> Result<(), PinError> {
        let wiring = self.wiring();
        if let Some(device) = wiring.device_on(raw.controller, &raw.pin.name) {
            return Err(PinError::BelongsToDevice {
                title: device.title(),
                id: device.id.clone(),
            });
        }
        if let Some(bus) = wiring.bus_on(raw.controller, &raw.pin) {
            return Err(PinError::BelongsToBus(bus));
        }
        wiring
            .controllers
            .get(raw.controller)
            .map_or(Ok(()), |controller| {
                controller
                    .board
                    .allows(&raw.pin, PinMode::Digital)
                    .map_err(PinError::Hardware)
            })
    }

    /// Drives the pin, and waits for that to be confirmed. `asked_at` is when the person spoke, so that a slow request
    /// cannot undo a newer one.
    pub fn write_pin(&self, raw: &RawPin, high: bool, asked_at: Moment) -> Result<(), PinError> {
        self.hardware().await_controller(raw.controller);
        let _alone = lock(&self.claiming);
        // Looked up again, as the config may have been reloaded since.
        let raw = &self
            .wiring()
            .raw_pin(&raw.name)
            .map_err(PinError::Hardware)?;
        self.check_pin(raw)?;
        let hardware = self.hardware();
        let pins = hardware.pins(raw.controller)?;
        let admit = |state: &GateState| {
            let held = state.raw_pins.iter().find(|held| held.pin == *raw);
            let is_driven_as_found = |held: &HeldPin| held.high == Some(held.found_high);
            // Either level can close a relay, so only the one that a pin was found at is always allowed.
            if held.is_some_and(|held| held.high.is_some() && high == held.found_high) {
                return Ok(());
            }
            let was_undone_since =
                held.is_some_and(|held| is_driven_as_found(held) && held.asked_at > asked_at);
            if was_undone_since || state.raw_pins_reset_at > asked_at && !state.ledger.is_stopped()
            {
                return Err(PinError::Refused(Refusal::Overtaken));
            }
            state
                .ledger
                .admit_work()
                .map_err(|halted| PinError::Refused(halted.into()))
        };
        self.update(|state, _| admit(state))?;
        let found_high = pins.borrow(&raw.pin)?;
        self.update(|state, _| {
            let drive = || pins.drive(&raw.pin.name, if high { FULL } else { 0 }, None);
            let written = admit(state).and_then(|()| Ok(drive()?));
            if written.is_ok() {
                state.raw_pins.retain(|held| held.pin != *raw);
                state.raw_pins.push(HeldPin {
                    pin: raw.clone(),
                    found_high,
                    high: Some(high),
                    is_stuck: false,
                    asked_at,
                });
            } else if !state
                .raw_pins
                .iter()
                .any(|held| held.pin == *raw && held.high.is_some())
            {
                // It was borrowed for this write alone, and is still at the level that it was found at.
                let _ = pins.put_back(&raw.pin.name);
            }
            written
        })?;
        Ok(pins.confirm(&raw.pin.name)?)
    }

    /// Reads the pin without changing it.
    pub fn read_pin(&self, raw: &RawPin) -> Result<PinReading, PinError> {
        self.hardware().await_controller(raw.controller);
        let is_output = lock(&self.state)
            .raw_pins
            .iter()
            .any(|held| held.pin == *raw && held.high.is_some());

        let hardware = self.hardware();
        let pins = hardware.pins(raw.controller)?;
        let reference = self
            .wiring()
            .controllers
            .get(raw.controller)
            .and_then(|controller| controller.board.volts);
        let volts = match reference.filter(|_| raw.pin.analog.is_some() && !is_output) {
            Some(reference) => Some((pins.analog(&raw.pin)? * reference * 100.0).round() / 100.0),
            None => None,
        };
        // Some analog pins have no digital side.
        let is_high = match pins.peek(&raw.pin) {
            Ok(is_high) => Some(is_high),
            Err(_) if volts.is_some() => None,
            Err(error) => return Err(error.into()),
        };
        Ok(PinReading { is_high, volts })
    }

    pub(super) fn unconfirmed_pins(&self) -> Vec<Unconfirmed> {
        let all = lock(&self.state).raw_pins.clone();
        let confirm = |raw: &RawPin| {
            self.hardware()
                .pins(raw.controller)
                .and_then(|pins| pins.confirm(&raw.pin.name))
        };
        let unknown = all
            .into_iter()
            .filter(|held| held.is_stuck || confirm(&held.pin).is_err());
        unknown
            .map(|held| Unconfirmed::Pin(held.pin.name))
            .collect()
    }

    /// The names of the raw pins that are held high.
    pub fn high_pins(&self) -> Vec<String> {
        self.busy_pins(true)
    }

    /// The names of the raw pins that were found high, and are held low.
    pub fn low_pins(&self) -> Vec<String> {
        self.busy_pins(false)
    }

    fn busy_pins(&self, high: bool) -> Vec<String> {
        let is_wanted = |held: &&HeldPin| held.is_busy() && held.high == Some(high);
        lock(&self.state)
            .raw_pins
            .iter()
            .filter(is_wanted)
            .map(|held| held.pin.name.clone())
            .collect()
    }

    /// Puts back every raw pin. It also cancels every upload, because the gate could not control the program that it
    /// would start.
    pub(super) fn reset_raw_work(&self, state: &mut GateState, now: Moment) {
        state.raw_pins_reset_at = now;
        for (_, upload) in &state.uploads {
            upload.cancel();
        }
        for held in &mut state.raw_pins {
            self.put_back(held);
        }
    }

    /// Returns the pin to how it was found. If that fails the pin stays listed, and the next stop tries again.
    pub(super) fn put_back(&self, held: &mut HeldPin) {
        if held.high.is_none() {
            return;
        }
        let put_back = |pins: &dyn Pins| pins.put_back(&held.pin.pin.name);
        match self.hardware().pins(held.pin.controller).and_then(put_back) {
            Ok(()) => {
                held.high = None;
                held.is_stuck = false;
            }
            Err(error) => {
                held.is_stuck = true;
                let news = GateNews::PinStuck {
                    pin: held.pin.name.clone(),
                    cause: error.to_string(),
                };
                self.general_alert(AlertCause::Hardware, news);
            }
        }
    }

    /// Keeps the raw pins that are still free in the wiring that is about to take over, and puts back the rest.
    pub(super) fn carry_raw_pins(&self, state: &mut GateState, next: &Wiring) {
        state.raw_pins.retain_mut(|held| {
            let controller = self
                .wiring()
                .controllers
                .get(held.pin.controller)
                .and_then(|controller| next.index_of(controller));
            let pin = &held.pin.pin;
            let controller = controller.filter(|&controller| {
                next.device_on(controller, &pin.name).is_none()
                    && next.bus_on(controller, pin).is_none()
            });
            match controller {
                Some(controller) => held.pin.controller = controller,
                None => self.put_back(held),
            }
            controller.is_some()
        });
    }
}
