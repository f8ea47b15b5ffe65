//! How long an output has run, and when `max_on` or `max_per_day` ends that.

use std::time::Duration;

use super::{Effect, Ledger, rest};
use crate::base::clock::Moment;
use crate::devices::daily::Period;
use crate::devices::{Device, Limit, Refusal, RunLimit};

/// A shorter gap between two runs is no rest, and a shorter run is not worth starting a motor for.
pub(super) const MOMENT: Duration = Duration::from_secs(1);
const LONGEST_REAL_REST: Duration = Duration::from_secs(300);
/// A timer is served a little after it is due. That is not counted, or four runs of 5m would not fit into 20m.
const TIMER_LAG: Duration = Duration::from_millis(100);

/// The least gap after which a new run starts its `max_on` afresh: a tenth of the time that the output `ran`.
/// With `min_off` there is none, since every gap is then a rest that the owner has chosen.
pub(super) fn real_rest(device: &Device, ran: Duration) -> Option<Duration> {
    let max_on = device
        .limits
        .max_on
        .filter(|_| device.limits.min_off.is_none() && !ran.is_zero())?;
    Some((ran / 10).clamp(MOMENT, LONGEST_REAL_REST).min(max_on))
}

impl Ledger {
    /// The time on that counts against the `max_on` of the present run, or of one that starts now.
    fn ran_before(&self, device: &Device, now: Moment) -> Duration {
        let slot = self.slot(device);
        let is_unrested = slot
            .off_since
            .zip(real_rest(device, slot.ran))
            .is_some_and(|(since, rest)| now < since + rest);
        if slot.on_since.is_some() || is_unrested {
            slot.ran
        } else {
            Duration::ZERO
        }
    }

    pub(super) fn begin_run(&mut self, device: &Device, now: Moment) {
        let (slot, ran) = (self.slot(device), self.ran_before(device, now));
        if slot.on_since.is_none()
            && slot
                .off_since
                .is_none_or(|since| now.since(since) >= MOMENT)
        {
            self.guarding_mut(device).expecting = Default::default();
        }
        self.edit(device, |slot| {
            (slot.on_since, slot.ran) = (slot.on_since.or(Some(now)), ran);
            (slot.off_since, slot.cut_off) = (None, false);
        });
    }

    pub(super) fn end_run(&mut self, device: &Device, now: Moment) {
        let Some(start) = self.slot(device).on_since else {
            return;
        };
        let end = self
            .next_change(device)
            .map_or(now, |due| now.min(due.max(now - TIMER_LAG)));
        let length = end.since(start);
        self.edit(device, |slot| {
            (slot.on_since, slot.ran) = (None, slot.ran + length)
        });
        if device.limits.max_per_day.is_some() {
            self.guarding_mut(device).runs.add(Period { start, length });
        }
    }

    /// The limit that ends the present run, or one that starts now, counted from its start.
    pub(super) fn longest_run(&self, device: &Device, now: Moment) -> Option<Limit> {
        let (start, limits) = (self.slot(device).on_since.unwrap_or(now), &device.limits);
        let max_on = limits.max_on.map(|most| {
            (
                most.saturating_sub(self.ran_before(device, now)),
                RunLimit::MaxOn,
            )
        });
        let daily = limits.max_per_day.map(|most| {
            (
                self.guarding(device).runs.longest_run(most, start),
                RunLimit::MaxPerDay,
            )
        });
        max_on
            .into_iter()
            .chain(daily)
            .min()
            .map(|(after, by)| Limit { after, by })
    }

    /// Refuses to start an output that has used up its `max_per_day`.
    pub(super) fn admit_today(&self, device: &Device, now: Moment) -> Result<(), Refusal> {
        let Some(limit) = device
            .limits
            .max_per_day
            .filter(|_| self.slot(device).on_since.is_none())
        else {
            return Ok(());
        };
        let least = if device.kind.is_momentary() {
            device.duration
        } else {
            MOMENT.min(limit / 10)
        };
        match self.guarding(device).runs.wait_for(least, limit, now) {
            Duration::ZERO => Ok(()),
            wait => Err(Refusal::DailyLimit { limit, wait }),
        }
    }

    /// Starting again with no real rest, when `max_on` is used up, is running past it. So it is cut off.
    pub(super) fn check_for_overrun(
        &mut self,
        device: &Device,
        level: u8,
        now: Moment,
    ) -> Result<(), Refusal> {
        let (slot, ran) = (self.slot(device), self.ran_before(device, now));
        let is_used_up = device
            .limits
            .max_on
            .is_some_and(|most| ran + TIMER_LAG.min(most / 20) >= most);
        let Some((needs, rest)) =
            rest(device, true).filter(|_| is_used_up && level > 0 && slot.on_since.is_none())
        else {
            return Ok(());
        };
        self.edit(device, |slot| {
            (slot.cut_off, slot.ran) = (true, Duration::ZERO)
        });
        self.effects.push((device.index, Effect::CutOff(needs)));
        Err(Refusal::Resting {
            off_for: slot
                .off_since
                .map(|since| now.since(since))
                .unwrap_or_default(),
            needs,
            rest,
        })
    }
}
