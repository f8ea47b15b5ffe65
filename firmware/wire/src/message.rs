//! What the firmware says.

use core::fmt;

use crate::fields::{Reader, Writer};
use crate::frame::Body;
use crate::{I2cBytes, MAX_PINS};

/// Anything that the firmware sends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Reply(Reply),
    Event(Event),
}

/// The answer to one request. It is sent once the request has taken effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Done,
    Refused(Refusal),
    Hello(Hello),
    Inputs(Inputs),
    /// `high` is electrical. `level` is the logical level of a claimed output.
    Pin {
        high: bool,
        level: Option<u8>,
    },
    /// `value` runs from 0 to `full_scale`, which is never 0.
    Analog {
        value: u16,
        full_scale: u16,
    },
    I2c(I2cBytes),
}

/// What the firmware sends unasked. Only `Count` is repeated. If another event is lost, the reply to the next ping has
/// the same news.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The firmware has just started, and drives no pin.
    Started(Hello),
    /// The lease ran out, and every output is at its safe level.
    Expired,
    /// A claimed input's electrical level, after debouncing.
    Input { pin: u8, high: bool },
    /// A counter's running total, which wraps. It is repeated until the host acknowledges it. With `too_fast`, edges
    /// have come faster than the chip can take them, and some were missed.
    Count { pin: u8, total: u32, too_fast: bool },
}

/// What the firmware says about itself. Its layout is the same in every version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hello {
    pub version: u8,
    pub mcu: Mcu,
    /// Digital pins are numbered below this.
    pub pins: u8,
}

/// The chip that the firmware runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mcu {
    Other = 0,
    Atmega328p = 1,
    Atmega2560 = 2,
    Esp32 = 3,
    Rp2040 = 4,
}

/// Why the firmware refused a request. A refused request has changed no pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed = 1,
    Stale = 2,
    NoSuchPin = 3,
    Unsupported = 4,
    Frequency = 5,
    Busy = 6,
    NotClaimed = 7,
    OutOfRange = 8,
    /// Nothing answers at the I2C address.
    AddressNack = 9,
    DataNack = 10,
    BusFault = 11,
}

impl fmt::Display for Refusal {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str(match self {
            Self::Malformed => "the firmware does not know this request; flash it again",
            Self::Stale => "the board restarted or its lease ran out",
            Self::NoSuchPin => "the board has no such pin, or keeps it for itself",
            Self::Unsupported => "the pin cannot do that",
            Self::Frequency => "the pin cannot run PWM at that frequency; leave the frequency out",
            Self::Busy => "another device has the pin, or the timer that it needs",
            Self::NotClaimed => "the pin is not set up as an output",
            Self::OutOfRange => "a level, pulse width, address or length is out of range",
            Self::AddressNack => "nothing answers at that I2C address",
            Self::DataNack => "the I2C device refused the data",
            Self::BusFault => "the I2C bus is stuck; check its wiring and pull-up resistors",
        })
    }
}

/// The debounced electrical level of every claimed input, at two bits a pin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inputs([u8; MAX_PINS as usize / 4]);

impl Inputs {
    /// `None` for a pin that is not a claimed input, or has not been steady yet.
    pub fn get(&self, pin: u8) -> Option<bool> {
        let bits = self.0.get(usize::from(pin / 4))? >> (pin % 4 * 2);
        (bits & 2 != 0).then_some(bits & 1 != 0)
    }

    pub fn set(&mut self, pin: u8, high: bool) {
        if let Some(byte) = self.0.get_mut(usize::from(pin / 4)) {
            let shift = pin % 4 * 2;
            *byte = (*byte & !(3 << shift)) | ((2 | u8::from(high)) << shift);
        }
    }
}

const DONE: u8 = 0x80;
const HELLO: u8 = 0x81;
const REFUSED: u8 = 0x82;
const INPUTS: u8 = 0x83;
const PIN: u8 = 0x84;
const ANALOG: u8 = 0x85;
const I2C: u8 = 0x86;
const STARTED: u8 = 0xc0;
const EXPIRED: u8 = 0xc1;
const INPUT: u8 = 0xc2;
const COUNT: u8 = 0xc3;

