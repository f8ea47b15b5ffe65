//! Placing the stretch of time that a question is about on the calendar.

use jiff::ToSpan;
use jiff::civil::Date;

use super::error::HistoryError;
use crate::base::zone::Zone;
use crate::language::{Day, PartOfDay, Period, Point};

const MINUTE_MS: i64 = 60_000;
const DAY_MINUTES: i64 = 1440;
const NOON: i64 = 12 * 60;
/// A night runs from this minute of one day to [`MORNING`] of the next.
const DUSK: i64 = 18 * 60;
const MORNING: i64 = 8 * 60;

/// The stretch of time that a report covers, in milliseconds on the calendar.
#[derive(Debug)]
pub struct ReportPeriod {
    pub from: i64,
    pub to: i64,
    /// What was asked for.
    pub asked: Period,
}

/// The first minute of a part of a day, and the first after it.
fn minutes_of(part: PartOfDay) -> (i64, i64) {
    match part {
        PartOfDay::Morning => (0, NOON),
        PartOfDay::Daytime => (MORNING, DUSK),
        PartOfDay::Afternoon => (NOON, DUSK),
        PartOfDay::Evening => (DUSK, DAY_MINUTES),
        PartOfDay::Night => (DUSK, DAY_MINUTES + MORNING),
    }
}

/// The calendar as it is seen at one moment.
struct Calendar<'a> {
    zone: &'a Zone,
    now: i64,
}

impl Calendar<'_> {
    fn today(&self) -> Option<Date> {
        self.zone.iso(self.now / 1000).get(..10)?.parse().ok()
    }

    /// When the wall clock shows so many minutes past the beginning of `day`.
    fn time(&self, day: Date, minutes: i64) -> Option<i64> {
        let local = day.at(0, 0, 0, 0).checked_add(minutes.minutes()).ok()?;
        Some(self.zone.to_unix(local)? * 1000)
    }

    /// The beginning and the end of `point`. For a moment, they are the same.
    fn place(&self, point: &Point) -> Option<(i64, i64)> {
        let today = self.today()?;
        let back = |days: i64| today.checked_sub(days.days()).ok();
        let weekday = i64::from(today.weekday().to_sunday_zero_offset());
        let is_night = point.part == Some(PartOfDay::Night);
        let moment = |at| Some((at, at));
        let (first, days) = match point.day {
            Some(Day::Exact(local)) => return moment(self.zone.to_unix(local)? * 1000),
            Some(Day::Ago(span)) => return moment(self.now - span.as_millis() as i64),
            None => return self.latest(point, today),
            // In the small hours, "tonight" began yesterday.
            Some(Day::Back(0)) if is_night && self.now < self.time(today, DUSK)? => (back(1)?, 1),
            Some(Day::Back(days)) => (back(days.into())?, 1),
            Some(Day::Weekday { number, is_last }) => {
                let days = (weekday + 7 - i64::from(number)) % 7;
                (back(if days == 0 && is_last { 7 } else { days })?, 1)
            }
            Some(Day::Weekend) => (back((weekday + 1) % 7)?, 2),
            Some(Day::ThisWeek) => (back((weekday + 6) % 7)?, 7),
            Some(Day::ThisMonth) => (today.first_of_month(), 31),
            Some(Day::OfYear { month, day }) => {
                let in_year = |year| Date::new(year, month as i8, day as i8).ok();
                let this_year = in_year(today.year()).filter(|date| *date <= today);
                (this_year.or_else(|| in_year(today.year() - 1))?, 1)
            }
            Some(Day::Date(date)) => (date, 1),
        };
        match (point.minutes, point.part) {
            (None, None) => self
                .time(first, 0)
                .zip(self.time(first, days * DAY_MINUTES)),
            // "The mornings of this week" are not one stretch.
            _ if days > 1 => None,
            (Some([minutes, _]), _) => {
                let is_next_day = is_night && i64::from(minutes) < NOON;
                moment(self.time(
                    first,
                    i64::from(minutes) + i64::from(is_next_day) * DAY_MINUTES,
                )?)
            }
            (None, Some(part)) => {
                let (from, to) = minutes_of(part);
                self.time(first, from).zip(self.time(first, to))
            }
        }
    }

    /// As [`Self::place`], for a point that names no day: the latest that has begun. A bare night is last night.
    fn latest(&self, point: &Point, today: Date) -> Option<(i64, i64)> {
        let days = [today, today.yesterday().ok()?];
        if let Some(readings) = point.minutes {
            let times = days
                .iter()
                .flat_map(|day| readings.map(|minutes| self.time(*day, minutes.into())));
            let at = times.flatten().filter(|at| *at <= self.now).max()?;
            return Some((at, at));
        }
        let (from, to) = minutes_of(point.part?);
        let days = days
            .iter()
            .skip((point.part == Some(PartOfDay::Night)).into());
        days.filter_map(|day| self.time(*day, from).zip(self.time(*day, to)))
            .find(|(from, _)| *from <= self.now)
    }

    /// From the beginning of `first` to the end of `last`.
    fn between(&self, first: &Point, last: &Point) -> Option<(i64, i64)> {
        let (_, to) = self.place(last)?;
        // "Between 2 and 4" begins at the 2 before that 4.
        let is_relative = matches!(first.day, None | Some(Day::Weekday { .. }));
        let now = if is_relative {
            self.now.min(to - 1)
        } else {
            self.now
        };
        let (from, _) = Calendar { now, ..*self }.place(first)?;
        // "Yesterday from 22:00 to 6:00" ends today.
        let wraps = from >= to && last.minutes.is_some() && first.day == last.day;
        Some((from, to + i64::from(wraps) * DAY_MINUTES * MINUTE_MS))
    }
}

