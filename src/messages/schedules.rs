//! Schedules, their times and their runs, and the answers to commands about them.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{ToJson, Words};
use crate::automation::schedules::{
    ClockTrusted, EndProblem, LONGEST_TEXT, MOST_SCHEDULES, Pause, ProposedAction, RunCancelled,
    RunList, RunResult, Schedule, ScheduleEdit, ScheduleError, ScheduleList, ScheduleProposal,
    ScheduleRemoved, ScheduleSaved, ScheduleState, ScheduleView, ScheduleWarning, Timing,
    TimingKind,
};
use crate::base::calendar::WEEKDAYS;
use crate::base::clock::{calendar_is_set, is_plausible};
use crate::base::duration::show;
use crate::base::text::{one_line, quoted, shorten, suggest};
use crate::base::zone::Zone;
use crate::events::{CHAT_SERVICES, ScheduleStep};
use crate::store::ScheduleRun;

/// What to do about a clock that is not trusted.
pub(super) fn clock_remedy() -> &'static str {
    if calendar_is_set() {
        "connect to the network, or check the time and run `pinward cron trust-clock`"
    } else {
        "it shows a date before 2026; connect to the network, or set it and run `pinward cron trust-clock`"
    }
}

/// When a pause ends, to follow the word "paused". It is empty if the pause has no end.
pub(super) fn pause_end(pause: Pause, zone: &Zone) -> String {
    match (pause.unix_end(), pause.left()) {
        (Some(end), _) => format!(" until {}", zone.show(end)),
        (None, Some(left)) => format!(" for {}", show(Duration::from_secs(left.as_secs() + 1))),
        (None, None) => String::new(),
    }
}

/// The end of a pause for a program. It is null if there is none, or if the calendar was not trusted.
pub(super) fn pause_end_json(pause: Option<Pause>, zone: &Zone) -> Json {
    pause
        .and_then(Pause::unix_end)
        .map(|end| zone.iso(end))
        .into()
}

impl Words for Timing {
    fn words(&self) -> String {
        let zone = self.zone.name();
        match &self.form {
            TimingKind::Cron(_) => match common_pattern(&self.text) {
                Some(words) => format!("{words} ({zone})"),
                None => format!("at \"{}\" ({zone})", self.text),
            },
            TimingKind::At(at) => format!("once, on {} ({zone})", self.zone.show(*at)),
            TimingKind::Every(span) => format!("every {}", show(*span)),
            TimingKind::In(span) => format!("once, in {}", show(*span)),
        }
    }
}

/// A cron pattern in words, if it is one time of day on some days of the week.
fn common_pattern(cron: &str) -> Option<String> {
    let fields: Vec<&str> = cron.split(' ').collect();
    let ([minute, hour, "*", "*", days] | ["0", minute, hour, "*", "*", days]) = fields.as_slice()
    else {
        return None;
    };
    let name = |day: &str| WEEKDAYS.get(day.parse::<usize>().ok()? % 7).copied();
    let days = match *days {
        "*" => "day".into(),
        "1-5" => "weekday".into(),
        list => list
            .split(',')
            .map(name)
            .collect::<Option<Vec<_>>>()?
            .join(" and "),
    };
    Some(format!(
        "every {days} at {:02}:{:02}",
        hour.parse::<u8>().ok()?,
        minute.parse::<u8>().ok()?
    ))
}

/// What a schedule does: its `steps`, or with none, its `text` as a prompt.
pub(super) fn task(steps: &[ScheduleStep], text: &str) -> String {
    if steps.is_empty() {
        return format!("ask the agent \"{}\"", one_line(text));
    }
    let one = |step: &ScheduleStep| match (&step.value, step.hold) {
        (scale, _) if step.routine().is_some() => {
            let scale = scale
                .as_ref()
                .map(|scale| format!(" at {scale}"))
                .unwrap_or_default();
            format!("run {}{scale}", step.routine().unwrap_or_default())
        }
        (None, _) => format!("read {}", step.device),
        (Some(value), None) => format!("{} {value}", step.device),
        (Some(value), Some(hold)) => format!("{} {value} for {}", step.device, show(hold)),
    };
    steps.iter().map(one).collect::<Vec<_>>().join(", ")
}

/// When it runs, and what it does.
impl Words for Schedule {
    fn words(&self) -> String {
        format!("{}: {}", self.when.words(), task(&self.steps, &self.text))
    }
}

