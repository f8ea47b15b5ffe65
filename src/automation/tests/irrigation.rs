//! `examples/irrigation`: four zones behind a master valve.

use super::week::{DAY, HOUR, MINUTE, Week, World, assert_near};
use crate::devices::Value;

/// Each zone with its flow, in litres a minute.
const ZONES: [(&str, f64); 4] = [
    ("lawn", 12.0),
    ("beds", 6.0),
    ("hedge", 8.0),
    ("trees", 10.0),
];
const PULSES_IN_A_LITRE: f64 = 450.0;

#[derive(Default)]
struct Garden {
    is_raining: bool,
    /// In litres a minute: what escapes between the meter and the master valve, and what escapes behind that valve.
    leak: f64,
    burst: f64,
    litres: f64,
    pulses: f64,
}

impl World for Garden {
    fn pass(&mut self, seconds: f64, is_on: &dyn Fn(&str) -> bool) {
        let mut flow = self.leak;
        if is_on("master") {
            let open = ZONES.iter().filter(|(zone, _)| is_on(zone));
            flow += self.burst + open.map(|(_, flow)| flow).sum::<f64>();
        }
        self.litres += flow * seconds / MINUTE;
        self.pulses += flow * seconds / MINUTE * PULSES_IN_A_LITRE;
    }

    fn read(&mut self) -> Vec<(&'static str, Value)> {
        let whole = self.pulses.floor();
        self.pulses -= whole;
        vec![
            ("rain", self.is_raining.into()),
            ("meter", Value::Number(whole)),
        ]
    }

    fn pace(&self, is_on: &dyn Fn(&str) -> bool) -> u64 {
        if is_on("master") || self.leak > 0.0 {
            2
        } else {
            60
        }
    }
}

/// Checks that the day had one watering, an hour before sunrise, with these minutes for the zones in turn.
#[track_caller]
fn assert_watered(week: &Week<Garden>, day: &str, minutes: [f64; 4]) {
    let [master] = week.spans_on(day, "master")[..] else {
        panic!("the master valve did not open just once");
    };
    let sunrise = f64::from(week.day(master.start).sunrise) * MINUTE;
    assert_near(master.start % DAY, sunrise - HOUR, 1.0);
    let mut turn = master.start;
    for ((zone, _), minutes) in ZONES.into_iter().zip(minutes) {
        let spans = week.spans_on(day, zone);
        assert_eq!(spans.len(), usize::from(minutes > 0.0), "{zone}");
        for span in spans {
            assert!((turn..turn + 3.0).contains(&span.start), "{zone}");
            assert_near(span.length(), minutes * MINUTE, 3.0);
            turn = span.end;
        }
    }
    assert_near(master.end, turn, 3.0);
}

#[test]
fn a_week_of_watering() {
    let mut week = Week::new("irrigation", Garden::default());
    week.until("Mon 21:00");
    assert_watered(&week, "Mon", [15.0, 10.0, 10.0, 8.0]);
    assert_near(week.number("meter_today").unwrap(), 400.0, 1.0);
    week.has_alerted(&["The garden has had 400"]);

    // The evening's rain is remembered through a power cut.
    week.world.is_raining = true;
    week.until("Mon 22:00").world.is_raining = false;
    week.until("Mon 23:00").cut_power(2.0 * HOUR);
    week.until("Tue 21:00").has_alerted(&["has had 0 L"]);
    assert!(week.spans_on("Tue", "master").is_empty());

    // The power fails in the second zone. Nothing opens when it returns, and the total lacks a minute's water at most.
    week.until_on("beds").pass(5.0 * MINUTE).cut_power(HOUR);
    week.until("Wed 21:00").has_alerted(&["has had 20"]);
    assert_watered(&week, "Wed", [15.0, 5.0, 0.0, 0.0]);
    assert_near(week.number("meter").unwrap(), week.world.litres, 6.5);

    // A zone on hold is left out, and the others have their turns.
    week.hold("beds", "1d").until("Thu 21:00");
    assert_watered(&week, "Thu", [15.0, 0.0, 10.0, 8.0]);
    week.has_alerted(&["has had 340"]);

    // With no meter, nothing would notice a burst pipe, so no water runs.
    week.dead = Some("meter");
    week.until("Fri 12:00").dead = None;
    assert!(week.spans_on("Fri", "master").is_empty());
    week.until("Fri 21:00");
    week.has_alerted(&["\"stale\"", "Failed", "has had 0 L"]);

    week.set("adjust", "50").until("Sat 14:00").has_alerted(&[]);
    assert_watered(&week, "Sat", [7.5, 5.0, 5.0, 4.0]);
    week.world.leak = 0.5;
    week.until("Sat 14:04").has_alerted(&[]);
    week.until("Sat 14:06").has_alerted(&["A leak"]);
    week.until("Sat 15:00").world.leak = 0.0;
    week.until("Sat 21:00").has_alerted(&["has had 230"]);

    week.world.burst = 40.0;
    week.until("Sun 12:00");
    week.has_alerted(&["A pipe has burst", "lawn Guarded", "Failed"]);
    let [master] = week.spans_on("Sun", "master")[..] else {
        panic!("the master valve did not open just once");
    };
    assert!(master.length() < 40.0);
    assert!(week.number("meter_today").unwrap() < 35.0);
    week.until("Sun 24:00");
    assert_near(week.number("meter").unwrap(), week.world.litres, 6.5);
}
