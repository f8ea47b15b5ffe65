//! Holds: off stays off.

use super::*;

fn held_s(home: &Home) -> Option<f64> {
    home.json("get pump")["pump"]["held_s"].as_f64()
}

#[test]
fn off_for_a_time_bars_schedules_rules_and_on_start_through_a_crash() {
    let home = Home::simulated(&devices("on_start = 'on'\nname = 'Water pump'", ""));
    let daemon = home.daemon();
    home.run("set pump off").exits(0);
    home.ask("stop watering for 3 days")["reply"]
        .has("✓ Water pump: off for 3d, held against rules and schedules");
    daemon.end(Signal::KILL);
    home.run("status").out.has("pump: held for");
    let _daemon = home.daemon();
    add_schedule(&home, "every 1h", "pump on for 5s");
    home.run("cron run 1")
        .exits(1)
        .err
        .has("it is held for another")
        .has("pinward release pump");
    assert_eq!(
        (
            &home.json("cron history")[0]["outcome"],
            home.json("cron failed")
        ),
        (&json!("skipped"), json!([]))
    );
    add_rule(&home, "when tank > 10 then pump on");
    until("the rule to wait", || {
        home.run("rule list").out.contains("it is held")
    });
    for line in ["get pump", "status", "why pump"] {
        home.run(line).exits(0).out.has("held for ");
    }
    assert!(
        held_s(&home).is_some_and(|left| (259_000.0..=259_200.0).contains(&left))
            && home.value("pump") == "off"
    );
    home.run("release pump").exits(0).out.has("released");
    home.await_value("pump", "on");
    home.run("release pump").exits(0).out.has("was not held");
}

#[test]
fn a_person_s_on_ends_a_hold_and_a_model_has_to_ask() {
    let model = Model::new([
        set("pump", "on"),
        say("Done."),
        set("pump", "release"),
        say("Done."),
    ]);
    let home = Home::simulated(&(model.section("custom") + &devices("", "")));
    let _daemon = home.daemon();
    run_all(&home, &["set pump on", "hold pump --for 2h"]);
    assert_eq!(
        (home.value("pump"), &home.json("why pump")["cause"]),
        (json!("off"), &json!("hold"))
    );
    home.ask("do whatever the tomatoes need")["reply"].has("? pump: on (this ends its hold");
    home.ask("do what you think is best")["reply"]
        .has("? pump: an end to its hold needs your confirmation");
    assert!(held_s(&home).is_some());
    home.ask("pump on")["reply"].has("✓ pump: on; this ends its hold, which had ");
    assert_eq!((held_s(&home), home.value("pump")), (None, json!("on")));
    home.ask("hold the pump for 2 days")["reply"].has("✓ pump: off for 2d");
    home.ask("Release the pump.")["reply"].has("✓ pump: released");
    assert_eq!(held_s(&home), None);
}

#[test]
fn a_pause_goes_back_to_the_earlier_value_and_a_hold_does_not() {
    let home = Home::simulated(&devices("", "fan.kind = 'level'"));
    let _daemon = home.daemon();
    run_all(&home, &["set fan 40", "set pump on", "hold pump --for 1s"]);
    home.run("set fan off --for 2s")
        .exits(0)
        .out
        .has("then 40% again");
    home.await_value("fan", 40);
    assert_eq!((held_s(&home), home.value("pump")), (None, json!("off")));
}

#[test]
fn a_hold_needs_an_end_that_can_be_read() {
    let home = Home::simulated(&format!(
        "timezone = 'UTC'\nscheduler.trust_clock = 'always'\n{}",
        devices("", "")
    ));
    let home = home.with_false_calendar("2027-03-01 12:00:00");
    home.run("hold pump").exits(2).err.has("--for");
    home.run("hold pump --for 3")
        .exits(2)
        .err
        .has("has no unit");
    home.run("hold pump --until ripe")
        .exits(1)
        .err
        .has("pump was not held")
        .has("friday");
    home.run("hold tank --for 1h")
        .exits(1)
        .err
        .has("name an output");
    home.run("hold pmup --for 1h")
        .exits(1)
        .err
        .has("did you mean");
    assert_eq!(held_s(&home), None);
    home.run("hold pump --until friday")
        .exits(0)
        .out
        .has("off for 3d12h");
}

#[test]
fn a_hold_is_set_shown_and_released_over_mqtt() {
    let broker = Broker::new();
    let home = Home::simulated(&(broker.section() + &devices("", "")));
    let heard = broker.listen();
    let _daemon = home.daemon();
    heard.expect("device/pump/guard", "{}");
    broker.publish("device/pump/set", json!({"value": "hold", "for": "1h"}));
    let status = heard.expect("device/pump/guard", "held_until");
    assert!(
        status["held_s"].as_f64().is_some_and(|left| left > 3500.0),
        "{status}"
    );
    broker.publish("device/pump/set", "release");
    heard.nth(1, "device/pump/guard", "{}");
    assert_eq!(held_s(&home), None);
}
