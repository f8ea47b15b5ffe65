//! What an order comes to: a level that is held, a timed run or pause, or a press.

use std::time::Duration;

use super::{Ledger, Plan, Touch, rest};
use crate::base::clock::Moment;
use crate::devices::{Device, FULL, Grant, Kind, Order, Refusal, Setting, Value};

impl Ledger {
    /// `feedback` is the value of a pulse's feedback input. Call [`Self::advance`] until it is false first.
    pub fn order(
        &mut self,
        device: &Device,
        order: &Order,
        feedback: Option<Value>,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        let level = match order.setting {
            Setting::Level(level) => level,
            Setting::Press => FULL,
        };
        let slot = self.slot(device);
        // A slow model must not undo what a person has said since.
        let newer = slot.last_order.filter(|&(asked_at, _)| asked_at > order.asked_at);
        let lasting = order.hold.is_none().then_some(level);
        if newer.is_some_and(|(_, wanted)| wanted.is_none() || wanted != lasting) && !order.is_towards_safety(device) {
            return Err(Refusal::Overtaken);
        }
        let grant = match device.kind {
            Kind::Pulse => self.press(device, order, feedback, now),
            _ => self.hold(device, level, order, now),
        }?;
        self.edit(device, |slot| slot.last_order = newer.or(Some((order.asked_at, lasting))));
        if !order.by_rule {
            self.edit(device, |slot| slot.touch = Some(Touch { at: now, until: grant.hold().map(|hold| now + hold) }));
        }
        Ok(grant)
    }

    fn hold(&mut self, device: &Device, level: u8, order: &Order, now: Moment) -> Result<Grant, Refusal> {
        self.admit(device, level, now)?;
        let before = self.slot(device);
        if let (true, 0, Some(since), Some(needs)) = (order.by_rule, level, before.on_since, device.limits.min_on)
            && now.since(since) < needs
        {
            return Err(Refusal::TooSoonOff { on_for: now.since(since), needs });
        }
        let limit =
            device.limits.max_on.filter(|_| level > 0).map(|most| (before.on_since.unwrap_or(now) + most).since(now));
        let plan = order.hold.filter(|_| !(self.closed || self.stopped && device.estop)).and_then(|asked| {
            if level > 0 {
                return Some(Plan { at: now + asked, level: 0, until: None });
            }
            // Off for a time goes back to what it interrupted, with that run's own end.
            let (earlier, until) = match (before.level?, before.plan) {
                (0, pause) => (pause?.level, pause?.until),
                (earlier, end) => (earlier, end.map(|end| end.at)),
            };
            let rested =
                before.off_since.unwrap_or(now) + rest(device, before.cut_off).map_or(Duration::ZERO, |rest| rest.0);
            let at = rested.max(now + asked);
            until.is_none_or(|until| until > at).then_some(Plan { at, level: earlier, until })
        });
        self.drive(device, level, plan, now);
        // A timed run is never resumed, so what is restored is where the timers would have left it.
        let settles_at = plan.map_or(level, |plan| if plan.until.is_some() { 0 } else { plan.level });
        // What a rule set is for that rule to decide again: its condition may have ended while we were away.
        self.edit(device, |slot| slot.restore = Some(settles_at).filter(|_| !order.by_rule));
        Ok(match plan.zip(order.hold) {
            Some((plan, asked)) => {
                // Moments are whole microseconds, so the difference is compared and not the span itself.
                let planned = if plan.at == now + asked { asked } else { plan.at.since(now) };
                Grant::Timed { level, hold: limit.map_or(planned, |limit| limit.min(planned)), asked }
            }
            None => Grant::Held { level, limit },
        })
    }

    fn press(
        &mut self,
        device: &Device,
        order: &Order,
        feedback: Option<Value>,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        if order.hold.is_some_and(|hold| hold != device.duration) {
            return Err(Refusal::FixedLength(device.duration));
        }
        match (order.setting, device.feedback, feedback) {
            (Setting::Level(0), None, _) => {
                self.drive(device, 0, None, now);
                return Ok(Grant::Released);
            }
            (Setting::Level(_), Some(_), None) => return Err(Refusal::FeedbackUnknown),
            (Setting::Level(level), Some(_), Some(state)) if state == device.value_at(level) => {
                return Ok(Grant::AlreadyThere { level });
            }
            _ => {}
        }
        self.admit(device, FULL, now)?;
        if self.slot(device).level != Some(0) {
            return Err(Refusal::StillPressed);
        }
        self.drive(device, FULL, Some(Plan { at: now + device.duration, level: 0, until: None }), now);
        Ok(Grant::Pressed)
    }
}
