mod guards;

use super::*;
use crate::base::duration::parse;
use crate::devices::{FULL, Grant, Limit, Order, OrderSource, RunLimit, Setting};
use crate::messages::Words;

/// A ledger on a clock that the test moves.
struct TestLedger {
    devices: Arc<Devices>,
    ledger: Ledger,
    now: Moment,
}

fn span(text: &str) -> Duration {
    parse(text).unwrap()
}

impl TestLedger {
    fn new(devices: &str) -> Self {
        let devices = Arc::new(Devices::from_toml(devices));
        let ledger = Ledger::new(devices.clone(), &SavedState::default(), Moment::BOOT);
        Self {
            devices,
            ledger,
            now: Moment::BOOT,
        }
    }

    /// `"pump on"` or `"pump on 20s"`.
    fn order(
        &mut self,
        words: &str,
        asked_at: Moment,
        source: OrderSource,
    ) -> Result<Grant, Refusal> {
        let words: Vec<&str> = words.split(' ').collect();
        let device = self.devices.find(words[0]).unwrap();
        let setting = device.parse_setting(words[1]).unwrap();
        let order = Order::new(
            setting,
            words.get(2).map(|text| span(text)),
            asked_at,
            source,
        );
        self.ledger.order(device, &order, self.now)
    }

    fn set(&mut self, words: &str) -> Result<Grant, Refusal> {
        self.order(words, self.now, OrderSource::Person)
    }

    /// `"tank 5"`.
    fn sense(&mut self, words: &str) {
        let (id, value) = words.split_once(' ').unwrap();
        let device = self.devices.find(id).unwrap();
        self.ledger
            .sense(device, device.parse_sample(value).unwrap(), self.now);
    }

    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(at) = self.ledger.next_deadline(self.now).filter(|&at| at <= end) {
            self.now = at.max(self.now);
            while self.ledger.advance(self.now) {}
        }
        self.now = end;
    }

    /// The state of `id` after `time` more.
    fn after(&mut self, time: &str, id: &str) -> String {
        self.pass(span(time));
        self.state(id)
    }

    fn state(&self, id: &str) -> String {
        self.ledger
            .reading(self.devices.find(id).unwrap(), self.now)
            .state()
    }

    /// As after SIGKILL: nothing but the saved state survives.
    fn crash(&mut self) {
        self.ledger = Ledger::new(
            self.devices.clone(),
            &self.ledger.saved_state(self.now),
            self.now,
        );
        self.ledger.want_starts(self.now);
        self.ledger.plan_starts(self.now);
        self.pass(Duration::ZERO);
    }

    fn was_cut_off(&mut self) -> bool {
        self.ledger
            .take_effects()
            .iter()
            .any(|(_, effect)| matches!(effect, Effect::CutOff(_)))
    }
}

const PUMP: &str = r#"pump = { kind = "switch", max_on = "60s", min_off = "5m" }"#;

#[test]
fn every_output_is_driven_safe_first() {
    let mut test = TestLedger::new(
        "a = { kind = 'switch' }\nb = { kind = 'sensor' }\nc = { kind = 'level', safe = 30 }",
    );
    assert_eq!(
        test.ledger.take_effects(),
        [(0, Effect::Drive(0)), (2, Effect::Drive(30))]
    );
}

#[test]
fn a_timed_run_ends_at_off_without_an_alert() {
    let mut test = TestLedger::new(PUMP);
    assert_eq!(test.set("pump on 60s").unwrap().length(), Some(span("60s")));
    assert_eq!(test.after("59s", "pump"), "on");
    assert_eq!(test.after("1s", "pump"), "off");
    assert!(!test.was_cut_off());
}

#[test]
fn a_timed_level_ends_at_zero_and_not_at_the_earlier_level() {
    let mut test = TestLedger::new("fan = { kind = 'level' }");
    test.set("fan 20").unwrap();
    test.set("fan 80 1m").unwrap();
    assert_eq!(test.after("1m", "fan"), "0");
}

