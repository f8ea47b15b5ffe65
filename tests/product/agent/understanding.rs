//! Requests in words with no model, or with a scripted tiny one.

use crate::support::*;

const LIGHTS: &str = r#"
[devices]
grow = { kind = "level", class = "light", name = "Grow light" }
porch = { kind = "switch", class = "light", name = "Door light" }
pump = { kind = "switch", description = "waters the tomato bed" }
"#;

/// A llama-server whose model has no tools, and always writes `answer`.
fn tiny(answer: &'static str) -> Model {
    Model::scripted(move |request| match request.path.as_str() {
        "/props" => Answer::Http(
            200,
            "",
            json!({"chat_template_caps": {"supports_tools": false}}).text(),
        ),
        _ => say(answer),
    })
}

fn hundred_lamps() -> String {
    let lamp = |n| {
        format!(
            "lamp{n} = {{ kind = 'switch', name = 'Lamp {n}', description = 'lights shelf number {n}' }}\n"
        )
    };
    format!("[devices]\n{}", (0..100).map(lamp).collect::<String>())
}

#[test]
fn a_question_is_answered_and_followed_up_within_its_conversation() {
    let home = Home::simulated(LIGHTS);
    let _daemon = home.daemon();
    assert_eq!(
        home.ask("turn on the light")["reply"],
        "Which light: Grow light or Door light?"
    );
    home.ask_in("other", "the door one");
    assert_eq!(home.value("porch"), "off");
    home.ask("the door one")["reply"].has("✓ Door light (porch): on");
    home.ask_in("other", "turn it off")["reply"].has("Which device");
    home.ask("turn it off again")["reply"].has("✓ Door light (porch): off");

    for interruption in ["no", "/clear", "what is the pump doing?"] {
        home.ask("turn on the light");
        home.ask(interruption);
        assert_eq!(
            home.ask("grow light")["actions"],
            json!([]),
            "{interruption}"
        );
    }
}

#[test]
fn a_question_and_its_answer_may_be_two_processes() {
    let home = Home::simulated(LIGHTS);
    home.ask("light on for 10ms")["reply"].has("Which light");
    assert_eq!(
        home.ask("grow")["actions"],
        json!([{"device": "grow", "value": 100, "for_s": 0.01, "ok": true}])
    );
}

#[test]
fn an_inferred_order_goes_to_a_capable_model_and_is_obeyed_when_that_is_down() {
    let model = Model::new([say("They look fine to me.")]);
    let home = Home::simulated(&format!("{}{LIGHTS}", model.section("custom")));
    assert_eq!(
        home.ask("water the tomatoes for 10ms")["actions"],
        json!([])
    );

    let home = Home::simulated(&format!(
        "{}{LIGHTS}",
        RefusingPort::new().section("custom")
    ));
    let reply = home.ask("water the tomatoes for 10ms");
    assert_eq!(
        (&reply["via"], &reply["actions"][0]["ok"], &reply["error"]),
        (&json!("direct"), &json!(true), &Json::Null)
    );
}

#[test]
fn with_no_model_it_says_why_nothing_was_done() {
    let home = Home::simulated(LIGHTS);
    let _daemon = home.daemon();
    for (text, reason) in [
        ("turn on the TV", "I know no device called \"tv\""),
        ("grow light to 250%", "out of range"),
        ("start the pump in two hours", "needs your confirmation"),
        ("start the pump tomorrow", "I could not read"),
        ("start the pump if the soil is dry", "I could not read"),
        ("don't start the pump", "Nothing was switched"),
        ("turn on the pump house heating", "needs your confirmation"),
    ] {
        home.ask(text)["reply"].has(reason).lacks("✓");
    }
    home.ask("yes")["reply"].has("✓ pump: on");
    home.ask("toggle it")["reply"].has("✓ pump: off");
}

#[test]
fn notes_and_raw_pins_need_no_model() {
    let home = Home::simulated(LIGHTS);
    let _daemon = home.daemon();
    home.ask("remember that the spare key is under the blue pot")["reply"].has("✓ Note 1 saved");
    home.ask("where is the spare key?")["reply"].has("under the blue pot");
    home.ask("turn on the LED on pin 13")["reply"].has("Pin GPIO13: high needs");
    home.ask("yes")["reply"].has("✓ Pin GPIO13: high");
    home.ask("is GPIO13 high?")["reply"].has("· Pin GPIO13: high");
}

#[test]
fn a_tiny_model_s_claims_are_dropped_and_its_guesses_confirmed() {
    for answer in ["I have turned on the pump.", "The soil is at 45%."] {
        let model = tiny(answer);
        let home = Home::simulated(&format!("{}{LIGHTS}", model.section("llamacpp")));
        home.ask("tell me a story")["reply"]
            .has("can't answer that")
            .lacks(answer);
    }
    let model = tiny("set pump on");
    let home = Home::simulated(&format!("{}{LIGHTS}", model.section("llamacpp")));
    let reply = home.ask("schalte bitte die pump ein");
    assert_eq!(
        (&reply["actions"][0]["ok"], &reply["pending"]["text"]),
        (&json!(false), &json!("pump: on"))
    );
}

