//! Why a provider gave no answer. A server's words are read once, in `refusal`; everything else branches on the variant.

use std::fmt;
use std::time::Duration;

use crate::base::cancel::Cancelled;
use crate::base::duration;
use crate::net::http::HttpError;

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderError {
    Http(HttpError),
    /// The variable that should hold it.
    NoKey(&'static str),
    KeyRefused(String),
    /// `wait` is the delay that the server asked for.
    RateLimited {
        wait: Option<Duration>,
    },
    OutOfQuota,
    /// A fault on the server that may pass.
    Server {
        message: String,
        wait: Option<Duration>,
    },
    /// The server will never take this request, though it may take the next.
    Rejected(String),
    /// The model is retired or misspelt.
    NoSuchModel(String),
    /// The model takes this request only in OpenAI's Responses format.
    WantsResponses(String),
    /// The server, the key or the model takes none in that format.
    NoResponses(String),
    /// An answer that is not the dialect's, such as a captive portal's page.
    Malformed(String),
    Loading,
    /// Why the server that we run ourselves is down.
    NotServing(String),
    /// The context size and the prompt's size, in tokens, where the server gave them.
    Overflow {
        context: Option<usize>,
        tokens: Option<usize>,
    },
    WrongMaxTokensField,
    /// Many reasoning models take only their own.
    FixedTemperature,
    /// It knows no `stream_options`, cache marks or encrypted reasoning, which a request can do without.
    Unadorned(String),
    /// It refuses a call in the history, for a signature or reasoning that is missing or not its own.
    Unsigned(String),
    /// A filter of the vendor's withheld the answer.
    Declined(String),
    /// A daily cap is reached: its size, and the key that sets it.
    Capped(usize, &'static str),
    NoTools,
    /// The model calls tools only with its reasoning turned off.
    ToolsWhileThinking,
    /// The model wrote nothing, or only reasoning until its tokens ran out.
    Empty {
        out_of_tokens: bool,
    },
}

impl From<HttpError> for ProviderError {
    fn from(error: HttpError) -> Self {
        Self::Http(error)
    }
}

impl From<std::io::Error> for ProviderError {
    fn from(error: std::io::Error) -> Self {
        Self::Http(error.into())
    }
}

impl From<Cancelled> for ProviderError {
    fn from(_: Cancelled) -> Self {
        Self::Http(HttpError::Cancelled)
    }
}

impl ProviderError {
    /// Whether the provider's other models would meet it too.
    pub(super) fn is_provider_wide(&self) -> bool {
        use ProviderError::*;
        matches!(
            self,
            Http(_)
                | NoKey(_)
                | KeyRefused(_)
                | Malformed(_)
                | Loading
                | NotServing(_)
                | Capped(..)
        )
    }
}

impl fmt::Display for ProviderError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Http(HttpError::Unreachable(cause)) => {
                write!(
                    out,
                    "cannot be reached ({cause}); check its url, and that it runs"
                )
            }
            Self::Http(HttpError::TimedOut) => {
                write!(out, "timed out; if it is only slow, raise its timeout")
            }
            Self::Http(HttpError::Broken(cause)) => write!(out, "the connection broke ({cause})"),
            Self::Http(HttpError::Tls(explanation)) => out.write_str(explanation),
            Self::Http(HttpError::Cancelled) => write!(out, "stopped"),
            Self::NoKey(variable) => {
                write!(out, "has no key; set {variable}, or api_key in the config")
            }
            Self::KeyRefused(message) => write!(out, "refused the key ({message}); check api_key"),
            Self::RateLimited { wait: Some(wait) } => {
                write!(out, "is rate limited for {}", duration::show(*wait))
            }
            Self::RateLimited { wait: None } => write!(out, "is rate limited; try again shortly"),
            Self::OutOfQuota => write!(out, "is out of quota; check the account's billing"),
            Self::Server { message, .. } => write!(out, "failed ({message})"),
            Self::NoSuchModel(message) => write!(
                out,
                "has retired the model, or never had it ({message}); set its model to one that `pinward models` lists"
            ),
            Self::Rejected(message)
            | Self::Unadorned(message)
            | Self::Unsigned(message)
            | Self::WantsResponses(message)
            | Self::NoResponses(message) => {
                write!(
                    out,
                    "rejected the request ({message}); check its url and model"
                )
            }
            Self::Declined(message) => {
                write!(out, "withheld its answer ({message}); try other words")
            }
            Self::Capped(tokens, key) => {
                write!(
                    out,
                    "is passed over until midnight, as the daily cap of {tokens} tokens is reached; raise {key}"
                )
            }
            Self::Malformed(what) => write!(
                out,
                "sent {what}; check its url, and any login page on this network"
            ),
            Self::Loading => write!(out, "is still loading its model; try again shortly"),
            Self::NotServing(cause) => out.write_str(cause),
            Self::Overflow { .. } => {
                write!(
                    out,
                    "cannot fit the message in its context; shorten it, or enlarge the context"
                )
            }
            Self::WrongMaxTokensField => write!(
                out,
                "rejected the token limit; check max_tokens and max_tokens_field"
            ),
            Self::FixedTemperature => write!(
                out,
                "rejected the request for its temperature; check its model"
            ),
            Self::NoTools => write!(out, "has no tool support; set tools = false for it"),
            Self::ToolsWhileThinking => write!(
                out,
                "cannot call tools while it reasons; choose another model"
            ),
            Self::Empty {
                out_of_tokens: true,
            } => {
                write!(
                    out,
                    "ran out of its token budget while thinking; raise max_tokens"
                )
            }
            Self::Empty {
                out_of_tokens: false,
            } => write!(out, "gave an empty answer; try again"),
        }
    }
}
