//! Answers from the history: a report on one device, and who changed an output last.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::devices::{describe_setting, describe_value, obstacles};
use super::{ToJson, Words, and_also, clauses, date, say, show, stored, titled};
use crate::base::clock::is_plausible;
use crate::base::duration;
use crate::base::text::{json_number, quoted};
use crate::base::zone::Zone;
use crate::devices::{Value, tidy};
use crate::history::{HistoryError, LastChange, Report, ReportPeriod, mean_of};
use crate::language::Period;
use crate::store::{OutputChange, Span, StoreError};

/// How many of an output's changes stand under its chart.
const CHANGES_SHOWN: usize = 8;

/// `at` is in milliseconds on the calendar.
fn local_time(zone: &Zone, at: i64) -> String {
    if is_plausible(at / 1000) {
        date(&zone.show(at / 1000))
    } else {
        say!("clock not set")
    }
}

/// Like "last 6h", or the period's two ends.
pub fn period_name(period: &ReportPeriod, zone: &Zone) -> String {
    let minute = |at: i64| date(&zone.show(at / 60_000 * 60));
    match &period.asked {
        Period::Last { written, .. } => say!("last {length}", length = written),
        _ => say!(
            "{from} to {to}",
            from = minute(period.from),
            to = minute(period.to)
        ),
    }
}

fn heading(report: &Report) -> String {
    clauses(&[
        report.device.title(),
        period_name(&report.period, &report.zone),
    ])
}

/// The lowest, highest and mean values, or the time spent on. They make one sentence, unless they are `on_lines`.
fn figures(report: &Report, on_lines: bool) -> String {
    let together = |parts: &[String]| {
        if on_lines {
            parts.join("\n")
        } else {
            clauses(parts)
        }
    };
    let value = |number| describe_value(&report.device, Value::Number(number));
    let minute = |at: i64| local_time(&report.zone, at / 60_000 * 60_000);
    let mut text = match &report.overall {
        None => say!("nothing was recorded"),
        Some(all) if !report.device.options().is_empty() => match report
            .device
            .options()
            .get(all.low as usize)
            .filter(|_| all.is_steady())
        {
            Some(option) => say!("{state} all along", state = option.word()),
            None if report.change_count == 1 => say!("set 1 time"),
            None => say!("set {count} times", count = report.change_count),
        },
        Some(all) if report.device.kind.is_counted() => together(&[
            say!("{amount} counted", amount = value(tidy(all.high - all.low))),
            say!(
                "from {low} to {high}",
                low = value(all.low),
                high = value(all.high)
            ),
        ]),
        Some(all) if report.is_numeric() && all.is_steady() => {
            say!("steady at {value}", value = value(all.low))
        }
        Some(all) if report.is_numeric() => together(&[
            say!(
                "lowest {value} ({time})",
                value = value(all.low),
                time = minute(report.lowest_at)
            ),
            say!(
                "highest {value} ({time})",
                value = value(all.high),
                time = minute(report.highest_at)
            ),
            say!("mean {value}", value = value(mean_of(all))),
        ]),
        Some(all) if all.high == 0.0 => say!("never on"),
        Some(all) => {
            let time_on = Duration::from_millis((all.mean * all.known() as f64) as u64);
            say!("on for {time_on} in all", time_on = show(time_on))
        }
    };
    // Figures for part of a night must not pass for the whole night's.
    if report.overall.is_some() && report.has_gaps() {
        let gaps = say!(
            "only {time} of that time was recorded",
            time = show(report.recorded())
        );
        text = if on_lines {
            format!("{text}\n{gaps}")
        } else {
            and_also(&text, &gaps)
        };
    }
    if let Some(fault) = &report.fault {
        text = say!("{text}. Older values are missing: {fault}", text, fault);
    }
    text
}

/// The report in one sentence.
impl Words for Report {
    fn words(&self) -> String {
        titled(&heading(self), &figures(self, false))
    }
}

/// The report as a chart for a terminal of `width` columns, with its figures and newest changes under it.
pub fn chart(report: &Report, width: usize) -> String {
    let Some(drawing) = report.draw(width) else {
        return report.words();
    };
    let mut text = format!(
        "{}\n\n{}\n\n{}",
        heading(report),
        drawing.trim_end(),
        figures(report, true)
    );
    let earlier = report.change_count.saturating_sub(CHANGES_SHOWN);
    if earlier > 0 {
        text += &say!("\n({earlier} earlier changes; --csv lists all)", earlier);
    }
    let left_out = report.changes.len().saturating_sub(CHANGES_SHOWN);
    for OutputChange { at, state, by, .. } in report.changes.iter().skip(left_out) {
        text += &format!("\n{:23}  {state:3}  {by}", local_time(&report.zone, *at));
    }
    text
}

/// One row of a report's `readings`.
pub fn reading_json(report: &Report, span: &Span) -> Json {
    json!({
        "time": report.iso(span.since),
        "until": report.iso(span.until),
        "value": json_number(mean_of(span)),
        "min": json_number(span.low),
        "max": json_number(span.high),
    })
}

