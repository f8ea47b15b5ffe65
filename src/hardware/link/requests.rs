//! From the host's description of a pin to the protocol's, refusing what the protocol cannot say.

use std::num::NonZeroU32;
use std::time::Duration;

use pinward_wire::{self as wire, I2cBytes, MAX_I2C, MAX_LEVEL, MAX_PINS, Request, SERVO_US};

use crate::hardware::pins::{Bias, Pin, PinMode, PinSetup};

/// Why something cannot be done with a pin, worded for a person.
pub type Problem = &'static str;

/// The pin's number in the protocol.
pub fn number(pin: &Pin) -> Result<u8, Problem> {
    u8::try_from(pin.number)
        .ok()
        .filter(|&number| number < MAX_PINS)
        .ok_or("the firmware's pins go up to 79")
}

/// The request that sets a pin up.
pub fn claim(setup: &PinSetup) -> Result<Request, Problem> {
    let pin = number(&setup.pin)?;
    let signal = match setup.mode {
        PinMode::Digital => wire::Signal::Digital,
        PinMode::Pwm { hertz } => wire::Signal::Pwm {
            hertz: hertz.and_then(NonZeroU32::new),
        },
        PinMode::Servo { shortest, longest } => wire::Signal::Servo {
            shortest_us: pulse(shortest)?,
            longest_us: pulse(longest)?,
        },
        PinMode::Counter { bias, debounce } => {
            let counter = wire::Counter {
                bias: wire_bias(bias),
                active_low: setup.active_low,
                debounce_us: debounce
                    .as_micros()
                    .try_into()
                    .map_err(|_| "debounce must be 1h or less")?,
            };
            return Ok(Request::ClaimCounter {
                pin,
                counter,
                total: 0,
            });
        }
        PinMode::Input { bias, debounce } => {
            let debounce_ms = debounce
                .as_millis()
                .try_into()
                .map_err(|_| "debounce must be 65s or less")?;
            return Ok(Request::ClaimInput {
                pin,
                bias: wire_bias(bias),
                debounce_ms,
            });
        }
    };
    let output = wire::Output {
        signal,
        active_low: setup.active_low,
        safe: setup.safe.min(MAX_LEVEL),
    };
    Ok(Request::ClaimOutput { pin, output })
}

fn wire_bias(bias: Bias) -> wire::Bias {
    match bias {
        Bias::None => wire::Bias::None,
        Bias::PullUp => wire::Bias::PullUp,
        Bias::PullDown => wire::Bias::PullDown,
    }
}

/// The request that leaves a pin undriven. It has the longest debounce, so that a floating pin sends next to no events.
pub fn let_go(pin: u8) -> Request {
    Request::ClaimInput {
        pin,
        bias: wire::Bias::None,
        debounce_ms: u16::MAX,
    }
}

fn pulse(width: Duration) -> Result<u16, Problem> {
    let micros = u16::try_from(width.as_micros()).ok();
    micros
        .filter(|micros| SERVO_US.contains(micros))
        .ok_or("a servo's pulses must be from 200us to 3ms")
}

/// The request that sets a level for the time that is `left`. A run of over 49 days is sent with no end, and left to
/// the gate and the lease.
pub fn drive(pin: u8, level: u8, left: Option<Duration>) -> Request {
    let millis = left.and_then(|left| u32::try_from(left.as_micros().div_ceil(1000).max(1)).ok());
    Request::Drive {
        pin,
        level,
        for_ms: millis.and_then(NonZeroU32::new),
    }
}

pub fn i2c(bus: u32, address: u8, write: &[u8], read: usize) -> Result<Request, Problem> {
    match I2cBytes::from_slice(write) {
        _ if bus != 0 => Err("a microcontroller has one I2C bus; use bus 0"),
        Ok(write) if read <= MAX_I2C => Ok(Request::I2c {
            address,
            write,
            read: read as u8,
        }),
        _ => Err("one I2C transfer writes and reads 32 bytes at most; split it"),
    }
}
