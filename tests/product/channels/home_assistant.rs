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

#[test]
fn it_can_be_turned_off() {
    let node = Node::new("home_assistant = false\n");
    assert_eq!(node.heard.all(CONFIG), [""; 0]);
}
