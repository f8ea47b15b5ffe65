//! What the host asks.

use core::num::NonZeroU32;

use crate::I2cBytes;
use crate::fields::{Reader, Writer};
use crate::frame::Body;

/// What the host asks of the firmware. Pins have their Arduino numbers, and levels are logical, from 0 to 100.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Changes nothing. The reply is `Hello`.
    Identify,
    /// Makes every output safe, forgets the inputs and starts a session. Counters go on counting. The reply is `Hello`,
    /// and its frame carries the new session. Look at its version before going on.
    Open,
    /// Keeps the lease, as any request in the session does. The reply is `Inputs`.
    Ping,
    /// Makes every output safe and ends timed runs, in any session or none. The session goes on.
    Safe,
    /// The pin comes up at its safe level and passes through no other. A second claim replaces the first.
    ClaimOutput { pin: u8, output: Output },
    /// An `Input` event follows once the pin has been steady for `debounce_ms`, and after each change.
    ClaimInput {
        pin: u8,
        bias: Bias,
        debounce_ms: u16,
    },
    /// After `for_ms` the firmware returns the pin to its safe level. Each drive replaces the last one's time.
    Drive {
        pin: u8,
        level: u8,
        for_ms: Option<NonZeroU32>,
    },
    /// Changes nothing. The reply is `Pin`.
    Peek { pin: u8 },
    /// `channel` is the N of pin AN. The reply is `Analog`.
    Analog { channel: u8 },
    /// Writes, then reads `read` bytes after a repeated start; with neither, it probes. The reply is `I2c`.
    I2c {
        address: u8,
        write: I2cBytes,
        read: u8,
    },
    /// A pin that is a counter already keeps its total, and any other starts from `total`. A `Count` event follows.
    /// Firmware that has no counters refuses it as `Malformed`.
    ClaimCounter {
        pin: u8,
        counter: Counter,
        total: u32,
    },
    /// The host has this total, so the firmware need not repeat it.
    Acknowledge { pin: u8, total: u32 },
}

/// How a pin's pulses are to be counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub bias: Bias,
    /// Falling edges count, in place of rising ones.
    pub active_low: bool,
    /// A level that lasts for less than this is ignored.
    pub debounce_us: u32,
}

/// How an output pin is to be driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub signal: Signal,
    /// Inverts a digital or PWM output, and reverses a servo's travel.
    pub active_low: bool,
    pub safe: u8,
}

/// The kind of signal that an output makes from its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Any level above 0 is active.
    Digital,
    /// The level is the duty cycle. Without `hertz`, the pin's usual frequency.
    Pwm { hertz: Option<NonZeroU32> },
    /// Pulses at 50 Hz, from `shortest_us` at level 0 to `longest_us` at level 100.
    Servo { shortest_us: u16, longest_us: u16 },
}

/// Which of the chip's own resistors pulls an input, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bias {
    None = 0,
    PullUp = 1,
    PullDown = 2,
}

impl Request {
    /// Whether the firmware refuses it as `Stale` outside the open session.
    pub fn needs_session(&self) -> bool {
        matches!(
            self,
            Self::ClaimOutput { .. }
                | Self::ClaimInput { .. }
                | Self::Drive { .. }
                | Self::I2c { .. }
                | Self::ClaimCounter { .. }
                | Self::Acknowledge { .. }
        )
    }
}

const IDENTIFY: u8 = 0x01;
const OPEN: u8 = 0x02;
const PING: u8 = 0x03;
const SAFE: u8 = 0x04;
const CLAIM_DIGITAL: u8 = 0x05;
const CLAIM_PWM: u8 = 0x06;
const CLAIM_SERVO: u8 = 0x07;
const CLAIM_INPUT: u8 = 0x08;
const DRIVE: u8 = 0x09;
const PEEK: u8 = 0x0a;
const ANALOG: u8 = 0x0b;
const I2C: u8 = 0x0c;
const CLAIM_COUNTER: u8 = 0x0d;
const ACKNOWLEDGE: u8 = 0x0e;

fn or_zero(number: Option<NonZeroU32>) -> [u8; 4] {
    number.map_or(0, NonZeroU32::get).to_le_bytes()
}

