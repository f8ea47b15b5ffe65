//! Slash commands, translated into the table's commands. No model ever sees one, and none waits for a turn.

use super::{Agent, UserMessage};
use crate::commands::{Command, Reply, RequestContext};
use crate::language::{Languages, Signal};
use crate::messages::Words;
use crate::messages::conversation::{self, AgentNote, SlashProblem};
use crate::policy::AskedBy;

/// A message that a channel must know for what it is before it is queued.
#[derive(Clone, Copy, PartialEq)]
pub enum StopRequest {
    /// `/stop`, which ends the reply in progress.
    Interrupt,
    EmergencyStop,
    /// `/estop resume`.
    Resume,
}

/// The stop that `text` is, as a slash command or in any of the `languages`.
pub fn stop_request(text: &str, languages: &Languages) -> Option<StopRequest> {
    let (name, argument) = split(text, languages.signal(text))?;
    match translate(&name, argument).ok()? {
        Command::Interrupt => Some(StopRequest::Interrupt),
        Command::Stop => Some(StopRequest::EmergencyStop),
        Command::Resume { .. } => Some(StopRequest::Resume),
        _ => None,
    }
}

/// Whether a channel must pass this message on ahead of anything that it has queued.
pub fn is_urgent(text: &str, languages: &Languages) -> bool {
    stop_request(text, languages).is_some_and(|request| request != StopRequest::Resume)
}

/// `None` if the message is no slash command.
pub fn run(agent: &Agent, message: &UserMessage) -> Option<Reply> {
    let (name, argument) = split(&message.text, agent.settings.get().signal(&message.text))?;
    // A stop may not wait for the disk, and an answer is about the very requests that this would set aside.
    if !matches!(name.as_str(), "/approve" | "/deny" | "/stop" | "/estop") {
        agent.approvals.change_topic(&message.sender);
    }
    let devices = agent.gate.devices();
    let command = match name.as_str() {
        "/help" | "/start" => return Some(Reply::plain(conversation::help(&devices))),
        "/devices" if devices.is_empty() => {
            return Some(Reply::plain(AgentNote::NoDevices.words()));
        }
        _ => translate(&name, argument),
    };
    let mut context = RequestContext::new(message.sender.clone(), message.asked_at, AskedBy::Words);
    Some(match command {
        // A reply in a conversation does not count as failed because a request in it was refused.
        Ok(command) => Reply {
            is_refused: false,
            ..agent.executor.reply(&mut context, &command)
        },
        Err(problem) => Reply::failed(problem.words()),
    })
}

/// The command's name in lower case, and what follows it. `/dev/ttyUSB0 is gone` is no command.
fn split(text: &str, signal: Option<Signal>) -> Option<(String, &str)> {
    match signal {
        Some(Signal::Stop) => return Some(("/stop".into(), "")),
        Some(Signal::EmergencyStop) => return Some(("/estop".into(), "")),
        Some(Signal::Help) => return Some(("/help".into(), "")),
        _ => {}
    }
    let (name, argument) = first_word(text.trim());
    let name = name.trim_end_matches(['!', '.']);
    name.strip_prefix('/')?
        .chars()
        .all(char::is_alphabetic)
        .then(|| (name.to_lowercase(), argument))
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

fn translate(name: &str, argument: &str) -> Result<Command, SlashProblem> {
    let (word, rest) = first_word(argument);
    let lower_case = argument.to_lowercase();
    Ok(match (name, lower_case.as_str()) {
        ("/devices", _) => Command::GetAll { cached: false },
        ("/stop", _) => Command::Interrupt,
        // With any words but these, `/estop` stops.
        ("/estop", _)
            if word.eq_ignore_ascii_case("resume")
                && rest.chars().all(|it| it.is_ascii_digit() || it == ' ') =>
        {
            Command::Resume {
                code: unless_empty(rest),
            }
        }
        ("/estop", _) => Command::Stop,
        ("/approve" | "/deny", "") => return Err(SlashProblem::NeedsId(name.into())),
        ("/approve" | "/deny", _) => Command::Answer {
            id: word.into(),
            approve: name == "/approve",
            code: unless_empty(rest),
        },
        ("/clear", "" | "all") => Command::ClearConversation {
            erase: !argument.is_empty(),
        },
        ("/clear", _) => return Err(SlashProblem::ClearUsage),
        ("/routine" | "/routines", "" | "list") => Command::ListRoutines,
        ("/routine" | "/routines", _) => about_a_routine(&word.to_lowercase(), rest)?,
        ("/pins", _) => Command::ListFacts,
        // `/pin list` and `/pin delete 2` are no facts.
        ("/pin", _) if matches!(argument, "" | "list") => Command::ListFacts,
        ("/pin", _)
            if matches!(word, "delete" | "remove")
                && rest.bytes().all(|it| it.is_ascii_digit()) =>
        {
            Command::UnpinFact { id: rest.into() }
        }
        ("/pin", _) => Command::PinFact {
            text: argument.into(),
        },
        ("/unpin", _) => Command::UnpinFact {
            id: argument.into(),
        },
        ("/queryrewrite", "" | "status") => Command::ShowQueryRewriting,
        ("/queryrewrite", choice @ ("on" | "off")) => {
            Command::SetQueryRewriting { on: choice == "on" }
        }
        ("/queryrewrite", _) => return Err(SlashProblem::QueryRewriteUsage),
        ("/model" | "/models", "" | "list") => Command::ChooseModel { name: None },
        ("/model" | "/models", _) => Command::ChooseModel {
            name: Some(argument.into()),
        },
        _ => return Err(SlashProblem::Unknown(name.into())),
    })
}

/// For `/routine VERB NAME`. A scale may follow the name after `run`, and a status after `advance`.
fn about_a_routine(verb: &str, rest: &str) -> Result<Command, SlashProblem> {
    let (name, more) = first_word(rest);
    let (name, more) = (
        name.to_string(),
        more.trim_start_matches("--scale ")
            .trim_start_matches("at "),
    );
    Ok(match (verb, unless_empty(more)) {
        _ if name.is_empty() => return Err(SlashProblem::RoutineUsage),
        ("run", scale) => Command::RunRoutine { name, scale },
        ("stop", None) => Command::StopRoutine { name },
        ("status", None) => Command::ShowRoutine { name },
        ("approve", None) => Command::ApproveStep { name, ticket: None },
        ("advance", status) => Command::AdvanceRoutine {
            name,
            status,
            output: None,
            ticket: None,
        },
        _ => return Err(SlashProblem::RoutineUsage),
    })
}
