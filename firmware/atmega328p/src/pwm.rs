//! The timers' settings, and PWM from them. All count upwards only, in the data sheet's "fast PWM" modes.

use core::convert::Infallible;
use core::num::NonZeroU32;

use avr_device::interrupt;
use embedded_hal::pwm::{ErrorType, SetDutyCycle};
use pinward_wire::{MAX_LEVEL, Refusal};

use crate::gpio::Pin;
use crate::{CPU_HZ, chip, servo};

/// The prescalers as powers of two, in the order of their clock-select codes, which start at 1.
const TIMER1_SHIFTS: [u8; 5] = [0, 3, 6, 8, 10];
const TIMER2_SHIFTS: [u8; 7] = [0, 3, 5, 6, 7, 8, 10];
const TIMER0_HZ: u32 = CPU_HZ / 64 / 256;
/// What `analogWrite` gives on timers 1 and 2.
const USUAL_HZ: u32 = 490;

/// One of the chip's timers, with its settings.
#[derive(Clone, Copy, PartialEq)]
pub enum Timer {
    /// Timer 0 also keeps the time, so its frequency is fixed.
    Zero,
    One {
        clock_select: u8,
        counts: u16,
    },
    Two {
        clock_select: u8,
    },
    /// Timer 1, set up for servo pulses.
    Servos,
}

impl pinward_firmware::Timer for Timer {
    fn id(self) -> u8 {
        match self {
            Self::Zero => 0,
            Self::One { .. } | Self::Servos => 1,
            Self::Two { .. } => 2,
        }
    }

    fn capacity(self) -> usize {
        if self == Self::Servos {
            servo::SLOTS
        } else {
            2
        }
    }
}

impl Timer {
    pub fn for_pwm(pin: u8, hertz: Option<NonZeroU32>) -> Result<Self, Refusal> {
        let wanted = hertz.map_or(
            if matches!(pin, 5 | 6) {
                TIMER0_HZ
            } else {
                USUAL_HZ
            },
            NonZeroU32::get,
        );
        let near = |actual: u32| actual.abs_diff(wanted) <= wanted / 20;
        let timer = match pin {
            5 | 6 => near(TIMER0_HZ).then_some(Self::Zero),
            9 | 10 => (1..).zip(TIMER1_SHIFTS).find_map(|(clock_select, shift)| {
                let counts = u16::try_from((CPU_HZ >> shift) / wanted).ok()?;
                // Each level needs a count of its own.
                (counts >= MAX_LEVEL.into()).then_some(Self::One {
                    clock_select,
                    counts,
                })
            }),
            3 | 11 => (1..).zip(TIMER2_SHIFTS).find_map(|(clock_select, shift)| {
                near((CPU_HZ / 256) >> shift).then_some(Self::Two { clock_select })
            }),
            _ => return Err(Refusal::Unsupported),
        };
        timer.ok_or(Refusal::Frequency)
    }

    /// Call it only while the timer serves no pin.
    pub fn start(self) {
        let chip = chip();
        match self {
            Self::Zero => {}
            // Mode 14, which counts to ICR1. The 16-bit registers share a buffer with the servos' handlers.
            Self::One {
                clock_select,
                counts,
            } => interrupt::free(|_| {
                chip.TC1.timsk1.reset();
                chip.TC1.tccr1b.reset();
                chip.TC1.tccr1a.write(|w| w.wgm1().bits(0b10));
                chip.TC1.tccr1b.write(|w| w.wgm1().bits(0b11));
                chip.TC1.icr1.write(|w| w.bits(counts - 1));
                chip.TC1.tcnt1.reset();
                chip.TC1.tccr1b.modify(|_, w| w.cs1().bits(clock_select));
            }),
            Self::Two { clock_select } => {
                chip.TC2.tccr2a.write(|w| w.wgm2().pwm_fast());
                chip.TC2.tccr2b.write(|w| w.cs2().bits(clock_select));
            }
            Self::Servos => servo::start(),
        }
    }
}

/// Gives the pin to its timer, or back to its latch.
pub fn connect(pin: u8, connected: bool) {
    let chip = chip();
    // High from the start of each period until the match.
    let mode = if connected { 0b10 } else { 0b00 };
    match pin {
        6 => chip.TC0.tccr0a.modify(|_, w| w.com0a().bits(mode)),
        5 => chip.TC0.tccr0a.modify(|_, w| w.com0b().bits(mode)),
        9 => chip.TC1.tccr1a.modify(|_, w| w.com1a().bits(mode)),
        10 => chip.TC1.tccr1a.modify(|_, w| w.com1b().bits(mode)),
        11 => chip.TC2.tccr2a.modify(|_, w| w.com2a().bits(mode)),
        3 => chip.TC2.tccr2a.modify(|_, w| w.com2b().bits(mode)),
        _ => {}
    }
}

/// A pin's PWM output.
pub struct Channel {
    pub pin: u8,
    pub timer: Timer,
}

impl ErrorType for Channel {
    type Error = Infallible;
}

impl SetDutyCycle for Channel {
    fn max_duty_cycle(&self) -> u16 {
        if let Timer::One { counts, .. } = self.timer {
            counts
        } else {
            256
        }
    }

    fn set_duty_cycle(&mut self, duty: u16) -> Result<(), Infallible> {
        // The timer cannot make a steady low: a match at 0 still gives a pulse of one count.
        if duty == 0 || duty >= self.max_duty_cycle() {
            connect(self.pin, false);
            if let Some(pin) = Pin::new(self.pin) {
                pin.write(duty != 0);
            }
            return Ok(());
        }
        let (chip, last_high) = (chip(), duty - 1);
        match self.pin {
            6 => chip.TC0.ocr0a.write(|w| w.bits(last_high as u8)),
            5 => chip.TC0.ocr0b.write(|w| w.bits(last_high as u8)),
            9 => chip.TC1.ocr1a.write(|w| w.bits(last_high)),
            10 => chip.TC1.ocr1b.write(|w| w.bits(last_high)),
            11 => chip.TC2.ocr2a.write(|w| w.bits(last_high as u8)),
            3 => chip.TC2.ocr2b.write(|w| w.bits(last_high as u8)),
            _ => {}
        }
        connect(self.pin, true);
        Ok(())
    }
}
