//! A level that moves to its new value over a time. Any other change of the output ends the ramp.

use std::time::Duration;

use super::{Effect, Ledger};
use crate::base::clock::Moment;
use crate::devices::control::Ramp;
use crate::devices::{Device, Grant, Order, Refusal, Setting};

/// A ramp changes a level at most this often, which a serial link can keep up with.
const PAUSE: Duration = Duration::from_millis(50);

impl Ledger {
    /// The level that a ramp to `to` begins with. It takes its first step at once, so that the limits and guards have
    /// their say when it is ordered.
    pub(in super::super) fn first_ramp_level(&self, device: &Device, to: u8) -> u8 {
        let from = self.state_of(device).level.unwrap_or(device.safe);
        from.saturating_add_signed(to.cmp(&from) as i8)
    }

    pub(in super::super) fn start_ramp(
        &mut self,
        device: &Device,
        to: u8,
        over: Duration,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        if order.length.is_some() {
            return Err(Refusal::TakesNoTime);
        }
        let from = self.state_of(device).level.unwrap_or(device.safe);
        let first = self.first_ramp_level(device, to);
        let grant = self.set_level(device, first, order, now)?;
        if first == to {
            return Ok(grant);
        }
        self.edit(device, |state| {
            state.ramp = Some(Ramp::new(from.into(), to.into(), over, now));
            state.restore = state.restore.and(Some(to));
        });
        self.wake_control(device.index, now);
        Ok(match grant {
            Grant::Untimed {
                limit: Some(limit), ..
            } => Grant::Ramping { to, over, limit },
            _ => Grant::Set(Setting::Ramp {
                to: to.into(),
                over,
            }),
        })
    }

    /// The output is running, so its guards end the ramp if they must. A step needs no admission of its own.
    pub(super) fn review_ramp(&mut self, device: &Device, now: Moment) -> Option<Moment> {
        let state = self.state_of(device);
        let (ramp, present) = state.ramp.zip(state.known_level())?;
        let (number, next) = ramp.at(1.0, PAUSE, now);
        // The first step was taken early, and must not be taken back.
        let level = if ramp.to > ramp.from {
            present.max(number as u8)
        } else {
            present.min(number as u8)
        };
        let is_last = f64::from(level) == ramp.to;
        if level != present || is_last {
            self.drive(device, level, None, now);
            self.edit(device, |state| state.ramp = Some(ramp).filter(|_| !is_last));
            self.effects.push((
                device.index,
                if is_last {
                    Effect::TimeUp
                } else {
                    Effect::Adjusted
                },
            ));
        }
        next.filter(|_| !is_last)
    }
}
