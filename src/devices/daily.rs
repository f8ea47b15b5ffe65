//! An output's runs in the last 24 hours, for `max_per_day`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::Moment;

pub const DAY: Duration = Duration::from_secs(86_400);
/// Beyond this many, the two that are closest together are kept as one.
const MOST_RUNS: usize = 48;

/// A stretch of time on the monotonic clock: a run, or a hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub start: Moment,
    pub length: Duration,
}

impl Interval {
    pub fn end(self) -> Moment {
        self.start + self.length
    }

    /// Whether it began before the machine last booted.
    pub fn is_from_an_earlier_boot(self) -> bool {
        self.start < Moment::BOOT
    }
}

/// An output's runs that still count against its `max_per_day`. The oldest is first, and none overlaps another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runs(pub Vec<Interval>);

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that still count at `now`.
    pub fn recent(&self, now: Moment) -> Self {
        Self(
            self.0
                .iter()
                .copied()
                .filter(|run| run.end() + DAY > now)
                .collect(),
        )
    }

    pub fn add(&mut self, run: Interval) {
        *self = self.recent(run.end());
        self.0.push(run);
        // What a crash or a lost board left uncertain was guessed too long, and may reach into this run.
        while let Some((_, index)) = self
            .closest_pair()
            .filter(|(gap, _)| gap.is_zero() || self.0.len() > MOST_RUNS)
        {
            let earlier = self.0.remove(index);
            // The earlier one moves up to the later, so its time is given back late and never early.
            if let Some(later) = self.0.get_mut(index) {
                let end = later.end().max(earlier.end());
                let length = earlier.length + later.length;
                *later = Interval {
                    start: end - length,
                    length,
                };
            }
        }
    }

    /// The shortest gap between two runs, and the index of the earlier.
    fn closest_pair(&self) -> Option<(Duration, usize)> {
        let gaps = self
            .0
            .iter()
            .zip(self.0.iter().skip(1))
            .map(|(earlier, later)| later.start.since(earlier.end()));
        gaps.zip(0..).min()
    }

    /// The time on in the 24 hours up to `now`.
    pub fn used(&self, now: Moment) -> Duration {
        self.0
            .iter()
            .map(|run| run.end().since(now - DAY).min(run.length))
            .sum()
    }

    /// The longest run from `start` that keeps every 24 hours within `limit`. It can be more than what is left at
    /// `start`, because yesterday's runs stop counting while it goes on.
    pub fn longest_run(&self, limit: Duration, start: Moment) -> Duration {
        let mut left = limit.saturating_sub(self.used(start));
        let mut window_start = start - DAY;
        for run in self.0.iter().filter(|run| run.end() > start - DAY) {
            let gap = run.start.since(window_start);
            if gap > left {
                break;
            }
            left -= gap;
            window_start = run.end();
        }
        (window_start.since(start - DAY) + left).min(limit)
    }

    /// How long until a run of `least` is allowed. Zero if it is now.
    pub fn wait_for(&self, least: Duration, limit: Duration, now: Moment) -> Duration {
        let turning_points = self
            .0
            .iter()
            .flat_map(|run| [run.start + DAY, run.end() + DAY])
            .filter(|at| *at > now);
        let first = [now]
            .into_iter()
            .chain(turning_points)
            .find(|at| self.longest_run(limit, *at) >= least);
        first.map_or(DAY, |at| at.since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn minute(count: u32) -> Moment {
        Moment::BOOT + count * MINUTE
    }

    #[test]
    fn yesterdays_run_makes_room_for_todays_at_the_same_time() {
        let mut runs = Runs::default();
        let limit = 20 * MINUTE;
        runs.add(Interval {
            start: minute(0),
            length: limit,
        });
        assert_eq!(runs.longest_run(limit, minute(1439)), Duration::ZERO);
        assert_eq!(runs.wait_for(MINUTE, limit, minute(1400)), 40 * MINUTE);
        assert_eq!(runs.longest_run(limit, minute(1440)), limit);
    }

    #[test]
    fn no_24_hours_ever_hold_more_than_the_limit_however_many_runs_there_are() {
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut runs = Runs::default();
            let mut now = 0;
            let limit = random.u32(30..400);
            let mut on = vec![0; 8000];
            while now < 7000 {
                let allowed = runs.longest_run(limit * MINUTE, minute(now)).as_secs() as u32 / 60;
                let length = allowed.min(random.u32(1..4));
                if length > 0 {
                    runs.add(Interval {
                        start: minute(now),
                        length: length * MINUTE,
                    });
                }
                on[now as usize..(now + length) as usize].fill(1);
                now += length + random.u32(1..12);
            }
            assert_eq!(
                on.windows(1440).map(|day| day.iter().sum::<u32>()).max(),
                Some(limit),
                "seed {seed}"
            );
            assert!(
                runs.0.len() <= MOST_RUNS && on.iter().sum::<u32>() > 3 * limit,
                "seed {seed}"
            );
        }
    }
}
