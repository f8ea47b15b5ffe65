//! Sentences about other times and conditions, as commands: rules, schedules, routines and holds.

use std::time::Duration;

use super::PlainCommands;
use crate::automation::schedules::{ScheduleView, Timing, TimingKind};
use crate::commands::{
    Command, Error, RELEASE, RequestContext, actions_text, rule_text, time_texts,
};
use crate::devices::Device;
use crate::language::{
    Action, Amendment, Automation, Days, Entry, EntryKind, Intent, RoutineRun, StopEnd, Trust, When,
};
use crate::messages::conversation::not_held;
use crate::messages::{Bilingual, Words, automating as words};
use crate::policy::AskedBy;

/// The number of a schedule.
fn number(entry: &Entry) -> i64 {
    entry.id.parse().unwrap_or_default()
}

/// The one text of a time that is not several.
fn time_text(when: &When) -> Option<String> {
    let [text] = <[String; 1]>::try_from(time_texts(when)).ok()?;
    Some(text)
}

fn pause(entry: &Entry, until: Option<String>) -> Command {
    let (id, length) = (entry.id.clone(), None);
    match entry.kind {
        EntryKind::Rule => Command::PauseRule { id, length, until },
        EntryKind::Schedule => Command::PauseSchedule {
            id: number(entry),
            length,
            until,
        },
    }
}

fn resume(entry: &Entry) -> Command {
    match entry.kind {
        EntryKind::Rule => Command::ResumeRule {
            id: entry.id.clone(),
        },
        EntryKind::Schedule => Command::ResumeSchedule { id: number(entry) },
    }
}

fn delete(entry: &Entry) -> Command {
    match entry.kind {
        EntryKind::Rule => Command::RemoveRule {
            id: entry.id.clone(),
        },
        EntryKind::Schedule => Command::RemoveSchedule { id: number(entry) },
    }
}

/// A schedule's new time. If it names no days, those of the `old` time stay.
fn moved(old: &Timing, new: &When) -> Option<String> {
    let When::Calendar {
        minutes,
        days,
        repeats: false,
    } = new
    else {
        return time_text(new);
    };
    let repeating = When::Calendar {
        minutes: minutes.clone(),
        days: *days,
        repeats: true,
    };
    let fields: Vec<&str> = old.text.split(' ').collect();
    match (&old.form, days, fields.as_slice()) {
        (TimingKind::Cron(_), Days::Any, [_, _, days @ ..]) if days.len() == 3 => {
            let daily = time_text(&repeating)?;
            Some(format!(
                "{} {}",
                daily.strip_suffix(" * * *")?,
                days.join(" ")
            ))
        }
        (TimingKind::Cron(_) | TimingKind::Every(_), Days::Any | Days::Week(_), _) => {
            time_text(&repeating)
        }
        (TimingKind::At(at), Days::Any, _) => {
            let iso = old.zone.iso(*at);
            Some(time_text(new)?.replacen("at ", &format!("at {} ", iso.split('T').next()?), 1))
        }
        _ => time_text(new),
    }
}

impl PlainCommands {
    /// Does what `request` asks, and returns what is to be said besides the receipts.
    pub(super) fn automate(
        &self,
        request: &Automation,
        trust: Trust,
        context: &mut RequestContext,
    ) -> String {
        context.asked_by = if trust == Trust::Doubtful {
            AskedBy::Guess
        } else {
            AskedBy::Words
        };
        let mut commands = Vec::new();
        match self.translate(request, &mut commands, context) {
            Ok(said) => {
                self.executor.perform_all(context, &commands);
                said
            }
            Err(error) => {
                context.failed(Bilingual::of(&error));
                String::new()
            }
        }
    }

