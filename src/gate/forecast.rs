//! Sensors whose values come from a weather forecast, and not from a wire.

use super::Gate;
use crate::base::clock::Moment;
use crate::devices::{DeviceFault, Value};

impl Gate {
    /// Takes a forecast sensor's value and when it was fetched, or why there is none. It never blocks, and raises no
    /// alert: whoever fetches does that.
    pub fn hear_forecast(&self, id: &str, sample: Result<(f64, Moment), String>) {
        self.update(|state, now| {
            if let Some(device) = self
                .devices()
                .by_id(id)
                .filter(|device| self.wiring().is_forecast(device))
            {
                let value = sample
                    .as_ref()
                    .ok()
                    .map(|&(value, at)| (Value::Number(value), at));
                state.edit(device, |record| {
                    record.sample = value;
                    record.absence = sample.err().map(DeviceFault::Reported);
                });
                self.report_value(state, device, now);
            }
        });
    }
}
