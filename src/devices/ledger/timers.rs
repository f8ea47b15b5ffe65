//! The changes that come by themselves: the end of a timed run or pause, and the cut-off by a limit.

use std::time::Duration;

use super::running::SHORTEST_GAP;
use super::{Effect, Ledger, PlannedChange, rest};
use crate::base::clock::Moment;
use crate::devices::{Device, Refusal, RunLimit};

impl Ledger {
    fn cut_off_at(&self, device: &Device) -> Option<Moment> {
        let state = self.state_of(device);
        let start = state.on_since.filter(|_| state.level.is_some())?;
        Some(start + self.longest_run(device, start)?.after)
    }

    /// When a timer or a limit next changes the output.
    pub(super) fn next_change(&self, device: &Device) -> Option<Moment> {
        self.state_of(device)
            .plan
            .map(|plan| plan.at)
            .into_iter()
            .chain(self.cut_off_at(device))
            .min()
    }

    /// Makes the earliest change that is due, if any. One at a time, so that a failed write is known before the next.
    pub fn advance(&mut self, now: Moment) -> bool {
        if self.review_what_is_due(now) || self.review_next_control(now) {
            return true;
        }
        let devices = self.devices.clone();
        // At a tie the run that ends goes first, which frees its interlock.
        let due = devices.outputs().filter_map(|device| {
            let at = self.next_change(device).filter(|&at| at <= now)?;
            Some(((at, self.state_of(device).level == Some(0)), device))
        });
        let Some(((at, _), device)) = due.min_by_key(|(rank, _)| *rank) else {
            return false;
        };
        match self.state_of(device).plan.filter(|plan| plan.at == at) {
            Some(plan) => self.carry_out_plan(device, plan, now),
            None => self.cut_off(device, now),
        }
        true
    }

    fn cut_off(&mut self, device: &Device, now: Moment) {
        let is_daily = self
            .longest_run(device, now)
            .is_some_and(|limit| limit.by == RunLimit::MaxPerDay);
        self.drive(device, 0, None, now);
        self.edit(device, |state| state.restore = Some(0));
        if is_daily {
            let wait = self
                .admit_by_daily_limit(device, now)
                .err()
                .and_then(|refusal| refusal.wait())
                .unwrap_or_default();
            return self.effects.push((
                device.index,
                Effect::Guarded(Refusal::daily_limit(device, wait).into()),
            ));
        }
        self.edit(device, |state| {
            state.cut_off = true;
            state.ran = Duration::ZERO;
        });
        self.effects
            .extend(rest(device, true).map(|(rest, _)| (device.index, Effect::CutOff(rest))));
    }

    /// Makes a planned change that is due. If that is refused, it is put off, left waiting for a guard, or dropped.
    fn carry_out_plan(&mut self, device: &Device, plan: PlannedChange, now: Moment) {
        if plan.level == 0 && device.safe == 0 {
            // While the plan still stands, so that the timer's lag does not count as time on.
            self.end_run(device, now);
        }
        self.edit(device, |state| state.plan = None);
        if plan.until.is_some_and(|until| until <= now) {
            return;
        }
        match self
            .admit(device, plan.level, None, now)
            .and_then(|()| self.check_for_overrun(device, plan.level, now))
        {
            Ok(()) => {
                self.drive(
                    device,
                    plan.level,
                    plan.until.map(|at| PlannedChange::new(at, 0)),
                    now,
                );
                self.edit(device, |state| state.is_from_start = plan.is_start);
                self.effects.push((device.index, Effect::TimeUp));
            }
            Err(Refusal::OnlyWhile { wait: None, .. })
                if self.may_wait_for_another(device, plan) =>
            {
                self.edit(device, |state| {
                    state.plan = Some(PlannedChange {
                        at: now + SHORTEST_GAP,
                        has_waited: true,
                        ..plan
                    })
                });
            }
            Err(refusal) => match refusal.wait() {
                Some(wait) => {
                    let at = now + wait.max(Duration::from_millis(1));
                    self.edit(device, |state| {
                        state.plan = Some(PlannedChange { at, ..plan })
                    });
                }
                None if plan.is_start && refusal.guard().is_some()
                    || plan.waits_for_rules && matches!(refusal, Refusal::Ruled { .. }) =>
                {
                    self.edit(device, |state| state.waiting = Some(plan));
                }
                None => self
                    .effects
                    .push((device.index, Effect::Dropped(refusal.into()))),
            },
        }
    }

    /// Whether an output that this one's `only_while` reads is about to change. A pump and its valve that were paused
    /// together then both go on, whichever was paused first.
    fn may_wait_for_another(&self, device: &Device, plan: PlannedChange) -> bool {
        let mut plans = device
            .guards
            .reads()
            .into_iter()
            .filter_map(|read| self.output_states.get(read)?.plan);
        !plan.has_waited && !plan.is_start && plans.any(|other| other.at < plan.at + SHORTEST_GAP)
    }

    /// How long until a timer returns the output to its safe state.
    pub fn safe_in(&self, device: &Device, now: Moment) -> Option<Duration> {
        let planned = self
            .state_of(device)
            .plan
            .filter(|plan| plan.level == device.safe)
            .map(|plan| plan.at);
        planned
            .into_iter()
            .chain(self.cut_off_at(device))
            .min()
            .map(|at| at.since(now))
    }

    /// When [`Self::advance`] or [`Self::saved_state`] next has something new.
    pub fn next_deadline(&self, now: Moment) -> Option<Moment> {
        let waits = self
            .devices
            .outputs()
            .filter_map(|device| self.waits_end(device))
            .filter(|&end| end > now);
        let changes = self
            .devices
            .outputs()
            .filter_map(|device| self.next_change(device));
        changes
            .chain(waits)
            .chain(self.next_review())
            .chain(self.past_deadline(now))
            .chain(self.next_control_review())
            .min()
    }
}
