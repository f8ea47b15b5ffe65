//! What a run owes: making safe what it has left on, and putting back what a scene has changed.

use std::time::Duration;

use super::{OrderResult, Phase, Run, RunAction, StepOrder, Surroundings};
use crate::base::clock::Moment;
use crate::base::duration;
use crate::base::text::json_text;
use crate::devices::{Device, OnStart, Reading, Setting, ShownValue, Value, part_of_day};
use crate::events::{Ending, StepFailure, StopCause};

/// An output that has to rest first, as with `min_off`, is put back when it may, unless that takes longer than this.
const LONGEST_REST: Duration = Duration::from_secs(3600);
const MOST_TRIES: u8 = 3;

/// One device that the run has changed.
pub struct Undo {
    device: usize,
    /// For a scene, what it goes back to. Without one, it is made safe.
    earlier: Option<Earlier>,
    /// The value that the run has left it at, unless that is still changing.
    left_at: Option<Value>,
    /// For a scene on a climate with two setpoints: whether it began at night, and the setpoint that was in force.
    began: Option<(bool, Option<f64>)>,
    is_of_this_step: bool,
    /// It is to be undone from this moment on.
    due: Option<Moment>,
    tries: u8,
}

/// How a device stood before a scene.
enum Earlier {
    At(String),
    /// At this value, in a run that would have ended then.
    Running(String, Moment),
    /// In a ramp that would have come to this value then.
    Ramping(f64, Moment),
}

impl Earlier {
    fn of(device: &Device, reading: &Reading, now: Moment) -> Self {
        let details = reading.details.as_deref();
        let is_running =
            device.kind.is_output() && reading.value != Some(device.value_at(device.safe));
        match (
            details.and_then(|details| details.target.as_ref()),
            reading.remaining,
        ) {
            // What was left of a metered dose is not given.
            _ if details.is_some_and(|details| details.to_go.is_some()) => {
                Self::Running(reading.state(), now)
            }
            (Some(ShownValue::Percent(to) | ShownValue::Measured(to, _)), Some(left)) => {
                Self::Ramping(*to, now + left)
            }
            (_, Some(left)) if is_running => Self::Running(reading.state(), now + left),
            _ => Self::At(reading.state()),
        }
    }

    /// The order that goes back to it. `None` for a run that would be over by now.
    fn order(&self, device: &Device, now: Moment) -> Option<StepOrder> {
        match self {
            Self::At(value) => Some(undoing(device, value)),
            Self::Running(value, end) => (*end > now).then(|| StepOrder {
                length: Some(end.since(now)),
                ..undoing(device, value)
            }),
            Self::Ramping(to, end) => Some(match end.since(now).as_secs() {
                0 => undoing(device, &to.to_string()),
                left => undoing(
                    device,
                    &format!("{to} over {}", duration::show(Duration::from_secs(left))),
                ),
            }),
        }
    }
}

impl Undo {
    fn new(device: &Device, earlier: Option<Earlier>) -> Self {
        Self {
            device: device.index,
            earlier,
            left_at: None,
            began: None,
            is_of_this_step: true,
            due: None,
            tries: 0,
        }
    }

    /// For a climate with two setpoints, the order that puts back the one that a scene has changed, at any time of day.
    fn order_by_name(&self, device: &Device) -> Option<StepOrder> {
        Some(match self.began? {
            (night, Some(setpoint)) => {
                undoing(device, &format!("{} {setpoint}", part_of_day(night)))
            }
            (_, None) => making_safe(device)?,
        })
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
        let earlier = self.earlier.as_ref().filter(|_| may_come_on);
        let Some(order) = earlier.and_then(|earlier| earlier.order(device, now)) else {
            return halting(device, reading);
        };
        if self
            .began
            .is_some_and(|(night, _)| night != is_night(reading))
        {
            let is_switched_off =
                reading.value == Some(Value::Off) && self.left_at != reading.value;
            return self
                .order_by_name(device)
                .filter(|_| !is_switched_off && reading.guarding.held.is_none());
        }
        // What a person, a rule or a guard has done to it since is left alone.
        let is_ours = self.left_at.is_none() || self.left_at == reading.value;
        let is_there =
            reading.state() == order.value && order.length.is_none() && reading.remaining.is_none();
        (is_ours && !is_there && reading.guarding.held.is_none()).then_some(order)
    }
}

