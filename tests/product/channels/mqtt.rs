//! The topics, on a real Mosquitto.

use crate::support::*;

/// A daemon that is connected to a broker of its own.
pub struct Node {
    pub daemon: Process,
    pub home: Home,
    /// What has been published on the broker.
    pub heard: Subscriber,
    pub broker: Broker,
}

impl Node {
    pub fn new(sections: &str) -> Self {
        Self::on(Broker::new(), sections)
    }

    pub fn on(broker: Broker, sections: &str) -> Self {
        let (home, heard) = (Home::new(&(broker.section() + sections)), broker.listen());
        let daemon = home.daemon();
        heard.expect("status", "online");
        Self {
            daemon,
            home,
            heard,
            broker,
        }
    }

    pub fn ask(&self, id: &str, text: &str) -> Json {
        self.broker.publish("ask", json!({"id": id, "text": text}));
        self.heard.reply(id)
    }
}

#[test]
fn ask_takes_text_or_json_and_the_reply_carries_the_id() {
    let node = Node::new("");
    node.broker.publish("ask", "fan 40%");
    let action = json!({"device": "fan", "value": 40, "ok": true});
    assert_eq!(
        node.heard.expect("reply", ""),
        json!({"reply": "✓ fan: 40%", "via": "direct", "actions": [action]})
    );
    node.broker
        .publish("ask", json!({"id": 7, "text": "soil moisture?"}));
    assert_eq!(node.heard.expect("reply", "23%")["id"], 7);
}

#[test]
fn every_change_is_published_whoever_makes_it() {
    let node = Node::new("");
    node.broker.publish("device/pump/set", "ON");
    node.heard.expect("device/pump/state", "on");
    node.broker.publish(
        "device/pump/set",
        json!({"id": "a", "value": "on", "for": 0.1}),
    );
    assert_eq!(node.heard.reply("a")["actions"][0]["for_s"], 0.1);
    node.heard.nth(1, "device/pump/state", "off");
    node.home.run("set fan 40").exits(0);
    node.home.run("sim soil unknown").exits(0);
    node.heard.expect("device/soil/state", "unknown");
    assert_eq!(node.heard.all("device/pump/state"), ["off", "on", "off"]);
    assert_eq!(node.broker.retained("device/fan/state"), "40");
}

