//! The terms of a condition that are about the date, like `on weekends` or `between 1 may and 30 september`.

use super::Parser;
use crate::base::calendar::WEEKDAYS;
use crate::devices::condition::{Dates, MONTHS, MonthDay, WordError};

/// Words for a range of weekdays, each with its first and its last.
const PARTS_OF_THE_WEEK: [(&[&str], u8, u8); 2] = [
    (&["weekdays", "weekday"], 1, 5),
    (&["weekends", "weekend"], 6, 0),
];
const EVERY_OTHER_DAY: [(&[&str], Dates); 2] = [
    (&["odd days", "odd dates", "odd day"], Dates::ODD_DAYS),
    (&["even days", "even dates", "even day"], Dates::EVEN_DAYS),
];
const TO: [&str; 5] = ["to", "through", "until", "till", "-"];

/// One day, or one month, as it was written.
#[derive(Clone, Copy)]
enum Point {
    /// With Sunday as 0.
    Weekday(u8),
    DayOfMonth(u8),
    /// Its first day and its last, which differ for a whole month.
    InYear(MonthDay, MonthDay),
}

impl Parser<'_> {
    /// Reads a term about the date. If none comes next, it takes nothing and returns `None`.
    pub(super) fn dates(&mut self) -> Result<Option<Dates>, WordError> {
        let start = self.words.at;
        if self.is_at_device() {
            return Ok(None);
        }
        self.words
            .take(&["day is", "weekday is", "date is", "month is"]);
        let is_between = self.words.take(&["between"]);
        let is_led_in = is_between || self.words.take(&["on", "in", "during", "from", "at"]);
        self.words.take(&["a", "an", "the"]);
        if is_led_in {
            self.words.take(&["every"]);
        }
        for (names, dates) in EVERY_OTHER_DAY {
            if self.words.take(names) {
                return Ok(Some(dates));
            }
        }
        let mut dates = None;
        loop {
            let item = self.words.at;
            let Some((first, last)) = self.stretch(is_between && dates.is_none())? else {
                self.words.at = start;
                return Ok(None);
            };
            dates = Some(with_stretch(dates, first, last).ok_or_else(|| {
                let problem =
                    "this mixes days of different sorts; give each its own \"on\" or \"in\"";
                self.words.error_at(item, problem)
            })?);
            // The list goes on only if a day follows. Otherwise the "and" joins two terms.
            let end = self.words.at;
            let goes_on = self.words.take(&[", and", ", or", ",", "and", "or"])
                && (!self.is_at_device() || is_led_in && self.ends_a_term(1));
            let next = self.words.at;
            if !goes_on || self.stretch(false)?.is_none() {
                self.words.at = end;
                return Ok(dates);
            }
            self.words.at = next;
        }
    }

    /// Whether the word that is `ahead` of the next can follow a date, and cannot follow a device.
    fn ends_a_term(&self, ahead: usize) -> bool {
        matches!(
            self.words.peek(ahead),
            "" | "then" | "and" | "or" | "," | ")"
        )
    }

    /// The error for an `on` or an `in` that no date follows, if that comes next.
    pub(super) fn missing_date(&mut self) -> Result<(), WordError> {
        if self.is_at_device() || !self.words.take(&["on", "in"]) {
            return Ok(());
        }
        let names: Vec<String> = WEEKDAYS
            .iter()
            .chain(&MONTHS)
            .map(|name| name.to_lowercase())
            .collect();
        let mut known: Vec<&str> = names.iter().map(String::as_str).collect();
        known.extend(["weekdays", "weekends"]);
        let wanted = "days, like monday, weekends, odd days, december or 1 may";
        Err(self.words.expected(wanted, &known))
    }

    /// Reads a day or a range of days, as its first and its last. After `between`, "and" makes the range.
    fn stretch(&mut self, is_between: bool) -> Result<Option<(Point, Point)>, WordError> {
        for (names, first, last) in PARTS_OF_THE_WEEK {
            if self.words.take(names) {
                return Ok(Some((Point::Weekday(first), Point::Weekday(last))));
            }
        }
        if let Some((first, last)) = self.words.peek(0).split_once('-')
            && let Some(range) = named_point(first).zip(named_point(last))
        {
            self.words.at += 1;
            return Ok(Some(range));
        }
        let Some(first) = self.point()? else {
            return Ok(None);
        };
        let is_range = self.words.take(&TO) || is_between && self.words.take(&["and"]);
        if !is_range {
            if is_between {
                return Err(self.words.expected("\"and\" and the last day", &["and"]));
            }
            return Ok(Some((first, first)));
        }
        let wanted = match first {
            Point::Weekday(_) => "the last day, like friday",
            Point::DayOfMonth(_) => "the last day, like the 15th",
            Point::InYear(..) => "the last day, like march or 30 september",
        };
        let last = self
            .point()?
            .ok_or_else(|| self.words.expected(wanted, &[]))?;
        Ok(Some((first, last)))
    }

    /// Reads `monday`, `may`, `1 may`, `may 1`, `the 1st of may` or `the 15th`.
    fn point(&mut self) -> Result<Option<Point>, WordError> {
        let start = self.words.at;
        self.words.take(&["the"]);
        let word = |ahead| self.words.peek(ahead);
        let of = usize::from(word(1) == "of");
        let (month, day, length) = match (day_number(word(0)), named_point(word(0))) {
            (Some(day), _) => match month_number(word(1 + of)) {
                Some(month) => (Some(month), day, 2 + of),
                // A bare number may begin a formula.
                None if word(0).ends_with(char::is_alphabetic) => (None, day, 1),
                None => {
                    self.words.at = start;
                    return Ok(None);
                }
            },
            (None, named) => match month_number(word(0)).zip(day_number(word(1))) {
                Some((month, day)) => (Some(month), day, 2),
                None => {
                    self.words.at = if named.is_some() {
                        self.words.at + 1
                    } else {
                        start
                    };
                    return Ok(named);
                }
            },
        };
        let last = MonthDay::end_of(month.unwrap_or(1)).day;
        if !(1..=last).contains(&day) {
            let problem = format!("there is no such day; use one from 1 to {last}");
            return Err(self.words.error(problem));
        }
        self.words.at += length;
        Ok(Some(match month {
            Some(month) => Point::InYear(MonthDay { month, day }, MonthDay { month, day }),
            None => Point::DayOfMonth(day),
        }))
    }
}

