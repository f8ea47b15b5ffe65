//! OpenAI's Responses format. Some of its models take tools in no other.
//!
//! The vendor is asked to store nothing. So each request carries the whole conversation, and a model's reasoning
//! travels with its calls, encrypted.
//!
//! The vendor is asked to store nothing. So each request carries the whole conversation, and a model's reasoning travels
//! with its calls, encrypted.

use serde_json::{Value as Json, json};

use super::{ChatRequest, Format, PartialCall, StreamedAnswer, items, kept, merge};
use crate::base::message::{Message, ToolSpec};
use crate::base::text::quoted;
use crate::providers::ProviderError;

pub const ENDPOINT: &str = "/responses";
/// What is kept of an answer with calls: its items in order, without the text and arguments that are saved anyway.
const OUTPUT: &str = "output";
/// A lower limit is refused.
const FEWEST_TOKENS: usize = 16;

/// The format of requests to `/responses`. It has no dialect of its own: OpenAI's and Azure's give its address.
pub struct Responses;

/// An earlier answer as input items. Reasoning must be followed by the item that followed it, under that item's id.
fn encode_answer(message: &Message) -> Vec<Json> {
    let mut text = Some(message.text()).filter(|text| !text.trim().is_empty());
    let mut calls = message.calls().iter().map(|call| {
        let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    });
    let output = items(&kept(message)[OUTPUT]);
    // The server would look for unencrypted reasoning in its store, and refuse the ids of the items that followed it.
    let is_replayable = output
        .iter()
        .all(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string());
    let mut list = Vec::new();
    for item in output
        .iter()
        .filter(|item| is_replayable && item.is_object())
    {
        let whole = match item["type"].as_str() {
            Some("function_call") => calls.next(),
            Some("message") => {
                let part = json!({"type": "output_text", "text": text.take().unwrap_or_default(), "annotations": []});
                Some(json!({"role": "assistant", "status": "completed", "content": [part]}))
            }
            _ => Some(json!({"summary": []})),
        };
        if let Some(mut whole) = whole {
            merge(&mut whole, item);
            list.push(whole);
        }
    }
    list.extend(text.map(|text| json!({"type": "message", "role": "assistant", "content": text})));
    list.extend(calls);
    list
}

/// Takes a finished item. One that has only begun may have half of its arguments or of its encrypted reasoning.
fn decode_item(item: &Json, answer: &mut StreamedAnswer) {
    match item["type"].as_str() {
        Some("function_call") => {
            let [name, arguments] =
                ["name", "arguments"].map(|key| item[key].as_str().unwrap_or_default().into());
            answer.calls.push(PartialCall {
                name,
                arguments,
                ..PartialCall::default()
            });
        }
        Some("message" | "reasoning") => {}
        _ => return,
    }
    let mut outline = json!({});
    for name in ["type", "id", "phase", "encrypted_content"]
        .into_iter()
        .filter(|name| item[name].is_string())
    {
        outline[name] = item[name].clone();
    }
    if let Some(output) = answer.kept_list(OUTPUT, &outline) {
        output.push(outline);
    }
}

/// An answer may have several messages, such as a remark before a call and one after it.
fn begin_item(item: &Json, answer: &mut StreamedAnswer) {
    if item["type"] == "message" && !answer.text.is_empty() {
        answer.text.push('\n');
    }
}

fn decode_end(response: &Json, answer: &mut StreamedAnswer) {
    answer.finished = true;
    let usage = &response["usage"];
    let [input, cached, output] = [
        &usage["input_tokens"],
        &usage["input_tokens_details"]["cached_tokens"],
        &usage["output_tokens"],
    ]
    .map(|count| count.as_u64().unwrap_or(0));
    answer.tokens.raise(input, cached, output);
    match response["incomplete_details"]["reason"]
        .as_str()
        .or(response["status"].as_str())
    {
        None | Some("completed") => {}
        Some("max_output_tokens" | "reasoning_deadline_exceeded") => answer.out_of_tokens = true,
        Some("content_filter") => {
            answer.fault = Some(ProviderError::Declined(
                "its content filter stopped the answer".into(),
            ));
        }
        Some(other) => {
            let message = format!("it ended its answer as {}", quoted(other));
            answer.fault = Some(ProviderError::Server {
                message,
                wait: None,
            });
        }
    }
}

impl Format for Responses {
    fn encode(&self, request: &ChatRequest) -> Json {
        let encode_message = |message: &Message| match message {
            Message::User(text) => {
                vec![json!({"type": "message", "role": "user", "content": text})]
            }
            Message::Assistant { .. } => encode_answer(message),
            Message::Result { call_id, text } => {
                vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
            }
        };
        let mut body = json!({"stream": true, "store": false, "max_output_tokens": request.max_tokens.max(FEWEST_TOKENS)});
        body["input"] = request.messages.iter().flat_map(encode_message).collect();
        if let Some(model) = request.model {
            body["model"] = model.into();
        }
        if !request.system.trim().is_empty() {
            body["instructions"] = request.system.into();
        }
        if let Some(temperature) = request.temperature {
            body["temperature"] = temperature.into();
        }
        if !request.tools.is_empty() {
            // Strict is the default here, and would make the model fill in every optional argument.
            let tool = |tool: &ToolSpec| {
                json!({
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": false,
                })
            };
            body["tools"] = request.tools.iter().map(tool).collect();
            if request.extras {
                body["include"] = json!(["reasoning.encrypted_content"]);
            }
        }
        body
    }

    fn limit_thinking(&self, body: &mut Json, members: &Json) {
        if let Some(effort) = members.get("reasoning_effort") {
            body["reasoning"] = json!({"effort": effort});
        }
    }

    fn decode(&self, event: &Json, answer: &mut StreamedAnswer) {
        match event["type"].as_str() {
            Some("response.output_text.delta" | "response.refusal.delta") => {
                answer.text += event["delta"].as_str().unwrap_or_default();
            }
            Some("response.output_item.added") => begin_item(&event["item"], answer),
            Some("response.output_item.done") => decode_item(&event["item"], answer),
            Some("response.completed" | "response.incomplete" | "response.failed") => {
                decode_end(&event["response"], answer);
            }
            // An answer that was not streamed.
            None if event[OUTPUT].is_array() => {
                for item in items(&event[OUTPUT]) {
                    begin_item(item, answer);
                    for part in items(&item["content"])
                        .iter()
                        .filter(|_| item["type"] == "message")
                    {
                        answer.text += part["text"]
                            .as_str()
                            .or(part["refusal"].as_str())
                            .unwrap_or_default();
                    }
                    decode_item(item, answer);
                }
                decode_end(event, answer);
            }
            _ => {}
        }
    }
}
