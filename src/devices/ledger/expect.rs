//! `expect`: whether an output that runs has the effect that it should.

use super::Ledger;
use crate::base::clock::Moment;
use crate::devices::condition::Truth;
use crate::devices::guards::Goal;
use crate::devices::{Device, Value};

impl Ledger {
    /// Whether the input that stops the output is the one that it was expected to reach, as a door's end stop is.
    pub(super) fn has_arrived(&self, device: &Device) -> bool {
        let Some((guard, expect)) = device
            .guards
            .only_while
            .as_ref()
            .zip(device.guards.expect.as_ref())
        else {
            return false;
        };
        let is_end_stop = |read: &usize| {
            guard.condition.reads().contains(read)
                && self
                    .devices
                    .get(*read)
                    .is_some_and(|it| it.kind.is_watched())
        };
        self.guards_of(device).expecting.unmet_since.is_none()
            && expect.goal.reads().iter().all(is_end_stop)
    }

    /// When the output fails its `expect`, unless the effect shows by then. An unknown value shows nothing.
    pub(super) fn expectation_deadline(&mut self, device: &Device, now: Moment) -> Option<Moment> {
        let is_running = self.state_of(device).level > Some(0);
        let expecting = &mut self.guard_states.get_mut(device.index)?.expecting;
        expecting.condition_state.wake = None;
        let expectation = device.guards.expect.as_ref().filter(|_| is_running)?;
        let is_met = match &expectation.goal {
            Goal::Holds(condition) => {
                expecting.condition_state.judge(
                    condition,
                    &self.values,
                    self.day,
                    &self.past.record,
                    now,
                ) == Truth::True
            }
            Goal::Moves { sensor, by } => match self.values.get(*sensor) {
                // The margin is for rounding: 20.1 + 0.2 is a little more than 20.3.
                Some(Some(Value::Number(value))) => {
                    (value - *expecting.first.get_or_insert(*value)) / by >= 0.999_999
                }
                _ => false,
            },
        };
        expecting.unmet_since = expecting.unmet_since.or(Some(now)).filter(|_| !is_met);
        let deadline = expecting.unmet_since? + expectation.within;
        // A run that ends sooner has not had its time.
        self.next_change(device)
            .is_none_or(|end| deadline <= end)
            .then_some(deadline)
    }
}
