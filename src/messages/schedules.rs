//! Schedules, their times and their runs, and the answers to commands about them.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::phrases::WEEKDAYS;
use super::{
    ToJson, Words, clauses, date, each_and, listed, say, show, stored, suggest, titled, translated,
};
use crate::automation::schedules::{
    ClockTrusted, EndProblem, LONGEST_TEXT, MOST_SCHEDULES, Pause, ProposedAction, RunCancelled,
    RunList, RunResult, Schedule, ScheduleEdit, ScheduleError, ScheduleList, ScheduleProposal,
    ScheduleRemoved, ScheduleSaved, ScheduleState, ScheduleView, ScheduleWarning, Timing,
    TimingKind,
};
use crate::base::calendar::TimeSource;
use crate::base::clock::{calendar_is_set, is_plausible};
use crate::base::text::{one_line, quoted, shorten};
use crate::base::zone::Zone;
use crate::events::{CHAT_SERVICES, ScheduleStep};
use crate::store::ScheduleRun;

/// What to do about a clock that is not trusted.
pub(super) fn clock_remedy() -> String {
    if calendar_is_set() {
        say!("connect to the network, or check the time and run `pinward cron trust-clock`")
    } else {
        say!(
            "it shows a date before 2026; connect to the network, or set it and run `pinward cron trust-clock`"
        )
    }
}

/// `paused`, which speaks of the pause, and when that ends, if it does.
pub(super) fn with_end(paused: String, pause: Pause, zone: &Zone) -> String {
    match (pause.unix_end(), pause.left()) {
        (Some(end), _) => say!(
            "{paused} until {time}",
            paused,
            time = date(&zone.show(end))
        ),
        (None, Some(left)) => say!(
            "{paused} for {time}",
            paused,
            time = show(Duration::from_secs(left.as_secs() + 1))
        ),
        (None, None) => paused,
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
                None => say!("at \"{text}\" ({zone})", text = self.text, zone),
            },
            TimingKind::At(at) => say!(
                "once, on {time} ({zone})",
                time = date(&self.zone.show(*at)),
                zone
            ),
            TimingKind::Every(span) => say!("every {span}", span = show(*span)),
            TimingKind::In(span) => say!("once, in {span}", span = show(*span)),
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
    let name = |day: &str| Some(translated(WEEKDAYS.get(day.parse::<usize>().ok()? % 7)?));
    let time = format!(
        "{:02}:{:02}",
        hour.parse::<u8>().ok()?,
        minute.parse::<u8>().ok()?
    );
    Some(match *days {
        "*" => say!("every day at {time}", time),
        "1-5" => say!("every weekday at {time}", time),
        list => {
            let days = each_and(&list.split(',').map(name).collect::<Option<Vec<_>>>()?);
            say!("every {days} at {time}", days, time)
        }
    })
}

/// What a schedule does: its `steps`, or with none, its `text` as a prompt.
pub(super) fn task(steps: &[ScheduleStep], text: &str) -> String {
    if steps.is_empty() {
        return say!("ask the agent \"{text}\"", text = one_line(text));
    }
    let one = |step: &ScheduleStep| {
        let device = &step.device;
        let setting = |value: &str| say!("{device} {state}", device, state = stored::state(value));
        match (step.routine(), &step.value, step.hold) {
            (Some(routine), None, _) => say!("run {routine}", routine),
            (Some(routine), Some(scale), _) => say!("run {routine} at {scale}", routine, scale),
            (_, None, _) => say!("read {device}", device),
            (_, Some(value), None) => setting(value),
            (_, Some(value), Some(hold)) => say!(
                "{action} for {time}",
                action = setting(value),
                time = show(hold)
            ),
        }
    };
    clauses(&steps.iter().map(one).collect::<Vec<_>>())
}

/// When it runs, and what it does.
impl Words for Schedule {
    fn words(&self) -> String {
        titled(&self.when.words(), &task(&self.steps, &self.text))
    }
}

