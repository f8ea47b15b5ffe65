//! Outputs that go out of reach and return, that are slow to confirm, or that others switch over MQTT.

use super::{Ledger, ManualChange};
use crate::base::clock::Moment;
use crate::devices::Device;

impl Ledger {
    /// The output's pin cannot be reached. Its timers are dropped: a timed run is never resumed.
    pub fn lose(&mut self, device: &Device, now: Moment) {
        self.end_run(device, now);
        self.edit(device, |state| {
            let level = state.level.filter(|&level| level == 0 && !state.lagging);
            state.is_absent = true;
            state.lagging = false;
            state.plan = None;
            state.waiting = None;
            state.level = level;
            state.ramp = None;
            state.to_go = None;
        });
        self.wake_followers(device, now);
    }

    /// The pin is back, and safe. If it was on, it may have stayed so until now, as after a crash.
    pub fn regain(&mut self, device: &Device, now: Moment) {
        let may_owe_a_rest = self.state_of(device).level.is_none() && self.outlives_restart(device);
        self.edit(device, |state| state.is_absent = false);
        self.drive(device, device.safe, None, now);
        let starting = self.applies_on_start;
        self.edit(device, |state| {
            state.starting = starting;
            state.cut_off = state.cut_off || may_owe_a_rest;
        });
    }

    /// Takes whether an output has yet to confirm that it went off. Until it has, its interlocks hold.
    pub fn set_lagging(&mut self, device: &Device, lagging: bool, now: Moment) {
        self.edit(device, |state| {
            state.lagging = lagging;
            state.off_since = state
                .off_since
                .map(|since| if lagging { now } else { since });
        });
    }

    /// Takes the level that an output on MQTT reports, or `None` if that is unknown. Returns whether somebody else has
    /// changed it. That ends our timer, and its limits count from now.
    pub fn follow_remote(&mut self, device: &Device, level: Option<u8>, now: Moment) -> bool {
        // An output that was unknown and comes back changed has restarted, so nobody has switched it on purpose.
        let manual_change = self.state_of(device).known_level().map(|_| ManualChange {
            at: now,
            until: None,
        });
        self.edit(device, |state| {
            state.is_absent = false;
            state.is_unheard = level.is_none();
        });
        let Some(level) = level.filter(|&level| self.state_of(device).level != Some(level)) else {
            return false;
        };
        self.drive(device, level, None, now);
        // The device has that level already, so nothing is sent to it.
        self.effects.pop();
        self.edit(device, |state| {
            state.last_order = Some((now, Some(level)));
            state.manual_change = manual_change;
        });
        // Nobody has asked Pinward, so a rule that binds, a guard or a hold switches it back.
        self.override_rules(
            device,
            level,
            None,
            &|rule| manual_change.is_some() && !rule.binds,
            now,
        );
        true
    }

    pub fn is_lagging(&self, device: &Device) -> bool {
        self.state_of(device).lagging
    }
}
