//! Conditions with a formula or a second device in them.

use super::*;
use crate::devices::condition::WrittenUnits;
use crate::messages::read_back::read_back;

const BREWERY: &str = "
beer = { kind = 'sensor', unit = '°C', name = 'Pale ale' }
target = { kind = 'sensor', unit = '°C' }
air = { kind = 'sensor', unit = '°C' }
air-2 = { kind = 'sensor', unit = '°C' }
cellar = { kind = 'sensor', unit = '°F' }
tank = { kind = 'sensor', unit = '%' }
flow = { kind = 'sensor', unit = 'L/min' }
rain = { kind = 'sensor', unit = 'in' }
fan = { kind = 'level' }
fridge = { kind = 'switch' }
door = { kind = 'input' }";

fn read(condition: &str) -> Result<Rule, String> {
    let text = format!("when {condition} then fridge on");
    Rule::parse(&text, &Devices::from_toml(BREWERY), None).map_err(|error| error.to_string())
}

#[test]
fn a_moving_limit_has_a_dead_band_and_is_unknown_with_any_of_its_devices() {
    let mut bench = RuleBench::with(BREWERY, &["when beer > target + 0.2 then fridge on"]);
    for (reading, fridge) in [
        ("beer 20.3", "off"),
        ("target 20.1", "off"),
        ("beer 20.4", "on"),
        ("beer 19.9", "on"),
        ("beer 19.8", "off"),
        ("target 15", "on"),
        ("target unknown", "off"),
    ] {
        bench.set(reading).shows(&format!("fridge {fridge}"));
    }
    assert_eq!(bench.pass("1s").told("\"stale\""), 1);
}

#[test]
fn until_takes_a_formula() {
    let rule = "when air < target until target + 1 then fridge on";
    let mut bench = RuleBench::with(BREWERY, &[rule]);
    bench.set("target 18").set("air 17.9").shows("fridge on");
    bench.set("air 18.9").shows("fridge on");
    bench.set("air 19").shows("fridge off");
    bench.set("air 18").shows("fridge off");
}

#[test]
fn a_guard_with_arithmetic_means_just_what_it_says() {
    let guard = "pump = { kind = 'switch', only_while = 'beer - air > 5', expect = 'flow > tank * 0.1 within 10s' }";
    let mut bench = RuleBench::with(&format!("{BREWERY}\n{guard}"), &[]);
    bench.set("beer 20").set("pump on").shows("pump off");
    bench.set("air 14.9").set("pump on").shows("pump on");
    bench.set("air 15").shows("pump off");
    bench
        .set("air 10")
        .set("tank 50")
        .set("flow 6")
        .set("pump on");
    bench.pass("1m").shows("pump on");
    bench.set("flow 4").pass("11s").shows("pump off");
}

#[test]
fn arithmetic_is_stored_with_ids_and_read_back() {
    let half = "(until it is back by half a degree)";
    for (text, stored, words) in [
        (
            "the pale ale is above the target",
            "the beer is above the target",
            format!("Pale ale (beer) is above target {half}"),
        ),
        (
            "Pale ale>target+0.5°C",
            "beer>target+0.5°C",
            format!("Pale ale (beer) is above target+0.5°C {half}"),
        ),
        (
            "beer-air >= 5",
            "beer - air >= 5",
            format!("beer - air is at least 5 {half}"),
        ),
        (
            "air-2 - air > -1",
            "air-2 - air > -1",
            format!("air-2 - air is above -1 {half}"),
        ),
        (
            "((beer + air) / 2 > 5)",
            "((beer + air) / 2 > 5)",
            format!("(beer + air) / 2 is above 5 {half}"),
        ),
        (
            "abs(air-target) > 2",
            "abs(air - target) > 2",
            format!("abs(air - target) is above 2 {half}"),
        ),
        ("20 < air", "20 < air", format!("20 is below air {half}")),
        (
            "air < 5 until target",
            "air < 5 until target",
            "air is below 5 (until it is back at target)".into(),
        ),
        (
            "tank < fan",
            "tank < fan",
            "tank is below fan (until it is back by 1%)".into(),
        ),
        ("fan * 2 > 90", "fan * 2 > 90", "fan * 2 is above 90".into()),
        (
            "flow > 2 * 3",
            "flow > 2 * 3",
            "flow is above 2 * 3 (until it is back by 2% of that)".into(),
        ),
        (
            "flow > 50L/min",
            "flow > 50L/min",
            "flow is above 50 L/min (until it is back at 49 L/min)".into(),
        ),
    ] {
        let rule = read(text).unwrap();
        assert_eq!(rule.text, format!("when {stored} then fridge on"));
        let said = read_back(&rule, &Devices::from_toml(BREWERY));
        assert!(said.starts_with(&format!("While {words}:")), "{said}");
    }
}

#[test]
fn in_before_a_month_is_no_inch() {
    for text in ["air > target + 1 in may", "rain * 2 > 1 in and in may"] {
        assert!(read(text).unwrap().needs_calendar(), "{text}");
    }
}

#[test]
fn mistakes_in_arithmetic_name_their_remedy() {
    for (text, wanted) in [
        ("air > cellar", "air is in °C, and cellar is in °F"),
        ("(air - tank) > 1", "air is in °C, and tank is in %"),
        ("air < 5 until tank", "air is in °C, and tank is in %"),
        ("air - beer > 5%", "5% is in %"),
        ("mean(air, 5m) > 20", "declare a formula sensor"),
        ("air > max(air, 24h) - 1", "declare a formula sensor"),
        ("air - beer > 2 within 1h", "declare a formula sensor"),
        ("air < target until target - 1", "must be above target"),
        ("air > targt", "did you mean \"target\""),
        ("air > targt + 1", "unknown device \"targt\""),
        ("air-3 > 1", "unknown device \"air-3\""),
        ("air > target + 0,5", "takes no comma"),
        ("air > door", "door has no number"),
        ("air + 1", "a comparison"),
        ("1 < 2", "name a device"),
        ("air < target is due", "a fixed number"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(wanted), "{text}: {error}");
    }
}

#[test]
fn a_stored_formula_keeps_its_meaning_when_the_devices_change() {
    let devices = Devices::from_toml(BREWERY);
    let rule = read("beer - air-2 > 5").unwrap();
    let units = rule.units(&devices, &WrittenUnits::new());
    let reread =
        |config: &str| Rule::parse_in(&units, &rule.text, &Devices::from_toml(config), None);

    let in_fahrenheit = BREWERY.replacen("°C", "°F", 1);
    let mut bench = RuleBench::with(&in_fahrenheit, &[]);
    bench.simulation.load(vec![LoadedRule {
        id: "1".into(),
        rule: reread(&in_fahrenheit).unwrap().into(),
        fired: None,
    }]);
    bench.set("air-2 15").set("beer 68").shows("fridge off");
    bench.set("beer 68.2").shows("fridge on");

    let problem = |config: String| reread(&config).unwrap_err().problem;
    assert!(problem(BREWERY.replacen("°C", "%", 1)).contains("written for beer in °C"));
    assert!(problem(BREWERY.replace("air-2", "loft")).contains("unknown device \"air-2\""));
}
