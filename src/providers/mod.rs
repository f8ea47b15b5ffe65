//! Language models, behind the [`Provider`] trait.
//!
//! A request goes down four layers. [`ReliableProvider`] tries one model after another. `health` retries, and remembers
//! which models are failing. `client` fits the prompt to one model, and changes the request if the server refuses it.
//! `dialects` encodes it in the vendor's format, and `exchange` sends it.

mod catalogue;
mod checkup;
mod client;
mod dialects;
mod error;
mod exchange;
#[cfg(test)]
mod fuzz;
pub mod gguf;
mod hangs;
mod health;
mod launch;
mod notice;
mod outage;
mod refusal;
mod reliable;
mod routing;
mod runtime;
mod settings;
mod supervisor;
pub mod usage;

pub use catalogue::CatalogueEntry;
pub use checkup::{catalogue, catalogue_entry};
pub use error::{DailyCap, Malformation, ProviderError};
pub use launch::{LAUNCHER, become_server};
pub use notice::{ProviderNotice, ProviderWording};
pub use reliable::{ChainError, ProviderFault, ReliableProvider};
pub use routing::{ChoiceError, LONGEST_MODEL, Routing};
pub use settings::ProviderSettings;
pub use usage::Usage;

use crate::base::cancel::Cancel;
use crate::base::message::{Arguments, Message, Progress, ToolSpec};

/// For estimating tokens. English has more bytes to a token, so an estimate comes out high. That errs on the safe side
/// both for fitting a context and for the daily cap.
const BYTES_PER_TOKEN: f64 = 3.0;
/// Starts a choice of model that names a `[[routes]]` entry, like `hint:fast`.
pub const HINT: &str = "hint:";

/// What a model is asked, in no vendor's format.
#[derive(Default)]
pub struct Prompt<'a> {
    pub system: &'a str,
    /// Ends with the current turn. The provider mends and trims it as its model needs.
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// A grammar in llama.cpp's GBNF format. Other servers ignore it, so the answer must still be checked.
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
    /// What the vendor wants back with this call. It becomes `ToolCall::opaque`.
    pub opaque: serde_json::Value,
}

/// A model's answer, with its reasoning removed.
#[derive(Debug, Default)]
pub struct Completion {
    pub text: String,
    pub proposals: Vec<ProposedCall>,
}

/// Whoever waits for a model's answer: they can cancel the request, and are told how it is getting on.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub cancel: &'a Cancel,
    pub progress: &'a dyn Fn(Progress),
}

/// One model that can be asked.
pub trait Provider: Send + Sync {
    fn name(&self) -> &str;

    /// Whether the model can be given tools. One that cannot may ignore them without a word.
    fn has_tools(&self, requester: Requester) -> Result<bool, ProviderError>;

    /// Whether its calls and words may stand as they are. If not, they are checked against the person's words.
    fn is_trusted(&self) -> bool;

    /// Whether its server keeps it to [`Prompt::grammar`].
    fn takes_grammars(&self) -> bool;

    fn complete(&self, prompt: &Prompt, requester: Requester) -> Result<Completion, ProviderError>;

    /// How many bytes of prompt fit, as far as is known.
    fn room(&self) -> usize;
}
