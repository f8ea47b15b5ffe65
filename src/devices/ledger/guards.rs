//! The guards at work: what refuses an order because of other devices or a hold, and what ends a run for the same.

use super::guard_state::{ExpectationState, GuardState, Readers};
use super::{Effect, Ledger, PlannedChange};
use crate::base::clock::Moment;
use crate::devices::condition::Condition;
use crate::devices::daily::Interval;
use crate::devices::{Device, Observation, Order, OrderSource, Refusal, Value};

/// A refusal gives the values of this many devices at most.
const MOST_OBSERVED: usize = 4;

impl Ledger {
    pub(super) fn guards_of(&self, device: &Device) -> &GuardState {
        self.guard_states.get(device.index).unwrap_or(&self.spare)
    }

    pub(super) fn guards_of_mut(&mut self, device: &Device) -> &mut GuardState {
        self.guard_states
            .get_mut(device.index)
            .unwrap_or(&mut self.spare)
    }

    /// Works out who reads what, after the devices or the rules have changed, and has every guard looked at.
    pub(super) fn index_guards(&mut self, now: Moment) {
        let devices = self.devices.clone();
        self.readers = vec![Readers::default(); devices.len()];
        for (device, guard_state) in devices.iter().zip(&mut self.guard_states) {
            guard_state.rules.clear();
            guard_state.sensors = device.guards.reads();
            for read in &guard_state.sensors {
                if let Some(readers) = self.readers.get_mut(*read) {
                    readers.outputs.push(device.index);
                }
            }
        }
        for (index, enforced) in self.rules.iter().enumerate() {
            let reads = enforced
                .rule
                .condition
                .as_ref()
                .map(Condition::reads)
                .unwrap_or_default();
            for read in &reads {
                if let Some(readers) = self.readers.get_mut(*read) {
                    readers.rules.push(index);
                }
            }
            for output in &enforced.rule.outputs {
                if let Some(guard_state) = self.guard_states.get_mut(*output) {
                    guard_state.rules.push(index);
                    guard_state.sensors.extend(&reads);
                }
            }
        }
        for device in devices.outputs() {
            let is_guarded = self.is_guarded(device);
            let guard_state = self.guards_of_mut(device);
            guard_state.sensors.extend(device.follows());
            guard_state.sensors = devices.sources_of(std::mem::take(&mut guard_state.sensors));
            guard_state.sensors.sort_unstable();
            guard_state.sensors.dedup();
            if guard_state.reported.take().is_some() || is_guarded {
                guard_state.review_at = Some(now);
            }
        }
        for device in devices.iter().filter(|device| device.kind.is_steering()) {
            let mut sensors = device.follows();
            for output in device
                .drives()
                .into_iter()
                .filter_map(|index| devices.get(index))
            {
                sensors.extend(self.sensors_guarding(output));
            }
            self.guards_of_mut(device).sensors = devices.sources_of(sensors);
        }
    }

    /// Whether it has a guard or a hold of any kind.
    pub fn is_guarded(&self, device: &Device) -> bool {
        let guard_state = self.guards_of(device);
        let guards = &device.guards;
        let has_own = guards.only_while.is_some()
            || guards.expect.is_some()
            || device.limits.max_per_day.is_some()
            || device.metered_limit().is_some()
            || device.owner.is_some();
        has_own
            || !guard_state.rules.is_empty()
            || guard_state.hold.is_some()
            || guard_state.tripped
    }

    /// The indexes of the sensors and inputs that decide whether the output may run.
    pub fn sensors_guarding(&self, device: &Device) -> &[usize] {
        &self.guards_of(device).sensors
    }

    /// Whether the output is away from its safe state.
    pub fn is_running(&self, device: &Device) -> bool {
        self.state_of(device)
            .level
            .is_some_and(|level| level != device.safe)
    }

    /// Gives a device its value, and has the guards that read it judged at once. Returns whether that was new.
    pub(super) fn note_value(
        &mut self,
        device: &Device,
        value: Option<Value>,
        now: Moment,
    ) -> bool {
        let Some(known) = self
            .values
            .get_mut(device.index)
            .filter(|known| **known != value)
        else {
            return false;
        };
        let before = std::mem::replace(known, value);
        self.note_for_the_past(device, before, now);
        let Readers { outputs, rules } =
            self.readers.get(device.index).cloned().unwrap_or_default();
        if outputs.is_empty() && rules.is_empty() {
            return true;
        }
        for rule in rules {
            self.judge_rule(rule, now);
        }
        for output in outputs {
            self.review_by_index(output, now);
        }
        self.review_what_is_due(now);
        true
    }