impl Words for ScheduleWarning {
    fn words(&self) -> String {
        match self {
            Self::NoDaemon => {
                say!("no daemon is running, so it will not run; start `pinward daemon`")
            }
            Self::ClockNotTrusted => say!(
                "the clock is not trusted: {remedy}",
                remedy = clock_remedy()
            ),
            Self::NoModel => {
                say!(
                    "this is no plain device command, and no model is set up; add a [[providers]] entry"
                )
            }
            Self::PromptLimit(most) => {
                say!(
                    "only {most} prompts run in a day (scheduler.prompts_per_day)",
                    most
                )
            }
            Self::DeviceGone(id) => {
                say!(
                    "{id} is no longer in the config; update or remove the schedule",
                    id
                )
            }
            Self::CutShort { title, max_on } => {
                say!(
                    "{title} runs for only {max_on} at a time, by its max_on",
                    title,
                    max_on = show(*max_on)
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
        text += separator;
        text += &say!("Warning: {warning}.", warning = warning.words());
    }
    text
}

/// Up to `most` of its next runs, or why there are none.
fn next_runs(view: &ScheduleView, most: usize) -> String {
    let one = |&time: &i64| {
        if is_plausible(time) {
            date(&view.schedule.when.zone.show(time))
        } else {
            say!(
                "in {time}",
                time = show(Duration::from_secs(time.abs_diff(view.now)))
            )
        }
    };
    let runs = listed(
        &view
            .next_runs
            .iter()
            .take(most)
            .map(one)
            .collect::<Vec<_>>(),
    );
    let runs = match view.state {
        ScheduleState::Active if !runs.is_empty() => runs,
        ScheduleState::Active | ScheduleState::Finished => say!("none"),
        ScheduleState::Held if runs.is_empty() => say!("held until the clock is trusted"),
        ScheduleState::Held => say!("{runs}, but held until the clock is trusted", runs),
        ScheduleState::Elapsed => say!("{runs}, by elapsed time until the clock is trusted", runs),
        ScheduleState::Paused => {
            let pause = view.schedule.pause.unwrap_or_default();
            with_end(
                say!("none, as it is paused"),
                pause,
                &view.schedule.when.zone,
            )
        }
    };
    match &view.schedule.skipped {
        Some(skipped) => say!(
            "{runs} (the run of {skipped} is skipped)",
            runs,
            skipped = one(skipped)
        ),
        None => runs,
    }
}

/// Where the results of its runs go.
fn destinations(schedule: &Schedule) -> String {
    let mut places = Vec::new();
    if schedule.is_prompt() {
        places.push(say!(
            "the conversation {name}",
            name = schedule.audience().conversation
        ));
    }
    places.extend(schedule.chat().map(one_line));
    places.push(say!("open chats and MQTT events"));
    listed(&places)
}

/// Its entry in the list.
impl Words for ScheduleView {
    fn words(&self) -> String {
        let schedule = &self.schedule;
        let last = match &schedule.last {
            Some(last) => titled(
                &stored::outcome(last.status.name()),
                &one_line(&shorten(&last.text, 200)),
            ),
            None => say!("never run"),
        };
        [
            format!("[{}] {}", schedule.id, schedule.words()),
            say!("\n    next: {runs}", runs = next_runs(self, 1)),
            say!("\n    last: {last}", last),
            say!(
                "\n    by {author}; results go to {places}",
                author = one_line(&schedule.author.conversation),
                places = destinations(schedule)
            ),
            warning_sentences(self, "\n    "),
        ]
        .concat()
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

impl Words for TimeSource {
    fn words(&self) -> String {
        match self {
            Self::Ntp => String::from("NTP"),
            Self::Rtc => say!("the RTC"),
            Self::Host => say!("the host machine"),
            Self::Owner => say!("the owner"),
            Self::Config => say!("the config"),
        }
    }
}

impl Words for ScheduleList {
    fn words(&self) -> String {
        let mut lines: Vec<String> = self.schedules.iter().map(Words::words).collect();
        if lines.is_empty() {
            lines.push(say!("There are no schedules."));
        } else if !self.has_daemon {
            lines.push(say!(
                "Warning: no daemon is running, so none of them will run; start `pinward daemon`."
            ));
        }
        lines.push(match self.time_source {
            Some(time_source) => say!(
                "The time is {time}, by {source}.",
                time = date(&self.zone.now()),
                source = time_source.words()
            ),
            None => say!(
                "The clock is not trusted: {remedy}.",
                remedy = clock_remedy()
            ),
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
            ProposedAction::Add => say!("A new schedule, {summary} (next: {next})", summary, next),
            ProposedAction::Update => {
                say!(
                    "Changing schedule {id} to, {summary} (next: {next})",
                    id,
                    summary,
                    next
                )
            }
            ProposedAction::Resume => say!("Resuming schedule {id} ({summary})", id, summary),
            ProposedAction::Run => say!("An extra run of schedule {id} ({summary})", id, summary),
        }
    }
}

impl Words for ScheduleSaved {
    fn words(&self) -> String {
        let (id, summary) = (self.view.schedule.id, self.view.schedule.words());
        let edit = match self.edit {
            ScheduleEdit::Added => say!("Schedule {id} added, {summary}", id, summary),
            ScheduleEdit::Updated => say!("Schedule {id} updated, {summary}", id, summary),
            ScheduleEdit::Paused => say!("Schedule {id} paused, {summary}", id, summary),
            ScheduleEdit::Skipped => say!("Schedule {id} skips one run, {summary}", id, summary),
            ScheduleEdit::Resumed => say!("Schedule {id} resumed, {summary}", id, summary),
        };
        edit + &say!("\nNext: {runs}", runs = next_runs(&self.view, 3))
            + &warning_sentences(&self.view, "\n")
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
        match &self.schedule {
            Some(schedule) => say!(
                "Schedule {id} removed, {summary}",
                id = self.id,
                summary = schedule.words()
            ),
            None => say!("Schedule {id} removed, which could not run", id = self.id),
        }
    }
}

impl ToJson for ScheduleRemoved {
    fn to_json(&self) -> Json {
        reply_json(self.id, self)
    }
}

impl Words for RunCancelled {
    fn words(&self) -> String {
        say!("The run of schedule {id} is cancelled.", id = self.id)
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
                say!(
                    "Schedule {id} was run by hand: {outcome}",
                    id,
                    outcome = stored::outcome(outcome.name())
                )
            }
            Self::Started { id } | Self::Ended { id, .. } => {
                say!("Schedule {id} was run by hand", id)
            }
        }
    }
}

impl Words for RunResult {
    fn words(&self) -> String {
        match self {
            Self::Started { id } => say!("Schedule {id} is running; its result will follow.", id),
            Self::Ended { id, outcome, text } => {
                say!(
                    "Schedule {id} {outcome}:\n",
                    id,
                    outcome = stored::outcome(outcome.name())
                ) + text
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
        say!(
            "The clock is trusted until the next boot. It shows {time}.",
            time = date(&self.zone.now())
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
            return if self.only_failed {
                say!("No failed run is waiting.")
            } else {
                say!("Nothing has run yet.")
            };
        }
        let line = |run: &ScheduleRun| {
            let result = one_line(&shorten(&run.text, 300));
            format!(
                "[{}] {}  {}  {result}",
                run.schedule,
                date(&self.zone.show(run.at)),
                stored::outcome(&run.outcome)
            )
        };
        let mut text = self.runs.iter().map(line).collect::<Vec<_>>().join("\n");
        if self.only_failed {
            text += &say!(
                "\n`pinward cron run ID` runs one again, and takes it off this list if it succeeds."
            );
        }
        if self.earlier > 0 {
            let skip = self.skipped as usize + self.runs.len();
            text += &say!(
                "\n{earlier} more came earlier; --skip {skip} shows the next.",
                earlier = self.earlier,
                skip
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
            Self::NotFound(id) => say!(
                "there is no schedule {id}; `pinward cron list` shows them",
                id
            ),
            Self::NotAuthor(id) => {
                say!(
                    "only the owner or its author may change, run or remove schedule {id}; ask one of them",
                    id
                )
            }
            Self::NotRunning(id) => {
                say!(
                    "schedule {id} is not running; `pinward cron pause {id}` stops its later runs",
                    id
                )
            }
            Self::Finished(id) => {
                say!(
                    "schedule {id} is over; `pinward cron update {id} --when TIME` gives it a new time",
                    id
                )
            }
            Self::NothingToSkip(id) => {
                say!(
                    "schedule {id} has no next run to skip; `pinward cron list` shows whether it is paused or held",
                    id
                )
            }
            Self::TwoEnds => say!("a pause has one end; give \"for\" or \"until\", and not both"),
            Self::StillRunning(id) => say!(
                "schedule {id} was not run: its last run has not ended; wait, or use `pinward cron cancel {id}`",
                id
            ),
            Self::NoThread { id, cause } => say!(
                "schedule {id} was not run: no thread could be started: {cause}",
                id,
                cause
            ),
            Self::NotSaved(fault) => say!("the schedule was not saved: {fault}", fault),
            Self::ChangedUntilRestart { id, fault } => say!(
                "schedule {id} is changed only until a restart: {fault}",
                id,
                fault
            ),
            Self::RemovedUntilRestart { id, fault } => say!(
                "schedule {id} is removed only until a restart: {fault}",
                id,
                fault
            ),
            Self::TooMany => say!(
                "there are {most_schedules} schedules already; remove one first",
                most_schedules = MOST_SCHEDULES
            ),
            Self::NothingToChange => say!("nothing was given to change; give a new time or text"),
            Self::BadTime(complaint)
            | Self::BadCommand(complaint)
            | Self::ClockNotVouched(complaint) => complaint.clone(),
            Self::TimePassed(now) => say!(
                "that time has passed, as it is {now} now; give a later one",
                now = date(now)
            ),
            Self::EmptyText => say!("the text is empty; give a device command or a prompt"),
            Self::TextTooLong(bytes) => say!(
                "the text has {bytes} bytes, and the limit is {longest_text}; shorten it",
                bytes,
                longest_text = LONGEST_TEXT
            ),
            Self::TooFrequent { gap, least } => say!(
                "that text is a prompt for a model and would run every {gap}, but the least is {least} \
                 (scheduler.min_interval); choose a longer interval, or write a plain device command",
                gap = show(*gap),
                least = show(*least)
            ),
            Self::UnevenForElapsed => {
                say!(
                    "elapsed time can stand in only for evenly spaced times of the calendar, like \"0 6 * * *\"; use --no-elapsed"
                )
            }
            Self::UnknownChatService(name) => say!(
                "{name} is no chat service; {remedy}",
                name = quoted(name),
                remedy = suggest(name, &CHAT_SERVICES)
            ),
            Self::BadEnd { text, problem } => bad_end(&quoted(text), problem),
        }
    }
}

fn bad_end(text: &str, problem: &EndProblem) -> String {
    let examples = say!(
        "write it like \"friday\", \"friday 18:00\", \"tomorrow 6am\", \"18:00\" or \"2027-03-01\""
    );
    match problem {
        EndProblem::Repeats => say!(
            "{text} repeats, so it is no end; {examples}",
            text,
            examples
        ),
        EndProblem::NotATime => say!("{text} is not a day or a time; {examples}", text, examples),
        EndProblem::Passed(now) => {
            say!(
                "{text} has passed, as it is {now} now; give a later time",
                text,
                now = date(now)
            )
        }
        EndProblem::OverAYearAway => say!("{text} is over a year away; give an earlier time", text),
        EndProblem::ClockNotTrusted => say!(
            "the clock is not trusted, so {text} is unknown; give a length of time, like \"3 days\", or {remedy}",
            text,
            remedy = clock_remedy()
        ),
    }
}
