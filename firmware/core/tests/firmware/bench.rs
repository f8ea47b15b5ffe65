//! A board that records what is done to it, and a clock that is moved by hand.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::num::NonZeroU32;
use std::rc::Rc;

use embedded_hal::digital::{self, InputPin, OutputPin};
use embedded_hal::i2c::{self, ErrorKind, I2c, Operation};
use embedded_hal::pwm::{self, SetDutyCycle};
use pinward_firmware::{Board, Firmware, FlexPin, Timer};
use pinward_wire::{Bias, Decoder, Event, Frame, Mcu, Message, Refusal, Reply, Request};

const PINS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Level(u8, bool),
    Output(u8),
    Input(u8, Bias),
    /// In thousandths.
    Duty(u8, u16),
    Servo(u8, u16),
    Detach(u8),
}

#[derive(Default)]
pub struct World {
    pub high: [bool; PINS],
    pub i2c_fault: Option<ErrorKind>,
    pub from_host: VecDeque<u8>,
    to_host: Vec<u8>,
    acts: Vec<Act>,
}

/// The board, and also each of its parts.
#[derive(Clone, Default)]
pub struct Fake {
    world: Rc<RefCell<World>>,
    pin: u8,
}

impl Fake {
    fn record(&self, act: Act) -> Result<(), Infallible> {
        self.world.borrow_mut().acts.push(act);
        Ok(())
    }
}

/// The board's only timer, at some frequency.
#[derive(Clone, Copy, PartialEq)]
pub struct Hertz(u32);

impl Timer for Hertz {
    fn id(self) -> u8 {
        0
    }

    fn capacity(self) -> usize {
        2
    }
}

impl Board for Fake {
    const MCU: Mcu = Mcu::Other;
    const I2C_PINS: [u8; 2] = [6, 7];
    const HAS_PULL_DOWN: bool = true;
    const ANALOG_FULL_SCALE: u16 = 4095;

    type Pin = Self;
    type Timer = Hertz;

    fn receive(&mut self) -> Option<u8> {
        self.world.borrow_mut().from_host.pop_front()
    }

    fn send(&mut self, bytes: &[u8]) {
        self.world.borrow_mut().to_host.extend(bytes);
    }

    fn pin(&mut self, pin: u8) -> Option<Self> {
        (usize::from(pin) < PINS).then(|| Self {
            pin,
            ..self.clone()
        })
    }

    fn pwm_timer(&self, _: u8, hertz: Option<NonZeroU32>) -> Result<Hertz, Refusal> {
        Ok(Hertz(hertz.map_or(1000, NonZeroU32::get)))
    }

    fn servo_timer(&self, _: u8) -> Result<Hertz, Refusal> {
        Ok(Hertz(50))
    }

    fn pwm(&mut self, pin: u8, _: Hertz) -> impl SetDutyCycle<Error = Infallible> {
        Self {
            pin,
            ..self.clone()
        }
    }

    fn servo(&mut self, pin: u8, micros: u16) {
        let Ok(()) = self.record(Act::Servo(pin, micros));
    }

    fn detach(&mut self, pin: u8, _: Hertz) {
        let Ok(()) = self.record(Act::Detach(pin));
    }

    fn analog_pin(&self, _: u8) -> Option<u8> {
        None
    }

    fn analog(&mut self, _: u8) -> Option<u16> {
        None
    }

    fn i2c(&mut self) -> impl I2c {
        self.clone()
    }
}

impl digital::ErrorType for Fake {
    type Error = Infallible;
}

impl InputPin for Fake {
    fn is_high(&mut self) -> Result<bool, Infallible> {
        Ok(self.world.borrow().high[usize::from(self.pin)])
    }

    fn is_low(&mut self) -> Result<bool, Infallible> {
        self.is_high().map(|high| !high)
    }
}

impl OutputPin for Fake {
    fn set_high(&mut self) -> Result<(), Infallible> {
        self.record(Act::Level(self.pin, true))
    }

    fn set_low(&mut self) -> Result<(), Infallible> {
        self.record(Act::Level(self.pin, false))
    }
}

impl FlexPin for Fake {
    fn make_output(&mut self) {
        let Ok(()) = self.record(Act::Output(self.pin));
    }

    fn make_input(&mut self, bias: Bias) {
        let Ok(()) = self.record(Act::Input(self.pin, bias));
    }
}

impl pwm::ErrorType for Fake {
    type Error = Infallible;
}

impl SetDutyCycle for Fake {
    fn max_duty_cycle(&self) -> u16 {
        1000
    }

    fn set_duty_cycle(&mut self, duty: u16) -> Result<(), Infallible> {
        self.record(Act::Duty(self.pin, duty))
    }
}

impl i2c::ErrorType for Fake {
    type Error = ErrorKind;
}

impl I2c for Fake {
    fn transaction(&mut self, _: u8, _: &mut [Operation]) -> Result<(), ErrorKind> {
        self.world.borrow().i2c_fault.map_or(Ok(()), Err)
    }
}

pub struct Bench {
    firmware: Firmware<Fake, PINS>,
    pub world: Rc<RefCell<World>>,
    pub now_ms: u32,
    pub session: u16,
    events: Vec<Event>,
}

impl Bench {
    /// With a session open, and the clock at `now_ms`.
    pub fn at(now_ms: u32) -> Self {
        let board = Fake::default();
        let world = board.world.clone();
        let mut bench = Self {
            firmware: Firmware::start(board),
            world,
            now_ms,
            session: 0,
            events: Vec::new(),
        };
        bench.open();
        assert!(matches!(bench.events()[..], [Event::Started(_)]));
        bench
    }

    pub fn open(&mut self) {
        self.session = self.exchange(Request::Open).0;
    }

    pub fn ask(&mut self, request: Request) -> Reply {
        self.exchange(request).1
    }

    fn exchange(&mut self, body: Request) -> (u16, Reply) {
        self.world.borrow_mut().from_host.extend(
            Frame {
                id: 1,
                session: self.session,
                body,
            }
            .encode(),
        );
        self.advance(0).expect("a reply")
    }

    /// Moves the clock and polls once. Returns the reply, if there was one, with its session.
    pub fn advance(&mut self, millis: u32) -> Option<(u16, Reply)> {
        self.now_ms = self.now_ms.wrapping_add(millis);
        self.firmware.poll(self.now_ms);
        let (mut decoder, mut reply) = (Decoder::new(), None);
        for frame in self
            .world
            .borrow_mut()
            .to_host
            .drain(..)
            .filter_map(|byte| decoder.push(byte))
        {
            match frame.unwrap() {
                Frame {
                    body: Message::Event(event),
                    ..
                } => self.events.push(event),
                Frame {
                    body: Message::Reply(body),
                    session,
                    ..
                } => reply = Some((session, body)),
            }
        }
        reply
    }

    /// Since the last call.
    pub fn acts(&mut self) -> Vec<Act> {
        std::mem::take(&mut self.world.borrow_mut().acts)
    }

    /// Since the last call.
    pub fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}
