//! Comparing numbers: a device with a fixed limit, or one formula with another.

use super::{PartMemory, Truth};
use crate::devices::formula::Formula;
use crate::devices::{Device, Value};

/// Which side of a limit a number has to be on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relation {
    pub below: bool,
    /// Whether the limit itself counts.
    pub or_equal: bool,
}

impl Relation {
    pub fn holds(self, number: f64, limit: f64) -> bool {
        self.is_beyond(number, limit) || self.or_equal && number == limit
    }

    fn is_beyond(self, number: f64, limit: f64) -> bool {
        if self.below {
            number < limit
        } else {
            number > limit
        }
    }

    /// The words for it that a condition can be written with.
    pub fn name(self) -> &'static str {
        match (self.below, self.or_equal) {
            (true, false) => "below",
            (true, true) => "at most",
            (false, false) => "above",
            (false, true) => "at least",
        }
    }
}

/// A comparison of a number with a limit, like `tank < 10 until 20`.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub device: usize,
    pub below: bool,
    pub or_equal: bool,
    pub limit: f64,
    /// Once crossed, it counts as crossed until the value is back here.
    pub release: f64,
    /// Whether the person named `release`. If so the condition holds until the value is there. If not, it only keeps a
    /// noisy value from switching an output back and forth.
    pub stated: bool,
}

impl Threshold {
    pub fn relation(&self) -> Relation {
        Relation {
            below: self.below,
            or_equal: self.or_equal,
        }
    }

    /// Whether `number` is beyond the threshold, or has been and is not yet back at its release.
    pub(super) fn judge(&self, number: f64, cell: &mut PartMemory) -> Truth {
        let truth = if self.relation().holds(number, self.limit) {
            Truth::True
        } else if cell.was == Some(true) && self.relation().is_beyond(number, self.release) {
            if self.stated {
                Truth::True
            } else {
                Truth::Lingering
            }
        } else {
            Truth::False
        };
        cell.was = Some(truth != Truth::False);
        truth
    }
}

/// How far a value has to come back when the condition does not say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeadBand {
    None,
    /// One percentage point.
    Point,
    HalfDegree,
    /// 2% of the limit.
    Share,
}

impl DeadBand {
    /// The band for a value in `unit` that follows from `devices`. Only what is measured has noise.
    pub(super) fn of(unit: &str, devices: &[&Device]) -> Self {
        let is_temperature =
            unit.starts_with('°') || matches!(devices, [one] if one.is_temperature());
        match unit {
            _ if !devices.iter().any(|device| device.kind.is_sampled()) => Self::None,
            "%" => Self::Point,
            _ if is_temperature => Self::HalfDegree,
            _ => Self::Share,
        }
    }

    /// Where a value that has crossed `limit` is back again.
    pub(super) fn release(self, limit: f64, below: bool) -> f64 {
        let width = match self {
            Self::None => 0.0,
            Self::Point => 1.0,
            Self::HalfDegree => 0.5,
            Self::Share => limit.abs() / 50.0,
        };
        let release = tidy(if below { limit + width } else { limit - width });
        // A percentage never comes back to -1 or 101, so the rule would never end.
        if self == Self::Point && (0.0..=100.0).contains(&limit) {
            release.clamp(0.0, 100.0)
        } else {
            release
        }
    }
}

/// A comparison with arithmetic or a second device in it, like `beer > target + 0.5`. It is a [`Threshold`] whose
/// numbers are worked out anew each time.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub value: Formula,
    pub relation: Relation,
    pub limit: Formula,
    /// What follows `until`. Without it, `dead_band` applies.
    pub release: Option<Formula>,
    pub dead_band: DeadBand,
}

impl Comparison {
    /// The indexes of the devices that it reads. One can be there twice.
    pub fn reads(&self) -> Vec<usize> {
        let mut devices = self.value.reads();
        devices.extend(self.limit.reads());
        devices.extend(self.release.iter().flat_map(Formula::reads));
        devices
    }

    /// `None` if any of its numbers is unknown.
    pub(super) fn judge(&self, values: &[Option<Value>], cell: &mut PartMemory) -> Option<Truth> {
        let work_out = |formula: &Formula| formula.evaluate(values, &[]).map(tidy);
        let Relation { below, or_equal } = self.relation;
        let limit = work_out(&self.limit)?;
        let threshold = Threshold {
            device: 0,
            below,
            or_equal,
            limit,
            release: match &self.release {
                Some(release) => work_out(release)?,
                None => self.dead_band.release(limit, below),
            },
            stated: self.release.is_some(),
        };
        Some(threshold.judge(work_out(&self.value)?, cell))
    }
}

/// Rounds away the error of binary arithmetic, by which 20.1 + 0.2 is a little more than 20.3.
fn tidy(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}
