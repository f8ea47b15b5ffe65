//! The state of every output, the values of all devices, and the decision on every change to an output.
//!
//! The ledger takes an event and the time, and leaves [`Effect`]s for the gate to carry out. A level changes in
//! [`Ledger::drive`] alone, and every path there either goes to the safe state or passes [`Ledger::admit`].

mod calendar;
mod controls;
mod expect;
mod guard_state;
mod guard_status;
mod guards;
mod holds;
mod orders;
mod past;
mod reach;
mod rewiring;
mod rules;
mod running;
mod saving;
mod starts;
mod timers;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::base::clock::Moment;
use crate::devices::condition::Day;
use crate::devices::control::Ramp;
use crate::devices::saved::SavedOutput;
use crate::devices::{
    ControlNews, Device, DeviceFault, Devices, Halted, Motion, Order, Reading, Refusal, Rest,
    SavedControl, SavedState, Value,
};
use controls::Control;
use guard_state::{GuardState, Readers};
pub use past::Asker;
use past::PastState;
use rules::EnforcedRule;
pub use rules::OVERRIDE;
pub use view::{ManualChange, OutputView};

/// The time between attempts to make a failed output safe.
const RETRY: Duration = Duration::from_secs(1);
/// The time between looks at whether an interlocked output has confirmed that it is off.
const CONFIRMATION_POLL: Duration = Duration::from_millis(20);

/// Something that the gate has to do or to report for one device. Those that give a reason come just after the
/// [`Self::Drive`] that they explain.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Write this level.
    Drive(u8),
    /// `max_on` ended the run, and the device now rests for this long.
    CutOff(Duration),
    /// A timer made the change.
    TimeUp,
    /// A planned change was refused when its time came.
    Dropped(Arc<Refusal>),
    /// A guard or a hold made the change.
    Guarded(Arc<Refusal>),
    /// `only_while` made the change, at the end stop that `expect` wanted the output to reach. Nothing is wrong.
    Arrived(Arc<Refusal>),
    /// A rule that keeps the output safe made the change.
    Ruled(Arc<SafetyRuleAction>),
    /// The time of its hold is up.
    HoldEnded,
    /// What guards or holds the output has changed.
    GuardsChanged,
    /// The climate or the cover with this index made the change.
    Steered(usize),
    /// The change is one small step of a ramp or of a PID, and not worth reporting by itself.
    Adjusted,
    /// The meter has counted the quantity that the run was for.
    DoseGiven,
    /// A device whose value the ledger works out has a new one.
    NewValue,
    /// An order has set a number, a mode, a climate or a cover to this value.
    Ordered(Option<Value>),
    /// The input with this index has sent a cover to this position.
    MovedBy(usize, Option<Value>),
    /// A climate or a cover now does this.
    Moves(Motion),
    Control(Box<ControlNews>),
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
struct PlannedChange {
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

impl PlannedChange {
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

/// One output's level and timers.
#[derive(Clone, Copy, Default)]
struct OutputState {
    /// `None` after a failed write.
    level: Option<u8>,
    on_since: Option<Moment>,
    off_since: Option<Moment>,
    /// `max_on` ended its last run.
    cut_off: bool,
    /// For `max_on`: the time on before `on_since`, in runs with no real rest between them.
    ran: Duration,
    plan: Option<PlannedChange>,
    /// The level for `on_start = "restore"`.
    restore: Option<u8>,
    /// When the newest order was asked for, and the level that it wanted. An order for a time has no level here.
    last_order: Option<(Moment, Option<u8>)>,
    /// The number of orders that are waiting for the saved state to reach the disk before they energise the output.
    announced: usize,
    /// Its pin cannot be reached, so it is unknown. `level` stays 0 if it was, since no rest is then owed.
    is_absent: bool,
    /// It is on MQTT and its state is unknown. Unlike an absent one, it keeps its timers.
    is_unheard: bool,
    /// It has been told to go off, and has not confirmed that yet.
    lagging: bool,
    /// Its `on_start` has yet to be applied.
    starting: bool,
    /// A plan that is due, while a guard or a hold that it waits for stands in its way.
    waiting: Option<PlannedChange>,
    /// `on_start` began its present run, and no order has changed that since.
    is_from_start: bool,
    /// Its last change was part of making things safe, which must not set off a rule that starts something.
    made_safe: bool,
    manual_change: Option<ManualChange>,
    ramp: Option<Ramp>,
    /// What a metered run has yet to give of its `dose`.
    to_go: Option<f64>,
    /// The quantity that its present run is for, or else 0.
    dose: f64,
}

impl OutputState {
    fn known_level(self) -> Option<u8> {
        self.level.filter(|_| !self.is_absent && !self.is_unheard)
    }
}

/// Decides every change to an output. It does no I/O and reads no clock, so each call is told the time.
#[derive(Default)]
pub struct Ledger {
    devices: Arc<Devices>,
    /// This and the next four have one entry for each device, by its index.
    output_states: Vec<OutputState>,
    guard_states: Vec<GuardState>,
    values: Vec<Option<Value>>,
    readers: Vec<Readers>,
    controls: Vec<Control>,
    /// Stands in for the [`GuardState`] of an index that does not exist, so that looking one up cannot fail.
    spare: GuardState,
    rules: Vec<EnforcedRule>,
    past: PastState,
    /// `None` while the calendar is not trusted.
    day: Option<Day>,
    /// As [`SavedState::boot_time`]. It is taken from the saved state until a trusted calendar confirms it, and
    /// `is_dated` is true.
    boot_time: Option<i64>,
    is_dated: bool,
    /// By id, the outputs that have left the config. One that is put back still owes its rest.
    departed: BTreeMap<String, SavedOutput>,
    departed_controls: Vec<SavedControl>,
    /// How many callers are in the middle of making several outputs safe, one by one.
    making_safe: usize,
    stopped: bool,
    resumes: u32,
    closed: bool,
    /// Whether `on_start` applies, as it does in the daemon alone.
    applies_on_start: bool,
    effects: Vec<(usize, Effect)>,
}

impl Ledger {
    /// A ledger that owes what `saved_state` says. Its first effects drive every output to its safe state.
    pub fn new(devices: Arc<Devices>, saved_state: &SavedState, now: Moment) -> Self {
        let mut ledger = Self {
            output_states: vec![
                OutputState {
                    level: Some(0),
                    ..OutputState::default()
                };
                devices.len()
            ],
            guard_states: vec![GuardState::default(); devices.len()],
            values: vec![None; devices.len()],
            controls: vec![Control::default(); devices.len()],
            devices,
            boot_time: saved_state.boot_time,
            stopped: saved_state.stopped,
            past: PastState::new(saved_state.past.clone()),
            ..Self::default()
        };
        ledger.inherit(saved_state.outputs.clone(), &|_| false, now);
        ledger.restore_controls(saved_state.controls.clone(), &|_| false, now);
        ledger.is_dated = ledger.boot_time.is_some() && ledger.has_periods_of_this_boot();
        ledger.past.end_interrupted(now);
        ledger.index_past(now);
        ledger.index_guards(now);
        ledger.index_controls(now);
        ledger.make_safe(now);
        ledger
    }