/// `dates` with the days from `first` to `last` added. `None` if they are not all of one sort.
fn with_stretch(dates: Option<Dates>, first: Point, last: Point) -> Option<Dates> {
    // A range that ends before it begins goes round the end of the week or the month.
    let bits = |first: u8, last: u8, all: std::ops::RangeInclusive<u8>| {
        let is_in = |day: &u8| match first <= last {
            true => (first..=last).contains(day),
            false => *day >= first || *day <= last,
        };
        all.filter(is_in).fold(0_u32, |bits, day| bits | 1 << day)
    };
    Some(match (first, last) {
        (Point::Weekday(first), Point::Weekday(last)) => {
            match dates.unwrap_or(Dates::Weekdays(0)) {
                Dates::Weekdays(days) => Dates::Weekdays(days | bits(first, last, 0..=6) as u8),
                _ => return None,
            }
        }
        (Point::DayOfMonth(first), Point::DayOfMonth(last)) => {
            match dates.unwrap_or(Dates::DaysOfMonth(0)) {
                Dates::DaysOfMonth(days) => Dates::DaysOfMonth(days | bits(first, last, 1..=31)),
                _ => return None,
            }
        }
        (Point::InYear(first, _), Point::InYear(_, last)) => {
            let Dates::Seasons(mut seasons) = dates.unwrap_or(Dates::Seasons(Vec::new())) else {
                return None;
            };
            seasons.push((first, last));
            Dates::Seasons(seasons)
        }
        _ => return None,
    })
}

/// The position of the name that `word` is, or is the first three or more letters of.
fn position_in(names: &[&str], word: &str) -> Option<u8> {
    let begins = |name: &&str| {
        name.get(..word.len())
            .is_some_and(|start| word.len() >= 3 && start.eq_ignore_ascii_case(word))
    };
    names.iter().position(begins)?.try_into().ok()
}

fn month_number(word: &str) -> Option<u8> {
    Some(position_in(&MONTHS, word)? + 1)
}

/// The weekday or the whole month that `word` names.
fn named_point(word: &str) -> Option<Point> {
    let singular = word.strip_suffix('s').filter(|day| day.ends_with("day"));
    match position_in(&WEEKDAYS, singular.unwrap_or(word)) {
        Some(day) => Some(Point::Weekday(day)),
        None => month_number(word)
            .map(|month| Point::InYear(MonthDay { month, day: 1 }, MonthDay::end_of(month))),
    }
}

/// The number in `15` or `15th`.
fn day_number(word: &str) -> Option<u8> {
    let ending = word.trim_start_matches(|c: char| c.is_ascii_digit());
    word.strip_suffix(ending)
        .filter(|_| matches!(ending, "" | "st" | "nd" | "rd" | "th"))?
        .parse()
        .ok()
}
