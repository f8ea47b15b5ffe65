//! The answer to one short question about the past, like "how long did the heater run today?".

use std::time::Duration;

use super::error::HistoryError;
use super::report::Report;
use crate::devices::{Device, FULL, Measure, Setting};
use crate::language::{Figure, Period};
use crate::store::History;

/// Longer than any record.
const ALL_TIME: Duration = Duration::from_secs(100 * 365 * 86_400);

/// One figure from one device's history.
pub struct Answer {
    pub figure: Figure,
    /// The whole record was searched, so gaps in it go without saying.
    pub is_of_all_time: bool,
    /// The period, its values, and how much of it was recorded.
    pub report: Report,
    /// Empty unless the figure is about being on or off.
    pub runs: Runs,
    /// The time of asking, in milliseconds on the calendar.
    pub now: i64,
}

/// The stretches of a period in which a device was in one state.
#[derive(Debug, Default, PartialEq)]
pub struct Runs {
    /// How often the device went into that state.
    pub starts: usize,
    /// Whether it was in that state already when its record in the period began.
    pub was_so_before: bool,
    /// The time in that state, in milliseconds.
    total_ms: i64,
    /// The same, with each moment weighed by the output's level.
    at_full_level_ms: f64,
    pub last: Option<Run>,
    /// The record has lost some detail, so the count and the time may fall short.
    pub is_short: bool,
}

/// One stretch in a state. Times are in milliseconds on the calendar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub since: i64,
    /// Whether the device is known to have been in another state just before.
    pub has_known_start: bool,
    /// The last moment at which it is known to have lasted.
    pub until: i64,
    /// Whether the device is known to have left the state then.
    pub has_known_end: bool,
}

/// A part of a device's record.
struct Stretch {
    since: i64,
    until: i64,
    /// For how much of it the device was in the state, from 0 to 1. It lies in between only where rows were merged.
    share: f64,
    /// The output's level, from 0 to 1.
    level: f64,
}

impl Runs {
    pub fn total(&self) -> Duration {
        Duration::from_millis(self.total_ms.max(0).unsigned_abs())
    }

    /// Adds up `stretches`, which are in order, as far as they reach past `from`.
    fn of(stretches: &mut dyn Iterator<Item = Stretch>, from: i64) -> Self {
        let mut runs = Self::default();
        let (mut run, mut recorded_until): (Option<Run>, _) = (None, None);
        for stretch in stretches {
            let follows_on = recorded_until == Some(stretch.since);
            recorded_until = Some(stretch.until);
            let going_on = run.take().filter(|_| follows_on);
            if stretch.share == 0.0 {
                if let Some((ended, last)) = going_on.zip(runs.last.as_mut()) {
                    last.has_known_end |= last.since == ended.since;
                }
                continue;
            }
            let whole = Run {
                until: stretch.until,
                ..going_on.unwrap_or(Run {
                    since: stretch.since,
                    has_known_start: follows_on,
                    until: stretch.until,
                    has_known_end: false,
                })
            };
            run = Some(whole);
            if stretch.until <= from && stretch.since < from {
                continue;
            }
            if runs.last.is_none_or(|last| last.since != whole.since) {
                // After a gap in the record, a state that is found again is no new start.
                let is_start = whole.has_known_start && whole.since >= from;
                runs.starts += usize::from(is_start);
                runs.was_so_before |= !is_start && runs.last.is_none();
            }
            let length = (stretch.until - stretch.since.max(from)) as f64;
            runs.total_ms += (length * stretch.share) as i64;
            runs.at_full_level_ms += length * stretch.level;
            runs.is_short |= stretch.share < 1.0;
            runs.last = Some(whole);
        }
        runs
    }
}

impl Answer {
    /// Works out `figure`. With no `period`, that is over the last 24 hours, and the last run is sought in all time.
    pub fn new(
        history: &History,
        device: &Device,
        figure: Figure,
        period: Option<&Period>,
    ) -> Result<Self, HistoryError> {
        let is_of_all_time = period.is_none() && matches!(figure, Figure::LastRun { .. });
        let usual = if is_of_all_time {
            Period::Last {
                length: ALL_TIME,
                written: String::new(),
            }
        } else {
            Period::default()
        };
        let mut report = Report::new(history, device, period.unwrap_or(&usual), "")?;
        report.read_values(history, 1, &mut |_, _| Ok(()))?;
        let state = match figure {
            Figure::Runs { is_on, .. } | Figure::LastRun { is_on } => Some(is_on),
            Figure::Quantity => device.kind.is_output().then_some(true),
            _ => None,
        };
        // An output's changes are written at once and never merged, so they are exact. A pulse's are only its presses.
        let runs = match state {
            None => Runs::default(),
            Some(is_on) if device.kind.is_output() && device.feedback.is_none() => {
                runs_by_changes(history, &mut report, is_on)
            }
            Some(is_on) => runs_by_values(history, &report, is_on),
        };
        Ok(Self {
            figure,
            is_of_all_time,
            report,
            runs,
            now: history.now(),
        })
    }

