//! Rules that keep an output safe bind everyone, and rules mean what they meant when they were added.

use super::*;

#[test]
fn a_rule_refuses_until_a_person_overrides_it_knowingly() {
    let model = Model::new([
        call(
            "device_set",
            json!({"device": "pump", "value": "on", "override": true}),
        ),
        set("pump", "on"),
        say("Done."),
    ]);
    let broker = Broker::new();
    let home = Home::simulated(&(broker.section() + &model.section("custom") + &devices("", "")));
    let (heard, _daemon) = (broker.listen(), home.daemon());
    heard.expect("status", "online");
    add_rule(&home, DRY).out.has("This binds everyone");
    for tank in ["unknown", "3"] {
        home.run(&format!("sim tank {tank}")).exits(0);
        home.run("set pump on")
            .exits(1)
            .err
            .has(&format!("rule 1 ({DRY}), and tank is {tank}"))
            .has("--override");
    }
    broker.publish("device/pump/set", json!({"id": "plain", "value": "on"}));
    heard.reply("plain")["actions"][0]["reason"].has("rule 1");
    home.ask("do whatever the tomatoes need")["reply"]
        .has("✗ pump: it is kept off by rule 1")
        .lacks("✓");
    home.ask("pump on")["reply"]
        .has("✗ pump: it is kept off by rule 1")
        .has("? pump: on (this overrides rule 1");
    assert_eq!(heard.all("device/pump/state"), ["off"]);

    home.ask("yes")["reply"].has("✓ pump: on; this overrides rule 1");
    home.run("set pump off").exits(0);
    home.run("set pump on --override")
        .exits(0)
        .out
        .has("this overrides rule 1");
    home.run("set pump off").exits(0);
    broker.publish(
        "device/pump/set",
        json!({"id": "knowing", "value": "on", "for": 60, "override": true}),
    );
    assert_eq!(
        (
            &heard.reply("knowing")["actions"][0]["ok"],
            home.value("pump")
        ),
        (&json!(true), json!("on"))
    );
}

#[test]
fn a_yes_passes_only_the_rules_that_its_question_named() {
    let home = Home::simulated(&devices("", "lid = { kind = 'input', sim_value = 'off' }"));
    let _daemon = home.daemon();
    add_rule(&home, DRY);
    add_rule(&home, "when lid is on then pump off");
    home.run("sim tank 3").exits(0);
    home.ask("pump on")["reply"]
        .has("overrides rule 1")
        .lacks("rule 2");
    home.run("sim lid on").exits(0);
    home.ask("yes")["reply"].has("since the question, rule 2");
    assert_eq!(home.value("pump"), "off");
}

#[test]
fn a_rule_binds_with_no_daemon_and_an_overridable_one_yields() {
    let home = Home::simulated(&devices("", ""));
    add_rule(&home, DRY);
    let run = home.start(&["set", "pump", "on", "--for", "1h"]);
    run.expect("stays and holds");
    home.run("sim tank 3").exits(0);
    run.finish().exits(0);
    home.run("set pump on --for 1ms").exits(1).err.has("rule 1");
    home.run("get pump")
        .out
        .has("blocked: it is kept off by rule 1");
    home.run("rule remove 1").exits(0);
    add_rule(&home, &format!("{DRY}, overridable"))
        .out
        .lacks("binds");
    home.run("set pump on --for 1ms")
        .exits(0)
        .out
        .has("this overrides rule 2");
}

#[test]
fn a_rule_whose_device_is_renamed_holds_and_reload_says_so() {
    for (old, new, pump) in [
        ("tank = ", "barrel = ", "pump"),
        ("devices.pump", "devices.well", "well"),
    ] {
        let home = Home::simulated(&devices("pin = 17", ""));
        let daemon = home.daemon();
        add_rule(&home, DRY);
        home.run("set pump on").exits(0);
        home.edit_config(old, new);
        home.run("reload").exits(0).out.has(&format!(
            "rule 1 is not running, and holds {pump} in the safe state"
        ));
        assert_eq!(home.value(pump), "off");
        daemon.end(Signal::TERM);
        let _daemon = home.daemon();
        add_schedule(&home, "every 1h", &format!("{pump} on for 5s"));
        home.run("cron run 1")
            .exits(1)
            .err
            .has("rule 1 cannot be read: unknown device");
        run_all(&home, &["rule remove 1", "cron run 1"]);
    }
}

