//! Outputs that go out of reach, return or are rewired, and `on_start`, which alone brings one back on.

use std::sync::Arc;

use super::guarding::Guarding;
use super::{Effect, Ledger, ManualChange, Plan, Slot};
use crate::base::clock::Moment;
use crate::devices::marks::SavedOutput;
use crate::devices::{Device, Devices, FULL, Guards, OnStart, Refusal, SafetyRules};

impl Ledger {
    /// The output's pin cannot be reached. Its timers are dropped: a timed run is never resumed.
    pub fn lose(&mut self, device: &Device, now: Moment) {
        self.end_run(device, now);
        self.edit(device, |slot| {
            let level = slot.level.filter(|&level| level == 0 && !slot.lagging);
            (
                slot.absent,
                slot.lagging,
                slot.plan,
                slot.waiting,
                slot.level,
            ) = (true, false, None, None, level);
        });
    }

    /// The pin is back, and safe. If it was on, it may have stayed so until now, as after a crash.
    pub fn regain(&mut self, device: &Device, now: Moment) {
        let may_owe_a_rest = self.slot(device).level.is_none() && self.outlives_restart(device);
        self.edit(device, |slot| slot.absent = false);
        self.drive(device, device.safe, None, now);
        let starting = self.starts;
        self.edit(device, |slot| {
            (slot.starting, slot.cut_off) = (starting, slot.cut_off || may_owe_a_rest)
        });
    }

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
        let mut marks = std::mem::take(&mut self.departed);
        let mark = |device: &Device| SavedOutput {
            address: device.address.clone(),
            ..self.mark(device, now)
        };
        marks.extend(
            old.outputs()
                .map(|device| (device.id.clone(), mark(device))),
        );
        let fresh = Slot {
            level: Some(0),
            absent: true,
            ..Slot::default()
        };
        self.slots = devices
            .iter()
            .map(|device| old.counterpart(device).map_or(fresh, |old| self.slot(old)))
            .collect();
        let guarding = |device: &Device| {
            let Some(earlier) = old.counterpart(device) else {
                return Guarding::default();
            };
            let mut guarding = self.guarding(earlier).clone();
            let texts = |Guards { only_while, expect }: &Guards| {
                [
                    only_while.as_ref().map(|guard| guard.text.clone()),
                    expect.as_ref().map(|expect| expect.text.clone()),
                ]
            };
            if texts(&earlier.guards) != texts(&device.guards) {
                (guarding.only_while, guarding.expecting) = Default::default();
            }
            guarding
        };
        self.guarding = devices.iter().map(guarding).collect();
        let value = |device: &Device| {
            *self.values.get(
                old.counterpart(device)
                    .filter(|_| is_unchanged(device))?
                    .index,
            )?
        };
        self.values = devices.iter().map(value).collect();
        self.devices = devices.clone();
        self.inherit(marks, &|device| old.counterpart(device).is_some(), now);
        self.set_rules(rules, now);
        for device in devices.outputs() {
            let Some(level) = self.slot(device).known_level() else {
                continue;
            };
            let rival = self
                .partners(device)
                .find(|other| self.slot(other).known_level() != Some(0))
                .filter(|_| level > 0);
            let refusal = match rival {
                _ if self.stopped && device.estop && self.is_busy(device) => Some(Refusal::Stopped),
                Some(other) => Some(Refusal::Interlocked {
                    other: other.id.clone(),
                    unknown: self.slot(other).known_level().is_none(),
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

    /// For as long as an output has not confirmed that it went off, its interlocks hold.
    pub fn set_lagging(&mut self, device: &Device, lagging: bool, now: Moment) {
        self.edit(device, |slot| {
            slot.lagging = lagging;
            slot.off_since = slot
                .off_since
                .map(|since| if lagging { now } else { since });
        });
    }

    /// Takes the level that an output on MQTT reports, or that none is known. Whether somebody else has changed it: that
    /// ends our timer, and its limits count from now.
    pub fn follow_remote(&mut self, device: &Device, level: Option<u8>, now: Moment) -> bool {
        // One that comes back changed has restarted, and that is nobody's wish.
        let touch = self.slot(device).known_level().map(|_| ManualChange {
            at: now,
            until: None,
        });
        self.edit(device, |slot| {
            (slot.absent, slot.unheard) = (false, level.is_none())
        });
        let Some(level) = level.filter(|&level| self.slot(device).level != Some(level)) else {
            return false;
        };
        self.drive(device, level, None, now);
        // It is there already.
        self.effects.pop();
        self.edit(device, |slot| {
            (slot.last_order, slot.touch) = (Some((now, Some(level))), touch)
        });
        // Nobody has asked Pinward, so a rule that binds, a guard or a hold switches it back.
        self.override_rules(
            device,
            level,
            None,
            &|rule| touch.is_some() && !rule.binds,
            now,
        );
        true
    }

    pub fn is_lagging(&self, device: &Device) -> bool {
        self.slot(device).lagging
    }

    pub fn forget_restore(&mut self, device: &Device) {
        self.edit(device, |slot| slot.restore = None);
    }

    pub fn want_starts(&mut self) {
        self.starts = true;
        self.slots.iter_mut().for_each(|slot| slot.starting = true);
    }

    /// The level that `on_start` asks for now. It waits for every output that it is interlocked with to be in reach.
    pub(super) fn start_due(&self, device: &Device) -> Option<u8> {
        let slot = self.slot(device);
        let level = match device.on_start {
            OnStart::Safe => None,
            OnStart::On => Some(FULL),
            OnStart::Restore => slot.restore,
        };
        let in_reach = !slot.absent && self.partners(device).all(|other| !self.slot(other).absent);
        level.filter(|&level| {
            slot.starting && level != device.safe && in_reach && self.admit_work().is_ok()
        })
    }

    pub fn has_starts_due(&self) -> bool {
        self.devices
            .outputs()
            .any(|device| self.start_due(device).is_some())
    }

    /// One that has to rest first, or that a guard or a hold keeps safe, comes on when it may. Returns the indexes of those planned.
    pub fn plan_starts(&mut self, now: Moment) -> Vec<usize> {
        let mut planned = Vec::new();
        for device in self.devices.clone().outputs() {
            if let Some(level) = self.start_due(device) {
                self.edit(device, |slot| {
                    (slot.starting, slot.plan) = (false, Some(Plan::start(now, level)))
                });
                planned.push(device.index);
            }
        }
        planned
    }
}
