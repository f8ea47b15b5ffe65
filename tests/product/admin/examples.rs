//! Each folder of `examples/` does what its README says.

use std::process::Command;
use std::time::Duration;

use simboard::{Board, Level};

use crate::devices::microcontroller::{has_closed, uno};
use crate::support::*;

const FLOAT: u8 = 2;

/// Checked as it stands for a Raspberry Pi, and then run with the Pi's own pins simulated.
fn example(name: &str, board: Option<&Board>) -> Home {
    let config = std::fs::read(format!(
        "{}/examples/{name}/config.toml",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    Home::with_config(&config)
        .with_variable("PINWARD_BOARD", "raspberry-pi-zero")
        .run("status")
        .exits(0);
    let home = Home::with_config(config).with_variable("PINWARD_BOARD", "sim");
    match board {
        Some(board) => home.with_variable(
            "PINWARD_PERIPHERALS__UNO__PORT",
            board.port().to_str().unwrap(),
        ),
        None => home,
    }
}

/// With nothing wired, by the `sed` script of its README. It must start with no warning and no problem.
fn unwired(name: &str, edit: fn(String) -> String) -> (Process, Home) {
    let folder = format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"));
    let readme = std::fs::read_to_string(format!("{folder}/README.md")).unwrap();
    let script = readme
        .lines()
        .find_map(|line| line.strip_prefix("sed '")?.split('\'').next())
        .unwrap();
    let config =
        Process::start(Command::new("sed").args([script, &format!("{folder}/config.toml")]))
            .finish()
            .out;
    let home = Home::with_config(edit(config)).with_variable("PINWARD_BOARD", "sim");
    let daemon = home.daemon();
    home.run("rule list").exits(0).out.lacks("Warning");
    home.run("get").exits(0).out.lacks("unknown");
    home.run("status")
        .exits(0)
        .out
        .lacks("problem")
        .lacks("earlier");
    (daemon, home)
}

#[test]
fn the_aquarium_s_heater_never_runs_dry_and_passes_its_rule_only_after_a_yes() {
    let (_daemon, home) = unwired("aquarium", |config| config);
    home.run("sim float off").exits(0);
    home.await_status("The water is low");
    home.ask("turn on the heater")["reply"]
        .has("✗ heater: it runs only while float is on")
        .lacks("confirmation");
    for line in ["sim float on", "sim water 29"] {
        home.run(line).exits(0);
    }
    home.ask("turn on the heater")["reply"]
        .has("? heater: on (this overrides rule hot (when water > 28");
    assert_eq!(home.value("heater"), "off");
    home.ask("yes")["reply"]
        .has("✓ heater: on; max_on ends it in 3h; this overrides rule hot (")
        .has(") for 1h");
    assert_eq!(home.value("heater"), "on");
    home.run("sim water 35").exits(0);
    assert_eq!(home.value("heater"), "off");
    home.run("why heater").out.has("water is 35 °C");
}

#[test]
fn the_aquarium_s_heater_stops_when_its_probe_has_fallen_out() {
    let (_daemon, home) = unwired("aquarium", |config| {
        config.replace("within 1h", "within 1s")
    });
    home.run("sim water 21").exits(0);
    home.await_status("has failed to bring about");
    assert_eq!(home.value("heater"), "off");
}

#[test]
fn the_greenhouse_tells_of_a_stuck_probe_and_refuses_a_dry_run() {
    let (_daemon, home) = unwired("greenhouse", |config| config.replace("for 4h", "for 1s"));
    home.run("sim soil 20").exits(0);
    home.await_status("check the probe");
    home.run("why pump").out.has("rule water");
    home.run("sim tank off").exits(0);
    home.await_status("The water tank is empty");
    home.ask("water the tomatoes")["reply"].has("✗ Water pump: it runs only while tank is on");
}

#[test]
fn the_greenhouse_waters_dry_soil_but_not_from_an_empty_tank() {
    let (board, pump) = (uno(), 7);
    board.set_analog(0, 2600);
    let home = example("greenhouse", Some(&board));
    let _daemon = home.daemon();
    home.await_value("tank", "off");
    until("the soil to be read", || {
        home.value("soil")
            .as_f64()
            .is_some_and(|moisture| moisture < 30.0)
    });
    home.run("sim air 30").exits(0);
    home.await_value("fan", 70);
    assert!(!has_closed(&board, Duration::ZERO));

    board.set_input(FLOAT, Level::Low);
    board.wait_for_pin(pump, Level::Low);
    board.set_input(FLOAT, Level::High);
    home.await_value("pump", "off");
    home.await_status("The water tank is empty");
}

#[test]
fn the_garage_door_moves_only_after_a_yes_and_only_if_it_must() {
    let home = example("garage", None);
    let _daemon = home.daemon();
    home.run("rule list").exits(0).out.lacks("Warning");
    home.run("sim contact off").exits(0);
    home.run("set door off").exits(0).out.has("already");
    home.ask("open the garage door")["reply"]
        .has("? Garage door: on (open) needs your confirmation");
    assert_eq!(home.ask("yes")["actions"][0]["ok"], true);
    home.run("sim contact on").exits(0);
    home.await_value("door", "on");
    until("the rest", || {
        home.run("set door press").exits(1).err.contains("min_off")
    });
    home.run("sim beam off").exits(0);
    home.run("set door close").exits(1).err.has("beam is off");
}

#[test]
fn the_aquarium_keeps_its_filter_and_drops_its_heater_when_something_fails() {
    let (board, heater, filter) = (uno(), 7, 8);
    board.set_input(FLOAT, Level::Low);
    let home = example("aquarium", Some(&board));
    let daemon = home.daemon();
    home.run("sim water 23").exits(0);
    board.wait_for_pin(heater, Level::Low);
    home.run("sim water unknown").exits(0);
    board.wait_for_pin(heater, Level::High);

    home.start(&["cron", "add", "0 11 * * *", "feeder press"])
        .finish()
        .exits(0)
        .out
        .lacks("prompt");
    home.run("set feeder press").exits(0);
    until("the rest", || {
        home.run("set feeder press")
            .exits(1)
            .err
            .contains("min_off")
    });
    home.run("set filter off --for 10m").exits(0);
    assert_eq!(board.level(filter), Level::Low);
    daemon.end(Signal::KILL);
    board.wait_for_pin(filter, Level::High);
}