    /// Adds the commands for `request` to `commands`, and returns what is to be said besides their receipts.
    fn translate(
        &self,
        request: &Automation,
        commands: &mut Vec<Command>,
        context: &mut RequestContext,
    ) -> Result<String, Error> {
        match request {
            Automation::AddRule(rule) => commands.push(Command::AddRule {
                text: rule_text(rule),
            }),
            Automation::AddSchedules(schedules) => {
                for (when, actions) in schedules {
                    for when in time_texts(when) {
                        commands.push(Command::AddSchedule {
                            when,
                            text: actions_text(actions),
                            zone: None,
                            elapsed: None,
                            notify: None,
                            bot: None,
                        });
                    }
                }
            }
            Automation::Change(entry, amendment) => match self.amend(entry, amendment, context)? {
                Some(command) => commands.push(command),
                None => return Ok(words::not_changed(entry)),
            },
            Automation::Pause(entries, end) => {
                commands.extend(
                    entries
                        .iter()
                        .map(|entry| pause(entry, end.as_ref().and_then(time_text))),
                );
            }
            Automation::Resume { devices, entries } => {
                commands.extend(
                    devices
                        .iter()
                        .map(|device| Command::set(&device.id, RELEASE, None)),
                );
                commands.extend(entries.iter().map(resume));
            }
            Automation::Delete(entries) => {
                // The question for a yes names a schedule only by its number.
                if context.asked_by == AskedBy::Guess
                    && entries.iter().any(|it| it.kind == EntryKind::Schedule)
                {
                    let listed = self.choices(entries, context)?;
                    context.remark(listed);
                }
                commands.extend(entries.iter().map(delete));
            }
            Automation::RunNow(entry) => commands.push(Command::RunSchedule { id: number(entry) }),
            Automation::Skip { entries, whole_day } => {
                let mut left = Vec::new();
                for entry in entries {
                    match skip(entry, &self.schedule(entry, context)?, *whole_day) {
                        Some(command) => commands.push(command),
                        None => left.push(words::several_runs_to_skip(&entry.id)),
                    }
                }
                return Ok(left.join("\n"));
            }
            Automation::List { kinds, only } => return self.list(kinds, only.as_deref(), context),
            Automation::NothingFits(kind) => return Ok(words::nothing_fits(*kind)),
            Automation::NothingToSkip => return Ok(words::nothing_to_skip()),
            Automation::RunRoutine(RoutineRun {
                name,
                scale,
                length,
            }) => {
                let own = self.executor.routine_length(name);
                if length.is_some() && (*length != own || scale.is_some()) {
                    return Ok(words::routine_has_own_times(name, own));
                }
                let scale = scale.map(|scale| format!("{scale}%"));
                commands.push(Command::run_routine(name, scale.as_deref()));
            }
            Automation::StopRoutines(names) => {
                commands.extend(
                    names
                        .iter()
                        .map(|name| Command::StopRoutine { name: name.clone() }),
                );
            }
            Automation::ListRoutines => {
                // A refusal has left its receipt.
                if let Ok(crate::commands::Response::Report(list)) =
                    self.executor.execute(context, &Command::ListRoutines)
                {
                    context.remark(list.words());
                }
            }
        }
        Ok(String::new())
    }

    /// The schedule that `entry` stands for, if the sender may see it.
    fn schedule(&self, entry: &Entry, context: &RequestContext) -> Result<ScheduleView, Error> {
        let (id, list) = (number(entry), self.executor.schedules_for(context)?);
        let view = list
            .schedules
            .into_iter()
            .find(|view| view.schedule.id == id);
        view.ok_or(crate::automation::schedules::ScheduleError::NotFound(id).into())
    }

    /// `None` if the amendment does not fit.
    fn amend(
        &self,
        entry: &Entry,
        amendment: &Amendment,
        context: &RequestContext,
    ) -> Result<Option<Command>, Error> {
        if entry.kind == EntryKind::Rule {
            self.executor.rules_for(context)?;
            let text = match amendment {
                Amendment::Rule(rule) => Some(rule_text(rule)),
                Amendment::Limit(limit) => self.rules.with_limit(&entry.text, *limit),
                Amendment::Length(length) => self.rules.with_length(&entry.text, *length),
                Amendment::Schedule(..) | Amendment::Unread => None,
            };
            return Ok(text.map(|text| Command::EditRule {
                id: entry.id.clone(),
                text,
            }));
        }
        let old = self.schedule(entry, context)?.schedule;
        let (when, text) = match amendment {
            Amendment::Schedule(when, actions) => {
                let new = when.as_ref().and_then(|when| moved(&old.when, when));
                if new.is_none() && when.is_some() {
                    return Ok(None);
                }
                (new, (!actions.is_empty()).then(|| actions_text(actions)))
            }
            Amendment::Length(length) => {
                let devices = self.gate.devices();
                let mut actions = Vec::new();
                for step in &old.steps {
                    let Some((device, value)) = devices.by_id(&step.device).zip(step.value.clone())
                    else {
                        return Ok(None);
                    };
                    actions.push(Action::Set(Intent::Set {
                        device,
                        value,
                        hold: Some(*length),
                    }));
                }
                if actions.is_empty() {
                    return Ok(None);
                }
                (None, Some(actions_text(&actions)))
            }
            _ => return Ok(None),
        };
        Ok(Some(Command::UpdateSchedule {
            id: old.id,
            when,
            text,
            zone: None,
            elapsed: None,
            notify: None,
        }))
    }

