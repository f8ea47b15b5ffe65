//! Chains of models, rotation of keys, routes by hint, and `/model`.

use crate::channels::mqtt::Node;
use crate::support::*;

const LIMITED: &str = "retry-after: 7200\r\n";

fn asked(model: &Model) -> Vec<String> {
    model
        .requests()
        .iter()
        .map(|request| request.body["model"].text())
        .collect()
}

fn keys(model: &Model) -> Vec<String> {
    model
        .requests()
        .iter()
        .map(|request| request.headers["authorization"].replace("Bearer key-", ""))
        .collect()
}

#[test]
fn retries_come_first_then_the_provider_s_other_models_then_the_next_provider() {
    let first = Model::scripted(|request| match request.body["model"].text().as_str() {
        "busy" => fail(503, "overloaded"),
        "retired" => fail(404, "no such model"),
        "forbidden" => fail(403, "this project has no access to the model"),
        _ if request.last().text().contains("second") => fail(400, "no"),
        _ => say("Small."),
    });
    let second = Model::new([say("Other.")]);
    let chain = "model = 'busy'\nmodels = ['retired', 'forbidden', 'small']\nretries = 1\ncooldown = '1h'\n";
    let home = Home::new(&(first.section("openai") + chain + &second.section("custom")));
    let _daemon = home.daemon();
    assert_eq!(
        [
            home.ask("first")["reply"].clone(),
            home.ask("second")["reply"].clone()
        ],
        ["Small.", "Other."]
    );
    assert_eq!(
        asked(&first),
        [
            "busy",
            "busy",
            "retired",
            "forbidden",
            "small",
            "retired",
            "forbidden",
            "small"
        ]
    );
    let provider = &home.json("status")["providers"][0];
    assert_eq!(
        (&provider["healthy"], &provider["problem"]),
        (&json!(true), &Json::Null)
    );
    provider["models"][0]["problem"].has("overloaded");
}

#[test]
fn a_provider_that_hangs_or_refuses_its_key_is_not_asked_for_each_model() {
    for answer in [Answer::Hang, fail(401, "bad key")] {
        let model = Model::new([answer]);
        let home = Home::new(&format!(
            "{}models = ['a', 'b']\ntimeout = '1s'\n",
            model.section("openai")
        ));
        assert_eq!(
            home.ask("tell me a joke")["error"]
                .text()
                .matches("openai")
                .count(),
            1
        );
        model.await_requests(1);
        assert_eq!(asked(&model), ["a"]);
    }
}

#[test]
fn keys_rotate_on_a_limit_and_one_that_rests_is_left_alone() {
    let model = Model::new([
        Answer::Http(429, LIMITED, String::new()),
        fail(401, "bad key-2"),
        say("Hello."),
    ]);
    let spare = Model::new([say("Spare.")]);
    let section = format!(
        "{}api_key = 'key-1'\napi_keys = ['key-2', 'key-3']\n",
        model.section("openai")
    );
    let home = Home::new(&(section + &spare.section("custom")));
    let daemon = home.daemon();
    assert_eq!(
        [home.ask("hi")["via"].clone(), home.ask("hi")["via"].clone()],
        ["openai", "openai"]
    );
    assert_eq!(keys(&model), ["1", "2", "3", "3"]);
    model.then([Answer::Http(429, LIMITED, String::new())]);
    assert_eq!(
        [home.ask("hi")["via"].clone(), home.ask("hi")["via"].clone()],
        ["custom", "custom"]
    );
    assert_eq!(keys(&model), ["3"]);
    daemon.err().has("key 2 of 3").lacks("key-2");
}

#[test]
fn a_variable_holds_several_keys_and_a_short_limit_on_all_is_waited_out() {
    let soon = || Answer::Http(429, "retry-after: 1\r\n", String::new());
    let model = Model::new([soon(), soon(), say("Hello.")]);
    let home = Home::new(&model.section("groq")).with_variable("GROQ_API_KEY", "key-1, key-2");
    assert_eq!(home.ask("hi")["via"], "groq");
    assert_eq!(keys(&model), ["1", "2", "1"]);
}

