//! Rules, schedules, holds and routines in plain words, with no model: in the chat, in the commands and over HTTP.

use serde_json::json;

use crate::support::*;

const GREENHOUSE: &str = "timezone = 'UTC'
[scheduler]
trust_clock = 'always'
[devices]
pump = { kind = 'switch', name = 'Water pump', description = 'waters the tomatoes' }
heater = { kind = 'switch' }
air = { kind = 'sensor', unit = '°C', sim_value = 12 }
soil = { kind = 'sensor', unit = '%', sim_value = 50 }
tank = { kind = 'sensor', unit = '%', sim_value = 70 }
well = { kind = 'sensor', unit = 'cm', range = [100, 600], sim_value = 400 }
butt = { kind = 'sensor', unit = 'L', sim_value = 90 }
";

/// A greenhouse on a Monday at noon.
fn greenhouse(more: &str) -> Home {
    Home::simulated(&format!("{GREENHOUSE}{more}")).with_false_calendar("2027-01-04 12:00:00")
}

/// Says `text`, expects a question that has `read_back`, and answers yes.
fn agree(home: &Home, text: &str, read_back: &str) {
    let reply = home.ask(text);
    assert!(
        reply["pending"]["text"].to_string().contains(read_back),
        "{text}: {reply}"
    );
    home.ask("yes")["reply"].has("✓");
}

/// Runs the command `line`, in which single quotes keep an argument together.
fn run(home: &Home, line: &str) -> RunResult {
    let mut arguments = Vec::new();
    for (place, part) in line.split('\'').enumerate() {
        if place % 2 == 1 {
            arguments.push(part);
        } else {
            arguments.extend(part.split_whitespace());
        }
    }
    home.start(&arguments).finish()
}

fn rule_texts(home: &Home) -> Vec<String> {
    let rules = home.json("rule list");
    let rules = rules.as_array().unwrap().iter();
    rules.map(|rule| rule["text"].text()).collect()
}

#[test]
fn a_rule_that_was_said_is_read_back_and_then_followed() {
    let home = greenhouse("");
    let _daemon = home.daemon();
    home.ask("heater on when it's below 5 degrees")["pending"]["text"].has("below 5 °C");
    assert_eq!(home.json("rule list"), json!([]));
    home.ask("yes")["reply"].has("Rule 1 added");
    agree(
        &home,
        "water the tomatoes when the soil is below 30",
        "below 30%",
    );
    agree(&home, "tell me if the tank gets low", "below 20%");
    agree(&home, "tell me if the well gets low", "below 200 cm");
    home.ask("tell me if the butt gets low")["reply"].has("Below what value");
    agree(&home, "25", "below 25 L");
    assert_eq!(
        (home.value("heater"), home.value("pump")),
        (json!("off"), json!("off"))
    );

    home.run("sim air 4").exits(0);
    home.await_value("heater", "on");
    home.run("sim soil 20").exits(0);
    home.await_value("pump", "on");
    home.run("sim tank 15").exits(0);
    home.await_status("tank: 15 %");
}

#[test]
fn rules_are_listed_changed_paused_and_deleted_in_words() {
    let home = greenhouse("");
    let _daemon = home.daemon();
    run(&home, "rule add 'when air < 2 until 4 then heater on'").exits(0);
    run(
        &home,
        "rule add 'when soil<30 then pump on for 20 seconds, at most once an hour'",
    )
    .exits(0);
    home.ask("what rules do I have?")["reply"]
        .has("below 2 °C")
        .has("below 30%");

    agree(&home, "make the frost rule 3 degrees", "below 3 °C");
    agree(&home, "change rule 2 to 25", "below 25%");
    agree(&home, "change the watering rule to 45 seconds", "45s");
    assert_eq!(
        rule_texts(&home),
        [
            "when air < 3 until 5 then heater on",
            "when soil<25 then pump on for 45s, at most once an hour"
        ]
    );
    home.ask("change rule 2 to something better")["reply"].has("Rule 2 is still");

    agree(&home, "pause the heater rule until Friday", "1");
    home.run("rule list").exits(0).out.has("aused");
    agree(&home, "resume the heater", "1");
    home.run("sim air 1").exits(0);
    home.await_value("heater", "on");

    home.ask("delete the rule")["reply"]
        .has("Rule 1: when air")
        .has("Which one?");
    agree(&home, "the pump one", "2");
    assert_eq!(rule_texts(&home).len(), 1);
}

#[test]
fn schedules_are_made_moved_skipped_and_deleted_in_words() {
    let home = greenhouse("");
    let _daemon = home.daemon();
    agree(
        &home,
        "water the tomatoes for 20 seconds on weekdays at half past six",
        "every weekday at 06:30",
    );
    agree(&home, "move the watering to 6pm", "every weekday at 18:00");
    // Today's run is still to come, and is made.
    home.ask("skip tomorrow")["reply"]
        .has("Next: Mon 2027-01-04 18:00, Wed 2027-01-06 18:00")
        .has("Tue 2027-01-05 18:00 is skipped");
    home.ask("skip the next watering")["reply"].has("Mon 2027-01-04 18:00 is skipped");
    home.ask("pause the watering schedule")["reply"].has("paused");
    agree(&home, "resume watering", "every weekday at 18:00");
    assert_eq!(home.value("pump"), "off");

    home.ask("heater on at 7pm and off at 11pm every day")["reply"]
        .has("19:00")
        .has("23:00");
    home.ask("yes");
    home.ask("what's scheduled?")["reply"]
        .has("19:00")
        .has("23:00");
    for text in [
        "delete my meeting tomorrow",
        "cancel my 7pm alarm",
        "skip this song",
        "clear my schedule",
    ] {
        assert_eq!(home.ask(text)["actions"], json!([]), "{text}");
    }
    agree(&home, "cancel the watering schedule", "1");
    assert_eq!(home.json("cron list").as_array().unwrap().len(), 2);
}

