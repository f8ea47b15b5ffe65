//! `only_while`, `expect` and `max_per_day`, and limits that a rename or a short gap must not get round.

use super::*;

#[test]
fn only_while_refuses_every_way_of_asking_and_shows_everywhere() {
    let (broker, model) = (Broker::new(), Model::new([set("pump", "on"), say("Done.")]));
    let sections =
        broker.section() + &model.section("custom") + &devices("only_while = 'tank > 10'", "");
    let (home, heard) = (Home::simulated(&sections), broker.listen());
    let _daemon = home.daemon();
    heard.expect("device/pump/guard", "only_while tank > 10");
    run_all(&home, &["set pump on --for 1h", "sim tank 10"]);
    assert_eq!(home.value("pump"), "off");
    heard.expect("event", "\"cause\":\"only_while\"")["text"].has("tank is 10%");
    heard.expect("device/pump/guard", "blocked");

    for line in ["set pump on", "set pump on --override"] {
        home.run(line)
            .exits(1)
            .err
            .has("only while tank > 10")
            .has("tank is 10%");
    }
    for text in ["pump on", "do whatever the tomatoes need"] {
        let reply = home.ask(text);
        assert_eq!(
            (&reply["actions"][0]["ok"], &reply["pending"]),
            (&json!(false), &Json::Null),
            "{reply}"
        );
    }
    broker.publish(
        "device/pump/set",
        json!({"id": "a", "value": "on", "override": true}),
    );
    heard.reply("a")["actions"][0]["reason"].has("only_while");
    add_schedule(&home, "every 1h", "pump on for 5s");
    home.run("cron run 1").exits(1).err.has("only_while");
    add_rule(&home, "when tank < 50 then pump on");
    until("the rule to wait", || {
        home.run("rule list")
            .out
            .contains("waiting: pump: it runs only while")
    });
    assert_eq!(heard.all("device/pump/state"), ["off", "on", "off"]);

    for line in ["get pump", "status", "why pump"] {
        home.run(line)
            .exits(0)
            .out
            .has("blocked: it runs only while tank > 10");
    }
    assert_eq!(home.json("why pump")["cause"], "only_while");
    assert_eq!(
        home.json("get pump")["pump"]["guards"],
        json!(["only_while tank > 10"])
    );
    home.run("sim tank 11").exits(0);
    home.await_value("pump", "on");
}

#[test]
fn a_guard_holds_with_no_daemon_and_goes_by_the_time_of_day() {
    let sections = devices("only_while = 'tank > 10 and between 06:00 and 20:00'", "");
    let home = Home::simulated(&format!(
        "timezone = 'UTC'\nscheduler.trust_clock = 'always'\n{sections}"
    ));
    let home = home.with_false_calendar("2027-03-01 21:00:00");
    home.run("set pump on --for 1ms")
        .exits(1)
        .err
        .has("only while");
    home.set_calendar("2027-03-02 07:00:00");
    run_all(&home, &["set pump on --for 1ms", "sim tank unknown"]);
    home.run("set pump on --for 1ms")
        .exits(1)
        .err
        .has("tank is unknown");
}

#[test]
fn a_command_with_no_daemon_waits_for_a_guard_s_delay() {
    let home = Home::simulated(&devices("only_while = 'tank > 10 for 1s'", ""));
    home.run("set pump on --for 1ms").exits(0);
}

#[test]
fn one_output_guards_another() {
    let home = Home::simulated(&devices(
        "only_while = 'valve is open'",
        "valve = { kind = 'switch', class = 'valve' }",
    ));
    let _daemon = home.daemon();
    home.run("set pump on").exits(1);
    run_all(&home, &["set valve open --for 2s", "set pump on"]);
    home.await_value("valve", "off");
    assert_eq!(home.value("pump"), "off");
}

