//! Having a local model pick one of the changes that a message could mean, or none.
//!
//! The model is shown a few examples, and a GBNF grammar lets it write only one of the given lines.

use super::MESSAGE_BYTES;
use crate::agent::prompt;
use crate::base::message::Message;
use crate::base::text::truncate;
use crate::devices::{Device, DeviceKind, Nature};
use crate::language::Intent;
use crate::providers::{Prompt, Provider, ProviderError, Requester};

const NONE: &str = "none";
/// A longer list of devices is left out of the prefix, and each request brings its own shortlist.
const LIST_BYTES: usize = 640;
const SHORTLIST: usize = 4;

/// What the model chose.
pub enum Pick<'a> {
    One(Intent<'a>),
    /// The message asks for none of them.
    Nothing,
    /// The server ignored the grammar, and the model wrote something else.
    Unreadable,
}

/// Asks which of `choices` the message `text` means.
pub fn among<'a>(
    choices: &[Intent<'a>],
    text: &str,
    devices: &[Device],
    model: &dyn Provider,
    requester: Requester,
) -> Result<Pick<'a>, ProviderError> {
    let lines: Vec<String> = choices.iter().map(Intent::to_string).collect();
    let mut grammar = String::from("root ::= ");
    for line in &lines {
        // A string in JSON is also one in GBNF, and an option of a selector may hold a quote.
        grammar += &format!("{} | ", serde_json::Value::from(line.as_str()));
    }
    grammar += &format!("\"{NONE}\"");
    let mut shortlist: Vec<&Device> = Vec::new();
    if list(devices.iter()).len() > LIST_BYTES {
        shortlist.extend(choices.iter().filter_map(Intent::device));
        shortlist.dedup_by_key(|device| device.index);
        shortlist.truncate(SHORTLIST);
    }
    let request = list(shortlist.into_iter()) + truncate(text, MESSAGE_BYTES);
    let longest = lines.iter().map(String::len).max().unwrap_or(0);
    let answer = ask(devices, request, &grammar, longest + 8, model, requester)?;
    Ok(
        match choices
            .iter()
            .zip(&lines)
            .find(|(_, line)| *line == answer.trim())
        {
            Some((choice, _)) => Pick::One(choice.clone()),
            None if answer.trim() == NONE => Pick::Nothing,
            None => Pick::Unreadable,
        },
    )
}

/// Has the server read the part of the prompt that every request shares.
pub fn warm(
    devices: &[Device],
    model: &dyn Provider,
    requester: Requester,
) -> Result<(), ProviderError> {
    ask(
        devices,
        "hello".into(),
        &format!("root ::= \"{NONE}\""),
        NONE.len() + 1,
        model,
        requester,
    )
    .map(drop)
}

fn list<'d>(devices: impl Iterator<Item = &'d Device>) -> String {
    let line = |device: &Device| {
        format!(
            "{}: {}\n",
            device.id,
            truncate(&prompt::describe(device), 80)
        )
    };
    devices.map(line).collect()
}

/// Sends `request` behind a prefix that depends on the config alone, so that the server caches it.
fn ask(
    devices: &[Device],
    request: String,
    grammar: &str,
    most_tokens: usize,
    model: &dyn Provider,
    requester: Requester,
) -> Result<String, ProviderError> {
    let mut system = String::from("Write the command for each request: set DEVICE VALUE, or none.");
    let listed = list(devices.iter());
    if listed.len() <= LIST_BYTES {
        system += format!("\nDevices:\n{listed}").trim_end();
    }
    let mut messages = examples(devices);
    messages.push(Message::User(request));
    let prompt = Prompt {
        system: &system,
        messages: &messages,
        tools: &[],
        grammar: Some(grammar),
        max_tokens: Some(most_tokens),
        temperature: Some(0.0),
    };
    Ok(model.complete(&prompt, requester)?.text)
}

/// Built from the config's own devices.
fn examples(devices: &[Device]) -> Vec<Message> {
    let of_kind = |fits: fn(&DeviceKind) -> bool| {
        devices
            .iter()
            .filter(move |device| fits(device.kind) && device.nature() == Nature::Plain)
    };
    let (switch, level) = (
        of_kind(DeviceKind::is_toggle).next(),
        of_kind(DeviceKind::is_percent).next(),
    );
    let output = of_kind(DeviceKind::is_toggle)
        .next_back()
        .or(devices.iter().find(|device| device.kind.is_output()));
    let forms = [
        (output, "switch on the @", "set @ on"),
        (level, "put the @ at 35%", "set @ 35"),
        (output, "who invented the @?", NONE),
        (
            switch,
            "could you run the @ for 45 seconds",
            "set @ on for 45s",
        ),
        (output, "@ off please", "set @ off"),
        (level, "less of the @", "set @ 20"),
        (output, "buy a new @", NONE),
        (level, "more of the @", "set @ 80"),
    ];
    let example = |(device, request, command): (Option<&Device>, &str, &str)| {
        let device = device?;
        Some([
            Message::User(request.replace('@', &device.name.to_lowercase())),
            Message::assistant(command.replace('@', &device.id)),
        ])
    };
    forms.into_iter().filter_map(example).flatten().collect()
}
