//! What of the ledger must be on disk, so that a restart is no way round a limit, a guard or a hold.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::running::real_rest;
use super::{Ledger, dead_time, rest};
use crate::base::clock::Moment;
use crate::devices::daily::Period;
use crate::devices::marks::SavedOutput;
use crate::devices::{Device, FULL, OnStart, Order, SavedState};

impl Ledger {
    /// Marks an output as on ahead of an order that may energise it, and says whether that was needed. The inrush of
    /// a motor is the likeliest cause of a power cut, so a mark written afterwards would come too late.
    pub fn announce(&mut self, device: &Device, order: &Order, now: Moment) -> bool {
        let needed = self.level_asked(device, order) > 0
            && self.slot(device).level == Some(0)
            && self.outlives_restart(device)
            && self.preview(device, order, now).is_ok();
        if needed {
            self.edit(device, |slot| slot.announced += 1);
            let asked = if device.kind.is_momentary() {
                Some(device.duration)
            } else {
                order.length
            };
            let length = asked
                .into_iter()
                .chain(self.longest_run(device, now).map(|limit| limit.after))
                .min();
            self.guarding_mut(device).announced_run =
                length.map(|length| Period { start: now, length });
        }
        needed
    }

    /// Pairs with an [`Self::announce`] that returned true.
    pub fn retract(&mut self, device: &Device) {
        self.edit(device, |slot| {
            slot.announced = slot.announced.saturating_sub(1)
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
            real_rest(device, self.slot(device).ran),
        ];
        gaps.chain(rests.into_iter().flatten()).max()
    }

    /// When the last of those is over.
    pub(super) fn waits_end(&self, device: &Device) -> Option<Moment> {
        let slot = self.slot(device);
        Some(slot.off_since? + self.longest_wait(device, slot.cut_off)?)
    }

    /// All that the output would pass on to one that took its place.
    pub(super) fn mark(&self, device: &Device, now: Moment) -> SavedOutput {
        let (slot, guarding) = (self.slot(device), self.guarding(device));
        let is_coming = slot.announced > 0
            || slot.plan.or(slot.waiting).is_some()
            || self.start_due(device).is_some();
        let on = (slot.level != Some(0) || is_coming) && self.outlives_restart(device);
        let running = match slot.on_since.zip(self.next_change(device)) {
            Some((start, end)) => Some(Period {
                start,
                length: end.since(start),
            }),
            None => guarding.announced_run.filter(|_| slot.announced > 0),
        };
        SavedOutput {
            address: None,
            on,
            off_since: slot.off_since.filter(|_| !on),
            wait: self
                .longest_wait(device, slot.cut_off || on)
                .unwrap_or_default(),
            cut_off: slot.cut_off && !on,
            ran: if on { Duration::ZERO } else { slot.ran },
            restore: slot.restore.filter(|_| device.on_start == OnStart::Restore),
            hold: guarding.hold,
            tripped: guarding.tripped,
            runs: guarding.runs.recent(now),
            running: running.filter(|_| device.limits.max_per_day.is_some()),
            bound_by: guarding.bound_by.clone(),
        }
    }

    pub fn marks(&self, now: Moment) -> SavedState {
        let worth_keeping = |device: &Device| {
            let mut mark = self.mark(device, now);
            if !mark.on && self.waits_end(device).is_none_or(|end| end <= now) {
                (mark.off_since, mark.wait, mark.cut_off, mark.ran) = Default::default();
            }
            (mark != SavedOutput::default()).then(|| {
                (
                    device.id.clone(),
                    SavedOutput {
                        address: device.address.clone(),
                        ..mark
                    },
                )
            })
        };
        let departed = self
            .departed
            .iter()
            .filter(|(_, mark)| mark.is_pending(now));
        let departed = departed.map(|(id, mark)| (id.clone(), mark.clone()));
        let outputs = departed
            .chain(self.devices.outputs().filter_map(worth_keeping))
            .collect();
        SavedState {
            stopped: self.stopped,
            outputs,
            boot_time: self.boot_time_to_mark(),
            ..SavedState::default()
        }
    }

    /// Gives each output what its id and its pin owe by `marks`, apart from its own mark if it `has_its_own` state.
    /// What nobody takes over is kept for as long as it is owed.
    pub(super) fn inherit(
        &mut self,
        mut marks: BTreeMap<String, SavedOutput>,
        has_its_own: &dyn Fn(&Device) -> bool,
        now: Moment,
    ) {
        let devices = self.devices.clone();
        let by_address: BTreeMap<&String, &Device> = devices
            .outputs()
            .filter_map(|device| Some((device.address.as_ref()?, device)))
            .collect();
        marks.retain(|id, mark| {
            let namesake = devices.by_id(id).filter(|device| device.kind.is_output());
            let on_its_pin = mark
                .address
                .as_ref()
                .and_then(|address| by_address.get(address))
                .copied();
            let successor = on_its_pin.filter(|device| device.id != *id);
            end_marked_run(mark, now);
            if let Some(device) = namesake.filter(|device| !has_its_own(device)) {
                self.take_over(device, mark, now);
                let level = |level: u8| {
                    if device.kind.is_percent() || level == 0 {
                        level.min(FULL)
                    } else {
                        FULL
                    }
                };
                self.edit(device, |slot| slot.restore = mark.restore.map(level));
            }
            successor
                .into_iter()
                .for_each(|device| self.take_over(device, mark, now));
            namesake.or(successor).is_none() && mark.is_pending(now)
        });
        self.departed = marks;
    }

    /// Where the output owes something already, the stricter of the two stands.
    fn take_over(&mut self, device: &Device, mark: &SavedOutput, now: Moment) {
        self.edit(device, |slot| {
            slot.off_since = slot
                .off_since
                .max(mark.off_since.map(|since| since.min(now)));
            (slot.cut_off, slot.ran) = (slot.cut_off || mark.cut_off, slot.ran.max(mark.ran));
        });
        let guarding = self.guarding_mut(device);
        guarding.hold = guarding
            .hold
            .into_iter()
            .chain(mark.hold)
            .max_by_key(|hold| hold.end());
        guarding.tripped |= mark.tripped;
        if mark.runs.used(now) > guarding.runs.used(now) {
            guarding.runs = mark.runs.clone();
        }
        Arc::make_mut(&mut guarding.bound_by).extend(mark.bound_by.iter().cloned());
    }
}

/// Takes an output that was marked as on to have run until `now`.
fn end_marked_run(mark: &mut SavedOutput, now: Moment) {
    if let Some(run) = mark.running.take() {
        // How much of it had passed when the power failed is unknown, so all of it counts.
        mark.runs.add(match run.is_from_an_earlier_boot() {
            true => Period {
                start: Moment::BOOT - run.length,
                ..run
            },
            false => Period {
                length: run.length.min(now.since(run.start)),
                ..run
            },
        });
    }
    if std::mem::take(&mut mark.on) {
        // A run of unknown length may have reached max_on.
        (mark.off_since, mark.cut_off) = (Some(now), true);
    }
}
