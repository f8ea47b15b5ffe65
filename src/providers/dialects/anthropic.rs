//! Anthropic's Messages dialect.

use serde_json::{Value as Json, json};

use super::{
    ChatRequest, Dialect, Format, Headers, PartialCall, StreamedAnswer, append, by_role, items,
    kept,
};
use crate::base::message::{Message, ToolSpec};
use crate::config::Secret;
use crate::net::address::Address;
use crate::net::http::Request;

const THINKING: &str = "thinking";

/// Anthropic's Messages API.
pub struct Anthropic;

fn blocks(message: &Message) -> Vec<Json> {
    let mut blocks = items(&kept(message)[THINKING]).to_vec();
    match message {
        Message::Result { call_id, text } => {
            blocks.push(json!({"type": "tool_result", "tool_use_id": call_id, "content": text}));
        }
        // An empty text block is refused.
        _ if message.text().trim().is_empty() => {}
        _ => blocks.push(json!({"type": "text", "text": message.text()})),
    }
    for call in message.calls() {
        blocks.push(
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}),
        );
    }
    blocks
}

/// Has the vendor cache all of the prompt up to the end of these blocks.
fn mark_for_caching(blocks: Option<&mut Json>) {
    if let Some(last) = blocks
        .and_then(Json::as_array_mut)
        .and_then(|blocks| blocks.last_mut())
    {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

impl Dialect for Anthropic {
    fn base(&self, path: &str) -> String {
        format!(
            "{}/v1",
            path.trim_end_matches("/messages").trim_end_matches("/v1")
        )
    }

    fn endpoint(&self, base: &str, _: &str) -> String {
        format!("{base}/messages")
    }

    fn headers(&self, key: Option<&Secret>, _: &Address, _: &Request) -> Headers {
        let key = key.map(|key| ("x-api-key", key.expose().into()));
        [("anthropic-version", "2023-06-01".into())]
            .into_iter()
            .chain(key)
            .collect()
    }
}

impl Format for Anthropic {
    fn encode(&self, request: &ChatRequest) -> Json {
        let mut body =
            json!({"model": request.model, "max_tokens": request.max_tokens, "stream": true});
        body["messages"] = by_role(request.messages, ["user", "assistant"], "content", &blocks);
        if !request.system.trim().is_empty() {
            body["system"] = json!([{"type": "text", "text": request.system}]);
        }
        if let Some(temperature) = request.temperature {
            body["temperature"] = temperature.into();
        }
        if !request.tools.is_empty() {
            let tool = |tool: &ToolSpec| {
                json!({
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.parameters,
                })
            };
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if request.cache {
            // The tools and the system text, which every conversation shares.
            mark_for_caching(body.get_mut("system"));
            // Two more marks: at the end of the earlier turns, which the next turn can reuse, and at the very end,
            // which this turn's next step can. The newest request is stored without the context that was added to it,
            // so a later turn matches only what comes before it.
            let turns = items(&body["messages"]);
            let newest = turns
                .iter()
                .rposition(|turn| turn["role"] == "user" && turn["content"][0]["type"] == "text");
            for end in [newest.unwrap_or(0), turns.len()]
                .into_iter()
                .filter_map(|count| count.checked_sub(1))
            {
                mark_for_caching(
                    body["messages"]
                        .get_mut(end)
                        .and_then(|turn| turn.get_mut("content")),
                );
            }
        }
        body
    }

    fn decode(&self, event: &Json, answer: &mut StreamedAnswer) {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        for block in items(&event["content"])
            .iter()
            .chain([&event["content_block"]])
        {
            answer.text += block["text"].as_str().unwrap_or_default();
            match block["type"].as_str() {
                Some("tool_use") => {
                    // A streamed call opens with an empty input, and its JSON follows in deltas.
                    let input = block["input"].as_object().filter(|input| !input.is_empty());
                    let arguments = input
                        .map(|_| block["input"].to_string())
                        .unwrap_or_default();
                    let name = block["name"].as_str().unwrap_or_default().into();
                    answer.calls.push(PartialCall {
                        index,
                        name,
                        arguments,
                        ..PartialCall::default()
                    });
                }
                Some("thinking" | "redacted_thinking") => {
                    if let Some(list) = answer.kept_list(THINKING, block) {
                        list.push(block.clone());
                    }
                }
                _ => {}
            }
        }
        answer.text += delta["text"].as_str().unwrap_or_default();
        for name in ["thinking", "signature"]
            .into_iter()
            .filter(|name| delta[name].is_string())
        {
            if let Some(block) = answer
                .kept_list(THINKING, delta)
                .and_then(|list| list.last_mut())
            {
                append(block, name, &delta[name]);
            }
        }
        if let Some(call) = answer.calls.iter_mut().rfind(|call| call.index == index) {
            call.arguments += delta["partial_json"].as_str().unwrap_or_default();
        }
        // The counts are totals so far, and a later event may leave some out.
        for usage in [&event["message"]["usage"], &event["usage"]] {
            let [fresh, written, read, output] = [
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            ]
            .map(|name| usage[name].as_u64().unwrap_or(0));
            answer.tokens.raise(
                fresh.saturating_add(written).saturating_add(read),
                read,
                output,
            );
        }
        let reason = delta["stop_reason"]
            .as_str()
            .or(event["stop_reason"].as_str());
        answer.finished |=
            reason.is_some() || event["type"] == "message_stop" || event["content"].is_array();
        answer.out_of_tokens |=
            matches!(reason, Some("max_tokens" | "model_context_window_exceeded"));
    }
}
