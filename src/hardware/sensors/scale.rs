//! From a driver's value to the device's: calibration, units and the valid range.

use super::{RawValue, Unit};
use crate::base::sort::sort_by;
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};
use crate::devices::units::Quantity;

/// One sensor's calibration, units and limits.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    /// The unit of the raw values.
    raw: Unit,
    /// The device's unit.
    shown: Unit,
    /// Raw value and true value, by rising raw value. Empty leaves values as they are.
    points: Vec<[f64; 2]>,
    clamp: bool,
    range: Option<[f64; 2]>,
    max_step: Option<f64>,
    /// The values come in messages, from a chip that is not known and cannot be read again.
    is_remote: bool,
}

impl Scale {
    /// The keys that it reads, besides `unit`.
    pub const KEYS: [&str; 4] = ["calibration", "clamp", "range", "max_step"];

    /// For a driver, which measures in the quantity's own unit.
    pub(super) fn wired(keys: &Section, quantity: Quantity) -> Result<Self, ConfigError> {
        let mut scale = Self::read(keys, Unit::of(quantity))?;
        let name = keys.text("unit")?.unwrap_or_default().trim();
        match quantity {
            _ if !scale.points.is_empty()
                || name.is_empty()
                || scale.raw.converts_to(scale.shown) => {}
            Quantity::Voltage(Some(full_scale)) if name == "%" => {
                scale.points = vec![[0.0, 0.0], [full_scale, 100.0]]
            }
            // Degrees Celsius under another label would mislead every rule.
            Quantity::Temperature | Quantity::Pressure => {
                let (name, own) = (quoted(name), quantity.unit());
                return Err(keys.error(
                    "unit",
                    format!("{name} needs a calibration from {own}; add one, or use \"{own}\""),
                ));
            }
            _ => {}
        }
        Ok(scale)
    }

    /// For a sensor on MQTT. Unless its system is known to send `native`, an uncalibrated one sends the device's unit.
    pub fn remote(keys: &Section, native: Unit) -> Result<Self, ConfigError> {
        let mut scale = Self {
            is_remote: true,
            ..Self::read(keys, native)?
        };
        if native == Unit::UNKNOWN && scale.points.is_empty() {
            scale.raw = scale.shown;
        }
        Ok(scale)
    }

    /// Drops the checks that go by the unit. It is for values from another Pinward, which knows the chip and has
    /// checked them.
    pub fn trusting(self) -> Self {
        Self {
            raw: Unit::UNKNOWN,
            shown: Unit::UNKNOWN,
            ..self
        }
    }

    fn read(keys: &Section, raw: Unit) -> Result<Self, ConfigError> {
        let points = match keys.pairs("calibration")? {
            Some(mut points) => {
                sort_by(&mut points, |[one, _], [other, _]| one.total_cmp(other));
                if points.len() < 2
                    || points
                        .windows(2)
                        .any(|pair| matches!(pair, [[a, _], [b, _]] if a == b))
                {
                    let remedy =
                        "give two or more [raw, value] points, each with its own raw value";
                    return Err(
                        keys.error("calibration", format!("does not make a line; {remedy}"))
                    );
                }
                // Arduino tutorials calibrate in counts. Those would put every voltage at one end of the scale.
                if let (Quantity::Voltage(Some(volts)), Some([raw, _])) =
                    (raw.quantity, points.last())
                    && *raw > 2.0 * volts
                {
                    let problem = format!(
                        "{raw} is far above the ADC's {volts} V; give raw values in volts, not counts"
                    );
                    return Err(keys.error("calibration", problem));
                }
                points
            }
            None if keys.has("clamp") => {
                return Err(keys.error("clamp", "needs a calibration; add one, or remove it"));
            }
            None => Vec::new(),
        };
        let (range, max_step) = (keys.pair("range")?, keys.number("max_step")?);
        if range.is_some_and(|[least, most]| least >= most) {
            return Err(keys.error("range", "is empty; put the lower end first, like [0, 100]"));
        }
        if max_step.is_some_and(|step| step <= 0.0) {
            return Err(keys.error("max_step", "must be above 0"));
        }
        let (shown, clamp) = (
            Unit::named(keys.text("unit")?.unwrap_or_default()),
            keys.flag("clamp")?.unwrap_or(false),
        );
        Ok(Self {
            raw,
            shown,
            points,
            clamp,
            range,
            max_step,
            is_remote: false,
        })
    }

