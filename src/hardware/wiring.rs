//! What the config says is wired where, checked against the boards' files before anything is opened.

use std::path::{Path, PathBuf};

use super::boards::Board;
use super::linux::Driver;
use super::pins::Pin;
use super::remote::Remote;
use super::wire::{self, Job, Wire};
use super::{avr, watchdog};
use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Home, Section};
use crate::devices::{Device, Devices};

/// The index of the Linux board among the places.
pub const OWN: usize = 0;

/// Something with pins: the Linux board, or a peripheral on a serial port.
pub struct Place {
    /// Empty for the Linux board.
    pub name: String,
    pub board: Board,
    pub port: Option<PathBuf>,
    pub simulated: bool,
}

impl Place {
    /// A pin's name as the config spells it: `GPIO17`, `uno:7`.
    pub fn spell(&self, pin: &Pin) -> String {
        if self.name.is_empty() { pin.name.clone() } else { format!("{}:{}", self.name, pin.name) }
    }
}

pub struct Wiring {
    pub places: Vec<Place>,
    pub devices: Devices,
    /// One for each device.
    pub wires: Vec<Wire>,
    pub driver: Driver,
    pub watchdog: Option<watchdog::Settings>,
}

impl Wiring {
    /// The top-level keys that [`Self::read`] needs.
    pub const KEYS: [&str; 4] = ["board", "hardware", "peripherals", "devices"];

    pub fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        let mut places = vec![own_place(root, home)?];
        let peripherals = root.section("peripherals")?;
        for name in peripherals.keys() {
            places.push(peripheral(&peripherals, name, &places, home)?);
        }
        let (keys, section) = (root.section("hardware")?, root.section("devices")?);
        keys.allow(&["gpio", "watchdog", "watchdog_timeout"])?;
        let mut wiring = Self {
            driver: keys.choice("gpio", &[("chardev", Driver::Chardev), ("rppal", Driver::Rppal)])?.unwrap_or_default(),
            watchdog: read_watchdog(&keys)?,
            devices: Devices::read(&section, &wire::keys())?,
            wires: Vec::new(),
            places,
        };
        for device in wiring.devices.iter() {
            let keys = section.section(&device.id)?;
            let wire = Wire::read(&wiring, device, &keys)?;
            if let Some((line, place)) = wire.line().zip(wiring.places.get(wire.place)).filter(|_| wire.place != OWN) {
                let neighbours = wiring.wired().filter(|(_, other)| other.place == wire.place);
                let earlier: Vec<_> =
                    neighbours.filter_map(|(device, other)| Some((device.id.as_str(), other.line()?))).collect();
                avr::check(&place.board, line, &earlier).map_err(|(key, problem)| keys.error(key, problem))?;
            }
            wiring.wires.push(wire);
        }
        for (device, wire) in wiring.wired() {
            let Some(pin) = &wire.pin else { continue };
            let first = wiring.device_on(wire.place, &pin.name).filter(|first| first.index != device.index);
            if let Some(user) = first.map(|first| first.id.clone()).or_else(|| wiring.bus_on(wire.place, pin)) {
                let message = format!("{} is already used by {user}; give each its own pin", pin.name);
                return Err(section.section(&device.id)?.error("pin", message));
            }
        }
        for (index, wire) in wiring.wires.iter().enumerate() {
            wiring.devices.default_unit(index, wire.unit());
        }
        Ok(wiring)
    }

    /// What works, and is unwise.
    pub fn warnings(&self) -> Vec<String> {
        let is_blinked = |wire: &Wire| {
            self.places
                .get(wire.place)
                .zip(wire.line())
                .is_some_and(|(place, line)| avr::is_blinked(&place.board, line))
        };
        let blinked = self.wired().filter(|(_, wire)| is_blinked(wire));
        blinked
            .map(|(device, _)| {
                format!(
                    "{}: the bootloader drives pin 13 low at every reset, which switches it on; use another pin",
                    device.id
                )
            })
            .collect()
    }

    /// Each device with its wire.
    pub fn wired(&self) -> impl Iterator<Item = (&Device, &Wire)> {
        self.devices.iter().zip(&self.wires)
    }

    pub fn is_simulated(&self) -> bool {
        self.places.first().is_some_and(|own| own.simulated)
    }

    /// Where this wiring has a place of another wiring's.
    pub fn index_of(&self, place: &Place) -> Option<usize> {
        let is_same = |own: &Place| {
            own.name == place.name
                && own.port == place.port
                && (own.port.is_none() || own.board.name == place.board.name)
        };
        self.places.iter().position(is_same)
    }

    /// The device of `other` that has this one's id, and is connected in the same way.
    pub fn twin<'a>(&self, device: &Device, other: &'a Self) -> Option<&'a Device> {
        let twin = other.devices.by_id(&device.id)?;
        let (ours, theirs) = (self.wires.get(device.index)?, other.wires.get(twin.index)?);
        let same_place = other.index_of(self.places.get(ours.place)?) == Some(theirs.place);
        let same_job = (device.kind, device.safe, device.active_low) == (twin.kind, twin.safe, twin.active_low);
        (same_place
            && same_job
            && self.remote(device) == other.remote(twin)
            && self.is_forecast(device) == other.is_forecast(twin)
            && ours.pin == theirs.pin
            && ours.line() == theirs.line())
        .then_some(twin)
    }

    /// Why a running daemon cannot change over to `next`.
    pub fn allows_successor(&self, next: &Self) -> Result<(), String> {
        match (self.is_simulated() == next.is_simulated(), self.driver == next.driver && self.watchdog == next.watchdog)
        {
            (false, _) => Err("a change to or from board = \"sim\" needs a restart of the daemon".into()),
            (_, false) => Err("a change to [hardware] needs a restart of the daemon".into()),
            _ => Ok(()),
        }
    }

    pub fn remote(&self, device: &Device) -> Option<&Remote> {
        if let Job::Remote(remote) = &self.wires.get(device.index)?.job { Some(remote) } else { None }
    }

    pub fn is_forecast(&self, device: &Device) -> bool {
        matches!(self.wires.get(device.index), Some(Wire { job: Job::Forecast(_), .. }))
    }

    /// The first device that is declared on a pin.
    pub fn device_on(&self, place: usize, pin: &str) -> Option<&Device> {
        let is_there = |wire: &Wire| wire.place == place && wire.pin.as_ref().is_some_and(|own| own.name == pin);
        self.devices.get(self.wires.iter().position(is_there)?)
    }

    /// The sensor whose I2C bus needs a pin.
    pub fn bus_on(&self, place: usize, pin: &Pin) -> Option<String> {
        let board = &self.places.get(place).filter(|place| place.board.i2c_pins.contains(&pin.name))?.board;
        let uses = |wire: &Wire| wire.place == place && wire.i2c_bus().is_some_and(|bus| Some(bus) == board.i2c_bus);
        Some(format!("the I2C bus of {}", self.devices.get(self.wires.iter().position(uses)?)?.id))
    }

    pub fn peripherals(&self) -> impl Iterator<Item = (usize, &Place)> {
        self.places.iter().enumerate().skip(1)
    }

    pub fn peripheral(&self, name: &str) -> Result<(usize, &Place), String> {
        self.peripherals().find(|(_, place)| place.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names: Vec<&str> = self.peripherals().map(|(_, place)| place.name.as_str()).collect();
            let remedy = match names.is_empty() {
                true => "the config declares none; `pinward hardware discover` prints what to add".into(),
                false => suggest(name, &names),
            };
            format!("unknown peripheral {}; {remedy}", quoted(name))
        })
    }

    /// The peripheral `name`, or with none the Linux board.
    pub fn place(&self, name: Option<&str>) -> Result<(usize, &Place), String> {
        name.map_or_else(|| self.places.iter().enumerate().next().ok_or_else(String::new), |name| self.peripheral(name))
    }

    /// A place's headers, with what is wired where.
    pub fn draw(&self, index: usize, place: &Place) -> String {
        let user = |name: &str| {
            let bus = || self.bus_on(index, &place.board.pin(name).ok()?).map(|_| "I2C".into());
            self.device_on(index, name).map(|device| device.id.clone()).or_else(bus)
        };
        let mut text = place.board.draw(&user);
        if !place.board.has_pin_map() {
            for (device, wire) in self.wired().filter(|(_, wire)| wire.place == index) {
                text.extend(wire.pin.as_ref().map(|pin| format!("{}  [{}]\n", pin.name, device.id)));
            }
        }
        text
    }
}

