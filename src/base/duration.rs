//! Durations as people write and read them.

use std::time::Duration;

use serde_json::Value as Json;

use super::text::{json_number, quoted};

const LONGEST: Duration = Duration::from_secs(366 * 86_400);
/// Even as years, this many are far from the longest `Duration`. As milliseconds, they are more than [`LONGEST`].
const MOST_UNITS: f64 = 1e11;

/// Reads `"90s"`, `"1h 30m"`, `"1.5 hours"` or `"1,5h"`. A bare number is refused: seconds and minutes are both plausible.
pub fn parse(text: &str) -> Result<Duration, String> {
    // In lower case, because humantime reads "5M" as five months.
    let text = text.trim().to_lowercase();
    let Some(text) = with_decimal_points(&text) else {
        return Err(format!(
            "{} is not a duration, as its comma could mean several things; write it like \"1.5h\", \"1500ms\" or \"1h30m\"",
            quoted(&text)
        ));
    };
    if text
        .parse::<f64>()
        .is_ok_and(|number| number.is_finite() && number >= 0.0)
    {
        return Err(format!(
            "{text} has no unit; write \"{text}s\" for seconds or \"{text}m\" for minutes"
        ));
    }
    parse_any_length(&text)
        .ok_or_else(|| {
            format!(
                "{} is not a duration; write it like \"500ms\", \"20s\", \"5m\" or \"1h30m\"",
                quoted(&text)
            )
        })
        .and_then(bounded)
}

/// `1,5` as `1.5`. `None` unless each comma has a digit before it and one or two after it: `1,500` may be either number.
pub fn with_decimal_points(text: &str) -> Option<String> {
    let is_decimal = |(before, after): (&str, &str)| {
        let decimals = after.chars().take_while(char::is_ascii_digit).count();
        before.ends_with(|c: char| c.is_ascii_digit()) && matches!(decimals, 1 | 2)
    };
    text.split(',')
        .zip(text.split(',').skip(1))
        .all(is_decimal)
        .then(|| text.replace(',', "."))
}

/// Without the limits of [`parse`], for the microseconds of a pulse.
pub fn parse_any_length(text: &str) -> Option<Duration> {
    // humantime skips spaces within a number, and would read "1 30m" as 130 minutes.
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    let mut neighbours = text.split_whitespace().zip(text.split_whitespace().skip(1));
    if neighbours
        .any(|(first, second)| first.ends_with(is_numeral) && second.starts_with(is_numeral))
    {
        return None;
    }
    // It also panics on a sum that just passes the longest `Duration`.
    let numbers = text
        .split(|c| !is_numeral(c))
        .filter_map(|part| part.parse::<f64>().ok());
    (numbers.sum::<f64>() <= MOST_UNITS).then(|| humantime::parse_duration(text).ok())?
}

pub fn from_seconds(seconds: f64) -> Result<Duration, String> {
    bounded(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// Reads a JSON `for`: seconds, or a string as in [`parse`].
pub fn from_json(value: &Json) -> Result<Duration, String> {
    match value {
        Json::Number(number) => from_seconds(number.as_f64().unwrap_or_default()),
        Json::String(text) => text
            .trim()
            .parse()
            .map_or_else(|_| parse(text), from_seconds),
        _ => Err("a duration is a number of seconds or a string like \"5m\"".into()),
    }
}

fn bounded(span: Duration) -> Result<Duration, String> {
    if (Duration::from_millis(1)..=LONGEST).contains(&span) {
        Ok(span)
    } else {
        Err("a duration must be between 1ms and 366 days".into())
    }
}

/// Seconds for JSON, to the millisecond.
pub fn to_json(span: Duration) -> Json {
    json_number((span.as_secs_f64() * 1000.0).ceil() / 1000.0)
}

/// `500ms`, `1.5s`, `90s`, `2m10s`, `1h30m`. [`parse`] reads all of them back.
pub fn show(span: Duration) -> String {
    let seconds = span.as_secs_f64();
    if seconds < 0.9995 {
        return format!("{}ms", (seconds * 1000.0).round());
    }
    if seconds < 10.0 {
        return format!("{}s", (seconds * 10.0).round() / 10.0);
    }
    let mut left = seconds.round() as u64;
    if left < 120 {
        return format!("{left}s");
    }
    let mut text = String::new();
    for (unit, size) in [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)] {
        if left >= size {
            text += &format!("{}{unit}", left / size);
            left %= size;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_shown_reads_back() {
        for text in ["500ms", "1.5s", "20s", "60s", "2m10s", "5m", "1h30m", "2d"] {
            assert_eq!(show(parse(text).unwrap()), text);
        }
    }

    #[test]
    fn a_capital_m_is_minutes() {
        assert_eq!(parse("5M"), Ok(Duration::from_secs(300)));
    }

    #[test]
    fn a_comma_is_a_decimal_point_or_a_mistake_and_numbers_never_run_together() {
        for (text, seconds) in [("0,5h", 1800), ("1,5 hours", 5400), ("1h 0,25m", 3615)] {
            assert_eq!(parse(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in [
            "1,500s", ",5h", "1, 5h", "1h,5m", "1,5,5h", "1 5h", "1 .5h", "1. 5h", "2 30 m",
        ] {
            assert!(parse(text).unwrap_err().contains("write it like"), "{text}");
        }
    }

    #[test]
    fn a_bare_number_is_seconds_only_in_json() {
        assert!(parse("30").unwrap_err().contains("\"30s\""));
        for value in [
            json!(30),
            json!(30.0),
            json!("30"),
            json!("30s"),
            json!("0.5m"),
        ] {
            assert_eq!(from_json(&value), Ok(Duration::from_secs(30)), "{value}");
        }
    }

    #[test]
    fn a_sum_just_past_the_longest_duration_is_refused() {
        let most = u64::MAX;
        for text in [
            format!("{most}s 1000ms"),
            format!("{most}.5s 0.5s"),
            format!("{most}s 1000ms -{most}s"),
            "18446 74407 37095 51615 s 1000 ms".into(),
            "584542046090y 19767615s 1000ms".into(),
        ] {
            assert!(parse(&text).is_err(), "{text}");
        }
        assert_eq!(parse("31622400000ms"), Ok(LONGEST));
    }

    #[test]
    fn nonsense_is_refused() {
        for value in [
            json!(0),
            json!(-5),
            json!(1e300),
            json!("NaN"),
            json!("-5s"),
            json!("0s"),
            json!("9y"),
            json!([]),
        ] {
            assert!(from_json(&value).is_err(), "{value}");
        }
    }
}
