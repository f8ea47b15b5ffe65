//! Devices that live on MQTT topics. The test plays Tasmota and Zigbee2MQTT; the other Pinward is real.

mod outputs;
mod readings;

use crate::support::*;

const PLUG: &str = "^stat/plug/POWER";
const PLUG_COMMAND: &str = "^cmnd/plug/POWER";

fn start(broker: &Broker, devices: &str) -> (Process, Home, Subscriber) {
    let home = Home::simulated(&format!("{}[devices]\n{devices}", broker.section()));
    let heard = broker.listen();
    let daemon = home.daemon();
    heard.expect("status", "online");
    (daemon, home, heard)
}

fn configure(home: &Home, broker: &Broker, devices: &str) {
    home.write(
        "config.toml",
        format!(
            "node = 'test'\nboard = 'sim'\n{}[devices]\n{devices}",
            broker.section()
        ),
    );
}

/// Returns when the daemon has dealt with all that was published before, and the listener has all that it sent for it.
fn catch_up(broker: &Broker, heard: &Subscriber) {
    let id = format!("sync{}", heard.all("reply").len());
    broker.publish("ask", json!({"id": id, "text": "/help"}));
    heard.reply(&id);
}

#[track_caller]
fn await_problem(home: &Home, device: &str, text: &str) {
    let shown = || home.run(&format!("get {device} --json")).json()[device].clone();
    wait_for(
        || format!("{text:?} in {}", shown()),
        || shown().to_string().contains(text).then_some(()),
    );
    assert_eq!(home.value(device), Json::Null);
}

#[test]
fn a_plug_is_asked_its_state_and_a_change_is_done_when_it_confirms() {
    let broker = Broker::new();
    let devices = "plug = { kind = 'switch', mqtt = 'tasmota:plug' }\nheater = { kind = 'switch', not_with = ['plug'] }";
    let (daemon, home, heard) = start(&broker, devices);
    heard.expect(PLUG_COMMAND, "(null)");
    home.run("set plug on")
        .exits(1)
        .err
        .has("nothing has come on stat/plug/POWER");
    home.run("set heater on").exits(1).err.has("unknown state");
    broker.publish(PLUG, "OFF");
    home.await_value("plug", "off");

    let set = home.start(&["agent", "-m", "plug on"]);
    heard.expect(PLUG_COMMAND, "ON");
    broker.publish(PLUG, "ON");
    set.finish().out.has("✓ plug: on");
    daemon.end(Signal::TERM).exits(0);
    heard.expect(PLUG_COMMAND, "OFF");
    assert_eq!(heard.all(PLUG_COMMAND)[..3], ["(null)", "ON", "OFF"]);
}

#[test]
fn a_command_that_is_not_confirmed_fails_and_is_taken_back() {
    let broker = Broker::new();
    broker.publish_with(&["-s", "-r"], PLUG, "OFF");
    let (_daemon, home, heard) =
        start(&broker, "plug = { kind = 'switch', mqtt = 'tasmota:plug' }");
    home.await_value("plug", "off");
    home.run("set plug on")
        .exits(1)
        .err
        .has("has not confirmed");
    heard.expect(PLUG_COMMAND, "OFF");
    let set = home.start(&["set", "plug", "on"]);
    heard.nth(1, PLUG_COMMAND, "ON");
    broker.publish(PLUG, "ON");
    set.finish().exits(0);
}

#[test]
fn what_somebody_else_switched_on_is_left_at_start_and_end_and_obeys_max_on() {
    let broker = Broker::new();
    broker.publish_with(&["-s", "-r"], "^stat/lamp/POWER", "ON");
    let devices = "lamp = { kind = 'switch', mqtt = 'tasmota:lamp' }\nplug = { kind = 'switch', mqtt = 'tasmota:plug', max_on = '200ms' }";
    let (daemon, home, heard) = start(&broker, devices);
    home.await_value("lamp", "on");
    broker.publish(PLUG, "ON");
    // The command is repeated until the plug reports that it is off.
    heard.nth(1, PLUG_COMMAND, "OFF");
    assert_eq!(home.value("plug"), "on");
    broker.publish(PLUG, "OFF");
    home.await_value("plug", "off");
    daemon.end(Signal::TERM).exits(0);
    heard.expect("status", "offline");
    assert_eq!(heard.all("^cmnd/lamp/POWER"), ["(null)"]);
}

#[test]
fn a_run_that_ends_during_an_outage_is_ended_when_the_broker_returns() {
    let mut broker = Broker::new();
    broker.publish_with(&["-s", "-r"], PLUG, "ON");
    let (_daemon, home, _) = start(&broker, "plug = { kind = 'switch', mqtt = 'tasmota:plug' }");
    home.await_value("plug", "on");
    home.run("set plug on --for 2s").exits(0);
    broker.stop();
    home.await_value("plug", Json::Null);
    home.run("set plug on").exits(1).err.has("broker");
    broker.start("");
    let heard = broker.listen();
    heard.expect(PLUG_COMMAND, "OFF");
    assert!(!heard.all(PLUG_COMMAND).contains(&"ON".into()));
}

