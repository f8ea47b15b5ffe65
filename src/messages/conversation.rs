//! What Pinward itself says in a conversation: the slash commands' answers, and why a message got no better reply.

use serde_json::{Value as Json, json};

use super::receipts::nothing_switched;
use super::{ToJson, Words};
use crate::base::text::{quoted, suggest};
use crate::devices::{DeviceKind, Devices};
use crate::store::StoreError;

/// Each slash command, what follows it, and what it does.
const SLASH_COMMANDS: [(&str, &str, &str); 13] = [
    ("/help", "", "this text"),
    ("/devices", "", "every device and its state"),
    (
        "/routine",
        "",
        "list the routines; /routine run NAME, and also stop, status, approve and advance",
    ),
    (
        "/clear",
        "",
        "archive this conversation and start anew; /clear all deletes it. Notes stay",
    ),
    (
        "/pin",
        " TEXT",
        "have every turn know a fact; the owner's alone",
    ),
    ("/pins", "", "list the pinned facts"),
    ("/unpin", " ID", "delete one"),
    (
        "/queryrewrite",
        "",
        "on or off: spell out a vague follow-up before the memory is searched",
    ),
    (
        "/model",
        " NAME",
        "choose the model of this conversation; with no name, list them",
    ),
    ("/stop", "", "interrupt the reply in progress"),
    (
        "/estop",
        "",
        "emergency stop; the owner lifts it with /estop resume",
    ),
    ("/approve", " ID", "confirm a request, as yes does"),
    ("/deny", " ID", "drop a request, as no does"),
];

/// Plain commands that work on these very devices.
fn examples(devices: &Devices) -> String {
    let first = |fits: fn(&DeviceKind) -> bool| devices.iter().find(|device| fits(device.kind));
    let mut examples = Vec::new();
    examples
        .extend(first(DeviceKind::is_toggle).map(|device| format!("\"{} on for 20s\"", device.id)));
    examples.extend(first(DeviceKind::is_percent).map(|device| format!("\"{} 40%\"", device.id)));
    examples.extend(
        first(DeviceKind::is_sampled)
            .map(|device| format!("\"what's the {}\"", device.name.to_lowercase())),
    );
    examples.push("\"status\"".into());
    examples.join(", ")
}

pub fn help(devices: &Devices) -> String {
    let mut text = format!(
        "Say what you want in your own words. Plain commands need no model: {}.",
        examples(devices)
    );
    for (name, argument, meaning) in SLASH_COMMANDS {
        text += &format!("\n  {:<13} {meaning}", format!("{name}{argument}"));
    }
    text
}

pub fn hello(devices: &Devices) -> String {
    format!("Hello. Try {}.", examples(devices))
}

pub fn plain_commands_work(devices: &Devices) -> String {
    format!("Plain commands work without one: {}.", examples(devices))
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
                format!(
                    "{} is not a command; {}",
                    quoted(name),
                    suggest(name, &SLASH_COMMANDS.map(|(name, ..)| name))
                )
            }
            Self::NeedsId(name) => format!("{name} needs the request's id; or answer yes or no"),
            Self::RoutineUsage => "write /routine, or /routine run NAME; or stop, status, approve or advance in place of run".into(),
            Self::ClearUsage => {
                "use /clear to archive this conversation, or /clear all to delete it".into()
            }
            Self::QueryRewriteUsage => "use /queryrewrite on, or /queryrewrite off".into(),
        }
    }
}

/// The agent's own short answers, and its reasons for giving none.
#[derive(Clone, Copy)]
pub enum AgentNote {
    Welcome,
    NoDevices,
    EmptyMessage,
    /// With the limit in bytes.
    ConversationIdTooLong(usize),
    Busy,
    Stopped,
    /// The order is for another time, or has a condition, and the grammar could not read that part.
    ForLater,
    /// The message states a limit, which only the config can.
    StatesALimit,
    /// A tiny model's answer was dropped, because it spoke for the devices.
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
        let text = match self {
            Self::Welcome => "Any time.",
            Self::NoDevices => "The config declares no devices.",
            Self::EmptyMessage => "the message is empty; /help shows what to say",
            Self::ConversationIdTooLong(most) => {
                return format!("the conversation's id is too long; keep it under {most} bytes");
            }
            Self::Busy => {
                "Pinward is busy with other requests; try again shortly. Plain commands still work."
            }
            Self::Stopped => "This request was stopped before it was finished.",
            Self::ForLater => {
                "That is for another time or has a condition that I could not read; \"fan off in two hours\", \"pump \
                 off until Friday\" and \"pump on for 20s every day at 6\" work."
            }
            Self::StatesALimit => {
                "That states a limit, which a message cannot set. To switch something now, give the exact value, like \
                 \"fan 60%\" or \"pump on for 5m\". To limit how long a device runs, give it max_on in the config."
            }
            Self::CannotTell => "I can't answer that reliably with this small model.",
            Self::TooManyInvalidCalls => {
                "I stopped, because the model kept making calls that were not valid. Try other words."
            }
            Self::KeptRepeating => "Stopped early: the model kept repeating the same call.",
            Self::TooManySteps(most) => {
                return format!(
                    "I stopped after {most} steps without an answer (the agent.max_iterations limit). Try a simpler \
                     request."
                );
            }
            Self::EmptyAnswer => "The model gave an empty answer; try again.",
            Self::NoModelSetUp => {
                "That needs a model, and none is set up; add a [[providers]] entry to the config."
            }
            Self::ModelFailedMidway => "The model failed before it had finished.",
            Self::NoModelAnswered => "That needs a model, and none answered.",
            Self::OutcomeUnknown => {
                "Pinward restarted during this request, so its outcome is unknown. It was not run again; check the \
                 devices, and use a new id to repeat it."
            }
        };
        text.into()
    }
}

