//! `doctor` and `providers`, on healthy and on broken set-ups.

use std::os::unix::fs::PermissionsExt;

use crate::devices::microcontroller::{WIRED, home_with, uno};
use crate::support::*;

/// A vendor that takes the key `sk-right`, and repeats any other.
pub fn vendor() -> Model {
    Model::scripted(|request| {
        match request
            .headers
            .get("authorization")
            .map_or("", String::as_str)
        {
            key if key == "Bearer sk-right" || request.path == "/models" => {
                Answer::Http(200, "", r#"{"data": []}"#.into())
            }
            key => fail(401, &format!("{key} is wrong")),
        }
    })
}

#[track_caller]
fn check(report: &Json, name: &str) -> Json {
    let found = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name);
    found
        .unwrap_or_else(|| panic!("no {name} in {report}"))
        .clone()
}

#[test]
fn a_healthy_home_passes_and_is_left_as_it_was() {
    let (model, broker) = (vendor(), Broker::new());
    let home = Home::new(&format!(
        "{}api_key = 'sk-right'\n{}",
        model.section("openai"),
        broker.section()
    ));
    home.run("memory store basil").exits(0);
    let files = || std::fs::read_dir(home.file("")).unwrap().count();
    let (before, report) = (files(), home.run("doctor --json").exits(0).json());
    for name in ["config", "clock", "database", "openai", "mqtt", "board"] {
        assert_eq!(check(&report, name)["status"], "ok", "{report}");
    }
    assert_eq!((files(), model.requests().len()), (before, 0));
    std::fs::set_permissions(home.file("config.toml"), PermissionsExt::from_mode(0o644)).unwrap();
    home.run("doctor")
        .exits(0)
        .out
        .has("chmod 600")
        .lacks("sk-right");
}

#[test]
fn each_fault_gets_its_remedy_and_no_secret_is_shown() {
    let model = vendor();
    let silent = Model::scripted(|_| Answer::Hang);
    let refusing = RefusingPort::new();
    let portal = Model::scripted(|_| Answer::Http(200, "", "<html>Log in".into()));
    let mut broker = Broker::stopped();
    broker.start("allow_anonymous false");
    let home = Home::new(&format!(
        "{}api_key = 'sk-wrong'\n{}{}{}{}api_key = 'sk-right'\nmodel = 'absent'\n\
         [mqtt]\nurl = 'mqtt://pi:hunter2@{}'\n[peripherals.uno]\nboard = 'arduino-uno'\nport = 'unplugged'\n",
        model.section("openrouter"),
        silent.section("anthropic"),
        refusing.section("llamacpp"),
        portal.section("custom"),
        model.section("ollama"),
        broker.guarded_address()
    ))
    .with_false_calendar("1970-01-02 00:00:00");
    home.write("pinward.db", "not a database at all".repeat(100));
    let report = home.run("doctor --json").exits(1).json();
    for (name, remedy) in [
        ("openrouter", "api_key"),
        ("anthropic", ""),
        ("llamacpp", "that it runs"),
        ("custom", "login page"),
        ("ollama", "ollama pull absent"),
        ("mqtt", "username and password"),
        ("uno", "hardware discover"),
        ("clock", "NTP"),
        ("database", ".recover"),
    ] {
        assert_eq!(check(&report, name)["status"], "fault", "{report}");
        check(&report, name)["remedy"].has(remedy);
    }
    report.lacks("sk-wrong").lacks("hunter2");
    assert_eq!(
        std::fs::metadata(home.file("pinward.db")).unwrap().len(),
        2100
    );
}

#[test]
fn a_bad_config_exits_2_and_the_rest_is_still_checked() {
    let broker = Broker::new();
    let home = Home::simulated(&format!(
        "{}[devices.pump]\nkind = 'swich'",
        broker.section()
    ));
    let report = home.run("doctor --json").exits(2).json();
    check(&report, "config")["detail"].has("config.toml:6");
    check(&report, "config")["remedy"].has("switch");
    assert_eq!(check(&report, "mqtt")["status"], "ok");
    Home::with_config("= =")
        .run("doctor")
        .exits(2)
        .out
        .has("✗ config")
        .has("✓ clock");
}

#[test]
fn a_running_daemon_is_asked_and_not_disturbed() {
    let (board, broker) = (uno(), Broker::new());
    let home = home_with(
        &board,
        &format!("{}client_id = 'fixed'\n{WIRED}", broker.section()),
    );
    check(&home.run("doctor --json").exits(0).json(), "uno")["detail"].has("only a daemon");
    let (heard, daemon) = (broker.listen(), home.daemon());
    heard.expect("status", "online");
    home.run("set pump on").exits(0);
    let report = home.run("doctor --json").exits(0).json();
    check(&report, "uno")["detail"].has("connected");

    // A daemon that cannot say how the broker is makes the doctor try for itself.
    daemon.signal(Signal::STOP);
    let report = home.run("doctor --json").exits(1).json();
    daemon.signal(Signal::CONT);
    check(&report, "daemon")["remedy"].has("restart");
    assert_eq!(check(&report, "mqtt")["status"], "ok");
    broker.log().lacks("already connected");
    assert_eq!(heard.all("status"), ["online"]);
}

#[test]
fn providers_lists_the_catalogue_with_the_health_of_the_configured() {
    let (model, refusing) = (vendor(), RefusingPort::new());
    let home = Home::new(&format!(
        "{}api_key = 'sk-right'\n{}",
        model.section("openai"),
        refusing.section("llamacpp")
    ));
    let list = home.run("providers --json").exits(0).json();
    let state = |index: usize| {
        json!([
            list[index]["name"],
            list[index]["configured"],
            list[index]["healthy"]
        ])
    };
    assert_eq!(state(0), json!(["openai", true, true]));
    assert_eq!(state(1), json!(["llamacpp", true, false]));
    assert_eq!(state(2), json!(["anthropic", false, null]));
    list.lacks("sk-right");
    home.run("providers")
        .exits(0)
        .out
        .has("✓ openai")
        .has("✗ llamacpp")
        .has("ANTHROPIC_API_KEY");
}

#[test]
fn an_edit_is_a_fault_until_it_is_reloaded_and_the_daemons_own_variables_are_none() {
    let mut home = Home::simulated("").with_variable("PINWARD_NODE", "served");
    let _daemon = home.daemon();
    home.variables.pop();
    home.run("doctor").exits(0);
    home.write("config.toml", "board = 'sim'\ntimezone = 'Europe/Berlin'\n");
    home.run("doctor")
        .exits(1)
        .out
        .has("differs")
        .has("pinward reload");
    home.run("reload").exits(0);
    home.run("doctor").exits(0);
}

#[test]
fn the_daemons_key_is_judged_and_not_the_shells() {
    let model = vendor();
    let home = Home::new(&model.section("openai")).with_variable("OPENAI_API_KEY", "sk-wrong");
    let _daemon = home.daemon();
    home.ask("tell me a joke");
    let home = home.with_variable("OPENAI_API_KEY", "sk-right");
    home.run("doctor")
        .exits(1)
        .out
        .has("in the daemon")
        .has("refused the key")
        .lacks("sk-");
    home.run("providers").out.has("✗ openai");
}
