//! Rules that keep an output safe, holds, and what making safe must not set off.

use super::*;

const DRY: &str = "when tank < 10 then lamp off";

#[test]
fn a_rule_that_keeps_an_output_safe_because_of_a_sensor_binds_a_person() {
    for rule in [
        DRY,
        "when lamp is on and tank < 10 then lamp off",
        "when tank >= 10 then fan 10 else lamp off",
    ] {
        let mut bench = RuleBench::new(&[rule]);
        bench
            .set("lamp on")
            .set("tank 3")
            .set("lamp on")
            .pass("1h")
            .set("tank unknown")
            .set("lamp on 5s");
        assert_eq!(bench.runs("lamp"), 0, "{rule}");
        bench
            .set("tank 50")
            .set("lamp on")
            .shows("lamp on")
            .set("tank 3")
            .shows("lamp off");
    }
}

#[test]
fn an_override_lasts_for_its_run_or_an_hour_and_covers_no_further_rule() {
    let mut bench = RuleBench::new(&[DRY, "when air > 40 then lamp off"]);
    bench
        .set("tank 3")
        .set("air 20")
        .set("lamp on override")
        .pass("59m")
        .shows("lamp on")
        .pass("1m")
        .shows("lamp off");
    bench
        .set("lamp on 3h override")
        .pass("179m")
        .shows("lamp on")
        .pass("1m")
        .shows("lamp off");
    bench
        .set("lamp on override")
        .set("air 50")
        .shows("lamp off");
    bench
        .set("air 20")
        .set("lamp on override")
        .set("lamp off")
        .set("lamp on")
        .shows("lamp off");
    bench
        .set("tank unknown")
        .set("lamp on override")
        .pass("5m")
        .shows("lamp on")
        .set("tank 3")
        .shows("lamp off");
}

#[test]
fn other_rules_give_way_to_a_person_as_before() {
    let rules = [
        "when tank < 10 then lamp off, overridable",
        "when between 00:00 and 24:00 then lamp off",
        "when fan is off then lamp off",
        "when tank > 10 then lamp on else lamp off",
    ];
    for rule in rules {
        let mut bench = RuleBench::new(&[rule]);
        bench
            .simulation
            .set_calendar(0, crate::devices::condition::Day::at(0, 0, None));
        bench
            .set("tank 3")
            .set("lamp on")
            .pass("59m")
            .shows("lamp on")
            .pass("1m")
            .shows("lamp off");
    }
}

#[test]
fn on_start_never_energises_what_a_rule_keeps_safe() {
    let devices = GREENHOUSE.replace("lamp = { ", "lamp = { on_start = 'on', ");
    for rule in [DRY, "when tank < 10 then lamp off, overridable"] {
        let mut bench = RuleBench::with(&devices, &[rule]);
        bench.crash().pass("1m").set("tank 3").crash().pass("1m");
        assert_eq!(bench.runs("lamp"), 0);
        bench.set("tank 50").shows("lamp on");
    }
}

#[test]
fn a_paused_run_goes_on_only_if_its_rule_still_stands_behind_it() {
    let rules = [
        "when door opens then lamp on",
        "when door opens then lamp on for 1m",
        "when door is open then lamp on",
    ];
    for rule in rules.map(|rule| format!("{rule} unless tank < 10")) {
        let paused = || {
            let mut bench = RuleBench::new(&[&rule]);
            bench
                .set("tank 50")
                .set("door off")
                .set("door on")
                .set("lamp off 2s")
                .shows("lamp off");
            bench
        };
        paused()
            .pass("3s")
            .shows("lamp on")
            .set("tank 5")
            .shows("lamp off");
        for bar in ["tank 5", "tank unknown"] {
            assert_eq!(paused().set(bar).pass("2h").runs("lamp"), 1, "{rule}");
        }
        let mut bench = paused();
        bench.rules.clear();
        bench.load();
        assert_eq!(bench.pass("2h").runs("lamp"), 1, "{rule}");
    }
}

#[test]
fn a_hold_outlasts_a_thermostat_changing_its_mind_and_a_restart() {
    let devices = GREENHOUSE.replace("lamp = { ", "lamp = { on_start = 'restore', ");
    let mut bench = RuleBench::with(&devices, &["when air < 19 then lamp on"]);
    bench
        .set("air 10")
        .set("lamp off 3d")
        .set("air 22")
        .set("air 10")
        .crash()
        .pass("71h")
        .shows("lamp off");
    assert_eq!(bench.runs("lamp"), 1);
    bench
        .pass("1h")
        .shows("lamp on")
        .set("lamp off 1h")
        .set("air 22")
        .crash()
        .pass("2h")
        .shows("lamp off");
}

