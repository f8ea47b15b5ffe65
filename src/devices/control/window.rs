//! The mean, the lowest and the highest of a value over the last stretch of time.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::clock::Moment;
use crate::devices::formula::WindowFigures;

/// The window is kept in about this many parts, however often the value changes.
const PARTS: u32 = 60;

/// A stretch in which the value was known.
#[derive(Clone, Copy, Debug)]
struct Part {
    start: Moment,
    end: Moment,
    figures: WindowFigures,
}

/// A value's recent past. Each value counts for as long as it stood, so a burst of reports does not outweigh a quiet
/// hour.
#[derive(Clone, Debug, Default)]
pub struct SlidingWindow {
    parts: VecDeque<Part>,
    /// The present value, and when it was last told.
    present: Option<(f64, Moment)>,
}

impl SlidingWindow {
    /// Takes the value at `now`, and gives the figures for the last `span`. They are unknown while the value is.
    pub fn update(
        &mut self,
        value: Option<f64>,
        span: Duration,
        now: Moment,
    ) -> Option<WindowFigures> {
        if let Some((ended, start)) = self.present.filter(|(_, start)| *start < now) {
            self.append(ended, start, span / PARTS, now);
        }
        self.present = value.map(|value| (value, now));
        let from = now - span;
        while self.parts.front().is_some_and(|part| part.end <= from) {
            self.parts.pop_front();
        }
        let value = value?;
        let mut all = WindowFigures {
            mean: value,
            min: value,
            max: value,
        };
        let mut seconds = 0.0;
        for part in &self.parts {
            let length = part.end.since(part.start.max(from)).as_secs_f64();
            all = joined(all, seconds, part.figures, length);
            seconds += length;
        }
        Some(all)
    }

    fn append(&mut self, value: f64, start: Moment, longest: Duration, end: Moment) {
        let figures = WindowFigures {
            mean: value,
            min: value,
            max: value,
        };
        let continues = |last: &&mut Part| {
            let is_same = last.figures.min == value && last.figures.max == value;
            last.end == start && is_same || end.since(last.start) <= longest
        };
        match self.parts.back_mut().filter(continues) {
            Some(last) => {
                let seconds = |start, end: Moment| end.since(start).as_secs_f64();
                last.figures = joined(
                    last.figures,
                    seconds(last.start, last.end),
                    figures,
                    seconds(start, end),
                );
                last.end = end;
            }
            None => self.parts.push_back(Part {
                start,
                end,
                figures,
            }),
        }
    }

    /// Whether the figures can still change while the value stays as it is.
    pub fn is_settling(&self) -> bool {
        let differs = |value: f64| {
            self.parts
                .iter()
                .any(|part| part.figures.min != value || part.figures.max != value)
        };
        self.present.is_some_and(|(value, _)| differs(value))
    }
}

fn joined(
    first: WindowFigures,
    first_s: f64,
    second: WindowFigures,
    second_s: f64,
) -> WindowFigures {
    WindowFigures {
        mean: first.mean
            + (second.mean - first.mean) * second_s / (first_s + second_s).max(f64::MIN_POSITIVE),
        min: first.min.min(second.min),
        max: first.max.max(second.max),
    }
}
