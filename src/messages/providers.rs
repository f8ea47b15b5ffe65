//! Why no model answered, what a request waits for, and why a choice of model is refused.

use super::{Words, in_english, say, show, suggest, titled};
use crate::base::text::quoted;
use crate::net::http::HttpError;
use crate::providers::{
    ChoiceError, DailyCap, LONGEST_MODEL, Malformation, ProviderError, ProviderFault,
    ProviderNotice, ProviderWording,
};

/// The sentences of this file, in the form that `providers` is given them.
pub struct ProviderMessages;

impl ProviderWording for ProviderMessages {
    /// It is for the log and for `status`.
    fn error(&self, error: &ProviderError) -> String {
        let _english = in_english();
        error.words()
    }

    fn notice(&self, notice: ProviderNotice) -> String {
        match notice {
            ProviderNotice::Asking(name) => say!("asking {name}", name),
            ProviderNotice::Loading(name) => say!("{name} is loading its model", name),
            ProviderNotice::Queued(name) => {
                say!("waiting for {name} to finish another request", name)
            }
            ProviderNotice::ThinkingLess(name) => {
                say!(
                    "{name} ran out of its token budget while thinking; asking again with less",
                    name
                )
            }
            // These are alerts for the administrator, and not for whoever happens to be asking.
            ProviderNotice::PassedOver(name, error) => format!("{name} {}", self.error(error)),
            ProviderNotice::Failed(name, error) => format!("{name}: {}", self.error(error)),
            ProviderNotice::Recovered(name) => format!("{name} is back"),
            ProviderNotice::CutOff => say!(" [cut off at the token limit]"),
        }
    }
}

impl Words for ProviderFault {
    fn words(&self) -> String {
        titled(&self.provider, &self.error.words())
    }
}

impl Words for ProviderError {
    fn words(&self) -> String {
        match self {
            Self::Http(HttpError::Unreachable(cause)) => {
                say!(
                    "cannot be reached ({cause}); check its url, and that it runs",
                    cause
                )
            }
            Self::Http(HttpError::TimedOut) => {
                say!("timed out; if it is only slow, raise its timeout")
            }
            Self::Http(HttpError::Broken(cause)) => {
                say!("the connection broke ({cause})", cause)
            }
            Self::Http(HttpError::Tls(explanation)) | Self::NotServing(explanation) => {
                explanation.clone()
            }
            Self::Http(HttpError::Cancelled) => say!("stopped"),
            Self::NoKey(variable) => {
                say!(
                    "has no key; set {variable}, or api_key in the config",
                    variable
                )
            }
            Self::KeyRefused(message) => {
                say!("refused the key ({message}); check api_key", message)
            }
            Self::RateLimited { wait: Some(wait) } => {
                say!("is rate limited for {wait}", wait = show(*wait))
            }
            Self::RateLimited { wait: None } => say!("is rate limited; try again shortly"),
            Self::OutOfQuota => say!("is out of quota; check the account's billing"),
            Self::Server { message, .. } => say!("failed ({message})", message),
            Self::NoSuchModel(message) => {
                say!(
                    "has retired the model, or never had it ({message}); set its model to one that `pinward models` lists",
                    message
                )
            }
            Self::Rejected(message)
            | Self::RefusesExtras(message)
            | Self::Unsigned(message)
            | Self::WantsResponses(message)
            | Self::NoResponses(message) => {
                say!(
                    "rejected the request ({message}); check its url and model",
                    message
                )
            }
            Self::Declined(message) => {
                say!("withheld its answer ({message}); try other words", message)
            }
            Self::Capped(tokens, cap) => {
                let key = match cap {
                    DailyCap::Shared => String::from("usage.daily_tokens"),
                    DailyCap::Own => say!("its daily_tokens"),
                };
                say!(
                    "is passed over until midnight, as the daily cap of {tokens} tokens is reached; raise {key}",
                    tokens,
                    key
                )
            }
            Self::Malformed(malformation) => {
                let what = match malformation {
                    Malformation::WebPage => say!("a web page in place of an answer"),
                    Malformation::NotJson => say!("something that is not JSON"),
                    Malformation::NoAnswer => say!("JSON with no answer in it"),
                    Malformation::Endless => say!("an answer with no end"),
                    #[cfg(feature = "bedrock")]
                    Malformation::DamagedStream => say!("a damaged event stream"),
                };
                say!(
                    "sent {what}; check its url, and any login page on this network",
                    what
                )
            }
            Self::Loading => say!("is still loading its model; try again shortly"),
            Self::Overflow { .. } => {
                say!("cannot fit the message in its context; shorten it, or enlarge the context")
            }
            Self::WrongMaxTokensField => {
                say!("rejected the token limit; check max_tokens and max_tokens_field")
            }
            Self::FixedTemperature => {
                say!("rejected the request for its temperature; check its model")
            }
            Self::NoTools => say!("has no tool support; set tools = false for it"),
            Self::ToolsWhileThinking => {
                say!("cannot call tools while it reasons; choose another model")
            }
            Self::Empty {
                out_of_tokens: true,
            } => say!("ran out of its token budget while thinking; raise max_tokens"),
            Self::Empty {
                out_of_tokens: false,
            } => say!("gave an empty answer; try again"),
        }
    }
}

impl Words for ChoiceError {
    fn words(&self) -> String {
        match self {
            Self::NoRoute { hint, known } => {
                let remedy = suggest_or(
                    &hint.to_lowercase(),
                    known,
                    say!("add a [[routes]] entry to the config"),
                );
                say!("{hint} has no route; {remedy}", hint = quoted(hint), remedy)
            }
            Self::UnknownProvider { id, known } => {
                let remedy = suggest_or(id, known, say!("add a [[providers]] entry"));
                say!(
                    "{id} is not among the configured providers; {remedy}",
                    id = quoted(id),
                    remedy
                )
            }
            Self::NoProviders => {
                say!("no model is set up; add a [[providers]] entry to the config")
            }
            Self::EmptyModel => {
                say!("the model's name is empty; `pinward models` lists the names")
            }
            Self::HintAsModel => {
                say!("a hint is no model's name; give the hint a [[routes]] entry")
            }
            Self::UnusableModel => {
                say!(
                    "a model's name is one line of up to {longest_model} bytes; `pinward models` lists them",
                    longest_model = LONGEST_MODEL
                )
            }
        }
    }
}

/// What to write in place of `word`, or `if_none` when there is nothing to choose from.
fn suggest_or(word: &str, known: &[String], if_none: String) -> String {
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    if known.is_empty() {
        if_none
    } else {
        suggest(word, &known)
    }
}
