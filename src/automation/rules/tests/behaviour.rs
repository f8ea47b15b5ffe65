use super::*;
use crate::devices::condition::Day;

const WATER: &str = "when soil < 30 then pump on for 20s";
const THERMOSTAT: &str = "when air < 19 until 21 then heater on";

#[test]
fn dry_soil_is_watered_again_after_the_cooldown_and_never_from_a_low_tank() {
    let mut bench = RuleBench::new(&[
        "when soil < 30 then pump on for 20s, at most once an hour, never when tank < 10",
    ]);
    bench
        .set("tank 50")
        .set("soil 20")
        .shows("pump on")
        .pass("20s")
        .shows("pump off");
    bench
        .set("soil 50")
        .set("soil 20")
        .pass("59m")
        .shows("pump off")
        .pass("41s")
        .shows("pump on");
    bench
        .set("tank 9")
        .shows("pump off")
        .pass("3h")
        .set("tank 10.5")
        .shows("pump off");
    bench.set("tank 11").shows("pump on");
    assert_eq!(bench.runs("pump"), 3);
}

#[test]
fn noise_at_a_threshold_switches_once() {
    let mut bench = RuleBench::new(&[
        "when soil < 30 then lamp on",
        "when soil < 30 then mister on for 1s",
    ]);
    for _ in 0..50 {
        bench
            .set("soil 29.9")
            .pass("2s")
            .set("soil 30.1")
            .pass("2s");
    }
    bench
        .pass("1h")
        .shows("lamp on")
        .set("soil 31")
        .shows("lamp off");
    assert_eq!((bench.runs("lamp"), bench.runs("mister")), (1, 1));
}

#[test]
fn a_thermostat_keeps_its_band_within_min_on_min_off_and_max_on() {
    let mut bench = RuleBench::new(&[THERMOSTAT]);
    bench
        .set("air 20")
        .shows("heater off")
        .set("air 18")
        .set("air 20.9")
        .shows("heater on");
    bench
        .set("air 21")
        .pass("59s")
        .shows("heater on")
        .pass("1s")
        .shows("heater off");
    bench
        .set("air 18")
        .pass("299s")
        .shows("heater off")
        .pass("1s")
        .shows("heater on");
    bench
        .pass("2h")
        .shows("heater off")
        .pass("5m")
        .shows("heater on");
    assert_eq!(bench.told("\"refused\""), 2);
}

#[test]
fn a_kept_level_returns_after_a_stop_a_crash_an_interlock_and_an_unplugged_board() {
    let mut bench = RuleBench::new(&["when air > 30 then mister on"]);
    bench
        .set("pump on 10s")
        .set("air 35")
        .shows("mister off")
        .pass("10s")
        .shows("mister on");
    bench
        .stop(true)
        .pass("1h")
        .shows("mister off")
        .stop(false)
        .shows("mister on")
        .crash()
        .shows("mister on");
    let mister = bench.simulation.devices[1].clone();
    bench.simulation.ledger.lose(&mister, bench.simulation.now);
    bench
        .pass("1m")
        .simulation
        .ledger
        .regain(&mister, Moment::BOOT + span("62m"));
    bench.simulation.run();
    bench.shows("mister on");
}

#[test]
fn a_person_wins_until_the_rule_changes_its_mind_their_timer_ends_or_an_hour_has_passed() {
    let mut bench = RuleBench::new(&["when air > 30 then fan 40"]);
    bench
        .set("air 35")
        .set("fan off")
        .set("air 36")
        .pass("59m")
        .shows("fan 0")
        .pass("1m")
        .shows("fan 40");
    bench
        .set("fan 90 5m")
        .pass("4m")
        .shows("fan 90")
        .pass("1m")
        .shows("fan 40");
    bench
        .set("fan off")
        .set("air 20")
        .set("air 35")
        .shows("fan 40");
    bench
        .set("fan 90 5m")
        .set("air 20")
        .shows("fan 90")
        .pass("5m")
        .shows("fan 0");
    bench.set("fan 70").set("air 21").pass("2h").shows("fan 70");
}

