//! The commands, the daemon and the gate, with no model.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn with_no_config_the_built_in_greenhouse_runs_and_says_so() {
    let ran = Home::empty().run("get --json").exits(0);
    ran.err.has("built-in simulated greenhouse");
    assert_eq!(
        (&ran.json()["pump"]["value"], &ran.json()["soil"]["unit"]),
        (&json!("off"), &json!("%"))
    );
}

#[test]
fn set_get_and_sim_reach_the_daemon() {
    let home = Home::new("");
    let _daemon = home.daemon();
    home.run("set pump ON --for 5m")
        .exits(0)
        .out
        .has("✓ Water pump: on for 5m")
        .lacks("\x1b");
    home.run("set fan 40").exits(0);
    home.run("sim air -5").exits(0);
    home.run("sim soil unknown").exits(0);
    home.run("sim door on").exits(0);
    let all = home.json("get");
    let values = ["pump", "fan", "air", "soil", "door"].map(|device| all[device]["value"].clone());
    assert_eq!(json!(values), json!(["on", 40, -5, null, "on"]));
    assert!(
        all["pump"]["remaining_s"].is_number() && all["air"]["age_s"].is_number(),
        "{all}"
    );
    assert_eq!(home.json("get fan"), json!({"fan": {"value": 40}}));
}

#[test]
fn a_refusal_exits_1_and_bad_usage_exits_2() {
    let home = Home::new("");
    let _daemon = home.daemon();
    home.run("set pump on").exits(0);
    home.run("set heater on")
        .exits(1)
        .err
        .has("not while pump is on (not_with)");
    home.run("set pmup off").exits(1).err.has("did you mean");
    home.run("set fan 250").exits(1).err.has("0 to 100");
    home.run("set soil 3").exits(1).err.has("read, not set");
    home.run("sim pump on").exits(1).err.has("use `set`");
    home.run("set pump on --for 30").exits(2).err.has("unit");
    home.run("stauts").exits(2).err.has("status");
    assert_eq!(home.json("set heater on")["ok"], false);
    assert_eq!([home.value("pump"), home.value("heater")], ["on", "off"]);
}

#[test]
fn home_and_json_go_before_or_after_the_command() {
    let (home, other) = (Home::new(""), Home::empty());
    let folder = home.file("").display().to_string();
    for line in [
        format!("--home {folder} --json get bolt"),
        format!("get bolt --json --home {folder}"),
    ] {
        assert_eq!(
            other.run(&line).exits(0).json(),
            json!({"bolt": {"value": "off"}})
        );
    }
}