impl Words for ScheduleWarning {
    fn words(&self) -> String {
        match self {
            Self::NoDaemon => {
                "no daemon is running, so it will not run; start `pinward daemon`".into()
            }
            Self::ClockNotTrusted => format!("the clock is not trusted: {}", clock_remedy()),
            Self::NoModel => {
                "this is no plain device command, and no model is set up; add a [[providers]] entry"
                    .into()
            }
            Self::PromptLimit(most) => {
                format!("only {most} prompts run in a day (scheduler.prompts_per_day)")
            }
            Self::DeviceGone(id) => {
                format!("{id} is no longer in the config; update or remove the schedule")
            }
            Self::CutShort { title, max_on } => {
                format!(
                    "{title} runs for only {} at a time, by its max_on",
                    show(*max_on)
                )
            }
            Self::MisleadingPattern(remark) => remark.clone(),
        }
    }
}

/// Each warning as a sentence, with `separator` before it.
fn warning_sentences(view: &ScheduleView, separator: &str) -> String {
    let mut text = String::new();
    for warning in &view.warnings {
        text += &format!("{separator}Warning: {}.", warning.words());
    }
    text
}

/// Up to `most` of its next runs, or why there are none.
fn next_runs(view: &ScheduleView, most: usize) -> String {
    let one = |&time: &i64| {
        if is_plausible(time) {
            view.schedule.when.zone.show(time)
        } else {
            format!("in {}", show(Duration::from_secs(time.abs_diff(view.now))))
        }
    };
    let runs = view
        .next_runs
        .iter()
        .take(most)
        .map(one)
        .collect::<Vec<_>>()
        .join(", ");
    let runs = match view.state {
        ScheduleState::Active if !runs.is_empty() => runs,
        ScheduleState::Active | ScheduleState::Finished => "none".into(),
        ScheduleState::Held if runs.is_empty() => "held until the clock is trusted".into(),
        ScheduleState::Held => format!("{runs}, but held until the clock is trusted"),
        ScheduleState::Elapsed => format!("{runs}, by elapsed time until the clock is trusted"),
        ScheduleState::Paused => {
            let pause = view.schedule.pause.unwrap_or_default();
            format!(
                "none, as it is paused{}",
                pause_end(pause, &view.schedule.when.zone)
            )
        }
    };
    match &view.schedule.skipped {
        Some(skipped) => format!("{runs} (the run of {} is skipped)", one(skipped)),
        None => runs,
    }
}

/// Where the results of its runs go.
fn destinations(schedule: &Schedule) -> String {
    let mut text = String::new();
    if schedule.is_prompt() {
        text += &format!("the conversation {}, ", schedule.audience().conversation);
    }
    if let Some(chat) = schedule.chat() {
        text += &format!("{}, ", one_line(chat));
    }
    text + "open chats and MQTT events"
}

/// Its entry in the list.
impl Words for ScheduleView {
    fn words(&self) -> String {
        let schedule = &self.schedule;
        let last = match &schedule.last {
            Some(last) => format!(
                "{}: {}",
                last.status.name(),
                one_line(&shorten(&last.text, 200))
            ),
            None => "never run".into(),
        };
        format!(
            "[{}] {}\n    next: {}\n    last: {last}\n    by {}; results go to {}{}",
            schedule.id,
            schedule.words(),
            next_runs(self, 1),
            one_line(&schedule.author.conversation),
            destinations(schedule),
            warning_sentences(self, "\n    ")
        )
    }
}

/// All but the warnings.
fn schedule_json(view: &ScheduleView) -> Json {
    let schedule = &view.schedule;
    let zone = &schedule.when.zone;
    let state = match view.state {
        ScheduleState::Active => "active",
        ScheduleState::Held => "held",
        ScheduleState::Elapsed => "elapsed",
        ScheduleState::Paused => "paused",
        ScheduleState::Finished => "finished",
    };
    json!({
        "id": schedule.id,
        "when": schedule.when.text,
        "timezone": zone.name(),
        "text": schedule.text,
        "kind": if schedule.is_prompt() { "prompt" } else { "command" },
        "state": state,
        "elapsed": schedule.fallback.is_some(),
        "author": schedule.author.conversation,
        "output": destinations(schedule),
        "bot": schedule.author.bot(),
        "next": view.next_runs.iter().map(|time| zone.iso(*time)).collect::<Json>(),
        "skipped": schedule.skipped.map(|time| zone.iso(time)),
        "paused_until": pause_end_json(schedule.pause, zone),
        "last": schedule.last.as_ref().map(|last| json!({"outcome": last.status.name(), "text": last.text})),
    })
}

fn warnings_json(view: &ScheduleView) -> Json {
    Json::Array(
        view.warnings
            .iter()
            .map(|warning| warning.words().into())
            .collect(),
    )
}

