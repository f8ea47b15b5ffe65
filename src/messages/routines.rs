//! What is said about routines: the answers to commands, their questions and their news.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::approvals::Summary;
use super::phrases::FULL_STOPS;
use super::{ToJson, Words, and_also, listed, say, show, suggest, titled};
use crate::automation::routines::{LARGEST_SCALE, Routine, RoutineError, RoutineView};
use crate::base::text::{json_number, quoted};
use crate::events::{Ending, RoutineNews, RoutineState, StepFailure, StepNews, StepRef, StopCause};
use crate::policy::untrusted;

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
        say!(
            "step {number} of {of} ({text})",
            number = self.number,
            of = self.of,
            text = self.text
        )
    }
}

impl Words for StepFailure {
    fn words(&self) -> String {
        match self {
            Self::Reported(reason) => reason.trim_end_matches(FULL_STOPS).into(),
            Self::Held(id) => say!("{id} is on hold; end that with `pinward release {id}`", id),
            Self::CutShort(id) => {
                say!(
                    "{id} was stopped before its time; `pinward why {id}` tells by what",
                    id
                )
            }
            Self::Lost(id) => say!(
                "the state of {id} is unknown; `pinward get {id}` tells why",
                id
            ),
            Self::Undecided => {
                say!("a value that it needs is unknown; `pinward status` tells which")
            }
            Self::TimedOut(limit) => say!("it was not over within {limit}", limit = show(*limit)),
            Self::NoAnswer(limit) => say!("nobody said yes within {limit}", limit = show(*limit)),
            Self::Looping(times) => {
                say!(
                    "it has come round {times} times; check the routine's jumps",
                    times
                )
            }
        }
    }
}

/// It completes "stopped by ...".
impl Words for StopCause {
    fn words(&self) -> String {
        match self {
            Self::Request(conversation) => conversation.clone(),
            Self::EmergencyStop => say!("the emergency stop"),
            Self::Safe => say!("`pinward safe`, or an order to switch everything off"),
            Self::Reload => say!("a reload that changed it"),
            Self::Shutdown => say!("Pinward's shutdown"),
            Self::Restart => say!("a restart"),
        }
    }
}

fn about(name: &str, text: &str) -> String {
    say!("routine {name}: {text}", name, text)
}

/// The news, without the routine's name.
fn what_happened(news: &RoutineNews) -> String {
    let (name, step) = (&news.routine, news.step.words());
    match &news.what {
        StepNews::Skipped(id) => say!("skipped {step}, because {id} is on hold", step, id),
        StepNews::Retrying(failure, pause) => {
            say!(
                "{step} failed: {failure}. It is tried again in {pause}",
                step,
                failure = failure.words(),
                pause = show(*pause)
            )
        }
        StepNews::GoingOn(failure) => {
            say!(
                "{step} failed: {failure}. The routine goes on",
                step,
                failure = failure.words()
            )
        }
        StepNews::Asking(limit) => say!(
            "{step} waits for a yes, for {limit} at most. Give it with `/routine approve {name}` in a chat, or \
                 `pinward routine approve {name}`",
            step,
            limit = show(*limit),
            name
        ),
        StepNews::Replied(reply) => {
            say!(
                "step {number}: {reply}",
                number = news.step.number,
                reply = untrusted::unfence(reply)
            )
        }
        StepNews::Ended { ending, not_undone } => {
            let mut text = match ending {
                Ending::Done => say!("done"),
                Ending::Early => say!("ended early, by its own condition, at {step}", step),
                Ending::Stopped(cause) => {
                    say!("stopped by {cause} at {step}", cause = cause.words(), step)
                }
                Ending::Failed(failure) => say!(
                    "failed at {step}: {failure}",
                    step,
                    failure = failure.words()
                ),
            };
            if !not_undone.is_empty() {
                text = say!(
                    "{text}. NOT made safe or put back: {outputs}",
                    text,
                    outputs = not_undone.join("; ")
                );
            }
            text
        }
    }
}

impl Words for RoutineNews {
    fn words(&self) -> String {
        about(&self.routine, &what_happened(self))
    }
}

impl Words for RoutineError {
    fn words(&self) -> String {
        match self {
            Self::NotFound { name, known } => no_such_routine(name, known),
            Self::AlreadyRunning(name, step) => say!(
                "routine {name} is already running, at {step}; wait for it, or end it with `pinward routine stop {name}`",
                name,
                step = step.words()
            ),
            Self::SharesAScene { other, device } => say!(
                "routine {other} is running, and has {device} in a scene too; wait for it, or end it with `pinward \
                 routine stop {other}`",
                other,
                device
            ),
            Self::NotRunning(name) => {
                say!(
                    "routine {name} is not running; start it with `pinward routine run {name}`",
                    name
                )
            }
            Self::CoolingDown(name, left) => say!(
                "routine {name} has only just run (cooldown_secs); try again in {left}",
                name,
                left = show(Duration::from_secs(left.as_secs() + 1))
            ),
            Self::EmergencyStop => crate::devices::Halted::Stopped.words(),
            Self::BadScale(text) => {
                say!(
                    "{text} is no scale; write a percentage up to {largest_scale}%, like 120%",
                    text = quoted(text),
                    largest_scale = LARGEST_SCALE
                )
            }
            Self::BadStatus(text) => say!(
                "{text} is no status; use completed, skipped or failed",
                text = quoted(text)
            ),
            Self::NotWaiting(name) => {
                say!(
                    "routine {name} waits for no yes; `pinward routine list` shows its step",
                    name
                )
            }
            Self::NeedsYes(name) => {
                say!(
                    "this step of routine {name} waits for a yes; give it with `pinward routine approve {name}`",
                    name
                )
            }
            Self::MovedOn(name) => say!(
                "routine {name} has left that step; `pinward routine list` shows where it is",
                name
            ),
            Self::NoThread(cause) => {
                say!(
                    "the routine could not start: {cause}; the system may be out of memory",
                    cause
                )
            }
        }
    }
}

