//! Conditions on the date, and on dawn and dusk.

use super::super::missed::SunWatch;
use super::*;
use crate::base::zone::Zone;
use crate::devices::condition::{Almanac, Day, Daytime, Truth, Window};
use crate::messages::read_back::read_back;

/// 1 January 2028, a Saturday in a leap year, in days since 1970.
const NEW_YEAR: i32 = 21_184;

fn read(condition: &str) -> Result<Rule, String> {
    let devices = Devices::from_toml(GREENHOUSE);
    Rule::parse(
        &format!("when {condition} then lamp on"),
        &devices,
        Some(BERLIN),
    )
    .map_err(|error| error.to_string())
}

fn words(condition: &str) -> String {
    let said = read_back(&read(condition).unwrap(), &Devices::from_toml(GREENHOUSE));
    let (_, rest) = said.split_once(' ').unwrap();
    rest.split(": ").next().unwrap().into()
}

/// Each case has the number of days in 2028 on which it holds, and the first of them, counted from 0.
#[test]
fn dates_hold_on_their_days_and_are_read_back() {
    for (text, count, first, said) in [
        ("on weekdays", 260, 2, "it is Monday to Friday"),
        ("mon to fri", 260, 2, "it is Monday to Friday"),
        ("on Mon-Fri", 260, 2, "it is Monday to Friday"),
        ("at the weekend", 106, 0, "it is Saturday or Sunday"),
        ("on monday and thursday", 104, 2, "it is Monday or Thursday"),
        (
            "on tues, wednesdays, or thurs",
            156,
            3,
            "it is Tuesday or Wednesday or Thursday",
        ),
        (
            "between sunday and monday",
            105,
            1,
            "it is Monday or Sunday",
        ),
        (
            "from saturday to monday",
            158,
            0,
            "it is Monday or Saturday or Sunday",
        ),
        ("not on sundays", 313, 0, "it is not Sunday"),
        (
            "on weekdays and saturday",
            313,
            0,
            "it is Monday or Tuesday or Wednesday or Thursday or Friday or Saturday",
        ),
        ("day is friday", 52, 6, "it is Friday"),
        ("month is december", 31, 335, "it is December"),
        ("it is friday", 52, 6, "it is Friday"),
        ("in december", 31, 335, "it is December"),
        ("in feb and june", 59, 31, "it is February or June"),
        (
            "from november to march",
            152,
            0,
            "it is 1 November to 31 March",
        ),
        (
            "between 1 may and 30 september",
            153,
            121,
            "it is 1 May to 30 September",
        ),
        (
            "from dec 24th until the 2nd of jan",
            10,
            0,
            "it is 24 December to 2 January",
        ),
        ("on 29 february", 1, 59, "it is 29 February"),
        ("on odd days", 187, 0, "it is an odd day of the month"),
        ("even days", 179, 1, "it is an even day of the month"),
        (
            "on the 1st and 15th",
            24,
            0,
            "it is day 1 or 15 of the month",
        ),
        ("on sundays in may", 4, 127, "it is Sunday and it is May"),
    ] {
        let rule = read(text).unwrap();
        let days = (0..366).filter(|day| rule.when.holds_on(NEW_YEAR + day) == Truth::True);
        assert_eq!(
            (days.clone().count(), days.min()),
            (count, Some(first)),
            "{text}"
        );
        assert_eq!(words(text), said);
    }
}

#[test]
fn a_date_or_a_time_needs_no_and_before_it() {
    for (short, long) in [
        ("soil < 30 on weekdays", "soil < 30 and on weekdays"),
        ("on weekdays at dawn", "on weekdays and dawn"),
        ("dusk+10m in june", "dusk+10m and in june"),
        (
            "on monday between 06:00 and 08:00",
            "on monday and between 06:00 and 08:00",
        ),
        ("on monday and door is open", "(on monday) and door is open"),
    ] {
        assert_eq!(words(short), words(long));
    }
    assert_eq!(
        words("between dusk-1h and dawn"),
        "the time is between 1h before dusk and dawn"
    );
}

