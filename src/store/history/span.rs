//! A stretch of one device's values, and how stretches are merged without losing their extremes.

/// A device's values over a stretch of time. Times are in milliseconds. On is 1 and off is 0, so a switch's `mean` is
/// the share of the time that it was on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub since: i64,
    pub until: i64,
    pub low: f64,
    pub high: f64,
    /// Weighted by time.
    pub mean: f64,
    /// For how much of it the value was unknown.
    pub gap: i64,
}

impl Span {
    /// A span throughout which the value stayed the same.
    pub fn steady(since: i64, until: i64, value: f64) -> Self {
        Self {
            since,
            until: until.max(since),
            low: value,
            high: value,
            mean: value,
            gap: 0,
        }
    }

    /// For how long the value was known.
    pub fn known(&self) -> i64 {
        self.until - self.since - self.gap
    }

    pub fn is_steady(&self) -> bool {
        self.low == self.high
    }

    pub fn shifted(self, by: i64) -> Self {
        Self {
            since: self.since + by,
            until: self.until + by,
            ..self
        }
    }

    /// The part between `from` and `to`. A merged span keeps its extremes, as nothing says where in it they fell.
    pub fn within(self, from: i64, to: i64) -> Option<Self> {
        let since = self.since.max(from);
        let until = self.until.min(to);
        let share = (until - since) as f64 / (self.until - self.since).max(1) as f64;
        let overlaps =
            since < until || (from..=to).contains(&self.since) && self.since == self.until;
        overlaps.then_some(Self {
            since,
            until,
            gap: (self.gap as f64 * share) as i64,
            ..self
        })
    }

    /// One span that covers both.
    pub fn joined(self, next: Self) -> Self {
        let since = self.since.min(next.since);
        let until = self.until.max(next.until);
        let known = self.known() + next.known();
        let share = if known > 0 {
            next.known() as f64 / known as f64
        } else {
            0.5
        };
        let low = self.low.min(next.low);
        let high = self.high.max(next.high);
        let mean = (self.mean * (1.0 - share) + next.mean * share)
            .max(low)
            .min(high);
        Self {
            since,
            until,
            low,
            high,
            mean,
            gap: (until - since - known).max(0),
        }
    }
}

/// Merges neighbours that begin in the same `width` of time, or hold the same value throughout. A value that held for
/// longer than `width` stays exact.
pub fn fold(spans: &mut Vec<Span>, width: i64) {
    spans.dedup_by(|next, last| {
        let goes_on = last.until == next.since
            && last.is_steady()
            && next.is_steady()
            && last.low == next.low;
        let is_near = last.since.div_euclid(width) == next.since.div_euclid(width)
            && next.until - next.since < width;
        if goes_on || is_near {
            *last = last.joined(*next);
        }
        goes_on || is_near
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_keeps_the_extremes_the_mean_and_the_gaps() {
        let mut spans = vec![
            Span::steady(0, 30, 10.0),
            Span::steady(30, 31, -21.0),
            Span::steady(40, 49, 50.0),
        ];
        spans.extend([Span::steady(49, 500, 7.0), Span::steady(500, 900, 7.0)]);
        fold(&mut spans, 60);
        let merged = Span {
            since: 0,
            until: 49,
            low: -21.0,
            high: 50.0,
            mean: spans[0].mean,
            gap: 9,
        };
        assert_eq!(spans, [merged, Span::steady(49, 900, 7.0)]);
        assert!((merged.mean - (300.0 - 21.0 + 450.0) / 40.0).abs() < 1e-9);
    }

    #[test]
    fn a_value_that_ended_as_the_question_begins_is_not_part_of_the_answer() {
        assert_eq!(Span::steady(0, 10, 1.0).within(10, 20), None);
        assert_eq!(
            Span::steady(0, 15, 1.0).within(10, 20),
            Some(Span::steady(10, 15, 1.0))
        );
        assert_eq!(
            Span::steady(12, 12, 1.0).within(10, 20),
            Some(Span::steady(12, 12, 1.0))
        );
    }
}
