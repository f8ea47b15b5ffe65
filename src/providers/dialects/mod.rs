//! What differs from one vendor's wire format to the next. A dialect only encodes and decodes.

mod answer;
pub mod anthropic;
pub mod azure;
#[cfg(feature = "bedrock")]
pub mod bedrock;
#[cfg(not(feature = "bedrock"))]
#[path = "bedrock/absent.rs"]
pub mod bedrock;
pub mod gemini;
mod json;
pub mod openai;
pub mod recovery;
pub mod responses;
pub mod thinking;

use std::io::BufRead;

use serde_json::Value as Json;

pub use self::answer::{PartialCall, StreamedAnswer, TokenCount};
pub use self::json::{append, by_role, items, kept, merge, object, parse_arguments};

use super::ProviderError;
use super::catalogue::CatalogueEntry;
use crate::base::message::{Message, ToolSpec};
use crate::config::Secret;
use crate::net::address::Address;
use crate::net::http::Request;
use crate::net::sse;

/// HTTP headers, each a name and a value.
pub type Headers = Vec<(&'static str, String)>;

/// All that goes into one request, before a [`Format`] encodes it for a vendor.
pub struct ChatRequest<'a> {
    pub entry: &'a CatalogueEntry,
    pub model: Option<&'a str>,
    pub system: &'a str,
    /// They have been through `fitting::prepare`, so any opaque fields in them are this model's own.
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

/// One vendor's API: where its requests go, and how they are authenticated.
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

    /// The headers that authenticate `request`, which has no headers yet.
    fn headers(&self, key: Option<&Secret>, address: &Address, request: &Request) -> Headers;

    /// Whether it has credentials of its own kind, and so needs no key.
    fn has_login(&self) -> bool {
        false
    }
}

/// How the bodies of requests and answers are written. One [`Dialect`] may speak more than one.
pub trait Format {
    fn encode(&self, request: &ChatRequest) -> Json;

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
    fn decode(&self, event: &Json, answer: &mut StreamedAnswer);
}
