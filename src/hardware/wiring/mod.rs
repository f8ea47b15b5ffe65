//! What the config says is wired where.

mod avr;
mod inspect;
mod raw;
mod settings;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::inspect::check_file;
pub use self::raw::RawPin;
#[cfg(feature = "weather")]
pub use self::wire::is_forecast;
pub use self::wire::{Wire, WireConnection, connection_keys};
use crate::base::text::{quoted, suggest};
use crate::devices::{Device, Devices};
use crate::hardware::boards::Board;
use crate::hardware::linux::GpioDriver;
use crate::hardware::pins::Pin;
use crate::hardware::remote::RemoteDevice;
use crate::hardware::watchdog;

/// The index of the Linux board in [`Wiring::controllers`].
pub const LINUX_BOARD: usize = 0;

/// Something with pins: the Linux board, or a microcontroller on a serial port, which the config calls a peripheral.
pub struct Controller {
    /// Empty for the Linux board.
    pub name: String,
    pub board: Board,
    /// A peripheral's serial port.
    pub port: Option<PathBuf>,
    pub simulated: bool,
}

impl Controller {
    /// A pin's name as the config spells it: `GPIO17`, `uno:7`.
    pub fn pin_name(&self, pin: &Pin) -> String {
        if self.name.is_empty() {
            pin.name.clone()
        } else {
            format!("{}:{}", self.name, pin.name)
        }
    }
}

/// The config's boards and devices, and how each device is connected. It is checked, and nothing is opened for it.
pub struct Wiring {
    /// The Linux board, and then the peripherals.
    pub controllers: Vec<Controller>,
    pub devices: Arc<Devices>,
    /// One for each device, at the device's index.
    pub wires: Vec<Wire>,
    pub driver: GpioDriver,
    pub watchdog: Option<watchdog::WatchdogSettings>,
}

impl Wiring {
    /// Each device with its wire.
    pub fn wired(&self) -> impl Iterator<Item = (&Device, &Wire)> {
        self.devices.iter().zip(&self.wires)
    }

    pub fn is_simulated(&self) -> bool {
        self.controllers.first().is_some_and(|own| own.simulated)
    }

    /// The index in this wiring of a controller from another one, if both have it.
    pub fn index_of(&self, controller: &Controller) -> Option<usize> {
        let is_same = |own: &Controller| {
            own.name == controller.name
                && own.port == controller.port
                && (own.port.is_none() || own.board.name == controller.board.name)
        };
        self.controllers.iter().position(is_same)
    }

