//! Servers that cut a prompt to their context and say nothing. They are asked for its size, so that we fit it ourselves.

use serde_json::{Value as Json, json};

use super::ModelClient;
use crate::net::address::Address;
use crate::providers::dialects::items;
use crate::providers::{ProviderError, Requester};

/// The context to assume, in tokens, when a server does not report its own. It is the default of both on a small
/// machine.
pub const USUAL_CONTEXT: usize = 4096;
const OLLAMA_PORT: u16 = 11434;

/// A kind of server that silently drops the part of a prompt that does not fit its context.
#[derive(Clone, Copy, PartialEq)]
pub enum TruncatingServer {
    Ollama,
    LmStudio,
}

impl TruncatingServer {
    /// The kind of server behind a provider, by its `name` in the catalogue and its address. The models that Ollama
    /// runs in its cloud have their whole context, so they do not count.
    pub fn find(name: &str, address: &Address, model: &str) -> Option<Self> {
        let is_in_cloud =
            address.host == "ollama.com" || model.ends_with(":cloud") || model.ends_with("-cloud");
        match name {
            "lmstudio" => Some(Self::LmStudio),
            _ if name == "ollama" || address.port == Some(OLLAMA_PORT) => {
                (!is_in_cloud).then_some(Self::Ollama)
            }
            _ => None,
        }
    }

    /// The context with which the model is loaded, in tokens. `known` is the last answer.
    pub fn context(
        self,
        client: &ModelClient,
        known: Option<usize>,
        requester: Requester,
    ) -> Result<Option<usize>, ProviderError> {
        let model = client.model.as_deref().unwrap_or_default();
        // A proxy in front of the server may pass on the chat routes alone.
        let ask = |page: &str, body: Option<&str>| match client.native_api(
            page,
            body,
            requester.cancel,
        ) {
            Err(error @ ProviderError::Http(_)) => Err(error),
            other => Ok(other.unwrap_or_default()),
        };
        let size_in = |list: &Json, name: &str, size: &str| {
            let entry = items(list)
                .iter()
                .find(|entry| entry[name].as_str().is_some_and(|it| is_same(it, model)))?;
            usize::try_from(entry[size].as_u64()?)
                .ok()
                .filter(|&size| size > 0)
        };
        if self == Self::LmStudio {
            return Ok(size_in(
                &ask("/api/v0/models", None)?["data"],
                "id",
                "loaded_context_length",
            ));
        }
        let running = ask("/api/ps", None)?;
        let listed = size_in(&running["models"], "name", "context_length");
        if !running["models"].is_array() || listed.is_some() && listed == known {
            return Ok(listed);
        }
        // It lists only what is loaded, and another client may have loaded the model with a context of its own. A
        // request with no prompt loads it as the chat is about to.
        ask("/api/generate", Some(&json!({"model": model}).to_string()))?;
        Ok(size_in(
            &ask("/api/ps", None)?["models"],
            "name",
            "context_length",
        ))
    }
}

/// Ollama lists `llama3.2` as `llama3.2:latest`.
pub fn is_same(listed: &str, model: &str) -> bool {
    listed
        .trim_end_matches(":latest")
        .eq_ignore_ascii_case(model.trim_end_matches(":latest"))
}
