//! Sensors whose values come from a weather forecast, and not from a wire.

use super::Gate;
use crate::base::clock::Moment;
use crate::devices::{DeviceFault, Value};

impl Gate {
    /// The value and when it was fetched, or why there is none. Whoever fetches raises the alerts. It never blocks.
    pub fn hear_forecast(&self, id: &str, sample: Result<(f64, Moment), String>) {
        self.update(|core, now| {
            if let Some(device) = self
                .devices()
                .by_id(id)
                .filter(|device| self.wiring().is_forecast(device))
            {
                let value = sample
                    .as_ref()
                    .ok()
                    .map(|&(value, at)| (Value::Number(value), at));
                core.edit(device, |watch| {
                    (watch.sample, watch.absence) = (value, sample.err().map(DeviceFault::Reported))
                });
                self.tell(core, device, now);
            }
        });
    }
}
