//! `examples/reef`: a dawn, a dose and a feed mode.

use super::week::{HOUR, MINUTE, Week, World, assert_near, at};
use crate::devices::Value;

/// Two hundred litres in a room at 21 °C.
#[derive(Default)]
struct Reef {
    water: f64,
    /// The litres that have evaporated and not been replaced.
    missing: f64,
    is_float_stuck: bool,
    is_button_pressed: bool,
    dosed_ml: f64,
}

impl World for Reef {
    fn pass(&mut self, seconds: f64, is_on: &dyn Fn(&str) -> bool) {
        let time_on = |id| if is_on(id) { seconds } else { 0.0 };
        self.water +=
            (200.0 * time_on("heater") - 12.0 * (self.water - 21.0) * seconds) / 800_000.0;
        self.missing += 0.1 * seconds / HOUR - 1.5 * time_on("topoff") / MINUTE;
        self.dosed_ml += time_on("doser");
        assert!(is_on("return") || !is_on("doser"));
    }

    fn read(&mut self) -> Vec<(&'static str, Value)> {
        vec![
            ("water", Value::Number((self.water * 16.0).round() / 16.0)),
            (
                "sump_low",
                (self.missing > 0.5 || self.is_float_stuck).into(),
            ),
            ("button", self.is_button_pressed.into()),
        ]
    }
}

fn press_button(week: &mut Week<Reef>) {
    week.world.is_button_pressed = true;
    week.pass(0.3).world.is_button_pressed = false;
}

fn pumps(week: &Week<Reef>) -> [u8; 3] {
    ["return", "wave", "skimmer"].map(|id| week.level(id))
}

/// Checks each minute of an hour's ramp of the light.
#[track_caller]
fn assert_fades(week: &Week<Reef>, start: &str, from: f64, to: f64) {
    for minute in (0..=60).map(f64::from) {
        let level = week.level_at("light", at(start) + minute * MINUTE);
        assert_near(level.into(), from + (to - from) * minute / 60.0, 1.0);
    }
}

#[test]
fn a_week_of_dawns_doses_and_feeding() {
    let warm = Reef {
        water: 25.5,
        ..Reef::default()
    };
    let mut week = Week::new("reef", warm);
    week.until("Mon 12:00");
    assert_fades(&week, "Mon 09:00", 0.0, 80.0);
    assert_near(week.world.dosed_ml, 5.0, 0.01);

    // Feed mode puts the pumps back after ten minutes, and the skimmer waits five more.
    assert_eq!(pumps(&week), [100, 70, 100]);
    press_button(&mut week);
    assert_eq!(pumps(week.until("Mon 12:09")), [0, 20, 0]);
    assert!(week.try_set("doser", "1ml").is_err());
    assert_eq!(pumps(week.until("Mon 12:11")), [100, 70, 0]);
    assert_eq!(pumps(week.until("Mon 12:16")), [100, 70, 100]);
    assert_eq!(pumps(week.until("Mon 22:00")), [100, 40, 100]);
    assert_fades(&week, "Mon 20:00", 80.0, 0.0);
    while week.now() < at("Wed 00:00") {
        assert_near(week.pass(10.0 * MINUTE).world.water, 25.35, 0.3);
        assert_near(week.world.missing, 0.25, 0.3);
    }

    // A dose that a power cut has delayed is given late, and a second cut does not repeat it.
    week.until("Wed 01:00").cut_power(3.0 * HOUR);
    week.until("Wed 04:30").cut_power(MINUTE);
    week.until("Wed 12:00");
    let [dose] = week.spans_on("Wed", "doser")[..] else {
        panic!("there was not just one dose");
    };
    assert_near(dose.start, at("Wed 04:00"), MINUTE);

    // The power fails in feed mode. The pumps start with it, and the light comes back gently.
    press_button(&mut week);
    week.until("Wed 12:05").cut_power(25.0 * MINUTE);
    assert_eq!(pumps(week.until("Wed 12:31")), [100, 70, 0]);
    week.until("Wed 22:00").has_alerted(&[]);
    assert_fades(&week, "Wed 12:30", 0.0, 80.0);

    week.hold("doser", "1d").until("Fri 08:00").has_alerted(&[]);
    assert!(week.spans_on("Thu", "doser").is_empty());

    // The thermometer dies while the heater is on.
    week.until_on("heater").pass(MINUTE).dead = Some("water");
    let died = week.now();
    week.pass(3.0 * HOUR).dead = None;
    assert_eq!(week.spans("heater").last().unwrap().end, died);
    week.has_alerted(&["Blind", "\"stale\"", "heater Guarded"]);
    assert_near(week.pass(3.0 * HOUR).world.water, 25.35, 0.3);

    // A float that sticks cannot flood the tank with fresh water.
    week.until("Sat 08:00")
        .has_alerted(&[])
        .world
        .is_float_stuck = true;
    week.until("Sun 07:00").world.is_float_stuck = false;
    assert!((-4.0..0.0).contains(&week.world.missing));
    week.has_alerted(&["The sump is still low"])
        .until("Sun 24:00");
    assert_near(week.world.dosed_ml, 6.0 * 5.0, 0.01);
    for day in ["Tue", "Thu", "Fri", "Sat", "Sun"] {
        assert_fades(&week, &format!("{day} 09:00"), 0.0, 80.0);
    }
}