    pub(super) fn admit_by_guards(
        &self,
        device: &Device,
        level: u8,
        order: Option<&Order>,
        now: Moment,
    ) -> Result<(), Refusal> {
        self.admit_by_only_while(device, now)?;
        self.admit_by_rules(device, level, order, now)?;
        if order.is_none_or(|order| order.source != OrderSource::Person) {
            self.admit_by_hold(device, now)?;
        }
        self.admit_by_meter(device, false)?;
        self.admit_by_daily_limit(device, now)
    }

    pub(super) fn admit_by_only_while(&self, device: &Device, now: Moment) -> Result<(), Refusal> {
        let condition_state = &self.guards_of(device).only_while;
        let Some(guard) = device
            .guards
            .only_while
            .as_ref()
            .filter(|_| !condition_state.is_true)
        else {
            return Ok(());
        };
        let wait = condition_state.time_until_true(
            &guard.condition,
            &self.values,
            self.day,
            &self.past.record,
            now,
        );
        Err(Refusal::OnlyWhile {
            condition: guard.text.clone(),
            observed: self.observe(&guard.condition, now),
            wait,
        })
    }

    /// Refuses while the output is held. A failed `expect` counts as a hold with no end.
    fn admit_by_hold(&self, device: &Device, now: Moment) -> Result<(), Refusal> {
        self.admit_by_expectation(device)?;
        match self.held_for(device, now) {
            Some(left) => Err(Refusal::Held {
                id: device.id.clone(),
                left,
            }),
            None => Ok(()),
        }
    }

    pub(super) fn admit_by_expectation(&self, device: &Device) -> Result<(), Refusal> {
        match device
            .guards
            .expect
            .as_ref()
            .filter(|_| self.guards_of(device).tripped)
        {
            Some(expect) => Err(Refusal::Tripped {
                id: device.id.clone(),
                expectation: Some(expect.text.clone()),
            }),
            None => Ok(()),
        }
    }

    /// Ends the hold and overrides the rules that `order` was allowed to pass, now that it has been carried out.
    pub(super) fn clear_passed_obstacles(
        &mut self,
        device: &Device,
        level: u8,
        order: &Order,
        now: Moment,
    ) {
        if level != device.safe {
            self.release(device, now);
            self.override_rules(device, level, order.length, &|_| true, now);
        }
    }

    /// What `condition` sees now.
    pub(super) fn observe(&self, condition: &Condition, now: Moment) -> Vec<Observation> {
        let mut observed = Vec::new();
        for read in condition.reads().into_iter().take(MOST_OBSERVED) {
            if let (Some(device), Some(value)) = (self.devices.get(read), self.values.get(read)) {
                observed.push(Observation::Value {
                    id: device.id.clone(),
                    value: value.map(|value| device.show(value)),
                });
            }
        }
        for question in condition.questions().into_iter().take(MOST_OBSERVED) {
            let sighting = self.past.record.sighting(&question);
            if let Some(last) = sighting
                .filter(|it| it.since.is_none())
                .and_then(|it| it.last)
            {
                observed.push(Observation::LastSeen {
                    fact: question.fact.name(),
                    id: question.id,
                    ago: now.since(last.end()),
                });
            }
        }
        if condition.needs_calendar() && self.day.is_none() {
            observed.push(Observation::ClockNotTrusted);
        }
        observed
    }

    /// Has the output's guards looked at again before the present update ends.
    pub(super) fn review_soon(&mut self, device: &Device, now: Moment) {
        if self.is_guarded(device) || self.guards_of(device).reported.is_some() {
            self.review_by_index(device.index, now);
        }
    }

    pub(super) fn review_by_index(&mut self, output: usize, now: Moment) {
        if let Some(guard_state) = self.guard_states.get_mut(output) {
            guard_state.review_at = Some(now);
        }
    }

