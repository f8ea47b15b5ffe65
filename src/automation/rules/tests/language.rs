use super::super::conflicts::ConflictIndex;
use super::*;
use crate::devices::condition::{Day, Daytime, Window};
use crate::messages::Words;
use crate::messages::read_back::read_back;

fn read(text: &str) -> Result<Rule, String> {
    Rule::parse(text, &Devices::from_toml(GREENHOUSE), Some(BERLIN))
        .map_err(|error| error.to_string())
}

#[test]
fn a_rule_is_read_back_with_all_that_it_implies() {
    let table = [
        (
            "When the Soil Moisture is under 30 % then water pump on for 2 minutes.",
            "When Soil moisture is below 30% (until it is back at 31%): switch Water pump on for 2m (60s at a time, by \
             its max_on). Again every 12m while it still holds.",
        ),
        (
            "if air>=30°C until 26 for 5m and (door is closed or night) then fan 40%",
            "While air is at least 30 °C (until it is back at 26 °C) for 5m and (door is off (closed) or the time is \
             between sunset and sunrise): keep fan at 40%. Afterwards fan goes back to 0%.",
        ),
        (
            "when sunrise-30m then feeder press unless door is open",
            "When the time reaches 30m before sunrise: press feeder. Never while door is on (open). feeder is switched \
             without asking again.",
        ),
    ];
    for (text, expected) in table {
        let (rule, devices) = (read(text).unwrap(), Devices::from_toml(GREENHOUSE));
        assert_eq!(read_back(&rule, &devices), expected);
        assert_eq!(read_back(&read(&rule.text).unwrap(), &devices), expected);
    }
}

#[test]
fn an_error_points_at_the_word() {
    let table = [
        (
            "when siol < 30 then pump on",
            "siol",
            "did you mean \"soil\"",
        ),
        ("when soil < 30 thn pump on", "thn", "did you mean \"then\""),
        ("when soil < 30 then pump on for 20", "20", "has no unit"),
        ("when air < 70°F then heater on", "70°F", "is read in °C"),
        (
            "when air < 19 until 18 then heater on",
            "18",
            "must be above 19",
        ),
        ("when air < nan then heater on", "nan", "a number"),
        ("when door > 1 then lamp on", ">", "has no number"),
        ("when soil < 30 then air on", "air", "not set"),
        ("when soil < 30 then fan 140", "140", "out of range"),
        (
            "when door opens for 5m then lamp on",
            "door",
            "does not last",
        ),
        (
            "when between 25:00 and 06:00 then lamp on",
            "25:00",
            "a time like",
        ),
        ("when soil < 30 then publish a/# 'x'", "a/#", "without +"),
        ("when soil < 30 then notify 'dry", "'dry", "never closed"),
        (
            "when soil < 30 then pump on please",
            "please",
            "does not belong",
        ),
    ];
    for (text, word, remedy) in table {
        let error = read(text).unwrap_err();
        let marks = error.lines().last().unwrap().chars().skip(2);
        let marked: String = text
            .chars()
            .zip(marks)
            .filter(|(_, mark)| *mark == '^')
            .map(|(c, _)| c)
            .collect();
        assert!(marked == word && error.contains(remedy), "{error}");
    }
}

#[test]
fn shuffled_words_are_refused_or_read_back_the_same_from_their_stored_text() {
    let sample = "when soil < 30 until 40 and not ( door opens ) or 温 ≤ ' sunset+é then water pump on for 5m else , every";
    let (words, mut random) = (
        sample.split(' ').collect::<Vec<_>>(),
        fastrand::Rng::with_seed(1),
    );
    let (devices, mut accepted) = (Devices::from_toml(GREENHOUSE), 0);
    for _ in 0..5000 {
        let mut text = vec![
            "when",
            "soil moisture",
            "<",
            "30",
            "then",
            "pump",
            "on",
            "for",
            "5m",
        ];
        for _ in 0..random.u8(1..3) {
            let place = random.usize(..text.len());
            text.splice(
                place..place + random.usize(..2),
                random.choice(words.iter().copied()),
            );
        }
        if let Ok(rule) = Rule::parse(&text.join(" "), &devices, None) {
            assert_eq!(
                read_back(&Rule::parse(&rule.text, &devices, None).unwrap(), &devices),
                read_back(&rule, &devices)
            );
            accepted += 1;
        }
    }
    assert!(accepted > 50, "{accepted}");
    assert!(
        read(&format!("when {}", "(".repeat(900)))
            .unwrap_err()
            .contains("too deeply")
    );
}