const NOT_AN_OUTPUT: u8 = 0xff;

impl Body for Message {
    fn write(&self, to: &mut Writer) {
        let greeting = |kind, hello: &Hello| [kind, hello.version, hello.mcu as u8, hello.pins];
        match self {
            Self::Reply(Reply::Done) => to.put(&[DONE]),
            Self::Reply(Reply::Hello(hello)) => to.put(&greeting(HELLO, hello)),
            Self::Reply(Reply::Refused(refusal)) => to.put(&[REFUSED, *refusal as u8]),
            Self::Reply(Reply::Inputs(inputs)) => to.put(&[INPUTS]).put(&inputs.0),
            Self::Reply(Reply::Pin { high, level }) => {
                to.put(&[PIN, u8::from(*high), level.unwrap_or(NOT_AN_OUTPUT)])
            }
            Self::Reply(Reply::Analog { value, full_scale }) => to
                .put(&[ANALOG])
                .put(&value.to_le_bytes())
                .put(&full_scale.to_le_bytes()),
            Self::Reply(Reply::I2c(bytes)) => to.put(&[I2C]).put(bytes),
            Self::Event(Event::Started(hello)) => to.put(&greeting(STARTED, hello)),
            Self::Event(Event::Expired) => to.put(&[EXPIRED]),
            Self::Event(Event::Input { pin, high }) => to.put(&[INPUT, *pin, u8::from(*high)]),
            Self::Event(Event::Count {
                pin,
                total,
                too_fast,
            }) => to
                .put(&[COUNT, *pin])
                .put(&total.to_le_bytes())
                .put(&[u8::from(*too_fast)]),
        };
    }

    fn read(from: &mut Reader) -> Option<Self> {
        Some(match from.u8()? {
            DONE => Self::Reply(Reply::Done),
            HELLO => Self::Reply(Reply::Hello(hello(from)?)),
            REFUSED => Self::Reply(Reply::Refused(refusal(from.u8()?)?)),
            INPUTS => Self::Reply(Reply::Inputs(Inputs(from.array()?))),
            PIN => {
                let (high, level) = (from.bool()?, from.u8()?);
                Self::Reply(Reply::Pin {
                    high,
                    level: (level != NOT_AN_OUTPUT).then_some(level),
                })
            }
            ANALOG => {
                let (value, full_scale) = (from.u16()?, from.u16()?);
                (value <= full_scale && full_scale > 0)
                    .then_some(Self::Reply(Reply::Analog { value, full_scale }))?
            }
            I2C => Self::Reply(Reply::I2c(I2cBytes::from_slice(from.rest()).ok()?)),
            STARTED => Self::Event(Event::Started(hello(from)?)),
            EXPIRED => Self::Event(Event::Expired),
            INPUT => Self::Event(Event::Input {
                pin: from.u8()?,
                high: from.bool()?,
            }),
            COUNT => Self::Event(Event::Count {
                pin: from.u8()?,
                total: from.u32()?,
                too_fast: from.bool()?,
            }),
            _ => return None,
        })
    }
}

fn hello(from: &mut Reader) -> Option<Hello> {
    use Mcu::*;
    let [version, code, pins] = from.array()?;
    let mcu = [Atmega328p, Atmega2560, Esp32, Rp2040]
        .into_iter()
        .find(|&mcu| mcu as u8 == code);
    Some(Hello {
        version,
        mcu: mcu.unwrap_or(Other),
        pins,
    })
}

fn refusal(code: u8) -> Option<Refusal> {
    use Refusal::*;
    [
        Malformed,
        Stale,
        NoSuchPin,
        Unsupported,
        Frequency,
        Busy,
        NotClaimed,
        OutOfRange,
        AddressNack,
        DataNack,
        BusFault,
    ]
    .into_iter()
    .find(|&refusal| refusal as u8 == code)
}
