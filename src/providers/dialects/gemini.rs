//! Google's `generateContent` dialect.

use serde_json::{Value as Json, json};

use super::{
    ChatRequest, Dialect, Format, Headers, PartialCall, StreamedAnswer, by_role, items, kept,
};
use crate::base::message::{Arguments, Message, ToolCall, ToolSpec};
use crate::base::text::quoted;
use crate::config::Secret;
use crate::net::address::{Address, escape};
use crate::net::http::Request;
use crate::providers::ProviderError;

const SIGNATURE: &str = "thoughtSignature";

/// Google's Gemini API.
pub struct Gemini;

fn copy(from: &Json, name: &str, to: &mut Json) {
    if let Some(value) = from.get(name) {
        to[name] = value.clone();
    }
}

/// A result is matched to its call by the name, and by the id if the model gave one.
fn parts(message: &Message, all: &[Message]) -> Vec<Json> {
    let named = |call: &ToolCall, member: &str, value: Json| {
        let mut function = json!({"name": call.name, member: value});
        copy(&call.opaque["call"], "id", &mut function);
        function
    };
    match message {
        Message::User(text) => vec![json!({"text": text})],
        Message::Result { call_id, text } => {
            let mut calls = all.iter().flat_map(Message::calls);
            let response = |call| json!({"functionResponse": named(call, "response", json!({"output": text}))});
            calls
                .find(|call| call.id == *call_id)
                .map(response)
                .into_iter()
                .collect()
        }
        Message::Assistant { text, calls } => {
            let mut parts: Vec<Json> = (!text.trim().is_empty())
                .then(|| json!({"text": text}))
                .into_iter()
                .collect();
            for call in calls {
                let mut part =
                    json!({"functionCall": named(call, "args", call.arguments.clone().into())});
                copy(&call.opaque["call"], SIGNATURE, &mut part);
                parts.push(part);
            }
            // Older models sign the first part, whatever it holds.
            if let Some(first) = parts
                .first_mut()
                .filter(|first| first.get(SIGNATURE).is_none())
            {
                copy(kept(message), SIGNATURE, first);
            }
            parts
        }
    }
}

impl Dialect for Gemini {
    fn base(&self, path: &str) -> String {
        let root = path
            .split("/models")
            .next()
            .unwrap_or(path)
            .trim_end_matches("/openai");
        let has_version = root.split('/').any(|segment| segment.starts_with("v1"));
        format!("{root}{}", if has_version { "" } else { "/v1beta" })
    }

    fn endpoint(&self, base: &str, model: &str) -> String {
        format!(
            "{base}/models/{}:streamGenerateContent?alt=sse",
            escape(model.trim_start_matches("models/"))
        )
    }

    fn headers(&self, key: Option<&Secret>, _: &Address, _: &Request) -> Headers {
        key.iter()
            .map(|key| ("x-goog-api-key", key.expose().into()))
            .collect()
    }
}

impl Format for Gemini {
    fn encode(&self, request: &ChatRequest) -> Json {
        let mut body = json!({"generationConfig": {"maxOutputTokens": request.max_tokens}});
        body["contents"] = by_role(request.messages, ["user", "model"], "parts", &|message| {
            parts(message, request.messages)
        });
        if !request.system.trim().is_empty() {
            body["systemInstruction"] = json!({"parts": [{"text": request.system}]});
        }
        if let Some(temperature) = request.temperature {
            body["generationConfig"]["temperature"] = temperature.into();
        }
        if !request.tools.is_empty() {
            // `parameters` takes only a part of JSON Schema, and refuses the rest.
            let tool = |tool: &ToolSpec| {
                json!({
                    "name": tool.name,
                    "description": tool.description,
                    "parametersJsonSchema": tool.parameters,
                })
            };
            body["tools"] =
                json!([{"functionDeclarations": request.tools.iter().map(tool).collect::<Json>()}]);
        }
        body
    }

    fn decode(&self, event: &Json, answer: &mut StreamedAnswer) {
        let candidate = &event["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            let (function, signature) = (&part["functionCall"], &part[SIGNATURE]);
            answer.kept_bytes += signature.as_str().map_or(0, str::len);
            if let Some(name) = function["name"].as_str() {
                let mut kept = Arguments::new();
                for (name, value) in [("id", &function["id"]), (SIGNATURE, signature)] {
                    if value.is_string() {
                        kept.insert(name.into(), value.clone());
                    }
                }
                let arguments = function["args"].to_string();
                answer.calls.push(PartialCall {
                    name: name.into(),
                    arguments,
                    kept,
                    ..PartialCall::default()
                });
            } else if signature.is_string() {
                answer.kept.insert(SIGNATURE.into(), signature.clone());
            }
            answer.text += part["text"]
                .as_str()
                .filter(|_| part["thought"] != true)
                .unwrap_or_default();
        }
        let [input, cached, output, thoughts] = [
            "promptTokenCount",
            "cachedContentTokenCount",
            "candidatesTokenCount",
            "thoughtsTokenCount",
        ]
        .map(|name| event["usageMetadata"][name].as_u64().unwrap_or(0));
        answer
            .tokens
            .raise(input, cached, output.saturating_add(thoughts));
        let Some(reason) = candidate["finishReason"]
            .as_str()
            .or(event["promptFeedback"]["blockReason"].as_str())
        else {
            return;
        };
        answer.finished = true;
        answer.out_of_tokens = reason == "MAX_TOKENS";
        let message = format!("the model stopped for {}", quoted(reason));
        answer.fault = match reason {
            "STOP" | "MAX_TOKENS" => None,
            "MISSING_THOUGHT_SIGNATURE" => Some(ProviderError::Unsigned(message)),
            _ if reason.starts_with("MALFORMED") => Some(ProviderError::Server {
                message,
                wait: None,
            }),
            _ => Some(ProviderError::Declined(message)),
        };
    }
}
