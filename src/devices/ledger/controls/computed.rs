//! Sensors whose value is worked out: from a formula, by smoothing, or both.

use std::time::Duration;

use super::Ledger;
use crate::base::clock::Moment;
use crate::devices::control::SlidingWindow;
use crate::devices::{Behaviour, Device, Value};

/// While its sources are silent, a figure over time is brought up to date this many times in its span.
const UPDATES_IN_A_SPAN: u32 = 10;

/// What a computed sensor remembers.
#[derive(Clone, Default)]
pub(super) struct ComputedState {
    /// A real sensor's latest sample.
    pub raw: Option<Value>,
    /// One for each of the formula's functions over time, with its device's id and its span.
    windows: Vec<(String, Duration, SlidingWindow)>,
    smoothed: SlidingWindow,
    /// When it was last reviewed, and when it had asked to be.
    reviewed_at: Moment,
    own_wake: Option<Moment>,
}

/// Three decimals are more than any sensor has, and keep a mean from reporting a change at every sample.
fn rounded(number: f64) -> Value {
    Value::Number((number * 1000.0).round() / 1000.0 + 0.0)
}

impl Ledger {
    pub(super) fn review_computed(
        &mut self,
        device: &Device,
        state: &mut ComputedState,
        now: Moment,
    ) -> Option<Moment> {
        let mut number = state.raw.and_then(Value::number);
        let mut settling = Vec::new();
        if let Behaviour::Formula(Some(formula)) = &device.behaviour {
            let mut earlier = std::mem::take(&mut state.windows);
            let mut figures = Vec::new();
            for (read, span) in formula.windows() {
                // A reload keeps the past of each window that the formula still has.
                let id = self.id_of(read);
                let kept = earlier
                    .iter()
                    .position(|(other, length, _)| *other == id && *length == span);
                let mut window = kept
                    .map(|place| earlier.swap_remove(place).2)
                    .unwrap_or_default();
                figures.push(window.update(self.value_of(read).map(Value::as_figure), span, now));
                settling.extend(window.is_settling().then_some(span));
                state.windows.push((id, span, window));
            }
            number = formula.evaluate(&self.values, &figures);
        }
        if let Some(span) = device.smooth {
            number = state
                .smoothed
                .update(number, span, now)
                .map(|figures| figures.mean);
            settling.extend(state.smoothed.is_settling().then_some(span));
        }
        self.publish(device, number.map(rounded), now);
        // Those that follow it keep to its pace, even when its value is the same.
        self.wake_followers(device, now);
        // Sources that report at a steady pace are waited for, so they cost no wake-up of ours.
        let is_own_wake = state.own_wake.is_some_and(|at| at <= now);
        let pace = if is_own_wake {
            Duration::ZERO
        } else {
            now.since(state.reviewed_at)
        };
        state.reviewed_at = now;
        let wait = |span: Duration| (span / UPDATES_IN_A_SPAN).max((2 * pace).min(span));
        state.own_wake = settling
            .into_iter()
            .map(wait)
            .min()
            .map(|wait| now + wait.max(Duration::from_millis(10)));
        state.own_wake
    }
}
