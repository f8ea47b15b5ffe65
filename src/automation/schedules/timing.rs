//! When a schedule runs: as it is written, and as *slots*, the moments on the calendar at which it is due. Times are
//! Unix seconds.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};

use super::{moment, pattern};
use crate::base::duration;
use crate::base::text::{one_line, quoted};
use crate::base::zone::Zone;

/// The remedy in each complaint about a time.
const FORMS: &str = "write it like \"0 6 * * *\", \"every day at 6\", \"every 10m\", \"in 2h\" or \"at 2027-03-01 06:00\"";
const FIELDS: [&str; 6] = [
    "second (0-59)",
    "minute (0-59)",
    "hour (0-23)",
    "day (1-31)",
    "month (1-12)",
    "weekday (0-7; Sunday is 0 or 7)",
];
/// The limit on the text of a time, in bytes.
const LONGEST: usize = 200;
/// A day on which a pattern is tried, to learn its rhythm. Any date will do.
const SOME_DAY: i64 = 1_800_000_000;

/// The four ways to say when a schedule runs.
#[derive(Clone)]
pub enum TimingKind {
    /// At each time that a cron pattern matches.
    Cron(Box<Cron>),
    /// Once, at this Unix time.
    At(i64),
    /// Each time that this much has elapsed, whatever the calendar shows.
    Every(Duration),
    /// Once, when this much has elapsed.
    In(Duration),
}

/// When a schedule runs.
#[derive(Clone)]
pub struct Timing {
    /// The form that is stored. It parses to the same, whatever the time is then.
    pub text: String,
    pub zone: Zone,
    pub form: TimingKind,
}

impl Timing {
    /// Parses a cron pattern, or a time that begins with `at`, `every` or `in`. A zone's name at the end of `text` overrides `zone`. `now` places a
    /// time that has no date.
    pub fn parse(text: &str, zone: &Zone, now: i64) -> Result<Self, String> {
        let text = one_line(text);
        if text.len() > LONGEST {
            return Err(format!("{} is too long for a time; {FORMS}", quoted(&text)));
        }
        let (text, zone) = match split_zone(&text) {
            (rest, Some(name)) => (rest.to_string(), Zone::named(name)?),
            (all, None) => (all.to_string(), zone.clone()),
        };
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
            word if word == "at" || moment::is_date(&text) => {
                let at = moment::parse(if word == "at" { rest } else { &text }, &zone, now)?;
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

    /// What is misleading about it, if it is a cron pattern that does not do what it seems to say.
    pub fn surprise(&self) -> Option<pattern::Surprise> {
        match self.form {
            TimingKind::Cron(_) => pattern::check(&self.text),
            _ => None,
        }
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

/// `text` without the name of a zone at its end, and that name.
pub fn split_zone(text: &str) -> (&str, Option<&str>) {
    let is_zone = |word: &str| {
        word == "UTC"
            || word.contains('/')
                && word.chars().filter(|c| c.is_alphabetic()).count() > 6
                && !word.contains(',')
    };
    match text.rsplit_once(' ') {
        Some((rest, name)) if is_zone(name) => (rest, Some(name)),
        _ => (text, None),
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
    if let Ok(cron) = parser.parse(text) {
        return Ok(cron);
    }
    // Each field is tried alone, to name the one at fault. They are counted from the end, as the seconds are optional.
    let is_wrong = |place: usize, field: &str| {
        let alone: Vec<&str> = (0..FIELDS.len())
            .map(|other| if other == place { field } else { "*" })
            .collect();
        parser.parse(&alone.join(" ")).is_err()
    };
    let mut named = FIELDS.iter().enumerate().rev().zip(fields.iter().rev());
    let wrong = named.find(|((place, _), field)| fields.len() > 1 && is_wrong(*place, field));
    let Some(((_, name), field)) = wrong else {
        return Err(unknown());
    };
    let remedy = if field.contains('-') {
        "a range runs upwards, so write one that wraps in two parts, like 22-23,0-6"
    } else {
        FORMS
    };
    Err(format!(
        "{} in {} is not a valid {name}; {remedy}",
        quoted(field),
        quoted(text)
    ))
}
