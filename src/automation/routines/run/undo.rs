//! What a run owes: making safe what it has left on, and putting back what a scene has changed.

use std::time::Duration;

use super::{OrderResult, Phase, Run, RunAction, StepOrder, Surroundings};
use crate::base::clock::Moment;
use crate::base::text::json_text;
use crate::devices::{Device, OnStart, Reading, Setting, Value};
use crate::events::{Ending, StopCause};

/// An output that has to rest first, as with `min_off`, is put back when it may, unless that takes longer than this.
const LONGEST_REST: Duration = Duration::from_secs(3600);
const MOST_TRIES: u8 = 3;
/// What stops a cover where it is.
const STOP: &str = "stop";

/// One device that the run has changed.
pub struct Undo {
    device: usize,
    /// For a scene, what it goes back to. Without one, it is made safe.
    earlier: Option<Earlier>,
    /// The value that the run has left it at, unless that is still changing.
    left_at: Option<Value>,
    is_of_this_step: bool,
    /// It is to be undone from this moment on.
    due: Option<Moment>,
    tries: u8,
}

/// How a device stood before a scene.
struct Earlier {
    value: String,
    /// When the run that the scene has interrupted would have ended.
    until: Option<Moment>,
}

impl Undo {
    fn new(device: &Device, earlier: Option<Earlier>) -> Self {
        Self {
            device: device.index,
            earlier,
            left_at: None,
            is_of_this_step: true,
            due: None,
            tries: 0,
        }
    }

    /// `None` if there is nothing to do.
    fn order(
        &self,
        device: &Device,
        reading: &Reading,
        ending: Option<&Ending>,
        now: Moment,
    ) -> Option<StepOrder> {
        let may_come_on = match ending {
            Some(Ending::Stopped(StopCause::EmergencyStop)) if device.kind.is_output() => {
                !device.estop
            }
            Some(Ending::Stopped(StopCause::EmergencyStop | StopCause::Safe)) => {
                is_only_a_value(device)
            }
            _ => true,
        };
        match &self.earlier {
            Some(earlier) if may_come_on && earlier.until.is_none_or(|until| until > now) => {
                // What a person, a rule or a guard has done to it since is left alone.
                let is_ours = self.left_at.is_none() || self.left_at == reading.value;
                let order = StepOrder {
                    length: earlier.until.map(|until| until.since(now)),
                    ..undoing(device, &earlier.value)
                };
                let is_there = reading.state() == earlier.value && reading.remaining.is_none();
                (is_ours && !is_there && reading.guarding.held.is_none()).then_some(order)
            }
            _ => halting(device, reading),
        }
    }
}

/// Whether setting it moves nothing by itself, as with a number. It also keeps its value across a restart.
fn is_only_a_value(device: &Device) -> bool {
    !device.kind.is_output() && device.parse_setting(STOP).is_err()
}

fn undoing(device: &Device, value: &str) -> StepOrder {
    StepOrder {
        device: device.id.clone(),
        value: value.into(),
        is_undoing: true,
        ..StepOrder::default()
    }
}

fn making_safe(device: &Device) -> StepOrder {
    undoing(
        device,
        &json_text(&device.setting_to_json(Setting::Level(device.safe))),
    )
}

/// The order that makes an output safe, or stops a cover or a ramp where it is. `None` if the device is at rest.
pub fn halting(device: &Device, reading: &Reading) -> Option<StepOrder> {
    if device.kind.is_momentary() {
        None
    } else if device.kind.is_output() {
        let is_safe = reading.value == Some(device.value_at(device.safe));
        let will_come_on = reading.remaining.is_some() && reading.guarding.held.is_none();
        (!is_safe || will_come_on).then(|| making_safe(device))
    } else if is_only_a_value(device) {
        reading.remaining.map(|_| undoing(device, &reading.state()))
    } else {
        reading.remaining.map(|_| undoing(device, STOP))
    }
}

impl Run {
    /// Notes that the step is about to change `device`. For a scene, `before` is how that stands now.
    pub(super) fn prepare_undo(&mut self, device: &Device, before: Option<&Reading>, now: Moment) {
        let earlier = before.map(|reading| {
            let is_running =
                device.kind.is_output() && reading.value != Some(device.value_at(device.safe));
            Earlier {
                value: reading.state(),
                until: reading
                    .remaining
                    .filter(|_| is_running)
                    .map(|left| now + left),
            }
        });
        self.undo.push(Undo::new(device, earlier));
    }

    pub(super) fn drop_undo_of_step(&mut self, device: usize) {
        self.undo
            .retain(|undo| undo.device != device || !undo.is_of_this_step);
    }

    /// What a model has switched for a prompt is made safe like any other change.
    pub(super) fn note_switched(&mut self, id: &str) {
        let Some(device) = self.routine.devices.by_id(id) else {
            return;
        };
        let mut undo = Undo::new(device, None);
        undo.due = (self.phase == Phase::Ending).then_some(Moment::BOOT);
        self.undo.push(undo);
    }