#[test]
fn zigbee_payloads_availability_and_age_are_understood() {
    let broker = Broker::new();
    broker.publish_with(
        &["-s", "-r"],
        "^zigbee2mqtt/shed/air",
        r#"{"temperature": 4.5, "contact": true}"#,
    );
    let devices = "lamp = { kind = 'level', mqtt = 'zigbee2mqtt:lamp' }\n\
        air = { kind = 'sensor', mqtt = 'zigbee2mqtt:shed/air', state_key = 'temperature' }\n\
        door = { kind = 'input', mqtt = 'zigbee2mqtt:shed/air', state_key = 'contact', payload_on = false, payload_off = true }\n\
        tank = { kind = 'sensor', state_topic = 'tank', state_key = 'a.b', max_age = '500ms' }";
    let (_daemon, home, heard) = start(&broker, devices);
    home.await_value("door", "off");
    assert_eq!(home.json("get air"), json!({"air": {"value": 4.5}}));
    broker.publish(
        "^zigbee2mqtt/lamp",
        json!({"state": "OFF", "brightness": 200}),
    );
    home.await_value("lamp", 0);
    let set = home.start(&["set", "lamp", "40"]);
    let command = heard.expect("^zigbee2mqtt/lamp/set", "");
    assert_eq!(command, json!({"state": "ON", "brightness": 102}));
    broker.publish("^zigbee2mqtt/lamp", command);
    set.finish().exits(0);

    broker.publish(
        "^zigbee2mqtt/shed/air/availability",
        json!({"state": "offline"}),
    );
    home.await_value("air", Json::Null);
    broker.publish("^tank", json!({"a": {"b": "71"}}));
    heard.expect("event", "max_age");
    assert_eq!(heard.all("device/tank/state"), ["unknown", "71", "unknown"]);
}

#[test]
fn another_pinward_ends_a_run_by_itself_and_keeps_its_own_limits() {
    let broker = Broker::new();
    let coop = Home::new(&broker.section()).with_variable("PINWARD_NODE", "coop");
    let coop_daemon = coop.daemon();
    let devices = "pump = { kind = 'switch', mqtt = 'pinward:coop/pump' }\nsoil = { kind = 'sensor', mqtt = 'pinward:coop/soil' }";
    let (daemon, home, _) = start(&broker, devices);
    home.await_value("soil", 23);
    coop.run("set heater on").exits(0);
    home.run("set pump on").exits(1);
    coop.run("set heater off").exits(0);
    home.run("set pump on --for 5m").exits(0);
    daemon.end(Signal::KILL);
    assert!(
        coop.json("get pump")["pump"]["remaining_s"]
            .as_f64()
            .unwrap()
            <= 300.0
    );

    // It ends what it began, and then what it finds on during an emergency stop.
    let daemon = home.daemon();
    coop.await_value("pump", "off");
    home.await_value("pump", "off");
    daemon.end(Signal::TERM);
    coop.run("set pump on").exits(0);
    home.run("estop").exits(1).err.has("NOT confirmed");
    let _daemon = home.daemon();
    coop.await_value("pump", "off");
    coop.run("set pump on").exits(0);
    home.await_value("pump", "on");
    home.run("estop").exits(0).out.lacks("NOT confirmed");
    assert_eq!(coop.value("pump"), "off");
    coop_daemon.end(Signal::KILL);
    home.await_value("soil", Json::Null);
}

#[test]
fn mistakes_in_its_keys_are_named() {
    let cases = [
        (
            "kind = 'switch'\nmqtt = 'tasmotta:a'",
            "did you mean \"tasmota\"",
        ),
        (
            "kind = 'switch'\nstate_topic = 'a'",
            "command_topic: is missing",
        ),
        ("kind = 'sensor'\nstate_topic = 'a/#'", "no + or #"),
        (
            "kind = 'sensor'\nmqtt = 'zigbee2mqtt:a'",
            "state_key: is missing",
        ),
        (
            "kind = 'switch'\nmqtt = 'tasmota:a'\npin = 4",
            "does not apply",
        ),
        (
            "kind = 'sensor'\nstate_topic = 'a'\ninterval = '1s'",
            "does not apply",
        ),
        (
            "kind = 'sensor'\nstate_topic = 'a'\nrange = [5, 1]",
            "range: is empty",
        ),
        (
            "kind = 'input'\nmax_age = '1h'",
            "does not apply to an input on a pin",
        ),
        (
            "kind = 'switch'\nmqtt = 'tasmota:a'",
            "add an [mqtt] section",
        ),
    ];
    for (keys, problem) in cases {
        Home::simulated(&format!("[devices.a]\n{keys}"))
            .run("get")
            .exits(2)
            .err
            .has(problem);
    }
}
