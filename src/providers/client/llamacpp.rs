//! What llama-server offers besides chat completions.

use std::time::Duration;

use serde_json::Value as Json;

use super::ModelClient;
use crate::base::clock::Moment;
use crate::providers::{ProviderError, ProviderNotice, Requester};

const HEALTH_INTERVAL: Duration = Duration::from_millis(250);

/// What llama-server's `/props` says about the model that is loaded.
pub struct ServerProperties {
    pub tools: bool,
    pub context: Option<usize>,
}

fn get(client: &ModelClient, page: &str, requester: Requester) -> Result<Json, ProviderError> {
    client.native_api(page, None, requester.cancel)
}

/// Asked before every request: the server may have been restarted with another model, and it drops `tools` without
/// a word when that model's template has no place for them.
pub fn properties(
    client: &ModelClient,
    requester: Requester,
) -> Result<ServerProperties, ProviderError> {
    let props = match get(client, "/props", requester) {
        // A proxy in front of the server passes on the chat routes alone.
        Err(ProviderError::Rejected(_) | ProviderError::NoSuchModel(_)) => {
            return Ok(ServerProperties {
                tools: true,
                context: None,
            });
        }
        other => other?,
    };
    let in_template = || {
        props["chat_template"]
            .as_str()
            .is_none_or(|template| template.contains("tools"))
    };
    let context = props["default_generation_settings"]["n_ctx"]
        .as_u64()
        .and_then(|size| usize::try_from(size).ok());
    Ok(ServerProperties {
        tools: props["chat_template_caps"]["supports_tools"]
            .as_bool()
            .unwrap_or_else(in_template),
        context: context.filter(|&size| size > 0),
    })
}

/// Runs `request` again each time that a loading server has become healthy, for up to the provider's timeout.
pub fn once_loaded<T>(
    client: &ModelClient,
    requester: Requester,
    mut request: impl FnMut() -> Result<T, ProviderError>,
) -> Result<T, ProviderError> {
    let deadline = Moment::now() + client.settings().server.timeout;
    let mut result = request();
    if matches!(result, Err(ProviderError::Loading)) {
        client
            .runtime
            .notify(requester, ProviderNotice::Loading(&client.settings().name));
    }
    while matches!(result, Err(ProviderError::Loading)) && Moment::now() < deadline {
        requester.cancel.sleep(HEALTH_INTERVAL)?;
        match get(client, "/health", requester) {
            Ok(health) if health["status"] != "ok" => {}
            Err(ProviderError::Loading | ProviderError::Server { .. }) => {}
            _ => result = request(),
        }
    }
    result
}
