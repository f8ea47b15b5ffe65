//! Sets of days, like `on weekdays` or `from november to march`. A day runs from local midnight to midnight.

use jiff::Timestamp;
use jiff::tz::Offset;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// A day in any year. Both are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct MonthDay {
    pub month: u8,
    pub day: u8,
}

impl MonthDay {
    /// The last day that `month` has in any year.
    pub fn end_of(month: u8) -> Self {
        let day = match month {
            2 => 29,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        Self { month, day }
    }

    fn of(date: i32) -> Self {
        let midnight = Timestamp::from_second(i64::from(date) * 86_400).unwrap_or_default();
        let civil = Offset::UTC.to_datetime(midnight);
        Self {
            month: civil.month().unsigned_abs(),
            day: civil.day().unsigned_abs(),
        }
    }
}

/// The days on which a condition holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Dates {
    /// One bit for each day of the week, with Sunday as bit 0.
    Weekdays(u8),
    /// One bit for each day of the month, with the first as bit 1.
    DaysOfMonth(u32),
    /// Stretches of the year, each with its first and last day. One that ends before it begins spans the year's end.
    Seasons(Vec<(MonthDay, MonthDay)>),
}

impl Dates {
    pub const MONDAY_TO_FRIDAY: Self = Self::Weekdays(0b011_1110);
    pub const ODD_DAYS: Self = Self::DaysOfMonth(0xaaaa_aaaa);
    pub const EVEN_DAYS: Self = Self::DaysOfMonth(0x5555_5554);

    /// `date` is in days since 1 January 1970, which was a Thursday.
    pub fn contains(&self, date: i32) -> bool {
        match self {
            Self::Weekdays(days) => days >> (date + 4).rem_euclid(7) & 1 == 1,
            Self::DaysOfMonth(days) => days >> MonthDay::of(date).day & 1 == 1,
            Self::Seasons(seasons) => {
                let day = MonthDay::of(date);
                seasons.iter().any(|&(first, last)| {
                    if first <= last {
                        first <= day && day <= last
                    } else {
                        first <= day || day <= last
                    }
                })
            }
        }
    }

    /// Whether no day is in both. In doubt, one is.
    pub fn excludes(&self, other: &Self) -> bool {
        // The days of 1972, which was a leap year.
        let mut year = 730..1096;
        std::mem::discriminant(self) == std::mem::discriminant(other)
            && !year.any(|date| self.contains(date) && other.contains(date))
    }
}
