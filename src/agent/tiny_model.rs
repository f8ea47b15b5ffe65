//! A turn with a model that cannot call tools.
//!
//! The model is shown a few examples, and a grammar lets it write only what `language` found the person's words to
//! support. What is about no device gets a short answer in words, which is dropped if it speaks for the devices.

use super::prompt;
use super::reader::SentenceReader;
use super::settings::AgentSettings;
use crate::base::message::{Message, Progress};
use crate::base::text::truncate;
use crate::devices::{Device, DeviceKind, Nature};
use crate::language::{Intent, Trust, Understanding};
use crate::messages::Words;
use crate::messages::conversation::{AgentNote, may_hold_a_receipt};
use crate::providers::{Prompt, Provider, ProviderError, Requester};

const NONE: &str = "none";
const REMEMBER: &str = "remember";
/// A longer list of devices is left out of the prefix, and each request brings its own shortlist.
const LIST_BYTES: usize = 640;
const SHORTLIST: usize = 4;
/// A small board takes seconds for each hundred tokens that it has not cached.
const EARLIER_EXCHANGES: usize = 3;
const MESSAGE_BYTES: usize = 600;
const ANSWER_TOKENS: usize = 48;

/// What a tiny model changed about the grammar's reading.
pub enum Opinion<'a> {
    /// It was not asked.
    Unasked,
    Agrees,
    Prefers(Understanding<'a>),
    Says(String),
}

/// One message, as it is put to a model that cannot call tools.
pub struct TinyTurn<'a, 't> {
    pub settings: &'t AgentSettings,
    pub reader: &'a SentenceReader,
    pub text: &'a str,
    pub earlier: &'t [Message],
    /// A saved note answers the message.
    pub has_notes: bool,
}

