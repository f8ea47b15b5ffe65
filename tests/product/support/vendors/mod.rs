//! Models that answer as their vendors' specifications say: with reasoning, a seal on each call, and a count of tokens.
//!
//! A seal stands for the signature or encrypted reasoning that a vendor attaches to a tool call and wants back with
//! it. It is like `gemini-seal-fan`. Each vendor refuses a request that holds another's, or lacks one that it demands.

pub mod bedrock;
pub mod gemini;
pub mod responses;

use std::sync::{Arc, Mutex};

use super::strict::{pieces, require};
use super::{Answer, Json, Model, Request, Text, fail, json};

/// The model's reasoning, which must never be shown to a user.
pub const THOUGHT: &str = "Privately, I wonder";
/// What each answer reports: 100 tokens in, 40 of them from the cache, and 7 out.
pub const COUNTS: [u64; 3] = [100, 40, 7];

const CALL_ID: &str = "call_long_enough_for_mistral_to_refuse";

/// What a vendor is about to answer.
pub struct VendorAnswer {
    pub text: String,
    pub calls: Vec<(String, Json)>,
    pub seal: String,
}

/// A scripted model that checks requests, and answers, as one named vendor does.
pub struct Vendor {
    name: &'static str,
    pub model: Model,
    script: Arc<Mutex<Vec<Answer>>>,
    refusals: Arc<Mutex<Vec<String>>>,
}

pub fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Whether the object has no member but these.
pub fn has_only(object: &Json, names: &[&str]) -> bool {
    object
        .as_object()
        .is_some_and(|object| object.keys().all(|name| names.contains(&name.as_str())))
}

pub fn events(events: &[Json]) -> Answer {
    Answer::Http(
        200,
        "",
        events
            .iter()
            .map(|event| format!("data: {}\r\n\r\n", event.text()))
            .collect(),
    )
}

fn seal(vendor: &str, arguments: &Json) -> String {
    format!("{vendor}-seal-{}", arguments["device"].text())
}

impl Vendor {
    /// Gives the answers in order, and the last one for ever.
    pub fn new(name: &'static str, answers: impl Into<Vec<Answer>>) -> Self {
        let script = Arc::new(Mutex::new(answers.into()));
        let refusals = Arc::<Mutex<Vec<String>>>::default();
        let (answers, faults) = (script.clone(), refusals.clone());
        let model = Model::scripted(move |request| {
            if let Err(rule) = check(name, request) {
                faults
                    .lock()
                    .unwrap()
                    .push(format!("{name}: {rule}: {}", request.body));
                return fail(400, rule);
            }
            if let Some(refusal) = responses::refusal(request) {
                return refusal;
            }
            let mut answers = answers.lock().unwrap();
            match if answers.len() > 1 {
                answers.remove(0)
            } else {
                answers[0].clone()
            } {
                Answer::Message { text, calls } => {
                    let calls: Vec<(String, Json)> = calls
                        .into_iter()
                        .map(|it| (it.0, it.1.parse().unwrap()))
                        .collect();
                    let seal = seal(name, calls.first().map_or(&Json::Null, |call| &call.1));
                    let turn = VendorAnswer { text, calls, seal };
                    match name {
                        _ if request.path.ends_with("/responses") => {
                            responses::answer(&turn, request)
                        }
                        "gemini" => gemini::answer(&turn),
                        "bedrock" => bedrock::answer(&turn),
                        "anthropic" => anthropic(&turn),
                        _ => openai(name, &turn, request),
                    }
                }
                other => other,
            }
        });
        Self {
            name,
            model,
            script,
            refusals,
        }
    }

    pub fn then(&self, answers: impl Into<Vec<Answer>>) {
        *self.script.lock().unwrap() = answers.into();
    }

    pub fn section(&self) -> String {
        format!(
            "{}model = 'm:1'\nretries = 0\napi_key = 'key-of-{}'\n",
            self.model.section(self.name),
            self.name
        )
    }

    pub fn last(&self) -> Json {
        self.model.requests().pop().unwrap().body
    }
}

impl Drop for Vendor {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(*self.refusals.lock().unwrap(), [""; 0]);
        }
    }
}

