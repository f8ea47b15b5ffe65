//! Numbers and modes, which stay as they are set.

use std::time::Duration;

use super::{ControlState, Ledger};
use crate::base::clock::Moment;
use crate::devices::control::Ramp;
use crate::devices::{ControlNews, Device, Grant, Range, Setting, Value};

/// A number or a setpoint that ramps changes at most this often.
pub(super) const RAMP_PAUSE: Duration = Duration::from_secs(1);

impl Ledger {
    pub(super) fn order_kept(
        &mut self,
        device: &Device,
        state: &mut ControlState,
        setting: Setting,
        now: Moment,
    ) -> Grant {
        *state = ControlState::Plain;
        match (setting, self.number_of(device.index)) {
            (Setting::Ramp { to, over }, Some(from)) => {
                *state = ControlState::Ramping(Ramp::new(from, to, over, now))
            }
            (Setting::To(value), _) => self.publish(device, Some(value), now),
            _ => {}
        }
        Grant::Set(setting)
    }

    pub(super) fn review_number(
        &mut self,
        device: &Device,
        range: Range,
        state: &mut ControlState,
        now: Moment,
    ) -> Option<Moment> {
        let ControlState::Ramping(ramp) = *state else {
            return None;
        };
        let (number, next) = ramp.at(range.grain(), RAMP_PAUSE, now);
        let value = Value::Number(range.nearest(number));
        self.publish(device, Some(value), now);
        if next.is_none() {
            *state = ControlState::Plain;
            self.report(device, ControlNews::Arrived(device.show(value)));
        }
        next
    }
}