    /// What a counter has counted, or an output with a steady flow has given, in its own unit.
    pub fn quantity(&self) -> Option<f64> {
        match self.report.device.dosing.as_ref().map(|it| it.measure) {
            Some(Measure::Flow(per_second)) => {
                Some(self.runs.at_full_level_ms / 1000.0 * per_second)
            }
            _ => self.report.overall.map(|all| all.high - all.low),
        }
    }

    /// Whether the last run is still going on.
    pub fn is_running(&self) -> bool {
        let is_recent = |run: Run| !run.has_known_end && self.now - run.until < 1000;
        self.runs.last.is_some_and(is_recent)
    }
}

fn runs_by_changes(history: &History, report: &mut Report, is_on: bool) -> Runs {
    let (device, period) = (&report.device, &report.period);
    let mut records = history.changes_until(&device.id, period.to);
    let mut changes = records.by_ref().filter(|change| change.dated).peekable();
    // The oldest changes are dropped when there are too many.
    let recorded_since = report.overall.map_or(i64::MAX, |all| all.since);
    let mut is_short = changes
        .peek()
        .is_some_and(|first| first.at - 1000 > recorded_since && first.cause != "start");
    let mut stretches = std::iter::from_fn(|| {
        loop {
            let change = changes.next()?;
            let Ok(Setting::Level(level)) = device.parse_setting(&change.state) else {
                continue;
            };
            let level = f64::from(level) / f64::from(FULL);
            let is_in_state = (level > 0.0) == is_on;
            let until = match changes.peek() {
                // Pinward has ended without switching it off, and nobody knows when.
                Some(next)
                    if next.cause == "start" && change.cause != "shutdown" && level > 0.0 =>
                {
                    is_short |= is_in_state && next.at > period.from;
                    change.at
                }
                Some(next) => next.at,
                None => period.to,
            };
            return Some(Stretch {
                since: change.at,
                until,
                share: f64::from(u8::from(is_in_state)),
                level,
            });
        }
    });
    let mut runs = Runs::of(&mut stretches, period.from);
    runs.is_short |= is_short;
    report.fault = report.fault.take().or(records.fault);
    runs
}

fn runs_by_values(history: &History, report: &Report, is_on: bool) -> Runs {
    let period = &report.period;
    let spans = history.spans(&report.device.id, period.from, period.to);
    let mut stretches = spans.map(|span| {
        let share_on = match (span.low > 0.0, span.high > 0.0) {
            (true, _) => 1.0,
            (_, true) => {
                span.mean / span.high * span.known() as f64
                    / (span.until - span.since).max(1) as f64
            }
            _ => 0.0,
        };
        Stretch {
            since: span.since,
            until: span.until,
            share: if is_on { share_on } else { 1.0 - share_on },
            level: 0.0,
        }
    });
    Runs::of(&mut stretches, period.from)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stretch is its beginning, its end and its share.
    fn runs(stretches: &[(i64, i64, f64)], from: i64) -> Runs {
        let stretch = |&(since, until, share)| Stretch {
            since,
            until,
            share,
            level: share / 2.0,
        };
        Runs::of(&mut stretches.iter().map(stretch), from)
    }

    #[test]
    fn a_run_that_began_earlier_counts_from_the_beginning_of_the_period() {
        let record = [
            (0, 10, 0.0),
            (10, 20, 1.0),
            (20, 40, 0.0),
            (40, 60, 1.0),
            (60, 70, 0.0),
            (70, 75, 1.0),
            (75, 80, 1.0),
            (80, 99, 0.0),
        ];
        let found = runs(&record, 50);
        assert_eq!(
            (
                found.starts,
                found.was_so_before,
                found.total_ms,
                found.at_full_level_ms
            ),
            (1, true, 20, 10.0)
        );
        let last = Run {
            since: 70,
            has_known_start: true,
            until: 80,
            has_known_end: true,
        };
        assert_eq!((found.last, found.is_short), (Some(last), false));
        assert_eq!(runs(&record, 80), Runs::default());
    }

    #[test]
    fn a_gap_is_neither_a_start_nor_an_end() {
        let found = runs(
            &[(0, 10, 0.0), (10, 20, 1.0), (30, 40, 1.0), (50, 60, 0.0)],
            0,
        );
        let last = Run {
            since: 30,
            has_known_start: false,
            until: 40,
            has_known_end: false,
        };
        assert_eq!(
            (found.starts, found.total_ms, found.last),
            (1, 20, Some(last))
        );
    }

    #[test]
    fn merged_rows_give_only_a_least_count() {
        let found = runs(&[(0, 60, 0.0), (60, 120, 0.25)], 0);
        assert_eq!(
            (found.starts, found.total_ms, found.is_short),
            (1, 15, true)
        );
    }
}
