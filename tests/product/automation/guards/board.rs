//! On a simulated Uno, judged by the pin's own trace.

use std::time::Duration;

use simboard::{Board, Level};

use super::*;
use crate::devices::microcontroller::{RELAY, has_closed, home_with, uno};

/// The tank's probe is otherwise read once an hour.
const WIRED: &str = "[devices]
tank = { kind = 'sensor', pin = 'uno:A0', unit = '%', calibration = [[0, 0], [5, 100]], interval = '1h' }
[devices.pump]
kind = 'switch'
pin = 'uno:7'
active_low = true
on_start = 'on'
";

fn await_reading(home: &Home) {
    until("the board", || {
        home.value("pump") == "off" && home.value("tank").is_number()
    });
}

/// `guard` follows the pump's keys in the config.
fn the_pump_never_runs_dry(guard: &str) {
    let board = uno();
    let broker = Broker::new();
    let model = Model::scripted(|request| {
        if request.last()["role"] == "tool" {
            say("Done.")
        } else {
            set("pump", "on")
        }
    });
    board.set_analog(0, 2500);
    let home = home_with(
        &board,
        &format!(
            "{}{}{WIRED}{guard}",
            broker.section(),
            model.section("custom")
        ),
    );
    let (heard, daemon) = (broker.listen(), home.daemon());
    board.wait_for_pin(RELAY, Level::Low);
    board.set_analog(0, 150);
    let stopped = board.wait_for_pin(RELAY, Level::High);

    home.run("set pump on").exits(1).err.has("tank is 2.9");
    for text in ["pump on for 5 seconds", "do whatever the tomatoes need"] {
        home.ask(text)["reply"].has("✗ pump").lacks("✓");
    }
    heard.expect("status", "online");
    broker.publish("device/pump/set", json!({"id": "on", "value": "on"}));
    assert_eq!(heard.reply("on")["actions"][0]["ok"], false);
    add_schedule(&home, "every 1h", "pump on for 5s");
    home.run("cron run 1").exits(1);
    add_rule(&home, "when tank < 50 then pump on for 5s");
    home.ask("pin uno:7 low")["reply"].lacks("✓");

    daemon.end(Signal::KILL);
    home.run("set pump on --for 1s").exits(1);
    let _daemon = home.daemon();
    await_reading(&home);
    board.press_reset();
    home.await_status("hardware");
    await_reading(&home);
    assert!(!has_closed(&board, stopped));

    let unplugged = board.unplug();
    home.await_value("pump", Json::Null);
    let board: Board = unplugged.plug_in();
    board.set_analog(0, 150);
    await_reading(&home);
    board.run_for(Duration::from_millis(500));
    assert!(!has_closed(&board, Duration::ZERO));

    // All that while, it was only the tank that kept it off.
    board.set_analog(0, 2500);
    home.run("get tank").exits(0);
    board.wait_for_pin(RELAY, Level::Low);
}

#[test]
fn only_while_stops_the_pump_in_mid_run_and_nothing_starts_it() {
    the_pump_never_runs_dry("only_while = 'tank > 10'");
}

#[test]
fn so_does_a_rule() {
    the_pump_never_runs_dry(&format!("[rules]\ndry = '{DRY}'"));
}
