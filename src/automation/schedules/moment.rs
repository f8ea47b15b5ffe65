//! Parsing the one moment of a schedule like "at 2027-03-01 06:00".

use jiff::civil::{Date, DateTime};

use crate::base::calendar::WEEKDAYS;
use crate::base::clock::is_plausible;
use crate::base::text::quoted;
use crate::base::zone::Zone;

/// The Unix time of `2027-03-01 06:00`, of a time in RFC 3339, or of `06:00` (the next one), `today 06:00`, `tomorrow
/// 06:00`, `Friday 06:00` or `03-01 06:00`. The error says how to write it.
pub fn parse(text: &str, zone: &Zone, now: i64) -> Result<i64, String> {
    let wrong = || {
        format!(
            "{} is not a date and time; write it like \"at 2027-03-01 06:00\" or \"at 18:30\"",
            quoted(text)
        )
    };
    let numbers = |text: &str, separator| {
        text.split(separator)
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<i16>>>()
    };
    let upper = text.to_ascii_uppercase();
    let (day, time) = upper
        .split_once(' ')
        .or(upper.split_once('T'))
        .unwrap_or(("", &upper));
    let (time, offset) = time
        .find(['Z', '+', '-'])
        .map_or((time, ""), |place| time.split_at(place));
    let has_seconds = time.matches(':').count() == 2;
    // "06:00-07:00" is more likely a range of times than a time in another zone.
    if offset.starts_with('-') && !has_seconds && (day.is_empty() || text.contains(' ')) {
        return Err(wrong());
    }
    let is_fraction = |(_, digits): &(&str, &str)| {
        has_seconds && digits.bytes().all(|digit| digit.is_ascii_digit())
    };
    let time = time
        .split_once('.')
        .filter(is_fraction)
        .map_or(time, |(whole, _)| whole);
    let small = |number: i16| i8::try_from(number).unwrap_or(-1);
    let (hour, minute, second) = match numbers(time, ':').as_deref() {
        Some(&[hour, minute]) => (small(hour), small(minute), 0),
        Some(&[hour, minute, second]) => (small(hour), small(minute), small(second)),
        _ => return Err(wrong()),
    };
    // The offset from UTC in seconds, if the text gives one.
    let east = match (offset, numbers(offset, ':').as_deref()) {
        ("", _) => None,
        ("Z", _) => Some(0),
        (_, Some(&[hours @ -14..=14, minutes @ 0..60])) => {
            let minutes = if offset.starts_with('-') {
                -minutes
            } else {
                minutes
            };
            Some(i64::from(hours * 60 + minutes) * 60)
        }
        _ => return Err(wrong()),
    };
    let on = |year, month, day| {
        let local = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
        match east {
            Some(east) => Some(Zone::utc().to_unix(local)? - east),
            None => zone.to_unix(local),
        }
    };
    if let Some(&[year, month, day]) = numbers(day, '-').as_deref() {
        return on(year, small(month), small(day)).ok_or_else(wrong);
    }
    if !is_plausible(now) {
        return Err("the clock is not set, so the day is unknown; give the date too, or write it like \"in 2h\"".into());
    }
    let date = zone.zoned(now).ok_or_else(wrong)?.date();
    if let Some(&[month, day]) = numbers(day, '-').as_deref() {
        let years = date.year()..=date.year() + 4;
        let mut times = years.filter_map(|year| on(year, small(month), small(day)));
        return times.find(|at| *at > now).ok_or_else(wrong);
    }
    let mut coming = std::iter::successors(Some(date), |date| date.tomorrow().ok()).take(8);
    let on = |date: Date| on(date.year(), date.month(), date.day());
    let is_wanted = |date: &Date| {
        day.is_empty()
            || WEEKDAYS
                .get(date.weekday().to_sunday_zero_offset() as usize)
                .is_some_and(|name| name.eq_ignore_ascii_case(day))
    };
    match day {
        "TODAY" => on(date),
        "TOMORROW" => coming.nth(1).and_then(on),
        _ => coming.filter(is_wanted).filter_map(on).find(|at| *at > now),
    }
    .ok_or_else(wrong)
}

/// Whether `text` begins like `2027-03-01`.
pub fn is_date(text: &str) -> bool {
    text.split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
}
