//! One schedule: what it does, when, and for whom.

use std::time::Duration;

use super::error::ScheduleError;
use super::pause::Pause;
use super::timer::{Clocks, Timer};
use super::timing::Timing;
use crate::base::clock::unix_time;
use crate::events::{CHAT_SERVICES, ScheduleStep};
use crate::policy::{Role, Sender};
use crate::store::RunStatus;

/// A device command or a prompt, with the times at which it runs.
#[derive(Clone)]
pub struct Schedule {
    pub id: i64,
    /// The command or the prompt, as it was written.
    pub text: String,
    /// What `text` meant when it was agreed to. With no steps, it is a prompt.
    pub steps: Vec<ScheduleStep>,
    /// Who wrote `text`. Each run has this sender's role.
    pub author: Sender,
    /// The chat service that gets every result.
    pub(super) notify: Option<String>,
    pub when: Timing,
    /// How often it runs while the calendar is not trusted. With `None`, it waits for the calendar.
    pub fallback: Option<Duration>,
    pub pause: Option<Pause>,
    /// The Unix time of the coming run that is to be left out.
    pub skipped: Option<i64>,
    pub(super) timer: Timer,
    pub last: Option<LastRun>,
    /// The local date of the last run. A prompt starts a new conversation on each day.
    pub(super) day: String,
}

/// How a schedule's last run ended.
#[derive(Clone)]
pub struct LastRun {
    pub status: RunStatus,
    /// The beginning of its result.
    pub text: String,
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

    /// The conversation that gets a prompt and its result: the owner's, with the same bot.
    pub fn audience(&self) -> Sender {
        Sender::new("terminal", None, Role::Owner).to_bot(self.author.bot())
    }

    /// Whether `sender` may see it. A bot sees only its own schedules, and the main agent sees all.
    pub(super) fn is_known_to(&self, sender: &Sender) -> bool {
        sender
            .bot()
            .is_none_or(|bot| self.author.bot() == Some(bot))
    }

    pub fn is_prompt(&self) -> bool {
        self.steps.is_empty()
    }

    /// The date in its zone, as [`Self::day`] has it.
    pub(super) fn today(&self) -> String {
        let now = self.when.zone.iso(unix_time());
        now.split('T').next().unwrap_or_default().into()
    }

    /// Whether it has runs to come.
    pub(super) fn is_active(&self) -> bool {
        self.pause.is_none() && !self.timer.finished
    }

    /// Whether it has runs to come, or will have when its pause ends by itself.
    pub(super) fn needs_watching(&self) -> bool {
        self.pause.is_none_or(Pause::has_end) && !self.timer.finished
    }

    /// Whether it goes by the calendar, and that is not trusted.
    pub(super) fn is_held(&self, now: Clocks) -> bool {
        self.is_active() && self.when.needs_calendar() && !now.trusted
    }

    /// Where its results are sent: the chat service that it was told to notify, or else the chat in which it was made.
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
}