    pub(super) fn next_review(&self) -> Option<Moment> {
        let outputs = self
            .guard_states
            .iter()
            .filter_map(|guard_state| guard_state.review_at);
        outputs
            .chain(self.rules.iter().filter_map(|rule| rule.wake))
            .min()
    }

    /// Looks at the rules and the guards whose time has come. Returns whether there were any.
    pub(super) fn review_what_is_due(&mut self, now: Moment) -> bool {
        if self.next_review().is_none_or(|at| at > now) {
            return false;
        }
        self.judge_rules_where(&|rule| rule.wake.is_some_and(|wake| wake <= now), now);
        for device in self.devices.clone().outputs() {
            if self
                .guards_of_mut(device)
                .review_at
                .take_if(|at| *at <= now)
                .is_some()
            {
                self.review(device, now);
            }
        }
        true
    }

    /// Ends a run that a guard forbids, starts one that was waiting for a guard, and sets when to look again.
    fn review(&mut self, device: &Device, now: Moment) {
        if let Some(owner) = device.owner {
            self.wake_control(owner, now);
        }
        if let Some((guard, guard_state)) = device
            .guards
            .only_while
            .as_ref()
            .zip(self.guard_states.get_mut(device.index))
        {
            guard_state.only_while.judge(
                &guard.condition,
                &self.values,
                self.day,
                &self.past.record,
                now,
            );
        }
        if self
            .guards_of_mut(device)
            .hold
            .take_if(|hold| hold.end() <= now)
            .is_some()
        {
            self.effects.push((device.index, Effect::HoldEnded));
        }
        let deadline = self.expectation_deadline(device, now);
        let guard_state = self.guards_of_mut(device);
        if deadline.is_some_and(|deadline| deadline <= now) {
            guard_state.tripped = true;
            guard_state.expecting = ExpectationState::default();
        }
        guard_state.tripped &= device.guards.expect.is_some();
        let mut rules_wake = None;
        if self.is_running(device) {
            match self
                .admit_by_only_while(device, now)
                .and_then(|()| self.admit_by_hold(device, now))
            {
                Ok(()) => rules_wake = self.enforce_rules(device, now),
                Err(refusal @ Refusal::OnlyWhile { .. }) => {
                    self.end_by_only_while(device, refusal, now)
                }
                Err(refusal) => self.end_by_guard(device, Effect::Guarded(refusal.into()), now),
            }
        }
        if let Some(plan) = self.state_of(device).waiting
            && self.admit_by_guards(device, plan.level, None, now).is_ok()
        {
            self.edit(device, |state| {
                state.waiting = None;
                state.plan = Some(PlannedChange { at: now, ..plan });
            });
        }
        let reopens = self
            .admit_by_daily_limit(device, now)
            .err()
            .and_then(|refusal| refusal.wait())
            .map(|wait| now + wait);
        self.report_guard_changes(device, reopens.is_some(), now);
        let guard_state = self.guards_of_mut(device);
        let own = [
            guard_state.only_while.wake,
            guard_state.expecting.condition_state.wake,
            guard_state.hold.map(Interval::end),
        ];
        guard_state.review_at = own
            .into_iter()
            .chain([deadline, rules_wake, reopens])
            .flatten()
            .filter(|at| *at > now)
            .min();
    }

    /// Ends a run whose `only_while` has failed. One that `on_start` began should always go on, so it starts again when
    /// the guard allows.
    fn end_by_only_while(&mut self, device: &Device, refusal: Refusal, now: Moment) {
        let before = self.state_of(device);
        let has_arrived = self.has_arrived(device);
        self.end_by_guard(
            device,
            if has_arrived {
                Effect::Arrived(refusal.into())
            } else {
                Effect::Guarded(refusal.into())
            },
            now,
        );
        if before.is_from_start {
            self.edit(device, |state| {
                state.waiting = before.level.map(|level| PlannedChange::start(now, level));
                state.restore = before.restore;
            });
        }
    }

    /// Ends the output's run, so that nothing brings it back by itself. `cause` says which guard it was.
    pub(super) fn end_by_guard(&mut self, device: &Device, cause: Effect, now: Moment) {
        self.drive(device, device.safe, None, now);
        self.edit(device, |state| {
            (state.restore, state.manual_change) = (None, None)
        });
        self.effects.push((device.index, cause));
    }
}
