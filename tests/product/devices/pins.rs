//! Raw pins, and looking for boards.

use std::time::Duration;

use simboard::Level;

use crate::channels::mqtt::Node;
use crate::devices::microcontroller::{RELAY, WIRED, has_closed, home_with, uno};
use crate::support::*;

const FULL: &str = "[autonomy]\nlevel = 'full'\n";

fn write(pin: impl Into<Json>, value: impl Into<Json>) -> Answer {
    call(
        "gpio_write",
        json!({"pin": pin.into(), "value": value.into()}),
    )
}

fn read(pin: impl Into<Json>) -> Answer {
    call("gpio_read", json!({"pin": pin.into()}))
}

fn turn(home: &Home, model: &Model, answer: Answer) -> Json {
    model.then([answer, say("That is all.")]);
    home.ask("see to it")
}

#[test]
fn a_raw_pin_is_written_read_without_change_and_put_back_by_the_emergency_stop() {
    let (board, model) = (uno(), Model::new([say("")]));
    let home = home_with(&board, &format!("{FULL}{}", model.section("custom")));
    let _daemon = home.daemon();
    assert_eq!(
        turn(&home, &model, write(13, 1))["actions"],
        json!([{"device": "uno:13", "value": "on", "ok": true}])
    );
    let history = board.history(13);
    assert_eq!(board.level(13), Level::High);
    turn(&home, &model, read("D13"))["reply"].has("Pin uno:13: high");
    assert_eq!(board.history(13), history);
    board.set_analog(1, 1250);
    let volts = turn(&home, &model, read("A1"))["readings"]["uno:A1"]["volts"]
        .as_f64()
        .unwrap();
    assert!((volts - 1.25).abs() < 0.02);

    turn(&home, &model, write("A2", "high"));
    turn(&home, &model, read("A2"))["reply"].has("Pin uno:A2: high");
    assert_eq!(
        home.json("status")["high_pins"],
        json!(["uno:13", "uno:A2"])
    );

    assert_eq!(home.json("estop")["unconfirmed"], json!([]));
    for answer in [write(13, "high"), write(12, "low")] {
        turn(&home, &model, answer)["actions"][0]["reason"].has("emergency stop");
    }
    assert_eq!(
        [board.level(13), board.level(12)],
        [Level::Floating, Level::Floating]
    );
}

#[test]
fn a_raw_pin_on_an_active_low_relay_is_put_back_and_never_goes_low_unasked() {
    let (board, model) = (uno(), Model::new([say("")]));
    let home = home_with(&board, &format!("{FULL}{}", model.section("custom")));
    let daemon = home.daemon();
    // Each relay module pulls its own input up.
    board.set_input(4, Level::High);
    board.set_input(5, Level::High);
    let levels = |pin| {
        board
            .history(pin)
            .into_iter()
            .map(|(_, level)| level)
            .collect::<Vec<_>>()
    };
    for stop in ["safe", "estop"] {
        turn(&home, &model, write(4, "high"));
        turn(&home, &model, write(5, "low"));
        assert_eq!([board.level(4), board.level(5)], [Level::High, Level::Low]);
        assert_eq!(home.json("status")["low_pins"], json!(["uno:5"]));
        home.run(stop).exits(0);
        assert_eq!(
            [board.level(4), board.level(5)],
            [Level::Floating, Level::Floating]
        );
    }
    home.run("estop resume").exits(0);
    turn(&home, &model, write(4, "high"));
    turn(&home, &model, write(5, "low"));
    let killed = board.now();
    daemon.end(Signal::KILL);
    board.wait_for_pin_since(killed, 5, Level::High);
    assert!(!levels(4).contains(&Level::Low), "{:?}", levels(4));
}

#[test]
fn a_raw_write_refuses_reserved_missing_and_declared_pins() {
    let (board, model) = (uno(), Model::new([say("")]));
    let home = home_with(&board, &format!("{FULL}{}{WIRED}", model.section("custom")));
    let _daemon = home.daemon();
    let cases = [
        (write(1, "high"), "reserved for the serial link"),
        (write(99, "high"), "has no pin"),
        (write(-1, "high"), "has no pin"),
        (write("GPIO999", "high"), "has no pin"),
        (write("nano:3", "high"), "unknown peripheral"),
        (write(RELAY, "low"), "belongs to pump"),
        (write("UNO:d7", "low"), "belongs to pump"),
        (write(14, "high"), "belongs to soil"),
        (write(12, "maybe"), "use high or low"),
    ];
    for (answer, reason) in cases {
        turn(&home, &model, answer)["actions"][0]["reason"].has(reason);
    }
    turn(
        &home,
        &model,
        call(
            "gpio_write",
            json!({"pin": 12, "value": "high", "for": "5s"}),
        ),
    );
    turn(&home, &model, read(RELAY))["reply"].has("pump: off");
    assert!(!has_closed(&board, Duration::ZERO) && board.level(12) == Level::Floating);
}

#[test]
fn a_member_s_raw_write_waits_for_the_owner() {
    let model = Model::new([write(13, "high"), say("Done.")]);
    let node = Node::new(&model.section("custom"));
    let id = node.ask("1", "see to it")["pending"]["id"].text();
    node.heard.expect("event", &format!("pinward approve {id}"));
    node.ask("2", "yes")["reply"].has("only the owner");
    node.ask("3", &format!("/approve {id}"))["reply"].has("only the owner");
    turn(&node.home, &model, read(13))["reply"].has("Pin GPIO13: low");
    node.home.run(&format!("approve {id}")).exits(0);
    turn(&node.home, &model, read(13))["reply"].has("Pin GPIO13: high");
    node.home.run("safe").exits(0);
    turn(&node.home, &model, read(13))["reply"].has("Pin GPIO13: low");
}

#[test]
fn readonly_and_guests_write_no_pin() {
    for (keys, reason) in [
        ("role = 'guest'\n[autonomy]\nlevel = 'full'", "guest"),
        ("[autonomy]\nlevel = 'readonly'", "readonly"),
    ] {
        let model = Model::new([write(13, "high"), say("Done.")]);
        let node = Node::new(&format!("{keys}\n{}", model.section("custom")));
        node.ask("1", "see to it")["actions"][0]["reason"].has(reason);
    }
}

#[test]
fn with_no_daemon_a_raw_pin_is_held_until_a_signal() {
    let model = Model::new([write(5, "on"), say("Done.")]);
    let home = Home::simulated(&format!("{FULL}{}", model.section("custom")));
    let holder = home.start(&["agent", "-m", "see to it"]);
    holder.expect("holds the output");
    turn(&home, &model, read(5))["reply"].has("high");
    holder.end(Signal::INT).exits(0);
}

#[test]
fn discovery_needs_no_config_and_tells_a_model_the_same() {
    let listing = Home::with_config("[broken")
        .run("hardware discover")
        .exits(0)
        .out;
    let model = Model::new([say("")]);
    turn(
        &Home::new(&model.section("custom")),
        &model,
        call("usb_discover", "{}"),
    );
    assert_eq!(model.requests()[1].last().text().trim(), listing.trim());
}
