//! What Pinward itself says in a conversation: the slash commands' answers, and why a message got no better reply.

use serde_json::{Value as Json, json};

use super::receipts::nothing_switched;
use super::{Locale, ToJson, Words, listed, say, sentence, suggest, titled, translated};
use crate::base::text::quoted;
use crate::devices::{DeviceKind, Devices};
use crate::store::StoreError;

/// Each slash command, what follows it, and what it does.
const SLASH_COMMANDS: [(&str, &str, &str); 13] = [
    ("/help", "", sentence!("this text")),
    ("/devices", "", sentence!("every device and its state")),
    (
        "/routine",
        "",
        sentence!(
            "list the routines; /routine run NAME, and also stop, status, approve and advance"
        ),
    ),
    (
        "/clear",
        "",
        sentence!("archive this conversation and start anew; /clear all deletes it. Notes stay"),
    ),
    (
        "/pin",
        " TEXT",
        sentence!("have every turn know a fact; the owner's alone"),
    ),
    ("/pins", "", sentence!("list the pinned facts")),
    ("/unpin", " ID", sentence!("delete one")),
    (
        "/queryrewrite",
        "",
        sentence!("on or off: spell out a vague follow-up before the memory is searched"),
    ),
    (
        "/model",
        " NAME",
        sentence!("choose the model of this conversation; with no name, list them"),
    ),
    ("/stop", "", sentence!("interrupt the reply in progress")),
    (
        "/estop",
        "",
        sentence!("emergency stop; the owner lifts it with /estop resume"),
    ),
    (
        "/approve",
        " ID",
        sentence!("confirm a request, as yes does"),
    ),
    ("/deny", " ID", sentence!("drop a request, as no does")),
];

/// Plain commands that work on these very devices.
fn examples(devices: &Devices) -> String {
    let first = |fits: fn(&DeviceKind) -> bool| devices.iter().find(|device| fits(device.kind));
    let mut examples = Vec::new();
    examples.extend(
        first(DeviceKind::is_toggle)
            .map(|device| say!("\"{device} on for 20s\"", device = device.id)),
    );
    examples.extend(
        first(DeviceKind::is_percent).map(|device| say!("\"{device} 40%\"", device = device.id)),
    );
    examples.extend(first(DeviceKind::is_sampled).map(|device| {
        say!(
            "\"what's the {device}\"",
            device = device.name.to_lowercase()
        )
    }));
    examples.push(say!("\"status\""));
    listed(&examples)
}

pub fn help(devices: &Devices) -> String {
    let mut text = say!(
        "Say what you want in your own words. Plain commands need no model: {examples}.",
        examples = examples(devices)
    );
    for (name, argument, meaning) in SLASH_COMMANDS {
        text += &format!(
            "\n  {:<13} {}",
            format!("{name}{argument}"),
            translated(meaning)
        );
    }
    text
}

pub fn hello(devices: &Devices) -> String {
    say!("Hello. Try {examples}.", examples = examples(devices))
}

pub fn plain_commands_work(devices: &Devices) -> String {
    say!(
        "Plain commands work without one: {examples}.",
        examples = examples(devices)
    )
}

/// A slash command that cannot be run as it was typed.
pub enum SlashProblem {
    /// With its name.
    Unknown(String),
    /// `/approve` or `/deny`, which is given here, came with no id.
    NeedsId(String),
    ClearUsage,
    RoutineUsage,
    QueryRewriteUsage,
}

impl Words for SlashProblem {
    fn words(&self) -> String {
        match self {
            Self::Unknown(name) => {
                say!(
                    "{name} is not a command; {remedy}",
                    name = quoted(name),
                    remedy = suggest(name, &SLASH_COMMANDS.map(|(name, ..)| name))
                )
            }
            Self::NeedsId(name) => say!("{name} needs the request's id; or answer yes or no", name),
            Self::RoutineUsage => say!(
                "write /routine, or /routine run NAME; or stop, status, approve or advance in place of run"
            ),
            Self::ClearUsage => {
                say!("use /clear to archive this conversation, or /clear all to delete it")
            }
            Self::QueryRewriteUsage => say!("use /queryrewrite on, or /queryrewrite off"),
        }
    }
}

