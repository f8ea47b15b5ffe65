//! When something is to happen, gathered from the pieces in which people say it: "every day", "at 6", "on weekdays".

use std::time::Duration;

use super::lexicon::Meaning::{self, *};
use super::times::{TimeOfDay, clock, plain_clock, whole};
use super::tokens::Token::{self, Span, Word};
use super::tokens::has;
use crate::base::duration::from_seconds;
use crate::devices::condition::{Daytime as RuleTime, Window};

const DAY: f64 = 86_400.0;
pub const WEEK: f64 = 604_800.0;
/// The hours at which each part of the day begins and ends.
const PARTS: [(Meaning, u16, u16); 4] = [
    (Morning, 6, 12),
    (Afternoon, 12, 18),
    (Evening, 18, 22),
    (Night, 22, 6),
];

/// A time to come.
#[derive(Clone, Debug, PartialEq)]
pub enum When {
    /// Once, when this much has elapsed.
    In(Duration),
    Every(Duration),
    /// At each of `minutes`, which are counted from midnight.
    Calendar {
        minutes: Vec<u16>,
        days: Days,
        repeats: bool,
    },
}

/// The days of a [`When`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Days {
    /// None was named.
    #[default]
    Any,
    Today,
    Tomorrow,
    /// One bit for each day of the week, with Sunday as the lowest.
    Week(u8),
    /// With no year, it is the next such date.
    Date {
        year: Option<u16>,
        month: u16,
        day: u16,
    },
}

impl When {
    /// The start of a day.
    pub fn start_of(days: Days) -> Self {
        Self::Calendar {
            minutes: vec![0],
            days,
            repeats: false,
        }
    }
}

/// One of a schedule's coming runs.
#[derive(Clone, Copy, Debug)]
pub struct ComingRun {
    pub unix: i64,
    /// Today is 0.
    pub days_ahead: i64,
    /// Sunday is 0.
    pub weekday: u8,
    /// The month, and the day in it.
    pub date: (u16, u16),
    /// Since midnight.
    pub minute: u16,
}

/// The pieces of a time that a message has given so far.
#[derive(Clone, Default)]
pub struct TimeWords {
    /// Each with the part of the day that was said of it.
    pub clocks: Vec<(TimeOfDay, Option<Meaning>)>,
    /// The part of the day that was named last.
    pub part: Option<Meaning>,
    /// A part of the day came before the first clock time, so each is for the times that follow it.
    part_leads: bool,
    has_midnight: bool,
    pub days: Days,
    pub repeats: bool,
    is_weekly: bool,
    pub delay: Option<Duration>,
    pub interval: Option<Duration>,
    pub sun: Option<RuleTime>,
    pub window: Option<Window>,
}

/// Fills `slot`, and returns `length`. A second value for it is not read.
fn fill<T>(slot: &mut Option<T>, value: T, length: usize) -> Option<usize> {
    slot.is_none().then(|| {
        *slot = Some(value);
        length
    })
}

impl TimeWords {
    /// Takes all the pieces that `tokens` begin with, and returns how many tokens they have. Here a bare number is an hour.
    pub fn take_all(&mut self, tokens: &[Token]) -> usize {
        let mut taken = 0;
        while let Some(rest) = tokens.get(taken..) {
            let is_joint = |token: &&Token| token.is(&[On, And]) || **token == Token::Comma;
            let joints = rest.iter().take_while(is_joint).count();
            let is_joined = has(rest.get(..joints).unwrap_or_default(), &[And]);
            let takes_bare = self.clocks.is_empty() || is_joined;
            match self.take(rest.get(joints..).unwrap_or_default(), takes_bare) {
                Some(length) => taken += joints + length,
                None => break,
            }
        }
        taken
    }

