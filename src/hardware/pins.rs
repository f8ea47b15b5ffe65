//! The seam between the gate and anything that has pins: the board's own header, or a microcontroller on a cable.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::devices::FULL;

/// One pin, as a board's file describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pin {
    /// In the board's own spelling: `GPIO17`, `PC7`, `13`, `A0`. It names the pin in every call and report.
    pub name: String,
    /// The labels that its GPIO chip can have; chip numbers change between kernels. A `gpiochipN` here is taken as the
    /// device's name. Empty on a microcontroller, and for a line that is to be found by its `name` on any chip.
    pub chips: Vec<String>,
    /// The line's offset on that chip, or the Arduino pin number.
    pub number: u32,
    /// On Linux, the kernel's PWM output for this pin. On a microcontroller, only its presence counts.
    pub pwm: Option<Pwm>,
    /// The ADC channel of a microcontroller's analog pin.
    pub analog: Option<u8>,
    /// For a pin that boots with another function, and whose kernel does not change that: the commands that connect it
    /// to its GPIO line, and to its PWM channel.
    pub select_gpio: Option<String>,
    pub select_pwm: Option<String>,
}

/// One channel of a kernel PWM chip.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pwm {
    /// The names that the device behind a `/sys/class/pwm/pwmchipN` can have, like `fe20c000.pwm`; or `pwmchipN`.
    pub chips: Vec<String>,
    pub channel: u32,
}

/// Which of its internal resistors pulls an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bias {
    None,
    PullUp,
    PullDown,
}

/// What a pin is used as: one of three kinds of output, an input, or a counter of pulses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PinMode {
    /// Any level above 0 is active.
    Digital,
    /// The level is the duty cycle. Without `hertz`, the board's usual frequency.
    Pwm {
        hertz: Option<u32>,
    },
    /// Pulses at 50 Hz, from `shortest` at level 0 to `longest` at level 100. `active_low` reverses the travel.
    Servo {
        shortest: Duration,
        longest: Duration,
    },
    Input {
        bias: Bias,
        debounce: Duration,
    },
    /// One pulse is one edge to the active level: rising, or falling with `active_low`. With a `debounce`, the pin must
    /// keep each level for that long, which a reed switch needs.
    Counter {
        bias: Bias,
        debounce: Duration,
    },
}

/// A pin, and how a device uses it.
#[derive(Clone, Debug, PartialEq)]
pub struct PinSetup {
    pub pin: Pin,
    pub mode: PinMode,
    pub active_low: bool,
    /// An output's safe level. Levels are logical, from 0 to 100.
    pub safe: u8,
}

impl PinSetup {
    /// A pin with no device. Its levels are electrical, and the one that it was found at is its safe one.
    pub fn raw(pin: &Pin, found_high: bool) -> Self {
        Self {
            pin: pin.clone(),
            mode: PinMode::Digital,
            active_low: false,
            safe: if found_high { FULL } else { 0 },
        }
    }
}

/// News from a controller for the gate.
#[derive(Clone, Debug, PartialEq)]
pub enum PinReport {
    /// The logical state of a claimed input, after debouncing: once when it is first known, then at each change.
    Input { pin: String, on: Option<bool> },
    /// The pulses on a counter's pin since its last report. `Ok(0)` comes once when counting has begun, and again after
    /// a microcontroller returns. While pulses flow, there is a report about every 100 ms. An error says why the pin
    /// cannot count, with the remedy.
    Pulses {
        pin: String,
        count: Result<u32, String>,
    },
    /// A microcontroller is unplugged, silent or restarted, or its lease ran out. All its pins are now unknown.
    Lost { cause: String },
    /// A microcontroller answers, for the first time or after a `Lost`, and every claimed output is confirmed at its
    /// safe level.
    Ready,
    /// We hung while these pins of the Linux board were away from their safe level, so the guardian made them safe.
    /// No pin of that board can leave its safe level until `Recovered`.
    Lapsed { pins: Vec<String> },
    /// The Linux board's pins can be driven again after a `Lapsed`.
    Recovered,
    /// No guardian can be started, so the Linux board's outputs would outlast a kill or a hang.
    Unguarded { cause: String },
}

/// Whether the gate is making progress. It is asked from a thread that holds no lock. After 1.5 s of `false`, or of
/// waiting for the answer, the board's outputs go safe.
pub type Liveness = Box<dyn Fn() -> bool + Send + Sync>;

/// Delivers a report to the gate. It takes the gate's lock, so call it from a thread of your own, holding no lock that
/// `drive` needs.
pub type PinReporter = Arc<dyn Fn(PinReport) + Send + Sync>;

/// The pins and buses of one controller. Its errors are worded for a person: they name the pin or the file, the cause
/// and the remedy.
pub trait Pins: Send + Sync {
    /// Takes a pin until `release`. Claiming it again replaces its setup. An output comes up at its safe level, and
    /// never passes through another. A microcontroller that is absent has its pins set up when it appears.
    fn claim(&self, setup: PinSetup) -> io::Result<()>;

    /// Called with the gate's lock held, so it must return at once. `ends_in` is when the gate will make the output
    /// safe again; firmware also does that by itself.
    fn drive(&self, pin: &str, level: u8, ends_in: Option<Duration>) -> io::Result<()>;

    /// Takes a pin that has no device, for `drive`, and returns whether it was found high. It may wait, as `claim` may.
    fn borrow(&self, _pin: &Pin) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Leaves a borrowed pin as it was found: undriven, or driven at its old level. It returns at once, as `drive` does.
    fn put_back(&self, _pin: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Waits, briefly and outside the gate's lock, until the last `drive` of `pin` is known to have happened.
    /// `ErrorKind::Interrupted` says that a later `drive` took its place first, and that nothing is at fault.
    fn confirm(&self, pin: &str) -> io::Result<()>;

    /// Whether the last `drive` of `pin` is already known to have happened. It returns at once.
    fn is_confirmed(&self, _pin: &str) -> bool {
        true
    }

    /// Whether any pin is electrically high, claimed or not. Looking at an output does not change it.
    fn peek(&self, pin: &Pin) -> io::Result<bool>;

    /// An analog pin's voltage as a share of the ADC's reference, from 0 to 1.
    fn analog(&self, pin: &Pin) -> io::Result<f64>;

    /// Writes, then reads after a repeated start. Either may be empty; with both empty it probes the address. An
    /// address that does not answer is `ErrorKind::NotFound`. A microcontroller has bus 0 only.
    fn i2c(&self, bus: u32, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()>;

    /// One full-duplex transfer, in mode 0 at 1 MHz.
    fn spi(&self, bus: u32, chip_select: u32, data: &mut [u8]) -> io::Result<()>;

    /// Drives every claimed output safe, waits briefly for that, and lets go. It may be called from a panic hook.
    fn release(&self);
}
