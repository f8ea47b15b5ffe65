//! Reading the wiring from the config. It is checked against the boards' files before anything is opened.

use std::path::Path;
use std::sync::Arc;

use super::wire::{Wire, WireConnection};
use super::{Controller, LINUX_BOARD, Wiring, avr, connection_keys};
use crate::config::{ConfigError, Home, Section};
use crate::devices::Devices;
use crate::hardware::boards::Board;
use crate::hardware::linux::GpioDriver;
use crate::hardware::watchdog;

impl Wiring {
    /// The top-level keys that [`Self::read`] needs.
    pub const KEYS: [&str; 4] = ["board", "hardware", "peripherals", "devices"];

    pub fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        let mut controllers = vec![linux_board(root, home)?];
        let peripherals = root.section("peripherals")?;
        for name in peripherals.keys() {
            controllers.push(peripheral(&peripherals, name, &controllers, home)?);
        }
        let (keys, section) = (root.section("hardware")?, root.section("devices")?);
        keys.allow(&["gpio", "watchdog", "watchdog_timeout"])?;
        let mut wiring = Self {
            driver: keys
                .choice(
                    "gpio",
                    &[
                        ("chardev", GpioDriver::Chardev),
                        ("rppal", GpioDriver::Rppal),
                    ],
                )?
                .unwrap_or_default(),
            watchdog: read_watchdog(&keys)?,
            devices: Devices::read(&section, &connection_keys())?.into(),
            wires: Vec::new(),
            controllers,
        };
        for device in wiring.devices.iter() {
            let keys = section.section(&device.id)?;
            let wire = Wire::read(&wiring, device, &keys)?;
            if let Some((setup, controller)) = wire
                .setup()
                .zip(wiring.controllers.get(wire.controller))
                .filter(|_| wire.controller != LINUX_BOARD)
            {
                let neighbours = wiring
                    .wired()
                    .filter(|(_, other)| other.controller == wire.controller);
                let earlier: Vec<_> = neighbours
                    .filter_map(|(device, other)| Some((device.id.as_str(), other.setup()?)))
                    .collect();
                avr::check(&controller.board, setup, &earlier)
                    .map_err(|(key, problem)| keys.error(key, problem))?;
            }
            wiring.wires.push(wire);
        }
        for (device, wire) in wiring.wired() {
            let Some(pin) = &wire.pin else { continue };
            let first = wiring
                .device_on(wire.controller, &pin.name)
                .filter(|first| first.index != device.index);
            if let Some(user) = first
                .map(|first| first.id.clone())
                .or_else(|| wiring.bus_on(wire.controller, pin))
            {
                let message = format!(
                    "{} is already used by {user}; give each its own pin",
                    pin.name
                );
                return Err(section.section(&device.id)?.error("pin", message));
            }
        }
        for (index, wire) in wiring.wires.iter().enumerate() {
            let devices = Arc::make_mut(&mut wiring.devices);
            devices.default_unit(index, wire.unit());
            devices.set_address(index, address(wire, &wiring.controllers));
        }
        Ok(wiring)
    }
}

/// What an output is physically connected to, in words that stay the same when it or its peripheral is renamed.
fn address(wire: &Wire, controllers: &[Controller]) -> Option<String> {
    if let WireConnection::Remote(remote) = &wire.connection {
        return Some(remote.address());
    }
    let port = controllers
        .get(wire.controller)?
        .port
        .as_deref()
        .unwrap_or(Path::new("board"));
    Some(format!("{} {}", port.display(), wire.pin.as_ref()?.name))
}

fn linux_board(root: &Section, home: &Home) -> Result<Controller, ConfigError> {
    let name = root.text("board")?.unwrap_or("auto").trim();
    let simulated = name.eq_ignore_ascii_case("sim");
    let board = match name {
        _ if simulated => Board::simulated(),
        _ if name.eq_ignore_ascii_case("auto") => Board::detect(Path::new("/")),
        _ => Board::named(name, home)
            .map_err(|problem| root.error("board", format!("{problem} (or \"auto\", \"sim\")")))?,
    };
    if board.is_microcontroller {
        let remedy =
            "declare it in a section like [peripherals.uno], and write \"auto\" or \"sim\" here";
        return Err(root.error(
            "board",
            format!("the {} cannot run Pinward itself; {remedy}", board.title),
        ));
    }
    Ok(Controller {
        name: String::new(),
        board,
        port: None,
        simulated,
    })
}

fn peripheral(
    section: &Section,
    name: &str,
    earlier: &[Controller],
    home: &Home,
) -> Result<Controller, ConfigError> {
    if name.is_empty()
        || name.len() > 32
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    {
        return Err(section.error(
            name,
            "a name has up to 32 letters, digits, _ and -; write it like uno",
        ));
    }
    if let Some(namesake) = earlier
        .iter()
        .find(|other| other.name.eq_ignore_ascii_case(name))
    {
        return Err(section.error(
            name,
            format!(
                "differs from {} only in letter case; rename one",
                namesake.name
            ),
        ));
    }
    let keys = section.section(name)?;
    keys.allow(&["board", "port"])?;
    let missing = |key| {
        keys.error(
            key,
            "is missing; `pinward hardware discover` prints what to add",
        )
    };
    let board = keys
        .parsed("board", |word| Board::named(word, home))?
        .ok_or_else(|| missing("board"))?;
    if !board.is_microcontroller {
        return Err(keys.error(
            "board",
            format!(
                "the {} is no microcontroller; write one like \"arduino-uno\"",
                board.title
            ),
        ));
    }
    let port = home.file(keys.text("port")?.ok_or_else(|| missing("port"))?.trim());
    if let Some(other) = earlier
        .iter()
        .find(|other| other.port.as_ref() == Some(&port))
    {
        return Err(keys.error(
            "port",
            format!("is already used by {}; give each its own port", other.name),
        ));
    }
    Ok(Controller {
        name: name.into(),
        board,
        port: Some(port),
        simulated: false,
    })
}

fn read_watchdog(keys: &Section) -> Result<Option<watchdog::WatchdogSettings>, ConfigError> {
    match (keys.text("watchdog")?, keys.duration("watchdog_timeout")?) {
        (None, Some(_)) => Err(keys.error(
            "watchdog_timeout",
            "needs a watchdog; add watchdog = \"/dev/watchdog\"",
        )),
        (path, timeout) => Ok(path.map(|path| watchdog::WatchdogSettings {
            path: path.into(),
            timeout,
        })),
    }
}