    /// Takes the one piece that `tokens` begin with, and returns its length. Unless it `takes_bare` numbers, an hour
    /// needs a word like "at" or "pm".
    pub fn take(&mut self, tokens: &[Token], takes_bare: bool) -> Option<usize> {
        let is_link = |token: &&Token| token.is(&[In, At, For, The, This, Next, Every]);
        let (links, rest) = tokens.split_at_checked(tokens.iter().take_while(is_link).count())?;
        let is_every = has(links, &[Every]);
        let length = if let Some((length, sun)) = sun_time(rest) {
            fill(&mut self.sun, sun, length)?
        } else if let Some(length) = self.take_days(rest) {
            length
        } else {
            match (links, rest) {
                ([], [Span(span), Word(Hence), ..] | [Word(After), Span(span), ..]) => {
                    fill(&mut self.delay, *span, 2)?
                }
                ([Word(In)], [Span(span), ..]) => fill(&mut self.delay, *span, 1)?,
                ([Word(Every)], [Span(span), ..]) => fill(&mut self.interval, *span, 1)?,
                ([Word(Every)], [Word(Other), Word(Unit(size)), ..]) => {
                    fill(&mut self.interval, from_seconds(size * 2.0).ok()?, 2)?
                }
                ([Word(Every)], [Word(Unit(size @ (DAY | WEEK))), ..]) => {
                    self.is_weekly |= *size == WEEK;
                    1
                }
                ([Word(Every)], [Word(Unit(size)), ..]) => {
                    fill(&mut self.interval, from_seconds(*size).ok()?, 1)?
                }
                (
                    _,
                    [
                        Word(part @ (Morning | Afternoon | Evening | Night | Daytime)),
                        ..,
                    ],
                ) => {
                    self.part_leads |= self.clocks.is_empty();
                    self.part = Some(*part);
                    for (_, own) in &mut self.clocks {
                        own.get_or_insert(*part);
                    }
                    1
                }
                ([], [Word(After), Word(Sunset | Dusk), ..]) => fill(&mut self.part, Night, 2)?,
                ([], [Word(Between | From), ends @ ..]) => {
                    let (length, window) = window(ends)?;
                    fill(&mut self.window, window, length + 1)?
                }
                ([] | [Word(At | In | For)], _) => {
                    self.take_clock(rest, takes_bare || has(links, &[At]))?
                }
                _ => return None,
            }
        };
        self.repeats |= is_every;
        Some(links.len() + length)
    }

    fn take_clock(&mut self, tokens: &[Token], takes_bare: bool) -> Option<usize> {
        let (length, time) = match tokens {
            [Word(Number(minutes @ (5.0 | 10.0))), Word(To), hour @ ..] if takes_bare => {
                let (length, time) = plain_clock(hour)?;
                (length + 2, time.less(*minutes as i16))
            }
            _ => clock(tokens)?,
        };
        let next = tokens.get(length);
        let has_part = next.is_some_and(|next| next.is(&[Morning, Afternoon, Evening, Night]));
        // "At 20 degrees" is no time.
        if time.is_bare && !takes_bare && !has_part || next == Some(&Word(Degrees)) {
            return None;
        }
        self.has_midnight |= has(tokens.get(..length)?, &[Midnight]);
        self.clocks
            .push((time, self.part.filter(|_| self.part_leads)));
        Some(length)
    }

    fn take_days(&mut self, tokens: &[Token]) -> Option<usize> {
        let weekday = |place: usize| tokens.get(place)?.meaning()?.weekday();
        let (length, days) = match tokens {
            [Word(Today), ..] => (1, Days::Today),
            [Word(Tomorrow), ..] => (1, Days::Tomorrow),
            [Word(Weekdays), ..] => (1, Days::Week(0b011_1110)),
            [Word(Weekend), ..] => (1, Days::Week(0b100_0001)),
            [Word(From), rest @ ..] if weekday(1).and(weekday(3)).is_some() => {
                return Some(self.take_days(rest)? + 1);
            }
            [_, Word(To | Until), ..] if weekday(0).and(weekday(2)).is_some() => {
                let (first, last) = (weekday(0)?, weekday(2)?);
                let steps = 0..=(last + 7 - first) % 7;
                let days = steps.fold(0, |days, step| days | 1 << ((first + step) % 7));
                (3, Days::Week(days))
            }
            _ => match weekday(0) {
                Some(day) => (1, Days::Week(1 << day)),
                None => date(tokens)?,
            },
        };
        self.days = match (self.days, days) {
            (Days::Week(earlier), Days::Week(more)) => Days::Week(earlier | more),
            (earlier, _) if earlier == Days::Any || earlier == days => days,
            _ => return None,
        };
        Some(length)
    }

