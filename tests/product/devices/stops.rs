//! A stop says when it has not worked, and is heard by a daemon that is short of what it needs.

use std::process::Command;

use crate::support::*;

/// Sections for a plug on MQTT that never answers.
pub fn silent_plug(broker: &Broker) -> String {
    format!(
        "{}[devices]\nplug = {{ kind = 'switch', mqtt = 'tasmota:plug' }}\n",
        broker.section()
    )
}

fn limit_descriptors(home: &Home, to: impl FnOnce(&str) -> usize) {
    let pid = home.json("status")["pid"].text();
    let limit = format!("--nofile={}:", to(&pid));
    Process::start(Command::new("prlimit").args(["--pid", &pid, &limit]))
        .finish()
        .exits(0);
}

#[test]
fn every_way_of_stopping_fails_when_an_output_does_not_confirm() {
    let broker = Broker::new();
    let home = Home::simulated(&silent_plug(&broker));
    let _daemon = home.daemon();
    home.await_status("\"connected\":true");
    let ways = ["safe", "estop", "agent -m /estop", "fleet estop"];
    let started =
        ways.map(|way| home.start(&format!("--json {way}").split(' ').collect::<Vec<_>>()));
    let [safe, estop, in_words, fleet] = started.map(|command| command.finish().exits(1).json());
    for answer in [&safe, &estop, &in_words, &fleet[0]["reply"]] {
        assert_eq!(answer["ok"], false, "{answer}");
        answer["error"].has("NOT confirmed safe: plug");
    }
    assert_eq!(
        (&safe["unconfirmed"], &estop["unconfirmed"]),
        (&json!(["plug"]), &json!(["plug"]))
    );
    assert_eq!(home.json("status")["estop"], true);
}

#[test]
fn a_daemon_does_not_start_with_too_few_descriptors() {
    let broker = Broker::new();
    let mut home = Home::new(&broker.section());
    for limit in [10, 16, 20] {
        home.wrapper = vec!["prlimit".into(), format!("--nofile={limit}")];
        home.run("daemon")
            .exits(1)
            .err
            .has("could not take an emergency stop")
            .has("ulimit -n")
            .lacks("is running");
    }
}

#[test]
fn a_daemon_that_has_run_out_of_descriptors_hears_each_stop_and_saves_it() {
    let home = Home::new("");
    let mut daemon = home.daemon();
    home.run("set pump on").exits(0);
    // The spare descriptor is the last that the daemon opens as it starts, so every number up to it is in use.
    limit_descriptors(&home, |pid| {
        let path = |number| format!("/proc/{pid}/fd/{number}");
        let target = |number| {
            std::fs::read_link(path(number))
                .map(|it| it.display().to_string())
                .unwrap_or_default()
        };
        (0..200)
            .rfind(|number| target(*number).contains("eventfd"))
            .unwrap()
            + 1
    });
    for _ in 0..3 {
        home.run("agent -m hello")
            .exits(1)
            .out
            .has("run out of file descriptors");
        assert_eq!(home.run("--json estop").exits(0).json()["saved"], true);
        assert_eq!(
            (home.value("pump"), daemon.is_running()),
            (json!("off"), true)
        );
    }
}

#[test]
fn a_daemon_that_can_take_no_connection_ends_and_the_stop_is_carried_out() {
    let home = Home::new("");
    let daemon = home.daemon();
    home.run("set pump on").exits(0);
    limit_descriptors(&home, |_| 3);
    home.run("estop").exits(0);
    daemon
        .finish()
        .exits(1)
        .err
        .has("no emergency stop could be taken any more");
    assert_eq!(
        (&home.json("status")["estop"], home.value("pump")),
        (&json!(true), json!("off"))
    );
}

#[test]
fn a_daemon_that_can_start_no_thread_hears_stops_and_refuses_the_rest() {
    let (_daemon, home) = Home::new("").daemon_with_few_threads();
    for stop in ["set pump off", "safe", "estop", "agent -m /estop"] {
        home.run("estop resume").exits(0);
        home.run("set pump on").exits(0);
        home.write("no-threads", "");
        home.run("set fan 40")
            .exits(1)
            .err
            .has("cannot start a thread");
        home.run(stop).exits(0);
        std::fs::remove_file(home.file("no-threads")).unwrap();
        assert_eq!(home.value("pump"), "off", "{stop}");
    }
}

#[test]
fn a_kernel_without_epoll_is_named() {
    Home::new("")
        .on_a_kernel_without("epoll")
        .run("daemon")
        .exits(1)
        .err
        .has("CONFIG_EPOLL");
}
