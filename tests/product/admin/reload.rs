//! A changed config, applied to the running daemon.

use simboard::{Kind, Level};

use crate::channels::mqtt::Node;
use crate::devices::microcontroller::{LAMP, RELAY, WIRED, home_with, uno};
use crate::support::*;

#[test]
fn an_unchanged_output_keeps_its_level_and_timer_while_devices_come_and_go() {
    let node = Node::new("");
    let home = &node.home;
    for line in ["set pump on --for 5m", "set fan 40", "sim soil 50"] {
        home.run(line).exits(0);
    }
    home.edit_config("fan = { kind = \"level\" }", "");
    home.edit_config(
        "[devices]",
        "[devices]\nlamp = { kind = 'switch', on_start = 'on' }",
    );
    assert_eq!(home.json("reload")["changed"], json!(["devices"]));
    node.heard.expect("device/lamp/state", "on");
    let fan = node.heard.all("device/fan/state");
    assert!(
        fan.starts_with(&["0".into(), "40".into()]) && fan.ends_with(&["(null)".into()]),
        "{fan:?}"
    );
    assert_eq!(
        [
            node.heard.all("device/pump/state"),
            node.heard.all("status")
        ],
        [vec!["off", "on"], vec!["online"]]
    );
    assert!(
        home.json("get pump")["pump"]["remaining_s"]
            .as_f64()
            .unwrap()
            < 300.0
    );
    assert_eq!(home.value("soil"), 50);
    home.run("set heater on").exits(1).err.has("not_with");
    assert_eq!(node.ask("new", "lamp off")["actions"][0]["ok"], true);
    home.run("set fan 1").exits(1).err.has("unknown device");
}

#[test]
fn new_limits_hold_at_once_and_a_rest_is_not_forgotten() {
    let devices = "[devices]\na.kind = 'switch'\nb.kind = 'switch'\nc.kind = 'switch'\nd = { kind = 'switch', min_off = '1h' }\n";
    let home = Home::simulated(devices);
    let daemon = home.daemon();
    for device in ["a", "b", "c", "d"] {
        home.run(&format!("set {device} on")).exits(0);
    }
    home.edit_config(
        "[devices]",
        "[devices]\na.max_on = '1ms'\nb.not_with = ['c']",
    );
    home.edit_config("min_off", "pin = 4, min_off");
    daemon.signal(Signal::HUP);
    daemon.expect("reloaded");
    assert_eq!(
        ["a", "b", "c", "d"].map(|device| home.value(device)),
        ["off", "off", "on", "off"]
    );
    home.run("set d on").exits(1).err.has("min_off");

    home.edit_config("\nd = ", "\nrenamed = ");
    home.run("reload").exits(0);
    home.run("set renamed on").exits(1).err.has("min_off");
    for (old, new) in [("\nrenamed", "\n#renamed"), ("\n#renamed", "\nrenamed")] {
        home.edit_config(old, new);
        home.run("reload").exits(0);
    }
    home.run("set renamed on").exits(1).err.has("min_off");
}

#[test]
fn a_bad_or_missing_file_leaves_the_old_config_running() {
    let home = Home::new("");
    home.run("reload").exits(1).err.has("no daemon");
    let daemon = home.daemon();
    home.run("set pump on").exits(0);
    home.edit_config("max_on", "maxon");
    home.run("reload")
        .exits(2)
        .err
        .has("config.toml:5")
        .has("max_on");
    daemon.signal(Signal::HUP);
    home.await_status("The old config is still running");
    home.write("config.toml", "board = 'linux'");
    home.run("reload").exits(1).err.has("needs a restart");
    std::fs::remove_file(home.file("config.toml")).unwrap();
    home.run("reload").exits(1).err.has("is missing");
    assert_eq!(home.value("pump"), "on");
}