impl ReportPeriod {
    /// Places `asked` on the calendar. A moment stands for its minute. `now` is in milliseconds, and `text` is what an
    /// error calls the period.
    pub fn new(
        asked: &Period,
        text: &str,
        zone: &Zone,
        now: i64,
        calendar_is_set: bool,
    ) -> Result<Self, HistoryError> {
        let calendar = Calendar { zone, now };
        let ends = match asked {
            Period::Last { length, .. } => Some((now - length.as_millis() as i64, i64::MAX)),
            _ if !calendar_is_set => return Err(HistoryError::ClockNotSet(text.into())),
            Period::Of(point) => calendar
                .place(point)
                .map(|(from, to)| (from, to.max(from + MINUTE_MS))),
            Period::Since(point) => calendar.place(point).map(|(from, _)| (from, i64::MAX)),
            Period::Between(first, last) => calendar.between(first, last),
        };
        match ends {
            None => Err(HistoryError::NotASpan(text.into())),
            Some((from, _)) if from > now => Err(HistoryError::NotBegun(text.into())),
            Some((from, to)) if from >= to => Err(HistoryError::EndsBeforeItBegins(text.into())),
            Some((from, to)) => Ok(Self {
                from,
                to: to.min(now + 1),
                asked: asked.clone(),
            }),
        }
    }

