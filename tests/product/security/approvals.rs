//! Roles, autonomy levels, and actions that wait for a yes.

use crate::support::*;

fn pending(reply: &Json) -> String {
    assert_eq!(reply["actions"][0]["ok"], false, "{reply}");
    reply["pending"]["id"].as_str().unwrap().into()
}

#[test]
fn a_yes_runs_the_exact_action_once_and_asks_no_model() {
    let model = Model::new([
        call(
            "device_set",
            json!({"device": "bolt", "value": "on", "for": 300}),
        ),
        say("Locked!"),
    ]);
    let home = Home::new(&model.section("custom"));
    let _daemon = home.daemon();
    let reply = home.ask("keep the foxes out for a while");
    reply["reply"].has("needs your confirmation");
    assert_eq!(
        home.json("status")["pending"][0]["id"],
        reply["pending"]["id"]
    );
    assert_eq!(home.value("bolt"), "off");
    assert_eq!(
        home.ask("yes")["actions"],
        json!([{"device": "bolt", "value": "on", "for_s": 300, "ok": true}])
    );
    assert_eq!(model.requests().len(), 2);
    home.run(&format!("approve {}", pending(&reply))).exits(1);
}

#[test]
fn approve_and_deny_work_with_no_daemon() {
    let home = Home::new("");
    let id = pending(&home.ask("bolt on for 10ms"));
    home.run(&format!("deny {id}")).exits(0).out.has("denied");
    home.run(&format!("approve {id}")).exits(1);
    let id = pending(&home.ask("bolt on for 10ms"));
    home.run(&format!("approve {id}"))
        .exits(0)
        .out
        .has("✓ bolt: on");
}

#[test]
fn a_request_expires() {
    let home = Home::new("[autonomy]\napproval_timeout = '50ms'\n");
    let _daemon = home.daemon();
    pending(&home.ask("bolt on"));
    until("the request to expire", || {
        home.json("status")["pending"] == json!([])
    });
    home.ask("yes")["reply"].has("expired");
    assert_eq!(home.value("bolt"), "off");
}

#[test]
fn an_approval_does_not_outrank_or_outlive_the_emergency_stop() {
    let home = Home::new("");
    let _daemon = home.daemon();
    let ids = ["ann", "bob"].map(|name| pending(&home.ask_in(name, "bolt on")));
    home.run("estop").exits(0);
    home.run(&format!("approve {}", ids[0]))
        .exits(1)
        .err
        .has("emergency stop");
    home.run("estop resume").exits(0);
    home.run(&format!("approve {}", ids[1])).exits(1);
}

#[test]
fn over_mqtt_only_the_asker_or_the_owner_answers() {
    let broker = Broker::new();
    let (home, heard) = (Home::new(&broker.section()), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    let ask = |id: &str, conversation: &str, text: &str| {
        broker.publish(
            "ask",
            json!({"id": id, "conversation": conversation, "text": text}),
        );
        heard.reply(id)
    };
    let id = pending(&ask("1", "ann", "lock the bolt"));
    ask("2", "bob", "yes");
    ask("3", "bob", &format!("/approve {id}"))["error"].has("no request");
    assert_eq!(home.value("bolt"), "off");
    ask("4", "ann", "yes");
    assert_eq!(home.value("bolt"), "on");
    home.run(&format!(
        "approve {}",
        pending(&ask("5", "ann", "unlock the bolt"))
    ))
    .exits(0);
    assert_eq!(home.value("bolt"), "off");

    ask("6", "ann", "/estop");
    ask("7", "ann", "/estop resume")["error"].has("only the owner");
    assert_eq!(home.json("status")["estop"], true);
}

#[test]
fn readonly_refuses_words_and_allows_set() {
    let model = Model::new([set("pump", "on"), say("Done.")]);
    let home = Home::new(&format!(
        "[autonomy]\nlevel = 'readonly'\n{}",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    for text in ["pump on", "the bed looks dry"] {
        home.ask(text)["actions"][0]["reason"].has("readonly");
    }
    assert!(!model.requests()[0].tools().contains(&"device_set"));
    home.run("set bolt on").exits(0);
    assert_eq!([home.value("pump"), home.value("bolt")], ["off", "on"]);
}

#[test]
fn a_guest_reads_and_neither_switches_nor_sees_notes_whatever_the_model_does() {
    let broker = Broker::new();
    let model = Model::new([
        set("pump", "on"),
        call("memory_recall", json!({"query": "code"})),
        say("Done."),
    ]);
    let home = Home::new(&format!(
        "{}role = 'guest'\n{}",
        broker.section(),
        model.section("custom")
    ));
    let heard = broker.listen();
    home.run("memory store the door code is quince").exits(0);
    let _daemon = home.daemon();
    heard.expect("status", "online");
    broker.publish("estop", "now");
    broker.publish("device/pump/set", json!({"id": "set", "value": "on"}));
    for (id, text) in [
        ("words", "pump on"),
        ("model", "what is the door code? and water please"),
        ("read", "soil moisture?"),
    ] {
        broker.publish("ask", json!({"id": id, "text": text}));
    }
    for id in ["set", "words", "model"] {
        heard.reply(id)["actions"][0]["reason"].has("a guest may not");
    }
    heard.reply("read")["reply"].has("23%");
    assert_eq!(
        (home.value("pump"), &home.json("status")["estop"]),
        (json!("off"), &json!(false))
    );
    assert_eq!(
        model.requests()[0].tools(),
        ["device_get", "device_history", "gpio_read"]
    );
    model.requests()[2].body.lacks("quince");
}

#[test]
fn making_a_plain_output_safe_needs_no_yes() {
    let home = Home::simulated("devices.heater = { kind = 'switch', confirm = true }");
    let _daemon = home.daemon();
    home.run("set heater on").exits(0);
    pending(&home.ask("heater off for 5m"));
    assert_eq!(
        home.ask("everything off")["actions"],
        json!([{"device": "heater", "value": "off", "ok": true}])
    );
}

#[test]
fn a_message_that_no_model_answers_also_ends_the_topic() {
    let home = Home::new("");
    let _daemon = home.daemon();
    for (other, reply) in [
        ("what time is it", "needs a model"),
        ("help", "/devices"),
        ("don't start the pump", "othing was switched"),
    ] {
        pending(&home.ask("lock the bolt"));
        home.ask(other)["reply"].has(reply);
        home.ask("ok");
        assert_eq!(home.value("bolt"), "off", "{other}");
    }
}

#[test]
fn a_bare_ok_confirms_nothing_once_the_talk_has_moved_on_and_the_request_is_named() {
    let model = Model::new([say("Very well.")]);
    let home = Home::new(&model.section("custom"));
    let _daemon = home.daemon();
    let id = pending(&home.ask("lock the bolt"));
    home.ask("fan off");
    home.ask("ok")["reply"].has(&format!("still waits; answer with /approve {id}"));
    assert_eq!(home.value("bolt"), "off");
}
