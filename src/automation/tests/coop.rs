//! `examples/coop`: a door that follows the sun.

use super::week::{DAY, HOUR, MINUTE, Week, World, assert_near, at};
use crate::devices::Value;

/// In seconds. The door is a little slower than its config says.
const TRAVEL: f64 = 32.0;

#[derive(Default)]
struct Coop {
    /// From 0 for shut to 1 for open.
    door: f64,
    is_jammed: bool,
    is_hen_in_doorway: bool,
    is_button_pressed: bool,
    air: f64,
}

impl World for Coop {
    fn pass(&mut self, seconds: f64, is_on: &dyn Fn(&str) -> bool) {
        assert!(!(is_on("up") && is_on("down")));
        assert!(!(is_on("down") && self.is_hen_in_doorway));
        let direction = f64::from(i8::from(is_on("up")) - i8::from(is_on("down")));
        let lowest = if self.is_jammed { 0.2 } else { 0.0 };
        self.door = (self.door + direction * seconds / TRAVEL).clamp(lowest, 1.0);
    }

    fn read(&mut self) -> Vec<(&'static str, Value)> {
        vec![
            ("top", (self.door == 1.0).into()),
            ("bottom", (self.door == 0.0).into()),
            ("beam", self.is_hen_in_doorway.into()),
            ("button", self.is_button_pressed.into()),
            ("air", Value::Number(self.air)),
        ]
    }
}

#[track_caller]
fn assert_door(week: &Week<Coop>, percent: f64) {
    assert_eq!(
        (week.world.door * 100.0, week.number("hatch")),
        (percent, Some(percent))
    );
}

/// How many minutes after sunrise the door began to open on that day.
fn opened_after_sunrise(week: &Week<Coop>, day: &str) -> f64 {
    let start = week.spans_on(day, "up")[0].start;
    start % DAY / MINUTE - f64::from(week.day(start).sunrise)
}

#[test]
fn a_week_of_mornings_and_evenings() {
    let mild = Coop {
        air: 8.0,
        ..Coop::default()
    };
    let mut week = Week::new("coop", mild);
    assert_door(week.until("Mon 05:30"), 0.0);
    assert_door(week.until("Mon 06:00"), 100.0);
    assert_eq!(opened_after_sunrise(&week, "Mon"), 15.0);
    assert_near(week.spans("up")[0].length(), TRAVEL, 1.0);
    assert_door(week.until("Mon 21:30"), 100.0);
    assert_eq!(week.level("lamp"), 40);
    assert_door(week.until("Mon 22:00"), 0.0);
    let closed = week.spans("down")[0].start;
    assert_eq!(closed / MINUTE, f64::from(week.day(closed).dusk + 20));
    assert_eq!(week.level("lamp"), 0);

    // A hard frost keeps it shut until 10:00.
    week.world.air = -8.0;
    week.until("Tue 12:00").has_alerted(&[]).world.air = 8.0;
    assert_eq!(week.spans_on("Tue", "up")[0].start, at("Tue 10:00"));

    // A late hen sends it up again, and it shuts behind her.
    week.until_on("down").pass(10.0).world.is_hen_in_doorway = true;
    assert_door(week.pass(MINUTE), 100.0);
    week.world.is_hen_in_doorway = false;
    assert_door(week.pass(11.0 * MINUTE), 0.0);
    week.has_alerted(&["Obstructed"]);

    // The power fails half way up. The door's position is then unknown until it has reached the top.
    week.until_on("up").pass(15.0).cut_power(HOUR);
    assert_eq!(opened_after_sunrise(&week, "Wed"), 15.0);
    assert_eq!(week.number("hatch"), None);
    assert_door(week.pass(2.0 * MINUTE), 100.0);
    // It fails again over dusk, and the door shuts late.
    week.until("Wed 20:00").cut_power(3.0 * HOUR);
    assert_door(week.until("Wed 23:06").has_alerted(&[]), 0.0);

    // A dead thermometer does not lock the hens in.
    week.dead = Some("air");
    week.until("Thu 12:00").has_alerted(&["\"stale\""]).dead = None;
    assert_eq!(week.spans_on("Thu", "up")[0].start, at("Thu 10:00"));

    // A day's hold keeps them in, and a power cut does not lengthen it.
    week.until("Thu 23:00").hold("hatch", "1d");
    week.until("Fri 08:00").cut_power(10.0 * HOUR);
    assert_door(week.until("Sat 06:00"), 100.0);
    assert!(week.spans_on("Fri", "up").is_empty());
    assert_eq!(opened_after_sunrise(&week, "Sat"), 15.0);

    // Someone opens it by its button at night, and forgets it.
    week.until("Sat 23:00").world.is_button_pressed = true;
    week.pass(0.3).world.is_button_pressed = false;
    assert_door(week.until("Sat 23:04"), 100.0);
    assert_door(week.until("Sat 23:07").has_alerted(&[]), 0.0);

    // Straw jams it. The owner is told, and the motor is spared.
    week.until("Sun 12:00").world.is_jammed = true;
    week.until("Sun 24:00");
    week.has_alerted(&["NotArrived", "still open"]);
    let tries = week.spans_on("Sun", "down");
    assert!(tries.len() > 1 && tries.iter().all(|span| span.length() < 45.0));
    assert!(tries.iter().map(|span| span.length()).sum::<f64>() <= 10.0 * MINUTE);
}
