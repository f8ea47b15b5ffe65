//! Guards, holds, daily totals and what outputs inherit, on a clock that the test moves.

use super::*;
use crate::base::clock::Timestamp;
use crate::devices::SafetyRules;

const SENSORS: &str = "tank.kind = 'sensor'\nflow.kind = 'sensor'\nair.kind = 'sensor'\nlid = { kind = 'input', class = 'door' }\n";

impl TestLedger {
    /// A switch called `pump`, with these keys.
    fn pump(keys: &str) -> Self {
        Self::new(&format!("{SENSORS}pump = {{ kind = 'switch', {keys} }}"))
    }

    fn schedule(&mut self, words: &str) -> Result<Grant, Refusal> {
        self.order(words, self.now, OrderSource::Unattended)
    }

    #[track_caller]
    fn refuses(&mut self, words: &str, source: OrderSource) -> String {
        self.order(words, self.now, source).unwrap_err().words()
    }

    fn ever_on(&mut self) -> bool {
        self.ledger
            .take_effects()
            .iter()
            .any(|(_, effect)| matches!(effect, Effect::Drive(1..)))
    }

    /// With each output on the pin that is given for its id.
    fn wire(devices: &str, pins: &[(&str, &str)]) -> Arc<Devices> {
        let mut devices = Devices::from_toml(devices);
        for (id, pin) in pins {
            devices.set_address(devices.find(id).unwrap().index, Some(pin.to_string()));
        }
        devices.into()
    }

    fn reload(&mut self, devices: Arc<Devices>) {
        let rules = SafetyRules {
            devices: devices.clone(),
            ..SafetyRules::default()
        };
        self.ledger
            .rewire(devices.clone(), rules, &|_| true, self.now);
        let new: Vec<_> = devices
            .outputs()
            .filter(|device| self.ledger.view(device).level.is_none())
            .collect();
        new.into_iter()
            .for_each(|device| self.ledger.regain(device, self.now));
        self.devices = devices;
    }
}

#[test]
fn only_while_refuses_everyone_and_ends_a_run_at_once() {
    let mut test = TestLedger::pump("only_while = 'tank > 10 and lid is closed', min_on = '1m'");
    test.sense("lid off");
    for tank in ["tank unknown", "tank 10", "tank -3"] {
        test.sense(tank);
        for source in [
            OrderSource::Person,
            OrderSource::Model,
            OrderSource::Unattended,
            OrderSource::Rule { urgent: true },
        ] {
            assert!(
                test.refuses("pump on", source)
                    .contains("only while tank > 10 and lid is closed")
            );
        }
    }
    assert!(!test.ever_on());
    for (bad, good) in [
        ("tank 10", "tank 10.1"),
        ("tank unknown", "tank 50"),
        ("lid on", "lid off"),
    ] {
        test.sense(good);
        test.set("pump on").unwrap();
        test.sense(bad);
        assert_eq!(test.state("pump"), "off");
        test.sense(good);
        assert_eq!(test.after("1h", "pump"), "off");
    }
}

#[test]
fn only_while_takes_a_delay_and_a_dead_band() {
    let mut test = TestLedger::pump("only_while = 'tank > 20 until 10 for 5s'");
    test.sense("tank 21");
    assert_eq!(test.set("pump on").unwrap_err().wait(), Some(span("5s")));
    test.pass(span("5s"));
    test.set("pump on").unwrap();
    test.sense("tank 11");
    assert_eq!(test.after("1m", "pump"), "on");
    test.sense("tank 10");
    assert_eq!(test.state("pump"), "off");
}

#[test]
fn on_start_waits_for_its_guard_and_a_paused_run_is_dropped_by_it() {
    let mut test = TestLedger::pump("only_while = 'tank > 10', on_start = 'on'");
    test.crash();
    test.sense("tank 3");
    test.pass(span("1h"));
    assert!(!test.ever_on());
    test.sense("tank 50");
    assert_eq!(test.after("1ms", "pump"), "on");
    test.set("pump on").unwrap();
    test.set("pump off 2s").unwrap();
    test.sense("tank 3");
    test.pass(span("3s"));
    test.sense("tank 50");
    assert_eq!(test.after("1h", "pump"), "off");
}

#[test]
fn a_pump_with_no_flow_stays_off_until_a_person_switches_it_on() {
    let mut test = TestLedger::pump("expect = 'flow > 0.5 within 10s'");
    test.schedule("pump on").unwrap();
    assert_eq!(
        [test.after("9s", "pump"), test.after("1s", "pump")],
        ["on", "off"]
    );
    test.crash();
    assert!(
        test.refuses("pump on", OrderSource::Unattended)
            .contains("(expect)")
    );
    test.set("pump on").unwrap();
    test.pass(span("9s"));
    test.sense("flow 2");
    assert_eq!(test.after("1h", "pump"), "on");
    // It runs dry later on, and short pauses buy it no time.
    test.sense("flow 0");
    test.pass(span("6s"));
    test.set("pump off 1ms").unwrap();
    assert_eq!(
        [test.after("3s", "pump"), test.after("1s", "pump")],
        ["on", "off"]
    );
}