    /// As [`Self::new`], for the span of a `history` command in English.
    #[cfg(test)]
    pub fn parse(
        text: &str,
        zone: &Zone,
        now: i64,
        calendar_is_set: bool,
    ) -> Result<Self, HistoryError> {
        let asked = Period::of_span(text, &|_| None).ok_or(HistoryError::NotASpan(text.into()))?;
        Self::new(&asked, text, zone, now, calendar_is_set)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::Words;
    use crate::messages::history::period_name;

    /// 09:00 in Berlin, on the morning after the clocks went forward.
    const NOW: i64 = 1_806_217_200_000;

    fn parse(text: &str) -> Result<ReportPeriod, String> {
        ReportPeriod::parse(text, &Zone::named("Europe/Berlin").unwrap(), NOW, true)
            .map_err(|error| error.words())
    }

    #[test]
    fn spans_are_local_and_end_now_at_the_latest() {
        assert_eq!(
            period_name(
                &parse("Last_Night").unwrap(),
                &Zone::named("Europe/Berlin").unwrap()
            ),
            "Sat 2027-03-27 18:00 to Sun 2027-03-28 08:00"
        );
        let table = [
            ("", 24),
            ("90m", 1),
            ("the last week", 168),
            ("last night", 13),
            ("today", 8),
            ("yesterday", 24),
            ("2027-03-01..2027-03-02", 48),
            ("2027-03-28T06:00", 3),
            ("2027-03-01 18:00..2027-03-02 06:00", 12),
        ];
        for (text, hours) in table {
            assert_eq!(
                parse(text).map(|period| (period.to - period.from) / 3_600_000),
                Ok(hours),
                "{text}"
            );
        }
    }

    #[test]
    fn words_are_placed_on_the_local_calendar() {
        let zone = Zone::named("Europe/Berlin").unwrap();
        // It is Sunday, 28 March.
        let table = [
            ("this morning", "03-28T00:00", "03-28T09:00"),
            ("yesterday afternoon", "03-27T12:00", "03-27T18:00"),
            ("evening", "03-27T18:00", "03-28T00:00"),
            ("overnight", "03-27T18:00", "03-28T08:00"),
            ("friday night", "03-26T18:00", "03-27T08:00"),
            ("the day before yesterday", "03-26T00:00", "03-27T00:00"),
            ("3 days ago", "03-25T00:00", "03-26T00:00"),
            ("last sunday", "03-21T00:00", "03-22T00:00"),
            ("since monday", "03-22T00:00", "03-28T09:00"),
            ("this week", "03-22T00:00", "03-28T09:00"),
            ("this month", "03-01T00:00", "03-28T09:00"),
            ("the weekend", "03-27T00:00", "03-28T09:00"),
            ("the 3rd of March", "03-03T00:00", "03-04T00:00"),
            ("in the past two hours", "03-28T07:00", "03-28T09:00"),
            ("last-5h", "03-28T04:00", "03-28T09:00"),
            ("hour", "03-28T08:00", "03-28T09:00"),
            ("since 7", "03-28T07:00", "03-28T09:00"),
            ("since 11", "03-27T23:00", "03-28T09:00"),
            ("6:30 pm", "03-27T18:30", "03-28T09:00"),
            ("between 4 and 6 am", "03-28T04:00", "03-28T06:00"),
            ("last night from 11 to 5", "03-27T23:00", "03-28T05:00"),
            ("friday from 22:00 to 6:00", "03-26T22:00", "03-27T06:00"),
            ("monday..wednesday", "03-22T00:00", "03-25T00:00"),
            ("yesterday..", "03-27T00:00", "03-28T09:00"),
        ];
        for (text, from, to) in table {
            let period = parse(text).unwrap();
            let ends = [period.from, period.to]
                .map(|at| zone.iso(at / 1000).get(5..16).unwrap().to_string());
            assert_eq!(ends, [from, to], "{text}");
        }
        for (text, days) in [("month", 30), ("last year", 365), ("past day", 1)] {
            let period = parse(text).unwrap();
            assert_eq!((period.to - period.from) / 86_400_000, days, "{text}");
        }
    }

    #[test]
    fn a_bad_span_says_what_is_wrong() {
        let table = [
            ("soon", "not a span"),
            ("24", "not a span"),
            ("2030-01-01", "not begun"),
            ("today..2027-01-01", "swap"),
        ];
        for (text, problem) in table {
            assert!(parse(text).unwrap_err().contains(problem), "{text}");
        }
        assert!(
            ReportPeriod::parse("last night", &Zone::utc(), 500_000, false)
                .unwrap_err()
                .words()
                .contains("clock is not set")
        );
    }
}