    /// Takes some days of the week out, by their bits. `None` if it is for no days of the week, or none are left.
    pub fn leave_out(&mut self, left_out: u8) -> Option<()> {
        let days = match self.days {
            Days::Any => 0b111_1111,
            Days::Week(days) => days,
            _ => return None,
        };
        (self.days, self.repeats) = (Days::Week(days & !left_out), true);
        (days & !left_out != 0).then_some(())
    }

    /// Whether it names a day or a time of day.
    pub fn is_on_calendar(&self) -> bool {
        !self.clocks.is_empty() || self.days != Days::Any || self.part.is_some()
    }

    /// Whether it has a piece that only a rule can keep to.
    pub fn needs_a_rule(&self) -> bool {
        self.sun.is_some()
            || self.window.is_some()
            || self.clocks.is_empty() && matches!(self.part, Some(Night | Daytime))
    }

    pub fn is_empty(&self) -> bool {
        !self.is_on_calendar()
            && !self.needs_a_rule()
            && !self.repeats
            && self.delay.or(self.interval).is_none()
    }

    /// The time for a schedule. `None` if a piece is missing, or if two do not go together.
    pub fn when(&self) -> Option<When> {
        if self.sun.is_some() || self.window.is_some() {
            return None;
        }
        match (self.delay, self.interval) {
            (Some(delay), _) => {
                return (!self.is_on_calendar() && !self.repeats).then_some(When::In(delay));
            }
            (_, Some(interval)) if !self.is_on_calendar() => return Some(When::Every(interval)),
            (_, Some(interval)) if interval.as_secs_f64() != DAY => return None,
            _ => {}
        }
        let (mut days, mut minutes) = (self.days, Vec::new());
        for (time, part) in &self.clocks {
            let part = part.or(self.part);
            let minute = time.minutes(part)?;
            // People disagree on whether the small hours of "Monday night" are on Monday or Tuesday.
            if minute < 360 && (part == Some(Night) || self.has_midnight) {
                days = matches!(days, Days::Any | Days::Today).then_some(Days::Any)?;
            }
            minutes.push(minute);
        }
        let repeats = self.repeats || matches!(days, Days::Week(days) if days.count_ones() > 1);
        let fits = match days {
            Days::Any => !self.is_weekly,
            Days::Week(_) => true,
            _ => !repeats,
        };
        (fits && !minutes.is_empty()).then_some(When::Calendar {
            minutes,
            days,
            repeats,
        })
    }

    /// The time as the end of something. A day or a part of one, with no hour, stands for its start.
    pub fn end(&self) -> Option<When> {
        if !self.clocks.is_empty() || !self.is_on_calendar() {
            return self.when();
        }
        let hour = match self.part {
            Some(_) => self.hours()?.0,
            None => 0,
        };
        let days = match self.days {
            // The weekend begins with its Saturday.
            Days::Week(0b100_0001) if !self.repeats => Days::Week(0b100_0000),
            days => days,
        };
        let is_several = matches!(days, Days::Week(days) if days.count_ones() > 1);
        let is_alone = self.delay.or(self.interval).is_none() && self.sun.is_none();
        is_alone.then(|| When::Calendar {
            minutes: vec![hour * 60],
            days,
            repeats: self.repeats || is_several,
        })
    }

    /// The hours at which its part of the day begins and ends.
    pub fn hours(&self) -> Option<(u16, u16)> {
        let (_, start, end) = PARTS.iter().find(|(part, ..)| Some(*part) == self.part)?;
        Some((*start, *end))
    }

