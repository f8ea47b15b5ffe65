//! AWS Bedrock's Converse dialect, with a Bedrock API key or a signature.

mod frames;
#[cfg(test)]
mod fuzz;
mod signature;

use std::io::BufRead;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{
    ChatRequest, Dialect, Format, Headers, PartialCall, StreamedAnswer, append, by_role, items,
    kept,
};
use crate::base::clock::unix_time;
use crate::base::message::{Message, ToolSpec};
use crate::base::text::quoted;
use crate::config::{ConfigError, Secret, Section};
use crate::net::address::{Address, escape};
use crate::net::http::Request;
use crate::providers::ProviderError;
use signature::AwsCredentials;

pub const IS_BUILT: bool = true;
const RUNTIME: &str = "bedrock-runtime";
const REASONING: &str = "reasoningContent";

struct Bedrock {
    region: String,
    credentials: Option<AwsCredentials>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_string())
        .filter(|value| !value.is_empty())
}

/// They come all from the config or all from the environment, because parts of two sets would not work together.
fn read_credentials(keys: &Section) -> Result<Option<AwsCredentials>, ConfigError> {
    let names = ["access_key_id", "secret_access_key", "session_token"];
    let in_config = names.iter().any(|name| keys.has(name));
    let part = |name: &str| {
        if !in_config {
            return Ok(variable(&format!("AWS_{}", name.to_uppercase())));
        }
        let text = keys.text(name)?.map(str::trim);
        Ok(text.filter(|text| !text.is_empty()).map(String::from))
    };
    let [id, secret, token]: [Result<_, ConfigError>; 3] = names.map(part);
    let [secret, token] = [secret?, token?].map(|text| Secret::new(&text?));
    match (id?, secret) {
        (Some(id), Some(secret)) => Ok(Some(AwsCredentials { id, secret, token })),
        (id, _) if in_config => {
            let missing = if id.is_none() {
                "access_key_id"
            } else {
                "secret_access_key"
            };
            Err(keys.error(
                missing,
                "is missing; give both access_key_id and secret_access_key, or only api_key",
            ))
        }
        _ => Ok(None),
    }
}

/// The dialect, and its region's own URL.
pub fn read(keys: &Section) -> Result<(Arc<dyn Dialect>, String), ConfigError> {
    let in_url = keys
        .text("url")?
        .and_then(|url| url.split_once(RUNTIME)?.1.split('.').nth(1));
    let region = keys
        .text("region")?
        .or(in_url.filter(|word| word.contains('-')))
        .map(|region| region.trim().into());
    let region = region
        .or_else(|| variable("AWS_REGION"))
        .or_else(|| variable("AWS_DEFAULT_REGION"));
    let region = region.unwrap_or("us-east-1".into());
    if !region.contains('-')
        || !region
            .bytes()
            .all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-')
    {
        return Err(keys.error(
            "region",
            format!(
                "{} is no AWS region; write it like \"eu-west-1\"",
                quoted(&region)
            ),
        ));
    }
    let url = format!("https://{RUNTIME}.{region}.amazonaws.com");
    Ok((
        Arc::new(Bedrock {
            region,
            credentials: read_credentials(keys)?,
        }),
        url,
    ))
}

fn blocks(message: &Message) -> Vec<Json> {
    let mut blocks: Vec<Json> = items(&kept(message)[REASONING])
        .iter()
        .map(|it| json!({REASONING: it["block"]}))
        .collect();
    match message {
        Message::Result { call_id, text } => {
            let text = if text.trim().is_empty() {
                "(empty)"
            } else {
                text
            };
            blocks.push(json!({"toolResult": {"toolUseId": call_id, "content": [{"text": text}]}}));
        }
        // A blank text block is refused.
        _ if message.text().trim().is_empty() => {}
        _ => blocks.push(json!({"text": message.text()})),
    }
    for call in message.calls() {
        blocks.push(
            json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments}}),
        );
    }
    blocks
}

/// A block of reasoning is streamed as its text and its signature in pieces, or whole if it is redacted.
fn keep_reasoning(index: Option<u64>, piece: &Json, answer: &mut StreamedAnswer) {
    let Some(list) = answer.kept_list(REASONING, piece) else {
        return;
    };
    if piece["redactedContent"].is_string() {
        return list.push(json!({"block": {"redactedContent": piece["redactedContent"]}}));
    }
    if list
        .last()
        .is_none_or(|last| last.get("index") != Some(&index.into()))
    {
        list.push(json!({"index": index, "block": {"reasoningText": {"text": ""}}}));
    }
    if let Some(last) = list.last_mut() {
        ["text", "signature"]
            .into_iter()
            .for_each(|name| append(&mut last["block"]["reasoningText"], name, &piece[name]));
    }
}

