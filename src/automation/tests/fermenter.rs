//! `examples/fermenter`: a fridge that follows a ramp.

use super::week::{DAY, HOUR, MINUTE, Week, World, assert_near, at};
use crate::devices::Value;

const ROOM: f64 = 17.0;

/// Twenty litres of beer in a small fridge. Temperatures are in °C.
struct Fridge {
    beer: f64,
    air: f64,
    /// The heat of fermentation, in watts.
    yeast: f64,
}

impl World for Fridge {
    fn pass(&mut self, seconds: f64, is_on: &dyn Fn(&str) -> bool) {
        let watts = |id, watts| if is_on(id) { watts } else { 0.0 };
        let beer_to_air = 6.0 * (self.beer - self.air);
        let room_to_air = 1.5 * (ROOM - self.air);
        self.beer += (self.yeast + watts("mat", 40.0) - beer_to_air) * seconds / 84_000.0;
        self.air += (beer_to_air + room_to_air - watts("fridge", 70.0)) * seconds / 3000.0;
    }

    fn read(&mut self) -> Vec<(&'static str, Value)> {
        // A DS18B20 reads in sixteenths of a degree.
        let probe = |degrees: f64| Value::Number((degrees * 16.0).round() / 16.0);
        vec![("beer", probe(self.beer)), ("air", probe(self.air))]
    }
}

/// Goes on until `end`, and checks all the way that the setpoint is as `wanted` at that time, and the beer with it.
#[track_caller]
fn assert_follows(week: &mut Week<Fridge>, end: &str, wanted: &dyn Fn(f64) -> f64) {
    while week.now() < at(end) {
        week.pass((at(end) - week.now()).min(5.0 * MINUTE));
        assert_near(week.number("fermenter").unwrap(), wanted(week.now()), 0.11);
        assert_near(week.world.beer, wanted(week.now()), 0.6);
    }
}

fn ramp(from: f64, to: f64, start: &str, days: f64) -> impl Fn(f64) -> f64 {
    let start = at(start);
    move |now| from + (to - from) * ((now - start) / (days * DAY)).min(1.0)
}

#[test]
fn a_week_from_pitching_to_the_cold_crash() {
    let wort = Fridge {
        beer: 22.0,
        air: ROOM,
        yeast: 10.0,
    };
    let mut week = Week::new("fermenter", wort);
    week.until("Mon 01:00");
    assert!(week.spans("fridge").is_empty());
    week.set("stage", "ferment").until("Mon 05:00");
    assert_follows(&mut week, "Tue 00:00", &|_| 18.0);
    week.has_alerted(&[]);

    // The probe dies while the compressor runs. All stays off until it is back.
    week.until_on("fridge").pass(4.0 * MINUTE).dead = Some("beer");
    let (died, runs) = (week.now(), week.spans("fridge").len());
    week.pass(2.0 * HOUR).dead = None;
    let spans = week.spans("fridge");
    assert_eq!((spans.len(), spans[runs - 1].end), (runs, died));
    week.has_alerted(&["Blind", "\"stale\""]);
    week.pass(HOUR);
    assert_follows(&mut week, "Wed 00:00", &|_| 18.0);

    // The ramp keeps to its timetable through a power cut of four hours.
    week.set("stage", "rest").world.yeast = 1.0;
    let rise = ramp(18.0, 21.0, "Wed 00:00", 1.0);
    assert_follows(&mut week, "Wed 10:00", &rise);
    week.cut_power(4.0 * HOUR).until("Wed 15:30");
    assert_follows(&mut week, "Thu 06:00", &rise);

    // The beer drifts during a day's hold, and is brought back afterwards.
    week.hold("fermenter", "1d").until("Fri 05:59");
    let starts = ["mat", "fridge"].map(|id| week.spans(id).last().unwrap().end);
    assert!(starts.iter().all(|end| *end <= at("Thu 06:00")));
    assert!(week.world.beer < 20.0);
    week.until("Fri 09:00");
    assert_follows(&mut week, "Fri 12:00", &|_| 21.0);

    // The power flickers while the compressor runs.
    week.set("stage", "crash").world.yeast = 0.0;
    let fall = ramp(21.0, 2.0, "Fri 12:00", 2.0);
    assert_follows(&mut week, "Sat 12:00", &fall);
    week.until_on("fridge").pass(4.0 * MINUTE).cut_power(30.0);
    week.pass(HOUR);
    assert_follows(&mut week, "Sun 24:00", &fall);
    week.has_alerted(&[]);

    let (cooling, heating) = (week.spans("fridge"), week.spans("mat"));
    assert!(cooling.len() > 50 && heating.len() > 5);
    for pair in cooling.windows(2) {
        assert!(pair[0].length() >= 3.0 * MINUTE, "{pair:?}");
        assert!(pair[1].start - pair[0].end >= 10.0 * MINUTE, "{pair:?}");
    }
    for (cool, heat) in cooling
        .iter()
        .flat_map(|cool| heating.iter().map(move |heat| (cool, heat)))
    {
        let gap = (cool.start - heat.end).max(heat.start - cool.end);
        assert!(gap >= 20.0 * MINUTE, "{cool:?} {heat:?}");
    }
}