fn no_such_routine(name: &str, known: &[String]) -> String {
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    let remedy = if known.is_empty() {
        say!("write one in the config's [routines] section")
    } else {
        suggest(name, &known)
    };
    say!(
        "there is no routine {name}; {remedy}",
        name = quoted(name),
        remedy
    )
}

/// What it is doing, or how it last ended.
impl Words for RoutineView {
    fn words(&self) -> String {
        let state = match (&self.run, &self.last) {
            (Some(run), _) if run.state == RoutineState::Waiting => {
                say!("waits for a yes at {step}", step = run.step.words())
            }
            (Some(run), _) => say!("running {step}", step = run.step.words()),
            (None, Some(last)) => say!("idle; last run: {outcome}", outcome = what_happened(last)),
            (None, None) if self.routine.steps.len() == 1 => say!("idle; 1 step"),
            (None, None) => say!("idle; {count} steps", count = self.routine.steps.len()),
        };
        titled(&self.routine.name, &state)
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
        text += &say!(
            "\n  Its triggers ({unused_triggers}) are not followed; have a rule or a schedule `run {name}`.",
            unused_triggers = routine.unused_triggers.join(", "),
            name = routine.name
        );
    }
    text
}

impl Words for RoutineList {
    fn words(&self) -> String {
        if self.0.is_empty() {
            return say!("There are no routines; write one in the config's [routines] section.");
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
            (RoutineChange::WasIdle, _) => return about(name, &say!("was not running")),
            (RoutineChange::EndsWithReply, _) => {
                return about(name, &say!("the step ends with your reply"));
            }
            // The audit log and the receipt say who asked, so the words do not.
            (RoutineChange::Stopped, Some(end)) if end.is_expected() => {
                return about(name, &say!("stopped at {step}", step = end.step.words()));
            }
            (RoutineChange::Started(_) | RoutineChange::Stopped, Some(end)) => return end.words(),
            (RoutineChange::Stopped, None) => {
                return about(
                    name,
                    &say!("stopping; a device has yet to be made safe or put back"),
                );
            }
            (RoutineChange::Started(factor), None) => at_scale(say!("started"), *factor),
            (RoutineChange::Approved(step), _) => {
                say!("step {number} approved", number = step.number)
            }
            (RoutineChange::Advanced(step), _) => say!("step {number} ended", number = step.number),
        };
        let now = match (&self.view.run, self.end()) {
            (Some(run), _) if run.state == RoutineState::Waiting => {
                say!(
                    "{step} waits for `/routine approve {name}`",
                    step = run.step.words(),
                    name
                )
            }
            (Some(run), _) => say!("now at {step}", step = run.step.words()),
            (None, Some(end)) => what_happened(end),
            (None, None) => return about(name, &done),
        };
        about(name, &and_also(&done, &now))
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

fn at_scale(text: String, factor: f64) -> String {
    if factor == 1.0 {
        return text;
    }
    say!(
        "{text} at {scale}",
        text,
        scale = format!("{}%", json_number((factor * 1e4).round() / 100.0))
    )
}

pub fn proposed_run(routine: &Routine, factor: f64) -> Summary {
    let changed = routine.changed_devices();
    Summary::plain(&|| {
        let text = at_scale(say!("Running routine {name}", name = routine.name), factor);
        if changed.is_empty() {
            text
        } else {
            say!(
                "{text} (it changes {devices})",
                text,
                devices = listed(&changed)
            )
        }
    })
}

pub fn proposed_yes(routine: &Routine, step: &StepRef) -> Summary {
    Summary::plain(&|| {
        say!(
            "The yes for routine {name}, {step}",
            name = routine.name,
            step = step.words()
        )
    })
}

pub fn proposed_end(routine: &Routine, step: &StepRef, has_failed: bool) -> Summary {
    Summary::plain(&|| {
        let (step, name) = (step.words(), &routine.name);
        if has_failed {
            say!("Ending {step} of routine {name} as failed", step, name)
        } else {
            say!("Ending {step} of routine {name} and going on", step, name)
        }
    })
}

pub fn reported_failure(reason: Option<String>) -> String {
    reason.unwrap_or_else(|| say!("it was reported as failed"))
}

/// Why a prompt's step has failed, when its model has asked for something that needs a yes.
pub fn prompt_needs_a_person(subject: &str) -> String {
    say!(
        "the model asked for {subject}, which needs a person's yes; make that a step of its own",
        subject
    )
}

/// For a rule whose `run` was refused.
pub fn not_started_by_rule(rule: &str, reason: &str) -> String {
    say!("rule {id}: {text}", id = rule, text = reason)
}

/// For a command with no daemon, which has started a run.
pub fn staying_for(view: &RoutineView) -> String {
    format!(
        "No daemon is running, so this stays until the routine ends; Ctrl-C stops it.\n{}",
        view.words()
    )
}
