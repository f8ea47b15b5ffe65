//! What llama-server offers besides chat completions.

use std::time::Duration;

use serde_json::Value as Json;

use super::remote::Remote;
use super::{ProviderError, Requester};
use crate::base::clock::Moment;
use crate::base::message::Progress;

const HEALTH_INTERVAL: Duration = Duration::from_millis(250);

pub struct Properties {
    pub tools: bool,
    pub context: Option<usize>,
}

fn get(remote: &Remote, page: &str, requester: Requester) -> Result<Json, ProviderError> {
    remote.own_page(page, None, requester.cancel)
}

/// Asked before every request: the server may have been restarted with another model, and it drops `tools` without
/// a word when that model's template has no place for them.
pub fn properties(remote: &Remote, requester: Requester) -> Result<Properties, ProviderError> {
    let props = match get(remote, "/props", requester) {
        // A proxy in front of the server passes on the chat routes alone.
        Err(ProviderError::Rejected(_) | ProviderError::NoSuchModel(_)) => {
            return Ok(Properties {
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
    Ok(Properties {
        tools: props["chat_template_caps"]["supports_tools"]
            .as_bool()
            .unwrap_or_else(in_template),
        context: context.filter(|&size| size > 0),
    })
}

/// Runs `request` again each time that a loading server has become healthy, for up to the provider's timeout.
pub fn once_loaded<T>(
    remote: &Remote,
    requester: Requester,
    mut request: impl FnMut() -> Result<T, ProviderError>,
) -> Result<T, ProviderError> {
    let deadline = Moment::now() + remote.settings().server.timeout;
    let mut result = request();
    if matches!(result, Err(ProviderError::Loading)) {
        (requester.progress)(Progress::Notice(format!(
            "{} is loading its model",
            remote.settings().name
        )));
    }
    while matches!(result, Err(ProviderError::Loading)) && Moment::now() < deadline {
        requester.cancel.sleep(HEALTH_INTERVAL)?;
        match get(remote, "/health", requester) {
            Ok(health) if health["status"] != "ok" => {}
            Err(ProviderError::Loading | ProviderError::Server { .. }) => {}
            _ => result = request(),
        }
    }
    result
}
