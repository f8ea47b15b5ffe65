//! What an order comes to: a level until further notice, a timed run, a hold or a press.

use super::{Ledger, ManualChange, PlannedChange};
use crate::base::clock::Moment;
use crate::devices::{Device, FULL, Grant, Limit, Order, OrderSource, Refusal, Setting, Value};

impl Ledger {
    /// Decides on an order, and leaves its effects. Call [`Self::advance`] until it returns false first.
    pub fn order(&mut self, device: &Device, order: &Order, now: Moment) -> Result<Grant, Refusal> {
        if !device.kind.is_output() {
            return self.order_control(device, order, now);
        }
        if self.level_asked(device, order) > 0 || matches!(order.setting, Setting::Ramp { .. }) {
            self.admit_by_owner(device)?;
        }
        self.order_output(device, order, now)
    }

    /// As [`Self::order`], for an order that may come from the climate or the cover that runs the output.
    pub(super) fn order_output(
        &mut self,
        device: &Device,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        let level = match order.setting {
            Setting::Level(level) => level,
            Setting::Ramp { to, .. } => to as u8,
            _ => self.level_asked(device, order),
        };
        let is_safe = order.needs_no_admission(device);
        let is_rule = matches!(order.source, OrderSource::Rule { .. });
        // A slow model must not undo what a person has said since.
        let newer = self
            .state_of(device)
            .last_order
            .filter(|&(asked_at, _)| asked_at > order.asked_at);
        let lasting =
            (order.length.is_none() && !matches!(order.setting, Setting::Dose(_))).then_some(level);
        let is_overtaken = newer.is_some_and(|(_, wanted)| wanted.is_none() || wanted != lasting);
        if !is_safe && (is_overtaken || is_rule && self.making_safe > 0) {
            return Err(Refusal::Overtaken);
        }
        if let (OrderSource::Rule { urgent: false }, 0, Some(since), Some(needs)) = (
            order.source,
            level,
            self.state_of(device).on_since,
            device.limits.min_on,
        ) && now.since(since) < needs
            && !matches!(order.setting, Setting::Ramp { .. })
        {
            return Err(Refusal::TooSoonOff {
                on_for: now.since(since),
                needs,
            });
        }
        let grant = match order.length.filter(|_| order.is_hold(device)) {
            Some(length) => self.pause(device, length, order.source, now),
            None if device.kind.is_momentary() => self.press(device, order, now)?,
            None => match order.setting {
                Setting::Dose(amount) => self.start_dose(device, amount, order, now)?,
                Setting::Ramp { over, .. } => self.start_ramp(device, level, over, order, now)?,
                _ => self.set_level(device, level, order, now)?,
            },
        };
        let is_part_of_making_safe = is_safe && !is_rule && self.making_safe > 0;
        self.edit(device, |state| {
            state.last_order = newer.or(Some((order.asked_at, lasting)));
            state.made_safe |= is_part_of_making_safe;
            if !is_rule && !order.is_hold(device) {
                state.manual_change = Some(ManualChange {
                    at: now,
                    until: grant.length().map(|length| now + length),
                });
            }
        });
        Ok(grant)
    }

    /// The level that `order` would drive the output to. For a pulse, that is its contact's.
    pub fn level_asked(&self, device: &Device, order: &Order) -> u8 {
        match order.setting {
            Setting::Level(level) if !device.kind.is_momentary() => level,
            Setting::Level(0) if device.feedback.is_none() => 0,
            Setting::Ramp { to, .. } => self.first_ramp_level(device, to as u8),
            Setting::Toggle if device.kind.is_held() && self.state_of(device).level != Some(0) => 0,
            Setting::Level(level) if self.feedback(device) == Some(device.value_at(level)) => 0,
            _ => FULL,
        }
    }

    /// What the limits and guards would say to `order` now. Nothing changes.
    pub fn preview(&self, device: &Device, order: &Order, now: Moment) -> Result<(), Refusal> {
        if device.kind.is_output() {
            return self.admit(device, self.level_asked(device, order), Some(order), now);
        }
        self.admit_control(device, order, now)?;
        match self.run_for(device, order) {
            // A cover waits for its other output by itself.
            Some((output, run)) => self.admit_by_guards(output, FULL, Some(&run), now),
            None => Ok(()),
        }
    }

    /// The value of a pulse's feedback input.
    fn feedback(&self, device: &Device) -> Option<Value> {
        *self.values.get(device.feedback?)?
    }

    pub(super) fn set_level(
        &mut self,
        device: &Device,
        level: u8,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        self.admit(device, level, Some(order), now)?;
        self.check_for_overrun(device, level, now)?;
        let start = self.state_of(device).on_since.unwrap_or(now);
        let limit = self.longest_run(device, now).filter(|_| level > 0);
        let limit = limit.map(|limit| Limit {
            after: (start + limit.after).since(now),
            ..limit
        });
        let plan = order
            .length
            .filter(|_| self.may_plan(device))
            .and_then(|asked| match level {
                0 => self.resumption(device, asked, now),
                _ => Some(PlannedChange::new(now + asked, 0)),
            });
        self.drive(device, level, plan, now);
        self.clear_passed_obstacles(device, level, order, now);
        if level > 0 || plan.is_none() {
            // A timed run is never resumed, so what is restored is where its timer would have left it. What a rule set
            // is for that rule to decide again: its condition may have ended while we were away.
            let settles_at = if plan.is_some() { 0 } else { level };
            let is_rule = matches!(order.source, OrderSource::Rule { .. });
            self.edit(device, |state| {
                state.restore = Some(settles_at).filter(|_| !is_rule)
            });
        }
        Ok(match order.length.filter(|_| plan.is_some()) {
            Some(asked) => {
                let length = limit.map_or(asked, |limit| limit.after.min(asked));
                let cut_by = limit.map(|limit| limit.by);
                Grant::Timed {
                    level,
                    length,
                    asked,
                    cut_by,
                }
            }
            None => Grant::Untimed { level, limit },
        })
    }

    /// Whether a timer may be left running.
    pub(super) fn may_plan(&self, device: &Device) -> bool {
        !(self.closed || self.stopped && device.estop)
    }

    fn press(&mut self, device: &Device, order: &Order, now: Moment) -> Result<Grant, Refusal> {
        if order.length.is_some_and(|length| length != device.duration) {
            return Err(Refusal::FixedLength(device.duration));
        }
        match (order.setting, device.feedback, self.feedback(device)) {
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
        self.admit(device, FULL, Some(order), now)?;
        if self.state_of(device).level != Some(0) {
            return Err(Refusal::StillPressed);
        }
        self.drive(
            device,
            FULL,
            Some(PlannedChange::new(now + device.duration, 0)),
            now,
        );
        self.clear_passed_obstacles(device, FULL, order, now);
        Ok(Grant::Pressed)
    }
}
