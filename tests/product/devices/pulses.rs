//! A water meter on a simulated Arduino that runs the real firmware.

use std::time::Duration;

use simboard::{Board, Level, Model as Chip};

use super::microcontroller::{RELAY, home_with, uno};
use crate::support::*;

const OLD_FIRMWARE: &str = include_str!("../../fixtures/firmware/atmega328p-without-counters.hex");
const METER: u8 = 2;
const WIRED: &str = "
[devices]
meter = { kind = 'counter', pin = 'uno:2', bias = 'pull-up', active_low = true, per_unit = 100, unit = 'L' }
valve = { kind = 'switch', pin = 'uno:7', active_low = true, meter = 'meter', max_on = '1h' }
lamp = { kind = 'switch', pin = 'uno:8' }
door = { kind = 'input', pin = 'uno:3' }
soil = { kind = 'sensor', pin = 'uno:A0' }
";

/// Starts pulses at 1 kHz.
fn flow(board: &Board, pulses: u32) {
    board.set_input(METER, Level::High);
    board.pulse(
        METER,
        pulses,
        Duration::from_micros(500),
        Duration::from_millis(1),
    );
}

#[track_caller]
fn await_litres(home: &Home, device: &str, litres: f64) {
    wait_for(
        || format!("{device} to be {litres}, and not {}", home.value(device)),
        || (home.value(device).as_f64() == Some(litres)).then_some(()),
    );
}

#[test]
fn ten_thousand_pulses_are_counted_exactly_while_other_requests_go_on_and_outlive_a_restart() {
    let board = uno();
    board.attach_i2c(0x76, &[]);
    let home = home_with(&board, WIRED);
    let daemon = home.daemon();
    await_litres(&home, "meter", 0.0);

    flow(&board, 10_000);
    home.run("reload").exits(0);
    while board.pulses_left(METER) > 0 {
        for line in [
            "set lamp on",
            "get soil",
            "set lamp off",
            "hardware i2c-scan --peripheral uno",
        ] {
            home.run(line).exits(0);
        }
    }
    await_litres(&home, "meter", 100.0);

    daemon.end(Signal::TERM).exits(0);
    let _daemon = home.daemon();
    await_litres(&home, "meter", 100.0);
    flow(&board, 1);
    await_litres(&home, "meter", 100.01);
}

#[test]
fn a_run_by_quantity_ends_at_the_meters_last_pulse() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let _daemon = home.daemon();
    await_litres(&home, "meter", 0.0);
    flow(&board, 50);
    await_litres(&home, "meter", 0.5);

    home.run("set valve 2L").exits(0);
    flow(&board, 199);
    await_litres(&home, "meter", 2.49);
    assert_eq!(board.level(RELAY), Level::Low);
    flow(&board, 1);
    board.wait_for_pin(RELAY, Level::High);
    home.await_value("valve", "off");
    await_litres(&home, "meter", 2.5);
}

#[test]
fn with_firmware_that_cannot_count_only_the_counter_is_unknown_until_the_board_is_flashed() {
    let board = Board::running(Chip::Uno, OLD_FIRMWARE);
    let home = home_with(&board, WIRED);
    let daemon = home.daemon();
    daemon.expect("too old to count pulses; run `pinward flash uno`");
    assert_eq!(home.value("meter"), Json::Null);
    board.set_input(3, Level::High);
    home.await_value("door", "on");
    home.run("set valve 2L").exits(1).err.has("meter");
    home.run("set valve on --for 1m").exits(0);
    assert_eq!(board.level(RELAY), Level::Low);

    home.run("flash uno").exits(0);
    await_litres(&home, "meter", 0.0);
    flow(&board, 25);
    await_litres(&home, "meter", 0.25);
}

#[test]
fn a_pin_that_cannot_count_is_refused_with_its_line() {
    for (keys, problem) in [
        (
            "pin = 'mega:4'",
            "has no interrupt to count pulses with; use one of: 2, 3, 10 to 13",
        ),
        ("pin = 'mega:2', bias = 'pull-down'", "has no pull-down"),
    ] {
        let home = Home::simulated(&format!(
            "[peripherals.mega]\nboard = 'arduino-mega'\nport = 'absent'\n[devices]\nmeter = {{ kind = 'counter', {keys} }}"
        ));
        home.run("get meter")
            .exits(2)
            .err
            .has("config.toml:")
            .has(problem);
    }
}
