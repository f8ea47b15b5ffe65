//! Work on a whole board: scanning its I2C bus, and writing a program to it.

use super::Gate;
use super::state::HeldPin;
use crate::base::cancel::Cancel;
use crate::base::sync::lock;
use crate::devices::Halted;
use crate::hardware::Controller;
use crate::hardware::sensors::SensorScan;
use crate::hardware::upload::{FlashImage, UploadError, UploadProgress};

impl Gate {
    /// Looks for sensors on a controller's I2C bus: on `bus`, or else on the board's usual one.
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
            let is_it = |held: &HeldPin| held.pin.controller == index && held.pin.pin.name == name;
            lock(&self.state)
                .raw_pins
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
        self.update(|state, _| {
            match state.ledger.admit_work() {
                Err(Halted::Stopped) if image.is_firmware() => {}
                other => other.map_err(|halted| UploadError::Refused(halted.to_string()))?,
            }
            if state.uploads.iter().any(|(other, _)| *other == controller) {
                return Err(UploadError::Refused(
                    "it is being flashed already; wait for that to end".into(),
                ));
            }
            state.uploads.push((controller, cancel.clone()));
            Ok(())
        })?;
        drop(no_reload);
        let result = self
            .hardware()
            .lend_port(controller, |port| image.upload(port, cancel, progress));
        lock(&self.state)
            .uploads
            .retain(|(other, _)| *other != controller);
        result.map_err(|error| UploadError::Refused(error.to_string()))??;
        if image.is_firmware() {
            self.hardware().await_controller(controller);
        }
        Ok(())
    }
}
