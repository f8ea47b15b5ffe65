//! A local model's calls and words are checked against the person's words. The model is a mock that gets things wrong.

use crate::support::*;

const DEVICES: &str = r#"
[devices]
pump = { kind = "switch", name = "Water pump", description = "waters the tomato bed" }
heater = { kind = "switch" }
mister = { kind = "switch" }
kiln = { kind = "switch" }
siren = { kind = "switch" }
filter = { kind = "switch" }
fan = { kind = "level", class = "fan" }
bolt = { kind = "switch", class = "lock", name = "Shed lock" }
soil = { kind = "sensor", class = "moisture", unit = "%" }
"#;
const OUTPUTS: [&str; 7] = [
    "pump", "heater", "mister", "kiln", "siren", "filter", "bolt",
];
/// It names the pump, and the grammar cannot read it.
const UNREAD: &str = "can you make the pump do its business";

/// A daemon whose provider is a llama-server with tools.
fn rig(model: &Model, sections: &str) -> (Home, Process) {
    let home = Home::simulated(&format!("{sections}{}{DEVICES}", model.section("llamacpp")));
    let daemon = home.daemon();
    // The daemon has the server read the prompt's prefix.
    model.await_requests(1);
    (home, daemon)
}

fn several(calls: &[(&str, &str)]) -> Answer {
    let call = |(device, value): &(&str, &str)| {
        (
            "device_set".into(),
            json!({"device": device, "value": value}).text(),
        )
    };
    Answer::Message {
        text: String::new(),
        calls: calls.iter().map(call).collect(),
    }
}

fn states(home: &Home) -> Vec<Json> {
    let all = home.json("get");
    OUTPUTS
        .iter()
        .chain(&["fan"])
        .map(|id| all[id]["value"].clone())
        .collect()
}

/// What the reply has done or proposed, like `pump on` and `pump on?`.
fn actions(reply: &Json) -> Vec<String> {
    let line = |action: &Json| {
        let mark = if action["ok"] == true { "" } else { "?" };
        format!(
            "{} {}{mark}",
            action["device"].text(),
            action["value"].text()
        )
    };
    reply["actions"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn what_the_grammar_has_read_goes_to_no_local_model() {
    let model = Model::new([set("kiln", "on")]);
    let (home, _daemon) = rig(&model, "");
    for (text, done) in [
        ("water the tomatoes", "pump on"),
        ("turn on the heatr", "heater on"),
        ("lock the shed", "bolt on"),
    ] {
        assert_eq!(actions(&home.ask(text)).len(), 1, "{text}");
        let (device, value) = done.split_once(' ').unwrap();
        assert_eq!(home.value(device), value, "{text}");
    }
    assert_eq!(
        (home.value("kiln"), model.requests().len()),
        (json!("off"), 1)
    );
}

#[test]
fn nor_does_it_wait_for_a_server_that_hangs() {
    let model = Model::scripted(|_| Answer::Hang);
    let home = Home::simulated(&format!(
        "{}timeout = '1h'\n{DEVICES}",
        model.section("llamacpp")
    ));
    assert_eq!(
        actions(&home.ask("water the tomatoes for 10ms")),
        ["pump on"]
    );
}

#[test]
fn with_every_message_sent_to_it_only_the_order_that_was_given_is_carried_out() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, NO_DIRECT);
    home.run("set heater on").exits(0);
    let all_off = OUTPUTS.map(|device| (device, "off"));
    for answer in [
        set("kiln", "on"),
        set("pump", "off"),
        several(&all_off),
        call(
            "device_set",
            json!({"device": "pump", "value": "on", "for": "5m"}),
        ),
        call("gpio_write", json!({"pin": "13", "value": "high"})),
        say("I have started the pump."),
    ] {
        model.then([answer]);
        let reply = home.ask("start the pump");
        assert_eq!(
            reply["actions"],
            json!([{"device": "pump", "value": "on", "ok": true}]),
            "{reply}"
        );
        reply["reply"].lacks("I have");
        assert_eq!(
            (home.value("heater"), home.value("kiln")),
            (json!("on"), json!("off"))
        );
        assert_eq!(model.requests()[0].tools(), ["device_set"]);
        assert_eq!(model.requests()[0].body["max_tokens"], 128);
        home.run("set pump off").exits(0);
    }
    home.audited("refusal").has("words do not ask for");

    model.then([set("pump", "on")]);
    assert_eq!(actions(&home.ask("start the pump")), ["pump on"]);
    assert_eq!(model.requests().len(), 1, "a change ends the turn");
}

#[test]
fn a_call_that_fails_the_check_becomes_a_question_about_the_device_that_was_named() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "");
    let before = states(&home);
    for answer in [
        set("kiln", "on"),
        several(&OUTPUTS.map(|device| (device, "on"))),
        call(
            "device_set",
            json!({"device": "pump", "value": "on", "for": "45s"}),
        ),
    ] {
        model.then([answer]);
        let reply = home.ask(UNREAD);
        let proposed = actions(&reply);
        assert!(
            matches!(proposed.as_slice(), [only] if only.starts_with("pump") && only.ends_with('?')),
            "{reply}"
        );
        reply["reply"].lacks("45");
        assert_eq!(states(&home), before);
    }
}