#[test]
fn a_stop_until_friday_holds_every_zone_until_it_is_resumed() {
    let home = greenhouse("lawn = { kind = 'switch', description = 'waters the lawn' }");
    let _daemon = home.daemon();
    let is_held = |device: &str| {
        home.json(&format!("get {device}"))[device]["held_s"].as_f64() > Some(3.0 * 86_400.0)
    };
    home.run("set pump on").exits(0);
    home.ask("stop watering until Friday");
    assert_eq!(home.value("pump"), "off");
    assert!(is_held("pump") && is_held("lawn") && !is_held("heater"));
    home.ask("resume watering")["reply"].has("released");
    assert!(!is_held("pump") && !is_held("lawn"));
    assert_eq!(home.value("pump"), "off");

    home.ask("heater off");
    home.ask("not until Friday");
    assert!(is_held("heater"));
    home.ask("cancel the hold");
    assert!(!is_held("heater"));
}

#[test]
fn a_routine_keeps_its_own_length() {
    let home = greenhouse("[routines]\nfeed_mode = 'scene heater on for 10m'");
    let _daemon = home.daemon();
    home.ask("feed mode for five minutes")["reply"].has("takes 10m");
    assert_eq!(home.value("heater"), "off");
    home.ask("feed mode for ten minutes");
    home.await_value("heater", "on");
    home.ask("what routines are there?")["reply"].has("feed_mode");
    home.ask("stop the routine");
    home.await_value("heater", "off");
}

#[test]
fn the_commands_read_what_the_chat_reads() {
    let home = greenhouse("");
    run(
        &home,
        "rule add 'water for 20 seconds when the soil is under 30'",
    )
    .exits(0);
    assert_eq!(rule_texts(&home), ["when soil < 30 then pump on for 20s"]);
    run(
        &home,
        "rule edit 1 'water for 5 seconds if the soil gets dry'",
    )
    .exits(0);
    assert_eq!(rule_texts(&home), ["when soil < 30 then pump on for 5s"]);
    run(&home, "rule pause 1 --until 'tomorrow evening'")
        .exits(0)
        .out
        .has("2027-01-05 18:00");
    run(&home, "rule add 'heater on when it gets cold'")
        .exits(1)
        .err
        .has("Below what value");
    run(&home, "rule add 'heater on every day at 6'")
        .exits(1)
        .err
        .has("cron add");

    for (when, meaning) in [
        ("every day at 6.30", "every day at 06:30"),
        ("every day 6am", "every day at 06:00"),
    ] {
        let added = run(
            &home,
            &format!("cron add '{when}' 'water the tomatoes for a minute'"),
        );
        added.exits(0).out.has(meaning).has("pump on for 60s");
    }
    run(&home, "cron add 'every day 6am' 'pump on for 20'")
        .exits(1)
        .err
        .has("write 20s for seconds");
    run(&home, "cron add 'every day 6am' 'pump on fro 20s'")
        .exits(1)
        .err
        .has("nearly a command");
    assert_eq!(home.json("cron list").as_array().unwrap().len(), 2);
    run(&home, "hold pump --until 'half past six tomorrow'")
        .exits(0)
        .out
        .has("18h");
}

#[cfg(feature = "gateway")]
#[test]
fn the_http_api_reads_what_the_chat_reads() {
    use crate::channels::gateway::client::Client;

    let home = greenhouse("[gateway]\nport = 0");
    let _daemon = home.daemon();
    let stranger = Client::new(&home.await_status("http://")["gateway"]["url"].text());
    let code = &home.json("gateway pair --role owner")["code"];
    let owner =
        stranger.with_token(&stranger.post("/pair", json!({"code": code})).is(200)["token"].text());
    let rule = json!({"text": "water for 20 seconds when the soil is under 30"});
    owner
        .post("/api/rules", rule)
        .is(200)
        .to_string()
        .has("when soil < 30 then pump on for 20s");
    let task = |text: &str| {
        owner.post(
            "/api/tasks",
            json!({"when": "every day at 6.30", "text": text}),
        )
    };
    task("pump on for 20s")
        .is(200)
        .to_string()
        .has("30 6 * * *");
    task("pump on for 20").is(422)["error"].has("no unit");
}

#[test]
fn a_threshold_that_cannot_be_crossed_is_refused_and_one_in_the_config_only_warned_of() {
    let home = greenhouse("[rules]\nold = 'when tank > 300 then heater on'");
    for (condition, cause) in [
        (
            "soil < 300",
            "soil reads from 0 to 100 %, so its comparison with 300 is always true",
        ),
        ("soil >= 0", "always true"),
        ("soil > 100", "never true"),
        ("soil < 30 until 300", "never gets back to 300"),
        ("well < 50", "from 100 to 600 cm"),
        ("air < -200", "never true"),
    ] {
        let added = run(
            &home,
            &format!("rule add 'when {condition} then pump on for 20s'"),
        );
        added.exits(1).err.has(cause);
    }
    home.ask("water for 20 seconds when the soil is below 300")["reply"].has("always true");
    run(
        &home,
        "rule add 'when butt < 300 and soil < 100 then pump on for 20s'",
    )
    .exits(0);
    run(&home, "rule edit 1 'when soil < 300 then pump on for 20s'").exits(1);
    home.run("rule list")
        .exits(0)
        .out
        .has("Warning: tank reads from 0 to 100 %");
    assert_eq!(rule_texts(&home).len(), 2);
}
