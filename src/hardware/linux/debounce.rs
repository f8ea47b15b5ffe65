//! Decides when an input has really changed, and when to look at it next.

use std::time::{Duration, Instant};

/// How soon a line whose read failed is read again.
const RETRY: Duration = Duration::from_secs(1);

/// The debouncing of one input. A level counts once it has held for the period.
pub struct Debounce {
    period: Duration,
    /// The latest level, and since when it has held. `None` is a failed read.
    level: Option<bool>,
    since: Instant,
    /// The last level that was reported, if any has been.
    reported: Option<Option<bool>>,
    /// When the line should be read, if no edge comes first.
    pub due: Option<Instant>,
}

impl Debounce {
    pub fn new(period: Duration, now: Instant) -> Self {
        Self {
            period,
            level: None,
            since: now,
            reported: None,
            due: Some(now),
        }
    }

    /// Takes an edge, and returns what to report, if anything.
    pub fn edge(&mut self, high: bool, now: Instant) -> Option<Option<bool>> {
        self.level = Some(high);
        self.since = now;
        // Even with no period the line is read once the edges stop, since the kernel's queue may have lost the last.
        self.due = Some(now + self.period);
        if self.period.is_zero() {
            self.report()
        } else {
            None
        }
    }

    /// Takes a reading, and returns what to report, if anything.
    pub fn sample(&mut self, level: Option<bool>, now: Instant) -> Option<Option<bool>> {
        if level != self.level {
            self.level = level;
            self.since = now;
        }
        let steady = self.since + self.period;
        let replaces_a_level = level.is_some() && self.reported.flatten().is_some();
        if replaces_a_level && self.reported != Some(level) && now < steady {
            self.due = Some(steady);
            return None;
        }
        self.due = level.is_none().then(|| now + RETRY);
        self.report()
    }

    fn report(&mut self) -> Option<Option<bool>> {
        if self.reported == Some(self.level) {
            return None;
        }
        self.reported = Some(self.level);
        self.reported
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An input that is known to be low, and a clock in milliseconds.
    fn low(period: u64) -> (Debounce, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        let mut input = Debounce::new(Duration::from_millis(period), start);
        assert_eq!(input.sample(Some(false), start), Some(Some(false)));
        assert_eq!(input.due, None);
        (input, move |ms| start + Duration::from_millis(ms))
    }

    #[test]
    fn a_bouncing_contact_is_one_change_a_period_after_its_last_edge() {
        let (mut input, at) = low(20);
        for (ms, high) in [(100, true), (103, false), (109, true)] {
            assert_eq!(input.edge(high, at(ms)), None);
        }
        assert_eq!(input.due, Some(at(129)));
        assert_eq!(input.sample(Some(true), at(129)), Some(Some(true)));
        assert_eq!(input.due, None);
    }

    #[test]
    fn a_spike_is_no_change() {
        let (mut input, at) = low(20);
        assert_eq!(
            (input.edge(true, at(100)), input.edge(false, at(101))),
            (None, None)
        );
        assert_eq!(input.sample(Some(false), at(121)), None);
        assert_eq!(input.due, None);
    }

    #[test]
    fn with_no_period_every_edge_counts_and_a_lost_one_is_made_up() {
        let (mut input, at) = low(0);
        assert_eq!(input.edge(true, at(5)), Some(Some(true)));
        assert_eq!(input.edge(false, at(5)), Some(Some(false)));
        assert_eq!(input.due, Some(at(5)));
        assert_eq!(input.sample(Some(true), at(6)), Some(Some(true)));
    }

    #[test]
    fn a_line_with_no_edges_must_hold_its_level_for_the_period() {
        let (mut input, at) = low(50);
        for (ms, high) in [(20, true), (40, false), (60, true), (80, true), (100, true)] {
            assert_eq!(input.sample(Some(high), at(ms)), None);
        }
        assert_eq!(input.sample(Some(true), at(110)), Some(Some(true)));
    }

    #[test]
    fn a_failed_read_is_unknown_at_once_and_is_tried_again() {
        let (mut input, at) = low(20);
        assert_eq!(input.sample(None, at(1)), Some(None));
        assert_eq!(input.due, Some(at(1001)));
        assert_eq!(input.sample(None, at(1001)), None);
        assert_eq!(input.sample(Some(false), at(2001)), Some(Some(false)));
    }
}
