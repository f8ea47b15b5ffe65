//! The pulses that stand for a level. Times are in nanoseconds, as the kernel takes them.

use std::io;
use std::time::Duration;

use crate::hardware::pins::{PinMode, PinSetup};

const SECOND: u64 = 1_000_000_000;
const SERVO_PERIOD: Duration = Duration::from_millis(20);
/// Above this, two levels would have the same number of nanoseconds.
const MOST_HERTZ: u32 = 10_000_000;

/// The PWM or servo pulses of one output, at each of its levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waveform {
    pub period: u64,
    /// Whether the pin rests high, and its pulses are low.
    pub inverted: bool,
    /// The pulse at level 0 and at level 100.
    ends: (u64, u64),
}

impl Waveform {
    pub fn of(setup: &PinSetup, usual_hertz: u32) -> io::Result<Self> {
        let hertz = match setup.mode {
            PinMode::Servo { shortest, longest } => {
                return Self::servo(shortest, longest, setup.active_low);
            }
            PinMode::Pwm { hertz: Some(hertz) } => hertz,
            _ => usual_hertz,
        };
        if !(1..=MOST_HERTZ).contains(&hertz) {
            return Err(invalid(format!(
                "a frequency of {hertz} Hz cannot be made; choose one from 1 to {MOST_HERTZ}"
            )));
        }
        let period = SECOND / u64::from(hertz);
        Ok(Self {
            period,
            inverted: setup.active_low,
            ends: (0, period),
        })
    }

    fn servo(shortest: Duration, longest: Duration, reversed: bool) -> io::Result<Self> {
        if shortest.is_zero() || shortest >= longest || longest >= SERVO_PERIOD {
            return Err(invalid(
                "servo_min must be below servo_max, and both between 0 and 20ms".into(),
            ));
        }
        let [period, shortest, longest] =
            [SERVO_PERIOD, shortest, longest].map(|span| u64::from(span.subsec_nanos()));
        Ok(Self {
            period,
            inverted: false,
            ends: if reversed {
                (longest, shortest)
            } else {
                (shortest, longest)
            },
        })
    }

    pub fn hertz(&self) -> u64 {
        SECOND / self.period
    }

    /// How long the pin is high in each period.
    pub fn high(&self, level: u8) -> u64 {
        let level = u64::from(level.min(100));
        let pulse = (self.ends.0 * (100 - level) + self.ends.1 * level) / 100;
        if self.inverted {
            self.period - pulse
        } else {
            pulse
        }
    }

    /// Whether the pin is high, at a level that has no pulses.
    pub fn steady(&self, level: u8) -> Option<bool> {
        let high = self.high(level);
        (high == 0 || high == self.period).then_some(high != 0)
    }
}

fn invalid(text: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::pins::Pin;

    fn wave(mode: PinMode, active_low: bool) -> io::Result<Waveform> {
        Waveform::of(
            &PinSetup {
                pin: Pin::default(),
                mode,
                active_low,
                safe: 0,
            },
            1000,
        )
    }

    fn servo(shortest: u64, longest: u64) -> PinMode {
        PinMode::Servo {
            shortest: Duration::from_micros(shortest),
            longest: Duration::from_micros(longest),
        }
    }

    #[test]
    fn an_active_low_level_is_the_share_of_time_spent_low() {
        let plain = wave(PinMode::Pwm { hertz: None }, false).unwrap();
        assert_eq!(
            [0, 40, 100, 255].map(|level| plain.high(level)),
            [0, 400_000, 1_000_000, 1_000_000]
        );
        let low = wave(
            PinMode::Pwm {
                hertz: Some(25_000),
            },
            true,
        )
        .unwrap();
        assert_eq!(
            [0, 40, 100].map(|level| low.high(level)),
            [40_000, 24_000, 0]
        );
        assert_eq!(
            [0, 1, 99, 100].map(|level| low.steady(level)),
            [Some(true), None, None, Some(false)]
        );
    }

    #[test]
    fn an_active_low_servo_travels_the_other_way_on_the_same_pulses() {
        let [plain, reversed] =
            [false, true].map(|active_low| wave(servo(1000, 2000), active_low).unwrap());
        assert_eq!(
            [0, 25, 100].map(|level| plain.high(level)),
            [1_000_000, 1_250_000, 2_000_000]
        );
        assert_eq!(
            [0, 25, 100].map(|level| reversed.high(level)),
            [2_000_000, 1_750_000, 1_000_000]
        );
        assert_eq!((reversed.hertz(), reversed.inverted), (50, false));
    }

    #[test]
    fn pulses_that_cannot_be_made_are_refused() {
        let hertz = [0, 20_000_000].map(|hertz| PinMode::Pwm { hertz: Some(hertz) });
        for mode in
            hertz
                .into_iter()
                .chain([servo(2000, 1000), servo(0, 1000), servo(1000, 1_001_500)])
        {
            assert!(wave(mode, false).is_err(), "{mode:?}");
        }
    }
}
