//! Work on a board that is not about a declared device: raw pins, bus scans and uploads.
//!
//! A raw pin has no limits, so it must not be a declared device's. Nothing says which of its levels is harmless,
//! so its safe state is the one that it was found in.

use super::Gate;
use super::core::Core;
use super::errors::{PinError, Unconfirmed};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::devices::{FULL, Halted, Refusal};
use crate::events::{AlertCause, GateNews};
use crate::hardware::pins::{PinMode, Pins};
use crate::hardware::sensors::SensorScan;
use crate::hardware::upload::{FlashImage, UploadError, UploadProgress};
use crate::hardware::{Controller, RawPin, Wiring};

#[derive(Clone)]
pub struct Held {
    pub pin: RawPin,
    found_high: bool,
    /// The level that it is driven at. `None` once it has been put back.
    high: Option<bool>,
    /// Putting it back has failed.
    is_stuck: bool,
    asked_at: Moment,
}

impl Held {
    /// Whether putting it back could undo what was asked for.
    pub fn is_busy(&self) -> bool {
        self.high.is_some_and(|high| high || self.found_high)
    }
}

/// What a raw pin shows.
pub struct PinReading {
    /// `None` for an analog pin that has no digital side.
    pub is_high: Option<bool>,
    /// `None` unless it is an analog input.
    pub volts: Option<f64>,
}

impl Gate {
    /// Why `raw` may never be written.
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
        let admit = |core: &Core| {
            let held = core.raw.iter().find(|held| held.pin == *raw);
            let is_driven_as_found = |held: &Held| held.high == Some(held.found_high);
            // Either level can close a relay, so only the one that a pin was found at is always allowed.
            if held.is_some_and(|held| held.high.is_some() && high == held.found_high) {
                return Ok(());
            }
            let was_undone_since =
                held.is_some_and(|held| is_driven_as_found(held) && held.asked_at > asked_at);
            if was_undone_since || core.raw_dropped > asked_at && !core.ledger.is_stopped() {
                return Err(PinError::Refused(Refusal::Overtaken));
            }
            core.ledger
                .admit_work()
                .map_err(|halted| PinError::Refused(halted.into()))
        };
        self.update(|core, _| admit(core))?;
        let found_high = pins.borrow(&raw.pin)?;
        self.update(|core, _| {
            let drive = || pins.drive(&raw.pin.name, if high { FULL } else { 0 }, None);
            let written = admit(core).and_then(|()| Ok(drive()?));
            if written.is_ok() {
                core.raw.retain(|held| held.pin != *raw);
                core.raw.push(Held {
                    pin: raw.clone(),
                    found_high,
                    high: Some(high),
                    is_stuck: false,
                    asked_at,
                });
            } else if !core
                .raw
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
        let is_output = lock(&self.core)
            .raw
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
        let is_high = pins
            .peek(&raw.pin)
            .map(Some)
            .or_else(|error| volts.map(|_| None).ok_or(error))?;
        Ok(PinReading { is_high, volts })
    }

    pub(super) fn unconfirmed_pins(&self) -> Vec<Unconfirmed> {
        let all = lock(&self.core).raw.clone();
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
        let is_wanted = |held: &&Held| held.is_busy() && held.high == Some(high);
        lock(&self.core)
            .raw
            .iter()
            .filter(is_wanted)
            .map(|held| held.pin.name.clone())
            .collect()
    }

    /// Puts back every raw pin, and ends every upload: the program that it would start is beyond the gate.
    pub(super) fn drop_raw_work(&self, core: &mut Core, now: Moment) {
        core.raw_dropped = now;
        core.uploads.iter().for_each(|(_, upload)| upload.cancel());
        core.raw.iter_mut().for_each(|held| self.put_back(held));
    }

    /// If that fails the pin stays listed, and the next stop tries again.
    pub(super) fn put_back(&self, held: &mut Held) {
        if held.high.is_none() {
            return;
        }
        let put_back = |pins: &dyn Pins| pins.put_back(&held.pin.pin.name);
        match self.hardware().pins(held.pin.controller).and_then(put_back) {
            Ok(()) => (held.high, held.is_stuck) = (None, false),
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
    pub(super) fn carry_raw_pins(&self, core: &mut Core, next: &Wiring) {
        core.raw.retain_mut(|held| {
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

    pub fn scan(
        &self,
        (index, controller): (usize, &Controller),
        bus: Option<u32>,
    ) -> Result<SensorScan, String> {
        let board = &controller.board;
        let bus = bus
            .or(board.i2c_bus)
            .ok_or("this board has no usual I2C bus; add --bus N, for /dev/i2c-N")?;
        // A scan clocks these pins, which would rattle a relay on one.
        let held = |name: &str| {
            let is_it = |held: &Held| held.pin.controller == index && held.pin.pin.name == name;
            lock(&self.core)
                .raw
                .iter()
                .any(|held| is_it(held) && held.high.is_some())
        };
        let in_use = |name: &&String| self.wiring().device_on(index, name).is_some() || held(name);
        if let Some(name) = board
            .i2c_pins
            .iter()
            .find(in_use)
            .filter(|_| Some(bus) == board.i2c_bus)
        {
            return Err(format!(
                "pin {name} is part of that bus, and is in use for something else; move that first"
            ));
        }
        self.hardware().await_controller(index);
        self.hardware()
            .pins(index)
            .and_then(|pins| SensorScan::run(pins, bus))
            .map_err(|error| error.to_string())
    }

    /// Makes the microcontroller's outputs safe, and writes `image` to it. During an emergency stop, only our own
    /// firmware may be written.
    pub fn upload(
        &self,
        name: &str,
        image: &FlashImage,
        cancel: &Cancel,
        progress: &mut dyn FnMut(UploadProgress),
    ) -> Result<(), UploadError> {
        let no_reload = lock(&self.claiming);
        let controller = self
            .wiring()
            .peripheral(name)
            .map_err(UploadError::Refused)?
            .0;
        self.update(|core, _| {
            match core.ledger.admit_work() {
                Err(Halted::Stopped) if image.is_firmware() => {}
                other => other.map_err(|halted| UploadError::Refused(halted.to_string()))?,
            }
            if core.uploads.iter().any(|(other, _)| *other == controller) {
                return Err(UploadError::Refused(
                    "it is being flashed already; wait for that to end".into(),
                ));
            }
            core.uploads.push((controller, cancel.clone()));
            Ok(())
        })?;
        drop(no_reload);
        let result = self
            .hardware()
            .lend_port(controller, |port| image.upload(port, cancel, progress));
        lock(&self.core)
            .uploads
            .retain(|(other, _)| *other != controller);
        result.map_err(|error| UploadError::Refused(error.to_string()))??;
        if image.is_firmware() {
            self.hardware().await_controller(controller);
        }
        Ok(())
    }
}
