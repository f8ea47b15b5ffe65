//! One schedule: what it holds, and how it is saved and shown.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::timer::{Now, Timer};
use super::when::{Form, When};
use crate::base::clock::{Moment, Stamp, is_plausible};
use crate::base::duration;
use crate::base::events::CHAT_SERVICES;
use crate::base::text::{json_text, one_line, shorten};
use crate::base::zone::Zone;
use crate::devices::{Devices, Setting};
use crate::policy::{Role, Sender};

/// One part of a device command. It names its device by id, as the config may change.
#[derive(Clone, PartialEq)]
pub struct Step {
    pub device: String,
    /// `None` reads it.
    pub value: Option<String>,
    pub hold: Option<Duration>,
}

#[derive(Clone)]
pub struct Job {
    pub id: i64,
    pub text: String,
    /// What `text` meant when it was agreed to. With none, it is a prompt.
    pub steps: Vec<Step>,
    pub author: Sender,
    /// The chat service that gets every result.
    pub(super) notify: Option<String>,
    pub(super) when: When,
    /// How often it runs while the calendar is not trusted.
    pub(super) fallback: Option<Duration>,
    pub(super) paused: bool,
    pub(super) timer: Timer,
    /// The outcome and the text of the last run.
    pub(super) last: Option<(String, String)>,
    /// The local date of the last run.
    pub(super) day: String,
}

/// For a restore: the backup's schedule, but with the runs that it has had since, so that none of them happens twice.
/// `present` is `None` for one that has run and is gone, as a one-shot is when it has done its work.
pub fn keep_progress(present: Option<&str>, restored: &str) -> String {
    let parse = |saved| serde_json::from_str::<Json>(saved).unwrap_or_default();
    let Some(present) = present else {
        let Ok(mut job) = Job::from_saved(0, restored) else { return restored.into() };
        job.timer.finished = job.when.is_once();
        return job.to_saved();
    };
    let (present, mut job) = (parse(present), parse(restored));
    if !job.is_object() || ["when", "timezone", "text"].iter().any(|key| job[key] != present[key]) {
        return restored.into();
    }
    for key in ["timer", "last", "day"] {
        job[key] = present[key].clone();
    }
    job.to_string()
}

impl Job {
    /// Who a run acts as.
    pub fn sender(&self) -> Sender {
        Sender::new(super::CHANNEL, Some(&self.id.to_string()), self.author.role).to_bot(self.author.bot())
    }

    /// Where a prompt and its result go.
    pub fn audience(&self) -> Sender {
        Sender::new("terminal", None, Role::Owner).to_bot(self.author.bot())
    }

    /// A bot knows only its own schedules, and the main agent all.
    pub(super) fn is_known_to(&self, sender: &Sender) -> bool {
        sender.bot().is_none_or(|bot| self.author.bot() == Some(bot))
    }

    pub(super) fn is_prompt(&self) -> bool {
        self.steps.is_empty()
    }

    pub(super) fn is_active(&self) -> bool {
        !self.paused && !self.timer.finished
    }

    pub(super) fn is_held(&self, now: Now) -> bool {
        self.is_active() && self.when.needs_calendar() && !now.trusted
    }

    pub(super) fn to_saved(&self) -> String {
        let step = |step: &Step| json!([step.device, step.value, step.hold.map(duration::to_json)]);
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
        let step = |step: &Json| Step {
            device: json_text(&step[0]),
            value: step[1].as_str().map(String::from),
            hold: duration::from_json(&step[2]).ok(),
        };
        let age = Stamp::deserialize(&saved["timer"]["stamp"]).map_err(damaged)?.age();
        Ok(Self {
            id,
            text: text("text"),
            steps: saved["steps"].as_array().into_iter().flatten().map(step).collect(),
            author: Sender::deserialize(&saved["author"]).map_err(damaged)?,
            notify: saved["notify"].as_str().map(String::from),
            when: When::parse(&text("when"), &Zone::named(&text("timezone"))?, 0)?,
            fallback: duration::from_json(&saved["fallback_s"]).ok(),
            paused: saved["paused"] == true,
            timer: Timer::from_json(&saved["timer"], Moment::now() - age),
            last: saved["last"][0].as_str().map(|outcome| (outcome.into(), json_text(&saved["last"][1]))),
            day: text("day"),
        })
    }

    /// What it does, in our own words where it is a command.
    pub(super) fn task(&self) -> String {
        let step = |step: &Step| match (&step.value, step.hold) {
            (None, _) => format!("read {}", step.device),
            (Some(value), None) => format!("{} {value}", step.device),
            (Some(value), Some(hold)) => format!("{} {value} for {}", step.device, duration::show(hold)),
        };
        match self.is_prompt() {
            true => format!("ask the agent \"{}\"", one_line(&self.text)),
            false => self.steps.iter().map(step).collect::<Vec<_>>().join(", "),
        }
    }