    /// Notes the value that the run has left `device` at. It is `None` while a change is under way.
    pub(super) fn note_left_at(&mut self, device: &Device, value: Option<Value>) {
        let is_at_rest = value.is_some() && !device.kind.is_output()
            || value == Some(device.value_at(device.safe));
        self.undo
            .retain(|undo| undo.device != device.index || undo.earlier.is_some() || !is_at_rest);
        for undo in self
            .undo
            .iter_mut()
            .filter(|undo| undo.device == device.index)
        {
            undo.left_at = value;
        }
    }

    /// For a step that is left before its timed runs have ended.
    pub(super) fn give_up_what_is_under_way(&mut self) {
        for change in &self.under_way {
            let is_its = |undo: &&mut Undo| undo.device == change.device && undo.is_of_this_step;
            for undo in self
                .undo
                .iter_mut()
                .filter(is_its)
                .filter(|undo| undo.earlier.is_none())
            {
                undo.due = Some(Moment::BOOT);
            }
        }
    }

    /// The present step is over. Its changes are undone now if it `undoes` them, and else they stand.
    pub(super) fn settle_step(&mut self, undoes: bool) {
        for undo in &mut self.undo {
            if std::mem::take(&mut undo.is_of_this_step) && undoes {
                undo.due = Some(Moment::BOOT);
            }
        }
    }

    /// The run is over. Each device goes back to how the run first found it, or is made safe.
    pub(super) fn settle_run(&mut self, ending: &Ending) {
        let mut seen = Vec::new();
        self.undo.retain_mut(|undo| {
            // A routine that is complete leaves on what it has switched on for good.
            let stands = *ending == Ending::Done && undo.earlier.is_none();
            if stands || seen.contains(&undo.device) {
                return false;
            }
            seen.push(undo.device);
            // The gate has made everything safe and takes no more orders. The rest is for the next start.
            undo.due = (*ending != Ending::Stopped(StopCause::Shutdown)).then_some(Moment::BOOT);
            true
        });
    }

    pub(super) fn has_undoing_left(&self) -> bool {
        self.undo.iter().any(|undo| undo.due.is_some())
    }

    /// Undoes one change: the latest first, and all that go safe before any that is put back. Returns false if those
    /// that are left have to wait.
    pub(super) fn undo_next(&mut self, surroundings: &dyn Surroundings, now: Moment) -> bool {
        let is_due = |undo: &Undo| undo.due.is_some_and(|due| due <= now);
        let going_safe = self
            .undo
            .iter()
            .rposition(|undo| is_due(undo) && undo.earlier.is_none());
        let Some(place) = going_safe.or_else(|| self.undo.iter().rposition(is_due)) else {
            self.wake = self
                .undo
                .iter()
                .filter_map(|undo| undo.due)
                .chain(self.wake)
                .min();
            return false;
        };
        let order = self.undo.get(place).and_then(|undo| {
            let device = self.routine.devices.get(undo.device)?;
            undo.order(
                device,
                &surroundings.read(device),
                self.ending.as_ref(),
                now,
            )
        });
        match order {
            Some(order) => {
                self.undoing = Some(place);
                self.actions.push_back(RunAction::Order(order));
            }
            None => drop(self.undo.remove(place)),
        }
        true
    }

    pub(super) fn note_undone(
        &mut self,
        place: usize,
        result: OrderResult,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) {
        let Some(undo) = self.undo.get_mut(place) else {
            return;
        };
        undo.tries += 1;
        match result {
            OrderResult::Refused {
                wait: Some(wait), ..
            } if wait <= LONGEST_REST && undo.tries < MOST_TRIES => {
                undo.due = Some(now + wait);
            }
            OrderResult::Refused { reason, .. } => {
                self.not_undone.push(reason);
                self.undo.remove(place);
            }
            OrderResult::Done(_) => {
                let (undone, devices) = (self.undo.remove(place), self.routine.devices.clone());
                if let Some(device) = devices.get(undone.device) {
                    self.note_left_at(device, surroundings.read(device).value);
                }
            }
        }
    }

    /// Outputs start safe by themselves. This is for what would come back as the run has left it: a number, or an
    /// output with `on_start = "restore"`.
    pub(super) fn orders_after_a_crash(&self) -> Vec<StepOrder> {
        let mut orders: Vec<StepOrder> = Vec::new();
        for undo in &self.undo {
            let Some(device) = self.routine.devices.get(undo.device) else {
                continue;
            };
            let is_restored = device.kind.is_held() && device.on_start == OnStart::Restore;
            let order = match &undo.earlier {
                _ if orders.iter().any(|order| order.device == device.id) => continue,
                Some(Earlier { value, until: None }) if is_restored || is_only_a_value(device) => {
                    undoing(device, value)
                }
                _ if is_restored => making_safe(device),
                _ => continue,
            };
            orders.push(order);
        }
        orders
    }
}
