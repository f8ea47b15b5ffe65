//! Short answers from the history: "Heater, today: on 3 times, for 1h20m in all."

use std::time::Duration;

use super::devices::describe_value;
use super::history::period_name;
use super::phrases::{clauses, date, show, titled};
use super::{Words, say};
use crate::base::clock::is_plausible;
use crate::devices::{Device, Nature, Value, tidy};
use crate::history::{Answer, HistoryError, Report, Run, mean_of};
use crate::language::{Day, Figure, PartOfDay, Period, Point};
use crate::store::Span;

/// A time to the minute. `at` is in milliseconds on the calendar.
fn minute(report: &Report, at: i64) -> String {
    if is_plausible(at / 1000) {
        date(&report.zone.show(at / 60_000 * 60))
    } else {
        say!("an unknown time")
    }
}

fn length(millis: i64) -> String {
    show(Duration::from_millis(millis.max(0).unsigned_abs()))
}

fn period_words(report: &Report) -> String {
    let last_night = Point {
        part: Some(PartOfDay::Night),
        ..Point::on(Day::Back(1))
    };
    match &report.period.asked {
        Period::Of(point) if point.is_moment() => minute(report, report.period.from),
        Period::Of(point) if *point == Point::on(Day::Back(0)) => say!("today"),
        Period::Of(point) if *point == Point::on(Day::Back(1)) => say!("yesterday"),
        Period::Of(point) if *point == last_night => say!("last night"),
        _ => period_name(&report.period, &report.zone),
    }
}

/// The device's own word for on, or for off.
fn state_word(device: &Device, is_on: bool) -> String {
    let opens =
        matches!(device.nature(), Nature::Cover | Nature::Valve) || device.kind.is_steering();
    match is_on {
        true if device.nature() == Nature::Lock => say!("locked"),
        false if device.nature() == Nature::Lock => say!("unlocked"),
        true if opens => say!("open"),
        false if opens => say!("closed"),
        true => say!("on"),
        false => say!("off"),
    }
}

/// The figures that need only the values of the period, which are `all`.
fn of_values(answer: &Answer, all: &Span) -> String {
    let (report, device) = (&answer.report, &answer.report.device);
    let value = |number: f64| match device.options().get(number as usize) {
        Some(option) => option.word().into(),
        None if device.kind.is_on_off() => state_word(device, number > 0.0),
        None => describe_value(device, Value::Number(number)),
    };
    let is_moment = matches!(&report.period.asked, Period::Of(point) if point.is_moment());
    let (low, high, mean) = (value(all.low), value(all.high), value(mean_of(all)));
    match answer.figure {
        _ if all.is_steady() && is_moment => say!("{text}.", text = low),
        _ if all.is_steady() => say!("steady at {value}.", value = low),
        _ if !device.kind.is_numeric() => say!(
            "{first} for a part of that time, and {second} for another.",
            first = high,
            second = low
        ),
        _ if is_moment => say!("between {low} and {high}.", low, high),
        Figure::Lowest => say!(
            "the lowest was {value}, at {time}.",
            value = low,
            time = minute(report, report.lowest_at)
        ),
        Figure::Highest => say!(
            "the highest was {value}, at {time}.",
            value = high,
            time = minute(report, report.highest_at)
        ),
        Figure::Average => say!("the average was {value}.", value = mean),
        _ => say!(
            "between {low} and {high}, and {mean} on average.",
            low,
            high,
            mean
        ),
    }
}

fn of_runs(answer: &Answer, is_on: bool) -> String {
    let runs = &answer.runs;
    let (state, time) = (state_word(&answer.report.device, is_on), show(runs.total()));
    // A run from before the period is one of its runs. Being off from before is not "going off".
    match runs.starts + usize::from(runs.was_so_before && is_on) {
        _ if runs.last.is_none() && answer.report.has_gaps() => {
            say!("not {state} while it was recorded.", state)
        }
        _ if runs.last.is_none() => say!("never {state}.", state),
        0 => say!("{state} for {time} in all.", state, time),
        1 => say!("{state} once, for {time} in all.", state, time),
        count => say!(
            "{state} {count} times, for {time} in all.",
            state,
            count,
            time
        ),
    }
}

