//! The firmwares, and what differs between their boards.

use std::ops::Range;

use pinward_wire::{Hello, Mcu, VERSION};
use simboard::{Model, Setup};

const IMAGE: &str = include_str!("../../atmega328p.hex");
const SKETCH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sketch/Pinward/Pinward.ino");

/// A firmware on a board that the suite runs against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    RustOnUno,
    SketchOnUno,
    SketchOnMega,
}

impl Target {
    fn pick<T>(self, uno: T, mega: T) -> T {
        if self == Self::SketchOnMega {
            mega
        } else {
            uno
        }
    }

    /// A board with this firmware, behind the usual bootloader.
    pub fn setup(self) -> Setup {
        self.setup_on(self.pick(Model::Uno, Model::Mega))
    }

    pub fn setup_on(self, model: Model) -> Setup {
        match self {
            Self::RustOnUno => Setup::new(model).application(IMAGE),
            _ => Setup::new(model).application(&simboard::compile(
                self.pick(Model::Uno, Model::Mega),
                SKETCH.as_ref(),
            )),
        }
    }

    pub fn hello(self) -> Hello {
        Hello {
            version: VERSION,
            mcu: self.pick(Mcu::Atmega328p, Mcu::Atmega2560),
            pins: self.pins().end,
        }
    }

    /// All but the serial line's.
    pub fn pins(self) -> Range<u8> {
        2..self.pick(20, 70)
    }

    pub fn a0(self) -> u8 {
        self.pick(14, 54)
    }

    pub fn analog_channels(self) -> u8 {
        self.pick(8, 16)
    }

    pub fn sda_and_scl(self) -> [u8; 2] {
        self.pick([18, 19], [20, 21])
    }

    pub fn pwm_pins(self) -> &'static [u8] {
        self.pick(
            &[3, 5, 6, 9, 10, 11],
            &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 44, 45, 46],
        )
    }

    /// Whether the pin has an interrupt.
    pub fn can_count(self, pin: u8) -> bool {
        self.pick(
            true,
            matches!(pin, 2 | 3 | 10..=13 | 18..=21 | 50..=53 | 62..=69),
        )
    }

    /// The pins of the timer that also keeps the time.
    pub fn clock_pins(self) -> [u8; 2] {
        self.pick([5, 6], [4, 13])
    }

    /// The pins of the other 8-bit timer.
    pub fn coarse_pins(self) -> [u8; 2] {
        self.pick([3, 11], [9, 10])
    }

    /// Two pins of the 16-bit timer that servos need.
    pub fn servo_timer_pins(self) -> [u8; 2] {
        self.pick([9, 10], [44, 45])
    }
}
