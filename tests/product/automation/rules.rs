//! Rules, from the command line, the config and a chat, to the pins.

use std::time::Duration;

use simboard::Level;

use crate::devices::microcontroller::{RELAY, WIRED, has_closed, home_with, uno};
use crate::support::*;

const WATER: &str = "when soil < 30 then pump on for 20s";

#[track_caller]
fn add(home: &Home, text: &str) -> RunResult {
    home.start(&["rule", "add", text]).finish()
}

#[test]
fn with_broker_and_models_down_a_voltage_fires_a_rule_that_outlives_a_kill() {
    let (board, broker, model) = (uno(), Broker::stopped(), RefusingPort::new());
    let wired = WIRED.replace("unit = '%'", "unit = '%', interval = '200ms'");
    let home = home_with(
        &board,
        &(broker.section() + &model.section("custom") + &wired),
    );
    board.set_analog(0, 1500);
    let daemon = home.daemon();
    add(&home, "when soil < 30 then pump on for 1s").exits(0);
    until("the rule to watch", || {
        home.json("rule list")[0]["state"] == "watching"
    });
    assert!(!has_closed(&board, Duration::ZERO));
    board.set_analog(0, 2800);
    let closed = board.wait_for_pin_since(Duration::ZERO, RELAY, Level::Low);
    let opened = board.wait_for_pin_since(closed, RELAY, Level::High);
    daemon.end(Signal::KILL);

    let _daemon = home.daemon();
    until("the pause to be remembered", || {
        home.run("rule list").out.contains("again in")
    });
    board.set_analog(0, 1500);
    until("the rule to watch", || {
        home.json("rule list")[0]["state"] == "watching"
    });
    assert!(!has_closed(&board, opened));
    board.set_analog(0, 2800);
    board.wait_for_pin_since(opened, RELAY, Level::Low);
}

#[test]
fn rules_are_edited_with_no_daemon_and_followed_by_the_next() {
    let home = Home::new("");
    assert_eq!(home.json("rule list"), json!([]));
    add(&home, "when siol < 30 then pump on")
        .exits(1)
        .err
        .has("did you mean \"soil\"?")
        .has("       ^^^^");
    add(&home, "when soil moisture < 30 then water pump on")
        .exits(0)
        .out
        .has("Rule 1 added")
        .has("none is running");
    add(&home, "when soil < 30 then pump on")
        .exits(1)
        .err
        .has("rule 1 says the same");
    let interlock = add(&home, "when door is on then pump off").exits(0);
    assert!(!interlock.out.contains("Warning"), "{}", interlock.out);
    add(&home, "when soil < 10 then pump off")
        .exits(0)
        .out
        .has("conflicts with rule 1");
    let _daemon = home.daemon();
    home.await_value("pump", "on");
    home.run("why pump")
        .out
        .has("rule 1: when soil < 30 then pump on");
    home.run("estop").exits(0);
    home.run("estop resume").exits(0);
    home.await_value("pump", "on");
    home.run("rule remove 1").exits(0);
    home.await_value("pump", "off");
    home.run("rule remove 1")
        .exits(1)
        .err
        .has("there is no rule");
}

#[test]
fn a_rule_tells_publishes_and_asks_and_a_dead_sensor_alerts() {
    let (broker, model) = (Broker::new(), Model::new([say("Open the vent.")]));
    let rule = "[rules]\nhot = 'when air > 30 then fan 60 and notify \"air at {air}\" and publish pinward/test/Heat \"{air}\" and ask \"what now?\"'\n";
    let home = Home::new(&(broker.section() + &model.section("custom") + rule));
    let heard = broker.listen();
    let _daemon = home.daemon();
    heard.expect("status", "online");
    home.run("sim air 33.5").exits(0);
    heard.expect("Heat", "33.5");
    for text in ["fan: 60% (rule hot)", "air at 33.5", "Open the vent."] {
        heard.expect("event", text);
    }
    home.run("sim air unknown").exits(0);
    assert_eq!(heard.expect("event", "air is unknown")["cause"], "stale");
    home.await_value("fan", 0);
    home.run("rule remove hot")
        .exits(1)
        .err
        .has("in the config");
}

