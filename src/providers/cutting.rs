//! Servers that cut a prompt to their context and say nothing. They are asked for its size, so that we fit it ourselves.

use serde_json::{Value as Json, json};

use super::dialect::items;
use super::remote::Remote;
use super::{ProviderError, Requester};
use crate::net::address::Address;

/// In tokens: the default of both servers on a small machine, for when one does not tell.
pub const USUAL_CONTEXT: usize = 4096;
const OLLAMA_PORT: u16 = 11434;

#[derive(Clone, Copy, PartialEq)]
pub enum CuttingServer {
    Ollama,
    LmStudio,
}

impl CuttingServer {
    /// `name` is the catalogue's. The models that Ollama runs in its cloud have their whole context.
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
        remote: &Remote,
        known: Option<usize>,
        requester: Requester,
    ) -> Result<Option<usize>, ProviderError> {
        let model = remote.model.as_deref().unwrap_or_default();
        // A proxy in front of the server may pass on the chat routes alone.
        let ask =
            |page: &str, body: Option<&str>| match remote.own_page(page, body, requester.cancel) {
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
