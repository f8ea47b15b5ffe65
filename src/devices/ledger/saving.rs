//! What of the ledger must be on disk, so that a restart is no way round a limit, a guard or a hold.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::controls::time_for;
use super::running::least_real_rest;
use super::{Ledger, dead_time, rest};
use crate::base::clock::Moment;
use crate::devices::daily::Interval;
use crate::devices::saved::SavedOutput;
use crate::devices::{Device, FULL, OnStart, Order, SavedState, Setting};

impl Ledger {
    /// Has an output saved as on ahead of an order that may energise it, and returns whether that was needed. The
    /// inrush of a motor is the likeliest cause of a power cut, so saving it afterwards would be too late.
    pub fn announce(&mut self, device: &Device, order: &Order, now: Moment) -> bool {
        let needed = device.kind.is_output()
            && self.level_asked(device, order) > 0
            && self.state_of(device).level == Some(0)
            && (self.outlives_restart(device) || self.is_asked_about(device))
            && self.preview(device, order, now).is_ok();
        if needed {
            self.edit(device, |state| state.announced += 1);
            let asked = if device.kind.is_momentary() {
                Some(device.duration)
            } else if let Setting::Dose(amount) = order.setting {
                time_for(device, amount)
            } else {
                order.length
            };
            let length = asked
                .into_iter()
                .chain(self.longest_run(device, now).map(|limit| limit.after))
                .min();
            self.guards_of_mut(device).announced_run =
                length.map(|length| Interval { start: now, length });
        }
        needed
    }

    /// Undoes an [`Self::announce`] that returned true.
    pub fn retract(&mut self, device: &Device) {
        self.edit(device, |state| {
            state.announced = state.announced.saturating_sub(1)
        });
    }

    /// Whether a restart during a run could be used to get round a limit.
    pub(super) fn outlives_restart(&self, device: &Device) -> bool {
        device.limits.min_off.is_some()
            || device.limits.max_per_day.is_some()
            || device.limits.max_on.is_some() && device.on_start != OnStart::Safe
            || self
                .partners(device)
                .any(|other| !dead_time(device, other).is_zero())
    }

    /// The longest of the waits that begin when the output goes off.
    fn longest_wait(&self, device: &Device, cut_off: bool) -> Option<Duration> {
        let gaps = self.partners(device).map(|other| dead_time(device, other));
        let rests = [
            rest(device, cut_off).map(|(needs, _)| needs),
            least_real_rest(device, self.state_of(device).ran),
        ];
        gaps.chain(rests.into_iter().flatten()).max()
    }

    /// When the longest of those waits is over.
    pub(super) fn waits_end(&self, device: &Device) -> Option<Moment> {
        let state = self.state_of(device);
        Some(state.off_since? + self.longest_wait(device, state.cut_off)?)
    }

    /// All that the output would pass on to one that took its place.
    pub(super) fn saved_output(&self, device: &Device, now: Moment) -> SavedOutput {
        let state = self.state_of(device);
        let guard_state = self.guards_of(device);
        // A climate starts its output under the gate's lock, and cannot wait for the disk. So a compressor is saved as
        // on all along, and gets its rest after every crash.
        let owner = device.owner.and_then(|owner| self.controls.get(owner));
        let is_steered = device.limits.min_off.is_some()
            && self.applies_on_start
            && !self.closed
            && owner.is_some_and(|it| it.is_steering());
        let is_coming = state.announced > 0
            || state.plan.or(state.waiting).is_some()
            || self.start_due(device).is_some()
            || is_steered;
        let on = (state.level != Some(0) || is_coming) && self.outlives_restart(device);
        let running = match state.on_since.zip(self.next_change(device)) {
            Some((start, end)) => Some(Interval {
                start,
                length: end.since(start),
            }),
            None => guard_state.announced_run.filter(|_| state.announced > 0),
        };
        SavedOutput {
            address: None,
            on,
            off_since: state.off_since.filter(|_| !on),
            wait: self
                .longest_wait(device, state.cut_off || on)
                .unwrap_or_default(),
            cut_off: state.cut_off && !on,
            ran: if on { Duration::ZERO } else { state.ran },
            restore: state
                .restore
                .filter(|_| device.on_start == OnStart::Restore),
            hold: guard_state.hold,
            tripped: guard_state.tripped,
            runs: guard_state.runs.recent(now),
            running: running.filter(|_| device.limits.max_per_day.is_some()),
            portions: if state.level == Some(0) {
                &guard_state.portions
            } else {
                &guard_state.reserved
            }
            .recent(now),
            bound_by: guard_state.bound_by.clone(),
        }
    }