#[test]
fn a_reload_that_drops_a_sensor_stops_its_rule_until_it_is_back() {
    let home = Home::new("");
    let _daemon = home.daemon();
    let config = home.config();
    add(&home, "when air < 19 until 21 then heater on").exits(0);
    home.await_value("heater", "on");
    home.write("config.toml", config.replace("air = ", "loft = "));
    home.run("reload").exits(0);
    home.await_value("heater", "off");
    home.await_status("rule 1 is not running");
    home.write(
        "config.toml",
        format!("{config}[rules]\nbad = 'when night then fan on'"),
    );
    home.run("reload")
        .exits(2)
        .err
        .has("rules.bad")
        .has("location");
    home.write("config.toml", config);
    home.run("reload").exits(0);
    home.await_value("heater", "on");
}

#[test]
fn a_models_rule_is_read_back_and_starts_on_a_yes() {
    let add = |text: &str| call("rule_add", json!({"text": text}));
    let model = Model::new([add("when dirt < 30 then pump on"), add(WATER), say("Done!")]);
    let home = Home::new(&(model.section("custom") + NO_DIRECT));
    let _daemon = home.daemon();
    home.ask("keep the bed moist")["reply"]
        .has("When Soil moisture is below 30%")
        .has("needs your confirmation");
    assert_eq!(home.json("rule list"), json!([]));
    home.ask("yes")["reply"].has("Rule 1 added");
    home.await_value("pump", "on");
    model.then([call("rule_remove", json!({"id": 1})), say("Gone.")]);
    home.ask("stop doing that")["reply"].has("Removing rule 1");
    home.ask("yes")["reply"].has("Rule 1 removed");
}

#[test]
fn readonly_lets_a_model_add_no_rule_that_switches() {
    let model = Model::new([call("rule_add", json!({"text": WATER})), say("Done!")]);
    let home = Home::new(&(model.section("custom") + "[autonomy]\nlevel = 'readonly'\n"));
    home.ask("keep the bed moist")["reply"]
        .has("No rule was changed")
        .has("readonly");
    add(&home, WATER).exits(0);
}

#[test]
fn rules_go_on_while_the_database_is_locked() {
    let home = Home::new("");
    let _daemon = home.daemon();
    add(&home, "when air > 30 then fan on for 1h").exits(0);
    let _lock = home.lock_database();
    add(&home, WATER).exits(1).err.has("locked");
    home.run("sim air 35").exits(0);
    home.await_value("fan", 100);
}

#[test]
fn a_rule_is_tried_on_the_history_and_switches_nothing() {
    let home = Home::new("");
    let test = || {
        home.start(&["rule", "test", "when air > 30 then fan 70"])
            .finish()
    };
    test().exits(1).err.has("no history");
    let _daemon = home.daemon();
    home.run("sim air 35").exits(0);
    until("the replay to fire", || {
        test().exits(0).out.contains("fan: 70%")
    });
    assert_eq!(home.value("fan"), 0);
}

#[test]
fn a_replay_counts_all_that_a_busy_rule_does_and_lists_the_start_of_it() {
    let rule = "when between 00:00 and 24:00 then notify 'hello' at most once a minute";
    let replay = Home::new("")
        .start(&["rule", "test", "--json", "--since", "2d", rule])
        .finish()
        .exits(0)
        .json();
    assert_eq!(
        (
            replay["count"].as_u64(),
            replay["events"].as_array().map(Vec::len)
        ),
        (Some(2881), Some(2000))
    );
}

