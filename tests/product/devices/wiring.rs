//! Boards, pins and watchdogs in the config. No test here touches this machine's own pins.

use std::os::unix::net::UnixDatagram;

use crate::support::*;

const PI: &str = "board = 'raspberry-pi-4'\nperipherals.uno = { board = 'arduino-uno', port = 'no-such-port' }\n[devices]\n";

#[test]
fn wiring_that_cannot_work_is_refused_with_its_line() {
    let cases = [
        ("a = { kind = 'switch' }", "pin: is missing"),
        ("a = { kind = 'switch', pin = 0 }", "reserved"),
        (
            "a = { kind = 'switch', pin = 40 }",
            "for position 40 on the header, write \"GPIO21\"",
        ),
        (
            "a = { kind = 'switch', pin = 'unno:7' }",
            "did you mean \"uno\"",
        ),
        ("a = { kind = 'level', pin = 'uno:7' }", "has no PWM"),
        (
            "a = { kind = 'level', pin = 'uno:5', frequency = 25000 }",
            "runs at 977 Hz",
        ),
        (
            "a = { kind = 'input', pin = 'uno:5', bias = 'pull-down' }",
            "no pull-down",
        ),
        (
            "a = { kind = 'switch', pin = 'uno:13', active_low = true }",
            "the bootloader drives pin 13",
        ),
        (
            "b = { kind = 'level', pin = 'uno:9' }\na = { kind = 'level', pin = 'uno:4', servo = true }",
            "clashes with b",
        ),
        (
            "b = { kind = 'level', pin = 'uno:9' }\na = { kind = 'level', pin = 'uno:10', frequency = 50 }",
            "shared with b",
        ),
        ("a = { kind = 'sensor', pin = 'uno:7' }", "has no ADC"),
        (
            "a = { kind = 'switch', pin = 17, class = 'valve' }",
            "must state it",
        ),
        (
            "a = { kind = 'switch', pin = 17, bias = 'pull-up' }",
            "does not apply",
        ),
        (
            "a = { kind = 'input', pin = 17, bias = 'pullup' }",
            "pull-up",
        ),
        (
            "a = { kind = 'level', pin = 18, servo_min = '1ms' }",
            "servo = true",
        ),
        (
            "a = { kind = 'level', pin = 18, servo = true, servo_max = '2s' }",
            "3ms",
        ),
        (
            "b.kind = 'switch'\nb.pin = 'uno:14'\na = { kind = 'sensor', pin = 'uno:a0' }",
            "already used by b",
        ),
        (
            "b = { kind = 'sensor', driver = 'sht3x', measure = 'humidity' }\na = { kind = 'switch', pin = 2 }",
            "I2C bus of b",
        ),
    ];
    for (devices, problem) in cases {
        let line = 3 + devices.lines().count();
        Home::with_config(format!("{PI}{devices}"))
            .run("hardware pins")
            .exits(2)
            .err
            .has(&format!("config.toml:{line}: "))
            .has(problem);
    }
    for (config, problem) in [
        ("board = 'rasberry-pi-4'", "did you mean \"raspberry-pi-4\""),
        ("board = 'arduino-uno'", "[peripherals.uno]"),
        ("peripherals.uno.board = 'arduino-uno'", "hardware discover"),
        (
            "serial.port = 'a'\nperipherals.uno = { board = 'arduino-uno', port = 'a' }",
            "already used by uno",
        ),
    ] {
        Home::with_config(config)
            .run("hardware pins")
            .exits(2)
            .err
            .has("config.toml:1: ")
            .has(problem);
    }
}

#[test]
fn a_bias_that_the_board_would_ignore_is_refused_until_an_outside_resistor_is_stated() {
    let esp32 = "board = 'sim'\nperipherals.esp = { board = 'esp32', port = 'no-such-port' }";
    let cases = [
        ("board = 'luckfox-pico'", "GPIO1_C7"),
        ("board = 'milk-v-duo'", "GP15"),
        ("board = 'beaglebone-black'", "P9_12"),
        (esp32, "esp:34"),
    ];
    let run = |board: &str, pin: &str, bias: &str| {
        let float = format!("devices.float = {{ kind = 'input', pin = '{pin}', bias = '{bias}' }}");
        Home::with_config(format!("{board}\n{float}")).run("hardware pins")
    };
    for (board, pin) in cases {
        run(board, pin, "pull-up")
            .exits(2)
            .err
            .has("to the logic supply")
            .has("bias = \"external\"");
        run(board, pin, "pull-down").exits(2).err.has("to ground");
        run(board, pin, "external").exits(0);
    }
    run(esp32, "esp:33", "pull-up").exits(0);
}

#[test]
fn the_headers_are_drawn_with_what_is_wired() {
    let home = Home::with_config(format!(
        "{PI}pump = {{ kind = 'switch', pin = 17 }}\nsoil = {{ kind = 'sensor', pin = 'uno:A0' }}"
    ));
    home.run("hardware pins")
        .exits(0)
        .out
        .has("[pump]  GPIO17 11 | 12 GPIO18")
        .has("uno: Arduino Uno, 5 V")
        .has("A0  [soil]");
    assert_eq!(
        home.json("hardware pins uno")[0]["wired"],
        json!({"A0": "soil"})
    );
}

#[test]
fn a_pin_that_cannot_be_had_stops_the_daemon_and_is_unknown_to_commands() {
    let home = Home::with_config(
        "board = 'linux'\ndevices.pump = { kind = 'switch', pin = 'no-such-chip/3' }",
    );
    home.run("daemon")
        .exits(1)
        .err
        .has("pump: ")
        .has("no-such-chip");
    assert_eq!(home.value("pump"), Json::Null);
    home.run("set pump on").exits(1).err.has("no-such-chip");
    home.run("estop")
        .exits(1)
        .err
        .has("NOT confirmed safe: pump");
}

#[test]
fn a_kernel_sensor_is_read_anew_and_is_unknown_when_it_fails() {
    let home = Home::empty();
    home.write(
        "config.toml",
        format!(
            "board = 'linux'\ndevices.tank = {{ kind = 'sensor', driver = 'hwmon', measure = 'temp1', path = {:?} }}",
            home.file("")
        ),
    );
    home.write("temp1_input", "21500\n");
    assert_eq!(home.json("get tank")["tank"]["value"], 21.5);
    let _daemon = home.daemon();
    std::fs::remove_file(home.file("temp1_input")).unwrap();
    home.await_value("tank", Json::Null);
    home.await_status("tank: unknown: ");
    home.write("temp1_input", "22000\n");
    home.await_value("tank", 22);
}

#[test]
fn systemd_hears_of_the_start_of_progress_and_of_the_end() {
    let home = Home::new("");
    let path = home.file("notify");
    let manager = UnixDatagram::bind(&path).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = |wanted: &str| {
        let mut buffer = [0; 64];
        while manager
            .recv(&mut buffer)
            .map(|length| &buffer[..length] != wanted.as_bytes())
            .unwrap()
        {}
    };
    let home = home
        .with_variable("NOTIFY_SOCKET", path.to_str().unwrap())
        .with_variable("WATCHDOG_USEC", "900000");
    let daemon = home.start(&["daemon"]);
    for message in ["READY=1", "WATCHDOG=1", "WATCHDOG=1"] {
        hear(message);
    }
    daemon.signal(Signal::TERM);
    hear("STOPPING=1");
    daemon.finish().exits(0);
}
