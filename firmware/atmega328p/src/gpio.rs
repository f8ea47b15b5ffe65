//! Digital pins by their Arduino numbers.

use core::convert::Infallible;

use avr_device::interrupt;
use embedded_hal::digital::{ErrorType, InputPin, OutputPin};
use pinward_firmware::FlexPin;
use pinward_wire::Bias;

pub const PINS: usize = 20;

// Each port is three registers in a row. Pins are chosen at run time, so they go by address rather than by type.
const PORT_B: u8 = 0x23;
const PORT_C: u8 = 0x26;
const PORT_D: u8 = 0x29;
const INPUT: u8 = 0;
const DIRECTION: u8 = 1;
/// An output's level, and an input's pull-up.
const LATCH: u8 = 2;

/// A digital pin, as its port's address and its bit there.
#[derive(Clone, Copy, PartialEq)]
pub struct Pin {
    port: u8,
    mask: u8,
}

impl Pin {
    pub const SDA: Self = Self {
        port: PORT_C,
        mask: 1 << 4,
    };
    pub const SCL: Self = Self {
        port: PORT_C,
        mask: 1 << 5,
    };

    /// Pins 0 and 1 are the serial line.
    pub fn new(number: u8) -> Option<Self> {
        let (port, bit) = match number {
            2..=7 => (PORT_D, number),
            8..=13 => (PORT_B, number - 8),
            14..=19 => (PORT_C, number - 14),
            _ => return None,
        };
        Some(Self {
            port,
            mask: 1 << bit,
        })
    }

    pub fn read(self) -> bool {
        // SAFETY: the address is a port's, and reading it has no effect.
        unsafe { self.register(INPUT).read_volatile() & self.mask != 0 }
    }

    pub fn write(self, high: bool) {
        self.change(LATCH, high);
    }

    fn register(self, offset: u8) -> *mut u8 {
        usize::from(self.port + offset) as *mut u8
    }

    fn change(self, offset: u8, set: bool) {
        let (register, bits) = (self.register(offset), if set { self.mask } else { 0 });
        // SAFETY: the address is a port's. Interrupts are off because the servos' handlers change the same registers.
        interrupt::free(|_| unsafe {
            register.write_volatile(register.read_volatile() & !self.mask | bits)
        });
    }
}

/// Lets every pin float. Directions are cleared first, as clearing the latch of a driven pin would energise an
/// active-low relay.
pub fn release_all() {
    for offset in [DIRECTION, LATCH] {
        for port in [PORT_B, PORT_C, PORT_D] {
            Pin { port, mask: 0xff }.change(offset, false);
        }
    }
}

impl ErrorType for Pin {
    type Error = Infallible;
}

impl InputPin for Pin {
    fn is_high(&mut self) -> Result<bool, Infallible> {
        Ok(self.read())
    }

    fn is_low(&mut self) -> Result<bool, Infallible> {
        Ok(!self.read())
    }
}

impl OutputPin for Pin {
    fn set_high(&mut self) -> Result<(), Infallible> {
        self.write(true);
        Ok(())
    }

    fn set_low(&mut self) -> Result<(), Infallible> {
        self.write(false);
        Ok(())
    }
}

impl FlexPin for Pin {
    fn make_output(&mut self) {
        self.change(DIRECTION, true);
    }

    fn make_input(&mut self, bias: Bias) {
        self.change(DIRECTION, false);
        self.write(bias == Bias::PullUp);
    }
}
