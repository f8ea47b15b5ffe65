//! Several nodes on one real Mosquitto.

use crate::support::*;

fn node(broker: &Broker, name: &str, groups: &str) -> (Home, Process) {
    let home = Home::new(&format!("{}groups = [{groups}]\n", broker.section()))
        .with_variable("PINWARD_NODE", name);
    let daemon = home.daemon();
    home.await_status("\"connected\":true");
    (home, daemon)
}

#[test]
fn a_group_hears_its_topics_and_a_node_without_the_device_keeps_quiet() {
    let broker = Broker::new();
    let heard = broker.listen();
    let nodes = [node(&broker, "coop", "'barn'"), node(&broker, "pond", "")];
    broker.publish("^pinward-group/barn/device/lamp/set", "on");
    broker.publish("^pinward-group/barn/device/fan/set", "30");
    broker.publish(
        "^pinward-group/all/ask",
        json!({"id": "1", "text": "pump on"}),
    );
    for name in ["coop", "pond"] {
        assert_eq!(
            heard.expect(&format!("^pinward/{name}/reply"), "✓")["id"],
            "1"
        );
    }
    nodes[0].0.await_value("fan", 30);
    assert_eq!(
        (nodes[1].0.value("fan"), heard.all("^pinward/coop/event")),
        (json!(0), vec![])
    );
    broker.publish("^pinward-group/all/estop", "now");
    heard.expect("^pinward/pond/estop/state", "on");
    nodes[1].0.run("estop resume").exits(0);
    heard.nth(1, "^pinward/pond/estop/state", "off");
}

#[test]
fn fleet_lists_asks_and_stops_and_names_a_node_that_it_could_not_reach() {
    let broker = Broker::new();
    let (heard, laptop) = (broker.listen(), Home::with_config(broker.section()));
    laptop
        .run("fleet estop")
        .exits(1)
        .err
        .has("no node is known on this broker");
    laptop
        .run("fleet estop --group barn")
        .exits(1)
        .err
        .has("no node is known in the group \"barn\"");
    Home::new("")
        .run("fleet list")
        .exits(2)
        .err
        .has("error: mqtt.url: is missing");
    let [(coop, _coop), (pond, _pond), (_, shed)] =
        [("coop", "'barn'"), ("pond", ""), ("shed", "'dry'")]
            .map(|(name, groups)| node(&broker, name, groups));
    shed.end(Signal::KILL);
    heard.expect("^pinward/shed/status", "offline");
    let list = laptop.json("fleet list");
    assert_eq!(
        (&list[0]["groups"], &list[1]["online"], &list[2]["online"]),
        (&json!(["barn"]), &json!(true), &json!(false))
    );

    laptop
        .run("fleet ask --group barn fan 20%")
        .exits(0)
        .out
        .has("coop  ✓ fan: 20%")
        .lacks("pond");
    assert_eq!(
        laptop.json("fleet ask --node pond fan 70%")[0]["reply"]["actions"][0]["value"],
        70
    );
    laptop
        .run("fleet ask --group a/b hello")
        .exits(1)
        .err
        .has("none of / + #");
    laptop
        .run("fleet estop")
        .exits(1)
        .err
        .has("pond  Emergency stop")
        .has("shed  ✗ offline");
    assert_eq!([coop.value("fan"), pond.value("fan")], [0, 0]);
    until("the latch to show", || {
        laptop.run("fleet list").out.matches("STOPPED").count() == 2
    });
}

#[test]
fn a_missing_broker_is_named() {
    Home::empty().run("fleet list").exits(2).err.has("mqtt.url");
    Home::with_config(Broker::stopped().section())
        .run("fleet list")
        .exits(1)
        .err
        .has("that the broker runs");
}

#[test]
fn the_documented_access_list_lets_the_keeper_command_and_no_other_node() {
    let list = include_str!("../../../docs/guides/fleets.md")
        .split("```text\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let mut broker = Broker::stopped();
    let list = broker.write("acl", list);
    let passwords = broker.write("passwords", "coop:x\npond:x\nkeeper:x\n");
    Process::start(
        std::process::Command::new("mosquitto_passwd")
            .arg("-U")
            .arg(&passwords),
    )
    .finish()
    .exits(0);
    broker.start(&format!(
        "password_file {}\nacl_file {}",
        passwords.display(),
        list.display()
    ));
    let login = |user: &str| {
        Home::new(&format!(
            "mqtt.url = 'mqtt://{user}:x@{}'",
            broker.guarded_address()
        ))
        .with_variable("PINWARD_NODE", user)
    };
    let (coop, heard) = (login("coop"), broker.listen());
    let _daemon = coop.daemon();
    heard.expect("^homeassistant/device/pinward_coop/config", "fan");
    heard.expect("^pinward/coop/status", "online");
    login("pond").run("fleet estop").exits(1);
    login("keeper").run("fleet ask fan 20%").exits(0);
    assert_eq!(coop.value("fan"), 20);
    login("keeper")
        .run("fleet estop")
        .exits(0)
        .out
        .has("coop  Emergency stop");
    assert_eq!(
        (
            heard.all("^pinward-group/all/estop").len(),
            coop.value("fan")
        ),
        (1, json!(0))
    );
}