#[test]
fn a_pin_that_cannot_be_had_refuses_the_whole_reload() {
    let home = Home::with_config("node = 'old'\nboard = 'linux'");
    let _daemon = home.daemon();
    home.write(
        "config.toml",
        "node = 'new'\nboard = 'linux'\ndevices.pump = { kind = 'switch', pin = 'no-such-chip/3' }",
    );
    home.run("reload")
        .exits(1)
        .err
        .has("no-such-chip")
        .has("old config");
    assert_eq!(
        (&home.json("status")["node"], home.json("get")),
        (&json!("old"), json!({}))
    );
}

#[test]
fn providers_policy_and_channels_follow_the_file() {
    let first = Model::new([say("First.")]);
    let second = Model::new([say("Second.")]);
    let other = Broker::new();
    let (node, elsewhere) = (Node::new(&first.section("custom")), other.listen());
    node.home.edit_config(&first.url(), &second.url());
    node.home.edit_config(&node.broker.host, &other.host);
    node.home.edit_config(
        "[devices]",
        &format!("{NO_DIRECT}[autonomy]\nlevel = 'readonly'\n[devices]"),
    );
    node.home
        .run("reload")
        .exits(0)
        .out
        .has("agent, autonomy, providers, mqtt");
    node.heard.expect("status", "offline");
    elsewhere.expect("status", "online");
    second.then([set("pump", "on"), say("Second.")]);
    other.publish("ask", json!({"id": "1", "text": "pump on"}));
    elsewhere.reply("1")["reply"].has("Second.").has("readonly");
}

#[test]
fn a_microcontroller_is_not_reset_and_a_real_pin_does_not_blink() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let _daemon = home.daemon();
    home.run("set pump on").exits(0);
    board.wait_for_pin(LAMP, Level::High);
    let history = board.history(RELAY);
    home.edit_config("uno:D8", "uno:9");
    home.edit_config(
        "[devices]",
        "[devices]\ndoor = { kind = 'input', pin = 'uno:2' }",
    );
    board.set_input(2, Level::High);
    home.run("reload").exits(0);
    board.wait_for_pin(9, Level::High);
    assert_eq!(
        (
            board.level(LAMP),
            board.history(RELAY),
            board.count(Kind::Opened)
        ),
        (Level::Low, history, 1)
    );
    assert_eq!(home.value("door"), "on");
    assert!(home.value("soil").is_number());

    let with_board = std::fs::read(home.file("config.toml")).unwrap();
    home.edit_config("ttyBoard", "ttyBorad");
    home.run("reload").exits(1).err.has("check its port");
    home.write("config.toml", "node = 'test'\nboard = 'sim'");
    home.run("reload").exits(0);
    assert_eq!(
        [board.level(RELAY), board.level(9)],
        [Level::High, Level::Low]
    );
    home.write("config.toml", with_board);
    home.run("reload").exits(0);
    home.run("set pump on").exits(0);
    assert_eq!(board.level(RELAY), Level::Low);
}

#[test]
fn many_reloads_do_not_grow_the_daemon() {
    let config = |round: usize| {
        let device = |index| {
            format!(
                "d{index} = {{ kind = 'switch', name = 'Light number {index}', max_on = '1h' }}\n"
            )
        };
        let devices: String = (0..100).map(device).collect();
        format!(
            "board = 'sim'\n[devices]\n{devices}new{round} = {{ kind = 'switch', description = 'round {round}' }}"
        )
    };
    let home = Home::with_config(config(0));
    let _daemon = home.daemon();
    let status = format!("/proc/{}/status", home.json("status")["pid"]);
    let kib_after = |rounds: std::ops::Range<usize>| {
        for round in rounds {
            home.write("config.toml", config(round));
            home.run("reload").exits(0);
            // Words are indexed anew for each config.
            assert_eq!(home.ask("d7 off")["actions"][0]["ok"], true);
        }
        let status = std::fs::read_to_string(&status).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))
            .unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let (early, late) = (kib_after(1..40), kib_after(40..120));
    // Keeping each old config would add about 15 MiB.
    assert!(late < early + 3072, "{early} KiB grew to {late}");
}
