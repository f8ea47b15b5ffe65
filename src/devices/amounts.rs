//! Runs by quantity: how an output's quantity is known, and how much it has given in the last 24 hours.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::daily::{DAY, Interval};
use super::units::restate;
use super::{Device, ShownValue, tidy};
use crate::base::clock::Moment;
use crate::base::duration;

/// Beyond this many, the two oldest portions are kept as one.
const MOST_PORTIONS: usize = 48;

/// How the quantity that an output gives is known.
#[derive(Clone, Debug)]
pub struct Dosing {
    /// All of the output's quantities are in this unit.
    pub unit: String,
    pub measure: Measure,
    /// The most in any 24 hours. With a steady flow, the output's limit in time follows from it.
    pub max_per_day: Option<f64>,
}

/// What tells how much an output has given.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// It gives this much each second.
    Flow(f64),
    /// The counter with this index measures it.
    Meter(usize),
}

impl Dosing {
    pub fn meter(&self) -> Option<usize> {
        match self.measure {
            Measure::Meter(counter) => Some(counter),
            Measure::Flow(_) => None,
        }
    }

    /// Reads a quantity like `5ml` or `0.2 L`, and gives it in the output's own unit.
    pub fn parse(&self, text: &str) -> Option<f64> {
        let (number, unit) = split_amount(text)?;
        restate(number, unit, &self.unit).filter(|amount| *amount > 0.0)
    }

    pub fn show(&self, amount: f64) -> ShownValue {
        let rounded = (amount * 1000.0).round() / 1000.0;
        ShownValue::Measured(tidy(rounded), self.unit.clone())
    }
}

/// The number and the unit of `60 ml`. The number is above zero.
pub fn split_amount(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = text.strip_suffix(unit)?.parse().ok()?;
    let unit = unit.trim_start();
    (number > 0.0 && number < 1e9 && unit.starts_with(char::is_alphabetic))
        .then_some((number, unit))
}

/// The seconds in the `min` of `ml/min`, or in a length of time like `30s`.
pub fn seconds_in(text: &str) -> Option<f64> {
    let text = text.trim();
    let span = duration::parse(text).or_else(|_| duration::parse(&format!("1{text}")));
    Some(span.ok()?.as_secs_f64())
}

impl Device {
    /// The most that a metered output may give in any 24 hours.
    pub fn metered_limit(&self) -> Option<f64> {
        let dosing = self.dosing.as_ref()?;
        dosing.meter().and(dosing.max_per_day)
    }
}

/// What a meter counted for an output in one stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Portion {
    pub during: Interval,
    pub amount: f64,
}

/// The portions that still count against an output's `max_per_day`, oldest first. Each counts whole until 24 hours
/// after it began, so that a daily run finds yesterday's quantity free again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Portions(pub Vec<Portion>);

/// A run's flow is kept in portions of this length, which is how early some of it may be given back.
const LONGEST_PORTION: Duration = Duration::from_secs(60);

impl Portions {
    /// Those that still count at `now`.
    pub fn recent(&self, now: Moment) -> Self {
        let counts = |portion: &&Portion| portion.during.start + DAY > now;
        Self(self.0.iter().filter(counts).copied().collect())
    }

    pub fn add(&mut self, amount: f64, now: Moment) {
        if let Some(last) = self.0.last_mut()
            && now.since(last.during.start) < LONGEST_PORTION
        {
            last.amount += amount;
            last.during.length = now.since(last.during.start);
            return;
        }
        *self = self.recent(now);
        let during = Interval {
            start: now,
            length: Duration::ZERO,
        };
        self.0.push(Portion { during, amount });
        if self.0.len() > MOST_PORTIONS {
            let gaps = self.0.iter().zip(self.0.iter().skip(1));
            let gaps = gaps.map(|(earlier, later)| later.during.start.since(earlier.during.start));
            let index = gaps.zip(0..).min().map_or(0, |(_, index)| index);
            // The earlier one moves up to the later, so its quantity is given back late and never early.
            let earlier = self.0.remove(index);
            if let Some(later) = self.0.get_mut(index) {
                later.amount += earlier.amount;
            }
        }
    }

    /// The quantity in the 24 hours up to `now`.
    pub fn used(&self, now: Moment) -> f64 {
        tidy(
            self.recent(now)
                .0
                .iter()
                .map(|portion| portion.amount)
                .sum(),
        )
    }

    /// How long until some of `limit` is free. Zero if it is now.
    pub fn wait_for(&self, limit: f64, now: Moment) -> Duration {
        let expiries = self.0.iter().map(|portion| portion.during.start + DAY);
        let mut times = [now].into_iter().chain(expiries.filter(|at| *at > now));
        let first = times.find(|at| self.used(*at) < limit);
        first.map_or(DAY, |at| at.since(now))
    }
}
