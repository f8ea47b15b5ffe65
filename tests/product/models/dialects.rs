//! Each dialect against a strict stand-in for its vendor, and turns that pass from one vendor to the next.

use crate::support::vendors::{THOUGHT, events, list};
use crate::support::*;

/// Two calls at once, their results, and a later turn in another process. Returns that turn's request.
pub fn converse(name: &'static str) -> Json {
    converse_with(name, "m:1")
}

pub fn converse_with(name: &'static str, model: &str) -> Json {
    let calls = [("fan", "60"), ("heater", "on")].map(|(device, value)| {
        (
            "device_set".to_string(),
            json!({"device": device, "value": value, "for": "10ms"}).text(),
        )
    });
    let first = Answer::Message {
        text: "One moment.".into(),
        calls: calls.into(),
    };
    let vendor = Vendor::new(name, [first, say("Größere Brise."), say("Gern.")]);
    let home = Home::new(&vendor.section().replace("'m:1'", &format!("'{model}'")));
    let reply = home.ask("it is stuffy");
    reply["reply"]
        .has("One moment.\nGrößere Brise.\n✓ fan: 60%")
        .has("✓ heater")
        .lacks(THOUGHT)
        .lacks("seal");
    assert_eq!(reply["via"], name);
    vendor.last().has("fan: 60%");
    assert_eq!(home.ask("tell me more")["reply"], "Gern.");
    let usage = &home.json("status")["usage"];
    let counts = &usage["days"][usage["today"].text()][name];
    let found =
        ["requests", "input", "cached", "output", "estimated"].map(|key| counts[key].clone());
    assert_eq!(found, [3, 300, 120, 21, 0], "{name}");
    vendor.last()
}

