//! Conditions on the date and on the recent past, with the real daemon and its saved state.

use super::*;

const CLOCK: &str = "timezone = 'Europe/Berlin'\nscheduler.trust_clock = 'always'\n";
const RAIN: &str = "rain.kind = 'input'\nlamp.kind = 'switch'";

#[test]
fn a_pump_that_ran_today_does_not_run_again_after_a_crash() {
    let home = Home::simulated(&format!("{CLOCK}{}", devices("", RAIN)))
        .with_false_calendar("2027-03-01 09:00:00");
    add_rule(
        &home,
        "when tank > 60 on weekdays then pump on unless pump ran today",
    );
    add_rule(&home, "when pump ran today then lamp on");
    let daemon = home.daemon();
    home.run("sim tank 70").exits(0);
    home.await_value("lamp", "on");
    assert_eq!(home.value("pump"), "on");
    daemon.end(Signal::KILL);

    let daemon = home.daemon();
    home.run("sim tank 70").exits(0);
    home.await_value("lamp", "on");
    assert_eq!(home.value("pump"), "off");
    daemon.end(Signal::TERM);

    home.set_calendar("2027-03-02 09:00:00");
    let _daemon = home.daemon();
    home.run("sim tank 70").exits(0);
    home.await_value("pump", "on");
}

#[test]
fn a_guard_remembers_the_rain_with_no_daemon_and_through_a_power_cut() {
    let guard = "only_while = 'rain was not on within 24h'";
    let home = Home::simulated(&format!("{CLOCK}{}", devices(guard, RAIN)))
        .with_false_calendar("2027-03-01 09:00:00");
    run_all(
        &home,
        &["set pump on --for 10ms", "sim rain on", "sim rain off"],
    );
    home.run("set pump on --for 10ms")
        .exits(1)
        .err
        .has("rain was last on");

    // The rain was noted in another boot, long enough ago to be before this machine's own.
    let saved = std::fs::read(home.file("gate.json")).unwrap();
    let mut saved: Json = serde_json::from_slice(&saved).unwrap();
    saved["written"]["boot"] = "another".into();
    home.write("gate.json", saved.to_string());
    home.set_calendar("2029-03-01 09:00:00");
    home.run("set pump on --for 10ms").exits(0);
}

#[test]
fn a_replay_knows_what_happened_before_it_begins() {
    let home = Home::simulated(&devices("", RAIN));
    let _daemon = home.daemon();
    run_all(&home, &["sim rain on", "sim rain off"]);
    let replay = |condition: &str| {
        let rule = format!("when {condition} then lamp on");
        let result = home
            .start(&["rule", "test", "--since", "1s", &rule])
            .finish();
        result.out.contains("lamp: on")
    };
    until("the rain to be more than a second ago", || {
        replay("rain is off") && !replay("rain is on")
    });
    assert!(replay("rain was on within 1h and tank * 2 > 90"));
    assert!(!replay("rain was not on within 1h"));
}

#[test]
fn a_routine_asks_the_same_record_after_a_crash() {
    let steps = "if pump ran today then lamp on; wait until rain was on within 1h; notify 'wet'";
    let routines = format!("[routines]\ncheck = \"{steps}\"\n");
    let home = Home::simulated(&format!("{CLOCK}{routines}{}", devices("", RAIN)))
        .with_false_calendar("2027-03-01 09:00:00");
    let daemon = home.daemon();
    // The run is on disk before it starts, and so is all that came before it.
    run_all(&home, &["sim rain on", "sim rain off", "set pump on"]);
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    home.run("routine run check").exits(0);
    home.await_status("wet");
    assert_eq!(home.value("lamp"), "on");

    home.edit_config("rain was on", "rain is on");
    home.run("reload")
        .err
        .has("\"for at most\" for a time limit");
}

#[test]
fn a_number_is_a_limit_and_a_mode_has_a_past() {
    let more = "least = { kind = 'number', min = 0, max = 100, initial = 20, unit = '%' }
        season = { kind = 'mode', options = ['summer', 'winter'] }
        lamp.kind = 'switch'";
    let home = Home::simulated(&devices("", more));
    add_rule(&home, "when tank < least + 5 then pump on");
    add_rule(&home, "when season was winter within 1h then lamp on");
    let daemon = home.daemon();
    run_all(
        &home,
        &["set season winter", "set season summer", "set least 46"],
    );
    home.await_value("pump", "on");
    home.run("set least 40").exits(0);
    home.await_value("pump", "off");
    daemon.end(Signal::TERM);
    let _daemon = home.daemon();
    home.await_value("lamp", "on");
    assert_eq!(home.value("season"), "summer");
}