    fn state_of(&self, device: &Device) -> OutputState {
        self.output_states
            .get(device.index)
            .copied()
            .unwrap_or_default()
    }

    fn edit(&mut self, device: &Device, change: impl FnOnce(&mut OutputState)) {
        if let Some(state) = self.output_states.get_mut(device.index) {
            change(state);
        }
    }

    /// What the gate has yet to do, in order, by device index.
    pub fn take_effects(&mut self) -> Vec<(usize, Effect)> {
        std::mem::take(&mut self.effects)
    }

    /// Sets the output's level and its next planned change. The caller has checked that this is allowed.
    fn drive(&mut self, device: &Device, level: u8, plan: Option<PlannedChange>, now: Moment) {
        self.edit(device, |state| {
            state.starting = false;
            state.waiting = None;
            state.is_from_start = false;
            state.ramp = None;
            state.to_go = None;
            state.dose = 0.0;
        });
        if self.state_of(device).is_absent {
            return;
        }
        if level > 0 {
            self.begin_run(device, now);
        } else if self.state_of(device).level != Some(0) {
            self.end_run(device, now);
            self.edit(device, |state| state.off_since = Some(now));
        }
        self.edit(device, |state| {
            state.level = Some(level);
            state.plan = plan;
            state.made_safe = false;
        });
        if level == device.safe {
            self.guards_of_mut(device).overridden.clear();
        }
        self.review_soon(device, now);
        self.wake_followers(device, now);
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
        let state = self.state_of(device);
        if state.is_absent || state.is_unheard || state.level.is_none() && level > 0 {
            return Err(Refusal::Hardware(DeviceFault::NotConfirmedSafe));
        }
        self.admit_by_guards(device, level, order, now)?;
        if level == 0 {
            return Ok(());
        }
        if let Some((needs, rest)) = rest(device, state.cut_off)
            && let Some(off_for) = state.off_since.map(|since| now.since(since))
            && off_for < needs
        {
            return Err(Refusal::Resting {
                off_for,
                needs,
                rest,
            });
        }
        for other in self.partners(device) {
            let theirs = self.state_of(other);
            if theirs.known_level() != Some(0) {
                return Err(Refusal::Interlocked {
                    other: other.id.clone(),
                    unknown: theirs.known_level().is_none(),
                });
            }
            let wait = theirs
                .off_since
                .map(|since| (since + dead_time(device, other)).since(now));
            let wait = wait.max(theirs.lagging.then_some(CONFIRMATION_POLL));
            if let Some(wait) = wait.filter(|wait| !wait.is_zero()) {
                return Err(Refusal::DeadTime {
                    other: other.id.clone(),
                    wait,
                });
            }
        }
        Ok(())
    }

