//! `on_start`: bringing outputs on when the daemon starts, and when their board returns.

use super::{Ledger, PlannedChange};
use crate::base::clock::Moment;
use crate::devices::{Device, FULL, OnStart};

impl Ledger {
    /// Has each output's `on_start` applied from now on, and each climate keep its setpoint. Only the daemon does that.
    pub fn want_starts(&mut self, now: Moment) {
        self.applies_on_start = true;
        self.wake_owners(now);
        for state in &mut self.output_states {
            state.starting = true;
        }
    }

    /// The level that `on_start` asks for now. It waits for every output that it is interlocked with to be in reach.
    pub(super) fn start_due(&self, device: &Device) -> Option<u8> {
        let state = self.state_of(device);
        let level = match device.on_start {
            OnStart::Safe => None,
            OnStart::On => Some(FULL),
            OnStart::Restore => state.restore,
        };
        let in_reach = !state.is_absent
            && self
                .partners(device)
                .all(|other| !self.state_of(other).is_absent);
        level.filter(|&level| {
            state.starting && level != device.safe && in_reach && self.admit_work().is_ok()
        })
    }

    pub fn has_starts_due(&self) -> bool {
        self.devices
            .outputs()
            .any(|device| self.start_due(device).is_some())
    }

    /// Plans each `on_start` that is due, and returns the indexes of those outputs. One that has to rest first, or that
    /// a guard or a hold keeps safe, comes on when it may.
    pub fn plan_starts(&mut self, now: Moment) -> Vec<usize> {
        let mut planned = Vec::new();
        for device in self.devices.clone().outputs() {
            if let Some(level) = self.start_due(device) {
                self.edit(device, |state| {
                    state.starting = false;
                    state.plan = Some(PlannedChange::start(now, level));
                });
                planned.push(device.index);
            }
        }
        planned
    }

    /// Keeps `on_start = "restore"` from bringing back the level that the output had.
    pub fn forget_restore(&mut self, device: &Device) {
        self.edit(device, |state| state.restore = None);
    }
}