/// Passes one turn along the vendors: each makes one call and then fails, and the last one finishes the turn.
pub fn relay(names: &[&'static str]) {
    let devices = ["feeder", "fan", "soil", "air", "door", "pump"];
    let step = |device| {
        if device == "feeder" {
            set(device, "press")
        } else {
            call("device_get", json!({"device": device}))
        }
    };
    let vendors: Vec<Vendor> = names
        .iter()
        .zip(devices)
        .map(|(name, device)| Vendor::new(name, [step(device), fail(500, "down")]))
        .collect();
    let last = vendors.last().unwrap();
    last.then([say("All is well.")]);
    let home = Home::new(&vendors.iter().map(Vendor::section).collect::<String>());
    let reply = home.ask("look after things");
    reply["reply"].has("All is well.").lacks(THOUGHT);
    assert_eq!(
        (reply["via"].text().as_str(), list(&reply["actions"]).len()),
        (*names.last().unwrap(), 1),
        "{reply}"
    );
    for vendor in &vendors[1..] {
        vendor.last().has("feeder: pressed");
    }
    // In the next turn each reads the saved history, with the calls of all the others in it.
    for (vendor, name) in vendors.iter().zip(names) {
        vendor.then([say("Still well.")]);
        home.ask(&format!("/model {name}"));
        assert_eq!(home.ask("tell me more")["via"], *name);
        vendor.last().has("feeder: pressed");
    }
}

#[test]
fn each_vendor_gets_its_own_opaque_fields_back_whole_also_after_a_restart() {
    let thinking =
        json!({"type": "thinking", "thinking": THOUGHT, "signature": "anthropic-seal-fan"});
    let redacted = json!({"type": "redacted_thinking", "data": "anthropic-seal-fan"});
    assert_eq!(
        list(&converse("anthropic")["messages"][1]["content"])[..2],
        [thinking, redacted]
    );
    assert_eq!(
        converse("gemini")["contents"][1]["parts"][1]["thoughtSignature"],
        "gemini-seal-fan"
    );
    assert_eq!(
        converse("deepseek")["messages"][2]["reasoning_content"],
        format!("{THOUGHT} deepseek-seal-fan")
    );
    let detail = json!({"type": "reasoning.text", "index": 0, "text": THOUGHT, "signature": "openrouter-seal-fan"});
    let details = &converse("openrouter")["messages"][2]["reasoning_details"];
    assert_eq!(
        [&details[0], &details[1]["data"]],
        [&detail, &json!("openrouter-seal-fan")]
    );
    converse("custom")["messages"][2]["tool_calls"][0]["extra_content"].has("custom-seal-fan");
    converse("minimax")["messages"][2]["content"].has("minimax-seal-fan</think>One moment.");
    for name in ["openai", "azure", "mistral"] {
        assert_eq!(list(&converse(name)["messages"][2]["tool_calls"]).len(), 2);
    }
}

#[test]
fn a_turn_changes_vendor_again_and_again_and_acts_once() {
    relay(&[
        "anthropic",
        "gemini",
        "deepseek",
        "azure",
        "openrouter",
        "mistral",
    ]);
    relay(&["gemini", "anthropic"]);
}

#[test]
fn a_server_that_turns_out_to_demand_signatures_is_told_of_other_calls_in_text() {
    let first = Vendor::new("openai", [set("feeder", "press"), fail(500, "down")]);
    let second = Model::scripted(|request| {
        if request.body.text().contains("tool_calls") {
            fail(
                400,
                "Function call is missing a thought_signature in functionCall parts",
            )
        } else {
            say("Fed.")
        }
    });
    let home = Home::new(&(first.section() + &second.section("custom")));
    let _daemon = home.daemon();
    home.ask("look after the fish")["reply"].has("Fed.");
    second.requests()[1]
        .last()
        .has("device_set")
        .has("feeder: pressed");
    assert_eq!(
        (
            home.ask("and then")["reply"].text().as_str(),
            second.requests().len()
        ),
        ("Fed.", 3)
    );
}

#[test]
fn anthropic_is_asked_to_cache_a_prefix_that_the_next_request_repeats() {
    let vendor = Vendor::new(
        "anthropic",
        [
            say("Hello."),
            call("device_get", json!({"device": "air"})),
            say("Mild."),
        ],
    );
    let home = Home::new(&vendor.section());
    for text in ["tell me a joke", "is it nice in there", "tell me more"] {
        home.ask(text);
    }
    let requests = vendor.model.requests();
    let mark = r#""cache_control":{"type":"ephemeral"},"#;
    let bare = |messages: &[Json]| json!(messages).text().replace(mark, "");
    for pair in requests.windows(2) {
        let [this, next] = [&pair[0], &pair[1]];
        this.body["system"].has(mark);
        assert_eq!(
            [&this.body["system"], &this.body["tools"]],
            [&next.body["system"], &next.body["tools"]]
        );
        this.last().has(mark);
        let mut ends = (1..=this.messages().len())
            .filter(|end| this.messages()[end - 1].text().contains(mark));
        let is_repeated =
            ends.any(|end| bare(&this.messages()[..end]) == bare(&next.messages()[..end]));
        assert!(
            is_repeated || this.messages().len() == 1,
            "{}\n{}",
            this.body,
            next.body
        );
    }
    Home::new(&format!("{}cache = false\n", vendor.section())).ask("tell me a joke");
    vendor.last().lacks("cache_control");
    Home::new(&format!(
        "{}[[bots]]\nname = 'poet'\ntools = []\n",
        vendor.section()
    ))
    .run("agent --bot poet -m rhyme");
    vendor.last()["system"].has(mark);
}

#[test]
fn a_fault_that_comes_with_the_status_200_is_still_one() {
    let limited = Answer::Http(
        200,
        "",
        json!({"base_resp": {"status_code": 1002, "status_msg": "rpm"}}).text(),
    );
    let broken =
        events(&[json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": "error"}]})]);
    for (name, fault, key) in [
        ("minimax", limited, "Bearer key-2"),
        ("openrouter", broken, "Bearer key-1"),
    ] {
        let model = Model::new([fault, say("Whole.")]);
        let home = Home::new(&format!(
            "{}api_keys = ['key-1', 'key-2']\n",
            model.section(name)
        ));
        assert_eq!(home.ask("tell me a joke")["reply"], "Whole.");
        assert_eq!(model.requests()[1].headers["authorization"], key);
    }
}

#[test]
fn a_server_that_knows_no_cache_marks_or_stream_options_is_asked_without_from_then_on() {
    for (name, member) in [
        ("anthropic-custom", "cache_control"),
        ("custom", "stream_options"),
    ] {
        let model = Model::scripted(move |request| {
            if request.body.text().contains(member) {
                fail(400, &format!("{member}: Extra inputs are not permitted"))
            } else {
                say("Hello.")
            }
        });
        let home = Home::new(&format!("{}model = 'm'\n", model.section(name)));
        let _daemon = home.daemon();
        assert_eq!(
            [
                home.ask("hi")["reply"].clone(),
                home.ask("hi")["reply"].clone()
            ],
            ["Hello.", "Hello."]
        );
        assert_eq!(model.requests().len(), 3);
    }
}

#[test]
fn azure_takes_a_resource_a_version_or_a_whole_target_url() {
    let model = Model::new([say("Hello.")]);
    let dated = "/openai/deployments/my%20one/chat/completions?api-version=2025-04-01-preview";
    let target = "/openai/deployments/two/chat/completions?api-version=2024-10-21";
    for (suffix, keys, path) in [
        ("/", "model = 'one'", "/openai/v1/chat/completions"),
        (
            "/openai/v1/",
            "model = 'one'",
            "/openai/v1/chat/completions",
        ),
        (
            "",
            "model = 'my one'\napi_version = '2025-04-01-preview'",
            dated,
        ),
        (target, "", target),
    ] {
        let home = Home::new(&format!("[[providers]]\nname = 'azure'\n{keys}\n"))
            .with_variable("AZURE_OPENAI_ENDPOINT", &(model.url() + suffix))
            .with_variable("AZURE_OPENAI_API_KEY", "azure-key");
        assert_eq!(home.ask("hi")["via"], "azure");
        let request = model.requests().pop().unwrap();
        assert_eq!(
            (request.path.as_str(), request.headers["api-key"].as_str()),
            (path, "azure-key")
        );
    }
}

#[test]
fn gemini_s_own_ways_to_fail_are_understood_and_run_nothing() {
    let stopped = |reason: &str| {
        let parts = [
            json!({"functionCall": {"name": "device_set", "args": {"device": "pump", "value": "on"}}}),
        ];
        events(&[json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason}]})])
    };
    let limit = json!({"error": {"code": 429, "message": "You exceeded your current quota", "details": [{"retryDelay": "600s"}]}});
    for (answer, words) in [
        (stopped("SAFETY"), "withheld its answer"),
        (stopped("MALFORMED_FUNCTION_CALL"), "failed"),
        (
            events(&[json!({"promptFeedback": {"blockReason": "OTHER"}})]),
            "withheld its answer",
        ),
        (
            events(&[json!({"candidates": [{"content": {"parts": [{"text": "Half"}]}}]})]),
            "ended early",
        ),
        (
            fail(400, "API key not valid. Please pass a valid API key."),
            "refused the key",
        ),
        (Answer::Http(429, "", limit.text()), "rate limited for 10m"),
    ] {
        let vendor = Vendor::new("gemini", [answer]);
        let reply = Home::new(&vendor.section()).ask("tell me a joke");
        reply["error"].has(words);
        assert_eq!(reply["actions"], json!([]));
    }
}

