//! Orders as people speak them, with no model: steps, doubt that the present values settle, controls, and notes.

use crate::support::*;

const GARDEN: &str = r#"
[devices]
z1 = { kind = "switch", name = "Lawn", description = "waters the lawn" }
z2 = { kind = "switch", name = "Roses", description = "waters the roses" }
lamp = { kind = "level", class = "light", name = "Light" }
gate = { kind = "switch", class = "gate" }
air = { kind = "sensor", class = "temperature", unit = "°C", sim_value = 21 }
mat = { kind = "switch" }
frame = { kind = "climate", sensor = "air", heat = "mat", initial = 15 }
doser = { kind = "switch", flow = "6 ml/min" }
season = { kind = "mode", options = ["summer", "winter"] }
"#;

#[test]
fn a_step_goes_on_from_the_last_and_keeps_the_timer() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    home.run("set lamp 60 --for 1h").exits(0);
    for (text, level) in [
        ("turn the light up a bit", 70),
        ("darker", 50),
        ("a bit more", 40),
        ("turn it up a bit", 50),
    ] {
        home.ask(text);
        assert_eq!(home.value("lamp"), level, "{text}");
    }
    let left = home.json("get")["lamp"]["remaining_s"].as_f64().unwrap();
    assert!((3000.0..=3600.0).contains(&left), "{left}");
}

#[test]
fn stopping_is_for_the_zone_that_runs_and_a_pause_for_all() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    home.ask("water the lawn for 5 minutes")["reply"].has("✓ Lawn (z1): on for 5m");
    assert_eq!(home.ask("stop watering")["reply"], "✓ Lawn (z1): off");
    home.ask("no watering for 3 days");
    let devices = home.json("get");
    assert!(
        ["z1", "z2"]
            .iter()
            .all(|zone| devices[zone]["held_s"].as_f64().unwrap() > 250_000.0)
    );
}

#[test]
fn setpoints_modes_doses_and_ramps_go_through_the_gate() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    home.ask("make it two degrees warmer");
    home.ask("switch to winter");
    assert_eq!(
        [home.value("frame"), home.value("season")],
        [json!(17), json!("winter")]
    );
    home.ask("dose 30 ml")["reply"].has("✓ doser").has("30 ml");
    home.ask("fade the light to 80% over an hour")["reply"]
        .has("✓ Light")
        .has("80%");
    assert!(home.value("lamp").as_f64().unwrap() < 10.0);
}

#[test]
fn a_guess_switches_a_light_and_waits_to_open_a_gate() {
    let home = Home::simulated(GARDEN);
    let _daemon = home.daemon();
    home.ask("robbie could you make the the light come on");
    assert_eq!(home.value("lamp"), 100);
    home.ask("robbie open the gate")["reply"].has("needs your confirmation");
    assert_eq!(home.value("gate"), "off");
    home.ask("yes");
    assert_eq!(home.value("gate"), "on");
}

#[test]
fn what_may_be_no_note_is_saved_only_after_a_yes() {
    let home = Home::simulated(GARDEN);
    home.ask("make a note of the meeting in my calendar")["reply"].has("needs your confirmation");
    home.ask("remember to oil the hinge")["reply"].has("needs your confirmation");
    assert_eq!(home.json("memory list"), json!([]));
    home.ask("yes");
    home.run("memory list")
        .out
        .has("oil the hinge")
        .lacks("meeting");
}