    /// Where the config as it is now keeps a step from being done as written.
    pub(super) fn warnings(&self, devices: &Devices) -> Vec<String> {
        let warning = |Step { device: id, value, hold }: &Step| {
            let Some(device) = devices.by_id(id) else {
                return Some(format!("{id} is no longer in the config; update or remove the schedule"));
            };
            let is_on = matches!(device.parse_setting(value.as_ref()?), Ok(Setting::Level(1..)));
            let most = device.limits.max_on.filter(|most| is_on && *hold > Some(*most))?;
            Some(format!("{} runs for only {} at a time, by its max_on", device.title(), duration::show(most)))
        };
        self.steps.iter().filter_map(warning).collect()
    }

    pub(super) fn summary(&self) -> String {
        format!("{}: {}", self.when.describe(), self.task())
    }

    /// The next three runs, by the calendar as it stands.
    fn upcoming(&self, now: Now) -> Vec<i64> {
        let is_blind = self.is_held(now) && self.fallback.is_some();
        let slots: Vec<i64> = match (&self.when.form, self.fallback.filter(|_| is_blind)) {
            _ if !self.is_active() => Vec::new(),
            (&Form::Every(span) | &Form::In(span), _) | (_, Some(span)) => {
                let first = (now.unix_ms + self.timer.wait(now).unwrap_or(span).as_millis() as i64 + 500) / 1000;
                (0..3).map(|count| first + count * span.as_secs() as i64).collect()
            }
            (Form::Cron(_), _) if !is_plausible(now.unix()) => Vec::new(),
            _ => {
                let next = |time: &i64| self.timer.next(&self.when, *time);
                std::iter::successors(next(&now.unix()), next).take(3).collect()
            }
        };
        slots.into_iter().take(if self.when.is_once() { 1 } else { 3 }).collect()
    }

    pub(super) fn next_runs(&self, now: Now, most: usize) -> String {
        let show = |&time: &i64| match is_plausible(time) {
            true => self.when.zone.show(time),
            false => format!("in {}", duration::show(Duration::from_secs(time.abs_diff(now.unix())))),
        };
        let runs = self.upcoming(now).iter().take(most).map(show).collect::<Vec<_>>().join(", ");
        match self.state(now) {
            "active" if !runs.is_empty() => runs,
            "held" if runs.is_empty() => "held until the clock is trusted".into(),
            "held" => format!("{runs}, but held until the clock is trusted"),
            "elapsed" => format!("{runs}, by elapsed time until the clock is trusted"),
            "paused" => "none, as it is paused".into(),
            _ => "none".into(),
        }
    }

    fn state(&self, now: Now) -> &'static str {
        match self.fallback {
            _ if self.timer.finished => "finished",
            _ if self.paused => "paused",
            None if self.is_held(now) => "held",
            Some(_) if self.is_held(now) => "elapsed",
            _ => "active",
        }
    }

    fn output(&self) -> String {
        let conversation = self.is_prompt().then(|| format!("the conversation {}, ", self.audience().conversation));
        let chat = self.chat().map(|chat| format!("{}, ", one_line(chat)));
        format!("{}{}open chats and MQTT events", conversation.unwrap_or_default(), chat.unwrap_or_default())
    }

    /// The chat service that it was told to notify, else the conversation on one in which it was made.
    pub(super) fn chat(&self) -> Option<&str> {
        let is_from_chat = self.author.channel().split('.').next().is_some_and(|name| CHAT_SERVICES.contains(&name));
        self.notify.as_deref().or(is_from_chat.then_some(&self.author.conversation))
    }

    pub(super) fn entry(&self, now: Now) -> String {
        let last = self.last.as_ref().map(|(outcome, text)| format!("{outcome}: {}", one_line(&shorten(text, 200))));
        format!(
            "[{}] {}\n    next: {}\n    last: {}\n    by {}; results go to {}",
            self.id,
            self.summary(),
            self.next_runs(now, 1),
            last.as_deref().unwrap_or("never run"),
            one_line(&self.author.conversation),
            self.output()
        )
    }

    pub(super) fn to_json(&self, now: Now) -> Json {
        json!({
            "id": self.id, "when": self.when.text, "timezone": self.when.zone.name(), "text": self.text,
            "kind": if self.is_prompt() { "prompt" } else { "command" }, "state": self.state(now),
            "elapsed": self.fallback.is_some(), "author": self.author.conversation, "output": self.output(),
            "bot": self.author.bot(),
            "next": self.upcoming(now).into_iter().map(|time| self.when.zone.iso(time)).collect::<Json>(),
            "last": self.last.as_ref().map(|(outcome, text)| json!({"outcome": outcome, "text": text})),
        })
    }
}
