//! A climate's band, its limits and its faults. `plant` has the PID.

use super::*;

const FRIDGE: &str = "
beer = { kind = 'sensor', unit = '°C' }
mat.kind = 'switch'
fridge = { kind = 'switch', min_on = '2m', min_off = '5m' }
dark.kind = 'input'
fermenter = { kind = 'climate', sensor = 'beer', heat = 'mat', cool = 'fridge', band = 0.5 }";

fn at(beer: &str) -> Bench {
    let mut bench = Bench::new(FRIDGE);
    bench
        .sense(beer)
        .shows("fermenter off")
        .set("fermenter 19", "✓ 19 °C");
    bench
}

#[test]
fn an_output_starts_a_band_from_the_setpoint_and_stops_at_it() {
    let mut bench = at("beer 18.5");
    for (beer, outputs) in [
        ("18.5", "mat off, fridge off"),
        ("18.4", "mat on, fridge off"),
        ("18.9", "mat on, fridge off"),
        ("19", "mat off, fridge off"),
        ("19.5", "mat off, fridge off"),
        ("19.6", "mat off, fridge on"),
        ("19.1", "mat off, fridge on"),
        ("19", "mat off, fridge off"),
    ] {
        bench
            .pass("10m")
            .sense(&format!("beer {beer}"))
            .shows(outputs);
    }
    bench
        .pass("10m")
        .is_asleep()
        .says("fermenter", "19 °C, idle (beer is 19 °C)");
}

#[test]
fn a_compressor_keeps_its_shortest_run_and_its_rest_also_over_a_crash() {
    let mut bench = at("beer 21");
    bench
        .pass("30s")
        .sense("beer 17")
        .shows("fridge on, mat off")
        .pass("91s")
        .shows("fridge off, mat on");
    bench
        .sense("beer 21")
        .says("fermenter", "blocked: fridge: off for")
        .pass("298s")
        .shows("fridge off")
        .pass("2s")
        .shows("fridge on");
    bench
        .crash()
        .shows("fermenter 19, fridge off")
        .pass("299s")
        .shows("fridge off")
        .pass("2s")
        .shows("fridge on");
}

#[test]
fn an_unknown_sensor_switches_everything_off_at_once_and_is_reported_once() {
    let mut bench = at("beer 21");
    bench
        .pass("5s")
        .sense("beer unknown")
        .shows("fridge off")
        .pass("1h")
        .sense("beer unknown")
        .is_asleep();
    bench.sense("beer 17").shows("mat on");
    assert_eq!(
        (bench.told("beer is unknown"), bench.told("beer is back")),
        (1, 1)
    );
}

#[test]
fn an_output_with_no_effect_is_reported_and_one_that_is_slow_is_not() {
    let mut bench = at("beer 15");
    for tenth in 1..20 {
        bench
            .pass("20m")
            .sense(&format!("beer {}", 15.0 + f64::from(tenth) / 10.0));
    }
    assert_eq!(bench.told("no closer"), 0);
    bench.pass("3h").shows("mat on");
    assert_eq!(
        bench.told("mat has been fully on for 1h, and beer has come no closer"),
        1
    );
}

#[test]
fn its_outputs_are_its_own_while_it_is_on_but_anyone_can_switch_them_off() {
    let mut bench = at("beer 17");
    bench
        .set("fridge on", "✗ fermenter runs it")
        .set("mat off", "✓")
        .says("fermenter", "switched off by hand");
    bench
        .pass("59m")
        .shows("mat off")
        .pass("2m")
        .shows("mat on");
    bench
        .set("mat off", "✓")
        .pass("2s")
        .set("fermenter on", "✓ 19 °C")
        .shows("mat on");
    bench
        .set("fermenter off", "✓ off")
        .shows("mat off")
        .set("mat on for 1m", "✓")
        .pass("2m")
        .crash()
        .shows("fermenter off, mat off");
}

#[test]
fn a_stop_and_a_hold_bar_it_and_then_it_goes_on() {
    let mut bench = at("beer 17");
    bench.ledger.stop(bench.now);
    bench
        .pass("1m")
        .shows("mat off")
        .set("fermenter 25", "✗ the emergency stop");
    bench.ledger.resume(bench.now);
    bench
        .pass("1s")
        .shows("mat on")
        .set("fermenter hold for 1d", "✓ off for 1d")
        .crash()
        .pass("23h")
        .shows("mat off");
    assert!(matches!(
        bench.order("fermenter 25", OrderSource::Unattended),
        Err(Refusal::Held { .. })
    ));
    bench
        .says("fermenter", "held for")
        .pass("61m")
        .shows("fermenter 19, mat on");
    bench
        .set("fermenter off for 1d", "✓")
        .pass("2s")
        .set("fermenter 20", "✓")
        .shows("mat on");
}

#[test]
fn the_night_has_a_setpoint_of_its_own() {
    let config = FRIDGE.replace(
        "band = 0.5",
        "initial = 22, night = 16, night_when = 'dark is on'",
    );
    let mut bench = Bench::new(&config);
    bench
        .sense("dark off")
        .shows("fermenter 22")
        .sense("dark on")
        .says("fermenter", "16 °C, for the night");
    bench
        .set("fermenter 15", "✓")
        .sense("dark off")
        .shows("fermenter 22")
        .crash()
        .sense("dark on")
        .shows("fermenter 15");
    bench
        .reload(&config.replace("night = 16", "night = 17"))
        .shows("fermenter 17");
}

#[test]
fn a_ramp_starts_from_the_sensor_when_the_climate_was_off() {
    let mut bench = Bench::new(FRIDGE);
    bench
        .set("fermenter on", "✗ it has no setpoint")
        .set("fermenter 4 over 2d", "✗ it needs beer");
    bench
        .sense("beer 20")
        .set("fermenter 4 over 2d", "✓")
        .shows("fermenter 20")
        .pass("1d")
        .shows("fermenter 12");
    bench.crash().pass("25h").shows("fermenter 4");
}

#[test]
fn a_reload_leaves_no_output_on_that_its_climate_has_lost() {
    let mut bench = at("beer 17");
    bench.reload(&FRIDGE.replace("0.5", "0.3")).shows("mat on");
    bench
        .reload(&FRIDGE.replace("heat = 'mat', ", ""))
        .shows("mat off, fermenter 19");
}

#[test]
fn a_new_setpoint_leaves_a_hold_on_one_output_and_off_always_stops_both() {
    let mut bench = at("beer 17");
    bench
        .set("mat hold for 1h", "✓")
        .pass("2s")
        .set("fermenter 23", "✓")
        .pass("59m")
        .shows("mat off");
    bench
        .pass("2m")
        .shows("mat on")
        .set("fermenter off", "✓")
        .pass("2s");
    bench
        .set("mat on", "✓")
        .set("fermenter off", "✓")
        .shows("mat off");
}
