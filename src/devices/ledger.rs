//! The state of every output and the decision on every change to it.
//!
//! The ledger takes an event and the time, and leaves [`Effect`]s for the gate to carry out. A level changes in
//! [`Ledger::drive`] alone, and every path there either goes to the safe state or passes [`Ledger::admit`].

mod marking;
mod orders;
mod returns;
mod sight;
mod timers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Device, Devices, FULL, Kind, Marks, Reading, Refusal};
use crate::base::clock::Moment;
pub use sight::{Sight, Touch};

/// Between attempts to make a failed output safe.
const RETRY: Duration = Duration::from_secs(1);
/// Between looks at whether an interlocked output has confirmed that it is off.
const LAG: Duration = Duration::from_millis(20);

#[derive(Debug, PartialEq)]
pub enum Effect {
    Drive(u8),
    /// `max_on` ended the run, and the device now rests for this long.
    CutOff(Duration),
    /// A timer made the change just before.
    TimeUp,
    /// A planned change was refused when its time came.
    Dropped(Refusal),
}

/// A change that will happen by itself.
#[derive(Clone, Copy)]
struct Plan {
    at: Moment,
    level: u8,
    /// The end of the timed run that this change returns to.
    until: Option<Moment>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// `None` after a failed write.
    level: Option<u8>,
    on_since: Option<Moment>,
    off_since: Option<Moment>,
    cut_off: bool,
    plan: Option<Plan>,
    restore: Option<u8>,
    /// When it was asked for, and its level, unless it was for a time.
    last_order: Option<(Moment, Option<u8>)>,
    /// Orders that are having their mark written before they energise the output.
    announced: usize,
    /// Its pin cannot be reached, so it is unknown. `level` stays 0 if it was, since no rest is then owed.
    absent: bool,
    /// It is on MQTT and its state is unknown. Unlike an absent one, it keeps its timers.
    unheard: bool,
    /// It has been told to go off, and has not confirmed that yet.
    lagging: bool,
    /// Its `on_start` has yet to be applied.
    starting: bool,
    touch: Option<Touch>,
}

impl Slot {
    fn known_level(self) -> Option<u8> {
        self.level.filter(|_| !self.absent && !self.unheard)
    }
}

pub struct Ledger {
    devices: Arc<Devices>,
    slots: Vec<Slot>,
    /// By id, the outputs that a reload has removed. One that is put back still owes its rest.
    departed: BTreeMap<String, Slot>,
    stopped: bool,
    resumes: u32,
    closed: bool,
    /// Whether `on_start` applies, as it does in the daemon alone.
    starts: bool,
    effects: Vec<(usize, Effect)>,
}

impl Ledger {
    /// Its first effects drive every output to its safe state.
    pub fn new(devices: Arc<Devices>, marks: &Marks, now: Moment) -> Self {
        let recall = |device: &Device| {
            let mark = marks.outputs.get(&device.id).copied().unwrap_or_default();
            Slot {
                level: Some(0),
                off_since: if mark.on { Some(now) } else { mark.off_since.map(|since| since.min(now)) },
                // A run of unknown length may have reached max_on.
                cut_off: mark.on || mark.cut_off,
                restore: mark
                    .restore
                    .map(|level| if device.kind == Kind::Level || level == 0 { level.min(FULL) } else { FULL }),
                ..Slot::default()
            }
        };
        let slots = devices.iter().map(recall).collect();
        let mut ledger = Self {
            devices,
            slots,
            departed: BTreeMap::new(),
            stopped: marks.stopped,
            resumes: 0,
            closed: false,
            starts: false,
            effects: Vec::new(),
        };
        ledger.make_safe(now);
        ledger
    }

    fn slot(&self, device: &Device) -> Slot {
        self.slots.get(device.index).copied().unwrap_or_default()
    }

    fn edit(&mut self, device: &Device, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = self.slots.get_mut(device.index) {
            change(slot);
        }
    }

    /// What the gate has yet to do, in order, by device index.
    pub fn take_effects(&mut self) -> Vec<(usize, Effect)> {
        std::mem::take(&mut self.effects)
    }

    fn drive(&mut self, device: &Device, level: u8, plan: Option<Plan>, now: Moment) {
        self.edit(device, |slot| slot.starting = false);
        if self.slot(device).absent {
            return;
        }
        self.edit(device, |slot| {
            if level > 0 {
                slot.on_since = slot.on_since.or(Some(now));
                (slot.off_since, slot.cut_off) = (None, false);
            } else if slot.level != Some(0) {
                (slot.on_since, slot.off_since) = (None, Some(now));
            }
            (slot.level, slot.plan) = (Some(level), plan);
        });
        self.effects.push((device.index, Effect::Drive(level)));
    }

