//! A step that changes devices: ordering its changes, and waiting until each has ended.

use std::time::Duration;

use super::{OrderResult, Phase, Run, RunAction, Sequel, StepOrder, Surroundings};
use crate::automation::routines::routine::Change;
use crate::automation::routines::scale::scale_quantity;
use crate::base::clock::Moment;
use crate::base::text::json_text;
use crate::devices::{Device, Reading, Refusal, Setting};
use crate::events::{StepFailure, StepNews};

/// The gate's clock and ours are read a little apart, so a run that ends this near to its time has not been cut short.
const SLACK: Duration = Duration::from_millis(250);
/// The least wait for something that is still under way, so that waiting for it never spins.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// What tells that a change has ended.
#[derive(Clone, Copy, PartialEq)]
enum Course {
    /// It lasts until further notice, so the step does not wait for it.
    Lasting,
    /// "Off for a time". It ends by the clock alone.
    Rest,
    /// A timed run, which should not end before its time.
    Timed,
    /// A press, a dose, a ramp or a cover's travel. It has ended when the device has nothing more to do.
    Finite,
}

/// One change of the present step.
pub struct UnderWay {
    pub device: usize,
    order: StepOrder,
    course: Course,
    /// When the time that was granted is up.
    ends: Option<Moment>,
}

fn is_quantity(device: &Device, setting: Setting) -> bool {
    device.kind.is_output() && !matches!(setting, Setting::Level(_) | Setting::Press)
}

fn course_of(change: &Change, device: &Device) -> Course {
    let is_level = device.kind.is_output()
        && !device.kind.is_momentary()
        && !is_quantity(device, change.setting);
    match change.length {
        Some(_) if change.setting == Setting::Level(0) && device.safe == 0 => Course::Rest,
        Some(_) if is_level => Course::Timed,
        None if is_level && change.over.is_none() => Course::Lasting,
        _ => Course::Finite,
    }
}

/// Whether a guard stands against the output now, which is then what has ended its dose.
fn is_stopped_by_a_guard(reading: &Reading) -> bool {
    let blocked = reading.guarding.blocked.as_deref();
    reading.guarding.tripped
        || matches!(
            blocked,
            Some(Refusal::OnlyWhile { .. } | Refusal::Ruled { .. })
        )
}

impl Run {
    /// `scene` is given for a scene, and holds its length.
    pub(super) fn start_changes(
        &mut self,
        changes: &[Change],
        scene: Option<Option<Duration>>,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) {
        let devices = self.routine.devices.clone();
        let mut planned = Vec::new();
        for change in changes {
            let Some(device) = devices.get(change.device) else {
                continue;
            };
            let (reading, course) = (surroundings.read(device), course_of(change, device));
            if reading.guarding.held.is_some() && change.setting != Setting::Level(device.safe) {
                return self.meet_a_hold(device, course);
            }
            if scene.is_some() && reading.value.is_none() {
                return self.fail(StepFailure::Lost(device.id.clone()));
            }
            let mut order = StepOrder {
                device: device.id.clone(),
                value: json_text(&device.setting_to_json(change.setting)),
                length: change.length,
                over: change.over,
                is_undoing: false,
            };
            let is_scaled = course == Course::Timed || is_quantity(device, change.setting);
            if is_scaled && self.scale == 0.0 {
                return self.leave_step(false, Sequel::Step(self.at + 1));
            }
            if course == Course::Timed {
                // A run of no length would be refused.
                order.length = order
                    .length
                    .map(|length| length.mul_f64(self.scale).max(SHORTEST_WAIT));
            } else if is_scaled {
                order.value = scale_quantity(&order.value, self.scale);
            }
            planned.push((
                device,
                reading,
                UnderWay {
                    device: device.index,
                    order,
                    course,
                    ends: None,
                },
            ));
        }
        for (device, reading, change) in planned {
            if change.course != Course::Rest {
                self.prepare_undo(device, scene.map(|_| &reading), now);
            }
            self.to_order.push_back(change);
        }
        self.enter(Phase::Working, scene.flatten().map(|length| now + length));
        self.actions.push_back(RunAction::Progress);
    }

