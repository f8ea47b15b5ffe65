//! When a schedule runs, as it is written and as slots of the calendar. Times are Unix seconds.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::{Date, DateTime};

use super::{pattern, phrases};
use crate::base::clock::is_plausible;
use crate::base::duration;
use crate::base::text::{one_line, quoted};
use crate::base::zone::Zone;

const FORMS: &str = "write it like \"0 6 * * *\", \"every day at 6\", \"every 10m\", \"in 2h\" or \"at 2027-03-01 06:00\"";
const FIELDS: [&str; 6] = [
    "second (0-59)",
    "minute (0-59)",
    "hour (0-23)",
    "day (1-31)",
    "month (1-12)",
    "weekday (0-7; Sunday is 0 or 7)",
];
const LONGEST: usize = 200;
/// Any date will do, to learn the rhythm of a pattern.
const SOME_DAY: i64 = 1_800_000_000;

#[derive(Clone)]
pub enum TimingKind {
    Cron(Box<Cron>),
    At(i64),
    Every(Duration),
    In(Duration),
}

#[derive(Clone)]
pub struct Timing {
    /// Reads back as the same, whatever the time then.
    pub text: String,
    pub zone: Zone,
    pub form: TimingKind,
}

impl Timing {
    /// A zone's name at the end of `text` overrides `zone`. `now` places a time that has no date.
    pub fn parse(text: &str, zone: &Zone, now: i64) -> Result<Self, String> {
        let text = one_line(text);
        if text.len() > LONGEST {
            return Err(format!("{} is too long for a time; {FORMS}", quoted(&text)));
        }
        let is_zone = |word: &str| {
            word == "UTC"
                || word.contains('/')
                    && word.chars().filter(|c| c.is_alphabetic()).count() > 6
                    && !word.contains(',')
        };
        let (text, zone) = match text.rsplit_once(' ') {
            Some((rest, name)) if is_zone(name) => (rest, Zone::named(name)?),
            _ => (text.as_str(), zone.clone()),
        };
        let text = phrases::translate(text).unwrap_or_else(|| text.into());
        let (word, rest) = text.split_once(' ').unwrap_or_default();
        let span =
            || match duration::parse(rest).map_err(|problem| format!("{problem}, or {FORMS}"))? {
                span if span.subsec_nanos() == 0 => Ok(span),
                _ => Err(format!(
                    "{} is not a whole number of seconds; the shortest is 1s",
                    quoted(rest)
                )),
            };
        let (text, form) = match word.to_ascii_lowercase().as_str() {
            "every" | "@every" => (
                format!("every {}", duration::show(span()?)),
                TimingKind::Every(span()?),
            ),
            "in" => (
                format!("in {}", duration::show(span()?)),
                TimingKind::In(span()?),
            ),
            word if word == "at" || phrases::is_date(&text) => {
                let at = instant(if word == "at" { rest } else { &text }, &zone, now)?;
                (format!("at {}", zone.iso(at)), TimingKind::At(at))
            }
            _ => (text.clone(), TimingKind::Cron(Box::new(cron(&text)?))),
        };
        let when = Self { text, zone, form };
        if matches!(when.form, TimingKind::Cron(_)) && when.after(SOME_DAY).is_none() {
            return Err(format!(
                "{} never happens; check its day and month",
                quoted(&when.text)
            ));
        }
        Ok(when)
    }

    /// For a valid cron pattern that does not do what it seems to say.
    pub fn surprise(&self) -> Option<pattern::Surprise> {
        matches!(self.form, TimingKind::Cron(_)).then(|| pattern::check(&self.text))?
    }

    /// The last slot that is not later than `time`.
    pub fn latest(&self, time: i64) -> Option<i64> {
        match &self.form {
            TimingKind::Cron(cron) => Some(
                cron.find_previous_occurrence(&self.zone.zoned(time)?, true)
                    .ok()?
                    .timestamp()
                    .as_second(),
            ),
            TimingKind::At(at) => Some(*at).filter(|at| *at <= time),
            TimingKind::Every(_) | TimingKind::In(_) => None,
        }
    }

    /// The first slot later than `time`. What runs on elapsed time has none.
    pub fn after(&self, time: i64) -> Option<i64> {
        match &self.form {
            TimingKind::Cron(cron) => Some(
                cron.find_next_occurrence(&self.zone.zoned(time)?, false)
                    .ok()?
                    .timestamp()
                    .as_second(),
            ),
            TimingKind::At(at) => Some(*at).filter(|at| *at > time),
            TimingKind::Every(_) | TimingKind::In(_) => None,
        }
    }

