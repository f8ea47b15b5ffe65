use std::sync::Arc;
use std::time::Duration;

use super::conflicts::ConflictIndex;
use super::engine::LoadedRule;
use super::rule::Rule;
use super::simulation::Simulation;
use super::tests::{BERLIN, GREENHOUSE};
use crate::base::clock::Moment;
use crate::base::mutator;
use crate::devices::condition::Day;
use crate::devices::{Devices, Ledger, SavedState, Value};
use crate::messages::read_back::read_back;

const SAMPLES: [&str; 13] = [
    "when soil moisture-tank > max(fan, 5%) / 2 until (fan-1) * 0.4 then lamp on",
    "when dew_point(air, soil) >= air - 2°C and not (tank < soil) then fan 70",
    "when at dusk+10m on mon-fri, sat and in june or july then feeder press",
    "when between 1 may and the 30th of sept on odd days then mister on unless on the 1st to 3rd",
    "when pump has not run today and (door was open within 1h or air > 30 in the last day) then pump on for 5s",
    "When the Soil Moisture is under 30 % then water pump on for 2 minutes.",
    "if air>=30°C until 26 for 5m and (door is closed or night) then fan 40% else fan off",
    "when sunrise-30m then feeder press unless door is open",
    "when door opens then notify me mqtt \"the soil is at {soil}\" and lamp on for 1h 30m, at most once every 5m",
    "while not (between 22:00 and sunset+1h) then heater on, never when tank ≤ 10.5",
    "when tank < 10 then publish garden/tank '{tank}' and ask “what now?” cooldown an hour",
    "when soil > 5 is not due and lamp is not on then mister on for 20s",
    "when door turns on then set fan to half",
];

#[test]
fn a_rule_means_the_same_from_its_stored_text_and_can_be_run() {
    let devices = Arc::new(Devices::from_toml(GREENHOUSE));
    let parse = |text: &str| Rule::parse(text, &devices, Some(BERLIN));
    mutator::text(1300, &SAMPLES, |text| {
        let Ok(rule) = parse(text) else { return false };
        let stored = parse(&rule.text).unwrap();
        assert_eq!(read_back(&stored, &devices), read_back(&rule, &devices));
        ConflictIndex::new(&mut [("1", &stored)].into_iter(), &devices).warnings("", &rule);

        let ledger = Ledger::new(devices.clone(), &SavedState::default(), Moment::BOOT);
        let mut simulation = Simulation::new(devices.clone(), ledger, Moment::BOOT);
        simulation.load(vec![LoadedRule {
            id: "1".into(),
            rule: rule.into(),
            fired: None,
        }]);
        simulation.engine.set_day(
            Some(Day::at(1_800_000_000, 3600, Some(BERLIN))),
            simulation.now,
        );
        for (number, door) in [(0.0, Value::Off), (99.0, Value::On)] {
            for id in ["soil", "air", "tank"] {
                simulation.feed(devices.find(id).unwrap(), Some(Value::Number(number)));
            }
            simulation.feed(devices.find("door").unwrap(), Some(door));
            simulation.pass_until(simulation.now + Duration::from_secs(10));
        }
        true
    });
}

#[test]
fn a_rule_that_its_ids_would_make_too_long_to_load_again_is_refused() {
    let devices = Devices::from_toml(
        "pump_of_the_north_bed = { kind = 'switch', name = 'P' }\ndoor.kind = 'input'",
    );
    let rule = |padding| {
        format!(
            "when door is on then P on and notify '{}'",
            "x".repeat(padding)
        )
    };
    assert!(
        Rule::parse(&rule(960), &devices, None)
            .err()
            .unwrap()
            .problem
            .contains("the limit is 1000")
    );
    assert!(
        Rule::parse(
            &Rule::parse(&rule(930), &devices, None).unwrap().text,
            &devices,
            None
        )
        .is_ok()
    );
}
