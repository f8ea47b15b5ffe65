//! Short ways to write requests.

use std::num::NonZeroU32;

use pinward_wire::{Bias, Counter, I2cBytes, Output, Request, Signal};

pub fn output(pin: u8, signal: Signal, active_low: bool, safe: u8) -> Request {
    Request::ClaimOutput {
        pin,
        output: Output {
            signal,
            active_low,
            safe,
        },
    }
}

pub fn switch(pin: u8) -> Request {
    output(pin, Signal::Digital, false, 0)
}

/// Active-low, like most relay modules.
pub fn relay(pin: u8) -> Request {
    output(pin, Signal::Digital, true, 0)
}

/// With 0 hertz, the pin's usual frequency.
pub fn pwm(pin: u8, hertz: u32) -> Request {
    output(
        pin,
        Signal::Pwm {
            hertz: NonZeroU32::new(hertz),
        },
        false,
        0,
    )
}

pub fn servo(pin: u8, shortest_us: u16, longest_us: u16) -> Request {
    output(
        pin,
        Signal::Servo {
            shortest_us,
            longest_us,
        },
        false,
        0,
    )
}

pub fn input(pin: u8, bias: Bias, debounce_ms: u16) -> Request {
    Request::ClaimInput {
        pin,
        bias,
        debounce_ms,
    }
}

/// With a pull-up, and from a total of 0.
pub fn counter(pin: u8, active_low: bool, debounce_us: u32) -> Request {
    Request::ClaimCounter {
        pin,
        counter: Counter {
            bias: Bias::PullUp,
            active_low,
            debounce_us,
        },
        total: 0,
    }
}

pub fn drive(pin: u8, level: u8) -> Request {
    drive_for(pin, level, 0)
}

pub fn drive_for(pin: u8, level: u8, millis: u32) -> Request {
    Request::Drive {
        pin,
        level,
        for_ms: NonZeroU32::new(millis),
    }
}

pub fn i2c(address: u8, write: &[u8], read: u8) -> Request {
    Request::I2c {
        address,
        write: I2cBytes::from_slice(write).expect("few enough bytes"),
        read,
    }
}
