//! What differs from one vendor's wire format to the next. A dialect only encodes and decodes.

use std::io::BufRead;

use serde_json::{Value as Json, json};

use super::catalogue::Entry;
use super::usage::Tokens;
use super::{Completion, ProposedCall, ProviderError, recovery, thinking};
use crate::base::message::{Arguments, Message, ToolSpec};
use crate::config::Secret;
use crate::net::address::Address;
use crate::net::http::Request;
use crate::net::sse;

/// Past this, an answer is a fault and not a reply.
const LARGEST_ANSWER: usize = 256 * 1024;
const LARGEST_KEPT: usize = 1024 * 1024;
const MOST_CALLS: usize = 128;

pub type Headers = Vec<(&'static str, String)>;

/// A request for a completion, in no vendor's words.
pub struct Ask<'a> {
    pub entry: &'a Entry,
    pub model: Option<&'a str>,
    pub system: &'a str,
    /// They have been through `history::prepare`, so any opaque fields in them are this model's own.
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    pub max_tokens: usize,
    pub max_tokens_field: &'static str,
    pub temperature: Option<f64>,
    /// Whether to mark what the vendor should cache.
    pub cache: bool,
    /// Whether to ask for what a turn can do without: a count of the tokens, and encrypted reasoning.
    pub extras: bool,
}

/// Where a vendor's requests go, and how they show who asks.
pub trait Dialect: Format + Send + Sync {
    /// The API's root, from the path that the config gave: bare, with its version, or the whole endpoint.
    fn base(&self, path: &str) -> String;

    fn endpoint(&self, base: &str, model: &str) -> String;

    /// Where it takes requests in OpenAI's Responses format too.
    fn responses_endpoint(&self, _base: &str) -> Option<String> {
        None
    }

    /// Where its models are listed: the server and the path.
    fn models(&self, address: &Address, base: &str) -> (Address, String) {
        (address.clone(), format!("{base}/models"))
    }

    /// `request` has none yet.
    fn headers(&self, key: Option<&Secret>, address: &Address, request: &Request) -> Headers;

    /// Whether it has credentials of its own kind, and so needs no key.
    fn has_login(&self) -> bool {
        false
    }
}

/// The bodies of requests and answers.
pub trait Format {
    fn encode(&self, ask: &Ask) -> Json;

    /// Adds one of the catalogue's ways to make a model think less.
    fn limit_thinking(&self, body: &mut Json, members: &Json) {
        merge(body, members);
    }

    /// Whether a body that starts with this byte is a stream. Servers that ignore `stream` are careless with their
    /// headers too, so those are no guide.
    fn is_stream(&self, first: u8) -> bool {
        b"deir:".contains(&first)
    }

    /// The next event's JSON, or `None` at the end. A keep-alive is empty.
    fn next_event(&self, stream: &mut dyn BufRead) -> Result<Option<String>, ProviderError> {
        Ok(sse::next_data(stream)?)
    }

    /// Adds one event of a stream, or a whole answer that was not streamed.
    fn decode(&self, event: &Json, answer: &mut Answer);
}

#[derive(Default)]
pub struct PartialCall {
    /// What the stream calls it by.
    pub index: Option<u64>,
    /// The vendor's id, where what is kept may refer to it. The turn gives each call one of our own.
    pub id: Option<String>,
    pub name: String,
    /// JSON, in pieces.
    pub arguments: String,
    /// What the vendor wants back with this call.
    pub kept: Arguments,
}

/// An answer as it arrives.
#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub calls: Vec<PartialCall>,
    /// What the vendor wants back with the message that holds the calls.
    pub kept: Arguments,
    /// Roughly, all that is kept.
    pub kept_bytes: usize,
    pub tokens: Tokens,
    /// The model said why it stopped, so the answer is whole.
    pub finished: bool,
    /// The count of tokens may still follow.
    pub awaits_count: bool,
    pub out_of_tokens: bool,
    /// The server has named itself as Ollama.
    pub is_from_ollama: bool,
    /// The reason for stopping was a fault.
    pub fault: Option<ProviderError>,
}

impl Answer {
    pub fn size(&self) -> usize {
        self.text.len()
            + self
                .calls
                .iter()
                .map(|call| call.name.len() + call.arguments.len())
                .sum::<usize>()
    }

    pub fn is_too_large(&self) -> bool {
        self.calls.len() > MOST_CALLS
            || self.size() > LARGEST_ANSWER
            || self.kept_bytes > LARGEST_KEPT
    }

