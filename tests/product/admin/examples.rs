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
fn unwired(name: &str, edit: impl Fn(String) -> String) -> (Process, Home) {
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

#[test]
fn the_irrigation_opens_a_zone_behind_its_master_valve_and_stops_for_rain() {
    let (board, master, lawn, meter, rain) = (uno(), 4, 5, 2, 3);
    board.set_input(rain, Level::Low);
    board.set_input(meter, Level::High);
    let home = example("irrigation", Some(&board));
    let _daemon = home.daemon();
    home.await_value("meter", 0);
    home.await_value("rain", "off");
    home.run("set lawn on").exits(1).err.has("master is on");
    home.run("routine run morning").exits(0);
    board.wait_for_pin(lawn, Level::Low);
    assert_eq!(board.level(master), Level::Low);
    board.pulse(
        meter,
        45,
        Duration::from_millis(5),
        Duration::from_millis(20),
    );
    home.await_value("meter_today", 0.1);
    board.set_input(rain, Level::High);
    board.wait_for_pin(master, Level::High);
    assert_eq!(board.level(lawn), Level::High);
}

#[test]
fn the_irrigation_can_be_tried_with_nothing_wired() {
    let (_daemon, home) = unwired("irrigation", without_rules("water"));
    home.run("routine run morning").exits(0);
    home.await_value("lawn", "on");
    home.run("sim meter 10").exits(0);
    home.await_value("meter_today", 10);
    home.run("routine advance morning").exits(0);
    home.await_value("beds", "on");
    home.run("sim rain on").exits(0);
    home.await_value("master", "off");
}

/// Takes out the rules with these names, which would act or not by the time at which the test runs.
fn without_rules(names: &'static str) -> impl Fn(String) -> String {
    move |config| {
        let is_named = |line: &str| {
            (names.split(' ')).any(|name| line.starts_with(&format!("{name} = \"when")))
        };
        let kept: Vec<&str> = config.lines().filter(|line| !is_named(line)).collect();
        kept.join("\n")
    }
}

#[test]
fn the_coop_s_door_stops_at_the_top_and_opens_again_for_a_hen() {
    example("coop", None);
    let (_daemon, home) = unwired("coop", without_rules("morning evening"));
    home.run("set up on").exits(1).err.has("hatch");
    home.run("set hatch open").exits(0);
    home.await_value("up", "on");
    home.run("sim bottom off").exits(0);
    home.run("sim top on").exits(0);
    home.await_value("hatch", 100);
    assert_eq!(home.value("up"), "off");
    home.run("set hatch close").exits(0);
    home.await_value("down", "on");
    home.run("sim top off").exits(0);
    home.run("sim beam on").exits(0);
    assert_eq!(home.value("down"), "off");
    home.await_value("up", "on");
    home.await_status("beam");
}

#[test]
fn the_fermenter_s_compressor_stops_with_its_probe_and_then_rests() {
    example("fermenter", None);
    let (_daemon, home) = unwired("fermenter", |config| config);
    home.run("set fermenter 35").exits(1).err.has("28");
    home.run("set stage ferment").exits(0);
    home.await_value("fermenter", 18);
    home.run("sim beer 22").exits(0);
    home.await_value("fridge", "on");
    home.run("sim beer unknown").exits(0);
    home.await_value("fridge", "off");
    home.run("sim beer 22").exits(0);
    home.run("get fermenter").out.has("min_off");
    assert_eq!(home.value("fridge"), "off");
    home.run("set stage crash").exits(0);
    until("the ramp", || {
        home.run("get fermenter").out.contains("on its way to 2 °C")
    });
}

#[test]
fn the_reef_doses_within_its_limit_and_comes_back_from_feed_mode() {
    example("reef", None);
    let (_daemon, home) = unwired("reef", without_rules("dose tide"));
    home.run("set wave 70").exits(0);
    home.run("set doser 0.5ml").exits(0);
    home.await_value("doser", "off");
    home.run("set doser 50ml")
        .exits(0)
        .out
        .has("cut from 50 ml by its max_per_day");
    home.run("sim button on").exits(0);
    home.await_value("return", "off");
    home.await_value("wave", 20);
    assert_eq!(home.value("doser"), "off");
    home.run("routine stop feed_mode").exits(0);
    home.await_value("return", "on");
    home.await_value("wave", 70);
    home.run("sim water 24").exits(0);
    home.await_value("heater", "on");
}
