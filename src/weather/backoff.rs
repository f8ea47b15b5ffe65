//! After fetches have failed, questions get the last failure for a while, and do not wait for the server again.

use std::time::Duration;

use super::FRESH;
use crate::base::clock::Moment;

/// A failure that took this long has kept a person waiting.
const SLOW: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_secs(60);

/// The last failure, and for how long after it no question fetches.
pub struct Backoff {
    pub failure: String,
    at: Moment,
    pause: Duration,
}

impl Backoff {
    /// The backoff after one more failure. A single quick failure gives no pause: it may be a lost connection, and
    /// trying again costs nothing.
    pub fn after(earlier: Option<&Self>, failure: String, began: Moment, now: Moment) -> Self {
        let pause = match earlier {
            None if now.since(began) < SLOW => Duration::ZERO,
            None => FIRST_PAUSE,
            Some(earlier) => (earlier.pause * 2).clamp(FIRST_PAUSE, FRESH),
        };
        Self {
            failure,
            at: now,
            pause,
        }
    }

    /// Whether the pause still lasts. It never does for longer than `most`.
    pub fn is_active(&self, most: Duration, now: Moment) -> bool {
        now < self.at + self.pause.min(most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_or_a_second_failure_begins_a_rest_that_doubles_and_ends() {
        let now = Moment::BOOT + SLOW;
        let again =
            |earlier: &Backoff| Some(Backoff::after(Some(earlier), String::new(), now, now));
        let quick = Backoff::after(None, String::new(), now, now);
        let pauses: Vec<_> = std::iter::successors(Some(quick), again)
            .take(7)
            .map(|it| it.pause.as_secs())
            .collect();
        assert_eq!(pauses, [0, 60, 120, 240, 480, 900, 900]);

        let slow = Backoff::after(None, String::new(), Moment::BOOT, now);
        assert_eq!(
            [59, 60].map(|seconds| slow.is_active(FRESH, now + Duration::from_secs(seconds))),
            [true, false]
        );
        assert!(!slow.is_active(SLOW, now + SLOW));
    }
}
