//! `onboard`, by flags and on a terminal.

use std::os::unix::fs::PermissionsExt;

use simboard::{Board, Model as Chip};

use crate::admin::doctor::vendor;
use crate::support::*;

#[test]
fn with_no_terminal_it_writes_a_private_config_that_runs() {
    let home = Home::empty();
    assert_eq!(
        home.run("onboard --board sim --json").exits(0).json()["board"],
        "sim"
    );
    assert_eq!(
        std::fs::metadata(home.file("config.toml"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_eq!(home.value("soil"), 23);
    let bare = Home::empty();
    bare.run("onboard").exits(0);
    assert!(bare.json("status")["config"].is_string());
}

#[test]
fn a_config_is_replaced_only_when_asked_and_each_old_one_is_kept() {
    let home = Home::with_config("# mine");
    home.run("onboard --yes").exits(1).err.has("--force");
    home.run("onboard --force --board rasberry-pi-4")
        .exits(2)
        .err
        .has("did you mean");
    assert_eq!(home.config(), "# mine");
    home.run("onboard --force --node one")
        .exits(0)
        .out
        .has("config.toml.old-1");
    let first = home.config();
    home.run("onboard --force --node two").exits(0);
    let copy =
        |number| std::fs::read_to_string(home.file(&format!("config.toml.old-{number}"))).unwrap();
    assert_eq!([copy(1), copy(2)], ["# mine".into(), first]);
}

#[test]
fn any_text_reaches_the_server_as_it_was_given() {
    let home = Home::empty();
    let model = Model::new([say("Hello.")]);
    let odd = "a\"b\\c'\n[mqtt]\t\x7f\u{1}温 # d";
    let flags = [
        "--node",
        "say \"ü\" \\",
        "--provider",
        "custom",
        "--url",
        &model.url(),
        "--model",
        odd,
    ];
    let mut onboard =
        home.start(&[&["onboard", "--board", "sim", "--api-key", "-"], &flags[..]].concat());
    onboard.send("sk-\"x\\\n");
    onboard.finish().exits(0).out.lacks("sk-");
    assert_eq!(home.json("status")["node"], "say \"ü\" \\");
    home.ask("tell me a joke")["reply"].has("Hello.");
    let request = &model.requests()[0];
    assert_eq!(
        (
            request.body["model"].text(),
            &*request.headers["authorization"]
        ),
        (odd.into(), "Bearer sk-\"x\\")
    );
}

#[test]
fn bad_flags_write_nothing_and_a_refused_key_is_reported() {
    let (home, model) = (Home::empty(), vendor());
    for (flags, remedy) in [
        ("--provider antropic", "anthropic"),
        ("--api-key sk-1", "--provider"),
        ("--mqtt broker", "mqtt://"),
        ("--node a/b", "node"),
        ("--timezone Mars", "Europe/Berlin"),
        ("--serve smolm2", "smollm2-360m"),
        ("--peripheral uno", "BOARD=PORT"),
    ] {
        home.run(&format!("onboard {flags}"))
            .exits(2)
            .err
            .has(remedy);
        assert!(!home.file("config.toml").exists());
    }
    let line = format!(
        "onboard --force --provider openai --url {} --api-key sk-wrong",
        model.url()
    );
    home.run(&line)
        .exits(1)
        .out
        .has("refused the key")
        .lacks("sk-wrong");
    home.run(&format!("{line} --no-check")).exits(0);
}

#[test]
fn the_wizard_hides_the_key_asks_again_and_flashes() {
    let (home, terminal, model, broker) = (Home::empty(), Terminal::new(), vendor(), Broker::new());
    let board = Board::blank(Chip::Uno);
    let uno = format!("arduino-uno={}", board.port().display());
    let wizard = terminal.run(home.command(&[
        "onboard",
        "--url",
        &model.url(),
        "--provider",
        "openai",
        "--peripheral",
        &uno,
        "--serve",
        "none",
    ]));
    let address = broker.section().split('\'').nth(1).unwrap().to_string();
    for (times, question, answer) in [
        (1, "A name", "a/b"),
        (2, "A name", "shed"),
        (1, "Its kind", "sim"),
        (1, "Its model", ""),
        (1, "Its key", "sk-wrong"),
        (1, "Keep it", ""),
        (2, "Its model", ""),
        (2, "Its key", "sk-right"),
        (1, "An MQTT broker", &address),
        (1, "Its username", ""),
        (1, "firmware on uno?", "yes"),
    ] {
        terminal.expect_times(times, question);
        terminal.press(format!("{answer}\n"));
    }
    wizard.finish().exits(0);
    terminal
        .expect("pinward doctor")
        .has("refused the key")
        .has("takes the key")
        .has("lets us in")
        .lacks("sk-");
    let _daemon = home.daemon();
    let status = home.json("status");
    assert_eq!(
        (&status["node"], &status["peripherals"]["uno"]["connected"]),
        (&json!("shed"), &json!(true))
    );
    home.run("doctor").exits(0);
}

#[test]
fn ctrl_c_at_the_key_leaves_no_config_and_a_working_terminal() {
    let (home, terminal, model) = (Home::empty(), Terminal::new(), vendor());
    let line = format!(
        "onboard --node a --board sim --provider custom --model m --url {}",
        model.url()
    );
    let wizard = terminal.run(home.command(&line.split(' ').collect::<Vec<_>>()));
    terminal.expect("Its key");
    terminal.press("sk-\x03");
    wizard.finish().exits(1);
    assert!(terminal.is_cooked() && !home.file("config.toml").exists());
}

#[test]
fn a_port_that_is_no_device_gets_no_tick() {
    let home = Home::empty();
    home.write("plain", "");
    for (port, problem) in [("absent", "is missing"), ("plain", "is not a device")] {
        let line = format!(
            "onboard --force --board sim --peripheral arduino-uno={}",
            home.file(port).display()
        );
        home.run(&line).exits(0).out.has("! uno").has(problem);
        home.run("doctor").exits(1).out.has("✗ uno").has(problem);
    }
}