#[test]
fn each_gemini_model_is_told_to_think_less_in_the_way_that_it_takes_and_pays_for_no_other() {
    let only_thoughts = events(&[
        json!({"candidates": [{"content": {"parts": []}, "finishReason": "MAX_TOKENS"}]}),
    ]);
    let ways = [
        json!({"thinkingLevel": "minimal"}),
        json!({"thinkingLevel": "low"}),
        json!({"thinkingBudget": 0}),
        json!({"thinkingBudget": 128}),
    ];
    for (refusals, heeded) in ways.into_iter().enumerate() {
        let only_thoughts = only_thoughts.clone();
        let model = Model::scripted(move |request| {
            match &request.body["generationConfig"]["thinkingConfig"] {
                way if *way == heeded => events(&[
                    json!({"candidates": [{"content": {"parts": [{"text": "Hello."}]}, "finishReason": "STOP"}]}),
                ]),
                // The models that take a level accept a budget too, and think on.
                way if way.is_null()
                    || heeded["thinkingLevel"].is_string() && way["thinkingLevel"].is_null() =>
                {
                    only_thoughts.clone()
                }
                _ => fail(
                    400,
                    "Thinking level or budget is not supported for this model.",
                ),
            }
        });
        let home = Home::new(&model.section("gemini"));
        let _daemon = home.daemon();
        for asked in [2 + refusals, 4 + refusals] {
            assert_eq!(
                (
                    home.ask("tell me a joke")["reply"].text().as_str(),
                    model.requests().len()
                ),
                ("Hello.", asked)
            );
        }
    }
}

#[test]
fn a_real_llama_server_answers_and_counts_in_each_of_its_dialects() {
    let llama = Llama::start();
    for (name, path) in [
        ("llamacpp", ""),
        ("anthropic-custom", ""),
        ("custom", "/v1/responses"),
    ] {
        let keys = "model = 'm'\nmax_tokens = 6\ntools = false\ntimeout = '10m'";
        let home = Home::simulated(&format!(
            "{NO_DIRECT}[[providers]]\nname = '{name}'\nurl = '{}{path}'\n{keys}\n",
            llama.url
        ));
        assert_eq!(home.ask("tell me a joke")["via"], name);
        let usage = &home.json("status")["usage"];
        let counts = &usage["days"][usage["today"].text()][name];
        assert!(
            counts["estimated"] == 0
                && counts["input"].as_u64() > Some(10)
                && counts["output"] != 0,
            "{usage}"
        );
        home.run("models").exits(0).out.has(&format!("{name}/"));
    }
}
