//! The guards at work: what refuses an order because of other devices or a hold, and what ends a run for the same.

use std::sync::Arc;
use std::time::Duration;

use super::expecting::Expecting;
use super::{Effect, Ledger, Plan};
use crate::base::clock::Moment;

use crate::devices::condition::{Condition, Day, Evaluation, PartMemory, Truth};
use crate::devices::daily::{Period, Runs};
use crate::devices::marks::BindingRule;
use crate::devices::{
    Device, FULL, Guard, GuardStatus, Observation, Order, OrderSource, Refusal, Value,
};

/// A refusal gives the values of this many devices at most.
const MOST_FACTS: usize = 4;

/// A condition's latest result, and what it remembers for `for` and `until`.
#[derive(Clone, Default)]
pub(super) struct Judged {
    cells: Vec<PartMemory>,
    pub is_true: bool,
    /// When the result can change with no value changing.
    pub wake: Option<Moment>,
}

impl Judged {
    pub fn judge(
        &mut self,
        condition: &Condition,
        values: &[Option<Value>],
        day: Option<Day>,
        now: Moment,
    ) -> Truth {
        let mut pass = Evaluation {
            values,
            day,
            now,
            cells: &mut self.cells,
            next_cell: 0,
            wake: None,
        };
        let truth = pass.judge(condition);
        (self.wake, self.is_true) = (pass.wake, truth == Truth::True);
        truth
    }

    /// How long until a `for` is up, if nothing but time keeps the condition from holding.
    pub fn in_time(
        &self,
        condition: &Condition,
        values: &[Option<Value>],
        day: Option<Day>,
        now: Moment,
    ) -> Option<Duration> {
        let wait = self.wake?.since(now);
        (self
            .clone()
            .judge(condition, values, day, now + Duration::MAX)
            == Truth::True)
            .then_some(wait)
    }
}

/// The state of one output's guards.
#[derive(Clone, Default)]
pub(super) struct Guarding {
    pub only_while: Judged,
    pub expecting: Expecting,
    /// It has failed its `expect`, and waits for a person.
    pub tripped: bool,
    pub hold: Option<Period>,
    /// For `max_per_day`: the runs that have ended, and one whose mark is being written before it starts.
    pub runs: Runs,
    pub announced_run: Option<Period>,
    /// The rules that can keep it safe, by their index in the ledger.
    pub rules: Vec<usize>,
    /// The stored ones among them that bind. It is shared with the marks, which are made at every change.
    pub bound_by: Arc<Vec<BindingRule>>,
    /// The ids of the rules that the present run has overridden, and until when.
    pub overridden: Vec<String>,
    pub overridden_until: Moment,
    /// The sensors and inputs that its guards and those rules read.
    sensors: Vec<usize>,
    review_at: Option<Moment>,
    /// What listeners last heard. `None` makes the next review tell them.
    told: Option<Summary>,
}

/// Enough of a [`GuardStatus`] to notice, cheaply, that it has changed.
#[derive(Clone, Default, PartialEq)]
struct Summary {
    fails_only_while: bool,
    barring_rules: Vec<String>,
    hold: Option<Period>,
    tripped: bool,
    is_used_up: bool,
}

/// The outputs whose guards read a device, and the rules that do.
#[derive(Clone, Default)]
pub(super) struct Readers {
    outputs: Vec<usize>,
    rules: Vec<usize>,
}

impl Ledger {
    pub(super) fn guarding(&self, device: &Device) -> &Guarding {
        self.guarding.get(device.index).unwrap_or(&self.spare)
    }

    pub(super) fn guarding_mut(&mut self, device: &Device) -> &mut Guarding {
        self.guarding
            .get_mut(device.index)
            .unwrap_or(&mut self.spare)
    }

    /// Works out who reads what, after the devices or the rules have changed, and has every guard looked at.
    pub(super) fn index_guards(&mut self, now: Moment) {
        let devices = self.devices.clone();
        self.readers = vec![Readers::default(); devices.len()];
        for (device, guarding) in devices.iter().zip(&mut self.guarding) {
            guarding.rules.clear();
            guarding.sensors = device.guards.reads();
            for read in &guarding.sensors {
                self.readers
                    .get_mut(*read)
                    .into_iter()
                    .for_each(|readers| readers.outputs.push(device.index));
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
                self.readers
                    .get_mut(*read)
                    .into_iter()
                    .for_each(|readers| readers.rules.push(index));
            }
            for output in &enforced.rule.outputs {
                if let Some(guarding) = self.guarding.get_mut(*output) {
                    guarding.rules.push(index);
                    guarding.sensors.extend(&reads);
                }
            }
        }
        for device in devices.outputs() {
            let (is_guarded, guarding) = (self.is_guarded(device), self.guarding_mut(device));
            guarding.sensors.retain(|read| {
                devices
                    .get(*read)
                    .is_some_and(|read| !read.kind.is_output())
            });
            guarding.sensors.sort_unstable();
            guarding.sensors.dedup();
            if guarding.told.take().is_some() || is_guarded {
                guarding.review_at = Some(now);
            }
        }
    }