#[test]
fn plain_words_become_a_rule_with_no_model() {
    let home = Home::simulated(&format!(
        "{DEVICES}tank = {{ kind = 'input', sim_value = 'on' }}"
    ));
    let table = [
        (
            "water for 20 seconds when the soil is under 30, at most once an hour, never when the tank is low",
            "switch Water pump on for 20s. Never while tank is off. At most once every 1h",
        ),
        (
            "If the air rises above 30 degrees, turn the fan on",
            "keep fan at 100%",
        ),
        (
            "turn off the heater when the door opens",
            "When door turns on: switch heater off",
        ),
        (WATER, "Again every 10m20s"),
        (
            "fan on when the air is above 30 on Mondays",
            "and it is Monday: keep fan",
        ),
    ];
    for (number, (sentence, read_back)) in (1..).zip(table) {
        home.ask(sentence)["reply"]
            .has(read_back)
            .has("needs your confirmation");
        home.ask("yes")["reply"].has(&format!("Rule {number} added"));
    }
    for sentence in [
        "don't turn the fan on when the air is above 30",
        "fan on when the air is above 30 on holidays",
    ] {
        assert_eq!(home.ask(sentence)["pending"], Json::Null, "{sentence}");
    }
}

#[test]
fn a_safe_state_that_a_rule_keeps_bars_a_schedule_but_no_override() {
    let home = Home::new("");
    let _daemon = home.daemon();
    add(&home, "when soil < 30 then pump off").exits(0);
    until("the rule to hold", || {
        home.json("rule list")[0]["state"] == "active"
    });
    crate::automation::schedules::add(&home, "in 1s", "pump on for 20s");
    crate::automation::schedules::await_run(&home, 1, "failed")
        .has("rule 1 (when soil < 30 then pump off)");
    home.await_value("pump", "off");
    home.run("set pump on --for 1s --override").exits(0);
    home.run("sim soil 50").exits(0);
    until("the rule to let go", || {
        home.json("rule list")[0]["state"] == "watching"
    });
    home.run("cron run 1").exits(0);
}

#[test]
fn a_models_invalid_rule_leaves_a_receipt_and_a_valid_one_a_whole_request() {
    let add = |text: &str| call("rule_add", json!({"text": text}));
    let model = Model::new([
        add("when dirt < 30 then pump on"),
        say("Done"),
        add(WATER),
        say("Done"),
    ]);
    let home = Home::new(&(model.section("custom") + NO_DIRECT));
    home.ask("keep the bed moist")["reply"]
        .has("✗ No rule was added: ")
        .has("dirt");
    let answer = home.ask("try again");
    answer["reply"].has("holds. This rule needs your confirmation");
    assert!(
        answer["pending"]["text"]
            .as_str()
            .unwrap()
            .ends_with("while it still holds"),
        "{answer}"
    );
}

#[test]
fn a_turn_that_a_rule_began_cannot_remove_a_schedule() {
    let model = Model::new([
        call("cron_manage", json!({"action": "remove", "id": 1})),
        say("Tidied."),
    ]);
    let home = Home::new(
        &(model.section("custom") + "[rules]\nhot = 'when air > 30 then ask \"what now?\"'\n"),
    );
    let daemon = home.daemon();
    home.start(&["cron", "add", "every 10h", "fan off"])
        .finish()
        .exits(0);
    home.run("sim air 35").exits(0);
    daemon.expect("Tidied.");
    model.requests()[1].last().has("may not change schedules");
    home.run("cron list").out.has("fan off");
}

#[test]
fn a_receipt_names_the_rule_that_it_overrides_and_for_how_long() {
    let home = Home::new(
        "[rules]\nvent = 'when air > 10 then fan 40'\nshut = 'when door is off then pump off'\n",
    );
    let _daemon = home.daemon();
    home.await_value("fan", 40);
    home.run("set fan 40").exits(0).out.lacks("overrides");
    home.run("set fan 0")
        .exits(0)
        .out
        .has("fan: 0%; this overrides rule vent (when air > 10 then fan 40) for 1h");
    home.run("set fan 90 --for 3h")
        .exits(0)
        .out
        .has("overrides rule vent")
        .has(") for 3h");
    home.run("set pump on --override")
        .exits(0)
        .out
        .has("overrides rule shut")
        .has(") for 10m");
    home.run("set pump off").exits(0).out.lacks("overrides");
    home.run("set heater on").exits(0).out.lacks("overrides");
}
