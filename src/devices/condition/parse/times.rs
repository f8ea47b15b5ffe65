//! The terms of a condition that are about the calendar, like `at night` or `between 06:30 and sunset-30m`.

use super::Parser;
use crate::base::duration;
use crate::devices::condition::{Condition, Daytime, Window, WordError};

/// The furthest that a time may be moved from one of the sun's.
const LONGEST_OFFSET_MINUTES: i32 = 360;
const SUN_TIMES: [&str; 4] = ["sunrise", "sunset", "dawn", "dusk"];

impl Parser<'_> {
    /// Whether a date or a time comes next, which needs no "and" before it, as in `at dawn on weekdays`.
    pub(super) fn is_at_calendar_term(&mut self) -> bool {
        let start = self.words.at;
        let is_time = match self.words.peek(0) {
            "between" | "from" => true,
            "at" => self.words.peek(1) == "night" || parse_sun_time(self.words.peek(1)).is_some(),
            _ => false,
        };
        let is_date = !matches!(self.dates(), Ok(None));
        self.words.at = start;
        is_time || is_date
    }

    /// Reads a term about the time or the date. It returns `None` if a device comes next.
    pub(super) fn time(&mut self) -> Result<Option<Condition>, WordError> {
        if self.devices.by_id(self.words.peek(0)).is_some() {
            return Ok(None);
        }
        self.words
            .take(&["it is", "it's", "time is", "time", "today is"]);
        if let Some(dates) = self.dates()? {
            return Ok(Some(Condition::On(dates)));
        }
        self.missing_date()?;
        if matches!(self.words.peek(0), "after" | "before") && !self.is_at_device() {
            let problem = "a window needs both its ends; write it like \"between dusk and 23:00\"";
            return Err(self.words.error(problem));
        }
        let start = self.words.at;
        let rise = Daytime::Sunrise(0);
        let set = Daytime::Sunset(0);
        let window = if self.words.take(&["night", "at night"]) {
            Window(set, rise)
        } else if self.words.take(&["day", "daytime", "by day"]) {
            Window(rise, set)
        } else if self.words.take(&["between", "from"]) {
            let from = self.daytime()?;
            if !self.words.take(&["and", "to", "until"]) {
                return Err(self
                    .words
                    .expected("\"and\" and the window's end", &["and"]));
            }
            Window(from, self.daytime()?)
        } else if self.words.take(&["at"])
            || self.words.peek(0).starts_with("sunrise")
            || self.words.peek(0).starts_with("sunset")
            || !self.is_at_device() && self.is_at_twilight()
        {
            let time = self.daytime()?;
            if let Daytime::Clock(_) = time {
                return Err(self.words.error_at(
                    start,
                    "a fixed time is a schedule; add it with `pinward cron add`",
                ));
            }
            self.need_location(start)?;
            return Ok(Some(Condition::Turns(Condition::At(time).into())));
        } else {
            return Ok(None);
        };
        match window {
            Window(from, to) if from == to => {
                return Err(self
                    .words
                    .error_at(start, "this window is empty; move its end"));
            }
            Window(Daytime::Clock(_), Daytime::Clock(_)) => {}
            _ => self.need_location(start)?,
        }
        Ok(Some(Condition::Within(window)))
    }

    /// Whether the next word is `dawn` or `dusk`, with or without an offset that is right.
    fn is_at_twilight(&self) -> bool {
        let event = self.words.peek(0).split(['+', '-']).next();
        matches!(event, Some("dawn" | "dusk"))
    }

    fn need_location(&self, start: usize) -> Result<(), WordError> {
        let problem = "the sun's times need a place; add location = [LATITUDE, LONGITUDE] at the top of the config";
        self.location
            .map(drop)
            .ok_or_else(|| self.words.error_at(start, problem))
    }

    fn daytime(&mut self) -> Result<Daytime, WordError> {
        let word = self.words.peek(0);
        let time = parse_sun_time(word).or_else(|| parse_clock(word).map(Daytime::Clock));
        let event = word.split_once(['+', '-']).map(|(event, _)| event);
        if time.is_none() && event.is_some_and(|event| SUN_TIMES.contains(&event)) {
            let problem = "an offset is whole minutes, and 6h at most; write it like sunset-30m";
            return Err(self.words.error(problem));
        }
        let wanted = "a time like 06:30, 22:00, dawn or sunset-30m";
        let time = time.ok_or_else(|| self.words.expected(wanted, &SUN_TIMES))?;
        self.words.at += 1;
        Ok(time)
    }
}

/// Reads a word like `dawn` or `sunset-30m`.
fn parse_sun_time(word: &str) -> Option<Daytime> {
    let times = [
        Daytime::Sunrise,
        Daytime::Sunset,
        Daytime::Dawn,
        Daytime::Dusk,
    ];
    let mut all = SUN_TIMES.into_iter().zip(times);
    all.find_map(|(name, time)| parse_offset(word.strip_prefix(name)?).map(time))
}

/// The whole minutes in `+1h` or `-30m`. An empty text is no offset.
fn parse_offset(text: &str) -> Option<i32> {
    let (sign, span) = match text.split_at_checked(1) {
        _ if text.is_empty() => return Some(0),
        Some(("+", span)) => (1, span),
        Some(("-", span)) => (-1, span),
        _ => return None,
    };
    let seconds = duration::parse(span).ok()?.as_secs();
    let minutes = i32::try_from(seconds / 60).ok()?;
    (minutes <= LONGEST_OFFSET_MINUTES && seconds % 60 == 0).then_some(sign * minutes)
}

/// The minutes since midnight in `06:30`. `24:00` is the latest.
fn parse_clock(word: &str) -> Option<i32> {
    let (hours, minutes) = word
        .split_once(':')
        .filter(|(_, minutes)| minutes.len() == 2)?;
    let hours = i32::from(hours.parse::<u8>().ok()?);
    let minutes = i32::from(minutes.parse::<u8>().ok()?);
    (minutes < 60 && hours * 60 + minutes <= 1440).then_some(hours * 60 + minutes)
}
