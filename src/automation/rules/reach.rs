//! Thresholds that a device can never cross. `when soil < 300`, for a sensor in %, would water for ever.

use super::rule::Rule;
use crate::devices::condition::{Condition, Relation, Threshold};
use crate::devices::units::{Quantity, Unit};
use crate::devices::{Device, Devices};

/// A comparison whose result does not depend on what its device reads.
#[derive(Debug, PartialEq)]
pub struct OutOfReach {
    /// The device's id, and its unit.
    pub device: String,
    pub unit: String,
    /// The least and the most that the device can read.
    pub range: [f64; 2],
    pub number: f64,
    pub effect: ReachEffect,
    /// The range follows from the sensor's unit, so a `range` in the config would replace it.
    pub is_by_unit: bool,
}

/// What a number that is out of reach does to its comparison.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReachEffect {
    AlwaysTrue,
    NeverTrue,
    /// It is the number after `until`.
    NeverEnds,
}

/// The least and the most that `device` can read, and whether only its unit says so.
fn range_of(device: &Device) -> Option<([f64; 2], bool)> {
    if let Some(range) = device.range() {
        return Some(([range.min, range.max], false));
    }
    if let Some(range) = device.believed {
        return Some((range, false));
    }
    let unit = Unit::named(device.number_unit());
    let range = match unit.quantity {
        Quantity::Share => [0.0, 100.0],
        // A lamp's colour is given in kelvins too.
        Quantity::Temperature if device.is_temperature() => Quantity::Temperature
            .possible()
            .map(|end| Unit::CELSIUS.convert(end, unit).round()),
        _ if [&device.unit, &device.class]
            .iter()
            .any(|it| it.eq_ignore_ascii_case("ph")) =>
        {
            [0.0, 14.0]
        }
        _ => return None,
    };
    Some((range, !device.kind.is_settable()))
}

fn check(threshold: &Threshold, device: &Device) -> Option<OutOfReach> {
    let (range, is_by_unit) = range_of(device)?;
    let strictly = Relation {
        or_equal: false,
        ..threshold.relation()
    };
    let (number, effect) = match range.map(|end| threshold.relation().holds(end, threshold.limit)) {
        [true, true] => (threshold.limit, ReachEffect::AlwaysTrue),
        [false, false] => (threshold.limit, ReachEffect::NeverTrue),
        _ if threshold.stated
            && range
                .iter()
                .all(|end| strictly.holds(*end, threshold.release)) =>
        {
            (threshold.release, ReachEffect::NeverEnds)
        }
        _ => return None,
    };
    Some(OutOfReach {
        device: device.id.clone(),
        unit: device.number_unit().into(),
        range,
        number,
        effect,
        is_by_unit,
    })
}

impl Rule {
    /// Its first threshold that is out of its device's reach.
    pub(super) fn out_of_reach(&self, devices: &Devices) -> Option<OutOfReach> {
        let mut found = None;
        self.walk(&mut |part| {
            if let (Condition::Threshold(threshold) | Condition::Due(threshold), None) =
                (part, &found)
            {
                found = devices
                    .get(threshold.device)
                    .and_then(|device| check(threshold, device));
            }
        });
        found
    }
}
