//! What is said about routines: the answers to commands, their questions and their news.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::approvals::Summary;
use super::{ToJson, Words};
use crate::automation::routines::{LARGEST_SCALE, Routine, RoutineError, RoutineView};
use crate::base::duration::show;
use crate::base::text::{counted, json_number, quoted, suggest};
use crate::events::{Ending, RoutineNews, RoutineState, StepFailure, StepNews, StepRef, StopCause};
use crate::policy::untrusted;

const HOW_TO_ADD: &str = "write one in the config's [routines] section";

/// Every routine.
pub struct RoutineList(pub Vec<RoutineView>);

/// One routine, with its steps.
pub struct RoutineStatus(pub RoutineView);

/// What a command has done to a routine, and how that stands now.
pub struct RoutineOutcome {
    pub change: RoutineChange,
    pub view: RoutineView,
}

/// What a command has done to a routine.
pub enum RoutineChange {
    /// With the scale, as a factor.
    Started(f64),
    Stopped,
    /// It was told to stop, and was not running.
    WasIdle,
    Approved(StepRef),
    Advanced(StepRef),
    /// The model that works on a prompt has said that it is done.
    EndsWithReply,
}

impl Words for StepRef {
    fn words(&self) -> String {
        format!("step {} of {} ({})", self.number, self.of, self.text)
    }
}

impl Words for StepFailure {
    fn words(&self) -> String {
        match self {
            Self::Reported(reason) => reason.trim_end_matches('.').into(),
            Self::Held(id) => format!("{id} is on hold; end that with `pinward release {id}`"),
            Self::CutShort(id) => {
                format!("{id} was stopped before its time; `pinward why {id}` tells by what")
            }
            Self::Lost(id) => format!("the state of {id} is unknown; `pinward get {id}` tells why"),
            Self::Undecided => {
                "a value that it needs is unknown; `pinward status` tells which".into()
            }
            Self::TimedOut(limit) => format!("it was not over within {}", show(*limit)),
            Self::NoAnswer(limit) => format!("nobody said yes within {}", show(*limit)),
            Self::Looping(times) => {
                format!("it has come round {times} times; check the routine's jumps")
            }
        }
    }
}

/// It completes "stopped by ...".
impl Words for StopCause {
    fn words(&self) -> String {
        match self {
            Self::Request(conversation) => conversation,
            Self::EmergencyStop => "the emergency stop",
            Self::Safe => "`pinward safe`, or an order to switch everything off",
            Self::Reload => "a reload that changed it",
            Self::Shutdown => "Pinward's shutdown",
            Self::Restart => "a restart",
        }
        .into()
    }
}

/// The news, without the routine's name.
fn what_happened(news: &RoutineNews) -> String {
    let (name, step) = (&news.routine, news.step.words());
    match &news.what {
        StepNews::Skipped(id) => format!("skipped {step}, because {id} is on hold"),
        StepNews::Retrying(failure, pause) => {
            format!(
                "{step} failed: {}. It is tried again in {}",
                failure.words(),
                show(*pause)
            )
        }
        StepNews::GoingOn(failure) => {
            format!("{step} failed: {}. The routine goes on", failure.words())
        }
        StepNews::Asking(limit) => format!(
            "{step} waits for a yes, for {} at most. Give it with `/routine approve {name}` in a chat, or `pinward \
             routine approve {name}`",
            show(*limit)
        ),
        StepNews::Replied(reply) => {
            format!("step {}: {}", news.step.number, untrusted::unfence(reply))
        }
        StepNews::Ended { ending, not_undone } => {
            let mut text = match ending {
                Ending::Done => "done".into(),
                Ending::Early => format!("ended early, by its own condition, at {step}"),
                Ending::Stopped(cause) => format!("stopped by {} at {step}", cause.words()),
                Ending::Failed(failure) => format!("failed at {step}: {}", failure.words()),
            };
            if !not_undone.is_empty() {
                text += &format!(". NOT made safe or put back: {}", not_undone.join("; "));
            }
            text
        }
    }
}

impl Words for RoutineNews {
    fn words(&self) -> String {
        format!("routine {}: {}", self.routine, what_happened(self))
    }
}

