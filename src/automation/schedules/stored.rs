//! A schedule as the database has it: one JSON object. Earlier releases wrote the same keys, so they may not change.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::pause::Pause;
use super::schedule::{LastRun, Schedule};
use super::timer::Timer;
use super::timing::Timing;
use crate::base::clock::{Moment, Timestamp, unix_time};
use crate::base::duration;
use crate::base::text::json_text;
use crate::base::zone::Zone;
use crate::devices::Devices;
use crate::events::ScheduleStep;
use crate::policy::Sender;
use crate::store::{RunStatus, ScheduleStore};

/// For a restore: gives the backup's record of a schedule, but with the runs that it has had since, so that none of
/// them happens twice. `present` is its record now. That is `None` if it is gone, as a one-shot is when it has done its
/// work.
pub fn keep_progress(present: Option<&str>, has_run: bool, restored: &str) -> String {
    let parse = |saved| serde_json::from_str::<Json>(saved).unwrap_or_default();
    let present = parse(present.unwrap_or_default());
    let mut schedule = parse(restored);
    if schedule.is_object()
        && ["when", "timezone"]
            .iter()
            .all(|key| schedule[key] == present[key])
    {
        for key in ["timer", "last", "day"] {
            schedule[key] = present[key].clone();
        }
        // A skip whose time has passed would otherwise take the next run of an interval.
        if schedule["skipped"]
            .as_i64()
            .is_some_and(|slot| slot < unix_time())
        {
            schedule["skipped"] = Json::Null;
        }
        return schedule.to_string();
    }
    // It is not known when it last ran, so it starts from now.
    let Some(mut schedule) = Schedule::from_saved(0, restored).ok().filter(|_| has_run) else {
        return restored.into();
    };
    schedule.timer.arm(&schedule.when, super::now(false));
    schedule.timer.finished = schedule.when.is_once();
    schedule.skipped = schedule.skipped.filter(|slot| *slot >= unix_time());
    schedule.to_saved()
}

/// The ids of the stored schedules with a step for the device `id` that cannot be done with `devices`: the device is
/// gone, or no longer takes the step's value.
pub fn unfit_for(store: &ScheduleStore, devices: &Devices, id: &str) -> Vec<i64> {
    let is_unfit = |step: &ScheduleStep| {
        step.device == id
            && devices.by_id(id).is_none_or(|device| {
                let value = step.value.as_ref();
                value.is_some_and(|value| device.parse_setting(value).is_err())
            })
    };
    let mut unfit = Vec::new();
    for (id, saved) in store.all().unwrap_or_default() {
        if Schedule::from_saved(id, &saved)
            .is_ok_and(|schedule| !schedule.timer.finished && schedule.steps.iter().any(is_unfit))
        {
            unfit.push(id);
        }
    }
    unfit
}

impl Schedule {
    pub(super) fn to_saved(&self) -> String {
        let step = |step: &ScheduleStep| {
            json!([step.device, step.value, step.hold.map(duration::to_json)])
        };
        let last = self
            .last
            .as_ref()
            .map(|last| json!([last.status.name(), last.text]));
        let saved = json!({
            "when": self.when.text,
            "timezone": self.when.zone.name(),
            "text": self.text,
            "author": self.author,
            "steps": self.steps.iter().map(step).collect::<Json>(),
            "fallback_s": self.fallback.map(duration::to_json),
            "paused": self.pause.is_some(),
            "pause": self.pause.map(Pause::to_saved),
            "skipped": self.skipped,
            "timer": self.timer.to_json(Moment::now()),
            "last": last,
            "day": self.day,
            "notify": self.notify,
        });
        saved.to_string()
    }

    /// The error says what is wrong with the record.
    pub(super) fn from_saved(id: i64, saved: &str) -> Result<Self, String> {
        let damaged = |_| "its record is damaged".to_string();
        let saved: Json = serde_json::from_str(saved).map_err(damaged)?;
        let text = |key: &str| json_text(&saved[key]);
        let step = |step: &Json| ScheduleStep {
            device: json_text(&step[0]),
            value: step[1].as_str().map(String::from),
            hold: duration::from_json(&step[2]).ok(),
        };
        let age = Timestamp::deserialize(&saved["timer"]["stamp"])
            .map_err(damaged)?
            .age();
        Ok(Self {
            id,
            text: text("text"),
            steps: saved["steps"]
                .as_array()
                .into_iter()
                .flatten()
                .map(step)
                .collect(),
            author: Sender::deserialize(&saved["author"]).map_err(damaged)?,
            notify: saved["notify"].as_str().map(String::from),
            when: Timing::parse(&text("when"), &Zone::named(&text("timezone"))?, 0)?,
            fallback: duration::from_json(&saved["fallback_s"]).ok(),
            pause: (saved["paused"] == true).then(|| Pause::from_saved(&saved["pause"])),
            skipped: saved["skipped"].as_i64(),
            timer: Timer::from_json(&saved["timer"], Moment::now() - age),
            last: last_run(&saved["last"]),
            day: text("day"),
        })
    }
}

/// `saved` is the status's name and the text, or null.
fn last_run(saved: &Json) -> Option<LastRun> {
    use RunStatus::{Cancelled, Done, Failed, Skipped};
    let name = saved[0].as_str()?;
    Some(LastRun {
        status: [Done, Failed, Cancelled, Skipped]
            .into_iter()
            .find(|status| status.name() == name)?,
        text: json_text(&saved[1]),
    })
}
