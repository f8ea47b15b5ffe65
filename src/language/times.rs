//! Days and times of day, read from the finer tokens.

use super::lexicon::Meaning::{self, *};
use super::tokens::Token::{self, Span, Word};

const WEEK: [Meaning; 7] = [
    Sunday, Monday, Tuesday, Wednesday, Thursday, Friday, Saturday,
];
const YEAR: [Meaning; 12] = [
    January, February, March, April, May, June, July, August, September, October, November,
    December,
];

impl Meaning {
    /// The day of the week that this is, with Sunday as 0.
    pub(super) fn weekday(self) -> Option<u8> {
        Some(WEEK.iter().position(|day| *day == self)? as u8)
    }

    /// The month that this is, with January as 1.
    pub(super) fn month(self) -> Option<u8> {
        Some(YEAR.iter().position(|month| *month == self)? as u8 + 1)
    }
}

/// A time of day as it was said, before "in the evening" or the like has been applied to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeOfDay {
    hour: u16,
    /// Minutes after `hour`. They are negative in "ten to six".
    minute: i16,
    half: Option<Meaning>,
    /// It is only numbers, so only the words around it can make it a time.
    pub is_bare: bool,
}

impl TimeOfDay {
    /// `Am` or `Pm`, if it came with one.
    pub fn half(self) -> Option<Meaning> {
        self.half
    }

    /// The time that is `minutes` before this one.
    pub fn less(self, minutes: i16) -> Self {
        Self {
            minute: self.minute - minutes,
            ..self
        }
    }

    /// Minutes since midnight. `part` is the part of the day that was named beside it, like `Evening`. Without one, and
    /// without am or pm, the clock has 24 hours. `None` for a contradiction like "13 in the morning".
    pub fn minutes(self, part: Option<Meaning>) -> Option<u16> {
        let hour = match (self.half.or(part), self.hour) {
            (Some(Am | Morning), 13..) => return None,
            (Some(Am | Morning | Night), 12) => 0,
            (Some(Pm | Afternoon | Evening), 1..12) | (Some(Night), 6..12) => self.hour + 12,
            _ => self.hour,
        };
        (hour * 60 + 1440)
            .checked_add_signed(self.minute)
            .map(|minutes| minutes % 1440)
    }
}

/// `number` if it is whole, and at least 0 and under `limit`.
pub fn whole(number: f64, limit: u16) -> Option<u16> {
    (number.fract() == 0.0 && (0.0..f64::from(limit)).contains(&number)).then_some(number as u16)
}

/// The time of day that `tokens` begin with, and how many of them it takes: "6", "6:30", "six thirty", "half past six",
/// "6 pm", "noon".
pub fn clock(tokens: &[Token]) -> Option<(usize, TimeOfDay)> {
    let offset = match tokens {
        [Word(Fraction(part @ (0.25 | 0.5))), Word(After | To), ..] => Some(part * 60.0),
        [Span(span), Word(After | To), ..] => Some(span.as_secs_f64() / 60.0),
        // "Ten to six" is a time, and "from 6 to 8" is two.
        [Word(Number(minutes)), Word(After), ..]
        | [Word(Number(minutes @ (20.0 | 25.0))), Word(To), ..] => Some(*minutes),
        _ => None,
    };
    let relative = || {
        let minutes = whole(offset?, 31)? as i16;
        let (length, time) = plain_clock(tokens.get(2..)?).filter(|(_, it)| it.minute == 0)?;
        let is_before = tokens.get(1) == Some(&Word(To));
        let time = TimeOfDay {
            minute: if is_before { -minutes } else { minutes },
            is_bare: false,
            ..time
        };
        Some((length + 2, time))
    };
    relative().or_else(|| plain_clock(tokens))
}

/// As [`clock`], for a time that begins with its hour.
pub fn plain_clock(tokens: &[Token]) -> Option<(usize, TimeOfDay)> {
    let (mut length, hour, minute, mut half) = match tokens {
        [Word(Number(12.0)), Word(Noon), ..] => (2, 12, 0, Some(Pm)),
        [Word(Number(12.0)), Word(Midnight), ..] => (2, 12, 0, Some(Am)),
        [Word(Noon), ..] => (1, 12, 0, Some(Pm)),
        [Word(Midnight), ..] => (1, 12, 0, Some(Am)),
        [Word(Clock(minutes)), ..] => (1, minutes / 60, minutes % 60, None),
        [Word(Number(hour)), Word(Number(minute)), ..] => {
            (2, whole(*hour, 24)?, whole(*minute, 60)?, None)
        }
        [Word(Number(hour)), ..] => (1, whole(*hour, 24)?, 0, None),
        _ => return None,
    };
    let mut is_bare = half.is_none() && matches!(tokens.first(), Some(Word(Number(_))));
    while let Some(Word(mark @ (Oclock | Am | Pm))) = tokens.get(length) {
        half = Some(*mark).filter(|mark| *mark != Oclock).or(half);
        is_bare = false;
        length += 1;
    }
    let time = TimeOfDay {
        hour,
        minute: minute as i16,
        half,
        is_bare,
    };
    Some((length, time))
}
