//! One provider at a time: its dialect, its keys, and the faults that a changed request can cure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

#[test]
fn every_provider_streams_a_turn_with_a_call() {
    for name in [
        "anthropic",
        "openai",
        "openrouter",
        "ollama",
        "llamacpp",
        "custom",
    ] {
        let calls = vec![(
            "device_set".into(),
            json!({"device": "fan", "value": "60", "for": "10ms"}).text(),
        )];
        let model = Model::new([
            Answer::Message {
                text: "One moment.".into(),
                calls,
            },
            say("Größere Brise."),
        ]);
        let home = Home::new(&format!(
            "{}model = 'm'\napi_key = 'k-1'\n",
            model.trusted_section(name)
        ));
        let reply = home.ask("it is stuffy");
        assert_eq!(
            reply["reply"],
            "One moment.\nGrößere Brise.\n✓ fan: 60% for 10ms"
        );
        assert_eq!(reply["via"], name);
        let request = &model.requests()[1];
        let (header, key) = if name == "anthropic" {
            ("x-api-key", "k-1")
        } else {
            ("authorization", "Bearer k-1")
        };
        assert_eq!(
            (request.headers[header].as_str(), &request.body["stream"]),
            (key, &json!(true))
        );
        request.last().has("fan: 60%");
    }
}

#[test]
fn a_key_comes_from_the_config_or_the_vendor_s_variable_and_is_optional() {
    let models = [(); 4].map(|()| Model::new([fail(401, "bad key own-key")]));
    let sections: String = ["custom", "openai", "openrouter", "ollama"]
        .iter()
        .zip(&models)
        .map(|(name, model)| {
            format!(
                "{}model = '{name}'\n{}",
                model.trusted_section(name),
                if *name == "openai" {
                    "api_key = 'own-key'\n"
                } else {
                    ""
                }
            )
        })
        .collect();
    let home = Home::new(&sections)
        .with_variable("PINWARD_API_KEY", "first-key")
        .with_variable("OPENAI_API_KEY", "unused-key")
        .with_variable("OPENROUTER_API_KEY", "vendor-key");
    let reply = home.ask("hello");
    let sent = models.each_ref().map(|model| {
        model.requests()[0]
            .headers
            .get("authorization")
            .cloned()
            .unwrap_or_default()
    });
    assert_eq!(
        sent,
        [
            "Bearer first-key",
            "Bearer own-key",
            "Bearer vendor-key",
            ""
        ]
    );
    assert_eq!(
        models
            .each_ref()
            .map(|model| model.requests()[0].body["model"].clone()),
        ["custom", "openai", "openrouter", "ollama"]
    );
    reply["reply"]
        .text()
        .lines()
        .find(|line| line.contains("openai:"))
        .unwrap()
        .to_string()
        .has("check api_key")
        .lacks("own-key");
}

