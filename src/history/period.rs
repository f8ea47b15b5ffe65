//! The stretch of time that a question is about.

use jiff::civil::{Date, DateTime};

use crate::base::duration;
use crate::base::text::quoted;
use crate::base::zone::Zone;

const DUSK: i8 = 18;
const MORNING: i8 = 8;

/// In milliseconds on the calendar.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    pub from: i64,
    pub to: i64,
    pub name: String,
}

fn day_of(zone: &Zone, at: i64) -> Option<Date> {
    zone.iso(at / 1000).get(..10)?.parse().ok()
}

fn hour_of(zone: &Zone, day: Date, hour: i8) -> Option<i64> {
    Some(zone.place(day.at(hour, 0, 0, 0))? * 1000)
}

/// A day stands for all of it, and a time for one moment.
fn on_the_calendar(text: &str, zone: &Zone, now: i64) -> Option<(i64, i64)> {
    let today = day_of(zone, now)?;
    let day = match text {
        "today" => today,
        "yesterday" => today.yesterday().ok()?,
        "last night" | "night" | "overnight" => {
            return hour_of(zone, today.yesterday().ok()?, DUSK).zip(hour_of(zone, today, MORNING));
        }
        _ if text.contains(':') => {
            let at = zone.place(text.parse::<DateTime>().ok()?)? * 1000;
            return Some((at, at));
        }
        _ => text.parse().ok()?,
    };
    hour_of(zone, day, 0).zip(hour_of(zone, day.tomorrow().ok()?, 0))
}

impl Period {
    pub fn parse(text: &str, zone: &Zone, now: i64, calendar_is_set: bool) -> Result<Self, String> {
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
                name: format!("last {length}"),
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
            None => Err(format!(
                "{} is not a span; use a length like 6h or 7d, today, yesterday, last night, a day like 2027-03-01, \
                 or \"2027-03-01 18:00..2027-03-02 06:00\"",
                quoted(&text)
            )),
            _ if !calendar_is_set => Err(format!(
                "the clock is not set, so {} is unknown; use a length like 12h",
                quoted(&text)
            )),
            Some((from, _)) if from > now => Err(format!(
                "{} has not begun yet; use an earlier span",
                quoted(&text)
            )),
            Some((from, to)) if from >= to => Err(format!(
                "{} ends before it begins; swap its ends",
                quoted(&text)
            )),
            Some((from, to)) => {
                let to = to.min(now + 1);
                let minute = |at: i64| zone.show(at / 60_000 * 60);
                Ok(Self {
                    from,
                    to,
                    name: format!("{} to {}", minute(from), minute(to)),
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 09:00 in Berlin, on the morning after the clocks went forward.
    const NOW: i64 = 1_806_217_200_000;

    fn parse(text: &str) -> Result<Period, String> {
        Period::parse(text, &Zone::named("Europe/Berlin").unwrap(), NOW, true)
    }

    #[test]
    fn spans_are_local_and_end_now_at_the_latest() {
        assert_eq!(
            parse("Last_Night").unwrap().name,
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
            Period::parse("last night", &Zone::utc(), 500_000, false)
                .unwrap_err()
                .contains("clock is not set")
        );
    }
}
