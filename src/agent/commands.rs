//! Slash commands. No model ever sees one, and none waits for a turn.

use std::sync::Arc;

use super::dialogue::Dialogue;
use super::{Agent, Reply, Request};
use crate::base::text::{quoted, suggest};
use crate::devices::DeviceKind;
use crate::devices::Devices;
use crate::language::{Lexicon, Signal};
use crate::policy::audit::Kind::Refusal;
use crate::policy::{Role, Sender, audit};
use crate::tools::pinned::PinCommand;
use crate::tools::{Receipt, is_owner_in_person};

const COMMANDS: &[(&str, &str, &str)] = &[
    ("/help", "", "this text"),
    ("/devices", "", "every device and its state"),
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

/// The command in lower case, and its argument. `/dev/ttyUSB0 is gone` is no command.
fn parse(text: &str, signal: Option<Signal>) -> Option<(String, &str)> {
    match signal {
        Some(Signal::Stop) => return Some(("/stop".into(), "")),
        Some(Signal::EmergencyStop) => return Some(("/estop".into(), "")),
        Some(Signal::Help) => return Some(("/help".into(), "")),
        _ => {}
    }
    let text = text.trim();
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let name = name.trim_end_matches(['!', '.']);
    name.strip_prefix('/')?
        .chars()
        .all(char::is_alphabetic)
        .then(|| (name.to_lowercase(), argument.trim()))
}

/// For `resume` and `resume CODE`, the code. With any other words, `/estop` stops.
fn resumption(argument: &str) -> Option<Option<&str>> {
    let (word, code) = argument
        .split_once(' ')
        .map_or((argument, None), |(word, code)| (word, Some(code)));
    let is_number = |code: &str| {
        code.chars()
            .all(|letter| letter.is_ascii_digit() || letter == ' ')
    };
    (word.eq_ignore_ascii_case("resume") && code.is_none_or(is_number)).then_some(code)
}

#[derive(PartialEq)]
pub(super) enum Brake {
    Stop,
    EmergencyStop,
    Resume,
}

pub(super) fn brake_in(text: &str) -> Option<Brake> {
    let (name, argument) = parse(text, Lexicon::english().signal(text))?;
    match name.as_str() {
        "/stop" => Some(Brake::Stop),
        "/estop" => Some(resumption(argument).map_or(Brake::EmergencyStop, |_| Brake::Resume)),
        _ => None,
    }
}

/// Whether a channel must pass this on ahead of anything that it has queued.
pub fn is_urgent(text: &str) -> bool {
    brake_in(text).is_some_and(|brake| brake != Brake::Resume)
}

pub fn run(agent: &Arc<Agent>, request: &Request) -> Option<Reply> {
    let (name, argument) = parse(&request.text, agent.signal(&request.text))?;
    let (sender, controls) = (&request.sender, &agent.controls);
    // A stop may not wait for the disk, and what it ends is withdrawn.
    if !matches!(name.as_str(), "/approve" | "/deny" | "/stop" | "/estop") {
        controls.approvals.change_topic(sender);
    }
    let reply = match name.as_str() {
        "/help" | "/start" => Ok(Reply::plain(help(&controls.devices()))),
        "/devices" if controls.devices().is_empty() => {
            Ok(Reply::plain("The config declares no devices."))
        }
        "/devices" => (controls.bots().permit(sender, "device_get")).map(|()| {
            Reply::of(
                controls
                    .devices()
                    .iter()
                    .map(|device| controls.read(device))
                    .collect(),
            )
        }),
        "/clear" => clear(agent, sender, argument),
        "/pin" => pins(agent, sender, pin_command(argument)),
        "/pins" => pins(agent, sender, PinCommand::List),
        "/unpin" => pins(agent, sender, PinCommand::Delete(argument.into())),
        "/queryrewrite" => agent.choose_rewriting(sender, argument).map(Reply::plain),
        "/model" | "/models" => agent.model_command(sender, argument),
        "/stop" => Ok(stop(agent, request)),
        // It waited in a queue, which the stop overtook.
        "/estop"
            if resumption(argument).is_some() && agent.lanes.has_halted_since(request.asked_at) =>
        {
            let reason = "the emergency stop was used after this was sent, and stays on; send it again to lift that";
            sender.audit(Refusal, reason);
            Err(reason.into())
        }
        "/estop" if resumption(argument).is_some() => agent
            .resume(sender, resumption(argument).flatten())
            .map(Reply::plain),
        "/estop" => sender
            .require(Role::Member, "use the emergency stop")
            .inspect_err(|why| sender.audit(Refusal, why))
            .map(|()| {
                agent.emergency_stop(&sender.conversation);
                let outcome = agent.after_emergency_stop();
                if outcome.ok {
                    Reply::plain(outcome.text)
                } else {
                    Reply::failed(outcome.text)
                }
            }),
        "/approve" | "/deny" if argument.is_empty() => Err(format!(
            "{name} needs the request's id; or answer yes or no"
        )),
        "/approve" | "/deny" => Ok(Reply {
            refused: false,
            ..agent.answer(sender, argument, name == "/approve")
        }),
        _ => Err(format!(
            "{} is not a command; {}",
            quoted(&name),
            suggest(
                &name,
                &COMMANDS.iter().map(|(name, ..)| *name).collect::<Vec<_>>()
            )
        )),
    };
    Some(reply.unwrap_or_else(Reply::failed))
}

fn clear(agent: &Arc<Agent>, sender: &Sender, argument: &str) -> Result<Reply, String> {
    let erase = argument.eq_ignore_ascii_case("all");
    if !erase && !argument.is_empty() {
        return Err("use /clear to archive this conversation, or /clear all to delete it".into());
    }
    agent.controls.approvals.withdraw(Some(sender));
    agent
        .dialogues
        .save(&sender.conversation, &Dialogue::default());
    agent
        .clear(&sender.conversation, erase)
        .map_err(|error| error.to_string())?;
    let fate = if erase { "deleted" } else { "archived" };
    Ok(Reply::plain(format!(
        "This conversation is cleared, and its saved turns are {fate}. Notes are kept."
    )))
}

/// `/pin list` and `/pin delete 2` are no facts.
fn pin_command(argument: &str) -> PinCommand {
    match argument.split_once(' ').unwrap_or((argument, "")) {
        ("" | "list", "") => PinCommand::List,
        ("delete" | "remove", id) if id.bytes().all(|it| it.is_ascii_digit()) => {
            PinCommand::Delete(id.into())
        }
        _ => PinCommand::Add(argument.into()),
    }
}

fn pins(agent: &Agent, sender: &Sender, command: PinCommand) -> Result<Reply, String> {
    sender.require(Role::Owner, "use pinned facts")?;
    if !is_owner_in_person(sender) {
        return Err("a rule may not use pinned facts; ask in a chat".into());
    }
    agent.controls.bots().permit(sender, "memory_pin")?;
    let outcome = command.run(&agent.profile());
    if outcome.ok && !matches!(command, PinCommand::List) {
        sender.audit(audit::Kind::Change, &outcome.text);
    }
    if outcome.ok {
        Ok(Reply::plain(outcome.text))
    } else {
        Err(outcome.text)
    }
}

fn stop(agent: &Agent, request: &Request) -> Reply {
    let stopped = agent.lanes.stop(Some(&request.sender.conversation))
        + agent.controls.approvals.withdraw(Some(&request.sender));
    // Whoever says "stop" may mean the pump.
    let mut receipts: Vec<Receipt> = agent
        .controls
        .gate
        .busy()
        .iter()
        .map(|device| agent.controls.read(device))
        .collect();
    if !receipts.is_empty() {
        receipts.push(Receipt::Remark(
            "Outputs were left as they are. /estop makes them all safe.".into(),
        ));
    }
    Reply {
        receipts,
        ..Reply::plain(if stopped > 0 {
            "Stopped."
        } else {
            "No request was in progress to stop."
        })
    }
}

/// Plain commands that work on these very devices.
pub fn examples(devices: &Devices) -> String {
    let forms = [
        (
            DeviceKind::is_toggle as fn(&DeviceKind) -> bool,
            "",
            " on for 20s",
        ),
        (DeviceKind::is_percent, "", " 40%"),
        (DeviceKind::is_sampled, "what's the ", ""),
    ];
    let example = |(fits, before, after): (fn(&DeviceKind) -> bool, _, _)| {
        let device = devices.iter().find(|device| fits(device.kind))?;
        Some(format!(
            "\"{before}{}{after}\"",
            if device.kind.is_sampled() {
                device.name.to_lowercase()
            } else {
                device.id.clone()
            }
        ))
    };
    forms
        .into_iter()
        .filter_map(example)
        .chain(["\"status\"".into()])
        .collect::<Vec<_>>()
        .join(", ")
}

fn help(devices: &Devices) -> String {
    let mut text = format!(
        "Say what you want in your own words. Plain commands need no model: {}.",
        examples(devices)
    );
    for (name, argument, meaning) in COMMANDS {
        text += &format!("\n  {:<13} {meaning}", format!("{name}{argument}"));
    }
    text
}