#[test]
fn repeating_on_does_not_restart_max_on() {
    let mut test = TestLedger::new(PUMP);
    test.set("pump on").unwrap();
    test.pass(span("50s"));
    assert_eq!(
        test.set("pump on"),
        Ok(Grant::Untimed {
            level: FULL,
            limit: Some(Limit {
                after: span("10s"),
                by: RunLimit::MaxOn
            })
        })
    );
    assert_eq!(
        test.set("pump on 30s"),
        Ok(Grant::Timed {
            level: FULL,
            length: span("10s"),
            asked: span("30s"),
            cut_by: Some(RunLimit::MaxOn)
        })
    );
    assert_eq!(test.after("10s", "pump"), "off");
    assert!(test.was_cut_off());
}

#[test]
fn min_off_refuses_with_the_time_left_and_off_does_not_restart_it() {
    let mut test = TestLedger::new(PUMP);
    test.set("pump on 10s").unwrap();
    test.pass(span("2m20s"));
    test.set("pump off").unwrap();
    let refusal = test.set("pump on").unwrap_err();
    assert_eq!(
        refusal.words(),
        "off for 2m10s, needs 5m (min_off); try again in 2m50s"
    );
    test.pass(span("2m50s"));
    assert!(test.set("pump on").is_ok());
}

#[test]
fn without_min_off_only_a_cut_off_is_followed_by_a_rest() {
    let mut test = TestLedger::new("pump = { kind = 'switch', max_on = '60s' }");
    test.set("pump on 5s").unwrap();
    test.pass(span("6s"));
    test.set("pump on").unwrap();
    test.pass(span("90s"));
    test.crash();
    assert_eq!(test.set("pump on").unwrap_err().wait(), Some(span("30s")));
}

#[test]
fn off_for_a_time_returns_to_the_earlier_value() {
    let mut test = TestLedger::new("fan = { kind = 'level' }");
    test.set("fan 40").unwrap();
    test.set("fan off 1m").unwrap();
    test.pass(span("30s"));
    test.set("fan off 1m").unwrap();
    assert_eq!(test.after("59s", "fan"), "0");
    assert_eq!(test.after("1s", "fan"), "40");
}

#[test]
fn a_pause_never_lengthens_the_run_that_it_interrupts() {
    let mut test = TestLedger::new("lamp = { kind = 'switch' }");
    test.set("lamp on 60s").unwrap();
    test.set("lamp off 10s").unwrap();
    assert_eq!(test.after("10s", "lamp"), "on");
    assert_eq!(test.after("50s", "lamp"), "off");

    test.set("lamp on 5s").unwrap();
    assert_eq!(
        test.set("lamp off 10s"),
        Ok(Grant::Held {
            length: span("10s"),
            resumes: None
        })
    );
    assert_eq!(test.after("1h", "lamp"), "off");
}

#[test]
fn a_pause_is_stretched_to_min_off() {
    let mut test = TestLedger::new(PUMP);
    test.set("pump on").unwrap();
    assert_eq!(test.set("pump off 10s").unwrap().length(), Some(span("5m")));
    assert_eq!(test.after("299s", "pump"), "off");
    assert_eq!(test.after("1s", "pump"), "on");
}

const PAIR: &str =
    "up = { kind = 'switch', not_with = ['down'], dead_time = '2s' }\ndown = { kind = 'switch' }";

#[test]
fn an_interlock_and_its_dead_time_hold_both_ways() {
    for (first, second) in [("up", "down"), ("down", "up")] {
        let mut test = TestLedger::new(PAIR);
        test.set(&format!("{first} on 5s")).unwrap();
        let second_on = format!("{second} on");
        assert_eq!(
            test.set(&second_on),
            Err(Refusal::Interlocked {
                other: first.into(),
                unknown: false
            })
        );
        test.pass(span("6s"));
        assert_eq!(
            test.set(&second_on),
            Err(Refusal::DeadTime {
                other: first.into(),
                wait: span("1s")
            })
        );
        test.pass(span("1s"));
        assert!(test.set(&second_on).is_ok());
    }
}