#[test]
fn a_heater_must_warm_its_probe_and_keep_it_warm() {
    let mut test = TestLedger::pump("expect = 'air rises by 0.2 within 10m'");
    test.sense("air 20.1");
    test.schedule("pump on 9m").unwrap();
    test.pass(span("1h"));
    test.schedule("pump on").unwrap();
    test.pass(span("9m"));
    test.sense("air 20.3");
    assert_eq!(test.after("5h", "pump"), "on");
    test.sense("air 15");
    assert_eq!(
        [test.after("599s", "pump"), test.after("1s", "pump")],
        ["on", "off"]
    );
    assert!(test.schedule("pump on").is_err());
    assert!(
        test.ledger
            .release(test.devices.find("pump").unwrap(), test.now)
    );
    assert!(test.schedule("pump on").is_ok());
}

#[test]
fn max_per_day_cuts_refuses_and_outlasts_a_crash_in_mid_run() {
    let mut test = TestLedger::pump("max_per_day = '20m'");
    test.set("pump on 12m").unwrap();
    test.pass(span("6h"));
    let cut = Grant::Timed {
        level: FULL,
        length: span("8m"),
        asked: span("1h"),
        cut_by: Some(RunLimit::MaxPerDay),
    };
    assert_eq!(test.set("pump on 1h"), Ok(cut));
    test.pass(span("5m"));
    test.crash();
    test.set("pump on").unwrap();
    assert_eq!(
        [test.after("179s", "pump"), test.after("1s", "pump")],
        ["on", "off"]
    );
    test.crash();
    assert_eq!(
        test.set("pump on").unwrap_err().wait(),
        Some(span("17h52m"))
    );
    test.pass(span("17h52m"));
    assert_eq!(test.set("pump on 12m").unwrap().length(), Some(span("12m")));
}

#[test]
fn runs_with_no_real_rest_between_them_count_as_one() {
    for (max_on, run, gap) in [
        ("2s", "2s", "10ms"),
        ("2s", "700ms", "900ms"),
        ("1h", "25m", "1m"),
    ] {
        let mut test = TestLedger::pump(&format!("max_on = '{max_on}'"));
        let mut total = Duration::ZERO;
        while let Ok(grant) = test.schedule(&format!("pump on {run}")) {
            total += grant.length().unwrap();
            assert!(total <= span(max_on));
            test.pass(span(run) + span(gap));
        }
        assert_eq!((total, test.was_cut_off()), (span(max_on), true));
    }
    let mut test = TestLedger::pump("max_on = '60s'");
    for _ in 0..10 {
        assert_eq!(
            test.schedule("pump on 50s").unwrap().length(),
            Some(span("50s"))
        );
        test.pass(span("1m"));
    }
    test.set("pump on").unwrap();
    test.pass(span("59s"));
    test.set("pump off 1ms").unwrap();
    assert_eq!(test.after("2s", "pump"), "off");
}

#[test]
fn a_hold_bars_all_but_a_person_and_nobody_else_shortens_it() {
    let mut test = TestLedger::pump("on_start = 'on'");
    test.set("pump off 3d").unwrap();
    assert_eq!(
        test.schedule("pump off 1s").unwrap().length(),
        Some(span("3d"))
    );
    test.set("pump off").unwrap();
    test.ledger.stop(test.now);
    test.ledger.resume(test.now);
    test.crash();
    test.pass(span("2d"));
    for source in [
        OrderSource::Model,
        OrderSource::Unattended,
        OrderSource::Rule { urgent: false },
    ] {
        assert!(
            test.refuses("pump on", source)
                .contains("held for another 1d")
        );
    }
    assert!(!test.ever_on());
    assert_eq!(test.after("1d", "pump"), "on");
    test.ledger.hold(
        test.devices.find("pump").unwrap(),
        span("1h"),
        OrderSource::Person,
        test.now,
    );
    test.set("pump on 1s").unwrap();
    assert!(test.schedule("pump on").is_ok());
}

#[test]
fn a_long_pause_ends_a_run_that_max_on_would_have_ended() {
    let mut test = TestLedger::pump("max_on = '60s'");
    test.set("pump on").unwrap();
    assert_eq!(
        test.set("pump off 3d"),
        Ok(Grant::Held {
            length: span("3d"),
            resumes: None
        })
    );
    assert_eq!(test.after("3d", "pump"), "off");
}

