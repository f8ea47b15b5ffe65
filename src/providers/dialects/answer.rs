//! A model's answer while it arrives, and how the whole of it becomes a [`Completion`].

use serde_json::{Value as Json, json};

use super::json::parse_arguments;
use super::{recovery, thinking};
use crate::base::message::{Arguments, ToolSpec};
use crate::providers::{Completion, ProposedCall, ProviderError};

/// Past this, an answer is a fault and not a reply.
const LARGEST_ANSWER: usize = 256 * 1024;
const LARGEST_KEPT: usize = 1024 * 1024;
const MOST_CALLS: usize = 128;

/// The tokens that one request cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenCount {
    /// This includes the `cached` ones.
    pub input: u64,
    pub cached: u64,
    /// This includes the model's reasoning.
    pub output: u64,
    /// The server gave no figures, so these are from the bytes.
    pub estimated: bool,
}

impl TokenCount {
    /// Takes the counts from one event of a stream. They are running totals, and an event may leave some out.
    pub fn raise(&mut self, input: u64, cached: u64, output: u64) {
        self.input = self.input.max(input);
        self.cached = self.cached.max(cached);
        self.output = self.output.max(output);
    }
}

/// A tool call whose pieces may still be arriving.
#[derive(Default)]
pub struct PartialCall {
    /// The number by which later events of the stream refer to it.
    pub index: Option<u64>,
    /// The vendor's id, where what is kept may refer to it. The turn gives each call one of our own.
    pub id: Option<String>,
    pub name: String,
    /// JSON, in pieces.
    pub arguments: String,
    /// What the vendor wants back with this call.
    pub kept: Arguments,
}

/// A model's answer so far. A format adds each event of the stream to it.
#[derive(Default)]
pub struct StreamedAnswer {
    pub text: String,
    pub calls: Vec<PartialCall>,
    /// What the vendor wants back with the message that holds the calls.
    pub kept: Arguments,
    /// Roughly the size of all the `kept` values, the calls' too.
    pub kept_bytes: usize,
    pub tokens: TokenCount,
    /// The model said why it stopped, so the answer is whole.
    pub finished: bool,
    /// The count of tokens may still follow.
    pub awaits_count: bool,
    pub out_of_tokens: bool,
    /// The server has named itself as Ollama.
    pub is_from_ollama: bool,
    /// Set if the reason that the model gave for stopping is a fault.
    pub fault: Option<ProviderError>,
}

impl StreamedAnswer {
    /// The bytes of its text and its calls.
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

    /// Ends the answer. Each call is marked with `author`, and holds what the vendor wants back with it.
    pub fn complete(self, tools: &[ToolSpec], author: &str) -> Completion {
        let text = thinking::strip(&self.text);
        // When the answer is cut off, even its whole calls are refused: the lost one may have undone them.
        let unless_truncated = |arguments| {
            if self.out_of_tokens {
                Err("the call was cut off by the token limit, so nothing ran; make it again".into())
            } else {
                arguments
            }
        };
        if self.calls.is_empty()
            && let Some(written) = recovery::recover(&text, tools)
        {
            let proposals = written
                .into_iter()
                .map(|call| ProposedCall {
                    arguments: unless_truncated(call.arguments),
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
            let arguments = unless_truncated(parse_arguments(&call.arguments));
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