#[test]
fn the_end_of_a_pause_yields_to_an_interlock() {
    let mut test = TestLedger::new(PAIR);
    test.set("up on").unwrap();
    test.set("up off 10s").unwrap();
    test.pass(span("3s"));
    test.set("down on").unwrap();
    assert_eq!(test.after("1m", "up"), "off");
    assert!(matches!(
        test.ledger.take_effects().last(),
        Some((0, Effect::Dropped(_)))
    ));
}

#[test]
fn an_unknown_output_counts_as_on_until_it_is_made_safe() {
    let mut test = TestLedger::new(PAIR);
    test.ledger.failed(&test.devices[0], test.now);
    assert_eq!(test.state("up"), "unknown");
    assert_eq!(
        test.set("down on"),
        Err(Refusal::Interlocked {
            other: "up".into(),
            unknown: true
        })
    );
    assert_eq!(test.after("3s", "up"), "off");
    assert!(test.set("down on").is_ok());
}

#[test]
fn min_on_binds_rules_only() {
    let mut test = TestLedger::new("heater = { kind = 'switch', min_on = '1m' }");
    test.set("heater on").unwrap();
    assert_eq!(
        test.order("heater off", test.now, OrderSource::Rule { urgent: false })
            .unwrap_err()
            .wait(),
        Some(span("1m"))
    );
    assert!(test.set("heater off").is_ok());
}

#[test]
fn an_older_request_cannot_undo_a_newer_one_except_towards_safety() {
    let mut test = TestLedger::new("lamp = { kind = 'switch' }");
    let earlier = test.now;
    test.pass(span("1s"));
    test.set("lamp off").unwrap();
    assert_eq!(
        test.order("lamp on", earlier, OrderSource::Person),
        Err(Refusal::Overtaken)
    );
    test.set("lamp on").unwrap();
    assert!(test.order("lamp off", earlier, OrderSource::Person).is_ok());
}

#[test]
fn the_stop_latches_ends_timers_and_spares_exempt_devices() {
    let mut test = TestLedger::new(
        "lamp = { kind = 'switch', on_start = 'restore' }
         filter = { kind = 'switch', safe = 'on' }
         fridge = { kind = 'switch', estop = false }",
    );
    for order in ["lamp on", "lamp off 5s", "filter off", "fridge on"] {
        test.set(order).unwrap();
    }
    test.ledger.stop(test.now);
    assert_eq!([test.state("filter"), test.state("fridge")], ["on", "on"]);
    assert_eq!(test.set("filter off"), Err(Refusal::Stopped));
    assert_eq!(
        test.set("filter on 1s"),
        Ok(Grant::Untimed {
            level: FULL,
            limit: None
        })
    );
    assert!(test.set("fridge off").is_ok());
    test.crash();
    assert_eq!(test.set("lamp on"), Err(Refusal::Stopped));
    test.ledger.resume(test.now);
    test.crash();
    assert_eq!(
        [test.after("1m", "lamp"), test.state("filter")],
        ["off", "on"]
    );
}

#[test]
fn a_pulse_closes_for_its_duration_and_is_not_stacked() {
    let mut test = TestLedger::new("bell = { kind = 'pulse', duration = '300ms' }");
    assert_eq!(test.set("bell on"), Ok(Grant::Pressed));
    assert_eq!(test.set("bell press"), Err(Refusal::StillPressed));
    assert_eq!(test.after("300ms", "bell"), "off");
    assert_eq!(
        test.set("bell on 1m"),
        Err(Refusal::FixedLength(span("300ms")))
    );
    assert_eq!(test.set("bell off"), Ok(Grant::Released));
}

#[test]
fn a_pulse_with_feedback_is_pressed_only_to_change_its_state() {
    let mut test =
        TestLedger::new("door = { kind = 'pulse', feedback = 'reed' }\nreed = { kind = 'input' }");
    assert_eq!(test.set("door on"), Err(Refusal::FeedbackUnknown));
    test.sense("reed on");
    assert_eq!(test.set("door on"), Ok(Grant::AlreadyThere { level: FULL }));
    assert_eq!(test.set("door off"), Ok(Grant::Pressed));
}

