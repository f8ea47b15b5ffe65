//! A board that records what is done to it, and a clock that is moved by hand.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::num::NonZeroU32;
use std::rc::Rc;

use embedded_hal::digital::{self, InputPin, OutputPin};
use embedded_hal::i2c::{self, ErrorKind, I2c, Operation};
use embedded_hal::pwm::{self, SetDutyCycle};
use pinward_firmware::{Board, Count, Firmware, FlexPin, Tally, Timer};
use pinward_wire::{Bias, Counter, Decoder, Event, Frame, Mcu, Message, Refusal, Reply, Request};

const PINS: usize = 8;

/// Something that the firmware did to a pin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PinAction {
    Level(u8, bool),
    Output(u8),
    Input(u8, Bias),
    /// The pin, and its duty cycle in thousandths.
    Duty(u8, u16),
    Servo(u8, u16),
    Detach(u8),
    StartCounting(u8),
    StopCounting(u8),
}

/// The state of the fake board, which the test and the firmware share.
#[derive(Default)]
pub struct BoardState {
    pub high: [bool; PINS],
    pub tallies: [Option<Tally>; PINS],
    pub i2c_fault: Option<ErrorKind>,
    pub from_host: VecDeque<u8>,
    to_host: Vec<u8>,
    actions: Vec<PinAction>,
}

/// The fake board. The same type serves as its pins, its PWM and its I2C bus.
#[derive(Clone, Default)]
pub struct FakeBoard {
    state: Rc<RefCell<BoardState>>,
    pin: u8,
}

impl FakeBoard {
    fn record(&self, action: PinAction) -> Result<(), Infallible> {
        self.state.borrow_mut().actions.push(action);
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

impl Board for FakeBoard {
    const MCU: Mcu = Mcu::Other;
    const I2C_PINS: [u8; 2] = [6, 7];
    const HAS_PULL_DOWN: bool = true;
    const ANALOG_FULL_SCALE: u16 = 4095;

    type Pin = Self;
    type Timer = Hertz;

    fn receive(&mut self) -> Option<u8> {
        self.state.borrow_mut().from_host.pop_front()
    }

    fn send(&mut self, bytes: &[u8]) {
        self.state.borrow_mut().to_host.extend(bytes);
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
        let Ok(()) = self.record(PinAction::Servo(pin, micros));
    }

    fn detach(&mut self, pin: u8, _: Hertz) {
        let Ok(()) = self.record(PinAction::Detach(pin));
    }

    fn can_count(&self, pin: u8) -> bool {
        pin != 0
    }

    fn start_counting(&mut self, pin: u8, counter: Counter, total: u32) {
        self.state.borrow_mut().tallies[usize::from(pin)] =
            Some(Tally::new(counter, total, false, 0));
        let Ok(()) = self.record(PinAction::StartCounting(pin));
    }

    fn count(&mut self, pin: u8, elapsed_ms: u8) -> Count {
        self.state.borrow_mut().tallies[usize::from(pin)]
            .as_mut()
            .unwrap()
            .read(elapsed_ms, || 0)
    }

    fn stop_counting(&mut self, pin: u8) {
        let Ok(()) = self.record(PinAction::StopCounting(pin));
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

impl digital::ErrorType for FakeBoard {
    type Error = Infallible;
}

impl InputPin for FakeBoard {
    fn is_high(&mut self) -> Result<bool, Infallible> {
        Ok(self.state.borrow().high[usize::from(self.pin)])
    }

    fn is_low(&mut self) -> Result<bool, Infallible> {
        self.is_high().map(|high| !high)
    }
}

impl OutputPin for FakeBoard {
    fn set_high(&mut self) -> Result<(), Infallible> {
        self.record(PinAction::Level(self.pin, true))
    }

    fn set_low(&mut self) -> Result<(), Infallible> {
        self.record(PinAction::Level(self.pin, false))
    }
}

impl FlexPin for FakeBoard {
    fn make_output(&mut self) {
        let Ok(()) = self.record(PinAction::Output(self.pin));
    }

    fn make_input(&mut self, bias: Bias) {
        let Ok(()) = self.record(PinAction::Input(self.pin, bias));
    }
}

impl pwm::ErrorType for FakeBoard {
    type Error = Infallible;
}

impl SetDutyCycle for FakeBoard {
    fn max_duty_cycle(&self) -> u16 {
        1000
    }

    fn set_duty_cycle(&mut self, duty: u16) -> Result<(), Infallible> {
        self.record(PinAction::Duty(self.pin, duty))
    }
}

impl i2c::ErrorType for FakeBoard {
    type Error = ErrorKind;
}

impl I2c for FakeBoard {
    fn transaction(&mut self, _: u8, _: &mut [Operation]) -> Result<(), ErrorKind> {
        self.state.borrow().i2c_fault.map_or(Ok(()), Err)
    }
}

/// The firmware on a fake board.
pub struct Bench {
    firmware: Firmware<FakeBoard, PINS>,
    pub state: Rc<RefCell<BoardState>>,
    pub now_ms: u32,
    pub session: u16,
    events: Vec<Event>,
}

impl Bench {
    /// With a session open, and the clock at `now_ms`.
    pub fn at(now_ms: u32) -> Self {
        let board = FakeBoard::default();
        let state = board.state.clone();
        let mut bench = Self {
            firmware: Firmware::start(board),
            state,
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
        self.state.borrow_mut().from_host.extend(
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
            .state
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

    /// What the firmware has done to the pins since the last call.
    pub fn actions(&mut self) -> Vec<PinAction> {
        std::mem::take(&mut self.state.borrow_mut().actions)
    }

    /// The events that the firmware has sent since the last call.
    pub fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}