#[test]
fn making_safe_starts_nothing() {
    let rules = [
        "when mister turns off then lamp on for 4s",
        "when mister turns off then fan on",
        "when mister is off and door is open then lamp on",
        "when door is open and mister is off for 2s then lamp on for 4s",
        "when mister is on or door is closed then heater off else lamp on",
        // It waits for the mister, with which it is interlocked.
        "when door is open then pump on for 5s",
    ];
    let ways: [fn(&mut RuleBench); 2] = [
        |bench| _ = bench.everything_off(),
        |bench| bench.simulation.ledger.make_safe(bench.simulation.now),
    ];
    for (rule, make_safe) in rules
        .into_iter()
        .flat_map(|rule| ways.map(|way| (rule, way)))
    {
        let mut bench = RuleBench::new(&[rule]);
        bench.simulation.ledger.want_starts(bench.simulation.now);
        make_safe(
            bench
                .set("door off")
                .set("mister on")
                .set("door on")
                .pass("1s"),
        );
        bench.simulation.run();
        let runs = |bench: &mut RuleBench| {
            ["lamp", "fan", "pump"]
                .map(|id| bench.runs(id))
                .iter()
                .sum::<usize>()
        };
        assert_eq!(runs(bench.pass("5m")), 0, "{rule}");
        // Switched off in the ordinary way, it does set the rule off.
        bench
            .set("door off")
            .set("mister on")
            .set("door on")
            .set("mister off")
            .pass("5s");
        assert_eq!(runs(&mut bench), 1, "{rule}");
    }
}

#[test]
fn a_press_that_is_refused_is_dropped_and_reported_but_may_wait_out_a_dead_time() {
    let devices = "up = { kind = 'switch', not_with = ['down'], dead_time = '2s' }
                   down = { kind = 'switch', min_off = '5s' }
                   button.kind = 'input'
                   bottom.kind = 'input'";
    let mut bench = RuleBench::with(
        devices,
        &[
            "when button turns on then down on for 1s",
            "when bottom is on then down off",
        ],
    );
    let press = |bench: &mut RuleBench| _ = bench.set("button off").set("button on");
    press(bench.set("bottom off").set("up on 3s"));
    press(bench.pass("20s").set("bottom on"));
    press(bench.set("bottom off").pass("20s").set("down off 3s"));
    assert_eq!(
        (
            bench.pass("20s").runs("down"),
            bench.told("does not try again")
        ),
        (0, 3)
    );
    press(bench.set("up on").set("up off"));
    press(bench.pass("2s").shows("down on").pass("2s"));
    assert_eq!(
        (
            bench.pass("20s").runs("down"),
            bench.told("does not try again")
        ),
        (1, 4)
    );
}

#[test]
fn a_guard_that_has_lost_its_sensor_holds_and_other_rules_let_go() {
    let renamed = || {
        Arc::new(Devices::from_toml(
            &GREENHOUSE.replace("tank = ", "barrel = "),
        ))
    };
    for (rule, holds) in [
        (DRY, true),
        ("when tank goes below 5 then fan 20 and lamp off", true),
        ("when tank < 10 then fan off", false),
        ("when tank < 10 and door opens then lamp off", false),
        ("when tank > 10 then lamp on else lamp off", false),
    ] {
        let mut bench = RuleBench::new(&[rule]);
        bench.set("tank 50").set("door off").reload(renamed());
        bench
            .set("lamp on")
            .shows(if holds { "lamp off" } else { "lamp on" });
    }
}

#[test]
fn a_rule_binds_a_pulse_too_and_so_does_one_that_pauses() {
    let mut bench = RuleBench::new(&[
        "when tank < 10 then feeder off",
        "when tank < 10 then lamp off for 1m",
    ]);
    bench
        .set("tank 50")
        .set("lamp on")
        .set("tank 3")
        .shows("lamp off")
        .set("feeder press")
        .set("lamp on")
        .pass("5m");
    assert_eq!((bench.runs("feeder"), bench.runs("lamp")), (0, 1));
    bench
        .set("tank 50")
        .shows("lamp on")
        .set("feeder press")
        .shows("feeder on");
}

#[test]
fn a_restart_does_not_give_a_dry_pump_the_time_of_a_for() {
    let mut bench = RuleBench::new(&["when tank < 10 for 5m then lamp off"]);
    bench
        .set("tank 50")
        .set("tank 3")
        .set("lamp on")
        .pass("4m")
        .shows("lamp on")
        .pass("1m")
        .shows("lamp off");
    bench
        .crash()
        .pass("1m")
        .set("lamp on")
        .shows("lamp off")
        .set("tank 50")
        .set("lamp on")
        .shows("lamp on");
}

#[test]
fn outputs_that_were_paused_together_go_on_together_but_an_overridden_run_does_not() {
    let devices = "pump = { kind = 'switch', only_while = 'valve is on' }\nvalve.kind = 'switch'\ntank.kind = 'sensor'";
    let mut bench = RuleBench::with(devices, &["when tank < 10 then valve off"]);
    bench
        .set("tank 50")
        .set("valve on")
        .set("pump on")
        .set("pump off 2s")
        .set("valve off 2s")
        .pass("4s")
        .shows("pump on");
    bench
        .set("tank 3")
        .set("valve on override")
        .set("valve off 2s");
    assert_eq!(
        bench
            .simulation
            .ledger
            .view(&bench.simulation.devices[1])
            .timer,
        None
    );
}