fn is_night(climate: &Reading) -> bool {
    climate.details.as_ref().is_some_and(|it| it.is_night)
}

/// Whether setting it moves nothing by itself, as with a number or a mode.
fn is_only_a_value(device: &Device) -> bool {
    device.safe_setting().is_none()
}

/// Whether a device that has settled at `value` has nothing to make safe.
fn is_at_rest(device: &Device, value: Option<Value>) -> bool {
    match device.safe_setting() {
        Some(Setting::Level(safe)) => value == Some(device.value_at(safe)),
        Some(Setting::To(safe)) => value == Some(safe),
        _ => value.is_some(),
    }
}

fn undoing(device: &Device, value: &str) -> StepOrder {
    StepOrder {
        device: device.id.clone(),
        value: value.into(),
        is_undoing: true,
        ..StepOrder::default()
    }
}

fn making_safe(device: &Device) -> Option<StepOrder> {
    Some(undoing(
        device,
        &json_text(&device.setting_to_json(device.safe_setting()?)),
    ))
}

/// The order that makes a device safe, or stops a number's ramp where it is. `None` if the device is at rest.
pub fn halting(device: &Device, reading: &Reading) -> Option<StepOrder> {
    let will_change = reading.remaining.is_some() && reading.guarding.held.is_none();
    if device.kind.is_momentary() || is_at_rest(device, reading.value) && !will_change {
        return None;
    }
    making_safe(device).or_else(|| Some(undoing(device, &reading.state())))
}

impl Run {
    /// Notes that the step is about to change `device`. For a scene, `before` is how that stands now.
    pub(super) fn prepare_undo(&mut self, device: &Device, before: Option<&Reading>, now: Moment) {
        let earlier = before.map(|reading| Earlier::of(device, reading, now));
        let began = before
            .filter(|_| device.night().is_some())
            .map(|reading| (is_night(reading), reading.value.and_then(Value::number)));
        self.undo.push(Undo {
            began,
            ..Undo::new(device, earlier)
        });
    }

    /// Ends the run if something has switched off an output that it had on, while a later change may depend on that, as
    /// a pump does on its valve. Returns whether it has.
    pub(super) fn follow_lasting_outputs(&mut self, surroundings: &dyn Surroundings) -> bool {
        let devices = self.routine.devices.clone();
        let standing = self
            .undo
            .iter()
            .filter(|undo| undo.earlier.is_none() && undo.due.is_none())
            .filter_map(|undo| Some((undo, devices.get(undo.device)?)))
            .filter(|(_, device)| !is_only_a_value(device));
        let is_lost = |(undo, device): &(&Undo, &Device)| {
            device.kind.is_held()
                && undo.left_at.is_some()
                && is_at_rest(device, surroundings.read(device).value)
        };
        let mut from_the_lost = standing.skip_while(|it| !is_lost(it));
        let lost = from_the_lost
            .next()
            .filter(|(lost, _)| from_the_lost.any(|(later, _)| later.device != lost.device));
        let Some((_, device)) = lost.filter(|_| self.ending.is_none()) else {
            return false;
        };
        self.end(Ending::Failed(StepFailure::CutShort(device.id.clone())));
        true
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
        let is_at_rest = is_at_rest(device, value);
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

    /// Outputs and covers start at rest by themselves. This is for what would come back as the run has left it: a
    /// number, a mode, a climate, or an output with `on_start = "restore"`.
    pub(super) fn orders_after_a_crash(&self) -> Vec<StepOrder> {
        let mut orders: Vec<StepOrder> = Vec::new();
        for undo in &self.undo {
            let Some(device) = self.routine.devices.get(undo.device) else {
                continue;
            };
            let is_kept = match device.safe_setting() {
                Some(Setting::Level(_)) => {
                    device.kind.is_held() && device.on_start == OnStart::Restore
                }
                safe => safe != Some(Setting::Stop),
            };
            if is_kept && orders.iter().all(|order| order.device != device.id) {
                orders.extend(match &undo.earlier {
                    _ if undo.began.is_some() => undo.order_by_name(device),
                    Some(Earlier::At(value)) => Some(undoing(device, value)),
                    Some(Earlier::Ramping(to, _)) => Some(undoing(device, &to.to_string())),
                    _ => making_safe(device),
                });
            }
        }
        orders
    }
}
