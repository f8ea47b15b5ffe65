//! Outputs on MQTT: their channels, their own timers, and the OFF that they are owed.

use super::*;

const TIMER: &str = "^cmnd/plug/TimedPower1";
const A_PLUG: &str = "plug = { kind = 'switch', mqtt = 'tasmota:plug', max_on = '1h' }\n";

/// Runs `set`, and plays the device: when it has heard one more `command`, it sends the `answer`.
#[track_caller]
fn set(
    node: (&Home, &Broker, &Subscriber),
    words: &str,
    command: (&str, &str),
    answer: (&str, &str),
) {
    let (home, broker, heard) = node;
    let before = heard
        .all(command.0)
        .iter()
        .filter(|payload| payload.contains(command.1))
        .count();
    let set = home.start(
        &["set"]
            .into_iter()
            .chain(words.split(' '))
            .collect::<Vec<_>>(),
    );
    heard.nth(before, command.0, command.1);
    broker.publish(answer.0, answer.1);
    set.finish().exits(0);
}

#[test]
fn the_first_relay_answers_with_or_without_its_number_and_a_name_may_have_levels() {
    let broker = Broker::new();
    let devices = "strip = { kind = 'switch', mqtt = 'tasmota:strip' }\n\
        second = { kind = 'switch', mqtt = 'tasmota:strip/2' }\n\
        plug = { kind = 'switch', mqtt = 'tasmota:plug/1' }\n\
        loft = { kind = 'sensor', mqtt = 'tasmota:barn/loft', state_key = 't' }";
    let (_daemon, home, heard) = start(&broker, devices);
    let node = (&home, &broker, &heard);
    broker.publish("^stat/strip/POWER1", "OFF");
    broker.publish("^stat/plug/RESULT", r#"{"POWER":"OFF"}"#);
    home.await_value("plug", "off");
    set(
        node,
        "strip on",
        ("^cmnd/strip/POWER", "ON"),
        ("^stat/strip/POWER1", "ON"),
    );
    set(node, "plug on", ("^cmnd/plug/POWER1", "ON"), (PLUG, "ON"));
    broker.publish("^tele/barn/loft/SENSOR", r#"{"t":30}"#);
    broker.publish("^tele/barn/SENSOR", r#"{"t":5}"#);
    catch_up(&broker, &heard);
    assert_eq!(
        [home.value("second"), home.value("loft")],
        [Json::Null, json!(30)]
    );
}

#[test]
fn a_zigbee_key_steers_reading_asking_and_commanding() {
    let broker = Broker::new();
    let devices = "lamp = { kind = 'level', mqtt = 'zigbee2mqtt:duo', state_key = 'brightness_l2' }\n\
        relay = { kind = 'switch', mqtt = 'zigbee2mqtt:two', state_key = 'state_l2' }\n\
        vent = { kind = 'level', mqtt = 'zigbee2mqtt:vent', state_key = 'position' }";
    let (_daemon, home, heard) = start(&broker, devices);
    let node = (&home, &broker, &heard);
    let asked =
        ["duo", "two", "vent"].map(|name| heard.expect(&format!("^zigbee2mqtt/{name}/get"), ""));
    assert_eq!(
        asked,
        [
            json!({"state_l2": "", "brightness_l2": ""}),
            json!({"state_l2": ""}),
            json!({"position": ""})
        ]
    );
    broker.publish(
        "^zigbee2mqtt/duo",
        json!({"state": "ON", "state_l2": "OFF", "brightness_l2": 200}),
    );
    broker.publish(
        "^zigbee2mqtt/two",
        json!({"state_l1": "ON", "state_l2": "OFF"}),
    );
    broker.publish("^zigbee2mqtt/vent", json!({"state": "OFF", "position": 60}));
    home.await_value("vent", 60);
    assert_eq!(
        [home.value("lamp"), home.value("relay")],
        [json!(0), json!("off")]
    );
    for (words, name, payload) in [
        ("lamp 40", "duo", r#"{"brightness_l2":102,"state_l2":"ON"}"#),
        ("lamp 0", "duo", r#"{"state_l2":"OFF"}"#),
        ("relay on", "two", r#"{"state_l2":"ON"}"#),
        ("vent 40", "vent", r#"{"position":40}"#),
        ("vent 0", "vent", r#"{"position":0}"#),
    ] {
        let topic = format!("^zigbee2mqtt/{name}");
        set(
            node,
            words,
            (&format!("{topic}/set"), payload),
            (&topic, payload),
        );
    }
}

#[test]
fn a_plug_is_told_when_its_run_ends_and_an_endless_run_cancels_that() {
    let broker = Broker::new();
    let devices = "plug = { kind = 'switch', mqtt = 'tasmota:plug' }\n\
        valve = { kind = 'switch', mqtt = 'zigbee2mqtt:valve', max_on = '10m' }";
    let (daemon, home, heard) = start(&broker, devices);
    let node = (&home, &broker, &heard);
    broker.publish("^zigbee2mqtt/valve", json!({"state": "OFF"}));
    broker.publish(PLUG, "OFF");
    home.await_value("plug", "off");
    set(
        node,
        "plug on --for 90s",
        (PLUG_COMMAND, "ON"),
        (PLUG, "ON"),
    );
    set(node, "plug on", (PLUG_COMMAND, "ON"), (PLUG, "ON"));
    set(node, "plug on --for 5m", (PLUG_COMMAND, "ON"), (PLUG, "ON"));
    set(
        node,
        "valve on",
        ("^zigbee2mqtt/valve/set", "ON"),
        ("^zigbee2mqtt/valve", r#"{"state":"ON"}"#),
    );
    assert_eq!(
        heard.expect("^zigbee2mqtt/valve/set", "on_time"),
        json!({"state": "ON", "on_time": 606})
    );
    daemon.end(Signal::KILL);
    assert_eq!(heard.all(TIMER), ["90000", "(null)", "303000"]);

    let _daemon = home.daemon();
    heard.expect(PLUG_COMMAND, "OFF");
    heard.nth(1, TIMER, "(null)");
}

#[test]
fn a_reload_sends_nothing_to_a_plug_that_was_switched_on_by_hand_and_a_new_limit_to_our_own() {
    let broker = Broker::new();
    let lamp = "lamp = { kind = 'switch', mqtt = 'tasmota:lamp' }\n";
    let (daemon, home, heard) = start(&broker, &format!("{A_PLUG}{lamp}"));
    broker.publish("^stat/lamp/POWER", "ON");
    broker.publish(PLUG, "OFF");
    home.await_value("plug", "off");
    set(
        (&home, &broker, &heard),
        "plug on",
        (PLUG_COMMAND, "ON"),
        (PLUG, "ON"),
    );
    configure(&home, &broker, &format!("{A_PLUG}{lamp}fan.kind = 'level'"));
    home.run("reload").exits(0);
    catch_up(&broker, &heard);
    assert_eq!(
        (heard.all(PLUG_COMMAND).len(), heard.all(TIMER).len()),
        (2, 1)
    );
    configure(
        &home,
        &broker,
        &format!("{}{lamp}", A_PLUG.replace("1h", "10m")),
    );
    home.run("reload").exits(0);
    assert!(heard.nth(1, TIMER, "").as_u64().unwrap() <= 606_000);
    configure(&home, &broker, A_PLUG);
    home.run("reload").exits(0);
    daemon.end(Signal::TERM).exits(0);
    heard.expect("status", "offline");
    assert_eq!(heard.all("^cmnd/lamp/POWER"), ["(null)"]);
}

#[test]
fn the_off_that_an_offline_plug_is_owed_outlives_its_name_its_place_in_the_config_and_the_daemon() {
    let renamed = "pump = { kind = 'switch', mqtt = 'tasmota:plug/1' }";
    let moved = "plug = { kind = 'switch', mqtt = 'tasmota:other' }";
    let steps = ["reload", "reload restart", "restart", "kill restart"];
    for (devices, steps) in [renamed, moved, ""]
        .into_iter()
        .flat_map(|devices| steps.map(|steps| (devices, steps)))
    {
        let broker = Broker::new();
        // A retained state from before the run must not pass for the answer.
        broker.publish_with(&["-s", "-r"], PLUG, "OFF");
        let (mut daemon, home, heard) = start(&broker, A_PLUG);
        home.await_value("plug", "off");
        set(
            (&home, &broker, &heard),
            "plug on --for 10m",
            (PLUG_COMMAND, "ON"),
            (PLUG, "ON"),
        );
        broker.publish_with(&["-s", "-r"], "^tele/plug/LWT", "Offline");
        home.await_value("plug", Json::Null);
        configure(&home, &broker, devices);
        if steps.contains("reload") {
            home.run("reload").exits(0);
        }
        if steps.contains("restart") {
            daemon.end(if steps.contains("kill") {
                Signal::KILL
            } else {
                Signal::TERM
            });
            daemon = home.daemon();
            heard.nth(1, "status", "online");
        }
        let offs = || {
            let commands = [heard.all(PLUG_COMMAND), heard.all("^cmnd/plug/POWER1")].concat();
            commands.iter().filter(|command| *command == "OFF").count()
        };
        let is_on_disk = || {
            std::fs::read_to_string(home.file("gate.json"))
                .unwrap()
                .contains("tasmota:plug")
        };
        catch_up(&broker, &heard);
        let before = offs();
        assert!(is_on_disk(), "{devices}: {steps}");
        broker.publish_with(&["-s", "-r"], "^tele/plug/LWT", "Online");
        until(&format!("OFF after {steps} with {devices}"), || {
            offs() > before
        });
        broker.publish(PLUG, "OFF");
        until("the debt to be settled", || !is_on_disk());
        assert!(!heard.all("^cmnd/other/POWER").contains(&"OFF".into()));
        drop(daemon);
    }
}

#[test]
fn a_guard_ends_a_plugs_run_when_its_sensor_on_mqtt_fails() {
    let broker = Broker::new();
    let devices = "plug = { kind = 'switch', mqtt = 'tasmota:plug', only_while = 'tank > 10' }\n\
        tank = { kind = 'sensor', state_topic = 'shed', state_key = 'tank' }";
    let (_daemon, home, heard) = start(&broker, devices);
    broker.publish(PLUG, "OFF");
    broker.publish("^shed", r#"{"tank":50}"#);
    home.await_value("tank", 50);
    set(
        (&home, &broker, &heard),
        "plug on",
        (PLUG_COMMAND, "ON"),
        (PLUG, "ON"),
    );
    broker.publish("^shed", r#"{"tank":nan}"#);
    heard.expect(PLUG_COMMAND, "OFF");
    broker.publish(PLUG, "OFF");
    home.await_value("plug", "off");
    // Its own button does not get past the guard for long.
    broker.publish(PLUG, "ON");
    heard.nth(1, PLUG_COMMAND, "OFF");
}

#[test]
fn a_guards_sensor_is_asked_before_and_during_a_run_which_the_plug_has_only_on_lease() {
    let broker = Broker::new();
    let devices = "plug = { kind = 'switch', mqtt = 'tasmota:plug', only_while = 'tank > 10' }\n\
        tank = { kind = 'sensor', mqtt = 'tasmota:plug', state_key = 'ANALOG.Range' }";
    let (_daemon, home, heard) = start(&broker, devices);
    let (question, answer) = ("^cmnd/plug/STATUS", "^stat/plug/STATUS10");
    let level = |level: u8| json!({"StatusSNS": {"ANALOG": {"Range": level}}}).to_string();
    broker.publish(PLUG, "OFF");
    broker.publish("^tele/plug/SENSOR", json!({"ANALOG": {"Range": 50}}));
    wait_for(
        || "an old value".into(),
        || (home.json("get tank")["tank"]["age_s"].as_f64()? >= 2.0).then_some(()),
    );
    let asked = heard.all(question).len();
    let refused = home.start(&["set", "plug", "on"]);
    heard.nth(asked, question, "10");
    broker.publish(answer, level(2));
    refused.finish().exits(1).err.has("tank");

    broker.publish(answer, level(50));
    home.await_value("tank", 50);
    set(
        (&home, &broker, &heard),
        "plug on",
        (PLUG_COMMAND, "ON"),
        (PLUG, "ON"),
    );
    heard.expect(TIMER, "60000");
    heard.nth(heard.all(question).len() + 1, question, "10");
    broker.publish(answer, level(2));
    heard.expect(PLUG_COMMAND, "OFF");
}

#[test]
fn a_plug_that_restarts_in_mid_run_is_told_its_timer_again_however_its_topics_are_given() {
    let written_out = "state_topic = 'stat/plug/POWER', command_topic = 'cmnd/plug/POWER', \
        availability_topic = 'tele/plug/LWT', payload_available = 'running'";
    for (keys, online) in [
        ("mqtt = 'tasmota:plug'", "Online"),
        (written_out, "running"),
    ] {
        let broker = Broker::new();
        let (_daemon, home, heard) =
            start(&broker, &format!("plug = {{ kind = 'switch', {keys} }}"));
        broker.publish(PLUG, "OFF");
        home.await_value("plug", "off");
        set(
            (&home, &broker, &heard),
            "plug on --for 90s",
            (PLUG_COMMAND, "ON"),
            (PLUG, "ON"),
        );
        for word in ["Offline", online].iter() {
            broker.publish("^tele/plug/LWT", word);
        }
        broker.publish(PLUG, "ON");
        heard.nth(1, TIMER, "000");
    }
}

#[test]
fn two_outputs_on_one_relay_are_refused() {
    let devices = "a = { kind = 'switch', mqtt = 'tasmota:p' }\nb = { kind = 'switch', mqtt = 'tasmota:p/1' }";
    let home = Home::simulated(&format!(
        "[mqtt]\nurl = 'mqtt://127.0.0.1:1'\n[devices]\n{devices}"
    ));
    home.run("get")
        .exits(2)
        .err
        .has("switches the same thing as a");
}
