//! Questions that Pinward answers by itself: the past, why not, whether all is well, and what there is.

use crate::support::*;

const GARDEN: &str = "[devices]
pump = { kind = 'switch', name = 'Water pump', min_off = '1h' }
heater = { kind = 'switch', name = 'Heater' }
doser = { kind = 'switch', name = 'Doser', flow = '1 ml/min' }
mister = { kind = 'switch', name = 'Mister', only_while = 'tank > 5' }
air = { kind = 'sensor', name = 'Air temperature', class = 'temperature', unit = '°C', sim_value = 15 }
tank = { kind = 'sensor', name = 'Tank', unit = '%', sim_value = 80 }
door = { kind = 'input', name = 'Door', class = 'door' }
";

/// The reply to `question`, which must have switched nothing.
#[track_caller]
fn answer(home: &Home, question: &str) -> String {
    let reply = home.ask(question);
    assert_eq!(reply["actions"], json!([]), "{reply}");
    reply["reply"].as_str().unwrap().into()
}

fn run_all(home: &Home, commands: &[&str]) {
    for command in commands {
        home.run(command).exits(0);
    }
}

#[test]
fn the_past_is_answered_from_the_record_and_never_with_the_present_value() {
    let home = Home::simulated(&format!("timezone = 'UTC'\n{GARDEN}"))
        .with_variable("TZ", "UTC")
        .with_false_calendar("@2027-03-02 03:00:00");
    let daemon = home.daemon();
    run_all(
        &home,
        &["sim air -2.5", "sim air 4", "sim door on", "sim door off"],
    );
    run_all(
        &home,
        &[
            "set heater on",
            "set heater off",
            "set heater on",
            "set heater off",
        ],
    );
    run_all(&home, &["set doser on", "set doser off"]);
    daemon.end(Signal::TERM).exits(0);
    home.set_calendar("@2027-03-02 12:00:00");
    let _daemon = home.daemon();
    run_all(&home, &["sim air 27", "set pump on"]);

    answer(&home, "what was the lowest temperature last night?")
        .has("Air temperature, last night: the lowest was -2.5 °C, at Tue 2027-03-02 03:0")
        .has("of that time was recorded.");
    answer(&home, "and the highest?").has("last night: the highest was 15 °C");
    answer(&home, "and today?").has("today: the highest was 27 °C");
    answer(&home, "how cold was it at 1 am?").has("Tue 2027-03-02 01:00: nothing was recorded.");
    answer(&home, "how warm was it at 11 pm today?").has("That time has not come yet.");
    answer(&home, "how long did the heater run today?").has("Heater, today: on 2 times, for ");
    answer(&home, "did the heater run yesterday?")
        .has("· Heater, yesterday: nothing was recorded.");
    answer(&home, "did the pump run today?").has("Yes. Water pump, today: on once");
    answer(&home, "did the mister run today?")
        .has("· Mister, today: not on while it was recorded.");
    answer(&home, "when did the mister last run?").has("There is no record of Mister being on.");
    answer(&home, "when was the door last opened?")
        .has("Door was last open ")
        .has("from Tue 2027-03-02 03:0");
    answer(&home, "how long has the pump been on?").has("Water pump has been on for ");
    answer(&home, "how much did the doser give today?")
        .has("Doser, today: 0")
        .has(" ml in all.");
    let unread = home
        .ask("what was the temperature at Christmas?")
        .to_string();
    assert!(!unread.contains("27"), "{unread}");

    // The command reads its span with the same words.
    assert_eq!(home.json("history air since monday")["min"], json!(-2.5));
    assert_eq!(home.json("history air this afternoon")["max"], json!(27));
}

#[test]
fn why_not_names_what_the_gate_would_refuse() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    answer(&home, "why is the heater not running?").has("Nothing keeps it from starting.");
    run_all(&home, &["sim tank 3", "hold heater --for 2h"]);
    answer(&home, "why won't the mister start?")
        .has("only while tank > 5")
        .has("tank is 3");
    answer(&home, "why is the heater not running?").has("it is held for another");
    answer(&home, "what is held?").has("Heater: off; held for");
    home.run("estop").exits(0);
    home.json("why doser --not")["obstacle"].has("the emergency stop is on");
    assert_eq!(home.value("doser"), "off");
}

