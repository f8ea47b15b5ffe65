//! The boards that can be simulated, and the chip's name for each Arduino pin.

/// A kind of Arduino.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// ATmega328P with Optiboot at 115200 baud. A Nano with the new bootloader is the same.
    Uno,
    /// ATmega328P with ATmegaBOOT at 57600 baud.
    OldNano,
    /// ATmega2560 with the STK500v2 bootloader at 115200 baud.
    Mega,
}

/// In the order of their Arduino numbers; A0 is 14.
const PINS_328P: &str =
    "PD0 PD1 PD2 PD3 PD4 PD5 PD6 PD7 PB0 PB1 PB2 PB3 PB4 PB5 PC0 PC1 PC2 PC3 PC4 PC5";
/// A0 is 54.
const PINS_2560: &str = "PE0 PE1 PE4 PE5 PG5 PE3 PH3 PH4 PH5 PH6 PB4 PB5 PB6 PB7 PJ1 PJ0 PH1 PH0 PD3 PD2 PD1 PD0 \
    PA0 PA1 PA2 PA3 PA4 PA5 PA6 PA7 PC7 PC6 PC5 PC4 PC3 PC2 PC1 PC0 PD7 PG2 PG1 PG0 PL7 PL6 PL5 PL4 PL3 PL2 PL1 PL0 \
    PB3 PB2 PB1 PB0 PF0 PF1 PF2 PF3 PF4 PF5 PF6 PF7 PK0 PK1 PK2 PK3 PK4 PK5 PK6 PK7";

impl Model {
    pub fn fqbn(self) -> &'static str {
        match self {
            Self::Uno => "arduino:avr:uno",
            Self::OldNano => "arduino:avr:nano:cpu=atmega328old",
            Self::Mega => "arduino:avr:mega:cpu=atmega2560",
        }
    }

    pub(crate) fn chip(self) -> &'static str {
        if self == Self::Mega {
            "atmega2560"
        } else {
            "atmega328p"
        }
    }

    fn pins(self) -> impl Iterator<Item = &'static str> {
        if self == Self::Mega {
            PINS_2560
        } else {
            PINS_328P
        }
        .split(' ')
    }

    pub(crate) fn pin_name(self, pin: u8) -> &'static str {
        self.pins()
            .nth(pin.into())
            .unwrap_or_else(|| panic!("{self:?} has no pin {pin}"))
    }

    /// `None` for a pin of the chip that the board does not bring out.
    pub(crate) fn pin_number(self, name: &str) -> Option<u8> {
        self.pins().position(|other| other == name)?.try_into().ok()
    }
}