    /// The outputs that `device` may not be on with.
    fn partners<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = &'a Device> {
        device
            .limits
            .not_with
            .iter()
            .filter_map(|&index| self.devices.get(index))
    }

    /// Drives every output to its safe state and ends its timers, but no hold. What `on_start` would restore is kept
    /// for the next daemon, but not in a running one.
    pub fn make_safe(&mut self, now: Moment) {
        for device in self.devices.clone().outputs() {
            self.make_one_safe(device, now);
            if self.applies_on_start && !self.closed {
                self.forget_restore(device);
                self.edit(device, |state| {
                    state.manual_change = Some(ManualChange {
                        at: now,
                        until: None,
                    })
                });
            }
        }
    }

    pub fn make_one_safe(&mut self, device: &Device, now: Moment) {
        self.drive(device, device.safe, None, now);
        self.edit(device, |state| {
            state.last_order = Some((now, Some(device.safe)));
            state.made_safe = true;
        });
    }

    /// Call it with true before, and false after, orders that together make several outputs safe, as "everything off"
    /// does. In between, no rule starts an output.
    pub fn set_making_safe(&mut self, begins: bool) {
        self.making_safe = self
            .making_safe
            .saturating_add_signed(if begins { 1 } else { -1 });
    }

    /// The emergency stop: makes safe every output that is not exempt, and keeps it so.
    pub fn stop(&mut self, now: Moment) {
        self.stopped = true;
        for device in self.devices.clone().outputs().filter(|device| device.estop) {
            self.make_one_safe(device, now);
            self.forget_restore(device);
        }
    }

    /// Lifts the emergency stop. Nothing comes back on by itself, but a climate goes on keeping its setpoint.
    pub fn resume(&mut self, now: Moment) {
        if self.stopped {
            self.resumes = self.resumes.wrapping_add(1);
            for state in &mut self.output_states {
                state.starting = false;
            }
        }
        self.stopped = false;
        self.wake_owners(now);
    }

    /// Makes everything safe for good.
    pub fn close(&mut self, now: Moment) {
        self.closed = true;
        self.make_safe(now);
    }

    /// Takes the news that the board could not carry out an [`Effect::Drive`]. Only the safe state is tried again.
    pub fn failed(&mut self, device: &Device, now: Moment) {
        let plan = Some(PlannedChange::new(now + RETRY, device.safe));
        self.edit(device, |state| (state.level, state.plan) = (None, plan));
    }

    /// Whether this is the daemon's ledger, and not that of a command that will soon end.
    pub fn is_lasting(&self) -> bool {
        self.applies_on_start
    }

    /// Fails unless things other than devices may be energised: a raw pin, or a program on a microcontroller.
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

    /// Whether ending Pinward now would change the output or lose a timer.
    pub fn is_busy(&self, device: &Device) -> bool {
        let state = self.state_of(device);
        state
            .level
            .is_some_and(|level| level != device.safe || state.plan.is_some())
    }

    /// The output's own value, and the time until it changes by itself.
    pub fn reading(&self, device: &Device, now: Moment) -> Reading {
        let level = self.state_of(device).known_level();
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
