//! When a question does without a fetch, since the last ones have failed.

use std::time::Duration;

use super::FRESH;
use crate::base::clock::Moment;

/// A failure that took this long has kept a person waiting.
const SLOW: Duration = Duration::from_secs(3);
const FIRST_REST: Duration = Duration::from_secs(60);

pub struct Setback {
    pub why: String,
    at: Moment,
    rest: Duration,
}

impl Setback {
    /// One quick failure is no reason to rest: it may be a lost connection, and trying again costs nothing.
    pub fn after(earlier: Option<&Self>, why: String, began: Moment, now: Moment) -> Self {
        let rest = match earlier {
            None if now.since(began) < SLOW => Duration::ZERO,
            None => FIRST_REST,
            Some(earlier) => (earlier.rest * 2).clamp(FIRST_REST, FRESH),
        };
        Self { why, at: now, rest }
    }

    /// It never does for longer than `most`.
    pub fn holds(&self, most: Duration, now: Moment) -> bool {
        now < self.at + self.rest.min(most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_or_a_second_failure_begins_a_rest_that_doubles_and_ends() {
        let now = Moment::BOOT + SLOW;
        let again =
            |earlier: &Setback| Some(Setback::after(Some(earlier), String::new(), now, now));
        let quick = Setback::after(None, String::new(), now, now);
        let rests: Vec<_> = std::iter::successors(Some(quick), again)
            .take(7)
            .map(|it| it.rest.as_secs())
            .collect();
        assert_eq!(rests, [0, 60, 120, 240, 480, 900, 900]);

        let slow = Setback::after(None, String::new(), Moment::BOOT, now);
        assert_eq!(
            [59, 60].map(|seconds| slow.holds(FRESH, now + Duration::from_secs(seconds))),
            [true, false]
        );
        assert!(!slow.holds(SLOW, now + SLOW));
    }
}
