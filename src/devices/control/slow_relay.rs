//! Giving a share of power with a relay, by switching it on for that share of each cycle.

use std::time::Duration;

use crate::base::clock::Moment;

/// No shorter run or gap is worth switching a relay for, as a share of the cycle.
const SHORTEST_SHARE: f64 = 0.02;

/// Where a relay is in its cycle.
#[derive(Clone, Copy, Debug, Default)]
pub struct SlowRelay {
    on_until: Moment,
    cycle_ends: Moment,
    /// The seconds on that earlier cycles could not give, or have given too many.
    owed_s: f64,
}

impl SlowRelay {
    /// Whether the relay is on now, and when to ask again. `share` is from 0 to 1, and `least` has the shortest run and
    /// the shortest gap that the output allows. What they take from one cycle is made up for in later ones.
    pub fn update(
        &mut self,
        share: f64,
        cycle: Duration,
        least: [Duration; 2],
        now: Moment,
    ) -> (bool, Option<Moment>) {
        if now >= self.cycle_ends {
            if share <= 0.0 || share >= 1.0 {
                *self = Self::default();
                return (share >= 1.0, None);
            }
            let cycle_s = cycle.as_secs_f64();
            let [run_s, gap_s] =
                least.map(|least| least.as_secs_f64().max(cycle_s * SHORTEST_SHARE));
            let wanted_s = share * cycle_s + self.owed_s;
            let on_s = if wanted_s < run_s.min(cycle_s) {
                0.0
            } else if cycle_s - wanted_s < gap_s {
                cycle_s
            } else {
                wanted_s
            };
            self.owed_s = wanted_s - on_s;
            self.on_until = now + Duration::try_from_secs_f64(on_s).unwrap_or_default();
            self.cycle_ends = now + cycle;
        }
        let is_on = now < self.on_until;
        (
            is_on,
            Some(if is_on {
                self.on_until
            } else {
                self.cycle_ends
            }),
        )
    }
}
