use serde_json::json;

use super::dialects::responses::Responses;
use super::dialects::{Format, StreamedAnswer};
use super::dialects::{recovery, thinking};
use super::{Prompt, ProviderError, ProviderSettings, Requester, exchange};
use crate::base::cancel::Cancel;
use crate::base::message::ToolSpec;
use crate::base::mutator;
use crate::config::{Document, Home};
use crate::messages::Words;
use crate::net::http::Response;

fn tools() -> [ToolSpec; 1] {
    [ToolSpec {
        name: "device_set".into(),
        description: String::new(),
        parameters: json!({}),
    }]
}

/// Nothing connects to it.
pub fn provider(name: &str) -> ProviderSettings {
    let keys = format!(
        "[[providers]]\nname = '{name}'\nurl = 'http://127.0.0.1:1'\napi_key = 'dummy'\nmodel = 'm'"
    );
    let (document, folder) = (
        Document::parse("config.toml", &keys).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let home = Home::find(Some(folder.path().into())).unwrap();
    ProviderSettings::read_all(&document.root().sections("providers").unwrap(), &home)
        .unwrap()
        .remove(0)
}

/// The text and the calls of the answer in `body`, which must not depend on how it arrives.
pub fn answer_in(provider: &ProviderSettings, body: &[u8]) -> Result<String, ProviderError> {
    let (tools, cancel) = (tools(), Cancel::default());
    let format: &dyn Format = if provider.prefers_responses {
        &Responses
    } else {
        &*provider.dialect
    };
    let prompt = Prompt {
        system: "",
        messages: &[],
        tools: &tools,
        grammar: None,
        max_tokens: None,
        temperature: None,
    };
    mutator::however_cut(body, |body| {
        let (mut response, mut answer) = (
            Response {
                status: 200,
                retry_after: None,
                body,
            },
            StreamedAnswer::default(),
        );
        exchange::receive(
            format,
            provider.server.timeout,
            None,
            &mut response,
            &prompt,
            Requester {
                cancel: &cancel,
                progress: &drop,
            },
            &mut answer,
        )?;
        let was_cut_off = answer.out_of_tokens;
        let completion = answer.complete(&tools, "m");
        assert!(
            !was_cut_off
                || completion
                    .proposals
                    .iter()
                    .all(|call| call.arguments.is_err()),
            "{completion:?}"
        );
        Ok(format!("{completion:?}"))
    })
}

fn answers(provider: ProviderSettings, events: &[&str], whole: &str) {
    let stream = events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect();
    let samples: [String; 2] = [stream, whole.into()];
    assert!(samples.iter().all(|sample| {
        answer_in(&provider, sample.as_bytes())
            .unwrap()
            .contains("pump")
    }));
    mutator::bytes(300, &samples, |body| answer_in(&provider, body).is_ok());
}

#[test]
fn an_openai_answer_is_the_same_however_it_is_cut() {
    let events = [
        r#"{"choices":[{"delta":{"content":"<think>hm</think>Süd","reasoning_content":"r"}}]}"#,
        r#"{"choices":[{"delta":{"reasoning_details":[{"type":"t","index":0,"text":"a"},{"type":"t","index":0,"text":"b"}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"device_set","arguments":"{\"device\":"},"extra_content":{"s":1}}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"pump\"}"}}]},"finish_reason":"tool_calls"}]}"#,
        r#"{"usage":{"prompt_tokens":9,"completion_tokens":3,"total_tokens":12,"prompt_tokens_details":{"cached_tokens":4}}}"#,
        "[DONE]",
    ];
    let whole = r#"{"choices":[{"message":{"content":[{"text":"device_set(device='pump', for=20)"}]},"finish_reason":"stop"}],"note":"length"}"#;
    answers(provider("openai"), &events, whole);
    let cut = whole.replace("stop", "length");
    assert!(
        answer_in(&provider("openai"), cut.as_bytes())
            .unwrap()
            .contains("cut off by the token limit")
    );
}

#[test]
fn a_responses_answer_is_the_same_however_it_is_cut() {
    let events = [
        r#"{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","encrypted_content":"e"}}"#,
        r#"{"type":"response.output_item.added","item":{"type":"message","id":"msg_1"}}"#,
        r#"{"type":"response.output_text.delta","delta":"Süd"}"#,
        r#"{"type":"response.output_item.done","item":{"type":"function_call","name":"device_set","arguments":"{\"device\":\"pump\"}"}}"#,
        r#"{"type":"response.completed","response":{"status":"completed","error":null,"usage":{"input_tokens":9}}}"#,
    ];
    let whole = r#"{"output":[{"type":"message","content":[{"text":"pump"}]},{"type":"function_call","name":"device_set","arguments":"{}"}],"incomplete_details":{"reason":"max_output_tokens"}}"#;
    let mut provider = provider("openai");
    provider.prefers_responses = true;
    answers(provider, &events, whole);
}

#[test]
fn an_anthropic_answer_is_the_same_however_it_is_cut() {
    let events = [
        r#"{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":4}}}"#,
        r#"{"index":0,"content_block":{"type":"thinking","thinking":""}}"#,
        r#"{"index":0,"delta":{"thinking":"hm","signature":"s"}}"#,
        r#"{"type":"ping"}"#,
        r#"{"index":1,"content_block":{"type":"tool_use","name":"device_set","input":{}}}"#,
        r#"{"index":1,"delta":{"partial_json":"{\"device\":\"pump\"}","text":"Süd"}}"#,
        r#"{"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":3}}"#,
    ];
    let whole = r#"{"content":[{"type":"tool_use","name":"device_set","input":{"for":3}},{"text":"pump"}],"stop_reason":"max_tokens"}"#;
    answers(provider("anthropic"), &events, whole);
}

#[test]
fn a_gemini_answer_is_the_same_however_it_is_cut() {
    let call = r#"{"candidates":[{"content":{"parts":[{"functionCall":{"id":"1","name":"device_set","args":{"device":"pump"}},"thoughtSignature":"s"}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":9,"thoughtsTokenCount":3}}"#;
    answers(
        provider("gemini"),
        &[
            r#"{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"Süd"}]}}]}"#,
            call,
        ],
        call,
    );
}

#[test]
fn a_call_is_recovered_only_for_an_offered_tool_and_never_from_prose() {
    let samples = [
        r#"<think>hm</think><tool_call>{"name": "device_set", "arguments": {"device": "pump", "for": 20}}</tool_call>"#,
        "```json\n[{\"function\": {\"name\": \"device_set\", \"parameters\": \"{\\\"value\\\": 1}\"}}]\n```",
        "[TOOL_CALLS] device_set(device=\"lamp\", value='on', for=20, sure=True)",
        "<tool_call>\n<function=device_set>\n<parameter=device>\npump\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>device_set<arg_key>for</arg_key><arg_value>20</arg_value></tool_call>",
    ];
    let tools = tools();
    mutator::text(1500, &samples, |text| {
        let (draft, text) = (thinking::strip_so_far(text), thinking::strip(text));
        let draft = recovery::words_so_far(&draft, &tools);
        let Some(calls) = recovery::recover(&text, &tools) else {
            return false;
        };
        assert!(calls.iter().all(|call| call.name == "device_set"));
        assert_eq!(draft, "", "it would have been shown as it came");
        assert_eq!(
            recovery::recover(&format!("You could write {text}"), &tools),
            None
        );
        true
    });
}

#[test]
fn a_servers_error_is_one_short_line() {
    let samples = [
        r#"{"error":{"message":"the prompt is too long","type":"exceed_context_size","n_ctx":2048,"n_prompt_tokens":3000}}"#,
        r#"[{"error":{"code":429,"message":"quota","details":[{"retryDelay":"7s"}]}}]"#,
        "<html>Bad gateway</html>",
        "Fri, 01 Jan 2027 14:00:00 GMT",
        "30",
    ];
    mutator::text(400, &samples, |text| {
        for (status, retry_after) in [(200, None), (400, None), (429, Some(text))] {
            let error = ProviderError::from_answer(status, retry_after, text, None).words();
            assert!(
                error.len() < 500 && !error.contains(char::is_control),
                "{error}"
            );
        }
        true
    });
}