#[test]
fn a_crash_loop_does_not_reset_min_off() {
    let mut test = TestLedger::new("fridge = { kind = 'switch', min_off = '5m', on_start = 'on' }");
    test.crash();
    assert_eq!(test.state("fridge"), "on");
    for _ in 0..20 {
        test.crash();
        assert_eq!(test.after("1m", "fridge"), "off");
    }
    assert_eq!(test.after("4m", "fridge"), "on");
}

#[test]
fn an_announced_order_is_marked_before_it_is_carried_out() {
    let mut test = TestLedger::new(PUMP);
    let order = Order::new(Setting::Level(FULL), None, test.now, OrderSource::Person);
    assert!(test.ledger.announce(&test.devices[0], &order, test.now));
    assert_eq!(test.state("pump"), "off");
    test.crash();
    assert_eq!(test.set("pump on").unwrap_err().wait(), Some(span("5m")));
}

#[test]
fn restore_brings_back_a_held_value_and_never_a_timed_run() {
    let mut test = TestLedger::new("fan = { kind = 'level', on_start = 'restore' }");
    test.set("fan 40").unwrap();
    test.ledger.close(test.now);
    assert_eq!(
        (test.state("fan").as_str(), test.set("fan 10")),
        ("0", Err(Refusal::Closed))
    );
    test.crash();
    assert_eq!(test.state("fan"), "40");
    test.set("fan 80 1h").unwrap();
    test.crash();
    assert_eq!(test.state("fan"), "0");
}

#[test]
fn once_every_wait_is_over_nothing_is_left_to_wake_for_or_to_store() {
    let mut test = TestLedger::new(PUMP);
    test.set("pump on").unwrap();
    test.pass(span("6m"));
    assert_eq!(
        (
            test.ledger.next_deadline(test.now),
            test.ledger.saved_state(test.now)
        ),
        (None, SavedState::default())
    );
}

/// Judges the limits from the levels alone, sampled each second, which is the finest step that anything here takes.
#[test]
fn random_orders_stops_and_crashes_never_break_a_limit() {
    const DEVICES: &str = "a = { kind = 'switch', max_on = '8s', min_off = '5s', not_with = ['b'], on_start = 'on' }
                           b = { kind = 'level', max_on = '6s', min_off = '2s', dead_time = '3s', on_start = 'restore' }";
    const LIMITS: [(u32, u32); 2] = [(8, 5), (6, 2)];
    let mut runs = 0;
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut test = TestLedger::new(DEVICES);
        // For each output: whether it is on, and the second at which that last changed.
        let mut seen = [(false, None::<u32>); 2];
        for second in 0..400 {
            match random.u8(..20) {
                0 => test.crash(),
                1 => test.ledger.stop(test.now),
                2..6 => test.ledger.resume(test.now),
                6..15 => {
                    let order = random
                        .choice(["a on", "a off", "b 30", "b on", "b off"])
                        .unwrap();
                    let hold = if random.bool() {
                        format!(" {}s", random.u8(1..12))
                    } else {
                        String::new()
                    };
                    let _ = test.set(&format!("{order}{hold}"));
                }
                _ => {}
            }
            for (index, effect) in test.ledger.take_effects() {
                let Effect::Drive(level) = effect else {
                    continue;
                };
                let ((on, since), (other_on, other_since)) = (seen[index], seen[1 - index]);
                if level > 0 && !on {
                    runs += 1;
                    assert!(
                        since.is_none_or(|since| second - since >= LIMITS[index].1),
                        "min_off, seed {seed}"
                    );
                    assert!(
                        !other_on && other_since.is_none_or(|since| second - since >= 3),
                        "interlock, seed {seed}"
                    );
                }
                if on != (level > 0) {
                    seen[index] = (level > 0, Some(second));
                }
            }
            for ((on, since), (max_on, _)) in seen.into_iter().zip(LIMITS) {
                assert!(
                    !on || second - since.unwrap() < max_on,
                    "max_on, seed {seed}"
                );
            }
            test.pass(span("1s"));
        }
    }
    assert!(runs > 1000, "only {runs} runs were tried");
}