    /// The list that is kept under `name`, about to grow by `more`.
    pub fn kept_list(&mut self, name: &str, more: &Json) -> Option<&mut Vec<Json>> {
        self.kept_bytes += more
            .as_object()
            .into_iter()
            .flatten()
            .map(|it| it.1.to_string().len())
            .max()
            .unwrap_or(0);
        self.kept.entry(name).or_insert(json!([])).as_array_mut()
    }

    /// The part of the text so far that is surely meant for the person.
    pub fn draft(&self, tools: &[ToolSpec]) -> String {
        recovery::words_so_far(&thinking::strip_so_far(&self.text), tools).into()
    }

    /// Each call is marked as `author`'s, with what that wants back.
    pub fn complete(self, tools: &[ToolSpec], author: &str) -> Completion {
        let text = thinking::strip(&self.text);
        // Even the whole calls: the one that was cut may have been the one that undoes them.
        let unless_cut = |arguments| match self.out_of_tokens {
            true => {
                Err("the call was cut off by the token limit, so nothing ran; make it again".into())
            }
            false => arguments,
        };
        if self.calls.is_empty()
            && let Some(written) = recovery::recover(&text, tools)
        {
            let proposals = written
                .into_iter()
                .map(|call| ProposedCall {
                    arguments: unless_cut(call.arguments),
                    ..call
                })
                .collect();
            return Completion {
                text: String::new(),
                proposals,
            };
        }
        let (mut proposals, mut message) = (Vec::new(), self.kept);
        let (words, markup) = recovery::words_before_a_call(&text, tools).unwrap_or((&text, ""));
        if self.calls.is_empty() && !markup.is_empty() && !tools.is_empty() {
            proposals.push(recovery::unreadable_call(markup, tools));
        }
        for call in self.calls {
            let arguments = unless_cut(parse_arguments(&call.arguments));
            let mut opaque = json!({"by": author});
            if let Some(id) = call.id {
                opaque["id"] = id.into();
            }
            for (name, kept) in [
                ("message", std::mem::take(&mut message)),
                ("call", call.kept),
            ] {
                if !kept.is_empty() {
                    opaque[name] = kept.into();
                }
            }
            proposals.push(ProposedCall {
                name: call.name,
                arguments,
                opaque,
            });
        }
        Completion {
            text: words.into(),
            proposals,
        }
    }
}

/// What its vendor wants back with this message; null if nothing.
pub fn kept(message: &Message) -> &Json {
    match message {
        Message::Assistant { calls, .. } => calls
            .first()
            .map_or(&Json::Null, |call| &call.opaque["message"]),
        _ => &Json::Null,
    }
}

pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Adds a piece of streamed text to a member of `object`. Anything but text is passed over, on either side.
pub fn append(object: &mut Json, name: &str, piece: &Json) {
    if let (Some(object), Some(piece)) = (object.as_object_mut(), piece.as_str()) {
        match object.get_mut(name) {
            Some(Json::String(text)) => *text += piece,
            _ => drop(object.insert(name.into(), piece.into())),
        }
    }
}

/// Objects are merged, and any other value replaces the one that was there.
pub fn merge(target: &mut Json, more: &Json) {
    for (name, value) in more.as_object().into_iter().flatten() {
        match &mut target[name] {
            inner @ Json::Object(_) if value.is_object() => merge(inner, value),
            other => *other = value.clone(),
        }
    }
}

/// For the dialects in which all the results of one message's calls must be in the next message.
pub fn by_role(
    messages: &[Message],
    roles: [&str; 2],
    list: &str,
    blocks: &dyn Fn(&Message) -> Vec<Json>,
) -> Json {
    let is_answer = |message: &Message| matches!(message, Message::Assistant { .. });
    let turn = |group: &[Message]| {
        let role = if group.iter().any(is_answer) {
            roles[1]
        } else {
            roles[0]
        };
        object([
            ("role", role.into()),
            (list, group.iter().flat_map(blocks).collect()),
        ])
    };
    messages
        .chunk_by(|one, next| is_answer(one) == is_answer(next))
        .map(turn)
        .collect()
}

/// Unlike `json!`, it takes the values and makes no copy of them.
pub fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    let mut object = Json::Null;
    for (name, value) in fields {
        object[name] = value;
    }
    object
}

/// Broken JSON is never mended: a 3 that was cut short may have been 30.
pub fn parse_arguments(text: &str) -> Result<Arguments, String> {
    match serde_json::from_str(text) {
        Ok(Json::Object(arguments)) => Ok(arguments),
        Ok(Json::Null) => Ok(Arguments::new()),
        Ok(Json::String(inner)) if inner.trim_start().starts_with('{') => parse_arguments(&inner),
        _ if text.trim().is_empty() => Ok(Arguments::new()),
        _ => Err(
            "the arguments are not a complete JSON object, so nothing ran; make the call again"
                .into(),
        ),
    }
}
