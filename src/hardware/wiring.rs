//! What the config says is wired where.

mod settings;

use std::path::PathBuf;
use std::sync::Arc;

use super::boards::Board;
use super::linux::Driver;
use super::pins::Pin;
use super::remote::RemoteDevice;
use super::watchdog;
use super::wire::{Connection, Wire};
use crate::base::text::{quoted, suggest};
use crate::devices::{Device, Devices};

/// The index of the Linux board among the places.
pub const LINUX_BOARD: usize = 0;

/// Something with pins: the Linux board, or a peripheral on a serial port.
pub struct Controller {
    /// Empty for the Linux board.
    pub name: String,
    pub board: Board,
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

pub struct Wiring {
    pub controllers: Vec<Controller>,
    pub devices: Arc<Devices>,
    /// One for each device.
    pub wires: Vec<Wire>,
    pub driver: Driver,
    pub watchdog: Option<watchdog::Settings>,
}

impl Wiring {
    /// Each device with its wire.
    pub fn wired(&self) -> impl Iterator<Item = (&Device, &Wire)> {
        self.devices.iter().zip(&self.wires)
    }

    pub fn is_simulated(&self) -> bool {
        self.controllers.first().is_some_and(|own| own.simulated)
    }

    /// Where this wiring has a place of another wiring's.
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
            && self.remote(device) == other.remote(twin)
            && self.is_forecast(device) == other.is_forecast(twin)
            && ours.pin == theirs.pin
            && ours.line() == theirs.line())
        .then_some(twin)
    }

    /// Why a running daemon cannot change over to `next`.
    pub fn allows_successor(&self, next: &Self) -> Result<(), String> {
        match (
            self.is_simulated() == next.is_simulated(),
            self.driver == next.driver && self.watchdog == next.watchdog,
        ) {
            (false, _) => {
                Err("a change to or from board = \"sim\" needs a restart of the daemon".into())
            }
            (_, false) => Err("a change to [hardware] needs a restart of the daemon".into()),
            _ => Ok(()),
        }
    }

    pub fn remote(&self, device: &Device) -> Option<&RemoteDevice> {
        if let Connection::Remote(remote) = &self.wires.get(device.index)?.connection {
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

    pub fn is_forecast(&self, device: &Device) -> bool {
        matches!(
            self.wires.get(device.index),
            Some(Wire {
                connection: Connection::Forecast(_),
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

    /// The sensor whose I2C bus needs a pin.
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

    pub fn peripherals(&self) -> impl Iterator<Item = (usize, &Controller)> {
        self.controllers.iter().enumerate().skip(1)
    }

    pub fn peripheral(&self, name: &str) -> Result<(usize, &Controller), String> {
        self.peripherals()
            .find(|(_, controller)| controller.name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let names: Vec<&str> = self
                    .peripherals()
                    .map(|(_, controller)| controller.name.as_str())
                    .collect();
                let remedy = match names.is_empty() {
                    true => {
                        "the config declares none; `pinward hardware discover` prints what to add"
                            .into()
                    }
                    false => suggest(name, &names),
                };
                format!("unknown peripheral {}; {remedy}", quoted(name))
            })
    }

    /// The peripheral `name`, or with none the Linux board.
    pub fn controller(&self, name: Option<&str>) -> Result<(usize, &Controller), String> {
        name.map_or_else(
            || {
                self.controllers
                    .iter()
                    .enumerate()
                    .next()
                    .ok_or_else(String::new)
            },
            |name| self.peripheral(name),
        )
    }

    /// A place's headers, with what is wired where.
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
                text.extend(
                    wire.pin
                        .as_ref()
                        .map(|pin| format!("{}  [{}]\n", pin.name, device.id)),
                );
            }
        }
        text
    }
}
