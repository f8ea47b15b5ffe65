//! How long an output has run, and when `max_on` or `max_per_day` ends that.

use std::time::Duration;

use super::{Effect, Ledger, rest};
use crate::base::clock::Moment;
use crate::devices::daily::Interval;
use crate::devices::{Device, Limit, Refusal, RunLimit};

/// A shorter gap between two runs is no rest, and a shorter run is not worth starting a motor for.
pub(super) const SHORTEST_GAP: Duration = Duration::from_secs(1);
const LONGEST_REAL_REST: Duration = Duration::from_secs(300);
/// A timer is served a little after it is due. That is not counted, or four runs of 5m would not fit into 20m.
const TIMER_LAG: Duration = Duration::from_millis(100);

/// The least gap after which a new run starts its `max_on` afresh: a tenth of the time that the output `ran`.
/// With `min_off` there is none, since every gap is then a rest that the owner has chosen.
pub(super) fn least_real_rest(device: &Device, ran: Duration) -> Option<Duration> {
    let max_on = device
        .limits
        .max_on
        .filter(|_| device.limits.min_off.is_none() && !ran.is_zero())?;
    Some(
        (ran / 10)
            .clamp(SHORTEST_GAP, LONGEST_REAL_REST)
            .min(max_on),
    )
}

impl Ledger {
    /// The time on that counts against the `max_on` of the present run, or of one that starts now.
    fn ran_before(&self, device: &Device, now: Moment) -> Duration {
        let state = self.state_of(device);
        let is_unrested = state
            .off_since
            .zip(least_real_rest(device, state.ran))
            .is_some_and(|(since, rest)| now < since + rest);
        if state.on_since.is_some() || is_unrested {
            state.ran
        } else {
            Duration::ZERO
        }
    }

    pub(super) fn begin_run(&mut self, device: &Device, now: Moment) {
        let state = self.state_of(device);
        let ran = self.ran_before(device, now);
        if state.on_since.is_none()
            && state
                .off_since
                .is_none_or(|since| now.since(since) >= SHORTEST_GAP)
        {
            self.guards_of_mut(device).expecting = Default::default();
        }
        self.edit(device, |state| {
            state.on_since = state.on_since.or(Some(now));
            state.ran = ran;
            state.off_since = None;
            state.cut_off = false;
        });
        self.reserve_amount(device, now);
    }

    pub(super) fn end_run(&mut self, device: &Device, now: Moment) {
        let Some(start) = self.state_of(device).on_since else {
            return;
        };
        let end = self
            .next_change(device)
            .map_or(now, |due| now.min(due.max(now - TIMER_LAG)));
        let length = end.since(start);
        self.edit(device, |state| {
            state.on_since = None;
            state.ran += length;
        });
        if device.limits.max_per_day.is_some() {
            self.guards_of_mut(device)
                .runs
                .add(Interval { start, length });
        }
    }

    /// The limit that ends the present run, or one that starts now, counted from its start.
    pub(super) fn longest_run(&self, device: &Device, now: Moment) -> Option<Limit> {
        let start = self.state_of(device).on_since.unwrap_or(now);
        let limits = &device.limits;
        let max_on = limits.max_on.map(|most| {
            (
                most.saturating_sub(self.ran_before(device, now)),
                RunLimit::MaxOn,
            )
        });
        let daily = limits.max_per_day.map(|most| {
            (
                self.guards_of(device).runs.longest_run(most, start),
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
    pub(super) fn admit_by_daily_limit(&self, device: &Device, now: Moment) -> Result<(), Refusal> {
        self.admit_by_amount(device, now)?;
        let Some(limit) = device
            .limits
            .max_per_day
            .filter(|_| self.state_of(device).on_since.is_none())
        else {
            return Ok(());
        };
        let least = if device.kind.is_momentary() {
            device.duration
        } else {
            SHORTEST_GAP.min(limit / 10)
        };
        match self.guards_of(device).runs.wait_for(least, limit, now) {
            Duration::ZERO => Ok(()),
            wait => Err(Refusal::daily_limit(device, wait)),
        }
    }

    /// Refuses a start when `max_on` is used up and the output has had no real rest. That would be running past the
    /// limit, so it counts as a cut-off.
    pub(super) fn check_for_overrun(
        &mut self,
        device: &Device,
        level: u8,
        now: Moment,
    ) -> Result<(), Refusal> {
        let state = self.state_of(device);
        let ran = self.ran_before(device, now);
        let is_used_up = device
            .limits
            .max_on
            .is_some_and(|most| ran + TIMER_LAG.min(most / 20) >= most);
        let Some((needs, rest)) =
            rest(device, true).filter(|_| is_used_up && level > 0 && state.on_since.is_none())
        else {
            return Ok(());
        };
        self.edit(device, |state| {
            state.cut_off = true;
            state.ran = Duration::ZERO;
        });
        self.effects.push((device.index, Effect::CutOff(needs)));
        Err(Refusal::Resting {
            off_for: state
                .off_since
                .map(|since| now.since(since))
                .unwrap_or_default(),
            needs,
            rest,
        })
    }
}
