//! `history`, `why`, and alerts that wait for a channel.

use crate::devices::microcontroller::{WIRED, home_with, uno};
use crate::support::*;

fn simulate(home: &Home, device: &str, values: &[&str]) {
    for value in values {
        home.run(&format!("sim {device} {value}")).exits(0);
    }
}

#[track_caller]
fn await_cause(home: &Home, device: &str, cause: &str) -> Json {
    let why = || home.json(&format!("why {device}"));
    wait_for(
        || format!("{cause} in {}", why()),
        || Some(why()).filter(|why| why["cause"] == cause),
    )
}

fn rows(home: &Home, sql: &str) -> i64 {
    let connection = rusqlite::Connection::open(home.file("pinward.db")).unwrap();
    connection
        .query_row(&format!("SELECT count(*) FROM {sql}"), [], |row| row.get(0))
        .unwrap()
}

#[test]
fn readings_count_while_in_memory_and_after_a_clean_end() {
    let home = Home::new("");
    let daemon = home.daemon();
    simulate(&home, "air", &["-3.5", "unknown", "31", "12"]);
    let check = || {
        let history = home.json("history air 1h");
        assert_eq!(
            (&history["min"], &history["max"]),
            (&json!(-3.5), &json!(31))
        );
        assert_eq!(history["readings"].as_array().unwrap().len(), 4);
        home.run("history air")
            .exits(0)
            .out
            .has("30 ┤")
            .has("lowest -3.5 °C")
            .has("only ");
        home.run("history air --csv")
            .out
            .has("time,device,value,min,max,unit,until\n")
            .has(",\"air\",-3.5,-3.5,-3.5,\"°C\",");
    };
    check();
    assert_eq!(rows(&home, "readings"), 0);
    daemon.end(Signal::TERM).exits(0);
    check();
    home.run("history air yesterday..2020-01-01")
        .exits(1)
        .err
        .has("swap its ends");
    home.run("history ari")
        .exits(1)
        .err
        .has("did you mean \"air\"");
    home.run("why air").exits(1).err.has("pinward history air");
}

#[test]
fn why_names_each_kind_of_cause() {
    let home = Home::simulated(
        "[devices]\npump = { kind = 'switch', max_on = '50ms' }\nfan = { kind = 'level' }\n\
         lamp = { kind = 'switch', on_start = 'on' }",
    );
    let daemon = home.daemon();
    await_cause(&home, "fan", "start");
    await_cause(&home, "lamp", "on_start");
    home.run("set pump on").exits(0);
    await_cause(&home, "pump", "max_on")["reply"]
        .has("its max_on limit. Before that it went on")
        .has("terminal/default");
    home.ask_in("shed", "fan 40% for 1s");
    await_cause(&home, "fan", "timer")["by"].has("terminal/shed, in a chat");
    let answer = home.ask("why is the fan off?");
    assert_eq!(
        (&answer["via"], &answer["actions"]),
        (&json!("direct"), &json!([]))
    );
    answer["reply"]
        .has("· fan went 0%")
        .has("the end of the time set by terminal/shed");
    home.run("estop").exits(0);
    await_cause(&home, "lamp", "estop")["reply"]
        .has("from the terminal")
        .has("The emergency stop is on.");
    home.run("estop resume").exits(0);
    home.run("set fan 70").exits(0);
    daemon.end(Signal::TERM).exits(0);
    await_cause(&home, "fan", "shutdown");
    home.run("history fan --csv")
        .out
        .has(",\"fan\",70,order,\"terminal/default, with set\"");
    let _daemon = home.daemon();
    await_cause(&home, "pump", "max_on");
}

#[test]
fn why_outlives_a_kill() {
    let home = Home::new("");
    let daemon = home.daemon();
    home.run("set heater on").exits(0);
    until("the change to be written", || {
        rows(&home, "changes WHERE cause = 'order'") == 1
    });
    daemon.end(Signal::KILL);
    home.run("why heater")
        .exits(0)
        .out
        .has("went on")
        .has("No daemon is running");
    let _daemon = home.daemon();
    assert_eq!(
        await_cause(&home, "heater", "start")["before"]["by"],
        "terminal/default, with set"
    );
}

