//! From what was asked for, and the schedule that it changes, to a checked job.

use serde::{Deserialize, Serialize};

use super::edits::own;
use super::timer::{Now, Timer};
use super::when::{Form, When};
use super::{Job, Scheduler};
use crate::base::duration::show;
use crate::base::text::{quoted, suggest};
use crate::base::zone::Zone;
use crate::events::CHAT_SERVICES;
use crate::policy::Sender;

const MOST_SCHEDULES: usize = 200;
const LONGEST_TEXT: usize = 4096;

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Draft {
    pub when: Option<String>,
    pub text: Option<String>,
    pub zone: Option<String>,
    pub elapsed: Option<bool>,
    /// A chat service, or `none`.
    pub notify: Option<String>,
    /// Whose schedule a new one from the command line is.
    pub bot: Option<String>,
}

impl Scheduler {
    pub(super) fn compose(
        &self,
        jobs: &[Job],
        id: Option<i64>,
        draft: &Draft,
        sender: &Sender,
        time: Now,
    ) -> Result<Job, String> {
        let (settings, old) = (
            self.settings(),
            id.map(|id| own(jobs, id, sender)).transpose()?,
        );
        if old.is_none() && jobs.len() >= MOST_SCHEDULES {
            return Err(format!(
                "there are {MOST_SCHEDULES} schedules already; remove one first"
            ));
        }
        if let Draft {
            when: None,
            text: None,
            zone: None,
            elapsed: None,
            notify: None,
            ..
        } = draft
        {
            return Err("nothing was given to change; give a new time or text".into());
        }
        let zone = draft.zone.as_deref().map(Zone::named).transpose()?;
        let zone = zone
            .as_ref()
            .or(old.map(|old| &old.when.zone))
            .unwrap_or(&settings.zone);
        let when = draft.when.as_ref().or(old.map(|old| &old.when.text));
        let when = When::parse(when.map_or("", String::as_str), zone, time.unix())?;
        // One that was stored earlier goes on running, with a warning.
        if let Some(surprise) = when
            .surprise()
            .filter(|surprise| surprise.is_grave && draft.when.is_some())
        {
            return Err(surprise.text);
        }
        let is_retimed =
            old.is_none_or(|old| draft.when.is_some() || old.when.zone.name() != zone.name());
        if is_retimed && matches!(when.form, Form::At(at) if at <= time.unix()) {
            return Err(format!(
                "that time has passed, as it is {} now; give a later one",
                when.zone.now()
            ));
        }
        let (text, steps, author) = match (draft.text.as_deref().map(str::trim), old) {
            (None, Some(old)) => (old.text.clone(), old.steps.clone(), old.author.clone()),
            (None | Some(""), _) => {
                return Err("the text is empty; give a device command or a prompt".into());
            }
            (Some(text), _) if text.len() > LONGEST_TEXT => {
                return Err(format!(
                    "the text has {} bytes, and the limit is {LONGEST_TEXT}; shorten it",
                    text.len()
                ));
            }
            // Whoever writes the text lends it their role, so the old author may not be left able to rewrite it.
            (Some(text), _) => {
                let author = sender.to_bot(old.map_or(sender, |old| &old.author).bot());
                let steps = self.hands.understand(text)?;
                steps
                    .iter()
                    .try_for_each(|step| self.hands.permit(&author, step))?;
                (text.into(), steps, author)
            }
        };
        let gaps = when.gaps();
        if let Some((least, _)) =
            gaps.filter(|(least, _)| steps.is_empty() && *least < settings.min_interval)
        {
            return Err(format!(
                "that text is a prompt for a model and would run every {}, but the least is {} \
                 (scheduler.min_interval); choose a longer interval, or write a plain device command",
                show(least),
                show(settings.min_interval)
            ));
        }
        let fallback = match (
            draft
                .elapsed
                .unwrap_or(old.is_some_and(|old| old.fallback.is_some())),
            gaps,
        ) {
            (true, Some((least, most))) if when.needs_calendar() && least == most => Some(least),
            (true, _) if draft.elapsed.is_some() || when.needs_calendar() => {
                return Err(
                    "elapsed time can stand in only for evenly spaced times of the calendar, like \"0 6 * * *\"; \
                     use --no-elapsed"
                        .into(),
                );
            }
            _ => None,
        };
        let mut timer = old.map_or_else(Timer::default, |old| old.timer.clone());
        if is_retimed {
            // What the old times have served says nothing of the new ones.
            timer = Timer::default();
            timer.arm(&when, time);
        }
        let (paused, last, day) = old
            .map(|old| (old.paused, old.last.clone(), old.day.clone()))
            .unwrap_or_default();
        let day = if draft.text.is_some() {
            String::new()
        } else {
            day
        };
        let notify = match draft.notify.as_deref() {
            None => old.and_then(|old| old.notify.clone()),
            Some("none") => None,
            Some(name) if CHAT_SERVICES.contains(&name) => Some(name.into()),
            Some(name) => {
                return Err(format!(
                    "{} is no chat service; {}",
                    quoted(name),
                    suggest(name, &CHAT_SERVICES)
                ));
            }
        };
        Ok(Job {
            id: id.unwrap_or(0),
            text,
            steps,
            author,
            notify,
            when,
            fallback,
            paused,
            timer,
            last,
            day,
        })
    }
}