#[test]
fn a_dead_sensor_makes_its_outputs_safe_at_once_and_alerts_once() {
    let mut bench = RuleBench::new(&[THERMOSTAT, "when air < 19 then mister on for 1h"]);
    bench
        .set("air 10")
        .shows("heater on")
        .set("air unknown")
        .shows("heater off")
        .shows("mister off");
    for _ in 0..20 {
        bench.set("air 10").set("air unknown");
    }
    assert_eq!((bench.told("\"stale\""), bench.runs("mister")), (1, 1));
    bench
        .pass("6m")
        .set("heater on")
        .pass("1m")
        .shows("heater on");
    bench.pass("5h");
    assert_eq!(bench.told("\"stale\""), 2);
}

#[test]
fn a_sensor_has_a_while_to_give_its_first_value() {
    let mut bench = RuleBench::new(&[]);
    bench
        .set("lamp on")
        .rules
        .push("when air > 40 then lamp off".into());
    bench.load();
    bench.pass("29s").shows("lamp on");
    assert_eq!(bench.told("stale"), 0);
    bench.pass("2s").shows("lamp off");
    assert_eq!(bench.told("stale"), 1);
}

#[test]
fn an_unknown_part_matters_only_where_it_could_change_the_result() {
    let mut bench = RuleBench::new(&[
        "when air > 30 or soil > 80 then fan on",
        "when air > 30 and soil > 80 then lamp on",
    ]);
    bench
        .set("air 35")
        .set("soil 90")
        .set("soil unknown")
        .shows("fan 100")
        .shows("lamp off");
    bench.set("air 20").shows("fan 0");
}

#[test]
fn a_crash_loop_waters_once_and_a_refused_run_uses_up_no_cooldown() {
    let mut bench = RuleBench::new(&[WATER, "when soil < 30 then notify 'soil at {soil}'"]);
    bench
        .stop(true)
        .set("soil 20")
        .pass("1m")
        .crash()
        .stop(false)
        .shows("pump on");
    for _ in 0..8 {
        bench.crash().pass("1m").shows("pump off");
    }
    bench.pass("141s").shows("pump on");
    assert_eq!((bench.runs("pump"), bench.told("soil at 20")), (2, 1));
}

#[test]
fn a_hold_starts_again_when_it_is_broken() {
    let mut bench =
        RuleBench::new(&["when door is open for 5m then notify 'open' else notify 'shut'"]);
    bench
        .set("door on")
        .pass("4m")
        .set("door off")
        .set("door on")
        .pass("4m");
    assert_eq!(bench.told("\"rule\""), 0);
    bench.pass("3h").set("door off");
    assert_eq!((bench.told("open"), bench.told("shut")), (1, 1));
}

#[test]
fn an_edge_needs_a_change_that_was_seen_and_never_shortens_a_run() {
    let mut bench = RuleBench::new(&["when door opens then lamp on for 1m"]);
    bench
        .set("door on")
        .crash()
        .set("door unknown")
        .set("door on")
        .shows("lamp off");
    bench
        .set("door off")
        .set("door on")
        .pass("50s")
        .set("door off")
        .set("door on")
        .pass("59s")
        .shows("lamp on");
    bench
        .pass("1s")
        .shows("lamp off")
        .set("lamp on")
        .set("door off")
        .set("door on")
        .pass("1h")
        .shows("lamp on");
    bench
        .stop(true)
        .set("door off")
        .set("door on")
        .stop(false)
        .shows("lamp off");
}

#[test]
fn among_rules_the_safe_state_wins_and_then_the_higher_level() {
    let mut bench = RuleBench::new(&[
        "when air > 25 then fan 40 else fan 10",
        "when air > 30 then fan 100",
        "when door is open then fan off and pump off",
        WATER,
    ]);
    bench
        .set("door off")
        .set("air 35")
        .shows("fan 100")
        .set("air 27")
        .shows("fan 40")
        .set("air 20")
        .shows("fan 10");
    bench
        .set("door on")
        .set("air 35")
        .set("soil 20")
        .shows("fan 0")
        .shows("pump off");
    bench
        .set("door unknown")
        .shows("fan 0")
        .set("door off")
        .shows("fan 100")
        .shows("pump on");
}