#[test]
fn fights_and_loops_are_flagged_and_rules_that_take_turns_are_not() {
    let table = [
        // Interlocks, which are meant.
        (
            "when soil < 30 then pump on",
            "when tank < 10 then pump off",
            "",
        ),
        (
            "when tank < 10 then pump off",
            "when soil < 30 then pump on for 20s",
            "",
        ),
        (
            "when sunrise then pump on for 20s",
            "when door opens then pump off for 1d",
            "",
        ),
        (
            "when soil < 30 and tank > 20 then pump on",
            "when tank < 10 then pump off",
            "",
        ),
        (
            "when air < 19 then heater on else heater off",
            "when door is open for 1m then heater off",
            "",
        ),
        (
            "when soil < 30 then pump on",
            "when night then pump off",
            "",
        ),
        (
            "when soil < 30 then pump on",
            "when air > 30 then mister on",
            "",
        ),
        // Fights.
        (
            "when soil < 30 then pump on",
            "when soil < 40 then pump off",
            "the safe state wins",
        ),
        (
            "when air < 22 then heater on",
            "when air > 18 then heater off",
            "the safe state wins",
        ),
        (
            "when soil < 30 and door is open then pump on",
            "when door is open then pump off",
            "the safe state wins",
        ),
        (
            "when air < 19 then heater on",
            "when door opens then heater off",
            "the later one wins",
        ),
        (
            "when air > 25 then fan 40",
            "when door is open then fan 90",
            "the higher level wins",
        ),
        (
            "when soil < 30 then pump on",
            "when soil < 40 then mister on",
            "not_with",
        ),
        (
            "when sunrise then pump on for 20s",
            "when sunrise then mister on for 5m",
            "not_with",
        ),
        (
            "when air < 19 then heater on",
            "when air > 21 then heater off",
            "until",
        ),
        (
            "when lamp is on then mister on",
            "when mister is on then lamp off",
            "in a loop",
        ),
        (
            "when tank < 30 then pump on unless tank < 5",
            "when tank < 10 then pump off",
            "the safe state wins",
        ),
        (
            "when soil < 30 then pump on unless tank < 20 or air < 5",
            "when tank < 10 then pump off",
            "",
        ),
        (
            "when tank < 10 then pump off",
            "when soil < 30 then pump on unless tank < 10",
            "",
        ),
        (
            "when air < 19 then heater on",
            "when air > 28 then heater off and notify 'Too hot'",
            "",
        ),
        ("when air < 19 then fan 10", "when air > 25 then fan 90", ""),
        (
            "when night then fan 10",
            "when between 10:00 and 14:00 then fan 90",
            "",
        ),
        (
            "when lamp is on then mister off",
            "when mister is on then lamp off",
            "",
        ),
    ];
    for (one, other, expected) in table {
        let (other, devices) = (read(other).unwrap(), Devices::from_toml(GREENHOUSE));
        let found = ConflictIndex::new(&mut [("1", &other)].into_iter(), &devices)
            .warnings("", &read(one).unwrap())
            .iter()
            .map(Words::words)
            .collect::<String>();
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{one}: {found}"
        );
    }
}

#[test]
fn the_sun_agrees_with_the_python_package_astral() {
    let table = [
        (52.52, 13.4, 2, 1_805_536_800, 430, 1159),
        (52.52, 13.4, 2, 1_813_572_000, 283, 1293),
        (52.52, 13.4, 2, 1_825_236_000, 486, 1053),
        (-33.87, 151.21, 10, 1_813_543_200, 420, 1014),
        (-33.87, 151.21, 10, 1_825_207_200, 294, 1104),
        (-0.18, -78.47, -5, 1_805_562_000, 378, 1104),
        (-13.83, -171.76, 13, 1_825_196_400, 352, 1109),
    ];
    for (latitude, longitude, hours, unix, sunrise, sunset) in table {
        let day = Day::at(
            unix,
            hours * 3600,
            Some(Coordinates {
                latitude,
                longitude,
            }),
        );
        assert!(
            day.sunrise.abs_diff(sunrise) <= 2 && day.sunset.abs_diff(sunset) <= 2,
            "{latitude} {unix}: {day:?}"
        );
    }
}

#[test]
fn a_window_survives_long_days_and_the_poles() {
    let minutes = |latitude, unix, window: Window| {
        let day = Day::at(
            unix,
            7200,
            Some(Coordinates {
                latitude,
                longitude: 15.0,
            }),
        );
        (0..1440)
            .filter(|&minute| window.contains(Day { minute, ..day }))
            .count()
    };
    let (june, december, night) = (
        1_813_572_000,
        1_829_383_200,
        Window(Daytime::Sunset(0), Daytime::Sunrise(0)),
    );
    assert_eq!(
        (minutes(78.0, june, night), minutes(78.0, december, night)),
        (0, 1440)
    );
    assert_eq!(
        minutes(
            52.5,
            june,
            Window(Daytime::Sunset(0), Daytime::Clock(21 * 60))
        ),
        0
    );
    assert_eq!(
        minutes(
            52.5,
            june,
            Window(Daytime::Clock(22 * 60), Daytime::Clock(6 * 60))
        ),
        480
    );
}
