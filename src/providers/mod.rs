//! Language models, behind one trait, and [`ReliableProvider`] to fall from one to the next.

mod anthropic;
mod azure;
#[cfg(feature = "bedrock")]
mod bedrock;
#[cfg(not(feature = "bedrock"))]
#[path = "bedrock/absent.rs"]
mod bedrock;
mod catalogue;
mod checkup;
mod cutting;
mod dialect;
mod error;
#[cfg(test)]
mod fuzz;
mod gemini;
pub mod gguf;
mod history;
mod keys;
mod launch;
mod learnt;
mod link;
mod llamacpp;
mod openai;
mod outage;
mod recovery;
mod refusal;
mod reliable;
mod remote;
mod responses;
mod retelling;
mod routing;
mod settings;
mod site;
mod supervisor;
mod thinking;
pub mod usage;
mod wire;

pub use checkup::{catalogue, proper_name};
pub use error::ProviderError;
pub use launch::{LAUNCHER, become_server};
pub use reliable::{ChainError, ReliableProvider};
pub use routing::{HINT, Routing};
pub use settings::ProviderSettings;
pub use usage::Usage;

use crate::base::cancel::Cancel;
use crate::base::message::{Arguments, Message, Progress, ToolSpec};

/// Low for English, so that an estimate errs towards fitting, and towards the cap.
const BYTES_PER_TOKEN: f64 = 3.0;

#[derive(Default)]
pub struct Prompt<'a> {
    pub system: &'a str,
    /// Ends with the current turn. The provider mends and trims it as its model needs.
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// GBNF. A server that knows no grammars ignores it, so the answer must be checked all the same.
    pub grammar: Option<&'a str>,
    /// A tighter limit than the provider's own.
    pub max_tokens: Option<usize>,
    pub temperature: Option<f64>,
}

/// A tool call as the model made it.
#[derive(Clone, Debug, PartialEq)]
pub struct ProposedCall {
    pub name: String,
    /// An error, for the model to read, when they were cut off or are not a JSON object.
    pub arguments: Result<Arguments, String>,
    /// For its `ToolCall`.
    pub opaque: serde_json::Value,
}

/// A model's answer, with its reasoning removed.
#[derive(Debug, Default)]
pub struct Completion {
    pub text: String,
    pub proposals: Vec<ProposedCall>,
}

/// The link from a request back to whoever waits for it.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub cancel: &'a Cancel,
    pub progress: &'a dyn Fn(Progress),
}

pub trait Provider: Send + Sync {
    fn name(&self) -> &str;

    /// Whether the model can be given tools. One that cannot may ignore them without a word.
    fn has_tools(&self, requester: Requester) -> Result<bool, ProviderError>;

    fn complete(&self, prompt: &Prompt, requester: Requester) -> Result<Completion, ProviderError>;

    /// How many bytes of prompt fit, as far as is known.
    fn room(&self) -> usize;
}