#[test]
fn rules_that_trigger_each_other_are_paused_for_longer_and_longer() {
    let mut bench = RuleBench::new(&[
        "when lamp is off then mister on",
        "when mister is on then lamp on",
    ]);
    bench.pass("1h");
    assert!(
        bench.runs("lamp") <= 70 && (1..=12).contains(&bench.told("rule_loop")),
        "{}",
        bench.runs("lamp")
    );
}

#[test]
fn a_rule_that_is_removed_or_loses_its_sensor_lets_go() {
    let mut bench = RuleBench::new(&[THERMOSTAT, WATER, "when soil < 30 then lamp on"]);
    bench.set("air 10").set("soil 20").rules[1].clear();
    bench.load();
    bench.shows("pump off").shows("heater on");
    let devices = Arc::new(Devices::from_toml(&GREENHOUSE.replace("air = ", "loft = ")));
    bench.reload(devices).shows("heater off").shows("lamp on");
}

#[test]
fn a_window_needs_a_trusted_clock_and_sensor_rules_do_not() {
    let mut bench = RuleBench::new(&[
        "when between sunset and 23:00 then lamp on",
        "when sunrise then feeder press",
        WATER,
    ]);
    bench
        .set("soil 20")
        .shows("pump on")
        .pass("1m")
        .shows("lamp off");
    assert_eq!(bench.told("\"clock\""), 1);
    let mut lit = 0;
    for minute in 0..1440 {
        bench
            .simulation
            .engine
            .set_day(Some(Day::sample(minute, 360, 1200)), bench.simulation.now);
        bench.simulation.run();
        lit += bench
            .pass("1m")
            .simulation
            .ledger
            .view(&Devices::from_toml(GREENHOUSE)[3])
            .level
            .map_or(0, |it| it as i32 / 100);
    }
    assert_eq!((lit, bench.runs("feeder")), (180, 1));
}

#[test]
fn once_all_is_settled_nothing_is_left_to_wake_for() {
    let mut bench = RuleBench::new(&[THERMOSTAT, WATER]);
    bench
        .set("air 10")
        .set("soil 20")
        .set("air 25")
        .set("soil 50")
        .pass("1h");
    assert_eq!(bench.simulation.engine.next_wake(), None);
}

#[test]
fn on_start_never_restores_what_a_rule_was_keeping() {
    let mut bench = RuleBench::with(
        &GREENHOUSE.replace("'level'", "'level', on_start = 'restore'"),
        &["when air > 30 then fan on"],
    );
    bench
        .set("air 35")
        .shows("fan 100")
        .simulation
        .inputs
        .fill(Some(crate::devices::Value::Number(20.0)));
    bench.crash().shows("fan 0");
}

#[test]
fn the_button_on_a_plug_counts_as_a_person_and_its_restart_does_not() {
    let mut bench = RuleBench::new(&["when air > 30 then lamp on"]);
    let lamp = bench.simulation.devices[3].clone();
    let report = |bench: &mut RuleBench, level: Option<u8>| {
        let simulation = &mut bench.pass("1s").simulation;
        simulation
            .ledger
            .follow_remote(&lamp, level, simulation.now);
        simulation.observe(&lamp, level.map(|level| lamp.value_at(level)));
        simulation.run();
    };
    report(bench.set("air 35"), None);
    report(&mut bench, Some(0));
    report(bench.shows("lamp on"), Some(0));
    bench.pass("59m").shows("lamp off");
}

#[test]
fn unless_bars_the_else_too() {
    let mut bench = RuleBench::new(&[
        "when soil > 40 then heater off else heater on and notify 'dry', never when tank < 10",
    ]);
    bench
        .set("tank 50")
        .set("soil 50")
        .set("tank 5")
        .shows("heater off")
        .set("soil 20")
        .shows("heater off");
    assert_eq!((bench.runs("heater"), bench.told("dry\"")), (0, 0));
    bench
        .set("tank 50")
        .shows("heater on")
        .set("tank 5")
        .shows("heater off");
    bench
        .pass("5m")
        .set("tank 50")
        .shows("heater on")
        .set("tank unknown")
        .shows("heater off");
}