    /// Whether it has a guard or a hold of any kind.
    pub fn is_guarded(&self, device: &Device) -> bool {
        let (guarding, guards) = (self.guarding(device), &device.guards);
        let has_own = guards.only_while.is_some()
            || guards.expect.is_some()
            || device.limits.max_per_day.is_some();
        has_own || !guarding.rules.is_empty() || guarding.hold.is_some() || guarding.tripped
    }

    /// The indexes of the sensors and inputs that decide whether the output may run.
    pub fn sensors_guarding(&self, device: &Device) -> &[usize] {
        &self.guarding(device).sensors
    }

    /// Whether the output is away from its safe state.
    pub fn is_running(&self, device: &Device) -> bool {
        self.slot(device)
            .level
            .is_some_and(|level| level != device.safe)
    }

    /// Takes any device's value, an output's too, as the gate shows it. `None` is unknown.
    pub fn sense(&mut self, device: &Device, value: Option<Value>, now: Moment) {
        let Some(known) = self
            .values
            .get_mut(device.index)
            .filter(|known| **known != value)
        else {
            return;
        };
        *known = value;
        let Readers { outputs, rules } =
            self.readers.get(device.index).cloned().unwrap_or_default();
        if outputs.is_empty() && rules.is_empty() {
            return;
        }
        rules
            .into_iter()
            .for_each(|rule| self.judge_rule(rule, now));
        outputs
            .into_iter()
            .for_each(|output| self.review_by_index(output, now));
        self.review_what_is_due(now);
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
        self.admit_today(device, now)
    }

    fn admit_by_only_while(&self, device: &Device, now: Moment) -> Result<(), Refusal> {
        let judged = &self.guarding(device).only_while;
        let Some(guard) = device
            .guards
            .only_while
            .as_ref()
            .filter(|_| !judged.is_true)
        else {
            return Ok(());
        };
        let wait = judged.in_time(&guard.condition, &self.values, self.day, now);
        Err(Refusal::OnlyWhile {
            condition: guard.text.clone(),
            observed: self.observe(&guard.condition),
            wait,
        })
    }

    /// A failed `expect` is a hold with no end.
    fn admit_by_hold(&self, device: &Device, now: Moment) -> Result<(), Refusal> {
        self.admit_by_expectation(device)?;
        self.held_for(device, now).map_or(Ok(()), |left| {
            Err(Refusal::Held {
                id: device.id.clone(),
                left,
            })
        })
    }

    fn admit_by_expectation(&self, device: &Device) -> Result<(), Refusal> {
        match device
            .guards
            .expect
            .as_ref()
            .filter(|_| self.guarding(device).tripped)
        {
            Some(expect) => Err(Refusal::Tripped {
                id: device.id.clone(),
                expectation: Some(expect.text.clone()),
            }),
            None => Ok(()),
        }
    }

    /// An `order` was admitted and carried out, so whatever it was allowed to pass no longer stands against it.
    pub(super) fn let_past(&mut self, device: &Device, level: u8, order: &Order, now: Moment) {
        if level != device.safe {
            self.release(device, now);
            self.override_rules(device, level, order.length, &|_| true, now);
        }
    }

    /// What `condition` sees now.
    pub(super) fn observe(&self, condition: &Condition) -> Vec<Observation> {
        let mut observed = Vec::new();
        for read in condition.reads().into_iter().take(MOST_FACTS) {
            if let (Some(device), Some(value)) = (self.devices.get(read), self.values.get(read)) {
                observed.push(Observation::Value {
                    id: device.id.clone(),
                    value: value.map(|value| device.show(value)),
                });
            }
        }
        if condition.needs_calendar() && self.day.is_none() {
            observed.push(Observation::ClockNotTrusted);
        }
        observed
    }

    pub(super) fn review_soon(&mut self, device: &Device, now: Moment) {
        if self.is_guarded(device) || self.guarding(device).told.is_some() {
            self.review_by_index(device.index, now);
        }
    }

    pub(super) fn review_by_index(&mut self, output: usize, now: Moment) {
        self.guarding
            .get_mut(output)
            .into_iter()
            .for_each(|guarding| guarding.review_at = Some(now));
    }

    pub(super) fn next_review(&self) -> Option<Moment> {
        let outputs = self
            .guarding
            .iter()
            .filter_map(|guarding| guarding.review_at);
        outputs
            .chain(self.rules.iter().filter_map(|rule| rule.wake))
            .min()
    }