#[test]
fn the_daemon_warms_the_prefix_and_a_hundred_devices_do_not_grow_it() {
    let model = tiny("set lamp77 on");
    let home = Home::simulated(&format!(
        "{NO_DIRECT}{}{}",
        model.section("llamacpp"),
        hundred_lamps()
    ));
    let _daemon = home.daemon();
    model.await_requests(1);
    home.ask("turn on lamp 77")["reply"].has("✓");
    let requests = model.requests();
    let [warming, request] = [&requests[0], &requests[1]]
        .map(|request| request.messages().split_last().unwrap().1.to_vec());
    assert_eq!(warming, request);
    requests[1].last().has("shelf number 77").lacks("lamp76");
    // At a cautious three bytes to a token, 450 tokens.
    assert!(requests[1].body["messages"].text().len() < 1350);
}

#[test]
fn a_capable_model_gets_a_shortlist_of_a_hundred_devices() {
    let model = Model::new([call("device_get", json!({"device": "*"})), say("Fine.")]);
    Home::simulated(&format!("{}{}", model.section("custom"), hundred_lamps()))
        .ask("shelf 77 looks gloomy");
    let request = model.requests().remove(0);
    request
        .last()
        .has("lights shelf number 77")
        .has("lamp77=off");
    request.messages()[0]["content"]
        .has("Devices: 100. device_get \"*\" lists")
        .lacks("lamp");
    model.requests()[1].last().has("lamp0").has("lamp99");
    // 1,500 tokens: SmolLM2's tokenizer takes 3.3 bytes of this request for each.
    assert!(
        request.body.to_string().len() < 4950,
        "{}",
        request.body.to_string().len()
    );
}

#[test]
fn another_language_is_a_word_file() {
    let home =
        Home::simulated("[agent]\nwords = 'deutsch.txt'\n[devices]\npumpe = { kind = 'switch' }");
    home.run("status")
        .exits(2)
        .err
        .has("deutsch.txt cannot be read");
    home.write("deutsch.txt", "verb: schalte\nan ein\n");
    home.run("status")
        .exits(2)
        .err
        .has("deutsch.txt:2")
        .has("no colon");
    home.write(
        "deutsch.txt",
        "verb: schalte\nthe: die\non: an, ein\nnot: nicht\nfor: für\nunit 60: minuten\nnumber 5: fünf\n",
    );
    let _daemon = home.daemon();
    assert_eq!(
        home.ask("Schalte die Pumpe nicht ein")["actions"],
        json!([])
    );
    home.ask("Schalte die Pumpe für fünf Minuten ein")["reply"].has("✓ pumpe: on for 5m");
}

#[test]
fn after_a_reload_the_new_devices_are_understood() {
    let home = Home::simulated(LIGHTS);
    let _daemon = home.daemon();
    home.ask("turn on the pump")["reply"].has("✓ pump: on");
    home.write(
        "config.toml",
        "node = 'test'\nboard = 'sim'\n[devices]\nkiln = { kind = 'switch' }",
    );
    home.run("reload").exits(0);
    home.ask("turn on the grow light")["reply"]
        .has("no device called")
        .lacks("✓");
    home.ask("turn on the kiln")["reply"].has("✓ kiln: on");
}

#[test]
fn a_limit_switches_nothing_and_asks_no_model() {
    let model = Model::new([set("grow", 80), say("Done.")]);
    let home = Home::simulated(&format!("{}{LIGHTS}", model.section("custom")));
    let _daemon = home.daemon();
    for text in [
        "limit the grow light to 80%",
        "cap the grow light at 60%",
        "keep it under 50",
    ] {
        home.ask(text)["reply"]
            .has("states a limit")
            .has("give the exact value")
            .has("Nothing was switched");
    }
    assert_eq!((home.value("grow"), model.requests().len()), (json!(0), 0));
    home.start(&["cron", "add", "0 6 * * *", "cap the grow light at 60%"])
        .finish()
        .exits(1)
        .err
        .has("states a limit");
}

#[test]
fn a_stop_with_an_end_stops_now_and_says_if_it_cannot_hold() {
    let config = format!("timezone = 'UTC'\n[scheduler]\ntrust_clock = 'always'\n{LIGHTS}");
    let home = Home::simulated(&format!(
        "{config}filter = {{ kind = 'switch', safe = 'on' }}"
    ));
    let home = home.with_false_calendar("2027-01-04 12:00:00");
    let _daemon = home.daemon();
    let while_it_runs = |text| {
        home.run("set pump on").exits(0);
        home.ask(text)
    };
    for (text, hours) in [
        ("stop watering until Friday", 84),
        ("no watering for a week", 168),
        ("do not water the tomatoes for 3 days", 72),
        ("skip watering today", 12),
    ] {
        let off = json!([{"device": "pump", "value": "off", "for_s": hours * 3600, "ok": true}]);
        assert_eq!(
            (while_it_runs(text)["actions"].clone(), home.value("pump")),
            (off, json!("off")),
            "{text}"
        );
        assert!(
            home.json("get pump")["pump"]["held_s"].as_f64().unwrap()
                > f64::from(hours * 3600 - 600),
            "{text}"
        );
    }
    for (text, reason) in [
        (
            "stop watering until the tomatoes are ripe",
            "is not a day or a time",
        ),
        ("stop watering until 2026-12-24", "has passed"),
        ("stop watering for a while", "for 3 days"),
    ] {
        while_it_runs(text)["reply"]
            .has("✓ pump: off")
            .has("✗ Not held off")
            .has(reason);
        assert_eq!(home.value("pump"), "off", "{text}");
    }
    // These may not mean now, so the answer is that it still runs.
    for text in [
        "stop watering for the weekend",
        "stop watering while I am away",
    ] {
        while_it_runs(text)["reply"]
            .has("Nothing was switched")
            .has("pump: on");
    }
    home.ask("filter off until the water is clear")["reply"]
        .has("Not held off")
        .has("filter: on");
}
