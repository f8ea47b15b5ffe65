//! A schedule in words and as JSON.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::timer::Now;
use super::when::Form;
use super::{Job, Step};
use crate::base::clock::is_plausible;
use crate::base::duration;
use crate::base::text::{one_line, shorten};
use crate::devices::{Devices, Setting};

impl Job {
    /// What it does, in our own words where it is a command.
    pub(super) fn task(&self) -> String {
        let step = |step: &Step| match (&step.value, step.hold) {
            (None, _) => format!("read {}", step.device),
            (Some(value), None) => format!("{} {value}", step.device),
            (Some(value), Some(hold)) => {
                format!("{} {value} for {}", step.device, duration::show(hold))
            }
        };
        match self.is_prompt() {
            true => format!("ask the agent \"{}\"", one_line(&self.text)),
            false => self.steps.iter().map(step).collect::<Vec<_>>().join(", "),
        }
    }

    /// Where the config as it is now keeps a step from being done as written.
    pub(super) fn warnings(&self, devices: &Devices) -> Vec<String> {
        let warning = |Step {
                           device: id,
                           value,
                           hold,
                       }: &Step| {
            let Some(device) = devices.by_id(id) else {
                return Some(format!(
                    "{id} is no longer in the config; update or remove the schedule"
                ));
            };
            let is_on = matches!(
                device.parse_setting(value.as_ref()?),
                Ok(Setting::Level(1..))
            );
            let most = device
                .limits
                .max_on
                .filter(|most| is_on && *hold > Some(*most))?;
            Some(format!(
                "{} runs for only {} at a time, by its max_on",
                device.title(),
                duration::show(most)
            ))
        };
        self.steps
            .iter()
            .filter_map(warning)
            .chain(self.when.surprise().map(|surprise| surprise.text))
            .collect()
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
                let first =
                    (now.unix_ms + self.timer.wait(now).unwrap_or(span).as_millis() as i64 + 500)
                        / 1000;
                (0..3)
                    .map(|count| first + count * span.as_secs() as i64)
                    .collect()
            }
            (Form::Cron(_), _) if !is_plausible(now.unix()) => Vec::new(),
            _ => {
                let next = |time: &i64| self.timer.next(&self.when, *time);
                std::iter::successors(next(&now.unix()), next)
                    .take(3)
                    .collect()
            }
        };
        slots
            .into_iter()
            .take(if self.when.is_once() { 1 } else { 3 })
            .collect()
    }

    pub(super) fn next_runs(&self, now: Now, most: usize) -> String {
        let show = |&time: &i64| match is_plausible(time) {
            true => self.when.zone.show(time),
            false => format!(
                "in {}",
                duration::show(Duration::from_secs(time.abs_diff(now.unix())))
            ),
        };
        let runs = self
            .upcoming(now)
            .iter()
            .take(most)
            .map(show)
            .collect::<Vec<_>>()
            .join(", ");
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
        let conversation = self
            .is_prompt()
            .then(|| format!("the conversation {}, ", self.audience().conversation));
        let chat = self.chat().map(|chat| format!("{}, ", one_line(chat)));
        format!(
            "{}{}open chats and MQTT events",
            conversation.unwrap_or_default(),
            chat.unwrap_or_default()
        )
    }

    pub(super) fn entry(&self, now: Now) -> String {
        let last = self
            .last
            .as_ref()
            .map(|(outcome, text)| format!("{outcome}: {}", one_line(&shorten(text, 200))));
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
