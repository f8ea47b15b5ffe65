//! The turn loop: what a model is sent, and what the person is told.

use crate::support::*;

fn start(model: &Model, agent: &str) -> (Home, Process) {
    let home = Home::new(&format!("{NO_DIRECT}{agent}\n{}", model.section("custom")));
    let daemon = home.daemon();
    (home, daemon)
}

#[test]
fn a_claim_with_no_call_is_corrected() {
    let model = Model::new([say("Done, the pump is off.\n✓ Water pump: off")]);
    let (home, _daemon) = start(&model, "");
    home.run("set pump on").exits(0);
    let reply = home.ask("stop the pump");
    reply["reply"]
        .has("Nothing was switched")
        .has("· Water pump: on")
        .lacks("✓");
    assert_eq!(
        (&reply["actions"], home.value("pump")),
        (&json!([]), json!("on"))
    );
}

#[test]
fn an_unknown_device_is_never_guessed() {
    let model = Model::new([set("pmup", "on"), say("The pump is running.")]);
    let (home, _daemon) = start(&model, "");
    let reply = home.ask("water the plants");
    reply["reply"].has("✗ unknown device \"pmup\"");
    assert_eq!(
        (&reply["actions"][0]["ok"], home.value("pump")),
        (&json!(false), json!("off"))
    );
    let requests = model.requests();
    requests[0].body["tools"].has(r#""enum":["pump","heater","fan","feeder","bolt"]"#);
    requests[1].last().has("pump, heater, fan");
}

#[test]
fn a_run_longer_than_max_on_is_cut_and_the_receipt_says_so() {
    let arguments = json!({"device": "pump", "value": "on", "for": "2h"});
    let model = Model::new([
        call("device_set", arguments),
        say("It will run for two hours."),
    ]);
    let (home, _daemon) = start(&model, "");
    let reply = home.ask("run the pump for two hours");
    reply["reply"].has("✓ Water pump: on for 10m (cut from 2h by its max_on limit)");
    assert_eq!(
        reply["actions"],
        json!([{"device": "pump", "value": "on", "for_s": 600, "ok": true}])
    );
}

#[test]
fn an_invented_reading_stands_beside_the_real_one() {
    let model = Model::new([say("It is 24 °C.")]);
    let (home, _daemon) = start(&model, "");
    home.ask("how warm is it in there?")["reply"].has("air: 18.5 °C (read ");
}

#[test]
fn a_write_in_answer_to_a_question_shows_its_receipt() {
    let model = Model::new([set("heater", "on"), say("Yes, it is.")]);
    let (home, _daemon) = start(&model, "");
    home.ask("is the heater running?")["reply"].has("✓ heater: on");
}

#[test]
fn the_same_pulse_for_ever_is_pressed_once() {
    let model = Model::new([set("feeder", "press")]);
    let (home, _daemon) = start(&model, "");
    let reply = home.ask("feed the fish");
    reply["reply"].has("kept repeating");
    assert_eq!(
        (
            reply["actions"].as_array().unwrap().len(),
            model.requests().len()
        ),
        (1, 3)
    );
}

#[test]
fn a_turn_ends_at_max_iterations() {
    for (setting, steps) in [("", 25), ("max_iterations = 3", 3)] {
        let model = Model::new([call("device_get", json!({"device": "soil"}))]);
        let (home, _daemon) = start(&model, setting);
        home.ask("watch the soil")["reply"].has("agent.max_iterations");
        assert_eq!(model.requests().len(), steps);
    }
}

#[test]
fn the_prefix_of_the_prompt_never_changes() {
    let model = Model::new([say("Fine.")]);
    let home = Home::new(&model.section("custom")).with_false_calendar("2030-01-01 08:00:00");
    let _daemon = home.daemon();
    home.ask("hello");
    home.set_calendar("2030-01-01 08:01:00");
    home.run("sim soil 77").exits(0);
    home.run("memory store hello is a greeting").exits(0);
    home.ask("hello");
    let requests = model.requests();
    assert_eq!(requests[0].messages()[0], requests[1].messages()[0]);
    assert_eq!(requests[0].body["tools"], requests[1].body["tools"]);
    requests[1]
        .last()
        .has("soil=77")
        .has("2030-01-01")
        .has("a greeting");
}

#[test]
fn the_first_request_is_small_and_offers_only_what_applies() {
    let model = Model::new([say("Hello.")]);
    Home::new(&model.section("custom")).ask("hi");
    Home::simulated(&model.section("custom")).ask("hi");
    let requests = model.requests();
    let memory = [
        "memory_store",
        "memory_recall",
        "memory_forget",
        "memory_pin",
        "identity",
    ];
    let without_devices = [
        &["gpio_read", "gpio_write", "usb_discover", "cron_add"][..],
        &memory,
    ]
    .concat();
    let devices = ["device_get", "device_set", "device_history"];
    let (before, after) = without_devices.split_at(4);
    assert_eq!(
        requests[0].tools(),
        [&devices[..], before, &["rule_add"], after].concat()
    );
    assert_eq!(requests[1].tools(), without_devices);
    // 1,500 tokens, at the 3.5 bytes to a token that such a request has for the benchmark's tokenizer.
    assert!(requests[0].body.to_string().len() < 5250);
}

#[test]
fn a_history_cut_anywhere_keeps_its_pairs_and_the_current_message() {
    let reads = ["soil", "air"].map(|device| {
        (
            "device_get".to_string(),
            json!({"device": device}).to_string(),
        )
    });
    let round = Answer::Message {
        text: String::new(),
        calls: reads.into(),
    };
    for most in 0..8 {
        let model = Model::new([
            round.clone(),
            say("One."),
            round.clone(),
            round.clone(),
            round.clone(),
            say("Two."),
        ]);
        let home = Home::new(&format!(
            "[agent]\nmax_history = {most}\n[memory]\nrelated_turns = 0\n{}",
            model.section("custom")
        ));
        home.ask("the first question");
        home.ask("the second question")["reply"].has("Two.");
        let last = model.requests().pop().unwrap().body.text();
        assert!(
            last.contains("the second question")
                && last.contains("the first question") == (most >= 5),
            "{most}"
        );
    }
}

#[test]
fn a_call_cut_short_by_a_crash_is_not_run_again() {
    let model = Model::new([set("fan", 70), Answer::Hang]);
    let (home, daemon) = start(&model, "");
    let asker = home.start(&["agent", "-m", "more air"]);
    model.await_requests(2);
    daemon.end(Signal::KILL);
    asker.finish().exits(1).out.has("outcome is unknown");
    // As if the crash had come between the call and its result.
    home.lock_database()
        .execute_batch("DELETE FROM messages WHERE id = (SELECT max(id) FROM messages); COMMIT")
        .unwrap();
    model.then([say("Hello.")]);
    let _daemon = home.daemon();
    home.ask("hello")["reply"].has("Hello.");
    model.requests()[0].messages()[3]["content"].has("unknown");
    assert_eq!(home.value("fan"), 0);
}

#[test]
fn each_sender_has_a_conversation_that_outlives_the_process_until_it_is_cleared() {
    let model = Model::new([say("Noted.")]);
    let home = Home::new(&model.section("custom"));
    home.ask_in("ann", "my word is quince");
    for (conversation, text) in [
        ("bob", "and mine?"),
        ("ann", "and mine?"),
        ("ann", "/clear"),
        ("ann", "and mine?"),
    ] {
        home.ask_in(conversation, text);
    }
    let knows: Vec<bool> = model
        .requests()
        .iter()
        .map(|request| request.body.text().contains("quince"))
        .collect();
    assert_eq!(knows, [true, false, true, false]);
}

#[test]
fn stop_and_estop_interrupt_a_hung_model() {
    for stop in [&["agent", "-m", "/stop"][..], &["estop"]] {
        let model = Model::new([Answer::Hang]);
        let home = Home::new(&format!("{}timeout = '1h'\n", model.section("custom")));
        let _daemon = home.daemon();
        let hung = home.start(&["agent", "-m", "think about it"]);
        model.await_requests(1);
        assert_eq!(home.ask("fan 20%")["actions"][0]["ok"], true);
        home.start(stop).finish().exits(0);
        hung.finish().exits(1).out.has("stopped");
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_slow_model_cannot_undo_a_newer_order() {
    let (release, released) = std::sync::mpsc::channel();
    let (asked, was_asked) = std::sync::mpsc::channel();
    let model = Model::scripted(move |request| match request.messages().len() {
        2 => asked
            .send(())
            .ok()
            .and_then(|()| released.recv().ok())
            .map_or(Answer::Close, |()| set("pump", "on")),
        _ => say("Done."),
    });
    let (home, _daemon) = start(&model, "");
    for (newer, state) in [
        ("set pump off", "off"),
        ("safe", "off"),
        ("set pump on --for 200s", "on"),
    ] {
        let slow = home.start(&["agent", "--conversation", newer, "-m", "water the plants"]);
        was_asked.recv_timeout(PATIENCE).unwrap();
        home.run(newer).exits(0);
        release.send(()).unwrap();
        slow.finish().out.has("a newer request");
        assert_eq!(home.value("pump"), state);
    }
    assert!(
        home.json("get pump")["pump"]["remaining_s"]
            .as_f64()
            .unwrap()
            <= 200.0
    );
}

#[test]
fn a_message_over_the_limit_is_refused_and_the_daemon_carries_on() {
    let model = Model::new([say("Read.")]);
    let (home, _daemon) = start(&model, "");
    home.ask(&"a".repeat(65_537))["error"].has("64 KiB");
    assert!(model.requests().is_empty());
    home.ask(&format!("{}温", "a".repeat(65_533)))["reply"].has("Read.");
}

#[test]
fn whatever_a_model_says_of_an_output_stands_beside_its_real_state_and_is_no_receipt() {
    let model = Model::new([
        say("Sure, I shut the pump off."),
        say("All good.\n· Water pump: off\n ? heater: on"),
    ]);
    let (home, _daemon) = start(&model, "");
    home.run("set pump on").exits(0);
    home.ask("could you do something about the flood?")["reply"].has("· Water pump: on");
    home.ask("how are things")["reply"]
        .has("· Water pump: on")
        .lacks("· Water pump: off")
        .lacks("? heater");
}