/// The agent's own short answers, and its reasons for giving none.
#[derive(Clone, Copy)]
pub enum AgentNote {
    Welcome,
    NoDevices,
    EmptyMessage,
    /// With its length in bytes.
    MessageTooLong(usize),
    /// With the limit in bytes.
    ConversationIdTooLong(usize),
    Busy,
    Stopped,
    /// The order is for another time, or has a condition, and the grammar could not read that part.
    ForLater,
    /// The message states a limit, which only the config can.
    StatesALimit,
    /// A local model's answer was dropped, because it spoke for the household or could not be checked.
    CannotTell,
    TooManyInvalidCalls,
    KeptRepeating,
    /// With `agent.max_iterations`.
    TooManySteps(usize),
    EmptyAnswer,
    NoModelSetUp,
    ModelFailedMidway,
    NoModelAnswered,
    /// A request with an id was sent again, and the first was cut short by a restart.
    OutcomeUnknown,
}

impl Words for AgentNote {
    fn words(&self) -> String {
        match self {
            Self::Welcome => say!("Any time."),
            Self::NoDevices => say!("The config declares no devices."),
            Self::EmptyMessage => say!("the message is empty; /help shows what to say"),
            Self::MessageTooLong(bytes) => say!(
                "the message is too long: {bytes} bytes, and the limit is 64 KiB; send a shorter one",
                bytes
            ),
            Self::ConversationIdTooLong(most) => {
                say!(
                    "the conversation's id is too long; keep it under {most} bytes",
                    most
                )
            }
            Self::Busy => say!(
                "Pinward is busy with other requests; try again shortly. Plain commands still work."
            ),
            Self::Stopped => say!("This request was stopped before it was finished."),
            Self::ForLater => say!(
                "That is for another time or has a condition that I could not read; \"fan off in two hours\", \"pump \
                 off until Friday\" and \"pump on for 20s every day at 6\" work."
            ),
            Self::StatesALimit => say!(
                "That states a limit, which a message cannot set. To switch something now, give the exact value, like \
                 \"fan 60%\" or \"pump on for 5m\". To limit how long a device runs, give it max_on in the config."
            ),
            Self::CannotTell => say!("I can't answer that reliably with this small model."),
            Self::TooManyInvalidCalls => say!(
                "I stopped, because the model kept making calls that were not valid. Try other words."
            ),
            Self::KeptRepeating => say!("Stopped early: the model kept repeating the same call."),
            Self::TooManySteps(most) => {
                say!(
                    "I stopped after {most} steps without an answer (the agent.max_iterations limit). Try a simpler request.",
                    most
                )
            }
            Self::EmptyAnswer => say!("The model gave an empty answer; try again."),
            Self::NoModelSetUp => say!(
                "That needs a model, and none is set up; add a [[providers]] entry to the config."
            ),
            Self::ModelFailedMidway => say!("The model failed before it had finished."),
            Self::NoModelAnswered => say!("That needs a model, and none answered."),
            Self::OutcomeUnknown => say!(
                "Pinward restarted during this request, so its outcome is unknown. It was not run again; check the \
                 devices, and use a new id to repeat it."
            ),
        }
    }
}

/// For "off until ..." whose end could not be read. `reason` is `None` if it gave no end at all.
pub fn not_held(reason: Option<&dyn Words>, was_switched_off: bool) -> String {
    let no_end =
        || say!("it gives no length of time; say it like \"for 3 days\" or \"until Friday\"");
    let reason = reason.map_or_else(no_end, Words::words);
    if was_switched_off {
        say!(
            "Not held off, so a schedule or a rule may switch it on again: {reason}",
            reason
        )
    } else {
        say!("Not held off: {reason}", reason)
    }
}

/// The answer to `/stop`.
pub struct Interrupted {
    pub has_stopped_any: bool,
}

impl Words for Interrupted {
    fn words(&self) -> String {
        if self.has_stopped_any {
            say!("Stopped.")
        } else {
            say!("No request was in progress to stop.")
        }
    }
}

pub fn outputs_left_running() -> String {
    say!("Outputs were left as they are. /estop makes them all safe.")
}

/// The answer to `/clear`.
pub struct Cleared {
    pub is_erased: bool,
}

impl Words for Cleared {
    fn words(&self) -> String {
        if self.is_erased {
            say!("This conversation is cleared, and its saved turns are deleted. Notes are kept.")
        } else {
            say!("This conversation is cleared, and its saved turns are archived. Notes are kept.")
        }
    }
}

/// The answer to `/queryrewrite`.
pub struct QueryRewriting {
    pub is_on: bool,
}

impl Words for QueryRewriting {
    fn words(&self) -> String {
        if self.is_on {
            say!(
                "Query rewriting is on: a model spells out a vague follow-up before the memory is searched."
            )
        } else {
            say!("Query rewriting is off: the memory is searched for the message as it stands.")
        }
    }
}

/// The answer to `/model`. `usual` is the bot's own model, if it has one.
pub enum ModelChoice {
    Shown {
        usual: Option<String>,
        /// The conversation's choice, and whether the config still has it.
        chosen: Option<(String, bool)>,
        choices: Vec<String>,
    },
    Reset {
        usual: Option<String>,
    },
    Chosen {
        name: String,
        is_listed: bool,
    },
}

