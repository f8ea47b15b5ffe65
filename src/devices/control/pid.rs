//! A PID controller. Its output is a power in percent, which is negative for cooling.

use serde::{Deserialize, Serialize};

use crate::base::clock::Moment;

/// The integral takes in no more of an error than gives this much power by itself. A large step is then left to the
/// proportional part, and does not wind the integral up on the way.
const MOST_INTEGRATED: f64 = 25.0;

/// A PID's gains, in the standard form.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gains {
    /// Percent of power for each unit of error.
    pub kp: f64,
    /// The integral time, or 0 for no integral part.
    pub ti_s: f64,
    /// The derivative time, or 0 for no derivative part.
    pub td_s: f64,
}

/// What a PID remembers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pid {
    /// The power that holds the setpoint, as far as it has been learnt.
    pub integral: f64,
    /// The filtered value, and when it was worked out.
    last: Option<(f64, Moment)>,
    /// How fast the filtered value changes, in units a second.
    slope: f64,
}

impl Pid {
    /// Forgets the recent values, after a time in which it was not in control.
    pub fn interrupt(&mut self) {
        self.last = None;
        self.slope = 0.0;
    }

    /// Whether the value has stopped changing, as far as the derivative part goes.
    pub fn is_steady(&self) -> bool {
        self.slope.abs() < 1e-6
    }

    /// The power for `value` now, within `limits`. While the output `is_blocked`, nothing is learnt.
    pub fn update(
        &mut self,
        gains: Gains,
        setpoint: f64,
        value: f64,
        limits: [f64; 2],
        is_blocked: bool,
        now: Moment,
    ) -> f64 {
        let Gains { kp, ti_s, td_s } = gains;
        let [lowest, highest] = limits;
        let (filtered, since) = self.last.unwrap_or((value, now));
        let elapsed = now.since(since).as_secs_f64();
        // The derivative is of the value and not of the error, so a new setpoint gives it no kick.
        if elapsed > 0.0 {
            self.slope = (value - filtered) / (elapsed + td_s / 2.0);
        }
        self.last = Some((filtered + self.slope * elapsed, now));
        let proportional = kp * (setpoint - value);
        let wanted = proportional + self.integral - kp * td_s * self.slope;
        let is_saturated =
            wanted >= highest && proportional > 0.0 || wanted <= lowest && proportional < 0.0;
        if ti_s > 0.0 && !is_saturated && !is_blocked {
            let share = (elapsed / ti_s).min(0.25);
            self.integral += proportional.clamp(-MOST_INTEGRATED, MOST_INTEGRATED) * share;
            self.integral = self.integral.clamp(lowest, highest);
        }
        wanted.clamp(lowest, highest)
    }
}