#[test]
fn is_everything_ok_gets_a_verdict_and_its_reasons() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    home.run("rule add when air < 3 then notify \"frost\"")
        .exits(0);
    answer(&home, "is everything OK?")
        .has("· All is well.")
        .has("devices (7), rules (1)");
    home.run("hold heater --for 2h").exits(0);
    answer(&home, "any problems?")
        .has("Nothing has failed, but one thing is held back.\n- Heater is held");
    assert_eq!(home.json("check")["verdict"], "held_back");

    run_all(&home, &["release heater", "set pump on", "sim tank 8"]);
    answer(&home, "is everything OK?")
        .has("One thing needs attention.\n- Tank is nearly empty, at 8");
    run_all(
        &home,
        &["sim tank 3", "sim air 1", "sim door unknown", "estop"],
    );
    let check = || home.json("check");
    until("the rule to act", || {
        check()["problems"].as_array().unwrap().len() == 5
    });
    assert_eq!(check()["verdict"], "attention");
    answer(&home, "how's the greenhouse doing?")
        .has("5 things need attention.\n- The emergency stop is on.")
        .has("Mister is blocked: it runs only while tank > 5")
        .has("Door ")
        .has("The alert of rule 1 applies now");
}

#[test]
fn the_verdict_covers_controls_and_failed_schedules() {
    let home = Home::simulated(
        "[devices]
         element = { kind = 'switch' }
         beer = { kind = 'sensor', unit = '°C', sim_value = 30 }
         fermenter = { kind = 'climate', sensor = 'beer', heat = 'element' }
         up = { kind = 'switch' }
         down = { kind = 'switch' }
         top = { kind = 'input' }
         bottom = { kind = 'input', sim_value = 'on' }
         hatch = { kind = 'cover', open = 'up', close = 'down', travel = '1s', open_stop = 'top', closed_stop = 'bottom' }
         valve = { kind = 'switch', not_with = ['element'] }",
    );
    let _daemon = home.daemon();
    let problems = || home.json("check")["problems"].to_string();
    home.run("set fermenter 20").exits(0);
    assert_eq!(problems(), "[]", "a heater is not at fault when it is warm");
    run_all(&home, &["sim beer 12", "set hatch open", "sim bottom off"]);
    home.await_value("element", "on");
    home.ask("valve on every day at 6:00");
    home.ask("yes");
    home.run("cron run 1").exits(1);
    until("the cover to give up", || {
        problems().contains("hatch is unknown")
    });
    problems()
        .has("fermenter is at 12 °C, far from its setpoint of 20 °C")
        .has("Schedule 1 is failing");
}

#[test]
fn a_board_that_is_away_is_a_problem() {
    let home = Home::empty();
    let port = home.file("unplugged");
    home.write(
        "config.toml",
        format!("board = 'sim'\n[peripherals.uno]\nboard = 'arduino-uno'\nport = {port:?}\n"),
    );
    let _daemon = home.daemon();
    answer(&home, "all good?").has("One thing needs attention.\n- uno: ");
}

#[test]
fn adding_a_device_is_explained_and_touches_no_pin() {
    let home = Home::simulated(GARDEN);
    let reply = home.ask("add a relay called frost guard on pin 7");
    assert_eq!(reply["actions"], json!([]));
    let text = reply["reply"].as_str().unwrap();
    assert!(!text.contains('·'), "{text}");
    // The line that it gives works as it stands.
    let line = text.lines().last().unwrap().trim_matches('`');
    assert_eq!(
        line,
        "pinward device add frost_guard kind=switch pin=7 max_on=10m"
    );
    home.run(line.strip_prefix("pinward ").unwrap()).exits(0);
    answer(&home, "what can you control?")
        .has("I can control Water pump, Heater, Doser, Mister and frost_guard.")
        .has("I can read Air temperature, Tank and Door.");
}

#[test]
fn a_note_is_forgotten_by_its_words_only_after_a_yes() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    answer(&home, "what notes do I have?").has("There are no notes.");
    home.ask("remember that the key is under the pot");
    home.ask("remember that the basil was sown in May");
    answer(&home, "forget the note about the tractor").has("No note matches.");
    home.ask("forget the note about the basil")["reply"]
        .has("Note 2: the basil was sown")
        .has("Forgetting note 2");
    home.ask("no");
    answer(&home, "show me my notes")
        .has("Note 1: the key")
        .has("Note 2: the basil");
    home.ask("forget the note about the basil");
    home.ask("yes")["reply"].has("Note 2 forgotten");
    assert_eq!(
        answer(&home, "show me my notes"),
        "· Note 1: the key is under the pot"
    );
}