#[test]
fn a_mistake_in_a_guard_is_refused_with_its_remedy() {
    let cases = [
        ("only_while = 'tnak > 10'", "did you mean \"tank\""),
        ("only_while = ''", "add a device"),
        ("only_while = 'tank > 10 tank < 90'", "\"and\" or \"or\""),
        ("only_while = 'pump is off'", "cannot guard itself"),
        ("only_while = 'lid opens'", "use a state"),
        ("only_while = 'tank > 10cm'", "give the number in that"),
        (
            "only_while = 'tank > 10'\nsafe = 'on'",
            "whose safe state is on",
        ),
        ("expect = 'tank < 40'", "within 10s"),
        ("expect = 'flow > 1 within 5s'", "unknown device \"flow\""),
        ("expect = 'lid rises by 1 within 5s'", "is no sensor"),
        (
            "expect = 'tank falls by 1 within 2m'\nmax_on = '1m'",
            "shorten it",
        ),
        ("max_per_day = 20", "has no unit"),
        ("max_per_day = '25h'", "limits nothing"),
    ];
    for (keys, remedy) in cases {
        let home = Home::simulated(&devices(keys, "lid.kind = 'input'"));
        home.run("get")
            .exits(2)
            .err
            .has("config.toml:8: devices.pump.")
            .has(remedy);
    }
}

#[test]
fn a_dry_pump_stays_off_through_a_restart_until_a_person_switches_it_on() {
    let home = Home::simulated(&devices(
        "expect = 'flow > 0.5 within 1s'",
        "flow = { kind = 'sensor', sim_value = 0 }",
    ));
    let daemon = home.daemon();
    add_rule(&home, "when tank > 10 then pump on");
    home.await_status("\"cause\":\"expect\"");
    until("the mark", || {
        std::fs::read_to_string(home.file("gate.json"))
            .unwrap()
            .contains("\"tripped\":true")
    });
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    until("the rule to wait", || {
        home.run("rule list").out.contains("(expect)")
    });
    assert_eq!(
        (
            home.value("pump"),
            &home.json("get pump")["pump"]["tripped"]
        ),
        (json!("off"), &json!(true))
    );
    run_all(&home, &["sim flow 2", "set pump on"]);
    assert_eq!(home.json("get pump")["pump"]["tripped"], Json::Null);
}

#[test]
fn the_daily_total_outlasts_restarts_and_a_rename() {
    let home = Home::simulated(&devices("max_per_day = '1s'\npin = 17", ""));
    home.run("set pump on --for 600ms").exits(0);
    home.run("set pump on --for 5s")
        .exits(0)
        .out
        .has("cut from 5s by its max_per_day limit");
    home.edit_config("devices.pump", "devices.well");
    let _daemon = home.daemon();
    home.run("set well on --override")
        .exits(1)
        .err
        .has("(max_per_day); try again in 23h5");
    assert_eq!(home.json("get well")["well"]["left_today_s"], 0);
}

#[test]
fn a_rest_belongs_to_the_pin() {
    let home = Home::simulated(&devices("min_off = '1h'\npin = 17", ""));
    home.run("set pump on --for 1ms").exits(0);
    home.edit_config("devices.pump", "devices.well");
    let _daemon = home.daemon();
    home.run("set well on").exits(1).err.has("min_off");
}

#[test]
fn a_rule_that_restarts_a_run_at_once_meets_max_on() {
    let home = Home::simulated(&devices("max_on = '2s'", ""));
    let _daemon = home.daemon();
    add_rule(
        &home,
        "when tank > 10 then pump on for 2s, at most once every 2s",
    );
    home.await_status("cut off after 2s (max_on)");
}

#[test]
fn a_schedule_waits_out_the_last_moment_of_the_zone_before() {
    let zones =
        "z1 = { kind = 'switch', not_with = ['z2'], dead_time = '200ms' }\nz2.kind = 'switch'";
    let home = Home::simulated(&devices("", zones));
    let _daemon = home.daemon();
    add_schedule(&home, "every 1h", "z2 on for 1h");
    run_all(&home, &["set z1 on --for 1900ms", "cron run 1"]);
    assert_eq!([home.value("z1"), home.value("z2")], ["off", "on"]);
    add_schedule(&home, "every 1h", "z1 on for 1s");
    home.run("cron run 2").exits(1).err.has("not_with");
}