#[test]
fn a_plug_that_comes_on_by_itself_during_a_hold_is_switched_back() {
    let mut test = TestLedger::pump("name = 'Plug'");
    test.set("pump off 1h").unwrap();
    test.ledger
        .follow_remote(test.devices.find("pump").unwrap(), Some(FULL), test.now);
    assert_eq!(test.after("1ms", "pump"), "off");
}

#[test]
fn a_power_cut_lengthens_a_hold_only_until_the_calendar_is_trusted() {
    const THEN: i64 = 1_800_000_000;
    let mut test = TestLedger::pump("max_per_day = '10m'");
    test.pass(span("1h"));
    test.set("pump on 10m").unwrap();
    test.pass(span("1h"));
    test.set("pump off 3d").unwrap();
    test.ledger.set_calendar(Some(THEN), test.now);
    // A later process of the same boot passes the date on, though it never looks at the calendar.
    test.crash();
    let mut saved_state = test.ledger.saved_state(test.now);
    let written = serde_json::json!({"boot": "earlier", "at": test.now + span("1s"), "unix": THEN});
    saved_state.carry(&serde_json::from_value::<Timestamp>(written).unwrap());
    (test.ledger, test.now) = (
        Ledger::new(test.devices.clone(), &saved_state, Moment::BOOT),
        Moment::BOOT,
    );
    let status = |test: &TestLedger| {
        test.ledger
            .guard_status(test.devices.find("pump").unwrap(), test.now)
    };
    assert_eq!(
        (status(&test).held, status(&test).left_today),
        (Some(span("3d") - span("1s")), Some(Duration::ZERO))
    );
    test.ledger.set_calendar(Some(THEN + 2 * 86_400), test.now);
    assert_eq!(
        (status(&test).held, status(&test).left_today),
        (Some(span("1d 2s")), Some(span("10m")))
    );
}

#[test]
fn what_an_output_owes_stays_with_its_pin_and_with_its_id() {
    let config =
        |id: &str| format!("{id} = {{ kind = 'switch', min_off = '1h', max_per_day = '1m' }}");
    let changes = [("well", "17"), ("pump", "4")];
    for ((id, pin), restarts) in changes
        .into_iter()
        .flat_map(|change| [(change, true), (change, false)])
    {
        let mut test = TestLedger::new("");
        test.reload(TestLedger::wire(&config("pump"), &[("pump", "17")]));
        test.set("pump on 1m").unwrap();
        test.pass(span("2m"));
        test.set("pump off 2h").unwrap();
        // It is out of the config for a while in between.
        for devices in [
            TestLedger::wire("", &[]),
            TestLedger::wire(&config(id), &[(id, pin)]),
        ] {
            if restarts {
                test.devices = devices;
                test.crash();
            } else {
                test.reload(devices);
            }
        }
        let order = format!("{id} on");
        assert!(
            test.refuses(&order, OrderSource::Unattended)
                .contains("held")
        );
        assert!(
            test.refuses(&order, OrderSource::Person)
                .contains("max_per_day")
        );
        assert_eq!(
            test.ledger.waits_end(&test.devices[0]),
            Some(Moment::BOOT + span("61m"))
        );
    }
}

#[test]
fn what_on_start_began_comes_back_after_a_guard_or_a_hold_and_nothing_else_does() {
    let mut test = TestLedger::pump("only_while = 'tank > 10', on_start = 'on'");
    test.crash();
    let hold = |test: &mut TestLedger| {
        test.ledger.hold(
            test.devices.find("pump").unwrap(),
            span("1m"),
            OrderSource::Person,
            test.now,
        )
    };
    for comes_back in ["on", "off"] {
        for tank in ["tank 50", "tank unknown", "tank 50"] {
            test.sense(tank);
            test.pass(span("1s"));
        }
        assert_eq!(test.state("pump"), comes_back);
        hold(&mut test);
        assert_eq!(
            [test.after("59s", "pump"), test.after("1s", "pump")],
            ["off", comes_back]
        );
        test.set("pump on").unwrap();
    }
}

#[test]
fn a_door_that_reaches_its_end_stop_has_nothing_wrong_with_it() {
    for (guard, is_fault) in [
        ("lid is closed", false),
        ("lid is closed and tank > 10", true),
    ] {
        let mut test = TestLedger::pump(&format!(
            "only_while = '{guard}', expect = 'lid is open within 5s'"
        ));
        ["tank 50", "lid off"]
            .into_iter()
            .for_each(|words| test.sense(words));
        test.set("pump on").unwrap();
        test.pass(span("1s"));
        test.sense(if is_fault { "tank 3" } else { "lid on" });
        let effects = test.ledger.take_effects();
        assert_eq!(
            effects
                .iter()
                .any(|(_, effect)| matches!(effect, Effect::Guarded(_))),
            is_fault,
            "{effects:?}"
        );
        assert_eq!(test.state("pump"), "off");
    }
}