#[test]
fn a_cooldown_never_delays_the_safe_state() {
    let mut bench = RuleBench::new(&[
        "when tank < 10 then lamp off and notify 'tank low' at most once an hour",
        "when soil < 30 then lamp on",
        "when door opens then fan off at most once an hour",
    ]);
    bench.set("soil 20").set("door off");
    for _ in 0..3 {
        bench
            .set("tank 50")
            .shows("lamp on")
            .set("tank 5")
            .shows("lamp off")
            .set("tank 10.5")
            .shows("lamp off");
        bench
            .set("fan 50")
            .set("door on")
            .shows("fan 0")
            .set("door off");
    }
    assert_eq!(bench.told("tank low\""), 1);
}

#[test]
fn a_cooldown_spaces_the_switching_on_of_an_else() {
    let mut bench =
        RuleBench::new(&["when air > 25 then lamp off else lamp on at most once an hour"]);
    bench
        .set("air 20")
        .shows("lamp on")
        .pass("30m")
        .set("air 30")
        .shows("lamp off")
        .set("air 20")
        .shows("lamp off");
    bench
        .pass("29m")
        .shows("lamp off")
        .pass("1m")
        .shows("lamp on")
        .set("air 30")
        .shows("lamp off");
    assert_eq!(bench.runs("lamp"), 2);
}

#[test]
fn a_loop_through_the_safe_state_is_paused_despite_its_cooldown() {
    let mut bench = RuleBench::new(&[
        "when lamp is on then lamp off at most once an hour",
        "when air > 30 then lamp on",
    ]);
    assert_eq!(bench.set("air 35").shows("lamp off").told("rule_loop"), 1);
}

#[test]
fn unless_ends_what_an_edge_set_but_not_what_a_person_set_since() {
    let mut bench = RuleBench::new(&["when door opens then heater on never when air > 30"]);
    for bar in ["air 40", "air unknown"] {
        bench
            .pass("5m")
            .set("air 20")
            .set("door off")
            .set("door on")
            .shows("heater on")
            .set(bar)
            .shows("heater off");
    }
    bench
        .pass("5m")
        .set("air 20")
        .set("door off")
        .set("door on")
        .set("heater on")
        .set("air 40")
        .shows("heater on");
}

#[test]
fn a_persons_timer_that_came_first_stands() {
    let mut bench = RuleBench::new(&["when air < 19 then lamp on"]);
    bench
        .set("air 25")
        .set("lamp on 30s")
        .set("air 10")
        .set("air 25")
        .pass("29s")
        .shows("lamp on");
    bench
        .pass("1s")
        .shows("lamp off")
        .set("lamp on 30s")
        .set("air 10")
        .pass("1m")
        .shows("lamp on");
}

#[test]
fn a_dead_band_stays_within_a_percentage() {
    let mut bench = RuleBench::new(&["when soil > 0 then lamp on", "when soil < 100 then fan on"]);
    bench
        .set("soil 50")
        .set("soil 0")
        .shows("lamp off")
        .shows("fan 100")
        .set("soil 100")
        .shows("fan 0");
}

#[test]
fn only_a_forecast_that_is_known_skips_the_watering() {
    let devices = format!("{GREENHOUSE}\nrain = {{ kind = 'sensor', unit = 'mm' }}");
    let water = "when soil < 30 then pump on for 20s unless rain is due";
    let rules = [
        water,
        "when rain > 5 mm is not due then lamp on",
        "when air < 2 is due then heater on",
    ];
    let mut bench = RuleBench::with(&devices, &rules);
    bench
        .set("soil 20")
        .pass("29s")
        .shows("pump off")
        .set("rain 1")
        .pass("1h")
        .shows("pump off")
        .shows("lamp on");
    bench
        .set("rain 6")
        .shows("lamp off")
        .set("rain unknown")
        .shows("pump on")
        .shows("lamp on")
        .shows("heater off");
    bench
        .set("rain 1")
        .shows("pump off")
        .set("air 1")
        .shows("heater on");
    assert_eq!((bench.runs("pump"), bench.told("\"stale\"")), (1, 0));

    RuleBench::with(&devices, &[water])
        .set("soil 20")
        .pass("31s")
        .shows("pump on");
    // A plain comparison is as careful as with any other sensor.
    let mut bench = RuleBench::with(&devices, &["when rain < 1 then lamp on"]);
    bench
        .set("rain 0")
        .shows("lamp on")
        .set("rain unknown")
        .shows("lamp off");
    assert_eq!(bench.told("\"stale\""), 1);
}