#[test]
fn mistakes_in_dates_name_their_remedy() {
    for (text, wanted) in [
        ("on mondy", "did you mean \"monday\""),
        ("in 2028", "odd days, december or 1 may"),
        ("dawn-7h", "6h at most"),
        ("after dusk", "both its ends"),
        ("on 31 april", "from 1 to 30"),
        ("from may to", "the last day, like march"),
        ("between 1 may and 06:00", "the last day"),
        ("from monday to may", "this mixes days"),
        ("between dwan and dusk", "did you mean \"dawn\""),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(wanted), "{text}: {error}");
    }
    let nowhere = Rule::parse(
        "when dawn then lamp on",
        &Devices::from_toml(GREENHOUSE),
        None,
    );
    assert!(nowhere.unwrap_err().problem.contains("add location"));
}

#[test]
fn a_device_that_is_called_like_a_day_or_a_time_is_still_that_device() {
    let devices = Devices::from_toml(
        "sun.kind = 'sensor'\ndawn.kind = 'level'\nlux = { kind = 'sensor', name = 'Dusk' }\nmay.kind = 'switch'",
    );
    for (text, reads) in [
        ("sun > 5 and dawn is on", vec![0, 1]),
        ("dusk < 5", vec![2]),
        ("on sat and sun > 5", vec![0]),
        ("in april and may is on", vec![3]),
        ("on sat and sun", vec![]),
        ("at dawn", vec![]),
    ] {
        let rule = Rule::parse(&format!("when {text} then may on"), &devices, Some(BERLIN));
        assert_eq!(rule.unwrap().reads(), reads, "{text}");
    }
}

#[test]
fn a_date_is_local_and_unknown_without_a_trusted_clock() {
    let mut bench = RuleBench::new(&["when on weekends then lamp on else mister on"]);
    bench.pass("1m").shows("lamp off").shows("mister off");
    let friday_night = i64::from(NEW_YEAR) * 86_400 - 1800;
    for (offset_s, lamp) in [(0, "lamp off"), (3600, "lamp on")] {
        let day = Day::at(friday_night, offset_s, None);
        bench.simulation.set_calendar(friday_night, day);
        bench.shows(lamp);
    }
}

#[test]
fn civil_twilight_agrees_with_the_python_package_astral() {
    for (latitude, longitude, hours, unix, dawn, dusk) in [
        (52.52, 13.4, 2, 1_805_536_800, 395, 1194),
        (52.52, 13.4, 2, 1_813_572_000, 232, 1344),
        (-33.87, 151.21, 10, 1_825_207_200, 267, 1131),
        (-0.18, -78.47, -5, 1_805_562_000, 357, 1125),
        (69.65, 18.96, 1, 1_829_383_200, 570, 834),
    ] {
        let day = Day::at(
            unix,
            hours * 3600,
            Some(Coordinates {
                latitude,
                longitude,
            }),
        );
        assert!(
            day.dawn.abs_diff(dawn) <= 2 && day.dusk.abs_diff(dusk) <= 2,
            "{latitude}: {day:?}"
        );
    }
}

#[test]
fn far_north_a_day_can_have_a_dusk_and_no_sunset_or_the_other_way_round() {
    let (june, december) = (1_813_572_000, 1_829_383_200);
    let night = Window(Daytime::Dusk(0), Daytime::Dawn(0));
    for (latitude, unix, has_sunset, has_dusk, dark_hours) in [
        (64.0, june, true, false, 0),
        (69.65, december, false, true, 19),
        (78.0, december, false, false, 24),
    ] {
        let day = Day::at(
            unix,
            3600,
            Some(Coordinates {
                latitude,
                longitude: 15.0,
            }),
        );
        let minutes = (0..1440).map(|minute| Day { minute, ..day });
        let comes = |time: Daytime| minutes.clone().any(|day| time.has_just_passed(day));
        assert_eq!(
            (comes(Daytime::Sunset(0)), comes(Daytime::Dusk(0))),
            (has_sunset, has_dusk)
        );
        assert_eq!(
            minutes.filter(|day| night.contains(*day)).count() / 60,
            dark_hours
        );
    }
}

#[test]
fn a_dawn_is_only_missed_on_the_days_of_its_rule() {
    let almanac = Almanac {
        zone: Zone::utc(),
        location: Some(BERLIN),
    };
    let rule = read("at dawn on weekdays").unwrap();
    let mut watch = SunWatch::default();
    let missed = (0..4).map(|day| {
        let noon = i64::from(NEW_YEAR + day) * 86_400 + 43_200;
        let updates = watch.look(&mut [("1", &rule)].into_iter(), &almanac, noon);
        updates[0].missed.is_some()
    });
    assert_eq!(missed.collect::<Vec<_>>(), [false, false, true, true]);
}
