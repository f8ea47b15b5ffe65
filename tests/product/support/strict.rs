//! The dialects as the strictest servers speak them. Every request of every test is held to these rules.

use std::collections::BTreeSet;

use super::vendors::{bedrock, gemini, responses};
use super::{Json, Request, Text, json};

fn is_anthropic(request: &Request) -> bool {
    request.path.ends_with("/messages")
}

pub fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

/// A message reduced to what all dialects must get right.
pub struct MessageOutline {
    pub role: String,
    pub calls: Vec<String>,
    pub results: Vec<String>,
}

fn openai_entries(request: &Request) -> Result<Vec<MessageOutline>, &'static str> {
    let is_dated = request.path.starts_with("/openai/deployments/")
        && request.path.contains("/chat/completions?api-version=20");
    require(
        is_dated || request.path.trim_start_matches("/openai") == "/v1/chat/completions",
        "the path",
    )?;
    let (first, rest) = request.messages().split_first().ok_or("no messages")?;
    require(first["role"] == "system", "the system message comes first")?;
    let mut entries: Vec<MessageOutline> = Vec::new();
    for message in rest {
        let calls = message["tool_calls"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        for call in &calls {
            let arguments = call["function"]["arguments"]
                .as_str()
                .ok_or("arguments are a string")?;
            require(
                serde_json::from_str(arguments).is_ok_and(|parsed: Json| parsed.is_object()),
                "arguments are an object",
            )?;
        }
        require(
            !calls.is_empty()
                || message["content"]
                    .as_str()
                    .is_some_and(|text| !text.is_empty()),
            "no empty message",
        )?;
        let result = message["tool_call_id"].as_str().map(String::from);
        match entries.last_mut() {
            Some(last) if result.is_some() && !last.results.is_empty() => {
                last.results.extend(result)
            }
            _ => entries.push(MessageOutline {
                role: message["role"].text().replace("tool", "user"),
                calls: calls.iter().map(|call| call["id"].text()).collect(),
                results: result.into_iter().collect(),
            }),
        }
    }
    Ok(entries)
}

fn anthropic_entries(request: &Request) -> Result<Vec<MessageOutline>, &'static str> {
    require(request.path == "/v1/messages", "the path")?;
    require(
        request
            .headers
            .get("anthropic-version")
            .is_some_and(|version| version == "2023-06-01"),
        "the version",
    )?;
    require(
        request.body["max_tokens"].is_u64() && request.body["model"].is_string(),
        "max_tokens and model",
    )?;
    let mut tools = request.body["tools"].as_array().into_iter().flatten();
    require(
        tools.all(|tool| tool["input_schema"]["type"] == "object"),
        "a tool has an input_schema",
    )?;
    require(
        request.body.text().matches("\"cache_control\":").count() <= 4,
        "at most four cache marks",
    )?;
    let entry = |message: &Json| {
        let blocks = message["content"]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![json!({"text": message["content"]})]);
        require(
            !blocks.is_empty()
                && blocks
                    .iter()
                    .all(|block| block["text"] != "" && block["content"] != ""),
            "no empty block",
        )?;
        require(
            blocks
                .iter()
                .all(|block| block["type"] != "tool_use" || block["input"].is_object()),
            "input is an object",
        )?;
        let ids = |key: &str| {
            blocks
                .iter()
                .filter_map(|block| block[key].as_str().map(String::from))
                .collect()
        };
        Ok(MessageOutline {
            role: message["role"].text(),
            calls: ids("id"),
            results: ids("tool_use_id"),
        })
    };
    request.messages().iter().map(entry).collect()
}

/// Returns the first rule of its format that the request breaks.
pub fn check(request: &Request) -> Result<(), &'static str> {
    let entries = match &request.path {
        // Its calls have no ids of ours, so it has rules of its own.
        path if path.contains(":streamGenerateContent") => return gemini::check(request),
        // Ollama's way to load a model.
        path if path == "/api/generate" => {
            return require(request.body["model"].is_string(), "the model");
        }
        path if path.ends_with("/responses") => responses::entries(request),
        path if path.ends_with("/converse-stream") => bedrock::entries(request),
        _ if is_anthropic(request) => anthropic_entries(request),
        _ => openai_entries(request),
    }?;
    let (mut unanswered, mut ids) = (Vec::new(), BTreeSet::new());
    for (entry, role) in entries.iter().zip(["user", "assistant"].iter().cycle()) {
        require(entry.role == *role, "roles alternate")?;
        require(
            entry.results == unanswered,
            "each call has its result, straight after it",
        )?;
        unanswered.clone_from(&entry.calls);
        for id in &entry.calls {
            require(
                id.len() == 9 && id.chars().all(|letter| letter.is_ascii_alphanumeric()),
                "an id is nine letters or digits",
            )?;
            require(ids.insert(id), "ids are unique")?;
        }
    }
    require(entries.len() % 2 == 1, "the last message is the user's")?;
    require(
        request.tools().len() == BTreeSet::from_iter(request.tools()).len(),
        "each tool appears once",
    )
}

/// Cuts text into pieces of four characters, to be streamed.
pub fn pieces(text: &str) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(4)
        .map(String::from_iter)
        .collect()
}

/// An event stream, with or without its end. Every call has the same id, as some servers do it.
pub fn stream(request: &Request, text: &str, calls: &[(String, String)], whole: bool) -> String {
    let (mut events, end) = if is_anthropic(request) {
        anthropic_events(text, calls)
    } else {
        openai_events(text, calls)
    };
    events.extend(end.into_iter().filter(|_| whole));
    let frame = |event: &Json| {
        let name = event["type"]
            .as_str()
            .map(|name| format!("event: {name}\n"));
        format!("{}data: {}\n\n", name.unwrap_or_default(), event.text())
    };
    events.iter().map(frame).collect()
}

fn openai_events(text: &str, calls: &[(String, String)]) -> (Vec<Json>, Vec<Json>) {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas.extend(pieces(text).iter().map(|piece| json!({"content": piece})));
    for (index, (name, arguments)) in calls.iter().enumerate() {
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": "call_0", "function": {"name": name, "arguments": ""}}]}),
        );
        let more =
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(pieces(arguments).into_iter().map(more));
    }
    let reason = if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let end = vec![
        json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
        json!("[DONE]"),
    ];
    (
        deltas
            .iter()
            .map(|delta| json!({"choices": [{"delta": delta, "finish_reason": null}]}))
            .collect(),
        end,
    )
}

fn anthropic_events(text: &str, calls: &[(String, String)]) -> (Vec<Json>, Vec<Json>) {
    let mut events = vec![
        json!({"type": "message_start", "message": {"content": []}}),
        json!({"type": "ping"}),
    ];
    let words = (
        json!({"type": "text", "text": ""}),
        "text_delta",
        "text",
        text,
    );
    let uses = calls.iter().map(|(name, arguments)| {
        let block = json!({"type": "tool_use", "id": "toolu_01", "name": name, "input": {}});
        (
            block,
            "input_json_delta",
            "partial_json",
            arguments.as_str(),
        )
    });
    for (index, (block, kind, field, content)) in [words].into_iter().chain(uses).enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let delta = |piece| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}});
        events.extend(pieces(content).into_iter().map(delta));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    (
        events,
        vec![
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            json!({"type": "message_stop"}),
        ],
    )
}
