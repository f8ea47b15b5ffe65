//! A step that changes devices: ordering its changes, and waiting until each has ended.

use std::time::Duration;

use super::{OrderResult, Phase, Run, RunAction, Sequel, StepOrder, Surroundings};
use crate::automation::routines::routine::Change;
use crate::base::clock::Moment;
use crate::base::text::json_text;
use crate::devices::{Device, Reading, Refusal, Setting, Value, tidy};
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
    /// A timed run, or a dose by a known flow. It should not end before its time.
    Timed,
    /// A dose that a meter ends.
    Metered,
    Press,
    /// A ramp or a cover's travel, to this value.
    Towards(Value),
}

/// One change of the present step.
pub struct UnderWay {
    pub device: usize,
    order: StepOrder,
    course: Course,
    /// When the time that was granted is up. For a metered dose, that is when `max_on` would end it.
    ends: Option<Moment>,
}

impl Course {
    fn of(change: &Change, device: &Device) -> Self {
        match (change.setting, change.length) {
            _ if device.kind.is_momentary() => Self::Press,
            (setting, Some(_)) if device.is_safe_setting(setting) && device.safe == 0 => Self::Rest,
            (_, Some(_)) => Self::Timed,
            (Setting::Dose(_), _) => Self::Metered,
            (Setting::Ramp { to, .. }, _) => Self::Towards(Value::Number(to)),
            (Setting::To(position), _) if device.is_safe_setting(Setting::Stop) => {
                Self::Towards(position)
            }
            _ => Self::Lasting,
        }
    }
}

/// Whether a guard stands against the output now, which is then what has ended its dose.
fn is_stopped_by_a_guard(reading: &Reading) -> bool {
    let blocked = reading.guarding.blocked.as_deref();
    reading.guarding.tripped
        || matches!(
            blocked,
            Some(Refusal::OnlyWhile { .. } | Refusal::Ruled { .. } | Refusal::InputUnknown(_))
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
            let (reading, course) = (surroundings.read(device), Course::of(change, device));
            if reading.guarding.held.is_some() && !device.is_safe_setting(change.setting) {
                return self.meet_a_hold(device, course);
            }
            if scene.is_some() && reading.value.is_none() {
                return self.fail(StepFailure::Lost(device.id.clone()));
            }
            let (mut setting, mut length) = (change.setting, change.length);
            match &mut setting {
                _ if self.scale == 0.0 && matches!(course, Course::Timed | Course::Metered) => {
                    return self.leave_step(false, Sequel::Step(self.at + 1));
                }
                Setting::Dose(amount) => *amount = tidy(*amount * self.scale),
                // A run of no length would be refused.
                _ if course == Course::Timed => {
                    length = length.map(|it| it.mul_f64(self.scale).max(SHORTEST_WAIT))
                }
                _ => {}
            }
            let order = StepOrder {
                device: device.id.clone(),
                value: json_text(&device.setting_to_json(setting)),
                length,
                is_undoing: false,
            };
            planned.push((
                device,
                reading,
                course != Course::Rest && (scene.is_some() || !device.is_safe_setting(setting)),
                UnderWay {
                    device: device.index,
                    order,
                    course,
                    ends: None,
                },
            ));
        }
        for (device, reading, needs_undoing, change) in planned {
            if needs_undoing {
                self.prepare_undo(device, scene.map(|_| &reading), now);
            }
            self.to_order.push_back(change);
        }
        self.enter(Phase::Working, scene.flatten().map(|length| now + length));
        self.actions.push_back(RunAction::Progress);
    }

    /// A zone that is on hold is left out. But a valve that was to stay open may be what a later pump needs.
    fn meet_a_hold(&mut self, device: &Device, course: Course) {
        if matches!(course, Course::Lasting | Course::Towards(_)) {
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
                if change.course == Course::Metered && granted.is_some() {
                    change.course = Course::Timed;
                }
                let length = match change.course {
                    Course::Rest => change.order.length,
                    Course::Metered => surroundings.read(device).remaining,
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
            if change.goes_on(&reading, now) {
                if let Some(at) = change.next_look(&reading, now) {
                    self.wake_by(at);
                }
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
    /// Someone may have made a timed run longer, or endless. The step still ends when it was going to.
    fn latest_end(&self) -> Option<Moment> {
        self.ends.map(|ends| {
            if self.course == Course::Timed {
                ends + SLACK
            } else {
                ends
            }
        })
    }

    fn goes_on(&self, reading: &Reading, now: Moment) -> bool {
        let has_time = self.latest_end().is_some_and(|end| end > now);
        let details = reading.details.as_deref();
        match self.course {
            Course::Lasting => false,
            Course::Rest => has_time,
            Course::Timed => {
                has_time
                    && (reading.remaining.is_some()
                        || reading.value.is_some_and(|value| value.level() > 0))
            }
            Course::Metered => details.is_some_and(|details| details.to_go.is_some()),
            Course::Press => reading.remaining.is_some(),
            Course::Towards(_) => details.is_some_and(|details| details.target.is_some()),
        }
    }

    /// When to look at it again, if no change of its device comes first.
    fn next_look(&self, reading: &Reading, now: Moment) -> Option<Moment> {
        let own_end = reading.remaining.map(|left| now + left.max(SHORTEST_WAIT));
        own_end
            .into_iter()
            .chain(self.latest_end().filter(|end| *end > now))
            .min()
    }

    /// For one that has ended.
    fn is_cut_short(&self, device: &Device, reading: &Reading, now: Moment) -> bool {
        match self.course {
            // A pulse's feedback may be unknown, or change late.
            Course::Lasting | Course::Rest | Course::Press => false,
            Course::Timed => self.ends.is_some_and(|ends| now + SLACK < ends),
            Course::Metered => {
                self.ends.is_some_and(|ends| now + SLACK >= ends)
                    || reading.value.is_none()
                    || reading.guarding.held.is_some()
                    || is_stopped_by_a_guard(reading)
            }
            // A level and a cover come to the very value. A number is rounded to its step, and a climate may show its
            // setpoint for the night.
            Course::Towards(target)
                if device.kind.is_output() || device.is_safe_setting(Setting::Stop) =>
            {
                reading
                    .value
                    .is_none_or(|value| value.level() != target.level())
            }
            Course::Towards(_) => reading.value.and_then(Value::number).is_none(),
        }
    }
}