    /// Whether there was anything.
    pub(super) fn review_what_is_due(&mut self, now: Moment) -> bool {
        if self.next_review().is_none_or(|at| at > now) {
            return false;
        }
        self.judge_rules_where(&|rule| rule.wake.is_some_and(|wake| wake <= now), now);
        for device in self.devices.clone().outputs() {
            if self
                .guarding_mut(device)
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
        if let Some((guard, guarding)) = device
            .guards
            .only_while
            .as_ref()
            .zip(self.guarding.get_mut(device.index))
        {
            guarding
                .only_while
                .judge(&guard.condition, &self.values, self.day, now);
        }
        if self
            .guarding_mut(device)
            .hold
            .take_if(|hold| hold.end() <= now)
            .is_some()
        {
            self.effects.push((device.index, Effect::HoldEnded));
        }
        let deadline = self.expectation_deadline(device, now);
        let guarding = self.guarding_mut(device);
        if deadline.is_some_and(|deadline| deadline <= now) {
            (guarding.tripped, guarding.expecting) = (true, Expecting::default());
        }
        guarding.tripped &= device.guards.expect.is_some();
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
        if let Some(plan) = self.slot(device).waiting
            && self.admit_by_guards(device, plan.level, None, now).is_ok()
        {
            self.edit(device, |slot| {
                (slot.waiting, slot.plan) = (None, Some(Plan { at: now, ..plan }))
            });
        }
        let reopens = self
            .admit_today(device, now)
            .err()
            .and_then(|refusal| refusal.wait())
            .map(|wait| now + wait);
        self.tell_guards(device, reopens.is_some(), now);
        let guarding = self.guarding_mut(device);
        let own = [
            guarding.only_while.wake,
            guarding.expecting.judged.wake,
            guarding.hold.map(Period::end),
        ];
        guarding.review_at = own
            .into_iter()
            .chain([deadline, rules_wake, reopens])
            .flatten()
            .filter(|at| *at > now)
            .min();
    }

    /// A run that `on_start` began is one that should always go on, so it waits for the guard to let go.
    fn end_by_only_while(&mut self, device: &Device, refusal: Refusal, now: Moment) {
        let (before, has_arrived) = (self.slot(device), self.has_arrived(device));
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
            self.edit(device, |slot| {
                (slot.waiting, slot.restore) = (
                    before.level.map(|level| Plan::start(now, level)),
                    before.restore,
                )
            });
        }
    }

    /// `cause` says which guard it was. The run is over: nothing brings it back by itself.
    pub(super) fn end_by_guard(&mut self, device: &Device, cause: Effect, now: Moment) {
        self.drive(device, device.safe, None, now);
        self.edit(device, |slot| (slot.restore, slot.touch) = (None, None));
        self.effects.push((device.index, cause));
    }

    fn tell_guards(&mut self, device: &Device, is_used_up: bool, now: Moment) {
        let guarding = self.guarding(device);
        let barring = self
            .barring(device, away_from_safe(device), now)
            .filter(|_| !self.is_running(device));
        let summary = Summary {
            fails_only_while: device.guards.only_while.is_some() && !guarding.only_while.is_true,
            barring_rules: barring
                .take(MOST_FACTS)
                .map(|rule| rule.id.clone())
                .collect(),
            hold: guarding.hold,
            tripped: guarding.tripped,
            is_used_up,
        };
        if self.guarding_mut(device).told.replace(summary.clone()) != Some(summary) {
            self.effects.push((device.index, Effect::GuardsChanged));
        }
    }

    pub fn guard_status(&self, device: &Device, now: Moment) -> GuardStatus {
        if !self.is_guarded(device) {
            return GuardStatus::default();
        }
        let mut guards = Vec::new();
        if let Some(guard) = &device.guards.only_while {
            guards.push(Guard::OnlyWhile(guard.text.clone()));
        }
        if let Some(expect) = &device.guards.expect {
            guards.push(Guard::Expect(expect.text.clone()));
        }
        if let Some(limit) = device.limits.max_per_day {
            guards.push(Guard::MaxPerDay(limit));
        }
        self.list_rules(device, &mut guards);
        let admitted = (self.admit_by_only_while(device, now))
            .and_then(|()| self.admit_by_expectation(device))
            .and_then(|()| self.admit_by_rules(device, away_from_safe(device), None, now))
            .and_then(|()| self.admit_today(device, now));
        let running = self
            .slot(device)
            .on_since
            .map(|since| now.since(since))
            .unwrap_or_default();
        let used = self.guarding(device).runs.used(now) + running;
        GuardStatus {
            guards,
            blocked: admitted
                .err()
                .filter(|_| !self.is_running(device))
                .map(Box::new),
            held: self.held_for(device, now),
            tripped: self.guarding(device).tripped,
            left_today: device
                .limits
                .max_per_day
                .map(|limit| limit.saturating_sub(used)),
        }
    }
}

/// A level that the guards would have to admit.
fn away_from_safe(device: &Device) -> u8 {
    if device.safe == FULL { 0 } else { FULL }
}
