//! What the firmware needs from a chip. The host chooses each pin's job at run time, which embedded-hal leaves to us.

use core::convert::Infallible;
use core::num::NonZeroU32;

use embedded_hal::digital::{InputPin, OutputPin};
use embedded_hal::i2c::I2c;
use embedded_hal::pwm::SetDutyCycle;
use pinward_wire::{Bias, Counter, Mcu, Refusal};

use crate::Count;

/// A pin that can change direction. A level set on an input is kept, and is the first that the output drives.
pub trait FlexPin: InputPin<Error = Infallible> + OutputPin {
    fn make_output(&mut self);
    fn make_input(&mut self, bias: Bias);
}

/// A hardware timer together with its settings. Pins can share a timer only if they want equal settings.
pub trait Timer: Copy + PartialEq {
    /// Tells the chip's timers apart, whatever their settings.
    fn id(self) -> u8;
    /// How many pins it can serve when it is set like this.
    fn capacity(self) -> usize;
}

/// A chip's drivers. No pin is driven until a method is called for it. No method may block for long, since the lease
/// cannot run out meanwhile.
pub trait Board {
    const MCU: Mcu;
    const I2C_PINS: [u8; 2];
    const HAS_PULL_DOWN: bool;
    const ANALOG_FULL_SCALE: u16;

    type Pin: FlexPin;
    type Timer: Timer;

    /// The next byte from the host, without waiting for one.
    fn receive(&mut self) -> Option<u8>;

    fn send(&mut self, bytes: &[u8]);

    /// A handle on a pin, which getting it does not change. `None` for a pin that does not exist or that the board
    /// needs.
    fn pin(&mut self, number: u8) -> Option<Self::Pin>;

    /// The timer that PWM on this pin would need.
    fn pwm_timer(&self, pin: u8, hertz: Option<NonZeroU32>) -> Result<Self::Timer, Refusal>;

    /// The timer that a servo on this pin would need.
    fn servo_timer(&self, pin: u8) -> Result<Self::Timer, Refusal>;

    /// Starts the timer, unless it already runs with these settings. No duty and full duty must be steady levels, with
    /// no brief pulses.
    fn pwm(&mut self, pin: u8, timer: Self::Timer) -> impl SetDutyCycle<Error = Infallible>;

    /// Starts pulses at 50 Hz, or changes their width from the next one on.
    fn servo(&mut self, pin: u8, micros: u16);

    /// Takes the pin away from its timer.
    fn detach(&mut self, pin: u8, timer: Self::Timer);

    /// Whether the pin can raise an interrupt at each of its edges.
    fn can_count(&self, pin: u8) -> bool;

    /// Gives an input a new [`crate::Tally`], and from then on feeds it the pin's edges from an interrupt handler.
    fn start_counting(&mut self, pin: u8, counter: Counter, total: u32);

    /// Calls [`crate::Tally::read`] for the pin.
    fn count(&mut self, pin: u8, elapsed_ms: u8) -> Count;

    /// Turns off the pin's interrupt.
    fn stop_counting(&mut self, pin: u8);

    /// The digital pin that shares its leg with an analog channel.
    fn analog_pin(&self, channel: u8) -> Option<u8>;

    /// `None` for a channel that does not exist.
    fn analog(&mut self, channel: u8) -> Option<u16>;

    /// The I2C bus. It must hold its pins only during a transaction, and give up on a stuck bus.
    fn i2c(&mut self) -> impl I2c;
}
