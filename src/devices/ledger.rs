//! The state of every output, the values of all devices, and the decision on every change to an output.
//!
//! The ledger takes an event and the time, and leaves [`Effect`]s for the gate to carry out. A level changes in
//! [`Ledger::drive`] alone, and every path there either goes to the safe state or passes [`Ledger::admit`].

mod calendar;
mod expecting;
mod guarding;
mod holds;
mod marking;
mod orders;
mod returns;
mod ruling;
mod running;
mod sight;
mod timers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::condition::Day;
use super::marks::SavedOutput;
use super::{
    Device, DeviceFault, Devices, Halted, Order, Reading, Refusal, Rest, SavedState, Value,
};
use crate::base::clock::Moment;
use guarding::{Guarding, Readers};
use ruling::Enforced;
pub use ruling::OVERRIDE;
pub use sight::{ManualChange, OutputView};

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
    Dropped(Arc<Refusal>),
    /// A guard or a hold made the change just before.
    Guarded(Arc<Refusal>),
    /// `only_while` did, at the end stop that `expect` wanted it to reach. Nothing is wrong.
    Arrived(Arc<Refusal>),
    /// A rule that keeps the output safe made the change just before.
    Ruled(Arc<SafetyRuleAction>),
    /// The time of its hold is up.
    HoldEnded,
    /// What guards or holds the output has changed.
    GuardsChanged,
}

/// The rule that has made an output safe.
#[derive(Clone, Debug, PartialEq)]
pub struct SafetyRuleAction {
    pub id: String,
    pub text: String,
    /// It could not tell whether its condition holds, and acted as if it did.
    pub is_blind: bool,
}

/// A change that will happen by itself.
#[derive(Clone, Copy)]
struct Plan {
    at: Moment,
    level: u8,
    /// The end of the timed run that this change returns to.
    until: Option<Moment>,
    /// It carries out `on_start`, and so waits for any guard or hold to let go. Other plans are dropped by one.
    is_start: bool,
    /// It ends a rule's pause, and waits for as long as a rule's condition outlasts that.
    waits_for_rules: bool,
    /// It has been put off once already, for another output's sake.
    has_waited: bool,
}

impl Plan {
    fn start(at: Moment, level: u8) -> Self {
        Self {
            is_start: true,
            ..Self::new(at, level)
        }
    }

    fn new(at: Moment, level: u8) -> Self {
        Self {
            at,
            level,
            until: None,
            is_start: false,
            waits_for_rules: false,
            has_waited: false,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// `None` after a failed write.
    level: Option<u8>,
    on_since: Option<Moment>,
    off_since: Option<Moment>,
    cut_off: bool,
    /// For `max_on`: the time on before `on_since`, in runs with no real rest between them.
    ran: Duration,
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
    /// A plan that is due, while a guard or a hold that it waits for stands in its way.
    waiting: Option<Plan>,
    /// `on_start` began its present run, and no order has changed that since.
    is_from_start: bool,
    /// Its last change was part of making things safe, which must not set off a rule that starts something.
    made_safe: bool,
    touch: Option<ManualChange>,
}

impl Slot {
    fn known_level(self) -> Option<u8> {
        self.level.filter(|_| !self.absent && !self.unheard)
    }
}

#[derive(Default)]
pub struct Ledger {
    devices: Arc<Devices>,
    /// These four are by device.
    slots: Vec<Slot>,
    guarding: Vec<Guarding>,
    values: Vec<Option<Value>>,
    readers: Vec<Readers>,
    /// Stands in for the [`Guarding`] of an index that does not exist, so that looking one up cannot fail.
    spare: Guarding,
    rules: Vec<Enforced>,
    /// `None` while the calendar is not trusted.
    day: Option<Day>,
    /// As [`SavedState::boot_time`]. Until it `is_dated` by a trusted calendar, it is what the marks said.
    boot_time: Option<i64>,
    is_dated: bool,
    /// By id, the outputs that have left the config. One that is put back still owes its rest.
    departed: BTreeMap<String, SavedOutput>,
    /// How many callers are in the middle of making several outputs safe, one by one.
    making_safe: usize,
    stopped: bool,
    resumes: u32,
    closed: bool,
    /// Whether `on_start` applies, as it does in the daemon alone.
    starts: bool,
    effects: Vec<(usize, Effect)>,
}

impl Ledger {
    /// Its first effects drive every output to its safe state.
    pub fn new(devices: Arc<Devices>, marks: &SavedState, now: Moment) -> Self {
        let mut ledger = Self {
            slots: vec![
                Slot {
                    level: Some(0),
                    ..Slot::default()
                };
                devices.len()
            ],
            guarding: vec![Guarding::default(); devices.len()],
            values: vec![None; devices.len()],
            devices,
            boot_time: marks.boot_time,
            stopped: marks.stopped,
            ..Self::default()
        };
        ledger.inherit(marks.outputs.clone(), &|_| false, now);
        ledger.is_dated = ledger.boot_time.is_some() && ledger.has_periods_of_this_boot();
        ledger.index_guards(now);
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
        self.edit(device, |slot| {
            (slot.starting, slot.waiting, slot.is_from_start) = (false, None, false)
        });
        if self.slot(device).absent {
            return;
        }
        if level > 0 {
            self.begin_run(device, now);
        } else if self.slot(device).level != Some(0) {
            self.end_run(device, now);
            self.edit(device, |slot| slot.off_since = Some(now));
        }
        self.edit(device, |slot| {
            (slot.level, slot.plan, slot.made_safe) = (Some(level), plan, false)
        });
        if level == device.safe {
            self.guarding_mut(device).overridden.clear();
        }
        self.review_soon(device, now);
        self.effects.push((device.index, Effect::Drive(level)));
    }

    /// Whether `device` may be at `level` now. There is no `order` for a change that a timer makes.
    fn admit(
        &self,
        device: &Device,
        level: u8,
        order: Option<&Order>,
        now: Moment,
    ) -> Result<(), Refusal> {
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
            return Err(Refusal::Hardware(DeviceFault::NotConfirmedSafe));
        }
        self.admit_by_guards(device, level, order, now)?;
        if level == 0 {
            return Ok(());
        }
        if let Some((needs, rest)) = rest(device, slot.cut_off)
            && let Some(off_for) = slot.off_since.map(|since| now.since(since))
            && off_for < needs
        {
            return Err(Refusal::Resting {
                off_for,
                needs,
                rest,
            });
        }
        for other in self.partners(device) {
            let theirs = self.slot(other);
            if theirs.known_level() != Some(0) {
                return Err(Refusal::Interlocked {
                    other: other.id.clone(),
                    unknown: theirs.known_level().is_none(),
                });
            }
            let wait = theirs
                .off_since
                .map(|since| (since + dead_time(device, other)).since(now));
            let wait = wait.max(theirs.lagging.then_some(LAG));
            if let Some(wait) = wait.filter(|wait| !wait.is_zero()) {
                return Err(Refusal::DeadTime {
                    other: other.id.clone(),
                    wait,
                });
            }
        }
        Ok(())
    }

    fn partners<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = &'a Device> {
        device
            .limits
            .not_with
            .iter()
            .filter_map(|&index| self.devices.get(index))
    }