/// For "off until ..." whose end could not be read. `reason` is `None` if it gave no end at all.
pub fn not_held(reason: Option<&dyn Words>, was_switched_off: bool) -> String {
    let effect = if was_switched_off {
        ", so a schedule or a rule may switch it on again"
    } else {
        ""
    };
    let no_end =
        || "it gives no length of time; say it like \"for 3 days\" or \"until Friday\"".into();
    format!(
        "Not held off{effect}: {}",
        reason.map_or_else(no_end, Words::words)
    )
}

/// The answer to `/stop`.
pub struct Interrupted {
    pub has_stopped_any: bool,
}

impl Words for Interrupted {
    fn words(&self) -> String {
        if self.has_stopped_any {
            "Stopped."
        } else {
            "No request was in progress to stop."
        }
        .into()
    }
}

pub fn outputs_left_running() -> String {
    "Outputs were left as they are. /estop makes them all safe.".into()
}

/// The answer to `/clear`.
pub struct Cleared {
    pub is_erased: bool,
}

impl Words for Cleared {
    fn words(&self) -> String {
        let done = if self.is_erased {
            "deleted"
        } else {
            "archived"
        };
        format!("This conversation is cleared, and its saved turns are {done}. Notes are kept.")
    }
}

/// The answer to `/queryrewrite`.
pub struct QueryRewriting {
    pub is_on: bool,
}

impl Words for QueryRewriting {
    fn words(&self) -> String {
        if self.is_on {
            "Query rewriting is on: a model spells out a vague follow-up before the memory is searched.".into()
        } else {
            "Query rewriting is off: the memory is searched for the message as it stands.".into()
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
        let or_usual = |name: &Option<String>| name.clone().unwrap_or("the usual models".into());
        match self {
            Self::Shown {
                usual,
                chosen,
                choices,
            } => {
                let now = match chosen {
                    None => or_usual(usual),
                    Some((name, true)) => format!("{name}; /model default undoes that"),
                    Some((name, false)) => {
                        format!("{}, since {name} has left the config", or_usual(usual))
                    }
                };
                format!(
                    "This conversation uses {now}.\nTo choose, say /model and one of: {}.",
                    choices.join(", ")
                )
            }
            Self::Reset { usual } => format!("This conversation uses {} again.", or_usual(usual)),
            Self::Chosen { name, is_listed } => {
                let doubt = if *is_listed {
                    ""
                } else {
                    " The config does not name it, so its name is unchecked."
                };
                format!(
                    "This conversation now uses {name}, and the usual models if that fails.{doubt}"
                )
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
            Self::NoneSetUp => "no model is set up; add a [[providers]] entry to the config".into(),
            Self::Unknown(problem) => problem.clone(),
            Self::NotOneWord { choices } => {
                format!(
                    "/model takes one word, like PROVIDER/MODEL or one of: {}",
                    choices.join(", ")
                )
            }
            Self::OnlyForOwner { name, choices } => {
                format!(
                    "{} is not in the config, so only the owner may choose it; use {}",
                    quoted(name),
                    choices.join(", ")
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
                format!(
                    "It only asked for confirmation: answer `/approve {id}`, or use `pinward approve {id}`."
                )
            }
            Self::NoCapableModel => "It needs a model, and none that could do it answered.".into(),
            Self::ChangeRefused => "A change was refused.".into(),
            Self::OnlyAskedAQuestion => {
                "It only asked a question; put the answer into the prompt.".into()
            }
        }
    }
}

pub fn scheduled_device_is_gone(id: &str) -> String {
    format!("{id} is no longer in the config; update or remove the schedule")
}

pub fn raw_pin_in_schedule() -> String {
    "a raw pin has no limits, so it cannot be scheduled; declare it as a device".into()
}

pub fn incomplete_command(question: &str) -> String {
    format!("the command is not complete: {question}")
}

/// Whether a saved reply looks as if it had our own lines in it. A tiny model that is shown such a reply imitates them.
pub fn may_hold_a_receipt(reply: &str) -> bool {
    [
        ": ".into(),
        nothing_switched(),
        AgentNote::CannotTell.words(),
    ]
    .iter()
    .any(|ours| reply.contains(ours))
}
