//! What the simulator says by itself.

use std::time::Duration;

use crate::Model;

/// What the board drives on a pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Low,
    High,
    /// Not driven. An input is floating, with or without its pull-up.
    Floating,
}

/// Something that happened on the board, with its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// Simulated time since the board started.
    pub at: Duration,
    pub kind: Kind,
}

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The first open of the port.
    Opened,
    /// The last close of the port.
    Closed,
    /// Power-up, the button, or the port being opened.
    Reset,
    /// Also how Optiboot starts the application.
    WatchdogReset,
    /// An output changed. `pin` is the Arduino number.
    Pin { pin: u8, level: Level },
    /// The firmware wrote a register of an attached I2C device.
    I2c {
        address: u8,
        register: u8,
        value: u8,
    },
    /// Bytes from the host were lost because the firmware was not reading. Once per reset.
    Overrun,
    /// Bytes were lost because the two ends differ in speed. Once per reset.
    WrongSpeed { host: u32, board: u32 },
    /// The firmware crashed, or slept with interrupts off.
    Halted,
}

impl Event {
    pub(crate) fn parse(line: &str, model: Model) -> Option<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let [name, micros, rest @ ..] = words.as_slice() else {
            return None;
        };
        let kind = match (*name, rest) {
            ("open", []) => Kind::Opened,
            ("close", []) => Kind::Closed,
            ("reset", ["external"]) => Kind::Reset,
            ("reset", ["watchdog"]) => Kind::WatchdogReset,
            ("pin", [pin, "0"]) => Kind::Pin {
                pin: model.pin_number(pin)?,
                level: Level::Low,
            },
            ("pin", [pin, "1"]) => Kind::Pin {
                pin: model.pin_number(pin)?,
                level: Level::High,
            },
            ("pin", [pin, "z"]) => Kind::Pin {
                pin: model.pin_number(pin)?,
                level: Level::Floating,
            },
            ("i2c", [address, register, value]) => Kind::I2c {
                address: byte(address)?,
                register: byte(register)?,
                value: byte(value)?,
            },
            ("overrun", []) => Kind::Overrun,
            ("badbaud", [host, board]) => Kind::WrongSpeed {
                host: host.parse().ok()?,
                board: board.parse().ok()?,
            },
            ("halted", []) => Kind::Halted,
            _ => return None,
        };
        Some(Self {
            at: Duration::from_micros(micros.parse().ok()?),
            kind,
        })
    }

    /// The new level, if this is a change of `pin`.
    pub(crate) fn level_of(&self, pin: u8) -> Option<Level> {
        match self.kind {
            Kind::Pin {
                pin: changed,
                level,
            } if changed == pin => Some(level),
            _ => None,
        }
    }
}

pub(crate) fn byte(hex: &str) -> Option<u8> {
    u8::from_str_radix(hex.strip_prefix("0x")?, 16).ok()
}
