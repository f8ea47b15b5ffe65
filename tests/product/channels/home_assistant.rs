//! When discovery messages are sent. `scripts/checks/home-assistant` checks what they mean to a real Home Assistant.

use crate::channels::mqtt::Node;
use crate::support::*;

const CONFIG: &str = "^homeassistant/device/pinward_test/config";

#[test]
fn everything_is_announced_at_each_connection_and_at_home_assistant_s_birth() {
    let node = Node::new("");
    let config = node.heard.expect(CONFIG, "");
    assert_eq!(config["cmps"].as_object().unwrap().len(), 8 + 4);
    assert_eq!(
        (&config["avty_t"], &config["cmps"]["lock_bolt"]["cmd_t"]),
        (
            &json!("pinward/test/status"),
            &json!("pinward/test/device/bolt/set")
        )
    );
    node.broker.publish("^homeassistant/status", "online");
    node.heard.nth(1, "status", "online");
    assert_eq!(node.heard.nth(1, CONFIG, ""), config);
    assert_eq!(node.heard.all("device/soil/state"), ["23", "23"]);
}

#[test]
fn a_hundred_devices_are_announced_whole() {
    let broker = Broker::new();
    let lamp = |number| format!("[devices.lamp{number}]\nkind = 'level'\n");
    let home = Home::simulated(&(broker.section() + &(0..100).map(lamp).collect::<String>()));
    let (heard, _daemon) = (broker.listen(), home.daemon());
    let config = heard.expect(CONFIG, "");
    assert!(
        config.to_string().len() > 10 * 1024,
        "it no longer passes the MQTT library's default limit"
    );
    assert_eq!(config["cmps"].as_object().unwrap().len(), 100 + 4);
}

#[test]
fn what_has_left_the_config_is_taken_back_after_a_restart() {
    let Node {
        daemon,
        home,
        heard,
        broker,
    } = Node::new("");
    until("the record", || home.file("mqtt-announced.json").exists());
    daemon.end(Signal::TERM);
    let start = |node: &str| {
        home.write(
            "config.toml",
            format!(
                "node = '{node}'\nboard = 'sim'\ndevices.pump.kind = 'switch'\n{}",
                broker.section()
            ),
        );
        home.daemon()
    };
    let daemon = start("test");
    assert_eq!(
        heard.nth(1, CONFIG, "")["cmps"]["lock_bolt"],
        json!({"p": "lock"})
    );
    assert_eq!(
        heard.nth(2, CONFIG, "")["cmps"].as_object().unwrap().len(),
        1 + 4
    );
    heard.expect("device/bolt/state", "(null)");
    daemon.end(Signal::TERM);

    let _daemon = start("Küche");
    heard.expect(CONFIG, "(null)");
    assert_eq!(
        heard.expect("^homeassistant/device/pinward_K-c3-bcche/config", "")["dev"]["name"],
        "Küche"
    );
}

const CONTROLS: &str = "
[devices]
beer = { kind = 'sensor', unit = '°C', sim_value = 18 }
mat = { kind = 'switch' }
up = { kind = 'switch' }
down = { kind = 'switch' }
bottom = { kind = 'input' }
target = { kind = 'number', min = 0, max = 30, step = 0.5 }
season = { kind = 'mode', options = ['summer', 'winter'] }
fermenter = { kind = 'climate', sensor = 'beer', heat = 'mat' }
hatch = { kind = 'cover', open = 'up', close = 'down', closed_stop = 'bottom', travel = '10m' }
meter = { kind = 'counter', unit = 'L' }
";

#[test]
fn the_controls_work_on_the_topics_that_they_announce_and_leave_none_behind() {
    let broker = Broker::new();
    let home = Home::simulated(&(broker.section() + CONTROLS));
    let (heard, daemon) = (broker.listen(), home.daemon());
    let entities = heard.expect(CONFIG, "")["cmps"].clone();
    let topic = |entity: &str, field: &str| {
        let whole = entities[entity][field].as_str().unwrap();
        whole.strip_prefix("pinward/test/").unwrap().to_string()
    };
    heard.expect(&topic("cover_hatch", "stat_t"), "unknown");
    home.run("sim bottom on").exits(0);
    heard.expect(&topic("cover_hatch", "stat_t"), "closed");
    for (entity, command, payload, state, shown) in [
        ("number_target", "cmd_t", "19.5", "stat_t", "19.5"),
        ("select_season", "cmd_t", "winter", "stat_t", "winter"),
        (
            "climate_fermenter",
            "temp_cmd_t",
            "21.0",
            "act_t",
            "heating",
        ),
        ("cover_hatch", "set_pos_t", "40", "stat_t", "opening"),
    ] {
        broker.publish(&topic(entity, command), payload);
        heard.expect(&topic(entity, state), shown);
    }
    heard.expect(&topic("climate_fermenter", "curr_temp_t"), "18");
    home.run("sim meter 12.5").exits(0);
    for total in ["sensor_meter", "sensor_meter_today"] {
        assert_eq!(entities[total]["stat_cla"], "total_increasing");
        heard.expect(&topic(total, "stat_t"), "12.5");
    }

    // One leaves with a reload, and the other while the daemon is down.
    home.edit_config("fermenter = ", "# ");
    home.run("reload").exits(0);
    heard.expect("device/fermenter/action", "(null)");
    until("the record", || {
        std::fs::read_to_string(home.file("mqtt-announced.json"))
            .is_ok_and(|record| !record.contains("fermenter"))
    });
    daemon.end(Signal::TERM);
    home.edit_config("hatch = ", "# ");
    let _daemon = home.daemon();
    for name in ["state", "guard", "action", "cover"] {
        heard.expect(&format!("device/hatch/{name}"), "(null)");
    }
}

#[test]
fn it_can_be_turned_off() {
    let node = Node::new("home_assistant = false\n");
    assert_eq!(node.heard.all(CONFIG), [""; 0]);
}
