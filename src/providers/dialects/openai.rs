//! The chat-completions dialect of OpenAI and of most other servers.

use serde_json::{Value as Json, json};

use super::responses;
use super::{
    ChatRequest, Dialect, Format, Headers, PartialCall, StreamedAnswer, append, items, kept, merge,
    object,
};
use crate::base::message::{Message, ToolCall, ToolSpec};
use crate::base::text::{json_text, truncate};
use crate::config::Secret;
use crate::net::address::Address;
use crate::net::http::Request;
use crate::providers::ProviderError;

const ENDPOINT: &str = "/chat/completions";
/// The member in which DeepSeek, and many vendors after it, send a model's reasoning.
const REASONING: &str = "reasoning_content";
/// The member in which OpenRouter passes on the signatures of the vendors behind it.
const DETAILS: &str = "reasoning_details";
const LONGEST_ID: usize = 200;

/// OpenAI's chat-completions API, which most other servers copy.
pub struct OpenAi;

fn encode_call(call: &ToolCall) -> Json {
    let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
    let mut encoded = json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    merge(&mut encoded, &call.opaque["call"]);
    encoded
}

/// OpenRouter finds a signature's call by its id, so the signature must have ours too.
fn pair_signatures(message: &mut Json, calls: &[ToolCall]) {
    for detail in message
        .get_mut(DETAILS)
        .and_then(Json::as_array_mut)
        .into_iter()
        .flatten()
    {
        if let Some(call) = calls
            .iter()
            .find(|call| detail["id"].is_string() && call.opaque["id"] == detail["id"])
        {
            detail["id"] = call.id.as_str().into();
        }
    }
}

fn keep_reasoning(part: &Json, answer: &mut StreamedAnswer) {
    if let Some(piece) = part[REASONING].as_str()
        && let Json::String(text) = answer.kept.entry(REASONING).or_insert("".into())
    {
        *text += piece;
        answer.kept_bytes += piece.len();
    }
    for piece in items(&part[DETAILS])
        .iter()
        .filter(|piece| piece.is_object())
    {
        let Some(list) = answer.kept_list(DETAILS, piece) else {
            continue;
        };
        // Text is streamed in pieces, and its signature covers the whole. What is encrypted comes whole.
        let is_continued = |last: &&mut Json| {
            piece["data"].is_null()
                && ["type", "index"]
                    .iter()
                    .all(|name| last[name] == piece[name])
        };
        match list.last_mut().filter(is_continued) {
            Some(last) => ["text", "summary", "signature"]
                .into_iter()
                .for_each(|name| append(last, name, &piece[name])),
            None => list.push(piece.clone()),
        }
    }
}

impl Dialect for OpenAi {
    fn base(&self, path: &str) -> String {
        if path.is_empty() {
            return "/v1".into();
        }
        path.trim_end_matches(ENDPOINT)
            .trim_end_matches(responses::ENDPOINT)
            .into()
    }

    fn endpoint(&self, base: &str, _: &str) -> String {
        format!("{base}{ENDPOINT}")
    }

    fn responses_endpoint(&self, base: &str) -> Option<String> {
        Some(format!("{base}{}", responses::ENDPOINT))
    }

    fn headers(&self, key: Option<&Secret>, _: &Address, _: &Request) -> Headers {
        key.iter()
            .map(|key| ("authorization", format!("Bearer {}", key.expose())))
            .collect()
    }
}

