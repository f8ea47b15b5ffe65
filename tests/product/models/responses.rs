//! OpenAI's Responses format: when it is chosen, what is sent back in it, and its ways to fail.

use crate::models::dialects::converse_with;
use crate::support::vendors::list;
use crate::support::vendors::responses::{ALWAYS_REASONS, USE_RESPONSES, stream};
use crate::support::*;

/// Asked in that format from the start, as OpenAI's own address is.
fn section(vendor: &Vendor) -> String {
    let url = vendor.model.url();
    vendor
        .section()
        .replace(&url, &format!("{url}/v1/responses"))
        .replace("'m:1'", &format!("'{ALWAYS_REASONS}'"))
}

fn paths(model: &Model) -> Vec<String> {
    model
        .requests()
        .iter()
        .map(|request| request.path.rsplit('/').next().unwrap().into())
        .collect()
}

fn ended(reason: &str, item: Json) -> Answer {
    let response = json!({"status": "incomplete", "incomplete_details": {"reason": reason}});
    stream(&[
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.incomplete", "response": response}),
    ])
}

#[test]
fn a_model_that_takes_tools_only_there_gets_them_there_with_its_reasoning_also_after_a_restart() {
    for name in ["openai", "azure", "custom"] {
        let input = &converse_with(name, ALWAYS_REASONS)["input"];
        let kinds: Vec<String> = list(input)
            .iter()
            .map(|item| item["type"].text().replace("function_", ""))
            .collect();
        assert_eq!(
            kinds.join(" "),
            "message reasoning message call call call_output call_output message message"
        );
        assert_eq!(input[1]["encrypted_content"], format!("{name}-seal-fan"));
        assert_eq!(
            [&input[2]["phase"], &input[2]["content"][0]["text"]],
            ["commentary", "One moment."]
        );
    }
}

#[test]
fn a_turn_passes_into_the_format_and_out_of_it_and_acts_once() {
    let first = Vendor::new("anthropic", [set("feeder", "press"), fail(500, "down")]);
    let second = Vendor::new(
        "openai",
        [
            call("device_get", json!({"device": "air"})),
            fail(500, "down"),
        ],
    );
    let third = Vendor::new("mistral", [say("Fed.")]);
    let reply = Home::new(&(first.section() + &section(&second) + &third.section()))
        .ask("look after things");
    assert_eq!(
        (reply["via"].text().as_str(), list(&reply["actions"]).len()),
        ("mistral", 1)
    );
    assert_eq!(paths(&second.model), ["responses"; 2]);
    second.last().has("feeder: pressed");
}

#[test]
fn a_proxy_or_a_key_that_lacks_the_format_falls_back_to_chat_completions() {
    for lack in [
        fail(404, "no such route"),
        fail(401, "Missing scopes: api.responses.write"),
    ] {
        let model =
            Model::scripted(
                move |request| match request.body["reasoning_effort"].as_str() {
                    _ if request.path.ends_with("/responses") => lack.clone(),
                    Some("none") => say("Hello."),
                    _ => fail(400, USE_RESPONSES),
                },
            );
        let home = Home::new(&model.section("openai"));
        let _daemon = home.daemon();
        assert_eq!(
            [
                home.ask("hi")["reply"].clone(),
                home.ask("hi")["reply"].clone()
            ],
            ["Hello.", "Hello."]
        );
        assert_eq!(
            paths(&model),
            [
                "completions",
                "responses",
                "completions",
                "completions",
                "completions"
            ]
        );
    }
}

#[test]
fn a_model_that_cannot_stop_thinking_is_asked_to_think_little() {
    let only_thoughts = ended(
        "max_output_tokens",
        json!({"type": "reasoning", "id": "rs_0"}),
    );
    let vendor = Vendor::new("openai", [only_thoughts.clone(), say("Hello.")]);
    let home = Home::new(&section(&vendor));
    assert_eq!(home.ask("tell me a joke")["reply"], "Hello.");
    assert_eq!(vendor.last()["reasoning"], json!({"effort": "low"}));
    vendor.then([only_thoughts]);
    home.ask("tell me a joke")["error"]
        .has("raise max_tokens")
        .lacks("effort");
}

#[test]
fn reasoning_that_is_refused_or_not_to_be_had_is_left_out() {
    let look = call("device_get", json!({"device": "air"}));
    let unverified = fail(
        400,
        "The encrypted content for item rs_0 could not be verified.",
    );
    let unsupported = fail(400, "Encrypted content is not supported with this model.");
    for script in [
        [look.clone(), unverified, say("Mild.")],
        [unsupported, look, say("Mild.")],
    ] {
        let vendor = Vendor::new("openai", script);
        Home::new(&section(&vendor)).ask("is it nice in there")["reply"].has("Mild.");
        vendor.last()["input"]
            .has("device_get")
            .lacks("rs_0")
            .lacks("fc_0");
    }
}

#[test]
fn its_own_ways_to_fail_are_understood_and_run_nothing() {
    let arguments = json!({"device": "pump", "value": "on"}).text();
    let pump = json!({"type": "function_call", "id": "fc_1", "name": "device_set", "arguments": arguments});
    let done = json!({"type": "response.output_item.done", "item": pump});
    let failed = |code| json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
    for (answer, words) in [
        (ended("content_filter", pump.clone()), "withheld its answer"),
        (ended("max_output_tokens", pump.clone()), "not valid"),
        (ended("max_messages", pump), "max_messages"),
        (stream(&[done.clone(), failed("server_error")]), "failed"),
        (stream(&[failed("rate_limit_exceeded")]), "rate limited"),
        (stream(&[failed("invalid_prompt")]), "withheld its answer"),
        (
            stream(&[
                done.clone(),
                json!({"type": "error", "code": "insufficient_quota", "message": "No."}),
            ]),
            "quota",
        ),
        (stream(&[done]), "ended early"),
    ] {
        let vendor = Vendor::new("openai", [answer]);
        let reply = Home::new(&section(&vendor)).ask("tell me a joke");
        reply["error"].has(words);
        assert_eq!(reply["actions"], json!([]));
    }
}
