//! From the kernel's edge events to a counter's reports. It does no I/O and reads no clock.
//!
//! When its queue is full, the kernel drops the oldest edge. But it numbers the edges, so the newest one tells how many
//! there were.

use std::time::{Duration, Instant};

/// The least time between two reports of pulses.
const REPORT_EVERY: Duration = Duration::from_millis(100);
const MISSED: &str = "some pulses were missed while this machine was busy; lighten its load, or count them on a microcontroller";

/// One edge, as the kernel tells of it.
#[derive(Clone, Copy)]
pub struct Edge {
    pub is_active: bool,
    /// By a clock of the kernel's choice, so only differences mean anything.
    pub at: Duration,
    /// Counts the line's edges from 1, and wraps. `None` before Linux 5.10.
    pub number: Option<u32>,
}

/// The pulses of one line. With no debounce time it must be given the edges to the active level only, and else all.
pub struct Tally {
    debounce: Duration,
    last: Edge,
    /// Whether the last level that outlasted the debounce time was the active one.
    was_active: bool,
    /// When the last edge's level will have outlasted the debounce time.
    settles: Option<Instant>,
    unreported: u32,
    has_missed: bool,
    has_begun: bool,
    quiet_until: Option<Instant>,
}

impl Tally {
    /// A pulse that is under way is not counted.
    pub fn new(debounce: Duration, is_active: bool) -> Self {
        Self {
            debounce,
            last: Edge {
                is_active,
                at: Duration::ZERO,
                number: None,
            },
            was_active: is_active,
            settles: None,
            unreported: 0,
            has_missed: false,
            has_begun: false,
            quiet_until: None,
        }
    }

    /// Makes the next report say again that counting has begun.
    pub fn begin_again(&mut self) {
        self.has_begun = false;
    }

    /// Takes an edge that was read at `now`.
    pub fn edge(&mut self, edge: Edge, now: Instant) {
        let edges = edge.number.map_or(1, |number| {
            number.wrapping_sub(self.last.number.unwrap_or(0))
        });
        if self.debounce.is_zero() {
            self.unreported = self.unreported.saturating_add(edges);
        } else {
            if edge.at.saturating_sub(self.last.at) >= self.debounce {
                // Edges that were dropped have no times, so nothing tells their pulses from their bounces.
                self.has_missed |= edges > 1;
                self.settle();
            }
            self.settles = now.checked_add(self.debounce);
        }
        self.last = edge;
    }

    /// Takes the level that the line has now, for a kernel that may have dropped the newest edges.
    pub fn correct_level(&mut self, is_active: bool) {
        self.last.is_active = is_active;
    }

    fn settle(&mut self) {
        if self.last.is_active && !self.was_active {
            self.unreported = self.unreported.saturating_add(1);
        }
        self.was_active = self.last.is_active;
        self.settles = None;
    }

    /// What the gate must be told at `now`. Every edge that the kernel has must have been taken first.
    pub fn news(&mut self, now: Instant) -> Vec<Result<u32, String>> {
        if self.settles.is_some_and(|settles| settles <= now) {
            self.settle();
        }
        let mut news = Vec::new();
        if self.has_missed {
            news.push(Err(MISSED.into()));
        }
        if self.has_missed || !self.has_begun {
            news.push(Ok(0));
        }
        self.has_missed = false;
        self.has_begun = true;
        self.quiet_until = self.quiet_until.filter(|&until| now < until);
        if self.unreported > 0 && self.quiet_until.is_none() {
            news.push(Ok(std::mem::take(&mut self.unreported)));
            self.quiet_until = Some(now + REPORT_EVERY);
        }
        news
    }

    /// When [`Self::news`] must be called, if no edge comes first.
    pub fn due(&self) -> Option<Instant> {
        self.settles.into_iter().chain(self.quiet_until).min()
    }

    /// Whether an edge must be read as soon as it comes. Otherwise the newest one is enough, when a report is due.
    pub fn needs_each_edge(&self) -> bool {
        !self.debounce.is_zero() || self.last.number.is_none() || self.quiet_until.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tally on a line that is at rest, with a clock in milliseconds.
    struct Bench {
        tally: Tally,
        start: Instant,
    }

    impl Bench {
        fn new(debounce: u64) -> Self {
            let mut bench = Self {
                tally: Tally::new(Duration::from_millis(debounce), false),
                start: Instant::now(),
            };
            assert_eq!(bench.news(0), [Ok(0)]);
            assert_eq!(bench.tally.due(), None);
            bench
        }

        fn edge(&mut self, ms: u64, is_active: bool, number: Option<u32>) {
            let at = Duration::from_millis(ms);
            self.tally.edge(
                Edge {
                    is_active,
                    at,
                    number,
                },
                self.start + at,
            );
        }

        fn news(&mut self, ms: u64) -> Vec<Result<u32, String>> {
            self.tally.news(self.start + Duration::from_millis(ms))
        }
    }

    #[test]
    fn the_first_pulse_is_told_at_once_and_dropped_edges_count_by_their_numbers() {
        let mut bench = Bench::new(0);
        bench.edge(10, true, Some(1));
        assert_eq!(bench.news(10), [Ok(1)]);
        assert!(!bench.tally.needs_each_edge());
        bench.edge(109, true, Some(100));
        assert_eq!((bench.news(109), bench.news(110)), (vec![], vec![Ok(99)]));
        assert_eq!(bench.news(210), []);
        assert!(bench.tally.needs_each_edge() && bench.tally.due().is_none());

        bench.edge(300, true, Some(u32::MAX));
        bench.news(300);
        bench.edge(400, true, Some(4));
        assert_eq!(bench.news(400), [Ok(5)]);
    }

    #[test]
    fn edges_with_no_numbers_are_each_read() {
        let mut bench = Bench::new(0);
        bench.edge(10, true, None);
        bench.edge(11, true, None);
        assert_eq!(bench.news(11), [Ok(2)]);
        assert!(bench.tally.needs_each_edge());
    }

    #[test]
    fn a_bouncing_contact_counts_once_even_if_its_edges_are_read_late() {
        let mut bench = Bench::new(5);
        let closings = [100, 101, 102, 120, 121, 122, 200, 204, 300, 305, 400];
        for (number, ms) in (1..).zip(closings) {
            bench.edge(ms, number % 2 == 1, Some(number));
        }
        assert_eq!(bench.news(404), [Ok(2)]);
        assert_eq!((bench.news(405), bench.news(504)), (vec![], vec![Ok(1)]));
    }

    #[test]
    fn dropped_edges_are_an_error_if_they_could_hide_a_debounced_pulse() {
        let mut bench = Bench::new(5);
        bench.edge(100, true, Some(1));
        bench.edge(104, true, Some(3001));
        assert_eq!(bench.news(109), [Ok(1)]);
        bench.edge(900, false, Some(5000));
        assert_eq!(bench.news(900), [Err(MISSED.into()), Ok(0)]);
    }
}