    /// Whether `device` may be at `level` now.
    fn admit(&self, device: &Device, level: u8, now: Moment) -> Result<(), Refusal> {
        if level == device.safe {
            return Ok(());
        }
        if self.closed {
            return Err(Refusal::Closed);
        }
        if self.stopped && device.estop {
            return Err(Refusal::Stopped);
        }
        let slot = self.slot(device);
        if slot.absent || slot.unheard || slot.level.is_none() && level > 0 {
            return Err(Refusal::Hardware("it has not confirmed its safe state".into()));
        }
        if level == 0 {
            return Ok(());
        }
        if let Some((needs, limit)) = rest(device, slot.cut_off)
            && let Some(off_for) = slot.off_since.map(|since| now.since(since))
            && off_for < needs
        {
            return Err(Refusal::Resting { off_for, needs, limit });
        }
        for other in self.partners(device) {
            let theirs = self.slot(other);
            if theirs.known_level() != Some(0) {
                return Err(Refusal::Interlocked { other: other.id.clone(), unknown: theirs.known_level().is_none() });
            }
            let wait = theirs.off_since.map(|since| (since + dead_time(device, other)).since(now));
            let wait = wait.max(theirs.lagging.then_some(LAG));
            if let Some(wait) = wait.filter(|wait| !wait.is_zero()) {
                return Err(Refusal::DeadTime { other: other.id.clone(), wait });
            }
        }
        Ok(())
    }

    fn partners<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = &'a Device> {
        device.limits.not_with.iter().filter_map(|&index| self.devices.get(index))
    }

    /// Drives every output to its safe state and ends its timers. What `on_start` would restore is kept for the next
    /// daemon, but not in a running one.
    pub fn make_safe(&mut self, now: Moment) {
        for device in self.devices.clone().outputs() {
            self.make_one_safe(device, now);
            if self.starts && !self.closed {
                self.forget_restore(device);
                self.edit(device, |slot| slot.touch = Some(Touch { at: now, until: None }));
            }
        }
    }

    pub fn make_one_safe(&mut self, device: &Device, now: Moment) {
        self.drive(device, device.safe, None, now);
        self.edit(device, |slot| slot.last_order = Some((now, Some(device.safe))));
    }

    pub fn stop(&mut self, now: Moment) {
        self.stopped = true;
        for device in self.devices.clone().outputs().filter(|device| device.estop) {
            self.make_one_safe(device, now);
            self.forget_restore(device);
        }
    }

    /// Lifts the latch. Nothing comes back on by itself.
    pub fn resume(&mut self) {
        if self.stopped {
            self.resumes = self.resumes.wrapping_add(1);
            self.slots.iter_mut().for_each(|slot| slot.starting = false);
        }
        self.stopped = false;
    }

    /// Makes everything safe for good.
    pub fn close(&mut self, now: Moment) {
        self.closed = true;
        self.make_safe(now);
    }

    /// The board could not carry out a [`Effect::Drive`]. Only the safe state is tried again.
    pub fn failed(&mut self, device: &Device, now: Moment) {
        let plan = Some(Plan { at: now + RETRY, level: device.safe, until: None });
        self.edit(device, |slot| (slot.level, slot.plan) = (None, plan));
    }

    /// Whether anything but a device may be energised: a raw pin, or a program on a microcontroller.
    pub fn admit_work(&self) -> Result<(), Refusal> {
        match (self.closed, self.stopped) {
            (true, _) => Err(Refusal::Closed),
            (_, true) => Err(Refusal::Stopped),
            _ => Ok(()),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    /// Whether leaving now would change the output or lose a timer.
    pub fn is_busy(&self, device: &Device) -> bool {
        let slot = self.slot(device);
        slot.level.is_some_and(|level| level != device.safe || slot.plan.is_some())
    }

    pub fn reading(&self, device: &Device, now: Moment) -> Reading {
        let level = self.slot(device).known_level();
        let remaining = level.and(self.next_change(device)).map(|at| at.since(now));
        Reading { value: level.map(|level| device.value_at(level)), remaining, ..Reading::default() }
    }
}

/// How long an output must stay off, and the key that says so.
fn rest(device: &Device, cut_off: bool) -> Option<(Duration, &'static str)> {
    let after_cut_off = device.limits.max_on.filter(|_| cut_off).map(|span| (span, "the rest after a max_on cut-off"));
    device.limits.min_off.map(|span| (span, "min_off")).or(after_cut_off)
}

fn dead_time(one: &Device, other: &Device) -> Duration {
    one.limits.dead_time.max(other.limits.dead_time).unwrap_or_default()
}

#[cfg(test)]
mod tests;
