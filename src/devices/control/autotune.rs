//! Finding a PID's gains by switching the output fully on and off around the setpoint.
//!
//! Near the setpoint, a tank or a room acts like an integrator with a delay. The swings show both: their slopes give how
//! fast power moves the value, and how far they pass the switching points gives the delay.

use std::time::Duration;

use super::Gains;
use crate::base::clock::Moment;

/// The first two phases begin from wherever the value happened to be, and are not measured.
const SETTLING_PHASES: u8 = 2;
const MEASURED_PHASES: u8 = 6;

/// An autotune in progress. Values are mirrored for cooling, so that the output always raises them.
#[derive(Clone, Copy, Debug)]
pub struct Autotune {
    /// 1 if it heats, and -1 if it cools.
    pub sign: f64,
    /// How far the value passes the setpoint before the output is switched. It must be above the sensor's noise.
    hysteresis: f64,
    is_on: bool,
    pub phase_began: Moment,
    phases: u8,
    /// The lowest value of an on phase, or the highest of an off phase.
    extreme: f64,
    /// Summed over the measured phases: the highs less the lows, and the seconds off and on.
    swings: f64,
    seconds: [f64; 2],
}

/// What an autotune wants next.
pub enum TuningStep {
    Drive {
        is_on: bool,
    },
    /// With the power that holds the setpoint.
    Done {
        gains: Gains,
        power: f64,
    },
}

impl Autotune {
    pub fn new(sign: f64, hysteresis: f64, now: Moment) -> Self {
        Self {
            sign,
            hysteresis,
            is_on: true,
            phase_began: now,
            phases: 0,
            extreme: 0.0,
            swings: 0.0,
            seconds: [0.0; 2],
        }
    }

    /// `excess` is the value less the setpoint. `cycle` is that of the relay which the PID will switch, or zero.
    pub fn update(&mut self, excess: f64, cycle: Duration, now: Moment) -> TuningStep {
        let excess = excess * self.sign;
        self.extreme = if self.is_on {
            self.extreme.min(excess)
        } else {
            self.extreme.max(excess)
        };
        let has_crossed = if self.is_on {
            excess > self.hysteresis
        } else {
            excess < -self.hysteresis
        };
        if has_crossed {
            if self.phases >= SETTLING_PHASES {
                self.swings += self.extreme.abs();
                let [off, on] = &mut self.seconds;
                *(if self.is_on { on } else { off }) += now.since(self.phase_began).as_secs_f64();
            }
            self.phases += 1;
            self.is_on = !self.is_on;
            self.phase_began = now;
            self.extreme = excess;
        }
        if self.phases < SETTLING_PHASES + MEASURED_PHASES {
            TuningStep::Drive { is_on: self.is_on }
        } else {
            self.conclude(cycle)
        }
    }

    /// The gains are Skogestad's for an integrator with a delay, made a little gentler.
    fn conclude(&self, cycle: Duration) -> TuningStep {
        let swings = f64::from(MEASURED_PHASES / 2);
        let [off_s, on_s] = self.seconds.map(|seconds| (seconds / swings).max(0.001));
        let height = self.swings / swings;
        // In units a second, for the whole range of power.
        let speed = height / on_s + height / off_s;
        let measured_delay = (height - 2.0 * self.hysteresis) / speed;
        let delay_s = measured_delay.max((on_s + off_s) / 40.0) + cycle.as_secs_f64() / 2.0;
        let kp = 40.0 / (speed * delay_s);
        let gains = Gains {
            kp: (kp * 1000.0).round().max(1.0) / 1000.0,
            ti_s: (10.0 * delay_s).ceil(),
            td_s: delay_s.round(),
        };
        TuningStep::Done {
            gains,
            power: self.sign * 100.0 * on_s / (on_s + off_s),
        }
    }
}