    /// Drives every output to its safe state and ends its timers, but no hold. What `on_start` would restore is kept for the next
    /// daemon, but not in a running one.
    pub fn make_safe(&mut self, now: Moment) {
        for device in self.devices.clone().outputs() {
            self.make_one_safe(device, now);
            if self.starts && !self.closed {
                self.forget_restore(device);
                self.edit(device, |slot| {
                    slot.touch = Some(ManualChange {
                        at: now,
                        until: None,
                    })
                });
            }
        }
    }

    pub fn make_one_safe(&mut self, device: &Device, now: Moment) {
        self.drive(device, device.safe, None, now);
        self.edit(device, |slot| {
            (slot.last_order, slot.made_safe) = (Some((now, Some(device.safe))), true)
        });
    }

    /// Brackets orders that together make several outputs safe, as "everything off" does. Meanwhile no rule starts one.
    pub fn set_making_safe(&mut self, begins: bool) {
        self.making_safe = self
            .making_safe
            .saturating_add_signed(if begins { 1 } else { -1 });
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
        let plan = Some(Plan::new(now + RETRY, device.safe));
        self.edit(device, |slot| (slot.level, slot.plan) = (None, plan));
    }

    /// Whether this is the daemon's ledger.
    pub fn is_lasting(&self) -> bool {
        self.starts
    }

    /// Whether anything but a device may be energised: a raw pin, or a program on a microcontroller.
    pub fn admit_work(&self) -> Result<(), Halted> {
        if self.closed {
            Err(Halted::Closed)
        } else if self.stopped {
            Err(Halted::Stopped)
        } else {
            Ok(())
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
        slot.level
            .is_some_and(|level| level != device.safe || slot.plan.is_some())
    }

    pub fn reading(&self, device: &Device, now: Moment) -> Reading {
        let level = self.slot(device).known_level();
        let remaining = level.and(self.next_change(device)).map(|at| at.since(now));
        Reading {
            value: level.map(|level| device.value_at(level)),
            remaining,
            ..Reading::default()
        }
    }
}

/// How long an output must stay off, and why.
fn rest(device: &Device, cut_off: bool) -> Option<(Duration, Rest)> {
    let after_cut_off = device
        .limits
        .max_on
        .filter(|_| cut_off)
        .map(|span| (span, Rest::AfterCutOff));
    device
        .limits
        .min_off
        .map(|span| (span, Rest::MinOff))
        .or(after_cut_off)
}

fn dead_time(one: &Device, other: &Device) -> Duration {
    one.limits
        .dead_time
        .max(other.limits.dead_time)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests;