#[test]
fn the_other_name_for_max_tokens_is_tried_once_and_remembered() {
    for (name, refused) in [
        ("custom", "max_tokens"),
        ("openai", "max_completion_tokens"),
    ] {
        let model = Model::scripted(move |request| match request.body.get(refused) {
            Some(_) => fail(400, &format!("Unsupported parameter: '{refused}'")),
            None => say("Hello."),
        });
        let home = Home::new(&model.section(name));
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
fn a_model_that_calls_tools_only_without_reasoning_is_asked_so_from_then_on() {
    let model = Model::scripted(|request| match request.body["reasoning_effort"].as_str() {
        Some("none") => say("Hello."),
        _ => fail(
            400,
            "Function tools with reasoning_effort are not supported for this model",
        ),
    });
    let home = Home::new(&model.section("openai"));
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

#[test]
fn a_loading_server_is_waited_for_and_starts_no_cooldown() {
    let loaded = Arc::new(AtomicBool::new(false));
    let is_loaded = loaded.clone();
    let model = Model::scripted(move |request| match request.path.as_str() {
        _ if !is_loaded.load(Ordering::SeqCst) => fail(503, "Loading model"),
        "/health" | "/props" => Answer::Http(200, "", json!({"status": "ok"}).text()),
        _ => say("Ready."),
    });
    let home = Home::new(&model.trusted_section("llamacpp"));
    let _daemon = home.daemon();
    let asker = home.start(&["agent", "-m", "hello"]);
    asker.expect("loading its model");
    loaded.store(true, Ordering::SeqCst);
    asker.finish().exits(0).out.has("Ready.");
    assert_eq!(home.json("status")["alerts"], json!([]));
}

fn with_2048_tokens() -> Model {
    Model::scripted(|request| match request.body.text().len() / 4 {
        tokens @ 2049.. => {
            let error = json!({"type": "exceed_context_size_error", "n_ctx": 2048, "n_prompt_tokens": tokens});
            Answer::Http(400, "", json!({"error": error}).text())
        }
        _ => say("It fits."),
    })
}

#[cfg(feature = "full")]
#[test]
fn with_every_tool_on_a_small_context_still_gets_those_for_the_devices() {
    let tools =
        "[files]\n[shell]\n[git]\n[skills]\n[plans]\n[web]\nallowed_domains = ['127.0.0.1']\n";
    let small = with_2048_tokens();
    let home = Home::new(&(small.section("custom") + tools));
    let _daemon = home.daemon();
    for text in ["hi", "and a longer greeting to you"] {
        assert_eq!(home.ask(text)["reply"], "It fits.");
    }
    let requests = small.requests();
    let offered: Vec<_> = requests.iter().map(Request::tools).collect();
    let [all, fewer, next] = offered.as_slice() else {
        panic!("{offered:?}")
    };
    assert!(
        all.starts_with(fewer) && fewer.len() < all.len() && fewer == next,
        "{offered:?}"
    );
    json!(fewer).has("device_set");
}

#[test]
fn an_overflow_is_trimmed_retried_once_and_remembered() {
    let (model, small) = (Model::new([say("Go on.")]), with_2048_tokens());
    let home = Home::new(&format!(
        "[memory]\ncompaction = false\n{}{}",
        model.section("openai"),
        small.section("custom")
    ));
    let _daemon = home.daemon();
    for _ in 0..4 {
        home.ask(&"a long story ".repeat(200));
    }
    model.then([fail(401, "no")]);
    for asked in [2, 3] {
        assert_eq!(home.ask("and the end?")["reply"], "It fits.");
        assert_eq!(small.requests().len(), asked);
    }
}

#[test]
fn a_server_that_counts_the_answer_against_its_context_gets_a_request_that_fits() {
    let model = Model::new([say("Go on.")]);
    let small = Model::scripted(|request| {
        match request.body.text().len() as u64 / 4 + request.body["max_tokens"].as_u64().unwrap() {
            all @ 4097.. => fail(
                400,
                &format!("The maximum context length is 4096 tokens. You requested {all}."),
            ),
            _ => say("It fits."),
        }
    });
    let home = Home::new(&format!(
        "[memory]\ncompaction = false\n{}{}",
        model.section("openai"),
        small.trusted_section("vllm")
    ));
    let _daemon = home.daemon();
    for _ in 0..5 {
        home.ask(&"a long story ".repeat(400));
    }
    model.then([fail(401, "no")]);
    for (text, asked) in [("and the end?".into(), 2), ("one more ".repeat(400), 3)] {
        assert_eq!(home.ask(&text)["reply"], "It fits.");
        assert_eq!(small.requests().len(), asked);
    }
}

#[test]
fn a_passing_fault_is_retried_and_a_template_error_is_not() {
    let model = Model::new([
        fail(500, "oops"),
        Answer::Break("Half an ans"),
        say("Whole."),
    ]);
    let home = Home::new(&model.section("custom"));
    assert_eq!(home.ask("hello")["reply"], "Whole.");
    model.then([fail(500, "Jinja template error: roles must alternate")]);
    home.ask("hello")["error"].has("rejected");
    assert_eq!(model.requests().len(), 1);
    model.then([say("The failed turn left no two user messages in a row.")]);
    assert_eq!(home.ask("hello")["via"], "custom");
}

#[test]
fn https_trusts_only_the_given_authority() {
    let authority = Authority::new("ours");
    let model = Model::secure(authority.server("127.0.0.1"), say("Privately."));
    let home = Home::new(&format!("{}ca_file = 'ca.pem'\n", model.section("custom")));
    home.write("ca.pem", Authority::new("theirs").pem());
    home.ask("hello")["error"].has("TLS failed").has("ca_file");
    home.write("ca.pem", authority.pem());
    assert_eq!(home.ask("hello")["reply"], "Privately.");
}

#[test]
fn ssl_cert_file_counts_wherever_there_is_no_ca_file() {
    let authority = Authority::new("ours");
    let model = Model::secure(authority.server("127.0.0.1"), say("Privately."));
    let trusting = |sections: &str| {
        let home = Home::new(sections);
        home.write("roots.pem", authority.pem());
        home.write("ca.pem", Authority::new("theirs").pem());
        let roots = home.file("roots.pem");
        home.with_variable("SSL_CERT_FILE", roots.to_str().unwrap())
    };
    trusting(&(model.section("custom") + "ca_file = 'ca.pem'\n")).ask("hello")["error"]
        .has("TLS failed");
    let home = trusting(&model.section("custom"));
    assert_eq!(home.ask("hello")["reply"], "Privately.");
    home.write("roots.pem", "");
    home.ask("hello")["error"]
        .has("SSL_CERT_FILE: ")
        .has("holds no certificate");
}

#[test]
fn a_local_server_is_reached_past_a_proxy_and_is_given_one_request_at_a_time() {
    let model = Model::new([Answer::Hang, say("Second.")]);
    let proxy = Model::new([fail(502, "the proxy")]);
    let home =
        Home::new(&model.trusted_section("llamacpp")).with_variable("ALL_PROXY", &proxy.url());
    let _daemon = home.daemon();
    let _first = home.start(&["agent", "-m", "hello"]);
    model.await_requests(1);
    let second = home.start(&["agent", "--conversation", "other", "-m", "hello"]);
    second.expect("waiting for llamacpp");
    assert_eq!(model.requests().len(), 1);
    home.ask("/stop");
    second.finish().exits(0).out.has("Second.");
}

#[test]
fn a_model_with_no_tools_gets_a_grammar_and_cannot_go_beyond_it() {
    let model = Model::scripted(|request| match request.path.as_str() {
        "/props" => Answer::Http(
            200,
            "",
            json!({"chat_template_caps": {"supports_tools": false}}).text(),
        ),
        _ => say("set heater on"),
    });
    let home = Home::new(&format!("{NO_DIRECT}{}", model.section("llamacpp")));
    home.ask("switch the pump on for 10ms")["reply"]
        .has("pump: on")
        .lacks("heater");
    let requests = model.requests();
    requests[0].body["grammar"]
        .has("set pump on")
        .lacks("heater");
    assert!(requests.iter().all(|request| request.tools().is_empty()));
}

#[test]
fn a_retired_model_is_reported_with_its_remedy_even_while_a_fallback_answers() {
    let gone = json!({"status": 410, "detail": "The model 'old' has reached its end of life."});
    let retired = Model::new([Answer::Http(410, "", gone.text())]);
    let spare = Model::new([say("Hello.")]);
    Home::new(&retired.section("nvidia")).ask("hi")["error"]
        .has("end of life")
        .has("`pinward models`");
    let home = Home::new(&(retired.section("nvidia") + &spare.section("custom")));
    let _daemon = home.daemon();
    assert_eq!(home.ask("hi")["via"], "custom");
    home.await_status("has retired the model");
}
