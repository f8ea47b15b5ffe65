//! From what was asked for, and the schedule that it changes, to a checked schedule.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Scheduler;
use super::error::ScheduleError;
use super::schedule::{Schedule, editable};
use super::timer::{Clocks, Timer};
use super::timing::{Timing, TimingKind};
use crate::base::zone::Zone;
use crate::events::{CHAT_SERVICES, ScheduleStep};
use crate::policy::Sender;

/// The most schedules that one board takes.
pub const MOST_SCHEDULES: usize = 200;
/// The limit on a schedule's text, in bytes.
pub const LONGEST_TEXT: usize = 4096;

/// A new schedule, or the changes to one, as a person gave them. What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ScheduleDraft {
    /// A cron pattern, or words like "every day at 6".
    pub when: Option<String>,
    /// A device command, or a prompt.
    pub text: Option<String>,
    pub zone: Option<String>,
    /// Whether it goes on by elapsed time while the clock is not trusted.
    pub elapsed: Option<bool>,
    /// A chat service, or `none`.
    pub notify: Option<String>,
}

impl ScheduleDraft {
    fn changes_nothing(&self) -> bool {
        self.when.is_none()
            && self.text.is_none()
            && self.zone.is_none()
            && self.elapsed.is_none()
            && self.notify.is_none()
    }

    /// `usual_zone` is for a new schedule that names none.
    fn timing(
        &self,
        old: Option<&Timing>,
        usual_zone: &Zone,
        now: i64,
    ) -> Result<Timing, ScheduleError> {
        let zone = match &self.zone {
            Some(name) => &Zone::named(name).map_err(ScheduleError::BadTime)?,
            None => old.map_or(usual_zone, |old| &old.zone),
        };
        let text = self.when.as_ref().or(old.map(|old| &old.text));
        let timing = Timing::parse(text.map_or("", String::as_str), zone, now)
            .map_err(ScheduleError::BadTime)?;
        // A misleading pattern that was stored earlier goes on running, with a warning.
        if self.when.is_some()
            && let Some(surprise) = timing.surprise()
            && surprise.is_grave
        {
            return Err(ScheduleError::BadTime(surprise.text));
        }
        Ok(timing)
    }

    /// See [`Schedule::fallback`]. `gaps` are those of `timing`.
    fn fallback(
        &self,
        old: Option<&Schedule>,
        timing: &Timing,
        gaps: Option<(Duration, Duration)>,
    ) -> Result<Option<Duration>, ScheduleError> {
        let had_one = old.is_some_and(|old| old.fallback.is_some());
        if !self.elapsed.unwrap_or(had_one) {
            return Ok(None);
        }
        match gaps {
            Some((least, most)) if timing.needs_calendar() && least == most => Ok(Some(least)),
            // The new times go by elapsed time anyway, so the old choice lapses.
            _ if self.elapsed.is_none() && !timing.needs_calendar() => Ok(None),
            _ => Err(ScheduleError::UnevenForElapsed),
        }
    }

    fn chat_to_notify(&self, old: Option<&Schedule>) -> Result<Option<String>, ScheduleError> {
        match self.notify.as_deref() {
            None => Ok(old.and_then(|old| old.notify.clone())),
            Some("none") => Ok(None),
            Some(name) if CHAT_SERVICES.contains(&name) => Ok(Some(name.into())),
            Some(name) => Err(ScheduleError::UnknownChatService(name.into())),
        }
    }
}

impl Scheduler {
    /// The schedule `id` as `draft` would leave it, or a new one with the id 0.
    pub(super) fn compose(
        &self,
        schedules: &[Schedule],
        id: Option<i64>,
        draft: &ScheduleDraft,
        sender: &Sender,
        time: Clocks,
    ) -> Result<Schedule, ScheduleError> {
        let settings = self.settings();
        let old = match id {
            Some(id) => Some(editable(schedules, id, sender)?),
            None if schedules.len() >= MOST_SCHEDULES => return Err(ScheduleError::TooMany),
            None => None,
        };
        if draft.changes_nothing() {
            return Err(ScheduleError::NothingToChange);
        }

        let when = draft.timing(old.map(|old| &old.when), &settings.zone, time.unix())?;
        let timer = match old {
            Some(old) if draft.when.is_none() && old.when.zone.name() == when.zone.name() => {
                old.timer.clone()
            }
            _ if matches!(when.form, TimingKind::At(at) if at <= time.unix()) => {
                return Err(ScheduleError::TimePassed(when.zone.now()));
            }
            // The runs that were made at the old times say nothing of the new ones.
            _ => {
                let mut timer = Timer::default();
                timer.arm(&when, time);
                timer
            }
        };

        let (text, steps, author) = match (&draft.text, old) {
            (None, Some(old)) => (old.text.as_str(), old.steps.clone(), old.author.clone()),
            (text, _) => {
                let text = text.as_deref().unwrap_or_default().trim();
                // Whoever writes the text lends it their role, so the old author may not be left able to rewrite it.
                let author = sender.to_bot(old.map_or(sender, |old| &old.author).bot());
                (text, self.steps_of(text, &author)?, author)
            }
        };
        let gaps = when.gaps();
        if let Some((gap, _)) = gaps
            && steps.is_empty()
            && gap < settings.min_interval
        {
            return Err(ScheduleError::TooFrequent {
                gap,
                least: settings.min_interval,
            });
        }

        Ok(Schedule {
            id: id.unwrap_or(0),
            text: text.into(),
            steps,
            author,
            fallback: draft.fallback(old, &when, gaps)?,
            notify: draft.chat_to_notify(old)?,
            when,
            pause: old.and_then(|old| old.pause),
            // At new times, the run that was to be skipped is no longer the next.
            skipped: old
                .filter(|_| draft.when.is_none() && draft.zone.is_none())
                .and_then(|old| old.skipped),
            timer,
            last: old.and_then(|old| old.last.clone()),
            // A new prompt starts a new conversation, as it does on a new day.
            day: match old {
                Some(old) if draft.text.is_none() => old.day.clone(),
                _ => String::new(),
            },
        })
    }

    /// Checks a schedule's text, and gives its steps. A prompt has none.
    fn steps_of(&self, text: &str, author: &Sender) -> Result<Vec<ScheduleStep>, ScheduleError> {
        if text.is_empty() {
            return Err(ScheduleError::EmptyText);
        }
        if text.len() > LONGEST_TEXT {
            return Err(ScheduleError::TextTooLong(text.len()));
        }
        let steps = self
            .executor
            .understand(text)
            .map_err(ScheduleError::BadCommand)?;
        for step in &steps {
            self.executor
                .permit(author, step)
                .map_err(ScheduleError::BadCommand)?;
        }
        Ok(steps)
    }
}
