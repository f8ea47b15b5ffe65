//! What still has to be done after a slot was missed. A missed "on" can wait for its next slot, but a missed "off"
//! would leave the pump running until then.

use std::time::Duration;

use super::schedule::Schedule;
use super::timer::Due;
use crate::devices::Devices;
use crate::events::ScheduleStep;

/// The steps of `job` that make an output safe and still matter, `age` after its latest slot. `batch` is all that has
/// fallen due at the same look.
pub fn steps_to_make_up(
    schedule: &Schedule,
    age: Duration,
    batch: &[(Schedule, Due)],
    devices: &Devices,
) -> Vec<ScheduleStep> {
    // A later schedule has switched the output on since, and that run is not over.
    let is_superseded = |step: &ScheduleStep| {
        batch
            .iter()
            .filter(|(_, due)| due.age < age)
            .any(|(later, due)| {
                later.steps.iter().any(|other| {
                    let still_stands = other.hold.is_none_or(|hold| hold > due.age);
                    other.device == step.device
                        && makes_safe(other, devices) == Some(false)
                        && still_stands
                })
            })
    };
    let what_is_left = |step: &ScheduleStep| match step.hold {
        Some(hold) if hold <= age => None,
        hold => Some(ScheduleStep {
            hold: hold.map(|hold| hold - age),
            ..step.clone()
        }),
    };
    let safe = schedule
        .steps
        .iter()
        .filter(|step| makes_safe(step, devices) == Some(true));
    safe.filter(|step| !is_superseded(step))
        .filter_map(what_is_left)
        .collect()
}

/// Whether it is a device command, and each of its steps is for a safe state.
pub fn only_makes_safe(schedule: &Schedule, devices: &Devices) -> bool {
    !schedule.steps.is_empty()
        && schedule
            .steps
            .iter()
            .all(|step| makes_safe(step, devices) == Some(true))
}

/// Whether the step is for its output's safe state. `None` if it sets no level, as a reading or a press does not.
fn makes_safe(step: &ScheduleStep, devices: &Devices) -> Option<bool> {
    let device = devices
        .by_id(&step.device)
        .filter(|device| !device.kind.is_momentary())?;
    let setting = device.parse_setting(step.value.as_ref()?).ok()?;
    Some(device.is_safe_setting(setting))
}
