//! Devices on a simulated Arduino that runs the real firmware. Its times are simulated, so load cannot disturb them.

use std::time::Duration;

use simboard::{Board, Kind, Level, Model as Chip};

use crate::support::*;

pub const FIRMWARE: &str = include_str!("../../../firmware/atmega328p.hex");
const LEASE: Duration = Duration::from_secs(2);

pub const RELAY: u8 = 7;
pub const LAMP: u8 = 8;
pub const WIRED: &str = "
[devices]
pump = { kind = 'switch', pin = 'uno:7', active_low = true }
lamp = { kind = 'switch', pin = 'uno:D8', on_start = 'on' }
soil = { kind = 'sensor', pin = 'uno:A0', unit = '%', calibration = [[1, 100], [3, 0]] }
";

pub fn home_with(board: &Board, sections: &str) -> Home {
    Home::simulated(&format!(
        "[peripherals.uno]\nboard = 'arduino-uno'\nport = {:?}\n{sections}",
        board.port()
    ))
}

pub fn uno() -> Board {
    Board::running(Chip::Uno, FIRMWARE)
}

/// Whether the active-low relay has ever been energised since `since`.
pub fn has_closed(board: &Board, since: Duration) -> bool {
    board
        .history(RELAY)
        .iter()
        .any(|&(at, level)| at >= since && level == Level::Low)
}

#[test]
fn from_a_blank_uno_to_a_pin_and_a_calibrated_voltage_over_mqtt() {
    let (board, broker) = (Board::blank(Chip::Uno), Broker::new());
    let home = home_with(&board, &(broker.section() + WIRED));
    let heard = broker.listen();
    board.set_analog(0, 2500);
    home.run("flash uno")
        .exits(0)
        .out
        .has("written and verified");
    let daemon = home.daemon();
    heard.expect("status", "online");
    assert!(!has_closed(&board, Duration::ZERO));

    broker.publish("ask", json!({"id": "on", "text": "pump on for 1s"}));
    assert_eq!(heard.reply("on")["actions"][0]["ok"], true);
    let closed = board.wait_for_pin_since(Duration::ZERO, RELAY, Level::Low);
    let opened = board.wait_for_pin_since(closed, RELAY, Level::High);
    assert!(opened - closed < Duration::from_millis(1100));
    broker.publish("ask", json!({"id": "soil", "text": "what's the soil?"}));
    let soil = &heard.reply("soil")["readings"]["soil"];
    assert!(
        (soil["value"].as_f64().unwrap() - 25.0).abs() < 0.5 && soil["unit"] == "%",
        "{soil}"
    );

    daemon.end(Signal::TERM).exits(0);
    assert!(!has_closed(&board, opened));
    assert_eq!(board.level(LAMP), Level::Low);
}

#[test]
fn after_a_kill_the_firmware_makes_the_pin_safe_by_itself() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let daemon = home.daemon();
    home.run("set pump on --for 1h").exits(0);
    assert_eq!(board.level(RELAY), Level::Low);
    daemon.end(Signal::KILL);
    let killed = board.now();
    assert!(board.wait_for_pin(RELAY, Level::High) < killed + LEASE);
    assert_eq!(board.count(Kind::Closed), 1);
}

#[test]
fn after_a_freeze_only_on_start_brings_an_output_back() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let daemon = home.daemon();
    home.run("set pump on --for 1h").exits(0);
    board.wait_for_pin(LAMP, Level::High);
    daemon.signal(Signal::STOP);
    let frozen = board.now();
    let opened = board.wait_for_pin(RELAY, Level::High);
    assert!(opened < frozen + LEASE && board.wait_for_pin(LAMP, Level::Low) < frozen + LEASE);
    daemon.signal(Signal::CONT);
    board.wait_for_pin(LAMP, Level::High);
    home.await_value("pump", "off");
    assert!(!has_closed(&board, opened));
}

#[test]
fn an_unplugged_board_is_unknown_and_comes_back_under_another_number() {
    let board = uno();
    let devices = format!(
        "{WIRED}heater = {{ kind = 'switch', not_with = ['pump'] }}\nvalve = {{ kind = 'switch', pin = 'uno:9', min_off = '1h' }}"
    );
    let home = home_with(&board, &devices);
    let _daemon = home.daemon();
    home.run("set pump on").exits(0);
    let unplugged = board.unplug();
    for device in ["pump", "lamp", "soil"] {
        home.await_value(device, Json::Null);
    }
    home.await_status("does not exist")["alerts"].has("hardware");
    home.run("set pump on")
        .exits(1)
        .err
        .has("its state is unknown: uno: ");
    home.run("set heater on")
        .exits(1)
        .err
        .has("pump is in an unknown state");
    home.run("estop")
        .exits(1)
        .err
        .has("NOT confirmed safe: pump");
    home.run("estop resume").exits(0);

    // Take the port's old number, so that the board comes back under another.
    let _other = Terminal::new();
    let board = unplugged.plug_in();
    board.wait_for_pin(LAMP, Level::High);
    home.await_value("pump", "off");
    assert!(!has_closed(&board, Duration::ZERO));
    // It was off all along, so min_off does not hold it back.
    home.run("set valve on").exits(0);
    assert_eq!(
        home.json("status")["peripherals"],
        json!({"uno": {"connected": true}})
    );
}

