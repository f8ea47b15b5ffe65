//! Cron patterns that are valid, but do not do what they seem to say.

use crate::base::text::quoted;

/// One field of a cron pattern.
struct CronField {
    /// What it counts, as a plural.
    unit: &'static str,
    /// What the count of a step starts again with.
    cycle: &'static str,
    /// How many values the cycle has. `None` for the days of a month, whose number varies.
    length: Option<u32>,
    first: u32,
    last: u32,
}

const FIELDS: [CronField; 6] = [
    CronField {
        unit: "seconds",
        cycle: "minute",
        length: Some(60),
        first: 0,
        last: 59,
    },
    CronField {
        unit: "minutes",
        cycle: "hour",
        length: Some(60),
        first: 0,
        last: 59,
    },
    CronField {
        unit: "hours",
        cycle: "day",
        length: Some(24),
        first: 0,
        last: 23,
    },
    CronField {
        unit: "days",
        cycle: "month",
        length: None,
        first: 1,
        last: 31,
    },
    CronField {
        unit: "months",
        cycle: "year",
        length: Some(12),
        first: 1,
        last: 12,
    },
    CronField {
        unit: "days",
        cycle: "week",
        length: Some(7),
        first: 0,
        last: 6,
    },
];

/// What a pattern would really do, and what to write in its place.
#[derive(Debug, PartialEq)]
pub struct Surprise {
    pub text: String,
    /// It runs far more often than it seems to, so it is refused. Any other surprise is as every crontab has it, and
    /// only gets a warning.
    pub is_grave: bool,
}

/// The gravest surprise in `pattern`.
pub fn check(pattern: &str) -> Option<Surprise> {
    let fields: Vec<&str> = pattern.split(' ').collect();
    let parts = FIELDS
        .iter()
        .rev()
        .zip(fields.iter().rev())
        .flat_map(|(field, text)| text.split(',').map(move |part| (field, part)));
    let is_open = |field: &str| matches!(field, "*" | "?");
    let either_day = match fields.as_slice() {
        [.., day, _, weekday]
            if !is_open(day) && !is_open(weekday) && !weekday.starts_with('+') =>
        {
            Some(Surprise {
                text: format!(
                    "{} runs on day {day} and also on every weekday {weekday}; write +{weekday} for days that are both",
                    quoted(pattern)
                ),
                is_grave: false,
            })
        }
        _ => None,
    };
    parts
        .filter_map(|(field, part)| field.check_step(part))
        .chain(either_day)
        .max_by_key(|surprise| surprise.is_grave)
}

impl CronField {
    /// Checks a part like `*/7` for a step that does not space its matches evenly.
    fn check_step(&self, part: &str) -> Option<Surprise> {
        let Some((range, Ok(step))) = part
            .split_once('/')
            .map(|(range, step)| (range, step.parse::<u32>()))
        else {
            return None;
        };
        let Self {
            unit,
            cycle,
            length,
            first,
            last,
        } = *self;
        let (start, end) = match range.split_once('-') {
            // With its range written out, a step promises no even spacing beyond it.
            Some((start, end)) => match (start.parse::<u32>(), end.parse::<u32>()) {
                (Ok(start), Ok(end))
                    if start.saturating_add(step) > end && length != Some(step) =>
                {
                    (start, end)
                }
                _ => return None,
            },
            None if step == 1 || length.is_some_and(|length| length.is_multiple_of(step)) => {
                return None;
            }
            None => (range.parse().unwrap_or(first), last),
        };
        let matches_once = start.saturating_add(step) > end;
        let (effect, pattern) = if matches_once {
            (
                format!("match only once in each {cycle}"),
                start.to_string(),
            )
        } else {
            (
                format!("start again with each {cycle}"),
                format!("{start}-{end}/{step}"),
            )
        };
        // It is also grave if the gap at the end of a cycle is half the step or less. A step of days is not, as it only
        // loses one or two a month.
        let last_gap = length.and_then(|length| length.checked_rem(step));
        let is_grave =
            matches_once || cycle != "week" && last_gap.is_some_and(|gap| 2 * gap <= step);
        let text = format!(
            "{} does not mean every {step} {unit}, as it would {effect}; write \"every {step} {unit}\" for even \
             spacing, or {pattern} if that is what you mean",
            quoted(part)
        );
        Some(Surprise { text, is_grave })
    }
}
