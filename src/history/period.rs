//! The stretch of time that a question is about.

use jiff::civil::{Date, DateTime};

use super::error::HistoryError;
use crate::base::duration;
use crate::base::zone::Zone;

/// "Last night" runs from this hour to [`MORNING`].
const DUSK: i8 = 18;
const MORNING: i8 = 8;

/// The stretch of time that a report covers, in milliseconds on the calendar.
#[derive(Debug)]
pub struct ReportPeriod {
    pub from: i64,
    pub to: i64,
    /// For a period that was asked for by its length and ends now, that length as it was written.
    pub length: Option<String>,
}

fn day_of(zone: &Zone, at: i64) -> Option<Date> {
    zone.iso(at / 1000).get(..10)?.parse().ok()
}

fn hour_of(zone: &Zone, day: Date, hour: i8) -> Option<i64> {
    Some(zone.to_unix(day.at(hour, 0, 0, 0))? * 1000)
}

/// The beginning and the end of what `text` names. A day stands for all of it, and a time for one moment.
fn on_the_calendar(text: &str, zone: &Zone, now: i64) -> Option<(i64, i64)> {
    let today = day_of(zone, now)?;
    let day = match text {
        "today" => today,
        "yesterday" => today.yesterday().ok()?,
        "last night" | "night" | "overnight" => {
            return hour_of(zone, today.yesterday().ok()?, DUSK).zip(hour_of(zone, today, MORNING));
        }
        _ if text.contains(':') => {
            let at = zone.to_unix(text.parse::<DateTime>().ok()?)? * 1000;
            return Some((at, at));
        }
        _ => text.parse().ok()?,
    };
    hour_of(zone, day, 0).zip(hour_of(zone, day.tomorrow().ok()?, 0))
}

impl ReportPeriod {
    /// Parses a length like "6h", a day like "yesterday", or two ends with `..` between them. `now` is in milliseconds.
    pub fn parse(
        text: &str,
        zone: &Zone,
        now: i64,
        calendar_is_set: bool,
    ) -> Result<Self, HistoryError> {
        let text = text
            .trim()
            .to_lowercase()
            .replace('_', " ")
            .replace("last-", "last ");
        let length = match ["the ", "last ", "past "]
            .iter()
            .fold(text.as_str(), |rest, word| rest.trim_start_matches(word))
        {
            "" | "day" => "24h",
            "hour" => "1h",
            "week" => "7d",
            "month" => "30d",
            "year" => "365d",
            other => other,
        };
        if let Ok(span) = duration::parse(length) {
            return Ok(Self {
                from: now - span.as_millis() as i64,
                to: now + 1,
                length: Some(length.into()),
            });
        }
        let place = |text: &str| on_the_calendar(text.trim(), zone, now);
        let ends = match text.split_once("..") {
            Some((first, "")) => place(first).map(|(from, _)| (from, i64::MAX)),
            Some((first, last)) => place(first)
                .zip(place(last))
                .map(|((from, _), (_, to))| (from, to)),
            None => place(&text).map(|(from, to)| (from, if from == to { i64::MAX } else { to })),
        };
        match ends {
            None => Err(HistoryError::NotASpan(text)),
            _ if !calendar_is_set => Err(HistoryError::ClockNotSet(text)),
            Some((from, _)) if from > now => Err(HistoryError::NotBegun(text)),
            Some((from, to)) if from >= to => Err(HistoryError::EndsBeforeItBegins(text)),
            Some((from, to)) => Ok(Self {
                from,
                to: to.min(now + 1),
                length: None,
            }),
        }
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