#[test]
fn a_key_with_an_invisible_character_is_named_as_the_fault_and_the_next_one_serves() {
    let model = Model::new([say("Hello.")]);
    let home = Home::new(&format!(
        "{}api_keys = 'key-1\u{200b}, key-2'\n",
        model.section("groq")
    ));
    home.run("agent -m hi")
        .exits(0)
        .err
        .has("key 1 of 2")
        .has("a character that no key has");
    assert_eq!(keys(&model), ["2"]);
    home.run("doctor")
        .exits(1)
        .out
        .has("a character that no key has");
}

fn routed(usual: &Model, quick: &Model) -> String {
    let route =
        |model| format!("[[routes]]\nhint = 'fast'\nprovider = 'groq'\nmodel = '{model}'\n");
    format!(
        "{}model = 'big'\n{}model = 'own'\n{}{}",
        usual.section("openai"),
        quick.section("groq"),
        route("a/tiny"),
        route("small")
    )
}

#[test]
fn a_conversation_keeps_its_choice_across_restarts_and_no_other_has_it() {
    let (usual, quick) = (Model::new([say("Usual.")]), Model::new([say("Quick.")]));
    let home = Home::new(&routed(&usual, &quick));
    home.ask("/model")["reply"]
        .has("usual")
        .has("hint:fast, openai, openai/big, groq, groq/own, groq/a/tiny, groq/small");
    home.ask("/model HINT:fast")["reply"].has("now uses hint:fast");
    assert_eq!(
        [
            home.ask("hi")["via"].clone(),
            home.ask_in("other", "hi")["via"].clone()
        ],
        ["groq", "openai"]
    );
    for choice in [
        "groq",
        "small",
        "a/tiny",
        "groq/new/one",
        "unlisted",
        "default",
    ] {
        home.ask(&format!("/model {choice}"));
        home.ask("hi");
    }
    assert_eq!(
        asked(&quick),
        ["a/tiny", "own", "small", "a/tiny", "new/one"]
    );
    assert_eq!(asked(&usual), ["big", "unlisted", "big"]);
    assert_eq!(
        ["hint:fast tell me a joke", "hi"].map(|text| home.ask(text)["via"].clone()),
        ["groq", "openai"]
    );
    quick
        .requests()
        .pop()
        .unwrap()
        .last()
        .has("\ntell me a joke")
        .lacks("hint:");
    home.start(&["agent", "-m", "hint:fsat a joke"])
        .finish()
        .exits(0)
        .err
        .has("did you mean \"hint:fast\"");
    home.ask("/model fast")["reply"].has("now uses hint:fast");
    for (choice, words) in [
        ("hint:fats", "did you mean \"hint:fast\""),
        ("mistral/large", "not among the configured"),
        ("groq/", "name is empty"),
        ("the fast one", "one word"),
    ] {
        home.ask(&format!("/model {choice}"))["error"].has(words);
    }
}

#[test]
fn a_route_falls_through_its_entries_to_the_usual_chain_and_follows_a_reload() {
    let usual = Model::new([say("Usual.")]);
    let quick = Model::new([fail(404, "no such model")]);
    let home = Home::new(&routed(&usual, &quick));
    let _daemon = home.daemon();
    home.ask("/model hint:fast");
    let ran = home.start(&["agent", "-m", "hi"]).finish().exits(0);
    (ran.out + &ran.err)
        .has("Usual.")
        .has("groq/a/tiny rejected");
    assert_eq!(asked(&quick), ["a/tiny", "small"]);
    let config = home.config();
    home.write("config.toml", config.replace("'fast'", "'cheap'"));
    home.run("reload").exits(0);
    assert_eq!(
        (home.ask("hi")["via"].text().as_str(), asked(&quick).len()),
        ("openai", 2)
    );
    home.ask("/model")["reply"]
        .has("hint:fast has left the config")
        .has("hint:cheap");
}