fn own_place(root: &Section, home: &Home) -> Result<Place, ConfigError> {
    let name = root.text("board")?.unwrap_or("auto").trim();
    let simulated = name.eq_ignore_ascii_case("sim");
    let board = match name {
        _ if simulated => Board::simulated(),
        _ if name.eq_ignore_ascii_case("auto") => Board::detect(Path::new("/")),
        _ => Board::named(name, home)
            .map_err(|problem| root.error("board", format!("{problem} (or \"auto\", \"sim\")")))?,
    };
    if board.is_microcontroller {
        let remedy = "declare it in a section like [peripherals.uno], and write \"auto\" or \"sim\" here";
        return Err(root.error("board", format!("the {} cannot run Pinward itself; {remedy}", board.title)));
    }
    Ok(Place { name: String::new(), board, port: None, simulated })
}

fn peripheral(section: &Section, name: &str, earlier: &[Place], home: &Home) -> Result<Place, ConfigError> {
    if name.is_empty() || name.len() > 32 || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        return Err(section.error(name, "a name has up to 32 letters, digits, _ and -; write it like uno"));
    }
    if let Some(twin) = earlier.iter().find(|other| other.name.eq_ignore_ascii_case(name)) {
        return Err(section.error(name, format!("differs from {} only in letter case; rename one", twin.name)));
    }
    let keys = section.section(name)?;
    keys.allow(&["board", "port"])?;
    let missing = |key| keys.error(key, "is missing; `pinward hardware discover` prints what to add");
    let board = keys.parsed("board", |word| Board::named(word, home))?.ok_or_else(|| missing("board"))?;
    if !board.is_microcontroller {
        return Err(
            keys.error("board", format!("the {} is no microcontroller; write one like \"arduino-uno\"", board.title))
        );
    }
    let port = home.file(keys.text("port")?.ok_or_else(|| missing("port"))?.trim());
    if let Some(other) = earlier.iter().find(|other| other.port.as_ref() == Some(&port)) {
        return Err(keys.error("port", format!("is already used by {}; give each its own port", other.name)));
    }
    Ok(Place { name: name.into(), board, port: Some(port), simulated: false })
}

fn read_watchdog(keys: &Section) -> Result<Option<watchdog::Settings>, ConfigError> {
    match (keys.text("watchdog")?, keys.duration("watchdog_timeout")?) {
        (None, Some(_)) => Err(keys.error("watchdog_timeout", "needs a watchdog; add watchdog = \"/dev/watchdog\"")),
        (path, timeout) => Ok(path.map(|path| watchdog::Settings { path: path.into(), timeout })),
    }
}