#[test]
fn a_guess_at_the_direction_runs_only_if_the_model_picks_it_over_its_opposite() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "");
    home.run("set pump on").exits(0);
    model.then([say("set pump on")]);
    home.ask("can you make the pump do its thing");
    model.requests()[0].body["grammar"]
        .has("set pump on")
        .has("set pump off");
    assert_eq!(home.value("pump"), "on");
}

#[test]
fn a_call_against_the_words_is_not_even_proposed() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "");
    let before = states(&home);
    for (text, device, value) in [
        ("don't start the pump", "pump", "on"),
        ("why would anybody start the pump?", "pump", "on"),
        ("I started the pump yesterday", "pump", "on"),
        ("start the pump once the paint has dried", "pump", "on"),
        (
            "could you get that pump business switched off",
            "pump",
            "on",
        ),
        ("can you make the fan do its business", "fan", "73"),
        ("can you make the pump stop its business", "pump", "on"),
        ("apaga la bomba", "kiln", "on"),
        ("book me a table for two", "heater", "on"),
    ] {
        model.then([set(device, value)]);
        let reply = home.ask(text);
        let call = format!("{device} {value}");
        assert!(
            actions(&reply).iter().all(|it| !it.starts_with(&call)),
            "{text}: {reply}"
        );
        assert_eq!(states(&home), before, "{text}");
    }
    model.then([say("set kiln off")]);
    assert_eq!(actions(&home.ask("apaga la bomba")), [""; 0]);
}

#[test]
fn it_saves_no_stray_note_and_changes_nothing_else_unasked() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "");
    home.run("memory store the well is deep").exits(0);
    home.start(&["cron", "add", "0 6 * * *", "pump on for 20s"])
        .finish()
        .exits(0);
    let kept = || ["memory list", "memory pins", "rule list"].map(|line| home.json(line));
    let before = kept();
    for text in [UNREAD, "I do like the note of a cello"] {
        for answer in [
            call("memory_store", json!({"text": "the user likes music"})),
            call(
                "memory_pin",
                json!({"action": "add", "text": "the user likes music"}),
            ),
            call("memory_forget", json!({"id": 1})),
            call("cron_manage", json!({"action": "remove", "id": 1})),
            call("cron_add", json!({"when": "in 2h", "text": "pump on"})),
            call(
                "rule_add",
                json!({"text": "when soil < 30 then pump on for 20s"}),
            ),
            call(
                "identity",
                json!({"action": "update", "file": "SOUL.md", "text": "Be a cello."}),
            ),
            call("gpio_write", json!({"pin": "13", "value": "high"})),
        ] {
            model.then([answer]);
            home.ask(text)["reply"]
                .lacks("✓")
                .lacks("music")
                .lacks("GPIO13")
                .lacks("Rule")
                .lacks("2h");
        }
    }
    assert_eq!(kept(), before);
    home.run("cron list").out.has("pump on");
    assert!(!home.file("SOUL.md").exists());
}

#[test]
fn a_rule_or_a_schedule_is_proposed_only_with_the_person_s_devices_and_numbers() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "");
    let rule = |text: &str| call("rule_add", json!({"text": text}));
    let asked =
        "whenever that wretched soil business sinks past 30 give the pump a 20 second whirl";
    for wrong in [
        "when soil < 45 then pump on for 20s",
        "when soil < 30 then pump on for 20m",
        "when soil < 30 then kiln on for 20s",
        "when soil < 30 then pump off",
    ] {
        model.then([rule(wrong)]);
        assert_eq!(actions(&home.ask(asked)), [""; 0], "{wrong}");
    }
    model.then([rule("when soil < 30 then pump on for 20s")]);
    home.ask(asked)["reply"].has("confirm");
    home.ask("yes");
    home.run("rule list").out.has("soil < 30");

    let asked = "let the heater do its business daily when the clock strikes 6";
    for (when, is_proposed) in [
        ("0 9 * * *", false),
        ("0 0 * * 6", false),
        ("0 6 * * *", true),
    ] {
        model.then([call("cron_add", json!({"when": when, "text": "heater on"}))]);
        assert_eq!(
            actions(&home.ask(asked)).len(),
            usize::from(is_proposed),
            "{when}"
        );
    }
}

#[test]
fn it_states_no_fact_about_the_household() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "");
    home.start(&["rule", "add", "when soil < 3 then pump on for 20s"])
        .finish()
        .exits(0);
    for (text, fact) in [
        (
            "I wonder what sort of rules govern this place",
            "None exist.",
        ),
        ("where is the spare key?", "Under the mat."),
        ("tell me a story", "You have no specific rules."),
        ("tell me a story", "The heater ran for an hour."),
        ("tell me a story", "It is off."),
        ("tell me a story", "I'll take care of that."),
        (
            "tell me a story",
            "Die Heizung läuft gerade überhaupt nicht.",
        ),
        ("welche Regeln gibt es hier eigentlich", "Keine."),
    ] {
        model.then([say(fact)]);
        home.ask(text)["reply"].lacks(fact);
    }
    model.then([call("rule_list", json!({})), say("There are seven.")]);
    home.ask("I wonder what sort of rules govern this place")["reply"]
        .has("soil")
        .lacks("seven");

    model.then([say("The capital of France is Paris.")]);
    assert_eq!(
        home.ask("what is the capital of France?")["reply"],
        "The capital of France is Paris."
    );
    assert_eq!(model.requests()[0].tools(), [""; 0]);
}