impl Dialect for Bedrock {
    fn base(&self, path: &str) -> String {
        path.split("/model/").next().unwrap_or(path).into()
    }

    fn endpoint(&self, base: &str, model: &str) -> String {
        format!("{base}/model/{}/converse-stream", escape(model))
    }

    /// The list is on Bedrock's control plane, which is another host.
    fn models(&self, address: &Address, base: &str) -> (Address, String) {
        let host = address
            .host
            .strip_prefix(RUNTIME)
            .map_or(address.host.clone(), |rest| format!("bedrock{rest}"));
        (
            Address {
                host,
                ..address.clone()
            },
            format!("{base}/foundation-models"),
        )
    }

    fn headers(&self, key: Option<&Secret>, address: &Address, request: &Request) -> Headers {
        match (key, &self.credentials) {
            (Some(key), _) => vec![("authorization", format!("Bearer {}", key.expose()))],
            (None, Some(credentials)) => {
                let port = address
                    .port
                    .map(|port| format!(":{port}"))
                    .unwrap_or_default();
                let headers = vec![("host", format!("{}{port}", address.host))];
                credentials.sign(&self.region, "bedrock", unix_time(), request, headers)
            }
            (None, None) => Vec::new(),
        }
    }

    fn has_login(&self) -> bool {
        self.credentials.is_some()
    }
}

impl Format for Bedrock {
    fn encode(&self, request: &ChatRequest) -> Json {
        let messages = by_role(request.messages, ["user", "assistant"], "content", &blocks);
        let mut body =
            json!({"messages": messages, "inferenceConfig": {"maxTokens": request.max_tokens}});
        if !request.system.trim().is_empty() {
            // Other families of models refuse a cache point.
            let caches = request.cache
                && request
                    .model
                    .is_some_and(|model| model.contains("claude") || model.contains("nova"));
            let point = caches.then(|| json!({"cachePoint": {"type": "default"}}));
            body["system"] = [json!({"text": request.system})]
                .into_iter()
                .chain(point)
                .collect();
        }
        if let Some(temperature) = request.temperature {
            body["inferenceConfig"]["temperature"] = temperature.into();
        }
        if !request.tools.is_empty() {
            let tool = |tool: &ToolSpec| {
                // An empty description is refused.
                let description = if tool.description.is_empty() {
                    &tool.name
                } else {
                    &tool.description
                };
                json!({"toolSpec": {
                    "name": tool.name,
                    "description": description,
                    "inputSchema": {"json": tool.parameters},
                }})
            };
            body["toolConfig"] = json!({"tools": request.tools.iter().map(tool).collect::<Json>()});
        }
        body
    }

    /// A frame starts with its length, which is far below 16 MiB.
    fn is_stream(&self, first: u8) -> bool {
        first == 0
    }

    fn next_event(&self, stream: &mut dyn BufRead) -> Result<Option<String>, ProviderError> {
        Ok(frames::next(stream)?.map(|event| event.to_string()))
    }

    fn decode(&self, event: &Json, answer: &mut StreamedAnswer) {
        let (start, more) = (&event["contentBlockStart"], &event["contentBlockDelta"]);
        if let Some(name) = start["start"]["toolUse"]["name"].as_str() {
            let index = start["contentBlockIndex"].as_u64();
            answer.calls.push(PartialCall {
                index,
                name: name.into(),
                ..PartialCall::default()
            });
        }
        let (index, delta) = (more["contentBlockIndex"].as_u64(), &more["delta"]);
        answer.text += delta["text"].as_str().unwrap_or_default();
        if let Some(call) = answer.calls.iter_mut().rfind(|call| call.index == index) {
            call.arguments += delta["toolUse"]["input"].as_str().unwrap_or_default();
        }
        if delta[REASONING].is_object() {
            keep_reasoning(index, &delta[REASONING], answer);
        }
        if let Some(reason) = event["messageStop"]["stopReason"].as_str() {
            answer.finished = true;
            answer.awaits_count = true;
            answer.out_of_tokens = matches!(reason, "max_tokens" | "model_context_window_exceeded");
            let message = format!("the model stopped for {}", quoted(reason));
            answer.fault = match reason {
                "content_filtered" | "guardrail_intervened" => {
                    Some(ProviderError::Declined(message))
                }
                _ => reason
                    .starts_with("malformed")
                    .then_some(ProviderError::Server {
                        message,
                        wait: None,
                    }),
            };
        }
        if let Some(usage) = event["metadata"].get("usage") {
            let [fresh, written, read, output] = [
                "inputTokens",
                "cacheWriteInputTokens",
                "cacheReadInputTokens",
                "outputTokens",
            ]
            .map(|name| usage[name].as_u64().unwrap_or(0));
            answer.tokens.raise(
                fresh.saturating_add(written).saturating_add(read),
                read,
                output,
            );
            answer.awaits_count = false;
        }
    }
}
