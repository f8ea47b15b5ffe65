//! The chip's drivers, in the shape that the core asks for.

use core::convert::Infallible;
use core::num::NonZeroU32;

use embedded_hal::i2c::I2c;
use embedded_hal::pwm::SetDutyCycle;
use pinward_firmware::{Board, Count, Timer as _};
use pinward_wire::{Counter, Mcu, Refusal};

use crate::gpio::Pin;
use crate::pwm::{self, Channel, Timer};
use crate::twi::Twi;
use crate::{adc, counters, serial, servo};

const A0: u8 = 14;

/// The chip, with the settings that each of its three timers now runs with.
#[derive(Default)]
pub struct Atmega328p {
    running: [Option<Timer>; 3],
}

impl Atmega328p {
    /// Starts the timer, unless it already runs with these settings.
    fn run(&mut self, timer: Timer) {
        if self
            .running
            .get_mut(usize::from(timer.id()))
            .is_some_and(|running| running.replace(timer) != Some(timer))
        {
            timer.start();
        }
    }
}

impl Board for Atmega328p {
    const MCU: Mcu = Mcu::Atmega328p;
    const I2C_PINS: [u8; 2] = [A0 + 4, A0 + 5];
    const HAS_PULL_DOWN: bool = false;
    const ANALOG_FULL_SCALE: u16 = adc::FULL_SCALE;

    type Pin = Pin;
    type Timer = Timer;

    fn receive(&mut self) -> Option<u8> {
        serial::receive()
    }

    fn send(&mut self, bytes: &[u8]) {
        serial::send(bytes);
    }

    fn pin(&mut self, number: u8) -> Option<Pin> {
        Pin::new(number)
    }

    fn pwm_timer(&self, pin: u8, hertz: Option<NonZeroU32>) -> Result<Timer, Refusal> {
        Timer::for_pwm(pin, hertz)
    }

    fn servo_timer(&self, _: u8) -> Result<Timer, Refusal> {
        Ok(Timer::Servos)
    }

    fn pwm(&mut self, pin: u8, timer: Timer) -> impl SetDutyCycle<Error = Infallible> {
        self.run(timer);
        Channel { pin, timer }
    }

    fn servo(&mut self, pin: u8, micros: u16) {
        self.run(Timer::Servos);
        if let Some(pin) = Pin::new(pin) {
            servo::set(pin, micros);
        }
    }

    fn detach(&mut self, pin: u8, timer: Timer) {
        match (timer, Pin::new(pin)) {
            (Timer::Servos, Some(pin)) => servo::remove(pin),
            _ => pwm::connect(pin, false),
        }
    }

    fn can_count(&self, _: u8) -> bool {
        true
    }

    fn start_counting(&mut self, pin: u8, counter: Counter, total: u32) {
        counters::start(pin, counter, total);
    }

    fn count(&mut self, pin: u8, elapsed_ms: u8) -> Count {
        counters::read(pin, elapsed_ms)
    }

    fn stop_counting(&mut self, pin: u8) {
        counters::stop(pin);
    }

    fn analog_pin(&self, channel: u8) -> Option<u8> {
        (channel < 6).then(|| A0 + channel)
    }

    fn analog(&mut self, channel: u8) -> Option<u16> {
        adc::read(channel)
    }

    fn i2c(&mut self) -> impl I2c {
        Twi
    }
}
