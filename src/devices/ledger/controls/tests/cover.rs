//! A cover's moves, its inputs and its faults.

use super::*;

const HATCH: &str = "
up.kind = 'switch'
down.kind = 'switch'
top.kind = 'input'
bottom.kind = 'input'
knob.kind = 'input'
beam.kind = 'input'
hatch = { kind = 'cover', open = 'up', close = 'down', open_stop = 'top', closed_stop = 'bottom', travel = '20s', button = 'knob', obstruction = 'beam' }";

fn closed() -> Bench {
    let mut bench = Bench::new(HATCH);
    bench
        .sense("top off")
        .sense("knob off")
        .sense("beam off")
        .sense("bottom on")
        .shows("hatch 0");
    bench
}

fn half_open() -> Bench {
    let mut bench = closed();
    bench
        .set("hatch 50", "✓ moving to 50% open")
        .sense("bottom off")
        .pass("11s")
        .shows("hatch 50, up off");
    bench
}

#[test]
fn it_runs_to_an_end_stop_and_by_time_to_a_position() {
    let mut bench = half_open();
    bench
        .set("hatch open", "✓ opening, which takes about 10s")
        .pass("4s")
        .says("hatch", "70% open, opening");
    bench
        .pass("7s")
        .shows("hatch 99, up on")
        .sense("top on")
        .shows("hatch 100, up off");
    bench
        .set("hatch open", "✓ already open")
        .pass("1m")
        .is_asleep();
}

#[test]
fn a_reversal_waits_out_the_dead_time_and_a_stop_ends_that_wait() {
    let mut bench = half_open();
    bench
        .set("hatch open", "✓")
        .pass("2s")
        .set("hatch close", "✓ closing")
        .pass("499ms")
        .shows("up off, down off")
        .pass("2ms")
        .shows("down on");
    bench
        .set("hatch open", "✓")
        .set("hatch stop", "✓ stopped")
        .pass("1m")
        .shows("up off, down off");
    bench
        .set("hatch open", "✓")
        .set("hatch close", "✓")
        .pass("1ms");
    bench.ledger.make_safe(bench.now);
    bench
        .pass("1s")
        .shows("up off, down off")
        .set("up on", "✗ hatch runs it");
}

#[test]
fn its_button_opens_stops_and_closes() {
    let mut bench = closed();
    for outputs in [
        "up on, down off",
        "up off, down off",
        "up off, down on",
        "up off, down off",
        "up on, down off",
    ] {
        bench
            .pass("2s")
            .sense("knob on")
            .shows(outputs)
            .sense("knob off")
            .sense("bottom off");
    }
    // A button that comes back pressed from being unknown was not seen to be pressed.
    bench.sense("knob unknown").sense("knob on").shows("up on");
}

#[test]
fn an_obstruction_bars_closing_and_opens_it_again() {
    let mut bench = half_open();
    bench
        .set("hatch close", "✓")
        .pass("2s")
        .sense("beam on")
        .shows("down off")
        .pass("1s")
        .shows("up on");
    bench
        .set("hatch close", "✗ beam says that something is in its way")
        .sense("beam unknown")
        .set("hatch close", "✗ it needs beam");
    assert_eq!(bench.told("has stopped it from closing"), 1);
}

#[test]
fn one_that_does_not_arrive_is_stopped_and_reported() {
    let mut bench = closed();
    bench
        .set("hatch open", "✓")
        .sense("bottom off")
        .pass("24s")
        .shows("up on")
        .pass("2s")
        .shows("up off, hatch unknown");
    assert_eq!(bench.told("has not reached top in 25s"), 1);
    bench
        .set("hatch close", "✓")
        .pass("1s")
        .sense("bottom unknown")
        .shows("down off");
    assert_eq!(bench.told("it needs bottom"), 1);
    bench
        .sense("bottom on")
        .sense("top on")
        .set("hatch close", "✗ both its end stops are on");
}

#[test]
fn its_position_outlives_a_restart_but_after_a_crash_it_needs_an_end_stop() {
    let mut bench = half_open();
    bench
        .restart()
        .shows("hatch 50")
        .crash()
        .says("hatch", "unknown (it has not been seen at an end");
    bench
        .set("hatch 30", "✗ its state is unknown")
        .set("hatch close", "✓")
        .pass("9s")
        .shows("hatch unknown");
    bench
        .sense("bottom on")
        .shows("hatch 0, down off")
        .crash()
        .shows("hatch 0");
    bench.sense("bottom off").shows("hatch unknown");
}

#[test]
fn with_no_end_stops_a_whole_travel_finds_its_position() {
    let mut bench = Bench::new(
        "up.kind = 'switch'\ndown.kind = 'switch'\nvent = { kind = 'cover', open = 'up', close = 'down', travel = '10s', close_travel = '5s' }",
    );
    bench
        .shows("vent unknown")
        .set("vent open", "✓")
        .pass("10900ms")
        .shows("up on")
        .pass("1s")
        .shows("vent 100");
    bench
        .set("vent 40", "about 3s")
        .pass("3s")
        .shows("vent 40, down off");
}

#[test]
fn a_hold_stops_it_and_bars_all_but_a_person() {
    let mut bench = half_open();
    bench
        .set("hatch open", "✓")
        .pass("2s")
        .set("hatch hold for 1h", "✓ stopped for 1h")
        .shows("up off, hatch 60");
    assert!(matches!(
        bench.order("hatch close", OrderSource::Rule { urgent: false }),
        Err(Refusal::Held { .. })
    ));
    bench
        .pass("1s")
        .sense("knob on")
        .shows("down off")
        .set("hatch close", "✓")
        .shows("down on");
    assert_eq!(bench.reading("up").guarding.held, None);
}

#[test]
fn neither_off_nor_an_order_past_a_held_output_starts_the_motor() {
    let mut bench = half_open();
    bench.set("hatch off", "✓ stopped").shows("down off");
    bench
        .set("down hold for 1h", "✓")
        .set("hatch close", "✗")
        .shows("down off");
    bench
        .set("hatch open", "✓")
        .set("hatch close", "✗")
        .shows("up on");
}
