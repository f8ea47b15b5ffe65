//! Going on with new devices after a reload of the config.

use std::sync::Arc;

use super::guard_state::GuardState;
use super::{Effect, Ledger, OutputState};
use crate::base::clock::Moment;
use crate::devices::saved::SavedOutput;
use crate::devices::{Device, Devices, Guards, Refusal, SafetyRules};

impl Ledger {
    /// Goes on with new devices, limits, guards and `rules`. An output keeps its state by its id. A new one is out of
    /// reach at first, and owes what its id and its pin owed. Whatever is now forbidden is made safe. A device's value
    /// is unknown until it is sensed again, unless it `is_unchanged`.
    pub fn rewire(
        &mut self,
        devices: Arc<Devices>,
        rules: SafetyRules,
        is_unchanged: &dyn Fn(&Device) -> bool,
        now: Moment,
    ) {
        let old = self.devices.clone();
        let controls = self.saved_controls(true);
        let mut saved_state = std::mem::take(&mut self.departed);
        let saved = |device: &Device| SavedOutput {
            address: device.address.clone(),
            ..self.saved_output(device, now)
        };
        saved_state.extend(
            old.outputs()
                .map(|device| (device.id.clone(), saved(device))),
        );
        let fresh = OutputState {
            level: Some(0),
            is_absent: true,
            ..OutputState::default()
        };
        self.output_states = devices
            .iter()
            .map(|device| {
                old.counterpart(device)
                    .map_or(fresh, |old| self.state_of(old))
            })
            .collect();
        let guard_state = |device: &Device| {
            let Some(earlier) = old.counterpart(device) else {
                return GuardState::default();
            };
            let mut guard_state = self.guards_of(earlier).clone();
            let texts = |Guards { only_while, expect }: &Guards| {
                [
                    only_while.as_ref().map(|guard| guard.text.clone()),
                    expect.as_ref().map(|expect| expect.text.clone()),
                ]
            };
            if texts(&earlier.guards) != texts(&device.guards) {
                guard_state.only_while = Default::default();
                guard_state.expecting = Default::default();
            }
            guard_state
        };
        self.guard_states = devices.iter().map(guard_state).collect();
        let value = |device: &Device| {
            *self.values.get(
                old.counterpart(device)
                    .filter(|old| is_unchanged(device) || old.is_virtual() && device.is_virtual())?
                    .index,
            )?
        };
        self.values = devices.iter().map(value).collect();
        self.devices = devices.clone();
        self.inherit(
            saved_state,
            &|device| old.counterpart(device).is_some(),
            now,
        );
        self.set_rules(rules, now);
        self.carry_controls(&old, controls, now);
        for device in devices.outputs() {
            let Some(level) = self.state_of(device).known_level() else {
                continue;
            };
            let rival = self
                .partners(device)
                .find(|other| self.state_of(other).known_level() != Some(0))
                .filter(|_| level > 0);
            let refusal = match rival {
                _ if self.stopped && device.estop && self.is_busy(device) => Some(Refusal::Stopped),
                Some(other) => Some(Refusal::Interlocked {
                    other: other.id.clone(),
                    unknown: self.state_of(other).known_level().is_none(),
                }),
                None => None,
            };
            if let Some(refusal) = refusal {
                self.make_one_safe(device, now);
                self.effects
                    .push((device.index, Effect::Dropped(refusal.into())));
            } else if level != device.safe {
                // The same level, so that a microcontroller learns of a new max_on.
                self.effects.push((device.index, Effect::Drive(level)));
            }
        }
    }
}