impl Words for ScheduleList {
    fn words(&self) -> String {
        let mut lines: Vec<String> = self.schedules.iter().map(Words::words).collect();
        if lines.is_empty() {
            lines.push("There are no schedules.".into());
        } else if !self.has_daemon {
            lines.push(
                "Warning: no daemon is running, so none of them will run; start `pinward daemon`."
                    .into(),
            );
        }
        lines.push(match self.time_source {
            Some(time_source) => format!(
                "The time is {}, by {}.",
                self.zone.now(),
                time_source.name()
            ),
            None => format!("The clock is not trusted: {}.", clock_remedy()),
        });
        lines.join("\n")
    }
}

impl ToJson for ScheduleList {
    fn to_json(&self) -> Json {
        let entry = |view: &ScheduleView| {
            let mut json = schedule_json(view);
            json["warnings"] = warnings_json(view);
            json
        };
        Json::Array(self.schedules.iter().map(entry).collect())
    }
}

impl Words for ScheduleProposal {
    fn words(&self) -> String {
        let id = self.view.schedule.id;
        let summary = self.view.schedule.words();
        let next = next_runs(&self.view, 3);
        match self.action {
            ProposedAction::Add => format!("A new schedule, {summary} (next: {next})"),
            ProposedAction::Update => {
                format!("Changing schedule {id} to, {summary} (next: {next})")
            }
            ProposedAction::Resume => format!("Resuming schedule {id} ({summary})"),
            ProposedAction::Run => format!("An extra run of schedule {id} ({summary})"),
        }
    }
}

impl Words for ScheduleSaved {
    fn words(&self) -> String {
        let edit = match self.edit {
            ScheduleEdit::Added => "added",
            ScheduleEdit::Updated => "updated",
            ScheduleEdit::Paused => "paused",
            ScheduleEdit::Skipped => "skips one run",
            ScheduleEdit::Resumed => "resumed",
        };
        format!(
            "Schedule {} {edit}, {}\nNext: {}{}",
            self.view.schedule.id,
            self.view.schedule.words(),
            next_runs(&self.view, 3),
            warning_sentences(&self.view, "\n")
        )
    }
}

impl ToJson for ScheduleSaved {
    fn to_json(&self) -> Json {
        let mut json = schedule_json(&self.view);
        json["ok"] = true.into();
        json["warnings"] = warnings_json(&self.view);
        json["reply"] = self.words().into();
        json
    }
}

/// The JSON of an answer that has nothing to add to its words.
fn reply_json(id: i64, reply: &dyn Words) -> Json {
    json!({"ok": true, "id": id, "reply": reply.words()})
}

impl Words for ScheduleRemoved {
    fn words(&self) -> String {
        let summary = match &self.schedule {
            Some(schedule) => schedule.words(),
            None => "which could not run".into(),
        };
        format!("Schedule {} removed, {summary}", self.id)
    }
}

impl ToJson for ScheduleRemoved {
    fn to_json(&self) -> Json {
        reply_json(self.id, self)
    }
}

impl Words for RunCancelled {
    fn words(&self) -> String {
        format!("The run of schedule {} is cancelled.", self.id)
    }
}

impl ToJson for RunCancelled {
    fn to_json(&self) -> Json {
        reply_json(self.id, self)
    }
}

impl RunResult {
    pub fn without_reply(&self) -> String {
        match self {
            Self::Ended { id, outcome, .. } if !self.is_ok() => {
                format!("Schedule {id} was run by hand: {}", outcome.name())
            }
            Self::Started { id } | Self::Ended { id, .. } => {
                format!("Schedule {id} was run by hand")
            }
        }
    }
}

impl Words for RunResult {
    fn words(&self) -> String {
        match self {
            Self::Started { id } => format!("Schedule {id} is running; its result will follow."),
            Self::Ended { id, outcome, text } => {
                format!("Schedule {id} {}:\n{text}", outcome.name())
            }
        }
    }
}

impl ToJson for RunResult {
    fn to_json(&self) -> Json {
        match self {
            Self::Started { id } => reply_json(*id, self),
            Self::Ended { id, outcome, text } => {
                json!({"ok": self.is_ok(), "id": id, "outcome": outcome.name(), "reply": text})
            }
        }
    }
}

impl Words for ClockTrusted {
    fn words(&self) -> String {
        format!(
            "The clock is trusted until the next boot. It shows {}.",
            self.zone.now()
        )
    }
}

impl ToJson for ClockTrusted {
    fn to_json(&self) -> Json {
        json!({"ok": true, "reply": self.words()})
    }
}