/// One row of a report's `changes`.
pub fn change_json(zone: &Zone, change: &OutputChange) -> Json {
    let time = is_plausible(change.at / 1000).then(|| zone.iso(change.at / 1000));
    let value = match change.state.parse::<u8>() {
        Ok(level) => level.into(),
        Err(_) if change.state == "unknown" => Json::Null,
        Err(_) => change.state.as_str().into(),
    };
    json!({"time": time, "value": value, "cause": change.cause, "by": change.by})
}

/// All of a report but its rows.
pub fn summary_json(report: &Report) -> Json {
    let all = report.overall.as_ref();
    let number = |number: Option<f64>| number.map_or(Json::Null, json_number);
    let time = |at: i64| all.map(|_| report.iso(at));
    json!({
        "device": report.device.id,
        "unit": report.device.unit,
        "from": report.iso(report.period.from),
        "to": report.iso(report.period.to),
        "min": number(all.map(|all| all.low)),
        "min_at": time(report.lowest_at),
        "max": number(all.map(|all| all.high)),
        "max_at": time(report.highest_at),
        "mean": number(all.map(mean_of)),
        "recorded_s": duration::to_json(report.recorded()),
        "problem": report.fault.as_ref().map(StoreError::to_string),
    })
}

/// The summary, the rows that were kept, and the number of changes that were not.
impl ToJson for Report {
    fn to_json(&self) -> Json {
        let mut json = summary_json(self);
        json["readings"] = self
            .spans
            .iter()
            .map(|span| reading_json(self, span))
            .collect();
        json["changes"] = self
            .changes
            .iter()
            .map(|change| change_json(&self.zone, change))
            .collect();
        json["earlier_changes"] = (self.change_count - self.changes.len()).into();
        json
    }
}

/// The state that it went to, when, and by what.
fn change_words(answer: &LastChange, change: &OutputChange) -> [String; 3] {
    let device = &answer.device;
    let state = match device.parse_setting(&change.state) {
        Ok(setting) => describe_setting(device, setting),
        _ => stored::state(&change.state),
    };
    let when = match answer.age(change) {
        Some(Duration::ZERO) => say!("just now"),
        Some(age) => say!("{age} ago", age = show(age)),
        None => say!("earlier"),
    };
    [
        state,
        format!("{when} ({})", local_time(&answer.zone, change.at)),
        stored::cause(&change.by),
    ]
}

impl Words for LastChange {
    fn words(&self) -> String {
        let device = self.device.title();
        let mut text = match self.last.as_ref().map(|last| change_words(self, last)) {
            Some([state, when, by]) => say!(
                "{device} went {state} {when}, by {by}.",
                device,
                state,
                when,
                by
            ),
            None => say!("{device} has no recorded change.", device),
        };
        if let Some([state, when, by]) = self.ended().map(|before| change_words(self, before)) {
            text += &say!(
                " Before that it went {state} {when}, by {by}.",
                state,
                when,
                by
            );
        }
        if self.is_stopped {
            text += &say!(" The emergency stop is on.");
        }
        for obstacle in obstacles(&self.guards) {
            text += &say!(" It is {obstacle}.", obstacle);
        }
        if self.lacks_daemon {
            text += &say!(" No daemon is running now.");
        }
        if let Some(fault) = &self.fault {
            text += &say!(" Older changes are missing: {fault}.", fault);
        }
        text
    }
}

impl ToJson for LastChange {
    fn to_json(&self) -> Json {
        let mut json = match &self.last {
            Some(last) => change_json(&self.zone, last),
            None => json!({"time": null, "value": null, "cause": null, "by": null}),
        };
        let age = self.last.as_ref().and_then(|last| self.age(last));
        json["device"] = self.device.id.as_str().into();
        json["age_s"] = age.map(|age| age.as_secs()).into();
        json["before"] = self
            .before
            .as_ref()
            .map(|before| change_json(&self.zone, before))
            .into();
        json["reply"] = self.words().into();
        if let Json::Object(guards) = self.guards.to_json() {
            for (key, value) in guards {
                json[key] = value;
            }
        }
        json
    }
}

impl Words for HistoryError {
    fn words(&self) -> String {
        match self {
            Self::NotASpan(text) => say!(
                "{text} is not a span; use a length like 6h or 7d, today, yesterday, last night, a day like 2027-03-01, \
                 or \"2027-03-01 18:00..2027-03-02 06:00\"",
                text = quoted(text)
            ),
            Self::ClockNotSet(text) => say!(
                "the clock is not set, so {text} is unknown; use a length like 12h",
                text = quoted(text)
            ),
            Self::NotBegun(text) => {
                say!(
                    "{text} has not begun yet; use an earlier span",
                    text = quoted(text)
                )
            }
            Self::EndsBeforeItBegins(text) => {
                say!(
                    "{text} ends before it begins; swap its ends",
                    text = quoted(text)
                )
            }
            Self::NotAnOutput { id, title } => {
                say!(
                    "{title} is only read, so nobody changes it; `pinward history {id}` shows its values",
                    title,
                    id
                )
            }
            Self::Incomplete(fault) => fault.to_string(),
            Self::NotDelivered(cause) => cause.clone(),
        }
    }
}
