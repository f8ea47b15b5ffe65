//! One schedule: what it holds, and how it is saved.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::ScheduleError;
use super::timer::{Clocks, Timer};
use super::timing::Timing;
use crate::base::clock::{Moment, Timestamp};
use crate::base::duration;
use crate::base::text::json_text;
use crate::base::zone::Zone;
use crate::events::CHAT_SERVICES;
use crate::policy::{Role, Sender};

/// One part of a device command. It names its device by id, as the config may change.
#[derive(Clone, PartialEq)]
pub struct ScheduleStep {
    pub device: String,
    /// `None` reads it.
    pub value: Option<String>,
    pub hold: Option<Duration>,
}

#[derive(Clone)]
pub struct Schedule {
    pub id: i64,
    pub text: String,
    /// What `text` meant when it was agreed to. With none, it is a prompt.
    pub steps: Vec<ScheduleStep>,
    pub author: Sender,
    /// The chat service that gets every result.
    pub(super) notify: Option<String>,
    pub when: Timing,
    /// How often it runs while the calendar is not trusted.
    pub fallback: Option<Duration>,
    pub(super) paused: bool,
    pub(super) timer: Timer,
    /// The outcome and the text of the last run.
    pub last: Option<(String, String)>,
    /// The local date of the last run.
    pub(super) day: String,
}

/// For a restore: the backup's schedule, but with the runs that it has had since, so that none of them happens twice.
/// `present` is `None` for one that is gone, as a one-shot is when it has done its work.
pub fn keep_progress(present: Option<&str>, has_run: bool, restored: &str) -> String {
    let parse = |saved| serde_json::from_str::<Json>(saved).unwrap_or_default();
    let (present, mut schedule) = (parse(present.unwrap_or_default()), parse(restored));
    if schedule.is_object()
        && ["when", "timezone"]
            .iter()
            .all(|key| schedule[key] == present[key])
    {
        for key in ["timer", "last", "day"] {
            schedule[key] = present[key].clone();
        }
        return schedule.to_string();
    }
    // It is not known when it last ran, so it starts from now.
    let Some(mut schedule) = Schedule::from_saved(0, restored).ok().filter(|_| has_run) else {
        return restored.into();
    };
    schedule.timer.arm(&schedule.when, super::now(false));
    schedule.timer.finished = schedule.when.is_once();
    schedule.to_saved()
}

/// The schedule `id`, if `sender` may change it.
pub(super) fn editable<'a>(
    schedules: &'a [Schedule],
    id: i64,
    sender: &Sender,
) -> Result<&'a Schedule, ScheduleError> {
    let schedule = schedules
        .iter()
        .find(|schedule| schedule.id == id && schedule.is_known_to(sender))
        .ok_or(ScheduleError::NotFound(id))?;
    // A schedule runs with its author's role, so the same name with a lesser role is not its author.
    if sender.role != Role::Owner && schedule.author != *sender {
        return Err(ScheduleError::NotAuthor(id));
    }
    Ok(schedule)
}

impl Schedule {
    /// Who a run acts as.
    pub fn sender(&self) -> Sender {
        Sender::new(super::CHANNEL, Some(&self.id.to_string()), self.author.role)
            .to_bot(self.author.bot())
    }

    /// Where a prompt and its result go.
    pub fn audience(&self) -> Sender {
        Sender::new("terminal", None, Role::Owner).to_bot(self.author.bot())
    }

    /// A bot knows only its own schedules, and the main agent all.
    pub(super) fn is_known_to(&self, sender: &Sender) -> bool {
        sender
            .bot()
            .is_none_or(|bot| self.author.bot() == Some(bot))
    }

    pub fn is_prompt(&self) -> bool {
        self.steps.is_empty()
    }

    pub(super) fn is_active(&self) -> bool {
        !self.paused && !self.timer.finished
    }

    pub(super) fn is_held(&self, now: Clocks) -> bool {
        self.is_active() && self.when.needs_calendar() && !now.trusted
    }

    /// The chat service that it was told to notify, else the conversation on one in which it was made.
    pub fn chat(&self) -> Option<&str> {
        let is_from_chat = self
            .author
            .channel()
            .split('.')
            .next()
            .is_some_and(|name| CHAT_SERVICES.contains(&name));
        self.notify
            .as_deref()
            .or(is_from_chat.then_some(&self.author.conversation))
    }

    pub(super) fn to_saved(&self) -> String {
        let step = |step: &ScheduleStep| {
            json!([step.device, step.value, step.hold.map(duration::to_json)])
        };
        let saved = json!({
            "when": self.when.text, "timezone": self.when.zone.name(), "text": self.text, "author": self.author,
            "steps": self.steps.iter().map(step).collect::<Json>(), "fallback_s": self.fallback.map(duration::to_json),
            "paused": self.paused, "timer": self.timer.to_json(Moment::now()), "last": self.last, "day": self.day,
            "notify": self.notify,
        });
        saved.to_string()
    }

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
            paused: saved["paused"] == true,
            timer: Timer::from_json(&saved["timer"], Moment::now() - age),
            last: saved["last"][0]
                .as_str()
                .map(|outcome| (outcome.into(), json_text(&saved["last"][1]))),
            day: text("day"),
        })
    }
}
