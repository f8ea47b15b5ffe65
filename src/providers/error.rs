//! Why a provider gave no answer. A server's words are read once, in `refusal`; everything else branches on the variant.

use std::time::Duration;

use crate::base::cancel::Cancelled;

use crate::net::http::HttpError;

/// Why one model gave no answer. A `String` is the server's own message, unless its variant says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum ProviderError {
    Http(HttpError),
    /// No key is set. This is the environment variable that should hold it.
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
    /// The server, the key or the model takes no request in the Responses format.
    NoResponses(String),
    /// An answer that is not the dialect's, such as a captive portal's page.
    Malformed(Malformation),
    /// A local server has not loaded its model yet.
    Loading,
    /// The llama-server that Pinward runs is down, for this reason.
    NotServing(String),
    /// The prompt does not fit. The context's size and the prompt's are in tokens, where the server gave them.
    Overflow {
        context: Option<usize>,
        tokens: Option<usize>,
    },
    /// The server knows the limit on an answer by the other of its two usual names.
    WrongMaxTokensField,
    /// The model refuses a temperature. Many reasoning models take only their default.
    FixedTemperature,
    /// It knows no `stream_options`, cache marks or encrypted reasoning, which a request can do without.
    RefusesExtras(String),
    /// It refuses a call in the history, for a signature or reasoning that is missing or not its own.
    Unsigned(String),
    /// A filter of the vendor's withheld the answer.
    Declined(String),
    /// A daily cap of this many tokens is reached.
    Capped(usize, DailyCap),
    /// The model cannot call tools.
    NoTools,
    /// The model calls tools only with its reasoning turned off.
    ToolsWhileThinking,
    /// The model wrote nothing, or only reasoning until its tokens ran out.
    Empty {
        out_of_tokens: bool,
    },
}

/// What a server sent in place of an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Malformation {
    WebPage,
    NotJson,
    /// JSON that holds no answer.
    NoAnswer,
    /// An answer that has grown past every sensible size.
    Endless,
    #[cfg(feature = "bedrock")]
    DamagedStream,
}

/// Which of the two daily limits on tokens is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DailyCap {
    /// `usage.daily_tokens`, for all the providers that are not local, together.
    Shared,
    /// One provider's `daily_tokens`.
    Own,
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