#[test]
fn a_stored_rule_binds_while_the_database_cannot_be_read() {
    let home = Home::simulated(&devices("", ""));
    let daemon = home.daemon();
    add_rule(&home, DRY);
    daemon.end(Signal::TERM);
    rusqlite::Connection::open(home.file("pinward.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 999")
        .unwrap();
    home.run("set pump on --for 1ms")
        .exits(1)
        .err
        .has("rule 1 cannot be read");
    home.run("set pump on --for 1ms --override").exits(0);
}

#[test]
fn a_rule_that_is_lost_with_a_damaged_database_binds_until_it_is_added_again() {
    let home = Home::simulated(&devices("", ""));
    add_rule(&home, DRY);
    home.run("set pump on --for 1ms").exits(0);
    home.write("pinward.db", [0x55; 8192]);
    let _daemon = home.daemon();
    add_rule(&home, "when tank > 90 then notify 'full'");
    home.run("set pump on")
        .exits(1)
        .err
        .has(DRY)
        .has("it was lost with a damaged database; add it again");
    add_rule(&home, DRY);
    run_all(
        &home,
        &["set pump on", "rule remove 2", "sim tank 3", "set pump on"],
    );
}

#[test]
fn no_rule_judges_a_value_in_the_wrong_unit_during_a_reload() {
    let home = Home::simulated(&devices(
        "",
        "air = { kind = 'sensor', unit = '°C', sim_value = 20 }\nlamp.kind = 'switch'",
    ));
    let _daemon = home.daemon();
    add_rule(&home, "when air > 30 then pump on for 20m");
    add_rule(&home, "when air < 10 then pump on for 20m");
    add_rule(&home, "when tank > 60 then lamp on");
    let units = ["unit = '°C', sim_value = 20", "unit = '°F', sim_value = 68"];
    for round in 0..6 {
        home.edit_config(units[round % 2], units[(round + 1) % 2]);
        home.run("reload").exits(0);
    }
    home.run("sim tank 70").exits(0);
    home.await_value("lamp", "on");
    assert_eq!(home.value("pump"), "off");
    home.run("status").out.lacks("unknown");
}

#[test]
fn a_rule_keeps_its_unit_when_its_sensor_gets_another() {
    let home = Home::simulated(&devices(
        "",
        "air = { kind = 'sensor', unit = '°C', sim_value = 20 }",
    ));
    add_rule(&home, "when air > 30 then pump on");
    home.edit_config("unit = '°C', sim_value = 20", "unit = '°F', sim_value = 68");
    let _daemon = home.daemon();
    home.run("rule list").out.has("numbers for air are in °C");
    home.json("rule list")[0]["read_back"].has("above 86 °F");
    until("the rule to be idle at 68 °F", || {
        home.run("rule list").out.contains("[watching]")
    });
    home.run("sim air 87").exits(0);
    home.await_value("pump", "on");
    home.edit_config("unit = '°F'", "unit = 'ppm'");
    home.run("reload")
        .out
        .has("it was written for air in °C, which is now in ppm");
    home.await_value("pump", "off");
}

#[test]
fn making_everything_safe_starts_no_further_zone() {
    let home = Home::simulated(&devices(
        "",
        "z3.kind = 'switch'\nz2.kind = 'switch'\nlid.kind = 'input'",
    ));
    let _daemon = home.daemon();
    add_rule(&home, "when z2 turns off then z3 on for 1h");
    add_rule(&home, "when tank > 60 then pump on");
    let ways = [
        &["agent", "-m", "everything off"][..],
        &["safe"],
        &["hold", "z2", "--for", "1s"],
        &["estop"],
    ];
    for way in ways {
        home.run("set z2 on").exits(0);
        home.start(way).finish().exits(0);
        // The rules handle changes in order, so once they have acted on this one, they have seen z2's too.
        run_all(&home, &["estop resume", "sim tank 70"]);
        home.await_value("pump", "on");
        home.run("sim tank 50").exits(0);
        assert_eq!(home.value("z3"), "off", "{way:?}");
    }
    run_all(&home, &["set z2 on", "set z2 off"]);
    home.await_value("z3", "on");
}

#[test]
fn a_sunrise_that_the_daemon_slept_through_is_reported_once() {
    let settings = "timezone = 'UTC'\nlocation = [0, 0]\nscheduler.trust_clock = 'always'\n";
    let home = Home::simulated(&format!("{settings}{}", devices("", "")))
        .with_false_calendar("2027-03-01 05:00:00");
    add_rule(&home, "when sunrise+30m then pump on for 1h");
    add_rule(&home, "when tank > 10 then notify 'running'");
    home.set_calendar("2027-03-01 09:00:00");
    let daemon = home.daemon();
    home.await_status("Rule 1 (when sunrise+30m then pump on for 1h) missed its time, ")
        .has("2027-03-01 06:40");
    assert_eq!(home.value("pump"), "off");
    daemon.end(Signal::TERM);
    home.set_calendar("2027-03-02 00:30:00");
    let _daemon = home.daemon();
    run_all(&home, &["sim tank 5", "sim tank 50"]);
    home.await_status("running").lacks("missed");
}

#[test]
fn what_a_missed_sunset_would_have_made_safe_is_made_safe_late() {
    let settings = "timezone = 'UTC'\nlocation = [0, 0]\nscheduler.trust_clock = 'always'\n";
    let home = Home::simulated(&format!("{settings}{}", devices("", "")))
        .with_false_calendar("2027-03-01 12:00:00");
    add_rule(&home, "when sunset then pump off");
    add_rule(&home, "when tank > 60 then notify 'full'");
    let _daemon = home.daemon();
    run_all(&home, &["set pump on", "sim tank 70"]);
    home.await_status("full");
    home.set_calendar("2027-03-01 20:00:00");
    home.run("sim tank 50").exits(0);
    home.await_status("made pump safe");
    assert_eq!(home.value("pump"), "off");
}
