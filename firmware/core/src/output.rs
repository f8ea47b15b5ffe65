//! A claimed output: from a logical level to what the pin does.

use core::num::NonZeroU32;

use embedded_hal::digital::OutputPin;
use embedded_hal::pwm::SetDutyCycle;
use pinward_wire::{MAX_LEVEL, Output, Refusal, SERVO_US, Signal};

use crate::{Board, FlexPin};

/// A claimed output: how it is driven, its level, and the time left of a timed run.
pub struct Driven<B: Board> {
    claim: Output,
    pub timer: Option<B::Timer>,
    pub level: u8,
    /// Counted down, not compared with a deadline, so that no run is long enough to be confused by the clock's wrap.
    left_ms: Option<NonZeroU32>,
}

impl<B: Board> Driven<B> {
    /// Checks a claim, and touches nothing.
    pub fn plan(board: &B, number: u8, claim: Output) -> Result<Self, Refusal> {
        if claim.safe > MAX_LEVEL {
            return Err(Refusal::OutOfRange);
        }
        let timer = match claim.signal {
            Signal::Digital => None,
            Signal::Pwm { hertz } => Some(board.pwm_timer(number, hertz)?),
            Signal::Servo {
                shortest_us,
                longest_us,
            } => {
                if shortest_us > longest_us
                    || !SERVO_US.contains(&shortest_us)
                    || !SERVO_US.contains(&longest_us)
                {
                    return Err(Refusal::OutOfRange);
                }
                Some(board.servo_timer(number)?)
            }
        };
        Ok(Self {
            claim,
            timer,
            level: claim.safe,
            left_ms: None,
        })
    }

    /// Makes the pin an output. The level is set before the direction: the other way round, an active-low relay would
    /// see a low in between.
    pub fn take(&self, pin: &mut B::Pin) {
        let high = match self.claim.signal {
            Signal::Digital => self.is_high(),
            Signal::Pwm { .. } if self.level == MAX_LEVEL => !self.claim.active_low,
            Signal::Pwm { .. } => self.claim.active_low,
            Signal::Servo { .. } => false,
        };
        let Ok(()) = pin.set_state(high.into());
        pin.make_output();
    }

    pub fn drive(&mut self, board: &mut B, number: u8, level: u8, for_ms: Option<NonZeroU32>) {
        (self.level, self.left_ms) = (level, for_ms);
        let share = if self.claim.active_low {
            MAX_LEVEL - level
        } else {
            level
        };
        match (self.claim.signal, self.timer) {
            (Signal::Pwm { .. }, Some(timer)) => {
                let Ok(()) = board.pwm(number, timer).set_duty_cycle_percent(share);
            }
            (
                Signal::Servo {
                    shortest_us,
                    longest_us,
                },
                _,
            ) => {
                let travel =
                    u32::from(longest_us - shortest_us) * u32::from(share) / u32::from(MAX_LEVEL);
                board.servo(number, shortest_us + travel as u16);
            }
            _ => {
                if let Some(mut pin) = board.pin(number) {
                    let Ok(()) = pin.set_state(self.is_high().into());
                }
            }
        }
    }

    pub fn make_safe(&mut self, board: &mut B, number: u8) {
        self.drive(board, number, self.claim.safe, None);
    }

    pub fn advance(&mut self, board: &mut B, number: u8, elapsed_ms: u32) {
        let Some(left_ms) = self.left_ms else { return };
        self.left_ms = NonZeroU32::new(left_ms.get().saturating_sub(elapsed_ms));
        if self.left_ms.is_none() {
            self.make_safe(board, number);
        }
    }

    fn is_high(&self) -> bool {
        (self.level > 0) != self.claim.active_low
    }
}