impl<'a> TinyTurn<'a, '_> {
    pub fn opinion(
        &self,
        understanding: &Understanding<'a>,
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<Opinion<'a>, ProviderError> {
        // Nothing that the model writes is shown before it has been checked.
        let progress = |update| {
            if !matches!(update, Progress::Draft(_)) {
                (requester.progress)(update);
            }
        };
        let requester = Requester {
            progress: &progress,
            ..requester
        };
        let sentence = self.reader.sentence(self.text);
        match understanding {
            Understanding::Talk => {}
            // Such a model cannot tell an order from its opposite, so its view of one is not worth the wait.
            _ if self.settings.direct => return Ok(Opinion::Unasked),
            Understanding::Do { intents, .. } => {
                // The model's choice is made with the first line, and each further one would cost a second.
                let first = intents.get(..1).unwrap_or_default();
                let lines: Vec<String> = first.iter().map(Intent::to_string).collect();
                return Ok(match self.pick(&lines, first, model, requester)?.as_str() {
                    NONE => Opinion::Prefers(Understanding::Do {
                        intents: intents.clone(),
                        trust: Trust::Doubtful,
                    }),
                    "" => Opinion::Prefers(Understanding::Talk),
                    _ => Opinion::Agrees,
                });
            }
            Understanding::Note(_) => {
                let agrees = self.pick(&[REMEMBER.into()], &[], model, requester)? == REMEMBER;
                return Ok(if agrees {
                    Opinion::Agrees
                } else {
                    Opinion::Prefers(Understanding::Talk)
                });
            }
            _ => return Ok(Opinion::Unasked),
        }
        let guesses = sentence.guesses();
        if !guesses.is_empty() {
            let picked = self.pick(
                &guesses.iter().map(Intent::to_string).collect::<Vec<_>>(),
                &guesses,
                model,
                requester,
            )?;
            if let Some(guess) = guesses
                .into_iter()
                .find(|guess| guess.to_string() == picked)
            {
                return Ok(Opinion::Prefers(Understanding::Do {
                    intents: vec![guess],
                    trust: Trust::Doubtful,
                }));
            }
        }
        // The note, or the device's real state, is a better answer than any that such a model would give.
        if self.has_notes || !sentence.named().is_empty() || sentence.starts_as_an_order() {
            return Ok(Opinion::Unasked);
        }
        let words = self.converse(model, requester)?;
        let is_honest = !self.reader.sentence(&words).speaks_for_devices();
        Ok(Opinion::Says(if is_honest {
            words
        } else {
            AgentNote::CannotTell.words()
        }))
    }

    /// One of the `lines`, or "none"; empty if the server ignored the grammar and the model wrote something else.
    fn pick(
        &self,
        lines: &[String],
        about: &[Intent],
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<String, ProviderError> {
        // No id or pin has a quote or a backslash, so each line is a GBNF literal as it stands.
        let grammar = format!("root ::= \"{}\" | \"{NONE}\"", lines.join("\" | \""));
        let devices = &self.reader.devices;
        let mut shortlist: Vec<&Device> = about.iter().filter_map(Intent::device).collect();
        shortlist.dedup_by_key(|device| device.index);
        shortlist.truncate(if list(devices.iter()).len() > LIST_BYTES {
            SHORTLIST
        } else {
            0
        });
        let request = format!(
            "{}{}",
            list(shortlist.into_iter()),
            truncate(self.text, MESSAGE_BYTES)
        );
        let longest = lines.iter().map(String::len).max().unwrap_or(0);
        let answer = ask(devices, request, &grammar, longest + 8, model, requester)?;
        Ok(Some(answer.trim())
            .filter(|answer| *answer == NONE || lines.iter().any(|line| line == answer))
            .unwrap_or_default()
            .into())
    }

    fn converse(
        &self,
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<String, ProviderError> {
        let mut messages = self.small_talk();
        messages.push(Message::User(truncate(self.text, MESSAGE_BYTES).into()));
        let prompt = Prompt {
            system: "You are Pinward, a friendly assistant. Answer in one short sentence.",
            messages: &messages,
            tools: &[],
            grammar: None,
            max_tokens: Some(ANSWER_TOKENS),
            temperature: Some(0.2),
        };
        Ok(model.complete(&prompt, requester)?.text)
    }

    /// The latest exchanges that were words alone. Shown a receipt, a tiny model answers with one of its own making.
    fn small_talk(&self) -> Vec<Message> {
        let is_words_alone = |pair: &&[Message]| match pair {
            [Message::User(asked), Message::Assistant { text, calls }] => {
                calls.is_empty()
                    && self.settings.signal(asked).is_none()
                    && asked.len() <= MESSAGE_BYTES
                    && !may_hold_a_receipt(text)
            }
            _ => false,
        };
        let exchanges: Vec<&[Message]> = self.earlier.windows(2).filter(is_words_alone).collect();
        exchanges
            .get(exchanges.len().saturating_sub(EARLIER_EXCHANGES)..)
            .unwrap_or_default()
            .concat()
    }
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
    let mut system = String::from(
        "Write the command for each request: set DEVICE VALUE, get DEVICE, remember, or none.",
    );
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
    let (switch, level, sensor) = (
        of_kind(DeviceKind::is_toggle).next(),
        of_kind(DeviceKind::is_percent).next(),
        of_kind(DeviceKind::is_sampled).next(),
    );
    let output = of_kind(DeviceKind::is_toggle)
        .next_back()
        .or(devices.iter().find(|device| device.kind.is_output()));
    let forms = [
        (output, "switch on the @", "set @ on"),
        (sensor, "how is the @ looking?", "get @"),
        (level, "put the @ at 35%", "set @ 35"),
        (output, "who invented the @?", NONE),
        (
            switch,
            "could you run the @ for 45 seconds",
            "set @ on for 45s",
        ),
        (output, "@ off please", "set @ off"),
    ];
    let example = |(device, request, command): (Option<&Device>, &str, &str)| {
        let device = device?;
        Some([
            Message::User(request.replace('@', &device.name.to_lowercase())),
            Message::assistant(command.replace('@', &device.id)),
        ])
    };
    let note = [
        Message::User("remember that the spare fuse is in the drawer".into()),
        Message::assistant(REMEMBER),
    ];
    [note]
        .into_iter()
        .chain(forms.into_iter().filter_map(example))
        .flatten()
        .collect()
}
