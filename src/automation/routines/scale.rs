//! The factor that makes a run's times and quantities longer or shorter.

use crate::devices::{Device, Value};

/// The greatest scale, in percent.
pub const LARGEST_SCALE: f64 = 500.0;
/// A smaller number with no percent sign may be meant as a factor, and so is refused.
const SMALLEST_BARE: f64 = 10.0;

/// The factor that text like `120%` stands for.
pub fn parse_scale(text: &str) -> Option<f64> {
    let text = text.trim();
    let (number, least) = text
        .strip_suffix('%')
        .map_or((text, SMALLEST_BARE), |number| (number, 0.0));
    let percent: f64 = number.trim().parse().ok()?;
    (least..=LARGEST_SCALE)
        .contains(&percent)
        .then_some(percent / 100.0)
}

/// The factor that a device's value stands for: a percentage if that is its unit, and else the number itself.
pub fn factor_of(device: &Device, value: Option<Value>) -> Option<f64> {
    let Value::Number(number) = value? else {
        return None;
    };
    let is_percent = device.unit == "%" || device.kind.is_percent();
    Some(bounded(if is_percent { number / 100.0 } else { number }))
}

pub fn bounded(factor: f64) -> f64 {
    factor.clamp(0.0, LARGEST_SCALE / 100.0)
}