    /// What must be on disk now. Outputs with nothing to remember are left out.
    pub fn saved_state(&self, now: Moment) -> SavedState {
        let worth_keeping = |device: &Device| {
            let mut saved = self.saved_output(device, now);
            if !saved.on && self.waits_end(device).is_none_or(|end| end <= now) {
                saved.off_since = None;
                saved.wait = Duration::ZERO;
                saved.cut_off = false;
                saved.ran = Duration::ZERO;
            }
            (saved != SavedOutput::default()).then(|| {
                (
                    device.id.clone(),
                    SavedOutput {
                        address: device.address.clone(),
                        ..saved
                    },
                )
            })
        };
        let departed = self
            .departed
            .iter()
            .filter(|(_, saved)| saved.is_pending(now));
        let departed = departed.map(|(id, saved)| (id.clone(), saved.clone()));
        let outputs = departed
            .chain(self.devices.outputs().filter_map(worth_keeping))
            .collect();
        SavedState {
            stopped: self.stopped,
            outputs,
            boot_time: self.boot_time_to_save(),
            past: self.saved_past(now),
            controls: self.saved_controls(self.closed),
            ..SavedState::default()
        }
    }

    /// Gives each output what `saved_state` says is owed under its id and on its pin. One that `has_its_own` state
    /// skips the entry under its id. An entry that no output takes over is kept for as long as it owes something.
    pub(super) fn inherit(
        &mut self,
        mut saved_state: BTreeMap<String, SavedOutput>,
        has_its_own: &dyn Fn(&Device) -> bool,
        now: Moment,
    ) {
        let devices = self.devices.clone();
        let by_address: BTreeMap<&String, &Device> = devices
            .outputs()
            .filter_map(|device| Some((device.address.as_ref()?, device)))
            .collect();
        saved_state.retain(|id, saved| {
            let namesake = devices.by_id(id).filter(|device| device.kind.is_output());
            let on_its_pin = saved
                .address
                .as_ref()
                .and_then(|address| by_address.get(address))
                .copied();
            let successor = on_its_pin.filter(|device| device.id != *id);
            end_saved_run(saved, now);
            if let Some(device) = namesake.filter(|device| !has_its_own(device)) {
                self.take_over(device, saved, now);
                let level = |level: u8| {
                    if device.kind.is_percent() || level == 0 {
                        level.min(FULL)
                    } else {
                        FULL
                    }
                };
                self.edit(device, |state| state.restore = saved.restore.map(level));
            }
            if let Some(device) = successor {
                self.take_over(device, saved, now);
            }
            namesake.or(successor).is_none() && saved.is_pending(now)
        });
        self.departed = saved_state;
    }

    /// Has the output owe what `saved` does. Where it owes something already, the stricter of the two stands.
    fn take_over(&mut self, device: &Device, saved: &SavedOutput, now: Moment) {
        self.edit(device, |state| {
            state.off_since = state
                .off_since
                .max(saved.off_since.map(|since| since.min(now)));
            state.cut_off = state.cut_off || saved.cut_off;
            state.ran = state.ran.max(saved.ran);
        });
        let guard_state = self.guards_of_mut(device);
        guard_state.hold = guard_state
            .hold
            .into_iter()
            .chain(saved.hold)
            .max_by_key(|hold| hold.end());
        guard_state.tripped |= saved.tripped;
        if saved.runs.used(now) > guard_state.runs.used(now) {
            guard_state.runs = saved.runs.clone();
        }
        if saved.portions.used(now) > guard_state.portions.used(now) {
            guard_state.portions = saved.portions.clone();
            guard_state.reserved = saved.portions.clone();
        }
        Arc::make_mut(&mut guard_state.bound_by).extend(saved.bound_by.iter().cloned());
    }
}

/// Takes an output that was saved as on to have run until `now`.
fn end_saved_run(saved: &mut SavedOutput, now: Moment) {
    if let Some(run) = saved.running.take() {
        // How much of it had passed when the power failed is unknown, so all of it counts.
        saved.runs.add(if run.is_from_an_earlier_boot() {
            Interval {
                start: Moment::BOOT - run.length,
                ..run
            }
        } else {
            Interval {
                length: run.length.min(now.since(run.start)),
                ..run
            }
        });
    }
    if std::mem::take(&mut saved.on) {
        // A run of unknown length may have reached max_on.
        saved.off_since = Some(now);
        saved.cut_off = true;
    }
}