impl Words for RunList {
    fn words(&self) -> String {
        if self.runs.is_empty() {
            let text = if self.only_failed {
                "No failed run is waiting."
            } else {
                "Nothing has run yet."
            };
            return text.into();
        }
        let line = |run: &ScheduleRun| {
            let result = one_line(&shorten(&run.text, 300));
            format!(
                "[{}] {}  {}  {result}",
                run.schedule,
                self.zone.show(run.at),
                run.outcome
            )
        };
        let mut text = self.runs.iter().map(line).collect::<Vec<_>>().join("\n");
        if self.only_failed {
            text += "\n`pinward cron run ID` runs one again, and takes it off this list if it succeeds.";
        }
        if self.earlier > 0 {
            let skip = self.skipped as usize + self.runs.len();
            text += &format!(
                "\n{} more came earlier; --skip {skip} shows the next.",
                self.earlier
            );
        }
        text
    }
}

impl ToJson for RunList {
    fn to_json(&self) -> Json {
        let entry = |run: &ScheduleRun| json!({"id": run.schedule, "at": self.zone.iso(run.at), "outcome": run.outcome, "text": run.text});
        let mut entries: Vec<Json> = self.runs.iter().map(entry).collect();
        if let Some(last) = entries.last_mut()
            && self.earlier > 0
        {
            last["earlier"] = self.earlier.into();
        }
        Json::Array(entries)
    }
}

impl Words for ScheduleError {
    fn words(&self) -> String {
        match self {
            Self::Unreadable(fault) => fault.to_string(),
            Self::NotFound(id) => format!("there is no schedule {id}; `pinward cron list` shows them"),
            Self::NotAuthor(id) => {
                format!("only the owner or its author may change, run or remove schedule {id}; ask one of them")
            }
            Self::NotRunning(id) => {
                format!("schedule {id} is not running; `pinward cron pause {id}` stops its later runs")
            }
            Self::Finished(id) => {
                format!("schedule {id} is over; `pinward cron update {id} --when TIME` gives it a new time")
            }
            Self::NothingToSkip(id) => {
                format!("schedule {id} has no next run to skip; `pinward cron list` shows whether it is paused or held")
            }
            Self::TwoEnds => "a pause has one end; give \"for\" or \"until\", and not both".into(),
            Self::StillRunning(id) => format!(
                "schedule {id} was not run: its last run has not ended; wait, or use `pinward cron cancel {id}`"
            ),
            Self::NoThread { id, cause } => format!("schedule {id} was not run: no thread could be started: {cause}"),
            Self::NotSaved(fault) => format!("the schedule was not saved: {fault}"),
            Self::ChangedUntilRestart { id, fault } => format!("schedule {id} is changed only until a restart: {fault}"),
            Self::RemovedUntilRestart { id, fault } => format!("schedule {id} is removed only until a restart: {fault}"),
            Self::TooMany => format!("there are {MOST_SCHEDULES} schedules already; remove one first"),
            Self::NothingToChange => "nothing was given to change; give a new time or text".into(),
            Self::BadTime(complaint) | Self::BadCommand(complaint) | Self::ClockNotVouched(complaint) => complaint.clone(),
            Self::TimePassed(now) => format!("that time has passed, as it is {now} now; give a later one"),
            Self::EmptyText => "the text is empty; give a device command or a prompt".into(),
            Self::TextTooLong(bytes) => format!("the text has {bytes} bytes, and the limit is {LONGEST_TEXT}; shorten it"),
            Self::TooFrequent { gap, least } => format!(
                "that text is a prompt for a model and would run every {}, but the least is {} \
                 (scheduler.min_interval); choose a longer interval, or write a plain device command",
                show(*gap),
                show(*least)
            ),
            Self::UnevenForElapsed => {
                "elapsed time can stand in only for evenly spaced times of the calendar, like \"0 6 * * *\"; \
                 use --no-elapsed"
                    .into()
            }
            Self::UnknownChatService(name) => format!("{} is no chat service; {}", quoted(name), suggest(name, &CHAT_SERVICES)),
            Self::BadEnd { text, problem } => bad_end(&quoted(text), problem),
        }
    }
}

fn bad_end(text: &str, problem: &EndProblem) -> String {
    const EXAMPLES: &str =
        "write it like \"friday\", \"friday 18:00\", \"tomorrow 6am\", \"18:00\" or \"2027-03-01\"";
    match problem {
        EndProblem::Repeats => format!("{text} repeats, so it is no end; {EXAMPLES}"),
        EndProblem::NotATime => format!("{text} is not a day or a time; {EXAMPLES}"),
        EndProblem::Passed(now) => {
            format!("{text} has passed, as it is {now} now; give a later time")
        }
        EndProblem::OverAYearAway => format!("{text} is over a year away; give an earlier time"),
        EndProblem::ClockNotTrusted => format!(
            "the clock is not trusted, so {text} is unknown; give a length of time, like \"3 days\", or {}",
            clock_remedy()
        ),
    }
}
