//! OpenAI's Responses API, with nothing stored.

use super::{COUNTS, VendorAnswer, has_only, list};
use crate::support::strict::{MessageOutline, pieces, require};
use crate::support::{Answer, Json, Request, Text, fail, json};

/// A model that takes tools only in this API, and whose reasoning cannot be turned off.
pub const ALWAYS_REASONS: &str = "gpt-6-astra";
pub const USE_RESPONSES: &str = "Function tools with reasoning_effort are not supported for this model in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

pub fn refusal(request: &Request) -> Option<Answer> {
    let body = &request.body;
    if body["model"] != ALWAYS_REASONS {
        None
    } else if body["reasoning_effort"] == "none" || body["reasoning"]["effort"] == "none" {
        Some(fail(
            400,
            "Unsupported value: 'reasoning_effort' does not support 'none' with this model.",
        ))
    } else {
        (request.path.contains("/chat/completions") && body["tools"].is_array())
            .then(|| fail(400, USE_RESPONSES))
    }
}

fn check_item(item: &Json, next: &Json) -> Result<(), &'static str> {
    match item["type"].as_str() {
        Some("reasoning") => {
            require(
                has_only(item, &["type", "id", "summary", "encrypted_content"]),
                "no unknown field in reasoning",
            )?;
            require(
                item["id"].is_string() && item["summary"].is_array(),
                "reasoning has an id and a summary",
            )?;
            require(
                item["encrypted_content"].is_string(),
                "items are not persisted",
            )?;
            require(
                next["id"].is_string(),
                "reasoning has the item that followed it",
            )
        }
        Some("message") if item["id"].is_string() => {
            require(
                has_only(item, &["type", "id", "role", "status", "phase", "content"]),
                "no unknown field",
            )?;
            let is_output =
                |part: &Json| part["type"] == "output_text" && part["annotations"].is_array();
            require(
                item["content"].is_array() && list(&item["content"]).iter().all(is_output),
                "output parts",
            )
        }
        Some("message") => {
            require(
                has_only(item, &["type", "role", "content"]),
                "no unknown field in a message",
            )?;
            require(
                item["content"]
                    .as_str()
                    .is_some_and(|text| !text.is_empty()),
                "no empty message",
            )
        }
        Some("function_call") => {
            require(
                has_only(item, &["type", "id", "call_id", "name", "arguments"]),
                "no unknown field in a call",
            )?;
            require(
                item["id"].as_str().is_none_or(|id| id.starts_with("fc")),
                "a call's id begins with fc",
            )?;
            let arguments = item["arguments"]
                .as_str()
                .and_then(|text| text.parse::<Json>().ok());
            require(
                arguments.is_some_and(|it| it.is_object()),
                "arguments are an object in a string",
            )
        }
        Some("function_call_output") => require(
            has_only(item, &["type", "call_id", "output"]) && item["output"].is_string(),
            "a result is text",
        ),
        _ => Err("an item has a known type"),
    }
}

pub fn entries(request: &Request) -> Result<Vec<MessageOutline>, &'static str> {
    let body = &request.body;
    require(
        request.path.trim_start_matches("/openai") == "/v1/responses",
        "the path",
    )?;
    let known = "model instructions input tools stream store include max_output_tokens temperature reasoning";
    require(
        has_only(body, &known.split(' ').collect::<Vec<_>>()),
        "no unknown parameter",
    )?;
    require(body["store"] == false, "nothing is stored")?;
    require(
        body["max_output_tokens"].as_u64() >= Some(16),
        "max_output_tokens is 16 or more",
    )?;
    for tool in list(&body["tools"]) {
        require(
            has_only(
                tool,
                &["type", "name", "description", "parameters", "strict"],
            ),
            "a tool is flat",
        )?;
        require(
            tool["type"] == "function" && tool["strict"] == false,
            "a tool with optional arguments is not strict",
        )?;
    }
    let mut entries: Vec<MessageOutline> = Vec::new();
    for (at, item) in list(&body["input"]).iter().enumerate() {
        check_item(item, &body["input"][at + 1])?;
        let is_result = item["type"] == "function_call_output";
        let role = if is_result || item["role"] == "user" {
            "user"
        } else {
            "assistant"
        };
        if item["role"] == "user" || entries.last().is_none_or(|last| last.role != role) {
            entries.push(MessageOutline {
                role: role.into(),
                calls: Vec::new(),
                results: Vec::new(),
            });
        }
        let entry = entries.last_mut().unwrap();
        let ids = if is_result {
            &mut entry.results
        } else {
            &mut entry.calls
        };
        ids.extend(item["call_id"].as_str().map(String::from));
    }
    Ok(entries)
}

/// A call that has its vendor's id has its own reasoning ahead of it, whole.
pub fn check_seals(request: &Request, seal: &dyn Fn(&Json) -> String) -> Result<(), &'static str> {
    let mut reasoning = &Json::Null;
    for item in list(&request.body["input"]) {
        if item["type"] == "reasoning" || item["type"] == "function_call_output" {
            reasoning = &item["encrypted_content"];
        } else if item["id"] == "fc_0" {
            let own = seal(&item["arguments"].text().parse().unwrap());
            require(
                *reasoning == own,
                "a function_call has its required reasoning item",
            )?;
        }
    }
    Ok(())
}

pub fn stream(events: &[Json]) -> Answer {
    Answer::Http(
        200,
        "",
        events
            .iter()
            .map(|it| format!("event: {}\ndata: {it}\n\n", it["type"].text()))
            .collect(),
    )
}

pub fn answer(turn: &VendorAnswer, request: &Request) -> Answer {
    let mut all = vec![
        json!({"type": "response.created", "response": {"status": "in_progress", "error": null, "output": []}}),
    ];
    let mut output = Vec::new();
    let mut add = |begun: Json, kind: &str, text: &str, done: Json| {
        let index = output.len();
        all.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": begun}),
        );
        let delta = |piece| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": piece});
        all.extend(pieces(text).into_iter().map(delta));
        all.push(json!({"type": "response.output_item.done", "output_index": index, "item": done}));
        output.push(done);
    };
    let reasoning = |sealed: Json| json!({"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": sealed});
    let is_included = request.body["include"] == json!(["reasoning.encrypted_content"]);
    let sealed = json!(is_included.then_some(&turn.seal));
    add(
        reasoning("half".into()),
        "reasoning_summary_text",
        super::THOUGHT,
        reasoning(sealed),
    );
    if !turn.text.is_empty() {
        let phase = if turn.calls.is_empty() {
            "final_answer"
        } else {
            "commentary"
        };
        let message = |parts: Json| json!({"type": "message", "id": "msg_0", "role": "assistant", "phase": phase, "content": parts});
        let part = json!({"type": "output_text", "text": turn.text, "annotations": []});
        add(
            message(json!([])),
            "output_text",
            &turn.text,
            message(json!([part])),
        );
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let call = |arguments: &str| json!({"type": "function_call", "id": format!("fc_{index}"), "call_id": format!("call_{index}"), "name": name, "arguments": arguments});
        add(
            call(""),
            "function_call_arguments",
            &arguments.text(),
            call(&arguments.text()),
        );
    }
    let [input, cached, written] = COUNTS;
    let usage = json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": written});
    let response = json!({"status": "completed", "error": null, "incomplete_details": null, "output": output, "usage": usage});
    all.push(json!({"type": "response.completed", "response": response}));
    stream(&all)
}