    /// The device of `other` that has this one's id, and is connected in the same way.
    pub fn same_device<'a>(&self, device: &Device, other: &'a Self) -> Option<&'a Device> {
        let twin = other.devices.by_id(&device.id)?;
        let (ours, theirs) = (self.wires.get(device.index)?, other.wires.get(twin.index)?);
        let same_controller =
            other.index_of(self.controllers.get(ours.controller)?) == Some(theirs.controller);
        let same_unit = device.kind.is_output() || device.unit == twin.unit;
        let same_job = (device.kind, device.safe, device.active_low)
            == (twin.kind, twin.safe, twin.active_low);
        (same_controller
            && same_job
            && same_unit
            && device.is_virtual() == twin.is_virtual()
            && self.remote(device) == other.remote(twin)
            && self.is_forecast(device) == other.is_forecast(twin)
            && ours.pin == theirs.pin
            && ours.setup() == theirs.setup())
        .then_some(twin)
    }

    /// Whether a running daemon can change over to `next`. The error says which change needs a restart.
    pub fn allows_successor(&self, next: &Self) -> Result<(), String> {
        if self.is_simulated() != next.is_simulated() {
            return Err("a change to or from board = \"sim\" needs a restart of the daemon".into());
        }
        if self.driver != next.driver || self.watchdog != next.watchdog {
            return Err("a change to [hardware] needs a restart of the daemon".into());
        }
        Ok(())
    }

    /// The topics of a device on MQTT. `None` for any other.
    pub fn remote(&self, device: &Device) -> Option<&RemoteDevice> {
        if let WireConnection::Remote(remote) = &self.wires.get(device.index)?.connection {
            Some(remote)
        } else {
            None
        }
    }

    /// The devices on MQTT, each with its topics.
    pub fn remotes(&self) -> impl Iterator<Item = (&Device, &RemoteDevice)> {
        self.devices
            .iter()
            .filter_map(|device| Some((device, self.remote(device)?)))
    }

    /// Whether the device is a sensor whose values come from the weather forecast.
    pub fn is_forecast(&self, device: &Device) -> bool {
        matches!(
            self.wires.get(device.index),
            Some(Wire {
                connection: WireConnection::Forecast(_),
                ..
            })
        )
    }

    /// The first device that is declared on a pin.
    pub fn device_on(&self, controller: usize, pin: &str) -> Option<&Device> {
        let is_there = |wire: &Wire| {
            wire.controller == controller && wire.pin.as_ref().is_some_and(|own| own.name == pin)
        };
        self.devices.get(self.wires.iter().position(is_there)?)
    }

    /// If a sensor's I2C bus needs this pin, that bus, named after the sensor.
    pub fn bus_on(&self, controller: usize, pin: &Pin) -> Option<String> {
        let board = &self
            .controllers
            .get(controller)
            .filter(|controller| controller.board.i2c_pins.contains(&pin.name))?
            .board;
        let uses = |wire: &Wire| {
            wire.controller == controller
                && wire.i2c_bus().is_some_and(|bus| Some(bus) == board.i2c_bus)
        };
        Some(format!(
            "the I2C bus of {}",
            self.devices.get(self.wires.iter().position(uses)?)?.id
        ))
    }

    /// The microcontrollers, each with its index.
    pub fn peripherals(&self) -> impl Iterator<Item = (usize, &Controller)> {
        self.controllers.iter().enumerate().skip(1)
    }

    /// The peripherals that a program can be uploaded to.
    pub fn flashable(&self) -> impl Iterator<Item = &Controller> {
        self.peripherals()
            .map(|(_, controller)| controller)
            .filter(|controller| controller.board.upload.is_some())
    }

    /// The microcontroller of this name, with its index.
    pub fn peripheral(&self, name: &str) -> Result<(usize, &Controller), String> {
        self.peripherals()
            .find(|(_, controller)| controller.name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let names: Vec<&str> = self
                    .peripherals()
                    .map(|(_, controller)| controller.name.as_str())
                    .collect();
                let remedy = if names.is_empty() {
                    "the config declares none; `pinward hardware discover` prints what to add"
                        .into()
                } else {
                    suggest(name, &names)
                };
                format!("unknown peripheral {}; {remedy}", quoted(name))
            })
    }

    /// The peripheral `name`, or with none the Linux board.
    pub fn controller(&self, name: Option<&str>) -> Result<(usize, &Controller), String> {
        match name {
            Some(name) => self.peripheral(name),
            None => Ok((
                LINUX_BOARD,
                self.controllers.first().ok_or_else(String::new)?,
            )),
        }
    }

    /// Draws a controller's pin headers as text, with what is wired where.
    pub fn draw(&self, index: usize, controller: &Controller) -> String {
        let user = |name: &str| {
            let bus = || {
                self.bus_on(index, &controller.board.pin(name).ok()?)
                    .map(|_| "I2C".into())
            };
            self.device_on(index, name)
                .map(|device| device.id.clone())
                .or_else(bus)
        };
        let mut text = controller.board.draw(&user);
        if !controller.board.has_pin_map() {
            for (device, wire) in self.wired().filter(|(_, wire)| wire.controller == index) {
                if let Some(pin) = &wire.pin {
                    text += &format!("{}  [{}]\n", pin.name, device.id);
                }
            }
        }
        text
    }
}