#[test]
fn one_daemon_holds_the_lock_and_its_socket_is_private() {
    let home = Home::new("");
    assert_eq!(home.run("status --json").exits(0).json()["daemon"], false);
    let daemon = home.daemon();
    assert_eq!(
        home.file("control.sock")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    home.run("set fan 10").exits(0);
    home.run("daemon").exits(1).err.has("already running");
    assert_eq!(home.value("fan"), 10);
    daemon.end(Signal::KILL);
    assert_eq!(home.run("status --json").exits(0).json()["daemon"], false);
    home.daemon()
        .end(Signal::TERM)
        .exits(0)
        .err
        .has("all outputs safe");
}

#[test]
fn with_no_daemon_a_command_holds_its_output_until_the_timer_or_a_signal() {
    let home = Home::new("");
    home.run("set pump on --for 100ms").exits(0);
    let holder = home.start(&["set", "fan", "30"]);
    holder.expect("holds the output");
    assert_eq!(home.value("fan"), 30);
    holder.end(Signal::INT).exits(0);
    assert_eq!(home.value("fan"), 0);

    let holder = home.start(&["set", "pump", "on"]);
    holder.expect("holds the output");
    home.run("estop").exits(0);
    holder.finish().exits(0);
}

#[test]
fn max_on_cuts_off_raises_an_alert_and_is_followed_by_a_rest() {
    let home = Home::simulated("[devices.pump]\nkind = 'switch'\nmax_on = '200ms'\nmin_off = '1h'");
    let _daemon = home.daemon();
    home.run("set pump on").exits(0);
    home.await_status("cut off after 200ms (max_on)");
    assert_eq!(home.value("pump"), "off");
    home.run("set pump on")
        .exits(1)
        .err
        .has("needs 1h (min_off)");
}

#[test]
fn a_crash_loop_does_not_reset_min_off() {
    let home = Home::simulated("[devices.pump]\nkind = 'switch'\nmin_off = '1h'\non_start = 'on'");
    let mut daemon = home.daemon();
    home.await_value("pump", "on");
    for _ in 0..3 {
        daemon.end(Signal::KILL);
        daemon = home.daemon();
        assert_eq!(home.value("pump"), "off");
        home.run("set pump on").exits(1).err.has("min_off");
    }
}

#[test]
fn a_step_of_the_calendar_moves_no_timer_and_no_rest() {
    let config =
        "[devices]\nlamp = { kind = 'switch' }\npump = { kind = 'switch', min_off = '1h' }";
    let home = Home::simulated(config).with_false_calendar("+0");
    let daemon = home.daemon();
    for line in ["set pump on", "set pump off", "set lamp on --for 1h"] {
        home.run(line).exits(0);
    }
    home.set_calendar("+3d");
    home.run("set pump on").exits(1).err.has("min_off");
    assert_eq!(home.value("lamp"), "on");
    home.run("set lamp on --for 500ms").exits(0);
    home.set_calendar("-2h");
    home.await_value("lamp", "off");
    daemon.end(Signal::KILL);
    home.set_calendar("+30d");
    home.run("set pump on").exits(1).err.has("min_off");
}

#[test]
fn the_emergency_stop_is_latched_across_restarts_until_it_is_resumed() {
    let home = Home::simulated(
        "[devices]\nlamp = { kind = 'switch', on_start = 'on' }\nfilter = { kind = 'switch', safe = 'on' }\n\
         siren = { kind = 'switch', estop = false }",
    );
    let daemon = home.daemon();
    home.run("set filter off").exits(0);
    home.run("set siren on").exits(0);
    home.run("estop").exits(0).out.has("Exempt: siren: on");
    assert_eq!(
        ["lamp", "filter", "siren"].map(|device| home.value(device)),
        ["off", "on", "on"]
    );
    daemon.end(Signal::KILL);
    assert_eq!(home.json("status")["estop"], true);
    let _daemon = home.daemon();
    assert_eq!(home.value("lamp"), "off");
    home.run("set lamp on").exits(1).err.has("emergency stop");
    home.run("set lamp off").exits(0);
    home.run("estop resume").exits(0);
    home.run("set lamp on").exits(0);
}

#[test]
fn an_unreadable_latch_counts_as_set() {
    let home = Home::new("");
    home.write("gate.json", "{\"stop");
    home.run("set fan 10").exits(1).err.has("emergency stop");
    home.run("estop resume").exits(0);
    home.run("set fan 10 --for 10ms").exits(0);
}

#[test]
fn estop_and_safe_work_with_a_broken_config() {
    let home = Home::new("");
    home.run("get").exits(0);
    home.write("config.toml", "[devices.pump");
    home.run("get").exits(2);
    home.run("safe").exits(0).out.has("heater");
    home.run("estop").exits(0).err.has("last good pin map");
    home.write("config.toml", format!("board = 'sim'\n{DEVICES}"));
    assert_eq!(home.json("status")["estop"], true);
}

#[test]
fn restore_brings_back_a_level_and_never_a_timed_run() {
    let home = Home::simulated(
        "[devices]\nfan = { kind = 'level', on_start = 'restore' }\npump = { kind = 'switch', on_start = 'restore' }",
    );
    let daemon = home.daemon();
    home.run("set fan 35").exits(0);
    home.run("set pump on --for 1h").exits(0);
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    assert_eq!(
        [home.value("fan"), home.value("pump")],
        [json!(35), json!("off")]
    );
}

#[test]
fn plain_commands_need_no_model() {
    let model = Model::new([say("a model's answer")]);
    let home = Home::new(&model.section("custom"));
    let _daemon = home.daemon();
    let reply = home.ask("pump on for 200s");
    assert_eq!(reply["via"], "direct");
    assert_eq!(
        reply["actions"],
        json!([{"device": "pump", "value": "on", "for_s": 200, "ok": true}])
    );
    assert_eq!(
        home.ask("fan 40%")["actions"],
        json!([{"device": "fan", "value": 40, "ok": true}])
    );
    home.ask("what's the soil moisture")["reply"].has("Soil moisture: 23%");
    let refused = home
        .start(&["--json", "agent", "-m", "heater on"])
        .finish()
        .exits(0)
        .json();
    refused["actions"][0]["reason"].has("not_with");
    assert!(model.requests().is_empty());

    for text in [
        "don't turn the fan off",
        "fan off in two hours",
        "fan off if it rains",
    ] {
        assert_eq!(home.ask(text)["via"], "custom", "{text}");
    }
    assert_eq!(home.value("fan"), 40);
}

#[test]
fn with_no_model_other_words_get_the_cause_and_what_does_work() {
    let ran = Home::new("")
        .start(&["agent", "-m", "how are my tomatoes?"])
        .finish()
        .exits(1);
    ran.out.has("[[providers]]").has("pump on for 20s");
}
