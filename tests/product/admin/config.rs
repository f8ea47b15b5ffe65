//! The config as people write it, and as the docs show it.

use crate::support::*;

#[test]
fn a_mistake_gets_its_file_its_line_and_a_remedy() {
    let pump = "board = 'sim'\n[devices.pump]\nkind = 'switch'\n";
    let cases = [
        ("activ_low = true", 4, "did you mean \"active_low\""),
        ("max_on = 60", 4, "60s"),
        ("max_on = '60'", 4, "60s"),
        (
            "pin = 17\n[devices.fan]\nkind = 'level'\npin = 'GPIO17'",
            7,
            "already used by pump",
        ),
        (
            "not_with = ['heeter']\n[devices.heater]\nkind = 'switch'",
            4,
            "heater",
        ),
        ("safe = 'on'\nmax_on = '1m'", 5, "safe state is on"),
        ("[devices.fan]\nkind = 'levle'", 5, "did you mean \"level\""),
        (
            "[mqqt]\nurl = 'mqtt://127.0.0.1'",
            4,
            "did you mean \"mqtt\"",
        ),
        ("[mqtt]\nurl = '127.0.0.1'", 5, "mqtt://"),
        ("[[providers]]\nname = 'antropic'", 5, "anthropic"),
        ("[providers]\nname = 'openai'", 4, "[[providers]]"),
        ("[autonomy]\nlevel = 'ful'", 5, "full"),
        ("name = Water pump", 4, "quote"),
        ("name = “Water pump”", 4, "quote"),
        ("kind = 'level'", 4, "duplicate key"),
    ];
    for (mistake, line, remedy) in cases {
        let home = Home::with_config(format!("{pump}{mistake}\n"));
        for command in ["daemon", "get"] {
            home.run(command)
                .exits(2)
                .err
                .has(&format!("config.toml:{line}: "))
                .has(remedy);
        }
    }
    Home::with_config("timezone = 'Europe/Berln'")
        .run("get")
        .exits(2)
        .err
        .has("config.toml:1: timezone");
    Home::with_config(b"board = 'sim'\nnode = 'K\xfcche'")
        .run("get")
        .exits(2)
        .err
        .has("config.toml:2: ")
        .has("UTF-8");
}

#[test]
fn a_bom_crlf_and_accents_read_like_a_clean_file() {
    let clean = "board = 'sim'\n[devices.'lüfter']\nkind = 'level'\nname = 'Lüfter im Gewächshaus'\nmax_on = '5m'\n";
    for config in [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ] {
        let home = Home::with_config(config);
        let _daemon = home.daemon();
        assert_eq!(
            home.ask("LÜFTER 40% for 10m")["reply"],
            "✓ Lüfter im Gewächshaus: 40% for 5m (cut from 10m by its max_on limit)"
        );
    }
}

#[test]
fn the_environment_beats_the_file_and_is_checked_too() {
    let home = Home::new("")
        .with_variable("PINWARD_NODE", "coop")
        .with_variable("PINWARD_AUTONOMY__LEVEL", "readonly");
    assert_eq!(home.json("status")["node"], "coop");
    home.ask("pump on")["reply"].has("readonly");
    let home = Home::new("").with_variable("PINWARD_MQTT__ULR", "mqtt://127.0.0.1");
    home.run("get")
        .exits(2)
        .err
        .has("PINWARD_MQTT__ULR")
        .has("url");
}

#[test]
fn every_documented_config_loads() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let guides = ["README.md", "CONTRIBUTING.md"].map(|name| root.join(name));
    let pages = ["docs", "examples"]
        .into_iter()
        .flat_map(|folder| files_under(&root.join(folder)))
        .chain(guides);
    let mut examples = vec![std::fs::read_to_string(root.join("config.example.toml")).unwrap()];
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        let text = std::fs::read_to_string(page).unwrap();
        examples.extend(
            text.split("```toml\n")
                .skip(1)
                .map(|rest| rest.split("```").next().unwrap().to_string()),
        );
    }
    assert!(examples.len() > 1, "the docs have no examples");
    for mut example in examples {
        if example.contains("\"uno")
            && !example.contains("\n[peripherals.uno]")
            && !example.starts_with("[peripherals.uno]")
        {
            example += "[peripherals.uno]\nboard = 'arduino-uno'\nport = 'port'";
        }
        // A board's own file is read through a config that names it.
        let is_board = example.starts_with("title = ") || example.starts_with("like = ");
        let names_board = example.contains("board = \"sim\"");
        let naming = if example.contains("[microcontroller]") {
            "peripherals.own = { board = 'own.toml', port = 'port' }"
        } else {
            "board = 'own.toml'"
        };
        let mut home = Home::with_config(if is_board { naming } else { &example });
        home.write("own.toml", &example);
        if !is_board && !names_board {
            home = home.with_variable("PINWARD_BOARD", "raspberry-pi-4");
        }
        for name in ["ca.pem", "board.pem", "board.key"] {
            home.write(name, "");
        }
        // `status` reads the whole config, and connects to nothing that it names.
        let ran = home.run("status");
        assert_eq!(ran.code, 0, "{}\n{example}", ran.err);
    }
}

#[test]
fn a_tz_that_names_the_system_s_own_zone_is_taken_for_that() {
    for name in ["local", ":local"] {
        Home::new("")
            .with_variable("TZ", name)
            .run("status")
            .exits(0);
    }
}

#[test]
fn a_config_that_was_wiped_is_broken_and_the_pin_map_is_kept() {
    let home = Home::new("").with_variable("PINWARD_BOARD", "sim");
    home.run("get").exits(0);
    let map = std::fs::read(home.file("pins.json")).unwrap();
    for blank in ["", "\0\0\0\0", "\u{feff} \r\n\t"] {
        home.write("config.toml", blank);
        home.run("daemon")
            .exits(2)
            .err
            .has("config.toml: is empty, though it had devices");
        home.run("doctor").exits(2).out.has("is empty");
        home.run("safe").exits(0).out.has("pump");
        home.run("estop").exits(0);
        assert_eq!(std::fs::read(home.file("pins.json")).unwrap(), map);
    }
    home.write("config.toml", "# no devices\n");
    home.run("get").exits(0);
}

#[test]
fn an_empty_config_works_in_a_new_home_and_under_devices_from_variables() {
    let mut home = Home::with_config("").with_variable("PINWARD_BOARD", "sim");
    home.run("get").exits(0);
    home = home.with_variable("PINWARD_DEVICES__LAMP__KIND", "switch");
    assert_eq!([home.value("lamp"), home.value("lamp")], ["off", "off"]);
    home.variables.pop();
    home.run("status").exits(0);
}