fn check(name: &str, request: &Request) -> Result<(), &'static str> {
    let (header, prefix) = match name {
        "anthropic" => ("x-api-key", ""),
        "gemini" => ("x-goog-api-key", ""),
        "azure" => ("api-key", ""),
        _ => ("authorization", "Bearer "),
    };
    let keys: Vec<_> = request
        .headers
        .iter()
        .filter(|(_, value)| value.contains("key-of-"))
        .collect();
    let is_own = keys == [(&header.to_string(), &format!("{prefix}key-of-{name}"))];
    require(
        is_own || name == "bedrock" && bedrock::is_signed(request),
        "its own key, in its own header alone",
    )?;
    let (body, text) = (&request.body, request.body.text());
    require(
        text.matches("-seal-").count() == text.matches(&format!("{name}-seal-")).count(),
        "no seal but its own",
    )?;
    let answers = || {
        request
            .messages()
            .iter()
            .filter(|message| message["role"] == "assistant")
    };
    match name {
        _ if request.path.ends_with("/responses") => {
            responses::check_seals(request, &|arguments| seal(name, arguments))
        }
        "gemini" => gemini::check_seals(request, &|arguments| seal(name, arguments)),
        "deepseek" => answers().try_for_each(|message| {
            let reasoning = message["reasoning_content"]
                .as_str()
                .ok_or("reasoning_content must be passed back")?;
            let arguments = message["tool_calls"][0]["function"]["arguments"].as_str();
            let whole =
                arguments.map(|text| format!("{THOUGHT} {}", seal(name, &text.parse().unwrap())));
            require(
                whole.is_none_or(|whole| whole == reasoning),
                "a call's reasoning_content is whole",
            )
        }),
        "openrouter" => answers().try_for_each(|message| {
            let mut sealed = list(&message["reasoning_details"])
                .iter()
                .filter(|detail| detail["data"].is_string());
            let is_paired = |detail: &Json| detail["id"] == message["tool_calls"][0]["id"];
            require(
                sealed.all(is_paired),
                "an encrypted signature has the id of its call",
            )
        }),
        "mistral" => {
            let is_plain = |message: &Json| {
                has_only(message, &["role", "content", "tool_calls", "tool_call_id"])
            };
            require(
                has_only(
                    body,
                    &["model", "messages", "tools", "stream", "max_tokens"],
                ),
                "no extra inputs",
            )?;
            require(
                request.messages().iter().all(is_plain),
                "no extra inputs in a message",
            )
        }
        "openai" | "azure" => require(
            body.get("max_tokens").is_none(),
            "the limit has its new name",
        ),
        _ => Ok(()),
    }
}

fn openai(name: &str, turn: &VendorAnswer, request: &Request) -> Answer {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    if name == "deepseek" {
        deltas.extend(
            pieces(&format!("{THOUGHT} {}", turn.seal))
                .iter()
                .map(|it| json!({"reasoning_content": it})),
        );
    }
    if name == "openrouter" {
        let detail = |member: &str, text: &str| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, member: text}]});
        deltas.extend(
            pieces(THOUGHT)
                .iter()
                .map(|piece| detail("text", piece))
                .chain([detail("signature", &turn.seal)]),
        );
        let sealed = json!({"type": "reasoning.encrypted", "index": 1, "id": format!("{CALL_ID}0"), "data": turn.seal});
        deltas.push(json!({"reasoning_details": [sealed]}));
    }
    if name == "minimax" {
        deltas.push(json!({"content": format!("<think>{THOUGHT} {}</think>", turn.seal)}));
    }
    deltas.extend(
        pieces(&turn.text)
            .iter()
            .map(|piece| json!({"content": piece})),
    );
    for (index, (tool, arguments)) in turn.calls.iter().enumerate() {
        let mut call =
            json!({"index": index, "id": format!("{CALL_ID}{index}"), "function": {"name": tool}});
        if name == "custom" {
            call["extra_content"] = json!({"google": {"thought_signature": turn.seal}});
        }
        let more = |piece| json!({"index": index, "function": {"arguments": piece}});
        deltas.extend(
            [call]
                .into_iter()
                .chain(pieces(&arguments.text()).iter().map(more))
                .map(|it| json!({"tool_calls": [it]})),
        );
    }
    // Azure opens with its filter's verdict, and no choice.
    let mut all = vec![json!({"choices": [], "prompt_filter_results": []})];
    all.extend(
        deltas
            .iter()
            .map(|delta| json!({"choices": [{"delta": delta}], "usage": null})),
    );
    let mut end = json!({"choices": [{"delta": {}, "finish_reason": if turn.calls.is_empty() { "stop" } else { "tool_calls" }}]});
    let [input, cached, output] = COUNTS;
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": cached}});
    if name == "mistral" {
        end["usage"] = usage.clone();
    }
    all.push(end);
    all.extend(
        (request.body["stream_options"]["include_usage"] == true)
            .then(|| json!({"choices": [], "usage": usage})),
    );
    all.push("[DONE]".into());
    events(&all)
}

fn anthropic(turn: &VendorAnswer) -> Answer {
    let [input, cached, output] = COUNTS;
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": input - cached - 10, "cache_read_input_tokens": cached, "output_tokens": 1});
    let mut all =
        vec![json!({"type": "message_start", "message": {"content": [], "usage": usage}})];
    let deltas = |kind: &str, member: &str, text: &str| -> Vec<Json> {
        pieces(text)
            .iter()
            .map(|piece| json!({"type": kind, member: piece}))
            .collect()
    };
    let signature = json!({"type": "signature_delta", "signature": turn.seal});
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": ""}),
            [
                deltas("thinking_delta", "thinking", THOUGHT),
                vec![signature],
            ]
            .concat(),
        ),
        (
            json!({"type": "redacted_thinking", "data": turn.seal}),
            Vec::new(),
        ),
        (
            json!({"type": "text", "text": ""}),
            deltas("text_delta", "text", &turn.text),
        ),
    ];
    for (name, arguments) in &turn.calls {
        let block = json!({"type": "tool_use", "id": "toolu_01", "name": name, "input": {}});
        blocks.push((
            block,
            deltas("input_json_delta", "partial_json", &arguments.text()),
        ));
    }
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        all.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if turn.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    all.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}));
    all.push(json!({"type": "message_stop"}));
    events(&all)
}