impl Words for ModelChoice {
    fn words(&self) -> String {
        let or_usual = |name: &Option<String>| name.clone().unwrap_or(say!("the usual models"));
        match self {
            Self::Shown {
                usual,
                chosen,
                choices,
            } => {
                let now = match chosen {
                    None => say!("This conversation uses {model}.", model = or_usual(usual)),
                    Some((model, true)) => say!(
                        "This conversation uses {model}; /model default undoes that.",
                        model
                    ),
                    Some((name, false)) => say!(
                        "This conversation uses {model}, since {name} has left the config.",
                        model = or_usual(usual),
                        name
                    ),
                };
                now + &say!(
                    "\nTo choose, say /model and one of: {choices}.",
                    choices = listed(choices)
                )
            }
            Self::Reset { usual } => say!(
                "This conversation uses {model} again.",
                model = or_usual(usual)
            ),
            Self::Chosen { name, is_listed } => {
                let text = say!(
                    "This conversation now uses {model}, and the usual models if that fails.",
                    model = name
                );
                if *is_listed {
                    text
                } else {
                    text + &say!(" The config does not name it, so its name is unchecked.")
                }
            }
        }
    }
}

/// Why `/model` has changed nothing.
pub enum ModelProblem {
    NoneSetUp,
    /// It names no provider, route or model.
    Unknown(String),
    NotOneWord {
        choices: Vec<String>,
    },
    /// A model that the config does not name costs the owner's money, so a member may not choose it.
    OnlyForOwner {
        name: String,
        choices: Vec<String>,
    },
    NotSaved(StoreError),
}

impl Words for ModelProblem {
    fn words(&self) -> String {
        match self {
            Self::NoneSetUp => say!("no model is set up; add a [[providers]] entry to the config"),
            Self::Unknown(problem) => problem.clone(),
            Self::NotOneWord { choices } => {
                say!(
                    "/model takes one word, like PROVIDER/MODEL or one of: {choices}",
                    choices = listed(choices)
                )
            }
            Self::OnlyForOwner { name, choices } => {
                say!(
                    "{name} is not in the config, so only the owner may choose it; use {choices}",
                    name = quoted(name),
                    choices = listed(choices)
                )
            }
            Self::NotSaved(error) => error.words(),
        }
    }
}

/// These are only given in a conversation, so a program gets no more than their words.
macro_rules! only_words {
    ($($answer:ty),*) => {$(
        impl ToJson for $answer {
            fn to_json(&self) -> Json {
                words_as_json(self)
            }
        }
    )*};
}
only_words!(Cleared, QueryRewriting, ModelChoice);

fn words_as_json(answer: &dyn Words) -> Json {
    json!({"ok": true, "reply": answer.words()})
}

/// Why a schedule's prompt has not done its job, though its turn ended well.
pub enum Shortfall {
    /// With the request's id.
    OnlyAskedToConfirm(String),
    NoCapableModel,
    ChangeRefused,
    OnlyAskedAQuestion,
}

impl Words for Shortfall {
    fn words(&self) -> String {
        match self {
            Self::OnlyAskedToConfirm(id) => {
                say!(
                    "It only asked for confirmation: answer `/approve {id}`, or use `pinward approve {id}`.",
                    id
                )
            }
            Self::NoCapableModel => say!("It needs a model, and none that could do it answered."),
            Self::ChangeRefused => say!("A change was refused."),
            Self::OnlyAskedAQuestion => {
                say!("It only asked a question; put the answer into the prompt.")
            }
        }
    }
}

pub fn scheduled_device_is_gone(id: &str) -> String {
    say!(
        "{id} is no longer in the config; update or remove the schedule",
        id
    )
}

pub fn raw_pin_in_schedule() -> String {
    say!("a raw pin has no limits, so it cannot be scheduled; declare it as a device")
}

pub fn incomplete_command(question: &str) -> String {
    say!("the command is not complete: {question}", question)
}

/// Whether a saved reply looks as if it had our own lines in it. A small model that is shown such a reply imitates them.
pub fn may_hold_a_receipt(reply: &str) -> bool {
    let has_ours = |locale: &Locale| {
        let _locale = locale.enter();
        let colon = titled("", "");
        [colon, nothing_switched(), AgentNote::CannotTell.words()]
            .iter()
            .any(|ours| reply.contains(ours))
    };
    // The conversation may have been in any of the household's languages.
    has_ours(&Locale::default()) || Locale::household().iter().any(has_ours)
}