#[test]
fn a_member_chooses_only_what_the_config_names_and_a_guest_nothing() {
    let (usual, quick) = (Model::new([say("Usual.")]), Model::new([say("Quick.")]));
    let member = Node::new(&routed(&usual, &quick));
    member.ask("1", "/model openai/the-dearest")["error"]
        .has("only the owner")
        .has("hint:fast");
    member.ask("2", "/model groq/small")["reply"].has("now uses");
    assert_eq!(
        [
            member.ask("3", "hi")["via"].clone(),
            member.home.ask("hi")["via"].clone()
        ],
        ["groq", "openai"]
    );
    let guest = Node::new(&format!("role = 'guest'\n{}", routed(&usual, &quick)));
    guest.ask("1", "/model groq")["error"].has("a guest may not");
    assert_eq!(guest.ask("2", "hint:fast hi")["via"], "openai");
}

#[test]
fn two_providers_of_one_name_are_told_apart() {
    let models = ["One.", "Two.", "Three."].map(|text| Model::new([say(text)]));
    let home = Home::new(
        &(models
            .iter()
            .map(|model| model.section("custom"))
            .collect::<String>()
            + "id = 'Shed'\n"),
    );
    for (id, text) in [("custom-2", "Two."), ("shed", "Three."), ("custom", "One.")] {
        home.ask(&format!("/model {id}"));
        assert_eq!(home.ask("hi")["reply"], text);
        home.run("status")
            .out
            .has(&format!("tokens    {id}: about"));
    }
}

#[test]
fn a_mistake_in_the_config_is_named() {
    let one = RefusingPort::new().section("groq");
    for (rest, words) in [
        (
            "[[routes]]\nhint = 'fast'\nprovider = 'grok'",
            "did you mean \"groq\"",
        ),
        ("[[routes]]\nprovider = 'groq'", "routes.hint: is missing"),
        ("[[routes]]\nhint = 'very fast'", "one word"),
        ("models = ['a', '']", "name is empty"),
        ("model = 'hint:fast'", "[[routes]]"),
        ("region = 'eu-west-1'", "only for bedrock"),
        ("id = 'a/b'", "letters, digits"),
        (&format!("{one}id = 'groq'"), "give each its own"),
        ("[usage]\ndaily_tokens = -1", "whole number"),
        ("[usage]\ndaily_token = 5", "daily_tokens"),
    ] {
        Home::new(&format!("{one}{rest}\n"))
            .run("get")
            .exits(2)
            .err
            .has(words)
            .has("config.toml:");
    }
}

#[test]
fn a_conversation_that_chose_a_local_model_stays_local_when_that_fails() {
    let cloud = Model::new([say("Hello.")]);
    let chosen = Model::new([say("Hello.")]);
    let spare = Model::new([say("Hi.")]);
    let routes = "[[routes]]\nhint = 'summary'\nprovider = 'groq'\n[[routes]]\nhint = 'fast'\nprovider = 'groq'\n";
    let local = format!(
        "{}context = 3000\n{}",
        chosen.trusted_section("vllm"),
        spare.trusted_section("llamacpp")
    );
    let home = Home::new(&format!("{}{local}{routes}", cloud.section("groq")));
    let _daemon = home.daemon();
    home.ask("/model vllm");
    until("a summary", || {
        home.ask(&"a private story ".repeat(60));
        chosen
            .requests()
            .iter()
            .any(|request| request.tools().is_empty())
    });
    chosen.then([fail(401, "no")]);
    assert_eq!(home.ask("and then")["via"], "llamacpp");
    spare.then([fail(401, "no")]);
    home.ask("and then")["error"].has("none answered");
    assert_eq!(cloud.requests().len(), 0);
}