    /// Whether `run` is at the time that the words describe, as in "tomorrow morning's watering".
    pub fn describes(&self, run: &ComingRun) -> bool {
        let is_its_day = match self.days {
            Days::Any => true,
            Days::Today => run.days_ahead == 0,
            Days::Tomorrow => run.days_ahead == 1,
            Days::Week(days) => days & 1 << run.weekday != 0,
            Days::Date { month, day, .. } => run.date == (month, day),
        };
        let is_its_part = match self.part {
            Some(Morning) => run.minute < 720,
            Some(Afternoon) => (720..1080).contains(&run.minute),
            Some(Evening | Night) => run.minute >= 1020,
            _ => true,
        };
        let is_its_time = |(time, part): &(TimeOfDay, Option<Meaning>)| {
            [*part, part.or(Some(Evening))]
                .iter()
                .any(|part| time.minutes(*part) == Some(run.minute))
        };
        is_its_day && is_its_part && self.clocks.iter().all(is_its_time)
    }
}

/// "Sunset", or "half an hour before dawn".
fn sun_time(tokens: &[Token]) -> Option<(usize, RuleTime)> {
    let (length, offset) = match tokens {
        [Span(span), Word(Before), ..] => (3, -((span.as_secs() / 60) as i32)),
        [Span(span), Word(After), ..] => (3, (span.as_secs() / 60) as i32),
        _ => (1, 0),
    };
    let time = match tokens.get(length - 1)?.meaning()? {
        Sunrise => RuleTime::Sunrise(offset),
        Sunset => RuleTime::Sunset(offset),
        Dawn => RuleTime::Dawn(offset),
        Dusk => RuleTime::Dusk(offset),
        _ => return None,
    };
    Some((length, time))
}

/// What follows "between" or "from": "6 and 8 pm", "dusk to 23:00".
fn window(tokens: &[Token]) -> Option<(usize, Window)> {
    let edge = |tokens: &[Token], half| {
        sun_time(tokens).or_else(|| {
            let (length, time) = plain_clock(tokens)?;
            Some((length, RuleTime::Clock(time.minutes(half)?.into())))
        })
    };
    let (first, mut start) = edge(tokens, None)?;
    let [Word(And | To | Until), rest @ ..] = tokens.get(first..)? else {
        return None;
    };
    // "From dusk until 11" ends in the evening.
    let is_after_dark = matches!(start, RuleTime::Sunset(_) | RuleTime::Dusk(_));
    let is_late = matches!(rest.first(), Some(Word(Number(9.0..=12.0))));
    let (second, end) = edge(rest, (is_after_dark && is_late).then_some(Night))?;
    // The "pm" of "from 6 to 8 pm" is for both, and that of "from 9 to 5 pm" is not.
    let half = plain_clock(rest).and_then(|(_, time)| time.half());
    if let (Some((_, RuleTime::Clock(shared))), RuleTime::Clock(last)) = (edge(tokens, half), end)
        && shared < last
    {
        start = RuleTime::Clock(shared);
    }
    let is_a_value = rest.get(second) == Some(&Word(Degrees));
    (!is_a_value).then_some((first + 1 + second, Window(start, end)))
}

/// "2027-03-01", "March 1st" or "1st of March".
fn date(tokens: &[Token]) -> Option<(usize, Days)> {
    if let Some(term) = tokens.first()?.term() {
        let mut numbers = term.text.split('-').map(|part| part.parse::<u16>().ok());
        let (year, month, day) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let year = Some(year).filter(|year| *year > 999 && numbers.next().is_none());
        return year.map(|_| (1, Days::Date { year, month, day }));
    }
    let (mut month, mut day, mut length) = (None, None, 0);
    for token in tokens {
        match token.meaning() {
            Some(Ordinal) if day.is_some() => {}
            _ if month.is_some() && day.is_some() => break,
            Some(Of | The) if length > 0 => {}
            Some(Number(number)) if day.is_none() => day = Some(whole(number, 32)?),
            Some(other) if month.is_none() => month = Some(other.month()?.into()),
            _ => return None,
        }
        length += 1;
    }
    let date = Days::Date {
        year: None,
        month: month?,
        day: day?,
    };
    Some((length, date))
}
