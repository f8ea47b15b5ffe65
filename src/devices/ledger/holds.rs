//! Holds: an output is kept in its safe state for a time, and only a person ends that early.

use std::time::Duration;

use super::{Ledger, PlannedChange, rest};
use crate::base::clock::Moment;
use crate::devices::daily::Interval;
use crate::devices::{Device, Grant, OrderSource};

impl Ledger {
    /// Makes the output safe and holds it. What it was doing goes on afterwards only if that was its `on_start`.
    pub fn hold(
        &mut self,
        device: &Device,
        length: Duration,
        source: OrderSource,
        now: Moment,
    ) -> Grant {
        if !device.kind.is_output() {
            return self.hold_outputs_of(device, length, source, now);
        }
        let length = self.hold_length(device, length, source, now);
        let before = self.state_of(device);
        let running = before
            .level
            .filter(|_| before.is_from_start)
            .map(|level| PlannedChange::start(now, level));
        let start = running
            .or(before.waiting)
            .or(before.plan)
            .filter(|plan| plan.is_start);
        self.begin_hold(device, length, None, source, now);
        self.edit(device, |state| {
            state.last_order = Some((now, None));
            state.waiting = start;
            state.restore = start.and(before.restore);
        });
        Grant::Held {
            length,
            resumes: start.map(|plan| (length, plan.level)),
        }
    }

    /// A climate or a cover is held by holding its outputs. A climate goes on afterwards.
    fn hold_outputs_of(
        &mut self,
        device: &Device,
        length: Duration,
        source: OrderSource,
        now: Moment,
    ) -> Grant {
        let devices = self.devices.clone();
        for output in device
            .drives()
            .into_iter()
            .filter_map(|index| devices.get(index))
        {
            self.hold(output, length, source, now);
        }
        Grant::Held {
            length: self.control_held_for(device, now).unwrap_or(length),
            resumes: None,
        }
    }

    /// "Off for a time": a hold, after which the output goes back to what it was doing.
    pub(super) fn pause(
        &mut self,
        device: &Device,
        length: Duration,
        source: OrderSource,
        now: Moment,
    ) -> Grant {
        let length = self.hold_length(device, length, source, now);
        // A run that overrode a rule would only be refused by that rule.
        let may_resume = self.may_plan(device) && self.guards_of(device).overridden.is_empty();
        let plan = self.resumption(device, length, now).filter(|_| may_resume);
        // A rule's condition may outlast its pause. The output then goes on when that has ended too.
        let is_patient = |plan: &PlannedChange| {
            matches!(source, OrderSource::Rule { .. }) && plan.until.is_none()
        };
        let plan = plan.map(|plan| PlannedChange {
            waits_for_rules: is_patient(&plan),
            has_waited: false,
            ..plan
        });
        self.begin_hold(device, length, plan, source, now);
        // Moments are whole microseconds, so the moments are compared and not the spans.
        let after = |plan: PlannedChange| {
            if plan.at == now + length {
                length
            } else {
                plan.at.since(now)
            }
        };
        Grant::Held {
            length,
            resumes: plan.map(|plan| (after(plan), plan.level)),
        }
    }

    /// How long a new hold lasts. Only a person can make it shorter than what is left of the present one.
    fn hold_length(
        &self,
        device: &Device,
        asked: Duration,
        source: OrderSource,
        now: Moment,
    ) -> Duration {
        self.held_for(device, now)
            .filter(|_| source != OrderSource::Person)
            .map_or(asked, |left| left.max(asked))
    }

    fn begin_hold(
        &mut self,
        device: &Device,
        length: Duration,
        plan: Option<PlannedChange>,
        source: OrderSource,
        now: Moment,
    ) {
        self.drive(device, device.safe, plan, now);
        self.guards_of_mut(device).hold = Some(Interval { start: now, length });
        self.review_soon(device, now);
        self.edit(device, |state| {
            state.made_safe = !matches!(source, OrderSource::Rule { .. });
            // With nothing to go back to, the rules take over when the hold ends.
            if plan.is_none() {
                state.manual_change = None;
                state.restore = None;
            }
        });
    }

    /// How the output goes back, after being off for `length`, to what that interrupts. A run keeps its own end, so
    /// there is nothing to go back to once its timer or its `max_on` would have ended it.
    pub(super) fn resumption(
        &self,
        device: &Device,
        length: Duration,
        now: Moment,
    ) -> Option<PlannedChange> {
        let state = self.state_of(device);
        // What is left of a dose, a move or a climate's run would come back with nothing to end it.
        if state.to_go.is_some() || device.owner.is_some() {
            return None;
        }
        let earlier = match state.level? {
            0 => state.plan.or(state.waiting)?,
            level => PlannedChange {
                until: state.plan.map(|end| end.at),
                is_start: state.is_from_start,
                ..PlannedChange::new(now, level)
            },
        };
        let rest = rest(device, state.cut_off).map_or(Duration::ZERO, |(rest, _)| rest);
        let at = (state.off_since.unwrap_or(now) + rest).max(now + length);
        let has_ended = earlier.until.is_some_and(|until| until <= at)
            || device.limits.max_on.is_some_and(|most| most <= length);
        (!has_ended).then_some(PlannedChange { at, ..earlier })
    }

    /// Ends the output's hold, and forgives a failed `expect`. Returns whether there was either.
    pub fn release(&mut self, device: &Device, now: Moment) -> bool {
        let devices = self.devices.clone();
        let mut was_held = self.held_for(device, now).is_some();
        for output in device
            .drives()
            .into_iter()
            .filter_map(|index| devices.get(index))
        {
            was_held |= self.release(output, now);
        }
        let guard_state = self.guards_of_mut(device);
        let was_tripped = std::mem::take(&mut guard_state.tripped);
        guard_state.hold = None;
        self.review_soon(device, now);
        was_held || was_tripped
    }

    /// What is left of the output's hold.
    pub(super) fn held_for(&self, device: &Device, now: Moment) -> Option<Duration> {
        Some(self.guards_of(device).hold?.end().since(now)).filter(|left| !left.is_zero())
    }
}