impl Format for OpenAi {
    fn encode(&self, request: &ChatRequest) -> Json {
        let mut list = vec![json!({"role": "system", "content": request.system})];
        for message in request.messages {
            let mut encoded = json!({"role": "user", "content": message.text()});
            match message {
                Message::User(_) => {}
                Message::Assistant { calls, .. } => {
                    encoded["role"] = "assistant".into();
                    if !calls.is_empty() {
                        encoded["tool_calls"] = calls.iter().map(encode_call).collect();
                    }
                    if request.entry.reasoning && !request.tools.is_empty() {
                        encoded[REASONING] = " ".into();
                    }
                    merge(&mut encoded, kept(message));
                    pair_signatures(&mut encoded, calls);
                }
                Message::Result { call_id, .. } => {
                    encoded["role"] = "tool".into();
                    encoded["tool_call_id"] = call_id.as_str().into();
                }
            }
            list.push(encoded);
        }
        let mut body = json!({"stream": true, request.max_tokens_field: request.max_tokens});
        body["messages"] = Json::Array(list);
        if let Some(model) = request.model {
            body["model"] = model.into();
        }
        if let Some(temperature) = request.temperature {
            body["temperature"] = temperature.into();
        }
        if request.extras {
            body["stream_options"] = json!({"include_usage": true});
        }
        if !request.tools.is_empty() {
            let tool = |tool: &ToolSpec| {
                let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
                object([("type", "function".into()), ("function", function)])
            };
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        body
    }

    fn decode(&self, event: &Json, answer: &mut StreamedAnswer) {
        let choice = &event["choices"][0];
        let whole = choice["message"].is_object() && !choice["delta"].is_object();
        let part = &choice[if whole { "message" } else { "delta" }];
        let blocks = items(&part["content"])
            .iter()
            .filter_map(|block| block["text"].as_str());
        answer.text.extend(
            part["content"]
                .as_str()
                .into_iter()
                .chain(blocks)
                .chain(part["refusal"].as_str()),
        );
        keep_reasoning(part, answer);
        for call in items(&part["tool_calls"]) {
            let (index, name) = (
                call["index"].as_u64(),
                call["function"]["name"].as_str().unwrap_or_default(),
            );
            let open = answer
                .calls
                .iter()
                .rposition(|earlier| earlier.index == index || index.is_none());
            // Some servers give every call the same index, or none; a name after whole arguments begins a new one.
            let is_whole = |position: &usize| {
                answer
                    .calls
                    .get(*position)
                    .is_some_and(|call| serde_json::from_str::<Json>(&call.arguments).is_ok())
            };
            let position = open
                .filter(|position| !whole && (name.is_empty() || !is_whole(position)))
                .unwrap_or(answer.calls.len());
            if position == answer.calls.len() {
                let id = call["id"]
                    .as_str()
                    .map(|id| truncate(id, LONGEST_ID).into());
                answer.calls.push(PartialCall {
                    index,
                    id,
                    ..PartialCall::default()
                });
            }
            if let Some(partial) = answer.calls.get_mut(position) {
                if partial.name != name {
                    partial.name += name;
                }
                let arguments = &call["function"]["arguments"];
                if !arguments.is_null() {
                    partial.arguments += &json_text(arguments);
                }
                // Such as `extra_content`, where Gemini puts its signature.
                for (name, value) in call.as_object().into_iter().flatten() {
                    if !["index", "id", "type", "function"].contains(&name.as_str())
                        && !value.is_null()
                    {
                        answer.kept_bytes += name.len() + value.to_string().len();
                        partial.kept.insert(name.clone(), value.clone());
                    }
                }
            }
        }
        let reason = choice["finish_reason"].as_str().unwrap_or_default();
        answer.finished |= whole || !reason.is_empty();
        answer.out_of_tokens |= reason == "length";
        answer.is_from_ollama |= event["system_fingerprint"] == "fp_ollama";
        match reason {
            "content_filter" => {
                answer.fault = Some(ProviderError::Declined(
                    "its content filter stopped the answer".into(),
                ));
            }
            // OpenRouter, Mistral and DeepSeek end so after a fault. What came before it may be half of an answer.
            "error" | "insufficient_system_resource" => {
                answer.fault = Some(ProviderError::Server {
                    message: "it broke off its answer".into(),
                    wait: None,
                });
            }
            _ => {}
        }
        // Groq and Moonshot each put the token counts somewhere else.
        let usage = [&event["usage"], &event["x_groq"]["usage"], &choice["usage"]]
            .into_iter()
            .find(|it| it.is_object());
        answer.awaits_count = usage.is_none();
        if let Some(usage) = usage {
            let [input, output, all] = ["prompt_tokens", "completion_tokens", "total_tokens"]
                .map(|name| usage[name].as_u64().unwrap_or(0));
            let cached = usage["prompt_tokens_details"]["cached_tokens"]
                .as_u64()
                .unwrap_or(0);
            // Some count the reasoning in the total alone.
            answer
                .tokens
                .raise(input, cached, output.max(all.saturating_sub(input)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls_from(deltas: &[Json]) -> Vec<String> {
        let mut answer = StreamedAnswer::default();
        for delta in deltas {
            OpenAi.decode(
                &json!({"choices": [{"delta": {"tool_calls": [delta]}}]}),
                &mut answer,
            );
        }
        answer
            .calls
            .iter()
            .map(|call| format!("{} {}", call.name, call.arguments))
            .collect()
    }

    #[test]
    fn interleaved_calls_are_put_together_by_index() {
        let piece = |index: u8, name: &str, text: &str| json!({"index": index, "function": {"name": name, "arguments": text}});
        let deltas = [
            piece(0, "a", "{\"x\""),
            piece(1, "b", "{"),
            piece(0, "", ":1}"),
            piece(1, "b", "}"),
        ];
        assert_eq!(calls_from(&deltas), ["a {\"x\":1}", "b {}"]);
    }

    #[test]
    fn whole_calls_that_share_an_index_stay_apart() {
        let call = |value: u8| json!({"index": 0, "id": "", "function": {"name": "a", "arguments": {"x": value}}});
        assert_eq!(
            calls_from(&[call(1), call(2)]),
            ["a {\"x\":1}", "a {\"x\":2}"]
        );
    }
}