impl Words for RoutineError {
    fn words(&self) -> String {
        match self {
            Self::NotFound { name, known } => no_such_routine(name, known),
            Self::AlreadyRunning(name, step) => format!(
                "routine {name} is already running, at {}; wait for it, or end it with `pinward routine stop {name}`",
                step.words()
            ),
            Self::SharesAScene { other, device } => format!(
                "routine {other} is running, and has {device} in a scene too; wait for it, or end it with `pinward routine stop {other}`"
            ),
            Self::NotRunning(name) => {
                format!("routine {name} is not running; start it with `pinward routine run {name}`")
            }
            Self::CoolingDown(name, left) => format!(
                "routine {name} has only just run (cooldown_secs); try again in {}",
                show(Duration::from_secs(left.as_secs() + 1))
            ),
            Self::EmergencyStop => crate::devices::Halted::Stopped.to_string(),
            Self::BadScale(text) => {
                format!(
                    "{} is no scale; write a percentage up to {LARGEST_SCALE}%, like 120%",
                    quoted(text)
                )
            }
            Self::BadStatus(text) => format!(
                "{} is no status; use completed, skipped or failed",
                quoted(text)
            ),
            Self::NotWaiting(name) => {
                format!("routine {name} waits for no yes; `pinward routine list` shows its step")
            }
            Self::NeedsYes(name) => {
                format!(
                    "this step of routine {name} waits for a yes; give it with `pinward routine approve {name}`"
                )
            }
            Self::MovedOn(name) => format!(
                "routine {name} has left that step; `pinward routine list` shows where it is"
            ),
            Self::NoThread(cause) => {
                format!("the routine could not start: {cause}; the system may be out of memory")
            }
        }
    }
}

fn no_such_routine(name: &str, known: &[String]) -> String {
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    let remedy = if known.is_empty() {
        HOW_TO_ADD.into()
    } else {
        suggest(name, &known)
    };
    format!("there is no routine {}; {remedy}", quoted(name))
}

/// What it is doing, or how it last ended.
impl Words for RoutineView {
    fn words(&self) -> String {
        let state = match (&self.run, &self.last) {
            (Some(run), _) if run.state == RoutineState::Waiting => {
                format!("waits for a yes at {}", run.step.words())
            }
            (Some(run), _) => format!("running {}", run.step.words()),
            (None, Some(last)) => format!("idle; last run: {}", what_happened(last)),
            (None, None) => format!("idle; {}", counted(self.routine.steps.len(), "step")),
        };
        format!("{}: {state}", self.routine.name)
    }
}

impl ToJson for RoutineView {
    fn to_json(&self) -> Json {
        let (routine, run) = (&self.routine, self.run.as_ref());
        let last = self.last.as_ref().and_then(|last| match &last.what {
            StepNews::Ended { ending, .. } => Some(
                json!({"outcome": ending.key(), "step": last.step.number, "text": last.words()}),
            ),
            _ => None,
        });
        json!({
            "name": routine.name,
            "description": routine.description,
            "steps": routine.steps.iter().map(|step| step.text.as_str()).collect::<Json>(),
            "state": run.map_or(RoutineState::Idle, |run| run.state).key(),
            "step": run.map(|run| run.step.number),
            "started_by": run.map(|run| run.starter.conversation.as_str()),
            "last": last,
        })
    }
}

/// The view's line, and under it what else there is to know of the routine.
fn with_remarks(view: &RoutineView) -> String {
    let (routine, mut text) = (&view.routine, view.words());
    if !routine.description.is_empty() {
        text += &format!("\n  {}", routine.description);
    }
    if !routine.unused_triggers.is_empty() {
        text += &format!(
            "\n  Its triggers ({}) are not followed; have a rule or a schedule `run {}`.",
            routine.unused_triggers.join(", "),
            routine.name
        );
    }
    text
}

