//! Why no model answered, what a request waits for, and why a choice of model is refused.

use super::Words;
use crate::base::duration;
use crate::base::text::{quoted, suggest};
use crate::net::http::HttpError;
use crate::providers::{
    ChoiceError, DailyCap, LONGEST_MODEL, Malformation, ProviderError, ProviderFault,
    ProviderNotice, ProviderWording,
};

/// The sentences of this file, in the form that `providers` is given them.
pub struct ProviderMessages;

impl ProviderWording for ProviderMessages {
    fn error(&self, error: &ProviderError) -> String {
        error.words()
    }

    fn notice(&self, notice: ProviderNotice) -> String {
        match notice {
            ProviderNotice::Asking(name) => format!("asking {name}"),
            ProviderNotice::Loading(name) => format!("{name} is loading its model"),
            ProviderNotice::Queued(name) => format!("waiting for {name} to finish another request"),
            ProviderNotice::ThinkingLess(name) => {
                format!("{name} ran out of its token budget while thinking; asking again with less")
            }
            ProviderNotice::PassedOver(name, error) => format!("{name} {}", error.words()),
            ProviderNotice::Failed(name, error) => format!("{name}: {}", error.words()),
            ProviderNotice::Recovered(name) => format!("{name} is back"),
            ProviderNotice::CutOff => " [cut off at the token limit]".into(),
        }
    }
}

impl Words for ProviderFault {
    fn words(&self) -> String {
        ProviderMessages.notice(ProviderNotice::Failed(&self.provider, &self.error))
    }
}

impl Words for ProviderError {
    fn words(&self) -> String {
        let fixed = match self {
            Self::Http(HttpError::Unreachable(cause)) => {
                return format!("cannot be reached ({cause}); check its url, and that it runs");
            }
            Self::Http(HttpError::TimedOut) => "timed out; if it is only slow, raise its timeout",
            Self::Http(HttpError::Broken(cause)) => {
                return format!("the connection broke ({cause})");
            }
            Self::Http(HttpError::Tls(explanation)) | Self::NotServing(explanation) => explanation,
            Self::Http(HttpError::Cancelled) => "stopped",
            Self::NoKey(variable) => {
                return format!("has no key; set {variable}, or api_key in the config");
            }
            Self::KeyRefused(message) => {
                return format!("refused the key ({message}); check api_key");
            }
            Self::RateLimited { wait: Some(wait) } => {
                return format!("is rate limited for {}", duration::show(*wait));
            }
            Self::RateLimited { wait: None } => "is rate limited; try again shortly",
            Self::OutOfQuota => "is out of quota; check the account's billing",
            Self::Server { message, .. } => return format!("failed ({message})"),
            Self::NoSuchModel(message) => {
                return format!(
                    "has retired the model, or never had it ({message}); set its model to one that `pinward models` lists"
                );
            }
            Self::Rejected(message)
            | Self::RefusesExtras(message)
            | Self::Unsigned(message)
            | Self::WantsResponses(message)
            | Self::NoResponses(message) => {
                return format!("rejected the request ({message}); check its url and model");
            }
            Self::Declined(message) => {
                return format!("withheld its answer ({message}); try other words");
            }
            Self::Capped(tokens, cap) => {
                let key = match cap {
                    DailyCap::Shared => "usage.daily_tokens",
                    DailyCap::Own => "its daily_tokens",
                };
                return format!(
                    "is passed over until midnight, as the daily cap of {tokens} tokens is reached; raise {key}"
                );
            }
            Self::Malformed(malformation) => {
                let what = match malformation {
                    Malformation::WebPage => "a web page in place of an answer",
                    Malformation::NotJson => "something that is not JSON",
                    Malformation::NoAnswer => "JSON with no answer in it",
                    Malformation::Endless => "an answer with no end",
                    #[cfg(feature = "bedrock")]
                    Malformation::DamagedStream => "a damaged event stream",
                };
                return format!("sent {what}; check its url, and any login page on this network");
            }
            Self::Loading => "is still loading its model; try again shortly",
            Self::Overflow { .. } => {
                "cannot fit the message in its context; shorten it, or enlarge the context"
            }
            Self::WrongMaxTokensField => {
                "rejected the token limit; check max_tokens and max_tokens_field"
            }
            Self::FixedTemperature => "rejected the request for its temperature; check its model",
            Self::NoTools => "has no tool support; set tools = false for it",
            Self::ToolsWhileThinking => "cannot call tools while it reasons; choose another model",
            Self::Empty {
                out_of_tokens: true,
            } => "ran out of its token budget while thinking; raise max_tokens",
            Self::Empty {
                out_of_tokens: false,
            } => "gave an empty answer; try again",
        };
        fixed.into()
    }
}

impl Words for ChoiceError {
    fn words(&self) -> String {
        match self {
            Self::NoRoute { hint, known } => {
                let remedy = suggest_or(
                    &hint.to_lowercase(),
                    known,
                    "add a [[routes]] entry to the config",
                );
                format!("{} has no route; {remedy}", quoted(hint))
            }
            Self::UnknownProvider { id, known } => {
                let remedy = suggest_or(id, known, "add a [[providers]] entry");
                format!(
                    "{} is not among the configured providers; {remedy}",
                    quoted(id)
                )
            }
            Self::NoProviders => {
                "no model is set up; add a [[providers]] entry to the config".into()
            }
            Self::EmptyModel => {
                "the model's name is empty; `pinward models` lists the names".into()
            }
            Self::HintAsModel => {
                "a hint is no model's name; give the hint a [[routes]] entry".into()
            }
            Self::UnusableModel => {
                format!(
                    "a model's name is one line of up to {LONGEST_MODEL} bytes; `pinward models` lists them"
                )
            }
        }
    }
}

/// What to write in place of `word`, or `if_none` when there is nothing to choose from.
fn suggest_or(word: &str, known: &[String], if_none: &str) -> String {
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    if known.is_empty() {
        if_none.into()
    } else {
        suggest(word, &known)
    }
}