#[test]
fn a_reset_ends_a_run_and_during_an_emergency_stop_starts_nothing() {
    let board = uno();
    let home = home_with(
        &board,
        &format!("{WIRED}valve = {{ kind = 'switch', pin = 'uno:9', min_off = '1h' }}"),
    );
    let daemon = home.daemon();
    home.run("set valve on").exits(0);
    board.press_reset();
    daemon.expect("uno is back");
    home.run("set valve on").exits(1).err.has("min_off");
    board.wait_for_pin(LAMP, Level::High);

    home.run("estop").exits(0).out.lacks("NOT confirmed");
    assert_eq!(board.level(LAMP), Level::Low);
    let stopped = board.now();
    board.press_reset();
    until("the second return", || {
        daemon.err().matches("uno is back").count() == 2
    });
    home.run("estop resume").exits(0);
    assert_eq!(home.value("lamp"), "off");
    assert!(
        board
            .history(LAMP)
            .iter()
            .all(|&(at, level)| at < stopped || level != Level::High)
    );
}

#[test]
fn inputs_pwm_a_servo_and_an_i2c_scan_reach_the_pins() {
    let (board, broker) = (uno(), Broker::new());
    let devices = "[devices]\ndoor = { kind = 'input', pin = 'uno:2', bias = 'pull-up', active_low = true }\n\
                   fan = { kind = 'level', pin = 'uno:5' }\n\
                   vent = { kind = 'level', pin = 'uno:4', servo = true, servo_min = '500us', servo_max = '2.5ms' }";
    let home = home_with(&board, &format!("{}{devices}", broker.section()));
    let heard = broker.listen();
    board.set_input(2, Level::High);
    board.attach_i2c(0x76, &[]);
    let _daemon = home.daemon();
    heard.expect("device/door/state", "off");
    board.set_input(2, Level::Low);
    heard.expect("device/door/state", "on");
    home.run("sim door off").exits(1).err.has("really wired");

    for (device, pin, micros) in [("fan", 5, 240..270), ("vent", 4, 970..1030)] {
        home.run(&format!("set {device} 25")).exits(0);
        // A single pulse is now and then off by some tens of microseconds, so the middle of five counts.
        let mut since = board.now() + Duration::from_millis(50);
        let mut widths = [(); 5].map(|()| {
            let rise = board.wait_for_pin_since(since, pin, Level::High);
            since = board.wait_for_pin_since(rise, pin, Level::Low);
            since - rise
        });
        widths.sort();
        let width = widths[2];
        assert!(micros.contains(&width.as_micros()), "{device}: {width:?}");
    }
    home.run("hardware i2c-scan --peripheral uno")
        .exits(0)
        .out
        .has("0x76")
        .has("bme280");
}

#[test]
fn a_sensor_on_the_i2c_bridge_is_unknown_until_it_answers() {
    let board = uno();
    let home = home_with(
        &board,
        "[devices.air]\nkind = 'sensor'\ndriver = 'bme280'\nperipheral = 'uno'\nmeasure = 'temperature'",
    );
    let _daemon = home.daemon();
    let air = &home.json("get air")["air"];
    assert_eq!(air["value"], Json::Null);
    air["reason"].has("0x76");

    // The calibration and the raw temperature of the chip's usual worked example, and its id.
    let mut registers = [0; 256];
    registers[0x88..0x8e].copy_from_slice(&[0x70, 0x6b, 0x43, 0x67, 0x18, 0xfc]);
    registers[0xfa..0xfd].copy_from_slice(&[0x7e, 0xed, 0x00]);
    registers[0xd0] = 0x60;
    board.attach_i2c(0x76, &registers);
    home.await_value("air", 25.08);
    assert_eq!(home.json("get air")["air"]["unit"], "°C");
}

#[test]
fn with_no_daemon_a_command_connects_and_a_missing_board_is_named() {
    let board = uno();
    let home = home_with(&board, WIRED);
    board.set_analog(0, 1000);
    assert!(home.value("soil").as_f64().unwrap() > 99.0);
    home.run("set pump on --for 200ms").exits(0);
    assert!(has_closed(&board, Duration::ZERO) && board.level(RELAY) == Level::High);
    assert!(
        board
            .history(LAMP)
            .iter()
            .all(|&(_, level)| level != Level::High)
    );
    drop(board);
    home.run("safe")
        .exits(1)
        .err
        .has("NOT confirmed safe")
        .has("plug the board in");
}

#[test]
fn an_interlock_holds_until_the_board_has_confirmed_off() {
    let (board, broker) = (uno(), Broker::new());
    let devices = format!(
        "{}{WIRED}heater = {{ kind = 'switch', not_with = ['pump'] }}",
        broker.section()
    );
    let (home, heard) = (home_with(&board, &devices), broker.listen());
    let _daemon = home.daemon();
    home.run("set pump on").exits(0);
    let _frozen = board.freeze();
    let off = home.start(&["set", "pump", "off"]);
    until("the pump to leave on", || {
        heard
            .all("device/pump/state")
            .iter()
            .rev()
            .skip(1)
            .any(|state| state == "on")
    });
    home.run("set heater on").exits(1).err.has("pump");
    off.finish().exits(1);
    assert_eq!(home.value("heater"), "off");
}

#[test]
fn a_change_that_was_not_confirmed_gets_no_tick_and_is_not_restored() {
    let board = uno();
    let devices = "[devices]\ndoor = { kind = 'pulse', pin = 'uno:9', duration = '200ms' }\n\
                   lamp = { kind = 'switch', pin = 'uno:8', on_start = 'restore' }";
    let home = home_with(&board, devices);
    let daemon = home.daemon();
    let frozen = board.freeze();
    let press = home.start(&["set", "door", "press"]);
    until("the pulse to begin", || {
        home.value("door") != "off" || daemon.err().contains("door")
    });
    until("the pulse to end", || home.value("door") != "on");
    drop(frozen);
    press.finish().exits(1);

    home.await_value("lamp", "off");
    let frozen = board.freeze();
    home.run("set lamp on").exits(1);
    drop(frozen);
    home.await_value("lamp", "off");
}