fn of_last_run(answer: &Answer, run: Run, is_on: bool) -> String {
    let report = &answer.report;
    let (name, state) = (report.device.title(), state_word(&report.device, is_on));
    let (start, time) = (minute(report, run.since), length(run.until - run.since));
    let age = length(answer.now - run.until);
    match (answer.is_running(), run.has_known_start) {
        (true, true) => say!(
            "{name} has been {state} for {time}, since {start}.",
            name,
            state,
            time,
            start
        ),
        (true, false) => say!(
            "{name} has been {state} for at least {time}, since {start} or earlier.",
            name,
            state,
            time,
            start
        ),
        (false, true) if run.has_known_end && !answer.runs.is_short => {
            say!(
                "{name} was last {state} {age} ago, for {time} from {start}.",
                name,
                state,
                age,
                time,
                start
            )
        }
        (false, _) => say!(
            "{name} was last seen {state} {age} ago, at {end}.",
            name,
            state,
            age,
            end = minute(report, run.until)
        ),
    }
}

impl Words for Answer {
    fn words(&self) -> String {
        let (report, device) = (&self.report, &self.report.device);
        let heading = clauses(&[device.title(), period_words(report)]);
        let is_blank = report.overall.is_none() && self.runs.starts == 0;
        let is_of_all_time = self.is_of_all_time;
        let mut sentences = vec![match (self.figure, self.runs.last, &report.overall) {
            (Figure::LastRun { is_on }, Some(run), _) if is_of_all_time || !is_blank => {
                of_last_run(self, run, is_on)
            }
            (Figure::LastRun { is_on }, ..) if is_of_all_time => say!(
                "There is no record of {name} being {state}.",
                name = device.title(),
                state = state_word(device, is_on)
            ),
            _ if is_blank => titled(&heading, &say!("nothing was recorded.")),
            (Figure::Runs { is_on, .. } | Figure::LastRun { is_on }, ..) => {
                titled(&heading, &of_runs(self, is_on))
            }
            (Figure::Quantity, ..) => {
                let amount = self.quantity().unwrap_or_default();
                let amount = match &device.dosing {
                    Some(dosing) => dosing.show(amount).words(),
                    None => describe_value(device, Value::Number(tidy(amount))),
                };
                titled(&heading, &say!("{amount} in all.", amount))
            }
            (_, _, all) => titled(
                &heading,
                &all.map(|all| of_values(self, &all)).unwrap_or_default(),
            ),
        }];
        if let Figure::Runs {
            is_on,
            is_yes_or_no: true,
        } = self.figure
            && !is_blank
        {
            // With gaps in the record, nobody can say no.
            if self.runs.starts > 0 || is_on && self.runs.last.is_some() {
                sentences.insert(0, say!("Yes."));
            } else if self.runs.last.is_none() && !report.has_gaps() {
                sentences.insert(0, say!("No."));
            }
        }
        if self.runs.is_short && !matches!(self.figure, Figure::LastRun { .. }) {
            sentences.push(say!(
                "It may have been more, as the record lacks some detail."
            ));
        }
        if !is_blank && !is_of_all_time && report.has_gaps() {
            sentences.push(say!(
                "Only {time} of that time was recorded.",
                time = show(report.recorded())
            ));
        }
        if let Some(fault) = &report.fault {
            sentences.push(say!("Older values are missing: {fault}.", fault));
        }
        sentences.join(" ")
    }
}

/// Why a question in words has no answer. It does not repeat the question, as the error of a command does.
pub fn no_answer(error: &HistoryError) -> String {
    match error {
        HistoryError::ClockNotSet(_) => say!(
            "The clock is not set, so I cannot tell when that was. Ask about a length of time, like the last 12 hours."
        ),
        HistoryError::NotBegun(_) => say!("That time has not come yet."),
        HistoryError::NotASpan(_) | HistoryError::EndsBeforeItBegins(_) => say!(
            "I cannot place that time. Ask about one stretch, like yesterday or the last 6 hours."
        ),
        other => other.words(),
    }
}