    fn list(
        &self,
        kinds: &[EntryKind],
        only: Option<&[Entry]>,
        context: &mut RequestContext,
    ) -> Result<String, Error> {
        let is_wanted = |kind, id: &str| {
            only.is_none_or(|only| only.iter().any(|it| it.kind == kind && it.id == id))
        };
        if kinds.contains(&EntryKind::Rule) {
            let mut list = self.executor.rules_for(context)?;
            list.rules
                .retain(|rule| is_wanted(EntryKind::Rule, &rule.id));
            if only.is_none() || !list.rules.is_empty() {
                context.remark(words::rules_read_back(&list));
            }
        }
        if kinds.contains(&EntryKind::Schedule) {
            let mut list = self.executor.schedules_for(context)?;
            list.schedules
                .retain(|view| is_wanted(EntryKind::Schedule, &view.schedule.id.to_string()));
            // A prompt's report may repeat a web page, and a model will later read this reply.
            if list.has_model_text() {
                context.distrust("the reports of schedules");
            }
            if only.is_none() || !list.schedules.is_empty() || kinds.len() == 1 {
                context.remark(list.words());
            }
        }
        Ok(String::new())
    }

    /// A line for each of `entries` that the sender may see.
    fn choices(&self, entries: &[Entry], context: &RequestContext) -> Result<String, Error> {
        let has = |kind| entries.iter().any(|entry| entry.kind == kind);
        if has(EntryKind::Rule) {
            self.executor.rules_for(context)?;
        }
        let mut views = Vec::new();
        if has(EntryKind::Schedule) {
            views = self.executor.schedules_for(context)?.schedules;
        }
        let view = |entry: &Entry| views.iter().find(|view| view.schedule.id == number(entry));
        let shown: Vec<&Entry> = entries
            .iter()
            .filter(|it| it.kind == EntryKind::Rule || view(it).is_some())
            .collect();
        Ok(words::choices(&shown, &|entry| {
            view(entry)
                .map(|it| it.schedule.when.words())
                .unwrap_or_default()
        }))
    }

    /// The `question` which of `entries` is meant, after a line for each.
    pub(super) fn ask_which(
        &self,
        entries: &[Entry],
        question: &str,
        context: &mut RequestContext,
    ) -> String {
        match self.choices(entries, context) {
            Ok(choices) => format!("{choices}\n{question}"),
            Err(error) => {
                context.failed(Bilingual::of(&error));
                String::new()
            }
        }
    }

    /// Switches `devices` off until `end`. If that cannot be read they are still stopped, and the answer says that
    /// nothing keeps them so.
    pub(super) fn stop_until(
        &self,
        devices: &[&Device],
        trust: Trust,
        end: &StopEnd,
        context: &mut RequestContext,
    ) {
        let until: Option<Result<Duration, Error>> = match end {
            StopEnd::At(when) => time_text(when).map(|text| self.executor.time_until(&text)),
            StopEnd::Unread("") | StopEnd::Vague => None,
            StopEnd::Unread(text) => Some(self.executor.time_until(text)),
        };
        let length = until
            .as_ref()
            .and_then(|until| until.as_ref().ok().copied());
        // What is safest on must not be left off with no end.
        let (stopped, spared): (Vec<&Device>, Vec<_>) = devices
            .iter()
            .partition(|device| length.is_some() || device.safe == 0);
        let off = |device| Intent::Set {
            device,
            value: "off".into(),
            hold: length,
        };
        self.perform(
            &stopped.into_iter().map(off).collect::<Vec<_>>(),
            trust,
            context,
        );
        for device in &spared {
            self.tell_state(device, context);
        }
        if length.is_none() {
            let reason = until.and_then(Result::err);
            context.failed(Bilingual::new(&|| {
                not_held(
                    reason.as_ref().map(|reason| reason as &dyn Words),
                    spared.is_empty(),
                )
            }));
        }
    }
}

/// The command that leaves out the first of the entry's runs, and with `whole_day` the rest of that day's.
fn skip(entry: &Entry, view: &ScheduleView, whole_day: bool) -> Option<Command> {
    let (first, timing) = (entry.runs.first()?, &view.schedule.when);
    let is_next = view.runs_of_a_week().first() == Some(&first.unix);
    let day_ends = first.unix + i64::from(1440 - first.minute) * 60;
    let has_more = match timing.form {
        TimingKind::Every(span) => first.unix + (span.as_secs() as i64) < day_ends,
        _ => timing.after(first.unix).is_some_and(|next| next < day_ends),
    };
    let id = number(entry);
    match (whole_day && has_more, is_next) {
        (true, true) => Some(pause(
            entry,
            Some(format!("at {}", timing.zone.iso(day_ends))),
        )),
        (false, true) => Some(Command::SkipRun { id, run: None }),
        (false, false) if timing.needs_calendar() => Some(Command::SkipRun {
            id,
            run: Some(first.unix),
        }),
        _ => None,
    }
}