#[test]
fn a_users_text_is_no_formula() {
    let home =
        Home::simulated("[devices]\nair = { kind = 'sensor', unit = '=1+\"2\"', sim_value = -4 }");
    let _daemon = home.daemon();
    home.run("history air --csv")
        .exits(0)
        .out
        .has(",-4,\"'=1+\"\"2\"\"\",");
}

#[test]
fn a_model_is_given_last_nights_figures_and_the_reply_has_their_receipt() {
    let model = Model::new([
        call(
            "device_history",
            json!({"device": "air", "span": "last night"}),
        ),
        say("Frosty."),
    ]);
    let config = format!("timezone = 'UTC'\n{}", model.section("custom"));
    let home = Home::new(&config)
        .with_variable("TZ", "UTC")
        .with_false_calendar("@2027-03-02 03:00:00");
    // An earlier run of the daemon, in the night.
    let daemon = home.daemon();
    simulate(&home, "air", &["-2.5", "4"]);
    daemon.end(Signal::TERM).exits(0);
    home.set_calendar("@2027-03-02 12:00:00");
    let _daemon = home.daemon();
    simulate(&home, "air", &["-9"]);
    home.ask("were the seedlings in danger last night?")["reply"]
        .has("Frosty.")
        .has("· air")
        .has("lowest -2.5 °C (Tue 2027-03-02 03:0");
    model.requests()[1].last().has("lowest -2.5 °C");
}

#[test]
fn what_was_recorded_on_an_unset_clock_gets_its_date_when_the_clock_does() {
    let home = Home::new("").with_false_calendar("@1970-01-02 00:00:00");
    let daemon = home.daemon();
    simulate(&home, "air", &["-6", "5"]);
    home.run("set fan 30").exits(0);
    home.run("why fan").out.has("(clock not set)");
    home.run("history air today")
        .exits(1)
        .err
        .has("the clock is not set");
    daemon.end(Signal::TERM).exits(0);
    home.set_calendar("+0");
    let daemon = home.daemon();
    assert_eq!(home.json("history air 1h")["min"], -6);
    daemon.end(Signal::TERM).exits(0);
    assert_eq!(rows(&home, "readings WHERE since < 1767225600000"), 0);
}

#[test]
fn an_alert_waits_through_a_kill_for_the_broker_and_is_sent_once() {
    let (mut broker, file) = (Broker::stopped(), "mqtt-alerts.json");
    let home = Home::new(&broker.section());
    let daemon = home.daemon();
    home.run("estop").exits(0);
    until("the alert to be saved", || home.file(file).exists());
    daemon.end(Signal::KILL);
    broker.start("");
    let listener = broker.listen();
    let daemon = home.daemon();
    let alert = listener.expect("event", "Emergency stop");
    assert!(
        alert["age_s"].as_u64().unwrap() >= 1 && alert["time"].as_str().unwrap().ends_with('Z'),
        "{alert}"
    );
    until("its delivery", || !home.file(file).exists());
    daemon.end(Signal::TERM).exits(0);
    let _daemon = home.daemon();
    home.run("estop resume").exits(0);
    listener.expect("event", "lifted");
    assert_eq!(
        listener
            .all("event")
            .iter()
            .filter(|event| event.contains("Emergency stop"))
            .count(),
        1
    );
}

#[test]
fn a_board_that_is_unplugged_is_the_cause() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let _daemon = home.daemon();
    await_cause(&home, "lamp", "on_start");
    drop(board);
    let why = await_cause(&home, "lamp", "lost");
    assert_eq!(
        (&why["value"], &why["before"]["value"]),
        (&Json::Null, &json!("on"))
    );
    why["by"].has("uno");
}

#[test]
fn a_schedule_is_named_by_its_id() {
    let home = Home::new("");
    let _daemon = home.daemon();
    home.start(&["cron", "add", "* * * * * *", "fan 35%"])
        .finish()
        .exits(0);
    assert_eq!(await_cause(&home, "fan", "order")["by"], "schedule 1");
}

#[test]
fn a_device_on_mqtt_that_somebody_else_switches_is_not_put_down_to_us() {
    let broker = Broker::new();
    let plug = "[devices.plug]\nkind = 'switch'\nstate_topic = 'pinward/test/plug'\ncommand_topic = 'plug/set'\n";
    let (home, heard) = (Home::simulated(&(broker.section() + plug)), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    for (state, cause) in [("OFF", "start"), ("ON", "elsewhere")] {
        broker.publish("plug", state);
        await_cause(&home, "plug", cause);
    }
}
