//! Whether to believe a sample, given those before it. Every sensor's values pass here, from a wire or from MQTT.

use std::time::Duration;

use super::scale::Scale;
use super::{RawValue, Unit};
use crate::base::clock::Moment;

/// Remembers one sensor's last samples, and refuses a sudden jump or a chip's error value.
#[derive(Clone, Default)]
pub struct SampleFilter {
    /// The last raw value that was believed on its own merits.
    trusted: Option<(f64, Moment)>,
    /// The sample just before this one, if it was a jump.
    jump: Option<f64>,
}

impl SampleFilter {
    /// The value to report for a `number` from a message, which may have `stated` its unit.
    pub fn accept_message(
        &mut self,
        scale: &Scale,
        max_age: Duration,
        number: f64,
        stated: Unit,
        at: Moment,
    ) -> Result<f64, String> {
        let (scale, raw) = scale.for_message(number, stated);
        self.accept(&scale, max_age, Ok(raw), at)
    }

    /// The value to report for a sample. After an error, another sample may settle the matter.
    pub(super) fn accept(
        &mut self,
        scale: &Scale,
        max_age: Duration,
        outcome: Result<RawValue, String>,
        at: Moment,
    ) -> Result<f64, String> {
        let jump = self.jump.take();
        let raw = outcome?;
        let near = |other: f64| scale.near(raw.value, other);
        if raw.ambiguous {
            // The chip also gives this value when it has not measured, so a repeat proves nothing. It passes only if
            // the last trusted value leads up to it. It never becomes the trusted one, or a chip that failed during a
            // ramp would stay believed.
            return match self.trusted {
                Some((last, then))
                    if scale.leads_to(last, raw.value) && at.since(then) <= max_age =>
                {
                    scale.value(raw.value)
                }
                _ => Err(format!(
                    "the probe gives {}, its power-on value or error value; check its power",
                    raw.value
                )),
            };
        }
        let value = scale.value(raw.value)?;
        if scale.doubts_jumps()
            && self.trusted.is_some_and(|(last, _)| !near(last))
            && !jump.is_some_and(near)
        {
            self.jump = Some(raw.value);
            return Err(format!(
                "a jump to {value} was not confirmed; check the wiring, or raise max_step"
            ));
        }
        self.trusted = Some((raw.value, at));
        Ok(value)
    }
}
