//! Azure OpenAI: OpenAI's dialect under another key header and other paths, with a deployment's name for the model.

use serde_json::Value as Json;

use super::openai::OpenAi;
use super::{ChatRequest, Dialect, Format, Headers, StreamedAnswer};
use crate::config::Secret;
use crate::net::address::{Address, escape};
use crate::net::http::Request;

const DEPLOYMENTS: &str = "/deployments/";
/// The last dated version that is not a preview.
const DATED_VERSION: &str = "2024-10-21";

/// Azure's OpenAI service.
pub struct Azure {
    /// The dated `api-version`. With none, the v1 API is used.
    version: Option<String>,
}

impl Azure {
    /// Also takes a deployment's whole target URL, as the portal shows it, and returns that without its query.
    pub fn new<'a>(url: &'a str, version: Option<&str>) -> (Self, &'a str) {
        let (url, in_url) = url
            .split_once("?api-version=")
            .map_or((url, None), |(url, version)| (url, Some(version)));
        let version = version
            .or(in_url)
            .or(url.contains(DEPLOYMENTS).then_some(DATED_VERSION));
        let is_dated = |version: &&str| !["v1", "preview"].contains(version);
        (
            Self {
                version: version.filter(is_dated).map(escape),
            },
            url,
        )
    }

    /// The name of the deployment in a URL's path, if it has one.
    pub fn deployment(path: &str) -> Option<&str> {
        path.split_once(DEPLOYMENTS)?.1.split('/').next()
    }
}

impl Dialect for Azure {
    fn base(&self, path: &str) -> String {
        format!(
            "{}/openai",
            path.rsplit_once("/openai").map_or(path, |(root, _)| root)
        )
    }

    fn endpoint(&self, base: &str, model: &str) -> String {
        match &self.version {
            Some(version) => format!(
                "{base}{DEPLOYMENTS}{}/chat/completions?api-version={version}",
                escape(model)
            ),
            None => format!("{base}/v1/chat/completions"),
        }
    }

    fn responses_endpoint(&self, base: &str) -> Option<String> {
        OpenAi.responses_endpoint(&format!("{base}/v1"))
    }

    fn models(&self, address: &Address, base: &str) -> (Address, String) {
        let dated = self
            .version
            .as_ref()
            .map(|version| format!("{base}/models?api-version={version}"));
        (
            address.clone(),
            dated.unwrap_or(format!("{base}/v1/models")),
        )
    }

    fn headers(&self, key: Option<&Secret>, _: &Address, _: &Request) -> Headers {
        key.iter()
            .map(|key| ("api-key", key.expose().into()))
            .collect()
    }
}

impl Format for Azure {
    fn encode(&self, request: &ChatRequest) -> Json {
        OpenAi.encode(request)
    }

    fn decode(&self, event: &Json, answer: &mut StreamedAnswer) {
        OpenAi.decode(event, answer);
    }
}