    pub fn is_once(&self) -> bool {
        matches!(self.form, TimingKind::At(_) | TimingKind::In(_))
    }

    pub fn needs_calendar(&self) -> bool {
        matches!(self.form, TimingKind::Cron(_) | TimingKind::At(_))
    }

    /// The least and the most time between two runs in a sample of them, daylight saving apart.
    pub fn gaps(&self) -> Option<(Duration, Duration)> {
        if let TimingKind::Every(span) = self.form {
            return Some((span, span));
        }
        let steady = Self {
            zone: Zone::utc(),
            ..self.clone()
        };
        let slots: Vec<i64> =
            std::iter::successors(steady.after(SOME_DAY), |&slot| steady.after(slot))
                .take(70)
                .collect();
        let gaps = || {
            slots
                .iter()
                .zip(slots.iter().skip(1))
                .map(|(a, b)| Duration::from_secs(a.abs_diff(*b)))
        };
        gaps().min().zip(gaps().max())
    }
}

fn cron(text: &str) -> Result<Cron, String> {
    // With this rule "30 2,14 * * *" is as safe from daylight saving as "30 2 * * *".
    let parser = CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .sloppy_ranges(true)
        .build();
    let fields: Vec<&str> = text.split(' ').collect();
    let unknown = || {
        format!(
            "{} is not a time; cron has five fields, or six with seconds first; {FORMS}",
            quoted(text)
        )
    };
    let has_its_fields = if text.starts_with('@') {
        fields.len() == 1
    } else {
        matches!(fields.len(), 5 | 6)
    };
    if !has_its_fields || !text.is_ascii() {
        return Err(unknown());
    }
    parser.parse(text).map_err(|_| {
        // Each field is tried alone, to name the one at fault.
        let is_wrong = |place: usize, field: &str| {
            let alone: Vec<&str> = (0..FIELDS.len()).map(|other| if other == place { field } else { "*" }).collect();
            parser.parse(&alone.join(" ")).is_err()
        };
        let mut named = FIELDS.iter().enumerate().rev().zip(fields.iter().rev()).filter(|_| fields.len() > 1);
        match named.find(|((place, _), field)| is_wrong(*place, field)) {
            Some(((_, name), field)) if field.contains('-') => format!(
                "{} in {} is not a valid {name}; a range runs upwards, so write one that wraps in two parts, like 22-23,0-6",
                quoted(field),
                quoted(text)
            ),
            Some(((_, name), field)) => format!("{} in {} is not a valid {name}; {FORMS}", quoted(field), quoted(text)),
            None => unknown(),
        }
    })
}

/// `2027-03-01 06:00`, RFC 3339, `06:00` (the next one), `today 06:00`, `tomorrow 06:00` or `Friday 06:00`.
fn instant(text: &str, zone: &Zone, now: i64) -> Result<i64, String> {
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
    let east = match (offset, numbers(offset, ':').as_deref()) {
        ("", _) => None,
        ("Z", _) => Some(0),
        (_, Some(&[hours @ -14..=14, minutes @ 0..60])) => Some(
            i64::from(
                hours * 60
                    + if offset.starts_with('-') {
                        -minutes
                    } else {
                        minutes
                    },
            ) * 60,
        ),
        _ => return Err(wrong()),
    };
    let on = |year, month, day| {
        let local = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
        east.map_or_else(
            || zone.to_unix(local),
            |east| Some(Zone::utc().to_unix(local)? - east),
        )
    };
    if let Some(&[year, month, day]) = numbers(day, '-').as_deref() {
        return on(year, small(month), small(day)).ok_or_else(wrong);
    }
    if !is_plausible(now) {
        return Err("the clock is not set, so the day is unknown; give the date too, or write it like \"in 2h\"".into());
    }
    let date = zone.zoned(now).ok_or_else(wrong)?.date();
    let mut coming = std::iter::successors(Some(date), |date| date.tomorrow().ok()).take(8);
    let on = |date: Date| on(date.year(), date.month(), date.day());
    let is_wanted = |date: &Date| {
        day.is_empty()
            || phrases::weekday(day) == Some(date.weekday().to_sunday_zero_offset() as usize)
    };
    match day {
        "TODAY" => on(date),
        "TOMORROW" => coming.nth(1).and_then(on),
        _ => coming.filter(is_wanted).filter_map(on).find(|at| *at > now),
    }
    .ok_or_else(wrong)
}
