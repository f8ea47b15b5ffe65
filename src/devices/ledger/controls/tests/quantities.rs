//! Counters, and runs by quantity.

use super::*;

const WATER: &str = "
meter = { kind = 'counter', per_unit = 450, unit = 'L' }
valve = { kind = 'switch', meter = 'meter', max_on = '10m', min_off = '1s', max_per_day = '50 L' }
doser = { kind = 'switch', flow = '60 ml/min', max_per_day = '12 ml' }";

fn counting() -> Bench {
    let mut bench = Bench::new(WATER);
    bench.sense("meter 0");
    bench
}

/// Lets 6 L a minute flow while the valve is open, for up to `seconds`.
fn flow(bench: &mut Bench, seconds: u32) {
    for _ in 0..seconds * 5 {
        bench.pass("200ms");
        if bench.level("valve") > 0 {
            bench.count("meter", 9);
        }
    }
}

#[test]
fn a_counter_has_a_total_a_rate_and_todays_share() {
    let mut bench = counting();
    // 22:00 on some day.
    bench.ledger.set_calendar(Some(1_800_050_400), bench.now);
    bench.set("valve on for 5m", "✓");
    flow(&mut bench, 100);
    bench
        .says("meter", "10 L, 6 L/min, 10 L today")
        .set("valve off", "✓")
        .pass("4s")
        .shows("meter_rate 0");
    bench.pass("1m").crash();
    bench.ledger.set_calendar(Some(1_800_050_564), bench.now);
    bench
        .pass("1h")
        .shows("meter 10, meter_today 10")
        .pass("1h")
        .shows("meter 10, meter_today 0");
    bench
        .count("meter", 450)
        .restart()
        .shows("meter 11, meter_today 1");
    bench
        .sense("meter unknown")
        .shows("meter unknown, meter_rate unknown")
        .sense("meter 0")
        .shows("meter 11");
}

#[test]
fn slow_pulses_give_a_rate_too() {
    let mut bench =
        Bench::new("rain = { kind = 'counter', per_unit = 5, unit = 'mm', rate_per = 'h' }");
    bench
        .sense("rain 0")
        .count("rain", 1)
        .pass("2m")
        .count("rain", 1)
        .shows("rain_rate 6")
        .pass("5m")
        .shows("rain_rate 6");
    bench.pass("2m").shows("rain_rate 0, rain 0.4").is_asleep();
}

#[test]
fn a_dose_by_flow_is_a_timed_run_within_the_days_quantity() {
    let mut bench = counting();
    bench
        .set("doser 5ml", "✓ 5 ml, on for 5s")
        .pass("4999ms")
        .shows("doser on")
        .pass("1m")
        .shows("doser off");
    bench.set("doser 0.005 L", "✓ 5 ml").pass("1m").set(
        "doser 5ml",
        "✓ 2 ml, on for 2s (cut from 5 ml by its max_per_day limit)",
    );
    bench
        .pass("1m")
        .crash()
        .set("doser 1ml", "✗ it has given its 12 ml for these 24 hours");
    bench
        .pass("1d")
        .set("doser 5ml for 1s", "✗ that takes no duration")
        .set("doser 5ml", "✓ 5 ml");
}

#[test]
fn a_metered_run_ends_at_its_quantity_and_at_the_days() {
    let mut bench = counting();
    bench.set("valve 20L", "✓ on until its meter has counted 20 L");
    flow(&mut bench, 100);
    bench.says("valve", "10 L to go");
    flow(&mut bench, 200);
    bench
        .shows("valve off, meter 20")
        .set("valve 40L", "30 L, or for 10m at most (cut from 40 L");
    flow(&mut bench, 500);
    bench
        .shows("valve off, meter 50")
        .pass("2m")
        .crash()
        .set("valve on", "✗ it has given its 50 L")
        .pass("1d")
        .set("valve on", "✓");
    assert_eq!(bench.told("now off, after 20 L"), 1);
}

#[test]
fn a_meter_that_is_lost_or_stuck_cannot_flood() {
    let mut bench = counting();
    bench
        .set("valve 5L", "✓")
        .pass("11m")
        .shows("valve off")
        .set("valve 5L", "✓")
        .sense("meter unknown")
        .shows("valve off");
    bench
        .pass("1m")
        .set("valve 5L", "✗ it needs meter")
        .sense("meter 0");
    // A pause does not bring a dose back as a run with no end.
    bench
        .set("valve 5L", "✓")
        .set("valve off for 5s", "✓")
        .pass("10s")
        .shows("valve off");
    // What a crash interrupts counts whole.
    bench
        .set("valve 45L", "✓")
        .crash()
        .pass("11m")
        .set("valve 20L", "counted 5 L");
}

#[test]
fn a_crash_charges_a_run_with_no_quantity_a_little_more_than_it_has_given() {
    let mut bench = counting();
    bench.set("valve on", "✓");
    flow(&mut bench, 200);
    bench.shows("meter 20").crash().pass("11m");
    let valve = bench.devices.by_id("valve").unwrap();
    let left = bench.ledger.amount_left(valve, bench.now).unwrap();
    assert!((25.0..=27.5).contains(&left), "{left}");
}

#[test]
fn a_dose_is_not_replaced_by_another_and_ends_if_its_flow_is_edited() {
    let mut bench = counting();
    bench
        .set("doser 5ml", "✓")
        .pass("1s")
        .set("doser 1ml", "✗ it is still giving");
    bench
        .pass("3s")
        .shows("doser on")
        .pass("2s")
        .set("doser 4ml", "✓");
    bench
        .reload(WATER)
        .shows("doser on")
        .set("doser 1ml", "✗ it is still giving");
    bench
        .reload(
            &WATER
                .replace("60 ml/min", "600 ml/min")
                .replace("12 ml", "9 L"),
        )
        .shows("doser off");
}