    /// A zone that is on hold is left out. But a valve that was to stay open may be what a later pump needs.
    fn meet_a_hold(&mut self, device: &Device, course: Course) {
        if course == Course::Lasting {
            return self.fail(StepFailure::Held(device.id.clone()));
        }
        self.tell(StepNews::Skipped(device.id.clone()));
        self.leave_step(true, Sequel::Step(self.at + 1));
    }

    pub(super) fn note_ordered(
        &mut self,
        result: OrderResult,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) {
        let Some(mut change) = self.to_order.pop_front() else {
            return;
        };
        let devices = self.routine.devices.clone();
        let Some(device) = devices.get(change.device) else {
            return;
        };
        match result {
            OrderResult::Refused { reason, .. } => {
                // These were never changed, so they are not ours to undo.
                self.drop_undo_of_step(change.device);
                while let Some(unordered) = self.to_order.pop_front() {
                    self.drop_undo_of_step(unordered.device);
                }
                self.fail(StepFailure::Reported(reason));
            }
            OrderResult::Done(_) if change.course == Course::Lasting => {
                self.note_left_at(device, surroundings.read(device).value);
            }
            OrderResult::Done(granted) => {
                let length = match change.course {
                    Course::Rest => change.order.length,
                    // The wait for a board's confirmation has used some of the time.
                    _ => granted.min(surroundings.read(device).remaining).or(granted),
                };
                change.ends = length.map(|length| now + length);
                self.note_left_at(device, None);
                self.under_way.push(change);
            }
        }
    }

    /// Orders the next change, or looks at those that are under way. Returns false while they go on.
    pub(super) fn follow_changes(&mut self, surroundings: &dyn Surroundings, now: Moment) -> bool {
        if let Some(change) = self.to_order.front() {
            self.actions
                .push_back(RunAction::Order(change.order.clone()));
            return true;
        }
        let devices = self.routine.devices.clone();
        for change in std::mem::take(&mut self.under_way) {
            let Some(device) = devices.get(change.device) else {
                continue;
            };
            let reading = surroundings.read(device);
            if let Some(at) = change.next_look(&reading, now) {
                self.wake_by(at);
                self.under_way.push(change);
            } else if !change.is_cut_short(device, &reading, now) {
                self.note_left_at(device, reading.value);
            } else {
                match reading.value {
                    None => self.fail(StepFailure::Lost(device.id.clone())),
                    _ if reading.guarding.held.is_some() => self.meet_a_hold(device, change.course),
                    _ => self.fail(StepFailure::CutShort(device.id.clone())),
                }
                return true;
            }
        }
        let has_ended = self.under_way.is_empty() && self.is_time_up(now);
        if has_ended {
            self.complete();
        }
        has_ended
    }
}

impl UnderWay {
    /// When to look at it again. `None` if it has ended.
    fn next_look(&self, reading: &Reading, now: Moment) -> Option<Moment> {
        let own_end = reading.remaining.map(|left| now + left.max(SHORTEST_WAIT));
        match self.course {
            Course::Lasting => None,
            Course::Rest => self.ends.filter(|ends| *ends > now),
            // Someone may have made the run longer, or endless. The step still ends when it was going to.
            Course::Timed => {
                let latest = self.ends? + SLACK;
                let is_on = reading.value.is_some_and(|value| value.level() > 0);
                (now < latest && (is_on || own_end.is_some()))
                    .then(|| own_end.map_or(latest, |end| end.min(latest)))
            }
            Course::Finite => own_end,
        }
    }

    /// For one that has ended.
    fn is_cut_short(&self, device: &Device, reading: &Reading, now: Moment) -> bool {
        match self.course {
            Course::Lasting | Course::Rest => false,
            Course::Timed => self.ends.is_some_and(|ends| now + SLACK < ends),
            // A pulse's feedback may be unknown, or change late.
            Course::Finite if device.kind.is_momentary() => false,
            Course::Finite => {
                let aims_at_rest = device.parse_setting(&self.order.value).ok()
                    == Some(Setting::Level(device.safe));
                let is_at_rest =
                    !aims_at_rest && reading.value == Some(device.value_at(device.safe));
                let was_stopped = is_stopped_by_a_guard(reading) || reading.guarding.held.is_some();
                reading.value.is_none() || is_at_rest && was_stopped
            }
        }
    }
}