#[test]
fn a_bad_command_is_refused_on_the_event_topic_and_changes_nothing() {
    let node = Node::new("");
    let cases: [(&str, &[u8], &str); 6] = [
        ("pump", b"toggle", "use on or off"),
        ("pmup", b"on", "unknown device"),
        ("pump", br#"{"value": "on", "four": 5}"#, "did you mean"),
        ("pump", br#"{"value": "on""#, "not valid JSON"),
        ("pump", br#"{"value": "on", "for": -1}"#, "between 1ms and"),
        ("pump", b"\xff\xfe", "UTF-8"),
    ];
    for (number, (device, payload, reason)) in cases.into_iter().enumerate() {
        node.broker
            .publish_with(&["-s"], &format!("device/{device}/set"), payload);
        node.heard.nth(number, "event", "refused")["reason"].has(reason);
    }
    assert_eq!(node.heard.all("device/pump/state"), ["off"]);
}

#[test]
fn any_text_on_estop_stops_everything_and_interrupts_the_model() {
    let model = Model::new([Answer::Hang]);
    let node = Node::new(&model.section("custom"));
    node.ask("on", "pump on");
    node.broker
        .publish("ask", json!({"id": "hung", "text": "think about it"}));
    model.await_requests(1);
    node.broker.publish("estop", "x");
    assert_eq!(node.heard.expect("event", "alert")["cause"], "estop");
    node.heard.reply("hung")["reply"].has("stopped");
    node.ask("again", "pump on")["reply"].has("emergency stop");
    assert_eq!(node.heard.all("device/pump/state"), ["off", "on", "off"]);
}

#[cfg(feature = "languages")]
#[test]
fn a_stop_in_another_language_interrupts_the_model() {
    let model = Model::new([Answer::Hang]);
    let languages = "[agent]\nlanguages = ['en', 'es']\n";
    let node = Node::new(&format!("{}{languages}", model.section("custom")));
    node.broker
        .publish("ask", json!({"id": "hung", "text": "think about it"}));
    model.await_requests(1);
    node.broker.publish("ask", "parada de emergencia");
    assert_eq!(node.heard.expect("event", "alert")["cause"], "estop");
    node.heard.reply("hung")["reply"].has("stopped");
}

#[test]
fn retained_and_empty_commands_are_ignored_and_an_old_state_is_corrected() {
    let broker = Broker::new();
    for (topic, payload) in [
        ("device/pump/set", "ON"),
        ("ask", "fan on"),
        ("estop", "x"),
        ("device/heater/state", "on"),
    ] {
        broker.publish_with(&["-s", "-r"], topic, payload);
    }
    let node = Node::on(broker, "");
    node.broker.publish_with(&["-n"], "estop", "");
    node.ask("last", "status");
    node.daemon.expect("ignored a retained message");
    assert_eq!(
        [node.home.value("pump"), node.home.value("fan")],
        [json!("off"), json!(0)]
    );
    assert_eq!(node.home.json("status")["estop"], false);
    assert_eq!(node.broker.retained("device/heater/state"), "off");
}

#[test]
fn a_repeated_id_gets_the_first_answer_and_does_nothing_even_after_a_kill() {
    let Node {
        daemon,
        home,
        heard,
        broker,
    } = Node::new("");
    let send = || {
        broker.publish("device/feeder/set", json!({"id": "feed", "value": "press"}));
        broker.publish("ask", json!({"id": "fan", "text": "fan 30%"}));
    };
    let answers = |number| ["\"feed\"", "\"id\":\"fan\""].map(|id| heard.nth(number, "reply", id));
    send();
    let first = answers(0);
    home.await_value("feeder", "off");
    send();
    assert_eq!(answers(1), first);
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    heard.nth(1, "status", "online");
    send();
    assert_eq!(answers(2), first);
    assert_eq!(home.value("fan"), 0);
    assert_eq!(
        heard
            .all("device/feeder/state")
            .iter()
            .filter(|state| *state == "on")
            .count(),
        1
    );
}

#[test]
fn a_reused_id_runs_only_what_makes_safe_and_says_so_of_the_rest() {
    let Node {
        daemon,
        home,
        heard,
        broker,
    } = Node::new("");
    let count = std::cell::Cell::new(0);
    let send = |topic: &str, mut request: Json| {
        request["id"] = "1".into();
        broker.publish(topic, request);
        heard.nth(count.replace(count.get() + 1), "reply", "\"id\":\"1\"")
    };
    let on = || send("device/heater/set", json!({"value": "on"}));
    let off = json!({"value": "off"});
    let first = on();
    assert_eq!(send("device/heater/set", json!({"value": "ON"})), first);
    let other = send("device/fan/set", json!({"value": "on"}));
    other["error"]
        .has("this id was used for another request")
        .has("new id");
    assert_eq!(
        (&other["actions"], home.value("fan")),
        (&first["actions"], json!(0))
    );
    assert_eq!(heard.expect("event", "new id")["device"], "fan");

    let made_safe = send("device/heater/set", off.clone());
    made_safe["reply"].has("✓ heater: off");
    home.run("set heater on").exits(0);
    assert_eq!(
        (send("device/heater/set", off), home.value("heater")),
        (made_safe, json!("on"))
    );
    send("ask", json!({"text": "turn the heater off"}))["reply"].has("✓ heater: off");

    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    heard.nth(1, "status", "online");
    send("ask", json!({"text": "/estop"}))["reply"].has("Emergency stop");
    home.run("estop resume").exits(0).out.has("is lifted");
    send("ask", json!({"text": "fan on"}))["error"].has("new id");
    assert_eq!((on(), home.value("heater")), (first, json!("off")));
}

#[test]
fn long_messages_pass_and_one_over_the_limit_gets_a_refusal() {
    let long = "All is well. ".repeat(2000);
    let model = Model::new([say(&long)]);
    let node = Node::new(&model.section("custom"));
    assert_eq!(
        node.ask("long", &"word ".repeat(10_000))["reply"],
        long.trim()
    );
    node.ask("over", &"word ".repeat(20_000))["error"].has("64 KiB");
    assert_eq!(node.ask("after", "fan 5%")["actions"][0]["ok"], true);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_retained_packet_too_large_to_read_does_not_leave_it_deaf() {
    let broker = Broker::new();
    broker.publish_with(&["-s", "-r"], "ask", vec![b'a'; 3_000_000]);
    let node = Node::on(broker, "");
    node.heard.expect("event", "64 KiB");
    assert_eq!(node.ask("after", "fan 5%")["actions"][0]["ok"], true);
}

#[test]
fn a_flood_of_questions_gets_busy_and_delays_no_set() {
    let model = Model::new([Answer::Hang]);
    let node = Node::new(&model.section("custom"));
    node.broker
        .publish_with(&["-l"], "ask", "think about it\n".repeat(100));
    node.heard.expect("reply", "busy");
    node.broker.publish("device/fan/set", "15");
    node.heard.expect("device/fan/state", "15");
    node.ask("stop", "/stop")["reply"].has("Stopped");
    node.heard.nth(100, "reply", "");
}

#[test]
fn no_flaw_in_a_message_keeps_an_output_from_its_safe_state() {
    let node = Node::new("");
    let flawed = [
        json!({"value": "off", "for": 0}).text(),
        json!({"value": "off", "source": "flow"}).text(),
    ];
    for (topic, payload) in [
        ("device/pump/set", flawed[0].as_str()),
        ("device/pump/set", &flawed[1]),
        ("estop", " "),
    ] {
        node.home.run("set pump on").exits(0);
        node.broker.publish(topic, payload);
        node.home.await_value("pump", "off");
    }
}

#[test]
fn an_id_that_arrived_while_the_database_was_locked_outlives_a_restart() {
    let Node {
        daemon,
        home,
        heard,
        broker,
    } = Node::new("");
    let send = || broker.publish("device/fan/set", json!({"id": "once", "value": 30}));
    let lock = home.lock_database();
    send();
    heard.reply("once");
    drop(lock);
    assert_eq!(home.json("status")["problems"], json!([]));
    daemon.end(Signal::TERM).exits(0);
    let _daemon = home.daemon();
    heard.nth(1, "status", "online");
    send();
    heard.nth(1, "reply", "once");
    assert_eq!(home.value("fan"), 0);
}