fn bias(from: &mut Reader) -> Option<Bias> {
    match from.u8()? {
        0 => Some(Bias::None),
        1 => Some(Bias::PullUp),
        2 => Some(Bias::PullDown),
        _ => None,
    }
}

impl Body for Request {
    fn write(&self, to: &mut Writer) {
        match *self {
            Self::Identify => to.put(&[IDENTIFY]),
            Self::Open => to.put(&[OPEN]),
            Self::Ping => to.put(&[PING]),
            Self::Safe => to.put(&[SAFE]),
            Self::ClaimOutput {
                pin,
                output:
                    Output {
                        signal,
                        active_low,
                        safe,
                    },
            } => {
                let claim = |kind| [kind, pin, active_low.into(), safe];
                match signal {
                    Signal::Digital => to.put(&claim(CLAIM_DIGITAL)),
                    Signal::Pwm { hertz } => to.put(&claim(CLAIM_PWM)).put(&or_zero(hertz)),
                    Signal::Servo {
                        shortest_us,
                        longest_us,
                    } => to
                        .put(&claim(CLAIM_SERVO))
                        .put(&shortest_us.to_le_bytes())
                        .put(&longest_us.to_le_bytes()),
                }
            }
            Self::ClaimInput {
                pin,
                bias,
                debounce_ms,
            } => to
                .put(&[CLAIM_INPUT, pin, bias as u8])
                .put(&debounce_ms.to_le_bytes()),
            Self::Drive { pin, level, for_ms } => {
                to.put(&[DRIVE, pin, level]).put(&or_zero(for_ms))
            }
            Self::Peek { pin } => to.put(&[PEEK, pin]),
            Self::Analog { channel } => to.put(&[ANALOG, channel]),
            Self::I2c {
                address,
                ref write,
                read,
            } => to.put(&[I2C, address, read]).put(write),
            Self::ClaimCounter {
                pin,
                counter,
                total,
            } => to
                .put(&[
                    CLAIM_COUNTER,
                    pin,
                    counter.bias as u8,
                    counter.active_low.into(),
                ])
                .put(&counter.debounce_us.to_le_bytes())
                .put(&total.to_le_bytes()),
            Self::Acknowledge { pin, total } => {
                to.put(&[ACKNOWLEDGE, pin]).put(&total.to_le_bytes())
            }
        };
    }

    fn read(from: &mut Reader) -> Option<Self> {
        Some(match from.u8()? {
            IDENTIFY => Self::Identify,
            OPEN => Self::Open,
            PING => Self::Ping,
            SAFE => Self::Safe,
            kind @ (CLAIM_DIGITAL | CLAIM_PWM | CLAIM_SERVO) => {
                let (pin, active_low, safe) = (from.u8()?, from.bool()?, from.u8()?);
                let signal = match kind {
                    CLAIM_DIGITAL => Signal::Digital,
                    CLAIM_PWM => Signal::Pwm {
                        hertz: NonZeroU32::new(from.u32()?),
                    },
                    _ => Signal::Servo {
                        shortest_us: from.u16()?,
                        longest_us: from.u16()?,
                    },
                };
                Self::ClaimOutput {
                    pin,
                    output: Output {
                        signal,
                        active_low,
                        safe,
                    },
                }
            }
            CLAIM_INPUT => Self::ClaimInput {
                pin: from.u8()?,
                bias: bias(from)?,
                debounce_ms: from.u16()?,
            },
            DRIVE => Self::Drive {
                pin: from.u8()?,
                level: from.u8()?,
                for_ms: NonZeroU32::new(from.u32()?),
            },
            PEEK => Self::Peek { pin: from.u8()? },
            ANALOG => Self::Analog {
                channel: from.u8()?,
            },
            I2C => Self::I2c {
                address: from.u8()?,
                read: from.u8()?,
                write: I2cBytes::from_slice(from.rest()).ok()?,
            },
            CLAIM_COUNTER => Self::ClaimCounter {
                pin: from.u8()?,
                counter: Counter {
                    bias: bias(from)?,
                    active_low: from.bool()?,
                    debounce_us: from.u32()?,
                },
                total: from.u32()?,
            },
            ACKNOWLEDGE => Self::Acknowledge {
                pin: from.u8()?,
                total: from.u32()?,
            },
            _ => return None,
        })
    }
}
