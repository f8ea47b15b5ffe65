//! Numbers, modes, formulas, smoothing and ramps.

use super::*;

const KEPT: &str = "
target = { kind = 'number', min = 0, max = 30, step = 0.5, initial = 18, unit = '°C' }
season = { kind = 'mode', options = ['summer', 'Winter'] }
air = { kind = 'sensor', unit = '°C' }
heater = { kind = 'switch', only_while = 'season is winter and air < target' }";

#[test]
fn a_number_and_a_mode_guard_an_output_and_outlive_a_crash() {
    let mut bench = Bench::new(KEPT);
    bench
        .sense("air 19")
        .shows("target 18, season summer")
        .set("heater on", "✗ it runs only while");
    bench
        .set("season WINTER", "✓ Winter")
        .set("target 20.5°C", "✓ 20.5 °C")
        .set("heater on", "✓");
    bench.set("target 19", "✓").shows("heater off");
    bench.crash().shows("target 19, season Winter").is_asleep();
}

#[test]
fn a_kept_value_follows_a_change_of_its_unit_its_limits_and_its_options() {
    let mut bench = Bench::new(KEPT);
    bench.set("target 25", "✓").set("season winter", "✓");
    bench
        .reload(&KEPT.replace("max = 30", "max = 22"))
        .shows("target 22");
    bench
        .reload(
            &KEPT
                .replace("max = 30, step = 0.5", "max = 99")
                .replace("°C", "°F"),
        )
        .shows("target 71.6");
    bench
        .reload(&KEPT.replace("'summer', 'Winter'", "'winter', 'spring', 'summer'"))
        .shows("season winter");
    // A typo in an id loses nothing.
    bench
        .set("season spring", "✓")
        .reload("x.kind = 'number'")
        .crash();
    bench
        .reload(&KEPT.replace("'summer'", "'summer', 'spring'"))
        .shows("season spring");
}

#[test]
fn a_number_ramps_in_its_steps_and_goes_on_after_a_crash() {
    let mut bench = Bench::new(KEPT);
    bench
        .set("target 22 over 8d", "✓ 22 °C over 8d")
        .pass("25h")
        .shows("target 18.5");
    bench
        .crash()
        .pass("3d")
        .says("target", "20 °C, on its way to 22 °C");
    bench.pass("4d").shows("target 22").is_asleep();
    bench
        .set("target 12 over 1h", "✓")
        .pass("30m")
        .set("target 15", "✓")
        .pass("1h")
        .shows("target 15");
}

#[test]
fn a_level_ramps_through_every_step_until_anything_else_changes_it() {
    let mut bench =
        Bench::new("lamp = { kind = 'level', only_while = 'lid is on' }\nlid.kind = 'input'");
    bench
        .sense("lid off")
        .set("lamp 80 over 80s", "✗ it runs only while");
    bench
        .sense("lid on")
        .set("lamp 80 over 80s", "✓ 80% over")
        .pass("40s")
        .shows("lamp 40")
        .pass("40s")
        .shows("lamp 80")
        .is_asleep();
    let levels = bench.log.iter().filter_map(|(.., effect)| match effect {
        Effect::Drive(level) => Some(*level),
        _ => None,
    });
    assert_eq!(levels.collect::<Vec<_>>(), (0..=80).collect::<Vec<_>>());
    bench
        .set("lamp 0 over 80s", "✓")
        .pass("20s")
        .shows("lamp 60")
        .set("lamp 10", "✓")
        .pass("2m")
        .shows("lamp 10");
    bench
        .set("lamp 100 over 1m", "✓")
        .pass("9s")
        .sense("lid off")
        .sense("lid on")
        .pass("2m")
        .shows("lamp 0");
    bench.set("lamp 100 over 1m", "✓");
    bench.ledger.stop(bench.now);
    bench.pass("2m").shows("lamp 0");
}

#[test]
fn formulas_build_on_each_other_and_are_unknown_with_their_sources() {
    let mut bench = Bench::new(
        "margin = { kind = 'sensor', formula = 'air - dew' }
         dew = { kind = 'sensor', formula = 'dew_point(air, humidity)' }
         air = { kind = 'sensor', unit = '°C' }
         humidity = { kind = 'sensor', unit = '%' }
         fogger = { kind = 'switch', only_while = 'margin > 2' }",
    );
    bench
        .sense("air 20")
        .says("dew", "unknown (humidity is unknown)")
        .sense("humidity 50");
    bench
        .says("dew", "9.2")
        .says("margin", "10.7")
        .says("margin", "°C")
        .set("fogger on", "✓");
    bench.sense("humidity 95").shows("fogger off").is_asleep();
}

#[test]
fn a_mean_over_time_weighs_each_value_by_how_long_it_stood_and_then_sleeps() {
    let mut bench = Bench::new(
        "air.kind = 'sensor'
         calm = { kind = 'sensor', formula = 'mean(air, 10m)' }
         peak = { kind = 'sensor', formula = 'max(air, 10m)' }
         tank = { kind = 'sensor', smooth = '1m' }",
    );
    bench
        .sense("air 10")
        .pass("1h")
        .sense("air 20")
        .pass("5m")
        .sense("air 20")
        .shows("calm 15, peak 20");
    bench
        .sense("air 0")
        .pass("30m")
        .shows("calm 0, peak 0")
        .is_asleep();
    bench
        .sense("tank 50")
        .pass("5m")
        .sense("tank 110")
        .pass("1s")
        .sense("tank 50")
        .shows("tank 51");
    bench
        .sense("tank unknown")
        .shows("tank unknown")
        .is_asleep();
}

#[test]
fn a_smoothed_sensor_that_reports_at_a_steady_pace_needs_no_other_wake_up() {
    let mut bench = Bench::new("air = { kind = 'sensor', smooth = '5m' }");
    for step in 0..100 {
        bench.pass("1m").sense(&format!("air {}", step % 7));
        let next = bench.ledger.next_deadline(bench.now);
        assert!(next.is_none_or(|at| at > bench.now + span("1m")), "{step}");
    }
}

#[test]
fn a_formula_that_leads_back_to_its_climate_cannot_spin() {
    let mut bench = Bench::new(
        "mat.kind = 'switch'
         felt = { kind = 'sensor', formula = 'mat * 100', unit = '°C' }
         warm = { kind = 'climate', sensor = 'felt', heat = 'mat', initial = 20 }",
    );
    bench.pass("10s");
    assert!(
        bench
            .log
            .iter()
            .filter(|(.., effect)| *effect == Effect::Drive(100))
            .count()
            <= 11
    );
}