    /// A message's `number` as a raw value, and the scale for it. The unit that a message has `stated` can change at any
    /// time, so the number is converted before anything else.
    pub(super) fn for_message(&self, number: f64, stated: Unit) -> (Self, RawValue) {
        let (mut scale, mut value) = (self.clone(), number);
        if stated.converts_to(self.shown) {
            scale.raw = self.shown;
            if stated != self.shown {
                value = rounded(stated.convert(number, self.shown));
            }
        } else if stated != Unit::UNKNOWN {
            scale.raw = stated;
        }
        let sent = if scale.raw == Unit::UNKNOWN {
            scale.shown
        } else {
            scale.raw
        };
        (
            scale,
            RawValue {
                value,
                ambiguous: sent.is_error_code(value),
            },
        )
    }

    /// The value to report for `raw`, or why there is none.
    pub(super) fn value(&self, raw: f64) -> Result<f64, String> {
        let mut value = self.calibrated(raw);
        // A number that is passed on as it came, like a meter's total, keeps all its digits.
        if !self.is_remote || value != raw {
            value = rounded(value);
        }
        let (unit, number) = if self.raw == Unit::UNKNOWN {
            (self.shown, value)
        } else {
            (self.raw, raw)
        };
        let is_within =
            |[least, most]: [f64; 2]| (least..=most).contains(&unit.in_own_unit(number));
        let [least, most] = self.raw.quantity.possible();
        if !is_within([least, if self.is_remote { f64::MAX } else { most }]) || !value.is_finite() {
            return Err(format!(
                "{} is not a possible reading; check the sensor's wiring",
                rounded(raw)
            ));
        }
        if self.is_remote && self.range.is_none() && !is_within(unit.usual()) {
            return Err(format!(
                "{value} looks like an error code; check the sensor, or set a range that includes it"
            ));
        }
        if let Some([least, most]) = self
            .range
            .filter(|&[least, most]| !(least..=most).contains(&value))
        {
            return Err(format!(
                "{value} is outside its range of {least} to {most}; check the sensor, or widen range"
            ));
        }
        // Clamping comes after the check of the range, which has to see how far out a loose wire reads.
        if self.clamp
            && let [[first, _], .., [last, _]] = self.points.as_slice()
        {
            value = rounded(self.calibrated(raw.max(*first).min(*last)));
        }
        Ok(value)
    }

    /// Whether a change of more than a step needs a second sample. On MQTT the next may be minutes away, and a large
    /// change in that time is ordinary.
    pub(super) fn doubts_jumps(&self) -> bool {
        !self.is_remote || self.max_step.is_some()
    }

    /// Whether a `raw` value that may be an error code is a real one, after the `last` that was trusted. Messages come
    /// minutes apart, in which a boiler gets much further than a step.
    pub(super) fn leads_to(&self, last: f64, raw: f64) -> bool {
        let steps = if self.is_remote { 4.0 } else { 1.0 };
        self.near(last, last + (raw - last) / steps)
    }

    /// Whether two raw values are within one step of each other.
    pub(super) fn near(&self, one: f64, other: f64) -> bool {
        let unit = if self.is_remote && self.raw == Unit::UNKNOWN {
            self.shown
        } else {
            self.raw
        };
        match self.max_step {
            Some(step) => (self.calibrated(one) - self.calibrated(other)).abs() <= step,
            None => {
                (unit.in_own_unit(one) - unit.in_own_unit(other)).abs()
                    <= unit.quantity.usual_step()
            }
        }
    }

    /// Interpolates between the neighbouring points, and extrapolates past the outer ones. With no points, it only
    /// converts to the device's unit.
    fn calibrated(&self, raw: f64) -> f64 {
        let segments = || self.points.windows(2);
        match segments()
            .find(|pair| matches!(pair, [_, [end, _]] if raw <= *end))
            .or_else(|| segments().next_back())
        {
            Some(&[[x0, y0], [x1, y1]]) => y0 + (raw - x0) * (y1 - y0) / (x1 - x0),
            _ if self.raw != self.shown && self.raw.converts_to(self.shown) => {
                self.raw.convert(raw, self.shown)
            }
            _ => raw,
        }
    }
}

/// To four significant digits, with one to six decimals. More would be noise.
fn rounded(value: f64) -> f64 {
    let mut factor = 10.0;
    while factor < 1e6 && (value * factor).abs() < 1000.0 {
        factor *= 10.0;
    }
    // Adding zero turns -0 into 0.
    (value * factor).round() / factor + 0.0
}