impl Words for RoutineList {
    fn words(&self) -> String {
        if self.0.is_empty() {
            return format!("There are no routines; {HOW_TO_ADD}.");
        }
        self.0
            .iter()
            .map(with_remarks)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl ToJson for RoutineList {
    fn to_json(&self) -> Json {
        Json::Array(self.0.iter().map(ToJson::to_json).collect())
    }
}

impl Words for RoutineStatus {
    fn words(&self) -> String {
        let mut text = with_remarks(&self.0);
        for (number, step) in (1..).zip(&self.0.routine.steps) {
            text += &format!("\n  {number}. {}", step.text);
        }
        text
    }
}

impl ToJson for RoutineStatus {
    fn to_json(&self) -> Json {
        self.0.to_json()
    }
}

impl RoutineOutcome {
    /// How the run has ended, if it is over.
    fn end(&self) -> Option<&RoutineNews> {
        self.view
            .last
            .as_ref()
            .filter(|_| self.view.run.is_none() && !matches!(self.change, RoutineChange::WasIdle))
    }

    /// False if the run has gone wrong, or one that was to be seen through has been stopped.
    pub fn is_ok(&self) -> bool {
        self.end().is_none_or(|end| {
            let is_stopped = matches!(
                end.what,
                StepNews::Ended {
                    ending: Ending::Stopped(_),
                    ..
                }
            );
            end.is_expected() && (!is_stopped || matches!(self.change, RoutineChange::Stopped))
        })
    }
}

impl Words for RoutineOutcome {
    fn words(&self) -> String {
        let name = &self.view.routine.name;
        let done = match (&self.change, self.end()) {
            (RoutineChange::WasIdle, _) => return format!("routine {name}: was not running"),
            (RoutineChange::EndsWithReply, _) => {
                return format!("routine {name}: the step ends with your reply");
            }
            // The audit log and the receipt say who asked, so the words do not.
            (RoutineChange::Stopped, Some(end)) if end.is_expected() => {
                return format!("routine {name}: stopped at {}", end.step.words());
            }
            (RoutineChange::Started(_) | RoutineChange::Stopped, Some(end)) => return end.words(),
            (RoutineChange::Stopped, None) => {
                return format!(
                    "routine {name}: stopping; a device has yet to be made safe or put back"
                );
            }
            (RoutineChange::Started(factor), None) => format!("started{}", at_scale(*factor)),
            (RoutineChange::Approved(step), _) => format!("step {} approved", step.number),
            (RoutineChange::Advanced(step), _) => format!("step {} ended", step.number),
        };
        let now = match (&self.view.run, self.end()) {
            (Some(run), _) if run.state == RoutineState::Waiting => {
                format!("; {} waits for `/routine approve {name}`", run.step.words())
            }
            (Some(run), _) => format!("; now at {}", run.step.words()),
            (None, end) => end
                .map(|end| format!("; {}", what_happened(end)))
                .unwrap_or_default(),
        };
        format!("routine {name}: {done}{now}")
    }
}

impl ToJson for RoutineOutcome {
    fn to_json(&self) -> Json {
        let mut json = self.view.to_json();
        json["ok"] = self.is_ok().into();
        json[if self.is_ok() { "reply" } else { "error" }] = self.words().into();
        json
    }
}

fn at_scale(factor: f64) -> String {
    if factor == 1.0 {
        String::new()
    } else {
        format!(" at {}%", json_number((factor * 1e4).round() / 100.0))
    }
}

pub fn proposed_run(routine: &Routine, factor: f64) -> Summary {
    let mut text = format!("Running routine {}{}", routine.name, at_scale(factor));
    let changed = routine.changed_devices();
    if !changed.is_empty() {
        text += &format!(" (it changes {})", changed.join(", "));
    }
    Summary::plain(text)
}

pub fn proposed_yes(routine: &Routine, step: &StepRef) -> Summary {
    Summary::plain(format!(
        "The yes for routine {}, {}",
        routine.name,
        step.words()
    ))
}

pub fn proposed_end(routine: &Routine, step: &StepRef, has_failed: bool) -> Summary {
    let how = if has_failed {
        "as failed"
    } else {
        "and going on"
    };
    Summary::plain(format!(
        "Ending {} of routine {} {how}",
        step.words(),
        routine.name
    ))
}

pub fn reported_failure(reason: Option<String>) -> String {
    reason.unwrap_or_else(|| "it was reported as failed".into())
}

/// Why a prompt's step has failed, when its model has asked for something that needs a yes.
pub fn prompt_needs_a_person(subject: &str) -> String {
    format!(
        "the model asked for {subject}, which needs a person's yes; make that a step of its own"
    )
}

/// For a rule whose `run` was refused.
pub fn not_started_by_rule(rule: &str, reason: &str) -> String {
    format!("rule {rule}: {reason}")
}

/// For a command with no daemon, which has started a run.
pub fn staying_for(view: &RoutineView) -> String {
    format!(
        "No daemon is running, so this stays until the routine ends; Ctrl-C stops it.\n{}",
        view.words()
    )
}