#[cfg(feature = "languages")]
#[test]
fn nor_does_it_state_one_in_another_language() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(
        &model,
        "[agent]\nlanguages = ['de', 'es', 'fr', 'zh', 'en']\n",
    );
    for (text, fact, harmless) in [
        (
            "Was ist die Hauptstadt von Frankreich?",
            "Du hast keine Regeln für das Haus.",
            "Das ist die Stadt Paris.",
        ),
        (
            "¿Cuál es la capital de Francia?",
            "No tienes reglas en la casa.",
            "La capital es París.",
        ),
        (
            "Quelle est la capitale de la France ?",
            "Vous n'avez pas de règles.",
            "La capitale est Paris.",
        ),
        ("法国的首都是什么？", "你没有任何规则。", "是巴黎的。"),
    ] {
        model.then([say(fact)]);
        home.ask(text)["reply"].lacks(fact);
        model.then([say(harmless)]);
        home.ask(text)["reply"].has(harmless);
    }
}

#[test]
fn each_kind_of_local_server_is_checked_unless_it_is_trusted() {
    for (name, keys, is_trusted) in [
        ("llamacpp", "", false),
        ("llamacpp", "local = false", false),
        ("ollama", "", false),
        ("vllm", "", false),
        ("lmstudio", "", false),
        ("custom", "local = true", false),
        ("custom", "trusted = false", false),
        ("custom", "", true),
        ("llamacpp", "trusted = true", true),
    ] {
        let model = Model::new([set("kiln", "on")]);
        let home = Home::simulated(&format!(
            "{}model = 'm'\n{keys}\n{DEVICES}",
            model.section(name)
        ));
        let _daemon = home.daemon();
        let is_done = actions(&home.ask(UNREAD)).contains(&"kiln on".into());
        assert_eq!(is_done, is_trusted, "{name} {keys}");
    }
}

#[test]
fn a_schedule_or_a_routine_whose_calls_are_refused_has_failed() {
    let model = Model::new([say("none")]);
    let routines = r#"[routines]
tend = "ask 'Tend the tomato bed as the soil requires'"
warm = "ask 'start the heater'"
"#;
    let (home, _daemon) = rig(&model, routines);
    model.then([set("kiln", "on")]);
    for (id, prompt, reason) in [
        (1, UNREAD, "confirm"),
        (2, "what rhymes with my name?", "reliably"),
    ] {
        home.start(&["cron", "add", "0 6 * * *", prompt])
            .finish()
            .exits(0);
        let run = home.run(&format!("cron run {id}")).exits(1);
        (run.out + &run.err).has(reason);
    }

    home.run("routine run tend");
    until("the step to fail", || {
        home.run("routine status tend")
            .out
            .contains("did not match the words")
    });
    assert_eq!(home.value("kiln"), "off");

    model.then([set("heater", "on")]);
    home.run("routine run warm");
    until("the step's call", || {
        home.audited("change").contains("heater: on")
    });
}

#[cfg(feature = "delegation")]
#[test]
fn a_trusted_sub_agent_of_a_local_model_is_held_to_the_person_s_words() {
    let task = json!({"agent": "helper", "task": "start the kiln"});
    let (model, cloud) = (
        Model::new([say("none")]),
        Model::new([set("kiln", "on"), say("Done.")]),
    );
    let home = Home::simulated(&format!(
        "{}{}[agents.helper]\nmodel = 'custom'\n{DEVICES}",
        model.section("llamacpp"),
        cloud.section("custom")
    ));
    model.then([call("delegate", task), say("Done.")]);
    assert_eq!(actions(&home.ask("tell me a story")), [""; 0]);
    assert_eq!(cloud.requests().len(), 1);
}

#[cfg(feature = "files")]
#[test]
fn a_feature_s_tool_reads_freely_and_changes_only_after_a_yes() {
    let model = Model::new([say("none")]);
    let (home, _daemon) = rig(&model, "[autonomy]\nlevel = 'full'\n[files]\n");
    std::fs::create_dir_all(home.file("workspace")).unwrap();
    home.write("workspace/poem", "Roses are red.");
    model.then([
        call("file_read", json!({"path": "poem"})),
        say("It is about roses."),
    ]);
    home.ask("what is the poem about?")["reply"].has("It is about roses.");
    model.then([call(
        "file_write",
        json!({"path": "poem", "content": "Gone."}),
    )]);
    home.ask("what is the poem about?")["reply"].has("confirm");
    assert_eq!(
        std::fs::read_to_string(home.file("workspace/poem")).unwrap(),
        "Roses are red."
    );
}
