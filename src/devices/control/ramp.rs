//! A value that moves evenly from one number to another.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::Moment;
use crate::devices::daily::Interval;
use crate::devices::tidy;

/// A ramp in progress.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ramp {
    pub from: f64,
    pub to: f64,
    pub during: Interval,
}

impl Ramp {
    pub fn new(from: f64, to: f64, length: Duration, now: Moment) -> Self {
        Self {
            from,
            to,
            during: Interval { start: now, length },
        }
    }

    /// The value at `now` in whole steps of `grain`, and when it next changes. That is no sooner than after `pause`,
    /// and `None` once the ramp has ended.
    pub fn at(self, grain: f64, pause: Duration, now: Moment) -> (f64, Option<Moment>) {
        let Interval { start, length } = self.during;
        let steps = tidy((self.to - self.from).abs() / grain);
        if now >= self.during.end() || steps == 0.0 {
            return (self.to, None);
        }
        let step_s = length.as_secs_f64() / steps;
        let taken = (now.since(start).as_secs_f64() / step_s + 1e-6).floor();
        let next = start + Duration::try_from_secs_f64((taken + 1.0) * step_s).unwrap_or(length);
        let value = tidy(self.from + (taken * grain).copysign(self.to - self.from));
        (value, Some(next.max(now + pause).min(self.during.end())))
    }
}
